"""Inception-ResNet-v2 (Szegedy et al., 2016): Inception's branches as scaled residuals."""

from __future__ import annotations

from typing import Any

from keras_lite import layers
from keras_lite.applications import imagenet_utils
from keras_lite.applications._inception import STEM, branch, mixed
from keras_lite.applications._scaffold import (
    Request,
    channels,
    standard,
)
from keras_lite.applications.imagenet_utils import decode_predictions
from keras_lite.core import registry
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Tensor
from keras_lite.models import Model

__all__ = ["InceptionResNetV2", "decode_predictions", "preprocess_input"]

# A stage's opening block and its name; then its residual blocks' name, count, scale and branches.
_STAGES = [
    (
        "96:1x1 | 48:1x1 64:5x5 | 64:1x1 96:3x3 96:3x3 | avg 64:1x1", "mixed_5b",
        "block35", 10, 0.17, "32:1x1 | 32:1x1 32:3x3 | 32:1x1 48:3x3 64:3x3",
    ),
    (
        "384:3x3/2 | 256:1x1 256:3x3 384:3x3/2 | max", "mixed_6a",
        "block17", 20, 0.1, "192:1x1 | 128:1x1 160:1x7 192:7x1",
    ),
    (
        "256:1x1 384:3x3/2 | 256:1x1 288:3x3/2 | 256:1x1 288:3x3 320:3x3/2 | max", "mixed_7a",
        "block8", 10, 0.2, "192:1x1 | 192:1x1 224:1x3 256:3x1",
    ),
]  # fmt: skip


@declares(Trait.ALL)
class CustomScaleLayer(layers.Layer):
    """Of two inputs, the first plus `scale` times the second."""

    def __init__(self, scale: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale = scale

    def call(self, inputs: Any) -> Tensor:
        shortcut, residual = inputs
        return shortcut + self.scale * residual


def _block(x: Tensor, branches: str, scale: float, name: str) -> Tensor:
    residual = mixed(x, branches, f"{name}_mixed")
    residual = layers.Conv2D(channels(x), 1, 1, "same", name=f"{name}_conv")(residual)
    if name == "block8_10":  # the last is neither damped nor rectified
        return CustomScaleLayer(1.0)([x, residual])
    return layers.Activation("relu", name=f"{name}_ac")(CustomScaleLayer(scale)([x, residual]))


def _make(request: Request) -> Model:
    def network(x: Tensor) -> Tensor:
        x = branch(x, STEM)
        for opening, opening_name, name, count, scale, branches in _STAGES:
            x = mixed(x, opening, opening_name)
            for i in range(1, count + 1):
                x = _block(x, branches, scale, f"{name}_{i}")
        return request.head(branch(x, "1536:1x1", "conv_7b"), named=False)

    return request.build(request.image(299, least=75), network, "inception_resnet_v2")


InceptionResNetV2 = standard(
    "InceptionResNetV2",
    "inception_resnet_v2",
    "A residual Inception, for images from `inception_resnet_v2.preprocess_input`.",
    _make,
)


def preprocess_input(x: Any, data_format: str | None = None) -> Tensor:
    """Pixels from 0 to 255, scaled to run from -1 to 1, in either `data_format`."""
    return imagenet_utils.preprocess_input(x, data_format, "tf")


registry.publish(__name__, "keras.src.applications.inception_resnet_v2", ["CustomScaleLayer"])
