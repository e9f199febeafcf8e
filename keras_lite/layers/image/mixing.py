"""Augmentations that replace parts of images, or mix them with others of their batch."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from keras_lite import random
from keras_lite.core import checks
from keras_lite.core.arguments import in_range
from keras_lite.core.types import Shape, Tensor
from keras_lite.layers.image.base import RandomImageLayer, chosen, draw, factor_range, per_image
from keras_lite.layers.image.changes import (
    Batch,
    Boxes,
    Change,
    Draws,
    each,
    joined,
    move,
    read,
    recolor,
)
from keras_lite.layers.image.color import FactorLayer, blend
from keras_lite.ops.image import boxes as box_ops
from keras_lite.ops.image.layout import LAST, as_batch


def _random_windows(shape: Shape, height: Tensor, width: Tensor, seed: Any) -> Tensor:
    """Which pixels lie in a window whose sides are the given fractions of each image's."""
    inside: Tensor = True
    for axis, fraction in ((2, width), (1, height)):
        side = fraction.reshape(-1, 1, 1, 1) * shape[axis]
        start = per_image(shape, (0, 1), seed) * (jnp.asarray(shape[axis]) - side)
        position = jnp.indices(shape, sparse=True)[axis]
        inside &= (position >= start) & (position < start + side)
    return inside


def _corners(inside: Tensor) -> Tensor:
    """Those of such windows, as `(batch, 1, 4)`."""
    starts = jnp.concatenate([inside.any(1).argmax(1), inside.any(2).argmax(1)], -1)
    sides = jnp.concatenate([inside.any(1).sum(1), inside.any(2).sum(1)], -1)
    return jnp.concatenate([starts, starts + sides], -1)[:, None]


def _laid_out(x: Tensor, data_format: str) -> Tensor:
    """A channels-last draw in the layout of the layer's images."""
    return x if data_format == LAST else jnp.moveaxis(x, -1, 1)


def _mixed(x: Tensor, order: Tensor, own_share: Tensor) -> Tensor:
    if x is None:
        return None
    mixture = blend(x[order] * 1.0, x, own_share.reshape(-1, *[1] * (x.ndim - 1)))
    return mixture.astype(jnp.result_type(x, float))


def _mixable(labels: Tensor) -> Tensor:
    if labels is not None and jnp.issubdtype(labels.dtype, jnp.integer):
        message = "The label {value} is a class id, and ids cannot be mixed; use one-hot labels."
        checks.require_indices(labels, 2, message)
    return labels


class MixUp(RandomImageLayer):
    """In training, blends each image with another of its batch, and their labels likewise.

    Call it on `{"images": images, "labels": labels}`, with one-hot labels.

    Args:
        alpha: The shares are drawn from `Beta(alpha, alpha)`. Near 0 one image mostly prevails, and
            at 1 all shares are equally likely.
    """

    _changes_labels = _moves_boxes = True

    def __init__(
        self,
        alpha: float = 0.2,
        data_format: str | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self.alpha = in_range("alpha", alpha, 1e-30)

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        order = random.shuffle(jnp.arange(shape[0]), seed=seed)
        share = random.beta(shape[:1], self.alpha, self.alpha, "float32", seed)
        return {"mix_weight": share, "permutation_order": order}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        order, share = read(drawn, "permutation_order"), read(drawn, "mix_weight")

        def mix(batch: Batch) -> Batch:
            boxes = batch.bounding_boxes
            return Batch(
                _mixed(batch.images, order, share),
                _mixed(batch.segmentation_masks, order, share),
                _mixed(_mixable(batch.labels), order, share),
                boxes and joined(boxes, boxes.of(order)),
            )

        return mix


class CutMix(RandomImageLayer):
    """In training, pastes a box from another image into each, and mixes their labels by its area.

    Call it on `{"images": images, "labels": labels}`, with one-hot labels.

    Args:
        factor: The area that stays is drawn from `Beta(a, a)`, for an `a` from this range within 0
            to 1. A number `f` means `(0, f)`.
    """

    _changes_labels = _moves_boxes = True

    def __init__(
        self,
        factor: Any = 1.0,
        seed: int | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self.factor = factor_range("factor", factor)

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        alpha = jnp.maximum(draw((), self.factor, seed), 1e-6)  # Beta(0, 0) is undefined
        share = random.beta(shape[:1], alpha, alpha, "float32", seed)
        side = jnp.sqrt(1 - share)
        inside = _laid_out(_random_windows(shape, side, side, seed), self.data_format)
        order = random.shuffle(jnp.arange(shape[0]), seed=seed)
        return {"batch_masks": inside, "mix_weight": share, "permutation_order": order}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        order, share = read(drawn, "permutation_order"), read(drawn, "mix_weight")
        inside = as_batch(read(drawn, "batch_masks"), self.data_format)[0]
        paste = move(lambda x, _: jnp.where(inside, x[order], x), None)

        def pasted(boxes: Boxes) -> Boxes:
            window = _corners(inside[..., :1])
            is_hidden = (boxes.within(window).corners == boxes.corners).all(-1)
            own = boxes._replace(labels=box_ops.dropped(boxes.labels, is_hidden))
            return joined(own, boxes.of(order).within(window))

        def mix(batch: Batch) -> Batch:
            return paste(batch)._replace(
                labels=_mixed(_mixable(batch.labels), order, share),
                bounding_boxes=batch.bounding_boxes and pasted(batch.bounding_boxes),
            )

        return mix


class Mosaic(RandomImageLayer):
    """In training, makes each image of four that meet at a point, and mixes their labels by area.

    Labels must be one-hot.

    Args:
        offset: The range of the point's place, in fractions of each side. A number `f` means
            `(0, f)`.
    """

    _changes_labels = _moves_boxes = True
    _config_omit = ("bounding_box_format",)

    def __init__(
        self,
        offset: Any = (0.25, 0.75),
        seed: int | None = None,
        bounding_box_format: Any = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, bounding_box_format=bounding_box_format, **kwargs)
        self.offset = factor_range("offset", offset)

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        count = shape[0]
        others = random.randint((count, 3), 0, count, seed=seed)
        size = jnp.array([shape[2], shape[1]])
        centers = jnp.stack([draw((count,), self.offset, seed) for _ in "xy"], 1)
        return {
            "permutation_order": jnp.column_stack([jnp.arange(count), others]),
            "mosaic_centers": jnp.round(centers * size) / size,
        }

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        _, height, width, _ = shape
        sources, centers = read(drawn, "permutation_order"), read(drawn, "mosaic_centers")
        left, top = jnp.round(centers * jnp.array([width, height])).astype(int).T[..., None, None]
        item, row, column = jnp.indices(shape[:3], sparse=True)
        corner = 2 * (row >= top) + (column >= left)
        where = sources[item, corner], (row - top) % height, (column - left) % width
        paste = move(lambda x, _: x[where], None)

        def mixed(labels: Tensor) -> Tensor:
            across, down = centers.T
            shares = [x * y for y in (down, 1 - down) for x in (across, 1 - across)]
            pieces = _mixable(labels)[sources].astype(jnp.result_type(labels, float))
            return jnp.einsum("cb,bc...->b...", jnp.stack(shares).astype(pieces.dtype), pieces)

        def quarter(boxes: Boxes, i: int) -> Boxes:
            """The boxes of source `i`, whose far corner or near one lies at the meeting point."""
            size, is_after = jnp.array([width, height]), jnp.array([i % 2, i // 2])
            start = jnp.concatenate([left, top], -1) - size * (1 - is_after)
            corners, labels = boxes.of(sources[:, i])
            return Boxes(corners + jnp.tile(start, 2), labels).within([0, 0, width, height])

        def mix(batch: Batch) -> Batch:
            boxes = batch.bounding_boxes
            if boxes is not None:
                boxes = boxes.within([0, 0, width, height])
                boxes = joined(*(quarter(boxes, i) for i in range(4)))
            labels = None if batch.labels is None else mixed(batch.labels)
            return paste(batch)._replace(labels=labels, bounding_boxes=boxes)

        return mix


class RandomErasing(FactorLayer):
    """In training, covers a random box in some images.

    Args:
        scale: The range of the box's area, in fractions of the image's.
        fill_value: What covers it: a number, one for each channel, or `None` for clipped normal
            noise.
    """

    def __init__(
        self,
        factor: Any = 1.0,
        scale: Any = (0.02, 0.33),
        fill_value: Any = None,
        value_range: Any = (0, 255),
        seed: int | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(factor, value_range, data_format, seed, **kwargs)
        self.scale, self.fill_value = factor_range("scale", scale), fill_value
        self._scales_by_range = fill_value is None

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        width, height = jnp.sqrt(draw((shape[0], 2), self.scale, seed)).T
        inside = _laid_out(_random_windows(shape, height, width, seed), self.data_format)
        return {
            "batch_masks": inside,
            "apply_erasing": chosen(shape, self.factor, seed),
            "fill_value": self._clip(self._fill(shape, seed)),
        }

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        inside = as_batch(read(drawn, "batch_masks"), self.data_format)[0]
        fill = read(drawn, "fill_value")
        fill = as_batch(fill, self.data_format)[0] if fill.ndim > 2 else fill
        return recolor(lambda x: jnp.where(inside & each(drawn, "apply_erasing"), fill, x))

    def _fill(self, shape: Shape, seed: Any) -> Tensor:
        if self.fill_value is not None:
            return jnp.asarray(self.fill_value)
        sides = shape if self.data_format == LAST else (shape[0], shape[3], *shape[1:3])
        return random.normal(sides, 0, 1, "float32", seed) * self.value_range[1]
