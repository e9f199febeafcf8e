"""The small objects that a `Dataset` takes and returns, with the methods of tf.data's."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np


class Cardinality(int):
    """A count that also has `.numpy()`."""

    def numpy(self) -> np.int64:
        """The count as a NumPy scalar."""
        return np.int64(self)


class DatasetIterator:
    """One pass over a `Dataset`. `convert` is applied to each element."""

    def __init__(self, elements: Any, convert: Callable[[Any], Any] | None = None) -> None:
        self._elements, self._convert = elements, convert

    def __iter__(self) -> DatasetIterator:
        return self

    def __next__(self) -> Any:
        element = next(self._elements)
        return element if self._convert is None else self._convert(element)

    next = __next__

    def get_next(self) -> Any:
        """Return the next element, or raise `EOFError` after the last."""
        for element in self:
            return element
        raise EOFError("The dataset has no more elements. Call `iter` again, or `repeat` it.")

    def close(self) -> None:
        """End the pass, and its threads."""
        self._elements.close()


@dataclasses.dataclass(slots=True, kw_only=True)
class Options:
    """Requests for `Dataset.with_options`.

    Args:
        deterministic, experimental_deterministic: `False` permits elements in any order. They still
            come in order.
    """

    deterministic: bool | None = None
    experimental_deterministic: bool | None = None
