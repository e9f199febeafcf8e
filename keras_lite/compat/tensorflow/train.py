"""`tf.train`."""

from keras_lite.compat.tensorflow._checkpoint import (
    Checkpoint,
    CheckpointManager,
    latest_checkpoint,
)

__all__ = ["Checkpoint", "CheckpointManager", "latest_checkpoint"]
