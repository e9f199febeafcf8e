"""EfficientNet (Tan and Le, 2019): one searched network, scaled in width, depth and size."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from keras_lite import layers
from keras_lite.applications import imagenet_utils
from keras_lite.applications._mbconv import Family, Stage, conv
from keras_lite.applications._scaffold import (
    Request,
    channel_axis,
    pad_for_stride,
    rounded_width,
    standard,
)
from keras_lite.applications.imagenet_utils import decode_predictions
from keras_lite.core.types import Tensor
from keras_lite.models import Model

__all__ = [
    "EfficientNetB0",
    "EfficientNetB1",
    "EfficientNetB2",
    "EfficientNetB3",
    "EfficientNetB4",
    "EfficientNetB5",
    "EfficientNetB6",
    "EfficientNetB7",
    "decode_predictions",
    "preprocess_input",
]

_STAGES = [
    Stage(1, 16, 1),
    Stage(2, 24, 6, 3, 2),
    Stage(2, 40, 6, 5, 2),
    Stage(3, 80, 6, 3, 2),
    Stage(3, 112, 6, 5),
    Stage(4, 192, 6, 5, 2),
    Stage(1, 320, 6),
]
# From B0 to B7: the factors on width and depth, the images' size, and the top's dropout.
_SCALES = [
    (1.0, 1.0, 224, 0.2),
    (1.0, 1.1, 240, 0.2),
    (1.1, 1.2, 260, 0.3),
    (1.2, 1.4, 300, 0.3),
    (1.4, 1.8, 380, 0.4),
    (1.6, 2.2, 456, 0.4),
    (1.8, 2.6, 528, 0.5),
    (2.0, 3.1, 600, 0.5),
]


def _variant(number: int) -> Callable[..., Model]:
    width, depth, size, dropout = _SCALES[number]
    stages = [stage.scaled(rounded_width(stage.width * width), depth) for stage in _STAGES]
    family, key = Family(is_second=False), f"efficientnetb{number}"

    def make(request: Request) -> Model:
        def network(x: Tensor) -> Tensor:
            x = layers.Normalization(channel_axis())(layers.Rescaling(1 / 255)(x))
            if request.is_imagenet:
                # The files hold the deviation as the variance, so only its root is divided out.
                x = layers.Rescaling([1 / math.sqrt(d) for d in imagenet_utils.DEVIATION])(x)
            x = pad_for_stride(x, 3, "stem_conv_pad")
            x = family.normalize(
                conv(x, rounded_width(32 * width), "stem_conv", 3, 2, "valid"), "stem"
            )
            x = family.stages(x, stages, ramp=sum(stage.blocks for stage in stages))
            return family.top(x, rounded_width(1280 * width), dropout, request)

        return request.build(request.image(size), network, key)

    summary = f"The EfficientNet that was trained at {size}x{size}, for pixels from 0 to 255."
    return standard(f"EfficientNetB{number}", key, summary, make)


EfficientNetB0, EfficientNetB1, EfficientNetB2, EfficientNetB3 = map(_variant, range(4))
EfficientNetB4, EfficientNetB5, EfficientNetB6, EfficientNetB7 = map(_variant, range(4, 8))


def preprocess_input(x: Any, data_format: str | None = None) -> Tensor:
    """`x` itself, in either `data_format`, since the model scales its own pixels."""
    return x
