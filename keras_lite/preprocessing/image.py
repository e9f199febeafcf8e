"""The image helpers of Keras 2, and the older home of those in `utils`."""

from keras_lite.data.images import array_to_img, img_to_array, load_img, save_img, smart_resize
from keras_lite.legacy.preprocessing.image import ImageDataGenerator
from keras_lite.legacy.preprocessing.iterators import (
    DirectoryIterator,
    Iterator,
    NumpyArrayIterator,
)
from keras_lite.legacy.preprocessing.transforms import (
    apply_affine_transform,
    apply_brightness_shift,
    apply_channel_shift,
    random_brightness,
    random_channel_shift,
    random_rotation,
    random_shear,
    random_shift,
    random_zoom,
)

__all__ = [
    "DirectoryIterator", "ImageDataGenerator", "Iterator", "NumpyArrayIterator",
    "apply_affine_transform", "apply_brightness_shift", "apply_channel_shift", "array_to_img",
    "img_to_array", "load_img", "random_brightness", "random_channel_shift", "random_rotation",
    "random_shear", "random_shift", "random_zoom", "save_img", "smart_resize",
]  # fmt: skip
