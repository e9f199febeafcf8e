"""Optimizers that step along the gradient, with momentum or with a rate per weight."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from keras_lite.core.arguments import in_range
from keras_lite.core.types import Tensor
from keras_lite.core.variable import Variable
from keras_lite.kernels.rules import Rule
from keras_lite.optimizers.adam import follow
from keras_lite.optimizers.optimizer import Optimizer
from keras_lite.optimizers.slots import filled

__all__ = ["SGD", "Adadelta", "Adagrad", "Ftrl", "Lion", "RMSprop"]


class SGD(Optimizer):
    """Gradient descent, with plain or Nesterov momentum."""

    def __init__(
        self,
        learning_rate: Any = 0.01,
        momentum: float = 0.0,
        nesterov: bool = False,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        use_ema: bool = False,
        ema_momentum: float = 0.99,
        ema_overwrite_frequency: int | None = None,
        loss_scale_factor: float | None = None,
        gradient_accumulation_steps: int | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        self.momentum, self.nesterov = in_range("momentum", momentum, 0, 1), nesterov
        self._configure(locals())

    def _add_slots(self, variables: Sequence[Variable]) -> None:
        self.momentums = self.add_optimizer_variables(
            variables if self.momentum else [], "momentum"
        )

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        if not self.momentum:
            return self._follow(Rule("sgd"), gradient, learning_rate, variable)
        rule = Rule("nesterov" if self.nesterov else "momentum", self.momentum)
        self._follow(rule, gradient, learning_rate, variable, self.momentums)


class RMSprop(Optimizer):
    """Divides by the gradient's running root mean square, or its deviation if `centered`."""

    rho: float
    momentum: float
    epsilon: float
    centered: bool

    def __init__(
        self,
        learning_rate: Any = 0.001,
        rho: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-07,
        centered: bool = False,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        use_ema: bool = False,
        ema_momentum: float = 0.99,
        ema_overwrite_frequency: int | None = None,
        loss_scale_factor: float | None = None,
        gradient_accumulation_steps: int | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        self._configure(locals())

    def _add_slots(self, variables: Sequence[Variable]) -> None:
        self._velocities = self.add_optimizer_variables(variables, "velocity")
        if self.momentum > 0:
            self._momentums = self.add_optimizer_variables(variables, "momentum")
        if self.centered:
            self._average_gradients = self.add_optimizer_variables(variables, "average_gradient")

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        if not self.centered and not self.momentum:
            rule = Rule("rmsprop", self.rho, epsilon=self.epsilon)
            return self._follow(rule, gradient, learning_rate, variable, self._velocities)
        i = self._indices[variable]
        power = follow(self._velocities[i], gradient * gradient, self.rho)
        if self.centered:
            mean = follow(self._average_gradients[i], gradient, self.rho)
            power = jnp.maximum(power - mean * mean, 0)
        change = learning_rate * gradient * jax.lax.rsqrt(power + self.epsilon)
        if self.momentum > 0:
            change = self._momentums[i].assign(self.momentum * self._momentums[i].value + change)
        variable.assign_sub(change)


class Adagrad(Optimizer):
    """Divides by the root of the sum of all squared gradients (Duchi et al., 2011)."""

    initial_accumulator_value: float
    epsilon: float

    def __init__(
        self,
        learning_rate: Any = 0.001,
        initial_accumulator_value: float = 0.1,
        epsilon: float = 1e-07,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        use_ema: bool = False,
        ema_momentum: float = 0.99,
        ema_overwrite_frequency: int | None = None,
        loss_scale_factor: float | None = None,
        gradient_accumulation_steps: int | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        self._configure(locals())

    def _add_slots(self, variables: Sequence[Variable]) -> None:
        start = filled(self.initial_accumulator_value)
        self._accumulators = self.add_optimizer_variables(variables, "accumulator", start)

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        rule = Rule("adagrad", epsilon=self.epsilon)
        self._follow(rule, gradient, learning_rate, variable, self._accumulators)


class Adadelta(Optimizer):
    """Scales the gradient by the ratio of recent updates to recent gradients (Zeiler, 2012)."""

    rho: float
    epsilon: float

    def __init__(
        self,
        learning_rate: Any = 0.001,
        rho: float = 0.95,
        epsilon: float = 1e-07,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        use_ema: bool = False,
        ema_momentum: float = 0.99,
        ema_overwrite_frequency: int | None = None,
        loss_scale_factor: float | None = None,
        gradient_accumulation_steps: int | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        self._configure(locals())

    def _add_slots(self, variables: Sequence[Variable]) -> None:
        names = ["accumulated_grad", "accumulated_delta_var"]
        self._gradients, self._changes = self.add_optimizer_variables(variables, names)

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        i = self._indices[variable]
        power = follow(self._gradients[i], gradient * gradient, self.rho)
        change = gradient * jnp.sqrt((self._changes[i] + self.epsilon) / (power + self.epsilon))
        follow(self._changes[i], change * change, self.rho)
        variable.assign_sub(learning_rate * change)


class Lion(Optimizer):
    """Steps by the sign of a blend of momentum and gradient (Chen et al., 2023)."""

    beta_2: float

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.99,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        use_ema: bool = False,
        ema_momentum: float = 0.99,
        ema_overwrite_frequency: int | None = None,
        loss_scale_factor: float | None = None,
        gradient_accumulation_steps: int | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        self.beta_1 = in_range("beta_1", beta_1, 0, 1)
        self._configure(locals())

    def _add_slots(self, variables: Sequence[Variable]) -> None:
        self._momentums = self.add_optimizer_variables(variables, "momentum")

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        momentum = self._momentums[self._indices[variable]]
        blend = momentum.value * self.beta_1 + gradient * (1 - self.beta_1)
        variable.assign_sub(learning_rate * jnp.sign(blend))
        follow(momentum, gradient, self.beta_2)


class Ftrl(Optimizer):
    """Follow the regularized leader (McMahan et al., 2013), whose L1 term gives exact zeros."""

    learning_rate_power: float
    initial_accumulator_value: float
    l1_regularization_strength: float
    l2_regularization_strength: float
    l2_shrinkage_regularization_strength: float
    beta: float

    def __init__(
        self,
        learning_rate: Any = 0.001,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        l2_shrinkage_regularization_strength: float = 0.0,
        beta: float = 0.0,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        use_ema: bool = False,
        ema_momentum: float = 0.99,
        ema_overwrite_frequency: int | None = None,
        loss_scale_factor: float | None = None,
        gradient_accumulation_steps: int | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        self._configure(locals())
        in_range("learning_rate_power", learning_rate_power, -float("inf"), 0)
        in_range("initial_accumulator_value", initial_accumulator_value, 0)
        for kind in ("l1", "l2", "l2_shrinkage"):
            in_range(key := f"{kind}_regularization_strength", getattr(self, key), 0)

    def _add_slots(self, variables: Sequence[Variable]) -> None:
        self._accumulators, self._linears = self.add_optimizer_variables(
            variables, ["accumulator", "linear"], [filled(self.initial_accumulator_value), "zeros"]
        )

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        i, weight, power = self._indices[variable], variable.value, -self.learning_rate_power
        before = self._accumulators[i].value ** power
        after = self._accumulators[i].assign_add(gradient * gradient) ** power
        pull = 2 * self.l2_shrinkage_regularization_strength - (after - before) / learning_rate
        linear = self._linears[i].assign_add(gradient + pull * weight)
        curvature = (after + self.beta) / learning_rate + 2 * self.l2_regularization_strength
        l1 = self.l1_regularization_strength
        variable.assign((jnp.clip(linear, -l1, l1) - linear) / curvature)
