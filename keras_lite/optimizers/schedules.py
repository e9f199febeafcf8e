"""Learning rates that depend on the step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp

from keras_lite.core import registry, serialization
from keras_lite.core.configurable import Configurable
from keras_lite.core.tensors import to_tensor
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Config, Tensor

__all__ = [
    "CosineDecay",
    "CosineDecayRestarts",
    "ExponentialDecay",
    "InverseTimeDecay",
    "LearningRateSchedule",
    "PiecewiseConstantDecay",
    "PolynomialDecay",
    "deserialize",
    "serialize",
]


@declares(Trait.ALL, family=True)
class LearningRateSchedule(Configurable):
    """The base of schedules: `__call__(step)` returns the rate, in tensor operations."""

    def __call__(self, step: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no `__call__` method; write one.")

    if TYPE_CHECKING:  # for the attributes that `_keep_arguments` sets

        def __getattr__(self, name: str) -> Any: ...


def _keep_arguments(arguments: dict[str, Any]) -> None:
    """Store a constructor's `locals()` as attributes."""
    for name in arguments.keys() & {"decay_steps", "first_decay_steps"}:
        if arguments[name] <= 0:
            raise ValueError(f"`{name}` is {arguments[name]!r}; use a positive number.")
    vars(arguments["self"]).update({k: v for k, v in arguments.items() if k != "self"})


def _time(step: Tensor) -> Tensor:
    return to_tensor(step, float)


def _half_cosine(fraction: Tensor) -> Tensor:
    return (1 + jnp.cos(jnp.pi * fraction)) / 2


class ExponentialDecay(LearningRateSchedule):
    """Multiplies by `decay_rate` per `decay_steps`: smoothly, or at once with `staircase`."""

    def __init__(
        self,
        initial_learning_rate: float,
        decay_steps: int,
        decay_rate: float,
        staircase: bool = False,
        name: str = "ExponentialDecay",
    ) -> None:
        _keep_arguments(locals())

    def __call__(self, step: Tensor) -> Tensor:
        periods = _time(step) / self.decay_steps
        periods = jnp.floor(periods) if self.staircase else periods
        return self.initial_learning_rate * self.decay_rate**periods


class InverseTimeDecay(LearningRateSchedule):
    """Divides by `1 + decay_rate * step / decay_steps`; `staircase` rounds the ratio down."""

    def __init__(
        self,
        initial_learning_rate: float,
        decay_steps: int,
        decay_rate: float,
        staircase: bool = False,
        name: str = "InverseTimeDecay",
    ) -> None:
        _keep_arguments(locals())

    def __call__(self, step: Tensor) -> Tensor:
        periods = _time(step) / self.decay_steps
        periods = jnp.floor(periods) if self.staircase else periods
        return self.initial_learning_rate / (1 + self.decay_rate * periods)


class PiecewiseConstantDecay(LearningRateSchedule):
    """`values[i]` up to and including step `boundaries[i]`, and the last value after that."""

    def __init__(
        self, boundaries: Sequence[int], values: Sequence[float], name: str = "PiecewiseConstant"
    ) -> None:
        if len(values) != len(boundaries) + 1:
            raise ValueError(
                f"{len(boundaries)} boundaries got {len(values)} values; give one value more."
            )
        if list(boundaries) != sorted(boundaries):
            raise ValueError(f"`boundaries` is {boundaries}; put them in rising order.")
        _keep_arguments(locals())

    def __call__(self, step: Tensor) -> Tensor:
        passed = jnp.sum(to_tensor(step)[..., None] > jnp.asarray(self.boundaries), -1)
        return to_tensor(self.values, float)[passed]


class PolynomialDecay(LearningRateSchedule):
    """Falls to `end_learning_rate` in `decay_steps`. `cycle` restarts it, each time lower."""

    def __init__(
        self,
        initial_learning_rate: float,
        decay_steps: int,
        end_learning_rate: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        name: str = "PolynomialDecay",
    ) -> None:
        _keep_arguments(locals())

    def __call__(self, step: Tensor) -> Tensor:
        periods = _time(step) / self.decay_steps
        done = periods / jnp.maximum(jnp.ceil(periods), 1) if self.cycle else periods
        span = self.initial_learning_rate - self.end_learning_rate
        return span * jnp.maximum(1 - done, 0) ** self.power + self.end_learning_rate


class CosineDecay(LearningRateSchedule):
    """Falls along a cosine to `alpha` times the peak, after rising to any `warmup_target`."""

    def __init__(
        self,
        initial_learning_rate: float,
        decay_steps: int,
        alpha: float = 0.0,
        name: str = "CosineDecay",
        warmup_target: float | None = None,
        warmup_steps: int = 0,
    ) -> None:
        _keep_arguments(locals())

    def __call__(self, step: Tensor) -> Tensor:
        time, start, peak = _time(step), self.initial_learning_rate, self.warmup_target
        warmup, peak = (0, start) if peak is None else (self.warmup_steps, peak)
        done = jnp.minimum((time - warmup) / self.decay_steps, 1)
        falling = peak * ((1 - self.alpha) * _half_cosine(done) + self.alpha)
        return jnp.where(time < warmup, start + (peak - start) * time / (warmup or 1), falling)


class CosineDecayRestarts(LearningRateSchedule):
    """Cosine decay that restarts, each time `t_mul` times as long and `m_mul` times as high."""

    def __init__(
        self,
        initial_learning_rate: float,
        first_decay_steps: int,
        t_mul: float = 2.0,
        m_mul: float = 1.0,
        alpha: float = 0.0,
        name: str = "SGDRDecay",
    ) -> None:
        _keep_arguments(locals())

    def __call__(self, step: Tensor) -> Tensor:
        time, growth = _time(step) / self.first_decay_steps, self.t_mul
        if growth == 1:
            restarts, done = jnp.divmod(time, 1)
        else:  # the periods form a geometric series
            restarts = jnp.floor(jnp.log(1 + time * (growth - 1)) / jnp.log(growth))
            length = growth**restarts
            done = (time - (length - 1) / (growth - 1)) / length
        height = self.m_mul**restarts * _half_cosine(done)
        return self.initial_learning_rate * ((1 - self.alpha) * height + self.alpha)


def serialize(learning_rate_schedule: LearningRateSchedule) -> Config:
    """The config of a schedule."""
    return serialization.serialize_keras_object(learning_rate_schedule)


def deserialize(config: Config, custom_objects: dict[str, Any] | None = None) -> Any:
    """The schedule that `config` describes."""
    return serialization.resolve_with(config, "keras.optimizers.schedules", custom_objects)


registry.publish(__name__)
