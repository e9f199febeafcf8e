"""The ops of `tf.image` that resize, crop, pad and turn."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.compat.tensorflow._op import Own, convert, defined, ints, op, static, xp
from keras_lite.core import checks
from keras_lite.core.arguments import int_tuple, one_of
from keras_lite.core.types import Tensor
from keras_lite.data.resize import check_interpolation, resized
from keras_lite.ops.image import patches
from keras_lite.ops.image.layout import LAST


class ResizeMethod:
    """The names that `resize` takes as its `method`."""

    AREA, BICUBIC, BILINEAR, GAUSSIAN = "area", "bicubic", "bilinear", "gaussian"
    LANCZOS3, LANCZOS5, MITCHELLCUBIC = "lanczos3", "lanczos5", "mitchellcubic"
    NEAREST_NEIGHBOR = "nearest"


def size_of(images: Tensor) -> tuple[int, int]:
    """The height and the width of an image or of a batch."""
    if images.ndim not in (3, 4):
        raise ValueError(
            f"The images have shape {images.shape}; give them 3 axes (height, width, channels) or "
            "4 (a batch). `x[..., tf.newaxis]` adds the channels to a grey image."
        )
    return images.shape[-3:-1]


def window(x: Tensor, starts: Sequence[Any], sizes: Sequence[int]) -> Tensor:
    """A part of the last axes of `x`. Its place may depend on values, but not its size."""
    if isinstance(starts, np.ndarray) or not any(isinstance(x, jax.core.Tracer) for x in starts):
        return x[..., *(slice(start, start + n) for start, n in zip(static(starts), sizes))]
    whole = x.shape[: x.ndim - len(sizes)]
    corner = [jnp.asarray(start, "int32") for start in (*[0] * len(whole), *starts)]
    return jax.lax.dynamic_slice(jnp.asarray(x), corner, (*whole, *sizes))


@op(stay=True)
def resize(
    images: Tensor,
    size: Any,
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
) -> Tensor:
    """Float32 images of `size`, which is (height, width). "nearest" keeps the dtype."""
    old = size_of(images)
    if len(new := ints(size)) != 2 or not all(n >= 1 and n == int(n) for n in new):
        raise ValueError(f"`size` is {size!r}; use two positive integers, height and width.")
    if preserve_aspect_ratio:
        sides = np.array(old, "float32")
        new = np.round(np.min(np.array(new, "float32") / sides) * sides).clip(1)
    height, width = map(int, new)
    return resized(images, (height, width), check_interpolation(method), "stretch", antialias)


@op(stay=True)
def resize_with_pad(
    image: Tensor,
    target_height: Any,
    target_width: Any,
    method: str = "bilinear",
    antialias: bool = False,
) -> Tensor:
    """`resize` without distortion, with zeros on both sides of what is too short."""
    size_of(image)
    height, width = int_tuple("target size", static([target_height, target_width]), 2)
    return resized(image, (height, width), check_interpolation(method), "pad", antialias)


@op(stay=True)
def crop_to_bounding_box(
    image: Tensor, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """The part of the given size whose top left corner is at the offsets."""
    starts, size = (convert(offset_height), convert(offset_width)), size_of(image)
    sizes = int_tuple("target size", static([target_height, target_width]), 2)
    message = f"A box of size {sizes} at offset {{value}} leaves the image of size {size}; move it."
    for start, wanted, held in zip(starts, sizes, size):
        checks.require((start >= 0) & (start <= held - wanted), start, message)
    return window(image, (*starts, 0), (*sizes, image.shape[-1]))


@op(stay=True)
def pad_to_bounding_box(
    image: Tensor, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """The image at the offsets, in a field of zeros of the given size."""
    starts, sizes = static([offset_height, offset_width]), static([target_height, target_width])
    pads = [(at, wanted - at - held) for at, wanted, held in zip(starts, sizes, size_of(image))]
    if min(map(min, pads)) < 0:
        raise ValueError(
            f"An image of size {size_of(image)} at {starts} does not fit in {sizes}; enlarge that."
        )
    return xp.pad(image, [(0, 0)] * (image.ndim - 3) + pads + [(0, 0)])


@op(stay=True)
def resize_with_crop_or_pad(image: Tensor, target_height: Any, target_width: Any) -> Tensor:
    """The centre of the image, or the image centred among zeros, along each axis."""
    old, new = np.array(size_of(image)), np.array(static([target_height, target_width]))
    kept = np.minimum(old, new)
    centre = window(image, (*(old - kept) // 2, 0), (*kept, image.shape[-1]))
    return pad_to_bounding_box(centre, *(new - kept) // 2, *new)


@op(stay=True)
def central_crop(image: Tensor, central_fraction: Any) -> Tensor:
    """The centre, with that fraction of the height and of the width."""
    if not 0 < (fraction := static(central_fraction)) <= 1:
        raise ValueError(f"`central_fraction` is {fraction}; use a number above 0 and up to 1.")
    height, width = size_of(image)
    top, left = (int((n - n * fraction) / 2) for n in (height, width))
    return image[..., top : height - top, left : width - left, :]


@op(stay=True)
def crop_and_resize(
    image: Tensor,
    boxes: Own,
    box_indices: Own,
    crop_size: Any,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
) -> Tensor:
    """Each box (top, left, bottom, right, from 0 to 1) of the image at its index, resized."""
    one_of("method", method, ("bilinear", "nearest"))
    checks.require_indices(box_indices, len(image), "There is no image {value} for a box; fix it.")
    axes, boxes = [], boxes.astype("float32")
    for axis, (old, new) in enumerate(zip(size_of(image), ints(crop_size), strict=True)):
        low, high = boxes[:, axis, None] * (old - 1), boxes[:, axis + 2, None] * (old - 1)
        steps = np.arange(new, dtype="float32")
        at = low + steps * ((high - low) / (new - 1)) if new > 1 else (low + high) / 2
        # The last sample of a box that ends at the edge must not round to beyond it.
        is_inside = (at >= 0) & (at <= (old - 1) * (1 + 2e-7))
        at = xp.clip(xp.floor(at + 0.5) if method == "nearest" else at, 0, old - 1)
        first, part = xp.floor(at).astype("int32"), at - xp.floor(at)
        axes.append((is_inside, [(first, 1 - part), (xp.minimum(first + 1, old - 1), part)]))
    (rows_inside, rows), (columns_inside, columns) = axes
    result = sum(
        image[box_indices[:, None, None], y[:, :, None], x[:, None]].astype("float32")
        * (down[:, :, None] * across[:, None])[..., None]
        for y, down in rows
        for x, across in columns
    )
    is_inside = rows_inside[:, :, None] & columns_inside[:, None]
    return xp.where(is_inside[..., None], result, extrapolation_value)


@op(stay=True)
def flip_left_right(image: Tensor) -> Tensor:
    """The mirror image."""
    size_of(image)
    if xp.module is not np or image.shape[-1] > 4:
        return image[..., ::-1, :]
    flipped = np.empty_like(image, order="C")
    for i in range(image.shape[-1]):  # NumPy would walk a reversed view one pixel at a time
        flipped[..., i] = image[..., ::-1, i]
    return flipped


@op(stay=True)
def flip_up_down(image: Tensor) -> Tensor:
    """The image upside down."""
    size_of(image)
    return image[..., ::-1, :, :]


@op(stay=True)
def transpose(image: Tensor) -> Tensor:
    """The image with its height and width exchanged."""
    size_of(image)
    return image.swapaxes(-3, -2)


@op(stay=True)
def rot90(image: Tensor, k: Any = 1) -> Tensor:
    """The image turned anticlockwise by `k` right angles."""
    height, width = size_of(image)
    if isinstance(k, jax.core.Tracer) and height == width:
        turns = [functools.partial(jnp.rot90, k=i, axes=(-3, -2)) for i in range(4)]
        return jax.lax.switch(k.astype("int32") % 4, turns, image)
    return xp.rot90(image, static(k), (-3, -2))


@op(host=False)
def extract_patches(images: Tensor, sizes: Any, strides: Any, rates: Any, padding: str) -> Tensor:
    """A grid of patches, each flattened into the channels. Sizes are `[1, rows, columns, 1]`."""
    given = [ints(x) for x in (sizes, strides, rates)]
    if any(len(x) != 4 or x[0] != 1 or x[3] != 1 for x in given):
        raise ValueError(f"`sizes`, `strides` and `rates` are {given}; use [1, rows, columns, 1].")
    padding = one_of("padding", padding, ("VALID", "SAME")).lower()
    size, step, rate = (x[1:3] for x in given)
    return patches.extract_patches(images, size, step, rate, padding, LAST)


__all__ = [name for name in defined(globals()) if name not in ("size_of", "window")]
