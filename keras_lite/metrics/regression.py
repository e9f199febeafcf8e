"""Metrics for real-valued targets that are not losses."""

from __future__ import annotations

import jax.numpy as jnp

from keras_lite import losses
from keras_lite.core import masks, settings
from keras_lite.core.arguments import in_range, one_of
from keras_lite.core.operation import op
from keras_lite.core.types import Axis, DType, Tensor
from keras_lite.losses.pairing import doubt_one_column, ratio, spans_steps, unpadded, weighted
from keras_lite.metrics.inputs import elementwise
from keras_lite.metrics.metric import Mean, MeanMetricWrapper, Metric

__all__ = [
    "ConcordanceCorrelation",
    "CosineSimilarity",
    "PearsonCorrelation",
    "R2Score",
    "RootMeanSquaredError",
    "concordance_correlation",
    "pearson_correlation",
]


@spans_steps
def _cosine(y_true: Tensor, y_pred: Tensor, axis: Axis) -> Tensor:
    return -losses.cosine_similarity(y_true, y_pred, axis)


def _moments(y_true: Tensor, y_pred: Tensor, axis: Axis) -> list[Tensor]:
    """The covariance, both variances and the gap between the means, over unmasked steps."""
    mask = masks.get_mask(y_pred)
    y_true, y_pred = unpadded(y_true, y_pred)
    doubt_one_column(y_pred, axis, "to correlate the samples of each batch, pass `axis=0`")
    counted = masks.blanked(jnp.ones_like(y_pred), mask)

    def mean(x: Tensor, keepdims: bool = False) -> Tensor:
        return ratio(*(y.sum(axis, keepdims=keepdims) for y in (x * counted, counted)))

    a, b = (y - mean(y, keepdims=True) for y in (y_true, y_pred))
    return [mean(x) for x in (a * b, a * a, b * b, y_true - y_pred)]


@spans_steps
@op
def pearson_correlation(y_true: Tensor, y_pred: Tensor, axis: Axis = -1) -> Tensor:
    """The linear correlation along `axis`: `cov(y_true, y_pred) / (std(y_true) * std(y_pred))`."""
    covariance, first, second, _ = _moments(y_true, y_pred, axis)
    return covariance / (jnp.sqrt(first) * jnp.sqrt(second))


@spans_steps
@op
def concordance_correlation(y_true: Tensor, y_pred: Tensor, axis: Axis = -1) -> Tensor:
    """Lin's concordance along `axis`: a correlation that is 1 only for equal values.

    It is `2 * cov(y_true, y_pred) / (var(y_true) + var(y_pred) + mean(y_true - y_pred) ** 2)`.
    """
    covariance, first, second, gap = _moments(y_true, y_pred, axis)
    return 2 * covariance / (first + second + gap * gap + settings.epsilon())


class CosineSimilarity(MeanMetricWrapper):
    """The mean cosine of the angle between target and prediction, so 1 is the best.

    A sample's is `sum(y_true * y_pred) / (norm(y_true) * norm(y_pred))` along `axis`.
    """

    _direction = "up"

    def __init__(
        self, name: str = "cosine_similarity", dtype: DType = None, axis: Axis = -1
    ) -> None:
        super().__init__(_cosine, name, dtype, axis=axis)


class PearsonCorrelation(MeanMetricWrapper):
    """The mean of `cov(y_true, y_pred) / (std(y_true) * std(y_pred))`, taken along `axis`.

    Each sample has a correlation of its own. For a single output, `axis=0` correlates the samples
    of each batch instead.
    """

    _direction = "up"

    def __init__(
        self, name: str = "pearson_correlation", dtype: DType = None, axis: Axis = -1
    ) -> None:
        super().__init__(pearson_correlation, name, dtype, axis=axis)


class ConcordanceCorrelation(MeanMetricWrapper):
    """The mean of Lin's concordance along `axis`: a correlation that is 1 only for equal values.

    It is `2 * cov(y_true, y_pred) / (var(y_true) + var(y_pred) + mean(y_true - y_pred) ** 2)`.
    """

    _direction = "up"

    def __init__(
        self, name: str = "concordance_correlation", dtype: DType = None, axis: Axis = -1
    ) -> None:
        super().__init__(concordance_correlation, name, dtype, axis=axis)


class RootMeanSquaredError(Mean):
    """`sqrt(mean((y_true - y_pred) ** 2))`, with the mean taken over all batches."""

    _direction = "down"

    def __init__(self, name: str = "root_mean_squared_error", dtype: DType = None) -> None:
        super().__init__(name, dtype)

    def update_state(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None
    ) -> None:
        mask = masks.get_mask(y_pred)
        y_true, y_pred, _ = elementwise(y_true, y_pred, sample_weight, self._state_dtype)
        self._take(jnp.square(y_true - y_pred), sample_weight, mask)

    def result(self) -> Tensor:
        return jnp.sqrt(super().result())


class R2Score(Metric):
    """The share of the targets' variance that the predictions explain.

    For each output, it is `1 - sum((y_true - y_pred) ** 2) / sum((y_true - mean(y_true)) ** 2)`
    over all batches. 1 is perfect, 0 is as good as predicting the mean, and worse is negative.

    Args:
        class_aggregation: How the outputs' scores are joined: "uniform_average",
            "variance_weighted_average", or `None` for one each.
        num_regressors: The number of input features, `p`. Above 0, the result for `n` samples is
            the adjusted score, `1 - (1 - score) * (n - 1) / (n - p - 1)`.
    """

    _direction = "up"

    def __init__(
        self,
        class_aggregation: str | None = "uniform_average",
        num_regressors: int = 0,
        name: str = "r2_score",
        dtype: DType = None,
    ) -> None:
        super().__init__(dtype, name)
        ways = (None, "uniform_average", "variance_weighted_average")
        self.class_aggregation = one_of("class_aggregation", class_aggregation, ways)
        self.num_regressors = in_range("num_regressors", num_regressors, 0)
        self.num_samples = self._counter("num_samples")

    def update_state(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None
    ) -> None:
        mask = masks.get_mask(y_pred)
        arrays = elementwise(y_true, y_pred, sample_weight, self._state_dtype)
        outputs = arrays[0].shape[-1] if arrays[0].ndim > 1 else 1
        y_true, y_pred, weight = (x.reshape(-1, outputs) for x in arrays)
        if not hasattr(self, "count"):
            self.count, self.mean, self.deviations, self.errors = (
                self._counter(name, (outputs,))
                for name in ("count", "mean", "deviations", "errors")
            )
        # Batches are merged by their means: a plain sum of squares cancels when the mean is large.
        added = weight.sum(0)
        # Measured from one of them, equal targets have no deviation at all, however they round.
        origin = jnp.where(added == 0, 0, y_true.max(0, where=weight != 0, initial=-jnp.inf))
        mean = origin + ratio(weighted(y_true - origin, weight).sum(0), added)
        shift, share = mean - self.mean.value, ratio(added, self.count + added)
        within = weighted(jnp.square(y_true - mean), weight).sum(0)
        self.deviations.assign_add(within + shift * shift * self.count.value * share)
        self.mean.assign_add(shift * share)
        self.count.assign_add(added)
        self.errors.assign_add(weighted(jnp.square(y_true - y_pred), weight).sum(0))
        self.num_samples.assign_add(len(y_true) * (1 if mask is None else mask.mean()))

    def result(self) -> Tensor:
        if not hasattr(self, "count"):
            return jnp.zeros((), self.dtype)
        errors, deviations = self.errors.value, self.deviations.value
        score = jnp.where(deviations == 0, errors == 0, 1 - ratio(errors, deviations))
        if self.class_aggregation == "uniform_average":
            score = score.mean()
        elif self.class_aggregation is not None:
            score = jnp.average(score, weights=jnp.where(deviations.any(), deviations, 1))
        if not self.num_regressors:
            return score
        n = self.num_samples.value
        freedom = n - self.num_regressors - 1
        return jnp.where(freedom > 0, 1 - ratio((1 - score) * (n - 1), freedom), score)
