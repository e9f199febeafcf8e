"""Shapes user data into what a model takes: its structure, its dtypes and its class weights."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
import optree

from keras_lite.core.settings import floatx
from keras_lite.hostdata.columns import Ragged, as_column, is_frame, is_ragged, is_scalar


def pack_x_y_sample_weight(x: Any, y: Any = None, sample_weight: Any = None) -> Any:
    """Return `x`, `(x,)`, `(x, y)` or `(x, y, sample_weight)`, whichever holds what was given."""
    if y is None:
        return (x,) if isinstance(x, (tuple, list)) else x
    return (x, y) if sample_weight is None else (x, y, sample_weight)


def unpack_x_y_sample_weight(data: Any) -> tuple[Any, Any, Any]:
    """Return `(x, y, sample_weight)` from one batch, with None for the parts that it lacks."""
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


def _by_name(specs: Any) -> dict[Any, Any]:
    if isinstance(specs, Mapping):
        return dict(specs)
    each = specs if isinstance(specs, (list, tuple)) else [] if specs is None else [specs]
    return {getattr(s, "name", s): s for s in each if isinstance(s, str) or hasattr(s, "name")}


def _is_structure(items: Sequence[Any], specs: Any) -> bool:
    """Whether `items` holds one entry per input or output, rather than one per row."""
    if not items or is_scalar(items[0]):
        return False
    if isinstance(specs, (list, tuple, Mapping)) and len(specs) == len(items):
        return True
    if any(item is None or isinstance(item, Mapping) for item in items):
        return True
    if hasattr(specs, "shape"):
        return (
            np.ndim(items[0]) >= len(specs.shape)
            if hasattr(items[0], "shape")
            else (isinstance(items, tuple) and len(items) == 1)
        )
    if isinstance(specs, str):
        return len(items) == 1 and hasattr(items[0], "shape")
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
    columns = [_arrange_leaf(column, name, spec, False) for _, column in frame.items()]
    if len({column.dtype.kind == "O" for column in columns}) > 1:  # text and numbers
        return dict(zip(frame.columns, columns))
    return np.column_stack(columns)


def _arrange_leaf(value: Any, name: str, spec: Any, pad: bool | None) -> Any:
    if isinstance(value, jax.Array):
        return value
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
    if column.dtype == "int64" and spec is not None and "float" in str(spec.dtype):
        return column.astype("float64")  # large whole numbers are fine as floats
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


def weigh_classes(
    batch: tuple[Any, ...], class_weight: Mapping[Any, Any], output_names: Sequence[str] | None
) -> tuple[Any, ...]:
    """Return `batch` with each sample's weight multiplied by the weight of its class."""
    x, y, weight = unpack_x_y_sample_weight(batch)
    if y is None:
        raise ValueError("`class_weight` needs targets, and the data has none.")
    per_output = all(isinstance(table, Mapping) for table in class_weight.values())
    if len(optree.tree_leaves(y)) == 1 and not per_output:
        (labels,), weights = optree.tree_leaves(y), optree.tree_leaves(weight)
        return x, y, _class_weights(labels, class_weight, weights[0] if weights else None)
    names = list(y if isinstance(y, Mapping) else output_names or ())
    if not per_output or not set(class_weight) <= set(names):
        raise ValueError(
            f"With several outputs, `class_weight` takes one dict per output name, out of {names}: "
            f"{{name: {{0: 1.0, 1: 5.0}}}}. Got {class_weight}."
        )

    def part(data: Any, index: int) -> Any:
        if isinstance(data, Mapping):
            return data.get(names[index])
        return data[index] if isinstance(data, (list, tuple)) else data

    result = [
        _class_weights(part(y, i), class_weight.get(name), part(weight, i))
        for i, name in enumerate(names)
    ]
    if isinstance(y, Mapping):
        return x, y, dict(zip(names, result))
    return x, y, type(y)(result) if isinstance(y, (list, tuple)) else result[0]


def _class_weights(y: Any, table: Mapping[Any, float] | None, weight: Any) -> np.ndarray:
    if table is None:
        return np.ones(len(y), floatx()) if weight is None else weight
    y = np.asarray(y)
    if y.ndim > 1 and y.shape[-1] == 1:
        y = y[..., 0]
    elif y.ndim > 1 and y.max(initial=0) <= 1:  # larger values are class ids, one per step
        y = y.argmax(-1)
    result = np.ones(y.shape, floatx())
    ids = np.round(y) if y.dtype.kind == "f" else y
    for label, value in table.items():
        result[ids == int(label)] = value
    if weight is None:
        return result
    return (result.T * np.asarray(weight, result.dtype).T).T  # aligned on the leading axes
