"""The Keras 3 API on JAX alone."""

import sys as _sys

from keras_lite import (
    activations,
    applications,
    backend,
    callbacks,
    compat,
    config,
    constraints,
    data,
    datasets,
    distillation,
    distribution,
    dtype_policies,
    initializers,
    layers,
    legacy,
    losses,
    metrics,
    mixed_precision,
    models,
    ops,
    optimizers,
    preprocessing,
    quantizers,
    random,
    regularizers,
    saving,
    text,
    tree,
    utils,
    visualization,
    wrappers,
)
from keras_lite.compat import absent as _absent
from keras_lite.core import docstrings as _docstrings
from keras_lite.core.frames import StatelessScope
from keras_lite.core.graph import Function
from keras_lite.core.naming import name_scope
from keras_lite.core.operation import Operation
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.variable import Variable
from keras_lite.dtype_policies import DTypePolicy, FloatDTypePolicy
from keras_lite.initializers import Initializer
from keras_lite.layers import Input, InputSpec, Layer
from keras_lite.layers.remat import RematScope, remat
from keras_lite.losses import Loss
from keras_lite.metrics import Metric
from keras_lite.models import Model, Sequential
from keras_lite.optimizers import Optimizer
from keras_lite.quantizers import Quantizer
from keras_lite.regularizers import Regularizer
from keras_lite.utils.scopes import SymbolicScope, device

# Spelled out, because type checkers take every other imported name to be private.
__all__ = [
    "DTypePolicy", "FloatDTypePolicy", "Function", "Initializer", "Input", "InputSpec",
    "KerasTensor", "Layer", "Loss", "Metric", "Model", "Operation", "Optimizer", "Quantizer",
    "Regularizer", "RematScope", "Sequential", "StatelessScope", "SymbolicScope", "Variable",
    "activations", "applications", "backend", "callbacks", "compat", "config", "constraints",
    "data", "datasets", "device", "distillation", "distribution", "dtype_policies", "initializers",
    "layers", "legacy", "losses", "metrics", "mixed_precision", "models", "name_scope", "ops",
    "optimizers", "preprocessing", "quantizers", "random", "regularizers", "remat", "saving",
    "text", "tree", "utils", "version", "visualization", "wrappers",
]  # fmt: skip
__version__ = "0.1.0"


def version() -> str:
    """The version of keras_lite."""
    return __version__


_absent.explain_in_loaded_modules()
_docstrings.complete_classes(_sys.modules[__name__])
