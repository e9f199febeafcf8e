"""Beyond Keras's values, which tests/data/test_expected.py checks."""

import jax
import numpy as np
import pandas as pd
import pytest

import keras_lite as keras
from keras_lite import layers
from keras_lite.data import Dataset
from keras_lite.hostdata.text import Text
from keras_lite.layers.encoding.word_table import WordTable

WORDS = ["crème", "brûlée", "naïve"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline, end", [("\n", ""), ("\r\n", "\n"), ("\r", "\n\n")])
def test_vocabulary_files_as_editors_save_them(tmp_path, encoding, newline, end):
    path = tmp_path / "words.txt"
    path.write_text("\n".join(WORDS) + end, encoding, newline=newline)
    assert layers.TextVectorization(vocabulary=path)("naïve crème").tolist() == [4, 2]
    path.write_text("7\n-3" + end, encoding, newline=newline)
    assert layers.IntegerLookup(vocabulary=str(path)).get_vocabulary() == [-1, 7, -3]


@pytest.mark.parametrize(
    "content, message",
    [
        (b"cr\xe8me", "is not utf-8"),
        (b"a\n\nb", "Line 2"),
        (b"a \nb", "Line 1"),
        (b"a\nb\n   \n", "Line 3"),
        (b"a\na", "repeats"),
        (b"", "is empty"),
    ],
)
def test_a_bad_vocabulary_file_is_named(tmp_path, content, message):
    (tmp_path / "words.txt").write_bytes(content)
    with pytest.raises(ValueError, match=message) as error:
        layers.StringLookup(vocabulary=tmp_path / "words.txt")
    assert "words.txt" in str(error.value)


def test_a_saved_config_cannot_open_a_file(tmp_path):
    (tmp_path / "secret").write_text("password")
    config = layers.serialize(layers.StringLookup())
    config["config"]["vocabulary"] = str(tmp_path / "secret")
    assert layers.deserialize(config).get_vocabulary() == ["[UNK]"]


@pytest.mark.parametrize("tokens", [["a", "é"], ["line\nbreak", "cr\r", ""], ["\ufeffa", "\x85"]])
@pytest.mark.parametrize("output_mode", ["int", "tf_idf"])
def test_any_adapted_token_survives_saving(tmp_path, tokens, output_mode):
    layer = (
        layers.StringLookup(vocabulary=["stale"])
        if output_mode == "int"
        else layers.StringLookup(output_mode=output_mode)
    )
    layer.adapt(tokens)
    text = keras.Input((len(tokens),), dtype="string")
    keras.Model(text, layer(text)).save(tmp_path / "m.keras")
    loaded = keras.saving.load_model(tmp_path / "m.keras").layers[1]
    assert loaded.get_vocabulary() == layer.get_vocabulary()
    np.testing.assert_array_equal(loaded([tokens]), layer([tokens]))


def test_adapt_streams_any_source_and_layers_work_on_map_threads():
    texts = [f"w{i % 7} w{i % 3}" for i in range(60)]
    dataset = Dataset.from_tensor_slices(texts)
    sources = [
        pd.Series(texts),
        np.array(texts),
        dataset,
        dataset.enumerate().map(lambda i, t: (t, i)).batch(7),
        iter(texts),
    ]
    layer = layers.TextVectorization()
    layer.adapt(texts)
    expected = layer(texts)
    for source in sources:
        layer.adapt(source)
        np.testing.assert_array_equal(
            np.concatenate(list(dataset.batch(4).map(layer, 4))), expected
        )


def test_the_word_table_equals_splitting_and_a_dict():
    rng = np.random.default_rng(0)
    letters = np.frombuffer(b"aab\0\xff!", "uint8")
    words = list({rng.choice(letters, n).tobytes(): 0 for n in rng.integers(1, 20, 6000)})
    table = {word: i + 2 for i, word in enumerate([*words[::2], b"a ", b"a b", b""])}
    gaps = [b" ", b"\t", b"\n\r", b"\x0b\x0c "]
    texts = [gaps[i % 4].join(words[i * 40 : i * 41 + 40]) + gaps[0] * (i % 2) for i in range(150)]
    for batch in ([], [b""], [b" ", b"a", b""], texts):
        ids, lengths = WordTable(table, 1).look_up(batch)
        assert lengths.tolist() == [len(text.split()) for text in batch]
        assert ids.tolist() == [table.get(word, 1) for text in batch for word in text.split()]


def test_functions_can_standardize_and_split():
    layer = layers.TextVectorization(
        standardize=np.strings.lower, split=lambda texts: [t.split(",") for t in texts]
    )
    layer.adapt(["É,b", "é"])
    assert layer.get_vocabulary(False) == ["é", "b"] and layer(["B,É"]).tolist() == [[3, 2]]


def test_host_layers_run_inside_compiled_code():
    words = layers.TextVectorization(vocabulary=WORDS, output_sequence_length=2)
    numbers = layers.IntegerLookup(vocabulary=[5, 9], output_mode="one_hot")
    texts, ids = np.array([["naïve " + "x" * 300], [""]], object), np.array([9, 1])
    got = jax.jit(lambda t, i: (words(t[:, 0]), numbers(i)))(Text.pack(texts), ids)
    assert got[0].tolist() == [[4, 1], [0, 0]] and got[1].tolist() == numbers(ids).tolist()
    with pytest.raises(ValueError, match="set `output_sequence_length`"):
        jax.jit(layers.TextVectorization(vocabulary=WORDS))(Text.pack(texts))


def test_compiled_code_compares_strings():
    texts = Text.pack(np.array(["é", "é" * 400, ""], object))
    got = jax.jit(lambda t: (t == "é", t != ["é", "", ""], t == t[1]))(texts)
    assert np.array(got).tolist() == [[1, 0, 0], [0, 1, 0], [0, 1, 0]]


def test_compiled_code_follows_a_second_adapt():
    bins, scale = layers.Discretization(num_bins=2), layers.Normalization(axis=None)
    both = keras.ops.jit(lambda x: (bins(x), scale(x)))
    for data, expected in [([0.0, 2], [1, 4]), ([6.0, 8], [0, -2])]:
        bins.adapt(data), scale.adapt(data)
        assert [float(x[0]) for x in both(np.array([5.0]))] == expected


def test_normalization_is_exact_far_from_zero_and_reports_gaps():
    data = 1e9 + np.arange(100.0)[:, None]
    layer = layers.Normalization()
    layer.adapt(Dataset.from_tensor_slices(data).batch(7))
    assert layer.variance[0, 0] == pytest.approx(data.var())
    with pytest.warns(UserWarning, match="NaN or infinity in feature 1"):
        layers.Normalization().adapt([[0.0, np.nan]])


@pytest.mark.parametrize(
    "action, message",
    [
        (lambda: layers.StringLookup(vocabulary=["a"])([1]), "takes text, but got 1"),
        (lambda: layers.StringLookup().adapt(["a", None]), "takes text, but got None"),
        (lambda: layers.IntegerLookup(vocabulary=[1])([np.nan]), "takes integers"),
        (lambda: layers.StringLookup(num_oov_indices=0, vocabulary=["a"])(["z"]), r"know \['z'\]"),
        (lambda: layers.StringLookup(2, vocabulary=["a", "b"]), "raise `max_tokens`"),
        (lambda: layers.TextVectorization(vocabulary=["a", ""]), "mask token"),
        (lambda: layers.StringLookup(vocabulary="absent.txt"), "no vocabulary file"),
        (lambda: layers.StringLookup(None, 1, "b", None, ["a", "b"]), "out of place"),
        (lambda: layers.TextVectorization()(["a"]), "no vocabulary"),
        (lambda: layers.TextVectorization(vocabulary=["a"])([["a", "b"]]), "one string for each"),
        (lambda: layers.TextVectorization().adapt(iter([])), "no data"),
        (lambda: layers.IntegerLookup().adapt(Dataset.range(2).repeat()), "endless"),
        (lambda: layers.CategoryEncoding(3)([3]), "got the id 3"),
        (lambda: layers.MelSpectrogram(8, 2, 9), "`sequence_length` is 9"),
        (lambda: layers.Normalization(-1, [0, 0], 1).build((None, 3)), r"the shape \(3,\)"),
        (lambda: layers.Discretization([2, 1]), "sort them"),
        (lambda: layers.Discretization([1], sparse=True), "is for vectors"),
        (lambda: layers.HashedCrossing(3)([[0.5], [1]]), "Discretization"),
        (lambda: keras.utils.FeatureSpace({"a": "float"})({"a": ["x"]}), "Column 'a' holds text"),
        (lambda: keras.utils.FeatureSpace({"a": "float"})({"b": [1]}), "no column 'a'"),
    ],
)
def test_misuse_is_named(action, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        action()


@pytest.mark.parametrize("constant", [0, 0.1, 1234.567])
def test_normalization_only_shifts_a_constant_feature(constant):
    layer = layers.Normalization()
    layer.adapt(np.float32([[constant, 1], [constant, 3]] * 501))
    np.testing.assert_allclose(layer(np.float32([[constant + 1, 3]])), [[1, 1]], rtol=1e-3)


@pytest.mark.parametrize("mode", ["one_hot", "multi_hot", "count"])
def test_sparse_vectors_hold_what_dense_ones_do(mode):
    ids = np.array([[4, -1, 4], [0, 2, 0]])
    dense, sparse = (layers.CategoryEncoding(5, mode, flag)(ids) for flag in (False, True))
    assert sparse.nse == ids.size
    np.testing.assert_array_equal(sparse.todense(), dense)


def test_sparse_bins_feed_a_dense_layer():
    bins = layers.Discretization([10, 20], output_mode="one_hot", sparse=True)
    model = keras.Sequential([keras.Input((1,)), bins, layers.Dense(2)])
    outputs = model.predict(np.array([[25.0], [3.0]]), verbose=0)
    np.testing.assert_allclose(outputs, model.get_weights()[0][[2, 0]])
    assert (bins.output_dtype, layers.Discretization([1]).output_dtype) == ("float32", "int32")


def test_a_feature_space_that_was_not_adapted_raises_a_value_error():
    with pytest.raises(ValueError, match="call `adapt`"):
        keras.utils.FeatureSpace({"city": "string_categorical"})({"city": ["Oslo"]})


def test_learned_idf_weights_can_be_read():
    layer = layers.IntegerLookup(output_mode="tf_idf")
    layer.adapt([[7, 8], [7, 7]])
    np.testing.assert_allclose(layer.idf_weights[1:], np.log1p([2 / 3, 1]), rtol=1e-6)


def test_a_stored_vocabulary_may_end_its_last_line(tmp_path):
    (tmp_path / "vocabulary.txt").write_text("-1\n404\n")
    layer = layers.IntegerLookup()
    layer.load_assets(tmp_path)
    assert layer.get_vocabulary() == [-1, 404]


def test_adapt_takes_a_list_of_batches_with_targets():
    layer = layers.Normalization()
    layer.adapt([(np.full((2, 1), value), np.zeros(2)) for value in (1.0, 5.0)])
    assert (layer.mean.item(), layer.variance.item()) == (3, 4)


@pytest.mark.parametrize("old, new", [("binary", "multi_hot"), ("tf-idf", "tf_idf")])
@pytest.mark.parametrize("kind", [layers.StringLookup, layers.TextVectorization])
def test_the_older_names_of_modes(kind, old, new):
    one, other = kind(output_mode=old), kind(output_mode=new)
    one.adapt(WORDS), other.adapt(WORDS)
    np.testing.assert_array_equal(one([["naïve"], ["x"]]), other([["naïve"], ["x"]]))
    assert one.get_config()["output_mode"] == new
    assert layers.CategoryEncoding(3, "binary")(np.array([[2, 2]])).tolist() == [[0, 0, 1]]
