"""`class_weight` takes effect for every form of targets, or says why not."""

import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def weighted_loss(shape, activation, loss, y, class_weight):
    """The loss of one step in which every logit is 0."""
    model = keras.Sequential([keras.Input(shape), layers.Dense(shape[-1], activation)])
    model.compile("sgd", loss)
    return model.train_on_batch(np.zeros((len(y), *shape)), np.array(y), class_weight=class_weight)


def test_several_labels_weigh_their_mean():
    y, weights = [[1, 0, 1], [0, 1, 0], [0, 0, 0]], {0: 3, 2: 101}
    with pytest.warns(UserWarning, match="several labels"):
        found = weighted_loss((3,), "sigmoid", "binary_crossentropy", y, weights)
    assert found == pytest.approx(np.log(2) * (52 + 1 + 1) / 3)


@pytest.mark.parametrize(
    "width, activation, loss",
    [(1, "sigmoid", "binary_crossentropy"), (2, "softmax", "sparse_categorical_crossentropy")],
)
def test_zeros_and_ones_for_each_step_are_not_taken_for_one_hot(width, activation, loss):
    found = weighted_loss((3, width), activation, loss, [[0, 1, 0], [1, 0, 0]], {1: 4})
    assert found == pytest.approx(np.log(2) * 2)


@pytest.mark.parametrize(
    "loss, y, weights, message",
    [
        ("sparse_categorical_crossentropy", [0, 1], {1: 2, 2: 3}, "class 2, but there are only 2"),
        ("dice", [[1, 0], [0, 1]], {1: 2}, "weights only scale it"),
    ],
)
def test_weights_that_cannot_apply_say_so(loss, y, weights, message):
    with pytest.warns(UserWarning, match=message):
        weighted_loss((2,), "softmax", loss, y, weights)


@pytest.mark.parametrize("weights, fix", [(np.ones(2), "enumerate"), ({"cat": 2}, "numbers")])
def test_other_forms_are_refused(weights, fix):
    with pytest.raises(ValueError, match=fix):
        weighted_loss((2,), "softmax", "sparse_categorical_crossentropy", [0, 1], weights)


def test_a_key_that_is_no_number_is_named():
    with pytest.raises(ValueError, match=r"has the key \(0, 1\)"):
        weighted_loss((2,), "softmax", "sparse_categorical_crossentropy", [0, 1], {(0, 1): 2.0})
