"""What Keras 2 had and Keras 3 lacks. Only the reader of old files creates these."""

from keras_lite.core import registry
from keras_lite.layers.retired.dense import (
    Highway,
    LocallyConnected1D,
    LocallyConnected2D,
    MaxoutDense,
    RandomFourierFeatures,
)
from keras_lite.layers.retired.tf_op import TensorFlowOp
from keras_lite.layers.retired.variants import (
    AreaResizing,
    BatchNormalization,
    CornerUpSampling2D,
    RandomHeight,
    RandomWidth,
    SwapBatchAndTime,
)

#: The module under which files name them.
NAMESPACE = "keras_lite.retired"

__all__ = [
    "AreaResizing", "BatchNormalization", "CornerUpSampling2D", "Highway", "LocallyConnected1D",
    "LocallyConnected2D", "MaxoutDense", "RandomFourierFeatures", "RandomHeight", "RandomWidth",
    "SwapBatchAndTime", "TensorFlowOp",
]  # fmt: skip
registry.publish(__name__, NAMESPACE)
