"""`tf.signal`."""

from __future__ import annotations

from typing import Any

import numpy as np

from keras_lite.compat.tensorflow._op import as_dtype, defined, ints, named, op, static, xp
from keras_lite.core.types import Tensor


def _transform(name: str, rank: int) -> Any:
    def transform(input: Tensor) -> Tensor:
        return getattr(xp.fft, f"{name}n")(input, axes=range(-rank, 0))

    def real_transform(input_tensor: Tensor, fft_length: Any = None) -> Tensor:
        return getattr(xp.fft, f"{name}n")(input_tensor, ints(fft_length), range(-rank, 0))

    doc = f"NumPy's `{name}n` over the last {rank} axes."
    return named(name + "2d" * (rank - 1), doc, real_transform if "r" in name else transform)


fft, ifft, rfft, irfft = (_transform(name, 1) for name in ("fft", "ifft", "rfft", "irfft"))
fft2d, ifft2d, rfft2d, irfft2d = (_transform(name, 2) for name in ("fft", "ifft", "rfft", "irfft"))


@op
def fftshift(x: Tensor, axes: Any = None) -> Tensor:
    """A spectrum with its zero frequency in the middle."""
    return xp.fft.fftshift(x, ints(axes))


def _cosine_window(length: Any, periodic: bool, dtype: Any, offset: float) -> Any:
    length = static(length)
    span = length if periodic and length % 2 == 0 else length - 1
    values = (
        offset - (1 - offset) * np.cos(2 * np.pi * np.arange(length) / span) if span else np.ones(1)
    )
    return values.astype(as_dtype(dtype).dtype)


@op
def hann_window(window_length: Any, periodic: bool = True, dtype: Any = "float32") -> Tensor:
    """A raised cosine that falls to zero."""
    return _cosine_window(window_length, periodic, dtype, 0.5)


@op
def hamming_window(window_length: Any, periodic: bool = True, dtype: Any = "float32") -> Tensor:
    """A raised cosine that falls to 0.08."""
    return _cosine_window(window_length, periodic, dtype, 0.54)


@op
def frame(
    signal: Tensor,
    frame_length: Any,
    frame_step: Any,
    pad_end: bool = False,
    pad_value: Any = 0,
    axis: int = -1,
) -> Tensor:
    """Windows of `signal`: `axis` becomes (frames, frame_length)."""
    length, step, size = static(frame_length), static(frame_step), signal.shape[axis]
    count = -(-size // step) if pad_end else max(0, 1 + (size - length) // step)
    widths = [(0, 0)] * signal.ndim
    widths[axis] = (0, max(0, (count - 1) * step + length - size))
    places = np.arange(count)[:, None] * step + np.arange(length)
    return xp.take(xp.pad(signal, widths, constant_values=pad_value), places, axis)


@op
def stft(
    signals: Tensor,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: Any = hann_window,
    pad_end: bool = False,
) -> Tensor:
    """The spectrum of each frame. `fft_length` defaults to the next power of two."""
    length = static(frame_length)
    frames = frame(signals, length, frame_step, pad_end)
    frames = frames if window_fn is None else frames * window_fn(length, dtype=signals.dtype)
    return rfft(frames, [static(fft_length) or 2 ** (length - 1).bit_length()])


@op(host=False)
def overlap_and_add(signal: Tensor, frame_step: Any) -> Tensor:
    """The sum of frames (..., frames, frame_length) that start `frame_step` apart."""
    *outer, count, length = signal.shape
    step = static(frame_step)
    places = np.arange(count)[:, None] * step + np.arange(length)
    total = xp.zeros((*outer, (count - 1) * step + length), signal.dtype)
    return total.at[..., places].add(signal)


@op
def inverse_stft(
    stfts: Tensor,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: Any = hann_window,
) -> Tensor:
    """The signal whose frames have these spectra, each weighted by the window."""
    length = static(frame_length)
    frames = irfft(stfts, [static(fft_length) or 2 ** (length - 1).bit_length()])[..., :length]
    frames = xp.pad(frames, [(0, 0)] * (frames.ndim - 1) + [(0, length - frames.shape[-1])])
    frames = frames if window_fn is None else frames * window_fn(length, dtype=frames.dtype)
    return overlap_and_add(frames, frame_step)


def inverse_stft_window_fn(
    frame_step: Any, forward_window_fn: Any = hann_window, name: str | None = None
) -> Any:
    """The `window_fn` with which `inverse_stft` undoes an `stft` that used `forward_window_fn`."""

    def window_fn(frame_length: Any, dtype: Any) -> Any:
        window = forward_window_fn(frame_length, dtype=dtype)
        phases = np.arange(static(frame_length)) % static(frame_step)
        return window / (window**2 @ (phases[:, None] == phases).astype(window.dtype))

    return window_fn


@op
def linear_to_mel_weight_matrix(
    num_mel_bins: int = 20,
    num_spectrogram_bins: Any = 129,
    sample_rate: Any = 8000,
    lower_edge_hertz: float = 125.0,
    upper_edge_hertz: float = 3800.0,
    dtype: Any = "float32",
) -> Tensor:
    """Triangles, evenly spaced in mels, as a matrix (spectrogram bins, mel bins)."""
    top = static(sample_rate) / 2
    if not 0 <= lower_edge_hertz < upper_edge_hertz <= top:
        raise ValueError(
            f"The edges are {lower_edge_hertz} and {upper_edge_hertz}; keep them in order from 0 "
            f"to {top}."
        )
    mels = np.log1p(np.linspace(0, top, static(num_spectrogram_bins)) / 700)[:, None]
    low, high = np.log1p(np.array([lower_edge_hertz, upper_edge_hertz]) / 700)
    edges = np.linspace(low, high, num_mel_bins + 2)
    weights = np.maximum(0, 1 - np.abs(mels - edges[1:-1]) / (edges[1] - edges[0]))
    return weights.astype(as_dtype(dtype).dtype)


@op
def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: Tensor) -> Tensor:
    """The cepstral coefficients: a scaled cosine transform over the last axis."""
    n = np.arange(size := log_mel_spectrograms.shape[-1])
    basis = np.cos(np.pi * (n[:, None] + 0.5) * n / size) * np.sqrt(2 / size)
    return log_mel_spectrograms @ basis.astype(log_mel_spectrograms.dtype)


__all__ = defined(globals())
