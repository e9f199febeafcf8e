"""What the recurrent layers do where Keras is no oracle."""

import json

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import keras_lite as keras
from keras_lite import layers, ops
from tests.kernels.cases import MASK, normal

X = normal(4, 5, 2)


def running_sum(**options):
    ones = dict(kernel_initializer="ones", recurrent_initializer="ones")
    return layers.SimpleRNN(1, activation=None, use_bias=False, stateful=True, **ones, **options)


def test_state_carries_through_predict_and_from_fit_until_it_is_reset():
    model = keras.Sequential([keras.Input((2, 1), batch_size=1), running_sum()])
    ones = np.ones((1, 2, 1), "float32")
    assert [model.predict(ones, verbose=0).item() for _ in range(3)] == [2, 4, 6]
    model.reset_states()
    model.compile(keras.optimizers.SGD(0.0), "mse")
    model.fit(ones, ones[:, 0], epochs=2, verbose=0)
    assert model.predict(ones, verbose=0).item() == 6
    with pytest.raises(ValueError, match="batch size|shape"):
        model.predict(np.ones((2, 2, 1), "float32"), verbose=0)
    assert model(ones).item() == 8


@pytest.mark.parametrize("unroll", [False, True])
def test_each_direction_carries_its_own_state(unroll):
    layer = layers.Bidirectional(running_sum(return_sequences=True, unroll=unroll))
    x = np.float32([[[1], [2]]])
    assert_array_equal(layer(x), [[[1, 3], [3, 2]]])
    assert_array_equal(layer(x), [[[4, 6], [6, 5]]])
    layer.reset_state()
    assert not np.any([state.numpy() for state in layer.states])


@pytest.mark.filterwarnings("error")
def test_a_mask_is_reported_only_if_it_is_lost():
    x = layers.Embedding(5, 2, mask_zero=True)(keras.Input((None,), dtype="int32"))
    layers.Dense(1)(layers.LSTM(2)(x))
    layers.Bidirectional(layers.GRU(2))(x)
    assert layers.LSTM(2, return_sequences=True)(x)._keras_mask is not None
    dropping = layers.LSTM(2, return_sequences=True)
    dropping.supports_masking = False
    with pytest.raises(UserWarning, match="without their mask"):
        dropping(x)


@pytest.mark.parametrize(
    "make",
    [
        lambda **k: layers.LSTM(2, **k),
        lambda **k: layers.RNN([layers.GRUCell(2), layers.LSTMCell(2)], **k),
        lambda **k: layers.Bidirectional(layers.GRU(2), **k),
        lambda **k: layers.TimeDistributed(layers.Dense(2), **k),
    ],
)
def test_arguments_reach_the_wrapped_layers(make):
    layer = make(dtype="float16", trainable=False)
    assert layer(keras.Input((5, 2))).dtype == "float16"
    assert {weight.dtype for weight in layer.weights} == {"float16"}
    assert layer.weights and not any(weight.trainable for weight in layer.weights)


@pytest.mark.parametrize("unroll", [False, True])
def test_dropout_drops_the_same_inputs_at_every_step(unroll):
    options = dict(kernel_initializer="identity", recurrent_initializer="zeros", unroll=unroll)
    layer = layers.SimpleRNN(16, None, dropout=0.5, return_sequences=True, seed=0, **options)
    ones = np.ones((4, 3, 16), "float32")
    first, second = (np.asarray(layer(ones, training=True)) for _ in range(2))
    assert set(first.flat) == {0, 2} and (first == first[:, :1]).all()
    assert (first != second).any()


def test_recurrent_dropout_drops_the_same_states_at_every_step():
    options = dict(kernel_initializer="identity", recurrent_initializer="identity", seed=0)
    layer = layers.SimpleRNN(16, None, recurrent_dropout=0.5, **options)
    assert set(np.ravel(layer(np.ones((4, 3, 16), "float32"), training=True))) == {1, 1 + 2 + 4}


def test_a_gradient_penalty_equals_that_of_the_step_by_step_loop():
    class Stepped(layers.GRUCell):
        pass

    def penalty_gradients(cell):
        layer = layers.RNN(cell)
        layer.build(X.shape)
        layer.set_weights([normal(*weight.shape) / 2 for weight in layer.weights])

        def penalty(_):
            return ops.sum(jax.grad(lambda x: layer(x, mask=MASK).sum())(X) ** 2)

        return ops.jit(lambda: ops.grad(penalty)(layer.trainable_variables))()

    for fused, stepped in zip(*map(penalty_gradients, (layers.GRUCell(2), Stepped(2)))):
        assert_allclose(fused, stepped, atol=1e-5)
        assert np.any(fused)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: layers.LSTM(2, use_cudnn="yes"), "use_cudnn"),
        (lambda: layers.LSTM(2, "relu", use_cudnn=True)(X), "needs the tanh"),
        (lambda: layers.Bidirectional(layers.GRU(2, unroll=True, use_cudnn=True))(X), "unroll"),
        (lambda: layers.LSTM(2)(X, initial_state=[X[:, 0]]), "needs states of the shapes"),
        (lambda: layers.GRU(2)(X, mask=MASK[:, :3]), "one flag for each step"),
        (lambda: layers.GRU(2, stateful=True)(keras.Input((5, 2))), "fixed batch size"),
        (lambda: layers.GRU(2, unroll=True)(keras.Input((None, 2))), "unknown length"),
        (lambda: layers.RNN(layers.Dense(2)), "needs `state_size`"),
        (lambda: layers.Bidirectional(layers.Dense(2)), "pass a recurrent layer"),
        (lambda: layers.Bidirectional(layers.GRU(2), backward_layer=layers.GRU(2)), "same way"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_conv_lstm_skips_masked_frames():
    layer, frames = layers.ConvLSTM1D(2, 2), np.random.default_rng(0).normal(size=(1, 3, 4, 2))
    masked = layer(frames, mask=np.array([[True, False, True]]))
    np.testing.assert_allclose(masked, layer(frames[:, ::2]), atol=1e-6)


def test_the_halves_of_a_saved_bidirectional_have_the_ids_that_keras_needs():
    model = keras.Sequential([keras.Input((2, 1)), layers.Bidirectional(layers.SimpleRNN(1))])
    config = json.loads(model.to_json())["config"]["layers"][-1]["config"]
    assert config["layer"]["shared_object_id"] != config["backward_layer"]["shared_object_id"]


def test_directions_of_unequal_width_cannot_be_added():
    backward = layers.SimpleRNN(np.int32(4), go_backwards=True)
    assert type(backward.units) is int
    layer = layers.Bidirectional(layers.SimpleRNN(2), "sum", backward_layer=backward)
    with pytest.raises(ValueError, match=r"widths \(2, 4\)"):
        layer(keras.Input((3, 1)))
