"""Working memory that a loop keeps from step to step.

XLA takes a large program's temporary arrays fresh from the system on every run, and clearing those
pages takes a fifth of a step. But it also puts temporaries into a result's memory until that result
is made. So a step is given slabs that it never reads, and returns them, unwritten, as its very last
results. Only what XLA uses of a slab is ever resident.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import jax
from jax.extend.core import Jaxpr, Var

from keras_lite.kernels.native.library import call

# In bytes. The allocator itself keeps less than these from run to run.
_LEAST_SLAB, _LEAST_TOTAL = 256 << 10, 16 << 20


def plan(jaxpr: Jaxpr) -> tuple[int, ...]:
    """The slabs' sizes: the n-th holds the n-th largest of the arrays that are alive together."""
    given = {*jaxpr.invars, *jaxpr.constvars}
    results = {x for x in jaxpr.outvars if isinstance(x, Var)}
    needed: set[Var] = set()
    alive: dict[Var, int] = {}
    sizes: list[int] = []
    for step in reversed(jaxpr.eqns):
        if any(x in needed or x in results for x in step.outvars):
            read = {x for x in step.invars if isinstance(x, Var)} - needed - results - given
            needed |= read
            if large := {x: _bytes(x) for x in read if _bytes(x) >= _LEAST_SLAB}:
                alive |= large
                now = sorted(alive.values(), reverse=True)
                sizes = [max(pair) for pair in itertools.zip_longest(sizes, now, fillvalue=0)]
            for x in step.outvars:
                alive.pop(x, None)
    return tuple(sizes) if sum(sizes) >= _LEAST_TOTAL else ()


def _bytes(x: Any) -> int:
    return x.aval.size * x.aval.dtype.itemsize if hasattr(x.aval, "dtype") else 0


def slabs(sizes: Sequence[int], after: Any = ()) -> list[jax.Array]:
    """Arrays of `sizes` bytes with no values, which are made after the arrays in `after`."""
    shapes = [(-(-size // 4),) for size in sizes]
    return call("reserve", jax.tree.leaves(after), shapes) if sizes else []


@functools.partial(jax.jit, static_argnums=0)
def first_slabs(sizes: tuple[int, ...]) -> list[jax.Array]:
    """What the first step is given."""
    return slabs(sizes)
