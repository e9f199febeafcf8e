"""The ops of `tf.image` that pick among boxes, which are `[y1, x1, y2, x2]`."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.compat.tensorflow._op import Own, defined, known, op, static
from keras_lite.core.types import Tensor


@op
def non_max_suppression(
    boxes: Own,
    scores: Own,
    max_output_size: Any,
    iou_threshold: float = 0.5,
    score_threshold: float = -np.inf,
) -> Tensor:
    """The indices of the best boxes, leaving out those that overlap a better one too much."""
    boxes, scores = known(boxes, scores)
    low, high = np.sort(boxes.reshape(-1, 2, 2), 1).swapaxes(0, 1)
    areas, order = (high - low).prod(-1), np.argsort(-scores, kind="stable")
    order, most = order[scores[order] > static(score_threshold)], static(max_output_size)
    kept: list[int] = []
    while len(order) and len(kept) < most:
        best, order = order[0], order[1:]
        kept.append(best)
        sides = np.minimum(high[best], high[order]) - np.maximum(low[best], low[order])
        shared = sides.clip(0).prod(-1)
        order = order[shared <= static(iou_threshold) * (areas[best] + areas[order] - shared)]
    return np.array(kept, "int32")


class _Detections(NamedTuple):
    nmsed_boxes: Tensor
    nmsed_scores: Tensor
    nmsed_classes: Tensor
    valid_detections: Tensor


def _survivors(boxes: Tensor, scores: Tensor, most: int, overlap: Any) -> tuple[Tensor, Tensor]:
    """`most` boxes and scores, best first. A score of minus infinity marks what is no box."""
    low, high = jnp.minimum(boxes[:, :2], boxes[:, 2:]), jnp.maximum(boxes[:, :2], boxes[:, 2:])
    areas = (high - low).prod(-1)

    def pick(left: Tensor, _: None) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        best = left.argmax()
        shared = (jnp.minimum(high[best], high) - jnp.maximum(low[best], low)).clip(0).prod(-1)
        is_covered = shared > overlap * (areas[best] + areas - shared)
        rest = jnp.where(is_covered, -jnp.inf, left).at[best].set(-jnp.inf)
        return rest, (boxes[best], left[best])

    return jax.lax.scan(pick, scores, length=most)[1]


@op(host=False)
def combined_non_max_suppression(
    boxes: Own,
    scores: Own,
    max_output_size_per_class: Any,
    max_total_size: Any,
    iou_threshold: float = 0.5,
    score_threshold: float = -np.inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
) -> Any:
    """Each image's best boxes, suppressed within each class and padded with zeros.

    `scores` is `(batch, boxes, classes)`, and `boxes` is `(batch, boxes, 1 or classes, 4)`.
    """
    if scores.ndim != 3 or boxes.shape not in ((*scores.shape, 4), (*scores.shape[:2], 1, 4)):
        raise ValueError(
            f"Boxes of shape {boxes.shape} do not fit scores of shape {scores.shape}; give "
            "(batch, boxes, 1 or classes, 4) and (batch, boxes, classes)."
        )
    each, total = static(max_output_size_per_class), static(max_total_size)
    total = min(total, each * scores.shape[2]) if pad_per_class else total

    def of_image(boxes: Tensor, scores: Tensor) -> _Detections:
        by_class = jax.vmap(lambda b, s: _survivors(b, s, each, iou_threshold), 1)
        boxes, scores = by_class(boxes, jnp.where(scores > score_threshold, scores, -jnp.inf))
        scores, at = jax.lax.top_k(
            jnp.pad(scores.ravel(), (0, total), constant_values=-jnp.inf), total
        )
        is_box, boxes = scores > -jnp.inf, boxes.reshape(-1, 4)[at]
        return _Detections(
            jnp.where(is_box[:, None], boxes.clip(0, 1) if clip_boxes else boxes, 0),
            jnp.where(is_box, scores, 0),
            jnp.where(is_box, at // each, 0).astype(scores.dtype),
            is_box.sum(dtype="int32"),
        )

    return jax.vmap(of_image)(jnp.broadcast_to(boxes, (*scores.shape, 4)), scores)


__all__ = defined(globals())
