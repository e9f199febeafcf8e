"""Ops that move entries about without computing."""

from __future__ import annotations

import builtins
import itertools
import math
from typing import Any

import jax
import numpy as np

from keras_lite.compat.tensorflow._op import Own, as_dtype, defined, ints, known, op, static, xp
from keras_lite.core import logits
from keras_lite.core.arguments import one_of
from keras_lite.core.context import context
from keras_lite.core.shapes import FixedBatch
from keras_lite.core.types import Tensor, Tensors


@op
def identity(input: Tensor) -> Tensor:
    """A new tensor with the same values."""
    return logits.pass_on(input, xp.copy(input))


@op
def reshape(tensor: Tensor, shape: Any) -> Tensor:
    """The same entries in another shape, in which one size may be -1."""
    sizes = ints(shape)
    if context.probes and tensor.ndim and tensor.shape[0] in context.probes:
        _ask_for_a_batch(tensor.shape, sizes)
    return logits.pass_on(tensor, xp.reshape(tensor, sizes))


def _ask_for_a_batch(given: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    """Programs write their batch size into a shape, though their inputs leave it open."""
    batch, rest = divmod(math.prod(wanted), math.prod(given[1:]) or 1)
    if batch > 0 and not rest and batch % given[0]:
        raise FixedBatch(batch)


@op
def expand_dims(input: Tensor, axis: Any) -> Tensor:
    """`input` with a new axis of size 1."""
    return xp.expand_dims(input, ints(axis))


@op
def squeeze(input: Tensor, axis: Any = None) -> Tensor:
    """`input` without the given axes of size 1, or without all of them."""
    return logits.pass_on(input, xp.squeeze(input, ints(axis) or None))


@op
def transpose(a: Tensor, perm: Any = None, conjugate: bool = False) -> Tensor:
    """`a` with its axes in the order `perm`, by default reversed."""
    return xp.transpose(xp.conj(a) if conjugate else a, ints(perm))


def concat(values: Any, axis: Any, name: str | None = None) -> Tensor:
    """Join tensors along an existing axis. One tensor alone stays as it is."""
    return _concat(values if isinstance(values, (list, tuple)) else [values], axis, name=name)


@op
def _concat(values: Tensors, axis: Any) -> Tensor:
    return values[0] if len(values) == 1 else xp.concatenate(values, static(axis))


@op
def stack(values: Tensors, axis: Any = 0) -> Tensor:
    """Join tensors along a new axis."""
    return xp.stack(values, static(axis))


@op
def unstack(value: Tensor, num: int | None = None, axis: int = 0) -> list[Tensor]:
    """The slices of `value` along an axis."""
    if num not in (None, value.shape[axis]):
        raise ValueError(f"`num` is {num} but the axis has {value.shape[axis]} slices; drop `num`.")
    return list(xp.moveaxis(value, axis, 0))


@op
def split(
    value: Tensor, num_or_size_splits: Any, axis: Any = 0, num: int | None = None
) -> list[Tensor]:
    """Cut `value` into so many equal parts, or into given sizes, of which one may be -1."""
    parts, axis = static(num_or_size_splits), static(axis)
    if isinstance(parts, list):
        total = value.shape[axis]
        sizes = [total - sum(parts) - 1 if n == -1 else n for n in parts]
        if sum(sizes) != total or num not in (None, len(sizes)):
            raise ValueError(
                f"The sizes {parts} do not add up to {total}; correct them, or use -1."
            )
        parts = list(itertools.accumulate(sizes[:-1]))
    return list(xp.split(value, parts, axis))


@op
def tile(input: Tensor, multiples: Any) -> Tensor:
    """`input`, repeated so many times along each axis."""
    if len(counts := ints(multiples)) != input.ndim:
        raise ValueError(
            f"`multiples` is {counts} for shape {input.shape}; give one for each axis."
        )
    return xp.tile(input, counts)


@op
def repeat(input: Tensor, repeats: Any, axis: int | None = None) -> Tensor:
    """Each entry, or each slice along `axis`, repeated."""
    counts = ints(repeats)
    input = xp.reshape(input, (1,)) if not input.ndim else input
    return xp.repeat(input, counts[0] if len(counts) == 1 else np.array(counts), axis)


@op
def broadcast_to(input: Tensor, shape: Any) -> Tensor:
    """`input`, repeated to fill `shape`."""
    return xp.broadcast_to(input, ints(shape))


@op
def broadcast_dynamic_shape(shape_x: Any, shape_y: Any) -> Tensor:
    """The shape to which tensors of these two shapes broadcast."""
    return np.array(np.broadcast_shapes(ints(shape_x), ints(shape_y)), "int32")


@op
def pad(
    tensor: Tensor, paddings: Any, mode: str = "CONSTANT", constant_values: Tensor | None = None
) -> Tensor:
    """`tensor` with (before, after) more entries on each axis."""
    mode = one_of("mode", mode.upper(), ("CONSTANT", "REFLECT", "SYMMETRIC")).lower()
    if len(widths := static(paddings)) != tensor.ndim:
        raise ValueError(f"`paddings` is {widths} for shape {tensor.shape}; give a pair per axis.")
    if mode != "constant":
        return xp.pad(tensor, widths, mode)
    blank = "" if tensor.dtype == object else 0
    return xp.pad(
        tensor, widths, constant_values=blank if constant_values is None else constant_values
    )


@op
def reverse(tensor: Tensor, axis: Any) -> Tensor:
    """`tensor`, backwards along the given axes."""
    return xp.flip(tensor, ints(axis))


@op
def reverse_sequence(input: Tensor, seq_lengths: Own, seq_axis: int, batch_axis: int = 0) -> Tensor:
    """`input`, with the first `seq_lengths[i]` steps of each sequence backwards."""
    front = xp.moveaxis(input, (batch_axis, seq_axis), (0, 1))
    steps, lengths = xp.arange(front.shape[1]), seq_lengths[:, None]
    places = xp.where(steps < lengths, lengths - 1 - steps, steps)
    return xp.moveaxis(
        front[xp.arange(len(front))[:, None], places], (0, 1), (batch_axis, seq_axis)
    )


@op
def roll(input: Tensor, shift: Own, axis: Any) -> Tensor:
    """Shift entries along axes; those that fall off the end come in at the start."""
    return xp.roll(input, shift, ints(axis))


@op
def slice(input_: Tensor, begin: Own, size: Any) -> Tensor:
    """The block that starts at `begin`. A size of -1 means up to the end."""
    sizes = ints(size)
    if isinstance(begin, jax.core.Tracer) and -1 not in sizes:
        return jax.lax.dynamic_slice(input_, list(begin), sizes)
    starts = known(begin)[0].tolist()
    ends = [n if s == -1 else b + s for b, s, n in zip(starts, sizes, input_.shape, strict=True)]
    if any(not 0 <= b <= e <= n for b, e, n in zip(starts, ends, input_.shape)):
        raise ValueError(
            f"The block from {starts} to {ends} leaves the shape {input_.shape}; shrink it."
        )
    return input_[tuple(map(builtins.slice, starts, ends))]


def meshgrid(*args: Any, indexing: str = "xy", name: str | None = None) -> list[Tensor]:
    """For each of some vectors, its values spread over the grid that they span."""
    return _meshgrid(args, indexing)


@op
def _meshgrid(vectors: Tensors, indexing: str) -> list[Tensor]:
    return list(xp.meshgrid(*map(xp.ravel, vectors), indexing=indexing))


@op(host=False)
def bitcast(input: Tensor, type: Any) -> Tensor:
    """The same bits, read as another dtype."""
    return jax.lax.bitcast_convert_type(input, as_dtype(type).dtype)


__all__ = defined(globals())
