"""A table of results that several runs may add to. Nobody changes a row that another wrote."""

from __future__ import annotations

import csv
import io
import os
from pathlib import Path
from typing import IO, Any

from keras_lite.core.logging import warn
from keras_lite.saving import atomic

_MISSING = "NA"


class CSVFile:
    """The file at `path`. Its records are kept as text, so that the others' keep every byte."""

    def __init__(self, path: str, separator: str) -> None:
        self.path, self.separator = Path(path), separator
        #: The numbers of the records that this run wrote.
        self.own: list[int] = []
        self._records: list[str] = []
        self._columns: list[str] = []
        self._header = 0
        self._unsaved: dict[str, int] = {}
        self._seen: Any = None

    def _open(self, mode: str, path: Path | None = None) -> IO[str]:
        return open(path or self.path, mode, newline="", encoding="utf-8", errors="surrogateescape")

    def check(self, append: bool) -> None:
        """Raise if rows cannot be added."""
        if not self.path.is_fifo():  # closing a pipe would end its reader
            self._open("a").close()
        self._refresh()
        if append and any("\0" in record for record in self._records):
            raise ValueError(
                f"'{self.path}' is not UTF-8 text; save it as that, or use a new file."
            )

    def clear(self) -> None:
        """Empty the file."""
        if self.path.is_file():
            self._open("w").close()

    def resume(self, last: int, own: list[int]) -> None:
        """Go on from a backup, at which this run's last row was the record `last`."""
        self._refresh()
        self.own = list(own)
        self._unsaved = {text: i for i, text in enumerate(self._records) if i > last}

    def add(self, row: dict[str, str]) -> int:
        """Append `row`, and return the number of its record."""
        with atomic.locked(self.path.resolve().parent):
            self._refresh()
            start = len(self._records)
            if new := [name for name in row if name not in self._columns]:
                start = self._widen(new)
            text = self._line([row.get(name, _MISSING) for name in self._columns])
            # A run that was killed may have written this very row after its last backup.
            if (number := self._unsaved.pop(text, None)) is None:
                number = len(self._records)
                self._records.append(text)
            is_open = start and not self._records[start - 1].endswith(("\n", "\r"))
            with self._open("a") as file:
                file.write("\r\n" * bool(is_open) + "".join(self._records[start:]))
            self._seen = None if is_open else self._stamp()
        self.own.append(number)
        return number

    def _stamp(self) -> Any:
        status = os.stat(self.path)
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _refresh(self) -> None:
        """Read the file again if someone else has changed it. A device cannot be read."""
        if not self.path.exists():
            self._records, self._columns = [], []
        if not self.path.is_file() or self._stamp() == self._seen:
            return
        with self._open("r") as file:
            lines = list(file)
        plain = (line.removeprefix("\ufeff") for line in lines)
        reader = csv.reader(plain, delimiter=self.separator)
        self._records, self._columns, done = [], [], 0
        for number, cells in enumerate(reader):
            self._records.append("".join(lines[done : (done := reader.line_num)]))
            if "epoch" in (cells[:1] if self._columns else cells):
                self._header, self._columns = number, cells

    def _widen(self, names: list[str]) -> int:
        """Add columns. Returns how many of the records are in the file."""
        records, count = self._records, len(self._records)
        if not (self._columns and self.path.is_file()):
            if not self._columns and "".join(records).strip():
                warn(
                    f"'{self.path}' has no column 'epoch' under the separator {self.separator!r}, "
                    "so a new table follows its rows; pass its `separator`, or use a new file."
                )
            self._header, self._columns = count, self._columns + names
            records.append(self._line(self._columns))
            return count
        self._columns += names
        own = [i for i in self.own if self._header < i < count]
        for i, cells in [(self._header, names), *((i, [_MISSING] * len(names)) for i in own)]:
            records[i] = records[i].rstrip("\r\n") + self._line(["", *cells])
        with atomic.replacing(self.path) as path, self._open("w", path) as file:
            file.writelines(records)
        return count

    def _line(self, cells: list[str]) -> str:
        csv.writer(text := io.StringIO(), delimiter=self.separator).writerow(cells)
        return text.getvalue()
