"""The statistics and the arithmetic that the normalization layers share."""

import jax
import jax.numpy as jnp
from jax import lax

from keras_lite.kernels import choice
from keras_lite.kernels.native import fusion
from keras_lite.kernels.native.norm import Moments, RowNorm, by_columns
from keras_lite.kernels.native.product import affine

Axes = int | tuple[int, ...] | None
Vector = jax.Array | None


def moments(
    x: jax.Array, axes: Axes, where: jax.Array | None = None
) -> tuple[jax.Array, jax.Array]:
    """Return the mean and the population variance of the cells in `where`, with `axes` kept.

    Two passes, because E[x²] - E[x]² loses every digit once the mean dwarfs the spread.
    """
    if where is None:
        mean = x.mean(axes, keepdims=True)
        return mean, jnp.square(x - mean).mean(axes, keepdims=True)
    where = jnp.broadcast_to(where, x.shape)
    count = jnp.maximum(where.sum(axes, x.dtype, keepdims=True), 1)
    mean = jnp.where(where, x, 0).sum(axes, keepdims=True) / count
    return mean, jnp.square(jnp.where(where, x - mean, 0)).sum(axes, keepdims=True) / count


def standardize(
    x: jax.Array,
    mean: jax.Array,
    variance: jax.Array,
    scale: jax.Array | None,
    offset: jax.Array | None,
    epsilon: float,
) -> jax.Array:
    """Centre and scale `x`; every other array broadcasts against it."""
    factor = lax.rsqrt(variance + epsilon)
    if scale is None:
        y = (x - mean) * factor
    elif scale.shape == factor.shape:
        y = (x - mean) * (factor * scale)
    else:
        # Here the product of the two would be as large as `x`.
        y = (x - mean) * factor * scale
    return y if offset is None else y + offset


def by_moments(
    x: jax.Array,
    axis: int,
    mean: jax.Array,
    variance: jax.Array,
    scale: Vector,
    offset: Vector,
    epsilon: float,
) -> jax.Array:
    """Standardize `x` by given vectors along `axis`."""
    factor = lax.rsqrt(variance + epsilon) * (1 if scale is None else scale)
    fused = fusion.standardized(x, mean, factor, offset) if axis == x.ndim - 1 else None
    if fused is not None:
        return fused
    shape = tuple(size if i == axis else 1 for i, size in enumerate(x.shape))
    return affine(x - mean.reshape(shape), *_shaped(shape, factor, offset))


def by_batch(
    x: jax.Array, axis: int, where: Vector, scale: Vector, offset: Vector, epsilon: float
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Return `x` standardized over all axes but `axis`, and its moments, which have no gradient."""
    if choice.norm(x, scale, offset, is_last=axis == x.ndim - 1, mask=where) == choice.NATIVE:
        y, mean, variance = by_columns(x, Moments(1, 1), scale, offset, epsilon)
    else:
        mean, variance = moments(x, tuple(i for i in range(x.ndim) if i != axis), where)
        y = standardize(x, mean, variance, *_shaped(mean.shape, scale, offset), epsilon)
    return y, *lax.stop_gradient((mean.ravel(), variance.ravel()))


def by_group(
    x: jax.Array,
    axis: int,
    groups: int,
    where: Vector,
    scale: Vector,
    offset: Vector,
    epsilon: float,
) -> jax.Array:
    """Standardize each example's `groups` of channels. `where` has only axes before `axis`."""
    shape, split = x.shape, (groups, x.shape[axis] // groups)
    if choice.norm(x, scale, offset, is_last=0 < axis == x.ndim - 1, mask=where) == choice.NATIVE:
        return by_columns(x, Moments(len(x), split[1]), scale, offset, epsilon)[0]
    x = x.reshape(*shape[:axis], *split, *shape[axis + 1 :])
    where = None if where is None else jnp.expand_dims(where, range(where.ndim, x.ndim))
    mean, variance = moments(x, tuple(i for i in range(1, x.ndim) if i != axis), where)
    scale, offset = _shaped((*split, *[1] * len(shape[axis + 1 :])), scale, offset)
    return standardize(x, mean, variance, scale, offset, epsilon).reshape(shape)


def by_example(
    x: jax.Array, axes: Axes, scale: Vector, offset: Vector, epsilon: float, centre: bool
) -> jax.Array:
    """Layer normalization over `axes` if it is to `centre`, and otherwise RMS normalization.

    `scale` and `offset` broadcast against `x`.
    """
    is_last = axes in (-1, x.ndim - 1, (-1,), (x.ndim - 1,)) and all(
        v is None or v.shape[-1:] == x.shape[-1:] == (v.size,) for v in (scale, offset)
    )
    if choice.norm(x, scale, offset, is_last=is_last) == choice.NATIVE:
        return RowNorm(float(epsilon), centre)(x, *_shaped((-1,), scale, offset))
    if centre:
        return standardize(x, *moments(x, axes), scale, offset, epsilon)
    y = x * lax.rsqrt(jnp.square(x).mean(axes, keepdims=True) + epsilon)
    return y if scale is None else y * scale


def _shaped(shape: tuple[int, ...], scale: Vector, offset: Vector) -> tuple[Vector, Vector]:
    return jax.tree.map(lambda vector: vector.reshape(shape), (scale, offset))
