"""What `tf.GradientTape` costs: against the built-in step, and against TensorFlow.

`--tensorflow .venv-tensorflow/bin/python` names an interpreter that has TensorFlow.
"""

import argparse
import json
import os
import pathlib
import runpy
import subprocess
import sys
import time

import numpy as np

FACADE = pathlib.Path(__file__).resolve().parents[1] / "integration_tests/facade"


def medians(runs, rounds):
    """Seconds for each of `runs`, taken in turns so that a busy moment hits all alike."""
    times = {name: [] for name in runs}
    for _ in range(1 + rounds):
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
    return {name: float(np.median(seconds[1:])) for name, seconds in times.items()}


def classifier(name, kind):
    from tensorflow import keras
    from tensorflow.keras import layers

    x = inputs = keras.Input((28, 28, 1))
    for filters in (32, 64) if name == "convnet" else ():
        x = layers.MaxPooling2D()(layers.Conv2D(filters, 3, activation="relu")(x))
    model = kind(
        inputs, layers.Dense(10, "softmax")(layers.Dense(128, "relu")(layers.Flatten()(x)))
    )
    model.compile("adam", "sparse_categorical_crossentropy")
    return model


def taped_step(model, data):
    import tensorflow as tf

    with tf.GradientTape() as tape:
        loss = model.compiled_loss(data[1], model(data[0], training=True))
    weights = model.trainable_variables
    model.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
    return {"loss": loss}


def loop(step, batches):
    """A run of `step` over `batches`, which waits for the last result."""
    import tensorflow as tf

    return lambda: float(tf.nest.flatten([step(*batch) for batch in batches])[-1])


def batches_of(count, size=32):
    import tensorflow as tf

    x, y = np.random.rand(count, size, 28, 28, 1), np.random.randint(10, size=(count, size))
    return [(tf.constant(a, tf.float32), tf.constant(b, tf.int32)) for a, b in zip(x, y)]


def against_built_in(name, steps):
    import tensorflow as tf

    taped = type("Taped", (tf.keras.Model,), {"train_step": taped_step})
    models = [classifier(name, kind) for kind in (tf.keras.Model, taped, tf.keras.Model)]
    batches = batches_of(steps)
    x, y = (np.concatenate(column) for column in zip(*batches))
    runs = {
        "built-in": lambda: models[0].fit(x, y, verbose=0),
        "a tape in `fit`": lambda: models[1].fit(x, y, verbose=0),
        "a tape in `tf.function`": loop(tf.function(lambda *b: taped_step(models[2], b)), batches),
    }
    built_in, *others = medians(runs, 15).items()
    ratios = ", ".join(f"{label} {seconds / built_in[1]:.2f}" for label, seconds in others)
    print(
        f"{name}: the built-in step takes {built_in[1] / steps * 1e3:.2f} ms. Against it: {ratios}"
    )


def programs():
    """Milliseconds for a step, on whatever `import tensorflow` gives."""
    import tensorflow as tf

    sys.path.append(str(FACADE))
    gan = runpy.run_path(str(FACADE / "programs/dcgan.py"))
    step = gan["make_step"](gan["make_generator"](64), gan["make_discriminator"](64))
    pairs = [(images, tf.random.normal((32, gan["NOISE"]))) for images, _ in batches_of(2)]
    model = classifier("convnet", tf.keras.Model)
    runs = {
        "DCGAN, in `tf.function`": loop(step, pairs),
        "convnet, an eager tape": loop(lambda *batch: taped_step(model, batch), batches_of(2)),
    }
    return {name: seconds * 500 for name, seconds in medians(runs, 7).items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tensorflow", metavar="PYTHON")
    parser.add_argument("--job", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.job:
        sys.exit(print(json.dumps(programs())))
    from keras_lite import compat

    compat.install(no_tensorflow=True)
    if arguments.tensorflow is None:
        against_built_in("mlp", 300)
        against_built_in("convnet", 30)
    else:
        command = [arguments.tensorflow, __file__, "--job"]
        output = subprocess.check_output(command, env={**os.environ, "KERAS_BACKEND": "tensorflow"})
        theirs = json.loads(output.splitlines()[-1])
        for name, ours in programs().items():
            print(f"{name}: {ours:.1f} ms; TensorFlow takes {theirs[name] / ours:.2f} times that")
