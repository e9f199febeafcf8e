"""The functions, configs and policies of quantization beside Keras's, and training in float8."""

import json

import jax
import keras
import numpy as np
import pytest

import keras_lite

LIBRARIES = keras_lite, keras
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(7, 3)).astype("float32")
TRITS = RANDOM.integers(-1, 2, (7, 3)).astype("int8")
UNSIGNED = (TRITS + 2).astype("uint8")
LOW, HIGH = np.float32([-1.1, -0.35, 0.2]), np.float32([1, 0.9, 1.1])


def there_and_back(q, kind, codes, **options):
    packed, shape, length = getattr(q, f"pack_{kind}")(codes, **options)
    return packed, shape, length, getattr(q, f"unpack_{kind}")(packed, length, **options)


def with_gradients(function, *args):
    return function(*args), jax.grad(lambda *a: (function(*a) * X).sum(), (0, 1, 2))(*args)


CALLS = {
    "abs max": lambda q: [q.abs_max_quantize(X, 0, (-8, 7)), q.get("abs_max_quantizer")(X)],
    "groups": lambda q: q.abs_max_quantize_grouped_with_zero_point(X, 4),
    "int4": lambda q: [there_and_back(q, "int4", 7 * TRITS, axis=axis) for axis in (0, -1)],
    "int2": lambda q: there_and_back(q, "int2", TRITS - (TRITS < 0)),
    "unsigned": lambda q: there_and_back(q, "int2", UNSIGNED, axis=1, dtype="uint8"),
    "ternary": lambda q: there_and_back(q, "ternary", TRITS),
    "history": lambda q: q.compute_float8_amax_history(X, np.arange(4, dtype="float32")),
    "scale": lambda q: q.compute_float8_scale(np.float32([3, 0, np.inf]), np.float32(2), 448.0, 1),
    "float8": lambda q: q.quantize_and_dequantize(
        999 * X, np.float32(2), "float8_e4m3fn", "float32"
    ),
    "fake": lambda q: q.fake_quant_with_min_max_vars(X, -1.0, 1.0),
    "fake channels": lambda q: with_gradients(
        lambda *a: q.fake_quant_with_min_max_vars(*a, 3, True, -1), X, LOW, HIGH
    ),
}


def assert_close(ours, theirs):
    for a, b in zip(*map(jax.tree.leaves, (ours, theirs)), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize("name", CALLS)
def test_functions_match(name):
    assert_close(*(CALLS[name](k.quantizers) for k in LIBRARIES))


def test_configs_and_policies_are_written_alike():
    names = ["int8_from_None", "int4_from_float16", "int4/32_from_mixed_bfloat16"]
    names += [f"{mode}_from_float32" for mode in ("float8", "ternary", "gptq/3/-1", "awq/4/64")]

    def written(k):
        policies = [k.dtype_policies.get(name) for name in names]
        configs = [k.quantizers.GPTQConfig(["a"], len), k.quantizers.AWQConfig(["a"], len)]
        facts = [(p.name, p.quantization_mode, p.compute_dtype, p.variable_dtype) for p in policies]
        return json.loads(json.dumps([k.saving.serialize_keras_object(policies + configs), facts]))

    assert written(keras_lite) == written(keras)


def test_fake_quantization_is_a_node_in_either_library_s_graphs():
    for writer, reader in (LIBRARIES, LIBRARIES[::-1]):
        x = writer.Input((3,))
        model = writer.Model(x, writer.quantizers.fake_quant_with_min_max_vars(x, -1.0, 1.0, 3))
        assert_close(reader.models.model_from_json(model.to_json())(X), model(X))


def test_training_in_float8_takes_the_same_steps():
    def trained(k):
        einsum = k.layers.EinsumDense("ab,cb->ac", 3, bias_axes="c")
        model = k.Sequential([k.Input((3,)), k.layers.Dense(4), einsum])
        random = np.random.default_rng(1)
        model.set_weights([random.normal(size=w.shape) for w in model.weights])
        model.quantize("float8", verbose=False)
        model.compile("sgd", "mse")
        losses = [np.float32(model.train_on_batch(X * n, X)) for n in (1, 2, 1, 3)]
        return losses[0], model.get_weights()

    assert_close(*map(trained, LIBRARIES))
