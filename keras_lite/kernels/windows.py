"""Sliding windows over the spatial axes of a channels-last batch, seen one tap at a time."""

import itertools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import lax

Ints = tuple[int, ...]
Pads = Sequence[tuple[int, int]]
Padding = str | Pads


def spans(window: Ints, dilation: Ints) -> Ints:
    """Return how many cells a dilated window covers along each axis."""
    return tuple((size - 1) * rate + 1 for size, rate in zip(window, dilation))


def explicit(
    padding: Padding, x: jax.Array, span: Ints, strides: Ints
) -> tuple[tuple[int, int], ...]:
    """Turn "valid" or "same" into the cells added before and after each spatial axis."""
    if isinstance(padding, str):
        padding = lax.padtype_to_pads(x.shape[1:-1], span, strides, padding.upper())
    return tuple(padding)


def counts(x: jax.Array, span: Ints, strides: Ints, pads: Pads) -> Ints:
    """Return how many windows fit along each spatial axis."""
    axes = zip(x.shape[1:-1], pads, span, strides)
    return tuple((size + sum(pad) - reach) // stride + 1 for size, pad, reach, stride in axes)


def spread_counts(x: jax.Array, span: Ints, strides: Ints, pads: Pads) -> Ints:
    """`counts` at a stride of one, once `x` has been spread out by `strides`."""
    axes = zip(x.shape[1:-1], pads, span, strides)
    return tuple((size - 1) * stride + sum(pad) - reach + 2 for size, pad, reach, stride in axes)


def pad(x: jax.Array, pads: Pads, value: float = 0) -> jax.Array:
    """Pad the spatial axes; a negative amount crops."""
    if not any(low or high for low, high in pads):
        return x
    config = [(0, 0, 0), *((low, high, 0) for low, high in pads), (0, 0, 0)]
    return lax.pad(x, jnp.asarray(value, x.dtype), config)


def offsets(window: Ints, dilation: Ints) -> list[Ints]:
    """Return the position of each tap inside its window, in the order of a kernel's entries."""
    axes = [range(0, size * rate, rate) for size, rate in zip(window, dilation)]
    return list(itertools.product(*axes))


def taps(x: jax.Array, window: Ints, strides: Ints, dilation: Ints) -> list[jax.Array]:
    """For each tap, return the cell that it meets in every window of an already padded `x`."""
    reach = [size - span + 1 for size, span in zip(x.shape[1:-1], spans(window, dilation))]
    return [
        lax.slice(
            x,
            (0, *start, 0),
            (x.shape[0], *(at + size for at, size in zip(start, reach)), x.shape[-1]),
            (1, *strides, 1),
        )
        for start in offsets(window, dilation)
    ]


def tiles(x: jax.Array, window: Ints) -> jax.Array:
    """Cut `x` into whole, disjoint windows: (batch, rows, height, columns, width, channels)."""
    sizes = x.shape[1:-1]
    x = pad(x, [(0, -(size % step)) for size, step in zip(sizes, window)])
    split = [part for size, step in zip(sizes, window) for part in (size // step, step)]
    return x.reshape(x.shape[0], *split, x.shape[-1])


def tile_axes(rank: int) -> Ints:
    """Return the axes of `tiles` that run inside a window."""
    return tuple(range(2, 2 * rank + 1, 2))
