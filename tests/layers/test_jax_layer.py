import jax
import jax.numpy as jnp
import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers

X = np.random.default_rng(0).normal(size=(4, 2)).astype("float32")


def initialize(rng, inputs):
    return {"kernel": jax.random.normal(rng, (inputs.shape[-1], 1))}, {"steps": jnp.zeros((), int)}


def apply(inputs, state, params, training):
    return inputs @ params["kernel"], {"steps": state["steps"] + training}


def trained_and_reloaded(layer, x, path, **custom_objects):
    model = keras.Sequential([keras.Input(x.shape[1:], dtype=x.dtype), layer])
    model.compile("sgd", "mse")
    before = model.get_weights()
    model.fit(x, np.ones(model(x).shape), batch_size=2, verbose=0)
    assert not any(np.array_equal(*pair) for pair in zip(before, model.get_weights()))
    model.save(path / "model.keras")
    loaded = keras.saving.load_model(path / "model.keras", custom_objects, compile=False)
    np.testing.assert_array_equal(loaded(x), model(x))
    return loaded.layers[0]


def test_functions_train_keep_state_and_reload(tmp_path):
    layer = layers.JaxLayer(apply, initialize)
    loaded = trained_and_reloaded(layer, X, tmp_path, apply=apply, initialize=initialize)
    assert int(loaded.state["steps"]) == 2


def test_a_flax_module_of_ids_trains_keeps_state_and_reloads(tmp_path):
    nn = pytest.importorskip("flax.linen")

    class Module(nn.Module):
        @nn.compact
        def forward(self, ids, training):
            x = nn.BatchNorm(use_running_average=not training)(nn.Embed(4, 2)(ids))
            return nn.Dropout(0.1, deterministic=not training)(x)

        def get_config(self):
            return {}

        @classmethod
        def from_config(cls, config):
            return cls()

    module = Module()
    layer = layers.FlaxLayer(module, module.forward, seed=0)
    loaded = trained_and_reloaded(layer, np.arange(4, dtype="int32"), tmp_path, Module=Module)
    assert list(loaded.state) == ["batch_stats"]


def test_weights_that_a_file_cannot_recreate_give_a_warning():
    layer = layers.JaxLayer(lambda params, inputs: inputs * params, params=np.float32([2, 3]))
    np.testing.assert_allclose(layer(X), X * [2, 3])
    with pytest.warns(UserWarning) as caught:
        layer.get_config()
    assert "no `init_fn`" in str(caught[0].message)


@pytest.mark.parametrize(
    "attempt, words",
    [
        (lambda: layers.JaxLayer(lambda x: x), "give it `inputs`"),
        (lambda: layers.JaxLayer(apply), "or an `init_fn`"),
        (lambda: layers.JaxLayer(lambda state, inputs: inputs, state={})(X), "must return"),
        (lambda: layers.FlaxLayer(apply), "flax.linen.Module"),
    ],
)
def test_errors(attempt, words):
    with pytest.raises(ValueError, match=words):
        attempt()


def test_names_and_functions_among_the_arrays_are_passed_on_as_they_are():
    def run(params, state, inputs):
        return params["squash"](inputs * params["gain"]), {"unit": state["unit"].lower()}

    params = {"gain": 2.0, "squash": jnp.abs}
    layer = layers.JaxLayer(run, params=params, state={"unit": "cm"})
    assert np.array_equal(layer(X), abs(2 * X)) and len(layer.weights) == 1
    with pytest.raises(ValueError, match="changed 'CM'"):
        layers.JaxLayer(run, params=params, state={"unit": "CM"})(X)
