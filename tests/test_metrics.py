"""Metrics against worked values, and what they refuse."""

import numpy as np
import pytest

from keras_lite import metrics

# At a threshold of 0.5: two true positives, one false positive, two false negatives and one right.
TRUE = np.array([[1], [1], [0], [1], [0], [1]], "float32")
SCORES = np.array([[0.9], [0.8], [0.7], [0.4], [0.2], [0.1]], "float32")


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("BinaryAccuracy", {}, 3 / 6),
        ("FalseNegatives", {}, 2),
        ("Precision", {}, 2 / 3),
        ("Recall", {"thresholds": [0.3, 0.85]}, [3 / 4, 1 / 4]),
        ("F1Score", {"threshold": 0.5, "average": "micro"}, 4 / 7),
        ("BinaryIoU", {}, (2 / 5 + 1 / 4) / 2),
        ("AUC", {}, 5 / 8),  # of the eight pairs of a positive and a negative
        ("RootMeanSquaredError", {}, (1.75 / 6) ** 0.5),
        ("R2Score", {}, 1 - 1.75 / (4 / 3)),
    ],
)
def test_worked_values_over_two_batches_after_a_reset(name, options, expected):
    metric = getattr(metrics, name)(**options)
    metric.update_state(1 - TRUE[:3], SCORES[:3])
    metric.reset_state()
    for rows in (slice(3), slice(3, 6)):
        metric.update_state(TRUE[rows], SCORES[rows])
    np.testing.assert_allclose(metric.result(), expected, rtol=1e-5)


def test_weights_count_as_repeats():
    weights = np.array([2, 0, 6], "float32")
    assert float(metrics.Precision()(TRUE[:3], SCORES[:3], weights)) == pytest.approx(1 / 4)
    assert float(metrics.Mean()(TRUE[:3, 0], weights)) == pytest.approx(1 / 4)


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda: metrics.Precision(thresholds=1.5), "thresholds"),
        (lambda: metrics.AUC(curve="DET"), "curve"),
        (lambda: metrics.AUC(num_labels=2), "`multi_label` is off"),
        (lambda: metrics.F1Score(average="median"), "average"),
        (lambda: metrics.IoU(2, [2]), "target_class_ids"),
        (lambda: metrics.Recall(class_id=1)(TRUE, SCORES), "have no class 1"),
        (lambda: metrics.CategoricalAccuracy()(np.ones(2), np.ones((2, 3))), "`sparse_` form"),
        (lambda: metrics.SparseCategoricalAccuracy()(np.eye(3), np.eye(3)), "need class numbers"),
    ],
)
def test_bad_arguments(action, cause):
    with pytest.raises(ValueError, match=cause):
        action()


@pytest.mark.parametrize("way", ["uniform_average", "variance_weighted_average"])
def test_equal_targets_have_no_variance_however_their_mean_rounds(way):
    targets = np.full((7, 1), 0.1, "float32")
    assert [float(metrics.R2Score(way)(targets, y)) for y in (targets, 2 * targets)] == [1, 0]


def test_large_ids_stay_apart():
    ids = np.array([[2**24], [2**24 + 1]])
    assert float(metrics.Accuracy()(ids, ids[::-1])) == 0
    listed = metrics.SparseTopKCategoricalAccuracy(1, from_sorted_ids=True)
    assert float(listed(ids, ids[[1, 1]])) == 0.5


def test_a_variable_starts_from_an_array():
    variable = metrics.Sum().add_variable((2,), np.array([3, 5]))
    assert variable.numpy().tolist() == [3, 5]
