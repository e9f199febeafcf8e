"""Turns a mask of any pattern into padding at the end of each row."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array


class Compaction(NamedTuple):
    """Moves each row's valid steps to its front, in order, and back again."""

    mask: Array  # (batch, time)

    @property
    def lengths(self) -> Array:
        """An empty row counts as one step of zeros, since a length of 0 crashes cuDNN."""
        return jnp.maximum(self.mask.sum(axis=1, dtype="int32"), 1)

    def pack(self, x: Array) -> Array:
        """Return (batch, time, ...) with the valid steps first and zeros after them."""
        return _take(self._valid(x), self._order())

    def unpack(self, x: Array) -> Array:
        """Undo `pack`, whatever `x` holds past the lengths."""
        return self._valid(_take(x, jnp.argsort(self._order(), axis=1)))

    def last(self, x: Array) -> Array:
        """Return each row's last valid step out of a packed `x`."""
        return _take(x, self.lengths[:, None] - 1)[:, 0]

    def _order(self) -> Array:
        return jnp.argsort(~self.mask, axis=1, stable=True)

    def _valid(self, x: Array) -> Array:
        # A select, not a product: cuDNN may leave anything, NaN included, in the padding.
        return jnp.where(self.mask.reshape(self.mask.shape + (1,) * (x.ndim - 2)), x, 0)


def _take(x: Array, order: Array) -> Array:
    rows = jnp.arange(len(x))[:, None]
    return x.at[rows, order].get(unique_indices=True, mode="promise_in_bounds")
