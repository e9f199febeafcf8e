"""Keeps the elements of a `Dataset`, in memory or in a file, once a pass has seen them all.

The file is a line of JSON for each element, with its structure, and then its arrays' bytes.
"""

from __future__ import annotations

import collections
import functools
import itertools
import json
import math
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any

import jax.numpy as jnp
import numpy as np

from keras_lite.data.elements import copied
from keras_lite.data.workers import Stream, opened, skipping

Source = Callable[[], Iterable[Any]]
_HEAD = b"keras_lite cache 1 "
_DIGITS = 20  # of the number of elements, which follows the head


def in_memory(source: Source, size: int) -> Callable[[int], Iterable[Any]]:
    """Return a function that reads the elements of `source` from a given one on."""
    kept: list[list[Any]] = []

    def fill() -> Stream:
        seen = []
        with opened(source()) as items:
            for item in items:
                seen.append(item)
                if len(seen) == size:  # a consumer that counts never asks for more
                    kept[:] = [seen]
                yield copied(item)
        kept[:] = [seen]

    return lambda start: map(copied, kept[0][start:]) if kept else skipping(fill(), start)


def on_disk(source: Source, size: int, filename: Any) -> Callable[[int], Iterable[Any]]:
    """As `in_memory`. The file appears only when it is complete, and later runs read it."""
    path = Path(f"{os.fsdecode(filename)}.cache")

    def fill() -> Stream:
        if not path.parent.is_dir():
            raise FileNotFoundError(f"The cache's folder '{path.parent}' is missing; create it.")
        with (
            tempfile.TemporaryDirectory(".tmp", f".{path.name}.", path.parent) as folder,
            open(Path(folder, "partial"), "wb") as file,
            opened(source()) as items,
        ):
            file.write(_HEAD + b"0" * _DIGITS + b"\n")
            count, last = 0, []
            for count, item in enumerate(items, 1):
                _write(file, item)
                if count == size:  # a consumer that counts never asks for more
                    last = [item]
                    break
                yield item
            file.seek(len(_HEAD))
            file.write(b"%0*d" % (_DIGITS, count))
            file.flush()
            os.fsync(file.fileno())
            file.close()
            os.replace(file.name, path)
        yield from last

    return lambda start: _read(path, size, start) if path.exists() else skipping(fill(), start)


def _write(file: IO[bytes], element: Any) -> None:
    blocks = []

    def describe(part: Any) -> Any:
        if isinstance(part, dict):
            return ["dict", [[key, describe(value)] for key, value in part.items()]]
        if isinstance(part, tuple):
            return ["tuple", list(map(describe, part)), getattr(part, "_fields", None)]
        if part is None or isinstance(part, str):
            return ["value", part]
        if isinstance(part, bytes):
            blocks.append(part)
            return ["bytes", len(part)]
        if not isinstance(part, (np.ndarray, np.generic)):
            raise TypeError(f"A {type(part).__name__} cannot be cached in a file; cache arrays.")
        if part.dtype.kind in "OUST":
            return ["objects", part.shape, list(map(describe, part.flat))]
        blocks.append(part.astype(part.dtype.newbyteorder("="), copy=False).tobytes())
        return ["array", part.shape, part.dtype.name]

    layout = describe(element)
    file.writelines([json.dumps([sum(map(len, blocks)), layout]).encode(), b"\n", *blocks])


def _read(path: Path, size: int, start: int) -> Stream:
    def take(count: int) -> bytes:
        if len(data := file.read(count)) < count:
            raise ValueError("it is cut short")
        return data

    def build(kind: str, first: Any, second: Any = None) -> Any:
        if kind == "dict":
            return {key: build(*value) for key, value in first}
        if kind == "tuple":
            parts = tuple(itertools.starmap(build, first))
            return _named(tuple(second))(*parts) if second else parts
        if kind == "objects":
            return np.fromiter(itertools.starmap(build, second), object).reshape(first)
        if kind == "array":
            dtype = jnp.dtype(second)
            data = np.frombuffer(take(math.prod(first) * dtype.itemsize), dtype)
            return data.reshape(first).copy()[()]
        return take(first) if kind == "bytes" else first

    with path.open("rb") as file:
        try:
            if file.read(len(_HEAD)) != _HEAD:
                raise ValueError("it is another kind of file")
            if (count := int(file.readline())) != size >= 0:
                raise ValueError(f"it holds {count} elements, and this dataset has {size}")
            for i in range(count):
                length, layout = json.loads(file.readline())
                if i < start:
                    file.seek(length, os.SEEK_CUR)
                else:
                    yield build(*layout)
        except ValueError as error:
            raise ValueError(
                f"'{path}' is no cache of this dataset: {error}. Delete it, or use another name."
            ) from None


@functools.cache
def _named(fields: tuple[str, ...]) -> Any:
    return collections.namedtuple("Element", fields)
