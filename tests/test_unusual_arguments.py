"""Unusual input: what is good works as in Keras, and what is bad is refused or warned of."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import sparse

import keras_lite as keras
from keras_lite import KerasTensor, layers, ops, optimizers

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
X, ONES = np.float32([[1, 2], [3, 4], [5, 6], [7, 8]]), np.ones((4, 1), "float32")


def heads(*names):
    inputs = keras.Input((2,))
    return inputs, [layers.Dense(1, kernel_initializer="zeros", name=n)(inputs) for n in names]


def test_a_list_of_batches_is_adapted_to_row_by_row():
    layer = layers.Normalization()
    layer.adapt([X[:3], X[3:]])
    assert layer.mean.tolist() == [[4, 5]]
    layer = layers.Normalization(axis=1)
    layer.build((None, 2, 2))
    layer.adapt([X[:2], X[2:]])  # to a layer of three axes, these are examples
    assert layer.mean.ravel().tolist() == [3.5, 5.5]


def test_each_entry_of_a_vector_is_a_document():
    layer = layers.IntegerLookup(output_mode="tf_idf")
    layer.adapt([7, 7, 7, 8])
    np.testing.assert_allclose(layer([[7, 8]]), np.log([[1, 2, 3]]), atol=1e-6)


def test_a_layer_in_time_distributed_gets_each_steps_mask():
    class Blank(keras.Layer):
        def call(self, x, mask=None):
            return x * mask[:, None]

    found = layers.TimeDistributed(Blank())(np.ones((1, 2, 1)), mask=np.array([[True, False]]))
    assert found.ravel().tolist() == [1, 0]


def test_stacked_cells_of_one_size_each_give_a_tensor():
    class Sum(keras.Layer):
        state_size = 2

        def call(self, x, states):
            return x + states[0], [x + states[0]]

    _, first, second = layers.RNN([Sum(), Sum()], return_state=True)(np.ones((1, 3, 2)))
    assert (first.tolist(), second.tolist()) == ([[3, 3]], [[6, 6]])


def test_build_is_told_the_shape_of_a_mask_that_it_names():
    class Own(keras.Layer):
        def build(self, x_shape, attention_mask_shape=None):
            self.seen = attention_mask_shape

        def call(self, x, attention_mask=None):
            return x

    (layer := Own())(X, attention_mask=np.ones((4, 5), bool))
    assert layer.seen == (4, 5)


def test_a_mask_covers_the_leading_axes_whichever_holds_the_features():
    x, mask = np.float32([[[1, 3], [0, 2]], [[5, 7], [9, 9]]]), np.array([[1, 1], [1, 0]], bool)
    (layer := layers.BatchNormalization(axis=1, momentum=0.0))(x, mask=mask, training=True)
    assert layer.moving_mean.numpy().tolist() == [4, 1]


def test_a_model_that_is_a_dense_layer_trains_from_its_first_step():
    class Both(layers.Dense, keras.Model):
        pass

    model = Both(1, use_bias=False, kernel_initializer="zeros")
    model.compile(optimizers.SGD(0.5), "mse")
    model.fit(X, ONES, verbose=0)
    assert model.kernel.numpy().ravel().tolist() == [4, 5]


def test_losses_and_metrics_of_nested_outputs():
    inputs, (p, q, r) = heads(*"pqr")
    model = keras.Model(inputs, {"a": p, "b": (q, r)})
    model.compile(
        loss={"b": [lambda y, pair: ops.mean(y[0] * y[1] - pair[0]), (None, "mse")]},
        metrics={"a": ["mae"], "b": (["mae"], None)},
    )
    logs = model.evaluate(X, {"a": ONES, "b": (2 * ONES, 3 * ONES)}, verbose=0, return_dict=True)
    assert logs == {"loss": 15, "b_loss": 6, "b/r_loss": 9, "p_mae": 1, "q_mae": 2}


def test_targets_may_leave_out_the_outputs_that_have_no_loss():
    model = keras.Model(*heads(*"abc"))
    model.compile(loss=["mse", None, "mae"])
    assert model.evaluate(X, [2 * ONES, 3 * ONES], verbose=0) == [7, 4, 3]


@pytest.mark.parametrize(
    ("units", "y"), [(1, ONES), (3, np.eye(3)[[0] * 4]), (3, np.zeros(4, int))]
)
def test_crossentropy_follows_the_shapes(units, y):
    activation = "sigmoid" if units == 1 else "softmax"
    model = keras.Sequential([layers.Dense(units, activation, kernel_initializer="zeros")])
    model.compile(loss="crossentropy")
    assert model.evaluate(X, y, verbose=0) == pytest.approx(np.log(max(units, 2)))


@pytest.mark.parametrize(
    "callback",
    [
        keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2 if epoch else rate),
        keras.callbacks.ReduceLROnPlateau("loss", factor=0.5, patience=1, min_delta=1e9),
    ],
)
def test_rate_callbacks_reach_each_part_of_a_multi_optimizer(callback):
    model = keras.Sequential([keras.Input((2,)), layers.Dense(1, name="a"), layers.Dense(1)])
    rest, first = optimizers.SGD(2**-8, name="rest"), optimizers.SGD(2**-9, name="first")
    model.compile(optimizers.MultiOptimizer(optimizers.OptimizerMap(rest, {"a/.*": first})), "mse")
    history = model.fit(X, ONES, epochs=2, verbose=0, callbacks=[callback]).history
    assert (float(rest.learning_rate), float(first.learning_rate)) == (2**-9, 2**-10)
    assert history["learning_rate_first"][0] == 2**-9


def test_sparse_jax_arrays_are_data():
    model = keras.Sequential([keras.Input((2,)), layers.Dense(1, kernel_initializer="ones")])
    assert model.predict(sparse.BCOO.fromdense(jnp.eye(2)), verbose=0).tolist() == [[1], [1]]


def test_a_row_with_a_layer_that_needs_real_values_runs_eagerly():
    class InNumpy(keras.Layer):
        def call(self, x):
            return np.array(x) * 2

    model = keras.Sequential([layers.Dense(1, kernel_initializer="ones"), InNumpy()])
    assert np.ravel(model(X)).tolist() == [6, 14, 22, 30]


def test_weights_are_saved_without_the_objects_to_skip(tmp_path):
    model, path = keras.Model(*heads("a", "b")), tmp_path / "m.weights.h5"
    keras.saving.save_weights(model, path, objects_to_skip=model.layers[2:])
    model.load_weights(path, objects_to_skip=model.layers[2:])
    with pytest.raises(ValueError, match="'b'"):
        model.load_weights(path)


def test_other_ways_to_name_things():
    assert layers.Dense(2, kernel_initializer=X[:1])(np.ones((1, 1))).tolist() == [[1, 2]]
    assert keras.Variable(shape=(2,), initializer="one").numpy().tolist() == [1, 1]
    assert type(optimizers.get({"class_name": "adamw", "config": {}})) is optimizers.AdamW
    config = optimizers.LossScaleOptimizer(optimizers.SGD()).get_config()
    assert optimizers.LossScaleOptimizer.from_config({**config, "use_ema": False, "clipnorm": None})


def test_operations_and_layers_that_start_built():
    inputs, (dense,) = heads("dense")
    model = keras.Model(inputs, dense + 1)
    assert model.operations[:2] == model.layers and len(model.operations) == 3
    assert layers.ReLU().built and layers.MaxPooling1D().built and not layers.Flatten().built


def test_ops_on_narrow_integers_flat_axes_and_unknown_sizes():
    assert ops.bincount(np.uint8([0, 2, 2])).tolist() == [1, 0, 2]
    assert ops.argpartition(-X, 0, axis=None)[0] == 7
    assert ops.diag(KerasTensor((None, 3))).shape == (None,)
    assert ops.diagonal(KerasTensor((3, None, 5))).shape == (5, None)
    pair = KerasTensor((None, 2, 3)), KerasTensor((5, None, None))
    assert ops.einsum("...i,...i", *pair).shape == (5, 2)
    for op in (ops.image.pad_images, ops.image.crop_images):
        image = op(KerasTensor((None, None, 3)), 2, 3, target_height=20, target_width=900)
        assert image.shape == (20, 900, 3)


def test_a_summary_spells_out_control_characters():
    lines = []
    keras.Model(*heads("a\x1b[2J"), name="b\x1b").summary(print_fn=lines.append)
    assert "\x1b" not in lines[0] and r"a\x1b[2J" in lines[0]


class Forgetful(keras.Layer):
    def call(self, x):
        return x * self.add_weight(shape=())


def row():
    return keras.Sequential([keras.Input((3, 2)), layers.Dense(1)])


def unsorted():
    inputs = {name: keras.Input((1,)) for name in "ba"}
    return keras.Model(inputs, inputs["a"] - inputs["b"])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: list(map(Forgetful(), [X, X])), "new weight on every call"),
        (lambda: row().build((None, 3, 7)), "has the input shape"),
        (lambda: layers.Dense(1, trainable="false"), "use True or False"),
        (lambda: keras.Variable(1.0, trainable="no"), "use True or False"),
        (lambda: layers.Reshape((-2, 5)), "at most one -1"),
        (lambda: layers.Conv1DTranspose(1, 2, 2, output_padding=2), "under the strides"),
        (lambda: ops.stft(X.ravel(), 4, -1, 4), "`sequence_stride` is -1"),
        (lambda: optimizers.LossScaleOptimizer(optimizers.SGD(), clipnorm=1.0), "`clipnorm`"),
    ],
)
def test_what_would_go_wrong_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: unsorted()([ONES, ONES]), r"in the order \['a', 'b'\]"),
        (lambda: unsorted().predict([ONES, ONES], verbose=0), r"in the order \['a', 'b'\]"),
        (lambda: row().build((3, 2)), "changes nothing"),
        (lambda: layers.MultiHeadAttention(1, 2, value_dim=0), "counts as `key_dim`"),
        (lambda: keras.metrics.FBetaScore(beta=0.0), "ignores recall"),
    ],
)
def test_what_is_odd_but_sound_gets_a_warning(make, message):
    with pytest.warns(UserWarning, match=message):
        make()
