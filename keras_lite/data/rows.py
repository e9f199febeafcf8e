"""What an op may know about the row of a `Dataset.map` that it is working on."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.core.context import eagerly, is_eager
from keras_lite.core.seeds import draw_key
from keras_lite.core.variable import Variable
from keras_lite.hostdata.text import is_text

_drawing = threading.Lock()
_WEYL = 0x9E3779B9  # odd, so that its multiples cover all 32-bit numbers


class Draws:
    """The random state of one pass of one `map`. Rows have their own keys, whatever the thread."""

    def __init__(self, pass_number: tuple[int, ...]) -> None:
        self._pass_number = pass_number
        self._unseeded: np.uint32 | None = None

    @functools.cached_property
    def seeded(self) -> np.uint32:
        """Differs between passes, but not between two maps in the same pass."""
        return np.random.SeedSequence(self._pass_number).generate_state(1)[0]

    @property
    def unseeded(self) -> np.uint32:
        """Taken from the global generator, and only if an op needs it."""
        with _drawing:
            if self._unseeded is None:
                with eagerly():
                    entropy = np.asarray(draw_key(None)).tolist()
                self._unseeded = np.random.SeedSequence(entropy).generate_state(1)[0]
        return self._unseeded


class Row:
    """One call of a mapped function."""

    count = 0  # of unseeded draws
    used_ops = False  # whether an op ran in NumPy that a trace could compile

    def __init__(self, draws: Any, index: Any) -> None:
        self.draws, self.index = draws, index

    def run(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call `function` with this as the current row."""
        token = current.set(self)
        try:
            return function(*args)
        except StopIteration as error:  # or it would pass for the end of the data
            raise RuntimeError(
                "A function given to a Dataset raised StopIteration. Let it return a value, and "
                "end the data with `take` or `take_while`."
            ) from error
        finally:
            current.reset(token)


current: ContextVar[Row | None] = ContextVar("row", default=None)


def namespace(*values: Any) -> Any:
    """`numpy` or `jax.numpy`: where an op on `values` should run.

    Text needs NumPy. So do the untraced rows of a `map`, as JAX would compile for each new shape.
    """
    if any(is_text(value) or isinstance(value, (str, bytes)) for value in values):
        return np
    if (row := current.get()) is None or not is_eager():
        return jnp
    row.used_ops = True
    return jnp if any(isinstance(value, (jax.Array, Variable)) for value in values) else np


def key(seed: int | None = None) -> Any:
    """A random key of the current row, or `None` outside a `map`.

    Draws with one `seed` agree within a row, which keeps an image and its mask in step.
    """
    if (row := current.get()) is None:
        return None
    if seed is None:
        row.count += 1
    stream = row.draws.unseeded if seed is None else row.draws.seeded
    salt = np.uint32((row.count if seed is None else int(seed)) * _WEYL % 2**32)
    xp: Any = jnp if isinstance(row.index, jax.Array) else np
    return xp.array([stream ^ salt, row.index], "uint32")
