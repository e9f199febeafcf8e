"""The part of TensorFlow 2 that Keras programs use, over our own ops, data and runtime.

A file without a leading underscore is the namespace of its name, such as `tf.math`. The names of
the top level come from `TOP_LEVEL`. A program sees only what a file lists in `__all__`.
"""

import importlib
import sys
from typing import Any

from keras_lite.compat.tensorflow._op import TOP_LEVEL, Namespace

#: The release of TensorFlow with which the facade is compared.
VERSION = "2.22.1"
# The names that the top level shares with a namespace.
_SHARED = {
    "dtypes": """DType as_dtype bfloat16 bool cast complex complex64 complex128 double float16
        float32 float64 half int8 int16 int32 int64 saturate_cast string uint8 uint16 uint32
        uint64""",
    "math": """abs acos acosh add add_n argmax argmin asin asinh atan atan2 atanh cos cosh cumsum
        divide equal exp floor greater greater_equal less less_equal logical_and logical_not
        logical_or maximum minimum multiply negative not_equal pow reduce_all reduce_any
        reduce_logsumexp reduce_max reduce_mean reduce_min reduce_prod reduce_sum round scalar_mul
        sigmoid sign sin sinh sqrt square subtract tan tanh truediv""",
    "linalg": "einsum matmul norm tensordot",
    "strings": "as_string",
    "debugging": "Assert assert_equal assert_greater assert_less assert_rank",
}


def root() -> Namespace:
    """What `import tensorflow` gives."""
    keras = sys.modules["keras"]
    names: dict[str, Any] = {"keras": keras, "__version__": VERSION, "newaxis": None}
    names |= {
        name: getattr(keras, name) for name in ("initializers", "losses", "metrics", "optimizers")
    }
    for part in (*TOP_LEVEL, *_SHARED):
        module = importlib.import_module(f"{__name__}.{part}")
        wanted = _SHARED[part].split() if part in _SHARED else module.__all__
        names |= {name: getattr(module, name) for name in wanted}
    tf = Namespace("", **names)
    vars(tf)["version"] = Namespace("version", VERSION=VERSION)
    vars(tf.compat)["v2"] = tf
    vars(tf.compat.v1)["keras"] = keras
    return tf
