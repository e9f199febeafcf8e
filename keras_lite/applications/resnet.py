"""ResNet (He et al., 2015), with the stride in each block's first convolution."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from keras_lite import layers
from keras_lite.applications import imagenet_utils
from keras_lite.applications._scaffold import (
    Request,
    channel_axis,
    channels,
    standard,
)
from keras_lite.applications.imagenet_utils import decode_predictions
from keras_lite.core.types import Tensor
from keras_lite.models import Model

__all__ = ["ResNet101", "ResNet152", "ResNet50", "decode_predictions", "preprocess_input"]

#: The number of blocks in each stage, by depth.
STAGES = {50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3)}


def normalize(x: Tensor, name: str, relu: bool = True) -> Tensor:
    """Batch normalization as the published weights had it, and a ReLU."""
    x = layers.BatchNormalization(channel_axis(), epsilon=1.001e-5, name=f"{name}bn")(x)
    return layers.Activation("relu", name=f"{name}relu")(x) if relu else x


def stem(x: Tensor, normalized: bool) -> Tensor:
    """A 7x7 convolution and a pooling, which leave a quarter of the size."""
    x = layers.ZeroPadding2D(3, name="conv1_pad")(x)
    x = layers.Conv2D(64, 7, 2, name="conv1_conv")(x)
    x = layers.ZeroPadding2D(1, name="pool1_pad")(normalize(x, "conv1_") if normalized else x)
    return layers.MaxPooling2D(3, 2, name="pool1_pool")(x)


def _block(x: Tensor, width: int, stride: int, name: str) -> Tensor:
    def unit(x: Tensor, number: int, *conv: Any) -> Tensor:
        x = layers.Conv2D(*conv, name=f"{name}_{number}_conv")(x)
        return normalize(x, f"{name}_{number}_", relu=number in (1, 2))

    shortcut = x if channels(x) == 4 * width else unit(x, 0, 4 * width, 1, stride)
    x = unit(unit(unit(x, 1, width, 1, stride), 2, width, 3, 1, "same"), 3, 4 * width, 1)
    return layers.Activation("relu", name=f"{name}_out")(
        layers.Add(name=f"{name}_add")([shortcut, x])
    )


def _variant(depth: int) -> Callable[..., Model]:
    def make(request: Request) -> Model:
        def network(x: Tensor) -> Tensor:
            x = stem(x, normalized=True)
            for stage, count in enumerate(STAGES[depth]):
                for i in range(count):
                    stride = 2 if stage and not i else 1
                    x = _block(x, 64 << stage, stride, f"conv{stage + 2}_block{i + 1}")
            return request.head(x)

        return request.build(request.image(224), network, f"resnet{depth}")

    summary = f"A residual network of {depth} layers, for images from `resnet.preprocess_input`."
    return standard(f"ResNet{depth}", f"resnet{depth}", summary, make)


ResNet50, ResNet101, ResNet152 = map(_variant, STAGES)


def preprocess_input(x: Any, data_format: str | None = None) -> Tensor:
    """RGB pixels from 0 to 255 as BGR, less ImageNet's mean. `data_format` places the channels."""
    return imagenet_utils.preprocess_input(x, data_format, "caffe")
