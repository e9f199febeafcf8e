"""How often predictions are right."""

from __future__ import annotations

import jax.numpy as jnp

from keras_lite.core import checks, dtypes, masks
from keras_lite.core.operation import op
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Config, DType, Tensor
from keras_lite.losses.pairing import class_numbers, doubt_one_column, paired, ratio, same_shape
from keras_lite.metrics import inputs
from keras_lite.metrics.metric import Mean, MeanMetricWrapper, Metric
from keras_lite.ops.nn.arguments import widened
from keras_lite.ops.numpy.reductions import argmax

__all__ = [
    "Accuracy",
    "BinaryAccuracy",
    "CategoricalAccuracy",
    "SparseCategoricalAccuracy",
    "SparseTopKCategoricalAccuracy",
    "TopKCategoricalAccuracy",
    "binary_accuracy",
    "categorical_accuracy",
    "sparse_categorical_accuracy",
    "sparse_top_k_categorical_accuracy",
    "top_k_categorical_accuracy",
]


def _equal(y_true: Tensor, y_pred: Tensor) -> Tensor:
    are_ids = all(dtypes.is_int_dtype(y.dtype) for y in (y_true, y_pred))
    y_true, y_pred = same_shape(y_true, y_pred) if are_ids else paired(y_true, widened(y_pred))
    checks.doubt(
        (y_pred % 1 == 0) | (y_true % 1 != 0),
        'tests for equality but got scores with fractions; use the name "accuracy", '
        "`BinaryAccuracy` or `SparseCategoricalAccuracy`.",
    )
    return to_tensor(y_true == y_pred, float)


def _labels(y_true: Tensor, y_pred: Tensor) -> Tensor:
    labels, count = class_numbers(y_true, y_pred), y_pred.shape[-1]
    doubt_one_column(y_pred, -1, "use `BinaryAccuracy`")
    if count > 1:
        checks.doubt(
            checks.are_indices(labels, count),
            f"counts labels outside 0 to {count - 1} as mistakes; mask them, or weigh them 0.",
        )
    return labels


def _hot_class(y_true: Tensor, y_pred: Tensor) -> Tensor:
    if y_true.shape[-1:] != y_pred.shape[-1:] or y_true.ndim != y_pred.ndim:
        raise ValueError(
            f"Targets of shape {y_true.shape} meet predictions of shape {y_pred.shape}; pass "
            "one-hot targets, or use the `sparse_` form of the metric for class numbers."
        )
    if y_pred.shape[-1] > 1:
        inputs.expect_one_class(y_true, "use `BinaryAccuracy`, or mask rows that are padding")
    return argmax(y_true, -1)


def _is_best(labels: Tensor, y_pred: Tensor) -> Tensor:
    return to_tensor(labels == argmax(y_pred, -1), float)


@op
def binary_accuracy(y_true: Tensor, y_pred: Tensor, threshold: float = 0.5) -> Tensor:
    """1 where `(y_pred > threshold) == y_true`, and else 0."""
    y_true, y_pred = paired(y_true, y_pred)
    inputs.expect_yes_or_no(y_true)
    return to_tensor(y_true == (y_pred > threshold), float)


@op
def categorical_accuracy(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """1 where `argmax(y_pred) == argmax(y_true)` over the last axis, and else 0."""
    return sparse_categorical_accuracy(_hot_class(y_true, y_pred), y_pred)


@op
def sparse_categorical_accuracy(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """1 where `argmax(y_pred)` over the last axis is the class number `y_true`, and else 0."""
    return _is_best(_labels(y_true, y_pred), y_pred)


@op
def top_k_categorical_accuracy(y_true: Tensor, y_pred: Tensor, k: int = 5) -> Tensor:
    """1 where the one-hot `y_true` marks one of the `k` highest scores in `y_pred`, else 0."""
    return sparse_top_k_categorical_accuracy(_hot_class(y_true, y_pred), y_pred, k)


@op
def sparse_top_k_categorical_accuracy(
    y_true: Tensor, y_pred: Tensor, k: int = 5, from_sorted_ids: bool = False
) -> Tensor:
    """1 where the class number `y_true` is among the `k` highest scores in `y_pred`, and else 0.

    Classes that tie share the places that are left. With `from_sorted_ids`, `y_pred` holds class
    numbers instead, the best first.
    """
    if from_sorted_ids:
        is_listed = y_pred[..., :k] == class_numbers(y_true, y_pred)[..., None]
        return to_tensor(is_listed.any(-1), float)
    labels = _labels(y_true, y_pred)[..., None]
    classes = labels.astype("int32")
    score = jnp.take_along_axis(y_pred, classes, -1, mode="clip")
    share = ratio(k - jnp.sum(y_pred > score, -1), jnp.sum(y_pred == score, -1))
    is_class = checks.are_indices(labels[..., 0], y_pred.shape[-1])
    return to_tensor(jnp.clip(share, 0, 1) * is_class, float)


class Accuracy(MeanMetricWrapper):
    """How often the prediction equals the target exactly: `mean(y_true == y_pred)`.

    It is for predictions that are labels already. For a model's scores, pass the name "accuracy" to
    `compile`, which picks the binary, categorical or sparse kind.
    """

    _direction = "up"
    _compares_ids = True

    def __init__(self, name: str = "accuracy", dtype: DType = None) -> None:
        super().__init__(_equal, name, dtype)


class BinaryAccuracy(MeanMetricWrapper):
    """How often a yes-or-no answer is right: `mean((y_pred > threshold) == y_true)`.

    Args:
        threshold: The score above which a prediction counts as 1. For logits, use 0.

    >>> float(BinaryAccuracy()(np.array([1, 0, 0, 1]), np.array([0.7, 0.2, 0.6, 0.9])))
    0.75
    """

    _direction = "up"

    def __init__(
        self, name: str = "binary_accuracy", dtype: DType = None, threshold: float = 0.5
    ) -> None:
        super().__init__(binary_accuracy, name, dtype, threshold=threshold)


class LabelAccuracy(Metric):
    """What "accuracy" means for several columns under a binary loss.

    While every target names one class it is the categorical accuracy, and else the binary one.
    """

    _direction = "up"
    _takes_probabilities = True

    def __init__(self, name: str = "accuracy", dtype: DType = None) -> None:
        super().__init__(dtype, name)
        self.by_row, self.by_label = Mean("by_row", dtype), Mean("by_label", dtype)
        self.other_rows = self._counter("other_rows")

    def update_state(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None
    ) -> None:
        mask = masks.get_mask(y_pred)
        y_true, y_pred, weight = inputs.elementwise(y_true, y_pred, sample_weight, "float32")
        is_other = ~inputs.is_one_class(y_true)[..., None] & (weight != 0)
        with checks.only_where(is_other, self):
            inputs.expect_probabilities(y_pred)
            self.by_label._take(binary_accuracy(y_true, y_pred), sample_weight, mask)
        self.by_row._take(_is_best(argmax(y_true, -1), y_pred)[..., None], weight[..., :1], mask)
        self.other_rows.assign_add(is_other.any())

    def result(self) -> Tensor:
        return jnp.where(self.other_rows.value > 0, self.by_label.result(), self.by_row.result())


class CategoricalAccuracy(MeanMetricWrapper):
    """The accuracy for one-hot targets: `mean(argmax(y_pred) == argmax(y_true))`.

    Both have shape `(..., classes)`. The scores may be probabilities or logits.

    >>> float(CategoricalAccuracy()(np.eye(2), np.array([[0.8, 0.2], [0.7, 0.3]])))
    0.5
    """

    _direction = "up"

    def __init__(self, name: str = "categorical_accuracy", dtype: DType = None) -> None:
        super().__init__(categorical_accuracy, name, dtype)


class SparseCategoricalAccuracy(MeanMetricWrapper):
    """The accuracy for class numbers: `mean(argmax(y_pred) == y_true)`.

    `y_pred` has shape `(..., classes)`, and holds probabilities or logits. `y_true` has shape
    `(...)` or `(..., 1)`.

    >>> accuracy = SparseCategoricalAccuracy()
    >>> accuracy.update_state(np.array([0, 1]), np.array([[0.8, 0.2], [0.7, 0.3]]))
    >>> float(accuracy.result())
    0.5
    """

    _direction = "up"

    def __init__(self, name: str = "sparse_categorical_accuracy", dtype: DType = None) -> None:
        super().__init__(sparse_categorical_accuracy, name, dtype)


class TopKCategoricalAccuracy(MeanMetricWrapper):
    """How often the one-hot target's class is among the `k` highest scores."""

    _direction = "up"

    def __init__(
        self, k: int = 5, name: str = "top_k_categorical_accuracy", dtype: DType = None
    ) -> None:
        super().__init__(top_k_categorical_accuracy, name, dtype, k=k)


class SparseTopKCategoricalAccuracy(MeanMetricWrapper):
    """How often the target's class number is among the `k` highest scores.

    Args:
        from_sorted_ids: Whether `y_pred` holds class numbers, the best first, in place of scores.
    """

    _direction = "up"

    def __init__(
        self,
        k: int = 5,
        name: str = "sparse_top_k_categorical_accuracy",
        dtype: DType = None,
        from_sorted_ids: bool = False,
    ) -> None:
        super().__init__(
            sparse_top_k_categorical_accuracy, name, dtype, k=k, from_sorted_ids=from_sorted_ids
        )

    @property
    def _compares_ids(self) -> bool:
        return vars(self)["from_sorted_ids"]

    def get_config(self) -> Config:
        config = super().get_config()
        return {key: value for key, value in config.items() if value or key != "from_sorted_ids"}
