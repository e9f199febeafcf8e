"""Making tensors, and moving their entries about."""

import numpy as np
import tensorflow as tf
from helpers import eager, floats, integers, raises

EVERYWHERE = True
x, y, cube, ids = floats(3, 4), floats(3, 4, seed=1), floats(2, 3, 4), integers(2, 3, below=3)

tf.constant(1), tf.constant(1.5), tf.constant([True]), tf.constant([[1, 2.0]]), tf.constant(2**40)
tf.constant(np.arange(3)), tf.constant(np.ones(2)), tf.constant([]), tf.constant(1 + 2j)
tf.constant([1, 2], tf.float16), tf.constant(7, shape=(2, 2)), tf.constant([1, 2], shape=[2, 1])
tf.constant("é"), tf.constant([["a"], ["b"]]), tf.constant(b"\xff")
tf.convert_to_tensor([tf.constant(1.0), 2]), tf.convert_to_tensor([1], dtype_hint=tf.float32)
tf.convert_to_tensor([x, y]), tf.convert_to_tensor(np.ones(2), tf.float32)
raises(lambda: tf.constant(1.5, tf.int32))
raises(lambda: tf.constant([[1], [2, 3]]))
raises(lambda: tf.convert_to_tensor(None))
tf.zeros((2, 3)), tf.zeros(2, tf.int64), tf.zeros([]), tf.ones([2], tf.bool), tf.ones(tf.shape(x))
tf.zeros_like(ids), tf.ones_like(x, dtype=tf.uint8), tf.fill([2, 1], 3), tf.fill((2,), 0.5)
tf.eye(2), tf.eye(2, 3, [2], tf.int32)
tf.range(4), tf.range(1, 7, 2), tf.range(0, 1, 0.25), tf.range(3, dtype=tf.float32)
tf.range(start=5, limit=0, delta=-2), tf.range(tf.shape(x)[1]), tf.range(3.0)
tf.linspace(0.0, 1.0, 4), tf.linspace(0, 1, 3), tf.linspace(x[0], y[0], 3, axis=1)
tf.one_hot([0, 2, -1, 3], 3), tf.one_hot(ids, 3, 5, 1, axis=1), tf.one_hot(1, 2, dtype=tf.int64)
tf.sequence_mask([1, 3], 4), tf.sequence_mask([1, 2], dtype=tf.float32)
tf.shape(cube), tf.shape(x, tf.int64), tf.size(cube), tf.rank(cube), tf.shape(1)
tf.ensure_shape(x, [None, 4]), tf.identity(x), tf.stop_gradient(x)
raises(lambda: tf.ensure_shape(x, [None, 5]))
eager([tf.get_static_value(tf.constant([1])), tf.is_tensor(tf.ones(1)), tf.is_tensor(x)])
isinstance(tf.ones(1), tf.Tensor), isinstance(x, tf.Tensor), tf.TensorShape([2, None]).as_list()
tf.TensorSpec((None, 2), tf.int32), tf.TensorSpec([3])

tf.reshape(cube, (-1, 4)), tf.reshape(x, [tf.shape(x)[1], -1]), tf.reshape([7], [])
raises(lambda: tf.reshape(x, [5]))
tf.expand_dims(x, -1), tf.expand_dims(ids, axis=0), tf.constant(x)[..., tf.newaxis]
tf.squeeze(x[None, :, None]), tf.squeeze(x[None, :, None], [0]), tf.squeeze(x[:1], 0)
tf.transpose(cube), tf.transpose(cube, perm=[0, 2, 1])
tf.concat([x, y], 1), tf.concat([[1], tf.shape(x)], axis=0), tf.concat([["a"], ["b"]], 0)
tf.stack([x, y], -1), tf.stack([1, tf.shape(x)[0]]), tf.unstack(cube, axis=1)
tf.split(x, 2, 1), tf.split(x, [1, -1, 1], axis=-1)
raises(lambda: tf.split(x, 2))
tf.tile(x, [tf.math.ceil(1.5), 1]), tf.reshape(x, [tf.constant(3.0), -1]), tf.ones([tf.sqrt(4.0)])
tf.tile(x, [2, 1]), tf.repeat(x, 2), tf.repeat(x, [1, 0, 2], axis=0), tf.repeat(3, 2)
tf.broadcast_to(x[0], [2, 4]), tf.reverse(x, [1]), tf.roll(x, 1, 1), tf.roll(x, [1, -1], [0, 1])
tf.pad(x, [[1, 0], [0, 2]]), tf.pad(x, [[1, 1], [0, 0]], constant_values=3)
tf.pad(x, [[1, 1], [2, 2]], "REFLECT"), tf.pad(x, [[1, 1], [2, 2]], mode="symmetric")
tf.slice(cube, [0, 1, 1], [-1, 2, 2]), tf.meshgrid([1, 2], [3, 4, 5])
tf.reverse_sequence(cube, [2, 4], 2), tf.unravel_index([5, 2], [2, 3])
tf.dynamic_stitch([[0, 2], [1, 2, 4]], [x[:2], y])[:3]
tf.meshgrid(x[0], y[1], indexing="ij"), tf.bitcast(x, tf.int32)

tf.gather(x, [2, 0]), tf.gather(x, ids, axis=1), tf.gather(x, 1), tf.gather(["a", "b"], [1])
tf.gather(cube, ids, batch_dims=1), tf.gather(cube, ids, axis=2, batch_dims=1)
raises(lambda: tf.gather(x, [3]))
tf.gather_nd(cube, [[0, 1], [1, 2]]), tf.gather_nd(cube, [[1], [2]], batch_dims=1)
tf.scatter_nd([[0], [2], [0]], [1.0, 2, 3], [4])
tf.tensor_scatter_nd_update(x, [[0, 1]], [9]), tf.tensor_scatter_nd_add(x, [[0]], y[:1])
tf.tensor_scatter_nd_sub(x, [[0]], y[:1]), tf.tensor_scatter_nd_max(x, [[0]], y[:1])
tf.tensor_scatter_nd_min(x, [[0]], y[:1])
tf.where(x > 0, x, 0), tf.where(x > 0, 1, -1), tf.where(x > 0, 1.0, y)
eager([tf.where(x > 0), tf.boolean_mask(x, x > 0), tf.boolean_mask(x, x[0] > 0, axis=1)])
eager([tf.dynamic_partition(x, [1, 0, 1], 2), tf.unique([3, 1, 3]), tf.unique(["b", "a", "b"])])
eager(tf.unique_with_counts(ids[0]))
tf.sort(x), tf.sort(x, 0, "DESCENDING"), tf.argsort(x), tf.argsort(ids, direction="DESCENDING")
tf.searchsorted([1.0, 2, 3], [2.0, 9]), tf.searchsorted([[1, 2, 2]], [[2]], side="right")
tf.clip_by_value(x, -1, 1), tf.clip_by_norm(x, 2), tf.clip_by_norm(x, 2.0, axes=[1])
tf.clip_by_global_norm([x, None, y], 1.0), tf.histogram_fixed_width(x, [-1.0, 1.0], 4)

tf.cast(x * 3, tf.int32), tf.cast(ids, "float32"), tf.cast(x, tf.bool), tf.cast(True, tf.float64)
tf.cast(x, tf.bfloat16), tf.cast(x, tf.float16), tf.cast(ids, tf.int64), tf.cast(3, np.uint8)
tf.saturate_cast(x * 300, tf.uint8), tf.saturate_cast(ids - 2, tf.uint8), tf.complex(x, y)
raises(lambda: tf.cast("1", tf.float32))
tf.int8, tf.int16, tf.uint16, tf.uint32, tf.uint64, tf.half, tf.double, tf.string
tf.complex64, tf.complex128, tf.as_dtype("float32"), tf.dtypes.as_dtype(np.int64)
tf.uint8.max, tf.float32.min, tf.float32.is_floating, tf.int64.size, tf.bool.is_integer
tf.ones(1).dtype == tf.float32, tf.ones(1).dtype != tf.int32, isinstance(tf.int32, tf.DType)
