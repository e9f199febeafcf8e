"""Callbacks that send each epoch's results to a file or a server."""

from __future__ import annotations

import json
import os
from typing import Any

import numpy as np

from keras_lite.callbacks.callback import Callback, Logs
from keras_lite.callbacks.csv_file import CSVFile
from keras_lite.core.logging import warn

_TIMEOUT_SECONDS = 10


def _plain(value: Any) -> Any:
    return np.asarray(value).tolist() if hasattr(value, "__array__") else value


def _cell(value: Any) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    value = _plain(value)
    text = str(value)
    is_formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula and not isinstance(value, (int, float)) else text


class CSVLogger(Callback):
    """Writes a row of results to a CSV file after each epoch.

    A result that first appears later gets a new column, and missing values are "NA". Several runs
    may append to one file: each leaves the others' rows as they are.

    Args:
        filename: The path of the file.
        separator: The single character between two cells.
        append: Whether to keep the rows that are already in the file.
    """

    _resume_attributes = ("_row_count", "_own_rows")

    def __init__(
        self, filename: str | os.PathLike[str], separator: str = ",", append: bool = False
    ) -> None:
        if len(separator) != 1:
            raise ValueError(f"`separator` is {separator!r}; use a single character.")
        self.filename, self.sep, self.append = os.fspath(filename), separator, append

    def on_train_begin(self, logs: Logs = None) -> None:
        # The old rows stay for now: BackupAndRestore may yet say that some are this run's.
        self._log: CSVFile | None = None
        self._own_rows: list[int] = []
        self._row_count = 0
        if self._is_chief:
            CSVFile(self.filename, self.sep).check(self.append)

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        if self._is_chief and self._log is None:
            self._log = CSVFile(self.filename, self.sep)
            if self._row_count:
                self._log.resume(self._row_count, self._own_rows)
            elif not self.append:
                self._log.clear()

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self.on_epoch_begin(epoch)
        if self._log is not None:
            cells = {_cell(name): _cell(x) for name, x in sorted((logs or {}).items())}
            self._row_count = self._log.add({"epoch": str(epoch), **cells})
            self._own_rows = self._log.own


class RemoteMonitor(Callback):
    """Posts each epoch's number and results to a server, as JSON.

    A failed post gives a warning, and training goes on.

    Args:
        root: The server's address, which starts with `http://` or `https://`.
        path: What follows `root` in the URL.
        field: The name of the form field that holds the JSON.
        headers: A dict of further HTTP headers. They are not passed on after a redirect.
        send_as_json: Whether the JSON is the whole body of the request, in place of a form.
    """

    def __init__(
        self,
        root: str = "http://localhost:9000",
        path: str = "/publish/epoch/end/",
        field: str = "data",
        headers: dict[str, str] | None = None,
        send_as_json: bool = False,
    ) -> None:
        if not root.lower().startswith(("http://", "https://")):
            raise ValueError(f"`root` is {root!r}; start it with 'http://' or 'https://'.")
        self.root, self.path, self.field = root, path, field
        self.headers, self.send_as_json = headers, send_as_json

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        # These take a while to import, and few programs need them.
        from http.client import HTTPException
        from urllib import parse, request

        if not self._is_chief:
            return
        body = json.dumps({"epoch": epoch, **(logs or {})}, default=_plain)
        kind = "application/json"
        if not self.send_as_json:
            body, kind = parse.urlencode({self.field: body}), "application/x-www-form-urlencoded"
        post = request.Request(self.root + self.path, body.encode())
        for name, value in {"Content-Type": kind, **(self.headers or {})}.items():
            post.add_unredirected_header(name, value)  # a token is for this server alone
        try:
            request.urlopen(post, timeout=_TIMEOUT_SECONDS).close()
        except (OSError, HTTPException) as error:
            warn(f"RemoteMonitor could not post to {post.full_url} ({error}); check the server.")
