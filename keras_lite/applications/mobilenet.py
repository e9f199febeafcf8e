"""MobileNet (Howard et al., 2017): depthwise separable convolutions."""

from __future__ import annotations

from typing import Any

from keras_lite import layers
from keras_lite.applications import imagenet_utils
from keras_lite.applications._scaffold import (
    Request,
    channel_axis,
    document,
)
from keras_lite.applications.imagenet_utils import decode_predictions
from keras_lite.core.arguments import in_range
from keras_lite.core.logging import warn
from keras_lite.core.types import Tensor
from keras_lite.models import Model

__all__ = ["MobileNet", "decode_predictions", "preprocess_input"]

# Each block's width, and the blocks that halve the size.
_WIDTHS = (64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024)
_STRIDED = (2, 4, 6, 12)
ALPHA = "alpha: The factor on every layer's width."


def trained_size(request: Request, sizes: tuple[int, ...]) -> int:
    """Which of `sizes` to take the published weights of: the images' own, or else 224."""
    given = request.given_size
    size = next((size for size in sizes if given == (size, size)), None)
    if size is None and request.is_imagenet and not request.include_top and any(given):
        warn(f"No weights were published for images of {given}, so those for 224x224 are loaded.")
    return size or 224


def default_name(request: Request, family: str, alpha: float, size: int) -> str:
    """The model's name in Keras, which ends in the height that it was made for."""
    height = request.given_size[0] or (size if request.include_top else None)
    return f"{family}_{alpha:.2f}_{size if request.is_imagenet else height}"


def _activate(x: Tensor, name: str) -> Tensor:
    x = layers.BatchNormalization(channel_axis(-1), name=f"{name}_bn")(x)
    return layers.ReLU(6.0, name=f"{name}_relu")(x)


def _block(x: Tensor, number: int, width: int, multiplier: int) -> Tensor:
    window = (3, 1, "same")
    if number in _STRIDED:
        x = layers.ZeroPadding2D(((0, 1), (0, 1)), name=f"conv_pad_{number}")(x)
        window = (3, 2, "valid")
    name = f"conv_dw_{number}"
    x = _activate(layers.DepthwiseConv2D(*window, multiplier, use_bias=False, name=name)(x), name)
    name = f"conv_pw_{number}"
    return _activate(layers.Conv2D(width, 1, 1, "same", use_bias=False, name=name)(x), name)


def MobileNet(
    input_shape: Any = None,
    alpha: float = 1.0,
    depth_multiplier: int = 1,
    dropout: float = 0.001,
    include_top: bool = True,
    weights: Any = "imagenet",
    input_tensor: Any = None,
    pooling: str | None = None,
    classes: int = 1000,
    classifier_activation: Any = "softmax",
    name: str | None = None,
) -> Model:
    """A small network for phones, for images from `mobilenet.preprocess_input`."""
    shared = include_top, weights, input_tensor, input_shape, pooling, classes
    request = Request(*shared, classifier_activation, name)
    in_range("alpha", alpha, 1 / 32)
    if request.is_imagenet and depth_multiplier != 1:
        raise ValueError("ImageNet's weights need `depth_multiplier=1`; or pass `weights=None`.")
    size = trained_size(request, (128, 160, 192, 224))
    request.name = name or default_name(request, "mobilenet", alpha, size)

    def network(x: Tensor) -> Tensor:
        x = layers.Conv2D(int(32 * alpha), 3, 2, "same", use_bias=False, name="conv1")(x)
        x = _activate(x, "conv1")
        for number, width in enumerate(_WIDTHS, 1):
            x = _block(x, number, int(width * alpha), depth_multiplier)
        if not include_top:
            return request.pool(x, named=False)
        x = layers.Dropout(dropout, name="dropout")(layers.GlobalAveragePooling2D(keepdims=True)(x))
        x = layers.Conv2D(classes, 1, 1, "same", name="conv_preds")(x)
        x = layers.Reshape((classes,), name="reshape_2")(x)
        return layers.Activation(classifier_activation, name="predictions")(x)

    return request.build(request.image(size), network, f"mobilenet alpha={alpha:g} size={size}")


document(
    MobileNet,
    ALPHA,
    "depth_multiplier: How many channels each depthwise convolution makes of one.",
    "dropout: The rate of dropout before the classifier.",
)


def preprocess_input(x: Any, data_format: str | None = None) -> Tensor:
    """Pixels from 0 to 255, scaled to run from -1 to 1, in either `data_format`."""
    return imagenet_utils.preprocess_input(x, data_format, "tf")
