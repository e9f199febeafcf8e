"""Turns what users hold (arrays, lists, frames, files) into columns that can be read by row.

A column is a NumPy array, a `Lazy` or a `Ragged`; each takes a slice or an array of indices.
Other libraries are recognized by their attributes and never imported.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

_SCALARS = (str, bytes, int, float, complex, np.generic)
_SMALLEST_BUCKET = 16


class Lazy:
    """Rows of a memmap, an HDF5 dataset or another large source, read and cast when asked for."""

    def __init__(self, source: Any, rows: range | None = None, dtype: Any = None) -> None:
        self.source = source
        self.rows = range(source.shape[0]) if rows is None else rows
        self.dtype = source.dtype if dtype is None else np.dtype(dtype)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | np.ndarray) -> np.ndarray:
        if isinstance(index, slice):
            rows = self.rows[index]
            return self._read(slice(rows.start, rows.stop))
        # HDF5 wants increasing indices, and disks like them.
        unique, inverse = np.unique(index + self.rows.start, return_inverse=True)
        return self._read(unique)[inverse]

    def _read(self, index: slice | np.ndarray) -> np.ndarray:
        part = self.source[index]
        rows = part.toarray() if hasattr(part, "toarray") else np.array(part)
        return rows if self.dtype == self.source.dtype else rows.astype(self.dtype)


class Joined:
    """A source for `Lazy`: separate columns of one value a row, as a matrix."""

    def __init__(self, columns: list[np.ndarray], dtype: np.dtype) -> None:
        self.columns, self.dtype = [column.reshape(-1) for column in columns], dtype
        self.shape = len(columns[0]), len(columns)

    def __getitem__(self, index: slice | np.ndarray) -> np.ndarray:
        return np.array([column[index] for column in self.columns], self.dtype).T.copy()


class Ragged:
    """Rows of unequal length, padded with zeros at the end as they are read."""

    def __init__(self, rows: list[np.ndarray], width: int | None = None) -> None:
        self.rows, self.width = rows, width
        self.longest = max(map(len, rows), default=0)
        # An empty list has no dtype or inner shape of its own.
        filled = [row for row in rows if len(row)] or [np.zeros(0, "int32")]
        self.dtype = np.result_type(*{row.dtype for row in filled})
        self.inner = filled[0].shape[1:]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | np.ndarray) -> np.ndarray:
        rows = self.rows[index] if isinstance(index, slice) else [self.rows[i] for i in index]
        # Never past the longest row, which the model is known to accept.
        width = self.width or min(bucket(max(map(len, rows), default=0)), self.longest)
        batch = blank((len(rows), width, *self.inner), self.dtype)
        for target, row in zip(batch, rows):
            if len(row):
                target[: len(row)] = row
        return batch


def bucket(length: int) -> int:
    """Round a sequence length up to one of a few sizes, so that few programs are compiled."""
    return max(_SMALLEST_BUCKET, 1 << max(length - 1, 0).bit_length())


def pad_to_bucket(array: Any) -> np.ndarray:
    """Pad axis 1 with zeros at the end, up to its length bucket."""
    array = np.asarray(array)
    length = array.shape[1]
    if bucket(length) == length:
        return array
    padded = blank((len(array), bucket(length), *array.shape[2:]), array.dtype)
    padded[:, :length] = array
    return padded


def blank(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Return an array of padding: zeros, or empty strings for text."""
    return np.full(shape, "", object) if dtype.kind in "OUST" else np.zeros(shape, dtype)


def is_frame(value: Any) -> bool:
    """Whether `value` is a pandas DataFrame."""
    return hasattr(value, "iloc") and value.ndim == 2


def is_scalar(value: Any) -> bool:
    """Whether `value` is one number or one string."""
    return isinstance(value, _SCALARS) or getattr(value, "shape", None) == ()


def to_numpy(value: Any, name: str = "The data") -> np.ndarray:
    """Return `value` as an array. Text, and rows of unequal length, give an array of objects."""
    if isinstance(value, (str, bytes)):
        return np.array(value, object)
    if isinstance(value, (list, tuple, range)):
        return _from_list(value, name)
    if not isinstance(value, np.ndarray):
        value = _from_library(value, name)
    if value.dtype == object and value.size:
        first = value.flat[0]
        if not isinstance(first, (str, bytes)) and value.ndim:
            return _from_list(value.tolist(), name)
    return value


def _from_library(value: Any, name: str) -> np.ndarray:
    if is_frame(value):
        parts = [to_numpy(column, f"Column {key!r}") for key, column in value.items()]
        return np.stack(parts, axis=1)
    if hasattr(value, "iloc"):
        return _from_series(value, name)
    if hasattr(value, "toarray"):
        return value.toarray()
    if hasattr(value, "detach"):  # torch, whose bfloat16 has no NumPy form
        value = value.detach().cpu()
        return (value.float() if "bfloat16" in str(value.dtype) else value).numpy()
    if type(value).__name__ == "SymbolicTensor":
        raise TypeError(
            "keras_lite cannot run inside a TensorFlow graph, such as tf.data's `map`. Move the "
            "layer into the model, or map over `keras.data.Dataset.from_generator(lambda: data)`."
        )
    if hasattr(value, "row_splits"):  # tf.RaggedTensor
        return _from_list(value.to_list(), name)
    if hasattr(value, "dense_shape"):  # tf.SparseTensor
        values = np.asarray(value.values)
        dense = blank(tuple(np.asarray(value.dense_shape)), values.dtype)
        dense[tuple(np.asarray(value.indices).T)] = values
        return dense
    return np.asarray(value)


def _from_series(series: Any, name: str) -> np.ndarray:
    name = name if series.name is None else f"Column {series.name!r}"
    kind = series.dtype.kind
    if kind in "mM":
        raise ValueError(f"{name} holds dates or durations. Turn it into numbers, or drop it.")
    if (kind == "f" and isinstance(series.dtype, np.dtype)) or not series.hasnans:
        return series.to_numpy()
    if kind in "biuf" or not any(isinstance(item, (str, bytes)) for item in series):
        return series.to_numpy("float64", na_value=np.nan)
    row = int(np.argmax(series.isna().to_numpy()))
    raise ValueError(f"{name} has no text in row {row}. Fill the gaps first, with `fillna('')`.")


def _from_list(items: Any, name: str) -> np.ndarray:
    nested = len(items) > 0 and not is_scalar(items[0]) and hasattr(items[0], "__len__")
    if not nested:
        if any(isinstance(item, (str, bytes)) for item in items):
            return np.array(items, object)  # NumPy's own strings would pad all to the longest
        return np.asarray(items)
    rows = [to_numpy(item, name) for item in items]
    if len({row.shape for row in rows}) == 1:
        return np.stack(rows)
    if any(row.ndim == 0 for row in rows):
        raise ValueError(f"{name} mixes sequences with single values. Give every row one form.")
    return np.fromiter(rows, object, len(rows))


def is_ragged(array: np.ndarray) -> bool:
    """Whether `array`, a result of `to_numpy`, holds rows of unequal length."""
    return array.dtype == object and array.size > 0 and isinstance(array.flat[0], np.ndarray)


def as_column(value: Any, name: str = "The data") -> Any:
    """Return `value` as an array, or as a `Lazy` if reading it whole could exhaust memory."""
    if isinstance(value, Lazy):
        return value
    if hasattr(value, "tocsr"):
        return Lazy(value.tocsr())
    on_disk = isinstance(value, np.memmap) or hasattr(value, "chunks") and hasattr(value, "attrs")
    return Lazy(value) if on_disk else to_numpy(value, name)


def window(column: Any, start: int, stop: int) -> Any:
    """Return rows `start` to `stop` of a column, without reading them."""
    if isinstance(column, Lazy):
        return Lazy(column.source, column.rows[start:stop], column.dtype)
    return column[start:stop]


def common_length(data: Any, name: str, names: tuple[str, ...] = ()) -> int:
    """Return the number of rows of the columns in `data`, which must all have the same."""
    lengths: dict[str, int] = {}

    def visit(node: Any, path: str) -> None:
        if isinstance(node, Mapping):
            for key, child in node.items():
                visit(child, f"{path}[{key!r}]")
        elif isinstance(node, (list, tuple)):
            for i, child in enumerate(node):
                visit(child, names[i] if names and node is data else f"{path}[{i}]")
        elif getattr(node, "shape", None) == ():
            raise ValueError(f"{path} is a single value. Pass a batch: wrap it in a list.")
        elif node is not None:
            lengths[path] = len(node)

    visit(data, name)
    if len(set(lengths.values())) != 1:
        found = ", ".join(f"{path} has {length}" for path, length in lengths.items())
        raise ValueError(f"All arrays need the same number of rows, but {found or 'none came'}.")
    return next(iter(lengths.values()))
