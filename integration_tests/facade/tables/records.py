"""TFRecords and the Examples in them."""

import pathlib

import numpy as np
import tensorflow as tf
from helpers import floats, integers, raises


def example(i):
    feature = {
        "id": tf.train.Feature(int64_list=tf.train.Int64List(value=[i - 2**40])),
        "x": tf.train.Feature(float_list=tf.train.FloatList(value=floats(4, seed=i))),
        "raw": tf.train.Feature(bytes_list=tf.train.BytesList(value=[b'\xff"\n\0'])),
        "words": tf.train.Feature(bytes_list=tf.train.BytesList(value=[b"a", "é".encode()][:i])),
        "steps": tf.train.Feature(int64_list=tf.train.Int64List(value=range(2 * i))),
    }
    return tf.train.Example(features=tf.train.Features(feature=feature))


records = [example(i).SerializeToString(deterministic=True) for i in range(3)]
[len(record) for record in records]
[tf.train.Example.FromString(record) == example(1) for record in records]
parsed = tf.train.Example()
[parsed.ParseFromString(records[2]), list(parsed.features.feature["x"].float_list.value)]
{key: x.WhichOneof("kind") for key, x in parsed.features.feature.items()}
[str(parsed.features.feature[key]) for key in ("raw", "steps")]
filled = tf.train.Example()
filled.features.feature["a"].float_list.value.extend([1, 0.25])
[filled.SerializeToString(), str(filled), filled.features.feature["a"].HasField("int64_list")]
raises(lambda: tf.train.Int64List(value=[0.5]))
raises(lambda: tf.train.BytesList(value=[1]))
raises(lambda: tf.train.Example.FromString(b"\x0a\x7f"))

FIXED = {
    "id": tf.io.FixedLenFeature([], tf.int64),
    "x": tf.io.FixedLenFeature([2, 2], tf.float32),
    "raw": tf.io.FixedLenFeature((), tf.string),
    "absent": tf.io.FixedLenFeature([2], tf.float32, [1, 2]),
    "blank": tf.io.FixedLenFeature([], tf.string, default_value=""),
    "steps": tf.io.FixedLenSequenceFeature([2], tf.int64, allow_missing=True, default_value=-1),
}
[tf.io.parse_single_example(records[1], FIXED), tf.io.parse_example(records, FIXED)]
WORDS = {"words": tf.io.VarLenFeature(tf.string)}
words = tf.io.parse_example(records, WORDS)["words"]
[words.values, words.indices, words.dense_shape, tf.sparse.to_dense(words, default_value="-")]
tf.sparse.to_dense(tf.io.parse_single_example(records[2], WORDS)["words"])
raises(lambda: tf.io.parse_example(records, {"x": tf.io.FixedLenFeature([3], tf.float32)}))
raises(lambda: tf.io.parse_example(records, {"x": tf.io.FixedLenFeature([4], tf.int64)}))
raises(lambda: tf.io.parse_example(records, {"y": tf.io.FixedLenFeature([], tf.int64)}))

steps = tf.train.FeatureList(feature=[example(i).features.feature["x"] for i in range(3)])
lists = tf.train.FeatureLists(feature_list={"x": steps})
sequence = tf.train.SequenceExample(context=example(1).features, feature_lists=lists)
X = {"x": tf.io.FixedLenSequenceFeature([4], tf.float32)}
[
    tf.io.parse_single_sequence_example(sequence.SerializeToString(), {"id": FIXED["id"]}, X),
    lists.SerializeToString(),
]

tensors = [
    floats(2, 3),
    integers(0, 2),
    np.array([True]),
    np.array(["a", "é"], object),
    np.arange(3),
]
[tf.io.serialize_tensor(x) for x in tensors]
[
    tf.io.parse_tensor(tf.io.serialize_tensor(x), tf.as_dtype(x.dtype))
    for x in [*tensors, np.float32(2)]
]
raises(lambda: tf.io.parse_tensor(tf.io.serialize_tensor(1), tf.float32))


def written(path, items, options=None):
    with tf.io.TFRecordWriter(path, options) as writer:
        for item in items:
            writer.write(item)
    return path


pathlib.Path(written("plain", [b"", b"abc" * 99])).read_bytes()
dataset = tf.data.TFRecordDataset(written("zip", records, tf.io.TFRecordOptions("GZIP")), "GZIP")
list(dataset.map(lambda record: tf.io.parse_single_example(record, FIXED)))
list(dataset.batch(3).map(lambda x: tf.sparse.to_dense(tf.io.parse_example(x, WORDS)["words"])))
