"""The models in `fixtures/releases/`, which real releases of Keras wrote."""

import tarfile

import numpy as np
import pytest

import keras_lite as keras
from tests.saving.fixtures.custom_classes import define
from tests.saving.samples import FIXTURES, assert_recorded_outputs

ARCHIVES = sorted((FIXTURES / "releases").glob("*.tar.xz"))
TF_KERAS = "tf_keras_2.22.0"


def listed(*patterns):
    """The files and folders, as `release/name`, whose names start with one of `patterns`."""
    names = []
    for archive in ARCHIVES:
        with tarfile.open(archive) as tar:
            names += [name for name in tar.getnames() if name.count("/") == 1]
    models = [name for name in names if name.endswith((".h5", ".keras", ".savedmodel"))]
    return [name for name in models if name.partition("/")[2].startswith(patterns)]


@pytest.fixture(scope="session")
def old(tmp_path_factory):
    """The folder that holds them all."""
    folder = tmp_path_factory.mktemp("releases")
    for archive in ARCHIVES:
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter="data")
    return folder


def load(path):
    return keras.saving.load_model(path, define(keras, keras.ops.matmul))


def assert_next_step_is_the_writers(model, path, tolerance=1e-5):
    recorded = np.load(path.with_suffix(".npz"))
    model.train_on_batch(recorded["x0"], recorded["labels"])
    assert_recorded_outputs(model, path, "after", tolerance)
