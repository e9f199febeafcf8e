"""Runs attention on the chosen kernel, and gives every kernel the same edge cases."""

import dataclasses
import functools
from typing import Any

import jax.numpy as jnp
from jax import Array

from keras_lite.kernels import choice
from keras_lite.kernels.attention.blockwise import blockwise
from keras_lite.kernels.attention.dense import Operands, dense
from keras_lite.kernels.attention.masks import Masks
from keras_lite.kernels.attention.splash import splash
from keras_lite.kernels.cudnn.flash import flash, takes_lengths
from keras_lite.kernels.native.attention import Attention
from keras_lite.kernels.opaque import over_batch, transformable


def attend(
    query: Array,
    key: Array,
    value: Array,
    masks: Masks,
    *,
    bias: Array | None = None,
    scale: Any = None,
    soft_cap: float | None = None,
    rate: float = 0.0,
    seed: Any = None,
    return_weights: bool = False,
    empty_is_mean: bool = True,
    flash_attention: bool | None = None,
) -> tuple[Array, Array | None]:
    """Attend over (batch, positions, heads, depth). Return the output and, if asked, the weights.

    `bias` has four axes, and `rate` and `seed` drop attention weights. A query that sees no key
    gives the mean of all values, or zeros unless `empty_is_mean`; its weights are zeros.
    """
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    if not isinstance(scale, (int, float)):  # cuDNN takes a constant.
        query, scale = query * jnp.asarray(scale, query.dtype), 1.0
    kernel = choice.attention(
        query, key, value, masks, bias, soft_cap, rate, return_weights, flash_attention
    )
    arrays, weights = (query, key, value, bias), None
    portable = functools.partial(_portable, scale=scale, soft_cap=soft_cap, rate=rate, seed=seed)
    if kernel in (choice.DENSE, choice.BLOCKWISE):
        output, weights = portable(arrays, masks, return_weights=return_weights)
    elif kernel == choice.NATIVE:
        native = Attention(_like_native, scale, masks.causal, masks.window, rate)
        output = native(query, key, value, masks.keys, masks.pairs, seed if rate else None)
    else:
        lengths = takes_lengths(query, key, masks, bias)

        def vendor(arrays: Any, masks: Masks) -> Array:
            if kernel == choice.FLASH:
                return flash(arrays, masks, scale, lengths)
            return jnp.swapaxes(splash(*_heads_first(arrays, scale)[:3], masks, soft_cap), 1, 2)

        run = transformable(vendor, lambda *inputs: portable(*inputs)[0])
        offset, rows = masks.offset, dataclasses.replace(masks, offset=None)
        output = over_batch(
            lambda own, offset: run(own[0], dataclasses.replace(own[1], offset=offset)),
            (arrays, rows),
            offset,
        )

    attending = masks.attending(query.shape[1], key.shape[1])
    if attending is not None:
        mean = jnp.repeat(value.mean(axis=1, keepdims=True), query.shape[2] // key.shape[2], axis=2)
        output = jnp.where(attending, output, mean if empty_is_mean else 0)
        if weights is not None:
            weights = jnp.where(jnp.swapaxes(attending, 1, 2), weights, 0)
    return output, weights


def _heads_first(arrays: Any, scale: float) -> Operands:
    query, key, value = (jnp.swapaxes(array, 1, 2) for array in arrays[:3])
    return Operands(query * scale, key, value, arrays[3])


def _like_native(arrays: Any, masks: Masks, scale: float, rate: float, seed: Any) -> Array:
    # Asking for the weights keeps out the blockwise kernel, which would drop other ones.
    output = _portable(arrays, masks, scale, None, rate, seed, return_weights=bool(rate))[0]
    attending = masks.attending(arrays[0].shape[1], arrays[1].shape[1])
    return output if attending is None else jnp.where(attending, output, 0)


def _portable(
    arrays: Any,
    masks: Masks,
    scale: float,
    soft_cap: float | None,
    rate: float,
    seed: Any,
    return_weights: bool = False,
) -> tuple[Array, Array | None]:
    operands, weights = _heads_first(arrays, scale), None
    queries, keys, dtype = operands.query.shape[2], operands.key.shape[2], operands.query.dtype
    if not return_weights and (size := choice.tile_size(*arrays[:2])):
        output = blockwise(operands, masks, soft_cap, rate, seed, size)
    else:
        allowed = masks.allowed(jnp.arange(queries), jnp.arange(keys))
        output, weights = dense(operands, allowed, soft_cap, rate, seed)
    weights = weights.astype(dtype) if return_weights and weights is not None else None
    return jnp.swapaxes(output, 1, 2).astype(dtype), weights
