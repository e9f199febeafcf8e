"""Runs a convolution of channels-last batches, in one to three dimensions, on the chosen kernel."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from keras_lite.kernels import choice, conv_xla, windows
from keras_lite.kernels.native import origins
from keras_lite.kernels.native.conv import Conv, ConvTranspose, Depthwise
from keras_lite.kernels.windows import Ints, Padding, Pads


def _compiled(kernel: Callable[..., jax.Array]) -> Callable[..., jax.Array]:
    """One program for an eager call, and one trace for all the layers of the same shape."""
    return jax.jit(kernel, static_argnums=(2, 3, 4), inline=True)


_plain, _plain_transpose = _compiled(conv_xla.plain), _compiled(conv_xla.plain_transpose)
_rewritten = _compiled(conv_xla.rewritten)
_rewritten_transpose = _compiled(conv_xla.rewritten_transpose)


class _Padded(NamedTuple):
    inner: jax.Array
    pads: Pads


def zero_padded(x: jax.Array, pads: Pads) -> jax.Array:
    """`jnp.pad`, which costs nothing if only native convolutions read its result."""
    padded, is_spatial = jnp.pad(x, pads), not any((*pads[0], *pads[-1]))
    return origins.note(padded, _Padded(x, pads[1:-1])) if is_spatial else padded


def conv(
    x: jax.Array, kernel: jax.Array, strides: Ints, padding: Padding, dilation: Ints
) -> jax.Array:
    """Correlate `x` with a kernel of shape (*window, channels per group, filters)."""
    chosen = choice.conv(x, kernel, strides, padding, dilation)
    if chosen == choice.XLA:
        return _plain(x, kernel, strides, padding, dilation)
    spans = windows.spans(kernel.shape[:-2], dilation)
    pads = windows.explicit(padding, x, spans, strides)
    if chosen == choice.REWRITTEN:
        return _rewritten(x, kernel, strides, pads, dilation)
    if padded := origins.find(x, _Padded):
        x, pads = padded.inner, tuple((a + c, b + d) for (a, b), (c, d) in zip(pads, padded.pads))
    geometry = strides, pads, dilation
    channels, groups = x.shape[-1], x.shape[-1] // kernel.shape[-2]
    if groups == channels > 1:
        copies = kernel.shape[-1] // channels
        cells = jnp.repeat(x, copies, -1) if copies > 1 else x
        return origins.noted(Depthwise(_rewritten, *geometry), cells, kernel, None, None)
    native = Conv(_rewritten, *geometry, winograd=chosen == choice.WINOGRAD)
    if groups > 1:
        return conv_xla.by_group(lambda *pair: native(*pair, None, None), x, kernel)
    return origins.noted(native, x, kernel, None, None)


def conv_transpose(
    x: jax.Array, kernel: jax.Array, strides: Ints, pads: Pads, dilation: Ints
) -> jax.Array:
    """Spread `x` out by `strides`, pad it, and convolve with (*window, filters, channels)."""
    chosen, pads = choice.conv_transpose(x, kernel, strides, pads, dilation), tuple(pads)
    if chosen == choice.NATIVE:
        return ConvTranspose(_rewritten_transpose, strides, pads, dilation)(x, kernel)
    by_xla = _plain_transpose if chosen == choice.XLA else _rewritten_transpose
    return by_xla(x, kernel, strides, pads, dilation)
