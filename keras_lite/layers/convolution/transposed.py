"""Transposed convolutions, which enlarge their inputs."""

from __future__ import annotations

from typing import Any

from keras_lite.core.arguments import int_tuple
from keras_lite.core.types import Identifier, Tensor
from keras_lite.layers.convolution.base import BaseConv
from keras_lite.ops import nn
from keras_lite.ops.nn.arguments import Sizes


class _ConvTranspose(BaseConv):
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
    """Transposed convolution over sequences (batch, steps, channels)."""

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
    """Transposed convolution over images (batch, height, width, channels)."""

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
    """Transposed convolution over volumes (batch, depth, height, width, channels)."""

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
