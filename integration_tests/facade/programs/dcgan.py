"""A DCGAN in a custom loop: `tf.function`, two tapes and a checkpoint."""

import numpy as np
import tensorflow as tf
from helpers import with_fixed_weights
from tensorflow.keras import layers

NOISE = 100
cross_entropy = tf.keras.losses.BinaryCrossentropy(from_logits=True)


def make_generator(width):
    def block(layer):
        return [layer, layers.BatchNormalization(), layers.LeakyReLU()]

    stack = [
        tf.keras.Input((NOISE,)),
        *block(layers.Dense(7 * 7 * 4 * width, use_bias=False)),
        layers.Reshape((7, 7, 4 * width)),
        *block(layers.Conv2DTranspose(2 * width, 5, padding="same", use_bias=False)),
        *block(layers.Conv2DTranspose(width, 5, 2, "same", use_bias=False)),
        layers.Conv2DTranspose(1, 5, 2, "same", activation=tf.nn.tanh),
    ]
    return with_fixed_weights(tf.keras.Sequential(stack))


def make_discriminator(width):
    stack = [
        layers.Conv2D(n, 5, 2, "same", activation=tf.nn.leaky_relu) for n in (width, 2 * width)
    ]
    stack = [tf.keras.Input((28, 28, 1)), *stack, layers.Flatten(), layers.Dense(1)]
    return with_fixed_weights(tf.keras.Sequential(stack))


def make_step(generator, discriminator):
    optimizers = [tf.keras.optimizers.Adam(1e-4, epsilon=1e-4) for _ in range(2)]

    @tf.function
    def step(images, noise):
        with tf.GradientTape() as making, tf.GradientTape() as judging:
            real = discriminator(images, training=True)
            fake = discriminator(generator(noise, training=True), training=True)
            fooled = cross_entropy(tf.ones_like(fake), fake)
            judged = cross_entropy(tf.ones_like(real), real) + cross_entropy(
                tf.zeros_like(fake), fake
            )
        sides = zip((making, judging), (fooled, judged), (generator, discriminator), optimizers)
        for tape, loss, model, optimizer in sides:
            gradients = tape.gradient(loss, model.trainable_variables)
            optimizer.apply_gradients(zip(gradients, model.trainable_variables))
        return fooled, judged

    return step


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    pictures = rng.integers(0, 256, (32, 28, 28, 1), "uint8")
    dataset = tf.data.Dataset.from_tensor_slices(pictures).batch(8)
    dataset = dataset.map(lambda x: tf.cast(x, tf.float32) / 127.5 - 1).prefetch(tf.data.AUTOTUNE)
    generator = make_generator(2)
    train_step = make_step(generator, make_discriminator(2))
    for batch in dataset:
        losses = train_step(batch, tf.constant(rng.normal(size=(8, NOISE)), tf.float32))
        print("generator {:.5f}, discriminator {:.5f}".format(*losses))
    path = tf.train.Checkpoint(generator=generator).save("checkpoints/gan")
    tf.train.Checkpoint(generator=(restored := make_generator(2))).restore(path)
    sample = restored(tf.ones((1, NOISE)), training=False)
    print(path, sample.shape, sample[0, 9, :4, 0].numpy())
