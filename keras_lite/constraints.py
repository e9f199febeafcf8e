"""Projections that are applied to a weight after each optimizer step."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from keras_lite.core import registry, serialization, settings
from keras_lite.core.configurable import Configurable
from keras_lite.core.tensors import to_tensor
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Axis, Identifier, Tensor

__all__ = [
    "Constraint", "MaxNorm", "MinMaxNorm", "NonNeg", "UnitNorm", "max_norm", "min_max_norm",
    "non_neg", "unit_norm", "deserialize", "get", "serialize",
]  # fmt: skip


@declares(Trait.ALL, family=True)
class Constraint(Configurable):
    """The base of constraints, which the optimizer applies to a weight after each update.

    Pass one, or its name, to a layer, as in `Dense(8, kernel_constraint="non_neg")`. A subclass
    writes `__call__(w)`, which maps a weight to its allowed value.
    """

    def __call__(self, w: Tensor) -> Tensor:
        return w


class _NormConstraint(Constraint):
    """Rescales vectors of a weight to a wanted Euclidean norm.

    Args:
        axis: The axis, or axes, to take each norm over. The weights that feed one output lie along
            0 in a `Dense`, and along `(0, 1, 2)` in a `Conv2D`.
    """

    axis: Axis

    def _target(self, norm: Tensor) -> Tensor:
        raise NotImplementedError

    def __call__(self, w: Tensor) -> Tensor:
        w = to_tensor(w)
        norm = jnp.sqrt(jnp.square(w).sum(self.axis, keepdims=True))
        return w * (self._target(norm) / (settings.epsilon() + norm))


class MaxNorm(_NormConstraint):
    """Scales down the vectors of a weight whose Euclidean norm is too large.

    Args:
        max_value: The largest norm allowed.

    >>> allowed = keras.constraints.MaxNorm(1.0)(np.array([3.0, 4.0]))
    >>> print(np.array(allowed).round(2))
    [0.6 0.8]
    """

    def __init__(self, max_value: float = 2, axis: Axis = 0) -> None:
        self.max_value, self.axis = max_value, axis

    def _target(self, norm: Tensor) -> Tensor:
        return jnp.minimum(norm, self.max_value)


class MinMaxNorm(_NormConstraint):
    """Rescales the vectors of a weight towards a range of Euclidean norms.

    Args:
        min_value, max_value: The ends of the range.
        rate: The share of the way that a norm outside it moves at each step. 1 enforces the range.
    """

    def __init__(
        self, min_value: float = 0.0, max_value: float = 1.0, rate: float = 1.0, axis: Axis = 0
    ) -> None:
        self.min_value, self.max_value, self.rate, self.axis = min_value, max_value, rate, axis

    def _target(self, norm: Tensor) -> Tensor:
        return norm + self.rate * (jnp.clip(norm, self.min_value, self.max_value) - norm)


class UnitNorm(_NormConstraint):
    """Rescales the vectors of a weight to a Euclidean norm of 1."""

    def __init__(self, axis: Axis = 0) -> None:
        self.axis = axis

    def _target(self, norm: Tensor) -> Tensor:
        return 1.0


class NonNeg(Constraint):
    """Sets negative weights to zero."""

    def __call__(self, w: Tensor) -> Tensor:
        return jnp.maximum(to_tensor(w), 0)


max_norm, min_max_norm, non_neg, unit_norm = MaxNorm, MinMaxNorm, NonNeg, UnitNorm


def get(identifier: Identifier) -> Any:
    """The constraint that `identifier`, a name, a config, a class or a callable, stands for."""
    return serialization.resolve_callable(identifier, "keras.constraints")


def serialize(constraint: Any) -> Any:
    """The class and the settings of `constraint`, as data that JSON can hold."""
    return serialization.serialize_keras_object(constraint)


def deserialize(config: Any, custom_objects: dict[str, Any] | None = None) -> Any:
    """The constraint that `config` describes. `custom_objects` maps names to your own classes."""
    return serialization.resolve_with(config, "keras.constraints", custom_objects)


registry.publish(__name__)
