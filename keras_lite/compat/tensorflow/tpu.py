"""`tf.tpu`."""

from typing import Any

from keras_lite.compat.tensorflow._op import Namespace


def _initialize_tpu_system(cluster_resolver: Any = None) -> None:
    """JAX has initialized the TPU by the time a resolver exists."""


experimental = Namespace("tpu.experimental", initialize_tpu_system=_initialize_tpu_system)
__all__ = ["experimental"]
