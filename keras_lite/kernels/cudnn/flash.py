"""cuDNN's flash attention."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from keras_lite.kernels.attention.masks import Masks
from keras_lite.kernels.cudnn.compaction import Compaction


def takes_lengths(query: Any, key: Any, masks: Masks, bias: Any) -> bool:
    """Whether the call can be told to cuDNN without an array of all pairs."""
    if bias is not None or masks.pairs is not None or masks.offset is not None:
        return False
    if masks.window is not None:
        return masks.causal and masks.keys is None and query.shape[1] <= key.shape[1]
    # Moving keys changes their positions. Causality survives if the queries move with them.
    return masks.keys is None or not masks.causal or masks.queries is masks.keys


def flash(arrays: Any, masks: Masks, scale: float, lengths: bool) -> Array:
    """Attend with the query, key, value and bias. A row with no keys is finite but arbitrary.

    `lengths` may be set if `takes_lengths` holds.
    """
    query, key, value, bias = arrays
    queries, (batch, keys) = query.shape[1], key.shape[:2]

    def cudnn(*heads: Array, **options: Any) -> Array:
        return _cudnn(*(_even(x, 1) for x in heads), scale=scale, **options)[:, :queries]

    if not lengths:
        allowed = masks.allowed(jnp.arange(queries), jnp.arange(keys))
        allowed = _pairs(jnp.ones((1, 1, 1, 1), bool) if allowed is None else allowed, query, key)
        allowed |= ~allowed.any(axis=-1, keepdims=True)
        if bias is None:
            return cudnn(query, key, value, mask=allowed)
        bias, top = _narrowed(_pairs(bias, query, key), allowed, query.dtype)
        # As in the portable kernel: in float32, a bias of -1e9 on all keys drowns the scores, so
        # they weigh alike, and minus infinity leaves none.
        top = jnp.swapaxes(top, 1, 2)[:, :queries]
        output = cudnn(jnp.where(top < -1e8, 0, query), key, value, bias=bias)
        return jnp.where(top == -jnp.inf, 0, output)
    if masks.keys is not None:
        steps = Compaction(jnp.broadcast_to(masks.keys, (batch, keys)))
        heads = steps.pack(query) if masks.causal else query, steps.pack(key), steps.pack(value)
        output = cudnn(*heads, is_causal=masks.causal, key_value_seq_lengths=steps.lengths)
        return steps.unpack(output) if masks.causal else output
    if masks.window is not None:
        return cudnn(query, key, value, is_causal=True, local_window_size=(masks.window - 1, 0))
    sizes = jnp.full(batch, keys, "int32") if keys % 2 else None
    return cudnn(query, key, value, is_causal=masks.causal, key_value_seq_lengths=sizes)


def _narrowed(bias: Array, allowed: Array, dtype: Any) -> tuple[Array, Array]:
    """Join `bias` and `allowed` into a finite array of `dtype`. Also return each row's maximum.

    That is taken off first, as softmax ignores it, so a large bias loses no precision.
    """
    bias = jnp.where(allowed, bias.astype("float32"), -jnp.inf)
    top = jax.lax.stop_gradient(bias).max(axis=-1, keepdims=True)
    # What JAX itself masks with. cuDNN miscalculates with larger numbers.
    floor = -(2.0**15) if dtype == jnp.float16 else -(2.0**41)
    return jnp.maximum(bias - jnp.nan_to_num(top), floor).astype(dtype), top


def _pairs(array: Array, query: Array, key: Array) -> Array:
    """cuDNN broadcasts over the batch and the heads only."""
    return _even(jnp.broadcast_to(array, (*array.shape[:2], query.shape[1], key.shape[1])), 2, 3)


def _even(array: Array, *axes: int) -> Array:
    """JAX trains with cuDNN on even lengths only."""
    return jnp.pad(array, [(0, n % 2 * (i in axes)) for i, n in enumerate(array.shape)])


def _cudnn(*arrays: Any, **options: Any) -> Array:
    return jax.nn.dot_product_attention(*arrays, **options, implementation="cudnn")
