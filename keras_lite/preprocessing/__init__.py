"""The data helpers of Keras 2, and the older home of the loaders in `utils`."""

from keras_lite.data.loaders import image_dataset_from_directory, text_dataset_from_directory
from keras_lite.data.slicing import timeseries_dataset_from_array
from keras_lite.preprocessing import image, sequence, text

__all__ = [
    "image",
    "image_dataset_from_directory",
    "sequence",
    "text",
    "text_dataset_from_directory",
    "timeseries_dataset_from_array",
]
