"""What programs do with tensors, Variables and modules."""

import copy

import numpy as np
import tensorflow as tf
from helpers import floats, integers, raises

a = floats(3, 2)
x, ids = tf.constant(a), tf.constant(integers(3, 2))

x - [3.0, 4.0], [1, 2] * x, x * np.ones(2), np.ones(2, "float32") + x, x @ [[1.0], [2.0]]
x > [0, 1], ids == [1, 2], ids + [1, 2], ids // 2, ids % 2, ids**2, -x, abs(x), 2**x
tf.cast(ids, tf.uint8) / 255, tf.cast(ids, tf.int64) / 2, tf.cast(x, tf.float64) * 0.1
tf.argmax(x) + 1, tf.argmax(x) == tf.argmax(x), tf.cast(ids, tf.int64) * 2**40
(x > 0) & (ids > 1), ~(x > 0), x[0], x[::-1, tf.newaxis], x[x > 0], x[ids[0, 0] % 3], x[:, -1]
[type(f(x)).__name__ for f in (np.squeeze, np.max, np.argmax)], np.stack([x, x]), np.shape(x)
x.get_shape(), x.get_shape().as_list(), x.shape.as_list(), x.shape.rank, x.shape[1:].as_list()
x.shape == [3, 2], x.shape == (3, 2), x.shape.num_elements(), x.shape[:1] + [4], x.ndim, len(x)
x.set_shape([None, 2]), x.dtype.name, x.dtype.is_floating, ids.dtype.max, x.dtype.as_numpy_dtype(1)
tf.zeros(1, 1), [tf.as_dtype(number) for number in range(1, 11)]
raises(lambda: x.set_shape([2, None]))
x.numpy(), x[0, 0].numpy(), float(x[0, 0]), int(ids[0, 0]), bool(x[0, 0] > 0), list(x), np.mean(x)
f"{x[0, 0]:.2f}", f"{ids[0, 0]}", "%.2f" % x[0, 0], [0, 1, 2, 3, 4][ids[0, 0]]  # noqa: UP031
list(range(tf.shape(x)[0])), tf.shape(x)[0] * 2, tf.shape(x)[1:], tf.shape(x)[0] / 2
tf.zeros((tf.shape(x)[0], 2)), tf.cast(tf.shape(x)[0], tf.float32) * x, x[: tf.shape(x)[0] // 2]
{x.ref(): 1}[x.ref()], x.ref().deref(), copy.deepcopy(x)
tf.constant("a").numpy().decode(), tf.constant(["a", "b"]) == "a", tf.constant("a").dtype
tf.constant(["a"]).dtype == tf.string, tf.constant("a") + "b"

v = tf.Variable(a, name="v")
v, v + 1, v * v, v @ a.T, v[0], v.shape, v.numpy(), v.read_value(), v.trainable
v.dtype == tf.float32, v.dtype.name, v.shape.as_list(), tf.reduce_sum(v), v - [1.0, 2.0]
tf.Variable(1), tf.Variable([1.0]), tf.Variable(0, dtype=tf.int64), tf.Variable(np.ones(1))
tf.Variable(lambda: tf.ones(2), trainable=False).trainable, f"{tf.Variable(0.5).numpy():.1f}"
tf.identity(v.assign(2 * v)), tf.identity(v.assign_add(a)), v.assign_sub(a).numpy()
tf.identity(v[0, 1].assign(42)), tf.identity(v[:, 0].assign([0.0, 1, 2]))
tf.identity(v.scatter_nd_update([[0, 0]], [9.0])), tf.identity(v.scatter_nd_add([[1]], [[1.0, 1]]))
raises(lambda: v.assign([1.0]))
isinstance(v, tf.Variable), int(tf.Variable(3)), bool(tf.Variable(False))
tf.Variable(1.0, aggregation=tf.VariableAggregation.MEAN)
tf.Variable(1.0, synchronization=tf.VariableSynchronization.ON_READ).trainable
tf.zeros_initializer()((2,)), tf.ones_initializer()(shape=[1], dtype=tf.int32)
tf.constant_initializer(2.0)((2,)), tf.constant_initializer([1.0, 2, 3, 4])((2, 2))
tf.random_normal_initializer(1.0, 0.0)((2,)), tf.random_uniform_initializer(1.0, 1.0)((2,))

layer = tf.keras.layers.Dense(2, kernel_initializer="ones")
outputs = layer(x)
outputs.shape.as_list(), layer.kernel.shape.as_list(), tf.matmul(x, layer.kernel), outputs - [1, 2]
tf.keras.Input((3,), dtype=tf.int32).dtype == tf.int32


class Inner(tf.Module):
    def __init__(self, value):
        super().__init__()
        self.w, self.fixed = tf.Variable(value), tf.Variable(-value, trainable=False)


class Outer(tf.Module):
    def __init__(self):
        super().__init__(name="outer")
        self.parts, self.z, self.by_name = [Inner(1.0), Inner(2.0)], v, {"a": Inner(3.0)}


module = Outer()
module.name, module.parts[0].name, len(module.submodules)
module.variables, module.trainable_variables, module.non_trainable_variables

nest = {"b": [1, (2, 3)], "a": 4}
tf.nest.flatten(nest), tf.nest.map_structure(lambda n: n + 1, nest), tf.nest.is_nested(nest)
tf.nest.pack_sequence_as(nest, [5, 6, 7, 8]), tf.nest.assert_same_structure(nest, nest)


class Scoped(tf.Module):
    @tf.Module.with_name_scope
    def __call__(self, x, by=1.0):
        return x * tf.Variable(by)


Scoped()(x, by=3.0)


@tf.function
def masks_in_compiled_code(ids):
    vectors = embedding(ids)
    before = vectors._keras_mask
    vectors._keras_mask = ~before
    flipped = tf.keras.layers.ReLU()(vectors)._keras_mask
    del vectors._keras_mask
    return before, flipped, hasattr(vectors, "_keras_mask")


embedding = tf.keras.layers.Embedding(3, 2, mask_zero=True)
masks_in_compiled_code(tf.constant([[2, 0]]))
