"""Derived shapes, and the graphs of symbolic tensors."""

import jax.numpy as jnp
import numpy as np
import pytest

import keras_lite as keras
from keras_lite import KerasTensor, layers, ops


@pytest.mark.parametrize(
    "function, expected",
    [
        (lambda x: x[:, ::128], (None, None, 6)),
        (lambda x: x[:, 0], (None, 6)),
        (lambda x: ops.split(x, 2, axis=1)[0], (None, None, 6)),
        (lambda x: ops.top_k(ops.swapaxes(x, 1, 2), 3)[0], (None, 6, 3)),
        (lambda x: x + KerasTensor((5, 6)), (None, 5, 6)),
        (lambda x: ops.reshape(x, (-1, 6)), (None, 6)),
    ],
)
def test_unknown_sizes(function, expected):
    assert function(KerasTensor((None, None, 6))).shape == expected


def test_build_sees_none_even_when_call_needs_real_integers():
    seen = []

    class Inner(layers.Layer):
        def build(self, input_shape):
            seen.append(input_shape)

        def call(self, x):
            return x

    class Outer(layers.Layer):
        def __init__(self):
            super().__init__()
            self.inner = Inner()

        def call(self, x):
            return self.inner(x * np.arange(int(x.shape[1]))[:, None])

    assert Outer()(keras.Input((None, 2))).shape == (None, None, 2)
    assert seen == [(None, None, 2)]


def test_function_runs_tensors_hidden_in_lists_and_slices():
    x, stop = KerasTensor((None, 3)), KerasTensor((), "int32")
    function = keras.Function([x, stop], ops.concatenate([x, x * 2])[stop])
    assert function([np.ones((1, 3)), np.array(1)]).tolist() == [2, 2, 2]


def test_a_custom_operation_joins_a_graph():
    class Twice(keras.Operation):
        def call(self, x):
            return jnp.tile(x, 2)

    x = keras.Input((2,))
    model = keras.Model(x, Twice()(x))
    assert model.output_shape == (None, 4) and model(np.ones((1, 2))).shape == (1, 4)


def test_symbolic_tensors_refuse_to_be_values():
    with pytest.raises(ValueError, match="use `keras.ops`"):
        np.asarray(keras.Input((2,)))
    with pytest.raises(TypeError, match="no truth value"):
        bool(keras.Input((2,)))


def test_a_deep_graph_needs_no_recursion():
    x = y = KerasTensor((1,))
    for _ in range(1500):
        y = ops.stop_gradient(y)
    assert len(keras.Function(x, y).operations) == 1500


def test_a_scalar_input_can_be_rounded():
    x = keras.Input(batch_shape=())
    assert keras.Function(x, round(x, 1))(np.float32(0.52)) == 0.5
