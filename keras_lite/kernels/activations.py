"""Activations that have a faster form than JAX's own."""

import math

import jax
import jax.numpy as jnp
from jax import lax

from keras_lite.kernels import choice
from keras_lite.kernels.native.fusion import clamped


def relu(x: jax.Array) -> jax.Array:
    """`max(x, 0)`, within the native normalization that made `x`, if one did."""
    fused = clamped(x, math.inf)
    return jax.nn.relu(x) if fused is None else fused


def relu6(x: jax.Array) -> jax.Array:
    """`x` clipped to the range from 0 to 6, likewise."""
    fused = clamped(x, 6)
    return jax.nn.relu6(x) if fused is None else fused


def gelu(x: jax.Array) -> jax.Array:
    """The exact GELU: `x` times the normal distribution function of `x`."""
    # `erf` is one rational function where `erfc` is three. What it loses in the negative tail
    # stays under 1e-6 in float32, but would show in half precision.
    if x.dtype == jnp.float32 and choice.rewrites():
        return 0.5 * x * (1 + lax.erf(x * 0.5**0.5))
    return jax.nn.gelu(x, approximate=False)
