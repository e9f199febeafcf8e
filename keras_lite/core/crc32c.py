"""The checksum of TensorFlow's files: CRC-32C, which the standard library lacks.

A CRC is linear, so the first half of the words can be moved onto the second half with a table
look-up for each byte, again and again. NumPy does each such fold at once.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

_POLYNOMIAL = 0x82F63B78
_START = 0x641F6454  # the word that leaves the register all ones, as the CRC begins
_BLOCK = 2**18 - 4


@functools.cache
def _tables(level: int) -> np.ndarray:
    """What each value of each byte of a word becomes, `2**level` words later."""
    if level:
        return _moved(_tables(level - 1).ravel(), level - 1).reshape(4, 256)
    words = np.arange(256) << np.arange(0, 32, 8)[:, None]
    for _ in range(32):
        words = words >> 1 ^ (words & 1) * _POLYNOMIAL
    return words.astype("<u4")


def _moved(words: np.ndarray, level: int) -> np.ndarray:
    a, b, c, d = map(np.take, _tables(level), words.view(np.uint8).reshape(-1, 4).T)
    return a ^ b ^ c ^ d


def masked(data: Any) -> int:
    """The CRC-32C of a flat buffer of bytes, rotated and offset as TensorFlow stores it."""
    words, view = np.array([_START], "<u4"), memoryview(data)
    for start in range(0, len(view), _BLOCK):
        block = words.tobytes() + view[start : start + _BLOCK]
        levels = ((len(block) - 1) // 4).bit_length()
        words = np.frombuffer(block.rjust(4 << levels, b"\0"), "<u4")
        for level in reversed(range(levels)):
            words = _moved(words[: 1 << level], level) ^ words[1 << level :]
    crc = int(_moved(words, 0)[0]) ^ 0xFFFFFFFF
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32
