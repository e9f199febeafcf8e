"""The native resize and the compiled one against the plain one."""

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_lite.data import resize
from keras_lite.kernels.native import resize as native

SIZES = st.tuples(st.integers(1, 40), st.integers(1, 40))
OPTIONS = st.tuples(
    st.sampled_from(["bilinear", "nearest", "area", "lanczos3"]),
    st.sampled_from(["stretch", "crop", "pad"]),
    st.booleans(),
)


def plain(image, size, *options):
    resize._resize_in_numpy(image, out := np.empty((*size, image.shape[2]), "float32"), *options)
    return out


@pytest.mark.skipif(not native.is_available(), reason="needs the native kernels")
@settings(derandomize=True, deadline=None, max_examples=150)
@given(SIZES, SIZES, st.integers(1, 6), st.sampled_from(["uint8", "float32", "int64"]), OPTIONS)
def test_native_code_fills_its_result_and_no_more(old, new, channels, dtype, options):
    image = np.random.default_rng(0).integers(0, 256, (*old, channels)).astype(dtype)[::-1]
    memory = np.full((3, *new, channels), -1, "float32")
    resize.resize(image, memory[1], *options)
    np.testing.assert_allclose(memory[1], plain(image, new, *options), atol=1e-3)
    assert (memory[::2] == -1).all()


@pytest.mark.parametrize("options", [("bicubic", "stretch", True), ("bilinear", "pad", False)])
def test_jax_gives_the_same(options):
    images = np.random.default_rng(0).integers(0, 256, (2, 9, 5, 3), "uint8")
    found = resize.resized(jnp.asarray(images), (4, 8), *options)
    np.testing.assert_allclose(found, [plain(x, (4, 8), *options) for x in images], atol=1e-3)
