"""Shapes user data into what a model takes: its structure and its dtypes."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
import optree

from keras_lite.core.settings import floatx
from keras_lite.core.tensors import to_dense
from keras_lite.hostdata.columns import (
    Joined,
    Lazy,
    Ragged,
    as_column,
    is_frame,
    is_ragged,
    is_scalar,
)

LARGE = 2**22  # values; data of this size is converted a batch at a time, as a copy may not fit
_WIDE = 256  # separate columns; gathering a batch from more would take longer than most steps


def pack_x_y_sample_weight(x: Any, y: Any = None, sample_weight: Any = None) -> Any:
    """Return `x`, `(x,)`, `(x, y)` or `(x, y, sample_weight)`, whichever holds what was given."""
    if y is None:
        return (x,) if isinstance(x, (tuple, list)) else x
    return (x, y) if sample_weight is None else (x, y, sample_weight)


def unpack_x_y_sample_weight(data: Any) -> tuple[Any, Any, Any]:
    """Return `(x, y, sample_weight)` from the batch `data`, with `None` for the parts it lacks."""
    if not isinstance(data, (tuple, list)):
        return data, None, None
    if not 1 <= len(data) <= 3:
        raise ValueError(
            f"A batch must be x, (x,), (x, y) or (x, y, sample_weight), not {len(data)} items. "
            "Put several inputs in a tuple of their own: ((a, b), y)."
        )
    return (*data, None, None)[:3]  # type: ignore[return-value]


def arrange(value: Any, name: str, specs: Any = None, pad: bool | None = None) -> Any:
    """Return `value` as a structure of columns.

    `specs` holds the model's input specs, or its output names, where they are known. They tell
    a list of rows from a list of inputs, and pick a DataFrame's columns. Rows of unequal length
    are padded if `pad` is true, refused if it is false, and left alone if it is None.
    """
    if value is None or type(value) is np.ndarray and value.dtype.kind in "fb":
        return value
    if isinstance(specs, (list, tuple)) and len(specs) == 1:
        specs = specs[0]
    if is_frame(value):
        return _arrange_frame(value, name, specs, pad)
    if isinstance(value, Mapping):
        known = _by_name(specs)
        return {k: arrange(v, f"{name}[{k!r}]", known.get(k), pad) for k, v in value.items()}
    if isinstance(value, (list, tuple)) and _is_structure(value, specs):
        matched = isinstance(specs, (list, tuple)) and len(specs) == len(value)
        each = specs if matched else [specs if len(value) == 1 else None] * len(value)
        parts = [arrange(v, f"{name}[{i}]", each[i], pad) for i, v in enumerate(value)]
        if isinstance(value, list):
            return parts
        return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
    return _arrange_leaf(value, name, specs if hasattr(specs, "dtype") else None, pad)


def read_whole(columns: Any) -> Any:
    """Return what `arrange` gave as arrays."""
    return optree.tree_map(lambda c: c[:] if isinstance(c, (Lazy, Ragged)) else c, columns)


def _by_name(specs: Any) -> dict[Any, Any]:
    if isinstance(specs, Mapping):
        return dict(specs)
    each = specs if isinstance(specs, (list, tuple)) else [] if specs is None else [specs]
    return {getattr(s, "name", s): s for s in each if isinstance(s, str) or hasattr(s, "name")}


def _holds_mapping(item: Any) -> bool:
    """Rows hold numbers or text throughout, so a look at the first entry tells."""
    is_nest = isinstance(item, (list, tuple)) and len(item) > 0
    return _holds_mapping(item[0]) if is_nest else isinstance(item, Mapping)


def _is_structure(items: Sequence[Any], specs: Any) -> bool:
    """Whether `items` holds one entry per input or output, rather than one per row."""
    if not items or is_scalar(items[0]):
        return False
    if isinstance(specs, (list, tuple, Mapping)) and len(specs) == len(items):
        return True
    if any(item is None or _holds_mapping(item) for item in items):
        return True
    if hasattr(specs, "shape"):
        return (
            np.ndim(items[0]) >= len(specs.shape)
            if hasattr(items[0], "shape")
            else (isinstance(items, tuple) and len(items) == 1)
        )
    if isinstance(specs, str):
        return hasattr(items[0], "shape") and (len(items) == 1 or isinstance(items, tuple))
    return isinstance(items, tuple) or not isinstance(items[0], (list, tuple))


def _arrange_frame(frame: Any, name: str, specs: Any, pad: bool | None) -> Any:
    wanted = _by_name(specs)
    missing = [key for key in wanted if key not in frame.columns]
    if isinstance(specs, (list, tuple, Mapping)) and (len(wanted) > 1 or not missing):
        if missing:
            raise ValueError(
                f"{name} has no column {missing[0]!r}. A DataFrame meets the model by name, so it "
                f"needs the columns {list(wanted)}; it has {list(frame.columns)}."
            )
        picked = {key: arrange(frame[key], name, spec, pad) for key, spec in wanted.items()}
        return picked if isinstance(specs, Mapping) else list(picked.values())
    key, spec = next(iter(wanted.items()), (None, None))
    if frame.shape[1] == 1:
        return arrange(frame.iloc[:, 0], name, spec, pad)
    if not missing and tuple(getattr(spec, "shape", (0, 0)))[1:] in ((), (1,), (None,)):
        return arrange(frame[key], name, spec, pad)
    spec = spec if hasattr(spec, "dtype") else None
    columns = [_checked(column, name, spec, False) for _, column in frame.items()]
    if len({column.dtype.kind == "O" for column in columns}) > 1:  # text and numbers
        return {key: _cast(column, spec) for key, column in zip(frame.columns, columns)}
    is_flat = all(isinstance(x, np.ndarray) and x.size == len(x) for x in columns)
    if is_flat and frame.size >= LARGE:
        if columns[0].base is not None and all(x.base is columns[0].base for x in columns):
            return _cast(frame.to_numpy(), spec)  # one block, so no copy
        if len(columns) <= _WIDE:
            dtype = np.result_type(*(_cast(column[:0], spec) for column in columns))
            return Lazy(Joined(columns, dtype))
    return _cast(np.column_stack(columns), spec)


def _arrange_leaf(value: Any, name: str, spec: Any, pad: bool | None) -> Any:
    value = to_dense(value)
    return value if isinstance(value, jax.Array) else _cast(_checked(value, name, spec, pad), spec)


def _cast(column: Any, spec: Any) -> Any:
    """Large whole numbers are fine where the model takes floats."""
    if isinstance(column, Ragged) or column.dtype != "int64":
        return column
    if spec is None or "float" not in str(spec.dtype):
        return column
    if isinstance(column, Lazy):
        return Lazy(column.source, column.rows, "float64")
    return column.astype("float64") if column.size < LARGE else Lazy(column, dtype="float64")


def _checked(value: Any, name: str, spec: Any, pad: bool | None) -> Any:
    column = as_column(value, name)
    if not isinstance(column, np.ndarray):
        return column
    series = hasattr(value, "iloc")
    if series and value.name is not None:
        name = f"Column {value.name!r}"
    if is_ragged(column):
        return column if pad is None else _padded(list(column), name, spec, pad)
    if series and column.ndim == 1 and (spec is None or len(spec.shape) > 1):
        column = column[:, None]
    if column.dtype.kind in "OUST" and column.size:
        sample = column.flat[0]
        if not isinstance(sample, (str, bytes)):
            raise ValueError(
                f"{name} holds a {type(sample).__name__}. Pass arrays of numbers or text, a "
                "DataFrame, a Dataset, a PyDataset or an iterable of batches."
            )
        if spec is not None and spec.dtype != "string":
            raise ValueError(
                f"{name} holds text, such as {sample[:30]!r}, but input {spec.name!r} takes "
                f"{spec.dtype}. Drop or encode it, or use Input(dtype='string') and a text layer."
            )
    return column


def _padded(rows: list[np.ndarray], name: str, spec: Any, pad: bool) -> Ragged:
    width = spec.shape[1] if spec is not None and len(spec.shape) > 1 else None
    shortest, longest = min(map(len, rows)), max(map(len, rows))
    if not pad:
        raise ValueError(
            f"{name} has rows of unequal length ({shortest} to {longest}) and the model does not "
            "mask padding. Use Embedding(mask_zero=True) or Masking, or `utils.pad_sequences`."
        )
    if width is not None and longest > width:
        raise ValueError(
            f"{name} has a row of length {longest}, but input {spec.name!r} takes {width}. "
            "Shorten the rows with `utils.pad_sequences`, or use Input(shape=(None,))."
        )
    return Ragged(rows, width)


def narrow(array: Any) -> Any:
    """Cast 64-bit data to what JAX computes in, refusing integers that would wrap around."""
    if not isinstance(array, np.ndarray) or (dtype := array.dtype).itemsize < 8:
        return array
    if dtype.kind not in "fiu" or jax.dtypes.canonicalize_dtype(dtype) == dtype:
        return array
    if dtype.kind == "f":
        return array.astype(floatx(), copy=False)
    small = array.astype(f"{dtype.kind}4")
    if (wrapped := small != array).any():
        raise ValueError(
            f"The value {array[wrapped].flat[0]} does not fit in {small.dtype}. Map such ids with "
            "IntegerLookup or Hashing, pass floats, or set JAX_ENABLE_X64=1."
        )
    return small
