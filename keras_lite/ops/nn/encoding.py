"""Numbers in other forms: class indicators, and complex numbers from their polar parts."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from keras_lite.core import dtypes
from keras_lite.core.arguments import no_more
from keras_lite.core.operation import op
from keras_lite.core.types import DType, Tensor
from keras_lite.ops.nn.arguments import widened
from keras_lite.ops.sparse import library

__all__ = ["multi_hot", "one_hot", "polar"]


def _class_axis(x: Tensor, axis: int) -> int:
    if not -x.ndim - 1 <= axis <= x.ndim:
        raise ValueError(f"`axis` is {axis}; use one from {-x.ndim - 1} to {x.ndim}.")
    return axis % (x.ndim + 1)


def _sparse_indicators(
    x: Tensor, present: Tensor, count: int, axis: int, dtype: DType, merged: int | None = None
) -> Tensor:
    """One stored entry per id, along a new `axis`; the result's axis `merged` is summed away."""
    present &= (x >= 0) & (x < count) & (x == x.astype(jnp.int32))
    coordinates, shape = list(jnp.indices(x.shape, jnp.int32)), list(x.shape)
    coordinates.insert(axis, jnp.where(present, x, 0).astype(jnp.int32))
    shape.insert(axis, count)
    if merged is not None:
        del coordinates[merged], shape[merged]
    values, indices = present.astype(dtypes.jax_dtype(dtype)), jnp.stack(coordinates, -1)
    return library().BCOO((values.ravel(), indices.reshape(-1, len(shape))), shape=tuple(shape))


@op
def one_hot(
    x: Tensor, num_classes: int, axis: int = -1, dtype: DType = None, sparse: bool = False
) -> Tensor:
    """A new `axis` with a 1 at each class number in `x`; one out of range gives only zeros.

    That axis has the size `num_classes`. The result is floating unless `dtype` says otherwise, and
    with `sparse` it is a sparse tensor.

    >>> ops.one_hot(ops.array([2, 0]), 3).tolist()
    [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]
    """
    axis = _class_axis(x, axis)
    if sparse:
        return _sparse_indicators(x, jnp.ones(x.shape, bool), num_classes, axis, dtype)
    classes = jnp.arange(num_classes).reshape(-1, *[1] * (x.ndim - axis))
    return (jnp.expand_dims(x, axis) == classes).astype(dtypes.jax_dtype(dtype))


@op
def multi_hot(
    inputs: Tensor,
    num_classes: int | None = None,
    axis: int = -1,
    dtype: DType = None,
    sparse: bool = False,
    **kwargs: Any,
) -> Tensor:
    """A 1 for each class that a row of `inputs` holds, and a 0 for the others.

    Args:
        inputs: Class numbers: a vector, or a batch of them.
        num_classes: How many classes there are. `num_tokens` is another name for it.
        axis, dtype, sparse: As in `one_hot`.
    """
    num_classes = kwargs.pop("num_tokens", num_classes)
    no_more("multi_hot", kwargs)
    if num_classes is None:
        raise ValueError("`multi_hot` needs the number of classes; pass `num_classes`.")
    axis, merged = _class_axis(inputs, axis), int(inputs.ndim > 1)
    if not sparse:
        found = one_hot(inputs, num_classes, axis, bool).any(merged)
        return found.astype(dtypes.jax_dtype(dtype))
    if axis == merged:  # the classes themselves are summed away, so nothing can repeat
        every = jnp.ones(inputs.shape, bool)
        return _sparse_indicators(inputs, every, num_classes, axis, dtype, merged)
    # Sorted, so that a repeated id is stored as 1 only the first time.
    along = merged - (axis < merged)
    ids = jnp.sort(inputs, along)
    first = (ids != jnp.roll(ids, 1, along)) | (jnp.indices(ids.shape)[along] == 0)
    return _sparse_indicators(ids, first, num_classes, axis, dtype, merged)


@op
def polar(abs_: Tensor, angle: Tensor) -> Tensor:
    """The complex numbers with the magnitudes `abs_` and the phases `angle`, in radians."""
    abs_, angle = widened(abs_), widened(angle)
    return jax.lax.complex(abs_ * jnp.cos(angle), abs_ * jnp.sin(angle))
