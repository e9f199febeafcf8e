"""Reads TensorFlow's checkpoints: `PREFIX.index` describes the tensors in `PREFIX.data-*`."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from keras_lite.core import crc32c
from keras_lite.core.protobuf import Message, read_varint
from keras_lite.saving import limits
from keras_lite.saving.hdf5_reader import Stored, Window

#: TensorFlow's numbers for its dtypes.
DTYPES = {
    **{1: "float32", 2: "float64", 3: "int32", 4: "uint8", 5: "int16", 6: "int8", 7: "object"},
    **{8: "complex64", 9: "int64", 10: "bool", 14: "bfloat16", 17: "uint16", 18: "complex128"},
    **{19: "float16", 22: "uint32", 23: "uint64"},
}
_MAGIC = bytes.fromhex("57fb808b247547db")
_FOOTER = 48
_OBJECTS = "_CHECKPOINTABLE_OBJECT_GRAPH"


def shape_of(message: Message) -> tuple[int, ...]:
    """The sizes in a TensorShapeProto; -1 is unknown."""
    return tuple(axis.integer(1) for axis in message.children(2))


@dataclass(eq=False)
class Entry(Stored):
    """A tensor in a bundle. Its `location` is a Window. Strings are read as `bytes` objects."""

    def read(self, name: str | None = None) -> np.ndarray:
        with limits.parsing(self.file.label):
            self.location.read_at(0, memory := np.empty(self.location.size, np.uint8))
            if self.dtype.hasobject:
                values, memory = _strings(memory.tobytes(), self.nbytes // self.dtype.itemsize)
            else:
                values = memory.view(self.dtype)
            if crc32c.masked(memory) != self.checksum:
                raise ValueError(f"the checksum of '{name or self.path}' does not match")
            return values.reshape(self.shape)


def _strings(data: bytes, count: int) -> tuple[np.ndarray, Any]:
    """The strings in `data`, and what their checksum covers: the lengths count as 4 bytes each."""
    sizes, start = [], 0
    for _ in range(count):
        size, start = read_varint(data, start)
        sizes.append(size)
    ends = itertools.accumulate(sizes, initial=start + 4)
    strings = np.array([data[a:b] for a, b in itertools.pairwise(ends)], object)
    return strings, struct.pack(f"<{count}I", *sizes) + data[start:]


@dataclass(eq=False)
class Node:
    """An object that TensorFlow tracked: a layer, a list, a variable, an optimizer."""

    #: By the attribute, index or key that leads to them. They may lead in circles.
    children: dict[str, Node]
    #: A variable has "VARIABLE_VALUE".
    tensors: dict[str, Entry]
    #: An optimizer's slots, by their variable and their name.
    slots: dict[tuple[Node, str], Node]

    @property
    def value(self) -> Entry | None:
        """The tensor of a variable; None for any other object."""
        return self.tensors.get("VARIABLE_VALUE")


class Bundle:
    """A checkpoint whose index has been checked. `stack` closes it."""

    def __init__(self, prefix: Path, label: str, stack: ExitStack) -> None:
        self.label = label
        self.arrays: dict[str, Entry] = {}
        with limits.parsing(label):
            index = Path(f"{prefix}.index")
            limits.check_config_size(label, index.stat().st_size)
            rows = dict(_table(index.read_bytes()))
            header = Message(rows.pop(b""))
            if header.integer(2):
                raise ValueError("its numbers are big-endian")
            count = header.integer(1)
            shards = [
                stack.enter_context(Path(f"{prefix}.data-{i:05}-of-{count:05}").open("rb"))  # noqa: SIM115
                for i in range(count)
            ]
            for key, row in rows.items():
                self._add(key.decode(errors="replace"), Message(row), shards)
            real = sum(Window(shard).size for shard in shards)
            limits.check_expansion(label, sum(x.nbytes for x in self.arrays.values()), real)

    def _add(self, key: str, row: Message, shards: list[Any]) -> None:
        # Partitioned variables, and such things as the state of an iterator, are left out.
        if 7 in row or row.integer(1) not in DTYPES:
            return
        window = Window(shards[row.integer(3)], row.integer(4), row.integer(5))
        checksum = int.from_bytes(row.blob(6), "little")
        dtype = np.dtype(DTYPES[row.integer(1)])
        entry = self.arrays[key] = Entry(self, key, shape_of(row.child(2)), dtype, window, checksum)
        needed = row.integer(5) if dtype.hasobject else entry.nbytes
        if window.size != needed or min(entry.shape, default=0) < 0:
            raise ValueError(f"'{key}' declares {needed:,} bytes but holds {window.size:,}")

    def nodes(self) -> list[Node]:
        """The tracked objects, the root first. A SavedModel numbers them in the same way."""
        if _OBJECTS not in self.arrays:
            raise limits.Refused(
                f"'{self.label}' is a checkpoint of TensorFlow 1, which names no objects; load it "
                "there, and save the weights as `.h5`."
            )
        with limits.parsing(self.label):
            described = Message(self.arrays[_OBJECTS].read().item()).children(1)
            nodes = [Node({}, {}, {}) for _ in described]
            for node, message in zip(nodes, described):
                node.children = {x.text(2): nodes[x.integer(1)] for x in message.children(1)}
                for name, key in ((x.text(1), x.text(3)) for x in message.children(2)):
                    # A lookup table is two tensors.
                    for end in ("", "-keys", "-values"):
                        if key + end in self.arrays:
                            node.tensors[name + end] = self.arrays[key + end]
                for x in message.children(3):
                    node.slots[nodes[x.integer(1)], x.text(2)] = nodes[x.integer(3)]
            return [nodes[0], *nodes[1:]]


def _table(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The rows of a sorted table: a footer locates a block that locates the blocks of rows."""
    if not data.endswith(_MAGIC):
        raise ValueError("its index has no end")
    footer, start = data[-_FOOTER:], 0
    for _ in range(2):  # past the location of a block that is never used
        start = read_varint(footer, start)[1]
    total = 0
    for _, location in _block(data, footer[start:]):
        for key, value in _block(data, location):
            # Rows share the beginnings of their keys, and blocks might overlap.
            if (total := total + len(key) + len(value)) > limits.MAX_CONFIG_BYTES:
                raise ValueError("its index unpacks past the limit of a config")
            yield key, value


def _block(data: bytes, location: bytes) -> Iterator[tuple[bytes, bytes]]:
    offset, start = read_varint(location, 0)
    end = offset + read_varint(location, start)[0]
    compression, checksum = struct.unpack_from("<BI", data, end)
    if compression or crc32c.masked(data[offset : end + 1]) != checksum:
        raise ValueError("a block of its index is compressed or fails its checksum")
    (restarts,) = struct.unpack_from("<I", data, end - 4)
    key = b""
    while offset < end - 4 * (restarts + 1):
        shared, offset = read_varint(data, offset)
        own, offset = read_varint(data, offset)
        size, offset = read_varint(data, offset)
        key = key[:shared] + data[offset : offset + own]
        offset += own + size
        yield key, data[offset - size : offset]
