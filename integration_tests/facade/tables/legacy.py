"""What `tensorflow.keras` has beyond `keras`."""

import numpy as np
import tensorflow as tf
import tensorflow.keras.backend as K
from helpers import close, eager, floats, integers
from tensorflow.keras import layers, losses, metrics

TOLERANCE = 1e-4
x, y, p = (
    tf.constant(a) for a in (floats(3, 4), floats(3, 4, seed=1), floats(3, 4, low=0, high=1))
)
cube, images = tf.constant(floats(3, 4, 4)), tf.constant(floats(2, 4, 4, 4))
ids, kernel = tf.constant(integers(3, below=4)), tf.constant(floats(2, 2, 4, 1))

K.sqrt(x), K.pow(p, 2), K.clip(x, 0, 1), K.clip(x, None, 0.5), K.argmax(x), K.argmin(x)
K.abs(x), K.round(x), K.cumsum(x), K.l2_normalize(x, -1), K.cast(x, "int32"), K.shape(x)
K.sum(x), K.prod(x, 1), K.max(x, axis=0, keepdims=True), K.min(x), K.all(x), K.any(x > 1, 1)
K.mean(x > 0), K.mean(x, [0]), K.std(x, 1), K.var(x)
K.dot(x, K.transpose(y)), K.dot(cube, cube), K.batch_dot(x, y), K.batch_dot(cube, x)
K.batch_dot(cube, cube), K.batch_dot(cube, cube, axes=2), K.batch_dot(x, cube, (1, 2))
K.switch(x[0, 0] > 0, x, lambda: y), K.switch(x > 0, x, y), K.map_fn(K.sum, x)
K.stop_gradient(x), K.int_shape(x), K.int_shape(tf.keras.Input((2,))), K.ndim(x), K.dtype(ids)
K.count_params(x), K.reshape(x, (-1, 2)), K.flatten(x), K.batch_flatten(cube), K.expand_dims(x)
K.squeeze(x[:1], 0), K.permute_dimensions(cube, (1, 0, 2)), K.reverse(x, 1), K.concatenate([x, y])
K.stack([x, y]), K.tile(ids, 2), K.repeat(x, 2), K.repeat_elements(x, 2, 1), K.gather(x, ids % 3)
K.is_sparse(x), K.to_dense(x), K.constant([1]), K.cast_to_floatx(ids), K.cast_to_floatx([1])
K.arange(3), K.arange(1, 5, 2, "float32"), K.one_hot(ids, 4), K.zeros(2), K.ones((1,)), K.eye(2)
K.random_normal((2,), 1.0, 0.0), K.random_uniform((2,), 3.0, 3.0), K.random_bernoulli((2,), 1.0)
K.truncated_normal((2,), 1.0, 0.0), K.random_normal_variable((2,), 1.0, 0.0)
K.random_uniform_variable((2,), 1.0, 1.0), K.dropout(x, 0.0)
v = K.variable([1, 2])
K.eval(v), K.set_value(v, [3, 4]), K.get_value(v), K.get_value(2), K.eval(K.update(v, v * 2))
K.batch_set_value([(v, [0, 1])]), K.batch_get_value([v]), K.eval(K.update_add(v, [1.0, 1]))
K.eval(K.update_sub(v, [2.0, 2])), K.eval(K.moving_average_update(v, x[0, :2], 0.9))

K.softplus(x), K.softsign(x), K.zeros_like(ids), K.ones_like(x, "int32")
K.relu(x, 0.1, 1.0, 0.5), K.elu(x, 0.5), K.hard_sigmoid(x), K.softmax(x), K.in_top_k(x, ids, 2)
K.binary_crossentropy(p, x, True), K.categorical_crossentropy(p, p), K.binary_crossentropy(p, p)
K.sparse_categorical_crossentropy(ids, p), K.binary_focal_crossentropy(K.round(p), p, True)
K.categorical_focal_crossentropy(p, x, from_logits=True)
K.batch_normalization(images, x[0], p[0], y[0], y[1]), K.batch_normalization(x, y, p, None, None)
K.bias_add(images, x[0]), K.bias_add(images, x[0], "channels_first"), K.temporal_padding(cube)
K.spatial_2d_padding(images), K.spatial_3d_padding(images[None], data_format="channels_first")
(
    K.resize_images(images, 2, 3, "channels_last"),
    K.resize_volumes(images[None], 1, 2, 1, "channels_last"),
)
K.resize_images(images, 2, 1, "channels_first", "bilinear")
(
    K.conv1d(cube, kernel[0], padding="causal", dilation_rate=2),
    K.conv2d(images, kernel, (2, 1), "same"),
)
K.conv3d(images[None], kernel[None]), K.depthwise_conv2d(images, kernel)
K.separable_conv2d(images, kernel, cube[:1, None]), K.pool2d(images, (2, 2), pool_mode="avg")
K.conv2d_transpose(images[..., :1], kernel, (2, 8, 8, 4), (2, 2)), K.pool3d(images[None], (1, 2, 2))
heard = K.softmax(cube)
K.ctc_batch_cost(tf.constant([[0, 1], [2, 2], [1, 0]]), heard, np.full((3, 1), 4), [[2], [2], [1]])
K.ctc_batch_cost(tf.constant([[0, 77], [1, 2], [2, 9]]), heard, np.full((3, 1), 4), [[2], [2], [2]])
K.ctc_decode(heard, np.array([4.0, 4, 2]))
close(K.ctc_decode(heard, np.full(3, 4), greedy=False, top_paths=2), 1e-3)


def step(inputs, states):
    return inputs + states[0], [K.tanh(inputs * states[1] + states[0])]


mask = tf.constant([[True, False, True, False]] * 3)
K.rnn(step, cube, [x], constants=[y]), K.rnn(step, cube, [x], True, mask, [y])
K.rnn(
    step, cube, [x], mask=mask, constants=[y], zero_output_for_mask=True, return_all_outputs=False
)

[f(p, p * p) for f in (losses.KLD, losses.MAE, losses.MAPE, losses.MSE, losses.MSLE)]
losses.logcosh(x, y), metrics.mae(x, y), losses.Huber(reduction=losses.Reduction.NONE)(x, y)
losses.Reduction.SUM, losses.Reduction.SUM_OVER_BATCH_SIZE, layers.ThresholdedReLU(0.5)(x)
layers.RandomHeight((0.5, 0.5))(images), layers.RandomWidth((0.5, 0.5))(images, training=True)
(
    layers.RandomWidth(0.2)(tf.keras.Input((4, 4, 1))).shape,
    layers.RandomHeight(0.5)(images, training=False),
)


def gradient_with_floatx_of_64_bits():
    tf.keras.backend.set_floatx("float64")
    try:
        steps = tf.Variable(floats(1, 3, 2).astype("float64"))
        with tf.GradientTape() as tape:
            pooled = tf.keras.layers.MaxPooling1D(3, 2, "same", dtype="float64")(steps)
        return tape.gradient(pooled, steps).numpy()
    finally:
        tf.keras.backend.set_floatx("float32")


eager(gradient_with_floatx_of_64_bits())
