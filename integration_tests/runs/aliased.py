"""Checks what the runner sets up."""

import importlib.util
import multiprocessing
import sys

import keras
import keras.optimizers.schedules
import numpy as np
import tensorflow as tf
import tensorflow.keras.backend as K
from keras.src.layers import Dense
from tensorflow.keras.applications.vgg16 import VGG16
from tensorflow.keras.datasets import mnist

import keras_lite


class Batches(keras.utils.PyDataset):
    num_batches = 2

    def __getitem__(self, index):
        is_ours = keras.Model is keras_lite.Model and tf.keras is keras
        return np.array([[is_ours, multiprocessing.parent_process() is not None]], "float32")


def check_names():
    import pytest

    keras_lite.compat.install()  # a notebook's first cell may run twice
    assert (Dense, K, mnist) == (keras_lite.layers.Dense, keras.backend, keras.datasets.mnist)
    assert sys.modules["keras.optimizers.schedules"].__name__ == "keras_lite.optimizers.schedules"
    assert VGG16 is keras.applications.vgg16.VGG16 is keras_lite.applications.VGG16
    assert keras.version() == keras.__version__ == "3.16.0" != keras_lite.version()
    for statement, error, advice in [
        ("import keras.engine", ImportError, "no module `engine`"),
        ("K.function", AttributeError, "keras.Model"),
        ("tf.gradients", AttributeError, "`tf.gradients`; use `tf.GradientTape`"),
        ("from tensorflow import keras, lite", ImportError, "model.export"),
        ("import tensorflow.ragged", ImportError, "padded_batch"),
    ]:
        with pytest.raises(error, match=advice):
            exec(statement)

    # Installed packages that merely look for TensorFlow must not find one.
    library = {"__name__": "library", "__file__": "site-packages/library.py"}
    exec("from tensorflow import keras", library)
    assert library["keras"] is keras and importlib.util.find_spec("tensorflow") is None
    with pytest.raises(ModuleNotFoundError, match="No module named 'tensorflow'"):
        exec("import tensorflow", library)

    values = keras.ops.ones(2).numpy()
    values += 1
    assert type(values) is np.ndarray and values.tolist() == [2, 2]
    with pytest.raises(TypeError, match="being traced"):
        keras.ops.jit(lambda x: x.numpy())(values)
    for x, text in keras.data.Dataset.from_tensor_slices((np.arange(2), ["a", "b"])).batch(2):
        assert type(x.numpy()) is np.ndarray and text[1].numpy() == "b"
        assert {1: "one"}[x[1]] == ["zero", "one"][x[1].numpy()]
        assert text.numpy()[1].decode("utf-8") == text[1].numpy().decode() == text[1].lower()
        assert keras.layers.StringLookup(vocabulary=["b"])(text).numpy().tolist() == [0, 1]


if __name__ == "__main__":
    check_names()
    model = keras.Sequential([keras.layers.Identity()])
    for method in ("spawn", "forkserver"):
        multiprocessing.set_start_method(method, force=True)
        assert model.predict(Batches(use_multiprocessing=True), verbose=0).tolist() == [[1, 1]] * 2
    print("finished")
