"""What the comparison with Keras cannot show: our differences, files, servers and resuming."""

import csv
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs

import numpy as np
import pytest

import keras_lite as keras
from keras_lite import callbacks, layers

X = np.random.default_rng(0).normal(size=(4, 2)).astype("float32")
FIT = dict(x=X, y=X[:, :1], batch_size=2, verbose=0, validation_data=(X, -X[:, :1]))


def compiled(**options):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((2,)), layers.Dense(1, name="out")], name="net")
    model.compile(keras.optimizers.SGD(0.1, **options), "mse")
    return model


def drive(callback, model, *epochs):
    """Play `epochs` of logs to `callback`. The model's bias is the number of the epoch."""
    callback.set_model(model)
    callback.on_train_begin()
    for epoch, logs in enumerate(epochs):
        model.weights[1].assign([epoch])
        callback.on_epoch_end(epoch, logs)
    callback.on_train_end()


def saved_bias(path):
    return keras.saving.load_model(path).get_weights()[1].item()


def rows(path):
    return list(csv.reader(path.read_text("utf-8").splitlines()))


def test_nan_is_never_the_best(tmp_path):
    model, logs = compiled(), [{"val_loss": x} for x in (np.nan, 2.0, 3.0, np.nan)]
    drive(callbacks.EarlyStopping(patience=9, restore_best_weights=True), model, *logs)
    drive(callbacks.ModelCheckpoint(tmp_path / "a.keras", save_best_only=True), compiled(), *logs)
    assert model.get_weights()[1] == saved_bias(tmp_path / "a.keras") == 1


def test_an_unmeasured_model_does_not_replace_the_best(tmp_path):
    checkpoint = callbacks.ModelCheckpoint(tmp_path / "a.keras", save_best_only=True)
    with pytest.warns(UserWarning, match="found no 'val_loss'"):
        drive(checkpoint, compiled(), {"loss": 1.0}, {"val_loss": 1.0}, {"loss": 1.0})
    assert saved_bias(tmp_path / "a.keras") == 1


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_checkpoint_is_not_replaced_by_diverged_weights(tmp_path, bad):
    model, checkpoint = compiled(), callbacks.ModelCheckpoint(tmp_path / "a.keras")
    drive(checkpoint, model, {}, {})
    model.weights[0].assign([[bad], [0]])
    with pytest.warns(UserWarning, match="'net/out/kernel' holds NaN or infinity"):
        drive(checkpoint, model, {})
    assert saved_bias(tmp_path / "a.keras") == 1


def test_a_frozen_weight_that_starts_infinite_is_saved(tmp_path):
    model, path = compiled(), tmp_path / "a.weights.h5"
    model.layers[0].add_weight((), keras.initializers.Constant(-np.inf), trainable=False)
    drive(callbacks.ModelCheckpoint(path, save_weights_only=True), model, {})
    assert path.exists()


def test_the_direction_comes_from_the_metric_of_an_output():
    x = keras.Input((2,))
    model = keras.Model(x, {name: layers.Dense(1, name=name)(x) for name in "ab"})
    model.compile("sgd", "mse", metrics={"a": ["binary_accuracy"], "b": ["mae"]})
    names = ["a_binary_accuracy", "b_mae", "b_loss"]
    stoppers = [callbacks.EarlyStopping(name) for name in names]
    model.fit(X, dict.fromkeys("ab", X[:, :1]), callbacks=stoppers, verbose=0)
    assert [stopper.monitor_op for stopper in stoppers] == [np.greater, np.less, np.less]
    assert keras.ops.greater == stoppers[0].monitor_op != keras.ops.less
    with pytest.raises(ValueError, match="whether 'typo' should rise or fall"):
        drive(callbacks.EarlyStopping("typo"), model, {})


def test_a_stopper_takes_an_unknown_mode_a_stand_in_model_and_an_array_of_one():
    with pytest.warns(UserWarning, match="'lowest' is unknown"):
        stopper = callbacks.EarlyStopping("loss", mode="lowest")
    stopper.set_model(model := SimpleNamespace(stop_training=False))
    for epoch, loss in enumerate([2.0, np.array([1.0]), 3.0]):
        stopper.on_epoch_end(epoch, {"loss": loss})
    assert model.stop_training and stopper.best == 1


def test_csv_quotes_and_holds_no_formulas(tmp_path):
    logs = {"=1+1": -1.5, 'a,"b"\né': "@SUM(A1)", "val_c": np.array([1.0, 2.0])}
    drive(callbacks.CSVLogger(tmp_path / "log.csv"), compiled(), logs)
    with open(tmp_path / "log.csv", newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [
            ["epoch", "'=1+1", 'a,"b"\né', "val_c"],
            ["0", "-1.5", "'@SUM(A1)", "[1.0, 2.0]"],
        ]


def test_csv_keeps_its_columns_straight_and_loses_no_result(tmp_path):
    path, model = tmp_path / "log.csv", compiled()
    path.write_text("an older run")
    drive(callbacks.CSVLogger(path), model, {"val_b": 1})
    drive(callbacks.CSVLogger(path, append=True), model, {"val_b": 2}, {"a": 3})
    expected = ["epoch,val_b,a", "0,1", "0,2,NA", "1,NA,3"]
    assert rows(path) == [row.split(",") for row in expected]


def test_two_runs_share_a_csv_file(tmp_path):
    first, second = (callbacks.CSVLogger(tmp_path / "log.csv", append=True) for _ in range(2))
    first.on_train_begin(), second.on_train_begin()
    first.on_epoch_end(0, {"a": 1})
    second.on_epoch_end(0, {"a": 1})
    second.on_epoch_end(1, {"b": 2})
    first.on_epoch_end(1, {"a": 3})
    expected = ["epoch,a,b", "0,1", "0,1,NA", "1,NA,2", "1,3,NA"]
    assert rows(tmp_path / "log.csv") == [row.split(",") for row in expected]


@pytest.mark.parametrize(
    "old, added",
    [
        (b"\xef\xbb\xbfepoch,a\n0,1", b"\r\n0,2\r\n"),
        (b'epoch,a,note\r\n0,1,"caf\xe9\nepoch"\r\n', b"0,2,NA\r\n"),
        (b"epoch;a\r\n0;1,5\r\n", b"epoch,a\r\n0,2\r\n"),
    ],
)
def test_a_csv_file_that_was_saved_elsewhere_keeps_its_bytes(tmp_path, recwarn, old, added):
    (path := tmp_path / "log.csv").write_bytes(old)
    drive(callbacks.CSVLogger(path, append=True), compiled(), {"a": 2})
    assert path.read_bytes() == old + added
    assert any("a new table" in str(w.message) for w in recwarn) == (b";" in old)


def test_csv_goes_to_a_device_but_not_into_utf_16(tmp_path):
    drive(callbacks.CSVLogger(os.devnull), compiled(), {"a": 1}, {"b": 2})
    (path := tmp_path / "log.csv").write_text("epoch,a\n", "utf-16")
    with pytest.raises(ValueError, match="not UTF-8"):
        callbacks.CSVLogger(path, append=True).on_train_begin()


@pytest.mark.parametrize(
    "kind, name",
    [
        (callbacks.ModelCheckpoint, "file/sub/{epoch}.keras"),
        (callbacks.ModelCheckpoint, "folder.keras"),
        (callbacks.BackupAndRestore, "file"),
        (callbacks.CSVLogger, "missing/log.csv"),
    ],
)
def test_an_unusable_path_fails_before_the_first_step(tmp_path, kind, name):
    (tmp_path / "file").touch(), (tmp_path / "folder.keras").mkdir()
    with pytest.raises(OSError, match=name.partition("/")[0]):
        (model := compiled()).fit(**FIT, callbacks=[kind(tmp_path / name)])
    assert int(model.optimizer.iterations) == 0


def test_a_finished_run_removes_what_a_killed_one_was_writing(tmp_path):
    (tmp_path / "backup").mkdir()
    (tmp_path / "backup" / f".backup-0000000007.h5.{'a' * 12}.tmp").touch()
    (tmp_path / f".9.keras.{'a' * 12}.tmp").write_text("half")
    checkpoint = callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras")
    compiled().fit(**FIT, callbacks=[checkpoint, callbacks.BackupAndRestore(tmp_path / "backup")])
    assert os.listdir(tmp_path) == ["1.keras"]


class Crash(callbacks.Callback):
    def __init__(self, step):
        self.left = step

    def on_train_batch_begin(self, batch, logs=None):
        self.left -= 1
        if not self.left:
            raise InterruptedError


def test_a_resumed_run_is_the_unbroken_one(tmp_path):
    def run(folder, crash_at=0):
        folder.mkdir(exist_ok=True)
        model = compiled(use_ema=True, ema_momentum=0.5)
        hooks = [
            callbacks.SwapEMAWeights(swap_on_epoch=True),
            callbacks.LearningRateScheduler(lambda epoch, rate: rate * 0.9),
            callbacks.ReduceLROnPlateau(factor=0.5, patience=2, cooldown=1, min_delta=9),
            callbacks.EarlyStopping(patience=5, min_delta=9, restore_best_weights=True),
            callbacks.ModelCheckpoint(folder / "{epoch}-{batch}.keras", save_freq=5),
            callbacks.CSVLogger(folder / "log.csv"),
            callbacks.BackupAndRestore(folder / "backup", save_freq=1),
            Crash(crash_at),
        ]
        history = model.fit(**FIT, epochs=20, callbacks=hooks).history
        files = sorted(path.name for path in folder.iterdir())
        return history, [w.tolist() for w in model.get_weights()], files, rows(folder / "log.csv")

    expected = run(tmp_path / "unbroken")
    assert len(expected[0]["loss"]) == 6
    for steps in (4, 4):  # in the middle of an epoch, then between two
        with pytest.raises(InterruptedError):
            run(tmp_path / "broken", steps)
    assert run(tmp_path / "broken") == expected


def test_averages_are_kept_when_fit_stops_early():
    weights = []
    for swap in ([], [callbacks.SwapEMAWeights(swap_on_epoch=True)]):
        model = compiled(use_ema=True, ema_momentum=0.5)
        model.fit(**FIT, epochs=9, callbacks=[*swap, callbacks.EarlyStopping(min_delta=9)])
        weights.append(model.get_weights()[0])
    np.testing.assert_array_equal(*weights)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            self.server.posts.append((self.path, self.headers, body))
            self.send_response(500 if self.path == "/broken" else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.root = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_remote_monitor(server):
    model, logs = compiled(), {"loss": np.float32(0.5), "f1": np.array([1.0])}
    drive(callbacks.RemoteMonitor(server.root, field="x", headers={"Token": "t"}), model, logs)
    drive(callbacks.RemoteMonitor(server.root, "/json", send_as_json=True), model, logs)
    (path, headers, form), (_, json_headers, body) = server.posts
    assert (path, headers["Token"]) == ("/publish/epoch/end/", "t")
    assert json_headers["Content-Type"] == "application/json"
    expected = {"epoch": 0, "loss": 0.5, "f1": [1.0]}
    assert json.loads(parse_qs(form)["x"][0]) == json.loads(body) == expected
    with pytest.warns(UserWarning, match="could not post.*500"):
        drive(callbacks.RemoteMonitor(server.root, "/broken"), model, logs)


def test_only_the_chief_writes(tmp_path, server, monkeypatch):
    monkeypatch.setattr(callbacks.Callback, "_is_chief", False)
    hooks = [
        callbacks.CSVLogger(tmp_path / "log.csv"),
        callbacks.TensorBoard(tmp_path, histogram_freq=1, update_freq=1, profile_batch=1),
        callbacks.RemoteMonitor(server.root),
    ]
    compiled().fit(**FIT, callbacks=hooks)
    assert not server.posts and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "make, words",
    [
        (lambda: callbacks.ReduceLROnPlateau(factor=1), "`factor` is 1"),
        (lambda: callbacks.ModelCheckpoint("a.weights.h5"), "end it in `.keras`"),
        (lambda: callbacks.ModelCheckpoint("a.keras", save_freq="batch"), "`save_freq`"),
        (lambda: callbacks.LambdaCallback(on_epoch_ends=print), "not a hook"),
        (lambda: callbacks.RemoteMonitor("no-scheme"), "start it with"),
        (lambda: callbacks.TensorBoard(profile_batch="3,2"), "earlier step first"),
        (lambda: callbacks.LearningRateScheduler(lambda epoch: None), "gave None"),
        (lambda: callbacks.SwapEMAWeights(), "use_ema=True"),
    ],
)
def test_errors(make, words):
    with pytest.raises(ValueError, match=words):
        compiled().fit(**FIT, callbacks=[make()])


def test_the_csv_has_no_columns_for_a_validation_that_never_ran(tmp_path):
    drive(callbacks.CSVLogger(path := tmp_path / "log.csv"), compiled(), {"loss": 1})
    assert path.read_text().split() == ["epoch,loss", "0,1"]
