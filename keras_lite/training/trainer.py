"""`fit`, `evaluate`, `predict` and their one-batch forms."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import jax
import numpy as np

from keras_lite import tree
from keras_lite.callbacks.callback_list import CallbackList, host_logs
from keras_lite.callbacks.reporting import History
from keras_lite.core import settings, shapes
from keras_lite.core.arguments import no_more, one_of, positive_int
from keras_lite.core.context import is_eager
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.tracebacks import entry_point
from keras_lite.data.batches import unpack_x_y_sample_weight
from keras_lite.data.feed import Feed, feed, split_validation
from keras_lite.distribution.processes import explaining_lost_peers
from keras_lite.hostdata import text
from keras_lite.training import host, padding, placement
from keras_lite.training.cursor import Cursor
from keras_lite.training.fit import Fit
from keras_lite.training.setup import Compilable

_WHOLE = 2**62  # a batch size that no array reaches


class Trainer(Compilable):
    """The loops. Data is arrays (or nests of them), a DataFrame, or any iterable of batches."""

    history: History | None = None
    stop_training = stop_evaluating = stop_predicting = False
    _current_fit: Fit | None = None

    @entry_point
    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool | str = True,
        class_weight: dict[Any, Any] | None = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: Any = 1,
    ) -> History:
        """Train from epoch `initial_epoch` up to epoch `epochs`, and return the History.

        `validation_split` holds out the last rows of arrays, unless there is `validation_data`.
        Validation runs every `validation_freq` epochs, or after the epochs in that list.
        `verbose` is 0 for silence, 1 for a progress bar and 2 for a line per epoch.
        """
        self._require_compiled("fit")
        limits = settings.values
        epochs = min(epochs, limits.max_epochs or epochs)
        if validation_split and validation_data is None:
            (x, y, sample_weight), validation_data = split_validation(
                x, y, sample_weight, validation_split, **self._data_layout()
            )
        options = {"batch_size": batch_size, "shuffle": shuffle, "class_weight": class_weight}
        cursor, sample = self._cursor_over("train", x, y, sample_weight, steps_per_epoch, **options)
        with self._apart_from_fit(), ExitStack() as stack:
            stack.enter_context(closing(cursor))
            hooks = self._hooks_from(callbacks, verbose, cursor, epochs, add_history=True)
            validate: Callable[[int], dict[str, Any]] = lambda epoch: {}  # noqa: E731
            if validation_data is not None:
                held_out, _ = self._cursor_over(
                    "test",
                    *unpack_x_y_sample_weight(validation_data),
                    validation_steps,
                    batch_size=validation_batch_size or batch_size,
                )
                stack.enter_context(closing(held_out))
                is_due = _schedule(validation_freq)
                validate = functools.partial(self._logs_if_due, held_out, hooks, is_due)
            outer, self.stop_training = self._current_fit, False
            stack.callback(setattr, self, "_current_fit", outer)
            self._current_fit = Fit(self, cursor, sample, hooks, validate, initial_epoch)
            self.history = history = next(c for c in hooks.callbacks if isinstance(c, History))
            self._runner_for("train")
            self._current_fit.run(epochs)
        return history

    def _logs_if_due(
        self, cursor: Cursor, hooks: CallbackList, is_due: Callable[[int], bool], epoch: int
    ) -> dict[str, Any]:
        logs = self._logs_over(cursor, hooks) if is_due(epoch + 1) else {}
        return {f"val_{name}": value for name, value in logs.items()}

    @entry_point
    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
        **kwargs: Any,
    ) -> Any:
        """The loss and the metrics on some data: a list in `metrics_names` order, or a dict."""
        no_more("evaluate", kwargs)
        self._require_compiled("evaluate")
        cursor, _ = self._cursor_over("test", x, y, sample_weight, steps, batch_size=batch_size)
        with self._apart_from_fit(), closing(cursor):
            logs = self._logs_over(cursor, self._hooks_from(callbacks, verbose, cursor))
        return self._logs_as_returned(logs, return_dict)

    def _logs_over(self, cursor: Cursor, hooks: CallbackList) -> dict[str, Any]:
        self.stop_evaluating = False
        self.reset_metrics()
        hooks.on_test_begin()
        cursor.rewind()
        result = self._runner_for("test").run(cursor.epoch(), hooks)
        if result is None:
            raise ValueError(
                "The data to evaluate on is used up, as a generator runs only once; pass arrays, "
                "a Dataset, a PyDataset, or an endless generator with a number of steps."
            )
        logs = dict(sorted(host_logs(result).items()))
        hooks.on_test_end(logs)
        return logs

    def _logs_as_returned(self, logs: dict[str, Any], return_dict: bool) -> Any:
        self._last_names = tuple(logs)
        if return_dict:
            return logs
        values = [logs[name] for name in self._in_metric_order(logs)]
        return values[0] if len(values) == 1 else values

    @entry_point
    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> Any:
        """The outputs for all of `x`, computed batch by batch, as NumPy arrays."""
        is_quiet = verbose == 0 and steps is None and callbacks is None
        ready = self._ready_for(x) if is_quiet and type(x) is np.ndarray else None
        if ready and len(x) <= (batch_size or 32):
            return ready(x)
        cursor, sample = self._cursor_over("predict", x, None, None, steps, batch_size=batch_size)
        results: list[Any] = []

        def collect(index: int, batch: Any, outputs: Any) -> None:
            if results:  # one step late, so that the device is never idle
                results[-1] = placement.to_host(*results[-1])
            results.append((outputs, cursor.placer.own_rows))

        with self._apart_from_fit(), closing(cursor):
            self.stop_predicting = False
            hooks = self._hooks_from(callbacks, verbose, cursor)
            hooks.on_predict_begin()
            self._runner_for("predict").run(cursor.epoch(), hooks, collect)
            hooks.on_predict_end()
        if not results:
            return self._no_predictions(sample)
        results[-1] = placement.to_host(*results[-1])
        return self._as_called(jax.tree.map(_join, *results))

    def _ready_for(self, x: np.ndarray) -> Callable[[np.ndarray], Any] | None:
        """What predicts `x`, if a batch like it has been through the whole route unchanged."""
        cache = self._compiled_functions()
        ready = cache.get(key := ("ready", x.shape, x.dtype))
        if not ready or self._current_fit or settings.values.distribution or not is_eager():
            return None
        if self.run_eagerly or not self._jit_compile:
            return self._predict_in_one_step
        if ready is True:
            compiled = self._runner_for("predict").compiled
            direct = compiled and compiled.prepare((x,))[0].as_numpy_function()
            ready = cache[key] = direct or self._predict_in_one_step
        return ready

    def _predict_in_one_step(self, x: np.ndarray) -> Any:
        runner = self._runner_for("predict")
        outputs = runner.step((x,))
        runner.look()
        return self._as_called(jax.tree.map(np.array, outputs))

    def _as_called(self, outputs: Any) -> Any:
        """Compiling sorts the keys of dicts; give them back in the model's own order."""
        layout, outputs = self._symbolic_outputs(), text.restored(outputs)
        if (
            isinstance(layout, dict)
            and isinstance(outputs, dict)
            and layout.keys() == outputs.keys()
        ):
            return {key: outputs[key] for key in layout}
        return outputs

    def _no_predictions(self, sample: Any) -> Any:
        specs = tree.map_structure(lambda x: KerasTensor((1, *x.shape[1:]), x.dtype), sample)
        outputs = shapes.infer(self._runner_for("predict")._dispatch_step, specs)
        return tree.map_structure(lambda t: np.zeros((0, *t.shape[1:]), t.dtype), outputs)

    @entry_point
    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: dict[Any, Any] | None = None,
        return_dict: bool = False,
    ) -> Any:
        """Take one training step, and return the loss and the metrics on that batch."""
        self._require_compiled("train_on_batch")
        logs = self._logs_on_batch("train", x, y, sample_weight, class_weight=class_weight)
        return self._logs_as_returned(dict(sorted(host_logs(logs).items())), return_dict)

    @entry_point
    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        """The loss and the metrics on one batch."""
        self._require_compiled("test_on_batch")
        with self._apart_from_fit():
            logs = self._logs_on_batch("test", x, y, sample_weight)
        return self._logs_as_returned(dict(sorted(host_logs(logs).items())), return_dict)

    def predict_on_batch(self, x: Any) -> Any:
        """The outputs for one batch, as NumPy arrays."""
        return self.predict(x, batch_size=_WHOLE, verbose=0)

    def _logs_on_batch(self, mode: str, x: Any, y: Any, weight: Any, **options: Any) -> Any:
        cursor, _ = self._cursor_over(mode, x, y, weight, 1, batch_size=_WHOLE, **options)
        runner = self._runner_for(mode)
        self.reset_metrics()
        with closing(cursor):
            result = runner.step(next(cursor.epoch()))
        runner.look()
        return result

    def _data_layout(self) -> dict[str, Any]:
        """What tells the data's structure: the symbolic inputs and the outputs' names."""
        return {"inputs": None, "output_names": None}

    def _feed_of(self, x: Any, y: Any, weight: Any, **options: Any) -> Feed:
        """The batches of some data. Host layers that lead the model plug in here."""
        options.update(pad_ragged=padding.masks_padding(self), transform=host.transform(self))
        return feed(x, y, weight, **self._data_layout(), **options)

    def _cursor_over(
        self, mode: str, x: Any, y: Any, weight: Any, steps: int | None, **options: Any
    ) -> tuple[Cursor, Any]:
        """A cursor over some data, and a sample batch, for which the model is then built."""
        if x is None:
            raise ValueError("`x` is None; pass the input data.")
        steps = None if steps in (None, -1) else positive_int("steps", steps)
        if limit := settings.values.max_steps_per_epoch:
            steps = min(steps or limit, limit)
        source = self._feed_of(x, y, weight, **options)
        sample = source.peek()
        if sample is None or (mode != "predict" and source.num_batches == 0):
            raise ValueError("The data is empty; pass at least one row, or a fresh generator.")
        if not self._runner_is_eager():
            host.refuse_text(sample)
        self._build_for_batch(mode, sample)
        placement.prepare(self)
        is_stream = not hasattr(tree.flatten(x)[0], "shape") and not tree.is_nested(x)
        if limit and source.num_batches:
            steps = min(steps or limit, source.num_batches)
        if mode == "predict" and type(x) is np.ndarray and _is_unchanged(x, sample[0]):
            self._compiled_functions()["ready", x.shape, x.dtype] = True
        return Cursor(source, steps, padding.bucketing(self, mode) if is_stream else None), sample

    def _hooks_from(
        self, given: Any, verbose: Any, cursor: Cursor, epochs: int = 1, add_history: bool = False
    ) -> CallbackList:
        verbose = min(verbose, 2) if isinstance(verbose, int) else verbose  # scripts pass 3 too
        verbose = 1 if verbose == "auto" else int(one_of("verbose", verbose, ("auto", 0, 1, 2)))
        given = given.callbacks if isinstance(given, CallbackList) else given
        params = {"verbose": verbose, "epochs": epochs, "steps": cursor.length}
        return CallbackList(given, add_history, verbose != 0, self, **params)

    @contextmanager
    def _apart_from_fit(self) -> Iterator[None]:
        """Keep what a callback asks of the model from disturbing the run that called it."""
        if self._current_fit is None:
            with explaining_lost_peers():
                yield
            return
        variables = [*self.non_trainable_variables, *self.metrics_variables]
        variables.append(self._global_seed_state())
        values = [(v, v._read()) for v in variables if not v._is_deferred]
        history, stop_training = self.history, self.stop_training
        try:
            yield
        finally:
            self.history, self.stop_training = history, stop_training
            for variable, value in values:
                variable.assign(value)


def _schedule(frequency: Any) -> Callable[[int], bool]:
    if isinstance(frequency, (list, tuple, set, range)):
        return lambda epoch: epoch in frequency
    every = positive_int("validation_freq", frequency)
    return lambda epoch: epoch % every == 0


def _is_unchanged(x: np.ndarray, batch: Any) -> bool:
    is_float = x.dtype.kind == "f"
    return (
        isinstance(batch, np.ndarray)
        and x.size > 0
        and batch.shape == x.shape
        and (batch.dtype == x.dtype or (is_float and batch.dtype == np.float32))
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
