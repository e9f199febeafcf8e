"""Input pipelines over NumPy."""

from keras_lite.data.dataset import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Dataset
from keras_lite.data.files import (
    FixedLengthRecordDataset,
    TextLineDataset,
    TFRecordDataset,
    TFRecordWriter,
)
from keras_lite.data.iterators import Options
from keras_lite.data.specs import TensorSpec

__all__ = [
    "AUTOTUNE", "INFINITE_CARDINALITY", "UNKNOWN_CARDINALITY", "Dataset",
    "FixedLengthRecordDataset", "Options", "TFRecordDataset", "TFRecordWriter", "TensorSpec",
    "TextLineDataset",
]  # fmt: skip
