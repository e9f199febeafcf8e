"""Layers that turn signals into spectrograms."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np

from keras_lite import initializers, ops
from keras_lite.core import settings
from keras_lite.core.arguments import in_range, one_of, positive_int
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Shape, Tensor
from keras_lite.kernels.conv import conv
from keras_lite.layers.input_spec import InputSpec
from keras_lite.layers.layer import Layer


def _mel(hertz: Any) -> Any:
    return 1127 * np.log1p(hertz / 700)


class MelSpectrogram(Layer):
    """Turns sound into a picture of its power over time, in bands of the HTK mel scale.

    Maps `(batch, samples)` to `(batch, num_mel_bins, frames)`. The batch axis may be left out.

    Args:
        fft_length: The length of each frame's Fourier transform.
        sequence_stride: The number of samples from one frame to the next.
        sequence_length: The number of samples in a frame. `None` is `fft_length`.
        window: Tapers each frame: `"hann"`, `"hamming"`, an array of weights, or `None`.
        sampling_rate: The signal's samples per second.
        num_mel_bins: The number of bands.
        min_freq: Where the lowest band starts, in hertz.
        max_freq: Where the highest band ends. `None` is half of the sampling rate.
        power_to_db: Whether to return decibels, `10 * log10(power / ref_power)`.
        top_db: Decibels are raised to at most this far under the largest value of the whole batch.
        mag_exp: The exponent of the magnitudes: 2 for power, 1 for amplitude.
        min_power: Smaller powers count as this one, so that silence has a finite logarithm.
        ref_power: The power that is 0 decibels.
    """

    def __init__(
        self,
        fft_length: int = 2048,
        sequence_stride: int = 512,
        sequence_length: int | None = None,
        window: Any = "hann",
        sampling_rate: int = 16000,
        num_mel_bins: int = 128,
        min_freq: float = 20.0,
        max_freq: float | None = None,
        power_to_db: bool = True,
        top_db: float = 80.0,
        mag_exp: float = 2.0,
        min_power: float = 1e-10,
        ref_power: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.fft_length = positive_int("fft_length", fft_length, 2**20)
        self.sequence_stride = positive_int("sequence_stride", sequence_stride)
        self.sequence_length = in_range(
            "sequence_length", sequence_length or fft_length, 1, fft_length
        )
        self.window, self.sampling_rate = window, sampling_rate
        self.num_mel_bins = positive_int("num_mel_bins", num_mel_bins, 2**26 // fft_length)
        self.min_freq, self.max_freq = min_freq, max_freq or int(sampling_rate / 2)
        self.power_to_db, self.top_db, self.mag_exp = power_to_db, top_db, mag_exp
        self.min_power, self.ref_power = min_power, ref_power
        if not 0 <= min_freq < self.max_freq:
            raise ValueError(f"`min_freq` is {min_freq}; use 0 up to `max_freq`, {self.max_freq}.")
        self.input_spec = InputSpec(min_ndim=1, max_ndim=2)

    def _filters(self) -> np.ndarray:
        """A triangle over the Fourier bins for each mel bin."""
        bins = _mel(np.linspace(0, self.sampling_rate / 2, self.fft_length // 2 + 1))[:, None]
        edges = np.linspace(_mel(self.min_freq), _mel(self.max_freq), self.num_mel_bins + 2)
        return np.maximum(1 - abs(bins - edges[1:-1]) / (edges[1] - edges[0]), 0)

    def call(self, inputs: Tensor) -> Tensor:
        x = inputs.astype(jnp.promote_types(self.compute_dtype, "float32"))
        framing = self.sequence_length, self.sequence_stride, self.fft_length
        real, imag = ops.stft(x, *framing, window=self.window, center=True)
        mel = (real**2 + imag**2) ** (self.mag_exp / 2) @ self._filters().astype(x.dtype)
        if self.power_to_db:
            mel = jnp.maximum(mel, self.min_power) / max(abs(self.ref_power), self.min_power)
            mel = 10 * jnp.log10(mel)
            mel = jnp.maximum(mel, mel.max() - self.top_db)
        return to_tensor(mel.swapaxes(-1, -2), self.compute_dtype)


class STFTSpectrogram(Layer):
    """The short-time Fourier transform of signals, as a convolution that can be trained.

    Maps `(batch, samples, channels)` to `(batch, frames, channels * bins)`, where `bins` is
    `fft_length // 2 + 1`. Pass `trainable=False` to keep it a Fourier transform.

    Args:
        mode: What to return of each complex number: `"magnitude"`, its `"log"`, `"psd"` (the power
            spectral density), `"angle"`, `"real"` or `"imag"`. `"stft"` gives twice the bins: the
            real parts, then the imaginary ones.
        frame_length: The number of samples in a frame.
        frame_step: The number of samples from one frame to the next. `None` is half a frame.
        fft_length: The length of the transform. `None` is the first power of 2 that holds a frame.
        window, periodic, scaling: As in `initializers.STFT`.
        padding: `"valid"` takes only whole frames. `"same"` adds zeros at both ends, which gives
            `ceil(samples / frame_step)` frames.
        expand_dims: Whether to return an image, `(batch, frames, bins, channels)`.
        data_format: Where the channels' axis is in the input and the output, as in `Conv2D`.
    """

    def __init__(
        self,
        mode: str = "log",
        frame_length: int = 256,
        frame_step: int | None = None,
        fft_length: int | None = None,
        window: Any = "hann",
        periodic: bool = False,
        scaling: str | None = "density",
        padding: str = "valid",
        expand_dims: bool = False,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        modes = ("log", "magnitude", "psd", "real", "imag", "angle", "stft")
        self.mode = one_of("mode", mode, modes)
        self.frame_length = positive_int("frame_length", frame_length)
        self.frame_step, self.fft_length = frame_step, fft_length
        if frame_step is not None and not 1 <= frame_step <= frame_length:
            raise ValueError(
                f"`frame_step` is {frame_step}; use 1 to `frame_length`, {frame_length}."
            )
        if fft_length is not None and fft_length < frame_length:
            raise ValueError(f"`fft_length` is {fft_length}; use `frame_length` or more.")
        self.window, self.periodic, self.scaling = window, periodic, scaling
        self._kernel_initializer("real")
        self.padding = one_of("padding", padding, ("valid", "same"))
        self.expand_dims = expand_dims
        self.data_format = settings.resolve_data_format(data_format)
        self.input_spec = InputSpec(ndim=3)

    def _kernel_initializer(self, side: str) -> initializers.Initializer:
        return initializers.STFT(side, self.window, self.scaling, self.periodic)

    def build(self, input_shape: Shape) -> None:
        fft_length = self.fft_length or 1 << (self.frame_length - 1).bit_length()
        shape = (self.frame_length, 1, fft_length // 2 + 1)
        for side in self._sides():
            kernel = self.add_weight(shape, self._kernel_initializer(side), name=f"{side}_kernel")
            setattr(self, f"{side}_kernel", kernel)

    def _sides(self) -> tuple[str, ...]:
        return (self.mode,) if self.mode in ("real", "imag") else ("real", "imag")

    def call(self, inputs: Tensor) -> Tensor:
        is_last = self.data_format == "channels_last"
        x = to_tensor(inputs.swapaxes(1, 2) if is_last else inputs, self.compute_dtype)
        batch, channels, samples = x.shape
        if self.padding == "valid" and isinstance(samples, int) and samples < self.frame_length:
            raise ValueError(
                f"A signal of {samples} samples is shorter than `frame_length={self.frame_length}`"
                "; lower that, or use `padding='same'`."
            )
        kernel = jnp.concatenate([getattr(self, f"{s}_kernel").value for s in self._sides()], -1)
        step = self.frame_step or max(self.frame_length // 2, 1)
        y = conv(x.reshape(batch * channels, samples, 1), kernel, (step,), self.padding, (1,))
        y = self._in_mode(y)
        _, frames, bins = y.shape
        y = y.reshape(batch, channels, frames, bins)
        if self.expand_dims:
            return jnp.moveaxis(y, 1, -1) if is_last else y
        if is_last:
            return y.transpose(0, 2, 1, 3).reshape(batch, frames, channels * bins)
        return y.transpose(0, 1, 3, 2).reshape(batch, channels * bins, frames)

    def _in_mode(self, parts: Tensor) -> Tensor:
        if self.mode in ("real", "imag", "stft"):
            return parts
        real, imag = jnp.split(parts, 2, -1)
        if self.mode == "angle":
            return jnp.arctan2(imag, real)
        power = real**2 + imag**2
        if self.mode == "psd":  # the inner bins also stand for their negative frequencies
            return power.at[..., 1:-1].multiply(2)
        # Silence would otherwise have an infinite slope, and make the kernels NaN.
        magnitude = jnp.where(power == 0, 0, jnp.sqrt(jnp.where(power == 0, 1, power)))
        is_log = self.mode == "log"
        return jnp.log(jnp.maximum(magnitude, settings.epsilon())) if is_log else magnitude
