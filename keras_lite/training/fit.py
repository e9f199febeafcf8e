"""One run of `fit`: its epochs, and the snapshots from which it can resume."""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_lite import tree
from keras_lite.callbacks.callback_list import CallbackList, host_logs
from keras_lite.core import seeds
from keras_lite.core.checks import Report
from keras_lite.core.logging import warn
from keras_lite.core.variable import Variable
from keras_lite.runtime import views
from keras_lite.training import placement
from keras_lite.training.cursor import Cursor
from keras_lite.training.runner import NanWatch, Runner

if TYPE_CHECKING:
    from keras_lite.training.trainer import Trainer

Snapshot = tuple[dict[str, np.ndarray], dict[str, Any]]


class Fit:
    """`epoch` and `step` say what comes next. `validate(epoch)` returns its `val_` logs."""

    def __init__(
        self,
        model: Trainer,
        runner: Runner,
        cursor: Cursor,
        sample: Any,
        callbacks: CallbackList,
        validate: Callable[[int], dict[str, Any]] | None,
        initial_epoch: int,
    ) -> None:
        self.model, self.cursor, self.callbacks, self._validate = model, cursor, callbacks, validate
        self.epoch, self.step, self.total_steps = initial_epoch, 0, 0
        self._runner, self._sample, self._report = runner, sample, Report()
        self._logs: dict[str, Any] = {}
        self._watch = NanWatch(model._node_graph.input_names if model._node_graph else [])
        self._resumed: Snapshot | None = None

    def run(self, epochs: int) -> None:
        """Train until `epochs` have been done or something stops the run."""
        model, callbacks = self.model, self.callbacks
        callbacks.on_train_begin()
        while self.epoch < epochs and not model.stop_training:
            epoch = self._watch.epoch = self.epoch
            model.reset_metrics()
            callbacks.on_epoch_begin(epoch)
            if self.step and self._resumed:  # undo what starting this epoch a second time did
                self.restore(*self._resumed)
            self._resumed = None
            batches = self.cursor.epoch(self.step)
            self._runner.run(batches, callbacks, self._report, self._after_step, self.step)
            self._watch.look()
            if not self.step:
                warn(
                    f"Training stops before epoch {epoch + 1} because the data is used up; a "
                    "generator runs only once, so pass a Dataset, a PyDataset or an endless one."
                )
                break
            held_out = self._validate(epoch) if self._validate else {}
            self._logs = dict(sorted((host_logs(self._logs) | held_out).items()))
            self.epoch, self.step = epoch + 1, 0
            callbacks.on_epoch_end(epoch, self._logs)
            placement.agree_on(model, "stop_training")
        if model.optimizer is not None and model.optimizer.built and self.total_steps:
            with views.at_once():
                model.optimizer.finalize_variable_values(model.trainable_variables)
        callbacks.on_train_end(self._logs)

    def _after_step(self, index: int, batch: Any, logs: Any) -> None:
        self.step, self.total_steps, self._logs = index + 1, self.total_steps + 1, logs
        self._watch.add(index, batch, logs)

    def _variables(self) -> list[Variable]:
        """Everything that a step can read, in an order that a new process arrives at too."""
        model, compiled = self.model, self._runner.compiled
        if not compiled.variables():
            compiled.prepare(self._sample)  # a custom step creates some state only when traced
        touched = compiled.variables() or [seeds.global_generator().state]
        return list(dict.fromkeys(model._all_variables() + model.metrics_variables + touched))

    def snapshot(self) -> Snapshot:
        """All that decides how the run goes on, as arrays and JSON data."""
        self._report.raise_if_failed()
        arrays = {f"variable_{i}": v.numpy() for i, v in enumerate(self._variables())}
        count = len(arrays)

        def encode(value: Any) -> Any:
            if not hasattr(value, "__array__"):
                return value
            arrays[key := f"array_{len(arrays)}"] = np.asarray(value)
            return {"__array__": key}

        state = {
            "place": [self.epoch, self.step, self.total_steps],
            "data": [self.cursor.feed.seed, self.cursor.pass_index, self.cursor.offset],
            "logs": host_logs(self._logs),
            "stop_training": self.model.stop_training,
            "numpy_random": np.random.get_state(),
            "callbacks": [
                [type(c).__name__, {name: getattr(c, name, None) for name in c._resume_attributes}]
                for c in self.callbacks.callbacks
                if c._resume_attributes
            ],
        }
        return arrays, {
            **tree.map_structure(encode, state),
            "variables": count,
            "python_random": random.getstate(),
        }

    def restore(self, arrays: dict[str, np.ndarray], saved: dict[str, Any]) -> None:
        """Go back to a `snapshot`."""
        self._resumed = (arrays, saved)

        def decode(value: Any) -> Any:
            return (
                arrays[value["__array__"]][()]
                if isinstance(value, dict) and "__array__" in value
                else None
            )

        state = tree.traverse(decode, saved)
        variables = self._variables()
        values = [arrays[f"variable_{i}"] for i in range(saved["variables"])]
        if [v.shape for v in variables] != [x.shape for x in values]:
            raise ValueError(
                "The backup is of another model, optimizer or set of metrics; use a `backup_dir` "
                "of this run's own, or delete the old backup."
            )
        for variable, value in zip(variables, values):
            variable.assign(value)
        self.epoch, self.step, self.total_steps = state["place"]
        self.cursor.feed.seed, self.cursor.pass_index, self.cursor.offset = state["data"]
        self._logs, self.model.stop_training = state["logs"], state["stop_training"]
        np.random.set_state(tuple(state["numpy_random"]))
        random.setstate(tree.lists_to_tuples(state["python_random"]))
        remaining = list(self.callbacks.callbacks)
        for name, attributes in state["callbacks"]:
            if callback := next((c for c in remaining if type(c).__name__ == name), None):
                remaining.remove(callback)
                vars(callback).update(attributes)
