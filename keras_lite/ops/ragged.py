"""Packed sequences: the rows of all sequences end to end, with a vector of their lengths.

With a matrix of lengths, `x` has a batch axis too and each item of the batch is one pack. Its
lengths may then end in zeros and leave its last rows unused, so that all packs fit one array.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite import tree
from keras_lite.core import checks, registry
from keras_lite.core.arguments import int_tuple, positive_int
from keras_lite.core.operation import op
from keras_lite.core.types import Operand, Tensor
from keras_lite.ops.nn.arguments import floating, widened

__all__ = ["pad", "reduce_max", "reduce_mean", "reduce_sum", "seq2col", "unpad"]


def _per_pack(function: Callable[..., Any], x: Tensor, lengths: Tensor) -> Any:
    """`function(rows, owners, lengths)` of each pack; `owners` numbers each row's sequence."""
    if not jnp.issubdtype(lengths.dtype, jnp.integer) and lengths.size:
        raise ValueError(f"`lengths` has dtype {lengths.dtype}; give it an integer dtype.")
    batch = lengths.shape[:-1]
    if lengths.ndim not in (1, 2) or x.ndim < lengths.ndim or x.shape[: len(batch)] != batch:
        raise ValueError(
            f"Lengths of shape {lengths.shape} do not fit data of shape {x.shape}; pass "
            "(rows, ...) with (sequences,), or (batch, rows, ...) with (batch, sequences)."
        )
    lengths, rows = lengths.astype(jnp.int32), x.shape[len(batch)]
    checks.require(lengths >= 0, lengths, "`lengths` holds {value}; no length may be negative.")
    total = lengths.sum(-1)
    checks.require(
        total <= rows if batch else total == rows,
        total,
        f"`lengths` adds up to {{value}}, but there are {rows} rows; make the two agree.",
    )

    def one(x: Tensor, lengths: Tensor) -> Any:
        # Unused rows get the number after the last sequence's, which segment reductions drop.
        ends = jnp.zeros(rows, jnp.int32).at[lengths.cumsum()].add(1, mode="drop")
        return function(x, ends.cumsum(), lengths)

    return (jax.vmap(one) if batch else one)(x, lengths)


def _as_column(vector: Tensor, x: Tensor) -> Tensor:
    return vector.reshape(vector.shape + (1,) * (x.ndim - 1))


def _sums(x: Tensor, owners: Tensor, lengths: Tensor) -> Tensor:
    return jax.ops.segment_sum(x, owners, lengths.shape[0], indices_are_sorted=True)


@op
def reduce_sum(x: Tensor, lengths: Tensor) -> Tensor:
    """The sum of each sequence's rows; zeros for an empty one.

    `x` holds the rows of all sequences end to end, and `lengths` says how many each one has.

    >>> ops.ragged.reduce_sum(ops.array([1, 2, 3, 4]), ops.array([3, 0, 1])).tolist()
    [6, 0, 4]
    """
    if jnp.issubdtype(x.dtype, jnp.inexact):
        return _per_pack(_sums, widened(x), lengths).astype(x.dtype)
    return _per_pack(_sums, x.astype(jax.eval_shape(jnp.sum, x).dtype), lengths)


@op
def reduce_mean(x: Tensor, lengths: Tensor) -> Tensor:
    """The mean of each sequence's rows, with `lengths` as in `reduce_sum`; zeros if it is empty."""

    def means(x: Tensor, owners: Tensor, lengths: Tensor) -> Tensor:
        return _sums(x, owners, lengths) / _as_column(jnp.maximum(lengths, 1), x)

    return _per_pack(means, widened(x), lengths).astype(floating(x).dtype)


@op
def reduce_max(
    x: Tensor, lengths: Tensor, fill_value: float | None = None, return_indices: bool = False
) -> Any:
    """The maximum of each sequence's rows. The first of equals takes the whole gradient.

    `lengths` is as in `reduce_sum`. An empty sequence is an error, unless `fill_value` stands in
    for its maximum. `return_indices` adds where in its own sequence each maximum lies, or -1.
    """

    def maxima(x: Tensor, owners: Tensor, lengths: Tensor) -> Any:
        options = {"num_segments": lengths.shape[0], "indices_are_sorted": True}
        plain, rows = jax.lax.stop_gradient(x), x.shape[0]
        best = jax.ops.segment_max(plain, owners, **options)
        is_best = (plain == jnp.take(best, owners, 0, mode="fill")) | jnp.isnan(plain)
        places = jnp.where(is_best, _as_column(jnp.arange(rows), x), rows)
        first = jnp.minimum(jax.ops.segment_min(places, owners, **options), rows)
        filler = jnp.full((1, *x.shape[1:]), fill_value or 0, x.dtype)
        values = jnp.take_along_axis(jnp.concatenate([x, filler]), first, 0)
        starts = _as_column(lengths.cumsum() - lengths, x)
        return values, jnp.where(first < rows, first - starts, -1)

    values, indices = _per_pack(maxima, x, lengths)
    if fill_value is None:
        message = "A sequence of length {value} has no maximum; pass `fill_value` to allow it."
        checks.require(lengths > 0, lengths, message)
    return (values, indices) if return_indices else values


@op
def seq2col(x: Tensor, window: int, lengths: Tensor = None) -> Tensor:
    """Each row joined with the `window` rows before and after it; zeros outside its sequence.

    Rows of `n` numbers become rows of `(2 * window + 1) * n`. Without `lengths`, a matrix is one
    sequence, and so is each item of a batch of matrices.
    """
    (window,) = int_tuple("window", window, 1, minimum=0)
    if x.ndim not in ((2, 3) if lengths is None else (lengths.ndim + 1,)):
        raise ValueError(
            f"`seq2col` got data of shape {x.shape}; pass (rows, features), or (batch, rows, "
            "features) with lengths of shape (batch, sequences) or with none."
        )

    def shifts(x: Tensor, fill: int) -> list[Tensor]:
        widths = [(0, 0)] * (x.ndim - 2) + [(window, window), (0, 0)]
        padded = jnp.pad(x, widths, constant_values=fill)
        cut = functools.partial(jax.lax.slice_in_dim, padded, axis=x.ndim - 2)
        return [cut(start, start + x.shape[-2]) for start in range(2 * window + 1)]

    def columns(x: Tensor, owners: Tensor, lengths: Tensor) -> Tensor:
        owners = owners[:, None]
        own = jnp.where(owners < lengths.shape[0], owners, -2)
        pairs = zip(shifts(x, 0), shifts(owners, -1))
        return jnp.concatenate([jnp.where(o == own, y, jnp.zeros_like(y)) for y, o in pairs], -1)

    return jnp.concatenate(shifts(x, 0), -1) if lengths is None else _per_pack(columns, x, lengths)


def _library(values: Any) -> Any:
    """NumPy for real values, since JAX would compile anew for every length."""
    is_traced = any(isinstance(x, jax.core.Tracer) for x in tree.flatten(values))
    return jnp if is_traced else np


@op
def pad(sequences: Operand, round_to: int = 1) -> Tensor:
    """A list of `sequences` as one tensor, filled with zeros to a multiple of `round_to` rows."""
    round_to, library = positive_int("round_to", round_to), _library(sequences)
    arrays = [library.asarray(x) for x in sequences]
    # An empty Python list has no dtype and no row shape of its own.
    typed = [x for x, given in zip(arrays, sequences) if x.size or hasattr(given, "dtype")]
    kinds = {(jax.dtypes.canonicalize_dtype(x.dtype), x.shape[1:]) for x in typed or arrays}
    if len(kinds) != 1 or any(x.ndim == 0 for x in arrays):
        found = sorted({f"{x.dtype}{list(x.shape)}" for x in arrays})[:4]
        raise ValueError(f"`pad` got {found}; pass sequences that differ only in their length.")
    dtype, row = kinds.pop()
    longest = functools.reduce(jax.core.max_dim, [x.shape[0] for x in arrays])
    size = (longest + round_to - 1) // round_to * round_to

    def filled(x: Tensor) -> Tensor:
        zeros = library.zeros((size - x.shape[0], *row), dtype)
        return library.concatenate([x.reshape(x.shape[0], *row).astype(dtype), zeros])

    return jnp.asarray(library.stack([filled(x) for x in arrays]))


@op
def unpad(padded: Tensor, lengths: Any) -> list[Tensor]:
    """The inverse of `pad`: a list of the sequences in `padded`, each cut to its length.

    `lengths` set the results' shapes, so they must be plain numbers.
    """
    if _library(lengths) is jnp:
        raise ValueError("`unpad` got traced `lengths`; pass a list of integers, or use a mask.")
    sizes = np.asarray(lengths)
    if padded.ndim < 2 or sizes.shape != padded.shape[:1] or sizes.dtype.kind not in "iu":
        raise ValueError(
            f"Lengths {lengths} do not fit shape {padded.shape}; pass one integer per sequence."
        )
    if sizes.min() < 0 or sizes.max() > padded.shape[1]:
        raise ValueError(f"Lengths {lengths} do not fit; use 0 to {padded.shape[1]} for each.")
    padded = _library(padded).asarray(padded)
    return [jnp.asarray(padded[i, :n]) for i, n in enumerate(sizes.tolist())]


registry.publish(__name__, "keras_lite.ops.ragged")
