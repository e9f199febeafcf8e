"""Reads text files as editors and other systems save them."""

import codecs
import io
import os
from collections.abc import Iterator
from typing import Any

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


def read_text(path: str | os.PathLike[str], encoding: str = "utf-8") -> str:
    """Return a file's text with `\\n` line ends. A byte order mark overrides `encoding`."""
    with open(path, "rb") as file:
        return "".join(read_lines(file, os.fspath(path), encoding))


def read_lines(file: Any, name: str, encoding: str = "utf-8") -> Iterator[str]:
    """Yield the lines of an open, buffered binary file, by the rules of `read_text`."""
    head, count = file.peek(4), 0
    encoding = next((name for mark, name in _MARKS.items() if head.startswith(mark)), encoding)
    with io.TextIOWrapper(file, encoding) as text:
        try:
            for count, line in enumerate(text, 1):  # noqa: B007
                if "\0" in line:
                    raise ValueError(
                        f"{name} holds NUL bytes, so it is binary or UTF-16 without a byte order "
                        "mark. Save it as UTF-8, or pass its `encoding`, such as 'utf-16-le'."
                    )
                yield line
        except UnicodeDecodeError as error:
            number = count + error.object.count(b"\n", 0, error.start) + 1
            raise ValueError(
                f"{name} is not {encoding} text (byte {error.object[error.start]:#x} in line "
                f"{number}). Save it as UTF-8, or pass its `encoding`, such as 'cp1252'."
            ) from None
