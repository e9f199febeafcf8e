"""Quantized and adapted layers beside Keras's: variables, stored codes, outputs and gradients."""

import json

import jax
import keras
import numpy as np
import pytest

import keras_lite

LIBRARIES = keras_lite, keras
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(2, 3, 20)).astype("float32")
IDS = np.array([[0, 8, 3], [3, 1, 2]])


def einsum(equation, shape, **options):
    return lambda k: k.layers.EinsumDense(equation, shape, **options)


DENSE = {
    "dense": (lambda k: k.layers.Dense(7, "relu"), X),
    "heads": (einsum("abc,cde->abde", (None, 3, 5), bias_axes="de"), X),
    "joined": (einsum("abcd,cde->abe", (None, 5), bias_axes="e"), X.reshape(2, 3, 4, 5)),
    "transposed": (einsum("...c,dc->...d", (5,)), X),
    "batched": (einsum("abc,bcd->adb", (5, 3)), X),
    "trailing": (einsum("ab...,bc->ac...", (5,)), X),
}
TABLES = {
    "embedding": (lambda k: k.layers.Embedding(9, 21), IDS),
    "tied": (lambda k: k.layers.ReversibleEmbedding(9, 21), IDS),
    "untied": (lambda k: k.layers.ReversibleEmbedding(9, 21, tie_weights=False), IDS),
}
CONVOLUTIONS = {
    "causal": (lambda k: k.layers.Conv1D(4, 2, padding="causal"), X),
    "grouped": (lambda k: k.layers.Conv2D(4, 2, groups=2), X.reshape(2, 3, 5, 4)),
    "first": (
        lambda k: k.layers.Conv3D(4, 2, data_format="channels_first"),
        X.reshape(1, 2, 3, 4, 5),
    ),
}
LAYERS = {
    **DENSE,
    **TABLES,
    **CONVOLUTIONS,
    "ternary": (lambda k: k.layers.TernaryDense(7), X),
    "threshold": (lambda k: k.layers.TernaryDense(7, threshold=0.3), X),
}
CONFIGS = {
    "int8": lambda q: q.Int8QuantizationConfig(),
    "int8 weights": lambda q: q.Int8QuantizationConfig(activation_quantizer=None),
    "int4": lambda q: q.Int4QuantizationConfig(),
    "int4/8": lambda q: q.Int4QuantizationConfig(block_size=8),
    "int4/-1": lambda q: q.Int4QuantizationConfig(block_size=-1),
    "narrow": lambda q: q.Int8QuantizationConfig(
        q.AbsMaxQuantizer(0, (-9, 9)), q.AbsMaxQuantizer(-1, (-9, 9))
    ),
    "int4 inputs": lambda q: q.Int4QuantizationConfig(None, q.AbsMaxQuantizer(), -1),
    "ternary": lambda q: q.TernaryQuantizationConfig(),
}
CASES = [(name, mode) for name in [*DENSE, *TABLES] for mode in ("int8", "int4/8", "int4/-1")]
CASES += [(n, m) for n in ("dense", "tied") for m in ("int8 weights", "int4", "int4 inputs")]
CASES += [("dense", "narrow")]
CASES += [(name, "ternary") for name in ("dense", "ternary", "threshold")]


def fill(variables):
    random = np.random.default_rng(1)
    for variable in variables:
        variable.assign(random.normal(size=variable.shape) / 2)


def made(k, name, mode=None, rank=None):
    make, x = LAYERS[name]
    layer = make(k)
    layer.build(x.shape)
    fill(layer.weights)
    if mode:
        layer.quantize(config=CONFIGS[mode](k.quantizers))
    if rank:
        layer.enable_lora(rank, lora_alpha=3)
        fill([w for w in layer.weights if "lora" in w.name])
    return layer


def described(layer):
    config = json.loads(json.dumps(layer.get_config()))
    keys = ("dtype", "quantization_config", "lora_rank", "lora_alpha")
    weights = [(w.name, tuple(w.shape), w.dtype, w.trainable) for w in layer.weights]
    return weights, [config.get(key) for key in keys], layer.quantization_mode


def stored(layer):
    layer.save_own_variables(store := {})
    return [np.asarray(store[str(i)]) for i in range(len(store))]


def results(layer, x, reverse=True):
    """The outputs, and the gradients for the trainable weights and a float input."""
    fixed = [v.value for v in layer.non_trainable_variables]
    trained = [v.value for v in layer.trainable_variables]

    def run(trained, x, **options):
        y, _ = layer.stateless_call(trained, fixed, x, **options)
        return jax.numpy.sin(y).sum(), y

    wanted = (0, 1) if x.dtype == "float32" else 0
    found = [jax.jit(jax.value_and_grad(run, wanted, has_aux=True))(trained, x)]
    if reverse and hasattr(layer, "tie_weights"):
        found.append(layer(np.sin(np.arange(42.0, dtype="float32")).reshape(2, 21), reverse=True))
    return jax.tree.leaves(found)


def assert_close(ours, theirs, tolerance=2e-5):
    for a, b in zip(ours, theirs, strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("name, mode", CASES)
def test_quantized_layers_match(name, mode):
    ours, theirs = (made(k, name, mode) for k in LIBRARIES)
    assert described(ours) == described(theirs)
    assert_close(stored(ours), stored(theirs), 1e-6)
    assert_close(*(results(layer, LAYERS[name][1]) for layer in (ours, theirs)))
    shown = "embeddings" if name in TABLES else "kernel"
    np.testing.assert_array_equal(getattr(ours, shown), getattr(theirs, shown))


@pytest.mark.parametrize(
    "name, mode",
    [(name, None) for name in [*DENSE, *TABLES, *CONVOLUTIONS]]
    + [(n, m) for n in ("dense", "heads", "embedding") for m in ("int8", "int4/8", "int4/-1")],
)
def test_adapted_layers_match(name, mode):
    ours, theirs = (made(k, name, mode, rank=2) for k in LIBRARIES)
    assert described(ours) == described(theirs)
    assert_close(stored(ours), stored(theirs), 1e-5)
    assert_close(*(results(layer, LAYERS[name][1]) for layer in (ours, theirs)), 1e-4)
