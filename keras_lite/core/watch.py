"""Objects whose attributes a trace can bake into a program, and which tell of reads and writes."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from keras_lite.core.context import context


class Listener(Protocol):
    """Hears what happens to watched objects while a function is traced."""

    def note_read(self, owner: Watched, name: str) -> None: ...
    def note_write(self, owner: Watched, name: str) -> None: ...


class _Revision:
    """`token` is replaced at every change to a watched object, so that finding none is cheap."""

    token = object()

    def advance(self) -> None:
        self.token = object()


revision = _Revision()
_listeners: list[Listener] = []
_lock = threading.Lock()


class Watched:
    """The base of layers, Variables, losses, optimizers, the settings and all that is like them."""

    #: Bookkeeping on which no computation depends.
    _unwatched: frozenset[str] = frozenset()

    def __setattr__(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)
        _announce(self, name)

    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        _announce(self, name)


def _announce(owner: Watched, name: str) -> None:
    if name not in type(owner)._unwatched:
        revision.advance()
        for listener in tuple(_listeners):
            listener.note_write(owner, name)


def _reporting_read(owner: Watched, name: str) -> Any:
    if (listener := context.listener) is not None:
        listener.note_read(owner, name)
    return object.__getattribute__(owner, name)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Tell `listener` of this thread's reads, and of all threads' writes, during a block.

    Only the reads tell a layer's setting from a note that is kept on it. The hook for them makes
    every attribute ten times as slow to get, so it is in place only while somebody listens.
    """
    try:
        with _lock:
            _listeners.append(listener)
            Watched.__getattribute__ = _reporting_read  # type: ignore[method-assign, assignment]
        with context.using(listener=listener):
            yield
    finally:
        with _lock:
            _listeners.remove(listener)
            if not _listeners:
                del Watched.__getattribute__
