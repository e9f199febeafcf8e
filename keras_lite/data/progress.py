"""A progress bar that suits a terminal, a notebook and a log file."""

from __future__ import annotations

import shutil
import sys
import time
from collections.abc import Iterable
from typing import Any

import numpy as np

from keras_lite.core import settings
from keras_lite.core.logging import message

# Where a line cannot be redrawn, a long job still shows signs of life this often.
_LOG_INTERVAL = 30.0


class Progbar:
    """A progress bar with running values, for a loop of your own: call `update` or `add`.

    Args:
        target: The number of steps, or `None` if it is not known.
        width: The length of the bar, in characters.
        verbose: 0 for silence, 1 for a bar and 2 for one final line.
        interval: The least number of seconds between redraws. In a log it is at least 30.
        stateful_metrics: The names of values to show as last given. The others are averaged over
            the updates.
        stateless_metrics: If given, the names of the only values to average.
        unit_name: What a step is called where its duration is shown.
    """

    def __init__(
        self,
        target: int | None,
        width: int = 20,
        verbose: int = 1,
        interval: float = 0.05,
        stateful_metrics: Iterable[str] | None = None,
        stateless_metrics: Iterable[str] | None = None,
        unit_name: str = "step",
    ) -> None:
        self.target, self.width, self.verbose, self.unit_name = target, width, verbose, unit_name
        self.stateful_metrics = set(stateful_metrics or ())
        self.stateless_metrics = None if stateless_metrics is None else set(stateless_metrics)
        self._in_terminal = getattr(sys.stdout, "isatty", bool)()
        in_notebook = "ipykernel" in sys.modules
        self._redraws = settings.values.interactive_logging and (self._in_terminal or in_notebook)
        self.interval = interval if self._redraws else max(interval, _LOG_INTERVAL)
        self._totals: dict[str, tuple[Any, float]] = {}
        self._seen = self._drawn = 0
        self._start = self._last_drawn = time.monotonic()
        # The first step pays for compiling, so rates are taken from the steps after it.
        self._first: tuple[float, int] | None = None

    def update(
        self,
        current: int,
        values: Iterable[tuple[str, Any]] | None = None,
        finalize: bool | None = None,
    ) -> None:
        """Move to step `current`. Reaching `target`, or `finalize`, makes it the last update."""
        for name, value in values or ():
            if self._is_averaged(name):
                total, count = self._totals.get(name, (0.0, 0))
                weight = max(current - self._seen, 1)
                self._totals[name] = (total + np.mean(value) * weight, count + weight)
            else:
                self._totals[name] = (value, 1)
        self._seen, now = current, time.monotonic()
        self._first = self._first or (now, current)
        if finalize is None:
            finalize = self.target is not None and current >= self.target
        if finalize and self.verbose or self.verbose == 1 and self._is_due(now):
            self._draw(finalize)

    def add(self, n: int, values: Iterable[tuple[str, Any]] | None = None) -> None:
        """Move on by `n` steps."""
        self.update(self._seen + n, values)

    def _is_averaged(self, name: str) -> bool:
        if self.stateless_metrics is not None:
            return name in self.stateless_metrics
        return name not in self.stateful_metrics

    def _is_due(self, now: float) -> bool:
        return now - self._last_drawn >= self.interval

    def _draw(self, final: bool) -> None:
        # Reading the values waits for the device, so it comes before reading the clock.
        values = [f"{k}: {_number(np.mean(v) / n)}" for k, (v, n) in self._totals.items()]
        self._last_drawn = now = time.monotonic()
        since, done = (
            self._first if self._first and self._seen > self._first[1] else (self._start, 0)
        )
        pace = (now - since) / max(self._seen - done, 1)
        seconds = (
            now - self._start if final or not self.target else pace * (self.target - self._seen)
        )
        head = f"{self._seen}/{self.target or '?'}"
        if self.verbose == 1 and self._redraws and self.target:
            filled = min(self.width, self.width * self._seen // self.target)
            bar = ("━" * filled).ljust(self.width, "─")
            head = f"{head:>{2 * len(str(self.target)) + 1}} {bar}"
        line = " - ".join([head, _duration(seconds), f"{_pace(pace)}/{self.unit_name}", *values])
        if self.verbose != 1 or not self._redraws:
            return message(line)
        if self._in_terminal and not final:  # a wrapped line cannot be overwritten
            line = line[: shutil.get_terminal_size().columns - 1]
        message(f"\r{line:<{self._drawn}}", end="\n" if final else "")
        self._drawn = len(line)


def _number(value: float) -> str:
    return f"{value:.4f}" if abs(value) >= 1e-3 or value == 0 else f"{value:.4e}"


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return f"{minutes}:{seconds:02}" if minutes else f"{seconds}s"


def _pace(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.0f}{unit}"
