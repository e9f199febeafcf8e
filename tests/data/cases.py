"""Calls whose results must equal those of Keras on TensorFlow; see make_expected.py.

Each case takes the library, `keras` or `keras_lite`, and runs in a folder filled by `make_files`.
"""

import functools
import os
import wave

import numpy as np
from PIL import Image

CASES = {}


def case(function, **variants):
    for name, arguments in (variants or {"": {}}).items():
        CASES[f"{function.__name__} {name}".strip()] = functools.partial(function, **arguments)


def plain(value):
    """Tensors, datasets and their nests as JSON data."""
    if hasattr(value, "as_numpy_iterator"):
        return plain(list(value.as_numpy_iterator()))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, float):
        return float(f"{value:.7g}")
    return value if isinstance(value, (str, int, type(None))) else plain(np.asarray(value).tolist())


def pipeline(keras):
    if keras.__name__ == "keras_lite":
        return keras.data.Dataset
    import tensorflow

    return tensorflow.data.Dataset


def make_files():
    rng = np.random.RandomState(0)
    for name in ["a/2", "a/10", "a/sub/1", "b/x", "b/é", "b/B", "C/c", "C/d"]:
        os.makedirs(os.path.dirname(f"texts/{name}"), exist_ok=True)
        with open(f"texts/{name}.txt", "w", encoding="utf-8") as file:
            file.write(f"{name} text\n")
    for name, shape in [("a/1", (13, 7, 3)), ("b/2", (2, 9, 3))]:
        os.makedirs(os.path.dirname(f"images/{name}"))
        Image.fromarray(rng.randint(0, 256, shape, "uint8")).save(f"images/{name}.png")
    os.makedirs("sounds/a")
    for length in (3, 5):
        with wave.open(f"sounds/a/{length}.wav", "wb") as file:
            file.setparams((2, 2, 8000, 0, "NONE", ""))
            file.writeframes(rng.randint(-(2**15), 2**15, 2 * length, "<i2").tobytes())


def texts(keras, **options):
    dataset = keras.utils.text_dataset_from_directory("texts", shuffle=False, **options)
    return dataset, dataset.class_names


case(
    texts,
    default={},
    binary=dict(class_names=["b", "a"], label_mode="binary", max_length=5, batch_size=4),
    categorical=dict(label_mode="categorical", validation_split=0.3, subset="validation"),
    unlabelled=dict(labels=None, batch_size=None),
    listed=dict(labels=[1, 0, 2, 0, 1, 1, 0, 0]),
)


@case
def seeded_split(keras):
    options = dict(validation_split=0.4, subset="both", seed=3)
    return keras.utils.text_dataset_from_directory("texts", **options)[1]


def images(keras, **options):
    options = dict(image_size=(3, 4), shuffle=False) | options
    return keras.utils.image_dataset_from_directory("images", **options)


METHODS = [
    "bilinear",
    "nearest",
    "bicubic",
    "area",
    "lanczos3",
    "lanczos5",
    "gaussian",
    "mitchellcubic",
]
case(
    images,
    **{method: dict(interpolation=method) for method in METHODS},
    cropped=dict(crop_to_aspect_ratio=True),
    padded=dict(pad_to_aspect_ratio=True, image_size=(4, 5)),
    rgba=dict(color_mode="rgba", data_format="channels_first", batch_size=None),
)


@case
def image_helpers(keras):
    utils, path = keras.utils, "images/a/1.png"
    options = dict(target_size=(2, 3), interpolation="bicubic", keep_aspect_ratio=True)
    x = utils.img_to_array(utils.load_img(path, **options))
    grey = utils.img_to_array(utils.load_img(path, "grayscale", (3, 2)), "channels_first")
    resized = keras.preprocessing.image.smart_resize(
        utils.img_to_array(utils.load_img(path)), (2, 3)
    )
    return x, grey, np.array(utils.array_to_img(x / 7 - 3)), resized


def sounds(keras, **options):
    return keras.utils.audio_dataset_from_directory("sounds", shuffle=False, **options)


case(sounds, padded={}, fixed=dict(output_sequence_length=4))


def windows(keras, **options):
    return keras.utils.timeseries_dataset_from_array(
        np.arange(12), np.arange(12) * 10, 3, **options
    )


case(
    windows,
    strided=dict(sequence_stride=2, sampling_rate=2, batch_size=3),
    part=dict(start_index=2, end_index=9, batch_size=None),
)


def splits(keras, **options):
    return keras.utils.split_dataset([np.arange(10), np.arange(10) * 2], **options)


case(
    splits,
    left=dict(left_size=0.35),
    counts=dict(left_size=3, right_size=2),
    shuffled=dict(right_size=0.25, shuffle=True, seed=2),
)


@case
def array_helpers(keras):
    utils, rows = keras.utils, [[1, 2, 3], [], [4]]
    return (
        [utils.to_categorical(x, n) for x, n in [([1, 0], 3), ([[1], [0]], None), (1, 3)]],
        [utils.normalize(np.array([[3.0, 4], [0, 0]]), *how) for how in [(), (0, 1)]],
        utils.pad_sequences(rows),
        utils.pad_sequences(rows, 2, "float32", "post", "post", -1),
        utils.pad_sequences([[[1, 2], [3, 4]], [[5, 6]]], 1),
        utils.pad_sequences([["a"], ["b", "cc"]], dtype=object, value="x"),
    )


@case
def pipelines(keras):
    Dataset = pipeline(keras)
    numbers = Dataset.range(7)
    rows = Dataset.from_tensor_slices(({"a": [[1, 2], [3, 4], [5, 6]]}, ["x", "y", "z"]))
    whole = Dataset.from_tensors(np.arange(7, dtype="int32")).repeat()
    ragged = Dataset.zip(whole, numbers).map(lambda row, n: row[: n + 1])
    return (
        rows.batch(2),
        rows.repeat(2).skip(1).take(4).batch(3, drop_remainder=True).unbatch(),
        Dataset.zip((numbers, rows)).map(lambda n, row: (n * 2, row[1])),
        numbers.filter(lambda n: n % 2 == 0).concatenate(numbers.shard(3, 1)).enumerate(5),
        ragged.padded_batch(4),
        ragged.take(2).padded_batch(2, [3], -1),
        ragged.bucket_by_sequence_length(length, [3, 8], [3, 2, 2]),
        ragged.bucket_by_sequence_length(
            length, [4, 9], [2, 3, 1], pad_to_bucket_boundary=True, drop_remainder=True
        ),
        [int(d.cardinality()) for d in (rows.repeat(), rows.batch(2))],
    )


def length(row):
    return row[-1] + 1


DOCUMENTS = ["The cat, the DOG!", "a dog É é\u00a0x  b\x1cc\x0bd\n", "", "[UNK] z_z it's a dog"]
WORDS = [["a", "a"], ["zebra", ""], ["c", "b"]]
MODES = ["int", "one_hot", "multi_hot", "count", "tf_idf"]


def vectorize(keras, **options):
    layer = keras.layers.TextVectorization(**options)
    layer.adapt(DOCUMENTS)
    return layer.get_vocabulary(), layer(DOCUMENTS + ["new dog"]), layer("a cat")


case(
    vectorize,
    default={},
    limited=dict(max_tokens=5, output_sequence_length=3),
    bigrams=dict(ngrams=2, output_mode="multi_hot", max_tokens=9, standardize="lower"),
    trigrams=dict(ngrams=(3, 1), standardize="strip_punctuation"),
    characters=dict(split="character", max_tokens=30, standardize=None),
    counts=dict(output_mode="count", max_tokens=16, pad_to_max_tokens=True),
    tf_idf=dict(output_mode="tf_idf", max_tokens=6),
)


@case
def vectorize_whole_strings(keras):
    layer = keras.layers.TextVectorization(vocabulary=["a", "b c"], split=None)
    return layer(["B c!", "z"]), layer([["A"], [""]])


def strings(keras, output_mode, **options):
    weights = dict(idf_weights=[1.0, 2, 6]) if output_mode == "tf_idf" else {}
    layer = keras.layers.StringLookup(
        vocabulary=["a", "b", "c"], output_mode=output_mode, **weights, **options
    )
    inputs = ["a", ["a", "z"], [["a"], [""]], WORDS]
    return layer.get_vocabulary(), layer.get_vocabulary(False), [layer(x) for x in inputs]


case(strings, **{mode: dict(output_mode=mode, mask_token="") for mode in MODES})
case(
    strings,
    buckets=dict(output_mode="int", num_oov_indices=5),
    salted=dict(output_mode="count", num_oov_indices=5, salt=[1, 2]),
    wide=dict(output_mode="tf_idf", num_oov_indices=2, max_tokens=7, pad_to_max_tokens=True),
)


@case
def adapted_and_inverted(keras):
    layer = keras.layers.StringLookup(max_tokens=5, mask_token="", num_oov_indices=2)
    layer.adapt(pipeline(keras).from_tensor_slices(WORDS).batch(2))
    options = dict(mask_token="", num_oov_indices=2, invert=True)
    back = keras.layers.StringLookup(vocabulary=layer.get_vocabulary(), **options)
    weighted = keras.layers.StringLookup(output_mode="tf_idf")
    weighted.adapt(WORDS)
    return layer.get_vocabulary(), back([0, 1, 2, 3, 4, 9, -1]), weighted(WORDS + [["q", "a"]])


def integers(keras, **options):
    layer = keras.layers.IntegerLookup(**options)
    layer.adapt(np.array([3, 10, -1, 2, -5, 0, 2**40, 2]))
    return layer.get_vocabulary(), layer(np.array([[2, 0, -1], [-2, 2**40, 8]]))


case(
    integers,
    default={},
    masked=dict(mask_token=0, num_oov_indices=3, max_tokens=7),
    hashed=dict(num_oov_indices=7, oov_method="farmhash", output_mode="count"),
    salted=dict(num_oov_indices=7, oov_method="farmhash", salt=4),
)


def hashing(keras, **options):
    layer = keras.layers.Hashing(**{"num_bins": 2**31 - 1} | options)
    lengths = [*range(20), 31, 32, 33, 63, 64, 65, 127, 128, 129, 300]
    text = "".join(chr(33 + i * i % 94) for i in range(300))
    return layer([text[:n] for n in lengths] + ["é漢"]), layer(np.array([[0, -7], [2**40, 12]]))


case(
    hashing, farm={}, sip=dict(salt=[133, 137]), small=dict(num_bins=3, output_mode="count", salt=9)
)


@case
def hashing_masks(keras):
    Hashing = keras.layers.Hashing
    return (
        Hashing(5, "")(WORDS),
        Hashing(5, 7)([7, 8, 9]),
        Hashing(4, 7, output_mode="one_hot")([7, 8]),
    )


@case
def crossing(keras):
    words, numbers = np.array(["a", "b", "é"]), np.array([1, -2, 2**40])
    wide, hot = keras.layers.HashedCrossing(10**9), keras.layers.HashedCrossing(4, "one_hot")
    return (
        [wide(x) for x in [(words, numbers), (numbers, numbers, numbers), (words, words)]],
        hot((numbers[:, None], numbers[:, None])),
    )


def encoding(keras, output_mode):
    inputs = [np.array(x) for x in (1, [1, 2], [[1], [2]], [[1, 1], [2, 0]])]
    layers = [keras.layers.Discretization([0.5, 2], output_mode=output_mode)]
    if output_mode != "int":
        layers.append(keras.layers.CategoryEncoding(3, output_mode))
    return [layer(x) for layer in layers for x in inputs]


case(encoding, **{mode: dict(output_mode=mode) for mode in MODES[:4]})


@case
def weighted_counts(keras):
    layer = keras.layers.CategoryEncoding(3, "count")
    return layer(np.array([[1, 1], [2, 0]]), count_weights=np.array([[0.5, 2], [3, 4]], "float32"))


def quantiles(keras, count, batch=None, **options):
    data = np.random.RandomState(0).lognormal(size=count).astype("float32")
    layer = keras.layers.Discretization(**options)
    layer.adapt(pipeline(keras).from_tensor_slices(data).batch(batch) if batch else data)
    return layer.bin_boundaries


case(
    quantiles,
    few=dict(count=7, num_bins=3),
    some=dict(count=250, num_bins=4),
    many=dict(count=123_456, num_bins=7),
    coarse=dict(count=999, num_bins=3, epsilon=0.1),
    streamed=dict(count=1000, batch=32, num_bins=5),
    large_batches=dict(count=2000, batch=370, num_bins=5),
)


def normalization(keras, batch=None, **options):
    data = np.random.RandomState(0).normal(5, 3, (10, 2, 3)).astype("float32")
    layer = keras.layers.Normalization(**options)
    if "mean" not in options:
        layer.adapt(pipeline(keras).from_tensor_slices(data).batch(batch) if batch else data)
    return layer(data[:1]), layer.mean, layer.variance


case(
    normalization,
    default={},
    streamed=dict(batch=3, axis=(1, 2)),
    scalar=dict(axis=None, invert=True),
    given=dict(mean=[1.0, 2, 3], variance=[4.0, 1, 9]),
)

TABLE = {
    "word": ["a", "b", "a", "c"],
    "id": [1, 2, 2, 7],
    "size": [0.1, 0.5, 0.9, 0.3],
    "age": [20.0, 61, 33, 48],
    "city": ["x", "y", "z", "x"],
    "code": [5, 6, 7, 8],
    "price": [1.0, 2, 3, 4],
    "raw": [4.0, 3, 2, 1],
}


def feature_space(keras, output_mode="concat"):
    FeatureSpace = keras.utils.FeatureSpace
    features = {
        "word": "string_categorical",
        "id": "integer_categorical",
        "size": "float_normalized",
        "age": "float_discretized",
        "city": "string_hashed",
        "code": FeatureSpace.integer_hashed(4, "int" if output_mode == "dict" else "one_hot"),
        "price": FeatureSpace.float_rescaled(2.0, 1.0),
        "raw": "float",
    }
    crosses = [("word", "id"), FeatureSpace.cross(("age", "city"), 3)]
    space = FeatureSpace(features, output_mode, crosses, 5, 3, 2)
    space.adapt(pipeline(keras).from_tensor_slices(TABLE), verbose=0)
    return space


def features(keras, output_mode):
    space = feature_space(keras, output_mode)
    return space({k: np.array(v) for k, v in TABLE.items()}), space(
        {k: v[0] for k, v in TABLE.items()}
    )


case(features, concat=dict(output_mode="concat"), dict=dict(output_mode="dict"))


def text_model(keras):
    """A model with every kind of stored vocabulary."""
    layers = keras.layers
    text, tag = keras.Input((), dtype="string"), keras.Input((1,), dtype="string")
    words, weighted = layers.TextVectorization(), layers.TextVectorization(output_mode="tf_idf")
    tags = layers.StringLookup(output_mode="one_hot", num_oov_indices=2)
    numbers = layers.IntegerLookup()
    for layer, data in [
        (words, DOCUMENTS),
        (weighted, DOCUMENTS),
        (tags, WORDS),
        (numbers, [1, 2, 2]),
    ]:
        layer.adapt(data)
    given = layers.StringLookup(vocabulary=["a", "b"], idf_weights=[2.0, 3.0], output_mode="tf_idf")
    outputs = [words(text), weighted(text), tags(tag), given(tag), numbers(layers.Hashing(3)(tag))]
    return keras.Model([text, tag], outputs)


TEXT_MODEL_INPUTS = [np.array(["the é dog", "a new cat"], object), np.array([["a"], ["q"]], object)]
