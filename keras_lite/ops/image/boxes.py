"""Bounding boxes: their formats, and how they follow a map of the plane."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp

from keras_lite.core.arguments import one_of
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import DType, Tensor

FORMATS = (
    *("xyxy", "yxyx", "xywh", "center_xywh", "center_yxhw"),
    *("rel_xyxy", "rel_yxyx", "rel_xywh", "rel_center_xywh"),
)
#: Takes x and y, each `(batch, boxes, points)`, and gives where they go.
PointMap = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


def checked_format(name: str, value: Any) -> str:
    """The name of a format, in lower case."""
    return one_of(name, value.lower() if isinstance(value, str) else value, FORMATS)


def convert_format(
    boxes: Tensor,
    source: str,
    target: str,
    height: Any = None,
    width: Any = None,
    dtype: DType = "float32",
) -> Tensor:
    """Boxes of shape `(..., 4)`, spelled in another format.

    `"xyxy"` and `"yxyx"` give two corners, `"xywh"` the top left corner and the size, and
    `"center_xywh"` and `"center_yxhw"` the centre and the size. All but the last also exist with
    `"rel_"` in front, in fractions of the image instead of pixels.

    Args:
        boxes: The boxes.
        source: Their format.
        target: The format wanted.
        height: The images' height, needed between pixels and fractions.
        width: The images' width, likewise.
        dtype: The result's dtype.

    >>> convert_format([10, 20, 30, 60], "xyxy", "center_xywh").tolist()
    [20.0, 40.0, 20.0, 40.0]
    """
    source, target = checked_format("source", source), checked_format("target", target)
    boxes = to_tensor(boxes, "float32")
    if boxes.shape[-1:] != (4,):
        raise ValueError(f"The boxes have shape {boxes.shape}; give each 4 numbers, `(..., 4)`.")
    if source == target:
        return boxes.astype(dtype)
    first, second = (_as_xy(pair, source) for pair in jnp.split(boxes, 2, -1))
    if "center" in source:
        first, second = first - second / 2, first + second / 2
    elif source.endswith("wh"):
        second = first + second
    if source.startswith("rel") != target.startswith("rel"):
        if height is None or width is None:
            raise ValueError(
                f"Going from '{source}' to '{target}' needs the images' size; pass it."
            )
        size = jnp.hstack([width, height])
        scale = jnp.multiply if source.startswith("rel") else jnp.divide
        first, second = scale(first, size), scale(second, size)
    if "center" in target:
        first, second = (first + second) / 2, second - first
    elif target.endswith("wh"):
        second = second - first
    return jnp.concatenate([_as_xy(first, target), _as_xy(second, target)], -1).astype(dtype)


def _as_xy(pair: Tensor, spelling: str) -> Tensor:
    return pair[..., ::-1] if "yxyx" in spelling or "yxhw" in spelling else pair


def around(boxes: Tensor, points: PointMap) -> Tensor:
    """The smallest "xyxy" boxes that hold the corners of `boxes`, once those have moved."""
    x, y = points(boxes[..., jnp.array([0, 2, 2, 0])], boxes[..., jnp.array([1, 1, 3, 3])])
    return jnp.stack([x.min(-1), y.min(-1), x.max(-1), y.max(-1)], -1)


def area(boxes: Tensor) -> Tensor:
    """The areas of "xyxy" boxes."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def clipped(boxes: Tensor, labels: Tensor, window: Tensor) -> tuple[Tensor, Tensor]:
    """The parts of "xyxy" boxes inside `window`, and labels of -1 where nothing is left."""
    window = jnp.asarray(window)
    boxes = jnp.clip(boxes, jnp.tile(window[..., :2], 2), jnp.tile(window[..., 2:], 2))
    return boxes, dropped(labels, ~(area(boxes) > 0))


def dropped(labels: Tensor, where: Tensor) -> Tensor:
    """`labels`, with -1 for the boxes at `where`."""
    where = where.reshape(where.shape + (1,) * (labels.ndim - where.ndim))
    return jnp.where(where, -1, signed(labels))


def signed(labels: Tensor) -> Tensor:
    """`labels`, in a dtype that can hold -1."""
    return labels.astype("int32") if labels.dtype.kind in "ub" else labels
