"""Exported models give our outputs in onnxruntime, and in a process that has JAX alone."""

import subprocess
import sys

import numpy as np
import onnxruntime
import pytest

import keras_lite as keras
from keras_lite import layers

pytestmark = pytest.mark.filterwarnings("ignore:.*mask")
RANDOM = np.random.default_rng(0)
JAX_ALONE = """
import sys
sys.modules["keras_lite"] = sys.modules["keras"] = None
import jax, numpy as np
from pathlib import Path
for file in Path(sys.argv[1]).glob("*.stablehlo"):
    program, inputs = jax.export.deserialize(bytearray(file.read_bytes())), np.load(f"{file}.npz")
    np.savez(f"{file}.npz", *(program.call(x) for x in inputs.values()))
"""


def conv():
    return keras.Sequential([
        keras.Input((8, 8, 2)),
        layers.ZeroPadding2D(((1, 0), (0, 1))),
        layers.Conv2D(3, 3, padding="same", activation="relu"),
        layers.BatchNormalization(),
        layers.MaxPooling2D(3, 2, "same"),
        layers.DepthwiseConv2D(2),
        layers.Conv2DTranspose(2, 2, strides=2),
        layers.AveragePooling2D(3, padding="same"),
        layers.Dropout(0.5),
        layers.Flatten(),
        layers.Dense(3),
    ])  # fmt: skip


def lstm():
    ids = keras.Input((None,), dtype="int32")
    words = layers.Embedding(9, 4, mask_zero=True)(ids)
    both = layers.Bidirectional(layers.LSTM(2, return_sequences=True))(words)
    return keras.Model(ids, both + layers.GRU(4, return_sequences=True)(words))


def attention():
    ids = keras.Input((None,), dtype="int32")
    x = layers.Embedding(9, 4, mask_zero=True)(ids)
    x = layers.Add()([x, layers.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True)])
    x = layers.Dense(3, "gelu")(layers.LayerNormalization()(x))
    return keras.Model(ids, layers.GlobalAveragePooling1D()(x))


def quantized():
    ids = keras.Input((None,), dtype="int32")
    table = layers.Embedding(9, 5, dtype="int4/2_from_float32", lora_rank=2)
    return keras.Model(ids, layers.Dense(3, dtype="int8_from_float32")(table(ids)))


def batch(model, size):
    if model.input_shape[1] is not None:
        return RANDOM.normal(size=(size, *model.input_shape[1:])).astype("float32")
    return np.tril(RANDOM.integers(1, 9, (size, size + 3), "int32"), 1)


@pytest.fixture(scope="module")
def cases():
    """By name: a model, two batches of different sizes, and its outputs for them."""
    found = {}
    for make in (conv, lstm, attention, quantized):
        model = make()
        model.set_weights([w + RANDOM.uniform(0, 0.3, w.shape) for w in model.get_weights()])
        inputs = [batch(model, 1), batch(model, 3)]
        found[make.__name__] = model, inputs, [model.predict_on_batch(x) for x in inputs]
    return found


def run_onnx(path, **inputs):
    session = onnxruntime.InferenceSession(path)
    return dict(zip([y.name for y in session.get_outputs()], session.run(None, inputs)))


@pytest.mark.parametrize("name", ["conv", "lstm", "attention", "quantized"])
def test_onnx(tmp_path, cases, name):
    model, inputs, outputs = cases[name]
    model.export(path := tmp_path / "m.onnx", format="onnx")
    for x, y in zip(inputs, outputs):
        found = run_onnx(path, **{model.input._keras_history[0].name: x})
        np.testing.assert_allclose(found["output_0"], y, rtol=1e-5, atol=1e-5)


def test_stablehlo(tmp_path, cases):
    for name, (model, inputs, _) in cases.items():
        model.export(tmp_path / f"{name}.stablehlo", format="stablehlo")
        np.savez(tmp_path / f"{name}.stablehlo.npz", *inputs)
    subprocess.run([sys.executable, "-c", JAX_ALONE, tmp_path], check=True)
    for name, (_, _, outputs) in cases.items():
        found = np.load(tmp_path / f"{name}.stablehlo.npz").values()
        for a, b in zip(found, outputs, strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-5)


def test_keys_and_a_signature_name_the_tensors(tmp_path):
    class Pair(keras.Model):
        def call(self, x):
            return {"sum": x["a"] + x["b"], "first": x["a"]}

    x = np.ones((2, 3), "float32")
    (model := Pair())({"a": x, "b": x})
    named = dict.fromkeys("ab", keras.InputSpec("float32", ("batch", "time")))
    for signature, value in [(None, x[:1]), ([{"a": x, "b": x}], x[:1]), ([named], x[:1, :2])]:
        model.export(tmp_path / "m.onnx", "onnx", input_signature=signature, opset_version=21)
        found = run_onnx(tmp_path / "m.onnx", a=value, b=value * 2)
        np.testing.assert_equal(found, {"sum": value * 3, "first": value})


@pytest.mark.parametrize(
    "layer, options, message",
    [
        (layers.Identity, {"format": "openvino"}, "'onnx'.*'stablehlo'"),
        (layers.Identity, {"format": "stablehlo", "opset_version": 21}, "`opset_version`"),
        (lambda: layers.Hashing(3), {"format": "onnx"}, "runs in Python"),
        (lambda: layers.Conv1D(1, 3, 2, "same"), {"format": "onnx"}, "fix the sizes"),
    ],
)
def test_what_cannot_be_exported_is_explained(tmp_path, layer, options, message):
    with pytest.raises((ValueError, NotImplementedError), match=message):
        keras.Sequential([keras.Input((None, 1)), layer()]).export(tmp_path / "m", **options)
    assert not list(tmp_path.iterdir())
