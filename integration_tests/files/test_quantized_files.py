"""Files of quantized and adapted models, from each library to the other."""

import keras
import numpy as np
import pytest

import keras_lite

pytestmark = pytest.mark.filterwarnings("ignore:.*support", "ignore:.*float64")
both_ways = pytest.mark.parametrize("writer, reader", [(keras_lite, keras), (keras, keras_lite)])
IDS = np.random.default_rng(0).integers(0, 11, (8, 6))


def tower(k):
    k.utils.set_random_seed(1)
    ids, words = k.Input((6,), dtype="int32"), k.layers.ReversibleEmbedding(11, 10, name="words")
    heads = k.layers.EinsumDense("abc,cde->abde", (None, 2, 3), bias_axes="de", name="heads")
    block = k.Sequential([k.Input((6, 10)), k.layers.Dense(10, "tanh", name="dense"), heads])
    x = k.layers.EinsumDense("abde,dec->abc", (None, 10), name="joined")(block(words(ids)))
    return k.Model(ids, words(x, reverse=True)), words, block


def calibrating(kind, **options):
    def config(k, words, block):
        structure = {"pre_block_layers": [words], "sequential_blocks": [block]}
        sizes = {"num_samples": 8, "sequence_length": 6, "group_size": 4, **options}
        return getattr(k.quantizers, kind)(
            list(IDS), lambda x: x, quantization_layer_structure=structure, **sizes
        )

    return config


CONFIGS = {
    "int8": lambda k, *_: k.quantizers.Int8QuantizationConfig(),
    "int4": lambda k, *_: k.quantizers.Int4QuantizationConfig(block_size=4),
    "float8": lambda k, *_: k.quantizers.Float8QuantizationConfig(),
    "ternary": lambda k, *_: k.quantizers.TernaryQuantizationConfig(),
    "gptq": calibrating("GPTQConfig", activation_order=True),
    "awq": calibrating("AWQConfig", num_grid_points=3),
}


def passed_on(model, reader, tmp_path):
    model.save(tmp_path / "model.keras")
    return reader.saving.load_model(tmp_path / "model.keras")


def outputs(model):
    return model.predict(IDS, verbose=0)


@both_ways
@pytest.mark.parametrize("mode", CONFIGS)
def test_a_quantized_model_has_the_same_codes_and_outputs(writer, reader, mode, tmp_path):
    model, *parts = tower(writer)
    model.quantize(config=CONFIGS[mode](writer, *parts), verbose=False)
    loaded = passed_on(model, reader, tmp_path)
    for a, b in zip(model.get_weights(), loaded.get_weights(), strict=True):
        np.testing.assert_array_equal(a, b, strict=True)
    np.testing.assert_allclose(outputs(loaded), outputs(model), atol=1e-6)


@pytest.mark.parametrize("bits", [2, 3, 8])
def test_keras_reads_the_other_widths_of_gptq(bits, tmp_path):
    model, *parts = tower(keras_lite)
    config = calibrating("GPTQConfig", weight_bits=bits, symmetric=bits == 8, group_size=-1)
    model.quantize(config=config(keras_lite, *parts), verbose=False)
    np.testing.assert_allclose(
        outputs(passed_on(model, keras, tmp_path)), outputs(model), atol=1e-6
    )


@both_ways
def test_an_adapted_model_arrives_merged(writer, reader, tmp_path):
    model, words, block = tower(writer)
    for layer in (words, *block.layers):
        layer.enable_lora(2, 3, b_initializer="uniform")
    loaded = passed_on(model, reader, tmp_path)
    np.testing.assert_allclose(outputs(loaded), outputs(model), atol=1e-6)
    assert [w.name for w in loaded.trainable_weights] == [w.name for w in model.trainable_weights]
