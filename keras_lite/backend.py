"""The few helpers that Keras 3 keeps under `keras.backend`."""

import gc

from keras_lite.config import backend
from keras_lite.core import naming, seeds, settings
from keras_lite.core.dtypes import is_float_dtype, is_int_dtype, result_type, standardize_dtype
from keras_lite.core.naming import get_uid
from keras_lite.core.settings import (
    epsilon,
    floatx,
    image_data_format,
    set_epsilon,
    set_floatx,
    set_image_data_format,
)
from keras_lite.core.symbolic import is_keras_tensor

__all__ = [
    "backend", "clear_session", "epsilon", "floatx", "get_uid", "image_data_format",
    "is_float_dtype", "is_int_dtype", "is_keras_tensor", "result_type", "set_epsilon", "set_floatx",
    "set_image_data_format", "standardize_dtype",
]  # fmt: skip


def clear_session(free_memory: bool = True) -> None:
    """Reset automatic names, the global dtype policy and the global random generator.

    With `free_memory` it also runs Python's garbage collector. Existing models keep working.

    >>> keras.backend.clear_session()
    >>> layers.Dense(1).name, layers.Dense(1).name
    ('dense', 'dense_1')
    """
    naming.reset_names()
    seeds.reset_global_generator()
    settings.values.dtype_policy = None
    if free_memory:
        gc.collect()
