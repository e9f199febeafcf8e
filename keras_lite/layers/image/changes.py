"""A drawn change of a batch of images, and of the masks, labels and boxes that go with them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp

from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Tensor
from keras_lite.ops.image import boxes as box_ops
from keras_lite.ops.image.boxes import PointMap


class Boxes(NamedTuple):
    """`(batch, count, 4)` corners in pixels, as "xyxy", and a label for each; -1 marks padding."""

    corners: Tensor
    labels: Tensor

    def within(self, window: Tensor) -> Boxes:
        """The parts inside an "xyxy" window."""
        return Boxes(*box_ops.clipped(self.corners, self.labels, window))

    def of(self, images: Tensor) -> Boxes:
        """Those of the images at these places in the batch."""
        return Boxes(self.corners[images], self.labels[images])


def joined(*parts: Boxes) -> Boxes:
    """For each image, its boxes in all of `parts`."""
    return Boxes(*(jnp.concatenate(arrays, 1) for arrays in zip(*parts)))


class Batch(NamedTuple):
    """Channels-last images, and what may have to change with them."""

    images: Tensor
    segmentation_masks: Tensor = None
    labels: Tensor = None
    bounding_boxes: Boxes | None = None


Change = Callable[[Batch], Batch]
#: The random numbers behind a change, under Keras's names. Users may edit them or write their own.
Draws = Mapping[str, Any]


def recolor(change: Callable[[Tensor], Tensor]) -> Change:
    """A change of the images alone."""
    return lambda batch: batch._replace(images=change(batch.images))


def move(
    change: Callable[[Tensor, str], Tensor], points: PointMap | None, interpolation: str = "nearest"
) -> Change:
    """`change(pixels, interpolation)` for the images and their masks, whose ids never blend.

    `points` says where that takes a place, with the top left pixel reaching from 0 to 1. Boxes
    follow it, unless it is `None`.
    """

    def apply(batch: Batch) -> Batch:
        images = change(batch.images, interpolation)
        masks, boxes = batch.segmentation_masks, batch.bounding_boxes
        if boxes is not None and points is not None:
            boxes = boxes._replace(corners=box_ops.around(boxes.corners, points))
            boxes = boxes.within([0, 0, images.shape[2], images.shape[1]])
        return Batch(
            images, masks if masks is None else change(masks, "nearest"), batch.labels, boxes
        )

    return apply


def entry(drawn: Draws, name: str) -> Any:
    """What was drawn under `name`."""
    if not isinstance(drawn, Mapping) or name not in drawn:
        raise ValueError(
            f"The transformation has no '{name}'; pass a dict with the keys that the layer's "
            "`get_random_transformation` gives."
        )
    return drawn[name]


def read(drawn: Draws, name: str) -> Tensor:
    """The same, as an array."""
    return to_tensor(entry(drawn, name))


def each(drawn: Draws, name: str) -> Tensor:
    """A draw with one number for each image, shaped to broadcast against their batch."""
    return read(drawn, name).reshape(-1, 1, 1, 1)


class Undrawn(dict[str, Any]):
    """The transformation outside training. It holds only sizes, and counts as false."""

    def __bool__(self) -> bool:
        return False
