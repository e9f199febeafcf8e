"""Strings in a form that can enter a compiled program."""

from __future__ import annotations

from typing import Any, NoReturn

import jax
import numpy as np

from keras_lite import tree

_FILLER = b"\xff"  # never part of UTF-8
_decode = np.frompyfunc(bytes.decode, 1, 1)


def is_text(value: Any) -> bool:
    """Whether `value` is a NumPy array of strings."""
    return isinstance(value, np.ndarray) and value.dtype.kind in "OUST"


def as_bytes(values: np.ndarray, owner: str, encoding: str = "utf-8") -> list[bytes]:
    """The strings of an array as a flat list of bytes."""
    items = values.ravel().tolist()
    try:
        return [item if isinstance(item, bytes) else item.encode(encoding) for item in items]
    except AttributeError:
        odd = next(item for item in items if not isinstance(item, (str, bytes)))
        raise ValueError(
            f"{owner} takes text, but got {odd!r}. Convert numbers with `astype(str)`, and fill "
            "missing values with ''."
        ) from None


@jax.tree_util.register_pytree_node_class
class Text:
    """An array of strings, held as padded bytes on one more axis, for host layers and for `==`."""

    dtype = "string"

    def __init__(self, codes: Any) -> None:
        self.codes = codes

    @classmethod
    def pack(cls, values: np.ndarray, width: int | None = None) -> Text:
        """Encode strings. The default width is one of a few, so that few programs are compiled."""
        items = as_bytes(values, "A string input")
        longest = max(map(len, items), default=0)
        width = width or next(8**n for n in range(3, 22) if 8**n >= longest)
        data = b"".join(item.ljust(width, _FILLER) for item in items)
        return cls(np.frombuffer(data, "uint8").reshape(*values.shape, width))

    def unpack(self) -> np.ndarray:
        """The strings again, as bytes."""
        rows = np.asarray(self.codes).reshape(-1, self.codes.shape[-1])
        items = [row.tobytes().rstrip(_FILLER) for row in rows]
        return np.array(items, object).reshape(self.shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape[:-1]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def reshape(self, shape: tuple[int, ...]) -> Text:
        return Text(self.codes.reshape(*shape, self.codes.shape[-1]))

    def __getitem__(self, key: Any) -> Text:
        return Text(self.codes[(*(key if isinstance(key, tuple) else (key,)), slice(None))])

    def copy(self) -> Text:
        return Text(self.codes)

    def squeeze(self, axis: int) -> Text:
        return Text(self.codes.squeeze(axis % self.ndim))

    def __eq__(self, other: Any) -> Any:
        if isinstance(other, (str, bytes, list, tuple)) or is_text(other):
            other = Text.pack(np.array(other, object))
        if not isinstance(other, Text):
            return NotImplemented
        width = max(self.codes.shape[-1], other.codes.shape[-1])
        return (self._padded(width) == other._padded(width)).all(-1)

    def __ne__(self, other: Any) -> Any:
        same = self.__eq__(other)
        return same if same is NotImplemented else ~same

    __hash__ = object.__hash__

    def _padded(self, width: int) -> Any:
        margins = [(0, 0)] * self.ndim + [(0, width - self.codes.shape[-1])]
        return jax.numpy.pad(self.codes, margins, constant_values=_FILLER[0])

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ValueError(
            "A tensor of strings cannot be computed with; turn it into numbers first, with "
            "TextVectorization, StringLookup or Hashing."
        )

    __array__ = __jax_array__ = __iter__ = __add__ = __mul__ = __matmul__ = astype = _refuse

    def tree_flatten(self) -> tuple[tuple[Any], None]:
        return (self.codes,), None

    @classmethod
    def tree_unflatten(cls, _: None, children: tuple[Any]) -> Text:
        return cls(*children)


def restored(outputs: Any) -> Any:
    """`outputs` with each `Text` in it turned into an array of `str`."""
    return tree.map_structure(lambda x: _decode(x.unpack()) if isinstance(x, Text) else x, outputs)
