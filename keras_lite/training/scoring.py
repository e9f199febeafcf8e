"""Giving a metric a model's output in the form that it takes, which the output's loss reveals."""

from __future__ import annotations

from typing import Any

from keras_lite import metrics, ops
from keras_lite.core import logits, masks, traits
from keras_lite.core.logging import warn_once
from keras_lite.core.state import Effects
from keras_lite.core.traits import Trait
from keras_lite.core.types import Tensor
from keras_lite.losses import pairing
from keras_lite.losses.activation_check import formula_of, takes_logits
from keras_lite.metrics.accuracy import LabelAccuracy
from keras_lite.ops.nn.arguments import widened


def is_accuracy(given: Any) -> bool:
    """Whether `given` is the name whose meaning depends on the data."""
    return isinstance(given, str) and given.lower() in ("accuracy", "acc")


def accuracy_for(y: Any, y_pred: Any, loss: Any) -> type[metrics.Metric]:
    """The class that "accuracy" stands for."""
    if len(y_pred.shape) < 2 or y_pred.shape[-1] == 1:
        return metrics.BinaryAccuracy
    if len(y.shape) < len(y_pred.shape) or y.shape[-1] == 1:
        return metrics.SparseCategoricalAccuracy
    return LabelAccuracy if formula_of(loss).startswith("binary_") else metrics.CategoricalAccuracy


def update(metric: metrics.Metric, y: Any, y_pred: Any, weight: Tensor | None, loss: Any) -> None:
    """Update `metric` with one output, leaving out the steps that its `loss` does."""
    if traits.method_has(metric, "update_state", Trait.CONVENTIONAL):
        y_pred = _without_ignored(metric, y, _as_probabilities(metric, y_pred, loss), loss)
    elif (mask := masks.get_mask(y_pred)) is not None and _takes(metric, y, y_pred, weight, mask):
        return
    metric.update_state(y, y_pred, **({} if weight is None else {"sample_weight": weight}))


def _as_probabilities(metric: metrics.Metric, y_pred: Any, loss: Any) -> Any:
    are_logits = formula_of(loss) and takes_logits(loss) and logits.get(y_pred) is None
    if not (are_logits and metric._takes_probabilities):
        return y_pred
    x, is_binary = widened(y_pred), formula_of(loss).startswith("binary_")
    found = ops.sigmoid(x) if is_binary else ops.softmax(x, getattr(loss, "axis", -1))
    return masks.set_mask(found, masks.get_mask(y_pred))


def _without_ignored(metric: metrics.Metric, y: Any, y_pred: Any, loss: Any) -> Any:
    ignored = getattr(loss, "ignore_class", None)
    is_sparse = all(formula_of(x).startswith("sparse_") for x in (metric, loss))
    if ignored is None or not is_sparse:
        return y_pred
    labels = pairing.class_numbers(ops.cast(y, "int32"), y_pred, loss.axis)
    return masks.with_mask(y_pred, pairing.combined(labels != ignored, masks.get_mask(y_pred)))


def _takes(metric: metrics.Metric, y: Any, y_pred: Any, weight: Any, mask: Tensor) -> bool:
    """Update a metric of the user's, with the mask among its weights; False if it cannot be."""
    effects, weight = Effects(), pairing.combined(weight, mask)
    try:
        _, changes = effects.capture(lambda: metric.update_state(y, y_pred, sample_weight=weight))
    except (TypeError, ValueError):  # any other cause is raised again by the plain update
        warn_once(
            metric,
            f"'{metric.name}' counts masked steps too; make its `update_state` take a "
            "`sample_weight` with one weight for each step.",
        )
        return False
    effects.commit(changes)
    return True
