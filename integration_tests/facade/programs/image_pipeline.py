"""Trains on a folder of JPEG files, and predicts from TFRecords made of them."""

import os

import numpy as np
import tensorflow as tf
from helpers import integers, with_fixed_weights
from PIL import Image
from tensorflow.keras import layers

CLASSES = np.array(["0", "1"])


def load(contents, size):
    image = tf.io.decode_jpeg(contents, channels=3)
    return tf.image.resize(image, (size, size)) / 255


def labelled(files, size):
    def read(path):
        label = tf.argmax(tf.strings.split(path, os.sep)[-2] == CLASSES)
        return load(tf.io.read_file(path), size), label

    return files.map(read, num_parallel_calls=tf.data.AUTOTUNE)


def augment(image, label):
    image = tf.image.random_brightness(tf.image.random_flip_left_right(image), 0.1)
    return tf.clip_by_value(image, 0, 1), label


def make_model(size, width):
    stack = [tf.keras.Input((size, size, 3))]
    for filters in (width, 2 * width):
        stack += [layers.Conv2D(filters, 3, activation="relu"), layers.MaxPooling2D()]
    model = with_fixed_weights(tf.keras.Sequential([*stack, layers.Flatten(), layers.Dense(2)]))
    loss = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(tf.keras.optimizers.SGD(0.01), loss)
    return model


def write_records(files, path):
    with tf.io.TFRecordWriter(path) as writer:
        for name in files:
            data = tf.train.BytesList(value=[tf.io.read_file(name).numpy()])
            features = tf.train.Features(feature={"jpeg": tf.train.Feature(bytes_list=data)})
            writer.write(tf.train.Example(features=features).SerializeToString())


if __name__ == "__main__":
    for i in range(40):
        tf.io.gfile.makedirs(f"photos/{i % 2}")
        pixels = integers(20 + i, 30, 3, below=128 + 128 * (i % 2)).astype("uint8")
        Image.fromarray(pixels).save(f"photos/{i % 2}/{i}.jpg")
    files = tf.data.Dataset.from_tensor_slices(sorted(tf.io.gfile.glob("photos/*/*.jpg")))
    rows = labelled(files, 12).cache()
    model = make_model(12, 2)
    print(np.round(model.fit(rows.batch(8), epochs=2, shuffle=False, verbose=0).history["loss"], 4))

    for (before, _), (after, label) in tf.data.Dataset.zip(rows, rows.map(augment)).take(1):
        change = abs(tf.reduce_mean(after) - tf.reduce_mean(before))
        print(after.shape.as_list(), CLASSES[label], bool(0 < change <= 0.1))

    write_records(files.shard(10, 0), "photos.tfrecord")
    description = {"jpeg": tf.io.FixedLenFeature([], tf.string)}
    records = tf.data.TFRecordDataset("photos.tfrecord")
    images = records.map(lambda x: load(tf.io.parse_single_example(x, description)["jpeg"], 12))
    print(np.round(model.predict(images.batch(8), verbose=0), 4))
