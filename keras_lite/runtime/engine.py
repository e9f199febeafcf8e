"""`jit` for stateful functions: every compiled step in the library is one of these."""

from __future__ import annotations

import functools
import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import jax

from keras_lite.core import masks, settings
from keras_lite.core.checks import Fault
from keras_lite.core.context import context, is_eager
from keras_lite.core.logging import warn
from keras_lite.core.types import Tensor
from keras_lite.core.variable import Variable
from keras_lite.runtime.interrupts import gate
from keras_lite.runtime.program import ARRAYS, Program, Static

# This many compiles in a row for one changing attribute are a mistake, not an edit.
_PATIENCE = 8
# A program that has run this often has paid for its compile.
_PAID_OFF = 1000
# How many stale programs are kept, for settings that are switched back and forth.
_RETIRED = 3


class Compiled:
    """`function`, compiled for each signature, and again when something that it read has changed.

    `expected` and `transparent` are those of `Program`. Wherever `is_wanted` says no, the function
    runs as plain Python. So does one that is `optional`, while an attribute keeps changing.
    `on_compile` hears of the shapes of each new program.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        expected: Callable[[], Iterable[Variable]] = tuple,
        transparent: bool = True,
        is_wanted: Callable[[], bool] = lambda: True,
        optional: bool = False,
        on_compile: Callable[[list[Any]], None] | None = None,
    ) -> None:
        self.function, self._expected, self._transparent = function, expected, transparent
        self._is_wanted, self._optional, self._on_compile = is_wanted, optional, on_compile
        self.programs: dict[Any, Program] = {}
        self._retired: deque[tuple[Any, Program]] = deque(maxlen=_RETIRED)
        self._fault: Fault | None = None
        self._culprit, self._repeats, self._calls = "", 0, 0
        self._lock = threading.RLock()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run the function, and raise if one of its value checks fails."""
        program, arrays = self.prepare(*args, **kwargs)
        return self.function(*args, **kwargs) if program is None else program.run_checked(arrays)

    def variables(self) -> list[Variable]:
        """The Variables that the programs made so far read or write."""
        return list(dict.fromkeys(v for p in tuple(self.programs.values()) for v in p.variables))

    def prepare(self, *args: Any, **kwargs: Any) -> tuple[Program | None, list[Tensor]]:
        """The program for these arguments (`None` for plain Python), and the arrays among them."""
        if not is_eager():
            return None, []
        leaves, structure = jax.tree.flatten((args, kwargs))
        if self._transparent and any(masks.get_mask(x) is not None for x in leaves):
            leaves, structure = jax.tree.flatten((args, kwargs, masks.masks_of(leaves)))
        arrays, kinds = [], [structure]
        for x in leaves:
            if isinstance(x, ARRAYS):
                arrays.append(x)
                kinds.append((x.shape, x.dtype))
            else:
                kinds.append(Static(x))
        self._calls += 1
        program = self.programs.get(key := tuple(kinds))
        if program is None or not program.reads.hold():
            if self._optional and self._repeats >= _PATIENCE and self._calls < _PAID_OFF:
                return None, []
            with self._lock:
                program = gate.hold(self._renewed, key, arrays)
        return program if program.is_compiled else None, arrays

    def _renewed(self, key: tuple[Any, ...], arrays: list[Tensor]) -> Program:
        if (old := self.programs.get(key)) is not None:
            if old.reads.hold():  # another thread was first
                return old
            self._retired.append((key, old))
        for entry in self._retired:
            if entry[0] == key and entry[1].reads.hold():
                self._retired.remove(entry)
                self.programs[key] = entry[1]
                return entry[1]
        if old is not None:
            self._note_stale(old.reads.culprit())
            self.programs = {k: p for k, p in self.programs.items() if p.reads.hold()}
        program = self.programs[key] = self._compile(key, arrays)
        # A retired program must not keep weights alive that have been replaced.
        in_use = set(program.variables)
        kept = [entry for entry in self._retired if in_use.issuperset(entry[1].variables)]
        self._retired = deque(kept, _RETIRED)
        return program

    def _compile(self, key: tuple[Any, ...], arrays: list[Tensor]) -> Program:
        if self._fault is None or self._fault._placed_by is not settings.values.distribution:
            with context.using(path="", defer_initializers=False):
                self._fault = Fault()
        function = functools.partial(_call_with, self.function, key[0], key[1:])
        program = Program(
            function, arrays, self._expected, self._fault, self._transparent, self._is_wanted
        )
        if self._on_compile is not None and program.is_compiled:
            self._on_compile([x.shape for x in arrays])
        return program

    def _note_stale(self, culprit: str) -> None:
        is_repeat = culprit == self._culprit and self._calls < _PAID_OFF
        self._culprit, self._repeats, self._calls = culprit, self._repeats * is_repeat + 1, 0
        if self._repeats == _PATIENCE and not self._optional:
            warn(
                f"A step keeps compiling because `{culprit}` keeps changing; keep that value in a "
                "`keras.Variable`, and `assign` to it."
            )


def _call_with(function: Callable[..., Any], structure: Any, kinds: Any, arrays: Any) -> Any:
    remaining = iter(arrays)
    leaves = [x.value if isinstance(x, Static) else next(remaining) for x in kinds]
    args, kwargs, *found = structure.unflatten(leaves)
    for leaf, mask in zip(leaves, found[0] if found else ()):
        masks.set_mask(leaf, mask)
    return function(*args, **kwargs)
