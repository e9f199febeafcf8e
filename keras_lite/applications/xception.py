"""Xception (Chollet, 2016): a residual stack of separable convolutions."""

from __future__ import annotations

from typing import Any

from keras_lite import layers
from keras_lite.applications import imagenet_utils
from keras_lite.applications._scaffold import (
    Request,
    channel_axis,
    standard,
)
from keras_lite.applications.imagenet_utils import decode_predictions
from keras_lite.core.types import Tensor
from keras_lite.models import Model

__all__ = ["Xception", "decode_predictions", "preprocess_input"]

# The widths of each residual block's convolutions. Those with two halve the size.
_BLOCKS = [(128, 128), (256, 256), (728, 728), *[(728, 728, 728)] * 8, (728, 1024)]


def _normalize(x: Tensor, name: str | None = None) -> Tensor:
    return layers.BatchNormalization(channel_axis(-1), name=name and f"{name}_bn")(x)


def _relu(x: Tensor, name: str) -> Tensor:
    return layers.Activation("relu", name=f"{name}_act")(x)


def _separable(x: Tensor, width: int, name: str) -> Tensor:
    x = layers.SeparableConv2D(width, 3, 1, "same", use_bias=False, name=name)(x)
    return _normalize(x, name)


def _block(x: Tensor, number: int, widths: tuple[int, ...]) -> Tensor:
    shortcut = x
    for i, width in enumerate(widths, 1):
        name = f"block{number}_sepconv{i}"
        follows_stem = (number, i) == (2, 1)  # which ends in a ReLU
        x = _separable(x if follows_stem else _relu(x, name), width, name)
    if len(widths) == 2:
        x = layers.MaxPooling2D(3, 2, "same", name=f"block{number}_pool")(x)
        shortcut = _normalize(layers.Conv2D(widths[-1], 1, 2, "same", use_bias=False)(shortcut))
    return layers.Add()([x, shortcut])


def _make(request: Request) -> Model:
    def network(x: Tensor) -> Tensor:
        for name, width, stride in (("block1_conv1", 32, 2), ("block1_conv2", 64, 1)):
            x = layers.Conv2D(width, 3, stride, use_bias=False, name=name)(x)
            x = _relu(_normalize(x, name), name)
        for number, widths in enumerate(_BLOCKS, 2):
            x = _block(x, number, widths)
        for name, width in (("block14_sepconv1", 1536), ("block14_sepconv2", 2048)):
            x = _relu(_separable(x, width, name), name)
        return request.head(x, named=False)

    return request.build(request.image(299, least=71), network, "xception")


Xception = standard(
    "Xception",
    "xception",
    "A network of separable convolutions, for images from `xception.preprocess_input`.",
    _make,
)


def preprocess_input(x: Any, data_format: str | None = None) -> Tensor:
    """Pixels from 0 to 255, scaled to run from -1 to 1, in either `data_format`."""
    return imagenet_utils.preprocess_input(x, data_format, "tf")
