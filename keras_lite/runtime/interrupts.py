"""Holding Ctrl-C back while the weights are between their old and their new buffers."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any


class _Gate(threading.local):
    """Per thread, since Python delivers signals to the main thread only."""

    installed = False
    closed = 0
    pending = 0
    handler: Any = None

    def _receive(self, number: int, frame: FrameType | None) -> None:
        self.pending += 1
        # Pressing on and on gets through, so that code which hangs can still be stopped.
        if not self.closed or self.pending > 2:
            self.pending = 0
            self.handler(number, frame)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Route SIGINT through the gate. Wrap a loop in it to install the handler only once."""
        on_main = threading.current_thread() is threading.main_thread()
        if self.installed or not on_main or not callable(signal.getsignal(signal.SIGINT)):
            yield
            return
        # Ours is still in place if a Ctrl-C cut the end of the last block short.
        if (current := signal.getsignal(signal.SIGINT)) != self._receive:
            self.handler = current
        try:
            self.installed = True
            signal.signal(signal.SIGINT, self._receive)
            yield
        finally:
            self.installed = False
            # A callback may have installed a handler of its own meanwhile.
            if signal.getsignal(signal.SIGINT) == self._receive:
                signal.signal(signal.SIGINT, self.handler)

    def hold(self, action: Any, *args: Any) -> Any:
        """Run `action(*args)` to its end, then deliver a Ctrl-C that came meanwhile."""
        if not self.installed and threading.current_thread() is threading.main_thread():
            with self.watching():
                return self._hold(action, args)
        return self._hold(action, args)

    def _hold(self, action: Any, args: tuple[Any, ...]) -> Any:
        self.closed += 1
        try:
            return action(*args)
        finally:
            self.closed -= 1
            if self.pending and not self.closed:
                self.pending = 0
                self.handler(signal.SIGINT, None)


gate = _Gate()
