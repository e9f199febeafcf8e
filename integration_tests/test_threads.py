"""Many threads on one model, also while one trains it."""

import copy
import itertools
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers

RNG = np.random.default_rng(0)
IDS = RNG.integers(0, 50, (8, 2, 6), "int32")
X, Y = RNG.normal(size=(64, 3)).astype("float32"), RNG.normal(size=(64, 1)).astype("float32")


@pytest.fixture(autouse=True)
def frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    yield
    sys.setswitchinterval(before)


def in_threads(work, count=8):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


def beside(train, readers):
    """Run `train(callbacks)` while each reader is called again and again in a thread of its own."""
    stop, rounds = threading.Event(), [threading.Semaphore(0) for _ in readers]

    def loop(read, done):
        try:
            while not stop.is_set():
                read()
                done.release()
                stop.wait(0.002)
        finally:
            done.release(10**4)

    def begin(logs):
        futures.extend(pool.submit(loop, *pair) for pair in zip(readers, rounds))

    def end(logs):
        stop.set()
        for future in futures:
            future.result()

    hooks = keras.callbacks.LambdaCallback(
        on_train_begin=begin,
        on_epoch_end=lambda epoch, logs: [done.acquire() for done in rounds],
        on_train_end=end,
    )
    with ThreadPoolExecutor(len(readers)) as pool:
        try:
            futures = []
            return train([hooks])
        finally:
            stop.set()


def embedder():
    start = [keras.Input((6,), dtype="int32"), layers.Embedding(50, 4)]
    model = keras.Sequential([*start, layers.GlobalAveragePooling1D(), layers.Dense(2)])
    model.compile("sgd", "mse")
    return model


def test_each_client_gets_its_own_answer_or_its_own_error():
    model = embedder()
    expected = [model.predict(ids, verbose=0) for ids in IDS]
    ways = [model, model.predict_on_batch, lambda x: model.predict(x, verbose=0)]

    def serve(client):
        for call, turn in zip(itertools.cycle(ways), range(2500)):
            if client < 2 and turn % 50 == 0:
                with pytest.raises(ValueError, match=str(70 + client)):
                    call(np.full_like(IDS[0], 70 + client))
            assert np.abs(np.asarray(call(IDS[client])) - expected[client]).max() < 1e-6

    in_threads(serve)


def test_threads_evaluate_their_own_data_and_build_a_model_once():
    model = keras.Sequential([layers.Dense(2), layers.Dense(1)])
    model.compile("sgd", "mse", metrics=["mae"])
    found = in_threads(lambda i: [model.evaluate(X, Y + i, 16, verbose=0) for _ in range(10)])
    assert len(model.weights) == 4
    for i, results in enumerate(found):
        assert results == [model.evaluate(X, Y + i, 16, verbose=0)] * 10
    assert float(model.get_metrics_result()["loss"]) == found[-1][0][0]


class Noise(layers.Layer):
    def call(self, x):
        return x + keras.random.normal(x.shape[1:]) / 100


def test_readers_leave_a_run_bit_identical(tmp_path):
    def run(is_read):
        keras.utils.set_random_seed(0)
        middle = [layers.Dense(4), layers.BatchNormalization(), layers.Dropout(0.3), Noise()]
        model = keras.Sequential([keras.Input((3,)), *middle, layers.Dense(1)])
        model.compile("adam", "mse", metrics=["mae"])
        readers = [
            lambda: model.predict(X, verbose=0),
            lambda: model.predict_on_batch(X[:32]),
            lambda: model.evaluate(X, -Y, verbose=0),
            lambda: model.test_on_batch(X[:32], Y[:32]),
            lambda: model(X, training=True),
            lambda: middle[1](np.ones((2, 4)), training=True),
            lambda: model.get_weights(),
            lambda: model.save(tmp_path / "model.keras"),
        ]

        def train(hooks):
            return model.fit(X, Y, 8, 20, 0, hooks, validation_data=(X[:32], Y[:32])).history

        history = beside(train, readers) if is_read else train([])
        return history, [v.numpy().tolist() for v in model._all_variables()]

    assert run(True) == run(False)


class Count(layers.Layer):
    """Its weight counts the training steps, and is added to the input."""

    def __init__(self, sign, **kwargs):
        super().__init__(**kwargs)
        self.sign, self.count = sign, self.add_weight((), "zeros", trainable=False)

    def call(self, x, training=False):
        if training:
            self.count.assign_add(1)
        return x + self.sign * self.count


@pytest.mark.parametrize("run_eagerly", [False, True])
def test_readers_see_whole_steps(run_eagerly, tmp_path):
    counters = [Count(1), layers.Identity(), Count(-1)]
    model = keras.Sequential([keras.Input((3,)), *counters, layers.Dense(1)])
    model.compile("sgd", "mse", run_eagerly=run_eagerly)
    front = keras.Sequential([keras.Input((3,)), *counters])

    def require(condition):
        assert condition

    def check_copy():
        twin = copy.deepcopy(model)
        assert twin.weights[0].numpy() == twin.weights[1].numpy() == int(twin.optimizer.iterations)

    readers = [
        lambda: require(not np.any(front(X * 0))),
        lambda: require(not front.predict(X * 0, verbose=0).any()),
        lambda: require(len({float(w) for w in front.get_weights()}) == 1),
        lambda: require(np.ptp(model.predict(np.zeros((8, 3)), 1, verbose=0)) == 0),
        check_copy,
    ]
    beside(lambda hooks: model.fit(X, Y, 16, 6, 0, hooks), readers)
    assert float(counters[0].count) == 24


def test_a_second_fit_is_refused_and_the_first_goes_on():
    model, target = embedder(), np.zeros((2, 2))

    def intrude():
        for train in (model.fit, model.train_on_batch):
            with pytest.raises(RuntimeError, match="being trained by `fit` in another thread"):
                train(IDS[0], target)

    beside(lambda hooks: model.fit(IDS[0], target, epochs=3, verbose=0, callbacks=hooks), [intrude])
    in_threads(lambda _: model.fit(IDS[0], target, verbose=0), 1)
    assert int(model.optimizer.iterations) == 4


def test_readers_run_side_by_side_and_stop_only_their_own_loop():
    model, meeting = embedder(), threading.Barrier(4, timeout=120)

    def predict(client):
        def meet(batch, logs):
            if batch == 0:
                model.stop_predicting = client == 0
                meeting.wait()

        hooks = [keras.callbacks.LambdaCallback(on_predict_batch_end=meet)]
        return len(model.predict(IDS[0], 1, 0, callbacks=hooks))

    assert in_threads(predict, 4) == [1, 2, 2, 2]


def test_threads_draw_different_numbers_and_keep_their_own_losses():
    dropout, penalty = layers.Dropout(0.5), layers.ActivityRegularization(l1=1.0)

    def work(client):
        for _ in range(20):
            penalty(np.full((1, 1), client, "float32"))
            yield np.asarray(dropout(np.ones(200, "float32"), training=True)).tobytes()
            assert penalty.losses == [client]

    assert len({draw for draws in in_threads(lambda i: list(work(i))) for draw in draws}) == 160


def test_a_failed_check_ends_with_its_own_call():
    model, target = embedder(), np.zeros((2, 2))

    def broken():
        yield IDS[0] + 50, target
        raise OSError("the disk is gone")

    for loop in (model.fit, model.predict):
        with pytest.raises(OSError, match="disk"):
            loop(broken(), verbose=0)
    model.fit(IDS[0], target, verbose=0)
    assert model.predict(IDS[0], verbose=0).shape == (2, 2) and int(model.optimizer.iterations) == 1


def test_a_layer_is_pickled_without_its_graph_and_jax_is_left_as_it_was():
    settings, row = dict(jax.config.values), [layers.Dense(3) for _ in range(100)]
    keras.Sequential([keras.Input((3,)), *row])
    twin = pickle.loads(content := pickle.dumps(row[50]))
    assert len(content) < 5000 and (twin(X) == row[50](X)).all()
    assert copy.deepcopy(layers.InputLayer((3,))).output.shape == (None, 3)
    assert jax.config.values == settings
