"""How ops treat JAX's sparse (BCOO) arrays. Each helper passes dense operands straight through."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.core.tensors import is_sparse, to_dense, to_sparse
from keras_lite.core.types import Axis, Tensor

_Function = Callable[..., Tensor]


def library() -> Any:
    """JAX's sparse module, which is experimental and slow to import."""
    from jax.experimental import sparse

    return sparse


def merged(x: Tensor, dense_axes: int | None = None) -> Tensor:
    """`x` with one entry per position and no batch axes, so that its values stand alone.

    An entry may be a whole slice. It then spans at most `dense_axes`, if that is given.
    """
    dense_axes = x.n_dense if dense_axes is None else dense_axes
    if batch := x.shape[: x.n_batch]:
        # A batch axis stored with size 1 stands for all its rows, which `update_layout` overlooks.
        parts = (jnp.broadcast_to(a, batch + a.shape[x.n_batch :]) for a in (x.data, x.indices))
        x = library().BCOO(tuple(parts), shape=x.shape, unique_indices=x.unique_indices)
    if x.n_batch or x.n_dense != dense_axes:
        x = x.update_layout(n_batch=0, n_dense=dense_axes)
    # Stored zeros stay, because `union` needs two arrays with the same indices to merge alike.
    return x if x.unique_indices else x.sum_duplicates(nse=x.nse, remove_zeros=False)


def _with_values(x: Tensor, values: Tensor) -> Tensor:
    flags = {"indices_sorted": x.indices_sorted, "unique_indices": x.unique_indices}
    # Spare entries point outside the shape; a NaN there would still reach sums.
    inside = (x.indices < np.array(x.shape[: x.n_sparse], np.int32)).all(-1)
    inside = jnp.expand_dims(inside, range(1, values.ndim))
    values = jnp.where(inside, values, jnp.zeros_like(values))
    return library().BCOO((values, x.indices), shape=x.shape, **flags)


def map_values(function: _Function, x: Tensor) -> Tensor:
    """`function(x)`, for an elementwise function that leaves zeros alone."""
    if not is_sparse(x):
        return function(x)
    x = merged(x)
    return _with_values(x, function(x.data))


def lifted(function: _Function, *operands: Any) -> Tensor:
    """`function(*operands)`, for a function that JAX can run on sparse arrays."""
    return (library().sparsify(function) if any(map(is_sparse, operands)) else function)(*operands)


def union(function: _Function, x1: Tensor, x2: Tensor) -> Tensor:
    """`function(x1, x2)` for one that maps two zeros to zero: sparse if both operands are."""
    if not (is_sparse(x1) and is_sparse(x2) and x1.shape == x2.shape):
        return function(to_dense(x1), to_dense(x2))
    x1, x2 = (merged(x, min(x1.n_dense, x2.n_dense)) for x in (x1, x2))
    indices = jnp.concatenate([x1.indices, x2.indices])
    sides = [
        jnp.concatenate([x1.data, jnp.zeros_like(x2.data, x1.dtype)]),
        jnp.concatenate([jnp.zeros_like(x1.data, x2.dtype), x2.data]),
    ]
    x1, x2 = (merged(library().BCOO((side, indices), shape=x1.shape)) for side in sides)
    return _with_values(x1, function(x1.data, x2.data))


def quotient(function: _Function, x1: Tensor, x2: Tensor) -> Tensor:
    """`function(x1, x2)` for one that keeps the zeros of `x1`: sparse if only `x1` is.

    Compiled code cannot add entries, so there a zero that is not stored stays 0 whatever it meets.
    """
    if not is_sparse(x1) or is_sparse(x2) or jnp.broadcast_shapes(x1.shape, x2.shape) != x1.shape:
        return function(to_dense(x1), to_dense(x2))
    gaps = function(jnp.zeros((), x1.dtype), x2)  # NaN for 0 / 0, or for 0 * inf
    if not isinstance(gaps, jax.core.Tracer) and gaps.any():
        return to_sparse(function(to_dense(x1), x2), dense_axes=x1.n_dense)
    x1 = merged(x1)
    partners = jnp.broadcast_to(x2, x1.shape)[tuple(x1.indices.T)] if x2.ndim else x2
    return _with_values(x1, function(x1.data, partners))


def product(function: _Function, x1: Tensor, x2: Tensor) -> Tensor:
    """`function(x1, x2)` for one that commutes and keeps zeros: sparse if either operand is."""
    if is_sparse(x1) and is_sparse(x2):
        return union(function, x1, x2)
    return quotient(function, x2, x1) if is_sparse(x2) else quotient(function, x1, x2)


def total(x: Tensor, axis: Axis, keepdims: bool) -> Tensor:
    """The sum of a sparse array, as another."""
    axes = tuple(range(x.ndim) if axis is None else (a % x.ndim for a in np.ravel(axis).tolist()))
    if keepdims and x.n_dense:  # JAX cannot reshape an array that has only dense axes left
        x = x.update_layout(n_dense=0)
    result = library().bcoo_reduce_sum(x, axes=axes)
    if keepdims:
        result = result.reshape([1 if a in axes else n for a, n in enumerate(x.shape)])
    return result
