"""VGG with 16 layers."""

from __future__ import annotations

from typing import Any

from keras_lite.applications import _vgg, imagenet_utils
from keras_lite.applications._scaffold import (
    standard,
)
from keras_lite.applications.imagenet_utils import decode_predictions
from keras_lite.core.types import Tensor

__all__ = ["VGG16", "decode_predictions", "preprocess_input"]

VGG16 = standard(
    "VGG16",
    "vgg16",
    "A plain network of 16 layers, for images from `vgg16.preprocess_input`.",
    lambda request: _vgg.build(request, 16),
)


def preprocess_input(x: Any, data_format: str | None = None) -> Tensor:
    """RGB pixels from 0 to 255 as BGR, less ImageNet's mean. `data_format` places the channels."""
    return imagenet_utils.preprocess_input(x, data_format, "caffe")
