"""Scopes and the logger of the top level."""

from __future__ import annotations

import logging
import re
import time
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from keras_lite.compat.arrays import NeedsValues, as_tensor, is_compiling
from keras_lite.compat.tensorflow import config
from keras_lite.compat.tensorflow._op import defined
from keras_lite.core import naming
from keras_lite.utils import scopes


def device(device_name: Any) -> AbstractContextManager[Any]:
    """In a `with` block, compute on a device such as "/GPU:0", or without it on the usual one."""
    name = str(getattr(device_name, "name", device_name or ""))
    if not name:
        return nullcontext()
    if (parts := re.search(r"(?i)\b(cpu|gpu|tpu)(?::(\d+))?$", name)) is None:
        raise ValueError(f"`device_name` is {device_name!r}; use a name like '/GPU:0' or '/CPU:0'.")
    kind, index = parts[1].upper(), int(parts[2] or 0)
    if index >= len(config.list_logical_devices(kind)) and config.get_soft_device_placement():
        return nullcontext()
    return scopes.device(f"{kind}:{index}")


def name_scope(name: str) -> Any:
    """In a `with` block, new Variables get paths under `name`."""
    return naming.name_scope(name.strip("/").replace("/", "_"))


def control_dependencies(control_inputs: Any) -> AbstractContextManager[None]:
    """Updates and checks always take effect in the order of the code, so nothing is left to do."""
    return nullcontext()


def get_logger() -> logging.Logger:
    """Python's logger named "tensorflow"."""
    return logging.getLogger("tensorflow")


def timestamp() -> Any:
    """The seconds since 1970."""
    if is_compiling():
        raise NeedsValues("Compiled code would keep the time of its trace; take it outside.")
    return as_tensor(np.float64(time.time()))


__all__ = defined(globals())
