"""Callbacks that steer a run whatever its results are, and one made of plain functions."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from keras_lite.callbacks.callback import Callback, Logs
from keras_lite.core.logging import message
from keras_lite.core.types import Tensor
from keras_lite.optimizers import Optimizer
from keras_lite.optimizers.composite import by_rate_name

Hook = Callable[..., Any] | None


class LambdaCallback(Callback):
    """A callback whose hooks are the given functions.

    Args:
        on_epoch_begin, on_epoch_end: Called around each epoch, with `(epoch, logs)`.
        on_train_begin, on_train_end: Called around the whole of `fit`, with `(logs)`.
        on_train_batch_begin, on_train_batch_end: Called around each step, with `(batch, logs)`.
        **kwargs: Any other hook of `Callback`, by its name. Other names become attributes.
    """

    def __init__(
        self,
        on_epoch_begin: Hook = None,
        on_epoch_end: Hook = None,
        on_train_begin: Hook = None,
        on_train_end: Hook = None,
        on_train_batch_begin: Hook = None,
        on_train_batch_end: Hook = None,
        **kwargs: Any,
    ) -> None:
        kwargs.update(on_epoch_begin=on_epoch_begin, on_epoch_end=on_epoch_end)
        kwargs.update(on_train_begin=on_train_begin, on_train_end=on_train_end)
        kwargs.update(on_train_batch_begin=on_train_batch_begin)
        kwargs.update(on_train_batch_end=on_train_batch_end)
        hooks = [name for name in vars(Callback) if name.startswith("on_")]
        for name, value in kwargs.items():
            if name.startswith("on_") and name not in hooks:
                raise ValueError(f"`{name}` is not a hook and would never run; use one of {hooks}.")
            if value is not None or name not in hooks:
                setattr(self, name, value)


class LearningRateScheduler(Callback):
    """Sets the learning rate before each epoch, and adds it to the logs as "learning_rate".

    For a rate that changes with each step, give the optimizer a `LearningRateSchedule` instead.

    Args:
        schedule: A function `(epoch, rate)` or `(epoch)` that returns the new rate. `epoch` counts
            from 0, and `rate` is the current one.
        verbose: 1 prints each new rate, and 0 is silent.

    >>> model = keras.Sequential([keras.Input((1,)), layers.Dense(1)])
    >>> model.compile(keras.optimizers.SGD(0.5), "mse")
    >>> x, halve = np.ones((4, 1)), LearningRateScheduler(lambda epoch, rate: rate / 2)
    >>> model.fit(x, x, epochs=2, verbose=0, callbacks=[halve]).history["learning_rate"]
    [0.25, 0.125]
    """

    def __init__(self, schedule: Callable[..., Any], verbose: int = 0) -> None:
        self.schedule, self.verbose = schedule, verbose

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        for optimizer in by_rate_name(self.model.optimizer).values():
            self._set_rate(optimizer, epoch)

    def _set_rate(self, optimizer: Any, epoch: int) -> None:
        arguments: tuple[float, ...] = (epoch, float(optimizer.learning_rate))
        try:
            inspect.signature(self.schedule).bind(*arguments)
        except TypeError:
            arguments = (epoch,)
        rate = self.schedule(*arguments)
        if not hasattr(rate, "__float__") or np.ndim(rate) or not math.isfinite(rate):
            raise ValueError(f"`schedule` gave {rate!r} for epoch {epoch}; return a finite number.")
        optimizer.learning_rate = float(rate)
        if self.verbose:
            message(f"\nEpoch {epoch + 1}: the learning rate is {float(rate):.4g}.")

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if logs is not None:
            optimizers = by_rate_name(self.model.optimizer)
            logs.update({name: float(x.learning_rate) for name, x in optimizers.items()})


class TerminateOnNaN(Callback):
    """Ends `fit` at the first step whose loss is NaN or infinite.

    Args:
        raise_error: Whether to raise a `RuntimeError`, in place of printing a message and stopping.
    """

    def __init__(self, raise_error: bool = False) -> None:
        self.raise_error = raise_error

    def on_batch_end(self, batch: int, logs: Logs = None) -> None:
        loss = (logs or {}).get("loss")
        if loss is None or np.isfinite(loss).all():
            return
        text = f"The loss is {loss} at step {batch + 1}; check the data or lower the learning rate."
        if self.raise_error:
            raise RuntimeError(text)
        message(f"\n{text} Training stops.")
        self.model.stop_training = True


class SwapEMAWeights(Callback):
    """Evaluates and predicts with the optimizer's moving averages in place of the weights.

    The optimizer needs `use_ema=True`. Training goes on from the weights themselves.

    Args:
        swap_on_epoch: Whether the callbacks listed after this one, such as `ModelCheckpoint`, see
            the averages at the end of each epoch too.
    """

    _resume_attributes = ("_set_aside",)

    def __init__(self, swap_on_epoch: bool = False) -> None:
        self.swap_on_epoch = swap_on_epoch
        self._set_aside: list[Tensor] | None = None

    def _optimizer(self) -> Optimizer:
        optimizer = getattr(self.model, "optimizer", None)
        if optimizer is None or not any(o.use_ema for o in optimizer._nested_members(Optimizer)):
            raise ValueError("SwapEMAWeights has no averages; give the optimizer `use_ema=True`.")
        return optimizer

    def _use_averages(self, logs: Logs = None) -> None:
        optimizer, weights = self._optimizer(), self.model.trainable_variables
        # A copy, not an exchange: the averages stay where the end of `fit` looks for them.
        if self._set_aside is None:
            self._set_aside = [weight.value for weight in weights]
            optimizer.finalize_variable_values(weights)

    def _use_weights(self, logs: Logs = None) -> None:
        for weight, value in zip(self.model.trainable_variables, self._set_aside or ()):
            weight.assign(value)
        self._set_aside = None

    on_test_begin = on_predict_begin = _use_averages
    on_test_end = on_predict_end = _use_weights

    def on_train_begin(self, logs: Logs = None) -> None:
        self._optimizer()
        self._set_aside = None

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._use_weights()

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if self.swap_on_epoch:
            self._use_averages()

    def on_train_end(self, logs: Logs = None) -> None:
        self._set_aside = None
