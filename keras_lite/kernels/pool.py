"""Max and average pooling of channels-last batches, in one to three dimensions."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from keras_lite.kernels import choice, windows
from keras_lite.kernels.native.pool import MaxPool
from keras_lite.kernels.windows import Ints

# Each tap is written out, so larger windows would cost more compile time than they save.
_MOST_TAPS, _MOST_OVERLAPPING_TAPS = 27, 9


def max_pool(x: jax.Array, window: Ints, strides: Ints, padding: str) -> jax.Array:
    """Take each window's maximum. The first of several equal maxima gets the gradient."""
    pads, chosen = windows.explicit(padding, x, window, strides), choice.max_pool(x)
    if chosen == choice.NATIVE:
        return MaxPool(_max_by_xla, window, strides, pads)(x)
    return _max_by_xla(x, window, strides, pads, rewrite=chosen == choice.REWRITTEN)


def average_pool(x: jax.Array, window: Ints, strides: Ints, padding: str) -> jax.Array:
    """Take each window's mean, over the cells that are not padding."""
    rewrite = window == strides and choice.rewrites(x)
    return _average_by_xla(x, window, strides, padding, rewrite)


# Compiled, for one program in an eager call, and one trace for all the layers of the same shape.
@functools.partial(jax.jit, static_argnums=(1, 2, 3, 4), inline=True)
def _max_by_xla(
    x: jax.Array, window: Ints, strides: Ints, pads: windows.Pads, rewrite: bool = True
) -> jax.Array:
    floating = jnp.issubdtype(x.dtype, jnp.floating)
    most = _MOST_TAPS if window == strides else _MOST_OVERLAPPING_TAPS
    if floating and rewrite and math.prod(window) <= most:
        return _max_of_taps(windows.pad(x, pads, -np.inf), window, strides)
    lowest = -np.inf if floating else np.array(jnp.iinfo(x.dtype).min, x.dtype)
    return _reduce(x, lowest, lax.max, window, strides, pads)


@functools.partial(jax.jit, static_argnums=(1, 2, 3, 4), inline=True)
def _average_by_xla(
    x: jax.Array, window: Ints, strides: Ints, padding: str, rewrite: bool
) -> jax.Array:
    pads = windows.explicit(padding, x, window, strides)
    dtype = jnp.result_type(x, float)
    x = x.astype(jnp.promote_types(dtype, jnp.float32))
    if rewrite:
        total = windows.tiles(windows.pad(x, pads), window).sum(windows.tile_axes(len(window)))
    else:
        total = _reduce(x, 0.0, lax.add, window, strides, pads)
    # Counted along each axis apart, since XLA is slow to fold a pooled array of ones.
    cells = jnp.asarray(math.prod(window) if padding == "valid" else 1, x.dtype)
    for axis in range(len(window) if padding != "valid" else 0):
        start = lax.iota(jnp.int32, total.shape[axis + 1]) * strides[axis] - pads[axis][0]
        inside = jnp.minimum(start + window[axis], x.shape[axis + 1]) - jnp.maximum(start, 0)
        cells = cells * inside.reshape(-1, *[1] * (len(window) - axis))
    return (total / cells).astype(dtype)


def _reduce(
    x: jax.Array, start: Any, combine: Any, window: Ints, strides: Ints, pads: windows.Pads
) -> jax.Array:
    pads = [(0, 0), *pads, (0, 0)]
    return lax.reduce_window(x, start, combine, (1, *window, 1), (1, *strides, 1), pads)


@functools.partial(jax.custom_jvp, nondiff_argnums=(1, 2))
def _max_of_taps(x: jax.Array, window: Ints, strides: Ints) -> jax.Array:
    return functools.reduce(lax.max, windows.taps(x, window, strides, (1,) * len(window)))


@_max_of_taps.defjvp
def _follow_winner(
    window: Ints, strides: Ints, primals: tuple[jax.Array], tangents: tuple[jax.Array]
) -> tuple[jax.Array, jax.Array]:
    """Keep one byte per window, so that the gradient is a comparison and not a scatter."""
    (x,), (dx,) = primals, tangents
    ones = (1,) * len(window)
    y = _max_of_taps(x, window, strides)
    taps = windows.taps(x, window, strides, ones)
    winner = jnp.full(y.shape, len(taps) - 1, jnp.int8)
    for index in reversed(range(len(taps) - 1)):
        winner = lax.select(taps[index] == y, jnp.full_like(winner, index), winner)
    if window == strides:
        axes = windows.tile_axes(len(window))
        # Leftover cells get a window of their own: cropping them would put a slow pad of the
        # whole array into the gradient.
        missing = [-size % step for size, step in zip(x.shape[1:-1], window)]
        dx = windows.tiles(windows.pad(dx, [(0, n) for n in missing]), window)
        winner = windows.pad(winner, [(0, min(n, 1)) for n in missing])
        place = np.arange(len(taps), dtype=np.int8).reshape([n for w in window for n in (1, w)])
        chosen = jnp.expand_dims(winner, axes) == place[..., None]
        return y, lax.slice(jnp.where(chosen, dx, 0).sum(axes), (0,) * y.ndim, y.shape)
    parts = enumerate(windows.taps(dx, window, strides, ones))
    return y, functools.reduce(lax.add, [jnp.where(winner == i, part, 0) for i, part in parts])
