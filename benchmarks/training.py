"""What the loop costs: memory over a long run and over many models, checks, custom steps, depth."""

import argparse
import gc
import os
import pickle
import time
import timeit
import weakref

import numpy as np

import keras_lite as keras
from keras_lite import layers, ops


def resident_mb():
    gc.collect()
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def classifier(kind=keras.Model, features=784, width=128):
    x = keras.Input((features,))
    model = kind(x, layers.Dense(10)(layers.Dense(width, "relu")(x)))
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model


def data(rows, features=784):
    return np.random.rand(rows, features).astype("float32"), np.random.randint(10, size=rows)


def long_run():
    model, readings = classifier(features=16, width=16), []
    watch = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: readings.append(resident_mb()))
    model.fit(*data(32_000, 16), epochs=100, callbacks=[watch], verbose=0)
    print(f"Resident MB after 10,000 steps: {readings[9]:.0f}; after 100,000: {readings[-1]:.0f}")


def many_models():
    batch, readings = data(32), []
    for _ in range(200):
        classifier().fit(*batch, verbose=0)
        readings.append(resident_mb())
    print(
        "Resident MB after 20, 100 and 200 models:", *(f"{readings[i]:.0f}" for i in (19, 99, 199))
    )


def dropped_models():
    kernels = []
    for _ in range(12):
        model = classifier(features=4096, width=2048)  # 100 MB with its slots
        model.fit(*data(32, 4096), verbose=0)
        kernels.append(weakref.ref(model.weights[0]))
        del model
    print(f"Of 12 large dropped models, still in memory: {sum(k() is not None for k in kernels)}")


class Custom(keras.Model):
    def train_step(self, data):
        x, y = data

        def loss_fn(weights):
            return self.compute_loss(x, y, self(x, training=True))

        loss, grads = ops.value_and_grad(loss_fn)(self.trainable_variables)
        self.optimizer.apply(grads, self.trainable_variables)
        return {"loss": loss}


def step_costs():
    x, y = data(32 * 300)
    models = {"unchecked": classifier(), "built-in": classifier(), "custom": classifier(Custom)}
    times = {name: [] for name in models}
    for _ in range(100):  # in turns, so that a busy moment hits all alike
        for name, model in models.items():
            checked = name != "unchecked"
            (keras.config.enable_value_checks if checked else keras.config.disable_value_checks)()
            start = time.perf_counter()
            model.fit(x, y, verbose=0)
            times[name].append(time.perf_counter() - start)
    unchecked, built_in, custom = map(np.array, times.values())
    print(f"The mlp step takes {np.median(built_in) / 0.3:.3f} ms")
    print(f"With value checks against without: {np.median(built_in / unchecked):.3f}")
    print(f"A custom step against the built-in one: {np.median(custom / built_in):.3f}")


def fixed_costs():
    model, (x, y) = classifier(), data(32)
    calls = {
        "predict of one row": lambda: model.predict(x[:1], verbose=0),
        "model(x) of one row": lambda: np.array(model(x[:1])),
        "train_on_batch": lambda: model.train_on_batch(x, y),
        "fit of one batch": lambda: model.fit(x, y, verbose=0),
    }
    for name, call in calls.items():
        print(f"{name}: {min(timeit.repeat(call, number=20, repeat=30)) / 20 * 1e6:.0f} µs")


def depth():
    seconds, sizes = {}, {}
    for count in (2, 100, 1000):  # the first warms up
        model = keras.Sequential([keras.Input((16,)), *(layers.Dense(16) for _ in range(count))])
        model.compile("adam", "mse")
        start = time.process_time()
        model.fit(np.zeros((64, 16)), np.zeros((64, 16)), verbose=0)
        seconds[count], sizes[count] = (
            time.process_time() - start,
            len(pickle.dumps(model.layers[1])),
        )
    print(f"First fit of 100 layers: {seconds[100]:.1f} CPU seconds")
    print(f"Of 1,000 layers: {seconds[1000] / seconds[100]:.1f} times that")
    print(f"The pickle of one of those layers: {sizes[1000] / sizes[100]:.2f} times as large")


if __name__ == "__main__":
    cases = long_run, many_models, dropped_models, step_costs, fixed_costs, depth
    parts = {part.__name__: part for part in cases}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for name in [only] if only else parts:
        parts[name]()
