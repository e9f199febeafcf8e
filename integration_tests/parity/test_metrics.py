"""Each metric against Keras, over several batches, with weights and masks."""

import keras
import numpy as np
import pytest

import keras_lite
from integration_tests.parity.samples import MASK, PAIRS, STEP_WEIGHT, WEIGHT, close, masked

# class, data, arguments
MEANS = [
    ("MeanSquaredError", "real", {}),
    ("MeanAbsoluteError", "real", {}),
    ("MeanAbsolutePercentageError", "real", {}),
    ("MeanSquaredLogarithmicError", "real", {}),
    ("LogCoshError", "real", {}),
    ("CosineSimilarity", "real", {}),
    ("PearsonCorrelation", "real", {}),
    ("Hinge", "binary", {}),
    ("SquaredHinge", "binary", {}),
    ("CategoricalHinge", "one_hot", {}),
    ("KLDivergence", "one_hot", {}),
    ("Poisson", "binary", {}),
    ("BinaryCrossentropy", "one_hot_logits", dict(from_logits=True, label_smoothing=0.1)),
    ("CategoricalCrossentropy", "one_hot", dict(label_smoothing=0.1)),
    ("SparseCategoricalCrossentropy", "sparse_logits", dict(from_logits=True)),
    ("SparseCategoricalCrossentropy", "sparse", dict(ignore_class=1)),
    ("Accuracy", "classes", {}),
    ("CategoricalAccuracy", "one_hot", {}),
    ("SparseCategoricalAccuracy", "sparse", {}),
    ("TopKCategoricalAccuracy", "one_hot", dict(k=2)),
    ("SparseTopKCategoricalAccuracy", "sparse", dict(k=2)),
]
LIMITS = dict(thresholds=[0.6, 0.2, 0.45])
OTHERS = [
    ("BinaryAccuracy", "binary_rows", dict(threshold=0.4)),
    ("BinaryAccuracy", "column", {}),
    ("MeanSquaredError", "column", {}),
    ("SparseTopKCategoricalAccuracy", "ranking", dict(k=2, from_sorted_ids=True)),
    ("ConcordanceCorrelation", "real_rows", {}),
    ("PearsonCorrelation", "real_rows", dict(axis=1)),
    ("RootMeanSquaredError", "real_rows", {}),
    ("R2Score", "real_rows", {}),
    ("R2Score", "column", dict(num_regressors=2)),
    ("R2Score", "real_rows", dict(class_aggregation=None, num_regressors=2)),
    ("R2Score", "real_rows", dict(class_aggregation="variance_weighted_average")),
    ("TruePositives", "binary_rows", {}),
    ("FalsePositives", "binary_rows", LIMITS),
    ("TrueNegatives", "binary_rows", dict(thresholds=0.3)),
    ("FalseNegatives", "binary_rows", LIMITS),
    ("Precision", "binary_rows", LIMITS),
    ("Precision", "binary_logits", dict(top_k=2)),
    ("Recall", "column", {}),
    ("Recall", "binary_rows", dict(top_k=2, class_id=1, thresholds=0.3)),
    ("PrecisionAtRecall", "binary_rows", dict(recall=0.8)),
    ("RecallAtPrecision", "binary_rows", dict(precision=0.8, class_id=2)),
    ("SensitivityAtSpecificity", "binary_rows", dict(specificity=0.7)),
    ("SpecificityAtSensitivity", "binary_rows", dict(sensitivity=0.7, num_thresholds=1)),
    ("AUC", "binary_rows", {}),
    ("AUC", "binary_logits", dict(from_logits=True, curve="PR")),
    ("AUC", "binary_rows", dict(curve="PR", summation_method="minoring", **LIMITS)),
    ("AUC", "binary_rows", dict(curve="PRGAIN")),
    ("AUC", "binary_rows", dict(curve="PRGAIN", thresholds=[0.3])),
    ("AUC", "binary_rows", dict(summation_method="majoring", label_weights=[1, 2, 3, 0.5])),
    ("AUC", "binary_rows", dict(multi_label=True, curve="PR")),
    ("AUC", "binary_rows", dict(multi_label=True, num_labels=4, label_weights=[1, 2, 3, 0.5])),
    ("F1Score", "one_hot_rows", {}),
    ("F1Score", "binary_rows", dict(average="micro", threshold=0.4)),
    ("FBetaScore", "one_hot_rows", dict(average="macro", beta=2.0)),
    ("FBetaScore", "binary_rows", dict(average="weighted", beta=0.5, threshold=0.5)),
    ("IoU", "classes", dict(num_classes=4, target_class_ids=[0, 3], ignore_class=1)),
    ("MeanIoU", "sparse", dict(num_classes=4, sparse_y_pred=False)),
    ("MeanIoU", "classes", dict(num_classes=6, dtype="float32")),
    ("OneHotIoU", "one_hot", dict(num_classes=4, target_class_ids=[1, 2])),
    ("OneHotMeanIoU", "one_hot", dict(num_classes=4)),
    ("BinaryIoU", "binary_rows", dict(threshold=0.4)),
]
FUNCTIONS = [
    ("binary_accuracy", "binary", dict(threshold=0.3)),
    ("categorical_accuracy", "one_hot", {}),
    ("sparse_categorical_accuracy", "sparse", {}),
    ("top_k_categorical_accuracy", "one_hot", dict(k=2)),
    ("sparse_top_k_categorical_accuracy", "sparse", dict(k=3)),
    ("pearson_correlation", "real", dict(axis=1)),
    ("concordance_correlation", "real", dict(axis=1)),
]
LOSSES = sorted(set(keras_lite.metrics.__all__) & set(keras_lite.losses.__all__))
LOSSES = [n for n in LOSSES if getattr(keras_lite.metrics, n) is getattr(keras_lite.losses, n)]
BASICS = ["Mean", "Sum", "MeanMetricWrapper", "Metric", "get", "serialize", "deserialize"]
COVERED = {"Metric"} | {
    f"metrics.{name}" for name in [case[0] for case in MEANS + OTHERS + FUNCTIONS] + LOSSES + BASICS
}


def twins(theirs):
    ours = keras_lite.metrics.deserialize(keras.metrics.serialize(theirs))
    written = keras_lite.metrics.serialize(ours)
    again = keras.metrics.deserialize(written)
    assert keras.metrics.serialize(again) == keras.metrics.serialize(theirs)
    assert written["config"].keys() == theirs.get_config().keys()
    assert ours._direction == getattr(theirs, "_direction", None)
    return ours, theirs


@pytest.mark.parametrize("name, data, arguments", MEANS + OTHERS)
def test_metric(name, data, arguments):
    y_true, y_pred = PAIRS[data]
    ours, theirs = twins(getattr(keras.metrics, name)(**arguments))
    rounds = [[(None, None), (STEP_WEIGHT, None)], [(None, MASK), (STEP_WEIGHT, MASK)]]
    if name == "SparseCategoricalCrossentropy" and "ignore_class" in arguments:
        rounds = [[(STEP_WEIGHT, None)], rounds[1]]  # with no weights, Keras counts ignored steps
    if (name, data, arguments) in OTHERS:  # most of these see no mask in Keras
        weight = WEIGHT if data == "ranking" else WEIGHT[:, None]
        weight = weight if y_pred.ndim > 1 else WEIGHT
        if "IoU" in name:
            weight = np.ceil(STEP_WEIGHT if data != "binary_rows" else 3 * y_pred)
        rounds = [[(None, None), (weight, None), (2.0, None)], [(None, None)]]
    for uses in rounds:
        for shift, (weight, mask) in enumerate(uses):
            target = np.roll(y_true, shift, 0)
            results = [m(target, masked(y_pred, mask), weight) for m in (ours, theirs)]
            close(*results, f"weight {np.shape(weight)}, mask {np.shape(mask)}")
        ours.reset_state(), theirs.reset_state()


@pytest.mark.parametrize("name, data, arguments", FUNCTIONS)
def test_function(name, data, arguments):
    close(*(getattr(k.metrics, name)(*PAIRS[data], **arguments) for k in (keras_lite, keras)))


def test_the_other_functions_are_the_losses():
    for name in LOSSES:
        assert getattr(keras.metrics, name) is getattr(keras.losses, name)


@pytest.mark.parametrize("name", ["Mean", "Sum"])
def test_reductions(name):
    ours, theirs = twins(getattr(keras.metrics, name)())
    values = PAIRS["real"][0][..., 0]
    for batch, weight, mask in [
        (values, None, None),
        (values[:, 0], WEIGHT, None),
        (values, STEP_WEIGHT, None),
        (3.0, None, None),
        (2.0, 6.0, None),
    ]:
        close(*(m(masked(batch, mask), weight) for m in (ours, theirs)), f"{np.shape(batch)}")
        close(*([v.numpy() for v in m.variables] for m in (ours, theirs)))


def test_wrapper():
    pair = twins(keras.metrics.MeanMetricWrapper(keras.metrics.hinge, name="h"))
    close(*(metric(*PAIRS["real"], STEP_WEIGHT) for metric in pair))


@pytest.mark.parametrize("name", ["mse", "MAE", "bce", "accuracy", "hinge", "AUC", "f1_score"])
def test_names(name):
    assert type(keras_lite.metrics.get(name)).__name__ == type(keras.metrics.get(name)).__name__
