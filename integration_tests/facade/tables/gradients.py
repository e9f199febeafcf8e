"""`tf.GradientTape`. Each function runs eagerly and under `tf.function`."""

import numpy as np
import tensorflow as tf
from helpers import floats, raises
from tensorflow.keras import layers

TOLERANCE = 1e-4
x, images = tf.constant(floats(4, 3)), tf.constant(floats(2, 6, 6, 2))
w, frozen = tf.Variable(floats(3, 2)), tf.Variable(2.0, trainable=False)


def both(function, *args):
    return function(*args), tf.function(function)(*args)


def filled(model):
    weights = model.get_weights()
    model.set_weights([floats(*a.shape, low=0.1, high=0.5, seed=i) for i, a in enumerate(weights)])
    return model


def slope(function, at):
    with tf.GradientTape() as tape:
        tape.watch(at := tf.convert_to_tensor(at))
        y = function(at)
    return tf.convert_to_tensor(tape.gradient(y, at))


def sources(x):
    with tf.GradientTape() as tape:
        y = tf.reduce_sum(tf.tanh(x @ w) * frozen) + tf.reduce_sum(w * w)
    return tape.gradient(y, {"w": w, "rest": [frozen, x]}), len(tape.watched_variables())


def persistent(x):
    with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
        tape.watch([x, frozen])
        y = x * frozen
        z = y * y @ w
    zero = tape.gradient(z, w, unconnected_gradients=tf.UnconnectedGradients.ZERO)
    weighted = tape.gradient(y, x, output_gradients=x)
    return tape.gradient(z, [x, y, frozen, w]), tape.gradient([y, z], x), zero, weighted


def nested(x):
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = tf.sin(x) @ w
        first = inner.gradient(y, x)
        penalty = tf.reduce_sum(first**2)
    return first, outer.gradient(penalty, [x, w])


def side_by_side(x):
    with tf.GradientTape() as one, tf.GradientTape() as two:
        y = x @ w
        losses = tf.reduce_mean(y), tf.reduce_max(y)
    return one.gradient(losses[0], w), two.gradient(losses[1], w)


def paused(x):
    with tf.GradientTape() as tape:
        tf.exp(w)
        tape.reset()
        with tape.stop_recording():
            constant = x @ w
        y = constant * tf.stop_gradient(x @ w) * (x @ w)
    return tape.gradient(y, w)


def jacobians(x):
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = tf.nn.softmax(x @ w)
    return tape.jacobian(y, w), tape.batch_jacobian(y, x)


def twice():
    with tf.GradientTape() as tape:
        y = w * w
    return tape.gradient(y, w), tape.gradient(y, w)


both(sources, x)
both(persistent, x)
both(nested, x)
both(side_by_side, x)
both(paused, x)
both(jacobians, x)
raises(twice)


@tf.custom_gradient
def clipped(x):
    return x * 3, lambda upstream: tf.clip_by_value(upstream, -0.5, 0.5)


kinks = [-1.0, 0.0, 1.0]
both(slope, lambda x: clipped(x) ** 2, x)
both(slope, tf.recompute_grad(lambda x: tf.sin(x * x)), x)
both(slope, tf.function(lambda x: tf.exp(x) @ w), x)
both(slope, lambda x: tf.cond(x[0, 0] > 0, lambda: x * x, lambda: x**3), x)
both(slope, lambda x: tf.map_fn(lambda row: row * row[0], x), x)
both(slope, lambda x: tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * x), (0, x))[1], x)
[slope(f, kinks) for f in (tf.abs, tf.nn.relu, tf.nn.leaky_relu, tf.sign, tf.identity, tf.nn.elu)]
slope(lambda x: tf.maximum(x, 0.0), kinks), slope(lambda x: tf.clip_by_value(x, -1, 0), kinks)
slope(tf.reduce_max, [1.0, 1.0]), slope(lambda x: tf.math.divide_no_nan(x, x * x), kinks)
slope(lambda x: tf.gather(x, [0, 0, 2]), x), slope(lambda x: x[x > 0], x), slope(lambda x: x, x)
slope(lambda x: tf.cast(x, tf.float64) ** 2, x), slope(tf.sqrt, np.array([4.0]))
slope(lambda x: tf.nn.sigmoid_cross_entropy_with_logits(tf.ones(3), x), kinks)

inputs = tf.keras.Input((6, 6, 2))
features = layers.Conv2D(3, 3, activation="relu", name="features")(inputs)
pooled = layers.MaxPooling2D()(layers.BatchNormalization()(features))
head = layers.Dense(2, activation="softmax", kernel_regularizer="l2", activity_regularizer="l1")
model = filled(tf.keras.Model(inputs, [features, head(layers.Flatten()(pooled))]))
tokens = np.array([[1, 2, 0], [3, 1, 1]])
reader = [layers.Embedding(4, 3, mask_zero=True), layers.LSTM(2, return_sequences=True)]
reader = filled(tf.keras.Sequential([tf.keras.Input((3,)), *reader, layers.LayerNormalization()]))


def inner_activation(images):
    with tf.GradientTape() as tape:
        features, scores = model(images)
        score = scores[:, tf.argmax(scores[0])]
    return tape.gradient(score, features)


def weights_of(model, inputs):
    with tf.GradientTape() as tape:
        outputs = tf.nest.flatten(model(inputs, training=True))[-1]
        loss = tf.reduce_mean(outputs[..., 0] ** 2) + sum(model.losses)
    return loss, list(map(tf.convert_to_tensor, tape.gradient(loss, model.trainable_variables)))


def penalty(images):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(slope(lambda x: model(x)[1][:, 0], images) ** 2)
    return tape.gradient(loss, [model.layers[1].kernel, head.kernel])


both(inner_activation, images)
both(weights_of, model, images), model.non_trainable_weights
both(weights_of, reader, tokens)
both(penalty, images)
[slope(lambda x: model(x)[1][:, 0], x) for x in tf.data.Dataset.from_tensors(images)]
