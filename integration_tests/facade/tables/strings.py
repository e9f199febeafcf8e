"""tf.strings and tf.lookup."""

import pathlib
import re
import string

import numpy as np
import tensorflow as tf
from helpers import raises

texts = tf.constant([[" The Café,<br />É 42! ", "a_b\n"], ["", "x  y|z"]])
[
    tf.strings.lower(texts),
    tf.strings.upper(texts),
    tf.strings.lower("É", "utf-8"),
    tf.strings.upper(b"\xffa"),
]
[tf.strings.strip(texts), tf.strings.length(texts), tf.strings.length("é", unit="UTF8_CHAR")]
[
    tf.strings.substr("héllo", [0, 2, -2], [2, 9, 1]),
    tf.strings.substr("héllo", 1, 2, unit="UTF8_CHAR"),
]
raises(lambda: tf.strings.substr("ab", 3, 1))
PATTERNS = [
    f"[{re.escape(string.punctuation)}]", f"[{string.punctuation}]", "[[:punct:][:digit:]]",
    "<br />", r"\w+", r"\s*", ".*", "$", r"\p{L}+", r"[^\pL\d]", r"\PN", "(?i)the|A",
    r"\x{e9}", r"\Q|z\E", "[^ a-z.?!,¿]",
]  # fmt: skip
[tf.strings.regex_replace(texts, pattern, "#") for pattern in PATTERNS]
[tf.strings.regex_replace(texts, "([a-z])(_)?", r"\\\2\0", on) for on in (True, False)]
raises(lambda: tf.strings.regex_replace(texts, "(", ""))
[tf.strings.regex_full_match(texts, ".*y.*"), tf.strings.regex_full_match("é", ".")]
[tf.strings.join(["<", texts, ">"], separator=" "), tf.strings.join(["a", b"b"])]
[tf.strings.reduce_join(texts, axis, separator="+") for axis in (None, 0, -1, [0, 1], [1, 0])]
tf.strings.reduce_join(texts, 1, keepdims=True)
[
    tf.strings.split(" a  b\tc "),
    tf.strings.split("a//b/", "/"),
    tf.strings.split("a b c", maxsplit=1),
]
rows = tf.strings.split(["a b c", "d e"])
[
    rows.to_list(),
    rows.to_tensor(),
    rows.to_tensor("-", shape=[3, 2]),
    rows[1],
    rows[:, -1:].to_tensor(),
]
[tf.strings.upper(rows).to_list(), tf.strings.length(rows).to_tensor()]
tf.strings.to_number(tf.strings.split(["1,2.5", "3"], ","), tf.float32).to_tensor()
tf.strings.reduce_join(rows, axis=-1, separator="_")
[tf.strings.bytes_split("aé"), tf.strings.unicode_split("aé猫", "UTF-8")]
tf.strings.unicode_split(["ab", "é"], input_encoding="UTF-8").to_list()
[tf.strings.unicode_decode(b"a\xff\xc3\xa9", "UTF-8", errors) for errors in ("replace", "ignore")]
tf.strings.unicode_decode(b"a\xff", "UTF-8", replacement_char=63)
[
    tf.strings.unicode_encode([97, 233], "UTF-8"),
    tf.strings.unicode_encode([[97], [233]], "UTF-16-BE"),
]
tf.strings.unicode_encode(tf.strings.unicode_decode(["ab", "é"], "UTF-8"), "UTF-8")
[tf.strings.to_number(["1.5", " -2e3"]), tf.strings.to_number("007", tf.int64)]
raises(lambda: tf.strings.to_number("1.5", tf.int32))
raises(lambda: tf.strings.to_number("1_0"))
[
    tf.strings.as_string([1, -20]),
    tf.as_string(0.5),
    tf.as_string([True]),
    tf.as_string(7, width=3, fill="0"),
]
[
    tf.as_string(1234.5678, 2),
    tf.as_string(1234.5, scientific=True),
    tf.as_string(0.5, shortest=True),
]
[
    tf.strings.format("{} and {}", (tf.range(9), tf.constant(0.5))),
    tf.strings.format("<{}>", tf.constant(2)),
]
tf.strings.to_hash_bucket_fast(texts, 1000)
[
    tf.constant("b") == ["a", "b"],
    tf.constant([b"a", b"b"]) == "a",
    tf.constant(b"a") != np.array(["a"]),
]

pairs = tf.lookup.KeyValueTensorInitializer(["a", "é"], tf.range(2, dtype=tf.int64))
table = tf.lookup.StaticHashTable(pairs, default_value=-1)
[table.lookup(tf.constant([["é", "z"]])), table[tf.constant(b"a")], table.size(), table.value_dtype]
vocabulary = tf.lookup.StaticVocabularyTable(pairs, num_oov_buckets=50)
[vocabulary.lookup(tf.constant(["é", "z", "other"])), vocabulary.size()]
names = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([3], ["three"]), "?")
[names.lookup(tf.constant([3, 4])), names.lookup(tf.constant(3)), names.export()]
raises(lambda: names.lookup(tf.constant("3")))
_ = pathlib.Path("words.txt").write_text("a\t5\nb\t6\n")
LINE = tf.lookup.TextFileIndex.LINE_NUMBER
lines = tf.lookup.TextFileInitializer("words.txt", tf.int64, 1, tf.int64, LINE)
tf.lookup.StaticHashTable(lines, -1).lookup(tf.constant([6, 7], tf.int64))


def standardize(text):
    return tf.strings.regex_replace(tf.strings.lower(text), "<br />|[[:punct:]]", " ")


vectorize = tf.keras.layers.TextVectorization(standardize=standardize, split=tf.strings.split)
vectorize.set_vocabulary(["the", "42", "b"])
vectorize(texts[0])


class Scores(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.ids = tf.keras.layers.StringLookup(vocabulary=["other"])

    def call(self, words):
        words = tf.strings.strip(tf.strings.lower(tf.squeeze(words, axis=1)))
        words = tf.strings.regex_replace(tf.strings.join([words, words], "-"), "-.*", "")
        ids = table.lookup(words) + 10 * self.ids(words)
        return ids, tf.strings.length(words), tf.equal(words, "a")


Scores().predict(tf.constant([[" A"], ["é"], ["other"]]), verbose=0)
