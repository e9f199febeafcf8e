"""The published files, served from a local stand-in, and the arguments that all models share."""

import functools
import hashlib
import http.server
import json
import threading

import numpy as np
import pytest

import keras_lite as keras
from keras_lite import applications
from keras_lite.applications import _published

FILE = "tensorflow/keras-applications/mobilenet/mobilenet_2_5_224_tf_no_top.h5"


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Gives the place for a file that the storage is to have."""

    def place(name):
        path = tmp_path / "storage" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    handler = functools.partial(
        http.server.SimpleHTTPRequestHandler, directory=tmp_path / "storage"
    )
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(_published, "STORAGE", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("KERAS_HOME", str(tmp_path / "home"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield place
        server.shutdown()


def test_imagenet_weights_are_fetched_once_and_fit_behind_other_layers(publish):
    small = functools.partial(applications.MobileNet, alpha=0.25, include_top=False)
    source = small(weights=None)
    source.save(publish(FILE))
    np.testing.assert_equal(small().get_weights(), source.get_weights())
    publish(FILE).unlink()
    to_rgb = keras.layers.Conv2D(3, 1)(keras.Input((40, 40, 1)))
    model = small(input_tensor=to_rgb, pooling="max")
    assert (model.input_shape, model.output_shape) == ((None, 40, 40, 1), (None, 256))
    np.testing.assert_equal(model.get_weights()[2:], source.get_weights())


def test_a_download_with_another_hash_is_refused(publish, tmp_path):
    publish("keras-applications/efficientnetb0_notop.h5").write_bytes(b"cut short")
    with pytest.raises(ValueError, match="50bc09e76180e00e4465e1a485ddc09d"):
        applications.EfficientNetB0(include_top=False)
    assert not list((tmp_path / "home" / "models").iterdir())


def test_predictions_are_named_best_first(publish, monkeypatch):
    text = json.dumps({i: [f"n{i}", f"class {i}"] for i in range(1000)}).encode()
    publish("download.tensorflow.org/data/imagenet_class_index.json").write_bytes(text)
    monkeypatch.setattr(_published, "_CLASSES_HASH", hashlib.md5(text).hexdigest())
    scores = np.zeros((1, 1000))
    scores[0, [7, 900]] = 0.25, 0.75
    best = applications.vgg16.decode_predictions(scores, top=2)
    assert best == [[("n900", "class 900", 0.75), ("n7", "class 7", 0.25)]]
    with pytest.raises(ValueError, match="ImageNet's top"):
        applications.vgg16.decode_predictions(scores[0])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("ResNet50", dict(weights="imagnet"), "path of a file that exists"),
        ("ResNet50", dict(classes=3), "1000 classes, not 3"),
        ("ResNet50", dict(classifier_activation="relu"), "trained for 'softmax'"),
        ("ResNet50", dict(input_shape=(96, 96, 3)), "224x224"),
        ("ResNet50", dict(input_shape=(96, 96, 1), include_top=False), "convert the images to RGB"),
        ("ResNet50", dict(input_shape=(96, 96)), "height, width, channels"),
        ("ResNet50", dict(pooling="mean"), "use one of None, 'avg'"),
        ("Xception", dict(input_shape=(64, 64, 3), weights=None), "at least 71x71"),
        ("MobileNetV2", dict(alpha=0.3), "use 0.35, 0.5"),
        ("MobileNetV3Small", dict(alpha=0.75, minimalistic=True), "unless `minimalistic`"),
    ],
)
def test_bad_arguments_are_named_before_any_download(name, options, message, publish):
    with pytest.raises(ValueError, match=message):
        getattr(applications, name)(**options)


def test_preprocessing_leaves_its_input_and_no_family_stands_in_for_another():
    pixels = np.full((2, 2, 3), 255.0, "float32")
    assert applications.xception.preprocess_input(pixels).max() == 1 and pixels.min() == 255
    config = keras.saving.serialize_keras_object(applications.xception.preprocess_input)
    assert keras.saving.deserialize_keras_object(config) is applications.xception.preprocess_input
    with pytest.raises(TypeError, match="Unknown function 'preprocess_input'"):
        keras.saving.deserialize_keras_object({**config, "module": "builtins"})
