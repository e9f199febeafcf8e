"""The losses as metrics: each is the running mean of a loss function."""

from __future__ import annotations

from keras_lite import losses
from keras_lite.core.types import Axis, DType
from keras_lite.metrics.metric import MeanMetricWrapper

__all__ = [
    "BinaryCrossentropy",
    "CategoricalCrossentropy",
    "CategoricalHinge",
    "Hinge",
    "KLDivergence",
    "LogCoshError",
    "MeanAbsoluteError",
    "MeanAbsolutePercentageError",
    "MeanSquaredError",
    "MeanSquaredLogarithmicError",
    "Poisson",
    "SparseCategoricalCrossentropy",
    "SquaredHinge",
]


class MeanSquaredError(MeanMetricWrapper):
    """`mean((y_true - y_pred) ** 2)` over all batches."""

    def __init__(self, name: str = "mean_squared_error", dtype: DType = None) -> None:
        super().__init__(losses.mean_squared_error, name, dtype)


class MeanAbsoluteError(MeanMetricWrapper):
    """`mean(abs(y_true - y_pred))` over all batches, which is in the targets' own unit.

    >>> error = MeanAbsoluteError()
    >>> error.update_state(np.array([[10.0], [20.0]]), np.array([[11.0], [15.0]]))
    >>> float(error.result())
    3.0
    """

    def __init__(self, name: str = "mean_absolute_error", dtype: DType = None) -> None:
        super().__init__(losses.mean_absolute_error, name, dtype)


class MeanAbsolutePercentageError(MeanMetricWrapper):
    """The error in percent, `100 * mean(abs((y_true - y_pred) / y_true))`, over all batches."""

    def __init__(self, name: str = "mean_absolute_percentage_error", dtype: DType = None) -> None:
        super().__init__(losses.mean_absolute_percentage_error, name, dtype)


class MeanSquaredLogarithmicError(MeanMetricWrapper):
    """`mean((log(1 + y_true) - log(1 + y_pred)) ** 2)` over all batches."""

    def __init__(self, name: str = "mean_squared_logarithmic_error", dtype: DType = None) -> None:
        super().__init__(losses.mean_squared_logarithmic_error, name, dtype)


class LogCoshError(MeanMetricWrapper):
    """`mean(log(cosh(y_true - y_pred)))` over all batches."""

    def __init__(self, name: str = "logcosh", dtype: DType = None) -> None:
        super().__init__(losses.log_cosh, name, dtype)


class Hinge(MeanMetricWrapper):
    """`mean(max(1 - y_true * y_pred, 0))`, for targets of -1 and 1, or of 0 and 1."""

    def __init__(self, name: str = "hinge", dtype: DType = None) -> None:
        super().__init__(losses.hinge, name, dtype)


class SquaredHinge(MeanMetricWrapper):
    """`mean(max(1 - y_true * y_pred, 0) ** 2)`, with targets as in `Hinge`."""

    def __init__(self, name: str = "squared_hinge", dtype: DType = None) -> None:
        super().__init__(losses.squared_hinge, name, dtype)


class CategoricalHinge(MeanMetricWrapper):
    """The mean of `max(1 - sum(y_true * y_pred) + max((1 - y_true) * y_pred), 0)`.

    Targets are one-hot, and the sum and the inner maximum are over the classes.
    """

    def __init__(self, name: str = "categorical_hinge", dtype: DType = None) -> None:
        super().__init__(losses.categorical_hinge, name, dtype)


class KLDivergence(MeanMetricWrapper):
    """The samples' mean Kullback-Leibler divergence, `sum(y_true * log(y_true / y_pred))`."""

    def __init__(self, name: str = "kl_divergence", dtype: DType = None) -> None:
        super().__init__(losses.kl_divergence, name, dtype)


class Poisson(MeanMetricWrapper):
    """`mean(y_pred - y_true * log(y_pred))`, for counts and their predicted rates."""

    def __init__(self, name: str = "poisson", dtype: DType = None) -> None:
        super().__init__(losses.poisson, name, dtype)


class BinaryCrossentropy(MeanMetricWrapper):
    """`-mean(y_true * log(y_pred) + (1 - y_true) * log(1 - y_pred))`, for yes-or-no targets."""

    def __init__(
        self,
        name: str = "binary_crossentropy",
        dtype: DType = None,
        from_logits: bool = False,
        label_smoothing: float = 0,
    ) -> None:
        super().__init__(
            losses.binary_crossentropy,
            name,
            dtype,
            from_logits=from_logits,
            label_smoothing=label_smoothing,
        )


class CategoricalCrossentropy(MeanMetricWrapper):
    """The mean cross-entropy of one-hot targets: `-sum(y_true * log(y_pred))` over the classes."""

    def __init__(
        self,
        name: str = "categorical_crossentropy",
        dtype: DType = None,
        from_logits: bool = False,
        label_smoothing: float = 0,
        axis: Axis = -1,
    ) -> None:
        super().__init__(
            losses.categorical_crossentropy,
            name,
            dtype,
            from_logits=from_logits,
            label_smoothing=label_smoothing,
            axis=axis,
        )


class SparseCategoricalCrossentropy(MeanMetricWrapper):
    """The mean cross-entropy of class numbers: `-log(p)`, for the true class's probability `p`.

    Args:
        ignore_class: A label, such as -1 for padding, whose samples do not count.
    """

    def __init__(
        self,
        name: str = "sparse_categorical_crossentropy",
        dtype: DType = None,
        from_logits: bool = False,
        ignore_class: int | None = None,
        axis: Axis = -1,
    ) -> None:
        super().__init__(
            losses.sparse_categorical_crossentropy,
            name,
            dtype,
            from_logits=from_logits,
            ignore_class=ignore_class,
            axis=axis,
        )
