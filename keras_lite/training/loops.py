"""The loops of one model: what `fit`, `evaluate` and `predict` do with their arguments."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from keras_lite import tree
from keras_lite.callbacks.callback_list import CallbackList, host_logs
from keras_lite.callbacks.reporting import History
from keras_lite.core import settings, shapes
from keras_lite.core.arguments import one_of, positive_int
from keras_lite.core.checks import Report
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.tracebacks import entry_point
from keras_lite.distribution.processes import explaining_lost_peers
from keras_lite.hostdata import text
from keras_lite.runtime import views
from keras_lite.runtime.program import Program
from keras_lite.runtime.reads import Reads
from keras_lite.training import placement, setup
from keras_lite.training.cursor import Cursor
from keras_lite.training.fit import Fit
from keras_lite.training.runner import Runner

if TYPE_CHECKING:
    from keras_lite.training.trainer import Trainer

WHOLE = 2**62  # a batch size that no array reaches
Logs = dict[str, Any]


class Loops:
    """Holds a model's three steps, and the `fit` that is running."""

    def __init__(self, model: Trainer) -> None:
        self._model = model
        self.runners = {mode: Runner(model, mode) for mode in ("train", "test", "predict")}
        self.current_fit: Fit | None = None
        # By the shape and dtype of an array that is a batch as it stands: what predicts it,
        # and what that depends on.
        self.direct: dict[Any, tuple[Callable[[np.ndarray], Any], Reads]] = {}

    def forget(self) -> None:
        """Trace the steps anew."""
        self.direct.clear()
        for runner in self.runners.values():
            runner.forget()

    def _hooks(
        self, given: Any, verbose: Any, cursor: Cursor, epochs: int | None = None
    ) -> CallbackList:
        verbose = min(verbose, 2) if isinstance(verbose, int) else verbose  # scripts pass 3 too
        verbose = 1 if verbose == "auto" else int(one_of("verbose", verbose, ("auto", 0, 1, 2)))
        given = given.callbacks if isinstance(given, CallbackList) else given
        is_fit = epochs is not None
        params = {"verbose": verbose, "epochs": epochs if is_fit else 1, "steps": cursor.length}
        return CallbackList(given, is_fit, verbose != 0, self._model, **params)

    def fit(
        self,
        cursor: Cursor,
        sample: Any,
        held_out: Cursor | None,
        validation_freq: Any,
        initial_epoch: int,
        epochs: int,
        verbose: Any,
        callbacks: Any,
    ) -> History:
        """Train on `cursor`, of which `sample` is a batch, and validate on `held_out`."""
        model = self._model
        with explaining_lost_peers(), closing(cursor), ExitStack() as stack:
            if (outer := self.current_fit) is not None:  # one of its callbacks started this run
                stack.callback(
                    vars(model).update, history=model.history, stop_training=model.stop_training
                )
            hooks = self._hooks(callbacks, verbose, cursor, epochs)
            validate = None
            if held_out is not None:
                stack.enter_context(closing(held_out))
                validate = functools.partial(
                    self._validate, held_out, hooks, _schedule(validation_freq)
                )
            stack.callback(setattr, self, "current_fit", outer)
            model.stop_training = False
            self.current_fit = Fit(
                model, self.runners["train"], cursor, sample, hooks, validate, initial_epoch
            )
            model.history = history = next(c for c in hooks.callbacks if isinstance(c, History))
            setup.ready_optimizer(model)
            self.current_fit.run(epochs)
        return history

    def _validate(
        self, cursor: Cursor, hooks: CallbackList, is_due: Callable[[int], bool], epoch: int
    ) -> Logs:
        logs = self._logs_over(cursor, hooks) if is_due(epoch + 1) else {}
        return {f"val_{name}": value for name, value in logs.items()}

    def evaluate(self, cursor: Cursor, verbose: Any, callbacks: Any) -> Logs:
        """The logs of one pass over some data."""
        with views.reading(self._model, private=True), explaining_lost_peers(), closing(cursor):
            return self._logs_over(cursor, self._hooks(callbacks, verbose, cursor))

    def _logs_over(self, cursor: Cursor, hooks: CallbackList) -> Logs:
        runner = self.runners["test"]
        with runner.stop.watched():
            self._model.reset_metrics()
            hooks.on_test_begin()
            cursor.rewind()
            result = runner.run(cursor.epoch(), hooks, Report())
        if result is None:
            raise ValueError(
                "The data to evaluate on is used up, as a generator runs only once; pass arrays, "
                "a Dataset, a PyDataset, or an endless generator with a number of steps."
            )
        logs = dict(sorted(host_logs(result).items()))
        hooks.on_test_end(logs)
        return logs

    def logs_on_batch(self, mode: str, x: Any, y: Any, weight: Any, **options: Any) -> Logs:
        """The logs of one "train" or "test" step."""
        model = self._model
        if mode == "train":
            views.refuse_if_training(model)
        cursor, _ = setup.cursor_over(model, mode, x, y, weight, 1, batch_size=WHOLE, **options)
        if mode == "train":
            setup.ready_optimizer(model)
        apart = (
            views.snapshot(model.metrics_variables)
            if mode == "train"
            else views.reading(model, True)
        )
        with apart, explaining_lost_peers(), closing(cursor):
            model.reset_metrics()
            result = self.runners[mode].step(next(cursor.epoch()), report := Report())
            report.raise_if_failed()
            return dict(sorted(host_logs(result).items()))

    @entry_point
    def predict(
        self, x: Any, batch_size: int | None, verbose: Any, steps: Any, callbacks: Any
    ) -> Any:
        """The outputs for all of `x`."""
        model, runner = self._model, self.runners["predict"]
        cursor, sample = setup.cursor_over(
            model, "predict", x, None, None, steps, batch_size=batch_size
        )
        results: list[Any] = []

        def collect(index: int, batch: Any, outputs: Any) -> None:
            if results:  # one step late, so that the device is never idle
                results[-1] = placement.to_host(*results[-1])
            results.append((outputs, cursor.placer.own_rows))

        with views.reading(model), explaining_lost_peers(), closing(cursor), runner.stop.watched():
            hooks = self._hooks(callbacks, verbose, cursor)
            hooks.on_predict_begin()
            runner.run(cursor.epoch(), hooks, Report(), collect)
            hooks.on_predict_end()
        if not results:
            specs = tree.map_structure(lambda x: KerasTensor((1, *x.shape[1:]), x.dtype), sample)
            outputs = shapes.infer(runner.compiled.function, specs)
            return tree.map_structure(lambda t: np.zeros((0, *t.shape[1:]), t.dtype), outputs)
        is_direct = settings.values.distribution is None and _is_batch(x, sample[0])
        if is_direct and (program := runner.compiled.prepare(sample)[0]) is not None:
            quick = program.as_numpy_function() or functools.partial(self._predict_batch, program)
            dtype = sample[0].dtype
            call = quick if x.dtype == dtype else lambda x: quick(x.astype(dtype))
            self.direct[x.shape, x.dtype] = call, program.reads
        results[-1] = placement.to_host(*results[-1])
        return self._as_called(jax.tree.map(_join, *results))

    @entry_point
    def _predict_batch(self, program: Program, x: np.ndarray) -> Any:
        if program.only_reads:
            outputs = program.run_checked([x])
        else:
            with views.reading(self._model):
                outputs = program.run_checked([x])
        if isinstance(outputs, jax.Array):
            return np.array(outputs)
        return self._as_called(jax.tree.map(np.array, outputs))

    def _as_called(self, outputs: Any) -> Any:
        """Compiling sorts the keys of dicts; give them back in the model's own order."""
        layout, outputs = self._model._symbolic_outputs(), text.restored(outputs)
        are_dicts = isinstance(layout, dict) and isinstance(outputs, dict)
        if are_dicts and layout.keys() == outputs.keys():
            return {key: outputs[key] for key in layout}
        return outputs


def _schedule(frequency: Any) -> Callable[[int], bool]:
    if isinstance(frequency, (list, tuple, set, range)):
        return lambda epoch: epoch in frequency
    every = positive_int("validation_freq", frequency)
    return lambda epoch: epoch % every == 0


def _is_batch(x: Any, batch: Any) -> bool:
    """Whether the feed did nothing to the array `x` but narrow its floats."""
    return (
        type(x) is np.ndarray
        and isinstance(batch, np.ndarray)
        and x.size > 0
        and batch.shape == x.shape
        and (batch.dtype == x.dtype or (x.dtype.kind == "f" and batch.dtype == np.float32))
        and np.array_equal(batch, x.astype(batch.dtype))
    )


def _join(*parts: np.ndarray) -> np.ndarray:
    if not parts[0].ndim:
        return np.stack(parts)
    if len({part.shape[1:] for part in parts}) > 1:
        # Padded batches differ in length; what is past a row's end is padding in any case.
        sizes = np.max([part.shape[1:] for part in parts], axis=0)
        widths = [[(0, 0), *((0, n) for n in sizes - part.shape[1:])] for part in parts]
        parts = tuple(np.pad(part, width) for part, width in zip(parts, widths))
    return np.concatenate(parts)
