"""Products of vectors, matrices and tensors."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np

from keras_lite.core import shapes
from keras_lite.core.operation import op
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.types import Tensor
from keras_lite.ops import sparse

__all__ = [
    "correlate", "cross", "dot", "einsum", "inner", "kron", "matmul", "outer", "slogdet",
    "tensordot", "trace", "vdot",
]  # fmt: skip


@op(sparse=True)
def matmul(x1: Tensor, x2: Tensor) -> Tensor:
    """The matrix product over the last two axes. Two int8 operands give int32.

    Shapes `(..., n, k)` and `(..., k, m)` give `(..., n, m)`, and the leading axes broadcast.

    >>> ops.matmul(ops.ones((5, 2, 3)), ops.ones((3, 4))).shape
    (5, 2, 4)
    """
    wide = jnp.int32 if x1.dtype == x2.dtype == jnp.int8 else None
    return sparse.lifted(lambda a, b: jnp.matmul(a, b, preferred_element_type=wide), x1, x2)


def _einsum_spec(subscripts: str, *operands: Any, **kwargs: Any) -> Any:
    """An unknown size takes the one that its letter has in another operand."""
    labels = []
    for term, x in zip(subscripts.replace(" ", "").split("->")[0].split(","), operands):
        before, _, after = term.partition("...")
        labels.append([*before, *range(len(before + after) - np.ndim(x), 0), *after])
    axes = [list(zip(own, np.shape(x))) for own, x in zip(labels, operands)]
    known = {label: n for own in axes for label, n in own if n not in (None, 1)}
    filled = [
        KerasTensor([known.get(label) if n is None else n for label, n in own], x.dtype)
        if isinstance(x, KerasTensor)
        else x
        for own, x in zip(axes, operands)
    ]
    if list(map(np.shape, filled)) == list(map(np.shape, operands)):
        return NotImplemented
    return shapes.infer(lambda *arrays: einsum(subscripts, *arrays, **kwargs), *filled)


@op(spec=_einsum_spec)
def einsum(subscripts: str, *operands: Tensor, **kwargs: Any) -> Tensor:
    """The sum of products that `subscripts` spells, such as "ij,jk->ik". int8 gives int32.

    Before the arrow, each of the `operands` has one letter for each of its axes. Letters that do
    not come again after the arrow are summed over.

    >>> ops.einsum("bqd,bkd->bqk", ops.ones((2, 5, 8)), ops.ones((2, 7, 8))).shape
    (2, 5, 7)
    """
    if all(x.dtype == jnp.int8 for x in operands):
        kwargs.setdefault("preferred_element_type", jnp.int32)
    return jnp.einsum(subscripts, *operands, **kwargs)


@op
def dot(x1: Tensor, x2: Tensor) -> Tensor:
    """The sum of products over the last axis of `x1` and the second last, or only, of `x2`."""
    return jnp.dot(x1, x2)


@op
def tensordot(x1: Tensor, x2: Tensor, axes: Any = 2) -> Tensor:
    """The sum of products over pairs of axes of `x1` and `x2`.

    `axes` is a list of axes for each of them, or a count of trailing axes of `x1` to pair with
    leading ones of `x2`.
    """
    return jnp.tensordot(x1, x2, axes)


@op
def inner(x1: Tensor, x2: Tensor) -> Tensor:
    """The sum of products over the last axis of each."""
    return jnp.inner(x1, x2)


@op
def vdot(x1: Tensor, x2: Tensor) -> Tensor:
    """The sum of products over all elements, with `x1` conjugated."""
    return jnp.vdot(x1, x2)


@op
def outer(x1: Tensor, x2: Tensor) -> Tensor:
    """The matrix of every element of `x1` times every element of `x2`."""
    return jnp.outer(x1, x2)


@op
def kron(x1: Tensor, x2: Tensor) -> Tensor:
    """The Kronecker product: a copy of `x2` scaled by each element of `x1`."""
    return jnp.kron(x1, x2)


@op
def cross(
    x1: Tensor,
    x2: Tensor,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Tensor:
    """The cross product of the vectors along `axisa` of `x1` and `axisb` of `x2`.

    The resulting vectors lie along `axisc`. `axis` sets all three at once.
    """
    return jnp.cross(x1, x2, axisa, axisb, axisc, axis)


@op
def correlate(x1: Tensor, x2: Tensor, mode: str = "valid") -> Tensor:
    """The sliding dot product of two vectors; `mode` is "valid", "same" or "full"."""
    return jnp.correlate(x1, x2, mode)


@op
def trace(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The sums of the diagonals across `axis1` and `axis2`.

    A positive `offset` picks one above the main diagonal, and a negative one below.
    """
    return jnp.trace(x, offset, axis1, axis2)


@op
def slogdet(x: Tensor) -> tuple[Tensor, Tensor]:
    """The sign of the determinant, and the logarithm of its magnitude."""
    return tuple(jnp.linalg.slogdet(x))
