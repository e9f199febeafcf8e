"""Colour spaces."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from keras_lite.core.operation import op
from keras_lite.core.types import Tensor
from keras_lite.ops.image.layout import as_batch, widened

LUMA = np.array([0.2989, 0.587, 0.114], np.float32)


def _check_three(x: Tensor) -> None:
    if x.shape[-1] != 3:
        raise ValueError(f"The images have {x.shape[-1]} channels; give 3, or fix `data_format`.")


def _floating(x: Tensor) -> Tensor:
    _check_three(x)
    if not jnp.issubdtype(x.dtype, jnp.floating):
        raise ValueError(f"The images are {x.dtype}; cast them to a floating dtype first.")
    return widened(x)


def hsv_of(rgb: Tensor) -> Tensor:
    """`rgb_to_hsv` on the last axis of a NumPy or JAX array."""
    xp = rgb.__array_namespace__()
    red, green, blue = xp.moveaxis(_floating(rgb), -1, 0)
    value = xp.maximum(xp.maximum(red, green), blue)
    chroma = value - xp.minimum(xp.minimum(red, green), blue)
    # The inner `where`s keep the gradients of grey and black pixels finite.
    saturation = xp.where(value > 0, chroma / xp.where(value > 0, value, 1), 0)
    unit = xp.where(chroma > 0, chroma, 1)
    sixths = xp.select(
        [red == value, green == value],
        [(green - blue) / unit, (blue - red) / unit + 2],
        (red - green) / unit + 4,
    )
    return xp.stack([sixths / 6 % 1, saturation, value], -1).astype(rgb.dtype)


def rgb_of(hsv: Tensor) -> Tensor:
    """The inverse of `hsv_of`."""
    xp = hsv.__array_namespace__()
    hue, saturation, value = xp.moveaxis(_floating(hsv), -1, 0)[..., None]
    sector = (hue * 6 + np.array([5, 3, 1], np.float32)) % 6
    lacking = xp.clip(xp.minimum(sector, 4 - sector), 0, 1)
    return (value * (1 - saturation * lacking)).astype(hsv.dtype)


@op
def rgb_to_grayscale(images: Tensor, data_format: str | None = None) -> Tensor:
    """The brightness of RGB images, as one channel. Grey images stay as they are.

    `images` is one image or a batch, with the channels where `data_format` puts them.
    """
    x, restore = as_batch(images, data_format)
    if x.shape[-1] == 1:
        return images
    _check_three(x)
    return restore((x * LUMA).sum(-1, keepdims=True).astype(x.dtype))


@op
def rgb_to_hsv(images: Tensor, data_format: str | None = None) -> Tensor:
    """Hue (0 to 1), saturation (0 to 1) and value (the largest channel) of RGB images.

    `images` is one image or a batch, with the channels where `data_format` puts them.
    """
    x, restore = as_batch(images, data_format)
    return restore(hsv_of(x))


@op
def hsv_to_rgb(images: Tensor, data_format: str | None = None) -> Tensor:
    """The inverse of `rgb_to_hsv`.

    `images` is one image or a batch, with the channels where `data_format` puts them.
    """
    x, restore = as_batch(images, data_format)
    return restore(rgb_of(x))
