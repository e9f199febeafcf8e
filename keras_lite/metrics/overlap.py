"""Scores per class of how well predictions and targets overlap: F-scores and IoU."""

from __future__ import annotations

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from keras_lite.core import checks, masks
from keras_lite.core.arguments import in_range, one_of, positive_int
from keras_lite.core.logging import warn
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Axis, DType, Tensor
from keras_lite.losses import pairing
from keras_lite.losses.crossentropy import require_classes
from keras_lite.metrics import inputs
from keras_lite.metrics.metric import Metric

__all__ = ["BinaryIoU", "F1Score", "FBetaScore", "IoU", "MeanIoU", "OneHotIoU", "OneHotMeanIoU"]


class FBetaScore(Metric):
    """The harmonic mean of precision and recall, with recall counting `beta` times as much.

    It is `(1 + beta**2) * precision * recall / (beta**2 * precision + recall)`. Targets, of 0 and
    1, and predictions both have a column per class.

    Args:
        average: `None` gives a score per class. "macro" is their mean, and "weighted" their mean by
            each class's number of true samples. "micro" pools the counts of all classes first.
        beta: Above 1 it favours recall, and below 1 precision.
        threshold: The score above which a class is predicted. With `None`, each sample predicts the
            class with its highest score, so set it for one column or for several labels per row.
    """

    _direction = "up"

    def __init__(
        self,
        average: str | None = None,
        beta: float = 1.0,
        threshold: float | None = None,
        name: str = "fbeta_score",
        dtype: DType = None,
    ) -> None:
        super().__init__(dtype, name)
        self.average = one_of("average", average, (None, "micro", "macro", "weighted"))
        self.beta = in_range("beta", beta, 0)
        if beta == 0:
            warn("`beta` is 0, so the score ignores recall; use `Precision`, or a larger beta.")
        self.threshold = None if threshold is None else in_range("threshold", threshold, 0, 1)

    @property
    def _takes_probabilities(self) -> bool:
        return self.threshold is not None and 0 < self.threshold < 1

    def _chosen(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        if self._takes_probabilities:
            inputs.expect_probabilities(y_pred)
        if self.threshold is not None:
            return y_pred > self.threshold
        if y_pred.shape[-1] == 1:
            checks.doubt(False, "takes every score of one column as a yes; set `threshold`.")
        else:
            checks.doubt(
                (y_true > 0.5).sum(-1, keepdims=True).repeat(y_true.shape[-1], -1) <= 1,
                "predicts one class for each row but got several labels; set `threshold`.",
            )
        is_best = jax.nn.one_hot(y_pred.argmax(-1), y_pred.shape[-1], dtype=bool)
        return is_best & (jnp.abs(y_pred) > 1e-9).any(-1, keepdims=True)

    def update_state(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None
    ) -> None:
        y_true, y_pred, weight = inputs.elementwise(
            y_true, y_pred, sample_weight, self._state_dtype
        )
        if y_pred.ndim < 2:
            raise ValueError(
                f"'{self.name}' got predictions of shape {y_pred.shape}; pass a column per class."
            )
        with checks.only_where(weight != 0, self):
            inputs.expect_yes_or_no(y_true)
            chosen = self._chosen(y_true, y_pred)
        shape = () if self.average == "micro" else y_pred.shape[-1:]
        terms = {
            "true_positives": y_true * chosen,
            "false_positives": (1 - y_true) * chosen,
            "false_negatives": y_true * ~chosen,
            "intermediate_weights": y_true,
        }
        for name, term in terms.items():
            if not hasattr(self, name):
                setattr(self, name, self._counter(name, shape))
            getattr(self, name).assign_add(
                pairing.weighted(term, weight).reshape(-1, *shape).sum(0)
            )

    def result(self) -> Tensor:
        if not self.variables:
            return jnp.zeros((), self.dtype)
        hits, false_alarms, misses, support = (variable.value for variable in self.variables[:4])
        hits, misses = (1 + self.beta**2) * hits, self.beta**2 * misses
        score = pairing.ratio(hits, hits + misses + false_alarms)
        if self.average == "weighted":
            return pairing.ratio(jnp.sum(score * support), support.sum())
        return score if self.average is None else score.mean()


class F1Score(FBetaScore):
    """The harmonic mean of precision and recall: `2 * precision * recall / (precision + recall)`.

    Targets, of 0 and 1, and predictions both have a column per class.
    """

    def __init__(
        self,
        average: str | None = None,
        threshold: float | None = None,
        name: str = "f1_score",
        dtype: DType = None,
    ) -> None:
        super().__init__(average, 1.0, threshold, name, dtype)


class IoU(Metric):
    """Intersection over union, the usual score of a segmentation.

    For a class, it is `true_positives / (true_positives + false_positives + false_negatives)`. The
    result is the mean over those of `target_class_ids` that occur.

    Args:
        num_classes: The number of classes that targets and predictions can name.
        target_class_ids: The class numbers to average over.
        ignore_class: A label, such as 255 for unlabelled pixels, whose places do not count.
        sparse_y_true: Whether the targets are class numbers, in place of one-hot vectors.
        sparse_y_pred: Whether the predictions are class numbers, in place of a score per class.
            Turn it off for a model's raw output.
        axis: The axis of the classes, in inputs that are not class numbers.
    """

    _direction = "up"

    def __init__(
        self,
        num_classes: int,
        target_class_ids: Sequence[int],
        name: str | None = None,
        dtype: DType = None,
        ignore_class: int | None = None,
        sparse_y_true: bool = True,
        sparse_y_pred: bool = True,
        axis: Axis = -1,
    ) -> None:
        super().__init__(dtype or "int32", name)
        self.num_classes = positive_int("num_classes", num_classes, 2**16)
        last = num_classes - 1
        self.target_class_ids = [in_range("target_class_ids", i, 0, last) for i in target_class_ids]
        self.ignore_class, self.axis = ignore_class, axis
        self.sparse_y_true, self.sparse_y_pred = sparse_y_true, sparse_y_pred
        self.total_cm = self._counter("total_confusion_matrix", (num_classes, num_classes))

    def update_state(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None
    ) -> None:
        weight = pairing.combined(1, sample_weight, masks.get_mask(y_pred), dtype=self._state_dtype)
        y_true, y_pred = to_tensor(y_true), to_tensor(y_pred)
        with checks.only_where(pairing.counted(weight), self):
            if not self.sparse_y_true:
                inputs.expect_one_class(y_true, "use `BinaryIoU`", self.axis)
            if not self.sparse_y_pred:
                pairing.doubt_one_column(y_pred, self.axis, "use `BinaryIoU`")
        y_true = y_true if self.sparse_y_true else jnp.argmax(y_true, self.axis)
        y_pred = y_pred if self.sparse_y_pred else jnp.argmax(y_pred, self.axis)
        if y_true.size != y_pred.size:
            raise ValueError(
                f"Targets of shape {y_true.shape} meet predictions of shape {y_pred.shape}; for "
                "a score per class, set `sparse_y_pred=False` (or `sparse_y_true=False`)."
            )
        weight = pairing.spread(weight, y_true.shape).ravel()
        y_true, y_pred = (to_tensor(y, "float32").ravel() for y in (y_true, y_pred))
        if self.ignore_class is not None:
            weight *= y_true != self.ignore_class
        with checks.only_where(weight != 0, self):
            require_classes(y_true, self.num_classes)
            require_classes(jnp.trunc(y_pred), self.num_classes, "prediction")
            checks.doubt(
                y_pred % 1 == 0,
                "takes class numbers, so it cuts the fractions off its predictions; for scores, "
                "set `sparse_y_pred=False`, or use `BinaryIoU`.",
            )
        cells = y_true.astype(int), y_pred.astype(int)
        added = inputs.tally(self.total_cm.shape, cells, weight)
        self.total_cm.assign_add(to_tensor(added, self.total_cm.dtype))

    def result(self) -> Tensor:
        counts, chosen = to_tensor(self.total_cm, float), jnp.asarray(self.target_class_ids)
        shared = jnp.diagonal(counts)[chosen]
        union = (counts.sum(0) + counts.sum(1))[chosen] - shared
        return pairing.ratio(pairing.ratio(shared, union).sum(), jnp.count_nonzero(union))


class MeanIoU(IoU):
    """`IoU`, the intersection over union, averaged over all classes that occur."""

    def __init__(
        self,
        num_classes: int,
        name: str | None = None,
        dtype: DType = None,
        ignore_class: int | None = None,
        sparse_y_true: bool = True,
        sparse_y_pred: bool = True,
        axis: Axis = -1,
    ) -> None:
        super().__init__(
            num_classes,
            range(num_classes),
            name,
            dtype,
            ignore_class,
            sparse_y_true,
            sparse_y_pred,
            axis,
        )


class OneHotIoU(IoU):
    """`IoU`, the intersection over union, for one-hot targets."""

    def __init__(
        self,
        num_classes: int,
        target_class_ids: Sequence[int],
        name: str | None = None,
        dtype: DType = None,
        ignore_class: int | None = None,
        sparse_y_pred: bool = False,
        axis: Axis = -1,
    ) -> None:
        super().__init__(
            num_classes, target_class_ids, name, dtype, ignore_class, False, sparse_y_pred, axis
        )


class OneHotMeanIoU(MeanIoU):
    """`MeanIoU`, the intersection over union of all classes, for one-hot targets."""

    def __init__(
        self,
        num_classes: int,
        name: str | None = None,
        dtype: DType = None,
        ignore_class: int | None = None,
        sparse_y_pred: bool = False,
        axis: Axis = -1,
    ) -> None:
        super().__init__(num_classes, name, dtype, ignore_class, False, sparse_y_pred, axis)


class BinaryIoU(IoU):
    """`IoU`, the intersection over union, for targets of 0 and 1 with one score each.

    Args:
        threshold: The score from which on a prediction is class 1.
    """

    def __init__(
        self,
        target_class_ids: Sequence[int] = (0, 1),
        threshold: float = 0.5,
        name: str | None = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(2, target_class_ids, name, dtype)
        self.threshold = threshold

    @property
    def _takes_probabilities(self) -> bool:
        return 0 < self.threshold < 1

    def update_state(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None
    ) -> None:
        weight, y_pred = pairing.combined(sample_weight, masks.get_mask(y_pred)), to_tensor(y_pred)
        if self._takes_probabilities:
            with checks.only_where(pairing.counted(weight), self):
                inputs.expect_probabilities(y_pred)
        super().update_state(y_true, y_pred >= self.threshold, weight)
