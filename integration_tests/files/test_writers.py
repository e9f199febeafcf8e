"""A file keeps the results of its writer; `tests/saving/fixtures/make_writers.py` made them."""

import copy
import warnings

import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers
from tests.saving.fixtures.make_writers import INPUTS, contested_model
from tests.saving.samples import FIXTURES, assert_recorded_outputs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def warnings_of_saving(model, path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.save(path), model.save(path)
    return [str(w.message) for w in caught if w.category is UserWarning]


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("writers/*.keras")), ids=lambda p: p.stem)
def test_an_old_file_keeps_its_results_also_when_saved_again(tmp_path, path):
    said = warnings_of_saving(keras.saving.load_model(path), tmp_path / "m.keras")
    assert len(said) == (path.stem not in ("keras_lite_1", "keras_3.16.0"))
    assert_recorded_outputs(keras.saving.load_model(tmp_path / "m.keras"), path)


def test_a_new_file_keeps_the_corrected_results_and_warns_once(tmp_path):
    (said,) = warnings_of_saving(contested_model(keras), tmp_path / "m.h5")
    assert said.startswith("Keras 3.16 would compute")
    outputs = keras.saving.load_model(tmp_path / "m.h5").predict_on_batch(INPUTS)
    assert [y.ravel().tolist() for y in outputs] == [
        *([1], [-1], [-0.5, -1], [-0.5], [-1], [5], [2, 4], [-1]),
        *([3], [-1 / np.float32(3)], [-1, -2, 0, 0], [8, 9, 14, 15]),
    ]


def test_a_model_that_keras_computes_alike_gives_no_warning(tmp_path):
    stack = [layers.GRU(1, return_sequences=True), layers.Masking(), layers.GRU(1)]
    scaling = layers.Normalization(mean=0.0, variance=1.0)
    model = keras.Sequential([keras.Input((2, 1)), scaling, *stack])
    assert warnings_of_saving(model, tmp_path / "m.keras") == []


class Scaling(keras.Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.inner = layers.Normalization(mean=0.0, variance=0.0)

    def call(self, x):
        return self.inner(x)


def test_layers_that_the_users_code_makes_keep_old_results_through_copies():
    model, x = Scaling(), np.ones((1, 1), "float32")
    assert model(x) == 1
    unstamped = model.to_json().replace("keras_lite_revision", "other")
    old = keras.models.model_from_json(unstamped, {"Scaling": Scaling})
    assert old(x) == copy.deepcopy(old)(x) == keras.models.clone_model(old)(x) == 1e7
