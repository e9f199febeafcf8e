"""Convolutions that filter each channel on its own."""

from __future__ import annotations

from typing import Any

from keras_lite.core.types import Identifier, Tensor
from keras_lite.layers.convolution.base import BaseConv
from keras_lite.ops import nn
from keras_lite.ops.nn.arguments import Sizes


class _DepthwiseConv(BaseConv):
    def _build_kernels(self, channels: int) -> int:
        shape = (*self.kernel_size, channels, self.depth_multiplier)
        self.kernel = self._weight("kernel", shape, role="depthwise")
        return channels * self.depth_multiplier

    def _convolve(self, inputs: Tensor) -> Tensor:
        return nn.depthwise_conv(inputs, self.kernel, **self._geometry)


class _SeparableConv(BaseConv):
    def _build_kernels(self, channels: int) -> int:
        shape = (*self.kernel_size, channels, self.depth_multiplier)
        self.depthwise_kernel = self._weight("depthwise_kernel", shape, role="depthwise")
        shape = (*[1] * self.rank, channels * self.depth_multiplier, self.filters)
        self.pointwise_kernel = self._weight("pointwise_kernel", shape, role="pointwise")
        return self.filters

    def _convolve(self, inputs: Tensor) -> Tensor:
        kernels = self.depthwise_kernel, self.pointwise_kernel
        return nn.separable_conv(inputs, *kernels, **self._geometry)


class DepthwiseConv1D(_DepthwiseConv):
    """Convolves each channel of sequences with filters of its own, so that channels never mix.

    Maps `(batch, steps, channels)` to `(batch, new_steps, channels * depth_multiplier)`.
    """

    rank = 1

    def __init__(
        self,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: str = "valid",
        depth_multiplier: int = 1,
        data_format: str | None = None,
        dilation_rate: Sizes = 1,
        activation: Identifier = None,
        use_bias: bool = True,
        depthwise_initializer: Identifier = "glorot_uniform",
        bias_initializer: Identifier = "zeros",
        depthwise_regularizer: Identifier = None,
        bias_regularizer: Identifier = None,
        activity_regularizer: Identifier = None,
        depthwise_constraint: Identifier = None,
        bias_constraint: Identifier = None,
        **kwargs: Any,
    ) -> None:
        self._init_from(locals())


class DepthwiseConv2D(_DepthwiseConv):
    """Convolves each channel of images with filters of its own, so that channels never mix.

    Maps `(batch, height, width, channels)` to `(batch, new_height, new_width, channels *
    depth_multiplier)`.

    >>> layers.DepthwiseConv2D(3, depth_multiplier=2)(ops.ones((1, 8, 8, 3))).shape
    (1, 6, 6, 6)
    """

    rank = 2

    def __init__(
        self,
        kernel_size: Sizes,
        strides: Sizes = (1, 1),
        padding: str = "valid",
        depth_multiplier: int = 1,
        data_format: str | None = None,
        dilation_rate: Sizes = (1, 1),
        activation: Identifier = None,
        use_bias: bool = True,
        depthwise_initializer: Identifier = "glorot_uniform",
        bias_initializer: Identifier = "zeros",
        depthwise_regularizer: Identifier = None,
        bias_regularizer: Identifier = None,
        activity_regularizer: Identifier = None,
        depthwise_constraint: Identifier = None,
        bias_constraint: Identifier = None,
        **kwargs: Any,
    ) -> None:
        self._init_from(locals())


class SeparableConv1D(_SeparableConv):
    """A depthwise convolution over sequences, then a pointwise one that mixes the channels.

    Maps `(batch, steps, channels)` to `(batch, new_steps, filters)`. See `SeparableConv2D`.
    """

    rank = 1

    def __init__(
        self,
        filters: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: str = "valid",
        data_format: str | None = None,
        dilation_rate: Sizes = 1,
        depth_multiplier: int = 1,
        activation: Identifier = None,
        use_bias: bool = True,
        depthwise_initializer: Identifier = "glorot_uniform",
        pointwise_initializer: Identifier = "glorot_uniform",
        bias_initializer: Identifier = "zeros",
        depthwise_regularizer: Identifier = None,
        pointwise_regularizer: Identifier = None,
        bias_regularizer: Identifier = None,
        activity_regularizer: Identifier = None,
        depthwise_constraint: Identifier = None,
        pointwise_constraint: Identifier = None,
        bias_constraint: Identifier = None,
        **kwargs: Any,
    ) -> None:
        self._init_from(locals())


class SeparableConv2D(_SeparableConv):
    """A depthwise convolution over images, then a pointwise one that mixes the channels.

    The depthwise kernel filters each channel on its own, and the pointwise kernel has a window of
    one pixel. With many channels, that takes far fewer weights than a `Conv2D`. Maps
    `(batch, height, width, channels)` to `(batch, new_height, new_width, filters)`.

    >>> layer = layers.SeparableConv2D(32, kernel_size=3, padding="same")
    >>> layer(ops.ones((1, 8, 8, 16))).shape
    (1, 8, 8, 32)
    >>> layer.count_params()  # a Conv2D would have 4640
    688
    """

    rank = 2

    def __init__(
        self,
        filters: int,
        kernel_size: Sizes,
        strides: Sizes = (1, 1),
        padding: str = "valid",
        data_format: str | None = None,
        dilation_rate: Sizes = (1, 1),
        depth_multiplier: int = 1,
        activation: Identifier = None,
        use_bias: bool = True,
        depthwise_initializer: Identifier = "glorot_uniform",
        pointwise_initializer: Identifier = "glorot_uniform",
        bias_initializer: Identifier = "zeros",
        depthwise_regularizer: Identifier = None,
        pointwise_regularizer: Identifier = None,
        bias_regularizer: Identifier = None,
        activity_regularizer: Identifier = None,
        depthwise_constraint: Identifier = None,
        pointwise_constraint: Identifier = None,
        bias_constraint: Identifier = None,
        **kwargs: Any,
    ) -> None:
        self._init_from(locals())
