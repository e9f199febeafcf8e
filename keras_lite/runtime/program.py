"""A stateful function, traced and compiled for one signature of arguments."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import numpy as np

from keras_lite.core import claims, logits, masks, settings, state, watch
from keras_lite.core.checks import Fault, Flag, Report
from keras_lite.core.context import context
from keras_lite.core.frames import Frame
from keras_lite.core.types import Tensor
from keras_lite.core.variable import Variable
from keras_lite.kernels import choice, compiler
from keras_lite.kernels.native import workspace
from keras_lite.kernels.native.update import is_in_place, unless
from keras_lite.runtime.interrupts import gate
from keras_lite.runtime.reads import Reads, Recording

ARRAYS = (np.ndarray, jax.Array, np.generic)
_value_of = operator.attrgetter("_value")


class _RootFrame(Frame):
    """Notes the Variables it was not given, which would otherwise freeze as constants.

    Once a value check has failed, those that it was given keep their values.
    """

    def __init__(self, values: Iterable[tuple[Variable, Tensor]], fault: Fault) -> None:
        super().__init__(values)
        self.fault = fault
        self.touched: dict[Variable, None] = {}
        self._before = {v: x for v, x in self.values.items() if not isinstance(v, Flag)}
        self._failed: Tensor | None = None
        self._guarded: set[Variable] = set()

    def read(self, variable: Variable) -> Tensor:
        self.touched[variable] = None
        return super().read(variable)

    def write(self, variable: Variable, value: Tensor) -> None:
        self.touched[variable] = None
        if variable is self.fault:
            self._failed, self._guarded = value[0] != 0, set()
        elif is_in_place(value):
            self._guarded.discard(variable)
        elif self._failed is not None and variable in self._before:
            # Guarded now, not at the end, so that an optimizer reads the very slot that is stored.
            # Otherwise XLA computes the slot twice, from more arrays.
            value = jax.lax.select(self._failed, self._before[variable], value)
            self._guarded.add(variable)
        super().write(variable, value)

    def updates(self) -> dict[Variable, Tensor]:
        """The final value of each written Variable, guarded by the checks that came after it."""
        if self._failed is not None:
            open_ = [v for v in self.written if v in self._before and v not in self._guarded]
            old, new = ([values[v] for v in open_] for values in (self._before, self.values))
            self.values.update(zip(open_, unless(self._failed, old, new)))
        return {variable: self.values[variable] for variable in self.written}


class Static:
    """An argument or a result that is no array. Unlike raw values it tells 1 from True."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self._key = id(value) if isinstance(value, Variable) else (type(value), value)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Static) and self._key == other._key


class _Trace(NamedTuple):
    """What a trace found out, beside the computation."""

    touched: list[Variable]
    written: list[Variable]
    flags: list[Flag]
    loss_owners: list[Any]
    structure: Any
    #: For each leaf of the result, `None` if it is an array. Empty if all of them are.
    constants: list[Static | None]


class Program:
    """`function(arrays)` as an XLA program that reads and updates live Variables.

    `expected` are Variables that it will probably touch, which saves a trace. If it is
    `transparent`, masks, logits and added losses come out of it as from a plain call.
    `is_wanted` is asked first, and if it says no, only `reads` is of use.
    """

    reads: Reads

    def __init__(
        self,
        function: Callable[[list[Tensor]], Any],
        arrays: list[Tensor],
        expected: Callable[[], Iterable[Variable]],
        fault: Fault,
        transparent: bool,
        is_wanted: Callable[[], bool],
    ) -> None:
        self._function, self._fault, self._transparent = function, fault, transparent
        with watch.listening(recording := Recording()):
            self.is_compiled = is_wanted()
        if not self.is_compiled:
            self.reads = recording.finish()
            return
        given = list(dict.fromkeys([*expected(), fault, fault.doubts]))
        for _ in range(state.MAX_TRACES):
            traced = jax.jit(lambda values, arrays, given=given: self._pure(given, values, arrays))
            with watch.listening(recording := Recording()):
                is_wanted()
                options = compiler.options() if settings.values.compiler_tuning else None
                settings.values.distribution  # noqa: B018 - it places the arguments
                jaxpr = traced.trace(list(map(_value_of, given)), arrays).jaxpr.jaxpr
            if len(known := list(dict.fromkeys(given + self._trace.touched))) == len(given):
                break
            given = known
        else:
            raise state.endless_variables(given[-1])
        self.reads = recording.finish()
        self._slabs = workspace.plan(jaxpr) if choice.keeps_workspace() else ()
        self._compile(traced, given, arrays, options)

    def _pure(self, given: list[Variable], values: list[Tensor], arrays: list[Tensor]) -> Any:
        with _RootFrame(zip(given, values), self._fault) as frame:
            leaves, structure = jax.tree.flatten(self._function(arrays))
            leaves = [x.value if isinstance(x, Variable) else x for x in leaves]
        updates = {
            v: x if v._sharding is None else jax.lax.with_sharding_constraint(x, v._sharding)
            for v, x in frame.updates().items()
        }
        constants = [None if isinstance(x, ARRAYS) else Static(x) for x in leaves]
        self._trace = trace = _Trace(
            touched=list(frame.touched),
            written=[v for v in updates if not isinstance(v, Flag)],
            flags=[v for v in updates if isinstance(v, Flag)],
            loss_owners=[layer for layer, _ in frame.added_losses],
            structure=structure,
            constants=constants if any(constants) else [],
        )
        outputs = [x for x in leaves if isinstance(x, ARRAYS)]
        losses = [x for _, x in frame.added_losses]
        extras = masks.masks_of(outputs), logits.of_each(outputs), losses
        return (
            [updates[v] for v in trace.written],
            [updates[v] for v in trace.flags],
            outputs,
            extras if self._transparent and jax.tree.leaves(extras) else None,
        )

    def _compile(
        self, traced: Any, given: list[Variable], arrays: list[Tensor], options: Any
    ) -> None:
        self._written, self._flags = self._trace.written, self._trace.flags
        # Each argument costs time. Zeros stand in for the unused ones, and XLA drops them.
        touched, updated = set(self._trace.touched), {*self._written, *self._flags}
        unused = {
            v: jax.typeof(v._value) for v in given if v not in touched and v._sharding is None
        }
        self._kept = [v for v in given if v not in updated and v not in unused]
        self._claim = frozenset(self._kept), frozenset(self._written)
        variables = [*self._written, *self._flags, *self._kept]

        sizes = self._slabs

        def step(
            donated: list[Tensor], flags: list[Tensor], kept: list[Tensor], arrays: Any
        ) -> Any:
            values = dict(zip(variables, donated[: len(donated) - len(sizes)] + flags + kept))
            values |= {v: jax.lax.full(x.shape, 0, x.dtype) for v, x in unused.items()}
            # JAX reuses the trace made above.
            written, *rest = results = traced([values[v] for v in given], arrays)
            return written + workspace.slabs(sizes, after=results), *rest

        self._run = jax.jit(
            step, donate_argnums=0, keep_unused=bool(sizes), compiler_options=options or None
        )
        # Compiled now rather than by the first call, during which other threads have to wait.
        donated, *rest = (list(map(_value_of, g)) for g in (self._written, self._flags, self._kept))
        slabs = workspace.first_slabs(sizes) if sizes else []
        self._run.lower(donated + slabs, *rest, arrays).compile()

    @property
    def variables(self) -> list[Variable]:
        """The Variables that it reads or writes."""
        touched = self._trace.touched if self.is_compiled else ()
        return [v for v in touched if not isinstance(v, Flag)]

    @property
    def only_reads(self) -> bool:
        """Whether it changes no Variable."""
        return not self._written

    def _dispatch(
        self, written: list[Variable], kept: list[Variable], flags: Any, arrays: Any, held: Any
    ) -> Any:
        donated = [v._value if v._exclusive else _copy(v._value) for v in written]
        if sizes := self._slabs:
            donated += held.pop(sizes, None) or workspace.first_slabs(sizes)
            held.clear()  # another program's, such as that of a shorter batch
        results = self._run(donated, flags, list(map(_value_of, kept)), arrays)
        if sizes:
            held[sizes] = results[0][len(written) :]
        for variable, value in zip(written, results[0]):
            variable._store(value, True)
        return results

    def as_numpy_function(self) -> Callable[[np.ndarray], np.ndarray] | None:
        """A quicker call that ignores views, if this only maps one array to one."""
        trace, run, kept, reads = self._trace, self._run, self._kept, self._claim[0]
        is_simple = not (self._written or self._flags or self._slabs or trace.constants)
        if not is_simple or trace.structure != jax.tree.structure(0):
            return None

        def dispatch(x: np.ndarray) -> Any:
            return run([], [], [*map(_value_of, kept)], [x])

        def call(x: np.ndarray) -> np.ndarray:
            context.used_state = True
            return np.asarray(claims.holding(reads, claims.NOTHING, dispatch, x)[2][0]).copy()

        return call

    def run_checked(self, arrays: list[Tensor]) -> Any:
        """Run the program, and raise if one of its value checks fails."""
        result = self(arrays, report := Report())
        if report:
            report.raise_if_failed()
        return result

    def __call__(self, arrays: list[Tensor], report: Report) -> Any:
        """Dispatch the program. Its value checks go on from `report`, and are added to it."""
        context.used_state = True
        written, kept, trace = self._written, self._kept, self._trace
        if (view := context.view) is not None:
            written, kept = [view.holder(v, True) for v in written], list(map(view.holder, kept))
        flags = [report.get(flag, flag._value) for flag in self._flags] if self._flags else []
        call = (*self._claim, self._dispatch, written, kept, flags, arrays, report.workspace)
        results = gate.hold(claims.holding, *call) if written else claims.holding(*call)
        _, flags, outputs, extras = results
        if flags:
            report.update(zip(self._flags, flags))
        if extras is not None:
            logits.attach(masks.attach(outputs, extras[0]), extras[1])
            state.replace_losses(list(zip(trace.loss_owners, extras[2])))
        if trace.constants:
            remaining = iter(outputs)
            outputs = [next(remaining) if x is None else x.value for x in trace.constants]
        return trace.structure.unflatten(outputs)


def _copy(array: jax.Array) -> Tensor:
    """A buffer of its own, since donating one that somebody else holds would delete theirs."""
    is_scalar = array.size == 1 and array.dtype.itemsize < 8
    if is_scalar and not array.committed and array.devices().pop().platform == "cpu":
        return np.array(array)  # such as a metric's total; JAX takes one in faster than it copies
    return jax.device_put(array, may_alias=False) if array.is_fully_addressable else array.copy()
