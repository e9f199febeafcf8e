"""Strings, DataFrames and lists of unequal length go straight into a model."""

import numpy as np
import pandas as pd
import pytest

import keras_lite as keras
from keras_lite import layers, ops
from keras_lite.data import Dataset

TEXTS = ["good", "bad film", "a good film", "not a bad one, é"]
Y = np.array([1.0, 0, 1, 0])
FRAME = pd.DataFrame(
    {"y": Y, "text": TEXTS, "city": list("abab"), "id": [2**40, 2**41, 3, 3], "age": [1, 2, 3, 9]}
)


def vectorizer(**options):
    layer = layers.TextVectorization(**options)
    layer.adapt(TEXTS)
    return layer


def head():
    embedding = layers.Embedding(12, 2, mask_zero=True)
    return [embedding, layers.GlobalAveragePooling1D(), layers.Dense(1)]


class Subclassed(keras.Model):
    def __init__(self, **options):
        super().__init__()
        self.words, self.rest = vectorizer(**options), keras.Sequential(head())

    def call(self, x):
        return self.rest(self.words(x))


class OwnStep(keras.Model):
    def train_step(self, data):
        x, y = data
        weights = self.trainable_variables
        loss, grads = ops.value_and_grad(lambda _: self.compute_loss(x, y, self(x)))(weights)
        self.optimizer.apply(grads, weights)
        return {"loss": loss}


def graph(body, kind=keras.Model):
    text = keras.Input((1,), dtype="string")
    return kind(text, body(text))


MODELS = {
    "sequential": lambda: keras.Sequential([vectorizer(), *head()]),
    "nested": lambda: graph(keras.Sequential([vectorizer(), *head()])),
    "own step": lambda: graph(lambda x: keras.Sequential(head())(vectorizer()(x)), OwnStep),
    "subclassed": lambda: Subclassed(output_sequence_length=5),
    "subclassed in a graph": lambda: graph(Subclassed(output_sequence_length=5)),
}


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_training_on_strings_equals_training_on_their_ids(make):
    model, plain = make(), keras.Sequential([keras.Input((None,), dtype="int32"), *head()])
    model(np.array(TEXTS))
    plain.set_weights(model.get_weights())
    ids = vectorizer()(TEXTS)
    for each, x in [(model, TEXTS), (plain, ids)]:
        each.compile("sgd", "mse")
        each.fit(x, Y, batch_size=2, shuffle=False, verbose=0)
    expected = plain(ids)
    np.testing.assert_allclose(model.predict(TEXTS, 2, verbose=0), expected, atol=1e-6)
    np.testing.assert_allclose(model(np.array(TEXTS)), expected, atol=1e-6)


def test_texts_of_many_lengths_compile_once_and_reload_in_one_file(tmp_path):
    model = MODELS["sequential"]()
    model.compile("sgd", "mse")
    model.fit(Dataset.from_tensor_slices((TEXTS, Y)).batch(1), verbose=0)
    assert len(model._training_loops.runners["train"].compiled.programs) == 1
    model.save(tmp_path / "m.keras")
    loaded = keras.saving.load_model(tmp_path / "m.keras")
    np.testing.assert_allclose(loaded.predict(FRAME.text, verbose=0), model(TEXTS), atol=1e-6)
    assert keras.models.clone_model(model).layers[0].get_vocabulary()[2:] != []
    assert loaded.predict(FRAME.text[:0], verbose=0).shape == (0, 1)


def test_frame_columns_reach_their_inputs_with_all_their_bits():
    dtypes = {"age": "float32", "id": "int64", "city": "string"}
    x = {name: keras.Input((1,), dtype=dtype, name=name) for name, dtype in dtypes.items()}
    crossing, bins = layers.HashedCrossing(5, "one_hot"), layers.Discretization([2.5])
    ids = layers.IntegerLookup(vocabulary=[2**41, 2**40], output_mode="one_hot")(x["id"])
    joined = layers.Concatenate()([x["age"], ids, crossing([x["city"], bins(x["age"])])])
    model = keras.Model(list(x.values()), joined)
    crossed = crossing([FRAME.city, bins(FRAME.age.to_numpy())])
    expected = np.hstack([FRAME[["age"]], np.eye(3)[[2, 1, 0, 0]], crossed])
    np.testing.assert_array_equal(model.predict(FRAME, verbose=0), expected)
    np.testing.assert_array_equal(model(FRAME), expected)


def test_feature_space_inside_a_model_and_before_one(tmp_path):
    features = {"city": "string_categorical", "id": "integer_hashed", "age": "float_normalized"}
    space = keras.utils.FeatureSpace(features, crosses=[("city", "id")])
    space.adapt(FRAME, verbose=0)
    output = layers.Dense(1)(space.get_encoded_features())
    whole, rest = (
        keras.Model(x, output) for x in (space.get_inputs(), space.get_encoded_features())
    )
    whole.compile("sgd", "mse")
    whole.fit(FRAME, FRAME.y, validation_split=0.5, verbose=0)
    whole.save(tmp_path / "m.keras")
    loaded = keras.saving.load_model(tmp_path / "m.keras")
    np.testing.assert_allclose(loaded.predict(FRAME, verbose=0), rest(space(FRAME)), atol=1e-6)
    row = keras.Sequential([space]).predict(FRAME.assign(id=3), verbose=0)
    np.testing.assert_allclose(row, space(FRAME.assign(id=3)), atol=1e-6)


def test_a_model_can_answer_in_words():
    names = layers.StringLookup(vocabulary=["no", "ja, schön"], invert=True, num_oov_indices=0)
    scores = keras.Input((2,))
    model = keras.Model(scores, names(ops.argmax(scores, axis=-1)))
    for _ in range(2):
        assert model.predict(np.eye(2), verbose=0).tolist() == ["no", "ja, schön"]


def test_lists_of_unequal_length_are_padded_if_the_model_masks():
    model, rows = keras.Sequential(head()), [[1], [2, 3], [4, 5, 6]]
    padded = keras.utils.pad_sequences(rows, padding="post")
    np.testing.assert_allclose(model.predict(rows, verbose=0), model(padded), atol=1e-6)
    with pytest.raises(ValueError, match="unequal length"):
        keras.Sequential([layers.Embedding(9, 2)]).predict(rows)


def test_ten_masked_lengths_share_a_few_programs():
    model = keras.Sequential([keras.Input((None,), dtype="int32"), *head()])
    model.compile("sgd", "mse")
    model.fit(((np.ones((4, n), "int32"), Y) for n in range(3, 33, 3)), verbose=0)
    assert len(model._training_loops.runners["train"].compiled.programs) == 2


def dense(width):
    model = keras.Sequential([keras.Input((width,)), layers.Dense(1)])
    model.compile("sgd", "mse")
    return model


@pytest.mark.parametrize(
    "action, message",
    [
        (lambda: dense(2).fit(FRAME[["age", "city"]], Y), "Column 'city' holds text"),
        (lambda: dense(1).fit(FRAME[["age"]], FRAME.city), "`y` holds text"),
        (lambda: keras.Sequential([layers.Dense(1)]).predict(TEXTS), "`x` holds text"),
        (
            lambda: keras.Sequential([layers.Dense(1)]).predict(FRAME[["age", "city"]]),
            r"x\['city'\]` holds text",
        ),
        (lambda: Subclassed().predict(TEXTS), "set `output_sequence_length`"),
        (lambda: graph(layers.Dense(1)), "strings cannot be computed with"),
        (lambda: graph(layers.Embedding(2, 2)), "strings cannot be computed with"),
    ],
)
def test_text_in_the_wrong_place_is_named(action, message):
    with pytest.raises(ValueError, match=message):
        action()
