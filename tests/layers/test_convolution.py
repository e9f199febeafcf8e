import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers


def test_causal_padding_looks_only_back():
    layer = layers.Conv1D(1, 2, padding="causal", dilation_rate=2, kernel_initializer="ones")
    result = layer(np.float32([1, 10, 100, 1000]).reshape(1, 4, 1))
    assert result.ravel().tolist() == [1, 10, 101, 1010]


def test_a_subclass_can_change_the_kernel():
    class Negated(layers.Conv1D):
        def convolution_op(self, inputs, kernel):
            return super().convolution_op(inputs, -kernel)

    layer = Negated(1, 1, kernel_initializer="ones")
    assert layer(np.ones((1, 1, 1), "float32")).item() == -1
    assert Negated.from_config(layer.get_config()).kernel_size == (1,)


def test_unknown_sizes_stay_unknown():
    x = keras.Input((None, 9, 4))
    for layer, width in [
        (layers.Conv2D(4, 3, strides=2), 4),
        (layers.SeparableConv2D(4, 3, strides=2, padding="same"), 5),
        (layers.Conv2DTranspose(4, 3, strides=2), 19),
        (layers.MaxPooling2D(), 4),
        (layers.AveragePooling2D(2, padding="same"), 5),
    ]:
        assert layer(x).shape == (None, None, width, 4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: layers.Conv2D(0, 3), "`filters` is 0"),
        (lambda: layers.Conv2D(4, (3, 3, 3)), "`kernel_size`"),
        (lambda: layers.Conv2D(4, 3, padding="causal"), "`padding`"),
        (lambda: layers.Conv2D(4, 3, strides=2, dilation_rate=2), "cannot combine"),
        (lambda: layers.Conv2D(3, 3, groups=2), "3 filters into 2 groups"),
        (lambda: layers.Conv2D(4, 3, groups=2)(keras.Input((8, 8, 3))), "3 channels into 2"),
        (lambda: layers.Conv2D(4, 3)(keras.Input((8, 8, None))), "known number of channels"),
        (lambda: layers.Conv2D(4, 3)(keras.Input((8, 8))), "4 axes"),
        (lambda: layers.Conv2D(4, 3)(keras.Input((2, 8, 1))), "does not fit"),
        (lambda: layers.MaxPooling2D()(keras.Input((1, 8, 1))), "does not fit"),
    ],
)
def test_bad_input_is_explained(make, message):
    with pytest.raises(ValueError, match=message):
        make()
