"""Which dtype layers compute in, and which they keep their weights in."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from keras_lite.core import dtypes, masks, registry, serialization, settings
from keras_lite.core.arguments import one_of, positive_int
from keras_lite.core.configurable import Configurable
from keras_lite.core.tensors import is_tensor, to_tensor
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Config, DType, Identifier
from keras_lite.core.watch import revision

__all__ = [
    "AWQDTypePolicy", "DTypePolicy", "DTypePolicyMap", "FloatDTypePolicy", "GPTQDTypePolicy",
    "Int4DTypePolicy", "QuantizedDTypePolicy", "QuantizedFloat8DTypePolicy", "deserialize", "get",
    "serialize",
]  # fmt: skip


@declares(Trait.ALL, family=True)
class DTypePolicy(Configurable):
    """Says which dtype a layer computes in, and which it keeps its weights in.

    Pass one, or its name, as a layer's `dtype`, or to `config.set_dtype_policy` for all layers.

    Args:
        name: A dtype's name, for both. "mixed_float16" and "mixed_bfloat16" compute in 16 bits and
            keep the weights in float32. `None` is the name of the global policy.

    >>> policy = keras.DTypePolicy("mixed_bfloat16")
    >>> policy.compute_dtype, policy.variable_dtype
    ('bfloat16', 'float32')
    """

    _is_immutable = True
    quantization_mode: str | None = None

    def __init__(self, name: str | None = None) -> None:
        name = dtype_policy().name if name is None else name
        if not isinstance(name, str):
            raise TypeError(f"`name` is {name!r}; use a string such as 'mixed_float16'.")
        if "_from_" in name:
            raise ValueError(f"'{name}' is quantized; make it with `dtype_policies.get`.")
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

    def _for_path(self, path: str | None) -> DTypePolicy:
        """The policy of the layer at `path` that has this one."""
        return self

    def _replaced(self, path: str | None, policy: DTypePolicy) -> DTypePolicy:
        """What that layer has once it is given `policy`."""
        return policy

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DTypePolicy) and self.get_config() == other.get_config()

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f'<DTypePolicy "{self.name}">'


class FloatDTypePolicy(DTypePolicy):
    """An older name of `DTypePolicy`."""


class QuantizedDTypePolicy(DTypePolicy):
    """The policy of a quantized layer, named like "int8_from_float32".

    Args:
        mode: "int8", "int4", "float8" or "ternary".
        source_name: The float policy that gives its dtypes. `None` is the global one.
    """

    _modes: tuple[str, ...] = ("int8", "int4", "float8", "ternary")
    #: The attributes for the numbers that follow the mode, each after a slash.
    _numbers: tuple[str, ...] = ()

    def __init__(self, mode: str, source_name: str | None = None) -> None:
        super().__init__(None if source_name == "None" else source_name)
        self.source_name, self.name, self._mode_text = self.name, f"{mode}_from_{self.name}", mode
        kind, *numbers = str(mode).split("/")
        self.mode = self.quantization_mode = one_of("mode", kind, self._modes)
        is_valid = all(re.fullmatch(r"-1|[1-9]\d*", number) for number in numbers)
        if len(numbers) != len(self._numbers) or not is_valid:
            wanted = "/".join([kind, *(f"<{name}>" for name in self._numbers)])
            raise ValueError(
                f"`mode` is '{mode}'; write it as '{wanted}', with sizes above 0 or -1."
            )
        vars(self).update(zip(self._numbers, map(int, numbers)))
        if kind == "int8" and self.compute_dtype == "float16":
            raise ValueError("int8 overflows in float16; compute in bfloat16 or float32.")

    def __repr__(self) -> str:
        return f'<{type(self).__name__} "{self.name}">'

    def _with_source(self, name: str) -> QuantizedDTypePolicy:
        return type(self).from_config({**self.get_config(), "source_name": name})

    def _base_config(self) -> Config:
        return {"mode": self._mode_text}


class QuantizedFloat8DTypePolicy(QuantizedDTypePolicy):
    """The policy of a layer that trains in float8.

    Args:
        amax_history_length: How many steps' largest magnitudes decide each scale.
    """

    _modes = ("float8",)
    default_amax_history_length = 1024

    def __init__(
        self, mode: str, source_name: str | None = None, amax_history_length: int = 1024
    ) -> None:
        super().__init__(mode, source_name)
        self.amax_history_length = positive_int("amax_history_length", amax_history_length)


class Int4DTypePolicy(QuantizedDTypePolicy):
    """The policy of an int4 layer. `mode` is "int4/<block_size>", with -1 for no groups."""

    _modes, _numbers = ("int4",), ("block_size",)

    def __init__(self, mode: str, source_name: str | None = None) -> None:
        # Older files of Keras have the block size None.
        super().__init__("int4/-1" if mode == "int4/None" else mode, source_name)


class GPTQDTypePolicy(QuantizedDTypePolicy):
    """The policy of a layer that GPTQ quantized. `mode` is "gptq/<weight_bits>/<group_size>"."""

    _modes, _numbers = ("gptq",), ("weight_bits", "group_size")
    weight_bits: int

    def __init__(self, mode: str, source_name: str | None = None) -> None:
        super().__init__(mode, source_name)
        one_of("weight_bits", self.weight_bits, (2, 3, 4, 8))


class AWQDTypePolicy(QuantizedDTypePolicy):
    """The policy of a layer that AWQ quantized. `mode` is "awq/4/<group_size>"."""

    _modes, _numbers = ("awq",), ("weight_bits", "group_size")
    weight_bits: int

    def __init__(self, mode: str, source_name: str | None = None) -> None:
        super().__init__(mode, source_name)
        one_of("weight_bits", self.weight_bits, (4,))


class DTypePolicyMap(DTypePolicy, MutableMapping):
    """A dtype policy per layer, looked up by the layer's path.

    Args:
        default_policy: The policy of the layers that no key matches. `None` is the global one.
        policy_map: A dict from a path, or a regular expression for a whole path, to a policy or its
            name. A path may match only one expression.
    """

    def __init__(
        self, default_policy: Identifier = None, policy_map: dict[str, Any] | None = None
    ) -> None:
        if not isinstance(policy_map, Mapping | None):
            raise TypeError(f"`policy_map` is {policy_map!r}; use a dict from paths to policies.")
        self._given_default = default_policy
        self.default_policy = get(default_policy)
        super().__init__(getattr(self.default_policy, "source_name", self.default_policy.name))
        self.name = f"map_{self.default_policy.name}"
        self.quantization_mode = self.default_policy.quantization_mode
        self._policies = {key: get(value) for key, value in (policy_map or {}).items()}

    def _for_path(self, path: str | None) -> DTypePolicy:
        return self[path] if path else self.default_policy

    def _replaced(self, path: str | None, policy: DTypePolicy) -> DTypePolicy:
        if not path or isinstance(policy, DTypePolicyMap):
            return policy
        self._policies[path] = policy
        return self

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

    def __repr__(self) -> str:
        names = [(key, policy.name) for key, policy in self.items()]
        return f"<DTypePolicyMap default_policy={self.default_policy.name}, mapping={names}>"

    def __contains__(self, key: object) -> bool:
        return key in self._policies

    def __iter__(self) -> Iterator[str]:
        return iter(self._policies)

    def __len__(self) -> int:
        return len(self._policies)

    def get_config(self) -> Config:
        config = {"default_policy": self._given_default, "policy_map": self._policies}
        return serialization.serialize_keras_object(config)


_QUANTIZED: dict[str, type[QuantizedDTypePolicy]] = {
    "float8": QuantizedFloat8DTypePolicy,
    "int4/": Int4DTypePolicy,
    "gptq/": GPTQDTypePolicy,
    "awq/": AWQDTypePolicy,
}


def dtype_policy() -> DTypePolicy:
    """The policy of layers that are given no `dtype`."""
    return settings.values.dtype_policy or DTypePolicy(settings.floatx())


def set_dtype_policy(policy: Identifier) -> None:
    """Give `policy` to the layers that are created from now on without a `dtype`.

    It is a `DTypePolicy`, or a name such as "mixed_bfloat16". `None` goes back to `floatx()`.
    """
    chosen = None if policy is None else get(policy)
    if chosen is not None and chosen.quantization_mode:
        raise ValueError(
            f"Most layers cannot follow the quantized policy '{chosen.name}'; give it to single "
            "layers as their `dtype`, or call `Model.quantize`."
        )
    settings.values.dtype_policy = chosen


def get(identifier: Identifier) -> DTypePolicy:
    """The policy for `identifier`: a name, a dtype, a config, or `None` for the global one."""
    if identifier is None:
        return dtype_policy()
    if isinstance(identifier, dict):
        return deserialize(identifier)
    if isinstance(identifier, DTypePolicy):
        return identifier
    is_name = isinstance(identifier, str)
    if is_name and "_from_" in identifier:
        mode, _, source = identifier.partition("_from_")
        return _QUANTIZED.get("".join(mode.partition("/")[:2]), QuantizedDTypePolicy)(mode, source)
    return DTypePolicy(identifier if is_name else dtypes.standardize_dtype(identifier))


def serialize(dtype_policy: DTypePolicy) -> Config:
    """`dtype_policy` as JSON-ready data for `deserialize`."""
    return serialization.serialize_keras_object(dtype_policy)


def deserialize(config: Config, custom_objects: dict[str, Any] | None = None) -> DTypePolicy:
    """The policy that `config` describes. `custom_objects` has your own classes by name."""
    return serialization.deserialize_keras_object(config, custom_objects)


registry.publish(__name__, "keras", ["DTypePolicy", "FloatDTypePolicy"])
registry.publish(__name__)
