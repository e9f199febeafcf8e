"""The steps of a `Dataset` that regroup a stream of elements."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import optree

from keras_lite.data import workers
from keras_lite.data.elements import as_element, copied
from keras_lite.data.workers import Stream, opened
from keras_lite.hostdata.columns import common_length

_END = object()


def windows(items: Iterator[Any], size: int, shift: int, stride: int, whole: bool) -> Stream:
    """Yield lists of `size` items, `stride` apart. Each begins `shift` after the last."""
    span = (size - 1) * stride + 1
    held = deque(itertools.islice(items, span))
    while held and not (whole and len(held) < span):
        yield list(held)[::stride]
        for _ in range(shift):
            held.extend(itertools.islice(items, 1))
            if held:
                held.popleft()


def runs(items: Iterator[Any], size: int) -> Stream:
    """Yield iterators over `size` items each, of which one must be used up before the next."""
    for first in items:
        yield itertools.chain([first], itertools.islice(items, size - 1))


def interleaved(sources: Iterator[Iterable[Any]], cycle: int, block: int, threads: int) -> Stream:
    """Yield `block` items in turn from `cycle` open sources; `threads` of them read ahead."""
    slots: list[Any] = [None] * cycle
    closers = [ExitStack() for _ in slots]
    exhausted = False
    try:
        while not exhausted or any(slot is not None for slot in slots):
            for i in range(cycle):
                if slots[i] is None:
                    if exhausted := (source := next(sources, None)) is None:
                        continue
                    source = workers.prefetch(source, 2 * block) if i < threads else source
                    slots[i] = closers[i].enter_context(opened(source))
                for _ in range(block):
                    if (item := next(slots[i], _END)) is _END:
                        slots[i] = None
                        closers[i].close()
                        break
                    yield item
    finally:
        for closer in closers:
            closer.close()


def chosen(streams: list[Stream], choose: Callable[[list[int]], Any], stop: bool) -> Stream:
    """Yield from the stream that `choose` picks, given the live ones, until it says `None`."""
    live = list(range(len(streams)))
    try:
        while live and (pick := choose(live)) is not None:
            if (item := next(streams[pick], _END)) is not _END:
                yield item
            elif stop:
                return
            elif pick in live:
                live.remove(pick)
    finally:
        for stream in streams:
            stream.close()


def rebatched(batches: Iterator[Any], sizes: Sequence[int], drop_remainder: bool) -> Stream:
    """Yield the rows of `batches` in new batches, whose sizes cycle through `sizes`."""
    wanted = itertools.cycle(sizes)
    size, count = next(wanted), 0
    held: list[Any] = []

    def cut(batch: Any, rows: slice) -> Any:
        return optree.tree_map(lambda part: part[rows], batch)

    def joined() -> Any:
        return optree.tree_map(lambda *parts: np.concatenate(parts), *held)

    for batch in batches:
        done, length = 0, common_length(batch, "element")
        while done < length:
            taken = min(size - count, length - done)
            held.append(cut(batch, slice(done, done + taken)))
            done, count = done + taken, count + taken
            if count == size:
                yield joined()
                size, count, held = next(wanted), 0, []
    if held and not drop_remainder:
        yield joined()


def grouped(items: Iterator[Any], key: Callable[[Any], Any], size: Callable[[int], Any]) -> Stream:
    """Yield `(key, items)` whenever `size(key)` items share a key, and what is left at the end."""
    waiting: dict[int, list[Any]] = {}
    for item in items:
        waiting.setdefault(name := int(key(item)), []).append(item)
        if len(waiting[name]) == size(name):
            yield name, waiting.pop(name)
    yield from sorted(waiting.items())


def scanned(items: Iterator[Any], state: Any, function: Callable[[Any, Any], Any]) -> Stream:
    """Yield the outputs of `state, output = function(state, item)`."""
    state = copied(as_element(state))
    for item in items:
        state, output = as_element(tuple(function(state, item)))
        yield copied(output)


def unique(items: Iterator[Any]) -> Stream:
    """Yield each number or string the first time that it comes."""
    seen = set()
    for item in items:
        if item not in seen:
            seen.add(item)
            yield item
