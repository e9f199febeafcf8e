"""Causal attention over the keys and values that earlier decoding runs have kept."""

from __future__ import annotations

import jax.numpy as jnp

from keras_lite.core.types import Tensor
from keras_lite.kernels.attention.dense import Operands, dense
from keras_lite.layers.decoding import Decoding

#: Keys and values as (batch, heads, capacity, depth), and which of them are masked out.
Memory = tuple[Tensor, Tensor, Tensor]


def remember(run: Decoding, key: Tensor, value: Tensor, mask: Tensor | None) -> Memory:
    """Add the new positions to the calling layer's cache."""
    batch, length, heads, _ = key.shape
    keys, values, valid = run.recall() or (
        *(jnp.zeros((batch, heads, run.capacity, x.shape[-1]), x.dtype) for x in (key, value)),
        None if mask is None else jnp.zeros((batch, run.capacity), bool),
    )
    # Padding is written too. Causality hides it until real positions take its place.
    rows, columns = jnp.arange(batch)[:, None], run.positions(length)
    memory = (
        keys.at[rows, :, columns].set(key, mode="drop"),
        values.at[rows, :, columns].set(value, mode="drop"),
        None if mask is None else valid.at[rows, columns].set(mask, mode="drop"),
    )
    run.keep(memory)
    return memory


def attend_to_memory(run: Decoding, query: Tensor, memory: Memory, window: int | None) -> Tensor:
    """Each head's output for the new queries, as (batch, positions, heads, depth)."""
    keys, values, valid = memory
    age = run.positions(query.shape[1])[:, None, :, None] - jnp.arange(run.capacity)
    allowed = (age >= 0) & (age < (window or run.capacity))
    if valid is not None:
        allowed &= valid[:, None, None]
    scaled = jnp.swapaxes(query, 1, 2) * query.shape[-1] ** -0.5
    output, _ = dense(Operands(scaled, keys, values, None), allowed, None, 0.0, None)
    return jnp.swapaxes(output, 1, 2).astype(query.dtype)
