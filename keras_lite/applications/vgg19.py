"""VGG with 19 layers."""

from __future__ import annotations

from typing import Any

from keras_lite.applications import _vgg, imagenet_utils
from keras_lite.applications._scaffold import (
    standard,
)
from keras_lite.applications.imagenet_utils import decode_predictions
from keras_lite.core.types import Tensor

__all__ = ["VGG19", "decode_predictions", "preprocess_input"]

VGG19 = standard(
    "VGG19",
    "vgg19",
    "A plain network of 19 layers, for images from `vgg19.preprocess_input`.",
    lambda request: _vgg.build(request, 19),
)


def preprocess_input(x: Any, data_format: str | None = None) -> Tensor:
    """RGB pixels from 0 to 255 as BGR, less ImageNet's mean. `data_format` places the channels."""
    return imagenet_utils.preprocess_input(x, data_format, "caffe")
