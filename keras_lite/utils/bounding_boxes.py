"""Arithmetic on boxes, whose last axis holds 4 numbers. `convert_format` has the formats."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from keras_lite.core import settings
from keras_lite.core.arguments import one_of
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Tensor
from keras_lite.ops.image.boxes import area, around, checked_format, clipped, convert_format

__all__ = [
    "affine_transform", "clip_to_image_size", "compute_ciou", "compute_iou", "convert_format",
    "crop", "decode_deltas_to_boxes", "encode_box_to_deltas", "pad",
]  # fmt: skip
_ENCODINGS = ("center_xywh", "center_yxhw")


def _convert(boxes: Tensor, source: str, target: str, image_shape: Any) -> Tensor:
    size = () if image_shape is None else (image_shape[0], image_shape[1])
    return convert_format(boxes, source, target, *size)


def clip_to_image_size(
    bounding_boxes: dict[str, Any],
    height: Any = None,
    width: Any = None,
    bounding_box_format: str = "xyxy",
) -> dict[str, Any]:
    """The boxes cut to the image. One that lies outside it gets the label -1.

    Args:
        bounding_boxes: A dict of "boxes" and their "labels".
        height: The images' height, which relative formats do not need.
        width: The images' width, likewise.
        bounding_box_format: The format of the boxes, and of the result.
    """
    if checked_format("bounding_box_format", bounding_box_format).startswith("rel"):
        height = width = 1
    elif height is None or width is None:
        raise ValueError(
            "Clipping boxes in pixels needs the images' size; pass `height` and `width`."
        )
    boxes = convert_format(bounding_boxes["boxes"], bounding_box_format, "xyxy", height, width)
    boxes, labels = clipped(boxes, to_tensor(bounding_boxes["labels"]), [0, 0, width, height])
    boxes = convert_format(boxes, "xyxy", bounding_box_format, height, width)
    return {**bounding_boxes, "boxes": boxes, "labels": labels}


def affine_transform(
    boxes: Tensor,
    angle: Tensor,
    translate_x: Tensor,
    translate_y: Tensor,
    scale: Tensor,
    shear_x: Tensor,
    shear_y: Tensor,
    height: Any,
    width: Any,
    center_x: Tensor = None,
    center_y: Tensor = None,
    bounding_box_format: str = "xyxy",
) -> Tensor:
    """The boxes around `boxes`, once those are shifted, turned, scaled and sheared, in that order.

    Args:
        boxes: `(batch, count, 4)`. The amounts that follow are one for each image, or one for all.
        angle: Degrees counter-clockwise.
        translate_x: The shift to the right, as a fraction of the width.
        translate_y: The shift down, as a fraction of the height.
        scale: The factor on sizes.
        shear_x: The slant along x, in degrees.
        shear_y: The slant along y, in degrees.
        height: The images' height.
        width: The images' width.
        center_x: The point to turn about, as a fraction of the width. By default the middle.
        center_y: That point, as a fraction of the height.
        bounding_box_format: The format of the boxes, and of the result.
    """

    def each(amount: Tensor) -> Tensor:
        return to_tensor(0.5 if amount is None else amount, "float32")[..., None, None]

    turn, slant_x, slant_y = (jnp.radians(each(a)) for a in (angle, shear_x, shear_y))
    cos, sin = each(scale) * jnp.cos(turn), each(scale) * jnp.sin(turn)
    x0, y0 = each(center_x) * (width - 1), each(center_y) * (height - 1)

    def points(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        x, y = x - x0 + each(translate_x) * (width - 1), y - y0 + each(translate_y) * (height - 1)
        x, y = cos * x + sin * y, cos * y - sin * x
        y = y + jnp.tan(slant_y) * x
        return x + jnp.tan(slant_x) * y + x0, y + y0

    corners = around(convert_format(boxes, bounding_box_format, "xyxy", height, width), points)
    return convert_format(corners, "xyxy", bounding_box_format, height, width)


def _shifted(boxes: Tensor, right: Any, down: Any, bounding_box_format: str) -> Tensor:
    if checked_format("bounding_box_format", bounding_box_format).startswith("rel"):
        raise ValueError("Relative boxes cannot be moved by pixels; call `convert_format` first.")
    return convert_format(boxes, bounding_box_format, "xyxy") + jnp.hstack([right, down] * 2)


def crop(
    boxes: Tensor, top: Any, left: Any, height: Any, width: Any, bounding_box_format: str = "xyxy"
) -> Tensor:
    """The boxes of images that were cropped, cut to what is left.

    Args:
        boxes: The boxes.
        top: The first row that is kept.
        left: The first column that is kept.
        height: The new height.
        width: The new width.
        bounding_box_format: The format of the boxes, and of the result; one in pixels.
    """
    corners = _shifted(boxes, -left, -top, bounding_box_format)
    corners = jnp.clip(corners, 0, jnp.hstack([width, height] * 2))
    return convert_format(corners, "xyxy", bounding_box_format)


def pad(
    boxes: Tensor,
    top: Any,
    left: Any,
    height: Any = None,
    width: Any = None,
    bounding_box_format: str = "xyxy",
) -> Tensor:
    """The boxes of images that were padded.

    Args:
        boxes: The boxes.
        top: The rows added above.
        left: The columns added on the left.
        height: The new height, on which boxes in pixels do not depend.
        width: The new width, likewise.
        bounding_box_format: The format of the boxes, and of the result; one in pixels.
    """
    corners = _shifted(boxes, left, top, bounding_box_format)
    return convert_format(corners, "xyxy", bounding_box_format)


def _iou(a: Tensor, b: Tensor) -> Tensor:
    sides = jnp.minimum(a[..., 2:], b[..., 2:]) - jnp.maximum(a[..., :2], b[..., :2])
    shared = jnp.maximum(sides[..., 0], 0) * jnp.maximum(sides[..., 1], 0)
    return shared / (area(a) + area(b) - shared + settings.epsilon())


def _corners(boxes: Tensor, bounding_box_format: str, image_shape: Any) -> Tensor:
    return _convert(boxes, bounding_box_format, "xyxy", image_shape)


def compute_iou(
    boxes1: Tensor,
    boxes2: Tensor,
    bounding_box_format: str,
    use_masking: bool = False,
    mask_val: float = -1,
    image_shape: Any = None,
) -> Tensor:
    """The intersection over the union of each of `boxes1` with each of `boxes2`, `(..., n, m)`.

    Args:
        boxes1: `(n, 4)` or `(batch, n, 4)`.
        boxes2: `(m, 4)` or `(batch, m, 4)`.
        bounding_box_format: The format of both.
        use_masking: Whether a box of only negative corners is padding.
        mask_val: The result for a pair with padding.
        image_shape: The images' height and width, for relative formats.

    >>> compute_iou([[0, 0, 4, 4]], [[0, 0, 4, 2], [5, 5, 6, 6]], "xyxy").tolist()
    [[0.5, 0.0]]
    """
    a, b = (_corners(boxes, bounding_box_format, image_shape) for boxes in (boxes1, boxes2))
    if {a.ndim, b.ndim} - {2, 3}:
        raise ValueError(
            f"The boxes have shapes {a.shape} and {b.shape}; use `(n, 4)` or `(batch, n, 4)`."
        )
    a, b = a[..., :, None, :], b[..., None, :, :]
    is_padding = (a.max(-1) < 0) | (b.max(-1) < 0)
    return jnp.where(is_padding, mask_val, _iou(a, b)) if use_masking else _iou(a, b)


def compute_ciou(
    boxes1: Tensor, boxes2: Tensor, bounding_box_format: str, image_shape: Any = None
) -> Tensor:
    """The complete IoU (Zheng et al., 2019) of each box with its counterpart.

    That is the IoU, less penalties for the distance of the centres and for unlike proportions.

    Args:
        boxes1: `(..., 4)`.
        boxes2: `(..., 4)`, which broadcasts against `boxes1`.
        bounding_box_format: The format of both.
        image_shape: The images' height and width, for relative formats.
    """
    a, b = (_corners(boxes, bounding_box_format, image_shape) for boxes in (boxes1, boxes2))
    tiny, iou = settings.epsilon(), _iou(a, b)
    hull = jnp.maximum(a[..., 2:], b[..., 2:]) - jnp.minimum(a[..., :2], b[..., :2])
    apart = (a[..., :2] + a[..., 2:] - b[..., :2] - b[..., 2:]) / 2
    distance = jnp.square(apart).sum(-1) / (jnp.square(hull).sum(-1) + tiny)
    slopes = [jnp.arctan((c[..., 2] - c[..., 0]) / (c[..., 3] - c[..., 1] + tiny)) for c in (a, b)]
    unlikeness = jnp.square(2 / jnp.pi * (slopes[0] - slopes[1]))
    return iou - distance - unlikeness * unlikeness / (unlikeness - iou + 1 + tiny)


def _variance(variance: Any) -> Tensor:
    values = to_tensor([1.0] * 4 if variance is None else variance, "float32")
    if values.shape[-1:] != (4,):
        raise ValueError(f"`variance` is {variance!r}; use 4 numbers.")
    return values


def encode_box_to_deltas(
    anchors: Tensor,
    boxes: Tensor,
    anchor_format: str,
    box_format: str,
    encoding_format: str = "center_yxhw",
    variance: Any = None,
    image_shape: Any = None,
) -> Tensor:
    """Each box's offset from its anchor, in anchor sizes, and the logarithm of their size ratio.

    Args:
        anchors: `(..., 4)`.
        boxes: `(..., 4)`, which broadcasts against `anchors`.
        anchor_format: The format of `anchors`.
        box_format: The format of `boxes`.
        encoding_format: The order of the result: `"center_yxhw"` or `"center_xywh"`.
        variance: 4 numbers to divide the result by.
        image_shape: The images' height and width, for relative formats.
    """
    one_of("encoding_format", encoding_format, _ENCODINGS)
    anchors = _convert(anchors, anchor_format, encoding_format, image_shape)
    boxes = _convert(boxes, box_format, encoding_format, image_shape)
    unit, size = (jnp.maximum(x[..., 2:], settings.epsilon()) for x in (anchors, boxes))
    deltas = [(boxes[..., :2] - anchors[..., :2]) / unit, jnp.log(size / unit)]
    return jnp.concatenate(deltas, -1) / _variance(variance)


def decode_deltas_to_boxes(
    anchors: Tensor,
    boxes_delta: Tensor,
    anchor_format: str,
    box_format: str,
    encoded_format: str = "center_yxhw",
    variance: Any = None,
    image_shape: Any = None,
) -> Tensor:
    """The boxes that `encode_box_to_deltas` encoded.

    Args:
        anchors: `(..., 4)`, or a dict of them, one for each level of a pyramid.
        boxes_delta: The encoded boxes, or a dict with the keys of `anchors`.
        anchor_format: The format of `anchors`.
        box_format: The format of the result.
        encoded_format: The order of `boxes_delta`: `"center_yxhw"` or `"center_xywh"`.
        variance: The 4 numbers that it was divided by.
        image_shape: The images' height and width, for relative formats.
    """
    one_of("encoded_format", encoded_format, _ENCODINGS)
    if isinstance(anchors, dict):
        options = anchor_format, box_format, encoded_format, variance, image_shape
        return {k: decode_deltas_to_boxes(x, boxes_delta[k], *options) for k, x in anchors.items()}
    anchors = _convert(anchors, anchor_format, encoded_format, image_shape)
    deltas, unit = to_tensor(boxes_delta, "float32") * _variance(variance), anchors[..., 2:]
    boxes = [anchors[..., :2] + deltas[..., :2] * unit, jnp.exp(deltas[..., 2:]) * unit]
    return _convert(jnp.concatenate(boxes, -1), encoded_format, box_format, image_shape)
