"""A drawn change of a batch of images, and of the masks, labels and boxes that go with them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp

from keras_lite.core.types import Shape, Tensor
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


def showing(change: Change, **draws: Tensor) -> Change:
    """`change`, with the numbers that were drawn for it, under Keras's names for them."""
    vars(change)["draws"] = draws
    return change


class Transformation(Mapping[str, Any]):
    """What `get_random_transformation` gives: a change for a batch of `shape`, and its draws.

    It is read-only, since the change has used the draws already.
    """

    def __init__(self, change: Change | None, shape: Shape) -> None:
        self.change, self.shape = change, shape
        self._draws: dict[str, Any] = {"input_shape": shape, **getattr(change, "draws", {})}

    def __getitem__(self, name: str) -> Any:
        if name not in self._draws:
            raise KeyError(f"This layer shows no draw '{name}'; it has {list(self._draws)}.")
        return self._draws[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._draws)

    def __len__(self) -> int:
        return len(self._draws)

    def __bool__(self) -> bool:
        return self.change is not None
