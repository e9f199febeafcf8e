"""The closed set of classes and functions that a file may name."""

from __future__ import annotations

import inspect
import sys
import threading
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from keras_lite.core.naming import snake_case

T = TypeVar("T")

# Keras's namespace -> name -> object, aliases included; and each object's first namespace.
_builtins: dict[str, dict[str, Any]] = {}
_homes: dict[Any, str] = {}
_custom: dict[str, Any] = {}
_custom_names: dict[Any, str] = {}
_NICKNAMES = {"normal": "RandomNormal", "uniform": "RandomUniform", "one": "Ones", "zero": "Zeros"}
_UTILITIES = {"get", "serialize", "deserialize", "jit"}


class _Scopes(threading.local):
    objects: dict[str, Any] = {}


_scopes = _Scopes()


def publish(module_name: str, namespace: str | None = None, names: Iterable[str] = ()) -> None:
    """Let files name the classes and functions in a module's `__all__`, or its `names`.

    Only for modelling objects. `namespace` is Keras's name for the module, if it is not ours
    with `keras` for `keras_lite`.
    """
    module = sys.modules[module_name]
    namespace = namespace or module_name.replace("keras_lite", "keras", 1)
    table = _builtins.setdefault(namespace, {})
    for name in names or module.__all__:
        item = getattr(module, name)
        if name not in _UTILITIES and (inspect.isfunction(item) or hasattr(item, "from_config")):
            table[name] = item
            # A function in two namespaces is filed under metrics, not losses; activations, not ops.
            is_preferred = namespace in ("keras.metrics", "keras.activations")
            if item not in _homes or (is_preferred and inspect.isfunction(item)):
                _homes[item] = namespace


def exported(module_name: str) -> list[str]:
    """The public classes and functions of a namespace that gathers them by star imports."""
    return sorted(
        name
        for name, item in vars(sys.modules[module_name]).items()
        if callable(item) and not name.startswith("_") and item.__module__.startswith("keras_lite")
    )


def home(item: Any) -> str | None:
    """Keras's namespace for a built-in class or function; `None` for anything else."""
    return _homes.get(item)


def builtin(name: str, namespace: str) -> Any:
    """The built-in that `namespace` has under `name` or its snake-case form, or `None`."""
    table = _builtins.get(namespace, {})
    if namespace == "keras.optimizers":  # whose names are known in any case
        name = next((key for key in table if key.lower() == name.lower()), name)
    if namespace == "keras.initializers":
        name = _NICKNAMES.get(name, name)
    return table.get(name) or next((v for k, v in table.items() if snake_case(k) == name), None)


def builtin_names(namespace: str) -> list[str]:
    """The names that `namespace` has."""
    return list(_builtins.get(namespace, {}))


def namespaces() -> list[str]:
    """The namespaces that hold built-ins."""
    return list(_builtins)


class CustomObjectScope:
    """In a `with` block, let configs and string arguments name classes and functions of your own.

    Args:
        custom_objects: A dict from name to class or function.
    """

    def __init__(self, custom_objects: dict[str, Any] | None) -> None:
        self.custom_objects = custom_objects or {}

    def __enter__(self) -> CustomObjectScope:
        self._outer = _scopes.objects
        _scopes.objects = {**self._outer, **self.custom_objects}
        return self

    def __exit__(self, *error: object) -> None:
        _scopes.objects = self._outer


def get_custom_objects() -> dict[str, Any]:
    """The live table of registered classes and functions, by name."""
    return _custom


def register_keras_serializable(
    package: str = "Custom", name: str | None = None
) -> Callable[[T], T]:
    """Decorate a class or function so that saved models can name it, as `package>name`.

    `name` defaults to the object's own. A model that uses it then loads without `custom_objects`,
    in any program that has run the decorator.

    >>> @keras.saving.register_keras_serializable("shop")
    ... def doubled(x):
    ...     return 2 * x
    >>> keras.saving.get_registered_name(doubled)
    'shop>doubled'
    """

    def register(item: Any) -> Any:
        if inspect.isclass(item) and not hasattr(item, "get_config"):
            raise ValueError(f"{item.__name__} cannot be registered; give it a `get_config`.")
        key = f"{package}>{name or item.__name__}"
        _custom[key], _custom_names[item] = item, key
        return item

    return register


def get_registered_name(obj: Any) -> str:
    """The name under which the class or function `obj` is saved: the registered one, or its own."""
    return _custom_names.get(obj) or obj.__name__


def get_registered_object(
    name: str,
    custom_objects: dict[str, Any] | None = None,
    module_objects: dict[str, Any] | None = None,
) -> Any:
    """The custom class or function called `name`, or `None`.

    It is looked for in the open scopes, among the registered objects, and then in the dicts
    `custom_objects` and `module_objects`.
    """
    for table in (_scopes.objects, _custom, custom_objects, module_objects):
        if table and name in table:
            return table[name]
    return None
