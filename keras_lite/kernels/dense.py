"""The product of a batch of vectors with a matrix, and an embedding's rows."""

import dataclasses

import jax
import jax.numpy as jnp

from keras_lite.kernels import choice
from keras_lite.kernels.native import origins
from keras_lite.kernels.native.dense import Dense, Product, finished
from keras_lite.kernels.native.lookup import Lookup


def dense(x: jax.Array, kernel: jax.Array, transposed: bool = False) -> jax.Array:
    """Multiply the last axis of `x` by a matrix, or by its transpose without copying it."""
    x = jnp.asarray(x)
    chosen = choice.dense(x, kernel, transposed)
    if chosen == choice.NATIVE:
        return origins.noted(Dense(transposed), x, kernel, None)
    if chosen == choice.REWRITTEN:
        # With several batch axes, XLA's CPU gradient copies both operands to transpose them.
        return Dense(transposed).plain(x, kernel, None)
    return jnp.matmul(x, kernel.T if transposed else kernel)


def finish(y: jax.Array, bias: jax.Array | None, relu: bool) -> jax.Array:
    """Add a bias to a product or a convolution that nothing else reads, and apply a relu if asked.

    Where a native kernel made `y`, it does both before its sums leave the registers.
    """
    origin = origins.find(y, origins.Made)
    if (
        origin is None
        or not isinstance(origin.kernel, Product)
        or (bias is None and not relu)
        or (bias is not None and (bias.shape, bias.dtype) != (y.shape[-1:], y.dtype))
    ):
        return finished(y, bias, relu)
    return dataclasses.replace(origin.kernel, relu=relu)(*origin.args[:2], bias)


def lookup(table: jax.Array, ids: jax.Array) -> jax.Array:
    """The row of `table` for each int32 id, or NaN if it has no such row."""
    kernel = Lookup()
    return (kernel if choice.lookup(table, ids) == choice.NATIVE else kernel.plain)(table, ids)
