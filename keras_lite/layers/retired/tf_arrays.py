"""TensorFlow's functions of arrays that differ from our ops, with its arguments and defaults.

The order of the arguments is also that of the kernel's inputs. Constants and sizes arrive as
Python numbers and lists.
"""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite import ops
from keras_lite.core.arguments import one_of
from keras_lite.core.types import Axis, DType, Tensor

__all__ = [
    "add_n", "arange", "argmax", "argmin", "argsort", "band_part", "bias_add", "broadcast_to",
    "cumprod", "cumsum", "einsum", "fill", "gather", "gather_nd", "gelu", "l2_normalize", "matmul",
    "moments", "norm", "one_hot", "ones", "pad", "rank", "select", "shape", "size", "slice_of",
    "sort", "split", "squared_difference", "strided_slice", "top_k", "unstack", "zeros",
]  # fmt: skip
_tensor = ops.convert_to_tensor


def _axes(axis: Any) -> Axis:
    return tuple(axis) if isinstance(axis, list) else axis


def shape(x: Tensor, out_type: DType = None) -> Any:
    """A NumPy array, which a trace can read. Its integers are always the default ones."""
    return np.array(_tensor(x).shape)


def size(x: Tensor, out_type: DType = None) -> Any:
    return np.array(math.prod(_tensor(x).shape))


def rank(x: Tensor) -> Any:
    return np.array(_tensor(x).ndim)


def zeros(shape: Any, dtype: DType = "float32") -> Tensor:
    return ops.zeros(shape, dtype)


def ones(shape: Any, dtype: DType = "float32") -> Tensor:
    return ops.ones(shape, dtype)


def fill(dims: Any, value: Any) -> Tensor:
    return jnp.full(dims, value)


def arange(start: Any, limit: Any = None, delta: Any = 1, dtype: DType = None) -> Tensor:
    start, limit = (0, start) if limit is None else (start, limit)
    return ops.arange(start, limit, delta, dtype)


def broadcast_to(x: Tensor, shape: Any) -> Tensor:
    return ops.broadcast_to(x, shape)


def split(x: Tensor, num_or_size_splits: Any, axis: int = 0, num: Any = None) -> list[Tensor]:
    x, sizes = _tensor(x), num_or_size_splits
    if isinstance(sizes, int):
        return jnp.split(x, sizes, axis)
    rest = x.shape[axis] - sum(sizes) - 1
    ends = itertools.accumulate(rest if n == -1 else n for n in sizes[:-1])
    return jnp.split(x, list(ends), axis)


def unstack(x: Tensor, num: Any = None, axis: int = 0) -> list[Tensor]:
    return list(jnp.unstack(_tensor(x), axis=axis))


def slice_of(x: Tensor, begin: Any, size: Any) -> Tensor:
    sizes = [whole - at if n == -1 else n for whole, at, n in zip(_tensor(x).shape, begin, size)]
    return jax.lax.dynamic_slice(_tensor(x), begin, sizes)


def strided_key(begin: Any, end: Any, strides: Any, **masks: int) -> tuple[Any, ...]:
    """The index that the arguments of `strided_slice` stand for."""
    key: list[Any] = []
    for axis, start, stop, step in zip(itertools.count(), begin, end, strides):
        on = {name for name, bits in masks.items() if bits >> axis & 1}
        if on & {"ellipsis_mask", "new_axis_mask"}:
            key.append(... if "ellipsis_mask" in on else None)
        elif "shrink_axis_mask" in on:
            key.append(start)
        else:
            start, stop = None if "begin_mask" in on else start, None if "end_mask" in on else stop
            key.append(slice(start, stop, step))
    return tuple(key)


def strided_slice(x: Tensor, begin: Any, end: Any, strides: Any = None, **masks: int) -> Tensor:
    return _tensor(x)[strided_key(begin, end, strides or [1] * len(begin), **masks)]


def pad(x: Tensor, paddings: Any, constant_values: Any = 0, mode: str = "CONSTANT") -> Tensor:
    mode = one_of("mode", mode.lower(), ("constant", "reflect", "symmetric"))
    return ops.pad(x, paddings, mode, constant_values if mode == "constant" else None)


def gather(x: Tensor, indices: Any, axis: int | None = None, batch_dims: int = 0) -> Tensor:
    x, indices = _tensor(x), _tensor(indices)
    batch_dims += indices.ndim * (batch_dims < 0)
    axis = batch_dims if axis is None else axis % x.ndim
    take: Any = functools.partial(jnp.take, axis=axis - batch_dims)
    for _ in range(batch_dims):
        take = jax.vmap(take)
    return take(x, indices)


def gather_nd(x: Tensor, indices: Any, batch_dims: int = 0) -> Tensor:
    if batch_dims:
        inner = functools.partial(gather_nd, batch_dims=batch_dims - 1)
        return jax.vmap(inner)(_tensor(x), _tensor(indices))
    return _tensor(x)[jnp.unstack(_tensor(indices), axis=-1)]


def select(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """TensorFlow 1's `where`, in which a vector of conditions chooses rows."""
    condition, x = _tensor(condition), _tensor(x)
    return ops.where(condition.reshape(condition.shape + (1,) * (x.ndim - condition.ndim)), x, y)


def one_hot(
    x: Tensor,
    depth: int,
    on_value: Any = 1.0,
    off_value: Any = 0.0,
    axis: int = -1,
    dtype: DType = None,
) -> Tensor:
    is_on = jax.nn.one_hot(_tensor(x), depth, dtype=bool, axis=axis)
    return _tensor(jnp.where(is_on, on_value, off_value), dtype)


def argmax(x: Tensor, axis: int = 0, output_type: DType = "int64") -> Tensor:
    return ops.cast(ops.argmax(x, axis), output_type)


def argmin(x: Tensor, axis: int = 0, output_type: DType = "int64") -> Tensor:
    return ops.cast(ops.argmin(x, axis), output_type)


def top_k(x: Tensor, k: int = 1, sorted: bool = True, index_type: DType = None) -> list[Tensor]:
    return list(ops.top_k(x, k))


def sort(x: Tensor, axis: int = -1, direction: str = "ASCENDING") -> Tensor:
    return jnp.sort(x, axis, descending=direction == "DESCENDING")


def argsort(x: Tensor, axis: int = -1, direction: str = "ASCENDING", stable: bool = True) -> Tensor:
    return jnp.argsort(x, axis, descending=direction == "DESCENDING")


def _scan(scan: Any, start: int, x: Tensor, axis: int, exclusive: bool, reverse: bool) -> Tensor:
    x, axis = _tensor(x), axis % _tensor(x).ndim
    if exclusive:
        x = jnp.roll(x, -1 if reverse else 1, axis)
        x = x.at[*[slice(None)] * axis, -1 if reverse else 0].set(start)
    return scan(x, axis, reverse)


def cumsum(x: Tensor, axis: int = 0, exclusive: bool = False, reverse: bool = False) -> Tensor:
    return _scan(jax.lax.cumsum, 0, x, axis, exclusive, reverse)


def cumprod(x: Tensor, axis: int = 0, exclusive: bool = False, reverse: bool = False) -> Tensor:
    return _scan(jax.lax.cumprod, 1, x, axis, exclusive, reverse)


def add_n(*inputs: Any) -> Tensor:
    return functools.reduce(ops.add, inputs if inputs[1:] else inputs[0])


def squared_difference(x: Tensor, y: Tensor) -> Tensor:
    return ops.square(ops.subtract(x, y))


def bias_add(x: Tensor, bias: Tensor, data_format: str | None = None) -> Tensor:
    trailing = x.ndim - 2 if (data_format or "").startswith("NC") else 0
    return x + _tensor(bias, x.dtype).reshape(-1, *[1] * trailing)


def matmul(a: Tensor, b: Tensor, transpose_a: bool = False, transpose_b: bool = False) -> Tensor:
    return ops.matmul(_tensor(a).mT if transpose_a else a, _tensor(b).mT if transpose_b else b)


def einsum(*inputs: Any, equation: str | None = None) -> Tensor:
    return ops.einsum(*inputs) if equation is None else ops.einsum(equation, *inputs)


def band_part(x: Tensor, num_lower: int, num_upper: int) -> Tensor:
    x = _tensor(x) if num_lower < 0 else jnp.triu(_tensor(x), -num_lower)
    return x if num_upper < 0 else jnp.tril(x, num_upper)


def gelu(x: Tensor, approximate: bool = False) -> Tensor:
    return ops.gelu(x, approximate)


def l2_normalize(x: Tensor, axis: Any = None, epsilon: float = 1e-12) -> Tensor:
    return x * jax.lax.rsqrt(jnp.maximum(jnp.sum(x * x, _axes(axis), keepdims=True), epsilon))


def norm(x: Tensor, ord: Any = "euclidean", axis: Any = None, keepdims: bool = False) -> Tensor:
    if ord in ("euclidean", "fro"):
        return jnp.sqrt(jnp.sum(x * x, _axes(axis), keepdims=keepdims))
    if isinstance(axis, list):
        return jnp.linalg.norm(x, ord, tuple(axis), keepdims)
    return jnp.linalg.vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)


def moments(x: Tensor, axes: Any, keepdims: bool = False) -> list[Tensor]:
    return [reduce(x, _axes(axes), keepdims=keepdims) for reduce in (jnp.mean, jnp.var)]
