"""Pooling in one to three dimensions."""

from __future__ import annotations

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np

from keras_lite.core.arguments import int_tuple
from keras_lite.core.operation import op
from keras_lite.core.types import Tensor
from keras_lite.kernels import pool as kernels
from keras_lite.ops.nn.arguments import (
    Sizes,
    as_padding,
    floating,
    on_channels_last,
    require_room,
    spatial_rank,
    widened,
)

__all__ = ["adaptive_average_pool", "adaptive_max_pool", "average_pool", "max_pool"]


def _pool(
    kernel: Callable[..., Tensor],
    inputs: Tensor,
    pool_size: Sizes,
    strides: Sizes | None,
    padding: str,
    data_format: str | None,
) -> Tensor:
    rank, padding = spatial_rank(inputs), as_padding(padding)
    window = int_tuple("pool_size", pool_size, rank)
    steps = window if strides is None else int_tuple("strides", strides, rank)

    def run(x: Tensor) -> Tensor:
        require_room(x, window, padding)
        return kernel(x, window, steps, padding)

    return on_channels_last(run, inputs, data_format)


@op
def max_pool(
    inputs: Tensor,
    pool_size: Sizes,
    strides: Sizes | None = None,
    padding: str = "valid",
    data_format: str | None = None,
) -> Tensor:
    """The maximum of each window, for each channel.

    Args:
        inputs: A batch of shape `(batch, *space, channels)`, with one to three spatial axes.
        pool_size: The size of a window: one number, or one for each spatial axis.
        strides: How far the window moves at a time, by default `pool_size`.
        padding: "valid" uses only windows that lie wholly inside. "same" pads the edges, so that
            each size becomes `ceil(size / stride)`.
        data_format: "channels_last", "channels_first", or `None` for the global setting.
    """
    return _pool(kernels.max_pool, inputs, pool_size, strides, padding, data_format)


@op
def average_pool(
    inputs: Tensor,
    pool_size: Sizes,
    strides: Sizes | None = None,
    padding: str = "valid",
    data_format: str | None = None,
) -> Tensor:
    """The mean of each window, for each channel. Padding does not count towards it.

    Args:
        inputs: A batch of shape `(batch, *space, channels)`, with one to three spatial axes.
        pool_size: The size of a window: one number, or one for each spatial axis.
        strides: How far the window moves at a time, by default `pool_size`.
        padding: "valid" uses only windows that lie wholly inside. "same" pads the edges, so that
            each size becomes `ceil(size / stride)`.
        data_format: "channels_last", "channels_first", or `None` for the global setting.
    """
    return _pool(kernels.average_pool, inputs, pool_size, strides, padding, data_format)


def _adaptive(
    reduce: Callable[..., Tensor], inputs: Tensor, output_size: Sizes, data_format: str | None
) -> Tensor:
    """Pool one axis after another. `reduce` takes windows, their axis, and their real cells."""
    counts = int_tuple("output_size", output_size, spatial_rank(inputs))

    def run(x: Tensor) -> Tensor:
        for axis, count in reversed(list(enumerate(counts, 1))):
            edges = np.arange(count + 1) * int(x.shape[axis])
            start, stop = edges[:-1, None] // count, -(-edges[1:, None] // count)
            cells = start + np.arange((stop - start).max())
            real = (cells < stop).reshape(*cells.shape, *[1] * (x.ndim - axis - 1))
            x = reduce(jnp.take(x, np.minimum(cells, stop - 1), axis, mode="clip"), axis + 1, real)
        return x

    return on_channels_last(run, inputs, data_format)


@op
def adaptive_average_pool(
    inputs: Tensor, output_size: Sizes, data_format: str | None = None
) -> Tensor:
    """The means of evenly spread windows, sized so that the result has `output_size`.

    `inputs` and `data_format` are as in `max_pool`.
    """

    def mean(windows: Tensor, axis: int, real: Tensor) -> Tensor:
        return windows.mean(axis, where=real)

    return _adaptive(mean, widened(inputs), output_size, data_format).astype(floating(inputs).dtype)


@op
def adaptive_max_pool(inputs: Tensor, output_size: Sizes, data_format: str | None = None) -> Tensor:
    """The maxima of evenly spread windows, sized so that the result has `output_size`.

    `inputs` and `data_format` are as in `max_pool`.
    """

    def first_maximum(windows: Tensor, axis: int, real: Tensor) -> Tensor:
        return jnp.take_along_axis(windows, windows.argmax(axis, keepdims=True), axis).squeeze(axis)

    return _adaptive(first_maximum, inputs, output_size, data_format)
