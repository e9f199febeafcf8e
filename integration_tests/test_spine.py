"""Whole models and `fit`, against Keras."""

import keras
import numpy as np
import pytest

import keras_lite

pytestmark = pytest.mark.filterwarnings("ignore:.*mask")
RNG = np.random.default_rng(0)


def text_model(k):
    ids = k.Input((None,), dtype="int32")
    recurrent = k.layers.LSTM(6, return_sequences=True)
    recurrent.supports_masking = False  # as in Keras
    x = recurrent(k.layers.Embedding(9, 4, mask_zero=True)(ids))
    x = k.layers.MultiHeadAttention(2, 3)(x, x)
    model = k.Model(ids, k.layers.Dense(3)(k.ops.sum(x[:, 1:], axis=1)))
    model.compile(k.optimizers.Adam(), k.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model


@pytest.mark.parametrize("writer, reader", [(keras_lite, keras), (keras, keras_lite)])
def test_a_trained_model_crosses_over_and_trains_on_alike(tmp_path, writer, reader):
    x, y = np.array([[3, 1, 4, 1, 5], [2, 6, 0, 0, 0], [5, 3, 5, 0, 0]]), np.array([0, 2, 1])
    writer.utils.set_random_seed(0)
    first = text_model(writer)
    first.train_on_batch(x, y)
    first.save(tmp_path / "model.keras")
    second = reader.models.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(*(m.predict(x, verbose=0) for m in (first, second)), atol=1e-5)
    for model in (first, second, first, second):
        model.train_on_batch(x, y)
    for a, b in zip(first.weights, second.weights, strict=True):
        np.testing.assert_allclose(a.numpy(), b.numpy(), atol=1e-5, err_msg=a.path)


X = RNG.normal(size=(10, 2)).astype("float32")
VALUES, CLASSES, WEIGHTS = X[:, :1] * 2, np.arange(10) % 3, RNG.random(10)
LISTED, NAMED = (lambda b, a: [b, a]), (lambda b, a: {"y": b, "x": a})
SPARSE = "sparse_categorical_crossentropy"
SETTINGS = {
    "lists": (
        LISTED,
        dict(loss=["mse", SPARSE], loss_weights=[2, 3], metrics=[["mse", "mae"], ["accuracy"]]),
        dict(y=[VALUES, CLASSES], sample_weight=[WEIGHTS, 1 - WEIGHTS]),
    ),
    "layer names": (
        LISTED,
        dict(loss={"b": "mae", "a": SPARSE}, metrics={"b": "mae"}, weighted_metrics={"b": ["mae"]}),
        dict(y={"b": VALUES, "a": CLASSES}),
    ),
    "dict outputs": (
        NAMED,
        dict(loss={"y": "mse", "x": SPARSE}, loss_weights={"y": 0.5, "x": 1}, metrics={"x": "acc"}),
        dict(y={"y": VALUES, "x": CLASSES}),
    ),
    "nested outputs": (
        lambda b, a: {"p": {"q": b}, "s": [a]},
        dict(loss={"p": {"q": "mse"}, "s": [SPARSE]}),
        dict(y={"p": {"q": VALUES}, "s": [CLASSES]}),
    ),
    "an output without loss": (LISTED, dict(loss=["mse", None]), dict(y=[VALUES, CLASSES])),
    "class weights": (
        lambda b, a: a,
        dict(loss=SPARSE, metrics=["acc"], weighted_metrics=[SPARSE]),
        dict(y=CLASSES, class_weight={0: 1.0, 1: 3.0, 2: 0.5}),
    ),
}


@pytest.mark.parametrize("name", SETTINGS)
def test_histories_and_results_match(name):
    arrange, settings, data = SETTINGS[name]
    results = []
    for k in (keras, keras_lite):
        k.utils.set_random_seed(0)
        x = k.Input((2,))
        b = k.layers.Dense(1, name="b", kernel_regularizer="l2", activity_regularizer="l1")(x)
        model = k.Model(x, arrange(b, k.layers.Dense(3, "softmax", name="a")(x)))
        model.compile(k.optimizers.SGD(0.1), **settings)
        options = dict(batch_size=5, verbose=0)
        run = model.fit(X, **data, epochs=2, shuffle=False, validation_split=0.5, **options)
        results.append((run.history, model.evaluate(X, data["y"], **options)))
    (expected, expected_list), (history, listed) = results
    assert list(history) == list(expected)
    for key in expected:
        np.testing.assert_allclose(history[key], expected[key], rtol=1e-5, err_msg=key)
    np.testing.assert_allclose(listed, expected_list, rtol=1e-5)


def test_masks_reach_the_loss_and_the_metrics():
    ids = np.array([[1, 2, 0, 0], [2, 1, 1, 0]])
    results = []
    for k in (keras, keras_lite):
        k.utils.set_random_seed(0)
        model = k.Sequential(
            [k.layers.Embedding(3, 2, mask_zero=True), k.layers.Dense(3, "softmax")]
        )
        model.compile("sgd", SPARSE, metrics=["accuracy"])
        results.append(model.evaluate(ids, ids, verbose=0))
    np.testing.assert_allclose(*results, rtol=1e-5)
