"""A restartable, resumable pipeline over NumPy values, with the habits of tf.data."""

from __future__ import annotations

import bisect
import collections
import functools
import glob
import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import optree

from keras_lite.core.arguments import positive_int
from keras_lite.core.logging import warn
from keras_lite.core.seeds import shuffle_seed
from keras_lite.data import caches, specs, steps, workers
from keras_lite.data.elements import (
    as_element,
    call,
    copied,
    pad_stack,
    ragged_stack,
    row_reader,
    rows_of,
    shuffled,
    stacked,
)
from keras_lite.data.iterators import Cardinality, DatasetIterator, Options
from keras_lite.data.mapping import Mapper
from keras_lite.data.rows import Draws, Row
from keras_lite.data.workers import AUTOTUNE, Stream, opened, skipping
from keras_lite.hostdata.columns import as_column, common_length

INFINITE_CARDINALITY = -1
UNKNOWN_CARDINALITY = -2
_BLOCK_ROWS = 256  # the most that a compiled `map` reads ahead
_WORTH_COMPILING = 32  # elements


class Pass(NamedTuple):
    """All that decides the order of one pass."""

    number: tuple[int, ...]  # the pass, then its place in each `repeat`
    entropy: tuple[int, ...]  # stands in for the seed of a shuffle that has none

    def branch(self, index: int) -> Pass:
        """Return this pass with other entropy, to keep unseeded shuffles independent."""
        return Pass(self.number, (*self.entropy, index + 1))

    def generator(self, seed: int | None, each_pass: bool = True) -> np.random.Generator:
        """Return the random numbers that a step with `seed` uses in this pass."""
        number = self.number if each_pass else ()
        return np.random.default_rng([*(self.entropy if seed is None else [seed]), 1, *number])


_FIRST = Pass((0,), (0,))


class Dataset:
    """A sequence of elements: NumPy values, or tuples and dicts of them.

    Start from `from_tensor_slices`, `from_generator` or a loader, and chain the methods. Each
    returns a new dataset; nothing is computed until one is iterated over.

    Args:
        _open, _size, _parents, _table: Private. Make a dataset with one of the methods above.

    >>> x, y = np.zeros((10, 4)), np.arange(10)
    >>> dataset = Dataset.from_tensor_slices((x, y)).shuffle(10).batch(4)
    >>> [inputs.shape for inputs, labels in dataset]
    [(4, 4), (4, 4), (2, 4)]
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
        self._ahead: int = min((parent._ahead for parent in _parents), default=_BLOCK_ROWS)
        self._last_map: tuple[Dataset, Callable[..., Any], int | None] | None = None
        self._mappers: list[Mapper] = [m for parent in _parents for m in parent._mappers]
        self._describe: Callable[[], Any] | None = None  # without it, elements are looked at

    @staticmethod
    def from_tensor_slices(tensors: Any) -> Dataset:
        """One element for each row of `tensors`: an array, or a tuple or dict of arrays.

        >>> rows = Dataset.from_tensor_slices({"age": [30, 40], "height": [1.7, 1.8]})
        >>> [int(row["age"]) for row in rows]
        [30, 40]
        """
        table = optree.tree_map(as_column, tensors, is_leaf=lambda node: isinstance(node, list))
        size = common_length(table, "tensors")
        return Dataset(lambda run, start: range(start, size), size, _table=table)

    @staticmethod
    def from_tensors(tensors: Any) -> Dataset:
        """A dataset whose one element is the whole of `tensors`."""
        element = as_element(tensors)
        return Dataset(lambda run, start: [copied(element)][start:], 1)

    @staticmethod
    def from_generator(
        generator: Callable[..., Iterable[Any]],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Any = (),
        output_signature: Any = None,
    ) -> Dataset:
        """The elements that `generator(*args)` yields. It is called again for each pass.

        With an `output_signature` of `TensorSpec`s, or the older `output_types` and
        `output_shapes`, elements are cast to those dtypes, and another shape is an error.
        """
        if not callable(generator):
            raise TypeError("`from_generator` takes the generator function: leave out the call.")
        declared = specs.declared(output_signature, output_types, output_shapes)

        def read(run: Pass, start: int) -> Stream:
            with opened(generator(*(() if args is None else args))) as items:
                for item in itertools.islice(items, start, None):
                    # Either way a copy: generators like to reuse their buffers.
                    if declared is None:
                        yield copied(as_element(item))
                    else:
                        yield specs.conformed(item, declared)

        dataset = Dataset(read)
        dataset._ahead = 1  # it may wait for what the consumer does
        return dataset if declared is None else dataset._described(lambda: declared)

    @staticmethod
    def range(*args: int, output_type: Any = "int64") -> Dataset:
        """The integers of `range(*args)`, in the dtype `output_type`."""
        values, kind = range(*args), np.dtype(output_type).type
        return Dataset(lambda run, start: map(kind, values[start:]), len(values))

    @staticmethod
    def counter(start: int = 0, step: int = 1, dtype: Any = "int64") -> Dataset:
        """The numbers from `start` on, `step` apart and in `dtype`, without end."""
        kind = np.dtype(dtype).type
        return Dataset(
            lambda run, at: map(kind, itertools.count(start + at * step, step)),
            INFINITE_CARDINALITY,
        )

    @staticmethod
    def list_files(
        file_pattern: Any, shuffle: bool | None = None, seed: int | None = None
    ) -> Dataset:
        """The paths that match `file_pattern`, which is one glob pattern or several.

        They are shuffled on each pass, in orders that `seed` fixes. `shuffle=False` sorts them.
        """
        is_one = isinstance(file_pattern, (str, bytes, os.PathLike))
        patterns = [os.fsdecode(x) for x in ([file_pattern] if is_one else file_pattern)]
        if not (paths := sorted(path for pattern in patterns for path in glob.glob(pattern))):
            raise FileNotFoundError(f"No file matches {patterns}. Check it from {os.getcwd()}.")
        files = Dataset.from_tensor_slices(paths)
        return files.shuffle(len(paths), seed) if shuffle or shuffle is None else files

    @staticmethod
    def sample_from_datasets(
        datasets: Sequence[Dataset],
        weights: Sequence[float] | None = None,
        seed: int | None = None,
        stop_on_empty_dataset: bool = False,
        rerandomize_each_iteration: bool | None = None,
    ) -> Dataset:
        """Take each element from one of `datasets`, chosen at random in proportion to `weights`.

        With a `seed`, every pass makes the same choices, unless `rerandomize_each_iteration`.

        A dataset that runs out is dropped, or with `stop_on_empty_dataset` ends the pass.
        """
        odds = np.ones(len(datasets)) if weights is None else np.asarray(weights, float)
        if odds.shape != (len(datasets),) or not (odds >= 0).all() or not odds.any():
            raise ValueError(f"`weights` is {weights}; give each dataset one, of 0 or more.")

        def chooser(run: Pass) -> Callable[[list[int]], Any]:
            rng = run.generator(seed, seed is None or bool(rerandomize_each_iteration))

            def choose(live: list[int]) -> int | None:
                ends = np.cumsum(odds[live])
                return (
                    live[ends.searchsorted(rng.random() * ends[-1], "right")] if ends[-1] else None
                )

            return choose

        result = _mixed(datasets, chooser, stop_on_empty_dataset)
        result._unseeded |= seed is None
        return result

    @staticmethod
    def choose_from_datasets(
        datasets: Sequence[Dataset], choice_dataset: Dataset, stop_on_empty_dataset: bool = True
    ) -> Dataset:
        """For each number that `choice_dataset` yields, the next element of that one of `datasets`.

        Choosing one that has run out ends the pass, unless `stop_on_empty_dataset` is false.
        """

        def chooser(run: Pass) -> Callable[[list[int]], Any]:
            choices = choice_dataset._elements(run, 0)
            return lambda live: next(choices, None)

        result = _mixed(datasets, chooser, stop_on_empty_dataset)
        result._unseeded |= choice_dataset._unseeded
        return result

    @staticmethod
    def zip(*args: Any, datasets: Any = None) -> Dataset:
        """Elements of several datasets side by side, given as arguments, a tuple or a dict.

        `datasets` takes the tuple or dict by name. The result ends with the shortest of them.
        """
        args = args if datasets is None else (*args, datasets)
        nest: Any = args[0] if len(args) == 1 else args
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
        return Dataset(read, min(sizes, default=INFINITE_CARDINALITY), parts)._described(
            lambda: layout.unflatten([part.element_spec for part in parts])
        )

    def __iter__(self) -> DatasetIterator:
        number = self._passes[0]
        self._passes[0] += 1
        entropy = shuffle_seed() if self._unseeded else 0
        return DatasetIterator(self._elements(Pass((number,), (entropy,)), 0))

    def as_numpy_iterator(self) -> DatasetIterator:
        """Return an iterator over the elements, as `iter` does."""
        return iter(self)

    def cardinality(self) -> int:
        """The number of elements, `INFINITE_CARDINALITY` or `UNKNOWN_CARDINALITY`."""
        return Cardinality(self._size)

    @functools.cached_property
    def element_spec(self) -> Any:
        """A `TensorSpec` for each part of an element. A size that may vary is `None`.

        What a function returns is found by calling it on the first few elements.
        """
        return (self._describe or self._sampled_specs)()

    def reduce(self, initial_state: Any, reduce_func: Callable[[Any, Any], Any]) -> Any:
        """Return the last of `state = reduce_func(state, element)`, over all elements.

        `state` starts as `initial_state`.
        """
        if self._size == INFINITE_CARDINALITY:
            raise ValueError("`reduce` would never finish on an endless dataset; `take` a part.")
        state = copied(as_element(initial_state))
        for element in self:
            state = as_element(reduce_func(state, element))
        return state

    def get_single_element(self) -> Any:
        """Return the one element that this dataset has."""
        if len(found := list(self.take(2))) != 1:
            raise ValueError(
                "This dataset has more than one element; `take(1)` first."
                if found
                else "This dataset is empty. Check its source and its filters."
            )
        return found[0]

    def explain_maps(self) -> str:
        """Say for each `map` whether it has run compiled and, if not, why."""
        return "\n".join(mapper.explain() for mapper in self._mappers)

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

        The order is always kept, which satisfies either value of `deterministic`. A function of
        ops and layers without side effects is traced once, and runs compiled on many elements at
        a time. Any other is called for each element. `explain_maps` tells which.

        >>> [int(n) for n in Dataset.range(4).map(lambda n: n * n)]
        [0, 1, 4, 9]
        """
        most = self._ahead if self._size < 0 else min(self._ahead, self._size)
        mapper = Mapper(map_func, 0 if 0 <= self._size < _WORTH_COMPILING else most)
        if num_parallel_calls not in (None, AUTOTUNE):
            positive_int("num_parallel_calls", num_parallel_calls)

        def read(run: Pass, start: int) -> Stream:
            items = self._open(run, start)
            return mapper.run(items, self._table, Draws(run.number), start, num_parallel_calls)

        result = Dataset(read, self._size, [self])
        result._mappers.append(mapper)
        result._last_map = self, map_func, num_parallel_calls
        return result._described(lambda: result._sampled_specs(self))

    def ignore_errors(self, log_warning: bool = False) -> Dataset:
        """Drop the elements on which the maps just before this fail, such as damaged files.

        Only a ValueError, an OSError or an IndexError counts, and those maps are not compiled.
        With `log_warning`, each one gives a warning.
        """
        if self._last_map is None:
            raise ValueError("`ignore_errors` has no `map` before it; put it right after one.")
        source, function, threads = self._last_map
        source = source.ignore_errors(log_warning) if source._last_map else source

        def attempt(*parts: Any) -> Any:
            try:
                return (function(*parts),)
            except (ValueError, OSError, IndexError) as error:
                if log_warning:
                    warn(f"An element was dropped: {error}")
                return ()

        def read(run: Pass, start: int) -> Stream:
            items = source._open(run, 0)
            tried = Mapper(attempt, 0).run(items, source._table, Draws(run.number), 0, threads)
            with opened(tried):
                yield from skipping(itertools.chain.from_iterable(tried), start)

        return Dataset(read, UNKNOWN_CARDINALITY, [source])

    def filter(self, predicate: Callable[..., Any]) -> Dataset:
        """Keep the elements for which `predicate` is true."""
        keeps = _on_host(predicate)
        return self._through(lambda items: filter(keeps, items))._like(self)

    def take_while(self, predicate: Callable[..., Any]) -> Dataset:
        """The elements before the first for which `predicate` is false."""
        keeps = _on_host(predicate)
        return self._through(lambda items: itertools.takewhile(keeps, items))._like(self)

    def unique(self) -> Dataset:
        """Drop the repeats from a dataset of numbers or strings."""
        return self._through(steps.unique)._like(self)

    def scan(self, initial_state: Any, scan_func: Callable[[Any, Any], Any]) -> Dataset:
        """The outputs of `state, output = scan_func(state, element)`.

        `state` starts as `initial_state` on each pass.
        """
        result = self._through(lambda items: steps.scanned(items, initial_state, scan_func))
        result._size = self._size
        return result

    def flat_map(self, map_func: Callable[..., Iterable[Any]]) -> Dataset:
        """Replace each element by the elements of the dataset that `map_func` makes of it."""
        return self.interleave(map_func, 1)

    def interleave(
        self,
        map_func: Callable[..., Iterable[Any]],
        cycle_length: int | None = None,
        block_length: int | None = None,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
    ) -> Dataset:
        """As `flat_map`, but take `block_length` elements in turn from `cycle_length` datasets.

        `map_func` makes a dataset of each element. The cycle is by default as long as there are
        cores. `num_parallel_calls` of its datasets read ahead on threads. The order is always kept,
        which satisfies either value of `deterministic`.
        """
        cycle = workers.cores() if cycle_length in (None, AUTOTUNE) else cycle_length
        cycle = positive_int("cycle_length", cycle)
        block = positive_int("block_length", 1 if block_length is None else block_length)
        make = _on_host(map_func)

        def source(element: Any) -> Iterable[Any]:
            made = make(element)
            return made if isinstance(made, Dataset) else map(as_element, made)

        def mixed(items: Iterator[Any]) -> Stream:
            return steps.interleaved(map(source, items), cycle, block, num_parallel_calls or 0)

        def describe() -> Any:
            made = [make(element) for element in self._first(1)]
            is_dataset = made and isinstance(made[0], Dataset)
            return made[0].element_spec if is_dataset else result._sampled_specs()  # type: ignore[attr-defined]

        result = self._through(mixed)
        return result._described(describe)

    def window(
        self, size: int, shift: int | None = None, stride: int = 1, drop_remainder: bool = False
    ) -> Dataset:
        """Windows of `size` elements, `stride` apart, one every `shift` (or `size`) elements.

        A window is a dataset, or a tuple or dict of them. `drop_remainder` leaves out the short
        ones at the end.

        >>> pairs = Dataset.range(3).window(2, 1, drop_remainder=True)
        >>> [pair.tolist() for pair in pairs.flat_map(lambda window: window.batch(2))]
        [[0, 1], [1, 2]]
        """
        size, stride = positive_int("size", size), positive_int("stride", stride)
        step = size if shift is None else positive_int("shift", shift)

        def read(run: Pass, start: int) -> Stream:
            with opened(self._elements(run, start * step)) as items:
                for group in steps.windows(items, size, step, stride, drop_remainder):
                    yield optree.tree_map(_holding, *group)

        starts = range(0, self._size - (size - 1) * stride * drop_remainder, step)
        return Dataset(read, self._size if self._size < 0 else len(starts), [self])

    def group_by_window(
        self,
        key_func: Callable[..., int],
        reduce_func: Callable[[int, Dataset], Dataset],
        window_size: int | None = None,
        window_size_func: Callable[[int], int] | None = None,
    ) -> Dataset:
        """The elements of `reduce_func(key, window)`, for windows of elements that share a key.

        `key_func` gives each element its key. A window is full at `window_size` elements, or at
        `window_size_func(key)`; pass one of the two.
        """
        if (window_size is None) == (window_size_func is None):
            raise ValueError("Pass one of `window_size` and `window_size_func`.")
        size: Any = window_size_func or (lambda key: positive_int("window_size", window_size))

        def reduced(items: Iterator[Any]) -> Stream:
            for key, group in steps.grouped(items, _on_host(key_func), size):
                yield from reduce_func(key, _holding(*group))

        return self._through(reduced)

    def enumerate(self, start: int = 0) -> Dataset:
        """Pair each element with its number, counted from `start`: `(i, element)`."""
        numbers = Dataset.counter(start)
        numbers._passes = self._passes
        return Dataset.zip(numbers, self)

    def shuffle(
        self, buffer_size: int, seed: int | None = None, reshuffle_each_iteration: bool = True
    ) -> Dataset:
        """Shuffle through a buffer of `buffer_size` elements, in a new order on each pass.

        Only a buffer as large as the dataset mixes it fully. `seed` fixes the orders, and
        `reshuffle_each_iteration=False` makes every pass repeat the first.
        """
        reshuffle_each_iteration = reshuffle_each_iteration is None or reshuffle_each_iteration
        size = sys.maxsize if buffer_size == UNKNOWN_CARDINALITY else _positive(buffer_size)
        if seed is None and not reshuffle_each_iteration:
            seed = shuffle_seed()

        def read(run: Pass, start: int) -> Stream:
            rng = run.generator(seed, reshuffle_each_iteration)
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
        deterministic: bool | None = None,
    ) -> Dataset:
        """Stack every `batch_size` elements into one, in order, on `num_parallel_calls` threads.

        The last batch may be smaller, and `drop_remainder` then leaves it out. Either value of
        `deterministic` keeps the order.

        >>> [batch.tolist() for batch in Dataset.range(5).batch(2)]
        [[0, 1], [2, 3], [4]]
        """

        def join(group: Iterable[Any]) -> Any:
            if self._table is None:
                return stacked(iter(group), batch_size)
            rows = np.array(list(group))
            return optree.tree_map(lambda column: column[rows], self._table)

        result = self._grouped(self._open, batch_size, drop_remainder, join, num_parallel_calls)
        rows = batch_size if drop_remainder else None
        return result._described(lambda: specs.reshaped(self.element_spec, 0, (rows,)))

    def ragged_batch(self, batch_size: int, drop_remainder: bool = False) -> Dataset:
        """As `batch`, but parts of unequal shape form an array of objects, which `fit` can pad.

        `batch_size` and `drop_remainder` are as in `batch`.
        """
        join = functools.partial(optree.tree_map, ragged_stack)
        result = self._grouped(self._elements, batch_size, drop_remainder, lambda x: join(*x))
        rows = batch_size if drop_remainder else None
        return result._described(lambda: specs.reshaped(self.element_spec, 0, (rows,)))

    def rebatch(self, batch_size: int | Sequence[int], drop_remainder: bool = False) -> Dataset:
        """Cut a dataset of batches into batches of another size, or of several sizes in turn.

        `batch_size` is that size, or the list of them. `drop_remainder` leaves out a short last
        batch.
        """
        sizes = [_positive(size) for size in np.atleast_1d(batch_size)]
        rows = sizes[0] if drop_remainder and len(set(sizes)) == 1 else None
        result = self._through(lambda items: steps.rebatched(items, sizes, drop_remainder))
        return result._described(lambda: specs.reshaped(self.element_spec, 1, (rows,)))

    def padded_batch(
        self,
        batch_size: int,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
    ) -> Dataset:
        """Batch elements of unequal shape, padded at the end to the longest or `padded_shapes`.

        The padding is `padding_values`, by default zeros. `batch_size` and `drop_remainder` are as
        in `batch`.
        """
        result = self._grouped(
            self._elements,
            batch_size,
            drop_remainder,
            lambda group: pad_stack(list(group), padded_shapes, padding_values),
        )
        if padded_shapes is not None:
            return result._described(lambda: result._sampled_specs(rows_vary=not drop_remainder))
        rows = batch_size if drop_remainder else None
        return result._described(lambda: specs.reshaped(self.element_spec, 0, (rows,)))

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

        Args:
            element_length_func: Returns the length of an element.
            bucket_boundaries: Bucket `i` takes the lengths below `bucket_boundaries[i]`, and a last
                one takes the rest.
            bucket_batch_sizes: The batch size of each bucket, so one more than the boundaries.
            padded_shapes, padding_values, drop_remainder: As in `padded_batch`.
            pad_to_bucket_boundary: Pads to one under the boundary: one shape for each bucket.
        """
        if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
            raise ValueError("`bucket_batch_sizes` needs one more entry than `bucket_boundaries`.")
        length_of = _on_host(element_length_func)

        def bucket_of(element: Any) -> int:
            return bisect.bisect(bucket_boundaries, int(length_of(element)))

        def batches(items: Iterator[Any]) -> Stream:
            for bucket, group in steps.grouped(items, bucket_of, bucket_batch_sizes.__getitem__):
                if drop_remainder and len(group) < bucket_batch_sizes[bucket]:
                    continue
                if pad_to_bucket_boundary and bucket == len(bucket_boundaries):
                    raise ValueError(
                        f"An element's length reaches the last boundary, {bucket_boundaries[-1]}, "
                        "so it has none to be padded to. Add a boundary, or shorten the elements."
                    )
                length = bucket_boundaries[bucket] - 1 if pad_to_bucket_boundary else None
                yield pad_stack(group, padded_shapes, padding_values, length)

        result = self._through(batches)
        return result._described(lambda: result._sampled_specs(rows_vary=True))

    def unbatch(self) -> Dataset:
        """Split each element into its rows."""
        result = self._through(lambda items: (row for item in items for row in rows_of(item)))
        return result._described(lambda: specs.reshaped(self.element_spec, 1))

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
            return skipping(items(run, 0, 0), start)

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
            return items(run, start) if self._size >= 0 else skipping(items(run, 0), start)

        sizes = (self._size, dataset._size)
        size = sum(sizes) if min(sizes) >= 0 else max(s for s in sizes if s < 0)
        return Dataset(read, size, [self, dataset])._like(self)

    def cache(self, filename: Any = "") -> Dataset:
        """Keep the elements once a pass has seen them all. Shuffle after this step.

        They are kept in memory, or in `<filename>.cache`. Later runs read that file as it is:
        delete it when the steps before this one change.
        """
        # Always the same pass, so that a resumed run caches the same order.
        source = functools.partial(self._elements, _FIRST, 0)
        if filename:
            read = caches.on_disk(source, self._size, filename)
        else:
            read = caches.in_memory(source, self._size)
        result = Dataset(lambda run, start: read(start), self._size, [self])
        return result._like(self)

    def prefetch(self, buffer_size: int) -> Dataset:
        """Compute up to `buffer_size` elements ahead, on a thread."""
        ahead = 2 if buffer_size == AUTOTUNE else buffer_size
        return Dataset(
            lambda run, start: workers.prefetch(self._elements(run, start), ahead),
            self._size,
            [self],
        )._like(self)

    def with_options(self, options: Options) -> Dataset:
        """Return this dataset, which meets every request that `options` can hold."""
        if not isinstance(options, Options):
            raise TypeError(f"`options` is a {type(options).__name__}; pass `data.Options()`.")
        return self

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        """Return `transformation_func(self)`, to keep a chain of calls going."""
        return transformation_func(self)

    def _elements(self, run: Pass, start: int) -> Stream:
        with opened(self._open(run, start)) as items:
            if self._table is None:
                yield from items
                return
            yield from map(row_reader(self._table), items)

    def _first(self, count: int) -> list[Any]:
        with opened(self._elements(_FIRST, 0)) as items:
            return list(itertools.islice(items, count))

    def _sampled_specs(self, source: Dataset | None = None, rows_vary: bool = False) -> Any:
        """The specs of the first elements. A batch of `source` stays a batch of any size."""
        found = specs.describe(self._first(4))
        given = [] if source is None else optree.tree_leaves(source.element_spec)
        if source is not None and all(spec.shape and spec.shape[0] is None for spec in given):
            rows = len(optree.tree_leaves(source._first(1)[0])[0])
            return specs.with_open_rows(found, rows)
        return specs.with_open_rows(found) if rows_vary else found

    def _described(self, describe: Callable[[], Any]) -> Dataset:
        self._describe = describe
        return self

    def _like(self, source: Dataset) -> Dataset:
        return self._described(lambda: source.element_spec)

    def _select(self, read: Callable[[Pass, int], Iterable[Any]], size: int) -> Dataset:
        """A step that only picks and orders what `_open` yields."""
        return Dataset(read, size, [self], self._table)._like(self)

    def _through(self, step: Callable[[Iterator[Any]], Iterable[Any]]) -> Dataset:
        """A step of unknown length, which resumes by running again from the beginning."""

        def read(run: Pass, start: int) -> Stream:
            with opened(self._elements(run, 0)) as items:
                yield from skipping(step(items), start)

        return Dataset(read, UNKNOWN_CARDINALITY, [self])

    def _grouped(
        self,
        source: Callable[[Pass, int], Iterable[Any]],
        size: int,
        drop_remainder: bool,
        join: Callable[[Iterable[Any]], Any],
        threads: int | None = None,
    ) -> Dataset:
        size = _positive(size)
        least = size if drop_remainder else 1

        def read(run: Pass, start: int) -> Stream:
            with opened(source(run, start * size)) as items:
                groups = steps.runs(items, size)
                if threads is None and (self._size >= 0 or not drop_remainder):
                    wanted = max(count - start, 0) if count >= 0 else None
                    yield from map(join, itertools.islice(groups, wanted))
                    collections.deque(items, 0)  # a cache is kept only if its pass ends
                    return
                whole = (group for group in map(list, groups) if len(group) >= least)
                yield from workers.mapped(join, whole, threads)

        count = self._size if self._size < 0 else (self._size + size - least) // size
        return Dataset(read, count, [self])


def _on_host(function: Callable[..., Any]) -> Callable[[Any], Any]:
    """`function`, to be called on an element, with the ops in it running as in a `map`."""
    draws, count = Draws(()), itertools.count()
    return lambda element: Row(draws, next(count)).run(call, function, element)


def _holding(*elements: Any) -> Dataset:
    """A window. There are many, so none is worth a compiled `map`."""
    window = Dataset(lambda run, start: map(copied, elements[start:]), len(elements))
    window._ahead = 0
    return window


def _mixed(datasets: Sequence[Dataset], chooser: Callable[[Pass], Any], stop: bool) -> Dataset:
    _require_datasets("datasets", datasets := list(datasets))

    def read(run: Pass, start: int) -> Stream:
        streams = [part._elements(run.branch(i), 0) for i, part in enumerate(datasets)]
        return skipping(steps.chosen(streams, chooser(run), stop), start)

    return Dataset(read, UNKNOWN_CARDINALITY, datasets)._like(datasets[0])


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
