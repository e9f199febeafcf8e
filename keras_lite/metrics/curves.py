"""Metrics read off a curve over many thresholds."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.core import checks, settings
from keras_lite.core.arguments import in_range, one_of, positive_int
from keras_lite.core.types import Config, DType, Tensor
from keras_lite.losses.pairing import ratio
from keras_lite.metrics.confusion import COUNTS, Counting, checked_thresholds

__all__ = [
    "AUC",
    "PrecisionAtRecall",
    "RecallAtPrecision",
    "SensitivityAtSpecificity",
    "SpecificityAtSensitivity",
]


def _inner_thresholds(count: int) -> list[float]:
    in_range("num_thresholds", count, 2, 2**20)  # a saved config must not ask for gigabytes
    return [i / (count - 1) for i in range(1, count - 1)]


class _BestPoint(Counting):
    """The highest `_best` among the thresholds at which `_bounded` reaches a value."""

    _direction = "up"
    _best: Any
    _bounded: Any

    def __init__(
        self,
        argument: str,
        value: float,
        num_thresholds: int,
        class_id: int | None,
        name: str | None,
        dtype: DType,
    ) -> None:
        super().__init__(dtype, name)
        self.value = vars(self)[argument] = in_range(argument, value, 0, 1)
        self.num_thresholds, self.class_id = (
            positive_int("num_thresholds", num_thresholds),
            class_id,
        )
        self.thresholds = (
            [0, *_inner_thresholds(num_thresholds), 1] if num_thresholds > 1 else [0.5]
        )
        self._keep_counts(*COUNTS)

    def result(self) -> Tensor:
        return jnp.max(self._best(), where=self._bounded() >= self.value, initial=0)


class PrecisionAtRecall(_BestPoint):
    """The best `Precision` among the thresholds at which the `Recall` is high enough.

    Args:
        recall: The least recall that a threshold must reach, from 0 to 1.
    """

    _best, _bounded = Counting._precision, Counting._recall

    def __init__(
        self,
        recall: float,
        num_thresholds: int = 200,
        class_id: int | None = None,
        name: str | None = None,
        dtype: DType = None,
    ) -> None:
        super().__init__("recall", recall, num_thresholds, class_id, name, dtype)


class RecallAtPrecision(_BestPoint):
    """The best `Recall` among the thresholds at which the `Precision` is high enough.

    Args:
        precision: The least precision that a threshold must reach, from 0 to 1. If none does, the
            result is 0.
    """

    _best, _bounded = Counting._recall, Counting._precision

    def __init__(
        self,
        precision: float,
        num_thresholds: int = 200,
        class_id: int | None = None,
        name: str | None = None,
        dtype: DType = None,
    ) -> None:
        super().__init__("precision", precision, num_thresholds, class_id, name, dtype)


class SensitivityAtSpecificity(_BestPoint):
    """The best sensitivity (`Recall`) among the thresholds at which the specificity is high enough.

    The specificity is `true_negatives / (true_negatives + false_positives)`.

    Args:
        specificity: The least specificity that a threshold must reach, from 0 to 1.
    """

    _best, _bounded = Counting._recall, Counting._specificity

    def __init__(
        self,
        specificity: float,
        num_thresholds: int = 200,
        class_id: int | None = None,
        name: str | None = None,
        dtype: DType = None,
    ) -> None:
        super().__init__("specificity", specificity, num_thresholds, class_id, name, dtype)


class SpecificityAtSensitivity(_BestPoint):
    """The best specificity among the thresholds at which the sensitivity (`Recall`) is high enough.

    The specificity is `true_negatives / (true_negatives + false_positives)`.

    Args:
        sensitivity: The least sensitivity that a threshold must reach, from 0 to 1.
    """

    _best, _bounded = Counting._specificity, Counting._recall

    def __init__(
        self,
        sensitivity: float,
        num_thresholds: int = 200,
        class_id: int | None = None,
        name: str | None = None,
        dtype: DType = None,
    ) -> None:
        super().__init__("sensitivity", sensitivity, num_thresholds, class_id, name, dtype)


class AUC(Counting):
    """The area under a curve over all thresholds: how well scores rank positives above negatives.

    For the ROC curve, 1 is a perfect ranking and 0.5 is chance. Targets are 0 or 1. The curve is
    sampled at thresholds from 0 to 1, so scores with no threshold between them count as ties.

    Args:
        curve: "ROC" for recall against the rate of false positives, "PR" for precision against
            recall, or "PRGAIN" for their gains (Flach and Kull, 2015).
        summation_method: How the curve runs between two thresholds: "interpolation", or "minoring"
            or "majoring" for a lower or an upper bound.
        thresholds: A list of thresholds from 0 to 1, in place of `num_thresholds` even ones.
        multi_label: Whether each column has its own curve, and the areas are averaged. Otherwise
            all columns are pooled in one.
        num_labels: The number of columns, with `multi_label`. `None` takes it from the first batch.
        label_weights: A weight for each column: on its area with `multi_label`, and else on its
            samples.
        from_logits: Whether `y_pred` holds raw scores, to which a sigmoid is applied.
    """

    _direction = "up"
    _config_omit = ("thresholds",)

    def __init__(
        self,
        num_thresholds: int = 200,
        curve: str = "ROC",
        summation_method: str = "interpolation",
        name: str | None = None,
        dtype: DType = None,
        thresholds: Any = None,
        multi_label: bool = False,
        num_labels: int | None = None,
        label_weights: Any = None,
        from_logits: bool = False,
    ) -> None:
        super().__init__(dtype, name)
        self.curve = one_of("curve", curve.upper(), ("ROC", "PR", "PRGAIN"))
        methods = ("interpolation", "minoring", "majoring")
        self.summation_method = one_of("summation_method", summation_method.lower(), methods)
        self._given = None if thresholds is None else sorted(checked_thresholds(thresholds))
        inner = self._given
        if inner is None:
            inner = _inner_thresholds(num_thresholds)
        self.thresholds = [-settings.epsilon(), *inner, 1 + settings.epsilon()]
        self.num_thresholds = len(self.thresholds)
        self.multi_label, self.num_labels, self.from_logits = multi_label, num_labels, from_logits
        self.label_weights = None if label_weights is None else np.asarray(label_weights).tolist()
        if num_labels and not multi_label:
            raise ValueError("`num_labels` is given but `multi_label` is off; set both or neither.")
        if num_labels or not multi_label:
            self._keep_counts(*COUNTS, labels=(num_labels,) if num_labels else ())

    @property
    def _takes_probabilities(self) -> bool:
        return not self.from_logits

    def update_state(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None
    ) -> None:
        y_true, y_pred, weight = self._read(y_true, y_pred, sample_weight)
        if self.from_logits:
            y_pred = jax.nn.sigmoid(y_pred)
        y_pred, labels = jnp.clip(y_pred, 0, 1), y_pred.shape[-1] if self.multi_label else 1
        if self.multi_label:
            if not self.variables and y_pred.ndim > 1:
                self._keep_counts(*COUNTS, labels=(labels,))
            if y_pred.ndim < 2 or labels != self.true_positives.shape[1]:
                raise ValueError(
                    f"'{self.name}' got predictions of shape {y_pred.shape}; with `multi_label`, "
                    "pass (samples, labels), with the same labels each time."
                )
        elif self.label_weights is not None:
            weight = weight * jnp.asarray(self.label_weights, weight.dtype)
        self._add(y_true, y_pred, weight, labels)
        self._doubt_resolution()

    def _doubt_resolution(self) -> None:
        """Warn if both classes have been seen, and all scores lie in the bin at one end."""
        hits, alarms = self.true_positives.value, self.false_positives.value
        are_low = (hits[1] == 0) & (alarms[1] == 0)
        are_high = (hits[-2] == hits[0]) & (alarms[-2] == alarms[0])
        with checks.only_where(None, self):
            checks.doubt(
                ~((are_low | are_high) & (hits[0] > 0) & (alarms[0] > 0)),
                "has no threshold between the scores so far, so it takes them for ties; pass "
                "`thresholds` that lie among them, or a larger `num_thresholds`.",
            )

    def result(self) -> Tensor:
        if not self.variables:
            return jnp.zeros((), self.dtype)
        if self.curve == "PR" and self.summation_method == "interpolation":
            return self.interpolate_pr_auc()
        if self.curve == "ROC":
            negatives = self.false_positives + self.true_negatives
            x, y = ratio(self.false_positives.value, negatives), self._recall()
        elif self.curve == "PR":
            x, y = self._recall(), self._precision()
        else:
            x, y = self._gain(self.false_negatives.value), self._gain(self.false_positives.value)
            x = jnp.maximum(x, 0) * (self.true_positives.value != 0)
        ends: Tensor = jnp.stack([y[:-1], y[1:]])
        heights = {"minoring": ends.min, "majoring": ends.max}.get(self.summation_method, ends.mean)
        return self._total((x[:-1] - x[1:]) * heights(0))

    def _gain(self, mistakes: Tensor) -> Tensor:
        """Precision or recall gain (Flach and Kull, 2015), by the kind of `mistakes`."""
        hits = self.true_positives.value
        odds = ratio(hits + self.false_negatives.value, self.true_negatives + self.false_positives)
        return 1 - odds * ratio(mistakes, hits)

    def interpolate_pr_auc(self) -> Tensor:
        """The area under the PR curve if counts change linearly (Davis and Goadrich, 2006)."""
        hits = self.true_positives.value
        predicted = hits + self.false_positives.value
        gained = hits[:-1] - hits[1:]
        slope = ratio(gained, jnp.maximum(predicted[:-1] - predicted[1:], 0))
        growth = jnp.where(predicted[1:] > 0, ratio(predicted[:-1], predicted[1:]), 1)
        area = slope * (gained + (hits[1:] - slope * predicted[1:]) * jnp.log(growth))
        return self._total(ratio(area, (hits + self.false_negatives.value)[1:]))

    def _total(self, strips: Tensor) -> Tensor:
        areas = strips.sum(0)
        if not self.multi_label or self.label_weights is None:
            return areas.mean()
        weights = jnp.asarray(self.label_weights, areas.dtype)
        return ratio(jnp.sum(areas * weights), weights.sum())

    def _base_config(self) -> Config:
        given = {} if self._given is None else {"thresholds": self._given}
        return {**super()._base_config(), **given}
