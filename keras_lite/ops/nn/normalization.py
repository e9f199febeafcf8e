"""Statistics, and the normalizations built on them. Half precision is computed in float32."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.core import settings
from keras_lite.core.arguments import positive_int
from keras_lite.core.logging import warn
from keras_lite.core.operation import op
from keras_lite.core.types import Axis, Tensor
from keras_lite.kernels import norm
from keras_lite.ops.nn.arguments import as_axes, floating, widened

__all__ = [
    "batch_normalization",
    "layer_normalization",
    "moments",
    "normalize",
    "rms_normalization",
]


def _or_default(epsilon: float | None) -> float:
    return settings.epsilon() if epsilon is None else epsilon


def _along(values: Tensor | None, x: Tensor, axis: Axis) -> Tensor:
    """Give `values`, which has one entry per position along `axis`, all the axes of `x`."""
    if values is None:
        return None
    axes = np.lib.array_utils.normalize_axis_tuple(axis, x.ndim)
    shape = [size if i in axes else 1 for i, size in enumerate(x.shape)]
    if isinstance(values.size, int) and values.size != math.prod(shape):
        raise ValueError(
            f"Values of shape {values.shape} do not fit the axis {axis} of an input of shape "
            f"{x.shape}; give one for each position along it."
        )
    return values.reshape(shape)


@op
def moments(
    x: Tensor, axes: Axis, keepdims: bool = False, synchronized: bool = False
) -> tuple[Tensor, Tensor]:
    """The mean and the population variance over `axes`, which `keepdims` leaves with size 1.

    They cover all devices that hold a part of `x`, so they are always `synchronized`.
    """
    axes, limits = as_axes(axes), jnp.finfo(floating(x).dtype)
    mean, variance = norm.moments(widened(x), axes)
    if limits.dtype == jnp.float16:
        variance = jnp.minimum(variance, limits.max)
    if not keepdims:
        mean, variance = mean.squeeze(axes), variance.squeeze(axes)
    return mean.astype(limits.dtype), variance.astype(limits.dtype)


@op
def batch_normalization(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    axis: int,
    offset: Tensor | None = None,
    scale: Tensor | None = None,
    epsilon: float = 0.001,
) -> Tensor:
    """`(x - mean) / sqrt(variance + epsilon) * scale + offset`, with vectors along `axis`.

    Args:
        mean, variance: The statistics, with one entry for each position along `axis`.
        axis: The axis of the features or channels.
        offset, scale: Vectors like `mean`, or `None` to leave that step out.
        epsilon: Keeps the divisor above zero.
    """
    vectors = mean, variance, scale, offset
    if isinstance(axis, int):
        # A single number may stand for all.
        mean, variance, scale, offset = jax.tree.map(
            lambda v: jnp.ravel(v if v.size == 1 else _along(v, x, axis)), vectors
        )
        return norm.by_moments(x, axis % x.ndim, mean, variance, scale, offset, epsilon)
    mean, variance, scale, offset = (_along(v, x, axis) for v in vectors)
    return norm.standardize(x, mean, variance, scale, offset, epsilon)


@op
def layer_normalization(
    x: Tensor,
    gamma: Tensor | None = None,
    beta: Tensor | None = None,
    axis: Axis = -1,
    epsilon: float | None = None,
    *,
    rms_scaling: bool = False,
) -> Tensor:
    """Standardize `x` over `axis`, then scale by `gamma` and shift by `beta`.

    Args:
        gamma, beta: One number for each position along `axis`, or `None` to leave that step out.
        axis: The axis or axes that the mean and the variance are taken over.
        epsilon: Is added to the variance; `None` means `config.epsilon()`.
        rms_scaling: Divides `x` by its standard deviation, but neither centres nor shifts it.
    """
    wide, epsilon = widened(x), _or_default(epsilon)
    gamma, beta = _along(gamma, x, axis), _along(beta, x, axis)
    if rms_scaling:
        warn(
            "`rms_scaling` divides by the standard deviation, not by the root mean square; for "
            "that, use `rms_normalization` or the layer `RMSNormalization`."
        )
        mean, variance = norm.moments(wide, as_axes(axis))
        y = norm.standardize(wide, jnp.zeros_like(mean), variance, gamma, None, epsilon)
    else:
        y = norm.by_example(wide, as_axes(axis), gamma, beta, epsilon, centre=True)
    return y.astype(floating(x).dtype)


@op
def rms_normalization(
    x: Tensor, scale: Tensor | None = None, axis: Axis = -1, epsilon: float | None = None
) -> Tensor:
    """Divide `x` by its root mean square over `axis`, and multiply by `scale`.

    `epsilon` is added to the mean square; `None` means `config.epsilon()`.
    """
    y = norm.by_example(widened(x), as_axes(axis), scale, None, _or_default(epsilon), centre=False)
    return y.astype(floating(x).dtype)


@op
def normalize(x: Tensor, axis: Axis = -1, order: int = 2, epsilon: float | None = None) -> Tensor:
    """Divide `x` by its norm over `axis`, or by `epsilon` where that is larger.

    An `order` of 2 is Euclidean over any axes; another one over two axes is that matrix norm.
    """
    order, wide = positive_int("order", order), widened(jnp.atleast_1d(x))
    if order == 2:
        total = jnp.square(jnp.abs(wide)).sum(as_axes(axis), keepdims=True)
        # The root is kept away from 0, where its gradient is infinite.
        size = jnp.where(total == 0, 0, jnp.sqrt(jnp.where(total == 0, 1, total)))
    else:
        size = jnp.linalg.norm(wide, order, as_axes(axis), keepdims=True)
    return (wide / jnp.maximum(size, _or_default(epsilon))).astype(floating(x).dtype)
