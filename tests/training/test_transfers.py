"""How batches reach an accelerator, with the CPU in its place."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers
from keras_lite.data.feed import feed
from keras_lite.kernels import compiler
from keras_lite.training import padding
from keras_lite.training.cursor import Cursor

X = np.arange(30, dtype="float32").reshape(10, 3) / 30
Y = np.arange(10, dtype="int32") % 2


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(compiler, "platform", lambda: "gpu")


@pytest.mark.parametrize(
    "options, kept",
    [
        (dict(shuffle=True), [True, True]),
        (dict(batch_size=10), [True, True]),
        (dict(class_weight={1: 2.0}), [True, False, False]),
        (dict(transform=np.sqrt), [False, True]),
    ],
)
def test_arrays_on_the_device_are_cut_there(gpu, options, kept):
    options = dict(batch_size=4, seed=1) | options
    on_host, on_device = (feed(to(X), to(Y), **options).epoch(0) for to in (np.array, jnp.array))
    for wanted, found in zip(on_host, on_device, strict=True):
        assert [isinstance(part, jax.Array) for part in found] == kept
        jax.tree.map(np.testing.assert_array_equal, found, wanted)


def test_a_batch_on_the_device_is_padded_there(gpu):
    ids = keras.Input((None,), dtype="int32")
    pooled = layers.GlobalAveragePooling1D()(layers.Embedding(2, 2, mask_zero=True)(ids))
    (padded,) = padding.bucketing(keras.Model(ids, pooled), "predict")((jnp.ones((2, 3), int),))
    assert isinstance(padded, jax.Array) and padded.tolist() == [[1] * 3 + [0] * 13] * 2


def test_the_next_batch_is_on_its_way_before_a_step_but_not_past_the_epoch(gpu, monkeypatch):
    events, put = [], jax.device_put
    monkeypatch.setattr(jax, "device_put", lambda x: events.append(f"copy {x[0]}") or put(x))
    cursor = Cursor(feed(np.arange(5), batch_size=1), steps=3)
    for (batch,) in cursor.epoch():
        events.append(f"step {batch[0]}")
        assert cursor.offset == batch[0] + 1
    assert events == ["copy 0", "copy 1", "step 0", "copy 2", "step 1", "step 2"]


def test_a_failing_batch_comes_after_the_steps_before_it(gpu):
    batches = Cursor(feed(iter([X, X, (X, X, X, X)])), None).epoch()
    assert len(next(batches)) == len(next(batches)) == 1
    with pytest.raises(ValueError, match="not 4 items"):
        next(batches)


def test_results_are_those_of_a_cpu(request):
    def run(x, y):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
        model.compile("sgd", "mse")
        history = model.fit(x, y, 4, 2, verbose=0, validation_split=0.2).history
        return history, model.predict(x, 5, verbose=0)

    wanted = run(X, Y)
    request.getfixturevalue("gpu")
    found = run(jnp.array(X), jnp.array(Y))
    jax.tree.map(lambda *pair: np.testing.assert_allclose(*pair, 1e-5), found, wanted)
