"""Forecasts a series from a CSV file, through windows that tf.data cuts."""

import numpy as np
import tensorflow as tf
from helpers import with_fixed_weights

WINDOW, SPLIT = 8, 88
days = np.arange(120)
table = np.c_[days, 10 + days / 30 + 3 * np.sin(days * 2 * np.pi / 7)]
np.savetxt("sales.csv", table, "%g", ",", header="day,sales", comments="")

lines = tf.data.TextLineDataset("sales.csv").skip(1)
sales = lines.map(lambda line: tf.io.decode_csv(line, [0, 0.0])[1]).cache()
mean = sales.take(SPLIT).reduce(0.0, lambda total, x: total + x) / SPLIT


def windows(series):
    dataset = series.map(lambda x: x - mean).window(WINDOW + 1, shift=1, drop_remainder=True)
    dataset = dataset.flat_map(lambda window: window.batch(WINDOW + 1))
    dataset = dataset.map(lambda window: (window[:-1, tf.newaxis], window[-1:]))
    return dataset.batch(16).prefetch(1)


training, later = windows(sales.take(SPLIT)), windows(sales.skip(SPLIT - WINDOW))
inputs, targets = next(iter(training))
print(inputs.shape.as_list(), inputs.numpy().dtype, f"{float(mean):.4f}")

layers = tf.keras.layers
stack = [
    layers.Conv1D(4, 3, padding="causal", activation="relu"),
    layers.Flatten(),
    layers.Dense(1),
]
model = with_fixed_weights(tf.keras.Sequential([tf.keras.Input((WINDOW, 1)), *stack]))
model.compile(tf.keras.optimizers.SGD(0.02, momentum=0.9), tf.keras.losses.Huber())
print(np.round(model.fit(training, epochs=4, shuffle=False, verbose=0).history["loss"], 4))

actual = np.concatenate([y for _, y in later.as_numpy_iterator()])
error = tf.keras.metrics.mae(actual[:, 0], model.predict(later, verbose=0)[:, 0])
print(len(actual), f"days ahead are off by {error.numpy():.4f}")
