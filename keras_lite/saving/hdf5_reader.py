"""The one reader of HDF5. It admits hard links and numbers inside the file, and nothing else."""

from __future__ import annotations

import io
import math
import os
import struct
import threading
import zlib
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from keras_lite.saving import limits
from keras_lite.saving.hdf5_writer import (
    FORMAT_VERSION,
    MANIFEST,
    VERSION_ATTRIBUTE,
    Seekable,
    bytes_of,
)
from keras_lite.saving.limits import Refused

_BLOCK = 2**20
_ALIGNMENT = 64  # JAX takes over host memory that is aligned like this, without a copy
_UNSEAL = (
    f"restore the file from a good copy (if it was edited on purpose, delete the HDF5 attribute "
    f"`{VERSION_ATTRIBUTE}` and the dataset `{MANIFEST}`)."
)


class Window(Seekable):
    """A stretch of an open file, which several threads may read at once."""

    def __init__(self, stream: IO[bytes], start: int = 0, size: int | None = None) -> None:
        self._stream, self._start, self._lock = stream, start, threading.Lock()
        available = max(stream.seek(0, io.SEEK_END) - start, 0)
        self.size = available if size is None else min(size, available)
        self._has_pread = hasattr(os, "preadv") and not isinstance(stream, io.BytesIO)

    def read_at(self, offset: int, buffer: Any) -> int:
        """Fill `buffer` from `offset` on, as far as there are bytes; return their number."""
        view, done = memoryview(buffer).cast("B")[: max(self.size - offset, 0)], 0
        while done < len(view):
            if self._has_pread:
                part = view[done : done + 2**30]
                count = os.preadv(self._stream.fileno(), [part], self._start + offset + done)
            else:
                with self._lock:
                    self._stream.seek(self._start + offset + done)
                    count = self._stream.readinto(view[done:])  # type: ignore[attr-defined]
            if not count:
                raise EOFError("the file shrank while it was read")
            done += count
        return done

    def readinto(self, buffer: Any) -> int:
        """Read from the current position. Only the HDF5 library does."""
        count = self.read_at(self.position, buffer)
        if bytes(memoryview(buffer)[:5]) == b"GCOL\1":
            self._check_heap(self.position)
        self.position += count
        return count

    def _check_heap(self, start: int) -> None:
        """Walk a heap of strings. The library loops for ever if an entry leads to no next one."""

        def header(offset: int) -> tuple[int, int]:
            self.read_at(start + offset, data := bytearray(16))
            return struct.unpack("<H6xQ", data)

        offset, end = 16, header(0)[1]
        while offset + 16 <= end:
            number, size = header(offset)
            step = 16 + size + -size % 8 if number else size  # entry 0 is the free space
            if not 16 <= step <= end - offset:
                raise ValueError("a heap of strings has an entry of impossible size")
            offset += step

    def has_checksummed_structures(self) -> bool:
        """Whether this is HDF5 in a version that checksums its own structures."""
        self.read_at(0, head := bytearray(9))
        return head[8] >= 2

    def checksum(self, start: int, size: int) -> int:
        """The CRC-32 of `size` bytes, read block by block."""
        block, checksum = memoryview(bytearray(min(size, _BLOCK))), 0
        for done in range(0, size, _BLOCK):
            count = self.read_at(start + done, block[: size - done])
            checksum = zlib.crc32(block[:count], checksum)
        return checksum


@dataclass(eq=False)
class Stored:
    """An array in a file, not yet read."""

    #: What holds it, and gives errors a `label`.
    file: Any
    path: str
    shape: tuple[int, ...]
    dtype: np.dtype
    #: Where its bytes start, or the dataset if only the HDF5 library can decode it.
    location: Any
    #: What its bytes must sum to; None if the file does not say, or once they have.
    checksum: int | None = None

    @property
    def nbytes(self) -> int:
        """Its size in memory."""
        return math.prod(self.shape) * self.dtype.itemsize

    def read(self, name: str | None = None) -> np.ndarray:
        """The array, if it is intact. Errors call it `name`."""
        with limits.parsing(self.file.label):
            memory = np.empty(self.nbytes + _ALIGNMENT, np.uint8)
            memory = memory[-memory.ctypes.data % _ALIGNMENT :][: self.nbytes]
            if isinstance(self.location, int):
                self.file.window.read_at(self.location, memory)
            elif self.nbytes:
                memory[:] = bytes_of(np.asarray(self.location[...]))
            if self.checksum is not None:
                self._compare(zlib.crc32(memory.data), name)
            return memory.view(self.dtype).reshape(self.shape)

    def verify(self, name: str | None = None) -> None:
        """Make sure that `read` will succeed, without keeping the array."""
        if not isinstance(self.location, int):
            self.read(name)
        elif self.checksum is not None:
            with limits.parsing(self.file.label):
                self._compare(self.file.window.checksum(self.location, self.nbytes), name)

    def _compare(self, checksum: int, name: str | None) -> None:
        if checksum != self.checksum:
            weight = f"'{name}' (at {self.path})" if name else f"'{self.path}'"
            raise Refused(
                f"The weight {weight} in '{self.file.label}' is damaged: its checksum does not "
                f"match; {_UNSEAL}"
            )
        self.checksum = None


class File:
    """An HDF5 file whose structure has been checked. `stack` closes it."""

    def __init__(self, source: Path | Window, label: str, stack: ExitStack) -> None:
        import h5py

        if isinstance(source, Path):
            source = Window(stack.enter_context(source.open("rb")))
        self.window, self.label = source, label
        self.arrays: dict[str, Stored] = {}
        #: The manifest, apart from its list of arrays; empty for a file that Keras wrote.
        self.notes: dict[str, Any] = {}
        self.group_paths = {""}
        with limits.parsing(label):
            self._file = stack.enter_context(h5py.File(source, "r"))
            if self._file.id.get_create_plist().get_sizes() != (8, 8):
                raise ValueError("its addresses do not have 8 bytes")
            version = self._file.attrs.get(VERSION_ATTRIBUTE)
            if version is not None and version > FORMAT_VERSION:
                raise Refused(
                    f"'{label}' is in keras_lite format version {version}, but this release reads "
                    f"up to version {FORMAT_VERSION}; upgrade keras_lite."
                )
            self._index()
            self.is_sealed = version is not None or MANIFEST in self.arrays
            if self.is_sealed:
                self._read_manifest()

    def _refuse(self, path: str, what: str) -> Refused:
        return Refused(
            f"'{self.label}' has {what} at '{path}', but only plain numeric arrays inside the file "
            "are read; save the model again from its source."
        )

    def _index(self) -> None:
        from h5py import h5d, h5g, h5l, h5o

        pending, seen = [("", h5g.open(self._file.id, b"/"))], set()
        while pending:
            prefix, group = pending.pop()
            for name in group:
                path, link = prefix + name.decode(), group.links.get_info(name)
                if link.type != h5l.TYPE_HARD:
                    raise self._refuse(path, "a soft or external link")
                item = h5o.open(group, name)
                if isinstance(item, h5d.DatasetID):
                    self.arrays[path] = self._describe(path, item)
                elif link.u in seen or path.count("/") > limits.MAX_DEPTH:
                    raise self._refuse(path, "a loop of groups, or groups nested past the limit,")
                elif isinstance(item, h5g.GroupID):
                    seen.add(link.u)
                    self.group_paths.add(path)
                    pending.append((f"{path}/", item))
        declared = sum(array.nbytes for array in self.arrays.values())
        limits.check_expansion(self.label, declared, self.window.size)

    def _describe(self, path: str, dataset: Any) -> Stored:
        import h5py
        from h5py import h5d, h5t, h5z

        options, kind = dataset.get_create_plist(), dataset.get_type()
        if options.get_layout() == h5d.VIRTUAL or options.get_external_count():
            raise self._refuse(path, "external or virtual storage")
        filters = {options.get_filter(i)[0] for i in range(options.get_nfilters())}
        if filters - {h5z.FILTER_DEFLATE, h5z.FILTER_SHUFFLE, h5z.FILTER_FLETCHER32}:
            raise self._refuse(path, "a compression filter other than gzip")
        dtype, is_opaque = dataset.dtype, kind.get_class() == h5t.OPAQUE
        if not (dtype.kind in "biufc" or (is_opaque and dtype.itemsize <= 2)):
            raise self._refuse(path, f"data that is not numeric ({dtype})")
        if not is_opaque and not kind.equal(h5t.py_create(dtype, logical=True)):
            raise self._refuse(path, "numbers in an unknown encoding")
        dtype = np.dtype("bfloat16") if is_opaque and dtype.itemsize == 2 else dtype
        stored = Stored(self, path, dataset.shape, dtype, dataset.get_offset())
        real = dataset.get_storage_size()
        if stored.location is None:
            stored.location = h5py.Dataset(dataset)
            chunk = math.prod(stored.location.chunks or ()) * dtype.itemsize
            limits.check_expansion(self.label, chunk, self.window.size)
        elif stored.location + stored.nbytes > self.window.size:
            real = max(self.window.size - stored.location, 0)
        if real < stored.nbytes and not (real and h5z.FILTER_DEFLATE in filters):
            detail = f"'{path}' declares {stored.nbytes:,} bytes but holds {real:,}"
            raise limits.damaged(self.label, detail)
        return stored

    def _read_manifest(self) -> None:
        manifest = self.arrays.pop(MANIFEST, None)
        limits.check_config_size(self.label, manifest.nbytes if manifest else 0)
        text = manifest.read().tobytes() if manifest else b""
        if text[:8] != b"%08x" % zlib.crc32(text[8:]):
            raise Refused(f"The list of checksums in '{self.label}' is damaged; {_UNSEAL}")
        self.notes = limits.parse_json(text[8:], self.label)
        entries = self.notes.pop("arrays")
        for path in sorted(entries.keys() | self.arrays.keys()):
            array, (dtype, shape, checksum) = self.arrays.get(path), entries.get(path, [None] * 3)
            if array and dtype and array.dtype.kind == "V" and array.dtype.itemsize == 1:
                array.dtype = np.dtype(dtype) if np.dtype(dtype).itemsize == 1 else array.dtype
            if not array or (array.dtype.name, list(array.shape)) != (dtype, shape):
                raise Refused(
                    f"The weight '{path}' in '{self.label}' is damaged: it was added, removed or "
                    f"reshaped after saving; {_UNSEAL}"
                )
            array.checksum = int(checksum, 16)

    def check_companion(self, name: str, content: bytes) -> None:
        """Refuse a config or an asset that is not the one that was saved with these weights."""
        if self.is_sealed and self.notes.get("companions", {}).get(name) != zlib.crc32(content):
            raise Refused(
                f"The {name} of '{self.label}' is damaged: its checksum does not match; {_UNSEAL}"
            )

    def texts(self, path: str, name: str) -> list[str] | None:
        """The string, or strings, in an attribute of a group; None if there is none."""
        with limits.parsing(self.label):
            if path not in self.group_paths or name not in (attrs := self._file[path or "/"].attrs):
                return None
            items = np.ravel(np.asarray(attrs[name], object)).tolist()
            texts = [x.decode() if isinstance(x, bytes) else x + "" for x in items]
            self.check_companion(f"{path}/{name}", "\n".join(texts).encode())
        return texts

    def groups(self) -> dict[str, dict[str, Stored]]:
        """The arrays by the path of their group, and then by name."""
        found: dict[str, dict[str, Stored]] = defaultdict(dict)
        for path, array in self.arrays.items():
            group, _, name = path.rpartition("/")
            found[group][name] = array
        return dict(found)
