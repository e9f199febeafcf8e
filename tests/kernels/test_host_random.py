import jax
import numpy as np
import pytest

from keras_lite.kernels import host_random

SHAPE = (3, 7001)  # more than one block
KEYS = [np.array(key, np.uint32) for key in ([0, 0], [7, 3], [2**32 - 1, 2**32 - 1])]


@pytest.mark.parametrize("key", KEYS)
def test_the_bits_are_jaxs(key):
    expected = jax.random.bits(key, SHAPE, "uint32").ravel()
    np.testing.assert_array_equal(host_random.bits(key, 5, expected.size), expected[5:])


@pytest.mark.parametrize("key", KEYS)
def test_the_floats_are_jaxs_to_rounding(key):
    pairs = [
        (host_random.uniform(key, SHAPE, -0.3, 2), jax.random.uniform(key, SHAPE, "f", -0.3, 2)),
        (host_random.normal(key, SHAPE), jax.random.normal(key, SHAPE)),
        (host_random.truncated_normal(key, SHAPE), jax.random.truncated_normal(key, -2, 2, SHAPE)),
    ]
    for ours, theirs in pairs:
        assert ours.dtype == np.float32
        np.testing.assert_allclose(ours, theirs, rtol=5e-6, atol=3e-7)


def test_other_settings_are_left_to_jax():
    float32 = np.dtype("float32")
    assert host_random.can_draw(KEYS[0], SHAPE, float32)
    assert not host_random.can_draw(KEYS[0], SHAPE, np.dtype("float16"))
    assert not host_random.can_draw(jax.random.key(0), SHAPE, float32)
    with jax.threefry_partitionable(False):
        assert not host_random.can_draw(KEYS[0], SHAPE, float32)
