"""Optimizers that step along the gradient, with momentum or with a rate per weight."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from keras_lite.core import serialization
from keras_lite.core.arguments import in_range, tensor_or_in_range
from keras_lite.core.types import Tensor
from keras_lite.core.variable import Variable
from keras_lite.kernels.rules import Rule
from keras_lite.optimizers.adam import follow
from keras_lite.optimizers.optimizer import Optimizer
from keras_lite.optimizers.slots import filled

__all__ = ["SGD", "Adadelta", "Adagrad", "Ftrl", "Lion", "RMSprop"]


def _require(name: str, value: Any, most: float = float("inf")) -> None:
    """Require a setting from 0 to `most`, except of a saved optimizer, which has to load."""
    if serialization.active.reading is None:
        tensor_or_in_range(name, value, 0, most)


class SGD(Optimizer):
    """Gradient descent, with plain or Nesterov momentum.

    A weight `w` with gradient `g` changes by::

        velocity = momentum * velocity - learning_rate * g
        w += velocity

    Args:
        momentum: The share of the last step that carries over, from 0 to 1. At 0, the rule is
            `w -= learning_rate * g`.
        nesterov: Whether to look ahead, with `w += momentum * velocity - learning_rate * g`.

    >>> w = keras.Variable([1.0, 2.0])
    >>> SGD(learning_rate=0.5).apply([np.array([1.0, -4.0])], [w])
    >>> w.numpy().tolist()
    [0.5, 4.0]
    """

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
    """Divides each gradient by its running root mean square. It is the default of `compile`.

    A weight `w` with gradient `g` changes by::

        v = rho * v + (1 - rho) * g**2
        step = momentum * step + learning_rate * g / sqrt(v + epsilon)
        w -= step

    Args:
        rho: The share of `v` that each step keeps.
        momentum: The share of the last step that carries over.
        epsilon: A small number that keeps the divisor above zero.
        centered: Whether to subtract the square of the gradient's running mean from `v` in the
            divisor, which makes that a standard deviation.

    >>> w = keras.Variable(1.0)
    >>> RMSprop(learning_rate=0.1, rho=0.75).apply([8.0], [w])
    >>> round(float(w), 3)
    0.8
    """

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
        _require("rho", rho, 1)
        _require("momentum", momentum, 1)
        _require("epsilon", epsilon)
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
    """Divides by the root of the sum of all squared gradients (Duchi et al., 2011).

    Steps only shrink, and least for weights that rarely get a gradient. A weight `w` with gradient
    `g` changes by::

        total += g**2
        w -= learning_rate * g / sqrt(total + epsilon)

    Args:
        initial_accumulator_value: The value at which `total` starts.
        epsilon: A small number that keeps the divisor above zero.
    """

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
        _require("initial_accumulator_value", initial_accumulator_value)
        self._configure(locals())

    def _add_slots(self, variables: Sequence[Variable]) -> None:
        start = filled(self.initial_accumulator_value)
        self._accumulators = self.add_optimizer_variables(variables, "accumulator", start)

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        rule = Rule("adagrad", epsilon=self.epsilon)
        self._follow(rule, gradient, learning_rate, variable, self._accumulators)


class Adadelta(Optimizer):
    """Scales the gradient by the ratio of recent updates to recent gradients (Zeiler, 2012).

    The paper's rule has a `learning_rate` of 1. A weight `w` with gradient `g` changes by::

        v = rho * v + (1 - rho) * g**2
        step = g * sqrt((u + epsilon) / (v + epsilon))
        u = rho * u + (1 - rho) * step**2
        w -= learning_rate * step

    Args:
        rho: The share of both running averages that each step keeps.
        epsilon: A small number that keeps the divisor above zero, and sets the first step's size.
    """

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
        _require("rho", rho, 1)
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
    """Steps by the sign of a blend of momentum and gradient (Chen et al., 2023).

    It keeps half as much state as Adam. A weight `w` with gradient `g` changes by::

        w -= learning_rate * sign(beta_1 * m + (1 - beta_1) * g)
        m = beta_2 * m + (1 - beta_2) * g

    Args:
        beta_1: The share of the momentum `m` in the blend, from 0 to 1.
        beta_2: The share of `m` that each step keeps.
    """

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
    """Follow the regularized leader (McMahan et al., 2013), whose L1 term gives exact zeros.

    It suits wide linear models with sparse inputs. With `p = -learning_rate_power`, and short names
    for the three strengths, a weight `w` with gradient `g` changes by::

        z += g + 2 * shrinkage * w - ((n + g**2)**p - n**p) / learning_rate * w
        n += g**2
        w = (clip(z, -l1, l1) - z) / ((n**p + beta) / learning_rate + 2 * l2)

    Args:
        learning_rate_power: How the rate falls as `n` grows. It is at most 0, which is a fixed
            rate.
        initial_accumulator_value: The value at which `n` starts.
        l1_regularization_strength: `l1`. A weight is zero while `abs(z)` is no larger.
        l2_regularization_strength: `l2`, which damps the weight through the divisor.
        l2_shrinkage_regularization_strength: `shrinkage`, an L2 penalty that joins the gradient.
        beta: Damps the first steps, while `n` is small.
    """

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
