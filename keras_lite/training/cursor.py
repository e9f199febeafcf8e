"""A place in the data, from which epochs are cut."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from keras_lite.core.logging import warn
from keras_lite.data.feed import Feed
from keras_lite.data.workers import read_ahead
from keras_lite.training import placement


class Cursor:
    """An epoch is a whole pass over `feed`, or else `steps` batches from where the last one ended.

    `pass_index` and `offset` say where the next batch is, which is all that a resume needs.
    """

    def __init__(
        self, feed: Feed, steps: int | None, adjust: Callable[[Any], Any] | None = None
    ) -> None:
        self.feed, self.steps, self._adjust = feed, steps, adjust
        self.pass_index = self.offset = 0
        self._source: Any = None
        self._ahead: tuple[list[Any], list[Exception]] | None = None
        self.placer = placement.Placer(feed)

    @property
    def length(self) -> int | None:
        """The number of steps in an epoch, if it is known."""
        return self.steps or self.feed.num_batches

    def epoch(self, done: int = 0) -> Iterator[Any]:
        """The rest of an epoch of which `done` steps have been taken."""
        if not done and self.offset and self.offset == self.feed.num_batches:
            self._next_pass()
        while self.steps is None or done < self.steps:
            if self._source is None:
                self._source = self.feed.epoch(self.pass_index, self.offset)
                adjusted = map(self._adjust, self._source) if self._adjust else self._source
                self._batches, self._ahead = self.placer.placed(adjusted), None
            batch = self._next_batch()
            if batch is not None:
                done, self.offset = done + 1, self.offset + 1
                # Never past an epoch's end, where the source may change or be left.
                is_last = done == self.steps or self.offset == self.feed.num_batches
                if self.placer.copies_ahead and not is_last:
                    self._ahead = read_ahead(self._batches, 1)
                yield batch
                continue
            ended_with_last_epoch = not done and self.offset and not self.feed.one_shot
            self._next_pass()
            if not ended_with_last_epoch:
                if self.steps is not None and done:
                    warn(
                        f"The data ran out after {done} of {self.steps} steps; ask for fewer, "
                        "or make the data repeat."
                    )
                return

    def _next_batch(self) -> Any:
        if self._ahead is None:
            return next(self._batches, None)
        (batches, failures), self._ahead = self._ahead, None
        if failures:
            raise failures[0]
        return next(iter(batches), None)

    def _next_pass(self) -> None:
        self.close()
        self.pass_index, self.offset = self.pass_index + 1, 0

    def rewind(self) -> None:
        """Go back to the first batch, if the data allows that."""
        self.close()
        self.offset = 0

    def close(self) -> None:
        """Stop the workers that load ahead."""
        source, self._source = self._source, None
        if source is not None:
            source.close()
