"""Protocol buffers and CRC-32C, against their published examples and a plain reference."""

import numpy as np
import pytest

from keras_lite.core import crc32c
from keras_lite.core.protobuf import Message, field, varint


def plain_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


@pytest.mark.parametrize("size", [0, 1, 3, 4, 5, 60, 61, 200])
def test_the_checksum_is_crc32c_within_and_across_blocks(size, monkeypatch):
    assert plain_crc(b"123456789") == 0xE3069283
    monkeypatch.setattr(crc32c, "_BLOCK", 60)
    crc = plain_crc(data := np.random.default_rng(size).bytes(size))
    assert crc32c.masked(data) == ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32


def test_fields_are_written_and_read():
    assert field(1, 150) + field(2, "hi") == bytes.fromhex("089601" + "12026869")
    packed = field(3, varint(0) + varint(-2)) + field(3, 2**40)
    message = Message(packed + field(4, field(1, "é")) * 2 + bytes.fromhex("2d0000803f"))
    assert message.integers(3) == [0, -2, 2**40]
    assert [child.text(1) for child in message.children(4)] == ["é", "é"]
    assert np.frombuffer(message.blob(5), "<f4") == 1
    assert (message.integer(9), message.text(9), 9 in message) == (0, "", False)


@pytest.mark.parametrize("data", ["0896", "120568", "0b", "08" + "ff" * 11])
def test_malformed_bytes_are_refused(data):
    with pytest.raises(ValueError):
        Message(bytes.fromhex(data))
