"""`tf.Variable`, `tf.Module`, and the initializers of the top level."""

from __future__ import annotations

import copy
import functools
import types
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from keras_lite import initializers
from keras_lite.compat.tensorflow import _op, _selection
from keras_lite.compat.tensorflow._function import FirstCall
from keras_lite.core import naming, variable
from keras_lite.core.context import eagerly
from keras_lite.core.tracking import Tracked
from keras_lite.data.specs import TensorShape

VariableAggregation = types.SimpleNamespace(
    NONE="none", SUM="sum", MEAN="mean", ONLY_FIRST_REPLICA="only_first_replica"
)
VariableSynchronization = types.SimpleNamespace(
    AUTO="auto", NONE="none", ON_WRITE="on_write", ON_READ="on_read"
)
ones_initializer, zeros_initializer = initializers.Ones, initializers.Zeros
random_normal_initializer = initializers.RandomNormal
random_uniform_initializer = initializers.RandomUniform


def constant_initializer(value: Any = 0) -> Any:
    """An initializer that repeats one number, or lays many out in the weight's shape."""
    if not np.ndim(value):
        return initializers.Constant(value)
    return lambda shape, dtype=None: initializers.Constant(np.reshape(value, shape))(shape, dtype)


class Variable(variable.Variable):
    """A Keras Variable with TensorFlow's arguments. `initial_value` may be a function for it."""

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        *,
        name: str | None = None,
        dtype: Any = None,
        constraint: Any = None,
        synchronization: str = "auto",
        aggregation: str = "none",
        shape: Any = None,
    ) -> None:
        _op.allow_64_bits()
        if callable(initial_value):
            with eagerly():
                initial_value = initial_value()
        value = _op.convert(initial_value, dtype)
        if isinstance(value, jax.core.Tracer):
            raise FirstCall(
                "A `tf.Variable` was made from a tensor inside compiled code; make it once, in "
                "`__init__` or `build`, and `assign` to it here."
            )
        if value.dtype == object or (shape is not None and TensorShape(shape) != value.shape):
            raise ValueError(
                "A Variable holds numbers, in the shape of its first value for good; drop `shape`, "
                "and keep text or a growing list in a Python variable."
            )
        is_trainable = synchronization != "on_read" if trainable is None else trainable
        name = name and name.replace("/", "_")
        super().__init__(
            value, None, value.dtype, is_trainable, False, aggregation, synchronization, name
        )
        self.constraint = constraint

    def read_value(self) -> Any:
        """The current value."""
        return self.value

    def scatter_nd_update(self, indices: Any, updates: Any) -> Any:
        """Replace the entries at the coordinates in `indices`."""
        return self.assign(_selection.tensor_scatter_nd_update(self, indices, updates))

    def scatter_nd_add(self, indices: Any, updates: Any) -> Any:
        """Add to the entries at the coordinates in `indices`."""
        return self.assign(_selection.tensor_scatter_nd_add(self, indices, updates))

    def __getitem__(self, key: Any) -> Any:
        part = self.value[variable.unwrap(key)]
        if not isinstance(part, jax.core.Tracer):  # a tracer takes no attributes
            part = copy.copy(part) if part is self.value else part
            part.assign = functools.partial(self._assign_part, variable.unwrap(key))
        return part

    def _assign_part(self, key: Any, value: Any) -> Any:
        return self.assign(self.value.at[key].set(_op.convert(value, self.dtype)))

    def __bool__(self) -> bool:
        return bool(self.value)

    def __index__(self) -> int:
        return self.value.__index__()

    def numpy(self) -> Any:
        """A copy of the value, as a NumPy array or scalar."""
        return super().numpy()[()]


class Module:
    """An object that finds the Variables among its attributes, also in layers and containers."""

    def __init__(self, name: str | None = None) -> None:
        self._name = name

    @property
    def name(self) -> str:
        """The given name, or else the class's."""
        return vars(self).get("_name") or naming.snake_case(type(self).__name__)

    @property
    def name_scope(self) -> Any:
        """In a `with` block, new Variables get paths under this module's name."""
        return naming.name_scope(self.name)

    @classmethod
    def with_name_scope(cls, method: Any) -> Any:
        """Decorate a method to run in its module's `name_scope`."""

        @functools.wraps(method)
        def scoped(self: Module, *args: Any, **kwargs: Any) -> Any:
            with self.name_scope:
                return method(self, *args, **kwargs)

        return scoped

    @property
    def submodules(self) -> tuple[Module, ...]:
        """The modules inside this one, at any depth."""
        return tuple(x for _, x in parts(self) if isinstance(x, Module) and x is not self)

    @property
    def variables(self) -> tuple[variable.Variable, ...]:
        """This module's own Variables by attribute name, and then those of what it holds."""
        found = [x for _, x in parts(self) if not isinstance(x, Module)]
        groups = [
            [x] if isinstance(x, variable.Variable) else getattr(x, "variables", []) for x in found
        ]
        return tuple(dict.fromkeys(v for group in groups for v in group))

    @property
    def trainable_variables(self) -> tuple[variable.Variable, ...]:
        """Those of `variables` that are trainable."""
        return tuple(v for v in self.variables if v.trainable)

    @property
    def non_trainable_variables(self) -> tuple[variable.Variable, ...]:
        """The other `variables`."""
        return tuple(v for v in self.variables if not v.trainable)


def parts(module: Module) -> Iterator[tuple[str, Any]]:
    """The modules, Variables and Keras objects within reach, each once, with a path to it."""
    seen = {id(module)}

    def leaves(path: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, (dict, list, tuple)):
            keys = sorted(value, key=str) if isinstance(value, dict) else range(len(value))
            for key in keys:
                yield from leaves(f"{path}/{key}".lstrip("/"), value[key])
        elif isinstance(value, (Module, Tracked, variable.Variable)) and id(value) not in seen:
            seen.add(id(value))
            yield path, value

    def visit(path: str, owner: Any) -> Iterator[tuple[str, Any]]:
        yield path, owner
        held = list(leaves(path, vars(owner))) if isinstance(owner, Module) else []
        for pair in sorted(held, key=lambda pair: not isinstance(pair[1], variable.Variable)):
            yield from visit(*pair)

    return visit("", module)


__all__ = [
    "Module", "Variable", "VariableAggregation", "VariableSynchronization", "constant_initializer",
    "ones_initializer", "random_normal_initializer", "random_uniform_initializer",
    "zeros_initializer",
]  # fmt: skip
