"""DenseNet (Huang et al., 2016): each layer sees the outputs of all before it in its stage."""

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
from keras_lite.applications.resnet import normalize
from keras_lite.core.types import Tensor
from keras_lite.models import Model

__all__ = ["DenseNet121", "DenseNet169", "DenseNet201", "decode_predictions", "preprocess_input"]

_STAGES = {121: (6, 12, 24, 16), 169: (6, 12, 32, 32), 201: (6, 12, 48, 32)}
_GROWTH = 32


def _block(x: Tensor, name: str) -> Tensor:
    new = normalize(x, f"{name}_0_")
    new = layers.Conv2D(4 * _GROWTH, 1, use_bias=False, name=f"{name}_1_conv")(new)
    new = normalize(new, f"{name}_1_")
    new = layers.Conv2D(_GROWTH, 3, 1, "same", use_bias=False, name=f"{name}_2_conv")(new)
    return layers.Concatenate(channel_axis(), name=f"{name}_concat")([x, new])


def _transition(x: Tensor, name: str) -> Tensor:
    x = normalize(x, f"{name}_")
    x = layers.Conv2D(channels(x) // 2, 1, use_bias=False, name=f"{name}_conv")(x)
    return layers.AveragePooling2D(2, 2, name=f"{name}_pool")(x)


def _variant(depth: int) -> Callable[..., Model]:
    def make(request: Request) -> Model:
        def network(x: Tensor) -> Tensor:
            x = layers.ZeroPadding2D(3)(x)
            x = normalize(layers.Conv2D(64, 7, 2, use_bias=False, name="conv1_conv")(x), "conv1_")
            x = layers.MaxPooling2D(3, 2, name="pool1")(layers.ZeroPadding2D(1)(x))
            for stage, count in enumerate(_STAGES[depth], 2):
                for i in range(1, count + 1):
                    x = _block(x, f"conv{stage}_block{i}")
                x = _transition(x, f"pool{stage}") if stage < 5 else normalize(x, "")
            return request.head(x)

        return request.build(request.image(224), network, f"densenet{depth}")

    summary = f"A dense network of {depth} layers, for images from `densenet.preprocess_input`."
    return standard(f"DenseNet{depth}", f"densenet{depth}", summary, make)


DenseNet121, DenseNet169, DenseNet201 = map(_variant, _STAGES)


def preprocess_input(x: Any, data_format: str | None = None) -> Tensor:
    """RGB pixels from 0 to 255, standardized as on ImageNet. `data_format` places the channels."""
    return imagenet_utils.preprocess_input(x, data_format, "torch")
