"""The base class of callbacks."""

from __future__ import annotations

from typing import Any

from keras_lite.core import settings

Logs = dict[str, Any] | None


class Callback:
    """The base of callbacks: objects that `fit`, `evaluate` and `predict` call as they run.

    Override the hooks you need, and pass an instance in `callbacks`. A hook gets the number of the
    `epoch` or the `batch`, from 0, and `logs`, a dict of results by name such as "loss".

    `self.model` is the model being run, with live weights, and `self.params` holds `epochs`,
    `steps` and `verbose`. Set `self.model.stop_training = True` to end a `fit`.

    >>> class StopAfterTwo(Callback):
    ...     def on_epoch_end(self, epoch, logs=None):
    ...         self.model.stop_training = epoch == 1
    >>> model = keras.Sequential([keras.Input((1,)), layers.Dense(1)])
    >>> model.compile("sgd", "mse")
    >>> x = np.ones((4, 1))
    >>> model.fit(x, x, epochs=9, verbose=0, callbacks=[StopAfterTwo()]).epoch
    [0, 1]
    """

    params: Any = None
    _model: Any = None
    #: What BackupAndRestore keeps: attributes holding JSON data, arrays, or lists of arrays.
    _resume_attributes: tuple[str, ...] = ()
    #: True if the batch hooks take logs that are still on the device, and wait for them rarely.
    _takes_device_logs = False
    #: Callbacks run in the order given, except that those with a higher rank come later.
    _rank = 0

    def __init__(self) -> None:
        pass

    @property
    def model(self) -> Any:
        """The model being run."""
        return self._model

    @property
    def _is_chief(self) -> bool:
        """Whether this is the one process, of several, that writes files."""
        distribution = settings.values.distribution
        return distribution is None or distribution._is_chief()

    def set_model(self, model: Any) -> None:
        """Called with the model before a run."""
        self._model = model

    def set_params(self, params: dict[str, Any]) -> None:
        """Called with the run's settings before it starts."""
        self.params = params

    def on_batch_begin(self, batch: int, logs: Logs = None) -> None:
        """An older name of `on_train_batch_begin`."""

    def on_batch_end(self, batch: int, logs: Logs = None) -> None:
        """An older name of `on_train_batch_end`."""

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        """Before each epoch of `fit`."""

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        """After each epoch of `fit`, with its training and `val_` results."""

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        """Before each training step."""
        self.on_batch_begin(batch, logs)

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        """After each training step, with the epoch's results so far."""
        self.on_batch_end(batch, logs)

    def on_test_batch_begin(self, batch: int, logs: Logs = None) -> None:
        """Before each step of `evaluate` or of validation."""

    def on_test_batch_end(self, batch: int, logs: Logs = None) -> None:
        """After each step of `evaluate` or of validation, with the results so far."""

    def on_predict_batch_begin(self, batch: int, logs: Logs = None) -> None:
        """Before each step of `predict`."""

    def on_predict_batch_end(self, batch: int, logs: Logs = None) -> None:
        """After each step of `predict`, with its `outputs` in `logs`."""

    def on_train_begin(self, logs: Logs = None) -> None:
        """At the start of `fit`."""

    def on_train_end(self, logs: Logs = None) -> None:
        """At the end of `fit`, with the last epoch's results."""

    def on_test_begin(self, logs: Logs = None) -> None:
        """At the start of `evaluate` or of validation."""

    def on_test_end(self, logs: Logs = None) -> None:
        """At the end of `evaluate` or of validation, with the results."""

    def on_predict_begin(self, logs: Logs = None) -> None:
        """At the start of `predict`."""

    def on_predict_end(self, logs: Logs = None) -> None:
        """At the end of `predict`."""
