"""Models that earlier releases wrote give their writer's results."""

import warnings

import numpy as np
import pytest

import keras_lite as keras
from tests.saving.releases import assert_next_step_is_the_writers, listed, load
from tests.saving.samples import assert_recorded_outputs, same

pytestmark = pytest.mark.filterwarnings("error:Skipping")


@pytest.fixture
def unchecked():
    """One Embedding gets ids with fractions, which Keras cut off."""
    keras.config.disable_value_checks()
    yield
    keras.config.enable_value_checks()


@pytest.mark.parametrize("name", listed("changed", "ops", "removed", "words"))
def test_outputs_are_the_writers_after_saving_again(old, tmp_path, unchecked, name):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(virtual_batch_size|would compute)")
        (model := load(old / name)).save(tmp_path / "m.keras")
    recorded = np.load((old / name).with_suffix(".npz"))
    # TensorFlow takes the weights of bicubic resizing, here to 6 or 7 rows, from a table.
    tolerances = [
        5e-3 if recorded[y].shape[1:3] in ((7, 9), (6, 7)) else 2e-5
        for y in recorded
        if y.startswith("y")
    ]
    assert_recorded_outputs(again := load(tmp_path / "m.keras"), old / name, tolerance=tolerances)
    assert same(again.get_weights(), model.get_weights())


@pytest.mark.parametrize("name", listed("Ada", "Ftrl", "Nadam", "RMSprop", "SGD"))
def test_training_goes_on_as_in_the_writer(old, name):
    # In these releases, Nadam's running product of momenta strayed from its formula.
    tolerance = 0.015 if "/Nadam." in name else 1e-5
    model = load(old / name)
    if name in ("keras_2.0.2/Adam.h5", "keras_2.0.2/Nadam.h5", "keras_2.1.6/Adam.h5"):
        # A race in their update: here they read the count of steps after raising it.
        model.optimizer.iterations.assign_add(1)
    assert_next_step_is_the_writers(model, old / name, tolerance)
