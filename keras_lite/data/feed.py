"""The batches that `fit`, `evaluate` and `predict` consume, from every kind of source."""

import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import optree

from keras_lite.core.seeds import shuffle_seed
from keras_lite.data.batches import LARGE, arrange, narrow, read_whole, unpack_x_y_sample_weight
from keras_lite.data.class_weights import ClassWeights
from keras_lite.data.dataset import Dataset, Pass
from keras_lite.data.elements import copied
from keras_lite.data.py_dataset import PyDataset, load_batches
from keras_lite.data.resident import is_resident, take
from keras_lite.data.workers import Stream, opened, overlapped, prefetch
from keras_lite.hostdata.columns import Lazy, Ragged, common_length, window

Batch = Any  # a tuple of one to three structures of arrays
_PARTS = ("x", "y", "sample_weight")


class Feed:
    """Passes over data, as batches `(x,)`, `(x, y)` or `(x, y, sample_weight)`.

    The order of pass `index` depends on `seed` and `index` alone, so that a run can resume.
    """

    num_batches: int | None = None
    one_shot = False  # whether a pass goes on where the last one stopped
    shuffle: bool | str = False
    class_weight: ClassWeights | None = None
    output_names: Sequence[str] | None = None
    inputs: Any = None
    pad_ragged = False
    any_length = False  # whether a batch may have more than three parts, for a step of the user's
    transform: Callable[[Any], Any] | None = None
    _seed: int | None = None

    @property
    def seed(self) -> int:
        """What fixes the order. Drawn on first use, so that `predict` leaves NumPy's state be."""
        if self._seed is None:
            self._seed = self._draw_seed()
        return self._seed

    @seed.setter
    def seed(self, value: int) -> None:
        self._seed = int(value)

    def epoch(self, index: int, start: int = 0) -> Stream:
        """Yield the batches of pass `index`, from number `start` on. Close it when done."""
        with opened(self._read(index, start)) as batches:
            for batch in batches:
                yield self._finish(self._arrange(batch))

    def peek(self) -> Batch | None:
        """Return a batch to build a model on, or None if there is none. No pass is disturbed."""
        with opened(self._sample()) as batches:
            return next((self._finish(self._arrange(batch)) for batch in batches), None)

    def read_only_share(self, index: int, count: int) -> bool:
        """Read only part `index` of `count` of each batch's rows, if that can be done."""
        return False

    def _draw_seed(self) -> int:
        return shuffle_seed()

    def _read(self, index: int, start: int) -> Iterable[Any]:
        raise NotImplementedError

    def _sample(self) -> Iterable[Any]:
        return self._read(0, 0)

    def _columns(self, x: Any, y: Any, weight: Any) -> Batch:
        x = arrange(x, "x", self.inputs, self.pad_ragged)
        if y is None and weight is None:
            return (x,)
        y = arrange(y, "y", self.output_names, self.pad_ragged)
        if weight is None:
            return x, y
        return x, y, arrange(weight, "sample_weight", self.output_names, self.pad_ragged)

    def _arrange(self, batch: Any) -> Batch:
        if self.any_length and isinstance(batch, (tuple, list)) and len(batch) > 3:
            return read_whole(tuple(arrange(part, "x") for part in batch))
        return read_whole(self._columns(*unpack_x_y_sample_weight(batch)))

    def _finish(self, batch: Batch) -> Batch:
        if self.transform is not None:
            batch = (self.transform(batch[0]), *batch[1:])
        if self.class_weight:
            batch = self.class_weight.weigh(batch)
        return optree.tree_map(narrow, batch)


class _Arrays(Feed):
    _share: tuple[int, int] | None = None

    def load(self, x: Any, y: Any, weight: Any, batch_size: int) -> None:
        data = self._columns(x, y, weight)
        columns, self._layout = optree.tree_flatten(data)
        lone: Any = columns[0] if len(columns) == 1 else None
        self._rows = len(lone) if getattr(lone, "ndim", 0) else common_length(data, "", _PARTS)
        self._batch_size = batch_size
        self.num_batches = -(-self._rows // batch_size)
        self._plain = self.transform is None and not self.class_weight
        self._slow = self.transform is not None
        # A transform reads x on the host, and class weights read the rest there.
        first = len(optree.tree_leaves(data[0]))
        for i, column in enumerate(columns):
            for_host = self.transform if i < first else self.class_weight
            if not for_host and is_resident(column):
                continue
            if isinstance(column, (Lazy, Ragged)):
                self._plain, self._slow = False, self._slow or isinstance(column, Lazy)
            elif self._plain and column.size < LARGE:
                columns[i] = narrow(np.asarray(column))
            else:  # cast per batch, because a second copy of large data may not fit
                columns[i] = np.asarray(column)
                if self._plain and column.dtype.kind in "iu" and column.dtype.itemsize == 8:
                    narrow(np.array([column.min(), column.max()]))  # fail before the first step
                self._plain = self._plain and (column.dtype.itemsize < 8 or column.dtype == object)
        self._leaves = columns

    def epoch(self, index: int, start: int = 0) -> Stream:
        selections = self._selections(index, start)
        batches = self._batches(map(self._part, selections) if self._share else selections)
        return prefetch(batches) if self._slow and self._rows > self._batch_size else batches

    def peek(self) -> Batch:
        """Return the first rows; with no data, a batch of no rows."""
        return next(self._batches([slice(self._batch_size)]))

    def read_only_share(self, index: int, count: int) -> bool:
        # Padding depends on the longest row of the whole batch.
        is_padded = self.transform is not None or any(isinstance(c, Ragged) for c in self._leaves)
        self._share = None if is_padded else (index, count)
        return not is_padded

    def _part(self, selection: slice | np.ndarray) -> slice | np.ndarray:
        index, count = self._share or (0, 1)
        rows: Any = range(self._rows)[selection] if isinstance(selection, slice) else selection
        rows = rows[len(rows) * index // count : len(rows) * (index + 1) // count]
        return slice(rows.start, rows.stop) if isinstance(rows, range) else rows

    def _selections(self, index: int, start: int) -> Iterable[slice | np.ndarray]:
        size = self._batch_size
        offsets: Any = range(0, self._rows, size)
        if self.shuffle:
            rng = np.random.default_rng([self.seed, index])
            if self.shuffle != "batch":
                order = rng.permutation(self._rows)
                return (order[i : i + size] for i in offsets[start:])
            offsets = rng.permutation(offsets).tolist()
        return (slice(i, i + size) for i in offsets[start:])

    def _batches(self, selections: Iterable[slice | np.ndarray]) -> Stream:
        columns, rebuild = self._leaves, self._layout.unflatten
        for rows in selections:
            batch = rebuild([take(column, rows) for column in columns])
            yield batch if self._plain else self._finish(batch)


class _Indexed(Feed):
    def __init__(self, source: PyDataset) -> None:
        self._source = source

    @property
    def num_batches(self) -> int | None:
        return self._source.num_batches

    def _read(self, index: int, start: int) -> Stream:
        source = self._source
        source.on_epoch_begin()
        count = source.num_batches
        order: Iterable[int] = itertools.count(start) if count is None else range(start, count)
        if self.shuffle and count:
            order = np.random.default_rng([self.seed, index]).permutation(count)[start:].tolist()
        seed = (self.seed % 2**32, index) if source.use_multiprocessing else ()
        try:
            yield from load_batches(source, order, seed)
        except GeneratorExit:  # `steps_per_epoch` ends a pass early
            source.on_epoch_end()
            raise
        source.on_epoch_end()

    def _sample(self) -> Iterable[Any]:
        return PyDataset.__iter__(self._source)  # a subclass may be its own iterator


class _Pipeline(Feed):
    def __init__(self, source: Dataset) -> None:
        self._source = source
        self.num_batches = source.cardinality() if source.cardinality() >= 0 else None

    def _draw_seed(self) -> int:
        # The high bits count the passes made before, so that a seeded shuffle goes on to new
        # orders in a second `fit`, and a restored seed brings that count back.
        entropy = super()._draw_seed() if self._source._unseeded else 0
        return self._source._passes[0] << 32 | entropy

    def _read(self, index: int, start: int) -> Iterable[Any]:
        earlier, entropy = divmod(self.seed, 2**32)
        passes = self._source._passes
        passes[0] = max(passes[0], earlier + index + 1)
        return self._source._elements(Pass((earlier + index,), (entropy,)), start)

    def _sample(self) -> Iterable[Any]:
        return self._source._elements(Pass((0,), (0,)), 0)


class _Iterable(Feed):
    def __init__(self, source: Iterable[Any]) -> None:
        self._source = source
        self.one_shot = isinstance(source, Iterator)
        self._held: list[Any] = []
        try:
            count = len(source)  # type: ignore[arg-type]
        except TypeError:  # how torch and tf.data say that the length is unknown
            return
        self.num_batches = count if count < sys.maxsize else None  # Grain's "endless"

    def _read(self, index: int, start: int) -> Stream:
        if not self.one_shot:
            with opened(self._source) as batches:
                yield from overlapped(itertools.islice(batches, start, None), [])
            return
        # The user's iterator stays open for the next pass.
        skipped = len(self._held[:start])
        del self._held[:start]
        yield from overlapped(itertools.islice(self._source, start - skipped, None), self._held)

    def _sample(self) -> Iterable[Any]:
        if not self.one_shot:
            return self._source
        self._held = self._held or list(map(copied, itertools.islice(self._source, 1)))
        return self._held


def _is_stream(x: Any) -> bool:
    in_memory = isinstance(x, (np.ndarray, list, tuple, Mapping, range, str, bytes))
    return not in_memory and hasattr(x, "__iter__") and not hasattr(x, "shape")


def feed(
    x: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    batch_size: int | None = None,
    shuffle: bool | str = False,
    class_weight: Mapping[Any, Any] | None = None,
    output_names: Sequence[str] | None = None,
    output_shapes: Sequence[Any] = (),
    inputs: Any = None,
    pad_ragged: bool = False,
    seed: int | None = None,
    transform: Callable[[Any], Any] | None = None,
) -> Feed:
    """Return the `Feed` for any data that `fit` accepts.

    `inputs` is the model's structure of input specs. `pad_ragged` says that the model masks
    padding. `transform` maps each batch of x before its dtypes are narrowed. Sources that make
    their own batches also choose their own size and, but for a `PyDataset`, their own order.
    """
    result: Feed
    if not _is_stream(x):
        result = _Arrays()
    elif y is not None or sample_weight is not None:
        raise ValueError(
            f"With a {type(x).__name__} as x, leave `y` and `sample_weight` out: its batches "
            "must hold them, as (x, y) or (x, y, sample_weight)."
        )
    elif isinstance(x, PyDataset):
        result = _Indexed(x)
    else:
        result = _Pipeline(x) if isinstance(x, Dataset) else _Iterable(x)
    result.shuffle, result._seed, result.transform = shuffle, seed, transform
    if class_weight is not None and len(class_weight):
        result.class_weight = ClassWeights(class_weight, output_names, output_shapes)
    result.output_names = output_names
    result.inputs, result.pad_ragged = inputs, pad_ragged
    if isinstance(result, _Arrays):
        if batch_size is not None and batch_size < 1:
            raise ValueError(f"`batch_size` must be at least 1, not {batch_size}.")
        result.load(x, y, sample_weight, batch_size or 32)
    return result


def split_validation(
    x: Any,
    y: Any,
    sample_weight: Any,
    fraction: float,
    *,
    inputs: Any = None,
    output_names: Sequence[str] | None = None,
) -> tuple[Batch, Batch]:
    """Return `(x, y, sample_weight)` for training, and the last `fraction` of the rows likewise."""
    if _is_stream(x):
        raise ValueError(
            f"`validation_split` needs arrays, not a {type(x).__name__}. Pass `validation_data`; "
            "`utils.split_dataset` can make it."
        )
    data: Batch = tuple(
        map(arrange, (x, y, sample_weight), _PARTS, (inputs, output_names, output_names))
    )
    rows = common_length(data, "", _PARTS)
    cut = int(rows * (1.0 - fraction))
    if not 0 < cut < rows:
        raise ValueError(
            f"validation_split={fraction} of {rows} rows leaves one side empty. Use a fraction "
            "between 0 and 1, or more data."
        )
    return (
        optree.tree_map(lambda column: window(column, 0, cut), data),
        optree.tree_map(lambda column: window(column, cut, rows), data),
    )
