"""Turns at the buffers of Variables, for threads.

A step donates the buffers that it updates, so from its dispatch until it has stored the new ones
nobody else may touch them. A claim waits only for earlier claims that write what it uses, or use
what it writes. So readers never wait for each other, and no two claims can wait for each other.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Set
from typing import Any, TypeVar

T = TypeVar("T")
NOTHING: Set[Any] = frozenset()

# Oldest first: a lock that is held until the claim ends, its reads, its writes and its thread.
_queue: list[tuple[threading.Lock, Set[Any], Set[Any], int]] = []


def holding(reads: Set[Any], writes: Set[Any], action: Callable[..., T], *args: Any) -> T:
    """`action(*args)`, while no other thread writes `reads` or uses `writes`."""
    running = threading.Lock()
    claim = (running, reads, writes, threading.get_ident())
    with running:
        try:
            _queue.append(claim)
            if _queue[0] is not claim:
                _wait_for_earlier(claim)
            return action(*args)
        finally:
            _queue.remove(claim)


def _wait_for_earlier(claim: tuple[threading.Lock, Set[Any], Set[Any], int]) -> None:
    own, reads, writes, thread = claim
    for running, their_reads, their_writes, their_thread in tuple(_queue):
        if running is own:
            return
        is_apart = (
            writes.isdisjoint(their_reads)
            and their_writes.isdisjoint(reads)
            and their_writes.isdisjoint(writes)
        )
        if not is_apart and their_thread != thread:
            with running:
                pass
