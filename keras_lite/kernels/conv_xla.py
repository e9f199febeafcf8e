"""Convolutions from XLA's operations: as they are, or rewritten where XLA's CPU code is slow."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from keras_lite.kernels import windows
from keras_lite.kernels.depthwise import shifted_products
from keras_lite.kernels.windows import Ints, Padding, Pads

# Limits on how much is written out, which keep compile time low.
_MOST_PATCHES = 50
_MOST_UNROLLED_GROUPS = 8


def rewritten(
    x: jax.Array, kernel: jax.Array, strides: Ints, pads: Pads, dilation: Ints
) -> jax.Array:
    """`plain` for a CPU, and for an output that is not empty."""
    window, channels, groups = kernel.shape[:-2], x.shape[-1], x.shape[-1] // kernel.shape[-2]
    padded = windows.pad(x, pads)
    sizes = windows.counts(x, windows.spans(window, dilation), strides, pads)
    if groups == channels > 1:
        return shifted_products(padded, kernel.reshape(*window, channels, -1), strides, dilation)
    if groups > 1:
        return by_group(lambda a, b: rewritten(a, b, strides, pads, dilation), x, kernel)
    if math.prod(window) == 1:
        return _product(windows.taps(padded, window, strides, dilation)[0], kernel)
    if max(dilation) == 1 < max(strides) and (window == strides or len(window) == 3):
        return _conv_by_block(padded, kernel, strides)
    if math.prod(sizes) < min(math.prod(window), _MOST_PATCHES):
        return _conv_by_patch(padded, kernel, strides, dilation, sizes)
    return plain(x, kernel, strides, pads, dilation)


def plain_transpose(
    x: jax.Array, kernel: jax.Array, strides: Ints, pads: Pads, dilation: Ints
) -> jax.Array:
    """Spread `x` out by `strides`, pad it, and convolve with (*window, filters, channels)."""
    return plain(x, _turned(kernel), (1,) * len(strides), pads, dilation, spread=strides)


def rewritten_transpose(
    x: jax.Array, kernel: jax.Array, strides: Ints, pads: Pads, dilation: Ints
) -> jax.Array:
    """`plain_transpose` for a CPU."""
    if max(dilation) > 1:
        return plain_transpose(x, kernel, strides, pads, dilation)
    return _conv_by_phase(x, _turned(kernel), strides, pads)


def _turned(kernel: jax.Array) -> jax.Array:
    return jnp.flip(kernel, range(kernel.ndim - 2)).swapaxes(-1, -2)


def _product(x: jax.Array, kernel: jax.Array) -> jax.Array:
    filters = kernel.shape[-1]
    return (x.reshape(-1, x.shape[-1]) @ kernel.reshape(-1, filters)).reshape(*x.shape[:-1], -1)


def _unpadded(x: jax.Array, kernel: jax.Array) -> jax.Array:
    rank = x.ndim - 2
    return rewritten(x, kernel, (1,) * rank, [(0, 0)] * rank, (1,) * rank)


def plain(
    x: jax.Array,
    kernel: jax.Array,
    strides: Ints,
    padding: Padding,
    dilation: Ints,
    spread: Ints | None = None,
) -> jax.Array:
    """Correlate `x` with a kernel of shape (*window, channels per group, filters)."""
    space = "DHW"[5 - x.ndim :]
    layout = (f"N{space}C", f"{space}IO", f"N{space}C")
    padding = padding.upper() if isinstance(padding, str) else padding
    groups = x.shape[-1] // kernel.shape[-2]
    return lax.conv_general_dilated(x, kernel, strides, padding, spread, dilation, layout, groups)


def _conv_by_phase(x: jax.Array, kernel: jax.Array, strides: Ints, pads: Pads) -> jax.Array:
    """Skip the zeros between spread cells: each output phase meets every `stride`-th tap only."""
    rank, window, filters = len(strides), kernel.shape[:-2], kernel.shape[-1]
    short = [-(-size // step) for size, step in zip(window, strides)]
    extra = [taps * step - size for taps, step, size in zip(short, strides, window)]
    kernel = jnp.pad(kernel, [*((n, 0) for n in extra), (0, 0), (0, 0)])
    inner = windows.tile_axes(rank)
    # (short window, channels, phases, filters), where phase 0 meets the last tap of each stride.
    kernel = kernel.reshape(1, *(n for pair in zip(short, strides) for n in pair), -1, filters)
    kernel = jnp.moveaxis(jnp.flip(kernel, inner), inner, range(rank + 2, 2 * rank + 2))
    # How far the result reaches past that of a full convolution: whole strides, then the rest.
    past = np.array(pads) - np.array(window)[:, None] + 1 - np.outer(extra, (0, 1))
    whole = -(-past // np.array(strides)[:, None])
    x = windows.pad(x, (whole + np.array(short)[:, None] - 1).tolist())
    y = _unpadded(x, kernel.reshape(*short, x.shape[-1], -1))
    sizes = [size * step for size, step in zip(y.shape[1:-1], strides)]
    y = y.reshape(*y.shape[:-1], *strides, filters)
    y = jnp.moveaxis(y, range(rank + 1, 2 * rank + 1), inner).reshape(len(x), *sizes, filters)
    return windows.pad(y, (past - whole * np.array(strides)[:, None]).tolist())


def _conv_by_block(x: jax.Array, kernel: jax.Array, strides: Ints) -> jax.Array:
    """Fold each block of `strides` cells into the channels, which leaves a stride of one."""
    rank, window = len(strides), kernel.shape[:-2]
    short = [-(-size // step) for size, step in zip(window, strides)]
    blocks = [(n - w) // s + t for n, w, s, t in zip(x.shape[1:-1], window, strides, short)]

    def fold(cells: jax.Array, counts: list[int]) -> jax.Array:
        sizes = zip(counts, strides, cells.shape[1:-1])
        cells = windows.tiles(windows.pad(cells, [(0, n * s - m) for n, s, m in sizes]), strides)
        cells = jnp.moveaxis(cells, windows.tile_axes(rank), range(rank + 1, 2 * rank + 1))
        return cells.reshape(len(cells), *counts, -1)

    filters = kernel.shape[-1]
    kernel = fold(kernel.reshape(1, *window, -1), short).reshape(*short, -1, filters)
    return _unpadded(fold(x, blocks), kernel)


def _conv_by_patch(
    x: jax.Array, kernel: jax.Array, strides: Ints, dilation: Ints, sizes: Ints
) -> jax.Array:
    """Multiply whole patches; XLA is very slow when the output is smaller than the kernel."""
    spans = windows.spans(kernel.shape[:-2], dilation)
    x = windows.pad(x, [(0, -((n - span) % s)) for n, span, s in zip(x.shape[1:], spans, strides)])
    # The output's cells, seen as a window, have the patches as their taps.
    patches = jnp.stack(windows.taps(x, sizes, dilation, strides), 1)
    return _product(patches.reshape(len(x), *sizes, -1), kernel)


def by_group(conv: Callable[..., jax.Array], x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Run `conv(x, kernel)` on each group, which is many times faster than XLA's grouped form."""
    groups = x.shape[-1] // kernel.shape[-2]
    # Inside a loop XLA's convolution gradients are slower, so a few groups are written out.
    if groups <= _MOST_UNROLLED_GROUPS:
        pairs = zip(jnp.split(x, groups, -1), jnp.split(kernel, groups, -1))
        return jnp.concatenate([conv(*pair) for pair in pairs], -1)
    parts = [jnp.moveaxis(a.reshape(*a.shape[:-1], groups, -1), -2, 0) for a in (x, kernel)]
    y = lax.map(lambda part: conv(*part), parts)
    return jnp.moveaxis(y, 0, -2).reshape(*y.shape[1:-1], -1)
