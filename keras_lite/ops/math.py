"""Special functions, rankings and reductions over segments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from keras_lite.core.operation import op
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.tensors import as_floats
from keras_lite.core.types import Axis, Tensor
from keras_lite.ops.nn.arguments import floating

__all__ = [
    "cdist", "erf", "erfc", "erfinv", "gammainc", "in_top_k", "lgamma", "logdet", "logsumexp",
    "rsqrt", "segment_max", "segment_min", "segment_prod", "segment_sum", "top_k",
    "view_as_complex", "view_as_real",
]  # fmt: skip


@op
def erf(x: Tensor) -> Tensor:
    """The Gauss error function."""
    return lax.erf(floating(x))


@op
def erfc(x: Tensor) -> Tensor:
    """`1 - erf(x)`, accurate for large `x`."""
    return lax.erfc(floating(x))


@op
def erfinv(x: Tensor) -> Tensor:
    """The inverse of `erf`."""
    return lax.erf_inv(floating(x))


@op
def lgamma(x: Tensor) -> Tensor:
    """The logarithm of the magnitude of the gamma function."""
    return lax.lgamma(floating(x))


@op
def gammainc(x1: Tensor, x2: Tensor) -> Tensor:
    """The regularized lower incomplete gamma function with shape `x1`, up to `x2`."""
    return jax.scipy.special.gammainc(*as_floats(x1, x2))


@op
def rsqrt(x: Tensor) -> Tensor:
    """`1 / sqrt(x)`."""
    return lax.rsqrt(floating(x))


@op
def logsumexp(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """`log(sum(exp(x)))`, without overflow.

    `axis` is one axis, several, or `None` for all. With `keepdims` they stay, with size 1.
    """
    return jax.nn.logsumexp(floating(x), axis, keepdims=keepdims)


@op
def logdet(x: Tensor) -> Tensor:
    """The logarithm of the determinant of positive definite matrices."""
    return jnp.linalg.slogdet(x)[1]


@op
def cdist(x: Tensor, y: Tensor) -> Tensor:
    """The Euclidean distance from each row of `x` to each row of `y`."""
    if min(x.ndim, y.ndim) < 2 or x.shape[-1] != y.shape[-1]:
        raise ValueError(f"`cdist` got shapes {x.shape} and {y.shape}; pass rows of one width.")
    squares = jnp.square(floating(x)[..., :, None, :] - floating(y)[..., None, :, :]).sum(-1)
    # The root has no derivative at zero, which every point's distance to itself would hit.
    return jnp.where(squares == 0, 0, jnp.sqrt(jnp.where(squares == 0, 1, squares)))


@op
def top_k(x: Tensor, k: int, sorted: bool = True, is_stable: bool = True) -> tuple[Tensor, Tensor]:
    """The `k` greatest values along the last axis, and their positions.

    They always come greatest first, with ties in their own order, which every setting of `sorted`
    and `is_stable` allows.
    """
    values, indices = lax.top_k(x, k)
    return values, indices


@op(integers=("targets",))
def in_top_k(targets: Tensor, predictions: Tensor, k: int) -> Tensor:
    """Whether fewer than `k` classes score higher than each target class. NaN gives False.

    `predictions` holds scores of shape `(..., classes)`, and `targets` a class number for each row.
    """
    scores = jnp.take_along_axis(predictions, targets[..., None], axis=-1)
    return ((predictions > scores).sum(-1) < k) & ~jnp.isnan(scores[..., 0])


@op
def view_as_complex(x: Tensor) -> Tensor:
    """Complex numbers from the real and imaginary parts along a last axis of size 2."""
    if x.shape[-1:] != (2,):
        raise ValueError(f"`view_as_complex` got shape {x.shape}; the last size must be 2.")
    x = x.astype(jnp.promote_types(x.dtype, jnp.float32))
    return lax.complex(x[..., 0], x[..., 1])


@op
def view_as_real(x: Tensor) -> Tensor:
    """The real and imaginary parts of `x`, along a new last axis."""
    return jnp.stack([x.real, x.imag], axis=-1)


def _segments_spec(
    data: Any, segment_ids: Any, num_segments: Any = None, sorted: Any = False
) -> Any:
    return KerasTensor((num_segments, *data.shape[1:]), data.dtype)


def _by_segment(
    reduce: Callable[..., Tensor], data: Tensor, ids: Tensor, count: int | None, sorted: bool
) -> Tensor:
    if count is None and isinstance(ids, jax.core.Tracer):
        raise ValueError("Compiled code cannot count segments from their ids; pass `num_segments`.")
    return reduce(data, ids, count, indices_are_sorted=sorted)


@op(spec=_segments_spec)
def segment_sum(
    data: Tensor, segment_ids: Tensor, num_segments: int | None = None, sorted: bool = False
) -> Tensor:
    """For each id, the sum of the rows of `data` that have that id in `segment_ids`.

    The result has `num_segments` rows, and rows with an id out of that range are left out. Only
    outside compiled code can the count be left to the greatest id. `sorted` promises ascending ids.

    >>> ops.segment_sum(ops.array([1, 2, 4]), ops.array([0, 1, 0])).tolist()
    [5, 2]
    """
    return _by_segment(jax.ops.segment_sum, data, segment_ids, num_segments, sorted)


@op(spec=_segments_spec)
def segment_prod(
    data: Tensor, segment_ids: Tensor, num_segments: int | None = None, sorted: bool = False
) -> Tensor:
    """The product of the rows that have each id.

    `data`, `segment_ids`, `num_segments` and `sorted` are as in `segment_sum`.
    """
    return _by_segment(jax.ops.segment_prod, data, segment_ids, num_segments, sorted)


@op(spec=_segments_spec)
def segment_max(
    data: Tensor, segment_ids: Tensor, num_segments: int | None = None, sorted: bool = False
) -> Tensor:
    """The maximum of the rows that have each id; the dtype's lowest value if there are none.

    `data`, `segment_ids`, `num_segments` and `sorted` are as in `segment_sum`.
    """
    return _by_segment(jax.ops.segment_max, data, segment_ids, num_segments, sorted)


@op(spec=_segments_spec)
def segment_min(
    data: Tensor, segment_ids: Tensor, num_segments: int | None = None, sorted: bool = False
) -> Tensor:
    """The minimum of the rows that have each id; the dtype's highest value if there are none.

    `data`, `segment_ids`, `num_segments` and `sorted` are as in `segment_sum`.
    """
    return _by_segment(jax.ops.segment_min, data, segment_ids, num_segments, sorted)
