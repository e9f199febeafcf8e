"""`tf.nn`, and what can be compared of `tf.random`."""

import numpy as np
import tensorflow as tf
from helpers import close, eager, floats, integers, raises

EVERYWHERE, TOLERANCE = True, 1e-4
nn, random = tf.nn, tf.random
x, y, ids = floats(3, 4), floats(3, 4, low=0, high=1), integers(3, below=4)
images, kernel = floats(2, 6, 7, 4), floats(3, 2, 4, 2)

nn.relu(x), nn.relu6(x * 5), nn.elu(x), nn.selu(x), nn.leaky_relu(x), nn.leaky_relu(x, alpha=0.1)
nn.gelu(x), nn.gelu(x, approximate=True), nn.silu(x), nn.swish(x, 2.0), nn.relu([-1, 2])
nn.bias_add(images, x[0]), nn.moments(images, [0, 1]), nn.moments(x, axes=1, keepdims=True)
nn.batch_normalization(x, x[0], y[0], None, y[1], 1e-3), nn.lrn(images, 1, 2.0, 0.5, 0.75)
nn.embedding_lookup(x, [[0, 2]]), nn.embedding_lookup(x, [1], max_norm=1.0), nn.l2_loss(x)
nn.sigmoid_cross_entropy_with_logits(labels=y, logits=x * 50)
nn.weighted_cross_entropy_with_logits(y, x, 3.0), nn.softmax_cross_entropy_with_logits(y, x)
nn.sparse_softmax_cross_entropy_with_logits(labels=ids, logits=x)
raises(lambda: nn.sparse_softmax_cross_entropy_with_logits([4, 0, 0], x))
nn.compute_average_loss(x), nn.compute_average_loss(x[0], y[0], global_batch_size=8)
nn.scale_regularization_loss(x)
nn.conv2d(images, kernel, 1, "SAME"), nn.conv2d(images, kernel, [1, 2, 1, 1], "VALID")
nn.conv2d(images, kernel, 1, [[0, 0], [1, 2], [0, 1], [0, 0]], dilations=2)
nn.convolution(images, kernel), nn.conv1d(images[0], kernel[0], stride=2, padding="SAME")
nn.conv3d(images[None], kernel[None], [1] * 5, "SAME")
nn.depthwise_conv2d(images, kernel, [1, 2, 2, 1], "SAME")
nn.separable_conv2d(images, kernel, floats(1, 1, 8, 3), [1] * 4, "VALID")
nn.conv2d_transpose(images[..., :2], kernel, [2, 12, 13, 4], 2)
nn.conv1d_transpose(images[0, ..., :2], kernel[0], [6, 8, 4], 1, "VALID")
nn.max_pool(images, 2, 2, "SAME"), nn.max_pool2d(images, [1, 3, 2, 1], [1, 1, 2, 1], "VALID")
nn.max_pool(images, (1, 1, 1, 2), (1, 1, 1, 2), "VALID"), nn.max_pool1d(images[0], 2, 1, "SAME")
nn.avg_pool(images, 3, 2, "SAME"), nn.avg_pool2d(images, ksize=2, strides=1, padding="VALID")
nn.pool(images, (2, 3), "MAX"), nn.pool(images, (2, 2), "AVG", (2, 2), "SAME")
nn.depth_to_space(images, 2), nn.space_to_depth(images[:, :, :6], 3)
nn.ctc_loss([[1, 2], [3, 0]], images[..., 0, :], [2, 1], [6, 5], False)
nn.ctc_loss([[1, 2], [0, 0]], images[..., 0, :], [2, 1], [6, 5], False, blank_index=-1)


def spread(samples):
    """The dtype, shape and distribution, since the numbers themselves differ."""
    values = np.asarray(samples)
    return close([values.dtype.name, values.shape, np.quantile(values, [0.1, 0.4, 0.9], 0)], 0.1)


many, pair = [20000], [1, 2]
random.set_seed(0)
eager(spread(random.uniform(many)))
eager(spread(random.uniform(many + [2], [0, 1], [1.0, 3.0], tf.float64)))
eager(spread(random.uniform(many, -1, 2, tf.int32)))
eager(spread(random.uniform(many, maxval=3, dtype=tf.int64)))
raises(lambda: random.uniform([1], dtype=tf.int32))
eager(spread(random.normal(many, 1, 0.5)))
eager(spread(random.truncated_normal(many, stddev=2.0)))
eager(spread(random.gamma(many, [1.0, 2.0], 4.0)))
eager(spread(random.poisson(many, 1.5)))
eager(spread(random.categorical(np.log([[0.25, 0.25, 0.5]]), 20000)[0]))
eager(spread(nn.dropout(tf.ones(many), 0.2)))
eager(spread(random.stateless_uniform(many, pair, 1, 2)))
eager(spread(random.stateless_normal(many, seed=pair)))
eager(spread(random.Generator.from_seed(1).normal(many)))
eager(spread(random.Generator.from_non_deterministic_state().uniform(many)))
eager(spread(random.get_global_generator().uniform(many)))
tf.sort(random.shuffle(tf.range(5))), tf.shape(random.split(pair, 3)), random.normal([]).shape
random.stateless_normal([2], pair) == random.stateless_normal([2], pair)
random.normal([2], seed=1) == random.normal([2], seed=2), random.normal([2]) == random.normal([2])

table, few = floats(9, 4), np.array([[1, 5], [0, 2], [7, 8]])
given = np.array([2, 3, 8]), floats(3, 2, low=0.1, high=1), floats(3, low=0.1, high=1)
nn.nce_loss(table, table[:, 0], few, x, 3, 9, 2, given)
nn.nce_loss(table, table[:, 0], few, x, 3, 9, 2, given, remove_accidental_hits=True)
nn.sampled_softmax_loss(table, table[:, 0], few, x, 3, 9, 2, given)
nn.sampled_softmax_loss(table, table[:, 0], few[:, :1], x, 3, 9, seed=1).shape
tf.sort(random.log_uniform_candidate_sampler(few, 2, 9, True, 9).sampled_candidates)
random.log_uniform_candidate_sampler(few, 2, 5, False, 50).true_expected_count
close(
    tf.reduce_mean(
        tf.cast(random.log_uniform_candidate_sampler(few, 2, 9000, False, 9)[0], "float32")
    ),
    0.06,
)
raises(lambda: random.log_uniform_candidate_sampler(few, 2, 10, True, 9))
