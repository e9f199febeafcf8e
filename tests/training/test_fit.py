import contextlib
import warnings

import jax
import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers, ops

RNG = np.random.default_rng(0)
X = RNG.normal(size=(12, 3)).astype("float32")
Y = X.sum(1, keepdims=True)
LABELS = np.arange(12) % 3
QUIET = {"batch_size": 4, "verbose": 0}


def regressor(*middle, kind=keras.Model, **options):
    keras.utils.set_random_seed(0)
    y = x = keras.Input((3,), name="features")
    for layer in (*middle, layers.Dense(1)):
        y = layer(y)
    model = kind(x, y)
    model.compile(**{"optimizer": keras.optimizers.SGD(0.1), "loss": "mse", **options})
    return model


def assert_same_weights(a, b, tolerance=0.0):
    for first, second in zip(a.get_weights(), b.get_weights(), strict=True):
        np.testing.assert_allclose(first, second, atol=tolerance, rtol=0)


@contextlib.contextmanager
def counting_compiles():
    events = []

    def listen(event, *args, **kwargs):
        events.extend([event] * event.endswith("jaxpr_to_mlir_module_duration"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield events
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def test_fit_learns_and_a_second_fit_compiles_nothing():
    model = regressor(metrics=["mae"])
    with counting_compiles() as first:
        history = model.fit(X, Y, epochs=2, validation_data=(X, Y), **QUIET).history
    assert first and history["loss"][1] < history["loss"][0]
    assert list(history) == ["loss", "mae", "val_loss", "val_mae"]
    with counting_compiles() as later:
        model.optimizer.learning_rate = 0.05
        model.fit(X, Y, epochs=20, validation_data=(X, Y), **QUIET)
    assert not later and model.evaluate(X, Y, **QUIET)[0] < history["loss"][0] / 10
    assert model.metrics_names == ["loss", "mae"]


def test_building_a_model_compiles_nothing():
    with counting_compiles() as events:
        keras.Sequential([keras.Input((9, 9, 1)), layers.Conv2D(5, 3), layers.Dense(7)])
    assert not events


@pytest.mark.parametrize("options", [{"run_eagerly": True}, {"steps_per_execution": 2}])
def test_ways_of_running_give_the_same_weights(options):
    models = [regressor(), regressor(**options)]
    for model in models:
        model.fit(X, Y, shuffle=False, **QUIET)
    assert_same_weights(*models, 1e-6)


def test_the_loss_weighs_a_short_last_batch_by_its_size():
    model = regressor()
    expected = np.mean((model.predict(X, verbose=0) - Y) ** 2)
    assert model.evaluate(X, Y, batch_size=5, verbose=0) == pytest.approx(expected, rel=1e-5)


def test_epoch_arguments():
    history = regressor().fit(
        X, Y, initial_epoch=1, epochs=4, validation_split=0.34, validation_freq=2, **QUIET
    )
    assert history.epoch == [1, 2, 3] and len(history.history["val_loss"]) == 2


def test_predictions_are_writable_arrays_also_for_one_row_or_none():
    model = regressor()
    for _ in range(2):
        result = model.predict(X[:1], verbose=0)
        result += 1
        np.testing.assert_allclose(result - 1, model(X[:1]), atol=1e-6)
    assert model.predict(X[:0], verbose=0).shape == (0, 1)
    model.set_weights([np.zeros((3, 1)), np.ones(1)])
    assert model.predict(X[:1], verbose=0).tolist() == [[1]]


def test_errors_name_the_cause():
    with pytest.raises(ValueError, match="not compiled; call `compile"):
        keras.Sequential([layers.Dense(1)]).fit(X, Y)
    with pytest.raises(ValueError, match="Unknown name 'msee' among the losses"):
        regressor(loss="msee")
    for options in ({}, {"validation_split": 0.2}):
        with pytest.raises(ValueError, match="12.*11|11.*12"):
            regressor().fit(X, Y[:11], **options)
    with pytest.raises(
        ValueError, match=r"'features' .* expects shape \(None, 3\) but got \(12, 2"
    ):
        regressor().fit(X[:, :2], Y, verbose=0)
    with pytest.raises(ValueError, match="has no targets"):
        regressor().fit(X, verbose=0)
    with pytest.raises(ValueError, match="`loss` names the unknown output 'nope'"):
        regressor(loss={"nope": "mse"}).fit(X, Y, verbose=0)


@pytest.fixture(scope="module")
def classifier():
    model = keras.Sequential([layers.Embedding(3, 3, name="table")])
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(LABELS * 1.0, LABELS * 1.0, **QUIET)
    return model


@pytest.mark.parametrize(
    "part, value, message",
    [(1, 3, r"\b3\b"), (1, -1, "-1"), (1, 1.7, "1.7"), (0, 3, "'table'"), (0, -1, "-1")],
)
def test_bad_labels_and_ids_in_a_stream_stop_at_the_last_good_step(
    classifier, part, value, message
):
    good = [LABELS[:4] * 1.0, LABELS[:4] * 1.0]
    bad = [column.copy() for column in good]
    bad[part][2] = value
    before = int(classifier.optimizer.iterations)
    with pytest.raises(ValueError, match=message):
        classifier.fit((tuple(batch) for batch in (good, bad, good)), verbose=0)
    assert int(classifier.optimizer.iterations) == before + 1
    assert np.isfinite(classifier.get_weights()[0]).all()


def test_value_checks_can_be_switched_off(classifier):
    keras.config.disable_value_checks()
    try:
        assert np.isfinite(classifier.evaluate(np.zeros(4), np.full(4, 3.0), verbose=0))
    finally:
        keras.config.enable_value_checks()


def test_nan_in_the_input_warns_once_with_the_step_and_the_input():
    x = X.copy()
    x[5, 0] = np.nan
    with pytest.warns(UserWarning, match=r"step 2 of epoch 1: x \(input 'features'\)") as caught:
        regressor().fit(x, Y, epochs=2, shuffle=False, **QUIET)
    assert len(caught) == 1


def test_a_used_up_generator_stops_the_run():
    with pytest.warns(UserWarning, match="stops before epoch 2"):
        history = regressor().fit(((X, Y) for _ in range(2)), epochs=3, verbose=0)
    assert history.epoch == [0]


def test_the_next_fit_follows_trainable():
    model = regressor(frozen := layers.Dense(2), optimizer="adam")
    for trainable in (False, True, False):
        frozen.trainable = trainable
        before = frozen.kernel.numpy()
        model.fit(X, Y, **QUIET)
        assert (frozen.kernel.numpy() != before).any() == trainable


def test_model_methods_in_a_callback_leave_the_run_alone():
    class Meddler(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            self.model.evaluate(X, 2 * Y, **QUIET)
            self.model.predict(X, **QUIET)

    class AlwaysNoisy(layers.Layer):
        def call(self, x):
            return x + keras.random.normal(x.shape[1:])

    runs = []
    for callbacks in ([], [Meddler()]):
        model = regressor(AlwaysNoisy())
        runs.append((model, model.fit(X, Y, epochs=2, callbacks=callbacks, **QUIET).history))
    assert runs[0][1] == runs[1][1]
    assert_same_weights(runs[0][0], runs[1][0])


class Stateful(keras.Model):
    def train_step(self, data):
        x, y = data

        def loss_fn(weights):
            return self.compute_loss(x, y, self(x, training=True))

        loss, grads = ops.value_and_grad(loss_fn)(self.trainable_variables)
        self.optimizer.apply(grads, self.trainable_variables)
        return {"loss": loss}


class Pure(keras.Model):
    def train_step(self, state, data):
        trainable, others, slots, totals = state
        gradient = jax.value_and_grad(self.compute_loss_and_updates, has_aux=True)
        (_, (loss, _, others, totals)), grads = gradient(
            trainable, others, totals, *data, None, training=True
        )
        trainable, slots = self.optimizer.stateless_apply(slots, grads, trainable)
        return {"loss": loss}, (trainable, others, slots, totals)


class Delegating(keras.Model):
    def train_step(self, state, data):
        return super().train_step(state, data)


@pytest.mark.parametrize("kind", [Stateful, Pure, Delegating])
def test_custom_steps_match_the_built_in_one(kind):
    models = [
        regressor(
            layers.BatchNormalization(), layers.Dropout(0.3, seed=1), kind=k, optimizer="adam"
        )
        for k in (keras.Model, kind)
    ]
    for model in models:
        assert model.fit(X, Y, shuffle=False, **QUIET).history["loss"][0] > 0
    assert_same_weights(*models, 1e-6)


def test_an_optimizer_kept_as_an_attribute_keeps_its_state():
    class Own(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense, self.second = layers.Dense(1), keras.optimizers.Adam()

        def call(self, x):
            return self.dense(x)

        def train_step(self, data):
            loss, grads = ops.value_and_grad(lambda _: self(data).sum())(self.weights)
            self.second.apply(grads, self.weights)
            return {"loss": loss}

    model = Own()
    model.compile()
    model.fit(X, **QUIET)
    assert int(model.second.iterations) == 3


def test_class_weights_per_output():
    x = keras.Input((3,))
    model = keras.Model(x, [layers.Dense(3, "softmax", name=name)(x) for name in "ab"])
    model.compile(keras.optimizers.SGD(0.0), "sparse_categorical_crossentropy")
    plain = model.fit(X, [LABELS, LABELS], **QUIET).history
    weights = {"b": dict.fromkeys(range(3), 2.0)}
    weighted = model.fit(X, [LABELS, LABELS], class_weight=weights, **QUIET).history
    assert weighted["a_loss"] == pytest.approx(plain["a_loss"])
    assert weighted["b_loss"][0] == pytest.approx(2 * plain["b_loss"][0])


def masked_model(*rest):
    keras.utils.set_random_seed(0)
    start = [keras.Input((None,), dtype="int32"), layers.Embedding(5, 2, mask_zero=True)]
    model = keras.Sequential([*start, *rest])
    model.compile("sgd", "mse")
    return model


def test_masked_batches_of_many_lengths_share_buckets_with_the_same_result():
    batches = [(RNG.integers(1, 5, (2, n)), np.ones((2, 2))) for n in range(17, 27)]
    model = masked_model(layers.GlobalAveragePooling1D())
    with counting_compiles() as events:
        loss = model.evaluate(iter(batches), verbose=0)
    table = model.get_weights()[0]
    assert loss == pytest.approx(np.mean([(table[x].mean(1) - y) ** 2 for x, y in batches]))
    assert len(events) <= 4


def test_a_model_that_would_see_the_padding_is_not_padded_and_recompiles_warn_once():
    with warnings.catch_warnings(action="ignore"):
        model = masked_model(layers.Lambda(lambda x: ops.max(x, 1)))
    batches = [(np.ones((1, n), "int32"),) for n in range(1, 10)]
    with pytest.warns(UserWarning) as caught:
        result = model.predict(iter(batches), verbose=0)
    assert (result == model.get_weights()[0][1]).all()
    messages = [str(w.message) for w in caught if "keeps compiling" in str(w.message)]
    assert len(messages) == 1 and "(1, 1), (1, 2)" in messages[0]


def test_mixed_float16_scales_the_loss():
    keras.config.set_dtype_policy("mixed_float16")
    try:
        model = regressor()
    finally:
        keras.config.set_dtype_policy(None)
    history = model.fit(X, Y, epochs=8, **QUIET).history
    assert isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer)
    assert history["loss"][-1] < history["loss"][0] / 2
