"""What the general ops do where Keras is no guide: refusals, data-dependent sizes, 64 bits."""

import jax
import numpy as np
import pytest
from jax.experimental.sparse import BCOO
from numpy.testing import assert_allclose, assert_array_equal

import keras_lite as keras
from keras_lite import ops
from keras_lite.saving import op_names

X = np.float32([[1, -2, 3], [-4, 5, -6]])


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda x: x[x > 0], [(None,)]),
        (lambda x: x[:, ::128], [(None, 1)]),
        (lambda x: x[::128], [(None, 3)]),
        (lambda x: x[:, [2, 0]], [(None, 2)]),
        (lambda x: x[ops.argmax(x, 0)], [(3, 3)]),
        (lambda x: ops.nonzero(x), [(None,), (None,)]),
        (lambda x: ops.unique(x, return_inverse=True), [(None,), (None, 3)]),
        (lambda x: ops.arange(ops.argmax(x)), [(None,)]),
        (lambda x: ops.repeat(x, ops.argmax(x, 0), axis=1), [(None, None)]),
        (lambda x: ops.segment_sum(x, ops.argmax(x, 1)), [(None, 3)]),
        (lambda x: ops.bincount(ops.argmax(x, 1), x[:, 0]), [(None,)]),
        (lambda x: ops.clip(x, -x, 2), [(None, 3)]),
        (lambda x: ops.slice(x, ops.argmin(x, 1), (1, -1)), [(1, None)]),
        (lambda x: ops.unstack(x, num=2), [(3,), (3,)]),
        (lambda x: ops.repeat(x, [4, 1], axis=0), [(None, 3)]),
        (lambda x: ops.einsum("ab,->ba", x, 0.5), [(3, None)]),
        (lambda x: ops.reshape(x, (None, 1, 3)), [(None, 1, 3)]),
        (lambda x: ops.reshape(x, ops.argmax(x[:, 1:], 0) + 2)[0], [(None,)]),
        (lambda x: ops.split(ops.tile(x, (11, 1)), 11)[:1], [(None, 3)]),
    ],
)
def test_graphs_give_what_direct_calls_give(function, shapes):
    x = keras.KerasTensor((None, 3))
    outputs = keras.tree.flatten(function(x))
    assert [y.shape for y in outputs] == shapes
    value = ops.array(X)
    value = value if shapes != [(None, 2)] else X  # JAX arrays refuse lists as indices
    for a, b in zip(keras.Function(x, outputs)(X), keras.tree.flatten(function(value))):
        assert_array_equal(a, b)


def test_float_positions_in_a_graph_get_a_warning():
    with pytest.warns(UserWarning, match="takes integers as `indices`"):
        assert ops.scatter(keras.Input((1,)), keras.Input((6,)), (9, 6)).shape == (9, 6)


def test_a_list_and_a_tuple_stay_different_keys_in_a_config():
    x = keras.Input((3,))
    model = keras.models.model_from_json(keras.Model(x, [x[[1, 0]], x[1, 0]]).to_json())
    assert [y.tolist() for y in model(X)] == [X[[1, 0]].tolist(), -4]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.zeros((None, 2)), "unknown size; use `ops.zeros_like`"),
        (lambda: ops.reshape(keras.Input((4,)), (None, -1)), "write -1"),
        (lambda: ops.reshape(X, (3, -2)), "write -1"),
        (lambda: ops.histogram(X, range=(2, -2)), "lowest, highest"),
        (lambda: ops.unstack(keras.Input((4,))), "pass `num`"),
        (lambda: ops.where(X < 0, x2=1), "pass both, or neither"),
        (lambda: ops.diagonal(X, 0, 1, -1), "are one axis"),
        (lambda: ops.unstack(X, num=5), "has 2 slices"),
        (lambda: ops.unstack(keras.Input((4,)), axis=2), "axis 2 is out of bounds"),
        (lambda: ops.slice(X, (0, 1), (1, 1, 1)), "one of each for every axis"),
        (lambda: ops.grad(ops.add, (1, 3))(X, X), "has 2 positional arguments"),
        (lambda: ops.grad(ops.add, (-2, 0))(X, X), "each only once"),
        (lambda: ops.pad(X, 1, "reflect", 2.0), "no meaning in mode 'reflect'"),
        (lambda: ops.bincount([1, -1]), "got -1"),
        (lambda: jax.jit(ops.bincount)(np.int32([1])), "pass `minlength`"),
        (lambda: ops.jit(ops.bincount)(np.int32([4]), minlength=3), "got 4; use 0 to 2"),
        (lambda: jax.jit(ops.segment_sum)(X, np.int32([0, 1])), "pass `num_segments`"),
        (lambda: ops.scatter_update(X, [[0, 0]], [1.0], "mean"), "`reduction` is 'mean'"),
        (lambda: ops.cholesky(-np.eye(2)), "positive definite"),
        (lambda: ops.fft((X, X[0])), "floats of one shape"),
        (lambda: ops.stft(X, 3, 1, 2), "at least `sequence_length`"),
        (lambda: ops.rearrange(X, "a b -> a"), "each name once on each side"),
        (lambda: ops.rearrange(X, "a (b c) -> a b c", b=2), "does not split"),
        (lambda: ops.rearrange(X, "a b -> b a", c=2), "no axis 'c'"),
        (lambda: ops.convert_to_tensor(X, ragged=True), "ops.ragged"),
        (lambda: keras.config.set_x64_mode("on"), "'explicit_x64'"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("call", "kind"),
    [(lambda x: x @ x, TypeError), (lambda x: ops.swapaxes(x, 0, -7), IndexError)],
)
def test_a_misfit_in_a_graph_is_a_value_error_as_well(call, kind):
    with pytest.raises(ValueError) as caught:
        call(keras.KerasTensor((6, 2)))
    assert isinstance(caught.value, kind)


def test_a_graph_warns_of_what_will_go_wrong_when_it_runs():
    rows = keras.KerasTensor((None,))
    with pytest.warns(UserWarning, match="`take` takes integers as `indices`, not float32"):
        picked = ops.take(X, rows, axis=0)
    assert_array_equal(keras.Function(rows, picked)(np.int32([1])), X[[1]])
    with pytest.warns(UserWarning, match="index -4 reads the end of an axis of size 3"):
        picked[None, ..., -4]


def test_a_graph_knows_which_results_are_sparse():
    x, dense = keras.KerasTensor((None, 3), sparse=True), keras.KerasTensor((4, 3))
    outputs = [-x, x * dense, x + dense, ops.exp(x), ops.digitize(x, [1]), ops.digitize(x, [-1])]
    assert [y.sparse for y in outputs] == [True, True, False, False, True, False]


def test_sparse_rows_stay_rows_and_their_gaps_divide_like_zeros():
    x = BCOO((X[:1], np.int32([[1]])), shape=(2, 3))
    doubled, divided = jax.jit(lambda x: ops.add(x, x))(x), ops.divide(x, [2.0, 0.0, 1.0])
    assert_array_equal(ops.sum(x, 0, keepdims=True).todense(), X[:1])
    assert doubled.n_dense == divided.n_dense == 1
    assert_array_equal(doubled.todense(), [[0, 0, 0], [2, -4, 6]])
    assert_array_equal(divided.todense(), [[0, np.nan, 0], [0.5, -np.inf, 3]])


def test_only_stored_ids_are_counted():
    ids = BCOO((np.int32([2, 0]), np.int32([[1], [4]])), shape=(9,))
    assert ops.bincount(ids).todense().tolist() == [1, 0, 1]


def test_variables_are_operands():
    v = keras.Variable(X)
    assert_array_equal(ops.concatenate([v, ops.power(v, v.value * 0)]), np.vstack([X, X**0]))
    assert (ops.shape(v), ops.size(v), ops.dtype(v)) == ((2, 3), 6, "float32")


def test_distances_have_a_gradient_at_zero():
    gradient = jax.jit(jax.grad(lambda x: ops.cdist(x, x).sum()))(X)
    assert_allclose(gradient[0], 2 * (X[0] - X[1]) / np.linalg.norm(X[0] - X[1]), rtol=1e-5)


def test_64_bits_on_request():
    fine = 1 + 2.0**-40
    keras.config.set_x64_mode("explicit_x64")
    try:
        assert keras.config.x64_mode() == "explicit_x64"
        variable = keras.Variable(np.array([fine]), dtype="float64")
        variable.assign_add(ops.convert_to_tensor([fine], "float64"))
        assert ops.convert_to_numpy(ops.sum(variable)) == 2 * fine
        drawn = keras.random.normal((1, 3, 2), dtype="float64")
        assert ops.max_pool(drawn, 2, padding="same").dtype == "float64"
        assert keras.metrics.sparse_categorical_accuracy(ops.argmax(drawn, -1), drawn).all()
        assert ops.add(keras.KerasTensor((1,), "float64"), 1).dtype == "float64"
        assert (
            ops.convert_to_tensor(np.ones(1)).dtype == keras.Variable(np.ones(1)).dtype == "float32"
        )
    finally:
        keras.config.set_x64_mode("off")
    assert (keras.config.x64_mode(), ops.ones(1, "float64").dtype) == ("off", "float32")


def load_op(class_name, module="keras.src.ops.numpy", **config):
    envelope = {"module": module, "class_name": class_name, "config": config}
    return op_names.from_envelope(envelope, (X,), {})[0]


def test_ops_saved_by_earlier_keras_versions_load():
    assert_array_equal(load_op("Amax", axis=[1], dtype={"name": "float32"})(X), [3, 5])


@pytest.mark.parametrize(
    ("name", "module"),
    [("system", "os"), ("Jit", "keras_lite.ops"), ("ConvertToNumpy", "keras.src.ops.core")],
)
def test_a_file_can_name_nothing_but_ops(name, module):
    with pytest.raises(TypeError, match=f"no op '{name}'"):
        load_op(name, module)


def test_an_unknown_setting_is_not_ignored():
    with pytest.raises(ValueError, match="the setting `where`"):
        load_op("Sum", where=True)
