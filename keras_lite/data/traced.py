"""A function of one row, traced once and compiled to run on a block of rows."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, NoReturn

import jax
import numpy as np
import optree

from keras_lite.core.checks import Fault
from keras_lite.core.context import context
from keras_lite.core.frames import Frame
from keras_lite.core.variable import Variable, unwrap
from keras_lite.data import rows
from keras_lite.data.elements import as_element, call, own
from keras_lite.data.purity import Untraceable
from keras_lite.kernels import compiler

_BLOCK_BYTES = 2**21  # of inputs and outputs together: a block stays in the processor's cache
# What Python, NumPy and JAX raise when they are given a tracer in place of a value.
_NEEDS_VALUES = (TypeError, ValueError, AttributeError, LookupError, NotImplementedError)
_seeding = threading.Lock()


class _Sealed:
    """Stands for a part that stays on the host, such as a string. It can only be handed on."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("it computes with a part that is no number")

    __eq__ = __bool__ = __hash__ = __format__ = __array__ = __iter__ = __getitem__ = _refuse


class _Watcher(Frame):
    """Notes the Variables that it was not given, which would freeze as constants."""

    def __init__(self, values: Any, fault: Fault) -> None:
        super().__init__(values)
        self.fault = fault
        self.missed: dict[Variable, None] = {}

    def read(self, variable: Variable) -> Any:
        if variable not in self.values and variable is not self.fault:
            self.missed[variable] = None
        return super().read(variable)


def kinds(parts: list[Any]) -> list[Any]:
    """What must agree between the parts of rows that share a trace."""
    return [(x.shape, x.dtype) if _is_numeric(x) else None for x in parts]


def _is_numeric(part: Any) -> bool:
    return isinstance(part, (np.ndarray, np.generic)) and part.dtype.kind in "biufc"


class BlockProgram:
    """Does for `size` rows at once what `function` did when it made `result` of `example`.

    Raises `Untraceable` if it cannot. Parts that the function only hands on never leave the host.
    """

    def __init__(
        self, function: Callable[..., Any], example: Any, result: Any, most_rows: int
    ) -> None:
        self._function = function
        self._example, self.layout = optree.tree_flatten(example)
        self._expected, self._result_layout = optree.tree_flatten(result)
        self.kinds = kinds(self._example)
        with context.using(path=""):
            self._fault = Fault()
        # NumPy computes in the 64 bits of such a part, so a trace that uses one has to as well.
        has_wide = any(kind and kind[1].itemsize >= 8 for kind in self.kinds)
        for self._wide in [False, True][: 1 + has_wide]:
            try:
                with jax.enable_x64(self._wide or jax.enable_x64.value):
                    self._trace()
                break
            except _NEEDS_VALUES as error:
                if self._wide == has_wide:
                    cause = str(error).partition("\n")[0]
                    raise Untraceable(f"it needs the values of a row ({cause})") from error
        row_bytes = sum(getattr(x, "nbytes", 0) for x in self._example + self._expected)
        self.size = max(min(most_rows, _BLOCK_BYTES // max(row_bytes, 1)), 1)
        self._run = jax.jit(jax.vmap(self._one_row, (0, 0, 0, None, None)))
        self._strides = self._measure_strides()

    def _trace(self) -> None:
        """Find which parts go in and come out, and which Variables are used."""
        self._given = [
            i for i, kind in enumerate(self.kinds) if kind and (self._wide or kind[1].itemsize < 8)
        ]
        self._seeds: list[Variable] = []
        self._weights: list[Variable] = []
        for _ in range(2):
            parts = [self._example[i] for i in self._given]
            state = [[v.value for v in group] for group in (self._seeds, self._weights)]
            # A new function each time, or JAX would reuse the trace before.
            program = jax.make_jaxpr(lambda *args: self._one_row(*args))(
                parts, np.uint32(0), *state, np.zeros(2, "uint32")
            )
            written = [v for v in self._frame.written if v is not self._fault]
            if changed := [v for v in written if v.name != "seed_generator_state"]:
                raise Untraceable(f"it updates the Variable '{changed[0].path}'")
            if not self._frame.missed:
                break
            self._seeds = written
            self._weights = [v for v in self._frame.missed if v not in self._frame.written]
        else:
            raise Untraceable("it makes new layers or Variables in each call")
        if program.effects or "callback" in str(program):
            raise Untraceable("it calls back into Python")

    def _one_row(self, parts: Any, index: Any, seeds: Any, weights: Any, streams: Any) -> Any:
        given = dict(zip(self._given, parts))
        inputs = [given.get(i, _Sealed()) for i in range(len(self.kinds))]
        row = rows.Row(SimpleNamespace(seeded=streams[0], unseeded=streams[1]), index)
        self._frame = _Watcher(zip(self._seeds + self._weights, seeds + weights), self._fault)
        with self._frame as frame, compiler.portable():
            result = row.run(call, self._function, self.layout.unflatten(inputs))
            outputs, layout = optree.tree_flatten(as_element(result, unwrap))
            failure = frame.read(self._fault)[0]
        if layout != self._result_layout:
            raise Untraceable("its result has another structure in a trace")
        self._draws_unseeded = row.count > 0
        places = {id(part): i for i, part in enumerate(inputs)}
        self._sources = [places.get(id(output)) for output in outputs]
        computed = [
            _like(output, expected)
            for output, expected, source in zip(outputs, self._expected, self._sources)
            if source is None
        ]
        return computed, failure, [frame.values[v] for v in self._seeds]

    def _call(self, columns: list[Any], first: int, seeds: Any, streams: Any) -> Any:
        short = self.size - len(columns[0])  # padded, so that one program serves every block
        parts = [columns[i] for i in self._given]
        parts = [np.concatenate([x, x[-1:].repeat(short, 0)]) if short else x for x in parts]
        index = np.arange(first, first + self.size, dtype="uint32")
        weights = [v.value for v in self._weights]
        with jax.enable_x64(self._wide or jax.enable_x64.value):
            return self._run(parts, index, seeds, weights, np.array(streams, "uint32"))

    def _measure_strides(self) -> list[np.ndarray]:
        """How far one row moves each seed."""
        if not self._seeds:
            return []
        zeros = [np.zeros((self.size, 2), "uint32")] * len(self._seeds)
        columns = [np.array([part]) for part in self._example]
        return [np.asarray(end)[0] for end in self._call(columns, 0, zeros, (0, 0))[2]]

    def take_seeds(self, count: int) -> list[np.ndarray]:
        """The seed states of the next `count` rows: those that calls one by one would see.

        A negative `count` gives states back.
        """
        steps = np.arange(self.size, dtype="uint32")[:, None]
        with _seeding:
            starts = [seed.numpy() for seed in self._seeds]
            for seed, start, stride in zip(self._seeds, starts, self._strides):
                seed.assign(start + stride * np.uint32(count % 2**32))
        self.last_seeds = self.seed_states()
        return [start + steps * stride for start, stride in zip(starts, self._strides)]

    def seed_states(self) -> list[list[int]]:
        """Where the seeds stand now."""
        return [seed.numpy().tolist() for seed in self._seeds]

    def __call__(
        self, columns: list[Any], first: int, seeds: Any, draws: rows.Draws
    ) -> Iterator[Any] | None:
        """The results for rows from number `first` on, or `None` if a value check failed."""
        streams = draws.seeded, draws.unseeded if self._draws_unseeded else 0
        computed, failures, _ = self._call(columns, first, seeds, streams)
        if np.asarray(failures).any():
            return None
        made = (np.asarray(x)[: len(columns[0])] for x in computed)
        outputs = [next(made) if i is None else columns[i] for i in self._sources]
        # Copies, so that a row that is kept does not keep its whole block.
        return map(self._result_layout.unflatten, zip(*(map(own, x) for x in outputs)))


def _like(output: Any, expected: Any) -> Any:
    """A traced output in the dtype that a plain call gave, which must be no more precise."""
    if not _is_numeric(expected):
        raise Untraceable("it makes strings or other objects")
    output = jax.numpy.asarray(output)
    if output.shape != expected.shape or not np.can_cast(expected.dtype, output.dtype):
        raise TypeError(f"a trace gives {output.aval}, not {expected.dtype}{list(expected.shape)}")
    return output.astype(expected.dtype)
