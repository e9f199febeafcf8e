"""Penalties on weights and activations."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

import jax.numpy as jnp

from keras_lite.core import registry, serialization
from keras_lite.core.arguments import one_of
from keras_lite.core.configurable import Configurable
from keras_lite.core.tensors import to_tensor
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Identifier, Tensor

__all__ = [
    "L1", "L1L2", "L2", "OrthogonalRegularizer", "Regularizer", "l1", "l1_l2", "l2",
    "orthogonal_regularizer", "deserialize", "get", "serialize",
]  # fmt: skip


@declares(Trait.ALL, family=True)
class Regularizer(Configurable):
    """The base of penalties on weights or outputs, which training adds to the loss.

    Pass one, or its name, to a layer, as in `Dense(8, kernel_regularizer="l2")`. A subclass writes
    `__call__(x)`, which maps a tensor to a scalar.
    """

    def __call__(self, x: Tensor) -> Tensor:
        return 0.0


def _factor(name: str, value: Any, default: float) -> float:
    value = default if value is None else value
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ValueError(f"`{name}` is {value!r}; use a finite number of at least 0.")
    return float(value)


class L1(Regularizer):
    """The penalty `l1 * sum(abs(x))`, which drives the weights that help little to zero.

    Args:
        l1: The strength of the penalty, at least 0.
    """

    def __init__(self, l1: float = 0.01) -> None:
        self.l1 = _factor("l1", l1, 0.01)

    def __call__(self, x: Tensor) -> Tensor:
        return self.l1 * jnp.abs(to_tensor(x)).sum()


class L2(Regularizer):
    """The penalty `l2 * sum(x**2)`, which keeps weights small.

    Args:
        l2: The strength of the penalty, at least 0.

    >>> penalty = keras.regularizers.L2(0.5)
    >>> layer = layers.Dense(2, kernel_initializer="ones", kernel_regularizer=penalty)
    >>> layer.build((None, 3))
    >>> float(layer.losses[0])
    3.0
    """

    def __init__(self, l2: float = 0.01) -> None:
        self.l2 = _factor("l2", l2, 0.01)

    def __call__(self, x: Tensor) -> Tensor:
        return self.l2 * jnp.square(to_tensor(x)).sum()


class L1L2(Regularizer):
    """The sum of the `L1` and the `L2` penalty.

    Args:
        l1: The factor of `sum(abs(x))`.
        l2: The factor of `sum(x**2)`.
    """

    def __init__(self, l1: float = 0.0, l2: float = 0.0) -> None:
        self.l1, self.l2 = _factor("l1", l1, 0.0), _factor("l2", l2, 0.0)

    def __call__(self, x: Tensor) -> Tensor:
        return L1(self.l1)(x) + L2(self.l2)(x)


class OrthogonalRegularizer(Regularizer):
    """Penalizes a matrix for vectors that point alike, by the mean absolute cosine of their pairs.

    Args:
        factor: The strength of the penalty, at least 0.
        mode: Whether the vectors are the `"rows"` or the `"columns"`.
    """

    def __init__(self, factor: float = 0.01, mode: str = "rows") -> None:
        self.factor = _factor("factor", factor, 0.01)
        self.mode = one_of("mode", mode, ("rows", "columns"))

    def __call__(self, inputs: Tensor) -> Tensor:
        matrix = to_tensor(inputs)
        if matrix.ndim != 2:
            raise ValueError(f"OrthogonalRegularizer got shape {matrix.shape}; give it a matrix.")
        vectors = matrix if self.mode == "rows" else matrix.T
        units = vectors / jnp.maximum(jnp.linalg.norm(vectors, axis=1, keepdims=True), 1e-7)
        count = len(units)
        cosines = jnp.abs(units @ units.T) * (1 - jnp.eye(count, dtype=units.dtype))
        return self.factor * cosines.sum() / (count * (count - 1))


l1, l2, l1_l2, orthogonal_regularizer = L1, L2, L1L2, OrthogonalRegularizer


def get(identifier: Identifier) -> Any:
    """The regularizer that `identifier`, a name, a config, a class or a callable, stands for."""
    return serialization.resolve_callable(identifier, "keras.regularizers")


def serialize(regularizer: Any) -> Any:
    """The class and the settings of `regularizer`, as data that JSON can hold."""
    return serialization.serialize_keras_object(regularizer)


def deserialize(config: Any, custom_objects: dict[str, Any] | None = None) -> Any:
    """The regularizer that `config` describes. `custom_objects` maps names to your own classes."""
    return serialization.resolve_with(config, "keras.regularizers", custom_objects)


registry.publish(__name__)
