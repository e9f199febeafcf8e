import jax
import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers, ops

STEPS = np.float32([[[1], [3], [np.nan]]])
MASK = np.array([[True, True, False]])


def test_batch_statistics_leave_masked_steps_out():
    layer = layers.BatchNormalization(momentum=0.5, epsilon=0)
    result = ops.jit(lambda x: layer(x, training=True, mask=MASK))(STEPS)
    np.testing.assert_allclose(result[0, :2, 0], [-1, 1], atol=1e-6)
    assert [w.item() for w in layer.get_weights()[2:]] == [1, 1]


def test_a_frozen_batch_normalization_uses_and_keeps_its_averages():
    layer = layers.BatchNormalization(epsilon=0, trainable=False)
    result = ops.jit(lambda x: layer(x, training=True))(STEPS[:, :2])
    np.testing.assert_allclose(result, STEPS[:, :2], atol=1e-6)
    assert layer.moving_mean.numpy() == 0


def test_an_average_of_masked_steps_alone_is_zero():
    pool = jax.jit(lambda x, mask: layers.GlobalAveragePooling1D()(x, mask=mask))
    result = pool(np.ones((2, 2, 1), "float32"), np.array([[True, False], [False, False]]))
    assert result.tolist() == [[1], [0]]


def test_spectral_normalization_brings_the_largest_singular_value_to_one():
    dense = layers.Dense(2, use_bias=False)
    layer, x = layers.SpectralNormalization(dense, 5), np.eye(2, dtype="float32")
    layer.build(x.shape)
    train = ops.jit(lambda x: layer(x, training=True))
    for start, end in [([0, 0], [0, 0]), ([8, 1], [1, 0.125])]:
        dense.kernel.assign(np.diag(start))
        np.testing.assert_allclose(train(x), np.diag(end), atol=1e-5)
        np.testing.assert_allclose(dense.kernel, np.diag(end), atol=1e-5)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: layers.BatchNormalization(axis=1), "size of axis 1"),
        (lambda: layers.BatchNormalization(renorm=True, renorm_clipping={"a": 1}), "'rmin'"),
        (lambda: layers.LayerNormalization(axis=3), "size of axis 3"),
        (lambda: layers.GroupNormalization(4), "6 channels into 4 groups"),
        (lambda: layers.SpectralNormalization(layers.ReLU()), "no `kernel`"),
        (lambda: layers.PReLU(), "`shared_axes`"),
        (lambda: layers.ReLU(negative_slope=-1), "`negative_slope` is -1"),
    ],
)
def test_bad_input_is_explained(make, message):
    with pytest.raises(ValueError, match=message):
        make()(keras.Input((None, 6)))


@pytest.mark.parametrize("bounds", [{"rmin": 2, "rmax": 1.5}, {"dmax": -0.1}])
def test_renorm_bounds_that_nothing_meets_are_refused(bounds):
    with pytest.raises(ValueError, match="no correction can meet"):
        layers.BatchNormalization(renorm=True, renorm_clipping=bounds)


def test_groups_need_an_epsilon_above_zero():
    with pytest.raises(ValueError, match="`epsilon` is -2"):
        layers.GroupNormalization(epsilon=-2)
    with pytest.warns(UserWarning, match="gives NaN"):
        layers.GroupNormalization(epsilon=0)
