"""A restartable, resumable pipeline over NumPy values, with the habits of tf.data."""

from __future__ import annotations

import bisect
import itertools
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import optree

from keras_lite.core.arguments import positive_int, unsupported
from keras_lite.data import workers
from keras_lite.data.elements import as_element, call, copied, pad_stack, shuffled, stack
from keras_lite.data.workers import Stream, opened
from keras_lite.hostdata.columns import as_column, common_length

AUTOTUNE = -1
INFINITE_CARDINALITY = -1
UNKNOWN_CARDINALITY = -2


class Pass(NamedTuple):
    """All that decides the order of one pass."""

    number: tuple[int, ...]  # the pass, then its place in each `repeat`
    entropy: tuple[int, ...]  # stands in for the seed of a shuffle that has none

    def branch(self, index: int) -> Pass:
        """Return this pass with other entropy, to keep unseeded shuffles independent."""
        return Pass(self.number, (*self.entropy, index + 1))


class Dataset:
    """A sequence of elements: NumPy values, or tuples and dicts of them.

    Start from `from_tensor_slices`, `from_generator` or a loader, and chain the methods. Each
    returns a new dataset; nothing is computed until one is iterated over.
    """

    AUTOTUNE = AUTOTUNE
    class_names: list[str] | None  # these two are set by the folder loaders
    file_paths: list[str]

    def __init__(
        self,
        _open: Callable[[Pass, int], Iterable[Any]],
        _size: int = UNKNOWN_CARDINALITY,
        _parents: Sequence[Dataset] = (),
        _table: Any = None,
    ) -> None:
        # `_open(run, start)` yields from element `start` on. While a pipeline only selects rows
        # of arrays, `_table` holds these and `_open` yields row numbers, so that `batch` can
        # gather a whole batch at once.
        if not callable(_open):
            raise TypeError("Make a Dataset with `Dataset.from_tensor_slices` or `from_generator`.")
        self._open, self._size, self._table = _open, _size, _table
        self._passes: list[int] = _parents[0]._passes if _parents else [0]
        self._unseeded: bool = any(parent._unseeded for parent in _parents)

    @staticmethod
    def from_tensor_slices(tensors: Any) -> Dataset:
        """One element per row of an array, or of a tuple or dict of arrays."""
        table = optree.tree_map(as_column, tensors, is_leaf=lambda node: isinstance(node, list))
        size = common_length(table, "tensors")
        return Dataset(lambda run, start: range(start, size), size, _table=table)

    @staticmethod
    def from_tensors(tensors: Any) -> Dataset:
        """A dataset of one element."""
        element = as_element(tensors)
        return Dataset(lambda run, start: [copied(element)][start:], 1)

    @staticmethod
    def from_generator(generator: Callable[..., Iterable[Any]], *, args: Any = ()) -> Dataset:
        """The elements that `generator(*args)` yields. It is called again for each pass."""
        if not callable(generator):
            raise TypeError("`from_generator` takes the generator function: leave out the call.")

        def read(run: Pass, start: int) -> Stream:
            with opened(generator(*args)) as items:
                for item in itertools.islice(items, start, None):
                    yield copied(as_element(item))  # generators like to reuse their buffers

        return Dataset(read)

    @staticmethod
    def range(*args: int) -> Dataset:
        """The integers of `range(*args)`."""
        values = range(*args)
        return Dataset(lambda run, start: map(np.int64, values[start:]), len(values))

    @staticmethod
    def zip(*datasets: Any) -> Dataset:
        """Elements of several datasets side by side, given as arguments, a tuple or a dict."""
        nest: Any = datasets[0] if len(datasets) == 1 else datasets
        nest = tuple(nest) if isinstance(nest, list) else nest
        parts, layout = optree.tree_flatten(nest)
        _require_datasets("zip", parts)

        def read(run: Pass, start: int) -> Stream:
            streams = [part._elements(run.branch(i), start) for i, part in enumerate(parts)]
            try:
                yield from map(layout.unflatten, zip(*streams))
            finally:
                for stream in streams:
                    stream.close()

        sizes = [part._size for part in parts if part._size != INFINITE_CARDINALITY]
        return Dataset(read, min(sizes, default=INFINITE_CARDINALITY), parts)

    def __iter__(self) -> Stream:
        number = self._passes[0]
        self._passes[0] += 1
        entropy = int(np.random.randint(2**31)) if self._unseeded else 0
        return self._elements(Pass((number,), (entropy,)), 0)

    def as_numpy_iterator(self) -> Iterator[Any]:
        """Return an iterator over the elements, as `iter` does."""
        return iter(self)

    def cardinality(self) -> int:
        """The number of elements, `INFINITE_CARDINALITY` or `UNKNOWN_CARDINALITY`."""
        return self._size

    def __len__(self) -> int:
        if self._size < 0:
            kind = "endless" if self._size == INFINITE_CARDINALITY else "of unknown length"
            raise TypeError(f"This dataset is {kind}, so it has no `len`.")
        return self._size

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        length = {INFINITE_CARDINALITY: "endless", UNKNOWN_CARDINALITY: "unknown"}
        return f"<Dataset, length {length.get(self._size, self._size)}>"

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
    ) -> Dataset:
        """Apply `map_func` to each element, on `num_parallel_calls` threads. Tuples are unpacked.

        The order is always kept, which satisfies either value of `deterministic`.
        """

        first, warm = threading.Lock(), threading.Event()

        def apply(element: Any) -> Any:
            if not warm.is_set():
                with first:  # one call goes alone, because layers build during it
                    if not warm.is_set():
                        result = as_element(call(map_func, element))
                        warm.set()
                        return result
            return as_element(call(map_func, element))

        def read(run: Pass, start: int) -> Stream:
            return _mapped(apply, self._elements(run, start), num_parallel_calls)

        return Dataset(read, self._size, [self])

    def filter(self, predicate: Callable[..., Any]) -> Dataset:
        """Keep the elements for which `predicate` is true."""
        return self._through(lambda items: (item for item in items if call(predicate, item)))

    def flat_map(self, map_func: Callable[..., Iterable[Any]]) -> Dataset:
        """Replace each element by the elements of the dataset that `map_func` makes of it."""
        return self._through(
            lambda items: (as_element(x) for item in items for x in call(map_func, item))
        )

    def enumerate(self, start: int = 0) -> Dataset:
        """Pair each element with its number: `(i, element)`."""
        numbers = Dataset(
            lambda run, at: map(np.int64, itertools.count(start + at)), INFINITE_CARDINALITY, [self]
        )
        return Dataset.zip(numbers, self)

    def shuffle(
        self, buffer_size: int, seed: int | None = None, reshuffle_each_iteration: bool = True
    ) -> Dataset:
        """Shuffle through a buffer of `buffer_size` elements, in a new order on each pass."""
        size = sys.maxsize if buffer_size == UNKNOWN_CARDINALITY else _positive(buffer_size)
        if seed is None and not reshuffle_each_iteration:
            seed = int(np.random.randint(2**31))

        def read(run: Pass, start: int) -> Stream:
            number = run.number if reshuffle_each_iteration else ()
            rng = np.random.default_rng([*(run.entropy if seed is None else [seed]), 1, *number])
            with opened(self._open(run.branch(0), 0)) as items:
                yield from itertools.islice(shuffled(items, size, rng), start, None)

        result = self._select(read, self._size)
        result._unseeded |= seed is None
        return result

    def batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
    ) -> Dataset:
        """Stack every `batch_size` elements into one, on `num_parallel_calls` threads."""

        def join(group: list[Any]) -> Any:
            if self._table is None:
                return optree.tree_map(stack, *group)
            rows = np.array(group)
            return optree.tree_map(lambda column: column[rows], self._table)

        return self._grouped(self._open, batch_size, drop_remainder, join, num_parallel_calls)

    def padded_batch(
        self,
        batch_size: int,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
    ) -> Dataset:
        """Batch elements of unequal shape, padded at the end to the longest or `padded_shapes`."""
        return self._grouped(
            self._elements,
            batch_size,
            drop_remainder,
            lambda group: pad_stack(group, padded_shapes, padding_values),
        )

    def bucket_by_sequence_length(
        self,
        element_length_func: Callable[..., int],
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        padded_shapes: Any = None,
        padding_values: Any = None,
        pad_to_bucket_boundary: bool = False,
        drop_remainder: bool = False,
    ) -> Dataset:
        """Make padded batches of elements of like length.

        Bucket `i` takes the lengths below `bucket_boundaries[i]`, and a last one takes the rest.
        `pad_to_bucket_boundary` pads to one under the boundary: one shape for each bucket.
        """
        if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
            raise ValueError("`bucket_batch_sizes` needs one more entry than `bucket_boundaries`.")

        def join(group: list[Any], bucket: int) -> Any:
            if not pad_to_bucket_boundary:
                return pad_stack(group, padded_shapes, padding_values)
            if bucket == len(bucket_boundaries):
                raise ValueError(
                    f"An element's length reaches the last boundary, {bucket_boundaries[-1]}, so "
                    "it has none to be padded to. Add a boundary, or shorten the elements."
                )
            return pad_stack(group, padded_shapes, padding_values, bucket_boundaries[bucket] - 1)

        def batches(items: Iterator[Any]) -> Stream:
            waiting: dict[int, list[Any]] = {}
            for item in items:
                bucket = bisect.bisect(bucket_boundaries, int(call(element_length_func, item)))
                waiting.setdefault(bucket, []).append(item)
                if len(waiting[bucket]) == bucket_batch_sizes[bucket]:
                    yield join(waiting.pop(bucket), bucket)
            if not drop_remainder:
                yield from (join(waiting[bucket], bucket) for bucket in sorted(waiting))

        return self._through(batches)

    def unbatch(self) -> Dataset:
        """Split each element into its rows."""
        return self._through(lambda items: (row for item in items for row in _rows(item)))

    def take(self, count: int) -> Dataset:
        """The first `count` elements, or all of them for -1."""
        if _whole(count) < 0:
            return self.skip(0)

        def read(run: Pass, start: int) -> Stream:
            with opened(self._open(run, start)) as items:
                yield from itertools.islice(items, max(count - start, 0))

        endless = self._size == INFINITE_CARDINALITY
        return self._select(read, count if endless else min(count, self._size))

    def skip(self, count: int) -> Dataset:
        """All but the first `count` elements, or none for -1."""
        if _whole(count) < 0:
            return self.take(0)
        size = self._size if self._size < 0 else max(self._size - count, 0)
        return self._select(lambda run, start: self._open(run, start + count), size)

    def shard(self, num_shards: int, index: int) -> Dataset:
        """Every `num_shards`-th element, beginning with number `index`."""
        if not 0 <= index < num_shards:
            raise ValueError(f"`index` must be from 0 to {num_shards - 1}, not {index}.")

        def read(run: Pass, start: int) -> Stream:
            with opened(self._open(run, index + start * num_shards)) as items:
                yield from itertools.islice(items, 0, None, num_shards)

        size = self._size if self._size < 0 else len(range(index, self._size, num_shards))
        return self._select(read, size)

    def repeat(self, count: int | None = None) -> Dataset:
        """The dataset `count` times over, or without end."""
        endless = count is None or count < 0
        rounds = sys.maxsize if endless else count or 0

        def items(run: Pass, first: int, start: int) -> Stream:
            for i in range(first, rounds):
                empty = not start
                with opened(self._open(Pass((*run.number, i + 1), run.entropy), start)) as part:
                    for item in part:
                        empty = False
                        yield item
                if empty:
                    return
                start = 0

        def read(run: Pass, start: int) -> Stream:
            if self._size > 0:
                return items(run, *divmod(start, self._size))
            return _skipping(items(run, 0, 0), start)

        if self._size <= 0 or not rounds:
            return self._select(read, self._size if rounds else 0)
        return self._select(read, INFINITE_CARDINALITY if endless else self._size * rounds)

    def concatenate(self, dataset: Dataset) -> Dataset:
        """This dataset's elements, then those of `dataset`."""
        _require_datasets("concatenate", [dataset])

        def items(run: Pass, start: int) -> Stream:
            yield from self._elements(run.branch(0), start)
            yield from dataset._elements(run.branch(1), max(start - max(self._size, 0), 0))

        def read(run: Pass, start: int) -> Stream:
            return items(run, start) if self._size >= 0 else _skipping(items(run, 0), start)

        sizes = (self._size, dataset._size)
        size = sum(sizes) if min(sizes) >= 0 else max(s for s in sizes if s < 0)
        return Dataset(read, size, [self, dataset])

    def cache(self, filename: str = "") -> Dataset:
        """Keep the elements in memory once a pass has seen them all. Shuffle after this step."""
        unsupported("a cache on disk", filename=filename)
        kept: list[list[Any]] = []

        def fill() -> Stream:
            seen = []
            # Always the same pass, so that a resumed run caches the same order.
            with opened(self._elements(Pass((0,), (0,)), 0)) as items:
                for item in items:
                    seen.append(item)
                    if len(seen) == self._size:  # a consumer that counts never asks for more
                        kept[:] = [seen]
                    yield copied(item)
            kept[:] = [seen]

        def read(run: Pass, start: int) -> Iterable[Any]:
            return map(copied, kept[0][start:]) if kept else _skipping(fill(), start)

        return Dataset(read, self._size, [self])

    def prefetch(self, buffer_size: int) -> Dataset:
        """Compute up to `buffer_size` elements ahead, on a thread."""
        ahead = 2 if buffer_size == AUTOTUNE else buffer_size
        return Dataset(
            lambda run, start: workers.prefetch(self._elements(run, start), ahead),
            self._size,
            [self],
        )

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        """Return `transformation_func(self)`, to keep a chain of calls going."""
        return transformation_func(self)

    def _elements(self, run: Pass, start: int) -> Stream:
        with opened(self._open(run, start)) as items:
            if self._table is None:
                yield from items
                return
            columns, layout = optree.tree_flatten(self._table)
            for i in items:
                yield layout.unflatten([_own(column[i : i + 1][0]) for column in columns])

    def _select(self, read: Callable[[Pass, int], Iterable[Any]], size: int) -> Dataset:
        """A step that only picks and orders what `_open` yields."""
        return Dataset(read, size, [self], self._table)

    def _through(self, step: Callable[[Iterator[Any]], Iterable[Any]]) -> Dataset:
        """A step of unknown length, which resumes by running again from the beginning."""

        def read(run: Pass, start: int) -> Stream:
            with opened(self._elements(run, 0)) as items:
                yield from _skipping(step(items), start)

        return Dataset(read, UNKNOWN_CARDINALITY, [self])

    def _grouped(
        self,
        source: Callable[[Pass, int], Iterable[Any]],
        size: int,
        drop_remainder: bool,
        join: Callable[[list[Any]], Any],
        threads: int | None = None,
    ) -> Dataset:
        least = _positive(size) if drop_remainder else min(_positive(size), 1)

        def groups(run: Pass, start: int) -> Stream:
            with opened(source(run, start * size)) as items:
                while len(group := list(itertools.islice(items, size))) >= least:
                    yield group

        count = self._size if self._size < 0 else (self._size + size - least) // size
        return Dataset(lambda run, at: _mapped(join, groups(run, at), threads), count, [self])


def _mapped(function: Callable[[Any], Any], items: Iterable[Any], threads: int | None) -> Stream:
    count = min(_cores(), 16) if threads == AUTOTUNE else threads
    with opened(items) as iterator:
        if count is None:
            yield from (function(item) for item in iterator)
        else:
            positive_int("num_parallel_calls", count)
            yield from workers.ordered_map(function, iterator, workers.threads(count), count + 2)


def _skipping(items: Iterable[Any], count: int) -> Stream:
    with opened(items) as iterator:
        yield from itertools.islice(iterator, count, None)


def _rows(batch: Any) -> Iterator[Any]:
    common_length(batch, "element")
    columns, layout = optree.tree_flatten(batch)
    return map(layout.unflatten, zip(*columns))


def _own(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value


def _positive(size: int) -> int:
    if size < 1:
        raise ValueError(f"A batch or buffer size must be at least 1, not {size}.")
    return int(size)


def _whole(count: int) -> int:
    if not isinstance(count, Integral):
        raise TypeError(f"`count` is {count!r}; use a whole number, such as `int(0.8 * len(ds))`.")
    return count


def _require_datasets(method: str, parts: list[Any]) -> None:
    for part in parts:
        if not isinstance(part, Dataset):
            raise TypeError(
                f"`{method}` takes Datasets, not a {type(part).__name__}; convert it with "
                "`Dataset.from_tensor_slices` or `Dataset.from_generator`."
            )


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
