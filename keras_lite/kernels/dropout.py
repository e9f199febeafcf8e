"""Random masks from an integer hash, which XLA fuses into the code that uses them."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from keras_lite.kernels import compiler


def keep_mask(key: jax.Array, shape: Sequence[int], keep_prob: float | jax.Array) -> jax.Array:
    """Return booleans that are each true with `keep_prob`, the same on every platform.

    `key` is a raw `uint32[2]`; keys that differ in a single bit give unrelated masks.
    """
    shape = tuple(shape)
    salt = column_salts(key, shape)
    row = jnp.zeros(shape, jnp.uint32)
    for axis, size in enumerate(shape[:-1]):
        row = row * jnp.asarray(size, jnp.uint32) + lax.broadcasted_iota(jnp.uint32, shape, axis)
    bits = _mix(_mix(row ^ salt) + salt)
    # The top 24 bits fit a float32 exactly.
    return (bits >> 8).astype(jnp.int32).astype(jnp.float32) < jnp.float32(keep_prob) * 2**24


def column_salts(key: jax.Array, shape: Sequence[int]) -> jax.Array:
    """Return the `uint32` that `keep_mask` mixes into each column of `shape`'s last axis."""
    key = jnp.asarray(key).astype(jnp.uint32)
    columns = _mix(lax.iota(jnp.uint32, shape[-1]) + 1 if shape else jnp.uint32(1))
    # A CPU keeps the loop, which XLA cannot fuse: reading the key in a fused loop stops its
    # vectorization wherever a pad follows. Elsewhere a loop costs launches.
    unroll = compiler.platform() != "cpu"
    return lax.fori_loop(0, 2, lambda i, x: _mix(x + key[i]), columns ^ key[1], unroll=unroll)


def _mix(word: jax.Array) -> jax.Array:
    """MurmurHash3's finalizer: each bit that goes in flips about half of those that come out."""
    word = (word ^ (word >> 16)) * np.uint32(0x85EBCA6B)
    word = (word ^ (word >> 13)) * np.uint32(0xC2B2AE35)
    return word ^ (word >> 16)
