"""`tf.compat`: text helpers, and the lines of TensorFlow 1 that programs of 2 still start with."""

import logging
from typing import Any

from keras_lite import backend
from keras_lite.compat.tensorflow._op import Namespace
from keras_lite.compat.tensorflow._session import get_logger


def as_bytes(bytes_or_text: Any, encoding: str = "utf-8") -> bytes:
    """Text as bytes; bytes as they are."""
    return (
        bytes_or_text.encode(encoding) if isinstance(bytes_or_text, str) else bytes(bytes_or_text)
    )


def as_text(bytes_or_text: Any, encoding: str = "utf-8") -> str:
    """Bytes as text; text as it is."""
    return as_bytes(bytes_or_text, encoding).decode(encoding)


as_str = as_text
v1 = Namespace(
    "compat.v1",
    logging=Namespace(
        "compat.v1.logging",
        set_verbosity=lambda v: get_logger().setLevel(v),
        **{level: getattr(logging, level) for level in ("DEBUG", "INFO", "WARN", "ERROR", "FATAL")},
    ),
    reset_default_graph=backend.clear_session,
)
__all__ = ["as_bytes", "as_str", "as_text", "v1"]
