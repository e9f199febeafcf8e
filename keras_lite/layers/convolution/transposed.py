"""Transposed convolutions, which enlarge their inputs."""

from __future__ import annotations

from typing import Any

from keras_lite.core.arguments import int_tuple
from keras_lite.core.types import Identifier, Tensor
from keras_lite.layers.convolution.base import BaseConv
from keras_lite.ops import nn
from keras_lite.ops.nn.arguments import Sizes


class _ConvTranspose(BaseConv):
    """A convolution run backwards, which spreads each cell of the input over a window.

    Args:
        strides: How far apart the windows of neighbouring cells lie, and so about the factor by
            which an axis grows. It and `dilation_rate` cannot both be above 1.
        padding: `"same"` turns a size `n` into `n * strides`. `"valid"` keeps every window whole,
            which adds what `kernel_size` has over `strides`.
        output_padding: Picks the exact size, since a strided convolution maps several sizes to one.
            From 0 up to `strides - 1`, each step adds a cell. With `None`, `padding` decides.
    """

    _dilates_with_strides = False

    def _init(self, kwargs: dict[str, Any], output_padding: Sizes | None, **arguments: Any) -> None:
        super()._init(kwargs, **arguments)
        if output_padding is not None:
            output_padding = int_tuple("output_padding", output_padding, self.rank, minimum=0)
            if any(extra >= step for extra, step in zip(output_padding, self.strides)):
                raise ValueError(
                    f"`output_padding` is {output_padding}; keep it under the strides."
                )
        self.output_padding = output_padding

    def _build_kernels(self, channels: int) -> int:
        self.kernel = self._weight("kernel", (*self.kernel_size, self.filters, channels))
        return self.filters

    def _convolve(self, inputs: Tensor) -> Tensor:
        return nn.conv_transpose(
            inputs, self.kernel, output_padding=self.output_padding, **self._geometry
        )


class Conv1DTranspose(_ConvTranspose):
    """Lengthens sequences with learned filters: each step is spread over a window of the output.

    Maps `(batch, steps, channels)` to `(batch, new_steps, filters)`.
    """

    rank = 1

    def __init__(
        self,
        filters: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: str = "valid",
        output_padding: Sizes | None = None,
        data_format: str | None = None,
        dilation_rate: Sizes = 1,
        activation: Identifier = None,
        use_bias: bool = True,
        kernel_initializer: Identifier = "glorot_uniform",
        bias_initializer: Identifier = "zeros",
        kernel_regularizer: Identifier = None,
        bias_regularizer: Identifier = None,
        activity_regularizer: Identifier = None,
        kernel_constraint: Identifier = None,
        bias_constraint: Identifier = None,
        **kwargs: Any,
    ) -> None:
        self._init_from(locals())


class Conv2DTranspose(_ConvTranspose):
    """Enlarges images with learned filters: each pixel is spread over a window of the output.

    It can undo the change of shape that a `Conv2D` makes, as decoders and generators need. Maps
    `(batch, height, width, channels)` to `(batch, new_height, new_width, filters)`.

    >>> layers.Conv2DTranspose(8, 3, strides=2, padding="same")(ops.ones((1, 7, 7, 4))).shape
    (1, 14, 14, 8)
    """

    rank = 2

    def __init__(
        self,
        filters: int,
        kernel_size: Sizes,
        strides: Sizes = (1, 1),
        padding: str = "valid",
        output_padding: Sizes | None = None,
        data_format: str | None = None,
        dilation_rate: Sizes = (1, 1),
        activation: Identifier = None,
        use_bias: bool = True,
        kernel_initializer: Identifier = "glorot_uniform",
        bias_initializer: Identifier = "zeros",
        kernel_regularizer: Identifier = None,
        bias_regularizer: Identifier = None,
        activity_regularizer: Identifier = None,
        kernel_constraint: Identifier = None,
        bias_constraint: Identifier = None,
        **kwargs: Any,
    ) -> None:
        self._init_from(locals())


class Conv3DTranspose(_ConvTranspose):
    """Enlarges volumes with learned filters: each cell is spread over a window of the output.

    Maps `(batch, depth, height, width, channels)` to five axes that end in `filters`.
    """

    rank = 3

    def __init__(
        self,
        filters: int,
        kernel_size: Sizes,
        strides: Sizes = (1, 1, 1),
        padding: str = "valid",
        data_format: str | None = None,
        output_padding: Sizes | None = None,
        dilation_rate: Sizes = (1, 1, 1),
        activation: Identifier = None,
        use_bias: bool = True,
        kernel_initializer: Identifier = "glorot_uniform",
        bias_initializer: Identifier = "zeros",
        kernel_regularizer: Identifier = None,
        bias_regularizer: Identifier = None,
        activity_regularizer: Identifier = None,
        kernel_constraint: Identifier = None,
        bias_constraint: Identifier = None,
        **kwargs: Any,
    ) -> None:
        self._init_from(locals())
