"""Augmentations that replace parts of images, or mix them with others of their batch."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from keras_lite import random
from keras_lite.core import checks
from keras_lite.core.arguments import in_range
from keras_lite.core.types import Shape, Tensor
from keras_lite.layers.image.base import RandomImageLayer, chosen, draw, factor_range, per_image
from keras_lite.layers.image.changes import Batch, Boxes, Change, joined, move, recolor, showing
from keras_lite.layers.image.color import FactorLayer, blend
from keras_lite.ops.image import boxes as box_ops


def _random_windows(
    shape: Shape, height: Tensor, width: Tensor, seed: Any
) -> tuple[Tensor, Tensor]:
    """A window for each image, whose sides are the given fractions of the image's.

    Gives which pixels are inside, and its corners as `(batch, 1, 4)`.
    """
    inside, starts, ends = True, [], []
    for axis, fraction in ((2, width), (1, height)):
        side = fraction.reshape(-1, 1, 1, 1) * shape[axis]
        start = per_image(shape, (0, 1), seed) * (jnp.asarray(shape[axis]) - side)
        position = jnp.indices(shape, sparse=True)[axis]
        inside &= (position >= start) & (position < start + side)
        starts.append(start)
        ends.append(start + side)
    return inside, jnp.ceil(jnp.concatenate(starts + ends, -1))[:, 0]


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

    def _plan(self, shape: Shape, seed: Any) -> Change:
        order = random.shuffle(jnp.arange(shape[0]), seed=seed)
        share = random.beta(shape[:1], self.alpha, self.alpha, "float32", seed)

        def mix(batch: Batch) -> Batch:
            boxes = batch.bounding_boxes
            return Batch(
                _mixed(batch.images, order, share),
                _mixed(batch.segmentation_masks, order, share),
                _mixed(_mixable(batch.labels), order, share),
                boxes and joined(boxes, boxes.of(order)),
            )

        return showing(mix, mix_weight=share, permutation_order=order)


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

    def _plan(self, shape: Shape, seed: Any) -> Change:
        alpha = jnp.maximum(draw((), self.factor, seed), 1e-6)  # Beta(0, 0) is undefined
        share = random.beta(shape[:1], alpha, alpha, "float32", seed)
        side = jnp.sqrt(1 - share)
        inside, window = _random_windows(shape, side, side, seed)
        order = random.shuffle(jnp.arange(shape[0]), seed=seed)
        paste = move(lambda x, _: jnp.where(inside, x[order], x), None)

        def pasted(boxes: Boxes) -> Boxes:
            is_hidden = (boxes.within(window).corners == boxes.corners).all(-1)
            own = boxes._replace(labels=box_ops.dropped(boxes.labels, is_hidden))
            return joined(own, boxes.of(order).within(window))

        def mix(batch: Batch) -> Batch:
            return paste(batch)._replace(
                labels=_mixed(_mixable(batch.labels), order, share),
                bounding_boxes=batch.bounding_boxes and pasted(batch.bounding_boxes),
            )

        return showing(mix, mix_weight=share, permutation_order=order)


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

    def _plan(self, shape: Shape, seed: Any) -> Change:
        count, height, width = shape[:3]
        others = random.randint((count, 3), 0, count, seed=seed)
        sources = jnp.column_stack([jnp.arange(count), others])
        left, top = (
            jnp.round(per_image(shape, self.offset, seed)[..., 0] * side).astype(jnp.int32)
            for side in (width, height)
        )
        item, row, column = jnp.indices(shape[:3], sparse=True)
        corner = 2 * (row >= top) + (column >= left)
        where = sources[item, corner], (row - top) % height, (column - left) % width
        paste = move(lambda x, _: x[where], None)

        def mixed(labels: Tensor) -> Tensor:
            shares = [(corner == i).mean((1, 2)) for i in range(4)]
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

    def _plan(self, shape: Shape, seed: Any) -> Change:
        width, height = jnp.sqrt(draw((shape[0], 2), self.scale, seed)).T
        where = _random_windows(shape, height, width, seed)[0] & chosen(shape, self.factor, seed)
        fill = self._noise(shape, seed) if self.fill_value is None else jnp.asarray(self.fill_value)
        return recolor(lambda x: jnp.where(where, self._clip(fill), x))

    def _noise(self, shape: Shape, seed: Any) -> Tensor:
        # Drawn in the input's layout, which gives the same numbers as Keras.
        axes = (0, 1, 2, 3) if self.data_format == "channels_last" else (0, 3, 1, 2)
        noise = random.normal([shape[axis] for axis in axes], 0, 1, "float32", seed)
        return jnp.moveaxis(noise, range(4), axes) * self.value_range[1]
