"""Convolutions in one to three dimensions."""

from __future__ import annotations

from collections.abc import Sequence

import jax.numpy as jnp

from keras_lite.core.arguments import int_tuple
from keras_lite.core.operation import op
from keras_lite.core.types import Tensor
from keras_lite.kernels import conv as kernels
from keras_lite.kernels.windows import spans
from keras_lite.ops.nn.arguments import (
    Sizes,
    as_padding,
    on_channels_last,
    require_room,
    spatial_rank,
)

__all__ = ["conv", "conv_transpose", "depthwise_conv", "separable_conv"]


def _prepared(
    inputs: Tensor, kernel: Tensor, strides: Sizes, dilation_rate: Sizes
) -> tuple[Tensor, Tensor, tuple[int, ...], tuple[int, ...]]:
    rank, dtype = spatial_rank(inputs), jnp.result_type(inputs, kernel)
    if kernel.ndim != inputs.ndim:
        raise ValueError(
            f"The kernel has shape {kernel.shape} but the input has shape {inputs.shape}; "
            "give both the same number of axes."
        )
    steps = int_tuple("strides", strides, rank), int_tuple("dilation_rate", dilation_rate, rank)
    return inputs.astype(dtype), kernel.astype(dtype), *steps


def _require_channels(fits: bool, x: Tensor, kernel: Tensor) -> None:
    if not fits:
        raise ValueError(
            f"A kernel of shape {kernel.shape} does not fit an input with {x.shape[-1]} channels; "
            "check its last two axes and `data_format`."
        )


@op
def conv(
    inputs: Tensor,
    kernel: Tensor,
    strides: Sizes = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Sizes = 1,
) -> Tensor:
    """Slide `kernel` over `inputs` and sum the products at each position, without flipping it.

    Args:
        inputs: A batch of shape `(batch, *space, channels)`, with one to three spatial axes.
        kernel: Weights of shape `(*window, channels, filters)`. With fewer channels than `inputs`
            has, channels and filters are split into equal groups.
        strides: How far the window moves at a time: one number, or one for each spatial axis.
        padding: "valid" uses only windows that lie wholly inside. "same" pads the edges, so that
            each size becomes `ceil(size / stride)`.
        data_format: "channels_last", "channels_first", or `None` for the global setting.
        dilation_rate: The distance between the cells that a window reads.

    >>> ops.conv(ops.ones((1, 8, 8, 3)), ops.ones((3, 3, 3, 16))).shape
    (1, 6, 6, 16)
    """
    inputs, kernel, strides, dilation = _prepared(inputs, kernel, strides, dilation_rate)
    padding = as_padding(padding)

    def run(x: Tensor) -> Tensor:
        groups, rest = divmod(x.shape[-1], kernel.shape[-2])
        _require_channels(rest == 0 and kernel.shape[-1] % groups == 0, x, kernel)
        require_room(x, spans(kernel.shape[:-2], dilation), padding)
        return kernels.conv(x, kernel, strides, padding, dilation)

    return on_channels_last(run, inputs, data_format)


@op
def depthwise_conv(
    inputs: Tensor,
    kernel: Tensor,
    strides: Sizes = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Sizes = 1,
) -> Tensor:
    """Correlate each channel with its own part of `kernel`, and keep the results apart.

    Args:
        kernel: Weights of shape `(*window, channels, multiplier)`. The result has
            `channels * multiplier` channels.
        inputs, strides, padding, data_format, dilation_rate: As in `conv`.
    """

    def run(x: Tensor) -> Tensor:
        _require_channels(kernel.shape[-2:-1] == x.shape[-1:], x, kernel)
        grouped = kernel.reshape(*kernel.shape[:-2], 1, -1)
        return conv(x, grouped, strides, padding, "channels_last", dilation_rate)

    return on_channels_last(run, inputs, data_format)


@op
def separable_conv(
    inputs: Tensor,
    depthwise_kernel: Tensor,
    pointwise_kernel: Tensor,
    strides: Sizes = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Sizes = 1,
) -> Tensor:
    """A depthwise convolution, then one with a window of a single cell that mixes its channels.

    Args:
        depthwise_kernel: Weights of shape `(*window, channels, multiplier)`.
        pointwise_kernel: Weights of shape `(1, ..., channels * multiplier, filters)`.
        inputs, strides, padding, data_format, dilation_rate: As in `conv`.
    """
    x = depthwise_conv(inputs, depthwise_kernel, strides, padding, data_format, dilation_rate)
    return conv(x, pointwise_kernel, 1, "valid", data_format, dilation_rate)


def _transposed_pads(span: int, stride: int, extra: int | None, padding: str) -> tuple[int, int]:
    """What to add around the spread-out input, so that an ordinary convolution does the rest."""
    if extra is not None and extra >= stride:
        raise ValueError(f"`output_padding` is {extra}; use less than the stride, {stride}.")
    if padding == "valid":
        return span - 1, span - 1 + (max(stride - span, 0) if extra is None else extra)
    total = span - 2 + (stride if extra is None else span % 2 + extra)
    before = min(-(-total // 2), span - 1)
    return before, total - before


@op
def conv_transpose(
    inputs: Tensor,
    kernel: Tensor,
    strides: Sizes = 1,
    padding: str = "valid",
    output_padding: Sizes | None = None,
    data_format: str | None = None,
    dilation_rate: Sizes = 1,
) -> Tensor:
    """The transpose of `conv`, which enlarges: each input cell adds a window to the output.

    Args:
        kernel: Weights of shape `(*window, filters, channels)`.
        strides: How far apart the windows of neighbouring cells land.
        padding: "valid" keeps all that the windows cover. "same" trims it to `size * stride`.
        output_padding: Cells to add at the end of each axis, fewer than the stride. It chooses
            among the sizes that `conv` would shrink to the size of `inputs`.
        inputs, data_format, dilation_rate: As in `conv`.
    """
    inputs, kernel, strides, dilation = _prepared(inputs, kernel, strides, dilation_rate)
    extras: Sequence[int | None] = [None] * len(strides)
    if output_padding is not None:
        extras = int_tuple("output_padding", output_padding, len(strides), minimum=0)
    axes = zip(spans(kernel.shape[:-2], dilation), strides, extras)
    pads = tuple(_transposed_pads(*axis, as_padding(padding)) for axis in axes)

    def run(x: Tensor) -> Tensor:
        _require_channels(kernel.shape[-1] == x.shape[-1], x, kernel)
        return kernels.conv_transpose(x, kernel, strides, pads, dilation)

    return on_channels_last(run, inputs, data_format)
