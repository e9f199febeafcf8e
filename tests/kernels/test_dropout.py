import jax
import numpy as np

from keras_lite.kernels import compiler
from keras_lite.kernels.dropout import keep_mask

draw = jax.jit(lambda key, keep: keep_mask(key, (400, 500), keep))
# Five standard errors of a correlation between this many independent values.
NOISE = 5 / np.sqrt(400 * 500)


def mask(first, second, keep=0.5):
    return np.asarray(draw(np.uint32([first, second]), keep))


def correlation(a, b):
    return abs(np.corrcoef(a.ravel(), b.ravel())[0, 1])


def test_keeps_the_share_asked_for():
    for keep in (0.001, 0.3, 0.9):
        assert abs(mask(0, 0, keep).mean() - keep) < NOISE * np.sqrt(keep * (1 - keep))
    assert mask(0, 0, 1.0).all()
    assert not mask(0, 0, 0.0).any()


def test_neighbouring_keys_and_cells_are_unrelated():
    base = mask(7, 0)
    np.testing.assert_array_equal(base, mask(7, 0))
    for key in [(7, 1), (7, 2), (6, 0), (0, 7), (7, 2**31)]:
        assert correlation(base, mask(*key)) < NOISE
    for shift in (1, 2, 256, 500, 2**16):
        assert correlation(base, np.roll(base, shift)) < NOISE


def test_a_gpu_draws_the_same_mask_without_a_loop(monkeypatch):
    wanted = mask(7, 3)
    monkeypatch.setattr(compiler, "platform", lambda: "gpu")
    lowered = jax.jit(lambda key: keep_mask(key, (400, 500), 0.5)).lower(np.uint32([7, 3]))
    assert "while" not in lowered.as_text()
    np.testing.assert_array_equal(lowered.compile()(np.uint32([7, 3])), wanted)
