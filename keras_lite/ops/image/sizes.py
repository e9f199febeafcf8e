"""Resizing, cropping and padding."""

from __future__ import annotations

import functools
import inspect
from numbers import Integral
from typing import Any

import jax
import jax.numpy as jnp

from keras_lite.core import shapes
from keras_lite.core.arguments import one_of
from keras_lite.core.operation import op
from keras_lite.core.settings import resolve_data_format
from keras_lite.core.symbolic import OPS, KerasTensor
from keras_lite.core.types import Tensor
from keras_lite.ops.image.layout import as_batch, narrowed, widened

_METHODS = ("bilinear", "nearest", "lanczos3", "lanczos5", "bicubic")


def check_resizing(interpolation: str, crop: bool, pad: bool, fill_mode: str) -> None:
    """Validate the options of `resize`."""
    one_of("interpolation", interpolation, _METHODS)
    one_of("fill_mode", fill_mode, ("constant",))
    if crop and pad:
        raise ValueError(
            "Both `crop_to_aspect_ratio` and `pad_to_aspect_ratio` are set; choose one."
        )


def _in_proportion(shape: Any, size: Any) -> tuple[int, int]:
    """The height that suits the batch's width, and the width that suits its height, for `size`."""
    return shape[2] * size[0] // size[1], shape[1] * size[1] // size[0]


def central_box(shape: Any, size: Any) -> list[slice]:
    """The rows and columns of the largest central part with the proportions of `size`."""
    fits = [max(min(n, fit), 1) for n, fit in zip(shape[1:3], _in_proportion(shape, size))]
    return [slice((n - fit) // 2, (n - fit) // 2 + fit) for n, fit in zip(shape[1:3], fits)]


def margins_to_fit(shape: Any, size: Any) -> list[int]:
    """The rows and the columns to add on each side, for the proportions of `size`."""
    return [max(fit - n, 0) // 2 for n, fit in zip(shape[1:3], _in_proportion(shape, size))]


@op
def resize(
    images: Tensor,
    size: Any,
    interpolation: str = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_mode: str = "constant",
    fill_value: float = 0.0,
    data_format: str | None = None,
) -> Tensor:
    """Images of `size`, which is (height, width). Integer images keep their dtype.

    They are stretched, unless they are first cropped or padded to the new proportions.

    Args:
        images: One image, `(height, width, channels)`, or a batch of them.
        size: The new `(height, width)`.
        interpolation: "bilinear", "nearest", "bicubic", "lanczos3" or "lanczos5".
        antialias: Smooths while shrinking, so that fine patterns leave no artefacts.
        crop_to_aspect_ratio: Keeps only the largest central part that has the new proportions.
        pad_to_aspect_ratio: Adds margins on two sides to reach the new proportions.
        fill_mode: How those margins are filled. Only "constant" is accepted.
        fill_value: The value of the pixels in those margins.
        data_format: "channels_last", "channels_first", or `None` for the global setting.

    >>> ops.image.resize(ops.zeros((2, 20, 30, 3)), (8, 8)).shape
    (2, 8, 8, 3)
    """
    check_resizing(interpolation, crop_to_aspect_ratio, pad_to_aspect_ratio, fill_mode)
    if not hasattr(size, "__len__") or len(size) != 2 or not all(n >= 1 for n in size):
        raise ValueError(f"`size` is {size!r}; use two positive integers, height and width.")
    x, restore = as_batch(images, data_format)
    if crop_to_aspect_ratio:
        x = x[:, *central_box(x.shape, size)]
    elif pad_to_aspect_ratio:
        pads = margins_to_fit(x.shape, size)
        x = jnp.pad(x, [(n, n) for n in (0, *pads, 0)], constant_values=fill_value)
    x = x if interpolation == "nearest" else widened(x)
    x = jax.image.resize(x, (x.shape[0], *size, x.shape[3]), interpolation, antialias)
    return restore(narrowed(x, images.dtype))


@op(operands=("images", "output_shape", "scale", "translation"))
def scale_and_translate(
    images: Tensor,
    output_shape: Any,
    scale: Tensor,
    translation: Tensor,
    spatial_dims: Any,
    method: str,
    antialias: bool = True,
) -> Tensor:
    """Resample so that position `p` on each of `spatial_dims` moves to `p * scale + translation`.

    Args:
        images: A tensor with any number of axes.
        output_shape: The whole shape of the result, with `None` for a size that stays.
        scale, translation: One number for each of `spatial_dims`.
        spatial_dims: The axes to resample.
        method: "linear", "cubic", "lanczos3", "lanczos5" or one of JAX's other names for them.
        antialias: Smooths while shrinking, so that fine patterns leave no artefacts.
    """
    shape = tuple(images.shape[axis] if n is None else n for axis, n in enumerate(output_shape))
    return jax.image.scale_and_translate(
        images, shape, tuple(spatial_dims), scale, translation, method, antialias
    )


def _margins(length: Any, sign: int, **given: Any) -> tuple[Any, Any, Any]:
    """Both margins and the new length, from two of them. Margins add `sign` times their size."""
    before, after, target = given.values()
    if sum(value is None for value in given.values()) != 1:
        raise ValueError(f"Give exactly two of these three arguments: {given}.")
    if target is None:
        target = length + sign * (before + after)
    elif before is None:
        before = sign * (target - length) - after
    else:
        after = sign * (target - length) - before
    if any(isinstance(n, Integral) and int(n) < 0 for n in (before, after, target)):
        raise ValueError(
            f"{given} needs a negative margin or size on an axis of {length} pixels; change them."
        )
    return before, after, target


def _margins_spec(name: str, sign: int, *args: Any, **kwargs: Any) -> Any:
    """An unknown size is taken to be one that fits the target, which a probe need not be."""
    given = inspect.signature(OPS[name]).bind(*args, **kwargs).arguments
    images = given.pop("images")
    if images.ndim not in (3, 4):
        return NotImplemented
    shape, kind = list(images.shape), "padding" if sign > 0 else "cropping"
    first = -3 if resolve_data_format(given["data_format"]) == "channels_last" else -2
    for axis, (size, *sides) in enumerate(
        [("height", "top", "bottom"), ("width", "left", "right")]
    ):
        if shape[first + axis] is None and (target := given[f"target_{size}"]) is not None:
            shape[first + axis] = target - sign * sum(
                given[f"{side}_{kind}"] or 0 for side in sides
            )
    return shapes.infer(functools.partial(OPS[name], **given), KerasTensor(shape, images.dtype))


@op(spec=functools.partial(_margins_spec, "crop_images", -1))
def crop_images(
    images: Tensor,
    top_cropping: int | None = None,
    left_cropping: int | None = None,
    bottom_cropping: int | None = None,
    right_cropping: int | None = None,
    target_height: int | None = None,
    target_width: int | None = None,
    data_format: str | None = None,
) -> Tensor:
    """Cut off margins. For each axis give two of three: its two margins and its target size.

    Args:
        images: One image, `(height, width, channels)`, or a batch of them.
        top_cropping, bottom_cropping: How many rows to remove at each end.
        left_cropping, right_cropping: How many columns to remove on each side.
        target_height, target_width: The size of what remains.
        data_format: "channels_last", "channels_first", or `None` for the global setting.
    """
    x, restore = as_batch(images, data_format)
    rows = dict(top_cropping=top_cropping, bottom_cropping=bottom_cropping)
    columns = dict(left_cropping=left_cropping, right_cropping=right_cropping)
    top, _, height = _margins(x.shape[1], -1, **rows, target_height=target_height)
    left, _, width = _margins(x.shape[2], -1, **columns, target_width=target_width)
    shape = (x.shape[0], height, width, x.shape[3])
    return restore(jax.lax.dynamic_slice(x, (0, top, left, 0), shape))


@op(spec=functools.partial(_margins_spec, "pad_images", 1))
def pad_images(
    images: Tensor,
    top_padding: int | None = None,
    left_padding: int | None = None,
    bottom_padding: int | None = None,
    right_padding: int | None = None,
    target_height: int | None = None,
    target_width: int | None = None,
    data_format: str | None = None,
) -> Tensor:
    """Add zero margins. For each axis give two of three: its two margins and its target size.

    Args:
        images: One image, `(height, width, channels)`, or a batch of them.
        top_padding, bottom_padding: How many rows to add at each end.
        left_padding, right_padding: How many columns to add on each side.
        target_height, target_width: The size of the result, margins included.
        data_format: "channels_last", "channels_first", or `None` for the global setting.
    """
    x, restore = as_batch(images, data_format)
    rows = dict(top_padding=top_padding, bottom_padding=bottom_padding, target_height=target_height)
    columns = dict(
        left_padding=left_padding, right_padding=right_padding, target_width=target_width
    )
    pads = _margins(x.shape[1], 1, **rows)[:2], _margins(x.shape[2], 1, **columns)[:2]
    return restore(jnp.pad(x, [(0, 0), *pads, (0, 0)]))
