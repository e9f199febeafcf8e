"""Background work for iterators. The workers end when the iterator does."""

import itertools
import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from keras_lite.core.arguments import positive_int
from keras_lite.core.context import context
from keras_lite.data.elements import copied

Stream = Generator[Any, None, None]
AUTOTUNE = -1
_WORTH_A_THREAD = 1e-3  # seconds for each item
_WORTH_A_POOL = 2e-4


def cores() -> int:
    """The number of processors that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads(count: int) -> Executor:
    """Return a pool of `count` threads, which start on first use."""
    return ThreadPoolExecutor(count, thread_name_prefix="keras_lite.data")


@contextmanager
def opened(items: Iterable[Any]) -> Iterator[Iterator[Any]]:
    """Iterate over `items` and close the iterator on the way out, if it can be closed."""
    iterator = iter(items)
    try:
        yield iterator
    finally:
        if hasattr(iterator, "close"):
            iterator.close()


def ordered_map(
    function: Callable[[Any], Any], items: Iterable[Any], pool: Executor, ahead: int
) -> Stream:
    """Yield `function(item)` in order, computed up to `ahead` items early. Shuts `pool` down."""
    pending: deque[Future[Any]] = deque()
    failures: list[Exception] = []
    with opened(items) as iterator:
        try:
            for item in _until_failure(iterator, failures):
                pending.append(pool.submit(function, item))
                if len(pending) > ahead:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
    if failures:
        raise failures[0]


def _until_failure(items: Iterator[Any], failures: list[Exception]) -> Stream:
    """Hold an error back, so that the items before it, which were read ahead, arrive first."""
    try:
        for item in items:  # noqa: UP028, as `yield from` would close `items`
            yield item
    except Exception as error:  # noqa: BLE001
        failures.append(error)


def read_ahead(items: Iterator[Any], count: int) -> tuple[list[Any], list[Exception]]:
    """The next `count` items, and the error that cut them short, to be raised after them."""
    failures: list[Exception] = []
    return list(_until_failure(itertools.islice(items, count), failures)), failures


def mapped(function: Callable[[Any], Any], items: Iterable[Any], count: int | None) -> Stream:
    """Yield `function(item)` in order, from `count` threads or, for `None`, from this one.

    `AUTOTUNE` takes a thread for each core, and gives them up if calls are too short to gain.
    """
    quick = 0

    def timed(item: Any) -> Any:
        nonlocal quick
        began = time.perf_counter()
        result = function(item)
        quick = quick + 1 if time.perf_counter() - began < _WORTH_A_POOL else 0
        return result

    with opened(items) as iterator:
        if count == AUTOTUNE:
            count = min(cores(), 16)
            slow = (item for _, item in zip(iter(lambda: quick < 16, False), iterator))
            yield from ordered_map(timed, slow, threads(count), count + 2)
        elif count is not None:
            count = positive_int("num_parallel_calls", count)
            yield from ordered_map(function, iterator, threads(count), count + 2)
        yield from (function(item) for item in iterator)


def skipping(items: Iterable[Any], count: int) -> Stream:
    """Yield all but the first `count` items."""
    with opened(items) as iterator:
        yield from itertools.islice(iterator, count, None)


def prefetch(items: Iterable[Any], ahead: int = 2) -> Stream:
    """Yield `items`, read up to `ahead` early by one thread."""
    end = object()
    with (
        opened(items) as source,
        opened(
            ordered_map(lambda _: next(source, end), itertools.count(), threads(1), ahead)
        ) as it,
    ):
        yield from itertools.takewhile(lambda item: item is not end, it)


def overlapped(source: Iterator[Any], held: list[Any]) -> Stream:
    """Yield the items in `held`, then those of `source`, which is always read one item ahead.

    A slow source moves to a thread, unless it uses Variables, which the consumer may be updating.
    Both ways read the same items, so timing never changes a result. What was read ahead but not
    yielded stays in `held`.
    """

    def read() -> None:
        held.extend(map(copied, itertools.islice(source, 1)))  # it may reuse its buffers

    slow, stateful = 0, False
    with threads(1) as pool:
        if not held:
            read()
        while held:
            item = held.pop(0)
            if slow >= 2 and not stateful:
                reading = pool.submit(read)
                try:
                    yield item
                finally:
                    reading.result()
                continue
            began, context.used_state = time.perf_counter(), False
            read()
            slow = slow + 1 if time.perf_counter() - began > _WORTH_A_THREAD else 0
            stateful |= context.used_state
            yield item
