"""The built-in losses as classes, which add weights, masks and a reduction to the functions."""

from __future__ import annotations

from keras_lite.core.types import Axis, DType
from keras_lite.losses import crossentropy, functions
from keras_lite.losses.loss import LossFunctionWrapper

__all__ = [
    "BinaryCrossentropy",
    "BinaryFocalCrossentropy",
    "CTC",
    "CategoricalCrossentropy",
    "CategoricalFocalCrossentropy",
    "CategoricalGeneralizedCrossEntropy",
    "CategoricalHinge",
    "Circle",
    "CosineSimilarity",
    "Dice",
    "Hinge",
    "Huber",
    "KLDivergence",
    "LogCosh",
    "MeanAbsoluteError",
    "MeanAbsolutePercentageError",
    "MeanSquaredError",
    "MeanSquaredLogarithmicError",
    "Poisson",
    "SparseCategoricalCrossentropy",
    "SparseCategoricalFocalCrossentropy",
    "SquaredHinge",
    "Tversky",
]


class MeanSquaredError(LossFunctionWrapper):
    """The usual loss for regression: `mean((y_true - y_pred) ** 2)` over the last axis.

    >>> y_true, y_pred = np.array([[1.0], [5.0]]), np.array([[2.0], [2.0]])
    >>> float(MeanSquaredError()(y_true, y_pred))
    5.0
    >>> MeanSquaredError(reduction="none")(y_true, y_pred).tolist()
    [1.0, 9.0]
    """

    def __init__(
        self,
        reduction: str | None = "sum_over_batch_size",
        name: str = "mean_squared_error",
        dtype: DType = None,
    ) -> None:
        super().__init__(functions.mean_squared_error, reduction, name, dtype)


class MeanAbsoluteError(LossFunctionWrapper):
    """`mean(abs(y_true - y_pred))` over the last axis. Outliers pull less than when squared.

    >>> float(MeanAbsoluteError()(np.array([[1.0], [5.0]]), np.array([[2.0], [2.0]])))
    2.0
    """

    def __init__(
        self,
        reduction: str | None = "sum_over_batch_size",
        name: str = "mean_absolute_error",
        dtype: DType = None,
    ) -> None:
        super().__init__(functions.mean_absolute_error, reduction, name, dtype)


class MeanAbsolutePercentageError(LossFunctionWrapper):
    """The error in percent: `100 * mean(abs((y_true - y_pred) / y_true))` over the last axis.

    A target's size counts as at least `config.epsilon()`, so targets of zero give a huge loss.
    """

    def __init__(
        self,
        reduction: str | None = "sum_over_batch_size",
        name: str = "mean_absolute_percentage_error",
        dtype: DType = None,
    ) -> None:
        super().__init__(functions.mean_absolute_percentage_error, reduction, name, dtype)


class MeanSquaredLogarithmicError(LossFunctionWrapper):
    """`mean((log(1 + y_true) - log(1 + y_pred)) ** 2)` over the last axis.

    It measures ratios more than differences. Negative values are taken as zero.
    """

    def __init__(
        self,
        reduction: str | None = "sum_over_batch_size",
        name: str = "mean_squared_logarithmic_error",
        dtype: DType = None,
    ) -> None:
        super().__init__(functions.mean_squared_logarithmic_error, reduction, name, dtype)


class Huber(LossFunctionWrapper):
    """Half the squared error up to `delta`, and linear beyond, so that outliers pull less.

    With `e = abs(y_true - y_pred)`, it is the mean over the last axis of `e**2 / 2` where
    `e <= delta`, and of `delta * (e - delta / 2)` elsewhere.

    Args:
        delta: The size of error at which the loss turns linear.

    >>> Huber(reduction="none")(np.zeros((2, 1)), np.array([[0.5], [10.0]])).tolist()
    [0.125, 9.5]
    """

    def __init__(
        self,
        delta: float = 1.0,
        reduction: str | None = "sum_over_batch_size",
        name: str = "huber_loss",
        dtype: DType = None,
    ) -> None:
        super().__init__(functions.huber, reduction, name, dtype, delta=delta)


class LogCosh(LossFunctionWrapper):
    """`mean(log(cosh(y_true - y_pred)))` over the last axis: quadratic near 0, then linear."""

    def __init__(
        self,
        reduction: str | None = "sum_over_batch_size",
        name: str = "log_cosh",
        dtype: DType = None,
    ) -> None:
        super().__init__(functions.log_cosh, reduction, name, dtype)


class CosineSimilarity(LossFunctionWrapper):
    """Minus the cosine of the angle between target and prediction, so -1 is the best.

    It is `-sum(y_true * y_pred) / (norm(y_true) * norm(y_pred))`, and 0 if either is all zeros.

    Args:
        axis: The axis along which the vectors lie.
    """

    def __init__(
        self,
        axis: Axis = -1,
        reduction: str | None = "sum_over_batch_size",
        name: str = "cosine_similarity",
        dtype: DType = None,
    ) -> None:
        super().__init__(functions.cosine_similarity, reduction, name, dtype, axis=axis)


class Hinge(LossFunctionWrapper):
    """The maximum-margin loss: `mean(max(1 - y_true * y_pred, 0))` over the last axis.

    Targets are -1 and 1; 0 and 1 are converted to those. Predictions are raw scores.
    """

    def __init__(
        self,
        reduction: str | None = "sum_over_batch_size",
        name: str = "hinge",
        dtype: DType = None,
    ) -> None:
        super().__init__(functions.hinge, reduction, name, dtype)


class SquaredHinge(LossFunctionWrapper):
    """`mean(max(1 - y_true * y_pred, 0) ** 2)` over the last axis, with targets as in `Hinge`."""

    def __init__(
        self,
        reduction: str | None = "sum_over_batch_size",
        name: str = "squared_hinge",
        dtype: DType = None,
    ) -> None:
        super().__init__(functions.squared_hinge, reduction, name, dtype)


class CategoricalHinge(LossFunctionWrapper):
    """The hinge loss for one-hot targets: how far the true class falls short of leading by 1.

    Over the last axis, it is `max(1 - sum(y_true * y_pred) + max((1 - y_true) * y_pred), 0)`.
    """

    def __init__(
        self,
        reduction: str | None = "sum_over_batch_size",
        name: str = "categorical_hinge",
        dtype: DType = None,
    ) -> None:
        super().__init__(functions.categorical_hinge, reduction, name, dtype)


class KLDivergence(LossFunctionWrapper):
    """The Kullback-Leibler divergence: `sum(y_true * log(y_true / y_pred))` over the last axis.

    Both are probability distributions along that axis.
    """

    def __init__(
        self,
        reduction: str | None = "sum_over_batch_size",
        name: str = "kl_divergence",
        dtype: DType = None,
    ) -> None:
        super().__init__(functions.kl_divergence, reduction, name, dtype)


class Poisson(LossFunctionWrapper):
    """The loss for counts: `mean(y_pred - y_true * log(y_pred))` over the last axis.

    Up to a constant, that is the negative log-likelihood of the counts under the predicted rates,
    which must be positive.
    """

    def __init__(
        self,
        reduction: str | None = "sum_over_batch_size",
        name: str = "poisson",
        dtype: DType = None,
    ) -> None:
        super().__init__(functions.poisson, reduction, name, dtype)


class Dice(LossFunctionWrapper):
    """One minus the Dice overlap of two segmentations, whose values lie between 0 and 1.

    It is `1 - 2 * sum(y_true * y_pred) / (sum(y_true) + sum(y_pred))`.

    Args:
        axis: The axes to sum over, such as `(1, 2, 3)` for a value per image. `None` gives one
            value for the whole batch.
    """

    def __init__(
        self,
        reduction: str | None = "sum_over_batch_size",
        name: str = "dice",
        axis: Axis = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(functions.dice, reduction, name, dtype, axis=axis)


class Tversky(LossFunctionWrapper):
    """`Dice` with separate weights for the two kinds of mistake.

    It is `1 - hits / (hits + alpha * false_positives + beta * false_negatives)`, where the three
    are the sums of `y_true * y_pred`, `(1 - y_true) * y_pred` and `y_true * (1 - y_pred)`.

    Args:
        alpha: The weight of false positives.
        beta: The weight of false negatives.
        axis: The axes to sum over. `None` gives one value for the whole batch.
    """

    def __init__(
        self,
        alpha: float = 0.5,
        beta: float = 0.5,
        reduction: str | None = "sum_over_batch_size",
        name: str = "tversky",
        axis: Axis = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(
            functions.tversky, reduction, name, dtype, alpha=alpha, beta=beta, axis=axis
        )


class CTC(LossFunctionWrapper):
    """Connectionist temporal classification, for labels that are not aligned with the steps.

    It is `-log(p)`, where `p` is the total probability of the paths that spell the labels once
    repeats are merged and blanks dropped. `y_true` holds class numbers `(batch, length)`, and
    `y_pred` logits `(batch, steps, classes)`. Class 0 is the blank, and pads the labels.
    """

    def __init__(
        self, reduction: str | None = "sum_over_batch_size", name: str = "ctc", dtype: DType = None
    ) -> None:
        super().__init__(functions.ctc, reduction, name, dtype)


class Circle(LossFunctionWrapper):
    """Circle loss (Sun et al., 2020), which draws the embeddings of one class together.

    `y_true` holds class numbers, and `y_pred` embeddings `(batch, features)` of length 1. With `p`
    a sample's dot products with those of its class, and `n` with the rest, its loss is::

        pull = max(1 + margin - p, 0) * (1 - margin - p)
        push = max(n + margin, 0) * (n - margin)
        softplus(logsumexp(gamma * pull) + logsumexp(gamma * push))

    A sample that lacks either kind of partner does not count.

    Args:
        gamma: A scale. The larger it is, the more the hardest pairs dominate.
        margin: The aim is `p` above `1 - margin`, and `n` below `margin`.
        remove_diagonal: Whether to leave out the pair of each sample with itself.
    """

    def __init__(
        self,
        gamma: float = 80.0,
        margin: float = 0.4,
        remove_diagonal: bool = True,
        reduction: str | None = "sum_over_batch_size",
        name: str = "circle",
        dtype: DType = None,
    ) -> None:
        super().__init__(
            functions.circle,
            reduction,
            name,
            dtype,
            gamma=gamma,
            margin=margin,
            remove_diagonal=remove_diagonal,
        )


class BinaryCrossentropy(LossFunctionWrapper):
    """The usual loss for yes-or-no targets, one or several per sample.

    It is `-mean(y_true * log(y_pred) + (1 - y_true) * log(1 - y_pred))`. Targets are 0 or 1, and
    predictions are the probabilities of a 1, as a sigmoid gives them.

    Args:
        axis: The axis to average over.

    >>> y_true = np.array([[1.0], [0.0]])
    >>> round(float(BinaryCrossentropy()(y_true, np.array([[0.9], [0.1]]))), 3)  # -log(0.9)
    0.105
    """

    def __init__(
        self,
        from_logits: bool = False,
        label_smoothing: float = 0.0,
        axis: Axis = -1,
        reduction: str | None = "sum_over_batch_size",
        name: str = "binary_crossentropy",
        dtype: DType = None,
    ) -> None:
        super().__init__(
            crossentropy.binary_crossentropy,
            reduction,
            name,
            dtype,
            from_logits=from_logits,
            label_smoothing=label_smoothing,
            axis=axis,
        )


class BinaryFocalCrossentropy(LossFunctionWrapper):
    """Binary cross-entropy in which easy samples count less (Lin et al., 2017).

    It is `-mean((1 - p) ** gamma * log(p))`, where `p` is the probability given to the true answer,
    which is 0 or 1.

    Args:
        apply_class_balancing: Whether positives weigh `alpha`, and negatives `1 - alpha`.
        alpha: The weight of positives, with `apply_class_balancing`.
        axis: The axis to average over.
    """

    def __init__(
        self,
        apply_class_balancing: bool = False,
        alpha: float = 0.25,
        gamma: float = 2.0,
        from_logits: bool = False,
        label_smoothing: float = 0.0,
        axis: Axis = -1,
        reduction: str | None = "sum_over_batch_size",
        name: str = "binary_focal_crossentropy",
        dtype: DType = None,
    ) -> None:
        super().__init__(
            crossentropy.binary_focal_crossentropy,
            reduction,
            name,
            dtype,
            apply_class_balancing=apply_class_balancing,
            alpha=alpha,
            gamma=gamma,
            from_logits=from_logits,
            label_smoothing=label_smoothing,
            axis=axis,
        )


class CategoricalCrossentropy(LossFunctionWrapper):
    """The loss for one class among several, with one-hot targets: `-sum(y_true * log(y_pred))`.

    Targets and predictions both have shape `(..., classes)`. For targets that are class numbers,
    use `SparseCategoricalCrossentropy`.

    >>> y_true, y_pred = np.array([[0, 0, 1]]), np.array([[0.2, 0.3, 0.5]])
    >>> round(float(CategoricalCrossentropy()(y_true, y_pred)), 3)  # -log(0.5)
    0.693
    """

    def __init__(
        self,
        from_logits: bool = False,
        label_smoothing: float = 0.0,
        axis: Axis = -1,
        reduction: str | None = "sum_over_batch_size",
        name: str = "categorical_crossentropy",
        dtype: DType = None,
    ) -> None:
        super().__init__(
            crossentropy.categorical_crossentropy,
            reduction,
            name,
            dtype,
            from_logits=from_logits,
            label_smoothing=label_smoothing,
            axis=axis,
        )


class CategoricalFocalCrossentropy(LossFunctionWrapper):
    """Cross-entropy of one-hot targets in which easy samples count less (Lin et al., 2017).

    It is `-sum(alpha * (1 - y_pred) ** gamma * y_true * log(y_pred))` over the classes.

    Args:
        alpha: A factor on the loss: one number, or one per class.
    """

    def __init__(
        self,
        alpha: float = 0.25,
        gamma: float = 2.0,
        from_logits: bool = False,
        label_smoothing: float = 0.0,
        axis: Axis = -1,
        reduction: str | None = "sum_over_batch_size",
        name: str = "categorical_focal_crossentropy",
        dtype: DType = None,
    ) -> None:
        super().__init__(
            crossentropy.categorical_focal_crossentropy,
            reduction,
            name,
            dtype,
            alpha=alpha,
            gamma=gamma,
            from_logits=from_logits,
            label_smoothing=label_smoothing,
            axis=axis,
        )


class SparseCategoricalCrossentropy(LossFunctionWrapper):
    """The usual loss for one class among several: `-log(p)`, for the true class's probability.

    Predictions have shape `(..., classes)`. Targets are class numbers from 0, with shape `(...)` or
    `(..., 1)`.

    >>> loss = SparseCategoricalCrossentropy(from_logits=True)
    >>> round(float(loss(np.array([3, 0]), np.zeros((2, 4)))), 3)  # -log(1 / 4)
    1.386
    """

    def __init__(
        self,
        from_logits: bool = False,
        ignore_class: int | None = None,
        reduction: str | None = "sum_over_batch_size",
        axis: Axis = -1,
        label_smoothing: float = 0.0,
        name: str = "sparse_categorical_crossentropy",
        dtype: DType = None,
    ) -> None:
        super().__init__(
            crossentropy.sparse_categorical_crossentropy,
            reduction,
            name,
            dtype,
            from_logits=from_logits,
            ignore_class=ignore_class,
            axis=axis,
            label_smoothing=label_smoothing,
        )


class SparseCategoricalFocalCrossentropy(LossFunctionWrapper):
    """Cross-entropy of class numbers in which easy samples count less.

    It is `-alpha * (1 - p) ** gamma * log(p)`, where `p` is the true class's probability.

    Args:
        alpha: A factor on the loss: one number, or one per class.
    """

    def __init__(
        self,
        alpha: float = 0.25,
        gamma: float = 2.0,
        from_logits: bool = False,
        ignore_class: int | None = None,
        axis: Axis = -1,
        reduction: str | None = "sum_over_batch_size",
        name: str = "sparse_categorical_focal_crossentropy",
        dtype: DType = None,
    ) -> None:
        super().__init__(
            crossentropy.sparse_categorical_focal_crossentropy,
            reduction,
            name,
            dtype,
            alpha=alpha,
            gamma=gamma,
            from_logits=from_logits,
            ignore_class=ignore_class,
            axis=axis,
        )


class CategoricalGeneralizedCrossEntropy(LossFunctionWrapper):
    """A loss for noisy class numbers: `(1 - p ** q) / q`, for the true class's probability `p`.

    Args:
        q: A number between 0 and 1. Near 0 the loss is the cross-entropy, and near 1 it acts like
            the absolute error, which wrong labels disturb less.
    """

    def __init__(
        self,
        q: float = 0.5,
        reduction: str | None = "sum_over_batch_size",
        name: str = "categorical_generalized_cross_entropy",
        dtype: DType = None,
    ) -> None:
        if not 0 < q < 1:
            raise ValueError(f"`q` is {q!r}; use a number between 0 and 1.")
        super().__init__(
            crossentropy.categorical_generalized_cross_entropy, reduction, name, dtype, q=q
        )
