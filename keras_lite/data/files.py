"""Datasets of the lines or records in files, and a writer of TFRecords.

A TFRecord is its length in 8 bytes, a checksum of those, its data, and a checksum of that.
"""

from __future__ import annotations

import functools
import gzip
import io
import itertools
import os
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import numpy as np

from keras_lite.core import crc32c
from keras_lite.core.arguments import one_of, positive_int
from keras_lite.data.dataset import Dataset
from keras_lite.data.workers import Stream
from keras_lite.hostdata.textfiles import read_lines

_COMPRESSIONS = (None, "", "GZIP", "ZLIB")
_GROUP_BYTES = 2**18  # of records whose checksums are computed together


class FileDataset(Dataset):
    """What `read(file, path)` yields for each file.

    Args:
        filenames: A path, several, or a dataset of them.
        compression_type: `None`, `"GZIP"` or `"ZLIB"`.
        buffer_size: The bytes to read from a file at a time.
        num_parallel_reads: How many files take turns to give an element. By default one file
            follows the other.
    """

    def __init__(
        self,
        read: Callable[[Any, str], Iterable[Any]],
        filenames: Any,
        compression_type: str | None = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
    ) -> None:
        one_of("compression_type", compression_type, _COMPRESSIONS)

        def items(path: str) -> Stream:
            file: Any
            with open(path, "rb", buffer_size or -1) as file:
                if not compression_type and file.peek(3).startswith(b"\x1f\x8b\x08"):
                    raise ValueError(f"{path} is compressed; pass `compression_type='GZIP'`.")
                try:
                    yield from read(_inflated(file, compression_type), path)
                except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                    raise ValueError(
                        f"{path} is no whole {compression_type} file ({error}). Fetch it again, or "
                        "correct `compression_type`."
                    ) from None

        if not isinstance(filenames, Dataset):
            names = np.ravel(np.array(filenames, object))
            filenames = Dataset.from_tensor_slices([os.fsdecode(name) for name in names])
        whole = filenames.interleave(lambda path: items(os.fsdecode(path)), num_parallel_reads or 1)
        super().__init__(whole._open, _parents=[whole])


class TextLineDataset(FileDataset):
    """The lines of text files, without their ends.

    Args:
        encoding: The encoding of files that have no byte order mark.
    """

    def __init__(
        self,
        filenames: Any,
        compression_type: str | None = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
        *,
        encoding: str = "utf-8",
    ) -> None:
        def read(file: Any, path: str) -> Iterator[str]:
            return (line.removesuffix("\n") for line in read_lines(file, path, encoding))

        super().__init__(read, filenames, compression_type, buffer_size, num_parallel_reads)


class TFRecordDataset(FileDataset):
    """The records of TFRecord files, as `bytes`.

    A record that is cut short or fails its checksum is an error.
    """

    def __init__(
        self,
        filenames: Any,
        compression_type: str | None = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
    ) -> None:
        super().__init__(_records, filenames, compression_type, buffer_size, num_parallel_reads)


class FixedLengthRecordDataset(FileDataset):
    """The records of binary files in which all have one size, as `bytes`.

    Args:
        record_bytes: The size of a record.
        header_bytes, footer_bytes: How much to skip at the start and at the end of each file.
    """

    def __init__(
        self,
        filenames: Any,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        buffer_size: int | None = None,
        compression_type: str | None = None,
        num_parallel_reads: int | None = None,
    ) -> None:
        size, footer = positive_int("record_bytes", record_bytes), footer_bytes or 0

        def read(file: Any, path: str) -> Iterator[bytes]:
            file.read(header_bytes or 0)
            held = file.read(footer)
            while len(held := held + file.read(size)) == size + footer:
                yield held[:size]
                held = held[size:]
            if len(held) != footer:
                raise ValueError(
                    f"{path} does not hold a whole number of records of {size} bytes. Check "
                    "`record_bytes`, `header_bytes` and `footer_bytes`."
                )

        super().__init__(read, filenames, compression_type, buffer_size, num_parallel_reads)


class _Inflating(io.RawIOBase):
    """The standard library has no file object for a bare zlib stream."""

    def __init__(self, file: Any) -> None:
        self._file, self._stream = file, zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data and not self._stream.eof:
            packed = self._stream.unconsumed_tail or self._file.read(2**16)
            if not (data := self._stream.decompress(packed, len(buffer))) and not packed:
                raise EOFError("it ends early")
        buffer[: len(data)] = data
        return len(data)


def _inflated(file: Any, compression: str | None) -> Any:
    if compression == "ZLIB":
        return io.BufferedReader(_Inflating(file))
    return gzip.GzipFile(fileobj=file) if compression else file


def _checksums(records: list[bytes]) -> Iterator[tuple[int, int]]:
    """Those of each record's length and of its data."""
    lengths = [struct.pack("<Q", len(record)) for record in records]
    return zip(crc32c.masked_each(lengths), crc32c.masked_each(records))


def _records(file: Any, path: str) -> Iterator[bytes]:
    def group() -> tuple[list[bytes], list[Any]]:
        records, stored, total = [], [], 0
        while total < _GROUP_BYTES and (head := file.read(12)):
            size, of_size = struct.unpack("<QI", head.ljust(12, b"\xff"))
            # A damaged length must not be allocated.
            is_sane = size < _GROUP_BYTES or crc32c.masked(head[:8]) == of_size
            records.append(file.read(size) if is_sane else b"")
            tail = file.read(4)
            stored.append((of_size, int.from_bytes(tail, "little")) if len(tail) == 4 else None)
            total += size + 16
        return records, stored

    numbers = itertools.count()
    for records, stored in iter(group, ([], [])):
        for record, found, expected, number in zip(records, stored, _checksums(records), numbers):
            if found != expected:
                raise ValueError(
                    f"Record {number} of {path} is damaged or cut short, or this is no TFRecord "
                    "file. Write or fetch it again, or check `compression_type`."
                )
            yield record


class TFRecordWriter:
    """Writes `bytes` as the records of a TFRecord file. Use it in a `with` block, or call `close`.

    Args:
        path: The file to write. One that exists is replaced.
        options: The compression: `None`, `"GZIP"` or `"ZLIB"`.
    """

    def __init__(self, path: Any, options: Any = None) -> None:
        compression = getattr(options, "compression_type", options)
        bits = {"GZIP": 31, "ZLIB": 15}.get(one_of("options", compression, _COMPRESSIONS))
        self._deflater = zlib.compressobj(wbits=bits) if bits else None
        self._file = open(path, "wb")  # noqa: SIM115

    def write(self, record: bytes | str) -> None:
        """Append a record."""
        data = record.encode() if isinstance(record, str) else bytes(memoryview(record))
        data = _head(len(data)) + data + struct.pack("<I", crc32c.masked(data))
        self._file.write(self._deflater.compress(data) if self._deflater else data)

    def flush(self) -> None:
        """Hand what has been written to the operating system."""
        if self._deflater:
            self._file.write(self._deflater.flush(zlib.Z_SYNC_FLUSH))
        self._file.flush()

    def close(self) -> None:
        """Finish the file."""
        if self._deflater and not self._file.closed:
            self._file.write(self._deflater.flush())
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self.close()


@functools.lru_cache(1024)
def _head(size: int) -> bytes:
    length = struct.pack("<Q", size)
    return length + struct.pack("<I", crc32c.masked(length))
