"""MobileNetV2 (Sandler et al., 2018): inverted residuals with linear bottlenecks."""

from __future__ import annotations

from typing import Any

from keras_lite import layers
from keras_lite.applications import imagenet_utils
from keras_lite.applications._scaffold import (
    Request,
    channel_axis,
    channels,
    document,
    pad_for_stride,
    rounded_width,
)
from keras_lite.applications.imagenet_utils import decode_predictions
from keras_lite.applications.mobilenet import ALPHA, default_name, trained_size
from keras_lite.core.arguments import in_range
from keras_lite.core.types import Tensor
from keras_lite.models import Model

__all__ = ["MobileNetV2", "decode_predictions", "preprocess_input"]

# A stage's width, its number of blocks, and the stride of the first.
_STAGES = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))


def normalize(x: Tensor, name: str) -> Tensor:
    """Batch normalization with the long memory that this family and the next were trained with."""
    return layers.BatchNormalization(channel_axis(-1), momentum=0.999, name=name)(x)


def _activate(x: Tensor, name: str) -> Tensor:
    return layers.ReLU(6.0, name=f"{name}_relu")(normalize(x, f"{name}_BN"))


def _block(inputs: Tensor, number: int, width: int, stride: int) -> Tensor:
    x, name = inputs, f"block_{number}" if number else "expanded_conv"
    if number:
        x = layers.Conv2D(6 * channels(x), 1, 1, "same", use_bias=False, name=f"{name}_expand")(x)
        x = _activate(x, f"{name}_expand")
    x, padding = (pad_for_stride(x, 3, f"{name}_pad"), "valid") if stride > 1 else (x, "same")
    x = layers.DepthwiseConv2D(3, stride, padding, use_bias=False, name=f"{name}_depthwise")(x)
    x = _activate(x, f"{name}_depthwise")
    x = layers.Conv2D(width, 1, 1, "same", use_bias=False, name=f"{name}_project")(x)
    x = normalize(x, f"{name}_project_BN")
    is_residual = stride == 1 and channels(inputs) == width
    return layers.Add(name=f"{name}_add")([inputs, x]) if is_residual else x


def MobileNetV2(
    input_shape: Any = None,
    alpha: float = 1.0,
    include_top: bool = True,
    weights: Any = "imagenet",
    input_tensor: Any = None,
    pooling: str | None = None,
    classes: int = 1000,
    classifier_activation: Any = "softmax",
    name: str | None = None,
) -> Model:
    """A small residual network for phones, for images from `mobilenet_v2.preprocess_input`."""
    shared = include_top, weights, input_tensor, input_shape, pooling, classes
    request = Request(*shared, classifier_activation, name)
    in_range("alpha", alpha, 0)
    if include_top and input_shape is None and input_tensor is not None:
        request.input_shape = input_tensor.shape[1:]
    size = trained_size(request, (96, 128, 160, 192, 224))
    request.name = name or default_name(request, "mobilenetv2", alpha, size)

    def network(x: Tensor) -> Tensor:
        x = layers.Conv2D(rounded_width(32 * alpha), 3, 2, "same", use_bias=False, name="Conv1")(x)
        x = layers.ReLU(6.0, name="Conv1_relu")(normalize(x, "bn_Conv1"))
        blocks = [(w, 1 if i else stride) for w, count, stride in _STAGES for i in range(count)]
        for number, (width, stride) in enumerate(blocks):
            x = _block(x, number, rounded_width(int(width * alpha)), stride)
        x = layers.Conv2D(rounded_width(1280 * max(alpha, 1)), 1, use_bias=False, name="Conv_1")(x)
        x = layers.ReLU(6.0, name="out_relu")(normalize(x, "Conv_1_bn"))
        if not include_top:
            return request.pool(x, named=False)
        return request.classify(layers.GlobalAveragePooling2D()(x))

    return request.build(request.image(size), network, f"mobilenet_v2 alpha={alpha:g} size={size}")


document(MobileNetV2, ALPHA)


def preprocess_input(x: Any, data_format: str | None = None) -> Tensor:
    """Pixels from 0 to 255, scaled to run from -1 to 1, in either `data_format`."""
    return imagenet_utils.preprocess_input(x, data_format, "tf")
