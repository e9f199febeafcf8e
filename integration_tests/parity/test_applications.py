"""The cheapest model of each family: Keras's layers in Keras's order, and its outputs."""

import json

import jax
import keras
import numpy as np
import pytest

import keras_lite
from keras_lite.applications import _published

CASES = {
    "ConvNeXtTiny": dict(include_top=False, pooling="max"),
    "DenseNet121": dict(include_top=False),
    "EfficientNetB0": dict(include_top=False, pooling="avg"),
    "EfficientNetV2B0": {},
    "InceptionResNetV2": {},
    "InceptionV3": {},
    "MobileNet": dict(alpha=0.25, depth_multiplier=2),
    "MobileNetV2": dict(alpha=0.35),
    "MobileNetV3Small": dict(alpha=0.75),
    "NASNetMobile": {},
    "ResNet50": {},
    "ResNet50V2": dict(include_top=False, pooling="max"),
    "VGG16": dict(include_top=False),
    "Xception": {},
}
FAMILIES = [name for name in keras_lite.applications.__all__ if name.islower()]
rng = np.random.default_rng(0)
NOISE = rng.standard_normal(2**22, "float32")


def build(library, name, weights):
    library.backend.clear_session(free_memory=False)
    side = 75 if "ception" in name else 33
    top = dict(classes=7, classifier_activation=None)
    return getattr(library.applications, name)(
        weights=weights, input_shape=(side, side + 1, 3), **top, **CASES[name]
    )


def with_random_weights(name):
    """Each weight differs, so that any two in the wrong order change the outputs."""
    with keras.StatelessScope(initialize_variables=False):  # Keras compiles each initializer
        model = build(keras, name, None)
    for weight in model.weights:
        size = int(np.prod(weight.shape))
        values = NOISE[rng.integers(2**20) :][:size].reshape(weight.shape)
        if weight.ndim > 1:
            values = values / np.sqrt(size / weight.shape[-2 if weight.shape[-1] < 3 else -1])
        else:
            values = values / 10 + ("variance" in weight.name or "bias" not in weight.name)
        weight.assign(values.astype(weight.dtype))
    return model


def outputs_of(model, images):
    """XLA would take a minute to fold the arrays of ones that Keras's average pooling counts by."""
    options = {"xla_disable_hlo_passes": "constant_folding"}
    groups = model.trainable_variables, model.non_trainable_variables
    values = [[variable.value for variable in group] for group in groups]
    return jax.jit(model.stateless_call, compiler_options=options)(*values, images)[0]


def layer_configs(model):
    entries = json.loads(json.dumps(model.get_config()))["layers"]
    for entry in entries:
        entry["config"].pop("dtype", None)
        entry["config"].pop("layers", None)
    return [(entry["class_name"], entry["config"], entry["inbound_nodes"]) for entry in entries]


@pytest.mark.parametrize("name", CASES)
def test_a_legacy_file_of_keras_gives_its_outputs(name, tmp_path, monkeypatch):
    theirs, path = with_random_weights(name), str(tmp_path / "legacy.h5")
    keras.saving.save_model(theirs, path)
    weights = path
    if name == "EfficientNetB0":  # whose published weights bring one more layer
        monkeypatch.setattr("keras.src.utils.file_utils.get_file", lambda *_, **__: path)
        monkeypatch.setattr(_published, "fetch", lambda *_: path)
        with keras.StatelessScope(initialize_variables=False):
            theirs = build(keras, name, weights := "imagenet")
        theirs.load_weights(path)
    ours = build(keras_lite, name, weights)
    assert ours.name == theirs.name
    assert layer_configs(ours) == layer_configs(theirs)
    images = rng.uniform(-1, 1, (2, *ours.input_shape[1:])).astype("float32") * 100
    expected = outputs_of(theirs, images)
    assert np.abs(expected[0] - expected[1]).max() > 0
    scale = np.abs(expected).max()
    np.testing.assert_allclose(ours.predict_on_batch(images), expected, atol=2e-4 * scale)


@pytest.mark.parametrize("data_format", ["channels_last", "channels_first"])
def test_preprocessing(data_format):
    images = rng.integers(0, 256, (2, 3, 4, 3), "uint8")
    for family in FAMILIES:
        ours, theirs = (
            getattr(k.applications, family).preprocess_input for k in (keras_lite, keras)
        )
        for x in images, images[0].astype("float64"), keras.ops.array(images, "float32"):
            result, expected = ours(x, data_format), theirs(x.copy(), data_format)
            assert type(result) is type(expected)
            np.testing.assert_allclose(result, expected, atol=1e-4, strict=True)


@pytest.mark.parametrize(("writer", "reader"), [(keras, keras_lite), (keras_lite, keras)])
def test_the_layers_and_functions_of_applications_cross_in_files(writer, reader, tmp_path):
    root = keras.src.applications if writer is keras else keras_lite.applications
    inputs = writer.Input((4, 4, 3))
    x = writer.layers.Lambda(writer.applications.mobilenet_v2.preprocess_input)(inputs)
    x = root.convnext.StochasticDepth(0.3)(root.convnext.LayerScale(0.5, 3)(x))
    y = writer.applications.resnet50.preprocess_input(inputs)
    model = writer.Model(inputs, root.inception_resnet_v2.CustomScaleLayer(0.1)([x, y]))
    model.save(tmp_path / "model.keras")
    images = rng.uniform(0, 255, (2, 4, 4, 3)).astype("float32")
    loaded = reader.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(loaded(images), model(images), atol=1e-5)
