"""The working memory that a loop keeps between steps."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import keras_lite as keras
from keras_lite.kernels.native import workspace
from keras_lite.runtime.engine import Compiled
from tests.kernels.native_cases import needs_native

pytestmark = needs_native


@pytest.fixture(autouse=True)
def small_arrays_count(monkeypatch):
    monkeypatch.setattr(workspace, "_LEAST_SLAB", 400)
    monkeypatch.setattr(workspace, "_LEAST_TOTAL", 0)


def test_a_slab_is_planned_for_each_array_that_is_alive_at_once():
    def function(x):
        jnp.tile(x, 5)  # dead
        a = jnp.sin(x)
        return jnp.cos(jnp.exp(a) + a).sum(), -x

    assert workspace.plan(jax.make_jaxpr(function)(np.ones(100, "float32")).jaxpr) == (400,) * 3


def test_xla_puts_its_temporaries_there():
    layer = keras.Sequential([keras.Input((64,)), *(keras.layers.Dense(64) for _ in range(3))])
    x = np.ones((1000, 64), "float32")
    program, arrays = Compiled(lambda x: (layer(x).max(), jax.random.key(0))).prepare(x)
    slabs, kept = workspace.first_slabs(program._slabs), [v.value for v in program._kept]
    compiled = program._run.lower(slabs, [], kept, arrays).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < x.nbytes / 10


def test_training_gives_the_same_bits_with_it(monkeypatch):
    def weights():
        keras.utils.set_random_seed(0)
        layers = [keras.layers.Conv1D(10, 3), keras.layers.BatchNormalization()]
        model = keras.Sequential([keras.Input((12, 2)), *layers, keras.layers.GRU(10)])
        model.compile("adam", "mse")
        x = np.random.default_rng(0).normal(size=(30, 12, 2))
        model.fit(x, x[:, :10, 0], batch_size=8, epochs=2, verbose=0)
        return model.get_weights()

    kept = weights()
    monkeypatch.setattr(workspace, "_LEAST_TOTAL", 2**60)
    np.testing.assert_equal(kept, weights())
