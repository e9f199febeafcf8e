"""Losses: as classes, which weigh and reduce, and as plain functions."""

from typing import Any as _Any

from keras_lite.core import registry as _registry
from keras_lite.core import serialization as _serialization
from keras_lite.losses.classes import *
from keras_lite.losses.crossentropy import *
from keras_lite.losses.functions import *
from keras_lite.losses.loss import Loss

_SHORT_NAMES = {
    "bce": "binary_crossentropy",
    "kld": "kl_divergence",
    "mae": "mean_absolute_error",
    "mape": "mean_absolute_percentage_error",
    "mse": "mean_squared_error",
    "msle": "mean_squared_logarithmic_error",
}


def get(identifier: _Any) -> _Any:
    """The loss that `identifier` stands for: a name like "mse", a config, a class or a callable."""
    if isinstance(identifier, str):
        identifier = _SHORT_NAMES.get(identifier.lower(), identifier)
    return _serialization.resolve_callable(identifier, "keras.losses")


def serialize(loss: _Any) -> _Any:
    """`loss`, an object or a function, as JSON-ready data for `deserialize`."""
    return _serialization.serialize_keras_object(loss)


def deserialize(name: _Any, custom_objects: dict[str, _Any] | None = None) -> _Any:
    """The loss that `name`, a name or a config, describes. `custom_objects` has yours by name."""
    with _registry.CustomObjectScope(custom_objects):
        return get(name)


__all__ = _registry.exported(__name__)
_registry.publish(__name__)
_registry.publish("keras_lite.losses.loss", "keras.src.losses.losses", ["LossFunctionWrapper"])
_registry.publish("keras_lite.losses.loss", "keras_lite", ["LossCall"])
