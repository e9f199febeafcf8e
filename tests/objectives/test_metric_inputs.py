"""Metrics give the right number where the intent is certain, and else one warning."""

import numpy as np
import pytest

import keras_lite as keras
from keras_lite import losses, metrics
from tests.objectives.samples import scores

OF_LOGITS = losses.BinaryCrossentropy(from_logits=True)
SPARSE = losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=-1)
SEVERAL = [[2, 3, -3], [-3, 2, 3]], [[1, 1, 0], [0, 1, 1]]


def test_logits_are_read_as_the_loss_reads_them():
    given = ["accuracy", "precision", metrics.F1Score("macro", 0.5), metrics.BinaryIoU([1])]
    given += [metrics.BinaryAccuracy("at_zero", threshold=0), "binary_crossentropy"]
    values, warnings = scores([0.2, 0.3, -2, 3], [1, 1, 0, 0], OF_LOGITS, given)
    entropy = np.log1p(np.exp([-0.2, -0.3, -2, 3])).mean()
    assert values == pytest.approx([0.75, 2 / 3, 0.8, 2 / 3, 0.75, entropy]) and not warnings


@pytest.mark.parametrize(
    "x, y, loss, metric, activation, expected",
    [
        ([2, 3, 4, 5], [0, 0, 1, 1], OF_LOGITS, "AUC", None, 1),
        (*SEVERAL, "binary_crossentropy", "accuracy", "sigmoid", 1),
        ([[3, 2], [3, 2]], [[1, 0], [1, 0]], "binary_crossentropy", "accuracy", "sigmoid", 1),
        ([[0] * 10], [3], SPARSE, metrics.SparseTopKCategoricalAccuracy(2), None, 0.2),
        ([[1, 0], [1, 0]], [0, -1], SPARSE, "accuracy", None, 1),
        ([[1, 1], [1, 1]], [[1, 0], [0, 1]], "mse", metrics.F1Score("micro"), "softmax", 0.5),
    ],
)
def test_the_right_number(x, y, loss, metric, activation, expected):
    assert scores(x, y, loss, [metric], activation) == ([pytest.approx(expected)], [])


@pytest.mark.parametrize(
    "x, y, metric, fix",
    [
        ([0.9, 0.9, 0.9], [1, 2, 3], "precision", "not 0 or 1"),
        ([0.2, -2], [1, 0], "accuracy", "from_logits"),
        ([0.9, 0.1], [1, 0], metrics.Accuracy(), "BinaryAccuracy"),
        ([0.9, 0.1], [1, 0], metrics.MeanIoU(2), "sparse_y_pred=False"),
        ([0.001, 0.002], [0, 1], "AUC", "num_thresholds"),
        ([1, 3, 2, 4], [1, 2, 3, 4], metrics.PearsonCorrelation(), "axis=0"),
        ([1, 3, 2, 4], [1, 2, 3, 4], "cosine_similarity", "axis=0"),
        ([0.9, 0.1], [0, 0], "sparse_categorical_accuracy", "BinaryAccuracy"),
        ([0.9, 0.1], [1, 0], "categorical_accuracy", "BinaryAccuracy"),
        (*SEVERAL, "categorical_accuracy", "several labels"),
        (*SEVERAL, "f1_score", "set `threshold`"),
        (*SEVERAL, metrics.OneHotMeanIoU(3), "several labels"),
    ],
)
def test_one_warning_that_names_the_fix(x, y, metric, fix):
    (warning,) = scores(x, y, "mse", [metric])[1]
    assert fix in warning


def test_a_direct_call_warns_once_too_unless_the_checks_are_off():
    metric = metrics.Recall()
    with pytest.warns(UserWarning, match="'recall.*not 0 or 1") as caught:
        metric([2], [0.9]), metric([3], [0.9])
    assert len(caught) == 1
    keras.config.disable_value_checks()
    try:
        assert scores([0.9], [2], "mse", ["recall"])[1] == []
    finally:
        keras.config.enable_value_checks()


def test_counts_do_not_overflow():
    metric = metrics.MeanIoU(2)
    for _ in range(3):
        metric.update_state([0, 1, 1], [0, 1, 0], np.float32([1e9, 1e8, 1e8]))
    assert metric.result() == pytest.approx((10 / 11 + 1 / 2) / 2)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_counts_do_not_stop_in_16_bits(dtype):
    metric = metrics.TruePositives(dtype=dtype)
    metric.update_state([1], [1], [70000])
    assert metric([1], [1]) == 70001
