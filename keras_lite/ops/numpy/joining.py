"""Several tensors into one, and one into several."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from keras_lite.core import logits
from keras_lite.core.operation import op
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.tensors import is_sparse, to_dense
from keras_lite.core.types import Tensor, Tensors
from keras_lite.ops import sparse

__all__ = [
    "append", "array_split", "column_stack", "concatenate", "dsplit", "dstack", "hsplit", "hstack",
    "split", "stack", "vsplit", "vstack",
]  # fmt: skip


@op(sparse=True)
def concatenate(xs: Tensors, axis: int = 0) -> Tensor:
    """`xs` joined along `axis`, which they already have. The result is sparse if they all are.

    Their other axes must be equal in size.

    >>> ops.concatenate([ops.ones((2, 3)), ops.zeros((2, 1))], axis=1).shape
    (2, 4)
    """
    if xs and all(map(is_sparse, xs)):
        return sparse.library().bcoo_concatenate(xs, dimension=axis % xs[0].ndim)
    return logits.moved(lambda *xs: jnp.concatenate(xs, axis), *map(to_dense, xs))


@op
def append(x1: Tensor, x2: Tensor, axis: int | None = None) -> Tensor:
    """`x2` after `x1`; without an `axis`, both are flattened first."""
    return jnp.append(x1, x2, axis)


@op
def stack(x: Tensors, axis: int = 0) -> Tensor:
    """Tensors of one shape, joined along a new axis at the position `axis`.

    >>> ops.stack([ops.ones((3,)), ops.zeros((3,))], axis=1).shape
    (3, 2)
    """
    return logits.moved(lambda *xs: jnp.stack(xs, axis), *x)


@op
def vstack(xs: Tensors) -> Tensor:
    """`xs` joined along the first axis; vectors count as rows."""
    return jnp.vstack(xs)


@op
def hstack(xs: Tensors) -> Tensor:
    """`xs` joined along the second axis; vectors are joined end to end."""
    return jnp.hstack(xs)


@op
def dstack(xs: Tensors) -> Tensor:
    """`xs` joined along the third axis, which is added where it is missing."""
    return jnp.dstack(xs)


@op
def column_stack(xs: Tensors) -> Tensor:
    """`xs` joined along the second axis; vectors count as columns."""
    return jnp.column_stack(xs)


def _split_spec(x: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    """An unknown size may divide by any number, which a stand-in for it does not."""
    is_count = isinstance(indices_or_sections, int) and indices_or_sections > 0
    if not is_count or None not in getattr(x, "shape", ())[axis:][:1] or axis < -x.ndim:
        return NotImplemented
    return [KerasTensor(x.shape, x.dtype) for _ in range(indices_or_sections)]


@op(spec=_split_spec)
def split(x: Tensor, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    """A list of the parts of `x`, cut along `axis`.

    `indices_or_sections` is a number of equal parts, or a list of the positions at which to cut.

    >>> [part.tolist() for part in ops.split(ops.arange(5), [1, 3])]
    [[0], [1, 2], [3, 4]]
    """
    return jnp.split(x, indices_or_sections, axis)


@op
def array_split(x: Tensor, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    """`split` along `axis` that also takes an `indices_or_sections` that does not divide evenly.

    The first parts are then one longer than the others.
    """
    return jnp.array_split(x, indices_or_sections, axis)


@op(spec=_split_spec)
def vsplit(x: Tensor, indices_or_sections: Any) -> list[Tensor]:
    """`split(x, indices_or_sections)` along the first axis."""
    return jnp.vsplit(x, indices_or_sections)


@op(spec=lambda x, count: _split_spec(x, count, 0 if getattr(x, "ndim", 2) == 1 else 1))
def hsplit(x: Tensor, indices_or_sections: Any) -> list[Tensor]:
    """`split(x, indices_or_sections)` along the second axis, or along the only one."""
    return jnp.hsplit(x, indices_or_sections)


@op(spec=lambda x, count: _split_spec(x, count, 2))
def dsplit(x: Tensor, indices_or_sections: Any) -> list[Tensor]:
    """`split(x, indices_or_sections)` along the third axis."""
    return jnp.dsplit(x, indices_or_sections)
