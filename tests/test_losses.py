"""Losses against worked values, and the targets that they refuse."""

from math import log

import numpy as np
import pytest

import keras_lite as keras
from keras_lite import losses

TRUE = np.array([[0, 1, 0], [1, 0, 0]], "float32")
PREDICTED = np.array([[0.25, 0.5, 0.25], [0.25, 0.75, 0]], "float32")


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (losses.MeanSquaredError(), 1.5 / 6),
        (losses.MeanAbsoluteError(), 2.5 / 6),
        (losses.Huber(delta=0.5), (2 / 32 + 1 / 8 + 2 / 4) / 6),
        (losses.CategoricalCrossentropy(), (log(2) + log(4)) / 2),
        (losses.KLDivergence(), (log(2) + log(4)) / 2),
        (losses.BinaryCrossentropy(), (2 * log(4 / 3) + log(2) + 2 * log(4)) / 6),
        (losses.CategoricalHinge(), (0.75 + 1.5) / 2),
        (losses.Dice(), 1 - 1.5 / 4),
    ],
    ids=lambda x: getattr(x, "name", ""),
)
def test_worked_values(loss, expected):
    assert float(loss(TRUE, PREDICTED)) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("reduction", "expected"),
    [("sum_over_batch_size", 1), ("sum", 2), ("mean_with_sample_weight", 0.4), (None, [1, 1])],
)
def test_weighted_reductions(reduction, expected):
    found = losses.MeanAbsoluteError(reduction)(TRUE, PREDICTED, np.array([3, 2], "float32"))
    np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("label", [3, -1, 1.7])
def test_a_label_that_is_no_class_is_named(label):
    with pytest.raises(ValueError, match=str(label)):
        losses.SparseCategoricalCrossentropy()(np.array([1, label], "float32"), PREDICTED)


def test_an_ignored_label_counts_for_nothing():
    loss = losses.SparseCategoricalCrossentropy(ignore_class=-1)
    assert float(loss(np.array([1, -1], "float32"), PREDICTED)) == pytest.approx(log(2), rel=1e-5)


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda: losses.CategoricalCrossentropy()(np.ones(2), PREDICTED), "one-hot targets"),
        (lambda: losses.SparseCategoricalCrossentropy()(TRUE, PREDICTED), "need class numbers"),
        (lambda: losses.MeanSquaredError()(np.ones(3), np.ones((3, 3))), r"\(3,\)"),
        (lambda: losses.MeanSquaredError()(TRUE, PREDICTED, np.ones(5)), "one weight per sample"),
        (lambda: losses.MeanSquaredError("average"), "reduction"),
        (lambda: losses.CategoricalGeneralizedCrossEntropy(q=1), "between 0 and 1"),
        (lambda: losses.Huber(-2)(TRUE, PREDICTED), "`delta` is -2"),
        (lambda: losses.BinaryFocalCrossentropy(label_smoothing=10)(TRUE, PREDICTED), "0 to 1"),
        (lambda: losses.CategoricalCrossentropy(label_smoothing=True)(TRUE, PREDICTED), "a share"),
        (lambda: losses.CategoricalCrossentropy(axis=2)(TRUE, PREDICTED), "no axis 2"),
        (lambda: losses.CategoricalFocalCrossentropy([1, 2])(TRUE, PREDICTED), "the 3 classes"),
    ],
)
def test_bad_arguments(action, cause):
    with pytest.raises(ValueError, match=cause):
        action()


def test_a_column_of_targets_is_broadcast_with_a_warning():
    with pytest.warns(UserWarning, match="are broadcast"):
        found = losses.MeanAbsoluteError()(np.ones((2, 1), "float32"), PREDICTED)
    assert float(found) == pytest.approx(2 / 3)


@pytest.mark.parametrize("category", [UserWarning, SyntaxWarning])
def test_the_warning_of_a_single_class_has_two_categories(category):
    with pytest.warns(category, match="always 0"):
        losses.categorical_crossentropy(TRUE[:, :1], PREDICTED[:, :1])


def test_a_config_holds_the_dtype_as_it_was_given():
    assert losses.Huber(dtype="float32").get_config()["dtype"] == "float32"
    config = losses.Huber(dtype=keras.DTypePolicy("mixed_bfloat16")).get_config()
    assert config["dtype"]["config"]["name"] == "mixed_bfloat16"
    assert losses.Huber.from_config(config).dtype == "bfloat16"


def test_a_loss_is_a_step_of_a_graph_that_can_be_saved():
    inputs = [keras.Input((), dtype="int32"), keras.Input((None,))]
    loss = losses.SparseCategoricalFocalCrossentropy([1, 4, 9], gamma=0, ignore_class=-1)
    model = keras.Model.from_config(keras.Model(inputs, loss(*inputs)).get_config())
    assert float(model([np.array([1, -1]), PREDICTED])) == pytest.approx(4 * log(2), rel=1e-5)
