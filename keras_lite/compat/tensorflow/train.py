"""`tf.train`."""

from keras_lite.compat.tensorflow import _examples
from keras_lite.compat.tensorflow._checkpoint import (
    Checkpoint,
    CheckpointManager,
    latest_checkpoint,
)
from keras_lite.compat.tensorflow._examples import *  # noqa: F403

__all__ = ["Checkpoint", "CheckpointManager", "latest_checkpoint"]
__all__ += _examples.__all__
