"""`tf.function`, branches, loops and calls of Python."""

import numpy as np
import tensorflow as tf
from helpers import floats, raises

x, count, traces = tf.constant(floats(4, 3)), tf.Variable(0), []


def both(function, *args):
    return function(*args), tf.function(function)(*args)


@tf.function
def counted(x, scale=2, training=False):
    traces.append(tf.inside_function() and not tf.executing_eagerly())
    count.assign_add(1)
    return {"y": x * scale, "mode": training, "none": None}


counted(x), counted(x), counted(x.numpy()), counted(x, training=True), count
traces[0], tf.executing_eagerly(), counted.python_function(x), counted.__name__
tf.function(lambda x: x + 1)(np.ones(2)), tf.function(lambda n: tf.zeros(n))(2)
[counted(x, n)["y"] for n in range(6)], tf.function(lambda: 1.5, jit_compile=True)()


@tf.function(input_signature=[tf.TensorSpec([None], tf.float32)])
def declared(x):
    return x * 2


declared([1, 2]), declared(tf.ones(3))
raises(lambda: declared(x))


@tf.function
def branching(x):
    while tf.reduce_sum(tf.abs(x)) > 1:
        x = x / 2
    if x[0, 0] > 0:
        return x
    return -x


@tf.function
def looping(x, steps):
    total = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
    for i in tf.range(steps):
        total = total.write(i, x[i] * tf.cast(i, tf.float32))
    for row in x:
        count.assign_add(tf.cast(row[0] > 0, tf.int32))
    return total.stack(), total.size(), total.read(1)


class Lazy(tf.Module):
    offset = None

    @tf.function
    def __call__(self, x):
        if self.offset is None:
            self.offset = tf.Variable(tf.ones(3))
        with tf.init_scope():
            scale = float(tf.reduce_sum(tf.ones(2)))
        return x * scale + self.offset


@tf.function
def over_data(dataset):
    total = 0.0
    for row in dataset:
        total += tf.reduce_sum(row)
    return total


branching(x), branching(-x), looping(x, 3), looping(x, tf.constant(2)), count, Lazy()(x)
over_data(tf.data.Dataset.from_tensor_slices(x))
both(lambda x: tf.cond(x[0, 0] > 0, lambda: x, lambda: tf.zeros_like(x)), x)
both(lambda x: tf.case([(x[0, 0] > 9, lambda: x), (x[0, 0] < 9, lambda: -x)], lambda: x * 0), x)
both(lambda i: tf.switch_case(i, [lambda: x, lambda: x + 1], lambda: x + 2), tf.constant(1))
both(lambda x: tf.while_loop(lambda y: tf.reduce_max(y) < 9, lambda y: [y * 2], [x]), x)
both(lambda x: tf.while_loop(lambda y: True, lambda y: [y * 2], [x], maximum_iterations=3), x)
both(lambda x: tf.map_fn(lambda r: r[0] + r[1], (x, x), fn_output_signature=tf.float32), x)
both(lambda x: [tf.map_fn(tf.reduce_sum, x), tf.vectorized_map(lambda r: r * r[0], x)], x)
both(lambda x: [tf.scan(tf.add, x), tf.scan(tf.maximum, x, tf.zeros(3), reverse=True)], x)
both(lambda x: [tf.foldl(tf.subtract, x), tf.foldr(tf.subtract, x, tf.ones(3))], x)
both(lambda x: tf.py_function(lambda t: t.numpy().sum(0), [x], tf.float32), x)
both(lambda x: tf.numpy_function(lambda a: (a + 1, a > 0), [x], [tf.float32, tf.bool]), x)
rows = tf.TensorArray(tf.float32, 4, clear_after_read=False).unstack(x)
rows.gather([2, 0]), rows.concat()


class Scaler(tf.Module):
    @tf.function(input_signature=[tf.TensorSpec([None]), tf.TensorSpec([], tf.int64)])
    def __call__(self, values, count=2):
        return values, count


Scaler()([1, 2]), Scaler()([1, 2], 3), Scaler()(count=4, values=[1])
tf.function(lambda a, b=3: a * b, [tf.TensorSpec([])])(2)
