"""What the comparison with Keras cannot show about core, noise, reshaping and merging layers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import sparse

import keras_lite as keras
from keras_lite import layers


def ones(*shape):
    return np.ones(shape, "float32")


@pytest.mark.parametrize("bad", [5, -1, 1.5])
def test_a_bad_id_is_named_with_its_layer(bad):
    with pytest.raises(ValueError, match=f"Embedding 'words' got the id {bad},"):
        layers.Embedding(5, 2, name="words")(np.array([[0, bad]]))


def test_a_bad_id_in_fit_leaves_the_weights_alone():
    model = keras.Sequential([keras.Input((2,), dtype="int32"), layers.Embedding(5, 2)])
    model.compile("sgd", "mse")
    before = model.get_weights()
    with pytest.raises(ValueError, match="got the id 9"):
        model.fit(np.array([[1, 9], [1, 2]]), ones(2, 2, 2), 1, shuffle=False, verbose=0)
    np.testing.assert_array_equal(model.get_weights(), before)


def test_a_bad_id_gives_nan_where_it_cannot_be_checked():
    rows = jax.jit(layers.Embedding(5, 1))(np.array([4, 5, -1]))
    assert np.isnan(rows).ravel().tolist() == [False, True, True]


def test_float_ids_are_not_rounded_to_half_precision():
    table = np.arange(400.0)[:, None] % 2
    layer = layers.Embedding(400, 1, weights=[table], dtype="mixed_bfloat16")
    assert layer(np.float32([399])) == 1


def test_the_gaps_of_sparse_ids_are_id_0():
    layer = layers.Embedding(3, 1, weights=[np.float32([[7], [8], [9]])], mask_zero=True)
    ids = sparse.BCOO((np.array([2]), np.array([[1]])), shape=(2,))
    assert layer(ids).tolist() == [[7], [9]] and layer.compute_mask(ids).tolist() == [False, True]


@pytest.mark.parametrize(
    "equation, output_shape, shape",
    [
        ("abc,cde->abde", (None, 2, 3), (2, 3, 4)),
        ("abcd,cde->abe", (None, 4), (2, 3, 2, 3)),
        ("...bc,bcd->...d", 3, (2, 3, 3, 3)),
        ("abcd,dce->abe", (None, 4), (2, 3, 3, 3)),  # these three only look like one product
        ("abc,cde->abed", (None, 3, 3), (2, 3, 3)),
        ("abc,bcd->abd", (3, 3), (2, 3, 3)),
        ("ab,b->a", 2, (2, 3)),
    ],
)
def test_einsum_dense_is_the_einsum(equation, output_shape, shape):
    layer = layers.EinsumDense(equation, output_shape)
    layer.build(shape)

    def with_gradients(product):
        y, backward = jax.vjp(product, x, layer.kernel.value)
        return y, *backward(jnp.cos(y))

    x = np.random.default_rng(0).normal(size=shape).astype("float32")
    products = [
        lambda x, kernel: layer.stateless_call([kernel], [], x)[0],
        lambda x, kernel: jnp.einsum(equation, x, kernel),
    ]
    for ours, plain in zip(*jax.jit(lambda: list(map(with_gradients, products)))()):
        np.testing.assert_allclose(ours, plain, atol=1e-5)


@pytest.mark.parametrize(
    "layer, shared",
    [
        (layers.SpatialDropout1D(0.5, seed=1), (1,)),
        (layers.SpatialDropout2D(0.5, "channels_first", seed=1), (2, 3)),
        (layers.SpatialDropout3D(0.5, seed=1), (1, 2, 3)),
    ],
)
def test_spatial_dropout_drops_whole_channels_anew_on_each_call(layer, shared):
    x = ones(*[4] * (len(shared) + 2))
    first, second = (np.asarray(layer(x, training=True)) for _ in range(2))
    assert set(first.mean(shared).ravel()) == {0, 2}
    assert not np.array_equal(first, second)


def test_a_dropout_rate_can_be_changed():
    layer = layers.Dropout(0.0)
    assert np.all(layer(ones(4, 4), training=True))
    layer.rate = 1.0
    assert not np.any(layer(ones(4, 4), training=True))


def test_a_saved_lambda_needs_consent(tmp_path):
    factor = 3
    double = layers.Lambda(lambda x, shift=1: x * factor + shift, lambda shape: shape)
    with pytest.warns(UserWarning, match="safe_mode=False"):
        keras.Sequential([keras.Input((2,)), double]).save(tmp_path / "model.keras")
    with pytest.raises(ValueError, match="safe_mode=False"):
        keras.saving.load_model(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras", safe_mode=False)
    assert loaded(ones(1, 2)).tolist() == [[4, 4]]
    assert keras.models.clone_model(loaded)(ones(1, 2)).tolist() == [[4, 4]]


def test_shapes_of_unknown_size():
    free, fixed = keras.Input((None, 4)), keras.Input((6, 4))
    assert layers.Add()([free, fixed]).shape == (None, 6, 4)
    assert layers.Concatenate()([free, fixed]).shape == (None, 6, 8)
    assert layers.Dot(1)([free, fixed]).shape == (None, 4, 4)
    assert layers.Reshape((-1, 8)).compute_output_shape((None, None, 4)) == (None, None, 8)
    assert layers.Reshape((3, 8)).compute_output_shape((None, None, 4)) == (None, 3, 8)
    assert layers.Cropping1D(2).compute_output_shape((None, None, 4)) == (None, None, 4)
    assert layers.Flatten()(ones(0, 2, 3)).shape == layers.Reshape((-1,))(ones(0, 2, 3)).shape


@pytest.mark.parametrize(
    "attempt, words",
    [
        (lambda: layers.Add()(ones(2, 3)), r"like `layer\(\[a, b\]\)`"),
        (lambda: layers.Subtract()([ones(2, 3)] * 3), "list of 2 tensors"),
        (lambda: layers.Add()([ones(2, 4), ones(2, 4, 3)]), r"\(2, 4\) and \(2, 4, 3\)"),
        (
            lambda: layers.add([keras.Input((3,)), keras.Input((4,))]),
            r"\(None, 3\) and \(None, 4\)",
        ),
        (lambda: layers.Concatenate()([ones(2, 3), ones(3, 3)]), "all axes but -1"),
        (lambda: layers.Concatenate(2)([ones(2, 3)] * 2), "an `axis` that they have"),
        (lambda: layers.Dot(0)([ones(2, 3)] * 2), "after the batch axis"),
        (lambda: layers.Dot(1)([ones(2, 3), ones(2, 4)]), "equal on the axes 0 and 1"),
        (lambda: layers.Reshape((-1, 4))(keras.Input((6,))), "same 6 elements"),
        (lambda: layers.Reshape((-1, -1)), "at most one -1"),
        (lambda: layers.Permute((0, 1)), "each of 1 to 2"),
        (lambda: layers.Cropping1D(2)(ones(1, 4, 1)), "would crop all"),
        (lambda: layers.ZeroPadding2D((1, 2, 3)), "2 integers or pairs"),
        (lambda: layers.Dropout(2), "`rate` is 2"),
        (lambda: layers.GaussianDropout(1)(ones(1), training=True), "`rate` is 1"),
        (lambda: layers.EinsumDense("ab->a", 3), "write it like"),
        (lambda: layers.EinsumDense("abc,cd->abd", 3)(ones(1, 2, 3)), "each of 'bd'"),
        (lambda: layers.EinsumDense("abc,cd->abd", (5, 3))(ones(1, 2, 3)), "sizes of 'b'"),
        (lambda: layers.EinsumDense("ab,bc->ac", 3, bias_axes="b")(ones(1, 2)), "`bias_axes`"),
        (lambda: layers.Wrapper(layers.Dense), "pass a layer instance"),
    ],
)
def test_errors(attempt, words):
    with pytest.raises(ValueError, match=words):
        attempt()


@pytest.mark.parametrize(
    ("layer", "count"),
    [
        (layers.Minimum(), 2),
        (layers.Average(), 3),
        (layers.Concatenate(1), 2),
        (layers.Dot(1, normalize=True), 2),
        (layers.Flatten("channels_first"), 1),
        (layers.Reshape((3, 2)), 1),
    ],
)
def test_sparse_inputs_give_the_same_values_and_stay_sparse(layer, count):
    def call(inputs):
        return layer(inputs if count > 1 else inputs[0])

    dense = [np.float32([[[0, -4], [7, 0], [0, n]]]) * (1 - 2 * n) for n in range(count)]
    found = jax.jit(lambda xs: call([sparse.BCOO.fromdense(x, nse=3) for x in xs]))(dense)
    np.testing.assert_allclose(found.todense(), call(dense), rtol=1e-6)
    assert call([keras.Input((3, 2), sparse=True) for _ in dense]).sparse
    assert not call([keras.Input((3, 2), sparse=n > 0) for n in range(count)]).sparse


def test_a_merge_wants_one_mask_for_each_input():
    inputs, mask = [ones(1, 2, 1)] * 2, np.array([[True, False]])
    with pytest.raises(ValueError, match="as many masks"):
        layers.Add().compute_mask(inputs, [mask])
    held = keras.Variable(mask, trainable=False)
    assert layers.Add().compute_mask(inputs, [held, held]).tolist() == mask.tolist()


@pytest.mark.parametrize("shape", [4, (None, -1), (0.5,)])
def test_a_noise_shape_that_no_input_fits_is_refused_at_once(shape):
    with pytest.raises(ValueError, match="`noise_shape`"):
        layers.AlphaDropout(0.1, shape)


@pytest.mark.parametrize("name", ["RepeatVector", "Reshape", "Cropping3D", "Dot", "Dropout"])
def test_an_argument_of_the_wrong_type_is_either_error(name):
    with pytest.raises(TypeError, match="is None; use") as caught:
        getattr(layers, name)(None)
    assert isinstance(caught.value, ValueError)


def test_a_numpy_integer_names_a_shared_axis():
    assert layers.PReLU(shared_axes=np.int8(2)).get_config()["shared_axes"] == [2]


@pytest.mark.filterwarnings("error")
def test_a_maximum_over_steps_uses_the_mask_up_in_silence():
    layer = layers.GlobalMaxPooling1D()
    assert layer(layers.Masking()(np.float32([[[-3], [0]]]))).tolist() == [[-3]]
    assert not layer.supports_masking


def test_a_sparse_row_that_stands_for_the_whole_batch_is_merged_into_each():
    shared = sparse.BCOO((jnp.array([[6.0]]), jnp.array([[[1]]])), shape=(3, 2))
    assert jax.jit(lambda x: layers.Add()([x, x]).todense())(shared).tolist() == [[0, 12]] * 3
