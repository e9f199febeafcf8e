"""Sounds between WAV files and arrays."""

from __future__ import annotations

import io
import struct

import numpy as np

_UNKNOWN_SIZES = (0, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF)  # what recorders start with


def decode_wav(data: bytes, name: str) -> tuple[np.ndarray, int]:
    """Return float32 (samples, channels) from -1 to 1, and the sampling rate."""
    from scipy.io import wavfile  # JAX requires SciPy

    try:
        whole = data if data.startswith(b"RF64") else _essentials(data)
        rate, samples = wavfile.read(io.BytesIO(whole))
        if not samples.size or not rate:
            raise ValueError("it holds no sound")
        if samples.dtype.kind == "f" and not np.isfinite(samples).all():
            raise ValueError("some samples are not finite")
    except (ValueError, TypeError, EOFError, ZeroDivisionError, struct.error) as error:
        raise ValueError(f"Cannot read {name} as WAV: {error}. Replace or remove it.") from error
    clip = samples.reshape(len(samples), -1).astype("float32")
    if samples.dtype.kind != "f":
        clip = clip / 2 ** (8 * samples.itemsize - 1) - (samples.dtype.kind == "u")
    return clip, rate


def _essentials(data: bytes) -> bytes:
    """The file with only its format and its samples, and with true sizes.

    SciPy believes the sizes, which are never filled in when a recording is streamed or broken off.
    """
    if data[:4] not in (b"RIFF", b"RIFX") or data[8:12] != b"WAVE":
        raise ValueError("it is another kind of file")
    order = ">" if data.startswith(b"RIFX") else "<"
    at, layout = 12, b""
    while at + 8 <= len(data):
        kind, size = struct.unpack_from(f"{order}4sI", data, at)
        end = at + 8 + size + size % 2
        if kind == b"fmt ":
            layout = data[at:end]
        elif kind == b"data" and layout:
            held, (frame,) = len(data) - at - 8, struct.unpack_from(f"{order}H", layout, 20)
            if size in _UNKNOWN_SIZES and not data.startswith((b"LIST", b"id3 "), at + 8):
                size = held
            if size > held:
                raise ValueError(f"it is cut short, with {held} of {size} bytes of sound")
            size -= size % frame
            body = layout + struct.pack(f"{order}4sI", kind, size) + data[at + 8 : at + 8 + size]
            return struct.pack(f"{order}4sI4s", data[:4], len(body) + 4, b"WAVE") + body
        at = end
    raise ValueError("it holds no sound")


def encode_wav(clip: np.ndarray, rate: int) -> bytes:
    """Return the 16-bit file of (samples, channels) from -1 to 1."""
    from scipy.io import wavfile

    levels = np.trunc(clip * 2.0**15 + np.copysign(0.5, clip)).clip(-(2**15), 2**15 - 1)
    wavfile.write(file := io.BytesIO(), rate, levels.astype("<i2"))
    return file.getvalue()
