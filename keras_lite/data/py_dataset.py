"""Batches computed by user code, on worker threads or processes."""

import itertools
import os
import random
import signal
import threading
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from keras_lite.data.elements import copied
from keras_lite.data.workers import Stream, ordered_map, overlapped, threads


class PyDataset:
    """Base class for data made batch by batch: define `__getitem__` and `__len__`.

    `fit`, `evaluate` and `predict` take an instance. For an endless one, let `num_batches` be None.

    Args:
        workers: Above 1, that many threads compute batches ahead. 0 keeps all work on the calling
            thread.
        use_multiprocessing: Makes the workers processes instead of threads.
        max_queue_size: The most batches that are computed ahead.
        **kwargs: `workers`, `use_multiprocessing` and `max_queue_size`, as in `PyDataset`.

    >>> class Doubles(keras.utils.PyDataset):
    ...     def __len__(self):
    ...         return 3
    ...     def __getitem__(self, index):
    ...         x = np.full((8, 1), float(index))
    ...         return x, 2 * x
    >>> [float(y.mean()) for x, y in Doubles()]
    [0.0, 2.0, 4.0]
    """

    # Defaults for subclasses that never call `super().__init__`.
    workers = 1
    use_multiprocessing = False
    max_queue_size = 10

    def __init__(
        self, workers: int = 1, use_multiprocessing: bool = False, max_queue_size: int = 10
    ) -> None:
        self.workers = workers
        self.use_multiprocessing = use_multiprocessing
        self.max_queue_size = max_queue_size

    def __getitem__(self, index: int) -> Any:
        """Return batch `index`: x, (x, y) or (x, y, sample_weight)."""
        raise NotImplementedError(f"{type(self).__name__} must define `__getitem__(self, index)`.")

    def __iter__(self) -> Iterator[Any]:
        count = self.num_batches
        return (self[i] for i in (itertools.count() if count is None else range(count)))

    @property
    def num_batches(self) -> int | None:
        """The number of batches in an epoch, or None if there is no end."""
        return len(self) if hasattr(self, "__len__") else None  # type: ignore[arg-type]

    def on_epoch_begin(self) -> None:
        """Called before each pass over the data."""

    def on_epoch_end(self) -> None:
        """Called after each pass over the data."""


def load_batches(dataset: PyDataset, order: Iterable[int], seed: tuple[int, ...]) -> Stream:
    """Yield the batches numbered in `order`, using the dataset's workers."""
    count, ahead = dataset.workers, dataset.max_queue_size
    if count == 0:
        return (copied(dataset[i]) for i in order)
    if count == 1 and not dataset.use_multiprocessing:
        return overlapped((dataset[i] for i in order), [])  # `map` would end at a StopIteration
    if not dataset.use_multiprocessing:
        return ordered_map(dataset.__getitem__, order, threads(count), ahead)
    from concurrent.futures import ProcessPoolExecutor

    # A new pool for each pass, so that the workers see what `on_epoch_end` changed.
    pool = ProcessPoolExecutor(count, initializer=_start_worker, initargs=(dataset,))
    return ordered_map(_load_in_worker, ((i, seed) for i in order), pool, ahead)


_worker_dataset: Any = None


def _start_worker(dataset: PyDataset) -> None:
    import multiprocessing

    global _worker_dataset
    _worker_dataset = dataset
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C

    def follow_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


def _load_in_worker(task: tuple[int, tuple[int, ...]]) -> Any:
    index, seed = task
    # Forked workers would otherwise all draw the same "random" augmentations.
    np.random.seed([*seed, index])
    random.seed(np.random.bytes(8))
    return _worker_dataset[index]
