"""Blurs, edges and structural similarity."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.core import shapes
from keras_lite.core.arguments import int_tuple, positive_int
from keras_lite.core.operation import op
from keras_lite.core.symbolic import any_symbolic
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Tensor
from keras_lite.ops.image.layout import as_batch, narrowed, widened


def correlate(x: Tensor, rows: Any, columns: Any, same: bool = True) -> Tensor:
    """Filter each channel with `outer(rows, columns)`. With `same`, zeros surround the image."""
    for axis, taps in ((1, rows), (2, columns)):
        count = len(taps)
        if same:
            pads = [((count - 1) // 2, count // 2) if i == axis else (0, 0) for i in range(4)]
            x = jnp.pad(x, pads)
        size = x.shape[axis] - count + 1
        # Shifted slices fuse into one loop, and keep full precision on every platform.
        x = sum(taps[i] * jax.lax.slice_in_dim(x, i, i + size, axis=axis) for i in range(count))
    return x


def _bell(size: int, sigma: Tensor) -> Tensor:
    """`size` samples of a centred Gaussian, adding up to 1."""
    offsets = np.arange(size, dtype=np.float32) - (size - 1) / 2
    return jax.nn.softmax(-0.5 * (offsets / jnp.maximum(jnp.abs(sigma), 1e-6)) ** 2)


def _blur_spec(images: Any, kernel_size: Any, *options: Any) -> Any:
    """The size of the kernel does not show in the result, so a graph may compute it."""
    if not any_symbolic(kernel_size):
        return NotImplemented
    return shapes.infer(gaussian_blur, images, 1, *options)


@op(spec=_blur_spec)
def gaussian_blur(
    images: Tensor,
    kernel_size: Any = (3, 3),
    sigma: Any = (1.0, 1.0),
    data_format: str | None = None,
) -> Tensor:
    """Blur, with zeros beyond the edges. `kernel_size` and `sigma` are (height, width).

    `images` is one image or a batch, with the channels where `data_format` puts them.
    """
    x, restore = as_batch(images, data_format)
    sizes = np.asarray(kernel_size).tolist()
    sigmas = jnp.broadcast_to(to_tensor(sigma, "float32"), (2,))
    rows, columns = map(_bell, int_tuple("kernel_size", sizes, 2), sigmas)
    return restore(narrowed(correlate(widened(x), rows, columns), x.dtype))


@op
def sobel_edges(images: Tensor, data_format: str | None = None) -> Tensor:
    """The vertical and the horizontal Sobel gradient, along a new last axis.

    `images` is one image or a batch, with the channels where `data_format` puts them.
    """
    x, restore = as_batch(images, data_format)
    slope, smooth = (-1, 0, 1), (1, 2, 1)
    x = x.astype(jnp.result_type(x, float))
    return restore(jnp.stack([correlate(x, slope, smooth), correlate(x, smooth, slope)], -1))


@op
def ssim(
    image1: Tensor,
    image2: Tensor,
    max_val: float = 1.0,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
    data_format: str | None = None,
) -> Tensor:
    """The structural similarity of each pair of images: 1 if they are equal, and less otherwise.

    Args:
        image1, image2: Two images of one size, or two batches.
        max_val: The span of the pixel values, such as 1 or 255.
        filter_size, filter_sigma: The width and the standard deviation, in pixels, of the Gaussian
            window within which the images are compared.
        k1, k2: Fractions of `max_val` that keep the score steady in dark and in flat regions.
        data_format: "channels_last", "channels_first", or `None` for the global setting.
    """
    a, b = (widened(as_batch(image, data_format)[0]) for image in (image1, image2))
    if a.shape[1:] != b.shape[1:]:
        raise ValueError(f"The images have shapes {image1.shape} and {image2.shape}; use one size.")
    if min(a.shape[1:3]) < positive_int("filter_size", filter_size):
        raise ValueError(
            f"Images of size {a.shape[1:3]} are smaller than `filter_size={filter_size}`; lower it."
        )
    taps = _bell(filter_size, filter_sigma)
    mean_a, mean_b, squares, products = (
        correlate(x, taps, taps, same=False) for x in (a, b, a * a + b * b, a * b)
    )
    c1, c2 = (k1 * max_val) ** 2, (k2 * max_val) ** 2
    cross, power = 2 * mean_a * mean_b, mean_a**2 + mean_b**2
    scores = (cross + c1) / (power + c1) * (2 * products - cross + c2) / (squares - power + c2)
    scores = scores.mean((1, 2, 3)).astype(jnp.result_type(image1, image2, float))
    return scores[0] if image1.ndim == image2.ndim == 3 else scores
