"""Calling several callbacks as one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from keras_lite import tree
from keras_lite.callbacks.callback import Callback, Logs
from keras_lite.callbacks.reporting import History, ProgbarLogger, flat_logs


def host_logs(logs: Logs) -> dict[str, Any]:
    """`logs` with Python floats for scalars and NumPy arrays for the rest. Waits for the device."""

    def fetch(value: Any) -> Any:
        if not hasattr(value, "__array__"):
            return value
        return float(value) if np.ndim(value) == 0 else np.array(value)

    return {name: fetch(value) for name, value in flat_logs(logs).items()}


def _numbered(hook: str, number: str) -> Any:
    if number == "epoch":
        return lambda self, epoch, logs=None: self._tell(hook, logs, epoch)
    return lambda self, batch, logs=None: self._tell(hook, logs, batch)


def _plain(hook: str) -> Any:
    return lambda self, logs=None: self._tell(hook, logs)


def _overrides(callback: Callback, hook: str) -> bool:
    return getattr(getattr(callback, hook), "__func__", None) is not getattr(Callback, hook)


class CallbackList(Callback):
    """Passes each hook on to several callbacks, for `fit` and for loops of your own.

    Args:
        callbacks: The callbacks, in the order in which they are called. `History`, `ProgbarLogger`
            and `BackupAndRestore` come after the others.
        add_history: Whether to add a `History`, if there is none.
        add_progbar: Whether to add a `ProgbarLogger`, if there is none.
        model: What each callback sees as its `model`.
        params: Further keywords, such as `epochs`, `steps` and `verbose`, which each callback sees
            as its `params`.
    """

    def __init__(
        self,
        callbacks: Any = None,
        add_history: bool = False,
        add_progbar: bool = False,
        model: Any = None,
        **params: Any,
    ) -> None:
        given = tree.flatten(callbacks) if callbacks else []
        for callback in given:
            if not isinstance(callback, Callback):
                raise ValueError(f"`callbacks` holds {callback!r}; pass instances of Callback.")
        for wanted, kind in ((add_history, History), (add_progbar, ProgbarLogger)):
            if wanted and not any(isinstance(callback, kind) for callback in given):
                given.append(kind())
        self.callbacks: list[Callback] = sorted(given, key=lambda callback: callback._rank)
        if model is not None:
            self.set_model(model)
        if params:
            self.set_params(params)

    def set_model(self, model: Any) -> None:
        self._model = model
        for callback in self.callbacks:
            callback.set_model(model)

    def set_params(self, params: dict[str, Any]) -> None:
        self.params = params
        for callback in self.callbacks:
            callback.set_params(params)

    def _tell(self, hook: str, logs: Logs, *number: int) -> None:
        # One dict for all, and the caller's own if it is ready: callbacks add entries to it.
        is_ready = logs is not None and all(type(value) is float for value in logs.values())
        logs = logs if is_ready or "predict" in hook and logs else host_logs(logs)
        for callback in self.callbacks:
            is_unheard = hook.startswith("on_batch") and not _overrides(callback, hook)
            name = hook.replace("on_", "on_train_") if is_unheard else hook
            getattr(callback, name)(*number, logs)

    def _batch_hook(self, hook: str) -> tuple[list[Callable[..., Any]], bool]:
        """The overrides of a batch hook, and whether any of them needs its logs on the host."""
        names = {hook, hook.replace("_train", "")}
        listeners = [c for c in self.callbacks if any(_overrides(c, name) for name in names)]
        needs_host = not all(callback._takes_device_logs for callback in listeners)
        return [getattr(callback, hook) for callback in listeners], needs_host

    on_epoch_begin = _numbered("on_epoch_begin", "epoch")
    on_epoch_end = _numbered("on_epoch_end", "epoch")
    on_batch_begin = _numbered("on_batch_begin", "batch")
    on_batch_end = _numbered("on_batch_end", "batch")
    on_train_batch_begin = _numbered("on_train_batch_begin", "batch")
    on_train_batch_end = _numbered("on_train_batch_end", "batch")
    on_test_batch_begin = _numbered("on_test_batch_begin", "batch")
    on_test_batch_end = _numbered("on_test_batch_end", "batch")
    on_predict_batch_begin = _numbered("on_predict_batch_begin", "batch")
    on_predict_batch_end = _numbered("on_predict_batch_end", "batch")
    on_train_begin, on_train_end = _plain("on_train_begin"), _plain("on_train_end")
    on_test_begin, on_test_end = _plain("on_test_begin"), _plain("on_test_end")
    on_predict_begin, on_predict_end = _plain("on_predict_begin"), _plain("on_predict_end")
