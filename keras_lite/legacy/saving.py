"""Configs in the form of Keras 2: a class name and its settings, or a function's bare name."""

from __future__ import annotations

from typing import Any

from keras_lite.core import registry, serialization
from keras_lite.saving import keras2

__all__ = ["deserialize_keras_object", "serialize_keras_object"]


def serialize_keras_object(instance: Any) -> Any:
    """Describe `instance` by its class name and `get_config`, or a function by its name."""
    if instance is None:
        return None
    if not hasattr(instance, "get_config") and hasattr(instance, "__name__"):
        return registry.get_registered_name(instance)
    if not serialization.is_envelope(envelope := serialization.serialize_keras_object(instance)):
        raise ValueError(f"Cannot serialize {instance!r}; pass a function or a Keras object.")
    name = registry.get_registered_name(type(instance))
    return {"class_name": name, "config": envelope["config"]}


def deserialize_keras_object(
    identifier: Any,
    module_objects: dict[str, Any] | None = None,
    custom_objects: dict[str, Any] | None = None,
    printable_module_name: str = "object",
) -> Any:
    """Rebuild what `serialize_keras_object` described, here or in Keras 2.

    `identifier` is that description. Names are looked up in `custom_objects` and then in
    `module_objects`. `printable_module_name` is what the error for an unknown name calls it.
    """
    known = {**(module_objects or {}), **(custom_objects or {})}
    if isinstance(identifier, dict):
        config = keras2.upgrade(identifier) if keras2.is_keras2(identifier) else identifier
        return serialization.deserialize_keras_object(config, known)
    if not isinstance(identifier, str):
        return identifier
    if (found := registry.get_registered_object(identifier, known)) is None:
        raise ValueError(
            f"Unknown {printable_module_name} '{identifier}'; pass it in `custom_objects`."
        )
    return found() if isinstance(found, type) else found
