"""Activation functions."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from keras_lite.core import logits
from keras_lite.core.logging import warn
from keras_lite.core.operation import op
from keras_lite.core.types import Axis, Tensor
from keras_lite.kernels import activations as kernels
from keras_lite.ops.nn.arguments import as_axes, floating

__all__ = [
    "celu", "elu", "gelu", "glu", "hard_shrink", "hard_sigmoid", "hard_silu", "hard_swish",
    "hard_tanh", "leaky_relu", "log_sigmoid", "log_softmax", "relu", "relu6", "selu", "sigmoid",
    "silu", "soft_shrink", "softmax", "softplus", "softsign", "sparse_plus", "sparse_sigmoid",
    "sparsemax", "squareplus", "swish", "tanh_shrink", "threshold",
]  # fmt: skip


@op
def relu(x: Tensor) -> Tensor:
    """`max(x, 0)`."""
    return kernels.relu(x)


@op
def relu6(x: Tensor) -> Tensor:
    """`x` clipped to the range from 0 to 6."""
    return kernels.relu6(x)


@op
def leaky_relu(x: Tensor, negative_slope: float = 0.2) -> Tensor:
    """`x` where it is positive, else `negative_slope * x`."""
    return jax.nn.leaky_relu(x, negative_slope)


@op
def elu(x: Tensor, alpha: float = 1.0) -> Tensor:
    """`x` where it is positive, else `alpha * (exp(x) - 1)`."""
    return jax.nn.elu(x, alpha)


@op
def celu(x: Tensor, alpha: float = 1.0) -> Tensor:
    """`x` where it is positive, else `alpha * (exp(x / alpha) - 1)`."""
    return jax.nn.celu(x, alpha)


@op
def selu(x: Tensor) -> Tensor:
    """ELU with the constants that keep a deep network's activations standardized."""
    return jax.nn.selu(x)


@op
def gelu(x: Tensor, approximate: bool = True) -> Tensor:
    """`x` times the normal distribution function of `x`; `approximate` computes it with tanh."""
    return jax.nn.gelu(x) if approximate else kernels.gelu(floating(x))


@op
def glu(x: Tensor, axis: int = -1) -> Tensor:
    """The first half of `x` along `axis`, gated by the sigmoid of the second half."""
    if isinstance(size := x.shape[normalize_axis_index(axis, x.ndim)], int) and size % 2:
        raise ValueError(
            f"`glu` cannot halve axis {axis} of shape {x.shape}; give it an even size."
        )
    values, gates = jnp.split(floating(x), 2, axis)
    return values * jax.nn.sigmoid(gates)


@op
def sigmoid(x: Tensor) -> Tensor:
    """`1 / (1 + exp(-x))`."""
    return logits.put(jax.nn.sigmoid(floating(x)), logits.Logits(x))


@op
def log_sigmoid(x: Tensor) -> Tensor:
    """`log(sigmoid(x))`, without underflow."""
    return jax.nn.log_sigmoid(x)


@op
def hard_sigmoid(x: Tensor) -> Tensor:
    """A ramp from 0 at -3 to 1 at 3."""
    return jax.nn.hard_sigmoid(x)


@op
def sparse_sigmoid(x: Tensor) -> Tensor:
    """A ramp from 0 at -1 to 1 at 1."""
    return jax.nn.sparse_sigmoid(x)


@op
def silu(x: Tensor) -> Tensor:
    """`x * sigmoid(x)`, also called swish."""
    return jax.nn.silu(floating(x))


@op
def hard_silu(x: Tensor) -> Tensor:
    """`x * hard_sigmoid(x)`, also called hard swish."""
    return jax.nn.hard_silu(x)


@op
def softplus(x: Tensor) -> Tensor:
    """`log(1 + exp(x))`."""
    return jax.nn.softplus(x)


@op
def sparse_plus(x: Tensor) -> Tensor:
    """0 below -1, `x` above 1, and `(x + 1)² / 4` between."""
    return jax.nn.sparse_plus(x)


@op
def squareplus(x: Tensor, b: float = 4) -> Tensor:
    """`(x + sqrt(x² + b)) / 2`."""
    return jax.nn.squareplus(x, b)


@op
def softsign(x: Tensor) -> Tensor:
    """`x / (1 + |x|)`."""
    return jax.nn.soft_sign(x)


@op
def hard_tanh(x: Tensor) -> Tensor:
    """`x` clipped to the range from -1 to 1."""
    return jax.nn.hard_tanh(x)


@op
def tanh_shrink(x: Tensor) -> Tensor:
    """`x - tanh(x)`."""
    return x - jnp.tanh(x)


@op
def hard_shrink(x: Tensor, threshold: float = 0.5) -> Tensor:
    """`x` where `|x|` exceeds `threshold`, else 0."""
    return jnp.where(jnp.abs(x) > threshold, x, 0.0)


@op
def soft_shrink(x: Tensor, threshold: float = 0.5) -> Tensor:
    """`x` moved towards 0 by `threshold`, stopping there."""
    return jnp.where(jnp.abs(x) > threshold, x - jnp.sign(x) * threshold, 0.0)


@op
def threshold(x: Tensor, threshold: float, default_value: float) -> Tensor:
    """`x` where it exceeds `threshold`, else `default_value`."""
    return jnp.where(x > threshold, x, default_value)


@op
def softmax(x: Tensor, axis: Axis = -1) -> Tensor:
    """Probabilities from logits: `exp(x) / sum(exp(x))`.

    They sum to 1 over `axis`, which is one axis, several, or `None` for all.

    >>> ops.softmax(ops.array([[0.0, 0.0], [0.0, -np.inf]])).tolist()
    [[0.5, 0.5], [1.0, 0.0]]
    """
    probabilities = jax.nn.softmax(floating(x), as_axes(axis))
    if isinstance(axis, int) and x.ndim and x.shape[axis] == 1:
        warn(f"A softmax over axis {axis}, which has the size 1, is always 1; use a sigmoid.")
    axes = range(x.ndim) if axis is None else np.ravel(axis).tolist()
    return logits.put(probabilities, logits.Logits(x, tuple(a % x.ndim - x.ndim for a in axes)))


@op
def log_softmax(x: Tensor, axis: Axis = -1) -> Tensor:
    """`log(softmax(x, axis))`, without underflow."""
    return jax.nn.log_softmax(floating(x), as_axes(axis))


@op
def sparsemax(x: Tensor, axis: int = -1) -> Tensor:
    """The probabilities nearest to `x` along `axis`; unlike softmax's, some can be exactly 0."""
    x = jnp.moveaxis(floating(x), axis, -1)
    ranks = jnp.arange(1, x.shape[-1] + 1, dtype=x.dtype)
    # Each count of top logits proposes a cut, and the right one is the highest.
    cuts = (jnp.sort(jax.lax.stop_gradient(x), descending=True).cumsum(-1) - 1) / ranks
    kept = x > cuts.max(-1, keepdims=True)
    cut = (x.sum(-1, keepdims=True, where=kept) - 1) / kept.sum(-1, x.dtype, keepdims=True)
    return jnp.moveaxis(jnp.where(kept, x - cut, 0 * cut), -1, axis)


swish = silu
hard_swish = hard_silu
