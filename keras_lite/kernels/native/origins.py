"""Remembers how a traced array was made, so that what follows can join the same native call.

XLA cannot fuse anything into a foreign call. Instead, a relu that finds its input to come from a
normalization makes that call again with the relu in it, and the first call becomes dead code.
"""

import weakref
from typing import Any, NamedTuple, TypeVar

import jax

from keras_lite.core.context import trace_state

_Origin = TypeVar("_Origin")
# Tracers take no attributes and have no hash.
_table: dict[int, tuple[Any, Any]] = {}


def note(array: Any, origin: object) -> Any:
    """Return `array`, with its origin noted if it is traced. A real array is already paid for."""
    if isinstance(array, jax.core.Tracer):
        _table[id(array)] = trace_state(), origin
        weakref.finalize(array, _table.pop, id(array), None)
    return array


def find(array: Any, kind: type[_Origin]) -> _Origin | None:
    """The origin of `array`, if it is of this kind and not outside a loop that we are in."""
    trace, origin = _table.get(id(array), (None, None))
    return origin if isinstance(origin, kind) and trace == trace_state() else None


class Made(NamedTuple):
    """The origin of a kernel's only output."""

    kernel: Any
    args: tuple[Any, ...]


def noted(kernel: Any, *args: Any) -> Any:
    """`kernel(*args)`, with that as its origin."""
    return note(kernel(*args), Made(kernel, args))
