"""The eight rules that make a file safe to open, each on harmless files that break it."""

import inspect
import json
import pickle
import sys
import tracemalloc
import zipfile

import h5py
import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers
from keras_lite.core import registry
from keras_lite.saving import limits
from tests.saving.samples import X, edit_config, members, rezip, same, small, state_of, unseal

load_model = keras.saving.load_model
KERNEL = "layers/dense/vars/0"


@pytest.fixture(params=["keras", "folder", "h5", "json"])
def load_with(request, tmp_path):
    """Loads `small()` with a changed last Dense. Rule 4: every format meets the same checks."""

    def load(change):
        config = json.loads(small().to_json())
        change(config["config"]["layers"][-1])
        text = json.dumps(config)
        if request.param == "json":
            return keras.models.model_from_json(text)
        if request.param == "h5":
            small().save(path := tmp_path / "m.h5")
            with h5py.File(path, "r+") as file:
                unseal(file)
                file.attrs["model_config"] = text
            return load_model(path)
        small().save(path := tmp_path / "m.keras")
        rezip(path, {"config.json": text})
        if request.param == "folder":
            zipfile.ZipFile(path).extractall(path := tmp_path / "folder")
            with h5py.File(path / "model.weights.h5", "r+") as file:
                unseal(file)
        return load_model(path)

    return load


def function(module, name):
    return {"module": module, "class_name": "function", "config": name, "registered_name": name}


def test_1_a_file_imports_nothing(load_with, tmp_path, monkeypatch):
    (tmp_path / "harmless.py").write_text("class Dense: pass\ndef act(x): return x")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(TypeError, match="Unknown class 'Dense'"):
        load_with(lambda layer: layer.update(module="harmless"))
    with pytest.raises(TypeError, match="Unknown function 'act'"):
        load_with(lambda layer: layer["config"].update(activation=function("harmless", "act")))
    assert "harmless" not in sys.modules


@pytest.mark.parametrize(
    "module, name",
    [("keras.config", "enable_unsafe_deserialization"), ("keras.utils", "get_file")]
    + [("keras_lite.saving", "load_model"), ("keras.layers", "deserialize"), ("builtins", "print")],
)
def test_2_a_file_reaches_no_utility(load_with, module, name):
    with pytest.raises(TypeError, match=f"function '{name}'"):
        load_with(lambda layer: layer["config"].update(activation=function(module, name)))


def test_2_only_modelling_objects_are_registered():
    bases = (
        *(layers.Layer, keras.Operation, keras.Loss, keras.Metric, keras.Optimizer),
        *(keras.Initializer, keras.Regularizer, keras.constraints.Constraint, keras.DTypePolicy),
        *(keras.optimizers.schedules.LearningRateSchedule, keras.random.SeedGenerator),
        *(
            keras.Quantizer,
            keras.quantizers.QuantizationConfig,
            keras.distillation.DistillationLoss,
        ),
    )
    others, homes = set(), set()
    for namespace in registry.namespaces():
        for name in registry.builtin_names(namespace):
            if not inspect.isclass(item := registry.builtin(name, namespace)):
                homes.add(item.__module__.split(".")[1])
            elif not issubclass(item, bases):
                others.add(item.__name__)
    assert others <= {"Config", "Cross", "Feature", "InputSpec", "OptimizerMap"}  # plain data
    assert homes <= {"activations", "applications", "losses", "metrics", "ops", "saving"}
    assert set(registry.builtin_names("keras_lite")) == {
        "keras2_hard_sigmoid",
        "LossCall",
        "MaskOf",
    }


@pytest.mark.filterwarnings("ignore:A lambda is being saved")
def test_3_code_needs_the_callers_word(load_with):
    saved = keras.saving.serialize_keras_object(layers.Lambda(lambda x: x * 2))
    with pytest.raises(ValueError, match="lambda.*safe_mode=False"):
        load_with(lambda layer: layer.update(saved))
    saved["safe_mode"] = saved["config"]["safe_mode"] = False
    with pytest.raises(ValueError, match="lambda.*safe_mode=False"):
        load_with(lambda layer: layer.update(saved))


def test_3_a_lambda_loads_on_request_and_a_pickle_never(tmp_path):
    with pytest.warns(UserWarning, match="lambda"):
        model = keras.Sequential([keras.Input((3,)), layers.Lambda(lambda x: x * 2)])
        model.save(path := tmp_path / "m.keras")
    np.testing.assert_array_equal(load_model(path, safe_mode=False)(X), X * 2)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("config.json", small().to_json())
        archive.writestr("model.weights.npz", pickle.dumps(X))
    with pytest.raises(ValueError, match="has no model.weights.h5"):
        load_model(path, safe_mode=False)


@pytest.mark.parametrize("kind", ["StringLookup", "IntegerLookup", "TextVectorization"])
def test_5_a_path_in_a_config_is_not_opened(tmp_path, kind):
    (secret := tmp_path / "secret.txt").write_text("31337\n")
    layer = getattr(layers, kind)(vocabulary=[1] if "Int" in kind else ["one"])
    model = keras.Sequential([keras.Input((1,), dtype=layer.input_dtype), layer])
    model.save(path := tmp_path / "m.keras")
    edit_config(path, lambda c: c["config"]["layers"][1]["config"].update(vocabulary=str(secret)))
    with pytest.raises(ValueError, match="lacks the vocabulary"):
        load_model(path)
    rebuilt = keras.models.model_from_json(members(path)["config.json"])
    assert "31337" not in str(rebuilt.layers[0].get_vocabulary())


def soft_link(file, path, other):
    file["elsewhere"] = np.ones((3, 4), "f4")
    file[path] = h5py.SoftLink("/elsewhere")


def external_link(file, path, other):
    file[path] = h5py.ExternalLink(other, "data")


def external_storage(file, path, other):
    file.create_dataset(path, (3, 4), "f4", external=[(other, 0, 48)])


def virtual_storage(file, path, other):
    layout = h5py.VirtualLayout((3, 4), "f4")
    layout[:] = h5py.VirtualSource(other, "data", (3, 4))
    file.create_virtual_dataset(path, layout)


def strings(file, path, other):
    file[path] = np.full((3, 4), b"1")


def other_filter(file, path, other):
    file.create_dataset(path, data=np.ones((3, 4), "f4"), compression="lzf")


def loop(file, path, other):
    file[path] = file["/"]


def unwritten(file, path, other):
    file.create_dataset(path, (2**20, 2**20), "f4", chunks=(8, 8))


@pytest.mark.parametrize("name", ["m.weights.h5", "m.keras", "m.h5", "m.weights.json", "editor"])
@pytest.mark.parametrize(
    "plant, message",
    [(soft_link, "link"), (external_link, "link"), (external_storage, "external or virtual")]
    + [(virtual_storage, "external or virtual"), (strings, "not numeric"), (loop, "loop")]
    + [(other_filter, "filter"), (unwritten, "declares 4,398,046,511,104 bytes but holds 0")],
)
def test_4_6_7_every_format_reads_only_numbers_that_are_in_the_file(tmp_path, name, plant, message):
    with h5py.File(other := str(tmp_path / "other.h5"), "w") as file:
        file["data"] = np.ones((3, 4), "f4")
    model, path = small(), tmp_path / ("m.h5" if name == "m.h5" else "m.weights.h5")
    model.save(path) if name == "m.h5" else model.save_weights(path)
    with h5py.File(path, "r+") as file:
        unseal(file)
        del file[kernel := "model_weights/a/0_kernel" if name == "m.h5" else KERNEL]
        plant(file, kernel, other)
    if name == "m.keras":
        model.save(tmp_path / name)
        rezip(tmp_path / name, {"model.weights.h5": path.read_bytes()})
    elif name == "m.weights.json":
        (tmp_path / name).write_text(json.dumps({"weight_map": {"/vars": path.name}}))
    with pytest.raises(ValueError, match=message):
        keras.saving.KerasFileEditor(path) if name == "editor" else model.load_weights(
            tmp_path / name
        )


@pytest.mark.parametrize("load_with", ["keras", "folder", "h5"], indirect=True)
def test_7_a_size_in_a_config_allocates_nothing(load_with):
    with pytest.raises(ValueError, match=r"has shape \(4, 1000000000000\), in the file \(4, 2\)"):
        load_with(lambda layer: layer["config"].update(units=10**12))


@pytest.mark.parametrize(
    "huge",
    [
        {"class_name": "AUC", "config": {"num_thresholds": 10**9}},
        {"class_name": "PrecisionAtRecall", "config": {"recall": 0.5, "num_thresholds": 10**9}},
        {"class_name": "MeanIoU", "config": {"num_classes": 10**9}},
        {"class_name": "MelSpectrogram", "config": {"num_mel_bins": 10**9}},
        {"class_name": "StringLookup", "config": {"num_oov_indices": 10**9}},
        {"class_name": "TextVectorization", "config": {"ngrams": 10**9}},
        {"class_name": "__numpy__", "config": {"value": [0], "dtype": "(99999,99999)f8"}},
    ],
)
@pytest.mark.parametrize("load_with", ["keras"], indirect=True)
def test_7_nor_does_a_size_that_belongs_to_no_weight(load_with, huge):
    with pytest.raises(ValueError, match="use a number from|unknown dtype"):
        load_with(lambda layer: layer["config"].update(activation=huge))


def test_7_long_or_deep_configs_are_refused(load_with, monkeypatch):
    deep = json.loads("[" * limits.MAX_DEPTH + "]" * limits.MAX_DEPTH)
    with pytest.raises(ValueError, match="nested past the limit of 128"):
        load_with(lambda layer: layer.update(extra=deep))
    monkeypatch.setattr(limits, "MAX_CONFIG_BYTES", 10_000)
    with pytest.raises(ValueError, match="past the limit of 10,000"):
        load_with(lambda layer: layer.update(extra="x" * 10_000))


def test_7_compressed_content_is_measured_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", 2**16)
    small().save(archive := tmp_path / "m.keras")
    rezip(archive, {"assets/zeros": bytes(2**23)}, zipfile.ZIP_DEFLATED)
    with h5py.File(weights := tmp_path / "m.weights.h5", "w") as file:
        file.create_dataset(KERNEL, data=np.zeros(2**23, "u1"), chunks=2**23, compression="gzip")
    model = small()
    tracemalloc.start()
    for path in (archive, weights):
        with pytest.raises(ValueError, match="declares 8,.* past the limit"):
            model.load_weights(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22


@pytest.mark.parametrize("member", ["../out", "{}/out", "assets/../../out", "assets/layers/../out"])
def test_8_members_are_not_extracted(tmp_path, monkeypatch, member):
    (inside := tmp_path / "a" / "b").mkdir(parents=True)
    monkeypatch.setattr("tempfile.tempdir", str(inside))
    monkeypatch.chdir(inside)
    small().save(path := tmp_path / "m.keras")
    rezip(path, {member.format(tmp_path): b"harmless"})
    assert same(state_of(load_model(path)), state_of(small()))
    assert not list(tmp_path.rglob("out"))


def test_8_asset_and_shard_names_lead_nowhere_else(tmp_path, monkeypatch):
    (inside := tmp_path / "inside").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(inside))
    lookup = layers.IntegerLookup(vocabulary=[1])
    keras.Sequential([keras.Input((1,), dtype="int64"), lookup]).save(path := tmp_path / "m.keras")
    rezip(path, {"assets/layers/integer_lookup/../../out": b"harmless"})
    with pytest.raises(ValueError, match="no plain name"):
        load_model(path)
    assert not list(tmp_path.rglob("out"))
    small().save_weights(outside := tmp_path / "m.weights.h5")
    for name in ("../m.weights.h5", str(outside)):
        (inside / "m.weights.json").write_text(json.dumps({"weight_map": {"/vars": [name]}}))
        with pytest.raises(ValueError, match="not in its folder"):
            small().load_weights(inside / "m.weights.json")
