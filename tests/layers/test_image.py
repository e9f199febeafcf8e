"""What the image layers do where Keras is no oracle."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from keras_lite import layers

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
RANDOM = np.random.default_rng(0)


def test_outside_training_random_crop_takes_the_centre():
    image = np.arange(36.0).reshape(1, 6, 6, 1)
    found = layers.RandomCrop(2, 2)({"images": image, "segmentation_masks": image}, training=False)
    for part in found.values():
        assert_array_equal(part, image[:, 2:4, 2:4])


@pytest.mark.parametrize("size, shape", [((2, 4), (8, 4, 1)), ((4, 2), (4, 8, 1))])
def test_random_crop_moves_along_the_only_side_with_room(size, shape):
    layer, image = layers.RandomCrop(*size, seed=0), np.arange(32.0).reshape(shape)
    assert len({layer(image)[0, 0, 0].item() for _ in range(12)}) > 2


@pytest.mark.parametrize(
    "layer, images, message",
    [
        (layers.RandomContrast(1e-6), RANDOM.normal(size=(2, 4, 4, 3)), "outside its `value_r"),
        (layers.RandomBrightness(0.1), RANDOM.uniform(size=(2, 4, 4, 3)), "from 0 to 1 but"),
    ],
)
def test_images_that_do_not_suit_the_value_range_give_one_warning(layer, images, message):
    layer(images, training=False)
    layer(RANDOM.uniform(0, 255, images.shape))
    with pytest.warns(UserWarning, match=message) as caught:
        layer(images), layer(images)
    assert len(caught) == 1


def test_inverted_images_stay_in_their_range():
    image = np.float32([-1, 0.5]).reshape(1, 2, 1)
    assert_array_equal(layers.RandomInvert((1, 1), (-1, 1))(image), -image)
