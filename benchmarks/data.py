"""Input pipelines beside TensorFlow's, and at ten times the data.

    python benchmarks/data.py [--tensorflow PYTHON] [--only TASK] [--quick]

PYTHON is an interpreter with keras, tensorflow and pillow. Every measurement has a process of its
own and reports the best of a few warm passes. `--quick` leaves out the larger data. The data is
made up: 200-word documents with Zipf-distributed words, and smooth, noisy 500 x 375 JPEG files.
The task "growth" has no rival: it shows costs in `fit` that must not grow.
"""

import argparse
import importlib
import json
import os
import resource
import runpy
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

DOCUMENTS, IMAGES = 5_000, 320
TASKS = ["text", "images", "maps", "program"]


def best(task, passes):
    """The least wall time and the least CPU time."""
    times = []
    for _ in range(passes):
        start = time.perf_counter(), time.process_time()
        task()
        times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    return np.min(times, 0).tolist()


def text(keras, scale, folder):
    rng = np.random.default_rng(0)
    words = np.array([f"Wo{i:x}" + "," * (i % 9 == 0) for i in range(50_000)], object)
    rows = words[rng.zipf(1.2, (DOCUMENTS, 200)) % len(words)]
    documents = np.array([" ".join(row) for row in rows], object)
    if keras.__name__ == "keras":
        Dataset = importlib.import_module("tensorflow").data.Dataset
    else:
        Dataset = keras.data.Dataset
    batches = Dataset.from_tensor_slices(documents).repeat(scale).batch(128)
    layer = keras.layers.TextVectorization(20_000, output_sequence_length=250)
    return {
        "adapt": best(lambda: layer.adapt(batches), 3),
        "call": best(lambda: sum(len(layer(batch)) for batch in batches), 3),
        "call in map": best(lambda: sum(map(len, batches.map(layer, -1))), 3),
    }


def images(keras, scale, folder):
    dataset = keras.utils.image_dataset_from_directory(
        f"{folder}/{scale}", image_size=(180, 180), verbose=False
    )
    return {"image loader": best(lambda: sum(len(x) for x, _ in dataset), 8 if scale == 1 else 3)}


def tensorflow_of(keras):
    if keras.__name__ == "keras_lite":
        importlib.import_module("keras_lite.compat").install(no_tensorflow=True)
    import tensorflow

    return tensorflow


def maps(keras, scale, folder):
    """A `map` of single rows, written for TensorFlow."""
    tf = tensorflow_of(keras)
    rng = np.random.default_rng(0)
    pixels, labels = rng.integers(0, 256, (2000, 32, 32, 3), "uint8"), rng.integers(0, 10, 2000)
    rows = tf.data.Dataset.from_tensor_slices((pixels, labels)).repeat(scale)
    files = tf.data.Dataset.list_files(f"{folder}/{scale}/*/*.jpg")

    def cast(image, label):
        return tf.cast(image, tf.float32) / 255, tf.one_hot(label, 10)

    def resize(image, label):
        return tf.image.resize(image, (96, 96)) / 255, label

    def augment(image, label):
        image = tf.image.resize_with_crop_or_pad(tf.cast(image, tf.float32), 40, 40)
        return tf.image.random_flip_left_right(tf.image.random_crop(image, (32, 32, 3))), label

    def decode(path):
        image = tf.io.decode_jpeg(tf.io.read_file(path), channels=3)
        image = tf.image.random_crop(tf.image.resize(image, (200, 200)), (180, 180, 3))
        image = tf.image.random_brightness(tf.image.random_flip_left_right(image) / 255, 0.2)
        return image, tf.strings.split(path, os.sep)[-2] == "1"

    def timed(source, function):
        batches = source.map(function, tf.data.AUTOTUNE).batch(32)
        return best(lambda: sum(len(x) for x, _ in batches), 4 if scale == 1 else 2)

    return {
        "cast and one-hot": timed(rows.repeat(5), cast),
        "resize": timed(rows, resize),
        "pad, crop and flip": timed(rows.repeat(2), augment),
        "decode and augment": timed(files, decode),
    }


def program(keras, scale, folder):
    """An epoch of the tests' image pipeline, which reads and decodes every file again."""
    tf = tensorflow_of(keras)
    sys.path.append(str(facade := Path(__file__).parents[1] / "integration_tests/facade"))
    parts = runpy.run_path(str(facade / "programs/image_pipeline.py"))
    rows = parts["labelled"](tf.data.Dataset.list_files(f"{folder}/{scale}/*/*.jpg"), 128)
    batches = rows.map(parts["augment"], tf.data.AUTOTUNE).batch(32).prefetch(tf.data.AUTOTUNE)
    model = parts["make_model"](128, 16)
    return {"image pipeline": best(lambda: model.fit(batches, shuffle=False, verbose=0), 3)}


def growth():
    import pandas as pd

    from keras_lite import Input
    from keras_lite.data.feed import feed

    ids = np.arange(64_000) % 10

    def cost(classes):
        batches = feed(ids, ids, class_weight=dict.fromkeys(range(classes), 2.0))
        return best(lambda: list(batches.epoch(0)), 3)[1]

    print(f"class_weight, 10,000 classes against 10: {cost(10_000) / cost(10):.2f}x the time")
    whole = np.ones((500_000, 50), "int64")
    columns = pd.DataFrame({i: whole[:, i] * [1, 0.5][i % 2] for i in range(50)})
    for name, x in {"int64": whole, "DataFrame": pd.DataFrame(whole / 2), "mixed": columns}.items():
        tracemalloc.start()
        sum(1 for _ in feed(x, inputs=Input((50,)), batch_size=512).epoch(0))
        print(f"{name}, 200 MB: {tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB more in a pass")
        tracemalloc.stop()


def write_images(folder):
    from PIL import Image

    rng = np.random.default_rng(0)
    for i in range(16):
        shapes = Image.fromarray(rng.integers(0, 220, (15, 20, 3), "uint8")).resize((500, 375))
        photo = np.asarray(shapes) + rng.integers(0, 24, (375, 500, 1), "uint8")
        Image.fromarray(photo).save(folder / f"{i}.jpg")
    for scale in (1, 10):
        for i in range(IMAGES * scale):
            (path := folder / f"{scale}/{i % 2}").mkdir(parents=True, exist_ok=True)
            os.link(folder / f"{i % 16}.jpg", path / f"{i}.jpg")


def measure(python, library, task, scale, folder):
    command = [python, __file__, "--worker", library, task, str(scale), folder]
    environment = os.environ | {"KERAS_BACKEND": "tensorflow"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tensorflow", metavar="PYTHON")
    parser.add_argument("--only", choices=[*TASKS, "growth"])
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--worker", nargs=4, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        library, task, scale, folder = args.worker
        times = globals()[task](importlib.import_module(library), int(scale), folder)
        print(json.dumps([times, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))
        return
    if args.only == "growth":
        return growth()
    print("| Task | Seconds | TensorFlow | Speed-up | By CPU time | Time at 10x | MB at 1x, 10x |")
    with tempfile.TemporaryDirectory() as folder:
        write_images(Path(folder))
        for task in [args.only] if args.only else TASKS:
            small, memory = measure(sys.executable, "keras_lite", task, 1, folder)
            large, more = (
                ({}, np.nan)
                if args.quick
                else measure(sys.executable, "keras_lite", task, 10, folder)
            )
            rival = measure(args.tensorflow, "keras", task, 1, folder)[0] if args.tensorflow else {}
            for name, (wall, cpu) in small.items():
                theirs, later = (found.get(name, [np.nan] * 2) for found in (rival, large))
                print(
                    f"| {name} | {wall:.3f} | {theirs[0]:.3f} | {theirs[0] / wall:.2f}x "
                    f"| {theirs[1] / cpu:.2f}x | {later[0] / wall:.1f}x "
                    f"| {memory:.0f}, {more:.0f} |"
                )


if __name__ == "__main__":
    main()
