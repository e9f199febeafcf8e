"""A classifier with a step of its own, then Grad-CAM and an adversarial picture, run eagerly."""

import numpy as np
import tensorflow as tf
from helpers import with_fixed_weights
from tensorflow import keras
from tensorflow.keras import backend as K
from tensorflow.keras import layers


class Gate(layers.Layer):
    def call(self, x):
        channels = x.get_shape().as_list()[-1]
        pixels = tf.reshape(x, (tf.shape(x)[0], -1, channels))
        return x * tf.sigmoid(K.mean(pixels, axis=1))[:, tf.newaxis, tf.newaxis]


class Classifier(keras.Model):
    def train_step(self, data):
        x, y = data
        with tf.GradientTape() as tape:
            y_pred = self(x, training=True)
            loss = self.compiled_loss(y, y_pred, regularization_losses=self.losses)
        gradients, _ = tf.clip_by_global_norm(tape.gradient(loss, self.trainable_variables), 1.0)
        self.optimizer.apply_gradients(zip(gradients, self.trainable_variables))
        return {"last": loss}


def cross_entropy(y_true, y_pred):
    return -tf.math.log(tf.gather(y_pred, tf.cast(y_true, tf.int32), batch_dims=1))


rng = np.random.default_rng(0)
images, labels = rng.random((16, 8, 8, 3), "float32"), rng.integers(0, 3, 16)
inputs = keras.Input((8, 8, 3))
x = layers.Conv2D(4, 3, activation=tf.nn.relu, kernel_regularizer="l2")(inputs - 0.5)
x = layers.Conv2D(6, 3, activation=tf.nn.elu, name="last_conv")(Gate()(x))
outputs = layers.Dense(3, activation=tf.nn.softmax)(layers.GlobalAveragePooling2D()(x))
model = with_fixed_weights(Classifier(inputs, outputs))
model.compile(keras.optimizers.SGD(0.3), cross_entropy)
dataset = tf.data.Dataset.from_tensor_slices((images, labels)).batch(8)
print(np.round(model.fit(dataset, epochs=3, verbose=0).history["last"], 5))

probe = keras.Model(model.input, [model.get_layer("last_conv").output, model.output])
with tf.GradientTape() as tape:
    features, scores = probe(images[:1])
    score = scores[:, tf.argmax(scores[0])]
importance = tf.reduce_mean(tape.gradient(score, features), axis=(0, 1, 2))
heat = tf.abs(tf.squeeze(features[0] @ importance[..., tf.newaxis]))
print((heat / tf.math.reduce_max(heat)).numpy().round(4))

for batch, truth in dataset.take(1):
    with tf.GradientTape() as tape:
        tape.watch(batch)
        loss = tf.reduce_mean(cross_entropy(truth, model(batch)))
    harder = tf.clip_by_value(batch + 0.1 * tf.sign(tape.gradient(loss, batch)), 0, 1)
    print(f"{loss:.5f} {tf.reduce_mean(cross_entropy(truth, model(harder))):.5f}")
