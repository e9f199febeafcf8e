"""ResNet with the activations before the convolutions (He et al., 2016)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from keras_lite import layers
from keras_lite.applications import imagenet_utils
from keras_lite.applications._scaffold import (
    Request,
    channels,
    standard,
)
from keras_lite.applications.imagenet_utils import decode_predictions
from keras_lite.applications.resnet import STAGES, normalize, stem
from keras_lite.core.types import Tensor
from keras_lite.models import Model

__all__ = ["ResNet101V2", "ResNet152V2", "ResNet50V2", "decode_predictions", "preprocess_input"]


def _block(x: Tensor, width: int, stride: int, name: str) -> Tensor:
    shortcut, x = x, normalize(x, f"{name}_preact_")
    if channels(x) != 4 * width:
        shortcut = layers.Conv2D(4 * width, 1, name=f"{name}_0_conv")(x)
    elif stride > 1:
        shortcut = layers.MaxPooling2D(1, stride)(shortcut)
    x = layers.Conv2D(width, 1, use_bias=False, name=f"{name}_1_conv")(x)
    x = layers.ZeroPadding2D(1, name=f"{name}_2_pad")(normalize(x, f"{name}_1_"))
    x = layers.Conv2D(width, 3, stride, use_bias=False, name=f"{name}_2_conv")(x)
    x = layers.Conv2D(4 * width, 1, name=f"{name}_3_conv")(normalize(x, f"{name}_2_"))
    return layers.Add(name=f"{name}_out")([shortcut, x])


def _variant(depth: int) -> Callable[..., Model]:
    def make(request: Request) -> Model:
        def network(x: Tensor) -> Tensor:
            x = stem(x, normalized=False)
            for stage, count in enumerate(STAGES[depth]):
                for i in range(1, count + 1):
                    stride = 2 if i == count and stage < 3 else 1
                    x = _block(x, 64 << stage, stride, f"conv{stage + 2}_block{i}")
            return request.head(normalize(x, "post_"))

        return request.build(request.image(224), network, f"resnet{depth}v2")

    summary = (
        f"A pre-activation residual network of {depth} layers, for images from "
        "`resnet_v2.preprocess_input`."
    )
    return standard(f"ResNet{depth}V2", f"resnet{depth}v2", summary, make)


ResNet50V2, ResNet101V2, ResNet152V2 = map(_variant, STAGES)


def preprocess_input(x: Any, data_format: str | None = None) -> Tensor:
    """Pixels from 0 to 255, scaled to run from -1 to 1, in either `data_format`."""
    return imagenet_utils.preprocess_input(x, data_format, "tf")
