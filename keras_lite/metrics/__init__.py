"""Metrics: as classes, which add up batches, and as plain functions."""

from typing import Any as _Any

from keras_lite.core import registry as _registry
from keras_lite.core import serialization as _serialization
from keras_lite.core.naming import snake_case as _snake_case
from keras_lite.losses import (
    _SHORT_NAMES,
    binary_crossentropy,
    binary_focal_crossentropy,
    categorical_crossentropy,
    categorical_focal_crossentropy,
    categorical_hinge,
    hinge,
    huber,
    kl_divergence,
    log_cosh,
    mean_absolute_error,
    mean_absolute_percentage_error,
    mean_squared_error,
    mean_squared_logarithmic_error,
    poisson,
    sparse_categorical_crossentropy,
    squared_hinge,
)
from keras_lite.metrics.accuracy import *
from keras_lite.metrics.confusion import *
from keras_lite.metrics.curves import *
from keras_lite.metrics.metric import *
from keras_lite.metrics.overlap import *
from keras_lite.metrics.regression import *
from keras_lite.metrics.twins import *


def get(identifier: _Any) -> _Any:
    """The metric that `identifier` stands for: a name, a config, a class or a callable."""
    if isinstance(identifier, str) and _registry.get_registered_object(identifier) is None:
        classes = {_snake_case(name): name for name in __all__ if name[0].isupper()}
        identifier = _SHORT_NAMES.get(identifier.lower(), identifier)
        identifier = classes.get(identifier, identifier)
    return _serialization.resolve_callable(identifier, "keras.metrics")


def serialize(metric: _Any) -> _Any:
    """`metric`, an object or a function, as JSON-ready data for `deserialize`."""
    return _serialization.serialize_keras_object(metric)


def deserialize(config: _Any, custom_objects: dict[str, _Any] | None = None) -> _Any:
    """The metric that `config` describes. `custom_objects` has your own classes by name."""
    with _registry.CustomObjectScope(custom_objects):
        return get(config)


__all__ = _registry.exported(__name__)
_registry.publish(__name__)
