"""Picking, sorting, searching and counting."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite import tree
from keras_lite.core import checks, logits, shapes
from keras_lite.core.dtypes import result_type
from keras_lite.core.logging import warn
from keras_lite.core.operation import Misfit, op
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.tensors import is_sparse, is_tensor, to_dense, to_sparse, to_tensor
from keras_lite.core.types import Operand, Shape, Tensor, Tensors
from keras_lite.ops import sparse as sparse_arrays

__all__ = [
    "argpartition", "argsort", "bincount", "digitize", "get_item", "histogram", "isin", "nonzero",
    "searchsorted", "select", "sort", "take", "take_along_axis", "unique", "unravel_index", "where",
]  # fmt: skip


def _key(key: Any) -> Any:
    """`key` with its lists as arrays, which is how NumPy reads them; JAX refuses lists."""
    parts = key if isinstance(key, tuple) else (key,)
    return tuple(np.array(part) if isinstance(part, list) else part for part in parts)


def _warn_if_outside(shape: tuple[int | None, ...], parts: list[Any]) -> None:
    """JAX moves an index that is out of range to the nearest end, without a word."""
    parts = [part for part in parts if part is not None]
    if not all(part is ... or type(part) in (int, slice) for part in parts):
        return
    cut = parts.index(...) if ... in parts else len(parts)
    for index, size in [*zip(parts[:cut], shape), *zip(parts[:cut:-1], shape[::-1])]:
        if type(index) is int and size is not None and not -size <= index < size:
            warn(f"The index {index} reads the end of an axis of size {size}; use one inside it.")


def _get_item_spec(x: Any, key: Any) -> Any:
    """How many elements a boolean mask picks depends on its values."""
    parts: list[Any] = []
    for part in _key(key):
        is_mask = isinstance(part, KerasTensor) and part.dtype == "bool"
        parts += _positions_spec(part) if is_mask else [part]
    _warn_if_outside(getattr(x, "shape", ()), parts)
    return shapes.infer(get_item, x, tuple(parts))


@op(spec=_get_item_spec)
def get_item(x: Tensor, key: Operand) -> Tensor:
    """`x[key]`."""
    return logits.moved(lambda x: x[_key(key)], x)


@op(integers=("indices",))
def take(x: Tensor, indices: Tensor, axis: int | None = None) -> Tensor:
    """The slices of `x` at `indices` along `axis`, or the elements of the flattened `x`."""
    return logits.moved(lambda x: jnp.take(x, indices, axis), x)


@op(integers=("indices",))
def take_along_axis(x: Tensor, indices: Tensor, axis: int | None = None) -> Tensor:
    """From each line of `x` along `axis`, the elements at that line's own `indices`."""
    return logits.moved(lambda x: jnp.take_along_axis(x, indices, axis), x)


def _positions_spec(x: KerasTensor) -> tuple[KerasTensor, ...]:
    return tuple(KerasTensor((None,), "int32") for _ in x.shape)


@op(spec=_positions_spec)
def nonzero(x: Tensor) -> tuple[Tensor, ...]:
    """The positions of the nonzero elements, as one vector per axis. It cannot be compiled."""
    return jnp.nonzero(x)


def _where_spec(condition: Any, x1: Any = None, x2: Any = None) -> Any:
    return _positions_spec(condition) if x1 is None and x2 is None else NotImplemented


@op(spec=_where_spec)
def where(condition: Tensor, x1: Tensor = None, x2: Tensor = None) -> Tensor:
    """`x1` where `condition` holds and `x2` elsewhere; with neither, `nonzero(condition)`.

    >>> x = ops.array([-1, 2, -3])
    >>> ops.where(x > 0, x, 0).tolist()
    [0, 2, 0]
    """
    if (x1 is None) != (x2 is None):
        raise Misfit("`where` got only one of `x1` and `x2`; pass both, or neither.")
    return jnp.where(condition, x1, x2)


@op
def select(condlist: Tensors, choicelist: Tensors, default: Tensor = 0) -> Tensor:
    """For each element, the value in `choicelist` of the first condition in `condlist` that holds.

    Where none holds, it is `default`.
    """
    return jnp.select(condlist, choicelist, default)


@op
def sort(x: Tensor, axis: int | None = -1) -> Tensor:
    """`x` in ascending order along `axis`."""
    return jnp.sort(x, axis)


@op
def argsort(x: Tensor, axis: int | None = -1) -> Tensor:
    """The positions that put `x` in ascending order along `axis`; equal values keep theirs."""
    return jnp.argsort(x, axis if x.ndim else None)


@op
def argpartition(x: Tensor, kth: int, axis: int | None = -1) -> Tensor:
    """Positions that put the `kth` least value in its sorted place, with no greater one before.

    It works along `axis`, or on the flattened `x` for `None`.
    """
    return jnp.argpartition(x.ravel(), kth) if axis is None else jnp.argpartition(x, kth, axis)


@op
def searchsorted(sorted_sequence: Tensor, values: Tensor, side: str = "left") -> Tensor:
    """The positions at which `values` belong in the ascending vector `sorted_sequence`.

    With `side="left"` they go before their equals, and with "right" after them.
    """
    return jnp.searchsorted(sorted_sequence, values, side)


@op(sparse=True)
def digitize(x: Tensor, bins: Operand) -> Tensor:
    """The number of the bin that each value falls in, where `bins` holds the sorted edges.

    A sparse `x` stays sparse if 0 is known to fall in bin 0.
    """
    edges = to_dense(to_tensor(bins))
    is_known = not any(isinstance(b, jax.core.Tracer) or is_sparse(b) for b in tree.flatten(bins))
    if is_sparse(x) and is_known and np.digitize(0, bins) == 0:
        return sparse_arrays.map_values(lambda values: jnp.digitize(values, edges), x)
    return jnp.digitize(to_dense(x), edges)


@op
def isin(x1: Tensor, x2: Tensor, assume_unique: bool = False, invert: bool = False) -> Tensor:
    """Whether each element of `x1` occurs anywhere in `x2`, or with `invert` nowhere.

    `assume_unique` promises that neither holds a value twice.
    """
    return jnp.isin(x1, x2, assume_unique, invert)


@op
def unravel_index(indices: Tensor, shape: Shape) -> tuple[Tensor, ...]:
    """The coordinates in `shape` of `indices` into its flattened form, one tensor per axis."""
    return jnp.unravel_index(indices, shape)


def _unique_spec(*args: Any) -> Any:
    x, *options, size, fill_value = args
    if size is not None:
        return NotImplemented
    # Whatever changes with `size` is a count of distinct values.
    probes = [shapes.infer(unique, x, *options, size=n) for n in (1, 2)]
    return tree.map_structure(_in_common, *probes)


def _in_common(a: KerasTensor, b: KerasTensor) -> KerasTensor:
    return KerasTensor([m if m == n else None for m, n in zip(a.shape, b.shape)], a.dtype)


@op(spec=_unique_spec)
def unique(
    x: Tensor,
    sorted: bool = True,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    size: int | None = None,
    fill_value: Any = None,
) -> Any:
    """The distinct values of `x`, followed in a tuple by whatever else is asked for.

    Args:
        sorted: The values always come in order, which `False` allows too.
        return_index: Adds the position at which each value first occurs.
        return_inverse: Adds, for each element of `x`, its position among the distinct values.
        return_counts: Adds how often each value occurs.
        axis: Compares whole slices along this axis, instead of single elements.
        size: Fixes the number of values, which compiled code needs.
        fill_value: Pads the result if there are fewer than `size` values.
    """
    wanted = return_index, return_inverse, return_counts
    return jnp.unique(x, *wanted, axis, equal_nan=False, size=size, fill_value=fill_value)


def _bincount_spec(x: Any, weights: Any = None, minlength: int = 0, sparse: bool = False) -> Any:
    dtype = "int32" if weights is None else result_type(x.dtype, _dtype_of(weights))
    return KerasTensor((*x.shape[:-1], None), dtype, sparse or x.sparse)


def _dtype_of(x: Any) -> Any:
    return x.dtype if hasattr(x, "dtype") else np.asarray(x).dtype


@op(operands=("x",), spec=_bincount_spec, sparse=True)
def bincount(x: Tensor, weights: Tensor = None, minlength: int = 0, sparse: bool = False) -> Tensor:
    """How often each of 0, 1, ... occurs in a vector, or in each row of a matrix.

    With `weights`, each occurrence adds its weight instead of 1. `sparse` makes the result a sparse
    tensor. There are at least `minlength` counts; in compiled code there are exactly that many, so
    it must exceed every value. Of a sparse `x` only the stored values count, and the result is
    sparse too.
    """
    weights, entries = to_dense(weights), x.size
    if is_sparse(x):
        x, sparse = sparse_arrays.merged(x, 0), True
        stored = jnp.zeros(x.shape, "int32").at[tuple(x.indices.T)].set(1, mode="drop")
        weights = stored if weights is None else jnp.where(stored, weights, jnp.zeros_like(weights))
        x, entries = to_dense(x), x.nse
    if not isinstance(x, jax.core.Tracer):
        minlength = max(minlength, int(x.max()) + 1 if x.size else 0)
    elif not minlength:
        raise ValueError("`bincount` cannot size its result in compiled code; pass `minlength`.")
    checks.require_indices(x, minlength, f"`bincount` got {{value}}; use 0 to {minlength - 1}.")

    def count(row: Tensor, weights: Tensor) -> Tensor:
        return jnp.bincount(row, weights, length=minlength)

    counts = (jax.vmap(count) if x.ndim == 2 else count)(x, weights)
    return to_sparse(counts, entries) if sparse else counts


@op
def histogram(x: Tensor, bins: int = 10, range: Any = None) -> tuple[Tensor, Tensor]:
    """The counts of values in `bins` equal bins over `range`, and the bins' edges."""
    is_plain = isinstance(range, (list, tuple)) and not any(map(is_tensor, range))
    if is_plain and (len(range) != 2 or range[0] > range[1]):
        raise ValueError(f"`range` is {range}; pass `(lowest, highest)`.")
    return jnp.histogram(x, bins, range)
