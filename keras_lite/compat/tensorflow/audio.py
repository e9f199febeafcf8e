"""`tf.audio`: WAV files as bytes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from keras_lite.compat.tensorflow._op import known, op, static
from keras_lite.compat.tensorflow._text import contents_of
from keras_lite.core.types import Tensor
from keras_lite.data import sounds


class DecodeWav(NamedTuple):
    """What `decode_wav` returns."""

    audio: Any
    sample_rate: Any


@op
def decode_wav(contents: Tensor, desired_channels: int = -1, desired_samples: int = -1) -> Any:
    """Float32 (samples, channels), and the rate. Zeros add samples; the last channel adds more."""
    clip, rate = sounds.decode_wav(*contents_of(contents))
    if (channels := static(desired_channels)) > 0:
        clip = clip.take(range(channels), 1, mode="clip")
    if (count := static(desired_samples)) > 0:
        clip = np.pad(clip[:count], [(0, max(count - len(clip), 0)), (0, 0)])
    return DecodeWav(clip, np.int32(rate))


@op
def encode_wav(audio: Tensor, sample_rate: Any) -> Any:
    """The 16-bit file of (samples, channels) from -1 to 1."""
    if audio.ndim != 2:
        raise ValueError(
            f"`audio` has shape {audio.shape}; give it two axes, samples and channels."
        )
    return sounds.encode_wav(known(audio)[0], static(sample_rate))


__all__ = ["decode_wav", "encode_wav"]
