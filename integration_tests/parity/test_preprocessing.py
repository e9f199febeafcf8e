"""`ImageDataGenerator`, `Tokenizer` and their kin against those that `tensorflow.keras` has."""

import inspect
import pickle
import random

import numpy as np
import pandas as pd
import pytest
from keras._tf_keras.keras import preprocessing as theirs
from PIL import Image

import keras_lite
from keras_lite import layers
from keras_lite import preprocessing as ours

X = np.random.default_rng(0).integers(0, 256, (7, 6, 9, 3), "uint8")
FLOATS, Y = X.astype("float32"), np.arange(7) % 2
TEXTS = ["The cat; the HAT!", "a cat's\tété", "", "the end, the end"]
FRAME = pd.DataFrame(
    {
        "filename": [f"{'ba'[i % 2]}/{i}.png" for i in range(7)] + ["absent.png"],
        "class": list("zyzyxzyx"),
        "tags": [["p", "q"], ["q"], "r", ["p"]] * 2,
        "size": np.arange(8.0),
    }
)


def assert_same(found, expected):
    if isinstance(expected, (list, tuple)):
        assert isinstance(found, (list, tuple)) and len(found) == len(expected)
        for pair in zip(found, expected):
            assert_same(*pair)
    elif isinstance(expected, (np.ndarray, np.generic)):
        np.testing.assert_allclose(found, expected, 1e-4, 1e-3, strict=True)
    else:
        assert found == expected


def compare(case):
    def run(library):
        np.random.seed(0)
        random.seed(0)
        return case(library)

    assert_same(run(ours), run(theirs))


def passes(batches):
    """Batches by `next`, into a second pass, then by index."""
    found = [next(batches) for _ in range(len(batches) + 1)]
    batches.on_epoch_end()
    return found, batches[len(batches) - 1], batches[0], batches.n


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("images")
    for name, pixels in zip(FRAME["filename"], X):
        (root / name).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).save(root / name)
    return str(root)


@pytest.mark.parametrize("module", ["image", "sequence", "text"])
def test_names_and_arguments(module):
    def arguments(function):
        found = inspect.signature(function).parameters.values()
        return [(x.name, x.default) for x in found if x.kind is not x.KEYWORD_ONLY]

    for name, expected in vars(getattr(theirs, module)).items():
        if callable(expected):
            found = getattr(getattr(ours, module), name)
            assert arguments(found) == arguments(expected), name
            if name in ("ImageDataGenerator", "Tokenizer"):
                for key, method in inspect.getmembers(expected, inspect.isfunction):
                    assert arguments(getattr(found, key)) == arguments(method), key


@pytest.mark.parametrize(
    "options",
    [
        dict(rescale=1 / 255, rotation_range=40, shear_range=20, zoom_range=0.3),
        dict(
            width_shift_range=0.3, height_shift_range=2, horizontal_flip=True, fill_mode="reflect"
        ),
        dict(width_shift_range=[-0.2, 0.1], height_shift_range=1.5, fill_mode="constant", cval=9),
        dict(vertical_flip=True, channel_shift_range=40, brightness_range=(0.5, 1.5)),
        dict(zoom_range=(0.5, 0.6), interpolation_order=0, data_format="channels_first"),
        dict(featurewise_center=True, featurewise_std_normalization=True, rescale=2),
        dict(
            samplewise_center=True,
            samplewise_std_normalization=True,
            preprocessing_function=np.sqrt,
        ),
        dict(featurewise_center=True, zca_whitening=True, zca_epsilon=0.1, rotation_range=90),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(NumpyArrayIterator|Expected input)")
def test_flow(options):
    def case(library):
        generator = library.image.ImageDataGenerator(**options)
        generator.fit(X, augment=True, rounds=2, seed=1)
        return passes(generator.flow(X, Y, 3, sample_weight=Y / 2, seed=2))

    compare(case)


@pytest.mark.parametrize(
    "case",
    [
        lambda m: m.apply_affine_transform(FLOATS[0], 30, 1, -2, 10, 0.8, 1.1, 0, 1, 2),
        lambda m: m.apply_affine_transform(FLOATS[0], 30, 1, row_axis=2, col_axis=1),
        lambda m: [m.random_rotation(X[0], 30), m.random_shift(FLOATS[0], 0.2, 0.4, 0, 1, 2)],
        lambda m: [m.random_shear(FLOATS[0], 30), m.random_zoom(FLOATS[0], (0.5, 2))],
        lambda m: [m.random_channel_shift(FLOATS[0], 50), m.random_brightness(X[0] // 2, (1, 2))],
        lambda m: m.apply_brightness_shift(FLOATS[0] - 100, 0.7, scale=False),
        lambda m: m.ImageDataGenerator().apply_transform(X[0], {"theta": 9, "flip_vertical": 1}),
        lambda m: passes(m.ImageDataGenerator().flow((X, [Y, Y + 1]), Y, 4, shuffle=False)),
        lambda m: passes(m.ImageDataGenerator(validation_split=0.3).flow(X, Y, subset="training")),
        lambda m: passes(m.ImageDataGenerator(validation_split=0.3).flow(X, subset="validation")),
    ],
)
def test_transforms_and_subsets(case):
    compare(lambda library: case(library.image))


@pytest.mark.parametrize(
    "options",
    [
        dict(seed=1),
        dict(class_mode="binary", color_mode="grayscale", subset="training", shuffle=False),
        dict(class_mode="sparse", classes=["b", "a"], subset="validation"),
        dict(
            class_mode="input", color_mode="rgba", interpolation="bicubic", keep_aspect_ratio=True
        ),
        dict(class_mode=None, classes=["a"]),
    ],
)
def test_flow_from_directory(folder, options):
    def case(library):
        generator = library.image.ImageDataGenerator(rotation_range=20, validation_split=0.4)
        it = generator.flow_from_directory(folder, (4, 5), batch_size=2, **options)
        names = "classes labels class_indices filenames filepaths samples num_classes image_shape"
        return passes(it), [getattr(it, name) for name in names.split()]

    compare(case)


@pytest.mark.parametrize(
    "options",
    [
        dict(seed=1, weight_col="size"),
        dict(class_mode="binary", classes=["z", "x"]),
        dict(class_mode="sparse", subset="validation"),
        dict(y_col="tags", subset="training"),
        dict(y_col="tags", classes=["r", "p"]),
        dict(y_col=["size", "size"], class_mode="raw"),
        dict(y_col=["size", "size"], class_mode="multi_output"),
        dict(y_col=None, class_mode=None),
    ],
)
def test_flow_from_dataframe(folder, options):
    def case(library):
        generator = library.image.ImageDataGenerator(validation_split=0.4)
        with pytest.warns(match="1 (rows|invalid)"):
            it = generator.flow_from_dataframe(FRAME, folder, target_size=(4, 5), **options)
        names = "classes class_indices filenames filepaths samples"
        return passes(it), [getattr(it, name, None) for name in names.split()]

    compare(case)


def test_fit_and_predict_take_an_iterator_and_leave_its_place(folder, tmp_path):
    generator = ours.image.ImageDataGenerator(rescale=1 / 255)
    it = generator.flow_from_directory(
        folder, (6, 9), batch_size=3, shuffle=False, save_to_dir=tmp_path
    )
    model = keras_lite.Sequential([layers.Flatten(), layers.Dense(2, "softmax")])
    model.compile("sgd", "categorical_crossentropy")
    model.fit(it, epochs=2, verbose=0)
    expected = model(np.concatenate([next(it)[0] for _ in range(3)]))
    np.testing.assert_allclose(model.predict(it, verbose=0), expected, atol=1e-6)
    assert {path.name.split("_")[1] for path in tmp_path.glob("*.png")} == set("0123456")


@pytest.mark.parametrize(
    "options",
    [
        dict(),
        dict(num_words=4),
        dict(num_words=4, oov_token="<?>"),
        dict(oov_token="the", filters="t", lower=False, split="e"),
        dict(char_level=True),
        dict(analyzer=str.split),
    ],
)
def test_tokenizer(options):
    def case(library):
        tokenizer = library.text.Tokenizer(**options)
        tokenizer.fit_on_texts(TEXTS[:2])
        tokenizer.fit_on_texts([*TEXTS[2:], ["End", "x"]])
        texts = [*TEXTS, "the unseen cat"]
        results = [
            tokenizer.texts_to_sequences(texts),
            tokenizer.sequences_to_texts([[0, 2, 5, 99]]),
        ]
        if options.get("oov_token") != "the":  # which leaves a gap in the ids
            results += [
                tokenizer.texts_to_matrix(texts, x) for x in ("binary", "count", "freq", "tfidf")
            ]
        tokenizer.fit_on_sequences([[1, 1, 3]])
        other = (theirs if library is ours else ours).text.tokenizer_from_json(tokenizer.to_json())
        return (
            results,
            list(tokenizer.word_index),
            vars(pickle.loads(pickle.dumps(tokenizer))),
            vars(other),
        )

    compare(case)


@pytest.mark.parametrize(
    "case",
    [
        lambda m: [m.text.text_to_word_sequence(text) for text in TEXTS],
        lambda m: [m.text.one_hot(TEXTS[0], 9), m.text.hashing_trick(TEXTS[1], 99, "md5")],
        lambda m: m.sequence.make_sampling_table(50, 0.01),
        lambda m: m.sequence.skipgrams([1, 0, 3, 4, 2], 9, 2, 1.5, seed=1, categorical=True),
        lambda m: m.sequence.skipgrams([1, 2, 3] * 3, 9, 1, 0, False, sampling_table=[0.5] * 4),
        lambda m: list(m.sequence.TimeseriesGenerator(X, Y, 2, batch_size=2)),
        lambda m: list(m.sequence.TimeseriesGenerator(Y, X, 3, 2, 2, 1, 6, reverse=True)),
        lambda m: list(m.sequence.TimeseriesGenerator(X, Y, 2, shuffle=True, batch_size=3)),
    ],
)
def test_text_and_sequence_helpers(case):
    compare(case)
