"""The ops of `tf.image` that compare images or find their edges."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np

from keras_lite.compat.tensorflow._image_colors import converted
from keras_lite.compat.tensorflow._image_sizes import size_of
from keras_lite.compat.tensorflow._op import Own, defined, op, xp
from keras_lite.core.types import Tensor
from keras_lite.ops.image import filters
from keras_lite.ops.image.layout import LAST


def _floats(a: Tensor, b: Tensor, peak: Tensor) -> list[Tensor]:
    """Two images of one shape, and their largest value, all scaled to float32."""
    return [converted(x, "float32") for x in (*xp.broadcast_arrays(a, b), peak.astype(a.dtype))]


@op
def psnr(a: Tensor, b: Tensor, max_val: Own) -> Tensor:
    """The peak signal-to-noise ratio of each pair of images, in decibels."""
    a, b, peak = _floats(a, b, max_val)
    return 20 * xp.log10(peak) - 10 * xp.log10(xp.square(a - b).mean((-3, -2, -1)))


@op(host=False)
def ssim(
    img1: Tensor,
    img2: Tensor,
    max_val: Own,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """The structural similarity of each pair of images: 1 if they are equal."""
    *pair, peak = _floats(img1, img2, max_val)
    a, b = (x.reshape(-1, *x.shape[-3:]) for x in pair)
    scores = filters.ssim(a / peak, b / peak, 1.0, filter_size, filter_sigma, k1, k2, LAST)
    return scores.reshape(pair[0].shape[:-3])


@op
def total_variation(images: Tensor) -> Tensor:
    """For each image, the sum of the absolute differences between neighbours."""
    size_of(images)
    down, across = (xp.abs(xp.diff(images, axis=axis)) for axis in (-3, -2))
    return down.sum((-3, -2, -1), images.dtype) + across.sum((-3, -2, -1), images.dtype)


@op
def image_gradients(image: Tensor) -> Any:
    """The differences to the next row and to the next column, with zeros at the far edge."""
    size_of(image)
    return tuple(xp.diff(image, axis=i, append=image.take(np.array([-1]), i)) for i in (-3, -2))


@op(host=False)
def sobel_edges(image: Tensor) -> Tensor:
    """The vertical and the horizontal Sobel gradient of a batch, mirrored at its edges."""
    if image.ndim != 4:
        raise ValueError(f"The images have shape {image.shape}; give a batch, with 4 axes.")
    padded = jnp.pad(image, [(0, 0), (1, 1), (1, 1), (0, 0)], "reflect")
    return filters.sobel_edges(padded, LAST)[:, 1:-1, 1:-1]


__all__ = defined(globals())
