"""`tf.dtypes`."""

from __future__ import annotations

from typing import Any

import jax

from keras_lite.compat.tensorflow._dtype import DType, as_dtype
from keras_lite.compat.tensorflow._op import defined, op, xp
from keras_lite.core import logits
from keras_lite.core.types import Tensor

_NAMES = """bfloat16 bool complex64 complex128 double float16 float32 float64 half int8 int16 int32
    int64 string uint8 uint16 uint32 uint64"""
globals().update({name: as_dtype(name) for name in _NAMES.split()})


@op
def cast(x: Tensor, dtype: Any) -> Tensor:
    """`x` in another dtype. Floats become integers by dropping the fraction."""
    target = as_dtype(dtype)
    if (x.dtype == object) != (target == "string"):
        raise ValueError(
            "`tf.cast` does not convert between text and numbers; use `tf.strings.to_number` or "
            "`tf.strings.as_string`."
        )
    real = x.real if x.dtype.kind == "c" and not target.is_complex else x
    return logits.pass_on(x, real.astype(target.dtype))


@op
def saturate_cast(value: Tensor, dtype: Any) -> Tensor:
    """`value` in another dtype, clipped to that dtype's range."""
    source, target = as_dtype(value.dtype), as_dtype(dtype)
    low, high = max(float(source.min), float(target.min)), min(float(source.max), float(target.max))
    bounds = [source.as_numpy_dtype(min(max(x, source.min), source.max)) for x in (low, high)]
    return xp.clip(value, *bounds).astype(target.dtype)


@op(host=False)
def complex(real: Tensor, imag: Tensor) -> Tensor:
    """The complex numbers with these parts."""
    return jax.lax.complex(*xp.broadcast_arrays(real, imag))


__all__ = [*defined(globals(), _NAMES), DType.__name__, as_dtype.__name__]
