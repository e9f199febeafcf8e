"""The product of a batch of vectors with a matrix, and an embedding's rows."""

import math

import jax
import jax.numpy as jnp

from keras_lite.kernels import choice
from keras_lite.kernels.native import fusion, origins
from keras_lite.kernels.native.dense import Dense
from keras_lite.kernels.native.lookup import Lookup
from keras_lite.kernels.native.product import affine, clamp


def dense(x: jax.Array, kernel: jax.Array, transposed: bool = False) -> jax.Array:
    """Multiply the last axis of `x` by a matrix, or by its transpose without copying it."""
    x = jnp.asarray(x)
    chosen = choice.dense(x, kernel, transposed)
    if chosen == choice.NATIVE:
        args = x, kernel, None, None
        return Dense(transposed=True)(*args) if transposed else origins.noted(Dense(), *args)
    if chosen == choice.REWRITTEN:
        # With several batch axes, XLA's CPU gradient copies both operands to transpose them.
        return Dense(transposed).linear(x, kernel)
    return jnp.matmul(x, kernel.T if transposed else kernel)


def finish(y: jax.Array, bias: jax.Array | None, relu: bool) -> jax.Array:
    """Add a bias to a product or a convolution that nothing else reads, and apply a relu if asked.

    Where a native kernel made `y`, it does both before its sums leave the registers.
    """
    if bias is None and not relu:
        return y
    cap = math.inf if relu else 0
    fused = fusion.biased(y, bias, cap)
    return clamp(affine(y, None, bias), cap) if fused is None else fused


def lookup(table: jax.Array, ids: jax.Array) -> jax.Array:
    """The row of `table` for each int32 id, or NaN if it has no such row."""
    kernel = Lookup()
    return (kernel if choice.lookup(table, ids) == choice.NATIVE else kernel.plain)(table, ids)
