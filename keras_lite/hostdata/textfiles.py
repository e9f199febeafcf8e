"""Reads text files as editors and other systems save them."""

import codecs
import os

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
        data = file.read()
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), encoding)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{os.fspath(path)} is not {encoding} text (byte {data[error.start]:#x} in line "
            f"{line}). Save it as UTF-8, or pass its `encoding`, such as 'cp1252'."
        ) from None
    if "\0" in text:
        raise ValueError(
            f"{os.fspath(path)} holds NUL bytes, so it is binary or UTF-16 without a byte order "
            "mark. Save it as UTF-8, or pass its `encoding`, such as 'utf-16-le'."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")
