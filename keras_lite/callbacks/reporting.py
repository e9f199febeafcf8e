"""The two callbacks that `fit` adds by itself."""

from __future__ import annotations

from typing import Any

from keras_lite.callbacks.callback import Callback, Logs
from keras_lite.core.extras import require
from keras_lite.core.logging import message
from keras_lite.data.progress import Progbar


def flat_logs(logs: Logs) -> dict[str, Any]:
    """`logs` with the entries of nested dicts, as metrics may return, lifted to the top."""
    flat: dict[str, Any] = {}
    for name, value in (logs or {}).items():
        flat.update(flat_logs(value) if isinstance(value, dict) else {name: value})
    return flat


class History(Callback):
    """The record of a run, which `fit` makes by itself and returns.

    `history` maps each result's name, such as "loss" or "val_accuracy", to its values by epoch.
    `epoch` lists the epochs that ran, from 0, and `plot` draws the curves.
    """

    _resume_attributes = ("history", "epoch", "_epochs_of")
    _rank = 1

    def __init__(self) -> None:
        self.history: dict[str, list[Any]] = {}
        self.epoch: list[int] = []
        self._epochs_of: dict[str, list[int]] = {}

    def set_model(self, model: Any) -> None:
        super().set_model(model)
        if model is not None:
            model.history = self

    def on_train_begin(self, logs: Logs = None) -> None:
        self.epoch = []

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self.epoch.append(epoch)
        for name, value in (logs or {}).items():
            self.history.setdefault(name, []).append(value)
            self._epochs_of.setdefault(name, []).append(epoch)

    def plot(self, metrics: list[str] | None = None) -> Any:
        """A matplotlib figure with a panel per metric: training and validation by epoch."""
        pyplot = require("matplotlib.pyplot", "plot")
        names = metrics or sorted(
            {name.removeprefix("val_") for name in self.history}, key=lambda n: (n != "loss", n)
        )
        unknown = [n for n in names if n not in self.history and f"val_{n}" not in self.history]
        if unknown or not names:
            raise ValueError(
                f"Nothing was recorded for {unknown}; plot any of {list(self.history)}."
            )
        figure, panels = pyplot.subplots(
            1, len(names), figsize=(4.5 * len(names), 3.2), squeeze=False, layout="constrained"
        )
        for panel, name in zip(panels[0], names):
            for key, label in ((name, "training"), (f"val_{name}", "validation")):
                if values := self.history.get(key):
                    epochs = self._epochs_of.get(key, [])
                    epochs = epochs if len(epochs) == len(values) else list(range(len(values)))
                    panel.plot([epoch + 1 for epoch in epochs], values, marker=".", label=label)
            panel.set(title=name, xlabel="epoch")
            panel.xaxis.get_major_locator().set_params(integer=True)
            panel.legend()
        return figure


class ProgbarLogger(Callback):
    """Prints progress and results. `verbose` adds one to a run.

    `progbar` is the bar of the current pass, which has `seen` steps of `target`.
    """

    _takes_device_logs = True
    _rank = 1

    def __init__(self) -> None:
        self._in_fit = False
        self.seen, self.verbose, self.epochs = 0, 1, 1
        self.target: int | None = None
        self.progbar: Any = None

    def set_params(self, params: dict[str, Any]) -> None:
        self.params, self.target, self.epochs = params, params.get("steps"), params.get("epochs", 1)
        verbose = params.get("verbose", "auto")
        self.verbose = 1 if verbose == "auto" else verbose

    def _start(self) -> None:
        self.progbar = Progbar(self.target, verbose=self.verbose, stateless_metrics=())
        self.seen = 0

    def _advance(self, batch: int, logs: Logs) -> None:
        self.seen = batch + 1
        self.progbar.update(self.seen, sorted(flat_logs(logs).items()), finalize=False)

    def _finish(self, logs: Logs) -> None:
        self.target = self.progbar.target = self.target or self.seen
        self.progbar.update(self.seen, (logs or {}).items(), finalize=True)

    def on_train_begin(self, logs: Logs = None) -> None:
        self._in_fit = True

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        if self.verbose and self.epochs > 1:
            message(f"Epoch {epoch + 1}/{self.epochs}")
        self._start()

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        self._advance(batch, logs)

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self._finish(logs)

    def on_train_end(self, logs: Logs = None) -> None:
        self._in_fit = False

    def on_test_begin(self, logs: Logs = None) -> None:
        if not self._in_fit:
            self._start()

    def on_test_batch_end(self, batch: int, logs: Logs = None) -> None:
        if not self._in_fit:
            self._advance(batch, logs)

    def on_test_end(self, logs: Logs = None) -> None:
        if not self._in_fit:
            self._finish(logs)

    def on_predict_begin(self, logs: Logs = None) -> None:
        self._start()

    def on_predict_batch_end(self, batch: int, logs: Logs = None) -> None:
        self._advance(batch, None)

    def on_predict_end(self, logs: Logs = None) -> None:
        self._finish(None)
