"""The checksum of TensorFlow's files: CRC-32C, which the standard library lacks.

A CRC is linear, so the first half of the words can be moved onto the second half with a table
look-up for each byte, again and again. NumPy does each such fold at once.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

_POLYNOMIAL = 0x82F63B78
_START = b"\x54\x64\x1f\x64"  # leaves the register all ones, as the CRC begins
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
    parts = np.moveaxis(words[..., None].view(np.uint8), -1, 0)
    a, b, c, d = map(np.take, _tables(level), parts)
    return a ^ b ^ c ^ d


def _levels(size: int) -> int:
    return ((size - 1) // 4).bit_length()


def _folded(blocks: list[bytes], levels: int) -> np.ndarray:
    """One word for each block of at most `2**levels` words."""
    data = b"".join(block.rjust(4 << levels, b"\0") for block in blocks)
    words = np.frombuffer(data, "<u4").reshape(len(blocks), -1)
    for level in reversed(range(levels)):
        words = _moved(words[:, : 1 << level], level) ^ words[:, 1 << level :]
    return words[:, 0]


def masked_each(buffers: Sequence[Any]) -> list[int]:
    """`masked` of each. Short buffers of like length are folded together, which is far faster."""
    groups: dict[int, dict[int, bytes]] = {}
    for i, view in enumerate(memoryview(buffer) for buffer in buffers):
        block = _START + view[:_BLOCK]
        for start in range(_BLOCK, len(view), _BLOCK):
            block = _folded([block], _levels(len(block))).tobytes() + view[start : start + _BLOCK]
        groups.setdefault(_levels(len(block)), {})[i] = block
    words = np.zeros(len(buffers), "<u4")
    for levels, blocks in groups.items():
        words[list(blocks)] = _folded(list(blocks.values()), levels)
    crc = ~_moved(words, 0)
    return ((crc >> 15 | crc << 17) + np.uint32(0xA282EAD8)).tolist()


def masked(data: Any) -> int:
    """The CRC-32C of a flat buffer of bytes, rotated and offset as TensorFlow stores it."""
    return masked_each([data])[0]
