"""Optimizers that drive other optimizers."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from typing import Any

import jax.numpy as jnp

from keras_lite.core import serialization
from keras_lite.core.arguments import no_more, positive_int
from keras_lite.core.configurable import Configurable
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Config, Tensor
from keras_lite.core.variable import Variable
from keras_lite.optimizers.optimizer import Optimizer, only_if, unscaled
from keras_lite.optimizers.slots import filled

__all__ = ["LossScaleOptimizer", "MultiOptimizer", "OptimizerMap"]

_NO_RATE = "A MultiOptimizer has no learning rate; use those of its `optimizers`."


def _checked(optimizer: Any) -> Optimizer:
    if not isinstance(optimizer, Optimizer):
        raise ValueError(f"{optimizer!r} is not an optimizer; pass one, such as `Adam()`.")
    return optimizer


class LossScaleOptimizer(Optimizer):
    """Scales the loss up so that float16 gradients do not vanish, and scales them down again.

    A step whose gradients are not finite is skipped and halves the scale. `compile` adds this
    wrapper by itself under the "mixed_float16" policy. In a loop of your own, differentiate
    `scale_loss(loss)`.

    Args:
        inner_optimizer: The optimizer that makes the updates.
        initial_scale: The factor on the loss at the start.
        dynamic_growth_steps: The number of good steps in a row after which the scale doubles.
    """

    def __init__(
        self,
        inner_optimizer: Optimizer,
        initial_scale: float = 32768.0,
        dynamic_growth_steps: int = 2000,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        if kwargs.pop("dynamic", True) is not True:
            raise ValueError("For a fixed scale, give the optimizer a `loss_scale_factor` instead.")
        # Earlier releases of Keras wrote the options of every optimizer into its config.
        usual = inspect.signature(Optimizer.__init__).parameters
        no_more(
            "LossScaleOptimizer",
            [key for key, x in kwargs.items() if key not in usual or x != usual[key].default],
        )
        super().__init__(0.0, name=name)
        self.inner_optimizer = _checked(inner_optimizer)
        self.initial_scale = initial_scale
        self.dynamic_growth_steps = positive_int("dynamic_growth_steps", dynamic_growth_steps)
        inner_optimizer.loss_scale_factor = None

    def _add_slots(self, variables: Sequence[Variable]) -> None:
        self.step_counter = self.add_variable((), dtype="int32", name="step_counter")
        start = filled(self.initial_scale)
        self.dynamic_scale = self.add_variable((), start, "float32", name="dynamic_scale")
        self.inner_optimizer._extend(variables)

    @property
    def variables(self) -> list[Variable]:
        return super().variables + self.inner_optimizer.variables

    @property
    def iterations(self) -> Any:
        return self.inner_optimizer.iterations

    @property
    def learning_rate(self) -> Any:
        return self.inner_optimizer.learning_rate

    @learning_rate.setter
    def learning_rate(self, rate: Any) -> None:
        self.inner_optimizer.learning_rate = rate

    def exclude_from_weight_decay(self, var_list: Any = None, var_names: Any = None) -> None:
        self.inner_optimizer.exclude_from_weight_decay(var_list, var_names)

    def scale_loss(self, loss: Tensor) -> Tensor:
        return loss * (self.dynamic_scale.value if self.built else self.initial_scale)

    def check_finite(self, grads: Sequence[Tensor]) -> Tensor:
        """Whether every gradient is finite."""
        return jnp.stack([jnp.isfinite(g).all() for g in grads if g is not None]).all()

    def _is_pure(self) -> bool:
        return super()._is_pure() and self.inner_optimizer._is_pure()

    def _update(self, grads: list[Tensor], variables: list[Variable]) -> None:
        scale, is_finite = self.dynamic_scale.value, self.check_finite(grads)
        grads = unscaled(grads, variables, scale)
        only_if(is_finite, lambda: self.inner_optimizer.apply(grads, variables))
        streak = jnp.where(is_finite, self.step_counter + 1, 0)
        grows = streak >= self.dynamic_growth_steps
        self.step_counter.assign(jnp.where(grows, 0, streak))
        # The scale must stay a normal number: from zero or infinity it could never come back.
        limits = jnp.finfo(scale.dtype)
        scale *= jnp.where(is_finite, 1 + grows, 0.5)
        self.dynamic_scale.assign(jnp.clip(scale, limits.tiny, limits.max))

    def finalize_variable_values(self, var_list: Sequence[Variable]) -> None:
        self.inner_optimizer.finalize_variable_values(var_list)

    def _base_config(self) -> Config:
        return {"name": self.name}


@declares(Trait.ALL)
class OptimizerMap(Configurable, MutableMapping):
    """An optimizer per variable, looked up by the variable's path, for `MultiOptimizer`.

    Args:
        default_optimizer: The optimizer of the variables that no key matches.
        optimizer_map: A dict from a path, or a regular expression for a whole path, to an
            optimizer. A path may match only one expression.
    """

    def __init__(
        self, default_optimizer: Optimizer, optimizer_map: dict[str, Optimizer] | None = None
    ) -> None:
        self.default_optimizer = _checked(default_optimizer)
        self._optimizers: dict[str, Optimizer] = {}
        self.update(optimizer_map or {})

    def __getitem__(self, key: str) -> Optimizer:
        if key in self._optimizers:
            return self._optimizers[key]
        matches = [pattern for pattern in self._optimizers if re.fullmatch(pattern, key)]
        if len(matches) > 1:
            raise ValueError(f"'{key}' matches each of {matches}; make the patterns distinct.")
        return self._optimizers[matches[0]] if matches else self.default_optimizer

    def __call__(self, variable: Variable) -> Optimizer:
        return self[variable.path]

    def __setitem__(self, key: str, optimizer: Optimizer) -> None:
        if key in self._optimizers:
            raise ValueError(f"'{key}' already has an optimizer; delete it before setting another.")
        self._optimizers[key] = _checked(optimizer)

    def __delitem__(self, key: str) -> None:
        del self._optimizers[key]

    def __contains__(self, key: object) -> bool:
        return key in self._optimizers

    def __iter__(self) -> Iterator[str]:
        return iter(self._optimizers)

    def __len__(self) -> int:
        return len(self._optimizers)

    def get_config(self) -> Config:
        config = {"default_optimizer": self.default_optimizer, "optimizer_map": self._optimizers}
        return serialization.serialize_keras_object(config)


class MultiOptimizer(Optimizer):
    """Updates different variables with different optimizers, such as at different rates.

    Args:
        optimizer_map: An `OptimizerMap`, or a function from a Variable to its optimizer.

    >>> rules = OptimizerMap(SGD(1.0), {"base.*": SGD(0.25)})
    >>> base, head = keras.Variable(1.0, name="base"), keras.Variable(1.0, name="head")
    >>> MultiOptimizer(rules).apply([1.0, 1.0], [base, head])
    >>> float(base), float(head)
    (0.75, 0.0)
    """

    _untracked = Optimizer._untracked | {"_inner_optimizers"}

    def __init__(
        self,
        optimizer_map: Callable[[Variable], Optimizer],
        loss_scale_factor: float | None = None,
        name: str | None = None,
    ) -> None:
        if not callable(optimizer_map):
            raise ValueError(
                "`optimizer_map` cannot be called; pass an OptimizerMap or a function."
            )
        self.optimizer_map = optimizer_map
        self._inner_optimizers: list[Optimizer] = []
        super().__init__(0.0, name=name)
        self.loss_scale_factor = loss_scale_factor
        if isinstance(optimizer_map, OptimizerMap):
            for inner in (*optimizer_map.values(), optimizer_map.default_optimizer):
                self._enlist(inner)

    def _enlist(self, inner: Optimizer) -> Optimizer:
        if _checked(inner) not in self._inner_optimizers:
            self._inner_optimizers = [*self._inner_optimizers, inner]
            inner.loss_scale_factor = self.loss_scale_factor
        return inner

    @property
    def loss_scale_factor(self) -> float | None:
        """The fixed loss scale, which all the optimizers share."""
        return self._loss_scale_factor

    @loss_scale_factor.setter
    def loss_scale_factor(self, factor: float | None) -> None:
        self._loss_scale_factor = factor
        for inner in self._inner_optimizers:
            inner.loss_scale_factor = factor

    @property
    def learning_rate(self) -> Any:
        raise AttributeError(_NO_RATE)

    @learning_rate.setter
    def learning_rate(self, rate: Any) -> None:
        raise AttributeError(_NO_RATE)

    @property
    def optimizers(self) -> list[Optimizer]:
        """The optimizers in use."""
        return list(self._inner_optimizers)

    @property
    def variables(self) -> list[Variable]:
        return super().variables + [v for inner in self.optimizers for v in inner.variables]

    def _add_slots(self, variables: Sequence[Variable]) -> None:
        owners = [self._enlist(self.optimizer_map(variable)) for variable in variables]
        for inner in self.optimizers:
            inner._extend([v for v, owner in zip(variables, owners) if owner is inner])
            self._keep_member(inner)

    def exclude_from_weight_decay(self, var_list: Any = None, var_names: Any = None) -> None:
        if not self.optimizers:
            raise ValueError("The optimizers are not known yet; call this method on each of them.")
        for inner in self.optimizers:
            inner.exclude_from_weight_decay(var_list, var_names)

    def _is_pure(self) -> bool:
        return False  # each inner optimizer compiles its own share

    def _update(self, grads: list[Tensor], variables: list[Variable]) -> None:
        if any(isinstance(inner, LossScaleOptimizer) for inner in self.optimizers):
            raise ValueError(
                "A LossScaleOptimizer inside a MultiOptimizer would unscale gradients that were "
                "never scaled; put the MultiOptimizer inside it instead."
            )
        for inner in self.optimizers:
            inner.apply_gradients((g, v) for g, v in zip(grads, variables) if v in inner._indices)
        self._iterations.assign_add(1)

    def finalize_variable_values(self, var_list: Sequence[Variable]) -> None:
        for inner in self.optimizers:
            inner.finalize_variable_values(var_list)

    def _base_config(self) -> Config:
        return {"name": self.name}


def by_rate_name(optimizer: Any) -> dict[str, Optimizer]:
    """The optimizers inside `optimizer` that have a learning rate, by its name in the logs."""
    inner = getattr(optimizer, "inner_optimizer", optimizer)
    if isinstance(inner, MultiOptimizer):
        return {f"learning_rate_{own.name}": own for own in inner.optimizers}
    return {"learning_rate": optimizer}
