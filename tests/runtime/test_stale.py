"""Compiled programs follow every edit of what they read, and no other."""

import dataclasses
import random

import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers, ops
from keras_lite.core.watch import Watched
from keras_lite.optimizers import schedules
from keras_lite.runtime.program import Program

X = np.random.default_rng(0).normal(size=(4, 3)).astype("float32")
Y = X.sum(1, keepdims=True)


@pytest.fixture
def compiles(monkeypatch):
    """A list that grows by one for each program that is compiled."""
    made, original = [], Program._compile
    monkeypatch.setattr(Program, "_compile", lambda *args: made.append(original(*args)))
    return made


@dataclasses.dataclass
class Options:
    shift: float = 0.0


class Scale(layers.Layer):
    power = 1

    def __init__(self):
        super().__init__()
        self.factor, self.terms, self.options = 1.0, [0.0], Options()
        self.table, self.offsets, self.lazy = {"gain": 1.0}, np.zeros(2, "float32"), None
        self.calls, self.log, self.steps_seen = 0, [], 0

    def call(self, x):
        self.calls += 1
        self.log.append(x.shape)
        if self.lazy is None:
            self.lazy = 1.0
        self.last = x**self.power * self.factor * self.table["gain"] * self.lazy
        return self.last + sum(self.terms) + self.options.shift + self.offsets


class Empty(layers.Dense):
    pass


def make(*middle, **options):
    keras.utils.set_random_seed(0)
    first = Empty(2, kernel_regularizer="l2", activity_regularizer="l2")
    model = keras.Sequential([keras.Input((3,)), first, *middle, layers.Dense(1)])
    optimizer = keras.optimizers.SGD(schedules.ExponentialDecay(0.02, 10, 0.9))
    model.compile(optimizer, keras.losses.Huber(), **options)
    return model


def set_to(find, name, convert=float):
    return lambda model, value: setattr(find(model), name, convert(value))


def first(model):
    return model.layers[0]


def scale(model):
    return model.layers[1]


EDITS = [
    set_to(first, "activation", lambda v: ops.tanh if v > 0.5 else ops.sigmoid),
    set_to(lambda m: m.layers[-1], "activation", lambda v: lambda x: x * v),
    set_to(first, "trainable", lambda v: v > 0.5),
    set_to(lambda m: m.layers[-1].kernel, "trainable", lambda v: v > 0.5),
    set_to(lambda m: first(m).kernel, "constraint", keras.constraints.MaxNorm),
    set_to(lambda m: first(m).activity_regularizer, "l2"),
    set_to(lambda m: first(m).kernel.regularizer, "l2"),
    set_to(lambda m: m.loss, "delta"),
    set_to(lambda m: m.optimizer, "clipvalue"),
    set_to(lambda m: m.optimizer, "learning_rate", lambda v: schedules.CosineDecay(v / 20, 50)),
    set_to(lambda m: m.optimizer._learning_rate, "initial_learning_rate", lambda v: v / 20),
    set_to(scale, "factor"),
    set_to(scale, "lazy"),
    set_to(scale, "power", lambda v: 1 + (v > 0.5)),
    set_to(lambda m: scale(m).options, "shift"),
    lambda model, value: scale(model).terms.append(value),
    lambda model, value: scale(model).table.update(gain=value),
    lambda model, value: scale(model).offsets.fill(value),
]
CALLS = [
    lambda model: model.train_on_batch(X, Y),
    lambda model: model.fit(X, Y, shuffle=False, verbose=0).history["loss"],
    lambda model: model.evaluate(X, Y, verbose=0),
    lambda model: model.predict(X, verbose=0),
    lambda model: [model.layers[-1](X[:, :2]).sum(), model(X).sum(), sum(model.losses)],
]


@pytest.mark.parametrize("seed", range(2))
def test_random_edits_and_calls_give_what_plain_python_gives(seed):
    rng, pair = random.Random(seed), [make(Scale()), make(Scale(), run_eagerly=True)]
    for layer in pair[1]._flatten_layers():
        layer.supports_jit = False
    pair[1].optimizer._is_pure = lambda: False
    for edit in [lambda model, value: None, *rng.sample(EDITS, len(EDITS))]:
        value = rng.uniform(0.1, 0.9)
        for model in pair:
            edit(model, value)
        for call in rng.sample(CALLS, 2):
            np.testing.assert_allclose(*map(call, pair), rtol=1e-4, atol=1e-5)
    for ours, plain in zip(*(model.get_weights() for model in pair)):
        np.testing.assert_allclose(ours, plain, rtol=1e-4, atol=1e-5)


def test_a_new_schedule_stops_the_next_fit():
    model = make()
    model.fit(X, Y, verbose=0)
    before = model.get_weights()
    model.optimizer.learning_rate = schedules.ExponentialDecay(0.0, 1, 1.0)
    model.fit(X, Y, verbose=0)
    assert all((a == b).all() for a, b in zip(before, model.get_weights()))


def test_an_eager_call_follows_its_regularizer_its_class_and_the_settings(monkeypatch):
    layer = layers.Dense(
        1, kernel_initializer="ones", activity_regularizer=keras.regularizers.L2(1)
    )
    for strength in (1, 1, 10):
        layer.activity_regularizer.l2 = strength
        layer(X)
        assert float(layer.losses[0]) == pytest.approx(strength * (Y**2).mean())
    with monkeypatch.context() as patch:
        patch.setattr(layers.Dense, "call", lambda self, inputs: inputs * 0)
        assert not layer(X).any()
    np.testing.assert_allclose(layer(X), Y, atol=1e-6)
    tiny = ops.jit(lambda: ops.convert_to_tensor(keras.config.epsilon()))
    tiny()
    monkeypatch.setattr(keras.core.settings.values, "epsilon", 0.5)
    assert tiny() == 0.5


def test_a_jitted_step_stops_training_a_kernel_that_is_frozen():
    layer, optimizer = layers.Dense(1), keras.optimizers.SGD(0.1)
    layer.build((None, 3))

    @ops.jit
    def step(x):
        weights = layer.trainable_variables
        optimizer.apply(ops.grad(lambda _: layer(x))(weights), weights)

    step(X)
    layer.kernel.trainable = False
    kernel, bias = layer.get_weights()
    step(X)
    assert (layer.kernel.numpy() == kernel).all() and layer.bias.numpy() != bias


def test_a_cell_that_is_called_eagerly_drops_other_units_in_each_sequence():
    class Own(layers.RNN):
        pass

    layer = Own(layers.SimpleRNNCell(2, dropout=0.5, seed=0), unroll=True)
    x = np.ones((4, 1, 8), "float32")
    assert len({np.asarray(layer(x, training=True)).tobytes() for _ in range(4)}) == 4


def test_a_compiled_graph_of_built_in_layers_is_called_as_one_program(compiles):
    x = keras.Input((3,))
    model = keras.Model(x, layers.Dense(1)(layers.Dense(2)(x)))
    model.compile("sgd", lambda y, y_pred: y - y_pred, metrics=["mae"])
    model(X), model(X)
    assert len(compiles) == 1


def test_a_deleted_weight_is_gone():
    layer = layers.Dense(1)
    layer(X)
    layer.alias = layer.kernel
    del layer.bias, layer.alias
    assert [weight.name for weight in layer.weights] == ["kernel"]


def test_notes_and_equal_values_cost_no_compile(compiles):
    model = make(layer := Scale())

    def keep_notes(batch, logs):
        layer.steps_seen += 1
        layer.log.clear()
        layer.calls, layer.factor, layer.terms = 0, float("1"), [0.0]
        model.notes = model(X)

    hooks = [keras.callbacks.LambdaCallback(on_train_batch_end=keep_notes)]
    counts = []
    for _ in range(3):
        model.fit(X, Y, 2, verbose=0, validation_data=(X, Y), callbacks=hooks)
        model.predict(X, verbose=0)
        counts.append(len(compiles))
    assert counts == [counts[0]] * 3 and "__getattribute__" not in vars(Watched)


def test_a_setting_that_a_step_switches_or_puts_back_is_still_followed(compiles):
    holder = Scale()

    @ops.jit
    def read():
        factor, holder.factor = holder.factor, 0.0
        holder.factor = factor
        return ops.convert_to_tensor(factor)

    for holder.factor in [1.0, 2.0] * 5:
        assert read() == holder.factor
    assert len(compiles) == 2


def test_models_that_share_an_optimizer_take_turns_without_compiling(compiles):
    models, optimizer = [make(), make()], keras.optimizers.Adam()
    for model in models:
        model.compile(optimizer, "mse")
    for model in models * 3:
        model.train_on_batch(X, Y)
    assert len(compiles) == 2 and int(optimizer.iterations) == 6


def test_a_setting_that_keeps_changing_is_followed_and_named(compiles):
    holder, weight, optimizer = Scale(), keras.Variable(0.0), keras.optimizers.SGD(1.0)
    read = ops.jit(lambda: ops.convert_to_tensor(holder.factor))
    with pytest.warns(UserWarning, match="`Scale.factor` keeps changing"):
        for holder.factor in range(9):
            assert read() == holder.factor
    compiles.clear()
    for optimizer.clipvalue in range(1, 21):
        optimizer.apply([np.float32(99)], [weight])
    assert float(weight) == -210 and len(compiles) < 10
