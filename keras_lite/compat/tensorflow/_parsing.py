"""The ops of `tf.io` that turn serialized Examples and tensors into arrays."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from keras_lite.compat.tensorflow import _examples
from keras_lite.compat.tensorflow._op import as_dtype, convert, defined, ints, known, op
from keras_lite.compat.tensorflow._text import as_bytes, contents_of
from keras_lite.compat.tensorflow.sparse import Entries
from keras_lite.core.protobuf import Message, field
from keras_lite.core.types import Tensor
from keras_lite.hostdata.columns import blank
from keras_lite.saving.bundle import DTYPES

# A Feature's field for each dtype.
_LISTS: dict[str, tuple[int, Any]] = {
    "string": (1, _examples.BytesList),
    "float32": (2, _examples.FloatList),
    "int64": (3, _examples.Int64List),
}


class FixedLenFeature(NamedTuple):
    """A feature of a known shape, which must be there unless it has a `default_value`."""

    shape: Any
    dtype: Any
    default_value: Any = None


class FixedLenSequenceFeature(NamedTuple):
    """Any number of steps of `shape`. A batch is padded with `default_value`."""

    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


class VarLenFeature(NamedTuple):
    """A list of any length, which `tf.sparse.to_dense` turns into a tensor."""

    dtype: Any


def _entries(data: Any, number: int, kind: str) -> dict[str, Message]:
    """The map in field `number` of a serialized message."""
    try:
        return {x.text(1): x.child(2) for x in Message(as_bytes(data)).child(number).children(1)}
    except ValueError as error:
        raise _examples.unreadable(kind, error) from None


def _values(key: str, spec: Any, feature: Message | None) -> np.ndarray:
    if (dtype := as_dtype(getattr(spec, "dtype", bool))) not in _LISTS:
        raise ValueError(
            f"The feature '{key}' is described by {spec!r}; use a FixedLenFeature or a "
            "VarLenFeature of tf.string, tf.float32 or tf.int64, and cast afterwards."
        )
    number, kind = _LISTS[dtype]
    if feature is not None and number in feature:
        return kind.values_in(feature.child(number))
    for stored, (other, _) in _LISTS.items():
        if feature is not None and other in feature:
            raise ValueError(
                f"The feature '{key}' is stored as {stored}, not {dtype}; declare that."
            )
    return np.empty(0, dtype.dtype)


def _dense(key: str, spec: Any, feature: Message | None, steps: tuple[int, ...] = ()) -> np.ndarray:
    values, shape = _values(key, spec, feature), ints(spec.shape)
    if not steps and (feature is None or not any(n in feature for n, _ in _LISTS.values())):
        if spec.default_value is None:
            raise ValueError(f"A record has no feature '{key}'; fix the name or give a default.")
        values = np.array(convert(spec.default_value, spec.dtype))
    size = math.prod(shape)
    if values.size % size if steps else values.size != size:
        raise ValueError(
            f"The feature '{key}' has {values.size} values, which do not fit the shape {shape}; "
            "correct that, or use a VarLenFeature."
        )
    return values.reshape(steps + shape)


def _parsed(key: str, spec: Any, features: list[Message | None], outer: tuple[int, ...]) -> Any:
    """One feature of several records or steps, which are laid out as `outer`."""
    if isinstance(spec, FixedLenFeature):
        rows = [_dense(key, spec, feature) for feature in features]
        return np.array(rows, as_dtype(spec.dtype).dtype).reshape(outer + ints(spec.shape))[()]
    if not isinstance(spec, FixedLenSequenceFeature):
        return Entries([_values(key, spec, feature) for feature in features], outer, spec.dtype)
    if not spec.allow_missing:
        raise ValueError(f"In an Example, the sequence '{key}' needs `allow_missing=True`.")
    rows = [_dense(key, spec, feature, (-1,)) for feature in features]
    shape = (max(map(len, rows), default=0), *ints(spec.shape))
    batch = blank((len(rows), *shape), as_dtype(spec.dtype).dtype)
    if spec.default_value is not None:
        batch[...] = spec.default_value
    for target, row in zip(batch, rows):
        target[: len(row)] = row
    return batch.reshape(outer + shape)


@op
def parse_example(serialized: Tensor, features: Any) -> Any:
    """A dict with a tensor for each of `features`, from one serialized Example or a batch."""
    records = [_entries(data, 1, "Example") for data in serialized.flat]
    return {
        key: _parsed(key, spec, [record.get(key) for record in records], serialized.shape)
        for key, spec in sorted(features.items())
    }


parse_single_example = parse_example


@op
def parse_single_sequence_example(
    serialized: Tensor, context_features: Any = None, sequence_features: Any = None
) -> Any:
    """The dicts of a SequenceExample's context and of its sequences, which have steps first."""
    lists, sequences = _entries(contents_of(serialized)[0], 2, "SequenceExample"), {}
    for key, spec in sorted((sequence_features or {}).items()):
        if isinstance(spec, FixedLenSequenceFeature):
            if key not in lists and not spec.allow_missing:
                raise ValueError(f"A record has no sequence '{key}'; pass `allow_missing=True`.")
            spec = FixedLenFeature(spec.shape, spec.dtype)
        steps: list[Any] = lists[key].children(1) if key in lists else []
        sequences[key] = _parsed(key, spec, steps, (len(steps),))
    return parse_example(serialized, context_features or {}), sequences


@op
def serialize_tensor(tensor: Tensor) -> Any:
    """The bytes of a TensorProto."""
    (array,) = known(tensor)
    shape = b"".join(field(2, field(1, n) if n else b"") for n in array.shape)
    code = next(code for code, name in DTYPES.items() if name == array.dtype.name)
    head = field(1, code) + field(2, shape)
    if array.dtype == object:
        return head + b"".join(field(8, as_bytes(item)) for item in array.flat)
    return head + (field(4, array.tobytes()) if array.size else b"")


@op
def parse_tensor(serialized: Tensor, out_type: Any) -> Tensor:
    """The tensor that `serialize_tensor` wrote."""
    message, dtype = Message(contents_of(serialized)[0]), as_dtype(out_type)
    if (stored := DTYPES.get(message.integer(1))) != dtype.dtype.name:
        raise ValueError(f"The bytes hold a tensor of {stored}, not {dtype}; change `out_type`.")
    shape = [axis.integer(1) for axis in message.child(2).children(2)]
    if dtype == "string":
        return np.array(list(map(bytes, message.blobs(8))), object).reshape(shape)[()]
    return np.frombuffer(message.blob(4), dtype.dtype).reshape(shape).copy()


__all__ = defined(globals())
