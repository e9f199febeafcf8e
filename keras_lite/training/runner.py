"""Running one kind of step over batches, with as little Python between steps as possible."""

from __future__ import annotations

import itertools
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from keras_lite import tree
from keras_lite.callbacks.callback_list import CallbackList, host_logs
from keras_lite.callbacks.reporting import flat_logs
from keras_lite.core import settings
from keras_lite.core.checks import Report
from keras_lite.core.context import context
from keras_lite.core.logging import warn
from keras_lite.core.tensors import to_tensor
from keras_lite.core.variable import Variable
from keras_lite.kernels import compiler
from keras_lite.runtime import views
from keras_lite.runtime.engine import Compiled
from keras_lite.runtime.interrupts import gate
from keras_lite.training import placement, pure, setup

if TYPE_CHECKING:
    from keras_lite.training.trainer import Trainer

# Steps run ahead of the host. This often, it waits to see whether a value check has failed.
_STEPS_PER_LOOK = 64
_COMPILES_BEFORE_WARNING = 8
# On a CPU, batches that are kept crowd the weights out of the cache.
_WATCHED_BYTES, _WATCHED_BYTES_ON_CPU = 2**25, 2**19


class StopFlag:
    """`stop_evaluating` or `stop_predicting`. Each thread that is in such a loop has its own."""

    def __init__(self) -> None:
        self._of_thread: dict[int, bool] = {}
        self._last = False

    def get(self) -> bool:
        """Whether this thread's loop was told to stop, or else the last one."""
        return self._of_thread.get(threading.get_ident(), self._last)

    def set(self, value: bool) -> None:
        """Tell this thread's loop, or all loops if it is in none."""
        own = threading.get_ident()
        threads = [own] if own in self._of_thread else self._of_thread
        self._of_thread.update(dict.fromkeys(threads, value))
        self._last = value

    @contextmanager
    def watched(self) -> Iterator[None]:
        """A block in which this thread is in a loop."""
        outer = self._of_thread.get(own := threading.get_ident())
        self._of_thread[own] = False
        try:
            yield
        finally:
            self._last = self._of_thread.pop(own)
            if outer is not None:
                self._of_thread[own] = outer


class Runner:
    """The "train", "test" or "predict" step of a model, compiled unless the model says not to."""

    def __init__(self, model: Trainer, mode: str) -> None:
        self.mode, self._model, self.stop = mode, model, StopFlag()
        self.forget()

    def forget(self) -> None:
        """Drop all that has been compiled."""
        self._shapes: list[list[Any]] = []
        self.compiled = Compiled(
            self._dispatch_step,
            self._expected,
            transparent=False,
            is_wanted=self._model._compiles_steps,
            on_compile=self._note_compile,
        )

    def step(self, batch: Any, report: Report) -> Any:
        """Dispatch one step. It changes nothing if a check in it or in `report` has failed."""
        program, arrays = self.compiled.prepare(batch)
        return self._step_eagerly(batch) if program is None else program(arrays, report)

    def _dispatch_step(self, batch: Any) -> Any:
        batch = placement.split(batch)
        with context.using(producers={}):
            result = pure.take_step(
                self._model,
                self.mode,
                batch[0] if len(batch) == 1 and _is_bare(batch[0]) else batch,
            )
        if self.mode != "predict" and not isinstance(result, dict):
            raise ValueError(
                f"`{self.mode}_step` returned a {type(result).__name__}; return a dict of logs, "
                "such as {'loss': loss}."
            )
        return result

    def _step_eagerly(self, batch: Any) -> Any:
        def convert(x: Any) -> Any:
            return to_tensor(x) if isinstance(x, np.ndarray) and x.dtype.kind not in "OSUT" else x

        if self.mode != "train":
            return self._dispatch_step(tree.map_structure(convert, batch))
        setup.ready_optimizer(self._model)
        with views.at_once():
            return self._dispatch_step(tree.map_structure(convert, batch))

    def _expected(self) -> list[Variable]:
        model = self._model
        if self.mode == "predict":
            return model.variables
        if self.mode == "train":
            setup.ready_optimizer(model)
        own = model._all_variables() if self.mode == "train" else model.variables
        return own + model.metrics_variables

    def _note_compile(self, shapes: list[Any]) -> None:
        if shapes in self._shapes:
            return
        self._shapes.append(shapes)
        if len(self._shapes) == _COMPILES_BEFORE_WARNING:
            columns = [list(dict.fromkeys(column)) for column in zip(*self._shapes)]
            changing = max(columns, key=len)
            warn(
                f"The {self.mode} step keeps compiling because a shape keeps changing: "
                f"{', '.join(map(str, changing))}; pad the batches to a few sizes."
            )

    def run(
        self,
        batches: Iterator[Any],
        callbacks: CallbackList,
        report: Report,
        after_step: Callable[[int, Any, Any], None] | None = None,
        first: int = 0,
    ) -> Any:
        """Take a step for each batch, numbered from `first`, and return the last one's result."""
        model, step, result = self._model, self.step, None
        on_begin, _ = callbacks._batch_hook(f"on_{self.mode}_batch_begin")
        on_end, needs_host = callbacks._batch_hook(f"on_{self.mode}_batch_end")
        stop_flag = {"train": "stop_training", "test": "stop_evaluating"}.get(
            self.mode, "stop_predicting"
        )
        group, index = model.steps_per_execution, first
        with gate.watching(), placement.in_step(model, stop_flag):
            for leading in batches:
                for hook in on_begin:
                    hook(index, {})
                for batch in itertools.chain([leading], itertools.islice(batches, group - 1)):
                    result = step(batch, report)
                    if after_step is not None:
                        after_step(index, batch, result)
                    index += 1
                    if index % _STEPS_PER_LOOK == 0:
                        report.raise_if_failed()
                if on_end:
                    logs = {"outputs": result} if self.mode == "predict" else result
                    if needs_host:
                        report.raise_if_failed()
                        logs = logs if self.mode == "predict" else host_logs(logs)
                    for hook in on_end:
                        hook(index - 1, logs)
                if getattr(model, stop_flag):
                    break
        report.raise_if_failed()
        return result


def _is_bare(x: Any) -> bool:
    """Whether a lone `x` can go to a step as it is, without being taken for `(x, y)`."""
    return not isinstance(x, (list, tuple))


class NanWatch:
    """Warns once when the loss stops being finite, naming the step and the input to blame.

    It keeps the last few batches and looks only now and then, so the device never waits for it.
    """

    def __init__(self, input_names: list[str]) -> None:
        self._input_names = input_names
        self._recent: list[tuple[int, Any, Any]] = []
        self._window = 0
        self._active = settings.values.value_checks
        self.epoch = 0

    def add(self, step: int, batch: Any, logs: Any) -> None:
        """Note a step that has been dispatched."""
        if not self._active:
            return
        if not self._window:
            size = sum(getattr(x, "nbytes", 0) for x in jax.tree.leaves(batch))
            room = _WATCHED_BYTES_ON_CPU if compiler.platform() == "cpu" else _WATCHED_BYTES
            self._window = max(3, min(_STEPS_PER_LOOK, room // max(size, 1)))
        if len(self._recent) >= self._window:
            self.look(running=2)
        self._recent.append((step, batch, logs))

    def look(self, running: int = 0) -> None:
        """Check the steps noted so far, but for the last few, which may still be `running`."""
        done = len(self._recent) - running
        recent, self._recent = self._recent[:done], self._recent[done:]
        if not recent or _is_finite(recent[-1][2]):
            return
        self._active = False
        step, batch, _ = next(entry for entry in recent if not _is_finite(entry[2]))
        culprits = [name for name, x in self._named(batch) if not _all_finite(x)]
        cause = (
            f"{' and '.join(culprits)} holds NaN or infinity; clean or impute the data"
            if culprits
            else "the batch itself is finite, so lower the learning rate or clip the gradients"
        )
        warn(f"The loss became non-finite at step {step + 1} of epoch {self.epoch + 1}: {cause}.")

    def _named(self, batch: Any) -> Iterator[tuple[str, Any]]:
        for part, data in zip(("x", "y", "sample_weight"), batch):
            leaves = tree.flatten_with_path(data)
            names = (
                self._input_names if part == "x" and len(self._input_names) == len(leaves) else []
            )
            for (path, x), name in itertools.zip_longest(leaves, names):
                where = part + "".join(f"[{key!r}]" for key in path)
                yield (
                    f"{where} (input '{name}')" if name and not isinstance(data, dict) else where,
                    x,
                )


def _all_finite(x: Any) -> bool:
    is_float = jax.numpy.issubdtype(getattr(x, "dtype", int), jax.numpy.floating)
    return not is_float or bool((np if isinstance(x, np.ndarray) else jax.numpy).isfinite(x).all())


def _is_finite(logs: Any) -> bool:
    losses = (value for name, value in flat_logs(logs).items() if name.endswith("loss"))
    return all(math.isfinite(np.asarray(value, np.float64).sum()) for value in losses)
