"""Downloads into the cache folder that Keras uses too."""

import hashlib
import os
import tempfile
import urllib.parse
from pathlib import Path, PureWindowsPath
from typing import Any

from keras_lite.core.logging import message, warn
from keras_lite.data.progress import Progbar


def get_file(
    fname: Any = None,
    origin: str | None = None,
    untar: bool = False,
    md5_hash: str | None = None,
    file_hash: str | None = None,
    cache_subdir: Any = "datasets",
    hash_algorithm: str = "auto",
    extract: bool = False,
    archive_format: str | None = "auto",
    cache_dir: Any = None,
    force_download: bool = False,
) -> str:
    """Download `origin` unless it is cached, and return its path, or the folder extracted from it.

    A file enters the cache only when it is complete and matches its hash, if one is given.

    Args:
        fname: The file's name in the cache, by default the last part of `origin`.
        origin: The URL to fetch.
        untar: As `extract`, for a tar archive only.
        file_hash, md5_hash: The expected SHA-256 or MD5 digest, in hex. A cached file that does not
            match it is fetched again.
        cache_subdir: The folder inside the cache that takes the file.
        hash_algorithm: "sha256", "md5", or "auto" to tell from the length of the digest.
        extract: Unpacks an archive, and returns the folder that holds its contents.
        archive_format: "tar", "zip" or "auto" for either. `None` unpacks nothing.
        cache_dir: The cache, by default the environment's `KERAS_HOME` or else `~/.keras`.
        force_download: Fetches the file even if it is cached.

    >>> from pathlib import Path
    >>> _ = Path("words.txt").write_text("hello")
    >>> url = Path("words.txt").absolute().as_uri()  # usually an https address
    >>> path = keras.utils.get_file(origin=url, cache_dir="cache")
    Downloading data from ...
    >>> Path(path).read_text()
    'hello'
    """
    if origin is None:
        raise ValueError("Pass the URL to download as `origin`.")
    if hash_algorithm not in ("auto", "md5", "sha256"):
        raise ValueError(f"`hash_algorithm` must be 'auto', 'md5' or 'sha256': {hash_algorithm!r}.")
    if archive_format not in ("auto", "tar", "zip", None):
        raise ValueError(f"`archive_format` must be 'auto', 'tar' or 'zip': {archive_format!r}.")
    name = os.fspath(fname or urllib.parse.urlsplit(origin).path.rpartition("/")[2])
    if name in ("", "..") or name != Path(name).name:
        raise ValueError(f"Pass a plain file name as `fname`, not {name!r}; see also `cache_dir`.")
    expected = (file_hash or md5_hash or "").lower()
    if hash_algorithm == "auto":
        hash_algorithm = "sha256" if len(expected) == 64 else "md5"
    folder = _cache_folder(cache_dir, cache_subdir)
    file = target = folder / name
    unpack = (extract or untar) and archive_format is not None
    if unpack and fname and "." in name:
        target = folder / f"{name.partition('.')[0]}_extracted"
    elif unpack:
        file = folder / f"{name}_archive"
    stale = expected and file.exists() and _digest(file, hash_algorithm) != expected
    if stale:
        message(f"The cached {file} does not match its hash, so it is downloaded again.")
    if stale or force_download or not file.exists():
        _download(origin, file, hash_algorithm, expected)
    if unpack and not _extract(file, target, "tar" if untar else archive_format):
        warn(f"{file} is no tar or zip archive, so it was not extracted.")
        return str(file)
    return str(target)


def _cache_folder(cache_dir: Any, subdir: Any) -> Path:
    root = Path(cache_dir or os.environ.get("KERAS_HOME") or "~/.keras").expanduser()
    nearest = next(p for p in (root, *root.absolute().parents) if p.exists())
    if cache_dir is None and not os.access(nearest, os.W_OK):
        root = Path(tempfile.gettempdir(), ".keras")
    (root / subdir).mkdir(parents=True, exist_ok=True)
    return root / subdir


def _digest(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def _download(origin: str, target: Path, algorithm: str, expected: str) -> None:
    import http.client
    import urllib.request

    message(f"Downloading data from {origin}")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial") as scratch:
        partial = Path(scratch, "file")
        try:
            with urllib.request.urlopen(origin, timeout=60) as reply, partial.open("wb") as file:
                size = int(reply.headers.get("Content-Length", 0)) or None
                bar = Progbar(size)
                while chunk := reply.read(2**16):
                    file.write(chunk)
                    bar.update(file.tell())
                if size is None:
                    bar.update(file.tell(), finalize=True)
                elif file.tell() < size:
                    raise OSError(f"the connection ended after {file.tell()} of {size} bytes")
        except (OSError, http.client.HTTPException) as error:
            raise OSError(
                f"Could not download {origin}: {error}. Try again, or put the file at {target}."
            ) from error
        if expected and (found := _digest(partial, algorithm)) != expected:
            raise ValueError(
                f"The download of {origin} has the {algorithm} hash {found}, not {expected}. It "
                "was discarded: try again, or correct `file_hash`."
            )
        partial.replace(target)


def _extract(archive: Path, target: Path, kind: str | None) -> bool:
    """Unpack `archive` beside `target`, then move its files in. False if it is no archive."""
    import tarfile
    import zipfile
    import zlib

    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial") as scratch:
        unpacked = Path(scratch, "files")
        unpacked.mkdir()
        try:
            if kind != "zip" and tarfile.is_tarfile(archive):
                if not hasattr(tarfile, "data_filter"):
                    raise RuntimeError("Unpacking tar files safely needs Python 3.11.4 or later.")
                with tarfile.open(archive) as tar:
                    tar.extractall(unpacked, filter="data")
            elif kind != "tar" and zipfile.is_zipfile(archive):
                with zipfile.ZipFile(archive) as bundle:
                    for path in map(PureWindowsPath, bundle.namelist()):
                        if path.anchor or ".." in path.parts:
                            raise zipfile.BadZipFile(f"{path.as_posix()} is outside the folder")
                    bundle.extractall(unpacked)
            else:
                return False
        except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise ValueError(
                f"{archive} is damaged or unsafe, so nothing was extracted: {error}. "
                "`force_download=True` fetches it again."
            ) from error
        _merge(unpacked, target)
    return True


def _merge(source: Path, target: Path) -> None:
    """Move `source` to `target`, keeping the files that a user has added there."""
    if target.is_symlink() or target.exists() and target.is_dir() != source.is_dir():
        target.unlink()
    if target.is_dir():
        for child in list(source.iterdir()):
            _merge(child, target / child.name)
    else:
        source.replace(target)
