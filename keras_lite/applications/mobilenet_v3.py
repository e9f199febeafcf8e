"""MobileNetV3 (Howard et al., 2019): searched blocks, with squeeze-and-excitation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from keras_lite import layers
from keras_lite.applications._scaffold import (
    PREPROCESSING,
    Request,
    channels,
    pad_for_stride,
    public,
    rounded_width,
)
from keras_lite.applications.imagenet_utils import decode_predictions
from keras_lite.applications.mobilenet import ALPHA
from keras_lite.applications.mobilenet_v2 import normalize
from keras_lite.core.arguments import in_range
from keras_lite.core.types import Tensor
from keras_lite.models import Model

__all__ = ["decode_predictions", "preprocess_input"]


class _Block(NamedTuple):
    hidden: int
    width: int
    kernel: int
    stride: int = 1
    excites: bool = False


# The blocks, how many of them use ReLU before hard swish takes over, and the top's width.
_SIZES: dict[str, tuple[list[Any], int, int]] = {
    "Small": ([
        (16, 16, 3, 2, True), (72, 24, 3, 2), (88, 24, 3),
        (96, 40, 5, 2, True), *[(240, 40, 5, 1, True)] * 2,
        (120, 48, 5, 1, True), (144, 48, 5, 1, True),
        (288, 96, 5, 2, True), *[(576, 96, 5, 1, True)] * 2,
    ], 3, 1024),
    "Large": ([
        (16, 16, 3), (64, 24, 3, 2), (72, 24, 3),
        (72, 40, 5, 2, True), *[(120, 40, 5, 1, True)] * 2,
        (240, 80, 3, 2), (200, 80, 3), *[(184, 80, 3)] * 2,
        (480, 112, 3, 1, True), (672, 112, 3, 1, True),
        (672, 160, 5, 2, True), *[(960, 160, 5, 1, True)] * 2,
    ], 6, 1280),
}  # fmt: skip


def _activate(x: Tensor, is_relu: bool) -> Tensor:
    return layers.ReLU()(x) if is_relu else layers.Activation("hard_silu")(x)


def _project(x: Tensor, width: int, name: str) -> Tensor:
    x = layers.Conv2D(width, 1, 1, "same", use_bias=False, name=name)(x)
    return normalize(x, f"{name}_bn")


def _excite(x: Tensor, name: str) -> Tensor:
    gate = layers.GlobalAveragePooling2D(keepdims=True, name=f"{name}_avg_pool")(x)
    gate = layers.Conv2D(rounded_width(channels(x) / 4), 1, 1, "same", name=f"{name}_conv")(gate)
    gate = layers.ReLU(name=f"{name}_relu")(gate)
    gate = layers.Conv2D(channels(x), 1, 1, "same", name=f"{name}_conv_1")(gate)
    return layers.Multiply(name=f"{name}_mul")([x, layers.ReLU(6.0)(gate + 3.0) * (1 / 6)])


def _block(inputs: Tensor, number: int, block: _Block, is_relu: bool) -> Tensor:
    x, padding, name = inputs, "same", f"expanded_conv_{number}" if number else "expanded_conv"
    if number:
        x = _activate(_project(x, block.hidden, f"{name}_expand"), is_relu)
    if block.stride > 1:
        x, padding = pad_for_stride(x, block.kernel, f"{name}_depthwise_pad"), "valid"
    window = block.kernel, block.stride, padding
    x = layers.DepthwiseConv2D(*window, use_bias=False, name=f"{name}_depthwise")(x)
    x = _activate(normalize(x, f"{name}_depthwise_bn"), is_relu)
    x = _excite(x, f"{name}_squeeze_excite") if block.excites else x
    x = _project(x, block.width, f"{name}_project")
    is_residual = block.stride == 1 and channels(inputs) == block.width
    return layers.Add(name=f"{name}_add")([inputs, x]) if is_residual else x


def _features(x: Tensor, size: str, alpha: float, minimalistic: bool) -> Tensor:
    blocks, relu_blocks, _ = _SIZES[size]
    x = layers.Conv2D(16, 3, 2, "same", use_bias=False, name="conv")(x)
    x, unscaled = _activate(normalize(x, "conv_bn"), minimalistic), 16
    for number, block in enumerate(_Block(*row) for row in blocks):
        # `alpha` scales the widths between blocks; within one, the paper's ratio is kept.
        hidden = rounded_width(channels(x) * (block.hidden / unscaled))
        unscaled = block.width
        block = block._replace(hidden=hidden, width=rounded_width(block.width * alpha))
        if minimalistic:
            block = block._replace(kernel=3, excites=False)
        x = _block(x, number, block, minimalistic or number < relu_blocks)
    return _activate(_project(x, rounded_width(6 * channels(x)), "conv_1"), minimalistic)


def _variant(size: str) -> Callable[..., Model]:
    def model(
        input_shape: Any = None,
        alpha: float = 1.0,
        minimalistic: bool = False,
        include_top: bool = True,
        weights: Any = "imagenet",
        input_tensor: Any = None,
        classes: int = 1000,
        pooling: str | None = None,
        dropout_rate: float = 0.2,
        classifier_activation: Any = "softmax",
        include_preprocessing: bool = True,
        name: str = f"MobileNetV3{size}",
    ) -> Model:
        shared = include_top, weights, input_tensor, input_shape, pooling, classes
        request = Request(*shared, classifier_activation, name)
        in_range("alpha", alpha, 0)

        def network(x: Tensor) -> Tensor:
            x = layers.Rescaling(1 / 127.5, -1.0)(x) if include_preprocessing else x
            x = _features(x, size, alpha, minimalistic)
            if not include_top:
                return request.pool(x)
            x = layers.GlobalAveragePooling2D(keepdims=True)(x)
            width = rounded_width(_SIZES[size][2] * max(alpha, 1))
            x = _activate(layers.Conv2D(width, 1, 1, "same", name="conv_2")(x), minimalistic)
            x = layers.Dropout(dropout_rate)(x) if dropout_rate else x
            x = layers.Flatten()(layers.Conv2D(classes, 1, 1, "same", name="logits")(x))
            return layers.Activation(classifier_activation, name="predictions")(x)

        key = f"mobilenet_v3_{size.lower()} alpha={alpha:g}" + " minimalistic" * bool(minimalistic)
        return request.build(request.image(None, is_fixed=False), network, key)

    return public(
        model,
        f"MobileNetV3{size}",
        f"The {size.lower()} network of the third MobileNet family, for pixels from 0 to 255.",
        ALPHA,
        "minimalistic: Whether to do without excitation, hard swish and 5x5 kernels.",
        "dropout_rate: The rate of dropout before the classifier.",
        PREPROCESSING,
    )


MobileNetV3Small, MobileNetV3Large = map(_variant, _SIZES)


def preprocess_input(x: Any, data_format: str | None = None) -> Tensor:
    """`x` itself, in either `data_format`, since the model scales its own pixels."""
    return x
