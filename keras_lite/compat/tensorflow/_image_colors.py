"""The ops of `tf.image` that change colours. Floats span 0 to 1, and integers their dtype."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from keras_lite.compat.tensorflow._image_sizes import size_of
from keras_lite.compat.tensorflow._op import Own, as_dtype, defined, op, xp
from keras_lite.compat.tensorflow.dtypes import saturate_cast
from keras_lite.core.types import Tensor
from keras_lite.ops.image.color import LUMA, hsv_of, rgb_of

_YUV = np.array(
    [
        [0.299, 0.587, 0.114],
        [-0.14714119, -0.28886916, 0.43601035],
        [0.61497538, -0.51496512, -0.10001026],
    ]
).T


def converted(image: Tensor, dtype: Any, saturate: bool = True) -> Tensor:
    """`convert_image_dtype` for use inside an op."""
    if image.dtype == dtype:
        return image
    source, target = as_dtype(image.dtype), as_dtype(dtype)
    if not all(kind.is_floating or kind.is_integer for kind in (source, target)):
        raise ValueError(f"Images are floats or integers, not {source} and {target}; `tf.cast` it.")
    if target.is_floating:
        result = image.astype(target.dtype)
        if source.is_integer:
            result *= 1 / source.max
        return result
    if source.is_floating:
        return _saturated(image * (target.max + 0.5), target)
    if source.max > target.max:
        image = image // ((source.max + 1) // (target.max + 1))
    image = _saturated(image, target) if saturate else image.astype(target.dtype)
    return image * max((target.max + 1) // (source.max + 1), 1)


def _saturated(x: Tensor, dtype: Any) -> Tensor:
    return saturate_cast.__wrapped__(x, dtype)  # in the caller's `xp`


def _floats(image: Tensor) -> Tensor:
    return image if image.dtype.kind == "f" else converted(image, "float32")


def _mixed(images: Tensor, matrix: np.ndarray) -> Tensor:
    if images.shape[-1] != 3:
        raise ValueError(f"The images have {images.shape[-1]} channels; give them 3, last.")
    # Sums of planes keep their full precision on accelerators, where a product would not.
    weights = matrix.astype(images.dtype)
    return sum(images[..., i, None] * weights[i] for i in range(3))


@op(stay=True)
def convert_image_dtype(image: Tensor, dtype: Any, saturate: bool = False) -> Tensor:
    """The image scaled to the range of `dtype`. Floats beyond 0 to 1 always saturate."""
    return converted(image, dtype, saturate)


@op(stay=True)
def adjust_brightness(image: Tensor, delta: Own) -> Tensor:
    """The image plus `delta`."""
    x = _floats(image)
    return converted(x + delta.astype(x.dtype), image.dtype)


@op(stay=True)
def adjust_contrast(images: Tensor, contrast_factor: Own) -> Tensor:
    """Each channel's distance from its mean, multiplied by a factor."""
    _, width = size_of(images)
    x = _floats(images)
    factor = contrast_factor.astype(x.dtype)
    # Whole rows at a time: NumPy is slow along a short last axis.
    mean = x.mean(-3, keepdims=True).mean(-2, keepdims=True)
    return converted(x * factor + xp.repeat(mean * (1 - factor), width, -2), images.dtype)


@op(stay=True)
def adjust_gamma(image: Tensor, gamma: Own = 1, gain: Own = 1) -> Tensor:
    """`gain * image ** gamma`."""
    x = _floats(image)
    return converted(xp.asarray(gain, x.dtype) * x ** xp.asarray(gamma, x.dtype), image.dtype)


def _extremes(x: Tensor) -> tuple[Tensor, Tensor]:
    if x.shape[-1] != 3:
        raise ValueError(f"The images have {x.shape[-1]} channels; give them 3, last.")
    red, green, blue = (x[..., i : i + 1] for i in range(3))
    return xp.minimum(xp.minimum(red, green), blue), xp.maximum(xp.maximum(red, green), blue)


@op(stay=True)
def adjust_saturation(image: Tensor, saturation_factor: Own) -> Tensor:
    """The image with its saturation multiplied by a factor, up to full saturation."""
    least, most = _extremes(x := _floats(image))
    full = xp.maximum(most, 0) / xp.where(most > least, most - least, 1)
    factor = xp.clip(saturation_factor.astype(x.dtype), 0, full)
    return converted(most - (most - x) * factor, image.dtype)


@op(stay=True)
def adjust_hue(image: Tensor, delta: Own) -> Tensor:
    """The image with its hues turned by `delta` of the colour circle."""
    least, _ = _extremes(x := _floats(image))
    turn = delta.astype(x.dtype) * np.array([1, 0, 0], x.dtype)
    return converted(rgb_of(hsv_of(x - least) + turn) + least, image.dtype)


@op(stay=True)
def per_image_standardization(image: Tensor) -> Tensor:
    """Each image with mean 0 and variance 1, as float32."""
    size_of(image)
    x, axes = image.astype("float32"), (-3, -2, -1)
    least = math.prod(x.shape[-3:]) ** -0.5
    return (x - x.mean(axes, keepdims=True)) / xp.maximum(x.std(axes, keepdims=True), least)


@op(stay=True)
def rgb_to_grayscale(images: Tensor) -> Tensor:
    """The brightness, as one channel."""
    return converted(_mixed(_floats(images), LUMA[:, None]), images.dtype)


@op(stay=True)
def grayscale_to_rgb(images: Tensor) -> Tensor:
    """The one channel three times."""
    if images.ndim < 2 or images.shape[-1] != 1:
        raise ValueError(f"The images have shape {images.shape}; give them a last axis of size 1.")
    return xp.concatenate([images] * 3, -1)


@op(stay=True)
def rgb_to_hsv(images: Tensor) -> Tensor:
    """Hue, saturation and value."""
    return hsv_of(images)


@op(stay=True)
def hsv_to_rgb(images: Tensor) -> Tensor:
    """The inverse of `rgb_to_hsv`."""
    return rgb_of(images)


@op(stay=True)
def rgb_to_yuv(images: Tensor) -> Tensor:
    """Brightness and two colour differences."""
    return _mixed(_floats(images), _YUV)


@op(stay=True)
def yuv_to_rgb(images: Tensor) -> Tensor:
    """The inverse of `rgb_to_yuv`."""
    return _mixed(_floats(images), np.linalg.inv(_YUV))


__all__ = [name for name in defined(globals()) if name != "converted"]
