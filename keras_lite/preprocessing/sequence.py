"""The sequence helpers of Keras 2, and the older home of `utils.pad_sequences`."""

from keras_lite.data.arrays import pad_sequences
from keras_lite.legacy.preprocessing.sequence import (
    TimeseriesGenerator,
    make_sampling_table,
    skipgrams,
)

__all__ = ["TimeseriesGenerator", "make_sampling_table", "pad_sequences", "skipgrams"]
