"""tf.data."""

import pathlib

import numpy as np
import tensorflow as tf
from helpers import floats, integers, raises

Dataset = tf.data.Dataset
x, y = floats(5, 2), integers(5)
pairs, numbers = Dataset.from_tensor_slices((x, y)), Dataset.range(7)
uneven = Dataset.range(1, 6).map(lambda n: tf.fill([n], n))
pixels = Dataset.from_tensor_slices(integers(40, 2, 2, below=256).astype("uint8"))

list(
    tf.data.Dataset.from_tensor_slices({"n": [1, 2], "more": ([[0.5], [1]], ["a", "é"])}, name="a")
)
[list(Dataset.from_tensors((1, [2.0, 3.0]))), list(Dataset.range(9, 2, -3, output_type=tf.int32))]
[isinstance(numbers.batch(2), tf.data.Dataset), isinstance(iter(numbers), tf.data.Iterator)]
[isinstance(numbers.as_numpy_iterator(), tf.data.NumpyIterator), len(numbers)]
[pairs.element_spec, pairs.batch(2).element_spec, pairs.batch(2, drop_remainder=True).element_spec]
[pixels.batch(3).map(lambda x: x[..., 0] / 255).element_spec, uneven.padded_batch(2).element_spec]
[numbers.cardinality().numpy(), tf.data.experimental.cardinality(numbers.batch(2))]
bool(numbers.repeat().cardinality() == tf.data.INFINITE_CARDINALITY)
bool(numbers.filter(lambda n: n > 2).cardinality() == tf.data.UNKNOWN_CARDINALITY)
[tf.data.experimental.INFINITE_CARDINALITY, tf.data.experimental.UNKNOWN_CARDINALITY]
[
    pairs.as_numpy_iterator().next(),
    iter(pairs).get_next(),
    next(iter(pairs.batch(2)))[0].shape.as_list(),
]
[text.decode() for text in Dataset.from_tensor_slices(["é"]).as_numpy_iterator()]
raises(lambda: iter(numbers.take(0)).get_next())

list(pixels.map(lambda x: x / 255, num_parallel_calls=tf.data.AUTOTUNE))
list(pixels.map(lambda x: (tf.cast(x, tf.float32) - [1.0, 2.0], tf.one_hot(x[0, 0] % 3, 3))))
list(pairs.map(lambda x, y: {"x": tf.reshape(x, x.shape.as_list() + [1]), "y": y + 1}).batch(2))
list(pairs.filter(lambda x, y: tf.reduce_sum(x) > 0).prefetch(tf.data.experimental.AUTOTUNE))
[list(numbers.take(tf.constant(4, tf.int64)).skip(1).repeat(2).shard(2, 1).enumerate(5))]
[list(numbers.take_while(lambda n: n < 3).concatenate(numbers).unique())]
[numbers.reduce(np.int64(0), lambda total, n: total + n), pairs.batch(9).get_single_element()]
pairs.reduce((0.0, 0), lambda state, row: (state[0] + row[0][0], state[1] + 1))
list(numbers.scan(np.int64(1), lambda state, n: (state * 2, state + n)))
[list(window) for window in numbers.window(3, shift=2, stride=2)]
list(pairs.window(2, 1, drop_remainder=True).flat_map(lambda a, b: Dataset.zip((a, b)).batch(2)))
list(
    numbers.interleave(lambda n: Dataset.from_tensors(n).repeat(n), cycle_length=3, block_length=2)
)
list(numbers.group_by_window(lambda n: n % 2, lambda key, group: group.batch(3), window_size=3))
[
    list(numbers.batch(3).rebatch(2)),
    list(pairs.batch(2).unbatch()),
    list(Dataset.zip(numbers, pairs)),
]
list(uneven.padded_batch(2, padded_shapes=[6], padding_values=np.int64(-1)))
list(uneven.bucket_by_sequence_length(lambda row: tf.shape(row)[0], [3], [2, 2]))
[[list(row) for row in batch] for batch in uneven.ragged_batch(2)]
[
    sorted(map(int, numbers.shuffle(3, seed=1))),
    list(numbers.cache("numbers")),
    list(numbers.cache()),
]
parsed = tf.data.Dataset.from_tensor_slices(["x", "1", "", "4"]).map(tf.strings.to_number, 2)
list(parsed.ignore_errors().batch(2))
list(parsed.map(lambda n: (n, {"twice": 2 * n})).apply(tf.data.experimental.ignore_errors()))
hints = tf.data.Options()
hints.threading.private_threadpool_size, hints.autotune.enabled = 2, False
hints.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
list(numbers.with_options(hints))
list(numbers.with_options(tf.data.Options()).apply(lambda dataset: dataset.take(2)))
[list(Dataset.counter(2, 3).take(2)), list(tf.data.experimental.Counter().take(2))]
list(Dataset.choose_from_datasets([numbers, numbers.skip(5)], Dataset.range(2).repeat(4)))
list(tf.data.experimental.choose_from_datasets([numbers], Dataset.range(1)))
sorted(map(int, Dataset.sample_from_datasets([numbers, numbers.take(2)], [0.5, 0.5])))
list(tf.data.experimental.sample_from_datasets([numbers, numbers.skip(3)], [0.0, 1.0]))
tf.data.experimental.get_single_element(numbers.skip(6))
odd = numbers.filter(lambda n: n % 2 == 1)
[len(counted := odd.apply(tf.data.experimental.assert_cardinality(3))), list(counted)]
raises(lambda: list(odd.apply(tf.data.experimental.assert_cardinality(2))))
raises(lambda: list(odd.apply(tf.data.experimental.assert_cardinality(4))))


def generate(name, count):
    for i in range(count):
        yield name.decode() * i, [i] * i


signature = tf.TensorSpec((), tf.string), tf.TensorSpec([None], tf.float32)
list(Dataset.from_generator(generate, args=("é", 3), output_signature=signature))
list(Dataset.from_generator(generate, (tf.string, tf.int32), args=["a", 2]))
_ = [pathlib.Path(name).touch() for name in ("b.txt", "a.txt")]
[
    pathlib.Path(name.decode()).name
    for name in Dataset.list_files("*.txt", False).as_numpy_iterator()
]
raises(lambda: Dataset.list_files("*.png"))


@tf.function
def total(dataset):
    result = tf.constant(0, tf.int64)
    for n in dataset:
        result += n
    return result


step, each = tf.function(lambda iterator: next(iterator) * 2), iter(numbers)
[total(numbers), total(numbers.take(3)), step(each), step(each), step(each)]
