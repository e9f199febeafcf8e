"""Messages and warnings for the user."""

from __future__ import annotations

import os
import sys
import warnings

from keras_lite.core import settings

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


def message(text: str, end: str = "\n") -> None:
    """Print `text`, or send it to absl's log when interactive logging is off."""
    distribution = settings.values.distribution
    if distribution is not None and not distribution._is_chief():
        return
    if not settings.values.interactive_logging:
        from absl import logging

        logging.info(text)
        return
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    sys.stdout.write((text + end).encode(encoding, "replace").decode(encoding))
    sys.stdout.flush()


def warn(text: str, kind: type[UserWarning] = UserWarning) -> None:
    """Issue a UserWarning that points at the user's own line."""
    level, frame = 1, sys._getframe()
    while frame.f_back and is_library_file(frame.f_code.co_filename):
        level, frame = level + 1, frame.f_back
    warnings.warn(text, kind, stacklevel=level)


def warn_once(owner: object | None, text: str) -> None:
    """`warn`, unless `owner` has said so already, whatever the filters."""
    notes = {} if owner is None else vars(owner)
    if text not in notes.get("_warned", ()):
        warn(text)
        notes["_warned"] = frozenset({text, *notes.get("_warned", ())})


def is_library_file(filename: str) -> bool:
    """Whether `filename` is ours, JAX's or Python's own plumbing, rather than the user's."""
    return (
        filename.startswith(PACKAGE_FOLDER)
        or f"{os.sep}jax{os.sep}_src{os.sep}" in filename
        or f"{os.sep}optree{os.sep}" in filename
        or filename.endswith(f"{os.sep}contextlib.py")
    )
