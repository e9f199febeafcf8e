"""Two small scopes of Keras's top level."""

from __future__ import annotations

import re
from contextlib import AbstractContextManager
from typing import Any

import jax


def device(device_name: Any) -> AbstractContextManager[Any]:
    """In a `with` block, create arrays and weights on `device_name`, such as "cpu" or "gpu:1"."""
    if isinstance(device_name, jax.Device):
        return jax.default_device(device_name)
    parts = re.fullmatch(r"/?([a-z]+)(?::(\d+))?", str(device_name).lower())
    if parts is None:
        raise ValueError(f"`device_name` is {device_name!r}; use a name like 'gpu:0', or a Device.")
    try:
        return jax.default_device(jax.devices(parts[1])[int(parts[2] or 0)])
    except (RuntimeError, IndexError) as error:
        present = ", ".join(f"'{d.platform}:{i}'" for i, d in enumerate(jax.devices()))
        raise ValueError(f"There is no device '{device_name}'; use one of {present}.") from error


class SymbolicScope:
    """Marks a `with` block as run only for its shapes.

    As in Keras, results are the same inside it. Our layers find their shapes without it.
    """

    def __enter__(self) -> SymbolicScope:
        return self

    def __exit__(self, *error: object) -> None:
        return None
