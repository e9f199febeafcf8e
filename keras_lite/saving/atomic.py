"""Replacing a file so that a crash leaves either the old one or the new one."""

from __future__ import annotations

import contextlib
import os
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from keras_lite.core import settings

# A temporary file is a killed save's if nobody holds its lock. One that is still empty may be about
# to get it, and where there are no locks only its age can tell. In seconds:
_EMPTY_FOR, _ABANDONED_AFTER = 2, 3600


def is_writer() -> bool:
    """Whether this process writes files: of several that train together, only the chief does."""
    distribution = settings.values.distribution
    return distribution is None or distribution._is_chief()


@contextlib.contextmanager
def locked(path: Path, shared: bool = False, wait: bool = True) -> Iterator[bool]:
    """Hold the lock of a file or a folder. Yields whether there is one: Windows and some network
    file systems have none. The system frees it if the process dies.

    Without `wait`, a lock that is taken raises BlockingIOError.
    """
    with contextlib.ExitStack() as stack:
        try:
            import fcntl

            stack.callback(os.close, descriptor := os.open(path, os.O_RDONLY))
            mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
            fcntl.flock(descriptor, mode if wait else mode | fcntl.LOCK_NB)
        except BlockingIOError:
            raise
        except (ImportError, OSError):
            is_held = False
        else:
            is_held = True
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a fork may share it
        yield is_held


def check_folder(folder: Path, owner: str) -> None:
    """Raise unless files can be written in `folder`, which need not exist yet."""
    folder = Path(os.path.realpath(folder))
    try:
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise type(error)(
            f"{owner} cannot write to '{folder}' ({error.strerror}); name a writable folder."
        ) from None


def check_target(path: str | os.PathLike[str]) -> None:
    """Raise if the folder of `path` is missing, or something lies there that must stay."""
    if not (folder := Path(os.path.realpath(path)).parent).is_dir():
        raise FileNotFoundError(f"The folder '{folder}' does not exist; create it first.")
    if os.path.exists(path) and not os.path.isfile(path):
        raise FileExistsError(f"'{path}' is not a plain file; remove it or use another name.")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise PermissionError(f"'{path}' is read-only; make it writable or use another name.")


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which is then synced and renamed over it.

    The new file has the permissions of the old one, and a symbolic link stays one.
    """
    target = Path(os.path.realpath(path))
    check_target(path)
    with scratch(target) as temporary:
        copy_permissions(target, temporary)
        yield temporary
        sync(temporary)
        os.replace(temporary, target)
        sync(target.parent)


@contextlib.contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """An open file that will replace `path`.

    Processes that are not the writer get one that keeps nothing: they still have to take part in
    gathering the arrays.
    """
    target = replacing(path) if is_writer() else contextlib.nullcontext(Path(os.devnull))
    # Not "wb": after a truncation, ext4 writes the whole file out as it is closed.
    with target as temporary, temporary.open("r+b") as file:
        yield file


@contextlib.contextmanager
def scratch(target: Path, is_folder: bool = False) -> Iterator[Path]:
    """An empty, hidden file or folder beside `target`. What has its name afterwards is removed."""
    sweep(target.parent, re.escape(target.name[:50]))
    temporary = target.with_name(f".{target.name[:50]}.{secrets.token_hex(6)}.tmp")
    try:
        temporary.mkdir(mode=0o700) if is_folder else temporary.touch(exist_ok=False)
        with locked(temporary):
            yield temporary
    finally:
        _remove(temporary)


def copy_permissions(old: Path, new: Path) -> None:
    """Give `new` the mode of `old`, if that exists, and as far as we may its owner and group."""
    if old.exists():
        status = old.stat()
        for owner in (status.st_uid, -1) if hasattr(os, "chown") else ():
            with contextlib.suppress(OSError):
                os.chown(new, owner, status.st_gid)
        if new.stat().st_mode != status.st_mode:
            shutil.copymode(old, new)


def sync(path: Path) -> None:
    """Wait until the file, or the folder's list of names, is on the disk."""
    is_folder = path.is_dir()
    # Windows and some network file systems cannot sync a folder.
    with contextlib.suppress(*[OSError] * is_folder):
        descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def sweep(folder: Path, names: str, patient: bool = True) -> None:
    """Remove what killed saves left of the targets whose names match the pattern `names`.

    Without `patient`, only a lock keeps a file: the caller knows that nobody else is saving.
    """
    pattern = re.compile(rf"\.{names}\.[0-9a-f]{{12}}\.tmp")
    for path in (folder / name for name in os.listdir(folder) if pattern.fullmatch(name)):
        # It may be in use, or another process may be sweeping too.
        with contextlib.suppress(OSError), locked(path, wait=False) as is_held:
            status = path.stat()
            is_empty = not (os.listdir(path) if path.is_dir() else status.st_size)
            patience = _EMPTY_FOR * is_empty if is_held else _ABANDONED_AFTER
            if not patient or time.time() - status.st_mtime >= patience:
                _remove(path)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
