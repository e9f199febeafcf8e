"""Adam and its close relatives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Tensor
from keras_lite.core.variable import Variable
from keras_lite.kernels import rules
from keras_lite.kernels.rules import Rule
from keras_lite.optimizers.optimizer import Optimizer
from keras_lite.optimizers.slots import filled

__all__ = ["Adam", "AdamW", "Adamax", "Lamb", "Nadam", "ScheduleFreeAdamW"]


def follow(average: Variable, value: Tensor, keep: float) -> Tensor:
    """Move a running average towards `value`, keeping the share `keep` of it."""
    return average.assign(rules.follow(average.value, value, keep))


def step_number(optimizer: Optimizer) -> Tensor:
    """The number of the update being made, from 1, as a float."""
    return to_tensor(optimizer.iterations + 1, "float32")


def adam_rate(rate: Tensor, step: Tensor, beta_1: float, beta_2: float) -> Tensor:
    """The rate with both moments' biases corrected."""
    return rate * jnp.sqrt(1 - beta_2**step) / (1 - beta_1**step)


def adam_change(
    first: Tensor, second: Tensor, rate: Tensor, step: Tensor, *constants: float
) -> Tensor:
    """What Adam subtracts. Epsilon joins the second moment before its bias is corrected."""
    rate = adam_rate(rate, step, *constants[:2])
    return Rule("adam", *constants).change([first, second], first, rate)


class _TwoMoments(Optimizer):
    """Keeps running averages of each gradient and of its square.

    Args:
        beta_1: The share of the gradient's average, `m`, that each step keeps.
        beta_2: The share of the squared gradient's average, `v`, that each step keeps.
        epsilon: A small number that keeps the divisor above zero.
    """

    beta_1: float
    beta_2: float
    epsilon: float
    _second_slot = "velocity"

    def _add_slots(self, variables: Sequence[Variable]) -> None:
        names = ["momentum", self._second_slot]
        self._momentums, self._velocities = self.add_optimizer_variables(variables, names)

    def _moments(self, gradient: Tensor, variable: Variable) -> tuple[Tensor, Tensor]:
        i, gradient = self._indices[variable], to_tensor(gradient)
        first = follow(self._momentums[i], gradient, self.beta_1)
        return first, follow(self._velocities[i], gradient * gradient, self.beta_2)


class Adam(_TwoMoments):
    """Adam (Kingma and Ba, 2014): momentum, with a step size that adapts to each weight.

    It is a good first choice for most models. In step `t`, from 1, a weight `w` with gradient `g`
    changes by::

        m = beta_1 * m + (1 - beta_1) * g
        v = beta_2 * v + (1 - beta_2) * g**2
        rate = learning_rate * sqrt(1 - beta_2**t) / (1 - beta_1**t)
        w -= rate * m / (sqrt(v) + epsilon)

    Args:
        amsgrad: Whether to divide by the largest `v` so far, in place of the current one.

    >>> w = keras.Variable([1.0, 1.0])
    >>> Adam(learning_rate=0.1).apply([np.array([50.0, -0.5])], [w])
    >>> print(w.numpy().round(3))  # the first step ignores the gradient's size
    [0.9 1.1]
    """

    amsgrad: bool

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-07,
        amsgrad: bool = False,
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
        super()._add_slots(variables)
        if self.amsgrad:
            self._velocity_hats = self.add_optimizer_variables(variables, "velocity_hat")

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        i, rule = self._indices[variable], Rule("adam", self.beta_1, self.beta_2, self.epsilon)
        rate = adam_rate(learning_rate, step_number(self), self.beta_1, self.beta_2)
        if not self.amsgrad:
            return self._follow(rule, gradient, rate, variable, self._momentums, self._velocities)
        (first, second), peak = self._moments(gradient, variable), self._velocity_hats[i]
        second = peak.assign(jnp.maximum(peak.value, second))
        variable.assign_sub(rule.change([first, second], gradient, rate))


class AdamW(Adam):
    """Adam with decoupled weight decay switched on (Loshchilov and Hutter, 2019).

    Each step first does `w -= learning_rate * weight_decay * w`, and then follows the rule of
    `Adam`. Unlike an L2 penalty in the loss, the decay is not divided by the gradient's size.

    >>> optimizer = AdamW(learning_rate=0.1, weight_decay=0.5)
    >>> optimizer.exclude_from_weight_decay(var_names=["bias"])
    >>> kernel, bias = keras.Variable(2.0, name="kernel"), keras.Variable(2.0, name="bias")
    >>> optimizer.apply([0.0, 0.0], [kernel, bias])
    >>> round(float(kernel), 3), float(bias)
    (1.9, 2.0)
    """

    def __init__(
        self,
        learning_rate: Any = 0.001,
        weight_decay: float = 0.004,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-07,
        amsgrad: bool = False,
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
        if weight_decay is None:
            raise ValueError("`weight_decay` is None; give AdamW a number, or use Adam.")
        self._configure(locals())


class Adamax(_TwoMoments):
    """Adam with a decaying maximum of the gradient's size as its second moment.

    In step `t`, from 1, a weight `w` with gradient `g` changes by::

        m = beta_1 * m + (1 - beta_1) * g
        u = max(beta_2 * u, abs(g))
        w -= learning_rate / (1 - beta_1**t) * m / (u + epsilon)

    Args:
        beta_2: The factor by which the maximum `u` decays in each step.
    """

    _second_slot = "norm"

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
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

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        i = self._indices[variable]
        first, norm = follow(self._momentums[i], gradient, self.beta_1), self._velocities[i]
        size = norm.assign(jnp.maximum(self.beta_2 * norm.value, jnp.abs(gradient)))
        rate = learning_rate / (1 - self.beta_1 ** step_number(self))
        variable.assign_sub(rate * first / (size + self.epsilon))


class Nadam(_TwoMoments):
    """Adam with Nesterov momentum, which looks one step ahead (Dozat, 2016).

    With `m` and `v` as in `Adam`, a weight `w` with gradient `g` changes in step `t` by::

        mu(t) = beta_1 * (1 - 0.5 * 0.96**t)
        p(t) = mu(1) * ... * mu(t)
        ahead = m * mu(t + 1) / (1 - p(t + 1)) + g * (1 - mu(t)) / (1 - p(t))
        w -= learning_rate * ahead / (sqrt(v / (1 - beta_2**t)) + epsilon)

    >>> w = keras.Variable(1.0)
    >>> Nadam(learning_rate=0.1).apply([4.0], [w])
    >>> round(float(w), 3)
    0.894
    """

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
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
        super()._add_slots(variables)
        self._u_product = self.add_variable((), filled(1), name="momentum_product")

    def _momentum_at(self, step: Tensor) -> Tensor:
        return self.beta_1 * (1 - 0.5 * 0.96**step)

    def _begin_step(self) -> None:
        self._u_product.assign(self._u_product * self._momentum_at(step_number(self)))

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        first, second = self._moments(gradient, variable)
        step, product = step_number(self), self._u_product.value
        now, then = self._momentum_at(step), self._momentum_at(step + 1)
        ahead = first * (then / (1 - product * then)) + gradient * ((1 - now) / (1 - product))
        spread = jnp.sqrt(second / (1 - self.beta_2**step))
        variable.assign_sub(learning_rate * ahead / (spread + self.epsilon))


class Lamb(_TwoMoments):
    """Adam with each update scaled to the norm of its variable (You et al., 2019).

    It is meant for very large batches. With `m` and `v` as in `Adam`, a variable `w` changes in
    step `t` by::

        u = m / (1 - beta_1**t) / (sqrt(v / (1 - beta_2**t)) + epsilon)
        w -= learning_rate * u * norm(w) / norm(u)

    If either norm is zero, their ratio is taken as 1.
    """

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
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

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        (first, second), step = self._moments(gradient, variable), step_number(self)
        spread = jnp.sqrt(second / (1 - self.beta_2**step))
        change = first / (1 - self.beta_1**step) / (spread + self.epsilon)
        size, change_size = (jnp.sqrt(jnp.sum(x * x)) for x in (variable.value, change))
        trust = jnp.where((size > 0) & (change_size > 0), size / change_size, 1)
        variable.assign_sub(learning_rate * trust * change)


class ScheduleFreeAdamW(_TwoMoments):
    """AdamW that averages its iterates instead of decaying the rate (Defazio et al., 2024).

    It moves a fast iterate `z`, and each weight `w` lies between that and its average `x`. With
    gradient `g`, and `v` as in `Adam`, step `t` does::

        z -= learning_rate * g / (sqrt(v / (1 - beta_2**t)) + epsilon)
        x += (z - x) / t
        w = beta_1 * x + (1 - beta_1) * z

    Args:
        beta_1: The share of the average `x` in the weight.
        warmup_steps: The number of steps over which the rate rises linearly to `learning_rate`.
    """

    warmup_steps: int

    def __init__(
        self,
        learning_rate: Any = 0.0025,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-08,
        warmup_steps: int = 0,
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
        slots = [
            self.add_optimizer_variables(
                [w], ["momentum", "velocity"], [filled(w._lend()), "zeros"]
            )
            for w in variables
        ]
        self._momentums, self._velocities = ([pair[i][0] for pair in slots] for i in (0, 1))

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        i, step, beta = self._indices[variable], step_number(self), self.beta_1
        rate = learning_rate * jnp.minimum(step / (self.warmup_steps or 1), 1)
        second = follow(self._velocities[i], gradient * gradient, self.beta_2)
        spread = jnp.sqrt(second / (1 - self.beta_2**step))
        # The variable lies between the fast iterate, which is stored, and the average of those.
        fast = self._momentums[i]
        average = (variable.value - (1 - beta) * fast.value) / beta
        moved = fast.assign_sub(rate * gradient / (spread + self.epsilon))
        variable.assign((1 - beta) * moved + beta * (average + (moved - average) / step))
