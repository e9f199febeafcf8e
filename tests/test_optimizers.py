"""Update rules against worked values, and what optimizers refuse."""

import numpy as np
import pytest

import keras_lite as keras
from keras_lite import optimizers
from keras_lite.optimizers import SGD, schedules

GRADIENT = np.array([3, -4], "float32")


def weight(name="w"):
    return keras.Variable(np.ones(2, "float32"), name=name)


def scaled(variable):
    return optimizers.LossScaleOptimizer(SGD())


def moved(optimizer, *gradients):
    """How far the steps take a weight down from 1."""
    variable = weight()
    for gradient in gradients:
        optimizer.apply([gradient], [variable])
    return 1 - variable.numpy()


@pytest.mark.parametrize(
    ("name", "options", "steps", "expected"),
    [
        ("SGD", {}, 1, [0.3, -0.4]),
        ("SGD", {"momentum": 0.5}, 2, [0.75, -1]),
        ("SGD", {"momentum": 0.5, "nesterov": True}, 1, [0.45, -0.6]),
        ("SGD", {"clipnorm": 1}, 1, [0.06, -0.08]),
        ("SGD", {"clipvalue": 3.5}, 1, [0.3, -0.35]),
        ("SGD", {"clipvalue": -1}, 1, [0.3, -0.4]),
        ("SGD", {"global_clipnorm": -1}, 1, [0.3, -0.4]),
        ("SGD", {"loss_scale_factor": 10}, 1, [0.03, -0.04]),
        ("SGD", {"gradient_accumulation_steps": 2}, 3, [0.3, -0.4]),
        ("Adam", {}, 2, [0.2, -0.2]),
        ("AdamW", {"weight_decay": 0.5}, 1, [0.15, -0.05]),
        ("Adagrad", {"initial_accumulator_value": 16}, 1, [0.3 / 5, -0.4 / 32**0.5]),
        ("RMSprop", {"rho": 0.75}, 1, [0.2, -0.2]),
        ("Lion", {}, 1, [0.1, -0.1]),
    ],
)
def test_worked_steps(name, options, steps, expected):
    optimizer = getattr(optimizers, name)(0.1, **options)
    np.testing.assert_allclose(moved(optimizer, *[GRADIENT] * steps), expected, rtol=1e-4)


def test_a_scaled_step_that_overflows_is_skipped_and_halves_the_scale():
    optimizer = optimizers.LossScaleOptimizer(SGD(0.1), initial_scale=4)
    np.testing.assert_allclose(moved(optimizer, GRADIENT * np.inf, GRADIENT), [0.15, -0.2], 1e-5)


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        (schedules.ExponentialDecay(1, 2, 0.25), [1, 0.5, 0.25]),
        (schedules.InverseTimeDecay(1, 2, 1, staircase=True), [1, 1, 0.5]),
        (schedules.PiecewiseConstantDecay([1], [3, 2]), [3, 3, 2]),
        (schedules.CosineDecay(0, 2, warmup_target=1, warmup_steps=1), [0, 1, 0.5]),
    ],
)
def test_worked_schedules(schedule, rates):
    np.testing.assert_allclose([schedule(step) for step in range(3)], rates, atol=1e-6)


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda: SGD(clipnorm=1, clipvalue=1), "conflict; set one"),
        (lambda: SGD("fast"), "`learning_rate` is 'fast'"),
        (lambda: SGD(momentum=2), "momentum"),
        (lambda: optimizers.Adadelta(rho=95), "`rho` is 95"),
        (lambda: optimizers.RMSprop(momentum=-0.9), "`momentum` is -0.9"),
        (lambda: optimizers.Adagrad(initial_accumulator_value=-1), "accumulator"),
        (lambda: moved(optimizers.MultiOptimizer(scaled), GRADIENT), "never scaled"),
        (lambda: optimizers.AdamW(weight_decay=None), "or use Adam"),
        (lambda: optimizers.LossScaleOptimizer("sgd"), "not an optimizer"),
        (lambda: schedules.PiecewiseConstantDecay([1], [3]), "one value more"),
        (lambda: schedules.PiecewiseConstantDecay([2, 1], [3, 2, 1]), "rising order"),
        (lambda: SGD().apply([GRADIENT]), "not built"),
        (lambda: SGD().apply([None], [weight()]), "Every gradient is None"),
        (lambda: SGD().apply([GRADIENT], [GRADIENT]), "pass Variables"),
    ],
)
def test_bad_arguments(action, cause):
    with pytest.raises(ValueError, match=cause):
        action()


def test_a_refused_call_changes_nothing():
    optimizer, first, second = SGD(momentum=0.5), weight(), weight("second")
    optimizer.build([first, second])
    with pytest.raises(ValueError, match=r"'second' has shape \(2,\) but its gradient \(1,\)"):
        optimizer.apply([GRADIENT, GRADIENT[:1]], [first, second])
    with pytest.raises(ValueError, match="not built for 'third'"):
        optimizer.apply([GRADIENT, GRADIENT], [first, weight("third")])
    with pytest.raises(ValueError, match="has shape"):
        optimizer.set_weights([7, 0.5, GRADIENT, GRADIENT[:1]])
    assert first.numpy().tolist() == [1, 1] and int(optimizer.iterations) == 0


def test_a_weight_without_a_gradient_is_named_and_left_alone():
    used, unused = weight(), weight("unused")
    with pytest.warns(UserWarning, match="unused"):
        SGD(1.0).apply([GRADIENT, None], [used, unused])
    assert (used.numpy().tolist(), unused.numpy().tolist()) == ([-2, 5], [1, 1])


def test_a_scheduled_rate_cannot_be_set():
    with pytest.raises(TypeError, match="follows a schedule"):
        SGD(schedules.CosineDecay(1, 2)).learning_rate = 0.1


def test_decay_exclusions_take_effect_or_say_why_not():
    layer = keras.layers.Dense(1, kernel_initializer="ones", bias_initializer="ones", name="head")
    layer.build((None, 1))
    optimizer = keras.optimizers.SGD(0.5, weight_decay=1)
    optimizer.exclude_from_weight_decay(var_names=["head"])
    with pytest.warns(UserWarning, match="replaces the earlier"):
        optimizer.exclude_from_weight_decay(var_names="balance|bias")
    optimizer.apply([np.zeros(w.shape) for w in layer.weights], layer.weights)
    assert [w.item() for w in layer.get_weights()] == [0.5, 1]
    optimizer = keras.optimizers.SGD(0.5, weight_decay=1)
    optimizer.exclude_from_weight_decay(var_names=["head"])
    with pytest.warns(UserWarning, match="'head' spares nothing"):
        optimizer.build(layer.weights)


def test_a_saved_optimizer_loads_with_a_setting_that_is_refused_in_code():
    config = optimizers.RMSprop().get_config() | {"momentum": -1}
    assert optimizers.deserialize({"class_name": "RMSprop", "config": config}).momentum == -1


def test_a_slot_starts_from_an_array():
    assert SGD().add_variable((2,), GRADIENT).numpy().tolist() == [3, -4]


def test_muon_steps_along_what_a_subclass_makes_of_the_momentum():
    class Plain(optimizers.Muon):
        def zeropower_via_newtonschulz5(self, x, steps):
            return x

    matrix = keras.Variable(np.zeros((4, 1), "float32"))
    Plain(1.0, nesterov=False, rms_rate=3).apply([np.ones((4, 1))], [matrix])
    assert matrix.numpy().ravel().tolist() == [-6] * 4
