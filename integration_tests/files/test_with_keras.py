"""Every format, from each library to the other."""

import json

import keras
import numpy as np
import pytest

import keras_lite
from tests.saving.fixtures.custom_classes import graph_subclass
from tests.saving.samples import X, Y, filled, same, save, small

pytestmark = pytest.mark.filterwarnings("error:Skipping")
both_ways = pytest.mark.parametrize("writer, reader", [(keras_lite, keras), (keras, keras_lite)])


def stored_state(model):
    return [np.asarray(v.numpy()) for v in [*model.weights, *model.optimizer.variables]]


def assert_same_outputs(first, second, x=X):
    for a, b in zip(*(keras_lite.tree.flatten(m(x)) for m in (first, second)), strict=True):
        np.testing.assert_allclose(np.asarray(a, "float32"), np.asarray(b, "float32"), atol=1e-5)


def graph(k):
    x, inner, shared = k.Input((3,)), k.Input((3,)), k.layers.Dense(3, "tanh")
    block = k.Model(inner, k.layers.BatchNormalization()(k.layers.Dense(3)(inner)))
    row = k.Sequential([k.Input((3,)), k.layers.Dropout(0.5), k.layers.Dense(2, trainable=False)])
    y = block(shared(shared(x)))
    model = k.Model(x, row(k.ops.relu(y[:, ::-1]) * 2 + y))
    model.compile(
        k.optimizers.Adam(0.5), k.losses.Huber(0.3), metrics=[k.metrics.MeanSquaredError()]
    )
    model.optimizer.build(model.trainable_variables)
    return model


def with_state(model):
    for i, variable in enumerate(model.optimizer.variables):
        variable.assign(np.full(variable.shape, i + 1))
    return filled(model)


@both_ways
@pytest.mark.parametrize("name", ["m.keras", "folder", "m.h5"])
def test_whole_models(tmp_path, writer, reader, name):
    model = with_state(graph(writer))
    loaded = reader.saving.load_model(str(save(model, tmp_path / name)))
    assert_same_outputs(model, loaded)
    assert (loaded.loss.get_config()["delta"], len(loaded.trainable_weights)) == (0.3, 6)
    # From an `.h5` file, its own too, Keras takes no optimizer state.
    count = len(model.weights) if name == "m.h5" and reader is keras else None
    assert same(stored_state(loaded)[:count], stored_state(model)[:count])
    assert list(loaded.evaluate(X, Y, verbose=0, return_dict=True)) == [
        "loss",
        "mean_squared_error",
    ]


@both_ways
@pytest.mark.parametrize("name", ["m.weights.h5", "m.weights.json"])
def test_weights(tmp_path, writer, reader, name):
    model, other = with_state(graph(writer)), graph(reader)
    other.load_weights(save(model, tmp_path / name, 1e-7))
    assert same(stored_state(other), stored_state(model))


@both_ways
def test_json(writer, reader):
    model = filled(graph(writer))
    assert_same_outputs(model, filled(reader.models.model_from_json(model.to_json())))


@both_ways
@pytest.mark.parametrize("policy", ["bfloat16", "mixed_float16"])
def test_narrow_dtypes(tmp_path, writer, reader, policy):
    model = filled(writer.Sequential([writer.Input((3,)), writer.layers.Dense(2, dtype=policy)]))
    loaded = reader.saving.load_model(save(model, tmp_path / "m.keras"))
    assert loaded.layers[0].dtype_policy.name == policy
    assert same(loaded.get_weights(), model.get_weights())


def custom_objects(k):
    def doubled(x):
        return x * 2

    class Block(k.layers.Layer):
        def __init__(self, units, **kwargs):
            super().__init__(**kwargs)
            self.units, self.zed = units, k.layers.Dense(units, doubled)
            self.parts = {"b": [k.layers.Dense(units), [k.layers.Dense(units)]], "a": self.zed}

        def build(self, shape):
            self.count = self.add_weight((), trainable=False)
            self.gain = self.add_weight((self.units,))

        def call(self, x):
            first, (second,) = self.parts["b"]
            return second(first(self.zed(x))) * self.gain + self.count

    class Net(k.Model):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.top, self._hidden, self.alpha = k.layers.Dense(3), k.layers.Dense(3), Block(3)

        def call(self, x):
            return self.top(self._hidden(self.alpha(x)))

    def squared(y_true, y_pred):
        return (y_true - y_pred) ** 2

    return {"Block": Block, "Net": Net, "doubled": doubled, "squared": squared}


@both_ways
@pytest.mark.parametrize("is_subclass", [False, True])
def test_custom_objects(tmp_path, writer, reader, is_subclass):
    own, theirs = custom_objects(writer), custom_objects(reader)
    row = [own["Net"](), own["Block"](2), writer.layers.Activation(own["doubled"])]
    model = row[0] if is_subclass else writer.Sequential([writer.Input((3,)), *row])
    model.compile("sgd", own["squared"])
    model(X)
    loaded = reader.saving.load_model(save(filled(model), tmp_path / "m.keras"), theirs)
    assert loaded.loss is theirs["squared"]
    assert_same_outputs(model, loaded, X / 100)


@both_ways
def test_a_layer_shared_by_three_graphs(tmp_path, writer, reader):
    shared, (a, b, x) = writer.layers.Dense(3), (writer.Input((3,)) for _ in range(3))
    first, second = writer.Model(a, shared(a)), writer.Model(b, shared(b) * 2)
    model = filled(writer.Model(x, second(shared(first(x)))))
    loaded = reader.saving.load_model(save(model, tmp_path / "m.keras"))
    assert len(loaded.weights) == 2
    assert_same_outputs(model, loaded)


def test_keras_edits_our_weight_file(tmp_path):
    model, other = small(0), small(1)
    editor = keras.saving.KerasFileEditor(str(save(model, tmp_path / "m.weights.h5")))
    editor.add_weights("layers/dense", {"1": np.zeros(4, "float32")})
    editor.save(tmp_path / "edited.weights.h5")
    other.load_weights(tmp_path / "edited.weights.h5")
    assert same(other.get_weights()[:2], [model.get_weights()[0], np.zeros(4, "float32")])


def test_state_trees_have_the_same_paths():
    def paths(k):
        model = k.Sequential([k.Input((3,)), k.layers.BatchNormalization(name="a")], name="m")
        model.compile(k.optimizers.Adam(name="adam"), "mse", metrics=["mae"])
        model.train_on_batch(X, X)
        return json.dumps(model.get_state_tree("numpy_array"), default=np.shape, sort_keys=True)

    assert paths(keras_lite) == paths(keras)


@both_ways
def test_a_subclass_that_is_a_graph_stores_its_layers_first(tmp_path, writer, reader):
    (first := filled(graph_subclass(writer)())).save_weights(path := tmp_path / "m.weights.h5")
    (second := graph_subclass(reader)()).load_weights(path)
    assert_same_outputs(first, second)
    assert same(first.spare.get_weights(), second.spare.get_weights())
