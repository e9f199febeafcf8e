"""Golden files of format version 1. Every later release must load them, whole."""

import hashlib
import pickle

import numpy as np
import pytest

import keras_lite as keras
from tests.saving.fixtures.custom_classes import graph_subclass
from tests.saving.samples import FIXTURES, assert_recorded_outputs, state_of

FOLDER = FIXTURES / "version1"
pytestmark = pytest.mark.filterwarnings("error:Skipping")


def assert_recorded_state(model):
    recorded = np.load(FOLDER / "model.npz")
    expected = [recorded[name] for name in recorded if name.startswith("v")]
    for found, value in zip(state_of(model), expected, strict=True):
        np.testing.assert_array_equal(found.astype("float64"), value)


def test_the_files_are_unchanged():
    files = sorted(path for path in FOLDER.rglob("*") if path.is_file())
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
    assert digest == "faca8d9a07c9a99f23e8b445b0f5407b84fc685e997d6b54aae371b12c7dfb56"


@pytest.mark.parametrize("name", ["model.keras", "model.folder", "model.h5", "model.pickle"])
def test_models_load_with_optimizer_and_random_state(name):
    path = FOLDER / name
    model = pickle.loads(path.read_bytes()) if "pickle" in name else keras.saving.load_model(path)
    assert_recorded_state(model)
    assert model.get_layer("block").get_layer("shared") is model.get_layer("shared")
    assert model.get_layer("passing").supports_masking
    assert isinstance(model.loss[1], keras.losses.Huber)
    if name == "model.keras":
        assert_recorded_outputs(model, path, tolerance=[1e-5, 2e-2])


@pytest.mark.parametrize("name", ["model.weights.h5", "model.weights.json"])
def test_weights_load_with_optimizer_and_random_state(name):
    model = keras.saving.load_model(FOLDER / "model.keras")
    for variable in [*model.variables, *model.optimizer.variables]:
        variable.assign(np.full(variable.shape, 7))
    model.load_weights(FOLDER / name)
    assert_recorded_state(model)


def test_a_vocabulary_loads():
    (words,) = keras.saving.load_model(FOLDER / "words.keras").layers
    assert words.get_vocabulary() == ["[UNK]", "cat", "naïve"]
    np.testing.assert_allclose(words(["cat naïve"]), np.log([[1, 1 + 2 / 3, 2]]), rtol=1e-6)


def test_a_subclass_that_is_a_graph_loads_from_its_old_paths(tmp_path):
    path, kind = FIXTURES / "version1_subclass.keras", graph_subclass(keras)
    assert_recorded_outputs(keras.saving.load_model(path, {"Backbone": kind}), path)
    keras.saving.KerasFileEditor(path).save(tmp_path / "m.weights.h5")
    (model := kind()).load_weights(tmp_path / "m.weights.h5")
    assert_recorded_outputs(model, path)
