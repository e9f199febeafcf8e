"""Data that is already on an accelerator, and is cut into batches there."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.core import settings
from keras_lite.kernels import compiler


def is_resident(column: Any) -> bool:
    """Whether `column` lies where steps run. On a CPU, a NumPy view is free and reads faster."""
    if not isinstance(column, jax.Array) or compiler.platform() == "cpu":
        return False
    if (sharding := settings.batch_sharding()) is None:
        return column.devices() == jnp.empty(0).devices()
    # Several processes join their batches on the host.
    return sharding.is_fully_addressable and column.devices() <= sharding.device_set


def take(column: Any, rows: slice | np.ndarray) -> Any:
    """Return `column[rows]`, for any kind of column."""
    if not isinstance(column, jax.Array):
        return column[rows]
    if isinstance(rows, slice):
        start, stop, _ = rows.indices(len(column))
        if stop - start == len(column):
            return column
        rows = np.arange(start, stop)
    return _gather(column, rows)


@jax.jit
def _gather(column: jax.Array, rows: jax.Array) -> jax.Array:
    """One program for all batches of a size, where plain indexing would dispatch several."""
    return column[rows]
