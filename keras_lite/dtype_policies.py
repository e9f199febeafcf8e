"""Which dtype layers compute in, and which they keep their weights in."""

from __future__ import annotations

import re
from collections.abc import Iterator, MutableMapping
from typing import Any

from keras_lite.core import dtypes, masks, registry, serialization, settings
from keras_lite.core.configurable import Configurable
from keras_lite.core.tensors import is_tensor, to_tensor
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Config, DType, Identifier
from keras_lite.core.watch import revision

__all__ = ["DTypePolicy", "DTypePolicyMap", "FloatDTypePolicy", "deserialize", "get", "serialize"]


@declares(Trait.ALL, family=True)
class DTypePolicy(Configurable):
    """A dtype's name, or "mixed_float16" or "mixed_bfloat16" to keep the weights in float32."""

    _is_immutable = True
    quantization_mode = None

    def __init__(self, name: str | None = None) -> None:
        name = dtype_policy().name if name is None else name
        if not isinstance(name, str):
            raise TypeError(f"`name` is {name!r}; use a string such as 'mixed_float16'.")
        if "_from_" in name:
            raise NotImplementedError(
                f"keras_lite does not support quantization; use a float policy, not '{name}'."
            )
        is_mixed = name in ("mixed_float16", "mixed_bfloat16")
        self.name: str = name
        self.compute_dtype = dtypes.standardize_dtype(name[6:] if is_mixed else name)
        self.variable_dtype = "float32" if is_mixed else self.compute_dtype

    def convert_input(self, x: Any, autocast: bool, dtype: DType) -> Any:
        """An array as a JAX array, cast to `dtype` if it is floating and `autocast` is on."""
        array = x
        if not is_tensor(x):
            is_array = hasattr(x, "__array__") and not isinstance(x, type)
            if not is_array or dtypes.standardize_dtype(getattr(x, "dtype", None)) == "string":
                return x
            array = to_tensor(x)
        if autocast and array.dtype != dtype and dtypes.is_float_dtype(array.dtype):
            array = to_tensor(array, dtype)
        return array if array is x else masks.set_mask(array, masks.get_mask(x))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DTypePolicy) and self.get_config() == other.get_config()

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f'<DTypePolicy "{self.name}">'


class FloatDTypePolicy(DTypePolicy):
    """An older name of `DTypePolicy`."""


class DTypePolicyMap(DTypePolicy, MutableMapping):
    """A policy per layer, looked up by the layer's path or by a regular expression for it."""

    def __init__(
        self, default_policy: Identifier = None, policy_map: dict[str, Any] | None = None
    ) -> None:
        self._given_default = default_policy
        self.default_policy = get(default_policy)
        super().__init__(self.default_policy.name)
        self.name = f"map_{self.name}"
        self._policies = {key: get(value) for key, value in (policy_map or {}).items()}

    def __getitem__(self, key: str) -> DTypePolicy:
        if key in self._policies:
            return self._policies[key]
        matches = [pattern for pattern in self._policies if re.fullmatch(pattern, key)]
        if len(matches) > 1:
            raise ValueError(f"'{key}' matches each of {matches}; make the patterns distinct.")
        return self._policies[matches[0]] if matches else self.default_policy

    def __setitem__(self, key: str, policy: Identifier) -> None:
        if key in self._policies:
            raise ValueError(f"'{key}' already has a policy; delete it before setting another.")
        self._policies[key] = get(policy)
        revision.advance()

    def __delitem__(self, key: str) -> None:
        del self._policies[key]
        revision.advance()

    def __contains__(self, key: object) -> bool:
        return key in self._policies

    def __iter__(self) -> Iterator[str]:
        return iter(self._policies)

    def __len__(self) -> int:
        return len(self._policies)

    def get_config(self) -> Config:
        config = {"default_policy": self._given_default, "policy_map": self._policies}
        return serialization.serialize_keras_object(config)


def dtype_policy() -> DTypePolicy:
    """The policy of layers that are given no `dtype`."""
    return settings.values.dtype_policy or DTypePolicy(settings.floatx())


def set_dtype_policy(policy: Identifier) -> None:
    """Set the policy of layers that are given no `dtype`."""
    settings.values.dtype_policy = None if policy is None else get(policy)


def get(identifier: Identifier) -> DTypePolicy:
    """The policy that a name, a dtype or a config stands for; `None` is the global one."""
    if identifier is None:
        return dtype_policy()
    if isinstance(identifier, dict):
        return deserialize(identifier)
    if isinstance(identifier, DTypePolicy):
        return identifier
    is_name = isinstance(identifier, str)
    return DTypePolicy(identifier if is_name else dtypes.standardize_dtype(identifier))


def serialize(dtype_policy: DTypePolicy) -> Config:
    """The config of a policy."""
    return serialization.serialize_keras_object(dtype_policy)


def deserialize(config: Config, custom_objects: dict[str, Any] | None = None) -> DTypePolicy:
    """The policy that `config` describes."""
    return serialization.deserialize_keras_object(config, custom_objects)


registry.publish(__name__, "keras", ["DTypePolicy", "FloatDTypePolicy"])
registry.publish(__name__)
