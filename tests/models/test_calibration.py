"""GPTQ and AWQ."""

import itertools

import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers
from keras_lite.quantizers import AWQConfig, GPTQConfig, calibrated

pytestmark = pytest.mark.filterwarnings("ignore:.*do not support it")
RANDOM = np.random.default_rng(0)
# Inputs that are correlated and of very different sizes, as in a language model.
X = RANDOM.normal(size=(900, 300)) @ (np.eye(300) + 0.2 * RANDOM.normal(size=(300, 300)))
X = (X * RANDOM.lognormal(size=300)).astype("float32")
GRAM, MATRIX = X.T @ X / len(X), RANDOM.normal(size=(300, 5)).astype("float32")
IDS = RANDOM.integers(0, 11, (4, 5))


def error(found):
    return np.mean((X @ (found.floats() - MATRIX)) ** 2)


def test_gptq_gives_the_codes_of_solving_for_the_remaining_weights_after_each_row():
    matrix, gram = MATRIX[:150].astype("float64"), GRAM[:150, :150].astype("float64")
    config = GPTQConfig(None, None, group_size=140, hessian_damping=0)
    found = calibrated.gptq(MATRIX[:150], gram, config)
    for i, row in enumerate(found.floats()):
        group = found.groups[i]
        nearest = np.clip(np.round(matrix[i] / found.scale[group]) + found.zero[group], 0, 15)
        np.testing.assert_array_equal(found.codes[i], nearest)
        rest = slice(i + 1, None)
        matrix[rest] += np.outer(np.linalg.solve(gram[rest, rest], gram[rest, i]), matrix[i] - row)


def test_each_refinement_lowers_the_error_of_the_outputs():
    plain = error(calibrated.nearest(MATRIX, 4, 128))
    configs = [GPTQConfig(None, None, activation_order=x) for x in (False, True)]
    in_order, most_active_first = (error(calibrated.gptq(MATRIX, GRAM, c)) for c in configs)
    assert most_active_first < in_order < plain
    configs = [AWQConfig(None, None, apply_clip=x) for x in (False, True)]
    scaled, clipped = (error(calibrated.awq(MATRIX, GRAM, abs(X).mean(0), c)) for c in configs)
    assert clipped < scaled < plain


def test_gptq_can_share_one_centred_range():
    config = GPTQConfig(None, None, weight_bits=3, group_size=-1, symmetric=True, per_channel=False)
    found = calibrated.gptq(MATRIX, GRAM, config)
    np.testing.assert_allclose(found.scale, np.full((1, 5), 2 * abs(MATRIX).max() / 7))
    assert (found.zero == 4).all() and found.codes.max() <= 7


def stack():
    keras.utils.set_random_seed(0)
    words = layers.Embedding(11, 8, "he_normal", name="words")
    blocks = [layers.TransformerBlock(2, 8, name="first"), layers.Dense(8, name="second")]
    ids = keras.Input((None,), dtype="int32")
    model = keras.Sequential([ids, words, *blocks, layers.Dense(3, name="head")])
    return model, {"pre_block_layers": [words], "sequential_blocks": blocks}


@pytest.mark.parametrize("kind", [GPTQConfig, AWQConfig])
def test_the_blocks_of_a_model_are_calibrated_on_text(kind):
    model, structure = stack()
    before = model(IDS)
    text = itertools.cycle(["a few words", "and some more"])
    sizes = {"num_samples": 4, "sequence_length": 5, "calibration_batch_size": 2, "group_size": 4}
    config = kind(
        text, lambda s: [ord(c) % 11 for c in s], quantization_layer_structure=structure, **sizes
    )
    report = model.quantize(config=config, verbose=False)
    assert report.num_quantized == 7
    assert report.skipped_by_reason(report.SKIP_OUTSIDE_STRUCTURE) == [model.layers[-1].path]
    assert 0 < np.std(model(IDS) - before) < 0.2 * np.std(before)


@pytest.mark.parametrize(
    "dataset, has_structure, message",
    [
        ([IDS], False, "quantization_layer_structure"),
        ([], True, "no tokens"),
        (["text"], True, "give a `tokenizer`"),
        ([IDS / 2], True, "float64 values for token ids"),
    ],
)
def test_a_config_that_cannot_calibrate_is_refused(dataset, has_structure, message):
    model, structure = stack()
    config = GPTQConfig(dataset, None, quantization_layer_structure=has_structure and structure)
    with pytest.raises(ValueError, match=message):
        model.quantize(config=config)
    assert not any(layer.quantization_mode for layer in model._flatten_layers())
