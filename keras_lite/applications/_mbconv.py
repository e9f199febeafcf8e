"""The blocks and the top that both EfficientNets are made of."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from keras_lite import initializers, layers
from keras_lite.applications._scaffold import (
    Request,
    channel_axis,
    channels,
    pad_for_stride,
)
from keras_lite.core.types import Tensor

_DROP_RATE = 0.2


class Stage(NamedTuple):
    """A run of equal blocks, of which the first has the stride."""

    blocks: int
    width: int
    expansion: int
    kernel: int = 3
    stride: int = 1
    #: Whether one full convolution does the work of the expansion and the depthwise one.
    is_fused: bool = False

    def scaled(self, width: int, depth: float) -> Stage:
        """With another width, and `depth` times the blocks."""
        return self._replace(width=width, blocks=math.ceil(self.blocks * depth))


def _he() -> Any:
    return initializers.VarianceScaling(2.0, "fan_out", "truncated_normal")


def conv(
    x: Tensor,
    width: int,
    name: str,
    kernel: int = 1,
    stride: int = 1,
    padding: str = "same",
    activation: str | None = None,
) -> Tensor:
    """A convolution. One with no `activation` of its own is normalized next, and needs no bias."""
    options: dict[str, Any] = dict(activation=activation, use_bias=activation is not None)
    window = kernel, stride, padding
    return layers.Conv2D(width, *window, kernel_initializer=_he(), name=name, **options)(x)


@dataclasses.dataclass
class Family:
    """The layers of the first or the second family, which differ in small things."""

    is_second: bool

    def normalize(self, x: Tensor, name: str, activate: bool = True) -> Tensor:
        """Batch normalization and swish."""
        momentum = 0.9 if self.is_second else 0.99
        x = layers.BatchNormalization(channel_axis(), momentum, name=f"{name}_bn")(x)
        return layers.Activation("silu", name=f"{name}_activation")(x) if activate else x

    def stages(self, x: Tensor, stages: Iterable[Stage], ramp: int) -> Tensor:
        """All the blocks. Training skips a block the more often, the further it is up `ramp`."""
        blocks = [(n, i, s) for n, s in enumerate(stages, 1) for i in range(s.blocks)]
        for done, (number, i, stage) in enumerate(blocks):
            name = f"block{number}{chr(ord('a') + i)}"
            block = self._fused if stage.is_fused else self._inverted
            y = block(x, stage._replace(stride=1) if i else stage, name)
            if (i or stage.stride == 1) and channels(x) == stage.width:
                if rate := _DROP_RATE * done / ramp:
                    y = layers.Dropout(rate, (None, 1, 1, 1), name=f"{name}_drop")(y)
                y = layers.Add(name=f"{name}_add")([y, x])
            x = y
        return x

    def _fused(self, x: Tensor, stage: Stage, name: str) -> Tensor:
        window = stage.kernel, stage.stride, "same"
        if stage.expansion == 1:
            x = conv(x, stage.width, f"{name}_project_conv", *window)
            return self.normalize(x, f"{name}_project")
        x = conv(x, channels(x) * stage.expansion, f"{name}_expand_conv", *window)
        return self._project(self.normalize(x, f"{name}_expand"), stage, name)

    def _inverted(self, x: Tensor, stage: Stage, name: str) -> Tensor:
        squeezed, padding = max(1, channels(x) // 4), "same"
        if stage.expansion != 1:
            x = conv(x, channels(x) * stage.expansion, f"{name}_expand_conv")
            x = self.normalize(x, f"{name}_expand")
        if stage.stride > 1 and not self.is_second:
            x, padding = pad_for_stride(x, stage.kernel, f"{name}_dwconv_pad"), "valid"
        x = layers.DepthwiseConv2D(
            stage.kernel,
            stage.stride,
            padding,
            use_bias=False,
            depthwise_initializer=_he(),
            name=f"{name}_dwconv2" if self.is_second else f"{name}_dwconv",
        )(x)
        return self._project(_excite(self.normalize(x, name), squeezed, f"{name}_se"), stage, name)

    def _project(self, x: Tensor, stage: Stage, name: str) -> Tensor:
        x = conv(x, stage.width, f"{name}_project_conv")
        return self.normalize(x, f"{name}_project", activate=False)

    def top(self, x: Tensor, width: int, dropout: float, request: Request) -> Tensor:
        """The last features, and what `request` wants made of them."""
        x = self.normalize(conv(x, width, "top_conv"), "top")
        if not request.include_top:
            return request.pool(x)
        x = layers.GlobalAveragePooling2D(name="avg_pool")(x)
        return request.classify(
            layers.Dropout(dropout, name="top_dropout")(x),
            kernel_initializer=initializers.VarianceScaling(1 / 3, "fan_out", "uniform"),
            bias_initializer=initializers.Constant(0.0) if self.is_second else "zeros",
        )


def _excite(x: Tensor, squeezed: int, name: str) -> Tensor:
    width = channels(x)
    gate = layers.GlobalAveragePooling2D(name=f"{name}_squeeze")(x)
    shape = (width, 1, 1) if channel_axis() == 1 else (1, 1, width)
    gate = layers.Reshape(shape, name=f"{name}_reshape")(gate)
    gate = conv(gate, squeezed, f"{name}_reduce", activation="silu")
    gate = conv(gate, width, f"{name}_expand", activation="sigmoid")
    return layers.Multiply(name=f"{name}_excite")([x, gate])
