import jax
import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers, ops

IDS = np.array([[1, 2, 0], [3, 0, 0]])
X = np.ones((4, 3), "float32")


def stack():
    keras.utils.set_random_seed(0)
    return [
        layers.Embedding(4, 2, mask_zero=True),
        layers.Dense(2, "tanh", activity_regularizer="l2"),
        layers.Dropout(0.3),
        layers.BatchNormalization(),
        layers.GlobalAveragePooling1D(),  # it reads the mask
    ]


class Block(keras.Layer):
    def __init__(self, inner):
        super().__init__()
        self.inner = keras.Sequential(inner)

    def call(self, x):
        return keras.remat(self.inner)(x)


def trained(parts):
    model = keras.Sequential([keras.Input((3,), dtype="int32"), *parts])
    model.compile(keras.optimizers.SGD(0.5), "mse")
    losses = [model.train_on_batch(IDS, np.eye(2)) for _ in range(2)]
    return model, np.concatenate([losses, *map(np.ravel, model.get_weights())])


def test_training_is_unchanged_with_masks_noise_state_losses_and_checks():
    _, expected = trained(stack())
    with keras.RematScope():
        scoped = stack()
    plain = stack()
    for parts in (scoped, [plain[0], Block(plain[1:4]), plain[4]]):
        model, found = trained(parts)
        np.testing.assert_allclose(found, expected, atol=1e-5)
        with pytest.raises(ValueError, match="got the id 4"):
            model.train_on_batch(IDS + 1, np.eye(2))


@pytest.mark.parametrize(
    "options, recomputed",
    [
        ({}, {"dot_general", "tanh"}),
        ({"mode": None}, set()),
        ({"mode": "activations"}, {"tanh"}),
        ({"mode": "larger_than", "output_size_threshold": 7}, {"dot_general", "tanh"}),
        ({"mode": "larger_than", "output_size_threshold": 8}, set()),
        ({"mode": "list_of_layers", "layer_names": ["mine"]}, {"dot_general", "tanh"}),
        ({"mode": "list_of_layers", "layer_names": ["other"]}, set()),
    ],
)
def test_what_each_mode_recomputes(options, recomputed):
    with keras.RematScope(**options):
        layer = layers.Dense(2, "tanh", name="mine")
    steps = jax.make_jaxpr(layer)(X).eqns
    inside = "".join(str(step) for step in steps if "prevent_cse" in step.params)
    inside = inside.replace("native_kernel", "dot_general")
    assert {name for name in ("dot_general", "tanh") if name in inside} == recomputed
    assert layer.get_config()["activation"] == "tanh"


def test_python_values_cross_as_they_are():
    function = keras.remat(lambda x, mode: {"y": x * x if mode == "square" else x, "mode": mode})
    assert ops.grad(lambda x: function(x, mode="square")["y"])(3.0) == 6
    with pytest.raises(ValueError, match="RematScope"):
        function(keras.Input((2,)), "square")
