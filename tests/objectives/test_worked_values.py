"""Where losses and metrics warn, refuse or do better than Keras, against worked values."""

import numpy as np
import pytest

from keras_lite import losses, metrics, ops
from keras_lite.core import masks

Y, P = np.float32([[1, 0], [0, 1], [1, 0]]), np.float32([[0.8, 0.2], [0.6, 0.4], [0.3, 0.7]])


def test_a_weight_of_zero_hides_a_nan():
    predicted = np.float32([[np.nan, 0], [0, 1], [0, 0]])
    assert losses.MeanSquaredError("sum")(Y, predicted, np.float32([0, 1, 1])) == 0.5


def test_a_vector_of_weights_goes_with_the_samples_even_if_it_fits_the_steps():
    errors = np.float32([[[1], [1]], [[3], [3]]])
    assert losses.MeanAbsoluteError("sum")(0 * errors, errors, np.float32([1, 0])) == 2
    with pytest.raises(ValueError, match="one weight per sample"):
        losses.MeanAbsoluteError()(errors[:1], errors[:1], np.float32([1, 0]))


@pytest.mark.parametrize(
    ("make", "expected"), [(metrics.Precision, 1 / 2), (lambda: metrics.BinaryIoU([1]), 1 / 3)]
)
def test_counts_leave_out_masked_steps(make, expected):
    predicted = masks.set_mask(ops.array(P), ops.array([True, False, True]))
    assert make()(Y, predicted) == pytest.approx(expected)


def test_an_f_score_of_one_column_asks_for_a_threshold():
    with pytest.warns(UserWarning, match="set `threshold`"):
        assert metrics.F1Score("macro")(Y[:, :1], P[:, :1]) == pytest.approx(0.8)


def test_iou_does_not_round_weights_away():
    weights = np.float32([1, 2, 0.5])
    assert metrics.OneHotMeanIoU(2)(Y, P, weights) == pytest.approx(1 / 7)


def test_r2_stays_exact_far_from_zero():
    metric = metrics.R2Score()
    for rows in (slice(0, 1), slice(1, 3)):
        metric.update_state(Y[rows] + 1e4, P[rows] + 1e4)
    assert metric.result() == pytest.approx(1 - 0.89 / (2 / 3), abs=2e-3)
