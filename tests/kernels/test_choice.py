"""Which kernel is chosen and why, as `utils.explain_kernels` tells it."""

import jax
import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers, ops
from keras_lite.kernels import choice, compiler
from keras_lite.kernels.cudnn import limits
from keras_lite.kernels.native import library
from keras_lite.kernels.recurrent.cells import Cell
from keras_lite.utils import explain_kernels
from tests.kernels import stand_ins
from tests.kernels.native_cases import needs_native


@pytest.fixture(autouse=True)
def cpu(monkeypatch):
    monkeypatch.setattr(compiler, "platform", lambda: "cpu")


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(compiler, "platform", lambda: "gpu")
    return stand_ins.install(monkeypatch)


def self_attention(length=4, depth=8, scores=False, dtype="bfloat16", **options):
    x = keras.Input((length, 2), batch_size=2)
    layer = layers.MultiHeadAttention(1, depth, dtype=dtype, **options)
    (row,) = explain_kernels(keras.Model(x, layer(x, x, return_attention_scores=scores)))
    return row


def sequence_model():
    inputs = keras.Input((None, 2))
    x = layers.Bidirectional(layers.LSTM(2, return_sequences=True), name="both")(inputs)
    x = layers.GRU(2, recurrent_dropout=0.1, return_sequences=True, name="noisy")(x)
    return keras.Model(inputs, layers.MultiHeadAttention(1, 2, name="heads")(x, x))


@needs_native
def test_each_recurrent_and_attention_layer_has_a_row():
    report = explain_kernels(sequence_model())
    assert [row[:2] for row in report] == [
        ("both", "native"),
        ("noisy", "scan"),
        ("heads", "native"),
    ]
    assert repr(report).splitlines()[2] == "noisy  scan    recurrent dropout is active"
    assert repr(report).endswith(f"Native CPU kernels: {library.status().build}.")


def test_without_native_kernels_the_report_says_why(monkeypatch, tmp_path):
    monkeypatch.delenv("KERAS_LITE_NATIVE", raising=False)
    monkeypatch.setattr(library, "_FOLDER", tmp_path)
    monkeypatch.setattr(library, "status", library.status.__wrapped__)
    long = explain_kernels(sequence_model(), np.zeros((1, 3000, 2)), training=False)
    assert [row.kernel for row in long] == ["fused scan", "fused scan", "blockwise"]
    assert all("install a C++17 compiler" in row.reason for row in long)
    assert "Native CPU kernels: none, since the native kernels were not built" in repr(long)


@needs_native
def test_every_layer_can_have_a_row():
    stack = [
        layers.Conv2D(16, 3, name="first"),
        layers.Conv2D(16, 3, name="wide"),
        layers.BatchNormalization(axis=1, name="across"),
        layers.MaxPooling2D(name="pool"),
        layers.Dense(2, dtype="bfloat16", name="half"),
    ]
    model = keras.Sequential([keras.Input((12, 12, 3)), *stack], name="net")
    assert explain_kernels(model) == []
    assert explain_kernels(model, every_layer=True) == [
        ("net/first", "native", ""),
        ("net/wide", "native Winograd", ""),
        ("net/across", "XLA", "the native kernel normalizes the last axis, without a mask"),
        ("net/pool", "native", ""),
        ("net/half", "XLA, rewritten for CPUs", "the native kernels take float32, not bfloat16"),
    ]


def test_a_model_with_no_input_needs_an_example():
    class Own(keras.Model):
        def call(self, x):
            return ops.dot_product_attention(x, x, x)

    with pytest.raises(ValueError, match="pass an example batch"):
        explain_kernels(Own())
    assert explain_kernels(Own(name="own"), np.ones((1, 2, 1, 2)))[0].layer == "own"


@pytest.mark.parametrize(
    "kind, options, kernel, reason",
    [
        ("LSTM", {}, "cuDNN persistent", ""),
        ("LSTM", dict(use_cudnn=False), "fused scan", "use_cudnn is False"),
        ("LSTM", dict(recurrent_activation="relu"), "fused scan", "sigmoid"),
        ("LSTM", dict(dtype="mixed_float16"), "cuDNN persistent", ""),
        ("GRU", dict(dtype="mixed_bfloat16"), "cuDNN", ""),
        ("GRU", dict(reset_after=False), "scan", "reset_after"),
        ("SimpleRNN", dict(activation="relu"), "cuDNN persistent", ""),
    ],
)
def test_recurrent_choices_on_a_gpu(gpu, kind, options, kernel, reason):
    layer = getattr(layers, kind)(2, **options)
    (row,) = explain_kernels(keras.Sequential([keras.Input((3, 2)), layer]))
    assert row.kernel == kernel and reason in row.reason and bool(reason) == bool(row.reason)


@pytest.mark.parametrize(
    "options, kernel, reason",
    [
        ({}, "cuDNN flash", ""),
        (dict(flash_attention=False), "dense", "flash_attention is False"),
        (dict(depth=12), "dense", "multiple of 8"),
        (dict(value_dim=16), "dense", "as deep as"),
        (dict(scores=True, length=4096), "dense", "scores are returned"),
        (dict(dtype="float32", length=4096), "blockwise", "not float32"),
    ],
)
def test_attention_choices_on_a_gpu(gpu, options, kernel, reason):
    row = self_attention(**options)
    assert row.kernel == kernel and reason in row.reason and bool(reason) == bool(row.reason)


def recurrence(steps=3, dtype="float32", **options):
    layer = layers.GRU(2, dtype=dtype, **options)
    return explain_kernels(keras.Sequential([keras.Input((steps, 2)), layer]))[0]


def test_the_length_of_a_sequence_decides(gpu):
    assert recurrence(65535).kernel == recurrence(1, use_cudnn=True).kernel == choice.PERSISTENT
    assert recurrence(65536)[1:] == (choice.FUSED, "cuDNN takes at most 65,535 steps, not 65,536")
    assert recurrence(1).kernel == choice.FUSED
    with pytest.raises(ValueError, match="65,535 steps"):
        recurrence(65536, use_cudnn=True)


def test_bfloat16_needs_a_late_cudnn_and_gpu(gpu, monkeypatch):
    gpu.version = 91202
    assert recurrence(dtype="bfloat16").reason == "bfloat16 needs cuDNN 9.13 or later, not 9.12"
    monkeypatch.setattr(limits, "capability", lambda: (7, 5))
    assert "capability 8.0" in recurrence(dtype="bfloat16").reason
    assert recurrence(dtype="float16").kernel == choice.PERSISTENT


@pytest.mark.parametrize("capability, deepest", [((8, 6), 128), ((9, 0), 256), ((10, 0), 128)])
def test_head_depth_is_limited_by_the_backward_pass(gpu, monkeypatch, capability, deepest):
    monkeypatch.setattr(limits, "capability", lambda: capability)
    assert self_attention(depth=deepest).kernel == choice.FLASH
    assert f"up to {deepest}" in self_attention(depth=deepest + 8).reason


@pytest.mark.parametrize(
    "kind, dtype, batch, units, algorithms",
    [
        ("lstm", "float32", 5, 128, ("SMALL_H", "SMALL_H")),
        ("gru", "float32", 5, 192, ("SMALL_H", "STANDARD")),
        ("gru", "float32", 5, 193, ("STANDARD", "STANDARD")),
        ("rnn", "float16", 5, 256, ("SMALL_H", "SMALL_H")),
        ("rnn", "float16", 8, 384, ("SMALL_H", "STATIC")),
        ("lstm", "bfloat16", 8, 64, ("STANDARD", "STANDARD")),
        ("lstm", "float16", 64, 512, ("STATIC", "STATIC")),
        ("lstm", "float16", 60, 512, ("STANDARD", "STANDARD")),
        ("lstm", "float32", 64, 512, ("STANDARD", "STANDARD")),
    ],
)
def test_persistent_algorithms_serve_the_sizes_they_suit(
    gpu, kind, dtype, batch, units, algorithms
):
    chosen = limits.fastest_kind(Cell(kind), jax.ShapeDtypeStruct((batch, 9, 128), dtype), units, 1)
    assert all(map(str.endswith, (chosen.inference, chosen.training), algorithms))
    assert chosen.persistent == (algorithms[0] != "STANDARD")


def test_a_layers_request_outranks_the_configuration(gpu):
    keras.config.disable_flash_attention()
    try:
        assert self_attention().kernel == choice.DENSE
        assert self_attention(flash_attention=True).kernel == choice.FLASH
    finally:
        keras.config.enable_flash_attention()
    assert self_attention(flash_attention=False).kernel == choice.DENSE


def test_an_export_holds_no_vendor_call(gpu):
    with compiler.portable():
        assert self_attention(flash_attention=True).kernel == choice.DENSE
