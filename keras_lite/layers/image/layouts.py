"""Masks and boxes as users give them, to and from the one form that changes work on."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Shape, Tensor
from keras_lite.layers.image.changes import Batch, Boxes
from keras_lite.ops.image.boxes import convert_format, signed
from keras_lite.ops.image.layout import LAST, as_batch


def as_masks(
    given: Tensor, images: Tensor, data_format: str
) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """The masks of `images` as a channels-last batch, and the way back to their layout."""
    is_flat = given.ndim < images.ndim  # no channel axis
    masks, restore = as_batch(given[..., None], LAST) if is_flat else as_batch(given, data_format)
    if masks.shape[:3] != as_batch(images, data_format)[0].shape[:3]:
        raise ValueError(
            f"The segmentation masks have shape {given.shape} and the images {images.shape}; "
            "give them the same count and size."
        )
    return masks, (lambda x: restore(x)[..., 0]) if is_flat else restore


def as_boxes(given: Mapping[str, Any], box_format: str, images: Tensor, is_single: bool) -> Boxes:
    """The boxes of a channels-last batch of `images`."""
    parts = [to_tensor(given[name]) for name in ("boxes", "labels")]
    corners, labels = (x[None] if is_single else x for x in parts)
    if is_single and parts[1].shape == corners.shape[:2] != labels.shape[:2]:
        labels = parts[1]  # they came as a batch of one already
    count, height, width, _ = images.shape
    if corners.ndim != 3 or corners.shape[0] != count or corners.shape[:2] != labels.shape[:2]:
        raise ValueError(
            f"The boxes have shape {parts[0].shape} and their labels {parts[1].shape}; for each "
            "image, give `(count, 4)` boxes and `(count,)` labels."
        )
    return Boxes(convert_format(corners, box_format, "xyxy", height, width), signed(labels))


def from_boxes(batch: Batch, box_format: str, is_single: bool) -> dict[str, Tensor]:
    """The boxes of a changed batch, as the user spells them."""
    assert batch.bounding_boxes is not None
    corners, labels = (x[0] if is_single else x for x in batch.bounding_boxes)
    boxes = convert_format(corners, "xyxy", box_format, *batch.images.shape[1:3])
    return {"boxes": boxes, "labels": labels}


def padded(rows: Any, is_batch: bool, fill: int, row_shape: Shape) -> Any:
    """Lists of an image's or a batch's boxes or labels as one array. Arrays stay as they are."""
    if not isinstance(rows, list | tuple):
        return rows
    parts = [np.asarray(part) for part in (rows if is_batch else [rows])]
    sample = max(parts, key=len)
    shape = (len(parts), len(sample), *(sample.shape[1:] or row_shape))
    dense = np.full(shape, fill, np.result_type("int32", *(p for p in parts if p.size)))
    for target, part in zip(dense, parts):
        target[: len(part)] = part.reshape(len(part), *shape[2:])
    return dense if is_batch else dense[0]
