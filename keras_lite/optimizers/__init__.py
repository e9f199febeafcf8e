"""Optimizers and learning-rate schedules."""

from typing import Any as _Any

from keras_lite.core import registry as _registry
from keras_lite.core import serialization as _serialization
from keras_lite.optimizers import schedules
from keras_lite.optimizers.adam import *
from keras_lite.optimizers.classic import *
from keras_lite.optimizers.composite import *
from keras_lite.optimizers.matrix import *
from keras_lite.optimizers.optimizer import Optimizer


def get(identifier: _Any) -> _Any:
    """The optimizer that `identifier` stands for: a name such as "adam", a config, or itself."""
    found = _serialization.resolve(identifier, "keras.optimizers")
    if found is not None and not isinstance(found, Optimizer):
        raise ValueError(f"{identifier!r} is not a keras_lite optimizer; pass one, or its name.")
    return found


def serialize(optimizer: Optimizer) -> _Any:
    """The class and the settings of `optimizer`, as JSON-ready data for `deserialize`."""
    return _serialization.serialize_keras_object(optimizer)


def deserialize(config: _Any, custom_objects: dict[str, _Any] | None = None) -> _Any:
    """The optimizer that `config` describes. `custom_objects` has your own classes by name."""
    with _registry.CustomObjectScope(custom_objects):
        return get(config)


__all__ = _registry.exported(__name__)
_registry.publish(__name__)
__all__ += ["schedules"]
