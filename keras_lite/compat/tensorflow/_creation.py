"""Making tensors, and asking for their sizes."""

from __future__ import annotations

import builtins
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.compat import arrays
from keras_lite.compat.tensorflow import _op
from keras_lite.compat.tensorflow._layout import reshape
from keras_lite.compat.tensorflow._op import Own, as_dtype, defined, ints, op, static, xp
from keras_lite.core.context import is_eager
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.types import Tensor
from keras_lite.core.variable import Variable
from keras_lite.data import rows, specs

TensorShape, TensorSpec = specs.TensorShape, specs.TensorSpec
_TENSORS = (jax.Array, arrays.HostTensor, arrays.HostText, arrays.HostBytes)


class _AnyTensor(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, _TENSORS)


def is_tensor(x: Any) -> bool:
    """Whether `x` is a tensor or a Variable."""
    return isinstance(x, (*_TENSORS, Variable))


def _placed(array: Any, most: int = _op.SMALL) -> Any:
    """A new array where it belongs. Under a trace, small ones may yet become sizes."""
    if rows.namespace(array) is np or (array.size <= most and not is_eager()):
        return arrays.as_tensor(array[()] if array.dtype == object else array)
    return _op.to_jax(array)


def convert_to_tensor(
    value: Any, dtype: Any = None, dtype_hint: Any = None, name: str | None = None
) -> Any:
    """`value` as a tensor. `dtype_hint` counts only where plain numbers fit it."""
    _op.allow_64_bits()
    if isinstance(value, KerasTensor):
        return value
    array = _op.convert(value)
    hint = None if is_tensor(value) or dtype_hint is None else as_dtype(dtype_hint)
    if dtype is None and hint and (hint.is_floating or hint.dtype.kind == array.dtype.kind):
        dtype = hint
    if dtype is not None:
        target, is_plain = as_dtype(dtype), not hasattr(value, "__array__")
        is_cut = is_plain and array.size and array.dtype.kind == "f" and target.is_integer
        if is_cut or (array.size and (array.dtype == object) != (target == "string")):
            raise TypeError(
                f"Values of type {as_dtype(array.dtype)} cannot become {target} as they are; use "
                "`tf.cast` for numbers, or `tf.strings.to_number` for text."
            )
        array = _op.convert(value, target)
    if isinstance(array, jax.Array):
        return array.astype(array.dtype) if array.weak_type else array
    return _placed(np.array(array))  # a copy, as the caller may go on to change its array


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str | None = None) -> Any:
    """`value` as a tensor, reshaped or repeated to `shape`."""
    tensor = convert_to_tensor(value, dtype)
    if shape is None:
        return tensor
    return fill(shape, reshape(tensor, ())) if np.size(tensor) == 1 else reshape(tensor, shape)


def _full(shape: Any, value: Any, dtype: Any) -> Any:
    sizes, dtype = ints(shape), as_dtype(dtype)
    if None in sizes:
        raise ValueError(f"The shape {sizes} has an unknown size; take sizes from `tf.shape(x)`.")
    if dtype == "string":
        return np.full(sizes, value or "", object)
    is_known = all(isinstance(n, int) for n in sizes) and not isinstance(value, jax.Array)
    is_size = is_known and dtype.is_integer and math.prod(sizes) <= _op.SMALL and not is_eager()
    module = np if is_size or rows.namespace(value) is np else jnp
    return module.full(sizes, value, dtype.dtype)


@op
def fill(dims: Any, value: Tensor) -> Tensor:
    """A tensor of shape `dims` that holds one value."""
    if value.ndim:
        raise ValueError(f"`value` has shape {value.shape}; pass one number, or use `tf.tile`.")
    return _full(dims, value[()], value.dtype)


@op
def zeros(shape: Any, dtype: Any = "float32") -> Tensor:
    """A tensor of zeros."""
    return _full(shape, 0, dtype)


@op
def ones(shape: Any, dtype: Any = "float32") -> Tensor:
    """A tensor of ones."""
    return _full(shape, 1, dtype)


@op
def zeros_like(input: Tensor, dtype: Any = None) -> Tensor:
    """Zeros in the shape of `input`."""
    return _full(input.shape, 0, dtype or input.dtype)


@op
def ones_like(input: Tensor, dtype: Any = None) -> Tensor:
    """Ones in the shape of `input`."""
    return _full(input.shape, 1, dtype or input.dtype)


@op
def eye(
    num_rows: Any, num_columns: Any = None, batch_shape: Any = None, dtype: Any = "float32"
) -> Tensor:
    """An identity matrix, or a batch of them."""
    matrix = xp.eye(static(num_rows), static(num_columns), dtype=as_dtype(dtype).dtype)
    return matrix if batch_shape is None else xp.tile(matrix, (*ints(batch_shape), 1, 1))


def range(
    start: Any = 0, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str | None = None
) -> Any:
    """The numbers from `start` up to, but not including, `limit`."""
    _op.allow_64_bits()
    bounds = (0, start, delta) if limit is None else (start, limit, delta)
    values = static(bounds)
    if all(isinstance(x, (int, float)) for x in values):
        given = [_op.convert(x).dtype for x in bounds]
        dtype = dtype or builtins.max(given, key=lambda d: (d.kind == "f", d.itemsize))
        # Known values let a `for` loop over them index lists.
        return _placed(np.arange(*values).astype(as_dtype(dtype).dtype), _op.SMALL**2)
    first, end, step = values
    return jnp.arange(first, end, step, as_dtype(dtype or "int32").dtype)  # a size left open


@op
def linspace(start: Tensor, stop: Tensor, num: Any, *, axis: Any = 0) -> Tensor:
    """`num` evenly spaced numbers from `start` to `stop`, both included."""
    dtype = start.dtype if jnp.issubdtype(start.dtype, jnp.floating) else np.float64
    return xp.linspace(start, stop, static(num), dtype=dtype, axis=static(axis))


@op
def one_hot(
    indices: Own,
    depth: Any,
    on_value: Tensor | None = None,
    off_value: Tensor | None = None,
    axis: int | None = None,
    dtype: Any = None,
) -> Tensor:
    """`on_value` at each index and `off_value` elsewhere. An index out of range gives no hit."""
    if indices.dtype.kind not in "iu":
        raise ValueError(f"`indices` are {indices.dtype}; use `tf.cast(indices, tf.int32)`.")
    given = [x.dtype for x in (on_value, off_value) if x is not None]
    dtype = as_dtype(dtype or (given[0] if given else "float32")).dtype
    hits = indices[..., None] == xp.arange(static(depth))
    hits = hits if axis is None else xp.moveaxis(hits, -1, axis)
    if given:
        hits = xp.where(
            hits, 1 if on_value is None else on_value, 0 if off_value is None else off_value
        )
    return hits.astype(dtype)


@op
def sequence_mask(lengths: Tensor, maxlen: Any = None, dtype: Any = "bool") -> Tensor:
    """For each length, a row that is true in so many leading places."""
    width = int(np.max(static(lengths))) if maxlen is None else static(maxlen)
    return (xp.arange(width) < lengths[..., None]).astype(as_dtype(dtype).dtype)


def _sizes(input: Any) -> tuple[int, ...]:
    _op.allow_64_bits()
    if isinstance(input, KerasTensor) and None in input.shape:
        raise ValueError(
            f"The shape {input.shape} is not known until the model runs; move this code into a "
            "layer's `call`, or use -1 for the batch size in `tf.reshape`."
        )
    return input.shape if hasattr(input, "shape") else _op.convert(input).shape


def shape(input: Any, out_type: Any = None, name: str | None = None) -> Any:
    """The sizes of the axes. They are known numbers even in compiled code."""
    return arrays.as_tensor(np.array([int(n) for n in _sizes(input)], out_type or "int32"))


def size(input: Any, out_type: Any = None, name: str | None = None) -> Any:
    """The number of entries."""
    return arrays.as_tensor(np.array(int(math.prod(_sizes(input))), out_type or "int32"))


def rank(input: Any, name: str | None = None) -> Any:
    """The number of axes."""
    return arrays.as_tensor(np.int32(input.ndim if hasattr(input, "ndim") else len(_sizes(input))))


def get_static_value(tensor: Any) -> Any:
    """The NumPy value of `tensor`, or `None` if a trace does not know it."""
    return None if isinstance(tensor, (jax.core.Tracer, Variable)) else np.asarray(tensor)[()]


@op
def ensure_shape(x: Tensor, shape: Any) -> Tensor:
    """`x`, if it has this shape, in which `None` stands for any size."""
    arrays.set_shape(x, static(shape))
    return x


__all__ = defined(globals(), "Tensor TensorShape TensorSpec")
Tensor = _AnyTensor("Tensor", (), {"__doc__": "What `isinstance` takes for any tensor."})  # type: ignore[misc] # noqa: F811
