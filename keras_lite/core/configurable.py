"""Configs derived from constructors."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Self

from keras_lite.core import registry, serialization, traits
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Config
from keras_lite.core.watch import Watched

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class NoConfig(TypeError, NotImplementedError):
    """An argument cannot be saved, which an own `get_config` would mend."""


@functools.lru_cache(maxsize=1024)
def signature_of(method: Any) -> inspect.Signature:
    """The signature of a function defined in a class, without `self`."""
    signature = inspect.signature(method)
    return signature.replace(parameters=list(signature.parameters.values())[1:])


def named_parameters(method: Any) -> list[str]:
    """The names of a method's parameters, without `self`, `*args` and `**kwargs`."""
    return [n for n, p in signature_of(method).parameters.items() if p.kind not in _VARIADIC]


def takes_any_keyword(method: Any) -> bool:
    """Whether a method has `**kwargs`."""
    return any(p.kind is p.VAR_KEYWORD for p in signature_of(method).parameters.values())


@declares(Trait.ALL)
class Configurable(Watched):
    """Gives a class `get_config` and `from_config`.

    With `Trait.DERIVED_CONFIG`, the config has an entry for each constructor parameter, read from
    the attribute of that name. Any other class that does not override `get_config` gets the
    arguments it was called with.
    """

    #: Constructor parameters to leave out of the config, and attributes to add to it.
    _config_omit: tuple[str, ...] = ()
    _config_extra: tuple[str, ...] = ()
    _constructor_call: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        instance = super().__new__(cls)
        if not traits.has(cls, Trait.DERIVED_CONFIG):
            vars(instance)["_constructor_call"] = (args, kwargs)
        return instance

    def _base_config(self) -> Config:
        """The entries that every object of this family has, such as `name`."""
        return {}

    def get_config(self) -> Config:
        """The constructor arguments that recreate this object, as JSON-ready data."""
        kind: Any = type(self)
        config = self._base_config()
        has_own_constructor = inspect.isfunction(kind.__init__) and not traits.method_has(
            kind, "__init__", Trait.DERIVED_CONFIG
        )
        if has_own_constructor and traits.method_has(kind, "get_config", Trait.DERIVED_CONFIG):
            if not takes_any_keyword(kind.__init__):
                config = {k: v for k, v in config.items() if k in named_parameters(kind.__init__)}
            config = {**self._given_arguments(), **config}
        else:
            base: Any = next(c for c in kind.__mro__ if traits.has(c, Trait.DERIVED_CONFIG))
            for name in (*self._config_parameters(base.__init__), *self._config_extra):
                if name not in config and name not in self._config_omit:
                    config[name] = getattr(self, name)
        with serialization.session("writing"):
            return {name: self._config_value(name, value) for name, value in config.items()}

    def _config_parameters(self, constructor: Any) -> list[str]:
        return named_parameters(constructor)

    def _given_arguments(self) -> Config:
        args, kwargs = self._constructor_call
        bound = signature_of(type(self).__init__).bind(*args, **kwargs)
        bound.apply_defaults()
        arguments = {}
        for name, value in bound.arguments.items():
            kind = bound.signature.parameters[name].kind
            if kind is inspect.Parameter.VAR_KEYWORD:
                arguments.update(value)
            elif kind is not inspect.Parameter.VAR_POSITIONAL:
                arguments[name] = value
            elif value:
                raise NotImplementedError(
                    f"{type(self).__name__} took positional `*{name}`, which a config cannot "
                    "hold; pass them by keyword, or write `get_config` and `from_config`."
                )
        return arguments

    def _config_value(self, name: str, value: Any) -> Any:
        is_function = inspect.isfunction(value)
        if is_function and "activation" in name and registry.home(value) == "keras.activations":
            return value.__name__
        try:
            return serialization.serialize_keras_object(value)
        except TypeError as error:
            raise NoConfig(
                f"The argument `{name}` of {type(self).__name__} cannot be saved. {error}"
            ) from error

    @classmethod
    def from_config(cls, config: Config, custom_objects: dict[str, Any] | None = None) -> Self:
        """Create an object from what `get_config` returned."""
        with registry.CustomObjectScope(custom_objects):
            given = {name: serialization.deserialize(x) for name, x in config.items()}
            # As in Keras, a constructor gets a plain policy by name, since it may read a dtype.
            if type(given.get("dtype")).__name__ in ("DTypePolicy", "FloatDTypePolicy"):
                given["dtype"] = given["dtype"].name
            return cls(**given)
