"""`tf.io.gfile`, for local files."""

from __future__ import annotations

import errno
import glob as patterns
import os
import shutil
from collections.abc import Iterator
from typing import IO, Any

from keras_lite.compat.tensorflow._op import defined, static


def local(path: Any) -> str:
    """A path as `str`, whether it came as text, as a Path or in a tensor."""
    name = os.fsdecode(static(path)).removeprefix("file://")
    if "://" in name:
        raise NotImplementedError(
            f"keras_lite reads only local files, not {name}; download it first, as with "
            "`keras.utils.get_file`, or mount its bucket."
        )
    return name


def _vacant(path: Any, overwrite: bool) -> str:
    if os.path.exists(name := local(path)) and not overwrite:
        raise FileExistsError(errno.EEXIST, "The file exists; pass `overwrite=True`", name)
    return name


def GFile(name: Any, mode: str = "r") -> IO[Any]:
    """The open file. Text is UTF-8, and keeps its line ends."""
    text = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    return open(local(name), mode, **text)  # type: ignore[call-overload]


def exists(path: Any) -> bool:
    """Whether there is such a file or folder."""
    return os.path.exists(local(path))


def isdir(path: Any) -> bool:
    """Whether there is such a folder."""
    return os.path.isdir(local(path))


def glob(pattern: Any) -> list[str]:
    """The paths that match a pattern, or any of several."""
    each = pattern if isinstance(pattern := static(pattern), list) else [pattern]
    return [path for one in each for path in sorted(patterns.glob(local(one), include_hidden=True))]


def listdir(path: Any) -> list[str]:
    """The names in a folder."""
    return sorted(os.listdir(local(path)))


def walk(top: Any, topdown: bool = True, onerror: Any = None) -> Iterator[Any]:
    """As `os.walk`."""
    return os.walk(local(top), topdown, onerror)


def join(path: Any, *paths: Any) -> str:
    """As `os.path.join`."""
    return os.path.join(*map(os.fsdecode, (path, *paths)))


def mkdir(path: Any) -> None:
    """Make a folder, unless it is there."""
    if not isdir(path):
        os.mkdir(local(path))


def makedirs(path: Any) -> None:
    """Make a folder and those above it, unless they are there."""
    os.makedirs(local(path), exist_ok=True)


def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Copy a file."""
    shutil.copyfile(local(src), _vacant(dst, overwrite))


def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Move a file or a folder."""
    os.replace(local(src), _vacant(dst, overwrite))


def remove(path: Any) -> None:
    """Delete a file."""
    os.remove(local(path))


def rmtree(path: Any) -> None:
    """Delete a folder with all that is in it."""
    shutil.rmtree(local(path))


__all__ = [name for name in defined(globals()) if name != "local"]
