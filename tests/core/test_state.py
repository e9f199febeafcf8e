"""Variables, and their updates inside transforms."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers, ops
from keras_lite.core import checks

X = np.ones((2, 3), "float32")


def test_a_variable_copies_what_it_is_given_and_keeps_its_shape_and_dtype():
    source = np.ones(2, "float32")
    variable = keras.Variable(source)
    source[:] = 5
    variable.assign_add([1, 2])
    assert variable.numpy().tolist() == [2, 3] and variable.dtype == "float32"
    assert (np.ones(2) + variable * 2).tolist() == [5, 7]
    with pytest.raises(ValueError, match=r"has shape \(2,\) but got a value of shape \(3,\)"):
        variable.assign(np.ones(3))


def test_jit_sees_live_values_and_writes_back():
    total, step = keras.Variable(0.0), keras.Variable(1.0)
    advance = ops.jit(lambda: total.assign_add(step))
    advance()
    step.assign(10.0)
    assert float(advance()) == float(total) == 11


def test_donation_spares_arrays_that_were_kept_or_are_shared():
    a, b = keras.Variable(np.zeros(3)), keras.Variable(np.zeros(3))
    advance = ops.jit(lambda: (a.assign_add(np.ones(3)), b.assign(a))[0])
    returned = advance()
    kept = a.value
    b.assign(kept)
    advance(), advance()
    assert kept.tolist() == returned.tolist() == [1, 1, 1] and b.numpy().tolist() == [3, 3, 3]


def test_jit_takes_and_returns_things_that_are_no_arrays():
    f = ops.jit(lambda x, how, variable: {"y": x * variable if how == "times" else x, "how": how})
    result = f(X, "times", keras.Variable(3.0))
    assert result["how"] == "times" and result["y"][0, 0] == 3


def test_state_made_on_every_call_is_an_error():
    with pytest.raises(ValueError, match="New variables .* appear on every call"):
        ops.jit(lambda x: layers.Dense(1)(x))(X)


def test_a_write_under_the_users_own_jit_is_an_error():
    variable = keras.Variable(0.0, name="count")
    with pytest.raises(ValueError, match="'count' was assigned inside a JAX transform"):
        jax.jit(variable.assign)(1.0)
    assert float(variable) == 0


@pytest.mark.parametrize(
    "run, expected",
    [
        (lambda bump: ops.scan(lambda c, x: (c, bump()), 0, length=3), 3),
        (lambda bump: ops.map(lambda x: bump(), X), 2),
        (lambda bump: ops.fori_loop(0, 4, lambda i, x: bump(), 0.0), 4),
        (lambda bump: ops.while_loop(lambda x: x < 5, lambda x: bump(), 0.0), 5),
        (lambda bump: ops.cond(True, bump, lambda: 0.0), 1),
        (lambda bump: ops.cond(False, bump, lambda: 0.0), 0),
        (lambda bump: ops.grad(lambda x: x * bump())(1.0), 1),
    ],
)
def test_updates_are_carried_out_of_transforms(run, expected):
    count = keras.Variable(0.0)
    ops.jit(lambda: run(lambda: count.assign_add(1.0)))()
    assert float(count) == expected


def test_grad_follows_variables_through_a_layer():
    layer = layers.Dense(1)
    layer(X)
    kernel, bias = ops.grad(lambda _: layer(X).sum())(layer.trainable_variables)
    assert kernel.tolist() == [[2], [2], [2]] and bias.tolist() == [2]


def test_stateless_scope_records_updates_without_making_them():
    variable = keras.Variable(1.0)
    with keras.StatelessScope([(variable, 5.0)]) as scope:
        variable.assign_add(1.0)
    assert float(scope.get_current_value(variable)) == 6 and float(variable) == 1


def test_a_failed_check_in_compiled_code_changes_nothing():
    total = keras.Variable(0.0)

    @ops.jit
    def add(x):
        checks.require_indices(x, 3, "bad index {value}")
        total.assign_add(x.sum())

    add(jnp.array([1.0, 2.0]))
    with pytest.raises(ValueError, match="bad index 1.5"):
        add(jnp.array([1.5, 2.0]))
    add(jnp.array([0.0, 1.0]))
    assert float(total) == 4


def test_unseeded_draws_are_fresh_under_jit_and_repeat_with_the_seed():
    draw = ops.jit(lambda: keras.random.uniform(()))
    runs = []
    for _ in range(2):
        keras.utils.set_random_seed(0)
        runs.append([float(draw()), float(draw())])
    assert runs[0] == runs[1] and runs[0][0] != runs[0][1]


def test_operators_of_variables_take_lists_and_combine_bits_or_truth_values():
    counts = keras.Variable([0, 2, 4], trainable=False)
    assert (counts & [1, 3, 3]).tolist() == [0, 2, 0]
    assert (0.5 ^ counts).tolist() == [True, False, False]
    assert (counts - [1, 1, 1]).tolist() == [-1, 1, 3] and all(counts == [0, 2, 4])


@pytest.mark.parametrize("name", ["constraint", "regularizer", "overwrite_with_gradient"])
def test_text_as_a_setting_of_a_variable_is_refused(name):
    with pytest.raises(ValueError, match=name):
        setattr(keras.Variable(1.0), name, "l2")
