"""MurmurHash3 of 64-bit ids, in the 32-bit arithmetic that JAX has by default."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.core.arguments import in_range
from keras_lite.core.operation import op
from keras_lite.core.types import Operand, Tensor

__all__ = ["murmurhash3"]


class _Wide(NamedTuple):
    """Unsigned 64-bit numbers as two uint32 tensors. Arithmetic wraps around."""

    low: Tensor
    high: Tensor

    def plus(self, other: _Wide) -> _Wide:
        low = self.low + other.low
        return _Wide(low, self.high + other.high + (low < self.low))

    def times(self, constant: int) -> _Wide:
        low, high = np.uint32(constant & 0xFFFFFFFF), np.uint32(constant >> 32)
        # The upper word of `self.low * low`, from 16-bit halves whose products cannot overflow.
        a, b, c, d = self.low >> 16, self.low & 0xFFFF, low >> 16, low & 0xFFFF
        middle = a * d + (b * d >> 16)
        carry = a * c + (middle >> 16) + ((b * c + (middle & 0xFFFF)) >> 16)
        return _Wide(self.low * low, carry + self.low * high + self.high * low)

    def rotated_by_31(self) -> _Wide:
        return _Wide(self.low << 31 | self.high >> 1, self.high << 31 | self.low >> 1)

    def folded(self) -> _Wide:
        """`v ^ (v >> 33)`."""
        return _Wide(self.low ^ (self.high >> 1), self.high)

    def mixed(self) -> _Wide:
        return self.folded().times(0xFF51AFD7ED558CCD).folded().times(0xC4CEB9FE1A85EC53).folded()


def words(ids: Any) -> _Wide:
    """The lower and the upper 32 bits of integers; negative ones are in two's complement."""
    if not hasattr(ids, "dtype"):  # NumPy would turn a mix of small and huge integers into floats
        values = np.array(ids, object)
        is_whole = all(isinstance(n, int | np.integer) for n in values.flat)
        wrapped = [int(n) % 2**64 for n in values.flat] if is_whole else None
        ids = np.array(wrapped, np.uint64).reshape(values.shape) if is_whole else np.array(ids)
    if not isinstance(ids, jax.Array):
        ids = np.asarray(ids)
    if ids.dtype.kind not in "iu":
        raise ValueError(f"Ids of dtype {ids.dtype} cannot be hashed; give them an integer dtype.")
    if ids.dtype.itemsize == 8:
        high = ids >> 32
    else:
        high = -(ids < 0).astype(np.int32)
    return _Wide(*(jnp.asarray(word.astype(np.uint32)) for word in (ids, high)))


@jax.jit
def _digest(key: _Wide, seed: Tensor) -> Tensor:
    key = key.times(0x87C37B91114253D5).rotated_by_31().times(0x4CF5AD432745937F)
    start = seed ^ 8  # the length in bytes
    a, b = _Wide(key.low ^ start, key.high), _Wide(start, np.uint32(0))
    a = a.plus(b)
    a, b = a.mixed(), a.plus(b).mixed()
    a = a.plus(b)
    return jnp.stack([*a, *a.plus(b)], axis=-1)


@op
def murmurhash3(ids: Operand, seed: int = 0, high: Operand = None) -> Tensor:
    """Four uint32 keys, on a new last axis, for each 64-bit id: MurmurHash3_x64_128 of its bytes.

    NumPy arrays and Python integers keep all 64 bits. A JAX array has only 32, so compiled code
    passes wider ids as two tensors: the lower words in `ids` and the upper ones in `high`.

    Each `seed` from 0 to `2 ** 32 - 1` gives other keys.
    """
    key = words(ids)
    if high is not None:
        key = _Wide(*jnp.broadcast_arrays(key.low, words(high).low))
    return _digest(key, np.uint32(in_range("seed", seed, 0, 2**32 - 1)))
