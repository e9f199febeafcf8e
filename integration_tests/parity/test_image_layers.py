"""The image and audio layers against Keras. Equal seeds give equal numbers, call after call."""

import json

import jax
import keras
import numpy as np
import pytest

import keras_lite

rng = np.random.default_rng(0)
IMAGES = rng.uniform(0, 255, (4, 21, 26, 3)).astype("float32")
MASKS = rng.integers(0, 5, (4, 21, 26, 1)).astype("int32")
LABELS = np.eye(4, dtype="float32")
seed = dict(seed=7)
first = dict(data_format="channels_first")
unit = dict(value_range=(-1, 1))

IMAGE_CASES = [
    ("Rescaling", dict(scale=[0.1, 0.2, 0.3], offset=-1)),
    ("Resizing", dict(height=9, width=30)),
    ("Resizing", dict(height=9, width=5, crop_to_aspect_ratio=True, antialias=True, **first)),
    ("Resizing", dict(height=9, width=5, interpolation="bicubic", pad_to_aspect_ratio=True)),
    ("CenterCrop", dict(height=8, width=11)),
    ("CenterCrop", dict(height=30, width=11, **first)),
    ("RandomCrop", dict(height=8, width=11, **seed)),
    ("RandomCrop", dict(height=30, width=11, **seed, **first)),
    ("RandomFlip", seed),
    ("RandomFlip", dict(mode="horizontal", **seed, **first)),
    (
        "RandomRotation",
        dict(factor=(0.1, 0.3), fill_mode="constant", fill_value=9, **seed, **first),
    ),
    ("RandomTranslation", dict(height_factor=0.2, width_factor=(0.1, 0.4), **seed)),
    ("RandomZoom", dict(height_factor=0.3, **seed)),
    ("RandomZoom", dict(height_factor=(-0.3, 0.1), width_factor=0.2, fill_mode="wrap", **seed)),
    ("RandomShear", dict(x_factor=0.3, y_factor=(0.1, 0.2), interpolation="nearest", **seed)),
    ("RandomPerspective", dict(factor=(0.5, 1), scale=0.5, fill_value=3, **seed)),
    ("RandomElasticTransform", dict(factor=(0.5, 1), scale=(0.4, 1), **seed)),
    ("RandomBrightness", dict(factor=0.4, **unit, **seed)),
    ("RandomContrast", dict(factor=0.4, **seed)),
    ("RandomContrast", dict(factor=(0.3, 0.6), **unit, **seed, **first)),
    ("RandomSaturation", dict(factor=(0.2, 0.8), **seed)),
    ("RandomSaturation", dict(factor=0.9, value_range=(0, 1), **seed, **first)),
    ("RandomHue", dict(factor=(0.2, 1), **unit, **seed, **first)),
    ("RandomColorDegeneration", dict(factor=0.8, **seed)),
    ("RandomSharpness", dict(factor=1.0, **unit, **seed)),
    ("RandomPosterization", dict(factor=5, **unit, **seed)),
    ("RandomInvert", dict(factor=(0.3, 0.9), value_range=(0, 1), **seed)),
    ("RandomGaussianBlur", dict(factor=(0.5, 1), kernel_size=(3, 5), sigma=(0.3, 1), **seed)),
    ("RandomGrayscale", dict(**seed, **first)),
    ("Solarization", dict(addition_factor=(0.1, 0.3), threshold_factor=0.9, **unit, **seed)),
    ("RandomColorJitter", dict(brightness_factor=0.2, hue_factor=0.4, **seed)),
    ("RandomColorJitter", dict(contrast_factor=0.5, saturation_factor=(0.4, 0.7), **seed)),
    ("AutoContrast", unit),
    ("Equalization", {}),
    ("Equalization", dict(bins=7, **unit, **first)),
    ("ContrastLimitedAdaptiveHistogramEqualization", dict(**unit, **first)),
    ("ContrastLimitedAdaptiveHistogramEqualization", dict(clip_limit=0, tile_grid_size=(3, 2))),
    ("RandomErasing", dict(factor=(0.5, 1), value_range=(-30, 20), **seed, **first)),
    ("RandomErasing", dict(factor=(1, 1), scale=0.5, fill_value=300.0, **seed)),
    ("MixUp", dict(alpha=0.7, **seed)),
    ("Mosaic", dict(offset=(0.1, 0.6), **seed)),
    ("CutMix", dict(factor=(0.5, 1), **seed, **first)),
    ("RandAugment", dict(num_ops=8, factor=0.3, **seed)),
    ("AugMix", dict(num_chains=2, chain_depth=4, **seed)),
]
# Keras fails on the masks of these, or returns them in another shape or as blends.
NO_MASKS = {"RandomElasticTransform", "MixUp", "CutMix", "AugMix"}
NO_DICTS = {"Rescaling", "RandomGrayscale", "ContrastLimitedAdaptiveHistogramEqualization"}
# Keras cannot compile these, takes very long to, or draws other numbers when it does.
EAGER = {"RandomCrop", "RandomElasticTransform", "AugMix", "RandAugment", "Equalization"}

framing = dict(frame_length=12, frame_step=5)
AUDIO_CASES = [
    ("MelSpectrogram", dict(fft_length=32, sequence_stride=8, num_mel_bins=5), (2, 70)),
    (
        "MelSpectrogram",
        dict(fft_length=32, sequence_stride=7, sequence_length=20, window="hamming", top_db=9.0)
        | dict(num_mel_bins=4, sampling_rate=900, max_freq=300, mag_exp=1.5, ref_power=3.0),
        (2, 70),
    ),
    ("MelSpectrogram", dict(fft_length=16, sequence_stride=8, power_to_db=False), (70,)),
    ("STFTSpectrogram", dict(frame_length=12), (2, 70, 3)),
    ("STFTSpectrogram", dict(mode="psd", fft_length=18, padding="same", **framing), (2, 70, 1)),
    ("STFTSpectrogram", dict(mode="stft", scaling="spectrum", **framing, **first), (2, 3, 70)),
    ("STFTSpectrogram", dict(mode="stft", expand_dims=True, **framing), (2, 70, 3)),
    ("STFTSpectrogram", dict(mode="imag", expand_dims=True, **framing, **first), (2, 3, 70)),
    ("STFTSpectrogram", dict(mode="real", window="blackman", periodic=True, **framing), (2, 70, 3)),
    ("STFTSpectrogram", dict(mode="magnitude", window=None, **framing), (2, 70, 3)),
    ("STFTSpectrogram", dict(mode="angle", **framing), (2, 70, 1)),
]
COVERED = {f"layers.{case[0]}" for case in IMAGE_CASES + AUDIO_CASES} | {"layers.Pipeline"}


def pair(name, options):
    return [getattr(k.layers, name)(**options, name="layer") for k in (keras_lite, keras)]


def assert_same_config(ours, theirs):
    assert json.loads(json.dumps(ours.get_config())) == json.loads(json.dumps(theirs.get_config()))


def data_for(name, options):
    low, high = options.get("value_range", (0, 255))
    data = {"images": IMAGES / 255 * (high - low) + low, "segmentation_masks": MASKS}
    if options.get("data_format"):
        data = {key: x.transpose(0, 3, 1, 2) for key, x in data.items()}
    if name in NO_MASKS:
        del data["segmentation_masks"]
    return data["images"] if name in NO_DICTS else {**data, "labels": LABELS}


def calls(layer, data, count):
    """Keras's results for `count` calls in a row."""
    if type(layer).__name__ in EAGER:
        return [layer(dict(data)) for _ in range(count)]
    layer.build(jax.tree.map(np.shape, data)["images"] if isinstance(data, dict) else data.shape)
    step = jax.jit(lambda state, x: layer.stateless_call([], state, x))
    state, results = [v.value for v in layer.non_trainable_variables], []
    for _ in range(count):
        result, state = step(state, data)
        results.append(result)
    return results


def assert_close(ours, theirs):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    # Rounding may put a rare value on the other side of a threshold.
    wrong = ~np.isclose(ours, theirs, atol=2e-4 * np.abs(theirs).max())
    assert wrong.mean() <= 0.002, np.abs(ours - theirs).max()


@pytest.mark.parametrize("name, options", IMAGE_CASES, ids=[case[0] for case in IMAGE_CASES])
def test_image_layer(name, options):
    ours, theirs = pair(name, options)
    assert_same_config(ours, theirs)
    data = data_for(name, options)
    for expected in calls(theirs, data, 3):
        jax.tree.map(assert_close, ours(data), expected)
    images = data if name in NO_DICTS else data["images"]
    fixed = theirs
    if name == "RandomCrop":  # Keras's own does nothing outside training
        fixed = keras.layers.CenterCrop(ours.height, ours.width, ours.data_format)
    inference = [np.asarray(layer(images, training=False)) for layer in (ours, fixed)]
    assert_close(*inference)
    shape = (None, *images.shape[1:])
    assert ours(keras_lite.KerasTensor(shape)).shape == theirs(keras.KerasTensor(shape)).shape


@pytest.mark.parametrize("name, options, shape", AUDIO_CASES, ids=[case[0] for case in AUDIO_CASES])
def test_audio_layer(name, options, shape):
    ours, theirs = pair(name, options)
    assert_same_config(ours, theirs)
    signal = np.random.default_rng(1).normal(size=shape).astype("float32")

    def outcome(layer):
        def run(weights, x):
            y = layer.stateless_call(weights, [], x)[0]
            return jax.numpy.cos(y).sum(), jax.numpy.cos(y) if "angle" in options.values() else y

        # Keras's kernels for both: an angle's slope magnifies the rounding in them.
        weights = [v.value for v in theirs.trainable_variables]
        return jax.jit(jax.grad(run, (0, 1), has_aux=True))(weights, signal)

    ours(keras_lite.KerasTensor(shape)), theirs(keras.KerasTensor(shape))
    jax.tree.map(assert_close, ours.get_weights(), theirs.get_weights())
    jax.tree.map(assert_close, outcome(ours), outcome(theirs))
    assert [v.path for v in ours.weights] == [v.path for v in theirs.weights]


def pipeline(library):
    layers = library.layers
    steps = [layers.RandomFlip(seed=1, name="a"), layers.CenterCrop(5, 6, name="b")]
    return layers.Pipeline(steps, name="layer")


def test_pipeline():
    ours, theirs = pipeline(keras_lite), pipeline(keras)
    assert_same_config(ours, theirs)
    for training in (True, False):
        assert_close(ours(IMAGES, training=training), theirs(IMAGES, training=training))
