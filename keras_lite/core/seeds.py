"""Random state. A key is a pair of uint32: a seed and a count of draws."""

from __future__ import annotations

import random
import sys
from numbers import Integral
from typing import Any

import numpy as np

from keras_lite.core import naming
from keras_lite.core.arguments import no_more
from keras_lite.core.configurable import Configurable
from keras_lite.core.context import context, is_eager
from keras_lite.core.tensors import is_tensor
from keras_lite.core.tracking import Tracked
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Tensor
from keras_lite.core.variable import Variable

_own_source: list[random.Random] = []


def default_seed() -> int:
    """A seed from Python's generator, which `set_random_seed` makes repeatable, or from our own."""
    return (_own_source[0] if _own_source else random).randint(1, 10**9)


def shuffle_seed() -> int:
    """A seed for the order of data: from NumPy's generator, as in Keras, or from our own."""
    return default_seed() if _own_source else int(np.random.randint(2**31))


def key_of(seed: int) -> np.ndarray:
    """The key of an integer seed."""
    return np.array([seed % 2**32, 0], np.uint32)


@declares(Trait.ALL)
class SeedGenerator(Tracked, Configurable):
    """A source of keys for `keras_lite.random` that gives different numbers on every draw.

    An integer `seed=` gives the same numbers each time. So a layer that needs fresh ones keeps a
    generator as an attribute, and passes that as `seed=`.

    Args:
        seed: An integer that fixes the whole sequence. `None` draws one, which `set_random_seed`
            makes repeatable.
        name: The name in the path of its `state` variable.
    """

    def __init__(self, seed: int | None = None, name: str | None = None, **kwargs: Any) -> None:
        no_more("SeedGenerator", kwargs)
        if seed is not None and not isinstance(seed, Integral):
            raise ValueError(f"`seed` is {seed!r}; use an integer or None.")
        self.seed, self.name = seed, naming.checked_name(name, "SeedGenerator")
        with naming.name_scope(self.name):
            key = key_of(default_seed() if seed is None else int(seed))
            self.state = Variable(key, trainable=False, name="seed_generator_state")

    def next(self, ordered: bool = True) -> Tensor:
        """The next key. With `ordered=False` the state jumps instead of counting up."""
        key = self.state.value
        state = np.asarray(key) if is_eager() else key
        step = np.array([0, 1], np.uint32)
        self.state.assign(state + step if ordered else (state + 1) * 5387 % 633)
        return key


def _fresh_key(shape: Any, dtype: Any) -> np.ndarray:
    return key_of(default_seed())


_global: list[SeedGenerator] = []


def global_generator() -> SeedGenerator:
    """The generator of unseeded draws. It takes its seed from Python's at its first draw."""
    if not _global:
        with context.using(path="", frame=None):
            _global.append(SeedGenerator(0, name="global_seed_generator"))
        reset_global_generator()
    return _global[0]


def reset_global_generator() -> None:
    """Reseed it in place, so that programs already compiled follow."""
    for generator in _global:
        generator.state._defer(_fresh_key)


def draw_key(seed: Any) -> Tensor:
    """The key for one draw, from a SeedGenerator, an integer, a JAX key or `None`."""
    if seed is None:
        seed = global_generator()
    if isinstance(seed, SeedGenerator):
        return seed.next()
    if isinstance(seed, Integral):
        return key_of(int(seed))
    if is_tensor(seed) or isinstance(seed, np.ndarray):
        return seed
    raise ValueError(f"`seed` is {seed!r}; use an integer, a SeedGenerator or None.")


def set_random_seed(seed: int) -> None:
    """Seed Python, NumPy and keras_lite (and PyTorch if it is loaded), so that a run repeats.

    Call it with an integer `seed` before you create the model: layers draw their own seeds when
    they are made.

    >>> def draw():
    ...     keras.utils.set_random_seed(7)
    ...     return keras.random.normal((2,)).tolist()
    >>> draw() == draw()
    True
    """
    if not isinstance(seed, Integral):
        raise ValueError(f"`seed` is {seed!r}; use an integer.")
    random.seed(int(seed))
    np.random.seed(seed)
    set_own_seed(None)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)


def set_own_seed(seed: int | None) -> None:
    """Seed keras_lite alone, leaving Python's generator as it is. `None` goes back to that."""
    _own_source[:] = [] if seed is None else [random.Random(int(seed))]
    reset_global_generator()


def pass_on_global_state(scope: Any) -> None:
    """Keep the unseeded draws of a stateless call from repeating: no caller holds that state."""
    for generator in _global:
        if generator.state in scope.written:
            generator.state.assign(scope.values[generator.state])
