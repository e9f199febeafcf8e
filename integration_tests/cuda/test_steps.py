"""Whole training and prediction steps, as XLA's CUDA compiler leaves them. Nothing is run."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest

import keras_lite as keras
from integration_tests.cuda import h100
from keras_lite import layers
from keras_lite.kernels import compiler
from keras_lite.kernels.cudnn import flash
from tests.kernels import stand_ins

pytest.importorskip("jax_cuda13_plugin", reason="needs JAX's CUDA plugin; `make cuda` runs it")

BATCH, TIME, WIDTH = 8, 12, 16
RECURRENT, FLASH = "xla_buffer_python_gpu_callback", "__cudnn$fmha"
# A conditional waits for its predicate, as a loop of unknown length does.
WITH_THE_HOST = {"conditional", "infeed", "outfeed", "send", "recv", "copy-start"}


def lstm(**options):
    return layers.LSTM(WIDTH, return_sequences=True, **options)


def gru(**options):
    return layers.GRU(WIDTH, return_sequences=True, **options)


def simple(**options):
    return layers.SimpleRNN(WIDTH, return_sequences=True, **options)


def tokens(mask_zero=True):
    return layers.Embedding(20, WIDTH, mask_zero=mask_zero)


def attention(**options):
    return lambda x: layers.MultiHeadAttention(2, 8)(x, x, **options)


def grouped(x):
    return layers.GroupQueryAttention(8, 4, 2)(x, x)


def encoder_and_decoder(x):
    _, *states = layers.LSTM(WIDTH, return_state=True)(x)
    return lstm()(x, initial_state=states)


class Case(NamedTuple):
    stack: object  # Returns the layers, which a mean over time and a Dense follow.
    recurrent: int = 0  # Forward calls of each kind.
    flash: int = 0
    policy: str = "float32"
    # Layers that take the portable scan while they train, and cuDNN otherwise.
    scanned: int = 0


CASES = {
    "LSTM": Case(lambda: [layers.LSTM(WIDTH)], 1),
    "GRU, LSTM": Case(lambda: [gru(), lstm()], 2),
    "LSTM, GRU": Case(lambda: [lstm(), gru()], 2),
    "Permute, LSTM": Case(lambda: [layers.Permute((2, 1)), lstm()], 1),
    "LSTM, Permute": Case(lambda: [lstm(), layers.Permute((2, 1)), layers.Dense(4)], 1),
    "recurrent dropout, LSTM": Case(lambda: [lstm(recurrent_dropout=0.1), lstm()], 2, scanned=1),
    "backwards GRU with dropout": Case(lambda: [gru(go_backwards=True, dropout=0.1)], 1),
    "stateful SimpleRNN": Case(lambda: [simple(stateful=True)], 1),
    "masked relu SimpleRNN": Case(lambda: [layers.Masking(), simple(activation="relu")], 1),
    "bidirectional GRU": Case(lambda: [layers.Bidirectional(gru())], 1),
    "tagger": Case(lambda: [tokens(), layers.Bidirectional(lstm()), layers.Dropout(0.1)], 2),
    "encoder and decoder": Case(lambda: [tokens(False), encoder_and_decoder], 2),
    "Conv1D, GRU": Case(lambda: [layers.Conv1D(8, 3), layers.MaxPooling1D(), gru()], 1),
    "float16 LSTM": Case(lambda: [tokens(), lstm()], 1, policy="mixed_float16"),
    "bfloat16 GRU": Case(lambda: [gru(), layers.LayerNormalization()], 1, policy="mixed_bfloat16"),
    "causal attention": Case(lambda: [attention(use_causal_mask=True)], 0, 1, "mixed_bfloat16"),
    "padded attention": Case(lambda: [tokens(), attention()], 0, 1, "mixed_float16"),
    "LSTM, grouped attention": Case(lambda: [lstm(), grouped], 1, 1, "mixed_bfloat16"),
    "float32 attention": Case(lambda: [attention(), layers.Dropout(0.1)]),
    "dense with dropout": Case(
        lambda: [layers.Dense(8, "gelu"), layers.BatchNormalization(), layers.Dropout(0.5)]
    ),
    "convolutions": Case(
        lambda: [
            layers.Reshape((TIME, 4, 4)),
            layers.Conv2D(8, 3, padding="same", activation="relu"),
            layers.SpatialDropout2D(0.1),
            layers.MaxPooling2D(),
            layers.Flatten(),
        ]
    ),
}


@pytest.fixture
def gpu(monkeypatch):
    """The stand-in for libcudnn gives only the sizes of buffers. Flash attention is JAX's own."""
    real = flash._cudnn
    stand_ins.install(monkeypatch)
    monkeypatch.setattr(flash, "_cudnn", real)
    monkeypatch.setattr(compiler, "platform", lambda: "gpu")
    yield
    keras.config.set_dtype_policy("float32")


def model_and_batch(case):
    keras.config.set_dtype_policy(case.policy)
    stack, x = case.stack(), np.ones((BATCH, TIME, WIDTH), "float32")
    if isinstance(stack[0], layers.Embedding):
        x = np.ones((BATCH, TIME), "int32")
    y = inputs = keras.Input(batch_shape=x.shape, dtype=x.dtype.name)
    for layer in stack:
        y = layer(y)
    y = layers.GlobalAveragePooling1D()(y) if y.ndim == 3 else y
    model = keras.Model(inputs, layers.Dense(3, "softmax")(y))
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model, x


def is_row_major(shape):
    sizes, layout = re.fullmatch(r"\w+\[(.*)\]\{(.*)\}", shape).groups()
    return layout == ",".join(map(str, reversed(range(sizes.count(",") + 1))))


def scratch(call):
    """cuDNN's work space and reserve."""
    return [shape for shape in call.results if shape.startswith("u8")]


def checked(program, recurrent, flash, loops):
    """Check what holds for every step, and return the recurrent calls."""
    names = Counter(step.name for step in program)
    calls = [step for step in program if step.name == RECURRENT]
    assert len(calls) == recurrent
    assert sum(n for name, n in names.items() if name.startswith(FLASH)) == flash
    assert names["while"] == loops
    assert not names.keys() & WITH_THE_HOST
    # No opcode has an underscore, and XLA's calls of NVIDIA's libraries begin with two.
    assert {name for name in names if "_" in name and not name.startswith("__")} <= {RECURRENT}
    for call in calls:
        assert "operand_layout_constraints" in call.attributes
        assert all(map(is_row_major, call.operands + call.results)), call
    return calls


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_prediction_step(gpu, case):
    model, x = model_and_batch(case)
    program = h100.program_of(lambda: model.predict(x, verbose=0))
    calls = checked(program, case.recurrent, case.flash, loops=0)
    assert all(len(scratch(call)) == 1 for call in calls)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_training_step(gpu, case):
    model, x = model_and_batch(case)
    program = h100.program_of(lambda: model.train_on_batch(x, np.zeros(BATCH, "int32")))
    recurrent = case.recurrent - case.scanned
    calls = checked(program, 2 * recurrent, 2 * case.flash, loops=2 * case.scanned)
    backward = [call for call in calls if scratch(call)[0] == call.results[1]]
    assert len(backward) == recurrent and all(len(scratch(call)) == 2 for call in calls)
    for call in backward:  # The weights' gradient and the reserve are written in place.
        assert "output_to_operand_aliasing={{0}: (0, {}), {1}: (1, {})}" in call.attributes
    assert not [step for step in program if step.name == "copy" and scratch(step)]
