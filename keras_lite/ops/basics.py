"""Making tensors, asking about them, and reading or writing parts of them."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.lib.array_utils import normalize_axis_index

from keras_lite.core import tensors
from keras_lite.core.arguments import one_of
from keras_lite.core.dtypes import is_float_dtype, is_int_dtype, jax_dtype, standardize_dtype
from keras_lite.core.operation import op
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.types import DType, Operand, Shape, Tensor

__all__ = [
    "cast", "convert_to_numpy", "convert_to_tensor", "dtype", "is_tensor", "saturate_cast",
    "scatter", "scatter_update", "shape", "slice", "slice_update", "unstack",
]  # fmt: skip


def is_tensor(x: Any) -> bool:
    """Whether `x` is a JAX array, dense or sparse."""
    # Under `compat`, host layers and datasets give NumPy arrays that stand in for tensors.
    return tensors.is_tensor(x) or isinstance(x, np.ndarray) and hasattr(x, "numpy")


def shape(x: Tensor) -> tuple[Any, ...]:
    """The sizes of the axes, with `None` for the unknown ones of a symbolic tensor.

    >>> ops.shape(ops.zeros((2, 3))), ops.shape(keras.Input((3,)))
    ((2, 3), (None, 3))
    """
    return tuple(x.shape) if hasattr(x, "shape") else np.shape(x)


def dtype(x: Tensor) -> str:
    """The name of the dtype of `x`."""
    return standardize_dtype(x.dtype)


def _convert_spec(x: Any, dtype: DType = None, sparse: Any = None, ragged: Any = None) -> Any:
    if not isinstance(x, KerasTensor):
        return NotImplemented
    return KerasTensor(x.shape, dtype or x.dtype, x.sparse and sparse is not False, ragged)


@op(spec=_convert_spec)
def convert_to_tensor(
    x: Operand, dtype: DType = None, sparse: bool | None = None, ragged: bool | None = None
) -> Tensor:
    """`x` as a JAX array, in `dtype` if that is given.

    A sparse one stays sparse unless `sparse` is False. `ragged=True` is refused, since JAX has no
    ragged tensors.

    >>> ops.convert_to_tensor(np.array([1, 2]), "float32")
    Array([1., 2.], dtype=float32)
    """
    if ragged:
        raise ValueError("JAX has no ragged tensors; pad and mask, or use `ops.ragged`.")
    x = tensors.to_tensor(x, dtype)
    return tensors.to_dense(x) if sparse is False else x


def convert_to_numpy(x: Tensor) -> np.ndarray:
    """A copy of `x` as a NumPy array.

    >>> ops.convert_to_numpy(ops.ones((2,)))
    array([1., 1.], dtype=float32)
    """
    return tensors.to_numpy(x)


def _cast_spec(x: Any, dtype: DType) -> Any:
    return _convert_spec(x, standardize_dtype(dtype))


@op(spec=_cast_spec)
def cast(x: Operand, dtype: DType) -> Tensor:
    """`x` converted to `dtype`. Floats lose their fraction on becoming integers.

    >>> ops.cast(ops.array([1.7, -1.7]), "int32").tolist()
    [1, -1]
    """
    return tensors.to_tensor(x, standardize_dtype(dtype))


@op(spec=_cast_spec)
def saturate_cast(x: Tensor, dtype: DType) -> Tensor:
    """`cast`, where values beyond the range of `dtype` become its nearest limit."""
    target = jax_dtype(dtype)
    if is_float_dtype(target):
        limit = jnp.finfo(target).max
        return jnp.clip(cast(x, target), -limit, limit)
    if is_int_dtype(target) and is_int_dtype(x.dtype):  # from floats, XLA saturates by itself
        ours, theirs = jnp.iinfo(x.dtype), jnp.iinfo(target)
        x = jnp.clip(x, *np.array([max(ours.min, theirs.min), min(ours.max, theirs.max)], x.dtype))
    return cast(x, target)


def _block_sizes(full: Shape, starts: list[Any], shape: Shape) -> list[Any]:
    if not len(full) == len(starts) == len(shape):
        raise ValueError(
            f"`slice` got {len(starts)} `start_indices` and {len(shape)} sizes for {len(full)} "
            "axes; give one of each for every axis."
        )
    return [
        n if n != -1 else None if size is None or at is None else size - at
        for n, at, size in zip(shape, starts, full)
    ]


def _slice_spec(inputs: Any, start_indices: Any, shape: Shape) -> Any:
    if isinstance(start_indices, KerasTensor):
        start_indices = [None] * (start_indices.shape[0] or len(shape))
    starts = [None if isinstance(at, KerasTensor) else at for at in start_indices]
    sizes = _block_sizes(inputs.shape, starts, shape)
    return KerasTensor([n if n is None else int(n) for n in sizes], inputs.dtype)


@op(spec=_slice_spec, integers=("start_indices",))
def slice(inputs: Tensor, start_indices: Operand, shape: Shape) -> Tensor:
    """The block of `inputs` that begins at `start_indices` and has the size `shape`.

    A size of -1 runs to the end of its axis.
    """
    starts = list(start_indices)
    return lax.dynamic_slice(inputs, starts, _block_sizes(inputs.shape, starts, shape))


@op(integers=("start_indices",))
def slice_update(inputs: Tensor, start_indices: Operand, updates: Tensor) -> Tensor:
    """`inputs` with the block that begins at `start_indices` replaced by `updates`."""
    return lax.dynamic_update_slice(inputs, updates, list(start_indices))


@op(integers=("indices",))
def scatter(indices: Tensor, values: Tensor, shape: Shape) -> Tensor:
    """Zeros of `shape`, plus `values` at the coordinates along the last axis of `indices`."""
    return scatter_update(jnp.zeros(shape, values.dtype), indices, values, "add")


@op(integers=("indices",))
def scatter_update(
    inputs: Tensor, indices: Tensor, updates: Tensor, reduction: str | None = None
) -> Tensor:
    """`inputs` with `updates` put at the coordinates along the last axis of `indices`.

    A `reduction` of "add", "mul", "max" or "min" merges them with what is there instead.
    """
    methods = {None: "set", "add": "add", "mul": "multiply", "max": "max", "min": "min"}
    places = inputs.at[tuple(jnp.moveaxis(indices, -1, 0))]
    return getattr(places, methods[one_of("reduction", reduction, methods)])(updates)


def _unstack_spec(x: KerasTensor, num: int | None = None, axis: int = 0) -> Any:
    sizes = list(x.shape)
    if sizes.pop(normalize_axis_index(axis, x.ndim)) is not None:
        return NotImplemented
    if num is None:
        raise ValueError(f"Axis {axis} of the shape {x.shape} has no known size; pass `num`.")
    return [KerasTensor(sizes, x.dtype) for _ in range(num)]


@op(spec=_unstack_spec)
def unstack(x: Tensor, num: int | None = None, axis: int = 0) -> list[Tensor]:
    """The slices of `x` along `axis`, of which there must be `num` if that is given."""
    axis = normalize_axis_index(axis, x.ndim)
    if num is not None and num != x.shape[axis]:
        raise ValueError(f"`num` is {num}, but axis {axis} has {x.shape[axis]} slices; drop `num`.")
    return list(jnp.unstack(x, axis=axis))
