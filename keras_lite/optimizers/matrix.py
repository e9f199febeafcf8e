"""Optimizers that treat a weight as a matrix."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Tensor
from keras_lite.core.variable import Variable
from keras_lite.optimizers.adam import adam_change, follow, step_number
from keras_lite.optimizers.optimizer import Optimizer

__all__ = ["Adafactor", "Muon"]


def _root_mean_square(x: Tensor) -> Tensor:
    return jnp.sqrt(jnp.mean(x * x))


class Adafactor(Optimizer):
    """Adapts to each weight by row and column means of the second moment (Shazeer and Stern, 2018).

    In step `t`, from 1, a variable `w` with gradient `g` changes as below, where `rms` is the root
    mean square. For a matrix, `v` is the outer product of such averages over its rows and over its
    columns, divided by their mean::

        keep = 1 - t**beta_2_decay
        v = keep * v + (1 - keep) * (g**2 + epsilon_1)
        u = g / sqrt(v)
        rate = min(learning_rate, 1 / sqrt(t)) * max(epsilon_2, rms(w))
        w -= rate * u / max(1, rms(u) / clip_threshold)

    Args:
        beta_2_decay: A negative exponent. The lower it is, the sooner `v` gets a long memory.
        epsilon_1: A small number that keeps `v` above zero.
        epsilon_2: The least size that a variable counts as having, so that zeros can move.
        clip_threshold: The largest root mean square that `u` keeps.
        relative_step: Whether a fixed rate is capped at `1 / sqrt(t)`. The rule above applies that
            cap too, so the result is the same either way.
    """

    beta_2_decay: float
    epsilon_1: float
    epsilon_2: float
    clip_threshold: float
    relative_step: bool

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta_2_decay: float = -0.8,
        epsilon_1: float = 1e-30,
        epsilon_2: float = 0.001,
        clip_threshold: float = 1.0,
        relative_step: bool = True,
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
        self._moments = []
        for weight in variables:
            shapes, dtype = [weight.shape[:-1], weight.shape[:-2] + weight.shape[-1:]], None
            if weight.ndim < 2 or weight.overwrite_with_gradient:
                shapes, dtype = [(), ()], "int32"  # unused, but Keras's files hold them
            factors = [self._slot(weight, f"factor_{i}", "zeros", shapes[i], dtype) for i in (0, 1)]
            self._moments.append(factors + self.add_optimizer_variables([weight], "velocity"))

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        (rows, columns, whole), step = self._moments[self._indices[variable]], step_number(self)
        keep, squares = 1 - step**self.beta_2_decay, gradient * gradient + self.epsilon_1
        if variable.ndim < 2:
            second = follow(whole, squares, keep)
        else:
            by_row = follow(rows, squares.mean(-1), keep)
            by_row /= by_row.mean(-1, keepdims=True)
            by_column = follow(columns, squares.mean(-2), keep)
            second = whole.assign(by_row[..., :, None] * by_column[..., None, :])
        if self.relative_step and not callable(self._learning_rate):
            learning_rate = jnp.minimum(learning_rate, jax.lax.rsqrt(step))
        rate = jnp.minimum(learning_rate, jax.lax.rsqrt(step))
        rate *= jnp.maximum(self.epsilon_2, _root_mean_square(variable.value))
        change = gradient * jax.lax.rsqrt(second)
        excess = jnp.maximum(1, _root_mean_square(change) / self.clip_threshold)
        variable.assign_sub(rate * change / excess)


class Muon(Optimizer):
    """Steps along the orthogonalized momentum of each matrix (Jordan et al., 2024).

    A matrix `w` with gradient `g` changes as below, where `orthogonal` pushes all singular values
    towards 1. Weights that don't have two axes, and the excluded ones, use AdamW with the `adam_`
    settings::

        m = momentum * m + g
        w -= learning_rate * rms_rate * sqrt(max(w.shape)) * orthogonal(g + momentum * m)

    Args:
        adam_beta_1, adam_beta_2, epsilon: The `beta_1`, `beta_2` and `epsilon` of AdamW.
        adam_weight_decay: Takes the place of `weight_decay` for the weights that use AdamW.
        exclude_layers: Regular expressions. A weight whose path contains a match uses AdamW.
        exclude_embeddings: Whether weights with "embedding" in their path use AdamW.
        muon_a, muon_b, muon_c: The coefficients of the Newton-Schulz iteration in `orthogonal`,
            which maps each singular value `s` to `a * s + b * s**3 + c * s**5`.
        adam_lr_ratio: The learning rate of AdamW, as a multiple of `learning_rate`.
        momentum: The share of `m` that each step keeps.
        ns_steps: The number of Newton-Schulz iterations.
        nesterov: Whether to look ahead, as above. Without it, `m` itself is orthogonalized.
        rms_rate: About the root mean square of a step, in units of the learning rate. `None` leaves
            out both it and the square root.
    """

    adam_beta_1: float
    adam_beta_2: float
    adam_weight_decay: float
    adam_lr_ratio: float
    epsilon: float
    exclude_layers: list[str]
    exclude_embeddings: bool
    muon_a: float
    muon_b: float
    muon_c: float
    momentum: float
    ns_steps: int
    nesterov: bool
    rms_rate: float | None

    def __init__(
        self,
        learning_rate: Any = 0.001,
        adam_beta_1: float = 0.9,
        adam_beta_2: float = 0.999,
        adam_weight_decay: float = 0.004,
        epsilon: float = 1e-07,
        weight_decay: float = 0.004,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        use_ema: bool = False,
        ema_momentum: float = 0.99,
        ema_overwrite_frequency: int | None = None,
        loss_scale_factor: float | None = None,
        gradient_accumulation_steps: int | None = None,
        name: str | None = None,
        exclude_layers: list[str] | None = None,
        exclude_embeddings: bool = True,
        muon_a: float = 3.4445,
        muon_b: float = -4.775,
        muon_c: float = 2.0315,
        adam_lr_ratio: float = 1,
        momentum: float = 0.95,
        ns_steps: int = 5,
        nesterov: bool = True,
        rms_rate: float = 0.2,
        **kwargs: Any,
    ) -> None:
        exclude_layers = list(exclude_layers or ())
        self._configure(locals())

    def _uses_adam(self, variable: Variable) -> bool:
        is_embedding = self.exclude_embeddings and "embedding" in variable.path.lower()
        is_excluded = any(re.search(pattern, variable.path) for pattern in self.exclude_layers)
        return variable.ndim != 2 or is_embedding or is_excluded

    def _add_slots(self, variables: Sequence[Variable]) -> None:
        self._moments = []
        for weight in variables:
            kinds = ("momentum", "velocity") if self._uses_adam(weight) else ("momentum",)
            self._moments.append(self.add_optimizer_variables([weight], kinds))

    def _decay_of(self, variable: Variable) -> float | None:
        return self.adam_weight_decay if self._uses_adam(variable) else self.weight_decay

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        momentum, *velocity = (slots[0] for slots in self._moments[self._indices[variable]])
        if velocity:
            first = follow(momentum, gradient, self.adam_beta_1)
            second = follow(velocity[0], gradient * gradient, self.adam_beta_2)
            constants = self.adam_beta_1, self.adam_beta_2, self.epsilon
            rate = learning_rate * self.adam_lr_ratio
            variable.assign_sub(adam_change(first, second, rate, step_number(self), *constants))
            return
        speed = momentum.assign(momentum.value * self.momentum + gradient)
        ahead = gradient + self.momentum * speed if self.nesterov else speed
        direction = self.zeropower_via_newtonschulz5(ahead, self.ns_steps)
        variable.assign_sub(self.lr_adjust(learning_rate * direction))

    def lr_adjust(self, x: Tensor) -> Tensor:
        """The step `x` of a matrix times `rms_rate * sqrt(max(x.shape))`, if that rate is set."""
        return x if self.rms_rate is None else x * (self.rms_rate * max(x.shape[-2:]) ** 0.5)

    def zeropower_via_newtonschulz5(self, x: Tensor, steps: int) -> Tensor:
        """The matrices `x`, with singular values pushed towards 1 in `steps` iterations."""
        x = to_tensor(x)
        is_tall = x.shape[-2] > x.shape[-1]
        x = x.mT if is_tall else x
        x = x / (jnp.linalg.norm(x, axis=(-2, -1), keepdims=True) + 1e-7)
        for _ in range(steps):
            gram = x @ x.mT
            x = self.muon_a * x + (self.muon_b * gram + self.muon_c * gram @ gram) @ x
        return x.mT if is_tall else x
