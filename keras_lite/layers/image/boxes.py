"""The layer that gives every image the same number of boxes."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from keras_lite.core.arguments import positive_int
from keras_lite.core.types import Shape, Tensor
from keras_lite.layers.image.base import ImageLayer
from keras_lite.layers.image.changes import Change, Draws
from keras_lite.ops.image.boxes import signed


class MaxNumBoundingBoxes(ImageLayer):
    """Cuts or pads each image's boxes and their labels to one count, also in inference.

    Args:
        max_number: The count. Boxes beyond it are dropped.
        fill_value: The coordinates and the label of the boxes that are added.
    """

    _always = _moves_boxes = True

    def __init__(self, max_number: int, fill_value: int = -1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.max_number = positive_int("max_number", max_number, 2**20)
        self.fill_value = fill_value

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        return lambda batch: batch

    def _box_padding(self) -> int:
        return self.fill_value

    def _changed(self, given: dict[str, Any], drawn: Draws) -> dict[str, Any]:
        if (boxes := given.get("bounding_boxes")) is None:
            return {"images": given["images"]}
        axis = boxes["boxes"].ndim - 2

        def fitted(x: Tensor) -> Tensor:
            x = jnp.asarray(x)[*[slice(None)] * axis, : self.max_number]
            pads = [(0, self.max_number - n if i == axis else 0) for i, n in enumerate(x.shape)]
            return jnp.pad(signed(x), pads, constant_values=self.fill_value)

        return {
            "images": given["images"],
            "bounding_boxes": {n: fitted(x) for n, x in boxes.items()},
        }
