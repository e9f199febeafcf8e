"""`tf.train.Example` and the messages that it is made of, without the protobuf package."""

from __future__ import annotations

import collections
import operator
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np

from keras_lite.compat.tensorflow._op import defined
from keras_lite.compat.tensorflow._text import as_bytes
from keras_lite.core import protobuf
from keras_lite.core.arguments import no_more
from keras_lite.core.protobuf import Message, field

_ESCAPES = {9: r"\t", 10: r"\n", 13: r"\r", 34: r"\"", 39: r"\'", 92: r"\\"}


class _Message:
    """A message whose fields, numbered from 1, are the messages in `_FIELDS`.

    A field comes into being when it is read, so that `example.features.feature["a"]` can be filled.
    """

    _FIELDS: ClassVar[dict[str, Any]] = {}

    def __init__(self, **fields: Any) -> None:
        no_more(type(self).__name__, fields.keys() - self._FIELDS.keys())
        self._given = {
            name: self._FIELDS[name]._of(x) for name, x in fields.items() if x is not None
        }
        self._read: dict[str, Any] = {}

    @classmethod
    def _of(cls, value: Any) -> Self:
        if not isinstance(value, (cls, dict)):
            raise TypeError(f"A {cls.__name__} is needed, not a {type(value).__name__}; wrap it.")
        return cls(**value) if isinstance(value, dict) else value

    def __getattr__(self, name: str) -> Any:
        if name not in self._FIELDS:
            raise AttributeError(
                f"{type(self).__name__} has no `{name}`; use {list(self._FIELDS)}."
            )
        if name in self._given:
            return self._given[name]
        return self._read.setdefault(name, self._FIELDS[name]())

    def _present(self) -> dict[str, Any]:
        filled = {name: part for name, part in self._read.items() if part.SerializeToString()}
        return {
            name: part
            for name in self._FIELDS
            if (part := self._given.get(name, filled.get(name))) is not None
        }

    def _load(self, message: Message) -> Self:
        self._read, self._given = (
            {},
            {
                name: kind()._load(message.child(number))
                for number, (name, kind) in enumerate(self._FIELDS.items(), 1)
                if number in message
            },
        )
        return self

    def _lines(self) -> Iterator[str]:
        for name, part in self._present().items():
            yield from _block(name, part._lines())

    def SerializeToString(self, deterministic: bool | None = None) -> bytes:
        """The message as bytes, which are always the same for one message."""
        numbers = {name: number for number, name in enumerate(self._FIELDS, 1)}
        return b"".join(
            field(numbers[k], x.SerializeToString()) for k, x in self._present().items()
        )

    def ParseFromString(self, serialized: Any) -> int:
        """Replace the contents by those of the bytes, and return their number."""
        try:
            self._load(Message(data := as_bytes(serialized)))
        except ValueError as error:
            raise unreadable(type(self).__name__, error) from None
        return len(data)

    @classmethod
    def FromString(cls, serialized: Any) -> Self:
        """The message that the bytes hold."""
        message = cls()
        message.ParseFromString(serialized)
        return message

    def CopyFrom(self, other: Self) -> None:
        """Replace the contents by those of `other`."""
        self.ParseFromString(self._of(other).SerializeToString())

    def HasField(self, name: str) -> bool:
        """Whether a field has been given or filled."""
        return name in self._present()

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and self.SerializeToString() == other.SerializeToString()

    def __repr__(self) -> str:
        return "".join(f"{line}\n" for line in self._lines())


def unreadable(kind: str, error: Exception) -> ValueError:
    """The error for bytes that are no such message."""
    return ValueError(f"The bytes are no serialized {kind} ({error}); check what wrote them.")


def _block(name: str, lines: Any) -> Iterator[str]:
    yield from (f"{name} {{", *(f"  {line}" for line in lines), "}")


def _quoted(data: bytes) -> str:
    shown = (_ESCAPES.get(x, chr(x) if 32 <= x < 127 else f"\\{x:03o}") for x in data)
    return f'"{"".join(shown)}"'


class _Values(_Message):
    """A list in field 1."""

    def __init__(self, value: Any = None) -> None:
        self.value = [] if value is None else list(map(self._checked, value))

    def _checked(self, item: Any) -> Any:
        raise NotImplementedError

    def _load(self, message: Message) -> Self:
        self.value = self.values_in(message).tolist()
        return self

    @staticmethod
    def values_in(message: Message) -> np.ndarray:
        """The items of an encoded list."""
        raise NotImplementedError

    def _lines(self) -> Iterator[str]:
        for item in map(self._checked, self.value):
            shown = str(np.float32(item)).removesuffix(".0") if isinstance(item, float) else item
            yield f"value: {_quoted(item) if isinstance(item, bytes) else shown}"


class BytesList(_Values):
    """The strings in `value`."""

    def _checked(self, item: Any) -> bytes:
        if isinstance(item, int):
            raise TypeError("`value` holds a number; give a list of bytes, as in `value=[data]`.")
        return bytes(as_bytes(item))

    @staticmethod
    def values_in(message: Message) -> np.ndarray:
        return np.array(list(map(bytes, message.blobs(1))), object)

    def SerializeToString(self, deterministic: bool | None = None) -> bytes:
        return b"".join(field(1, self._checked(item)) for item in self.value)


class FloatList(_Values):
    """The float32 numbers in `value`."""

    def _checked(self, item: Any) -> float:
        return float(np.float32(item + 0))

    @staticmethod
    def values_in(message: Message) -> np.ndarray:
        return np.frombuffer(bytearray().join(message.blobs(1)), "<f4")

    def SerializeToString(self, deterministic: bool | None = None) -> bytes:
        return field(1, np.array(self.value, "<f4").tobytes()) if self.value else b""


class Int64List(_Values):
    """The integers in `value`."""

    def _checked(self, item: Any) -> int:
        number = int(item) if isinstance(item, np.bool_) else operator.index(item)
        if not -(2**63) <= number < 2**63:
            raise ValueError(f"{number} does not fit in 64 bits; store it as bytes.")
        return int(number)

    @staticmethod
    def values_in(message: Message) -> np.ndarray:
        return np.array(message.integers(1), "int64")

    def SerializeToString(self, deterministic: bool | None = None) -> bytes:
        packed = b"".join(protobuf.varint(self._checked(item)) for item in self.value)
        return field(1, packed) if packed else b""


class Feature(_Message):
    """One list, as `bytes_list`, `float_list` or `int64_list`."""

    _FIELDS: ClassVar = {"bytes_list": BytesList, "float_list": FloatList, "int64_list": Int64List}

    def WhichOneof(self, oneof_group: str) -> str | None:
        """The name of the list that is there."""
        return next(reversed(self._present()), None)


class FeatureList(_Message):
    """A `Feature` for each step of a sequence, in `feature`."""

    def __init__(self, feature: Any = ()) -> None:
        self.feature = list(map(Feature._of, feature))

    def _load(self, message: Message) -> Self:
        self.feature = [Feature()._load(step) for step in message.children(1)]
        return self

    def _lines(self) -> Iterator[str]:
        return (line for step in self.feature for line in _block("feature", step._lines()))

    def SerializeToString(self, deterministic: bool | None = None) -> bytes:
        return b"".join(field(1, step.SerializeToString()) for step in self.feature)


class _Map(_Message):
    """Messages of the class `_KIND` by name, in the attribute `_NAME`."""

    _NAME: str
    _KIND: Any

    def __init__(self, **fields: Any) -> None:
        entries = {
            key: self._KIND._of(x) for key, x in (fields.pop(self._NAME, None) or {}).items()
        }
        no_more(type(self).__name__, fields)
        self._entries = vars(self)[self._NAME] = collections.defaultdict(self._KIND, entries)

    def _load(self, message: Message) -> Self:
        self._entries.clear()
        self._entries.update(
            {x.text(1): self._KIND()._load(x.child(2)) for x in message.children(1)}
        )
        return self

    def _lines(self) -> Iterator[str]:
        for key, entry in sorted(self._entries.items()):
            inner = [f"key: {_quoted(as_bytes(key))}", *_block("value", entry._lines())]
            yield from _block(self._NAME, inner)

    def SerializeToString(self, deterministic: bool | None = None) -> bytes:
        entries = sorted(self._entries.items())
        return b"".join(field(1, field(1, k) + field(2, x.SerializeToString())) for k, x in entries)


class Features(_Map):
    """A dict of `Feature`s, in `feature`."""

    _NAME, _KIND = "feature", Feature


class FeatureLists(_Map):
    """A dict of `FeatureList`s, in `feature_list`."""

    _NAME, _KIND = "feature_list", FeatureList


class Example(_Message):
    """One record: its `features`."""

    _FIELDS: ClassVar = {"features": Features}


class SequenceExample(_Message):
    """One record with sequences: the `Features` in `context`, and its `feature_lists`."""

    _FIELDS: ClassVar = {"context": Features, "feature_lists": FeatureLists}


__all__ = [name for name in defined(globals()) if name != "unreadable"]
