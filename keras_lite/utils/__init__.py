"""Loaders and helpers, gathered under the names that Keras gives them."""

from keras_lite.backend import clear_session
from keras_lite.config import (
    disable_interactive_logging,
    enable_interactive_logging,
    is_interactive_logging_enabled,
)
from keras_lite.core import registry
from keras_lite.core.dtypes import standardize_dtype
from keras_lite.core.seeds import set_random_seed
from keras_lite.core.symbolic import get_source_inputs, is_keras_tensor
from keras_lite.data.arrays import normalize, pad_sequences, to_categorical
from keras_lite.data.batches import pack_x_y_sample_weight, unpack_x_y_sample_weight
from keras_lite.data.downloads import get_file
from keras_lite.data.images import array_to_img, img_to_array, load_img, save_img
from keras_lite.data.loaders import (
    audio_dataset_from_directory,
    image_dataset_from_directory,
    text_dataset_from_directory,
)
from keras_lite.data.progress import Progbar
from keras_lite.data.py_dataset import PyDataset
from keras_lite.data.slicing import split_dataset, timeseries_dataset_from_array
from keras_lite.legacy import saving as legacy
from keras_lite.saving import (
    CustomObjectScope,
    custom_object_scope,
    deserialize_keras_object,
    get_custom_objects,
    get_registered_name,
    get_registered_object,
    register_keras_serializable,
    serialize_keras_object,
)
from keras_lite.utils import bounding_boxes
from keras_lite.utils.feature_space import FeatureSpace
from keras_lite.utils.frozen_config import Config
from keras_lite.utils.kernel_report import explain_kernels
from keras_lite.utils.plots import model_to_dot, plot_model

Sequence = PyDataset

__all__ = registry.exported(__name__)
__all__ += ["bounding_boxes", "legacy"]
