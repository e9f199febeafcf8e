"""Small ops that Keras lacks, most of them known from thinc."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.core import checks
from keras_lite.core.arguments import positive_int
from keras_lite.core.dtypes import jax_dtype
from keras_lite.core.operation import op
from keras_lite.core.types import DType, Tensor
from keras_lite.ops.nn.arguments import floating, widened

__all__ = [
    "clipped_linear", "dish", "gather_add", "maxout", "mish", "scatter_add", "sinusoidal_encoding",
    "steep_hard_swish",
]  # fmt: skip

# Up to here a chain of comparisons, which fuses with its neighbours, beats `argmax` and a gather.
_FEW_PIECES = 8


@op
def maxout(x: Tensor, axis: int = -1, return_indices: bool = False) -> Any:
    """The maximum along `axis`, where the first of equals takes the whole gradient.

    `return_indices` adds its position.
    """
    if isinstance(x.shape[axis], int) and 0 < x.shape[axis] <= _FEW_PIECES:
        best, *others = jnp.unstack(x, axis=axis)
        which = jnp.zeros(best.shape, jnp.int32)
        for position, piece in enumerate(others, start=1):
            stays = (best >= piece) | jnp.isnan(best)
            best, which = jnp.where(stays, best, piece), jnp.where(stays, which, position)
    else:
        which = jnp.argmax(x, axis)
        best = jnp.take_along_axis(x, jnp.expand_dims(which, axis), axis).squeeze(axis)
    return (best, which) if return_indices else best


def _rows(table: Tensor, indices: Tensor) -> Any:
    if not jnp.issubdtype(indices.dtype, jnp.integer):
        raise ValueError(f"`indices` has dtype {indices.dtype}; give it an integer dtype.")
    count = table.shape[0]
    message = f"`indices` holds {{value}}, but the table has {count} rows; use 0 to {count - 1}."
    checks.require_indices(indices, count, message)
    return table.at[indices]


@op
def gather_add(table: Tensor, indices: Tensor) -> Tensor:
    """The sum of the rows of `table` that the last axis of `indices` names."""
    rows = _rows(table, indices).get(mode="fill", wrap_negative_indices=False)
    return rows.sum(indices.ndim - 1)


@op
def scatter_add(table: Tensor, indices: Tensor, values: Tensor) -> Tensor:
    """`table` with each of `values` added to the row that `indices` names for it."""
    table = table.astype(jnp.result_type(table, values))
    return _rows(table, indices).add(values, mode="drop", wrap_negative_indices=False)


@op
def sinusoidal_encoding(
    positions: Tensor,
    depth: int,
    period: float = 10000.0,
    double_exponent: bool = False,
    dtype: DType = None,
) -> Tensor:
    """For each position `p`, sines and cosines by turns of `p / period ** (j / depth)`.

    Args:
        positions: The positions `p`, in any shape.
        depth: The size of the new last axis that the values form. `j` is 0, 2, 4, ... along it.
        period: The larger it is, the more slowly the last columns change with the position.
        double_exponent: Gives thinc's version, which has `2 * j` for `j` and repeats the last sine
            if `depth` is odd.
        dtype: The result's dtype, or `None` for the default floating one.
    """
    columns = np.arange(positive_int("depth", depth))
    steps = columns - columns % 2
    if double_exponent:
        steps = 2 * np.minimum(steps, max(depth // 2 * 2 - 2, 0))
    exact = jnp.promote_types(jax_dtype(dtype), jnp.float32)
    angles = positions.astype(exact)[..., None] * jnp.asarray(period ** (-steps / depth), exact)
    return jnp.where(columns % 2, jnp.cos(angles), jnp.sin(angles)).astype(jax_dtype(dtype))


@op
def dish(x: Tensor) -> Tensor:
    """`x / 2 * (1 + x / sqrt(1 + x ** 2))`: the shape of swish, without an exponential."""
    # Written as ReLU less a small term, which neither cancels nor overflows far from zero.
    size = jnp.minimum(widened(jnp.where(x < 0, -floating(x), x)), 1e9)
    root = jnp.sqrt(1 + size**2)
    return (jnp.where(x < 0, 0, x) - 0.5 * size / root / (root + size)).astype(floating(x).dtype)


@op
def clipped_linear(
    x: Tensor, slope: float = 1.0, offset: float = 0.0, min_val: float = 0.0, max_val: float = 1.0
) -> Tensor:
    """`clip(slope * x + offset, min_val, max_val)`, with no gradient on the corners."""
    if min_val > max_val:
        raise ValueError(f"`min_val` is {min_val} and `max_val` is {max_val}; swap them.")
    y = slope * floating(x) + offset
    return jnp.where(y <= min_val, min_val, jnp.where(y >= max_val, max_val, y))


@op
def mish(x: Tensor, threshold: float = 20.0) -> Tensor:
    """`x * tanh(softplus(x))` below `threshold`, and `x` from there on."""
    x = floating(x)
    return jnp.where(x >= threshold, x, x * jnp.tanh(jax.nn.softplus(x)))


@op
def steep_hard_swish(x: Tensor) -> Tensor:
    """`x * clip(0.2 * x + 0.5, 0, 1)`, which is thinc's hard swish; `hard_swish` has slope 1/6."""
    x = floating(x)
    return jnp.where(x < -2.5, 0, jnp.where(x > 2.5, x, x * (0.2 * x + 0.5)))
