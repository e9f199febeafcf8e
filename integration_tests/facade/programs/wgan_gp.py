"""A Wasserstein GAN with a gradient penalty: nested tapes in the `train_step` of `fit`."""

import numpy as np
import tensorflow as tf
from helpers import with_fixed_weights
from tensorflow import keras
from tensorflow.keras import layers


class WGAN(keras.Model):
    def __init__(self):
        super().__init__()
        critic = [
            layers.Conv2D(4, 3, 2, "same"),
            layers.LayerNormalization(),
            layers.LeakyReLU(0.2),
        ]
        critic = [keras.Input((8, 8, 1)), *critic, layers.Flatten(), layers.Dense(1)]
        maker = [layers.Dense(32, "relu"), layers.Reshape((4, 4, 2)), layers.UpSampling2D()]
        maker = [keras.Input((5,)), *maker, layers.Conv2D(1, 3, padding="same", activation="tanh")]
        self.critic, self.maker = (with_fixed_weights(keras.Sequential(x)) for x in (critic, maker))
        self.trackers = [keras.metrics.Mean(name=name) for name in ("critic", "penalty", "maker")]

    def compile(self, critic_optimizer, maker_optimizer):
        super().compile()
        self.critic_optimizer, self.maker_optimizer = critic_optimizer, maker_optimizer

    @property
    def metrics(self):
        return self.trackers

    def penalty(self, real, fake):
        batch_size = tf.shape(real)[0]
        share = tf.reshape(tf.linspace(0.0, 1.0, batch_size), [batch_size, 1, 1, 1])
        between = real + share * (fake - real)
        with tf.GradientTape() as tape:
            tape.watch(between)
            scores = self.critic(between, training=True)
        slopes = tape.gradient(scores, [between])[0]
        return tf.reduce_mean((tf.sqrt(tf.reduce_sum(tf.square(slopes), axis=[1, 2, 3])) - 1) ** 2)

    def train_step(self, data):
        real, noise = data
        for i in range(2):
            with tf.GradientTape() as tape:
                fake = self.maker(noise[:, i], training=True)
                penalty = self.penalty(real, fake)
                gap = tf.reduce_mean(self.critic(fake)) - tf.reduce_mean(self.critic(real))
                critic_loss = gap + 10 * penalty
            weights = self.critic.trainable_variables
            self.critic_optimizer.apply_gradients(zip(tape.gradient(critic_loss, weights), weights))
        with tf.GradientTape() as tape:
            maker_loss = -tf.reduce_mean(self.critic(self.maker(noise[:, 2], training=True)))
        weights = self.maker.trainable_variables
        self.maker_optimizer.apply_gradients(zip(tape.gradient(maker_loss, weights), weights))
        for tracker, value in zip(self.trackers, (critic_loss, penalty, maker_loss)):
            tracker.update_state(value)
        return {tracker.name: tracker.result() for tracker in self.trackers}


rng = np.random.default_rng(0)
images, noise = (
    rng.uniform(-1, 1, shape).astype("float32") for shape in ((32, 8, 8, 1), (32, 3, 5))
)
gan = WGAN()
gan.compile(keras.optimizers.SGD(0.003, 0.5), keras.optimizers.SGD(0.01))
history = gan.fit(images, noise, batch_size=8, epochs=3, shuffle=False, verbose=0)
for name, values in sorted(history.history.items()):
    print(name, np.round(values, 5))
