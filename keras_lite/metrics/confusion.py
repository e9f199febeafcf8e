"""Counts of right and wrong yes-or-no decisions at thresholds, and their ratios."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.core import checks
from keras_lite.core.arguments import in_range, positive_int
from keras_lite.core.types import Config, DType, Tensor
from keras_lite.losses.pairing import ratio
from keras_lite.metrics import inputs
from keras_lite.metrics.metric import Metric

__all__ = [
    "FalseNegatives",
    "FalsePositives",
    "Precision",
    "Recall",
    "TrueNegatives",
    "TruePositives",
]

# For each count: whether it is of positive targets, and whether of scores above the threshold.
COUNTS = {
    "true_positives": (True, True),
    "false_positives": (False, True),
    "true_negatives": (False, False),
    "false_negatives": (True, False),
}


def count(y_true: Tensor, y_pred: Tensor, weight: Tensor, thresholds: Any) -> dict[str, Tensor]:
    """The four counts, as (thresholds, labels), of arrays that are (samples, labels).

    A histogram of the scores makes the work almost independent of the number of thresholds.
    """
    order = np.argsort(thresholds)
    edges, labels = jnp.asarray(np.asarray(thresholds)[order], y_pred.dtype), y_pred.shape[1]
    method = "compare_all" if len(order) < 8 else "scan_unrolled"
    passed = jnp.where(jnp.isnan(y_pred), 0, jnp.searchsorted(edges, y_pred, method=method))
    cells = (y_true != 0).astype("int32"), passed, np.arange(labels)
    bins = inputs.tally((2, len(order) + 1, labels), cells, weight)
    sides = jax.lax.cumsum(bins[:, :-1], 1), jax.lax.cumsum(bins[:, 1:], 1, reverse=True)
    return {
        name: sides[is_above][int(is_positive), np.argsort(order)]
        for name, (is_positive, is_above) in COUNTS.items()
    }


def checked_thresholds(thresholds: Any) -> list[float]:
    """One threshold or several, as a list."""
    return [in_range("thresholds", t, 0, 1) for t in np.ravel(thresholds).tolist()]


class Counting(Metric):
    """Keeps some of the four counts, as attributes of those names, for each of `thresholds`.

    Args:
        thresholds: The score, from 0 to 1, above which a prediction is a yes; by default 0.5. A
            list gives a result for each.
        top_k: Only each sample's `top_k` highest scores can be a yes. Without `thresholds`, all of
            those are.
        class_id: The one column of the last axis to score. `None` pools all columns.
        num_thresholds: How many thresholds are spread evenly from 0 to 1. More give a finer result.
    """

    thresholds: list[float]
    true_positives: Any
    false_positives: Any
    true_negatives: Any
    false_negatives: Any
    top_k: int | None = None
    class_id: int | None = None

    def _keep_counts(self, *names: str, labels: tuple[int, ...] = ()) -> None:
        for name in names:
            setattr(self, name, self._counter(name, (len(self.thresholds), *labels)))

    @property
    def _takes_probabilities(self) -> bool:
        return any(0 < threshold < 1 for threshold in self.thresholds)

    def _read(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        arrays = inputs.elementwise(y_true, y_pred, sample_weight, self._state_dtype)
        with checks.only_where(arrays[2] != 0, self):
            inputs.expect_yes_or_no(arrays[0])
            if getattr(self, "from_logits", False):
                inputs.expect_logits(y_pred)
            elif self._takes_probabilities:
                inputs.expect_probabilities(arrays[1])
        return arrays

    def _add(self, y_true: Tensor, y_pred: Tensor, weight: Tensor, labels: int = 1) -> None:
        y_true, y_pred, weight = (x.reshape(-1, labels) for x in (y_true, y_pred, weight))
        counts = count(y_true, y_pred, weight, self.thresholds)
        for name in COUNTS:
            if (variable := getattr(self, name, None)) is not None:
                variable.assign_add(counts[name].reshape(variable.shape))

    def update_state(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None
    ) -> None:
        y_true, y_pred, weight = self._read(y_true, y_pred, sample_weight)
        if self.top_k is not None:
            best = jax.lax.top_k(y_pred, self.top_k)[1]
            is_best = jax.nn.one_hot(best, y_pred.shape[-1], dtype=bool).any(-2)
            y_pred = jnp.where(is_best, y_pred, -jnp.inf)
        if self.class_id is not None:
            if y_pred.ndim < 2 or not -y_pred.shape[-1] <= self.class_id < y_pred.shape[-1]:
                raise ValueError(
                    f"Predictions of shape {y_pred.shape} have no class {self.class_id}; "
                    "`class_id` must be an index into their last axis, after the batch."
                )
            y_true, y_pred, weight = (x[..., self.class_id] for x in (y_true, y_pred, weight))
        self._add(y_true, y_pred, weight)

    def _precision(self) -> Tensor:
        return ratio(self.true_positives.value, self.true_positives + self.false_positives)

    def _recall(self) -> Tensor:
        return ratio(self.true_positives.value, self.true_positives + self.false_negatives)

    def _specificity(self) -> Tensor:
        return ratio(self.true_negatives.value, self.true_negatives + self.false_positives)


class _AtThresholds(Counting):
    _counts: tuple[str, ...]

    def __init__(
        self, thresholds: Any = None, name: str | None = None, dtype: DType = None
    ) -> None:
        super().__init__(dtype, name)
        self.init_thresholds = thresholds
        default = 0.5 if self.top_k is None else -1e10
        self.thresholds = [default] if thresholds is None else checked_thresholds(thresholds)
        self._keep_counts(*self._counts)

    def _per_threshold(self) -> Tensor:
        return self.variables[0].value

    def result(self) -> Tensor:
        values = self._per_threshold()
        return values[0] if len(self.thresholds) == 1 else values

    def _base_config(self) -> Config:
        return {**super()._base_config(), "thresholds": self.init_thresholds}


class TruePositives(_AtThresholds):
    """The number, or the weight, of hits: `sum((y_true == 1) & (y_pred > threshold))`."""

    _counts = ("true_positives",)


class FalsePositives(_AtThresholds):
    """The number, or the weight, of false alarms: `sum((y_true == 0) & (y_pred > threshold))`."""

    _counts = ("false_positives",)


class TrueNegatives(_AtThresholds):
    """The number, or the weight, of right noes: `sum((y_true == 0) & (y_pred <= threshold))`."""

    _counts = ("true_negatives",)


class FalseNegatives(_AtThresholds):
    """The number, or the weight, of misses: `sum((y_true == 1) & (y_pred <= threshold))`."""

    _counts = ("false_negatives",)


class _Share(_AtThresholds):
    _direction = "up"

    def __init__(
        self,
        thresholds: Any = None,
        top_k: int | None = None,
        class_id: int | None = None,
        name: str | None = None,
        dtype: DType = None,
    ) -> None:
        self.top_k = None if top_k is None else positive_int("top_k", top_k)
        self.class_id = class_id
        super().__init__(thresholds, name, dtype)


class Precision(_Share):
    """The share of predicted positives that are right.

    It is `true_positives / (true_positives + false_positives)`, or 0 if there are none. Targets are
    0 or 1, and predictions are probabilities of the same shape.
    """

    _counts = ("true_positives", "false_positives")
    _per_threshold = Counting._precision


class Recall(_Share):
    """The share of the real positives that are found.

    It is `true_positives / (true_positives + false_negatives)`, or 0 if there are none. Targets are
    0 or 1, and predictions are probabilities of the same shape.
    """

    _counts = ("true_positives", "false_negatives")
    _per_threshold = Counting._recall
