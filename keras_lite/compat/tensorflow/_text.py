"""Strings inside the facade's ops.

TensorFlow's strings are bytes. Ours are `str` where they are UTF-8 text, and else `bytes`; ops take
either. While an op works on them as `str`, other bytes stand as lone surrogates.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from keras_lite.compat.arrays import as_tensor
from keras_lite.compat.tensorflow_advice import explain


def as_bytes(item: Any) -> bytes:
    """One string as bytes."""
    return item if isinstance(item, bytes) else as_str(item).encode(errors="surrogateescape")


def as_str(item: Any) -> str:
    """One string as `str`."""
    if not isinstance(item, (str, bytes)):
        raise TypeError(f"it takes strings, not {item!r}; convert with `tf.strings.as_string`.")
    return item if isinstance(item, str) else item.decode(errors="surrogateescape")


def settled(item: str | bytes) -> str | bytes:
    """One string in the form that ops return."""
    if isinstance(item, str) and item.isascii():
        return item
    try:
        return as_bytes(item).decode()
    except UnicodeDecodeError:
        return as_bytes(item)


def each(function: Callable[..., Any], *arrays: Any, dtype: Any = None) -> Any:
    """`function` of the entries of arrays: numbers of `dtype`, or else strings."""
    if dtype is None:
        return np.frompyfunc(lambda *items: settled(function(*items)), len(arrays), 1)(*arrays)
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), dtype)


def one(array: np.ndarray) -> Any:
    """The string in an array without axes."""
    if array.ndim or array.dtype != object:
        raise ValueError(
            f"One string is needed, not {array.dtype} of shape {array.shape}; in a dataset, put "
            "this `map` before `batch`."
        )
    return array.item()


def contents_of(array: np.ndarray) -> tuple[bytes, str]:
    """The bytes in an array without axes, and what to call them in a message."""
    return as_bytes(item := one(array)), getattr(item, "path", "the data")


def pieces(function: Callable[[Any], list[Any]], strings: np.ndarray, dtype: Any = object) -> Any:
    """What `function` cuts one string into, or `Rows` of that for several."""
    if strings.ndim > 1:
        raise NotImplementedError(explain("RaggedTensor"))
    rows = [np.array(function(item), dtype) for item in strings.flat]
    return Rows(rows, dtype) if strings.ndim else rows[0]


class Rows:
    """Rows of unequal length, with just the ways out of TensorFlow's ragged tensors."""

    def __init__(self, rows: list[np.ndarray], dtype: Any) -> None:
        self._rows, self._dtype = rows, np.dtype(dtype)
        self.row_splits = np.cumsum([0, *map(len, rows)])

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Any]:
        return map(as_tensor, self._rows)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, (tuple, slice)):
            return as_tensor(self._rows[key])
        first, second = key if isinstance(key, tuple) else (key, slice(None))
        if not isinstance(first, slice):
            return self[first][second]
        if not isinstance(second, slice):
            return as_tensor(np.array([row[second] for row in self._rows[first]], self._dtype))
        return Rows([row[second] for row in self._rows[first]], self._dtype)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(explain(f"RaggedTensor.{name}"))

    def __repr__(self) -> str:
        return f"<Rows {self.to_list()}>"

    def map(self, function: Callable[[np.ndarray], Any]) -> Rows:
        """What an op that works on each entry makes of the rows."""
        entries = function(np.concatenate([np.empty(0, self._dtype), *self._rows]))
        if isinstance(entries, Rows):
            raise NotImplementedError(explain("RaggedTensor"))
        entries = np.asarray(entries)
        return Rows(np.split(entries, self.row_splits[1:])[:-1], entries.dtype)

    def to_list(self) -> list[list[Any]]:
        """The rows as lists."""
        return [row.numpy().tolist() for row in self]

    def to_tensor(self, default_value: Any = None, name: Any = None, shape: Any = None) -> Any:
        """The rows padded at their end, to the longest or to `shape`."""
        count, width = (None, None) if shape is None else shape
        width = max(map(len, self._rows), default=0) if width is None else width
        blank = "" if self._dtype.kind == "O" else 0
        fill = blank if default_value is None else default_value
        result = np.full((len(self) if count is None else count, width), fill, self._dtype)
        for target, row in zip(result, self._rows):
            target[: len(row)] = row[:width]
        return as_tensor(result)
