"""EfficientNetV2 (Tan and Le, 2021): fused blocks in the early stages, for faster training."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from keras_lite import layers
from keras_lite.applications import imagenet_utils
from keras_lite.applications._mbconv import Family, Stage, conv
from keras_lite.applications._scaffold import (
    PREPROCESSING,
    Request,
    channel_axis,
    channels,
    public,
)
from keras_lite.applications.imagenet_utils import decode_predictions
from keras_lite.core.types import Tensor
from keras_lite.models import Model

__all__ = [
    "EfficientNetV2B0",
    "EfficientNetV2B1",
    "EfficientNetV2B2",
    "EfficientNetV2B3",
    "EfficientNetV2L",
    "EfficientNetV2M",
    "EfficientNetV2S",
    "decode_predictions",
    "preprocess_input",
]

_EXPANSIONS, _STRIDES, _FUSED = (1, 4, 4, 4, 6, 6, 6), (1, 2, 2, 2, 1, 2, 1), 3
# The stem's width, and each stage's blocks and width.
_BASE = 32, (1, 2, 2, 3, 5, 8), (16, 32, 48, 96, 112, 192)
# That, the factors on width and depth, and the images' size.
_SIZES = {
    "B0": (*_BASE, 1.0, 1.0, 224),
    "B1": (*_BASE, 1.0, 1.1, 240),
    "B2": (*_BASE, 1.1, 1.2, 260),
    "B3": (*_BASE, 1.2, 1.4, 300),
    "S": (24, (2, 4, 4, 6, 9, 15), (24, 48, 64, 128, 160, 256), 1.0, 1.0, 384),
    "M": (24, (3, 5, 5, 7, 14, 18, 5), (24, 48, 80, 160, 176, 304, 512), 1.0, 1.0, 480),
    "L": (32, (4, 7, 7, 10, 19, 25, 7), (32, 64, 96, 192, 224, 384, 640), 1.0, 1.0, 480),
}


def _scale_pixels(x: Tensor, size: str) -> Tensor:
    if not size.startswith("B") or channels(x) != 3:
        return layers.Rescaling(1 / 128, -1)(x)
    variance = [deviation**2 for deviation in imagenet_utils.DEVIATION]
    standardize = layers.Normalization(channel_axis(), list(imagenet_utils.MEAN), variance)
    return standardize(layers.Rescaling(1 / 255)(x))


def _variant(size: str) -> Callable[..., Model]:
    stem, blocks, widths, width, depth, side = _SIZES[size]
    family, key = Family(is_second=True), f"efficientnetv2-{size.lower()}"

    def scaled(filters: int) -> int:
        return int(filters * width + 4) // 8 * 8

    stages = [
        Stage(n, w, _EXPANSIONS[i], 3, _STRIDES[i], i < _FUSED).scaled(scaled(w), depth)
        for i, (n, w) in enumerate(zip(blocks, widths))
    ]

    def model(
        include_top: bool = True,
        weights: Any = "imagenet",
        input_tensor: Any = None,
        input_shape: Any = None,
        pooling: str | None = None,
        classes: int = 1000,
        classifier_activation: Any = "softmax",
        include_preprocessing: bool = True,
        name: str = key,
    ) -> Model:
        shared = include_top, weights, input_tensor, input_shape, pooling, classes
        request = Request(*shared, classifier_activation, name)

        def network(x: Tensor) -> Tensor:
            x = _scale_pixels(x, size) if include_preprocessing else x
            x = family.normalize(conv(x, scaled(stem), "stem_conv", 3, 2, "same"), "stem")
            x = family.stages(x, stages, ramp=sum(blocks))  # as in Keras, before the scaling
            return family.top(x, scaled(1280), 0.2, request)

        return request.build(request.image(side), network, key)

    summary = f"The EfficientNetV2 of size {size}, for pixels from 0 to 255."
    return public(model, f"EfficientNetV2{size}", summary, PREPROCESSING)


EfficientNetV2B0, EfficientNetV2B1 = _variant("B0"), _variant("B1")
EfficientNetV2B2, EfficientNetV2B3 = _variant("B2"), _variant("B3")
EfficientNetV2S, EfficientNetV2M, EfficientNetV2L = map(_variant, "SML")


def preprocess_input(x: Any, data_format: str | None = None) -> Tensor:
    """`x` itself, in either `data_format`, since the model scales its own pixels."""
    return x
