"""Callbacks that act when a result improves, or stops improving."""

from __future__ import annotations

import math
import os
import re
import string
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np

from keras_lite import ops
from keras_lite.callbacks.callback import Callback, Logs
from keras_lite.callbacks.callback_list import host_logs
from keras_lite.core import dtypes
from keras_lite.core.arguments import no_more, positive_int
from keras_lite.core.logging import message, warn
from keras_lite.optimizers.composite import by_rate_name
from keras_lite.saving import atomic, files


@dataclass(frozen=True, eq=False)
class _Comparison:
    """A `monitor_op`. Subclasses tell the direction by comparing it with NumPy's or the op."""

    name: str

    def __call__(self, x1: Any, x2: Any) -> Any:
        return getattr(np, self.name)(x1, x2)

    def __eq__(self, other: object) -> bool:
        return other is self or any(other is getattr(home, self.name) for home in (np, ops))

    def __hash__(self) -> int:
        return hash(getattr(np, self.name))


_COMPARISONS = {"min": _Comparison("less"), "max": _Comparison("greater")}


class _Monitor(Callback):
    """Follows the result named `monitor`. NaN is never an improvement.

    Args:
        monitor: The name of the result to follow, as in the logs: "loss" or a metric's name, with
            `val_` in front for the validation data.
        mode: "min" if lower is better, or "max" if higher is. "auto" knows this for losses and for
            most built-in metrics, and else raises an error.
        min_delta: The margin by which a value must beat the best one to count as an improvement.
        verbose: 1 prints a line whenever the callback acts, and 0 is silent.
    """

    def __init__(self, monitor: str, mode: str, min_delta: float, verbose: int) -> None:
        self.monitor, self.min_delta, self.verbose = monitor, abs(min_delta), verbose
        if mode not in ("auto", *_COMPARISONS):
            warn(f"The `mode` {mode!r} is unknown and counts as 'auto'; use 'min' or 'max'.")
            mode = "auto"
        self.mode = mode
        self.monitor_op: Any = _COMPARISONS.get(mode)
        self.best: float | None = None

    def _detect_direction(self, logs: dict[str, Any]) -> Any:
        name = self.monitor.removeprefix("val_")
        tops = getattr(self.model, "metrics", ())
        metrics = [m for top in tops for m in (top, *getattr(top, "metrics", ()))]
        # With several outputs, a result's name starts with its output's.
        matches = [m for m in metrics if f"_{name}".endswith(f"_{m.name}")]
        closest = max(matches, key=lambda metric: len(metric.name), default=None)
        direction = getattr(closest, "_direction", None)
        if direction is None and name != "loss" and not name.endswith("_loss"):
            raise ValueError(
                f"{type(self).__name__} cannot tell whether '{self.monitor}' should rise or fall; "
                f"pass `mode='max'` or `mode='min'`, and check that it is among {sorted(logs)}."
            )
        return _COMPARISONS["max" if direction == "up" else "min"]

    def get_monitor_value(self, logs: Logs) -> Any:
        """The monitored result, or `None` with a warning if `logs` lack it."""
        logs = logs or {}
        self.monitor_op = self.monitor_op or self._detect_direction(logs)
        if (value := logs.get(self.monitor)) is None:
            warn(
                f"{type(self).__name__} found no '{self.monitor}' to monitor; give `fit` "
                f"validation data, or monitor one of {sorted(logs)}."
            )
        elif np.size(value) != 1:
            raise ValueError(f"'{self.monitor}' has shape {np.shape(value)}; monitor a scalar.")
        elif np.ndim(value):  # such as the F-score of a single output
            value = np.asarray(value).item()
        return value

    def _beats(self, value: float, other: float | None) -> bool:
        if other is None:
            return not math.isnan(value)
        margin = self.min_delta if self.monitor_op(0, 1) else -self.min_delta
        return bool(self.monitor_op(value + margin, other))

    def _say(self, text: str) -> None:
        if self.verbose:
            message(text)


class EarlyStopping(_Monitor):
    """Ends `fit` when a result, by default the validation loss, has stopped improving.

    Args:
        patience: The number of epochs in a row without improvement after which training ends. With
            0, as with 1, the first such epoch ends it.
        baseline: Only an improvement that also beats this value starts the count again.
        restore_best_weights: Whether the model goes back to the weights of its best epoch at the
            end of `fit`, even if that was not early.
        start_from_epoch: The number of epochs at the start that are not looked at.

    >>> model = keras.Sequential([keras.Input((1,)), layers.Dense(1)])
    >>> model.compile(keras.optimizers.SGD(0.0), "mse")  # which never improves
    >>> x, stop = np.ones((4, 1)), EarlyStopping("loss", patience=2)
    >>> model.fit(x, x, epochs=50, verbose=0, callbacks=[stop]).epoch
    [0, 1, 2]
    """

    _resume_attributes = ("wait", "best", "best_epoch", "best_weights", "stopped_epoch")

    def __init__(
        self,
        monitor: str = "val_loss",
        min_delta: float = 0,
        patience: int = 0,
        verbose: int = 0,
        mode: str = "auto",
        baseline: float | None = None,
        restore_best_weights: bool = False,
        start_from_epoch: int = 0,
    ) -> None:
        super().__init__(monitor, mode, min_delta, verbose)
        self.patience, self.baseline = patience, baseline
        self.restore_best_weights, self.start_from_epoch = restore_best_weights, start_from_epoch
        self._reset()

    def _reset(self) -> None:
        self.wait = self.stopped_epoch = self.best_epoch = 0
        self.best = None
        self.best_weights: list[np.ndarray] | None = None

    def on_train_begin(self, logs: Logs = None) -> None:
        self._reset()

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        value = self.get_monitor_value(logs)
        if value is None or epoch < self.start_from_epoch:
            return
        self.wait += 1
        if self._beats(value, self.best):
            self.best, self.best_epoch = value, epoch
            self.best_weights = self.model.get_weights() if self.restore_best_weights else None
            self.wait = 0 if self._beats(value, self.baseline) else self.wait
        elif self.wait >= self.patience and epoch > 0:
            self.stopped_epoch, self.model.stop_training = epoch, True

    def on_train_end(self, logs: Logs = None) -> None:
        if self.stopped_epoch:
            self._say(f"Stopped early, after epoch {self.stopped_epoch + 1}.")
        if self.best_weights is not None:
            self._say(f"Going back to the weights of epoch {self.best_epoch + 1}, the best one.")
            self.model.set_weights(self.best_weights)


class ReduceLROnPlateau(_Monitor):
    """Lowers the learning rate when a result, by default the validation loss, stops improving.

    The optimizer's rate must be a number, not a schedule. It is added to the logs as
    "learning_rate".

    Args:
        factor: What the rate is multiplied by, from 0 to below 1.
        patience: The number of epochs in a row without improvement after which the rate is lowered.
        cooldown: The number of epochs to wait after that, before counting again.
        min_lr: The rate is never lowered below this.
    """

    _resume_attributes = ("wait", "best", "cooldown_counter")

    def __init__(
        self,
        monitor: str = "val_loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 0,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0.0,
        **kwargs: Any,
    ) -> None:
        no_more("ReduceLROnPlateau", kwargs)
        super().__init__(monitor, mode, min_delta, verbose)
        if not 0 <= factor < 1:
            raise ValueError(f"`factor` is {factor!r}; use a number from 0 to below 1.")
        self.factor, self.patience, self.cooldown, self.min_lr = factor, patience, cooldown, min_lr
        self.wait = self.cooldown_counter = 0

    def in_cooldown(self) -> bool:
        """Whether the rate was lowered too recently to count stalled epochs."""
        return self.cooldown_counter > 0

    def on_train_begin(self, logs: Logs = None) -> None:
        self.best, self.wait, self.cooldown_counter = None, 0, 0

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        logs = {} if logs is None else logs
        optimizers = by_rate_name(self.model.optimizer)
        logs.update({name: float(x.learning_rate) for name, x in optimizers.items()})
        if (value := self.get_monitor_value(logs)) is None:
            return
        self.cooldown_counter = max(self.cooldown_counter - 1, 0)
        if self._beats(value, self.best):
            self.best, self.wait = value, 0
        elif not self.in_cooldown():
            self.wait += 1
            # The optimizer holds the rate in float32, where `min_lr` may round upwards.
            high = [name for name in optimizers if logs[name] > np.float32(self.min_lr)]
            for name in high if self.wait >= self.patience else ():
                rate = optimizers[name].learning_rate = max(logs[name] * self.factor, self.min_lr)
                self.cooldown_counter, self.wait = self.cooldown, 0
                self._say(f"\nEpoch {epoch + 1}: lowering the learning rate to {rate:.4g}.")


class Checkpointing(_Monitor):
    """Decides when a checkpoint is due. A subclass says where it goes and writes it.

    Args:
        save_best_only: Whether to save only when `monitor` beats all its earlier values.
        save_weights_only: Whether to leave out the architecture, so that the checkpoint is one for
            `load_weights`.
        save_freq: "epoch" to save after each epoch, or the number of steps between two saves.
        initial_value_threshold: With `save_best_only`, a value that `monitor` must beat too, such
            as the best of an earlier run.
    """

    _resume_attributes = ("best", "_unsaved_steps", "_last_batch")
    _takes_device_logs = True

    def __init__(
        self,
        monitor: str,
        mode: str,
        verbose: int,
        save_best_only: bool,
        save_freq: str | int,
        threshold: float | None,
    ) -> None:
        super().__init__(monitor, mode, 0, verbose)
        self.save_best_only = save_best_only
        self.save_freq: Any = save_freq
        if save_freq != "epoch":
            positive_int("save_freq", save_freq)
        self.best = self.initial_value_threshold = threshold
        self._epoch, self._unsaved_steps, self._last_batch = 0, 0, -1
        self._meant_infinite: list[Any] = []

    def _target(self, fields: dict[str, Any]) -> Path:
        raise NotImplementedError

    def _write(self, target: Path) -> Path:
        raise NotImplementedError

    def on_train_begin(self, logs: Logs = None) -> None:
        # Such as an attention mask that is kept as a weight.
        self._meant_infinite = [w for w in self.model.non_trainable_weights if _holds(w, "isinf")]

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._epoch, self._last_batch = epoch, -1

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        if self.save_freq != "epoch":
            self._unsaved_steps += batch - self._last_batch
            self._last_batch = batch
            if self._unsaved_steps >= self.save_freq:
                self._unsaved_steps = 0
                self._save(host_logs(logs), epoch=self._epoch + 1, batch=batch + 1)

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if self.save_freq == "epoch":
            self._save(logs or {}, epoch=epoch + 1)

    def _has_diverged(self, weight: Any) -> bool:
        may_be_infinite = any(weight is other for other in self._meant_infinite)
        return _holds(weight, "isnan") or (not may_be_infinite and _holds(weight, "isinf"))

    def _save(self, logs: dict[str, Any], **place: int) -> None:
        prefix, best = f"\nEpoch {place['epoch']}:", self.best
        if self.save_best_only:
            value = self.get_monitor_value(logs)
            if value is None and best != self.initial_value_threshold:
                return  # an unmeasured model must not replace the best one
            if value is not None and not self._beats(value, best):
                return self._say(f"{prefix} {self.monitor} is no better than {best}; not saving.")
            best = best if value is None else value
        path = self._target({**logs, **place})
        if (broken := next(filter(self._has_diverged, self.model.weights), None)) is not None:
            return warn(
                f"{type(self).__name__} did not write '{path}' because '{broken.path}' holds NaN "
                "or infinity; go on from the last checkpoint, with clean data or a lower learning "
                "rate."
            )
        path, self.best = self._write(path), best
        self._say(f"{prefix} saved {path}.")


def _holds(weight: Any, test: str) -> bool:
    """Whether "isnan" or "isinf" is true of any value. A weight on a mesh is tested where it is."""
    library = np if weight._sharding is None else jnp
    return dtypes.is_float_dtype(weight.dtype) and bool(getattr(library, test)(weight.value).any())


class ModelCheckpoint(Checkpointing):
    """Saves the model during `fit`: after each epoch, every few steps, or when it is at its best.

    A model whose weights have diverged to NaN or infinity is not saved, and a warning says so.

    Args:
        filepath: A path that ends in `.keras` or the legacy `.h5`, or with `save_weights_only` in
            `.weights.h5`. It may hold fields such as `{epoch:02d}` and `{val_loss:.2f}`, and
            `{batch}` when saving by steps. Without fields, each save replaces the last.

    >>> model = keras.Sequential([keras.Input((1,)), layers.Dense(1)])
    >>> model.compile("sgd", "mse")
    >>> x, best = np.ones((4, 1)), ModelCheckpoint("best.keras", "loss", save_best_only=True)
    >>> run = model.fit(x, x, epochs=2, verbose=0, callbacks=[best])
    >>> int(keras.models.load_model("best.keras").optimizer.iterations)
    2
    """

    def __init__(
        self,
        filepath: str | os.PathLike[str],
        monitor: str = "val_loss",
        verbose: int = 0,
        save_best_only: bool = False,
        save_weights_only: bool = False,
        mode: str = "auto",
        save_freq: str | int = "epoch",
        initial_value_threshold: float | None = None,
    ) -> None:
        super().__init__(monitor, mode, verbose, save_best_only, save_freq, initial_value_threshold)
        self.filepath = os.fspath(filepath)
        suffix = ".weights.h5" if save_weights_only else ".keras"
        is_legacy = self.filepath.endswith(".h5") and not self.filepath.endswith(".weights.h5")
        if not (self.filepath.endswith(suffix) or (is_legacy and not save_weights_only)):
            raise ValueError(
                f"`filepath` is '{self.filepath}'; with `save_weights_only={save_weights_only}` "
                f"end it in `{suffix}`."
            )
        self.save_weights_only = save_weights_only

    def _pieces(self) -> list[str]:
        """The text of `filepath` before, between and after its fields."""
        pieces = [""]
        for text, field, _, _ in string.Formatter().parse(self.filepath):
            pieces[-1] += text
            pieces += [""] * (field is not None)
        return pieces

    def on_train_begin(self, logs: Logs = None) -> None:
        super().on_train_begin(logs)
        start, *rest = self._pieces()
        if self._is_chief:
            folder = files.local_path(f"{start}_").parent
            atomic.check_folder(folder, "ModelCheckpoint")
            if not rest and folder.is_dir():
                atomic.check_target(start)

    def on_train_end(self, logs: Logs = None) -> None:
        # A killed run may have been saving under a name that this one did not come to.
        folder, name = os.path.split("\0".join(self._pieces()))
        if self._is_chief and "\0" not in folder and Path(folder).is_dir():
            atomic.sweep(Path(folder), ".*".join(map(re.escape, name.split("\0"))))

    def _target(self, fields: dict[str, Any]) -> Path:
        try:
            return Path(self.filepath.format(**fields))
        except KeyError as error:
            raise KeyError(
                f"`filepath` has the unknown field {error}; use any of {list(fields)}."
            ) from None

    def _write(self, target: Path) -> Path:
        if self._is_chief:
            target.parent.mkdir(parents=True, exist_ok=True)
        # Every process takes part in gathering the weights; only the chief writes.
        (self.model.save_weights if self.save_weights_only else self.model.save)(target)
        return target
