"""`Dataset.map`: row by row or, where that gives the same results, compiled over blocks of rows."""

from __future__ import annotations

import functools
import itertools
import random
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import numpy as np
import optree

from keras_lite.core.context import is_eager
from keras_lite.data import workers
from keras_lite.data.elements import as_element, call, copied, row_reader, stack
from keras_lite.data.purity import Surroundings, Untraceable
from keras_lite.data.rows import Draws, Row
from keras_lite.data.traced import BlockProgram, kinds
from keras_lite.data.workers import Stream, opened

_MOST_TRACES = 8  # a function whose surroundings change more often stays uncompiled
_MOST_MISFITS = 8  # and so does one whose rows keep coming in other shapes


class Mapper:
    """One `map`. Its first row is a trial, which decides how the others run.

    `most_rows` bounds a block, and so how far the source is read ahead; 0 rules blocks out.
    """

    def __init__(self, function: Callable[..., Any], most_rows: int) -> None:
        self.function, self.most_rows = function, most_rows
        self.program: BlockProgram | None = None
        self.refusal = None if most_rows else "the dataset is too short to repay compiling"
        self._surroundings: Surroundings | None = None
        self._trials = 0

    def explain(self) -> str:
        """How rows run, and why."""
        name = getattr(self.function, "__name__", type(self.function).__name__)
        if self.program is not None:
            return f"{name}: compiled, {self.program.size} at a time"
        return f"{name}: one at a time, as {self.refusal or 'too few elements have been read'}"

    def run(
        self, items: Iterable[Any], table: Any, draws: Draws, start: int, threads: int | None
    ) -> Stream:
        """Yield the results for `items`: elements or, with a `table`, numbers of its rows."""
        read = (lambda item: item) if table is None else row_reader(table)

        def one(job: tuple[int, Any]) -> Any:
            return as_element(Row(draws, job[0]).run(call, self.function, read(job[1])))

        with opened(items) as source:
            numbered = enumerate(source, start)
            if self.refusal is None and is_eager():
                yield from _Blocks(self, one, read, table, draws).results(numbered, threads)
            # One call goes alone, because layers build during it.
            yield from (one(job) for job in itertools.islice(numbered, 1))
            yield from workers.mapped(one, numbered, threads)

    def current_program(self) -> BlockProgram | None:
        """The program, unless something that the function reads has changed since its trace."""
        try:
            surroundings = Surroundings(self.function)
        except Untraceable as reason:
            self.refuse(str(reason))
        else:
            if surroundings != self._surroundings:
                self.program, self._surroundings = None, surroundings
        return self.program

    def refuse(self, reason: str) -> None:
        """Run row by row from now on."""
        self.program, self.refusal = None, reason

    def trial(self, row: Row, element: Any) -> Any:
        """Call the function plainly, then trace it if that is safe and worth while."""
        example, before = copied(element), self._surroundings
        raw = row.run(call, self.function, element)
        result = as_element(raw)
        self._trials += 1
        self.current_program()
        if not row.used_ops and not any(isinstance(x, jax.Array) for x in optree.tree_leaves(raw)):
            self.refuse("it is plain Python or NumPy")
        elif self._trials > _MOST_TRACES:
            self.refuse("the values that it reads from outside keep changing")
        elif self.refusal is None and self._surroundings is before:
            python_state = random.getstate()
            try:
                program = BlockProgram(self.function, example, result, self.most_rows)
            except Untraceable as reason:
                self.refuse(str(reason))
            else:
                program.take_seeds(-1)  # this row is done again, as the first of a block
                self.program = program
                if random.getstate() != python_state:  # as a new, unseeded initializer does
                    self.refuse("it draws from Python's `random`")
        return result


class _Blocks:
    """One pass of a `Mapper`, for as long as it may be compiled."""

    def __init__(self, mapper: Mapper, one: Any, read: Any, table: Any, draws: Draws) -> None:
        self._mapper, self._one, self._read, self._draws = mapper, one, read, draws
        self._columns = optree.tree_leaves(table)
        self._misfits = 0
        self._unread = 0  # rows that have taken seeds, but not been asked for

    def results(self, numbered: Iterator[Any], threads: int | None) -> Stream:
        try:
            with opened(
                workers.mapped(lambda task: task(), self._tasks(numbered), threads)
            ) as done:
                for block in done:
                    for result in block:
                        self._unread -= 1
                        yield result
        finally:
            # Layers with equal seeds in two maps stay in step, however far each has read ahead.
            program = self._mapper.program
            if self._unread and program and program.seed_states() == program.last_seeds:
                program.take_seeds(-self._unread)

    def _tasks(self, numbered: Iterator[Any]) -> Iterator[Callable[[], Iterable[Any]]]:
        mapper = self._mapper
        while mapper.refusal is None:
            program, jobs = mapper.current_program(), []
            if program is None:
                jobs = list(itertools.islice(numbered, mapper.refusal is None))
                if not jobs:
                    return
                result = mapper.trial(Row(self._draws, jobs[0][0]), copied(self._read(jobs[0][1])))
                if (program := mapper.program) is None:
                    yield self._finished(result)
                    continue
            more, failures = workers.read_ahead(numbered, program.size - len(jobs))
            yield from self._split(program, jobs + more)
            if failures:
                raise failures[0]
            if len(jobs + more) < program.size:
                return

    def _split(self, program: BlockProgram, jobs: list[Any]) -> Iterator[Callable[[], Any]]:
        """Tasks for the runs of rows that fit the program, and for the others."""
        if jobs and self._columns and all(column.dtype != object for column in self._columns):
            numbers = np.array([number for _, number in jobs])
            yield self._block(program, jobs, [column[numbers] for column in self._columns])
            return
        flat = [(job, *optree.tree_flatten(self._read(job[1]))) for job in jobs]
        for fits, group in itertools.groupby(
            flat, lambda row: row[2] == program.layout and kinds(row[1]) == program.kinds
        ):
            members, parts, _ = zip(*group)
            if fits:
                columns = [
                    stack(*column) if kind else column
                    for column, kind in zip(zip(*parts), program.kinds)
                ]
                yield self._block(program, members, columns)
                continue
            self._misfits += len(members)
            if self._misfits > _MOST_MISFITS:
                self._mapper.refuse("its elements differ in shape")
            yield from (self._finished(self._one(job)) for job in members)

    def _finished(self, result: Any) -> Callable[[], Any]:
        self._unread += 1
        return lambda: [result]

    def _block(self, program: BlockProgram, jobs: Any, columns: list[Any]) -> Callable[[], Any]:
        self._unread += len(jobs)
        seeds = program.take_seeds(len(jobs))
        compute = functools.partial(program, columns, jobs[0][0], seeds, self._draws)
        # After a failed value check, plain calls raise its error at the right row.
        return lambda: compute() or (self._one(job) for job in jobs)
