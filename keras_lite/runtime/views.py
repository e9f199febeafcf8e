"""A thread's own view of Variables, so that it sees whole steps and disturbs no run of `fit`.

In a view, some Variables are stood in for by twins that share their buffers. What the thread
writes to those is stored all at once when the view closes, unless it belongs to a run.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Protocol

from keras_lite.core import claims, seeds
from keras_lite.core.context import context
from keras_lite.core.types import Tensor
from keras_lite.core.variable import Variable
from keras_lite.core.watch import revision
from keras_lite.runtime.interrupts import gate


class Owner(Protocol):
    """What a view needs to know of a layer."""

    name: str

    @property
    def weights(self) -> list[Variable]: ...
    @property
    def variables(self) -> list[Variable]: ...
    @property
    def non_trainable_variables(self) -> list[Variable]: ...
    @property
    def metrics_variables(self) -> list[Variable]: ...
    def _all_variables(self) -> list[Variable]: ...


class View:
    """Twins of `variables`, all from one moment. If `private`, whatever is written gets one too."""

    def __init__(self, variables: Iterable[Variable], private: bool) -> None:
        self._outer: View | None = context.view
        self._private = private
        self._twins: dict[Variable, Variable] = {}
        self._written: set[Variable] = set()
        self._adopt({variable for variable in variables if not variable._is_deferred})

    def _adopt(self, variables: set[Variable]) -> None:
        def copy() -> None:
            self._twins.update({v: self._beneath(v, False)._twin() for v in variables})

        claims.holding(variables, claims.NOTHING, copy)

    def _beneath(self, variable: Variable, writing: bool) -> Variable:
        return variable if self._outer is None else self._outer.holder(variable, writing)

    def holder(self, variable: Variable, writing: bool = False) -> Variable:
        """The Variable that holds the value of `variable` here."""
        if writing and self._private and variable not in self._twins:
            self._adopt({variable})
        if variable not in self._twins:
            return self._beneath(variable, writing)
        if writing:
            self._written.add(variable)
        return self._twins[variable]

    @contextmanager
    def open(self, dropped: Callable[[], Iterable[Variable]] = tuple) -> Iterator[View]:
        """Use this view for a block, and then store what was written, apart from `dropped()`."""
        try:
            with context.using(view=self):
                yield self
        finally:
            if self._written:
                holders = {v: self._beneath(v, True) for v in self._written.difference(dropped())}
                gate.hold(
                    claims.holding, claims.NOTHING, self._written, self._store, holders, dropped
                )

    def _store(
        self, holders: dict[Variable, Variable], dropped: Callable[[], Iterable[Variable]]
    ) -> None:
        # Asked again, for a run may have begun while this thread waited for its turn.
        for variable in holders.keys() - dropped():
            twin = self._twins[variable]
            holders[variable]._store(twin._value, twin._exclusive)


class _Run:
    """A `fit` in progress."""

    def __init__(self, model: Owner) -> None:
        self.model, self.thread = model, threading.get_ident()
        self._known: tuple[object, frozenset[Variable]] = (None, frozenset())

    def state(self) -> frozenset[Variable]:
        if self._known[0] is not (token := revision.token):
            own = self.model._all_variables() + self.model.metrics_variables
            self._known = token, frozenset(own)
        return self._known[1]

    def guarded(self) -> list[Variable]:
        """What this thread's calls must not change. The run's callbacks may steer its weights."""
        model, seed = self.model, seeds.global_generator().state
        if self.thread != threading.get_ident():
            return [*self.state(), seed]
        return [*model.non_trainable_variables, *model.metrics_variables, seed]


_runs: dict[Owner, _Run] = {}


def _runs_on(layer: Owner, own_too: bool) -> list[_Run]:
    """The runs that train `layer` or a part of it."""
    runs = [run for run in tuple(_runs.values()) if own_too or run.thread != threading.get_ident()]
    variables = layer.variables if runs else ()
    return [run for run in runs if run.model is layer or not run.state().isdisjoint(variables)]


def refuse_if_training(model: Owner) -> None:
    """Raise if another thread is in `model.fit`."""
    if (run := _runs.get(model)) is not None and run.thread != threading.get_ident():
        raise RuntimeError(
            f"Model '{model.name}' is being trained by `fit` in another thread; wait for that to "
            "end, or train a copy."
        )


@contextmanager
def training(model: Owner) -> Iterator[None]:
    """A run of `fit`. One that a callback starts changes only the weights and the optimizer."""
    if _runs.setdefault(model, run := _Run(model)) is not run:
        refuse_if_training(model)
        with View((), private=True).open(run.guarded):
            yield
        return
    try:
        yield
    finally:
        del _runs[model]


def _is_alone() -> bool:
    threading.current_thread()  # which makes one that Python did not start count too
    return threading.active_count() == 1


def reading(
    layer: Owner, private: bool = False, own_too: bool = True
) -> AbstractContextManager[object]:
    """A block in which `layer` is run: on the weights of one moment, and apart from any `fit`.

    With `private`, other threads see its writes only at the end, as those to metrics need.
    Without `own_too`, it is a part of this thread's own `fit`.
    """
    before = _runs_on(layer, own_too)
    if not before and _is_alone():
        return nullcontext()

    def dropped() -> list[Variable]:
        return [v for run in {*before, *_runs_on(layer, own_too)} for v in run.guarded()]

    # Seeds stay live unless a run needs them, so that threads draw different numbers.
    variables = layer.variables if before else layer.weights
    is_trainer = bool(before) and all(run.thread == threading.get_ident() for run in before)
    return View(() if is_trainer else variables, private or bool(before)).open(dropped)


def snapshot(variables: Iterable[Variable]) -> AbstractContextManager[View]:
    """A block that has `variables` to itself, as they are now, whatever other threads do."""
    return View(() if _is_alone() else variables, private=False).open()


def at_once() -> AbstractContextManager[object]:
    """A block whose assignments other threads see all together."""
    return nullcontext() if _is_alone() else View((), private=True).open()


def assign_all(pairs: Iterable[tuple[Variable, Tensor]]) -> None:
    """Give each Variable its value, at once. If any does not fit, nothing changes."""
    checked = [(variable, variable._checked(value)) for variable, value in pairs]
    with at_once():
        for variable, value in checked:
            variable.assign(value)
