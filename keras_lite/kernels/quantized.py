"""Runs the product with a quantized matrix on the chosen kernel."""

import jax
import jax.numpy as jnp

from keras_lite.kernels import choice
from keras_lite.kernels.native.quantized import Codes, Layout, Quantized, decoded

__all__ = ["Codes", "Layout", "decoded", "quantized_dense"]


def quantized_dense(x: jax.Array, weights: Codes, layout: Layout) -> jax.Array:
    """Multiply the last axis of `x` by `decoded(weights, layout)`, or by its transpose."""
    x, kernel = jnp.asarray(x), Quantized(layout)
    is_native = choice.quantized(x, weights, layout) == choice.NATIVE
    return (kernel if is_native else kernel.plain)(x, *weights)
