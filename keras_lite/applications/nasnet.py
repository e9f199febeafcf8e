"""NASNet-A (Zoph et al., 2017): two searched cells, each fed by the two cells before it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from keras_lite import layers
from keras_lite.applications import imagenet_utils
from keras_lite.applications._scaffold import (
    Request,
    channel_axis,
    pad_for_stride,
    public,
)
from keras_lite.applications.imagenet_utils import decode_predictions
from keras_lite.core.types import Tensor
from keras_lite.models import Model

__all__ = ["NASNetLarge", "NASNetMobile", "decode_predictions", "preprocess_input"]

# The stem's width, the first stage's, the normal cells in a stage, and the images' size.
_SIZES = {"Mobile": (32, 44, 4, 224), "Large": (96, 168, 6, 331)}


def _relu(x: Tensor, name: str | None = None) -> Tensor:
    return layers.Activation("relu", name=name)(x)


def _normalize(x: Tensor, name: str) -> Tensor:
    return layers.BatchNormalization(channel_axis(-1), momentum=0.9997, name=name)(x)


def _conv(
    x: Tensor, width: int, name: str, window: tuple[int, int, str] = (1, 1, "same")
) -> Tensor:
    return layers.Conv2D(width, *window, use_bias=False, kernel_initializer="he_normal", name=name)(
        x
    )


def _separable(x: Tensor, width: int, kernel: int, name: str, stride: int = 1) -> Tensor:
    for i, step in ((1, stride), (2, 1)):
        x, padding, stem = _relu(x), "same", f"separable_conv_{i}"
        if step > 1:
            x, padding = pad_for_stride(x, kernel, f"{stem}_pad_{name}"), "valid"
        window = kernel, step, padding
        x = layers.SeparableConv2D(width, *window, use_bias=False, name=f"{stem}_{name}")(x)
        x = _normalize(x, f"{stem}_bn_{name}")
    return x


def _fit(earlier: Tensor, width: int, is_larger: bool, cell: str) -> Tensor:
    """The output of the cell before last, with `width` channels, and halved if it `is_larger`."""
    if is_larger:
        even = _relu(earlier, f"adjust_relu_1_{cell}")
        odd = layers.Cropping2D(((1, 0), (1, 0)))(layers.ZeroPadding2D(((0, 1), (0, 1)))(even))
        halves = []
        for i, pixels in enumerate((even, odd), 1):
            pixels = layers.AveragePooling2D(1, 2, name=f"adjust_avg_pool_{i}_{cell}")(pixels)
            halves.append(_conv(pixels, width // 2, f"adjust_conv_{i}_{cell}"))
        earlier = layers.Concatenate(channel_axis(-1))(halves)
    else:
        earlier = _conv(_relu(earlier), width, f"adjust_conv_projection_{cell}")
    return _normalize(earlier, f"adjust_bn_{cell}")


def _squeeze(x: Tensor, width: int, kind: str, cell: str) -> Tensor:
    return _normalize(_conv(_relu(x), width, f"{kind}_conv_1_{cell}"), f"{kind}_bn_1_{cell}")


def _normal(x: Tensor, earlier: Tensor, width: int, cell: str) -> Tensor:
    def separable(x: Tensor, kernel: int, place: str) -> Tensor:
        return _separable(x, width, kernel, f"normal_{place}_{cell}")

    def average(x: Tensor, place: str) -> Tensor:
        return layers.AveragePooling2D(3, 1, "same", name=f"normal_{place}_{cell}")(x)

    x = _squeeze(x, width, "normal", cell)
    pairs = [
        [separable(x, 5, "left1"), separable(earlier, 3, "right1")],
        [separable(earlier, 5, "left2"), separable(earlier, 3, "right2")],
        [average(x, "left3"), earlier],
        [average(earlier, "left4"), average(earlier, "right4")],
        [separable(x, 3, "left5"), x],
    ]
    sums = [layers.Add(name=f"normal_add_{i}_{cell}")(pair) for i, pair in enumerate(pairs, 1)]
    return layers.Concatenate(channel_axis(-1), name=f"normal_concat_{cell}")([earlier, *sums])


def _reduction(x: Tensor, earlier: Tensor, width: int, cell: str) -> Tensor:
    def separable(x: Tensor, kernel: int, place: str, stride: int = 2) -> Tensor:
        return _separable(x, width, kernel, f"reduction_{place}_{cell}", stride)

    def halved(pooling: Callable[..., layers.Layer], place: str) -> Tensor:
        return pooling(3, 2, name=f"reduction_{place}_{cell}")(padded)

    def add(name: str | None, *pair: Tensor) -> Tensor:
        return layers.Add(name=name and f"reduction_{name}_{cell}")(list(pair))

    x = _squeeze(x, width, "reduction", cell)
    padded = pad_for_stride(x, 3, f"reduction_pad_1_{cell}")
    first = add("add_1", separable(x, 5, "left1"), separable(earlier, 7, "right1"))
    second = add("add_2", halved(layers.MaxPooling2D, "left2"), separable(earlier, 7, "right2"))
    smoothed = layers.AveragePooling2D(3, 1, "same", name=f"reduction_left4_{cell}")(first)
    sums = [
        second,
        add("add3", halved(layers.AveragePooling2D, "left3"), separable(earlier, 5, "right3")),
        add(None, second, smoothed),
        add("add4", separable(first, 3, "left4", 1), halved(layers.MaxPooling2D, "right5")),
    ]
    return layers.Concatenate(channel_axis(-1), name=f"reduction_concat_{cell}")(sums)


def _features(x: Tensor, size: str) -> Tensor:
    stem, width, count, _ = _SIZES[size]
    earlier = _normalize(_conv(x, stem, "stem_conv1", (3, 2, "valid")), "stem_bn1")
    x = _reduction(earlier, earlier, width // 4, "stem_1")
    fitted = _fit(earlier, width // 2, True, "stem_2")
    earlier, x = x, _reduction(x, fitted, width // 2, "stem_2")
    for stage in range(3):
        if stage:
            width, cell = 2 * width, f"reduce_{stage * count}"
            reduced = _reduction(x, _fit(earlier, width, False, cell), width, cell)
            # In the large network, the cell before a reduction feeds nothing else.
            earlier, x = earlier if size == "Large" else x, reduced
        for i in range(count):
            cell = str(stage * count + i + (stage > 0))
            earlier, x = x, _normal(x, _fit(earlier, width, i == 0, cell), width, cell)
    return _relu(x)


def _variant(size: str) -> Callable[..., Model]:
    side, key = _SIZES[size][3], f"nasnet_{size.lower()}"

    def model(
        input_shape: Any = None,
        include_top: bool = True,
        weights: Any = "imagenet",
        input_tensor: Any = None,
        pooling: str | None = None,
        classes: int = 1000,
        classifier_activation: Any = "softmax",
        name: str = key,
    ) -> Model:
        shared = include_top, weights, input_tensor, input_shape, pooling, classes
        request = Request(*shared, classifier_activation, name)
        if input_shape is None and input_tensor is None:  # the padding depends on the size
            request.input_shape = (3, side, side) if channel_axis() == 1 else (side, side, 3)

        def network(x: Tensor) -> Tensor:
            x = _features(x, size)
            if not include_top:
                return request.pool(x, named=False)
            return request.classify(layers.GlobalAveragePooling2D()(x))

        return request.build(request.image(side), network, key)

    summary = f"The NASNet trained at {side}x{side}, for images from `nasnet.preprocess_input`."
    return public(model, f"NASNet{size}", summary)


NASNetMobile, NASNetLarge = map(_variant, _SIZES)


def preprocess_input(x: Any, data_format: str | None = None) -> Tensor:
    """Pixels from 0 to 255, scaled to run from -1 to 1, in either `data_format`."""
    return imagenet_utils.preprocess_input(x, data_format, "tf")
