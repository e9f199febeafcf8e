"""What has no counterpart in TensorFlow to compare with. test_beyond_tables.py runs it."""

import functools
import io
import operator
import random
import re

import jax
import numpy as np
import pytest
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

from keras_lite.compat import absent, tensorflow_advice

X = np.linspace(-1, 1, 24, dtype="float32").reshape(8, 3)
Y = X.sum(1, keepdims=True)


def regressor(kind=keras.Model, **options):
    inputs = keras.Input((3,))
    dense = layers.Dense(1, kernel_initializer="ones", kernel_regularizer="l2")
    model = kind(inputs, dense(inputs))
    model.compile(keras.optimizers.SGD(0.1), "mse", metrics=["mae"], **options)
    return model


class Taped(keras.Model):
    def train_step(self, data):
        x, y = data
        with tf.GradientTape() as tape:
            y_pred = self(x, training=True)
            loss = self.compiled_loss(y, y_pred, regularization_losses=self.losses)
        gradients = tape.gradient(loss, self.trainable_variables)
        self.optimizer.apply_gradients(zip(gradients, self.trainable_variables))
        self.compiled_metrics.update_state(y, y_pred)
        return {metric.name: metric.result() for metric in self.metrics}


@pytest.mark.parametrize("run_eagerly", [False, True])
def test_a_taped_step_reports_and_learns_as_the_built_in_one(run_eagerly):
    options = {"batch_size": 5, "epochs": 2, "shuffle": False, "verbose": 0}
    expected = regressor().fit(X, 2 * Y, **options).history
    found = regressor(Taped, run_eagerly=run_eagerly).fit(X, 2 * Y, **options).history
    assert found.keys() == expected.keys()
    np.testing.assert_allclose([found[k] for k in expected], list(expected.values()), 1e-5)


def test_a_tape_keeps_the_rules_of_jax_functions():
    @jax.custom_jvp
    def forward_rule(x):
        return x

    forward_rule.defjvps(lambda tangent, _, x: 5 * x * tangent)

    def slopes(x):
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape() as inner:
                inner.watch(x)
                y = jax.lax.scan(lambda a, _: (forward_rule(a), None), x, length=1)[0]
                y += forward_rule(x)
            first = inner.gradient(y, x)
        return first, outer.gradient(first, x)

    for function in (slopes, tf.function(slopes)):
        assert list(map(float, function(tf.constant(2.0)))) == [20, 10]


def test_a_function_compiles_or_names_the_line_that_prevents_it():
    runs = []

    @tf.function
    def step(x, index):
        runs.append(index)
        return tf.random.normal(()) + tf.reduce_sum(x) * index

    assert len({float(step(X, index)) for index in range(40)}) == 40 and len(runs) <= 10

    @tf.function
    def branching(x):
        return x if x[0, 0] > 0 else -x

    with pytest.warns(
        UserWarning, match=r"uncompiled.*`return x if x\[0, 0\] > 0 else -x`.*tf.cond"
    ):
        np.testing.assert_array_equal(branching(X), -X)


def test_a_bad_value_in_a_long_loop_changes_nothing_and_is_raised_a_call_later():
    total = tf.Variable(0.0)
    step = tf.function(lambda i: total.assign_add(tf.gather([1.0], i)))
    for _ in range(40):
        step(tf.constant(0))
    step(tf.constant(3))
    assert total == 40
    with pytest.raises(ValueError, match="index 3 is outside"):
        step(tf.constant(0))
    assert step(tf.constant(0)) == 42


def test_a_function_in_a_map_draws_for_each_row():
    @tf.function
    def jitter(x):
        return x + tf.random.uniform(())

    assert len({float(x) for x in tf.data.Dataset.from_tensor_slices([0.0] * 9).map(jitter)}) == 9


def test_an_if_in_a_layer_says_what_to_change():
    model = keras.Sequential([layers.Lambda(lambda x: x if tf.reduce_sum(x) > 0 else -x)])
    with pytest.raises(Exception, match="ops.cond"):
        model.predict(X, verbose=0)


def test_a_step_that_needs_values_runs_uncompiled():
    model = regressor()
    model.compile("sgd", lambda y, y_pred: tf.reduce_mean(tf.boolean_mask(y_pred, y > 0)))
    with pytest.warns(UserWarning, match="`train_step` runs uncompiled.*boolean_mask"):
        (loss,) = model.fit(X, Y, verbose=0).history["loss"]
    assert loss == pytest.approx(Y[Y > 0].mean() + 0.03)


def test_a_layer_may_cut_a_table_to_an_unknown_length():
    layer = layers.Lambda(lambda x: x + tf.ones((20, 3))[tf.newaxis, : tf.shape(x)[1]])
    assert layer(keras.Input((None, 3))).shape == (None, None, 3)


def test_the_seed_repeats_a_run_and_leaves_other_generators_alone():
    def run():
        tf.random.set_seed(3)
        model = keras.Sequential([layers.Dense(2), layers.Dropout(0.5), layers.Dense(1)])
        model.compile("sgd", "mse")
        loss = model.fit(X, Y, batch_size=4, verbose=0).history["loss"]
        return loss, float(tf.random.normal(())), float(tf.random.normal((), seed=1))

    state = random.getstate()
    assert run() == run() and random.getstate() == state


def test_ops_and_activations_in_a_graph_are_saved(tmp_path):
    inputs = keras.Input((3,))
    hidden = layers.Dense(2, tf.nn.leaky_relu)(inputs)
    outputs = tf.concat([tf.reduce_mean(hidden, 1, True), keras.backend.sum(hidden, 1, True)], 1)
    model = keras.Model(inputs, outputs)
    assert model.layers[1].get_config()["activation"] == "leaky_relu"
    model.save(tmp_path / "model.keras")
    np.testing.assert_allclose(keras.models.load_model(tmp_path / "model.keras")(X), model(X))


def test_print_writes_at_every_run_of_compiled_code():
    stream = io.StringIO()
    show = tf.function(lambda x: tf.print("x:", x, output_stream=stream))
    show(tf.range(9)), show(tf.range(1, 10))
    jax.effects_barrier()
    assert stream.getvalue() == "x: [0 1 2 ... 6 7 8]\nx: [1 2 3 ... 7 8 9]\n"


def test_tensorboard_reads_the_summaries(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    writer, step = tf.summary.create_file_writer(str(tmp_path)), tf.Variable(0, dtype=tf.int64)

    @tf.function
    def log(value):
        with writer.as_default():
            tf.summary.scalar("loss", value, step=step.assign_add(1))

    log(tf.constant(0.5)), log(tf.constant(0.25))
    assert not tf.summary.scalar("lost", 1, step=0)
    with writer.as_default(step=7):
        tf.summary.histogram("spread", X)
        tf.summary.image("picture", np.ones((1, 2, 3, 1), "float32"))
        tf.summary.audio("sound", np.zeros((1, 8, 1), "float32"), 8000)
        tf.summary.text("note", "é")
    tf.summary.experimental.set_step(3)
    assert tf.summary.experimental.get_step() == 3
    tf.summary.flush(writer)
    writer.close()
    events = EventAccumulator(str(tmp_path)).Reload()
    assert [(x.step, x.value) for x in events.Scalars("loss")] == [(1, 0.5), (2, 0.25)]
    assert events.Histograms("spread")[0].histogram_value.num == X.size
    assert (events.Images("picture")[0].width, events.Audio("sound")[0].step) == (3, 7)
    assert events.Tensors("note/text_summary")[0].tensor_proto.string_val == ["é".encode()]


def test_a_checkpoint_that_does_not_fit_changes_nothing(tmp_path):
    path = tf.train.Checkpoint(a=tf.Variable(1), b=tf.Variable([1])).save(tmp_path / "é")
    assert tf.train.latest_checkpoint(tmp_path) == path
    a = tf.Variable(2)
    with pytest.raises(ValueError, match=r"'b' has shape \(2,\), but \(1,\)"):
        tf.train.Checkpoint(a=a, b=tf.Variable([1, 1])).restore(path)
    assert a == 2


@pytest.mark.parametrize(
    "statement, error, message",
    [
        ("tf.lite.TFLiteConverter", AttributeError, "model.export"),
        ("tf.saved_model.save", AttributeError, "model.keras"),
        ("tf.ragged.constant", AttributeError, "padded_batch"),
        ("tf.SparseTensor", AttributeError, "dense"),
        ("tf.Session", AttributeError, "TensorFlow 1"),
        ("tf.reduce_meen", AttributeError, "did you mean `tf.reduce_mean`"),
        ("tf.log", AttributeError, "`tf.math.log`"),
        ("tf.reduce_sum(X, keep_dims=True)", TypeError, "keepdims"),
        ("tf.gather(X, [8])", tf.errors.InvalidArgumentError, "index 8 is outside"),
        ("tf.function(tf.gather)(X, tf.constant([8]))", ValueError, "index 8 is outside"),
        ("keras.optimizers.RMSprop(lr=0.1)", ValueError, "`learning_rate`"),
    ],
)
def test_errors_name_the_fix(statement, error, message):
    with pytest.raises(error, match=message):
        exec(statement)


def test_advice_names_only_what_exists():
    tables = tensorflow_advice._ADVICE, absent.KERAS_3, absent._KERAS_2
    text = " ".join(advice for table in tables for advice in table.values())
    roots = {"tf": tf, "keras": keras, "jax": jax, "model": keras.Model, "Dataset": tf.data.Dataset}
    roots |= {"tensorflow": tf, **{name: getattr(keras, name) for name in keras.__all__}}
    for root, rest in re.findall(r"`(\w+)\.([\w.]+)[`(]", text):
        assert operator.attrgetter(rest)(roots[root]) is not None


def test_a_mirrored_strategy_splits_batches_and_learns_the_same(request):
    fit = functools.partial(keras.Model.fit, x=X, y=2 * Y, batch_size=4, shuffle=False, verbose=0)
    expected = fit(regressor()).history["loss"]
    request.addfinalizer(lambda: keras.distribution.set_distribution(None))
    strategy = tf.distribute.MirroredStrategy()
    with strategy.scope():
        model = regressor(Taped)
    assert strategy.num_replicas_in_sync == len(model.weights[0].value.devices()) == 2
    np.testing.assert_allclose(fit(model).history["loss"], expected, 1e-5)
    outputs = tf.function(lambda x: strategy.run(model, (x,)))(X)
    assert outputs.addressable_shards[0].data.shape == (4, 1)


def test_a_lookup_inside_a_compiled_layer_gives_64_bits():
    lookup = layers.IntegerLookup(vocabulary=[7, 9])
    ids = tf.function(lambda x: lookup(x))(tf.constant([9, 3]))
    assert ids.dtype == tf.int64 and ids.tolist() == [2, 0]


def test_a_step_may_call_the_model_with_other_data_than_its_batch():
    class Lookup(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = layers.Dense(1, kernel_initializer="ones")

        def call(self, inputs):
            return self.dense(inputs["table"])

        def predict_step(self, data):
            (columns,) = data
            assert type(columns) is tuple
            return tf.gather(self({"table": X}), columns[0] + columns[1])

    found = Lookup().predict([np.arange(3), np.ones(3, "int32")], verbose=0)
    np.testing.assert_allclose(found, Y[1:4], atol=1e-6)


def test_a_model_whose_sizes_depend_on_values_is_built_uncompiled():
    class Counting(keras.Model):
        def call(self, ids):
            return tf.gather(tf.math.bincount(ids), ids)

    with pytest.warns(UserWarning, match="predict_step"):
        assert Counting().predict(np.array([4, 1, 4]), verbose=0).tolist() == [2, 1, 2]


def test_a_layer_may_reshape_an_open_batch_to_a_fixed_size():
    def doubled(x, size=24):
        shape = tf.shape(x)
        return x + tf.reshape(tf.reshape(x, [size]), shape)

    inputs = keras.Input((3,))
    np.testing.assert_allclose(keras.Model(inputs, layers.Lambda(doubled)(inputs))(X), 2 * X)
    with pytest.raises(ValueError, match="cannot reshape"):
        layers.Lambda(doubled, arguments={"size": 25})(inputs)


def test_a_step_of_ones_own_takes_a_batch_of_four_parts():
    class Summing(keras.Model):
        def test_step(self, data):
            return {"total": tf.add_n(list(data))[0]}

    model = Summing()
    model.compile()
    batches = tf.data.Dataset.from_tensors(([1.0], [2.0], [3.0], [4.0]))
    assert model.evaluate(batches, verbose=0, return_dict=True) == {"total": 10}


def test_extremes_and_gathers_of_64_bits_compile():
    @tf.function
    def run(table, ids):
        with tf.GradientTape() as tape:
            tape.watch(table)
            rows = tf.gather(table, ids)
        return tape.gradient(rows, table), keras.ops.max(ids, initial=7), keras.ops.argmin(ids)

    results = run(tf.ones(3), tf.constant([2, 0, 2], tf.int64))
    assert [x.tolist() for x in results] == [[1, 0, 2], 7, 1]


def test_errors_are_ignored_only_after_a_map():
    numbers = tf.data.Dataset.from_tensor_slices(["3", "three"])
    with pytest.warns(UserWarning, match="dropped"):
        assert list(numbers.map(int).ignore_errors(log_warning=True)) == [3]
    with pytest.raises(ValueError, match="right after"):
        numbers.map(int).batch(2).ignore_errors()


def test_metrics_and_optimizers_answer_to_the_names_of_keras_2():
    metric, optimizer = keras.metrics.Sum(), keras.optimizers.SGD(0.5)
    metric(3.0), metric.reset_states(), metric(1.0)
    optimizer.lr = optimizer.lr / 2
    assert (metric.result(), optimizer.learning_rate.numpy()) == (1, 0.25)
