"""Files that Keras 2 and earlier releases of Keras 3 wrote; `fixtures/make_*.py` made them."""

import h5py
import numpy as np
import pytest

import keras_lite as keras
from tests.saving.samples import FIXTURES, assert_recorded_outputs, filled, same

MODELS = [
    p for p in sorted(FIXTURES.glob("keras*/*")) if p.suffix != ".npz" and "weig" not in p.name
]
pytestmark = pytest.mark.filterwarnings("error:Skipping")


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_outputs_are_those_of_the_writer_also_after_saving_again(tmp_path, path):
    model = keras.saving.load_model(path)
    model.save(tmp_path / "m.keras")
    again = keras.saving.load_model(tmp_path / "m.keras")
    assert_recorded_outputs(again, path)
    assert same(again.get_weights(), model.get_weights())
    if path.parent.name != "keras2":
        assert int(model.optimizer.iterations) == 2


@pytest.mark.parametrize("name", ["adam.h5", "old_adam.h5"])
def test_training_goes_on_as_in_keras_2(name):
    model = keras.saving.load_model(path := FIXTURES / "keras2" / name)
    recorded = np.load(path.with_suffix(".npz"))
    model.train_on_batch(recorded["x0"], recorded["labels"])
    assert_recorded_outputs(model, path, "after")


def test_weights_alone_load_into_a_model():
    model = keras.saving.load_model(FIXTURES / "keras2/nested.h5")
    expected = model.get_weights()
    filled(model).load_weights(weights := FIXTURES / "keras2/nested_weights.h5")
    assert same(model.get_weights(), expected)
    with pytest.raises(ValueError, match="holds no model.*load_weights"):
        keras.saving.load_model(weights)


@pytest.mark.parametrize(
    "old, new, message",
    [
        ('"math.sqrt"', '"io.read_file"', "op 'io.read_file' .* no counterpart"),
        ('"transpose"', '"image.transpose"', "op 'image.transpose' .* no counterpart"),
        ('"Dense"', '"DenseFeatures"', "Keras 2's DenseFeatures, which has no counterpart"),
    ],
)
def test_what_has_no_counterpart_is_refused_by_name(old, new, message):
    with h5py.File(FIXTURES / "keras2/ops.h5") as file:
        text = file.attrs["model_config"].replace("compat.v1.", "")
    with pytest.raises(TypeError, match=message):
        keras.models.model_from_json(text.replace(old, new))
