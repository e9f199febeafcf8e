"""LoRA and quantization: what holds without a comparison to Keras."""

import copy
import gc
import pickle
import weakref

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import keras_lite as keras
from keras_lite import layers, quantizers
from tests.saving.samples import FORMATS, save, small

pytestmark = pytest.mark.filterwarnings("ignore:.*do not support it")
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(4, 6)).astype("float32")
IDS = RANDOM.integers(0, 11, (4, 5))
AWQ = quantizers.AWQConfig(None, None)


def built(layer, x=X):
    layer.build(x.shape)
    return layer


def language_model():
    ids, words = keras.Input((5,), dtype="int32"), layers.ReversibleEmbedding(11, 6, name="words")
    x = words(ids)
    x = layers.MultiHeadAttention(2, 3, name="attention")(x, x)
    return keras.Model(ids, words(layers.Dense(6, name="hidden")(x), reverse=True))


def adapt(layer, rank=2):
    layer.enable_lora(rank, 3, b_initializer=keras.initializers.RandomNormal(stddev=0.1, seed=1))
    return layer


def shapes_in(function, *args):
    """The shape and dtype of each array that `function` computes."""

    def visit(jaxpr):
        for equation in jaxpr.eqns:
            yield from ((v.aval.shape, v.aval.dtype.name) for v in equation.outvars)
            for inner in jax.extend.core.jaxprs_in_params(equation.params):
                yield from visit(inner)

    return set(visit(jax.make_jaxpr(function)(*args).jaxpr))


@pytest.mark.parametrize("mode", ["int8", "int4"])
def test_a_lookup_decodes_only_its_rows_and_still_checks_ids(mode):
    layer = layers.Embedding(11, 6, dtype=f"{mode}_from_float32", lora_rank=2)
    assert ((11, 6), "float32") not in shapes_in(built(layer), IDS)
    with pytest.raises(ValueError, match="got the id 11"):
        layer(np.array([11]))


def test_an_adapter_trains_without_building_the_merged_kernel():
    layer = adapt(built(layers.Dense(7)))
    fixed = [v.value for v in layer.non_trainable_variables]
    gradient = jax.grad(lambda trained: layer.stateless_call(trained, fixed, X)[0].sum())
    assert ((6, 7), "float32") not in shapes_in(
        gradient, [v.value for v in layer.trainable_weights]
    )
    assert_allclose(layer(X), X @ np.asarray(layer.kernel), atol=1e-5)


def test_unfreezing_a_layer_leaves_the_weight_under_its_adapter_frozen():
    layer = built(layers.Dense(2, lora_rank=1))
    layer.trainable = False
    assert not layer.trainable_weights
    layer.trainable = True
    assert [w.name for w in layer.trainable_weights] == ["bias", "lora_kernel_a", "lora_kernel_b"]


def test_a_convolution_op_that_is_not_linear_gets_the_merged_kernel():
    class Squaring(layers.Conv1D):
        def convolution_op(self, inputs, kernel):
            return super().convolution_op(inputs, kernel**2)

    layer = adapt(built(Squaring(3, 1), X[None]))
    assert_allclose(layer(X[None])[0], X @ np.asarray(layer.kernel)[0] ** 2, atol=1e-5)


def test_a_layer_that_computes_with_a_quantized_kernel_gets_its_floats():
    class Tied(layers.Dense):
        def call(self, inputs):
            return inputs @ self.kernel

    layer = built(Tied(3))
    before = layer(X)
    with pytest.raises(NotImplementedError, match="type_check=False"):
        layer.quantize("int8")
    layer.quantize("int8", type_check=False)
    assert layer.kernel.dtype == "int8"
    assert_allclose(layer(X), before, atol=0.03)


def test_a_subclass_may_supply_its_kernel_by_a_property():
    class Doubled(layers.Dense):
        kernel = property(lambda self: 2 * self._kernel)

    layer = built(Doubled(3))
    assert_allclose(layer(X), 2 * X @ layer._kernel.numpy(), atol=1e-5)


def test_a_quantized_policy_quantizes_the_first_weights_or_the_present_ones():
    def dense(**options):
        return built(layers.Dense(3, None, True, keras.initializers.HeNormal(1), **options))

    called, assigned = dense(), dense()
    called.quantize(config=quantizers.Int4QuantizationConfig(block_size=2))
    assigned.dtype_policy = "int4/2_from_float32"
    for layer in (assigned, dense(dtype="int4/2_from_float32")):
        jax.tree.map(assert_array_equal, layer.get_weights(), called.get_weights())
    assigned.dtype_policy = "mixed_bfloat16"
    assert assigned.dtype_policy.name == "int4/2_from_mixed_bfloat16"
    assert assigned(X).dtype == "bfloat16"


def test_a_policy_map_reaches_the_layers_that_another_creates():
    policies = keras.dtype_policies.DTypePolicyMap(
        None, {"attention/(key|value)": "int8_from_None"}
    )
    layer = layers.MultiHeadAttention(2, 3, dtype=policies, name="attention")
    layer.build((1, 4, 6), (1, 4, 6))
    layer.query_dense.quantize("int4")
    modes = [x.quantization_mode for x in (layer.query_dense, layer.key_dense, layer.output_dense)]
    assert modes == ["int4", "int8", None]
    assert policies["attention/query"].name == "int4/128_from_float32"
    assert "('attention/query', 'int4/128_from_float32')" in repr(policies)


def test_a_layer_shows_the_parts_of_its_own_mode():
    modes = ("int8", "int4/None", "awq/4/2")
    int8, int4, awq = (built(layers.Dense(4, dtype=f"{mode}_from_None")) for mode in modes)
    assert int8.inputs_quantizer.value_range == (-127, 127) and int4.inputs_quantizer is None
    assert repr(int4.dtype_policy) == '<Int4DTypePolicy "int4/-1_from_float32">'
    assert awq.quantized_kernel.shape == (6, 2) and not hasattr(int8, "quantized_kernel")


@pytest.mark.parametrize(
    "attempt, message",
    [
        (lambda: layers.Dense(2).enable_lora(2), "build it first"),
        (lambda: layers.Dense(2).quantize("int8"), "build it first"),
        (lambda: built(layers.Dense(2)).enable_lora(0), "positive integer"),
        (lambda: built(layers.Dense(2, lora_rank=1)).enable_lora(1), "already has LoRA"),
        (lambda: built(layers.Dense(2, kernel_constraint="non_neg", lora_rank=1)), "constraint"),
        (lambda: built(layers.Dense(2, lora_rank=1)).quantize("ternary"), "both LoRA and ternary"),
        (lambda: built(layers.Dense(2, dtype="int8_from_None")).quantize("int4"), "already"),
        (lambda: built(layers.Dense(2, dtype="mixed_float16")).quantize("int8"), "float16"),
        (lambda: built(layers.Dense(2)).quantize("int3"), "use one of 'int8'"),
        (lambda: built(layers.Dense(2)).quantize("gptq"), "GPTQConfig"),
        (lambda: built(layers.Embedding(3, 2)).quantize("ternary"), "use one of int8, int4"),
        (lambda: built(layers.LayerNormalization(dtype="int8_from_None")), "no quantized form"),
        (lambda: language_model().quantize("int8", filters=3), "regular expression"),
        (lambda: layers.Embedding(3, 2, weights=X[:3, :2]).quantize(config=AWQ), "no awq form"),
        (lambda: keras.config.set_dtype_policy("ternary_from_float32"), "single layers"),
        (lambda: keras.dtype_policies.get("int4/0_from_float32"), "int4/<block_size>"),
        (
            lambda: quantizers.Int4QuantizationConfig(quantizers.AbsMaxQuantizer(), None, -1),
            "-8 to 7",
        ),
    ],
)
def test_misuse_is_named(attempt, message):
    with pytest.raises((ValueError, NotImplementedError), match=message):
        attempt()


def test_a_model_reports_what_it_did_and_predicts_with_the_new_weights(capsys):
    model = language_model()
    before = model.predict(IDS, verbose=0)
    model.get_layer("hidden").quantize("int4")
    report = model.quantize("int8", filters=["^words", "key|hidden"])
    assert [path for path, _, _ in report.quantized] == ["words", "attention/key"]
    assert report.skipped_by_reason(report.SKIP_ALREADY_QUANTIZED) == ["hidden"]
    assert "attention/query: filtered out" in capsys.readouterr().out
    assert "words: int8_from_float32, 110 bytes" in model.quantization_summary(verbose=False)
    assert 0 < np.abs(model.predict(IDS, verbose=0) - before).max() < 0.2 * np.abs(before).max()


def test_a_quantized_model_lets_go_of_its_floats_and_takes_any_batch_size():
    model = keras.Sequential([keras.Input((5,), dtype="int32"), layers.Embedding(11, 6)])
    model.predict(IDS, verbose=0)
    floats = weakref.ref(model.layers[0].embeddings)
    model.quantize("int4", verbose=False)
    gc.collect()
    assert floats() is None
    ids = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 5"), "int32")
    assert jax.eval_shape(model, ids).shape[1:] == (5, 6)


def test_a_failure_leaves_the_model_as_it_was():
    model = language_model()
    model.get_layer("hidden").kernel.assign(np.full((6, 6), np.nan))
    weights, config = model.weights, model.get_config()
    with pytest.raises(ValueError, match="'hidden/kernel' holds NaN"):
        model.quantize("int8")
    assert [*map(id, model.weights)] == [*map(id, weights)]
    assert model.get_config() == config


def test_a_weight_that_another_layer_holds_stays_in_floats():
    model = keras.Sequential([keras.Input((6,)), layers.SpectralNormalization(layers.Dense(2))])
    report = model.quantize("int8", verbose=False)
    assert (report.num_quantized, len(report.skipped_by_reason(report.SKIP_SHARED))) == (0, 1)


@pytest.mark.parametrize("mode", [None, "int4"])
@pytest.mark.filterwarnings("error:Skipping")
def test_a_reloaded_model_keeps_its_inner_forms_and_trains_on_where_it_stopped(mode, tmp_path):
    model = language_model()
    if mode:
        model.quantize(mode, verbose=False)
    for layer in (model.get_layer("words"), model.get_layer("attention").query_dense):
        adapt(layer)
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.train_on_batch(IDS, IDS)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    for each in (model, loaded):
        each.train_on_batch(IDS, IDS)
    for ours, theirs in zip(loaded.weights, model.weights, strict=True):
        assert (ours.path, ours.trainable) == (theirs.path, theirs.trainable)
        if "key/bias" not in ours.path:  # its gradient is rounding noise, which Adam magnifies
            assert_allclose(ours, theirs, atol=1e-5)


def test_merged_weights_load_into_a_plain_layer_and_plain_ones_under_an_adapter(tmp_path):
    adapted, plain = (keras.Sequential([keras.Input((6,)), layers.Dense(3)]) for _ in range(2))
    layer, path = adapt(adapted.layers[0]), tmp_path / "model.weights.h5"
    wanted = adapted(X)
    for writer, reader in [(adapted, plain), (plain, adapted)]:
        writer.save_weights(path)
        reader.load_weights(path)
        assert_allclose(reader(X), wanted, atol=1e-5)
    assert layer.lora_kernel_a.numpy().all() and not layer.lora_kernel_b.numpy().any()


@pytest.mark.parametrize("name", FORMATS)
def test_an_adapter_over_codes_comes_back_whole_from_each_format(name, tmp_path):
    model, other = small(0), small(1)
    for each in (model, other):
        adapt(each.layers[0]).quantize("int8")
    other.load_weights(save(model, tmp_path / name))
    jax.tree.map(assert_array_equal, other.get_weights(), model.get_weights())


def test_codes_are_not_loaded_as_floats_even_where_the_shapes_fit(tmp_path):
    coded, plain = (
        keras.Sequential([keras.Input((6,)), layers.Dense(3, use_bias=b)]) for b in (False, True)
    )
    coded.quantize("int8", verbose=False)
    coded.save_weights(tmp_path / "model.weights.h5")
    with pytest.raises(ValueError, match="was saved as 'int8_from_float32'"):
        plain.load_weights(tmp_path / "model.weights.h5")


def test_layers_are_copied_with_their_forms_and_old_pickles_open():
    layer = adapt(built(layers.Dense(3, dtype="int8_from_float32")))
    assert_array_equal(pickle.loads(pickle.dumps(layer))(X), layer(X))
    plain = built(layers.Dense(3))
    old = copy.deepcopy(plain)
    vars(old)["kernel"] = vars(old).pop("_kernel")
    assert_array_equal(pickle.loads(pickle.dumps(old))(X), plain(X))
