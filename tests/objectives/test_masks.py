"""Masked steps leave every loss and every metric."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_lite as keras
from keras_lite import layers, losses, metrics, ops
from keras_lite.core import masks
from tests.objectives.samples import built_in, takes_numbers

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
RANDOM = np.random.default_rng(0)
MASK = np.array([[1, 1, 0, 1], [0, 1, 0, 0], [1, 1, 1, 0]], bool)
LABELS = RANDOM.integers(3, size=MASK.shape)
SCORES = RANDOM.dirichlet([1, 1, 1], MASK.shape).astype("float32")


def value_of(objective, labels, predicted, mask=None):
    name = type(objective).__name__
    y = labels if takes_numbers(objective) else np.eye(3, dtype="float32")[labels]
    if name in ("IoU", "MeanIoU"):
        predicted = predicted.argmax(-1)
    elif name == "Accuracy":
        predicted = predicted.round()
    y = y if mask is None else np.where(masks.leading(mask, y.ndim), y, 77)
    return objective(y, masks.set_mask(ops.array(predicted), mask))


@pytest.mark.parametrize(
    "objectives",
    [
        lambda: built_in(losses, losses.Loss, ["CTC", "Circle"]),
        lambda: built_in(metrics, metrics.Metric, ["Mean", "Sum", "MeanMetricWrapper"]),
    ],
    ids=["losses", "metrics"],
)
def test_each_gives_the_value_of_the_real_steps_alone(objectives):
    padded, plain = list(objectives()), list(objectives())

    def both():
        return [
            (value_of(a, LABELS, SCORES, MASK), value_of(b, LABELS[MASK], SCORES[MASK]))
            for a, b in zip(padded, plain)
        ]

    for objective, (found, expected) in zip(padded, ops.jit(both)()):
        assert_allclose(found, expected, rtol=1e-4, equal_nan=False, err_msg=objective.name)


class Total(metrics.Sum):
    def update_state(self, y_true, y_pred, sample_weight=None):
        super().update_state(y_true[..., 0], sample_weight)


class Unweighted(metrics.Sum):
    def update_state(self, y_true, y_pred):
        super().update_state(y_true[..., 0])


def whole_batch(y_true, y_pred):
    return ops.mean(y_true)


def evaluated(loss, metric):
    model = keras.Sequential([keras.Input((None, 1)), layers.Masking()])
    model.compile(loss=loss, metrics=[metric])
    return model.test_on_batch(np.float32([[[1], [2], [0]]]), np.float32([[[1], [3], [50]]]))


def test_the_users_own_get_the_mask_too():
    assert evaluated(lambda y, _: y[..., 0], Total()) == [2, 4]


@pytest.mark.parametrize("loss, metric", [(whole_batch, "mae"), ("mae", Unweighted)])
def test_the_users_own_that_cannot_take_it_say_so(loss, metric):
    with pytest.warns(UserWarning, match="masked steps") as caught:
        evaluated(loss, metric)
    assert len(caught) == 1
