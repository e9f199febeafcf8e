"""Fourier transforms. Complex values travel as a pair of real tensors: `(real, imaginary)`."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.core import shapes
from keras_lite.core.arguments import one_of, positive_int
from keras_lite.core.dtypes import is_float_dtype
from keras_lite.core.operation import op
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Tensor, Tensors

__all__ = ["extract_sequences", "fft", "fft2", "ifft2", "irfft", "istft", "rfft", "stft"]

_Pair = tuple[Tensor, Tensor]


def _complex(x: Tensors) -> Tensor:
    if len(x) != 2 or x[0].shape != x[1].shape or not all(is_float_dtype(t.dtype) for t in x):
        found = ", ".join(f"{t.dtype}{list(t.shape)}" for t in x)
        raise ValueError(f"Got {found}; pass `(real, imaginary)`: floats of one shape.")
    return jax.lax.complex(*(t.astype(jnp.promote_types(t.dtype, jnp.float32)) for t in x))


def _parts(x: Tensor) -> _Pair:
    return x.real, x.imag


@op
def fft(x: Tensors) -> _Pair:
    """The discrete Fourier transform along the last axis."""
    return _parts(jnp.fft.fft(_complex(x)))


@op
def fft2(x: Tensors) -> _Pair:
    """The discrete Fourier transform along the last two axes."""
    return _parts(jnp.fft.fft2(_complex(x)))


@op
def ifft2(x: Tensors) -> _Pair:
    """The inverse of `fft2`."""
    return _parts(jnp.fft.ifft2(_complex(x)))


@op
def rfft(x: Tensor, fft_length: int | None = None) -> _Pair:
    """The non-negative frequencies of a real signal, first cut or padded to `fft_length`."""
    return _parts(jnp.fft.rfft(x.astype(jnp.promote_types(x.dtype, jnp.float32)), fft_length))


@op
def irfft(x: Tensors, fft_length: int | None = None) -> Tensor:
    """The inverse of `rfft`: a real signal of `fft_length` samples, by default an even number."""
    return jnp.fft.irfft(_complex(x), fft_length)


def _frame_positions(count: Any, length: int, stride: int) -> Tensor:
    return jnp.arange(count)[:, None] * stride + jnp.arange(length)


@op
def extract_sequences(x: Tensor, sequence_length: int, sequence_stride: int) -> Tensor:
    """Every whole window along the last axis, as two axes: windows, then their elements.

    A window has `sequence_length` elements and starts `sequence_stride` after the one before.
    """
    positive_int("sequence_stride", sequence_stride)
    count = jax.core.max_dim((x.shape[-1] - sequence_length) // sequence_stride + 1, 0)
    return x[..., _frame_positions(count, sequence_length, sequence_stride)]


def _window(window: Any, length: int, fft_length: int, dtype: Any) -> Tensor:
    """The weights for `length` samples, in the middle of `fft_length` places."""
    if fft_length < length:
        raise ValueError(f"`fft_length` is {fft_length}; use at least `sequence_length`, {length}.")
    if window is None:
        return jnp.ones(fft_length, dtype)
    if isinstance(window, str):
        level = {"hann": 0.5, "hamming": 0.54}[one_of("window", window, ("hann", "hamming"))]
        window = level - (1 - level) * np.cos(2 * np.pi * np.arange(length) / length)
    weights = to_tensor(window, dtype)
    if weights.shape != (length,):
        raise ValueError(f"`window` has shape {weights.shape}; give it {length} weights.")
    spare = fft_length - length
    return jnp.pad(weights, (spare // 2, spare - spare // 2))


@op
def stft(
    x: Tensor,
    sequence_length: int,
    sequence_stride: int,
    fft_length: int,
    window: Any = "hann",
    center: bool = True,
) -> _Pair:
    """The short-time Fourier transform: `rfft` of each window along the last axis of a signal.

    Args:
        sequence_length: The number of samples in a window.
        sequence_stride: The number of samples from the start of one window to that of the next.
        fft_length: The size of each transform, which is at least `sequence_length`.
        window: Weights for a window's samples: "hann", "hamming", a vector, or `None` for none.
        center: Mirrors the signal at both ends, so that window `t` is centred on sample
            `t * sequence_stride`.

    Returns:
        The real and the imaginary part, each of shape `(..., windows, fft_length // 2 + 1)`.
    """
    if not is_float_dtype(x.dtype):
        raise TypeError(f"`stft` got a signal of dtype {x.dtype}; cast it to a floating dtype.")
    weights = _window(window, sequence_length, fft_length, x.dtype)
    if center:
        x = jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(fft_length // 2,) * 2], "reflect")
    return rfft(extract_sequences(x, fft_length, sequence_stride) * weights)


def _istft_spec(x: Any, *settings: Any) -> Any:
    """An unknown number of windows is taken to be enough for `length`."""
    signal, length = shapes.infer(istft, x, *settings), settings[3]
    *batch, samples = signal.shape
    return KerasTensor((*batch, length if samples is None else samples), signal.dtype)


@op(spec=_istft_spec)
def istft(
    x: Tensors,
    sequence_length: int,
    sequence_stride: int,
    fft_length: int,
    length: int | None = None,
    window: Any = "hann",
    center: bool = True,
) -> Tensor:
    """The inverse of `stft`: the signal that the pair `(real, imaginary)` in `x` came from.

    Args:
        sequence_length, sequence_stride, fft_length, window, center: The values that `stft` had.
        length: Cuts the signal to this many samples.
    """
    positive_int("sequence_stride", sequence_stride)
    frames = irfft(x, fft_length)
    weights = _window(window, sequence_length, fft_length, frames.dtype)
    count = frames.shape[-2]
    positions = _frame_positions(count, fft_length, sequence_stride)
    total = (count - 1) * sequence_stride + fft_length

    def overlap(frames: Tensor) -> Tensor:
        return jnp.zeros((*frames.shape[:-2], total), frames.dtype).at[..., positions].add(frames)

    energy = overlap(jnp.broadcast_to(weights**2, positions.shape))
    signal = overlap(frames * weights) / jnp.where(energy > 1e-10, energy, 1)
    if window is None:  # Keras keeps the gain of the overlap then
        signal *= fft_length / sequence_stride
    start = fft_length // 2 if center else 0
    return signal[..., start : total - start if length is None else start + length]
