"""Takes a bias, a normalization by known moments, or a relu into the native call before it.

Each function returns `None` if `y` was not made by a call that can take the operation in.
"""

import dataclasses
import math

import jax

from keras_lite.kernels.native import origins
from keras_lite.kernels.native.norm import ColumnNorm
from keras_lite.kernels.native.product import Product

# If something else reads `y` too, the call runs twice. Past this many terms in each sum, that risk
# outweighs the pass that fusing saves.
_MOST_TERMS = 256


def _open_product(y: jax.Array, *vectors: jax.Array | None) -> origins.Made | None:
    origin = origins.find(y, origins.Made)
    fit = all(v is None or (v.shape, v.dtype) == (y.shape[-1:], y.dtype) for v in vectors)
    is_open = origin and isinstance(origin.kernel, Product) and not origin.kernel.cap
    return origin if is_open and fit else None


def _is_cheap(origin: origins.Made) -> bool:
    return math.prod(origin.args[1].shape[:-1]) <= _MOST_TERMS


def biased(y: jax.Array, bias: jax.Array | None, cap: float) -> jax.Array | None:
    """`clamp(y + bias, cap)`, for a bare product that nothing else reads."""
    origin = _open_product(y, bias)
    if origin and all(vector is None for vector in origin.args[2:]):
        kernel = dataclasses.replace(origin.kernel, cap=cap)
        return origins.noted(kernel, *origin.args[:2], bias, None)
    return None


def standardized(
    y: jax.Array, mean: jax.Array, factor: jax.Array, offset: jax.Array | None
) -> jax.Array | None:
    """`(y - mean) * factor + offset`, with vectors along the last axis."""
    origin = _open_product(y, mean, factor, offset)
    if origin is None or origin.args[3] is not None or not _is_cheap(origin):
        return None
    x, kernel, bias, _ = origin.args
    shift = (-mean if bias is None else bias - mean) * factor
    return origins.noted(
        origin.kernel, x, kernel, shift if offset is None else shift + offset, factor
    )


def clamped(y: jax.Array, cap: float) -> jax.Array | None:
    """`clamp(y, cap)`, after a normalization."""
    origin = origins.find(y, origins.Made)
    if origin and (isinstance(origin.kernel, ColumnNorm) or origin.args[3] is not None):
        return dataclasses.replace(origin.kernel, cap=cap)(*origin.args)
    return None
