"""TensorFlow's functions of images, with its arguments. Channels come last."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from keras_lite import ops
from keras_lite.core.arguments import one_of, unsupported
from keras_lite.core.types import Tensor
from keras_lite.ops.image.layout import as_batch

__all__ = [
    "avg_pool", "conv2d", "depth_to_space", "image_flip_left_right", "image_flip_up_down",
    "image_resize", "image_resize_v1", "image_rgb_to_grayscale", "max_pool", "resize_area",
    "resize_bicubic", "resize_bilinear", "resize_nearest_neighbor", "scale_and_translate",
    "space_to_depth",
]  # fmt: skip
_FORMATS = {"NHWC": "channels_last", "NCHW": "channels_first", None: "channels_last"}


def _floats(x: Tensor) -> Tensor:
    return ops.cast(x, "float32")


def _positions(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Tensor:
    """Where along an axis the centre of each new pixel lies, counted from the first old centre."""
    step = (old - 1) / (new - 1) if align_corners and new > 1 else old / new
    half = 0.5 * half_pixel_centers
    return (jnp.arange(new) + half) * step - half


def resize_bilinear(
    images: Tensor, size: Any, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    x = _floats(images)
    for axis, new in enumerate(size, -3):
        at = _positions(x.shape[axis], new, align_corners, half_pixel_centers).clip(0)
        low, high = (jnp.take(x, at.astype(int) + i, axis, mode="clip") for i in (0, 1))
        x = low + (high - low) * (at % 1).reshape(-1, *[1] * (-1 - axis))
    return x


def resize_nearest_neighbor(
    images: Tensor, size: Any, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    for axis, new in enumerate(size, -3):
        at = _positions(images.shape[axis], new, align_corners, half_pixel_centers)
        at += 0.5 * (align_corners or half_pixel_centers)
        images = jnp.take(images, at.astype(int), axis, mode="clip")
    return images


def resize_bicubic(
    images: Tensor, size: Any, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    unsupported("TensorFlow 1's bicubic resizing", align_corners=not half_pixel_centers)
    return image_resize(images, size, "bicubic")


def resize_area(images: Tensor, size: Any) -> Tensor:
    x = _floats(images)
    for axis, new in enumerate(size, -3):
        old, step = jnp.arange(x.shape[axis]), x.shape[axis] / new
        starts = jnp.arange(new)[:, None] * step
        shares = (jnp.minimum(starts + step, old + 1) - jnp.maximum(starts, old)).clip(0) / step
        x = jnp.moveaxis(jnp.tensordot(shares, x, (1, axis)), 0, axis)
    return x


def scale_and_translate(
    images: Tensor,
    size: Any,
    scale: Any,
    translation: Any,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
) -> Tensor:
    method = "cubic" if kernel_type == "keyscubic" else kernel_type
    shape = (images.shape[0], *size, images.shape[3])
    return ops.image.scale_and_translate(
        _floats(images), shape, scale, translation, (1, 2), method, antialias
    )


def image_resize(
    images: Tensor, size: Any, method: str = "bilinear", antialias: bool = False
) -> Tensor:
    if method == "area":
        return resize_area(images, size)
    x = images if method == "nearest" else _floats(images)
    return ops.image.resize(x, size, method, antialias, data_format="channels_last")


def image_resize_v1(
    images: Tensor, size: Any, method: Any = 0, align_corners: bool = False
) -> Tensor:
    is_nearest = one_of("method", method, (0, "bilinear", 1, "nearest")) in (1, "nearest")
    return (resize_nearest_neighbor if is_nearest else resize_bilinear)(images, size, align_corners)


def image_flip_left_right(image: Tensor) -> Tensor:
    return ops.flip(image, -2)


def image_flip_up_down(image: Tensor) -> Tensor:
    return ops.flip(image, -3)


def image_rgb_to_grayscale(images: Tensor) -> Tensor:
    return ops.image.rgb_to_grayscale(images, "channels_last")


def depth_to_space(x: Tensor, block_size: int, data_format: str = "NHWC") -> Tensor:
    x, restore = as_batch(x, _FORMATS[data_format])
    count, height, width, _ = x.shape
    x = x.reshape(count, height, width, block_size, block_size, -1).swapaxes(2, 3)
    return restore(x.reshape(count, height * block_size, width * block_size, -1))


def space_to_depth(x: Tensor, block_size: int, data_format: str = "NHWC") -> Tensor:
    x, restore = as_batch(x, _FORMATS[data_format])
    count, height, width = x.shape[0], x.shape[1] // block_size, x.shape[2] // block_size
    x = x.reshape(count, height, block_size, width, block_size, -1).swapaxes(2, 3)
    return restore(x.reshape(count, height, width, -1))


def _spatial(x: Tensor, sizes: Any, data_format: str | None) -> Any:
    """A window or a stride, which TensorFlow may also give for the batch and the channels."""
    if isinstance(sizes, int) or len(sizes) == 1:
        return sizes if isinstance(sizes, int) else sizes[0]
    if len(sizes) < x.ndim:
        return sizes
    return sizes[2:] if data_format == "NCHW" else sizes[1:-1]


def avg_pool(x: Tensor, ksize: Any, strides: Any, padding: str, data_format: Any = None) -> Tensor:
    size, strides = (_spatial(x, sizes, data_format) for sizes in (ksize, strides))
    return ops.average_pool(x, size, strides, padding.lower(), _FORMATS[data_format])


def max_pool(x: Tensor, ksize: Any, strides: Any, padding: str, data_format: Any = None) -> Tensor:
    size, strides = (_spatial(x, sizes, data_format) for sizes in (ksize, strides))
    return ops.max_pool(x, size, strides, padding.lower(), _FORMATS[data_format])


def conv2d(
    x: Tensor, filters: Any, strides: Any, padding: str, data_format: Any = None, dilations: Any = 1
) -> Tensor:
    strides, dilations = (_spatial(x, sizes, data_format) for sizes in (strides, dilations))
    kernel = ops.cast(filters, x.dtype)
    return ops.conv(x, kernel, strides, padding.lower(), _FORMATS[data_format], dilations)
