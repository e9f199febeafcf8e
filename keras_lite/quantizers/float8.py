"""Rounding to 8-bit floats, with a scale that follows the recent magnitudes."""

from __future__ import annotations

import jax.numpy as jnp

from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import DType, Tensor


def compute_float8_scale(amax: Tensor, scale: Tensor, dtype_max: float, margin: int = 0) -> Tensor:
    """The divisor that takes the magnitude `amax` to `dtype_max / 2**margin`.

    Where `amax` is 0 or not finite, the earlier `scale` stays.
    """
    amax = to_tensor(amax)
    wanted = 1 / (dtype_max / amax / 2**margin)
    return jnp.where((amax > 0) & jnp.isfinite(amax), wanted, to_tensor(scale))


def compute_float8_amax_history(x: Tensor, amax_history: Tensor) -> Tensor:
    """`amax_history` rolled back by one, with the largest magnitude in `x` at its start."""
    history = jnp.roll(to_tensor(amax_history), -1)
    return history.at[0].set(jnp.abs(to_tensor(x)).max().astype(history.dtype))


def quantize_and_dequantize(
    inputs: Tensor, scale: Tensor, quantized_dtype: DType, compute_dtype: DType
) -> Tensor:
    """`inputs / scale`, clipped and rounded to `quantized_dtype`, times `scale` again.

    The result is in `compute_dtype`.
    """
    largest, scale = float(jnp.finfo(quantized_dtype).max), to_tensor(scale, compute_dtype)
    rounded = jnp.clip(to_tensor(inputs) / scale, -largest, largest).astype(quantized_dtype)
    return rounded.astype(compute_dtype) * scale
