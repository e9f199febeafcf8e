"""Rounding that keeps floats, to train a model that will be quantized later."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from keras_lite.core.arguments import in_range
from keras_lite.core.operation import op
from keras_lite.core.types import Tensor


@op
def fake_quant_with_min_max_vars(
    inputs: Tensor,
    min_vals: Tensor,
    max_vals: Tensor,
    num_bits: int = 8,
    narrow_range: bool = False,
    axis: int | None = None,
) -> Tensor:
    """`inputs`, clipped to a range and rounded to one of `2**num_bits` even levels in it.

    The range is shifted a little, so that 0 is a level. The gradient goes to `inputs` inside it,
    and outside it to the bound that clips.

    Args:
        inputs: The real numbers.
        min_vals: The lower bound, or one for each position along `axis`.
        max_vals: The upper bound, in the same shape.
        num_bits: From 2 to 16.
        narrow_range: Whether to leave out one level, as a range of -127 to 127 does.
        axis: The axis of the channels, if each has its own bounds.
    """
    steps = 2 ** in_range("num_bits", num_bits, 2, 16) - 1 - bool(narrow_range)
    wide = jnp.promote_types(inputs.dtype, "float32")
    x, low, high = (value.astype(wide) for value in (inputs, min_vals, max_vals))
    if axis is not None:
        shape = [-1 if i == axis % x.ndim else 1 for i in range(x.ndim)]
        low, high = low.reshape(shape), high.reshape(shape)
    width = high - low
    step, density = width / steps, steps / width
    zero = jnp.round(jnp.clip(-low / step, 0, steps))
    bottom, top = -zero * step, (steps - zero) * step
    level = jnp.floor((jnp.clip(x, bottom, top) - bottom) * density + 0.5) - zero
    passed = jnp.where(x < bottom, low, jnp.where(x > top, high, x))
    fixed = jax.lax.stop_gradient
    return (fixed(level * step) + (passed - fixed(passed))).astype(inputs.dtype)
