"""The wire format of protocol buffers, in which TensorFlow's files describe themselves.

There is no schema: a caller names fields by their numbers. Malformed bytes raise a ValueError.
"""

from __future__ import annotations

from collections import defaultdict

Bytes = bytes | memoryview
_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def read_varint(data: Bytes, start: int) -> tuple[int, int]:
    """The unsigned number at `start`, and where it ends."""
    value = 0
    for i, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * i
        if byte < 0x80:
            return value, start + i + 1
    raise ValueError("a number has no end")


def varint(value: int) -> bytes:
    """`value` in seven bits a byte. A negative one is taken as 64 bits."""
    value %= 2**64
    *low, high = (value >> shift & 0x7F for shift in range(0, value.bit_length() or 1, 7))
    return bytes([*(part | 0x80 for part in low), high])


def field(number: int, value: int | str | bytes) -> bytes:
    """One encoded field. A message is its fields joined, and is itself a value."""
    if isinstance(value, int):
        return varint(number << 3 | _VARINT) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | _SIZED) + varint(len(data)) + data


class Message:
    """The fields of a message. An absent one reads as zero or as empty.

    >>> outer = Message(field(1, -5) + field(2, field(1, "a")))
    >>> outer.integer(1), outer.child(2).text(1), outer.text(3)
    (-5, 'a', '')
    """

    def __init__(self, data: Bytes) -> None:
        self._fields: dict[int, list[memoryview]] = defaultdict(list)
        view, start = memoryview(data), 0
        while start < len(view):
            key, start = read_varint(view, start)
            if (kind := key & 7) == _VARINT:
                end = read_varint(view, start)[1]
            elif kind == _SIZED:
                size, start = read_varint(view, start)
                end = start + size
            elif kind in _FIXED_SIZES:
                end = start + _FIXED_SIZES[kind]
            else:
                raise ValueError(f"a field has the unknown wire type {kind}")
            if end > len(view):
                raise ValueError("a field ends past its message")
            self._fields[key >> 3].append(view[start:end])
            start = end

    def __contains__(self, number: int) -> bool:
        return number in self._fields

    def blobs(self, number: int) -> list[memoryview]:
        """The bytes of each occurrence. Joined, they are the items of a fixed-width field."""
        return self._fields.get(number, [])

    def blob(self, number: int) -> Bytes:
        """The bytes of a field that is not repeated."""
        return found[-1] if (found := self.blobs(number)) else b""

    def text(self, number: int) -> str:
        """A string."""
        return str(self.blob(number), "utf-8")

    def integers(self, number: int) -> list[int]:
        """Repeated signed integers, packed or not."""
        data, start, values = b"".join(self.blobs(number)), 0, []
        while start < len(data):
            value, start = read_varint(data, start)
            values.append(value - 2**64 * (value >= 2**63))
        return values

    def integer(self, number: int) -> int:
        """A signed integer, an enum or a boolean."""
        return (self.integers(number) or [0])[-1]

    def child(self, number: int) -> Message:
        """A message."""
        return Message(self.blob(number))

    def children(self, number: int) -> list[Message]:
        """Repeated messages. The entries of a map have their key in field 1, their value in 2."""
        return [Message(blob) for blob in self.blobs(number)]
