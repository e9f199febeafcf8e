"""What is saved comes back."""

import copy
import gzip
import io
import json
import pickle
import shutil
import sys
import types
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers, ops
from keras_lite.saving import arrays
from tests.saving.samples import X, Y, filled, members, rezip, same, small, state_of

load_model = keras.saving.load_model


def noisy():
    x = keras.Input((3,))
    hidden = layers.Dropout(0.5)(layers.BatchNormalization()(layers.Dense(4, name="a")(x)))
    model = keras.Model(x, layers.Dense(2, name="b")(ops.relu(hidden[:, 1:]) * 2))
    model.compile(keras.optimizers.Adam(0.1), keras.losses.Huber(0.5), metrics=["mae"])
    return model


@pytest.fixture(scope="module")
def trained():
    model = filled(noisy())
    model.train_on_batch(X, Y)
    return model


@pytest.mark.parametrize("name", ["m.keras", "folder", "m.h5"])
@pytest.mark.parametrize("kind", [str, Path])
def test_a_whole_model_comes_back_with_all_its_state(tmp_path, trained, name, kind):
    trained.save(kind(tmp_path / name), zipped=name != "folder")
    loaded = load_model(kind(tmp_path / name))
    assert same(state_of(loaded), state_of(trained))
    assert loaded.to_json() == trained.to_json()
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_training_goes_on_with_the_same_dropout(tmp_path, trained):
    trained.save(tmp_path / "m.keras")
    loaded = load_model(tmp_path / "m.keras")
    for model in (trained, loaded):
        model.train_on_batch(X, Y)
    assert same(state_of(loaded), state_of(trained))


@pytest.mark.parametrize("name", ["m.weights.h5", "m.weights.json", "m.keras"])
def test_weights_come_back(tmp_path, trained, name):
    if name == "m.keras":
        trained.save(tmp_path / name)
    else:
        trained.save_weights(tmp_path / name, max_shard_size=1e-7 if "json" in name else None)
    other = noisy()
    other.optimizer.build(other.trainable_variables)
    other.load_weights(tmp_path / name)
    assert same(state_of(other), state_of(trained))
    assert (len(list(tmp_path.iterdir())) > 3) == ("json" in name)


def test_the_training_state_can_be_left_out(tmp_path, trained):
    trained.save(tmp_path / "m.keras")
    assert not load_model(tmp_path / "m.keras", compile=False).compiled
    trained.save(tmp_path / "m.keras", include_optimizer=False)
    assert int(load_model(tmp_path / "m.keras").optimizer.iterations) == 0


def test_an_archive_has_only_the_members_of_keras_and_may_be_deflated(tmp_path, trained):
    trained.save(path := tmp_path / "m.keras")
    assert list(members(path)) == ["metadata.json", "config.json", "model.weights.h5"]
    assert same(state_of(load_model(rezip(path, {}, zipfile.ZIP_DEFLATED))), state_of(trained))


def scaled_up(x):
    return x * 3


class Scale(layers.Layer):
    def __init__(self, function, **kwargs):
        super().__init__(**kwargs)
        self.function = function

    def build(self, shape):
        self.w = self.add_weight(shape[-1:])

    def call(self, x):
        return self.function(x * self.w)


class Tower(keras.Model):
    def __init__(self, units, **kwargs):
        super().__init__(**kwargs)
        self.blocks = {"x": [layers.Dense(units), (Scale(scaled_up),)]}
        self.top = layers.Dense(2)

    def call(self, x):
        dense, (scale,) = self.blocks["x"]
        return self.top(scale(dense(x)))


def tower():
    model = Tower(4)
    model.build((None, 3))
    return filled(model)


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_custom_objects_are_passed_in_or_scoped(tmp_path, name):
    model = filled(keras.Sequential([keras.Input((3,)), Scale(scaled_up), tower()]))
    model.save(tmp_path / name)
    custom = {"Scale": Scale, "Tower": Tower, "scaled_up": scaled_up}
    with keras.saving.custom_object_scope(custom):
        scoped = load_model(tmp_path / name)
    for loaded in (scoped, load_model(tmp_path / name, custom)):
        assert same(state_of(loaded), state_of(model))
        assert loaded.layers[0].function is scaled_up


def test_a_function_is_found_without_its_package_unless_two_have_its_name(monkeypatch):
    monkeypatch.setattr("keras_lite.core.registry._custom", {"one>squash": abs})
    config = {"module": "builtins", "class_name": "function", "config": "squash"}
    assert keras.saving.deserialize_keras_object(config) is abs
    keras.saving.get_custom_objects()["two>squash"] = round
    with pytest.raises(TypeError, match="Unknown function 'squash'"):
        keras.saving.deserialize_keras_object(config)
    with pytest.raises(TypeError, match="'Bare' has no `from_config`"):
        keras.saving.deserialize_keras_object({"class_name": "Bare", "config": {}}, {"Bare": int})


def test_a_layer_that_was_built_without_a_shape_comes_back_built(tmp_path):
    (table := layers.Embedding(5, 2)).build()
    with pytest.warns(UserWarning, match="not built"):
        keras.Sequential([table]).save(tmp_path / "m.keras")
    assert same(state_of(load_model(tmp_path / "m.keras")), state_of(table))


def holder(seed, *names):
    """A layer that holds one Dense under each of `names`, and a list that holds itself."""
    layer, dense = keras.Layer(), layers.Dense(2)
    dense.build((1, 3))
    for name in names:
        setattr(layer, name, dense)
    layer.loop, layer.built = [], True
    layer.loop.append(layer.loop)
    return filled(layer, seed)


def test_a_layer_with_several_paths_is_loaded_from_the_one_that_the_file_has(tmp_path):
    keras.saving.save_weights(saved := holder(1, "old"), path := tmp_path / "m.weights.h5")
    keras.saving.load_weights(renamed := holder(2, "new", "old"), path)
    assert same(state_of(renamed), state_of(saved))
    with pytest.raises(ValueError, match="has 2 variables, the file 0"):
        keras.saving.load_weights(holder(2, "new"), path)


def test_registered_objects_need_no_argument(tmp_path, monkeypatch):
    monkeypatch.setattr("keras_lite.core.registry._custom", {})

    @keras.saving.register_keras_serializable("mine")
    class Dense(layers.Dense):
        pass

    keras.Sequential([keras.Input((3,)), Dense(2)]).save(tmp_path / "m.keras")
    assert keras.saving.get_registered_name(Dense) == "mine>Dense"
    assert keras.saving.get_registered_object("mine>Dense") is Dense
    assert type(load_model(tmp_path / "m.keras").layers[0]) is Dense
    keras.saving.get_custom_objects().clear()
    with pytest.raises(TypeError, match="Unknown class 'mine>Dense'"):
        load_model(tmp_path / "m.keras")


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copies_are_whole_and_separate(trained, duplicate):
    for model in (trained, tower()):
        twin = duplicate(model)
        assert same(state_of(twin), state_of(model))
        assert not same(state_of(filled(twin, 5)), state_of(model))


def test_a_deep_copy_keeps_lambdas_and_repeated_references():
    model = keras.Sequential([keras.Input((3,)), layers.Lambda(lambda x: x + X[0])])
    first, second = copy.deepcopy([model, model])
    assert first is second and first.layers[0].function is model.layers[0].function


def test_dtypes_and_odd_shapes_keep_every_bit(tmp_path):
    def holder(seed):
        model = small(seed)
        for dtype in ("bfloat16", "float16", "float8_e4m3fn", "int8", "uint32", "bool"):
            for shape in ((), (0, 2), (3,)):
                value = np.full(shape, seed).astype(dtype)
                model.layers[0].add_weight(shape, "zeros", dtype, trainable=False).assign(value)
        return model

    holder(3).save_weights(tmp_path / "m.weights.h5")
    (other := holder(0)).load_weights(tmp_path / "m.weights.h5")
    assert same(state_of(other), state_of(holder(3)))


@pytest.mark.parametrize("name", ["m.keras", "folder"])
def test_vocabularies_come_back(tmp_path, name):
    words = layers.TextVectorization(output_sequence_length=2)
    words.adapt(["naïve cat", "cat"])
    model = keras.Sequential([keras.Input((), dtype="string"), words])
    model.save(tmp_path / name, zipped=name != "folder")
    assert load_model(tmp_path / name).layers[0].get_vocabulary() == words.get_vocabulary()
    with pytest.raises(ValueError, match="no room for vocabularies"):
        model.save(tmp_path / "m.h5")


def test_a_layer_may_store_what_it_likes(tmp_path):
    class Table(layers.Identity):
        def save_own_variables(self, store):
            store["table"] = self.table

        def load_own_variables(self, store):
            self.table = store["table"][...]

    model = keras.Sequential([keras.Input((3,)), Table()])
    model.layers[0].table = X
    model.save(tmp_path / "m.keras")
    assert same([load_model(tmp_path / "m.keras", {"Table": Table}).layers[0].table], [X])


def test_json_holds_the_architecture_alone(trained):
    assert keras.models.model_from_json(trained.to_json()).path == trained.path == trained.name
    rebuilt = keras.models.model_from_json(trained.to_json(indent=1))
    assert json.loads(rebuilt.to_json())["config"] == json.loads(trained.to_json())["config"]
    assert not same(rebuilt.get_weights(), trained.get_weights())


def test_a_state_tree_is_set_whole_or_not_at_all():
    model, state = small(0), small(1).get_state_tree("numpy_array")
    bad = copy.deepcopy(state)
    bad["trainable_variables"]["small"]["b"]["bias"] = np.zeros(7)
    with pytest.raises(ValueError, match="small/b/bias"):
        model.set_state_tree(bad)
    assert same(state_of(model), state_of(small(0)))
    model.set_state_tree(state)
    assert same(state_of(model), state_of(small(1)))


def test_skipping_mismatches_and_objects(tmp_path):
    small(1).save_weights(path := tmp_path / "m.weights.h5")
    wider = small(0, (4, 5))
    with pytest.warns(UserWarning, match="small/b/kernel"):
        wider.load_weights(path, skip_mismatch=True)
    assert same(state_of(wider), state_of(small(1))[:2] + state_of(small(0, (4, 5)))[2:])
    (model := small(0)).load_weights(path, objects_to_skip=model.layers[:1])
    assert same(state_of(model), state_of(small(0))[:2] + state_of(small(1))[2:])


def test_legacy_weights_match_by_order_or_by_name(tmp_path):
    small(1).save(path := tmp_path / "m.h5")
    head = keras.Sequential([keras.Input((4,)), layers.Dense(2, name="b")])
    with pytest.raises(ValueError, match="by_name=True"):
        head.load_weights(path)
    head.load_weights(path, by_name=True)
    assert same(state_of(head), state_of(small(1))[2:])


def test_the_editor_changes_a_file_without_its_model(tmp_path, capsys):
    small(1).save(tmp_path / "m.keras")
    editor = keras.saving.KerasFileEditor(tmp_path / "m.keras")
    editor.summary()
    assert "shape=(4, 2)" in capsys.readouterr().out
    assert editor.compare(small()) == {"status": "success", "error_count": 0, "match_count": 4}
    editor.delete_object("dense")
    assert editor.compare(small()) == {"status": "error", "error_count": 1, "match_count": 2}
    editor.rename_object("dense_1", "dense")
    editor.delete_weight("dense", "1")
    editor.add_weights("dense", {"1": np.ones(2, "float32")})
    editor.add_object("layers/dense_1", {"0": np.ones((2, 1), "float32"), "1": np.zeros(1)})
    assert editor.compare(small())["error_count"] == 4
    editor.save(tmp_path / "new.weights.h5")
    model = keras.Sequential([keras.Input((4,)), layers.Dense(2), layers.Dense(1)])
    model.load_weights(tmp_path / "new.weights.h5")
    assert same(state_of(model)[:2], [state_of(small(1))[2], np.ones(2, "float32")])


def test_hub_paths_upload_and_download_a_folder(tmp_path, monkeypatch):
    hub = types.SimpleNamespace(
        create_repo=lambda name, exist_ok: types.SimpleNamespace(repo_id=name),
        upload_folder=lambda repo_id, folder_path, **_: shutil.copytree(
            folder_path, tmp_path / repo_id
        ),
        snapshot_download=lambda repo_id, allow_patterns: str(tmp_path / repo_id),
    )
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    small(1).save("hf://user/name")
    assert same(state_of(load_model(Path("hf://user/name"))), state_of(small(1)))
    with pytest.raises(ValueError, match="hf://user/name"):
        load_model("hf://name")
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ImportError, match="`hub` extra"):
        load_model("hf://user/name")


def test_named_arrays_keep_their_metadata(tmp_path):
    arrays.write(tmp_path / "a.h5", {"a/b": X}, {"step": 3})
    values, metadata = arrays.read(tmp_path / "a.h5")
    assert same([values["a/b"]], [X]) and metadata == {"step": 3}


def test_a_long_legacy_config_fits_in_its_attribute(tmp_path):
    row = [layers.Identity(name=f"{i}" + "x" * 4000) for i in range(20)]
    keras.Sequential([keras.Input((3,)), *row]).save(tmp_path / "m.h5")
    with h5py.File(tmp_path / "m.h5") as file:
        assert len(file.attrs["model_config"]) > 2**16
    assert len(load_model(tmp_path / "m.h5").layers) == 20


@pytest.mark.parametrize(
    "action, message",
    [
        (lambda m, d: m.save(d / "m.pt"), "end the name in `.keras`"),
        (lambda m, d: m.save(d / "m.keras", zipped=False), "folder's name"),
        (lambda m, d: m.save(d / "m.keras", format="tf"), "format"),
        (lambda m, d: m.save(d / "no" / "m.keras"), "create it first"),
        (lambda m, d: m.save("gs://bucket/m.keras"), "no local path"),
        (lambda m, d: m.save_weights(d / "m.h5"), "must end in `.weights.h5`"),
        (lambda m, d: m.save_weights(d / "m.weights.json", max_shard_size=1e-9), "small/a/kernel"),
        (lambda m, d: Tower(2).save_weights(d / "m.weights.h5"), "not built"),
        (lambda m, d: load_model(d / "m.keras"), "File not found"),
        (lambda m, d: load_model(d), "has no config.json"),
        (lambda m, d: m.export(d / "m"), "'onnx'.*'stablehlo'"),
    ],
)
def test_bad_arguments_are_named_and_write_nothing(tmp_path, action, message):
    with pytest.raises((ValueError, TypeError, OSError), match=message):
        action(small(), tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("save_format", [None, "h5"])
def test_a_file_object_holds_a_model(tmp_path, save_format):
    keras.saving.save_model(model := small(), stream := io.BytesIO(), save_format=save_format)
    assert same(state_of(keras.saving.load_model(stream)), state_of(model))
    (path := tmp_path / "m.gz").write_bytes(gzip.compress(stream.getvalue()))
    with gzip.open(path) as unpacked:
        (other := small(1)).load_weights(unpacked)
    assert same(state_of(other), state_of(model))
    with path.open() as text, pytest.raises(TypeError, match="binary mode"):
        keras.saving.load_model(text)
