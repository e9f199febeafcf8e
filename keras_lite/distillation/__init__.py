"""Training a small model to imitate a larger one."""

from keras_lite.core import registry as _registry
from keras_lite.distillation.distiller import Distiller
from keras_lite.distillation.losses import DistillationLoss, FeatureDistillation, LogitsDistillation

__all__ = ["DistillationLoss", "Distiller", "FeatureDistillation", "LogitsDistillation"]

_registry.publish(__name__)
