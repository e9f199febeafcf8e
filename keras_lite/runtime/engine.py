"""`jit` for stateful functions: every compiled step in the library is one of these."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np

from keras_lite.core import logits, masks, settings, state
from keras_lite.core.checks import Fault
from keras_lite.core.context import context, is_eager
from keras_lite.core.frames import Frame
from keras_lite.core.types import Tensor
from keras_lite.core.variable import Variable
from keras_lite.kernels import compiler
from keras_lite.kernels.native.update import is_in_place, unless
from keras_lite.runtime.interrupts import gate

_ARRAYS = (jax.Array, np.ndarray, np.generic)
# Threads that update one Variable, such as the seed of a layer in `Dataset.map`, take turns.
_TURNS = [threading.RLock() for _ in range(251)]


class _RootFrame(Frame):
    """Notes the Variables it was not given, which would otherwise freeze as constants.

    Once a value check has failed, those that it was given keep their values.
    """

    def __init__(self, values: Iterable[tuple[Variable, Tensor]], fault: Fault) -> None:
        super().__init__(values)
        self.fault = fault
        self.touched: dict[Variable, None] = {}
        self._before = {v: x for v, x in self.values.items() if v is not fault}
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


class _Static:
    """An argument or a result that is no array. Unlike raw values it tells 1 from True."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self._key = id(value) if isinstance(value, Variable) else (type(value), value)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Static) and self._key == other._key


class Program:
    """A function, compiled for one signature of arguments."""

    _structure: Any

    def __init__(self, owner: Compiled, pack: Callable[[list[Any]], Any], arrays: Any) -> None:
        self._owner = owner
        given = list(dict.fromkeys([*owner.expected(), owner.fault, owner.fault.doubts]))
        for _ in range(state.MAX_TRACES):
            traced = jax.jit(functools.partial(self._pure, given, pack))
            traced.eval_shape([variable._value for variable in given], arrays)
            missing = self.touched.keys() - set(given)
            if not missing:
                break
            given = [*given, *(variable for variable in self.touched if variable in missing)]
        else:
            raise state.endless_variables(given[-1])
        written = set(self._written)
        lead = next((v for v in self._written if v is not owner.fault), owner.fault)
        self._turn = _TURNS[id(lead) % len(_TURNS)]
        self._kept = [variable for variable in given if variable not in written]
        place = {variable: i for i, variable in enumerate(self._written + self._kept)}
        order = [place[variable] for variable in given]

        def step(donated: list[Tensor], kept: list[Tensor], arrays: Any) -> Any:
            values = donated + kept
            return traced([values[i] for i in order], arrays)  # JAX reuses the trace made above

        options = compiler.options() if settings.values.compiler_tuning else None
        self._run = jax.jit(step, donate_argnums=0, compiler_options=options or None)

    def _pure(
        self, given: list[Variable], pack: Callable[[list[Any]], Any], values: Any, arrays: Any
    ) -> Any:
        fault = self._owner.fault
        args, kwargs = pack(arrays)
        with _RootFrame(zip(given, values), fault) as frame:
            result = self._owner.function(*args, **kwargs)
            leaves, self._structure = jax.tree.flatten(result)
            leaves = [x.value if isinstance(x, Variable) else x for x in leaves]
        self.touched, self._written = frame.touched, list(frame.written)
        self.is_checked = fault in frame.written or fault.doubts in frame.written
        self._loss_layers = [layer for layer, _ in frame.added_losses]
        self._constants = [None if isinstance(x, _ARRAYS) else _Static(x) for x in leaves]
        self._is_plain = not any(self._constants)
        updates = [
            x if v._sharding is None else jax.lax.with_sharding_constraint(x, v._sharding)
            for v, x in frame.updates().items()
        ]
        outputs = [x for x in leaves if isinstance(x, _ARRAYS)]
        if not self._owner.transparent:
            return updates, outputs, None
        losses = [x for _, x in frame.added_losses]
        return updates, outputs, (masks.masks_of(outputs), losses, logits.of_each(outputs))

    def _commit(self, arrays: Any) -> Any:
        donated = [v._value if v._exclusive else _copy(v._value) for v in self._written]
        kept = [v._value for v in self._kept]
        updates, *results = self._run(donated, kept, arrays)
        for variable, value in zip(self._written, updates):
            variable._value, variable._exclusive = value, True
        return results

    def _commit_in_turn(self, arrays: Any) -> Any:
        with self._turn:
            return self._commit(arrays)

    def __call__(self, arrays: Any) -> Any:
        if self._written:
            outputs, extras = gate.hold(self._commit_in_turn, arrays)
        else:
            outputs, extras = self._commit(arrays)
        if extras is not None:
            logits.attach(masks.attach(outputs, extras[0]), extras[2])
            state.replace_losses(list(zip(self._loss_layers, extras[1])))
        if not self._is_plain:
            remaining = iter(outputs)
            outputs = [next(remaining) if x is None else x.value for x in self._constants]
        return self._structure.unflatten(outputs)

    def as_numpy_function(self) -> Callable[[np.ndarray], np.ndarray] | None:
        """A call with no bookkeeping, if this maps one array to one and changes no Variable."""
        if self._written or not self._is_plain or self._structure != jax.tree.structure(0):
            return None
        run, kept = self._run, self._kept

        def call(x: np.ndarray) -> np.ndarray:
            context.used_state = True
            return np.array(run([], [variable._value for variable in kept], [x])[1][0])

        return call


def _copy(array: jax.Array) -> jax.Array:
    """A buffer of its own, since donating one that somebody else holds would delete theirs."""
    return jax.device_put(array, may_alias=False) if array.is_fully_addressable else array.copy()


class Compiled:
    """`function`, compiled once per signature, reading and updating live Variables.

    `expected` gives the Variables that it will probably touch, which saves a trace. If it is
    `transparent`, masks and added losses cross it as in a plain call, and failed value checks
    are raised at once; otherwise the caller must poll `fault`, which lets steps run ahead.
    `on_compile` hears of each new signature.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        expected: Callable[[], Iterable[Variable]] = tuple,
        transparent: bool = True,
        on_compile: Callable[[list[Any]], None] | None = None,
    ) -> None:
        self.function, self.expected, self.transparent = function, expected, transparent
        self.on_compile = on_compile
        self.programs: dict[Any, Program] = {}

    @functools.cached_property
    def fault(self) -> Fault:
        """Where this function's value checks report."""
        with context.using(path="", defer_initializers=False):
            return Fault()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not is_eager():
            return self.function(*args, **kwargs)
        context.used_state = True
        program, arrays = self.prepare(*args, **kwargs)
        result = program(arrays)
        if self.transparent and program.is_checked:
            self.fault.raise_if_failed()
        return result

    def variables(self) -> list[Variable]:
        """The Variables that the programs made so far read or write."""
        touched = (v for program in self.programs.values() for v in program.touched)
        return [v for v in dict.fromkeys(touched) if v is not self.fault]

    def prepare(self, *args: Any, **kwargs: Any) -> tuple[Program, list[Tensor]]:
        """The program for these arguments, traced if it is new, and the arrays to call it with."""
        leaves, structure = jax.tree.flatten((args, kwargs))
        found = masks.masks_of(leaves) if self.transparent else None
        if found is not None:
            leaves, structure = jax.tree.flatten((args, kwargs, found))
        arrays = [x for x in leaves if isinstance(x, _ARRAYS)]
        kinds = [(x.shape, x.dtype) if isinstance(x, _ARRAYS) else _Static(x) for x in leaves]
        program = self.programs.get(key := (structure, *kinds))
        if program is None:
            pack = functools.partial(_pack, structure, kinds)
            program = self.programs[key] = gate.hold(Program, self, pack, arrays)
            if self.on_compile is not None:
                self.on_compile([x.shape for x in arrays])
        return program, arrays


def _pack(structure: Any, kinds: list[Any], arrays: list[Tensor]) -> Any:
    remaining = iter(arrays)
    leaves = [x.value if isinstance(x, _Static) else next(remaining) for x in kinds]
    args, kwargs, *found = structure.unflatten(leaves)
    for leaf, mask in zip(leaves, found[0] if found else ()):
        masks.set_mask(leaf, mask)
    return args, kwargs
