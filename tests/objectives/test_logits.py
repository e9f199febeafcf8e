"""Confident mistakes keep their loss and their gradient, and no gradient is NaN."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_lite as keras
from keras_lite import layers, losses, ops
from tests.objectives.samples import built_in, passing, takes_numbers

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def loss_and_gradient(model, loss, logits, y, **options):
    """From one step of training: the gradient for the logits is that for the first bias."""
    model.compile(keras.optimizers.SGD(1.0), loss, auto_scale_loss=False, **options)
    value = model.train_on_batch(np.float32([logits]), np.array([y]))
    return [value, *-model.weights[1].numpy()]


@pytest.mark.parametrize(
    "activation, loss, logits, y, expected",
    [
        ("softmax", "sparse_categorical_crossentropy", [20, 0], 1, [20, 1, -1]),
        (jax.nn.softmax, "categorical_crossentropy", [20, 0], [0, 1], [20, 1, -1]),
        ("softmax", "binary_crossentropy", [20, 0], [0, 1], [20, 1, -1]),
        ("softmax", "kl_divergence", [20, 0], [0, 1], [20, 1, -1]),
        ("softmax", "categorical_focal_crossentropy", [20, 0], [0, 1], [5, 0.25, -0.25]),
        ("sigmoid", "binary_crossentropy", [20], [0], [20, 1]),
        ("sigmoid", "binary_focal_crossentropy", [-120], [1], [120, -1]),
    ],
)
def test_a_confident_mistake(activation, loss, logits, y, expected):
    found = loss_and_gradient(passing(len(logits), activation), loss, logits, y)
    assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_in_16_bits(policy):
    model = passing(1, "sigmoid", [layers.Activation("linear", dtype="float32")], dtype=policy)
    assert_allclose(loss_and_gradient(model, "binary_crossentropy", [9], [0]), [9, 1], rtol=1e-3)


@pytest.mark.parametrize("run_eagerly", [False, True])
def test_logits_follow_probabilities_that_are_only_moved(run_eagerly):
    moves = [
        layers.Reshape((1, 2)),
        layers.TimeDistributed(keras.Sequential([layers.Softmax(), layers.Identity()])),
        layers.Permute((2, 1)),
        layers.Lambda(lambda x: ops.concatenate([x, ops.flip(x, 1)], 1)),
        layers.Cropping1D((2, 0)),
        layers.Flatten(),
    ]
    model, loss = passing(2, None, moves), "sparse_categorical_crossentropy"
    found = loss_and_gradient(model, loss, [20, 0], 0, run_eagerly=run_eagerly)
    assert_allclose(found, [20, 1, -1], rtol=1e-5)


def test_probabilities_that_were_changed_count_as_they_are():
    model = passing(1, "sigmoid", [layers.Rescaling(0.5)])
    assert_allclose(loss_and_gradient(model, "binary_crossentropy", [0], [1]), [np.log(4), -0.5])


def test_a_loop_of_the_users_gets_the_same():
    model, loss = passing(2, "softmax"), losses.SparseCategoricalCrossentropy()
    x, y = np.float32([[20, 0]]), np.int32([1])
    assert loss(y, model(x)) == 20
    assert_allclose(jax.grad(lambda x: loss(y, model(x)))(x), [[1, -1]])


@pytest.mark.parametrize("activation, message", [("softmax", "always 1"), ("tanh", "gives a tanh")])
def test_an_output_that_can_lose_its_gradient_for_good_says_so(activation, message):
    with pytest.warns(UserWarning, match=message):
        loss_and_gradient(passing(1, activation), "binary_crossentropy", [-3], [1])


def test_the_cosine_of_zeros_has_a_gradient_that_fits_float16():
    gradient = jax.grad(lambda x: losses.cosine_similarity(np.float16([0, 2]), x))
    assert_allclose(jax.jit(gradient)(np.float16([0, 0])), [0, -1])


def test_every_gradient_is_finite():
    logits = np.float32([[25, 0, -25], [-200, 200, 0], [0, 0, 0], [-200, -200, -200]])
    focal = [
        kind(gamma=gamma, from_logits=from_logits)
        for kind in (losses.BinaryFocalCrossentropy, losses.CategoricalFocalCrossentropy)
        for gamma, from_logits in [(0, True), (0.5, True), (0.5, False)]
    ]
    every = [*built_in(losses, losses.Loss, ["CTC"]), *focal]

    def gradients(loss):
        y = np.int32([0, 0, 1, 2]) if takes_numbers(loss) else np.eye(3)[[0, 0, 1, 2]]
        if getattr(loss, "from_logits", False):
            return jax.grad(lambda x: loss(y, x))(logits)
        # The product has no logits beside it, and holds exact zeros and ones.
        return jax.grad(lambda x: loss(y, ops.softmax(x)) + loss(y, ops.sigmoid(x) * 1))(logits)

    for loss, gradient in zip(every, ops.jit(lambda: list(map(gradients, every)))()):
        assert np.isfinite(gradient).all(), loss.get_config()
