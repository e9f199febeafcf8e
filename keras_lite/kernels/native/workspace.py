"""Working memory that a loop keeps from step to step.

XLA takes a large program's temporary arrays fresh from the system on every run, and clearing those
pages takes a fifth of a step. But it also puts temporaries into a result's memory until that result
is made. So a step is given slabs that it never reads, and returns them, unwritten, as its very last
results. Only what XLA uses of a slab is ever resident.
"""

import collections
import functools
from collections.abc import Sequence
from typing import Any

import jax
from jax.extend.core import Jaxpr, Var

from keras_lite.kernels.native.library import call

# In bytes. The allocator itself keeps less than these from run to run.
_LEAST_SLAB, _LEAST_TOTAL = 256 << 10, 12 << 20


def plan(jaxpr: Jaxpr) -> tuple[int, ...]:
    """The slabs' sizes: for each size of array, as many as are ever alive together."""
    results = {x for x in jaxpr.outvars if isinstance(x, Var)}
    needed: set[Var] = set()
    alive, most = collections.Counter[int](), collections.Counter[int]()
    for step in reversed(jaxpr.eqns):
        if (needed & (made := set(step.outvars))) or results & made:
            read = {x for x in step.invars if isinstance(x, Var)} - needed - results
            needed |= read
            alive.update(map(_bytes, read.difference(jaxpr.invars)))
            most |= alive
            alive.subtract(map(_bytes, needed & made))
    sizes = tuple(size for size in most.elements() if size >= _LEAST_SLAB)
    return sizes if sum(sizes) >= _LEAST_TOTAL else ()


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
