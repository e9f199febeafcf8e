"""Ordinary convolutions."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from keras_lite.core import traits
from keras_lite.core.traits import Trait
from keras_lite.core.types import Identifier, Shape, Tensor
from keras_lite.core.variable import unwrap
from keras_lite.layers.convolution.base import BaseConv
from keras_lite.layers.forms.layers import Adaptable, Shown
from keras_lite.layers.forms.uses import Convolution
from keras_lite.ops import nn
from keras_lite.ops.nn.arguments import Sizes


class _Conv(Adaptable, BaseConv):
    """A convolution in which `strides` and `dilation_rate` cannot both be above 1.

    Args:
        groups: Splits the channels into this many groups, each with its own share of the filters.
            It must divide both the input's channels and `filters`.
        **kwargs: `lora_rank` and `lora_alpha` as in `Dense`, and what every `Layer` takes, such as
            `name`, `dtype` and `trainable`.
    """

    groups: int
    _dilates_with_strides = False
    kernel = Shown()

    def _init(self, kwargs: dict[str, Any], **arguments: Any) -> None:
        adapter = kwargs.pop("lora_rank", None), kwargs.pop("lora_alpha", None)
        super()._init(kwargs, **arguments)
        self._ask_for_adapter(*adapter)
        self._per_group("filters", self.filters)

    def _per_group(self, what: str, count: int) -> int:
        if count % self.groups:
            raise ValueError(
                f"Layer '{self.name}' cannot split {count} {what} into {self.groups} groups; "
                "make `groups` a divisor of both the filters and the input channels."
            )
        return count // self.groups

    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        self._take_form()

    def _build_kernels(self, channels: int) -> int:
        shape = (*self.kernel_size, self._per_group("channels", channels), self.filters)
        self._kernel = self._weight("kernel", shape)
        return self.filters

    def convolution_op(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        """Convolve with this layer's settings. Override it to change the kernel on the way."""
        padding = "valid" if self.padding == "causal" else self.padding
        return nn.conv(inputs, kernel, **{**self._geometry, "padding": padding})

    def _convolve(self, inputs: Tensor) -> Tensor:
        if self.padding == "causal":
            pads = [(0, 0)] * 3
            past = (self.kernel_size[0] - 1) * self.dilation_rate[0]
            pads[1 if self.data_format == "channels_last" else 2] = (past, 0)
            inputs = jnp.pad(inputs, pads)
        if not traits.method_has(self, "convolution_op", Trait.PURE):  # it may not be linear
            return self.convolution_op(inputs, unwrap(self.kernel))
        axis = -1 if self.data_format == "channels_last" else 1
        return self._form().apply(Convolution(self.convolution_op, axis, self.groups), inputs)


class Conv1D(_Conv):
    """Slides learned filters along sequences: `activation(convolution + bias)`.

    Maps `(batch, steps, channels)` to `(batch, new_steps, filters)`. `strides` and `dilation_rate`
    cannot both be above 1.

    Args:
        padding: `"valid"` and `"same"` are as in `Conv2D`. `"causal"` adds zeros at the start
            alone, so that no output depends on a later step.

    >>> layers.Conv1D(8, kernel_size=3, padding="causal")(ops.ones((2, 10, 4))).shape
    (2, 10, 8)
    """

    rank = 1
    _more_paddings = ("causal",)

    def __init__(
        self,
        filters: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: str = "valid",
        data_format: str | None = None,
        dilation_rate: Sizes = 1,
        groups: int = 1,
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


class Conv2D(_Conv):
    """Slides learned filters over images: `activation(convolution + bias)`.

    Maps `(batch, height, width, channels)` to `(batch, new_height, new_width, filters)`, with a
    kernel of the shape `(*kernel_size, channels // groups, filters)`. `strides` and `dilation_rate`
    cannot both be above 1.

    >>> images = ops.ones((2, 28, 28, 3))
    >>> layers.Conv2D(16, kernel_size=3, activation="relu")(images).shape
    (2, 26, 26, 16)
    >>> layers.Conv2D(16, kernel_size=3, strides=2, padding="same")(images).shape
    (2, 14, 14, 16)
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
        groups: int = 1,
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


class Conv3D(_Conv):
    """Slides learned filters through volumes or videos: `activation(convolution + bias)`.

    Maps `(batch, depth, height, width, channels)` to five axes that end in `filters`. `strides` and
    `dilation_rate` cannot both be above 1.
    """

    rank = 3

    def __init__(
        self,
        filters: int,
        kernel_size: Sizes,
        strides: Sizes = (1, 1, 1),
        padding: str = "valid",
        data_format: str | None = None,
        dilation_rate: Sizes = (1, 1, 1),
        groups: int = 1,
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
