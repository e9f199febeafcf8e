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
    """The base of schedules: learning rates that depend on the number of steps taken.

    Pass one as an optimizer's `learning_rate`. Steps count batches from 0, not epochs. A subclass
    writes `__call__(step)`, which returns the rate. It runs inside the compiled step, so it must
    use `ops`, not Python's `if`.

    Args:
        initial_learning_rate: The rate at step 0.
        decay_steps: The number of steps that the decay takes.
        staircase: Whether to round `step / decay_steps` down, so that the rate falls in jumps.
        name: A label that is saved with the schedule.
    """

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
    """The rate `initial_learning_rate * decay_rate ** (step / decay_steps)`.

    Args:
        decay_steps: The number of steps over which the rate is multiplied by `decay_rate`.
        decay_rate: The share of the rate that is left after each `decay_steps`.

    >>> schedule = ExponentialDecay(0.5, decay_steps=100, decay_rate=0.5)
    >>> [float(schedule(step)) for step in (0, 100, 200)]
    [0.5, 0.25, 0.125]
    >>> optimizer = keras.optimizers.SGD(learning_rate=schedule)
    """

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
    """The rate `initial_learning_rate / (1 + decay_rate * step / decay_steps)`.

    Args:
        decay_steps: The number of steps over which the divisor grows by `decay_rate`.
        decay_rate: What the divisor gains in each `decay_steps`.
    """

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
    """The rate `values[i]` up to and including step `boundaries[i]`, and then the last value.

    Args:
        boundaries: The steps after which the rate changes, in rising order.
        values: The rates, one more than there are boundaries.
    """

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
    """A rate that falls to `end_learning_rate` in `decay_steps`, by default in a straight line.

    The rate at a step is::

        left = max(1 - step / decay_steps, 0)
        end_learning_rate + (initial_learning_rate - end_learning_rate) * left**power

    Args:
        end_learning_rate: The rate at the end of the decay, and after it.
        power: The exponent. Above 1, the rate falls faster at first.
        cycle: Whether to restart after each `decay_steps`, each time lower: the divisor of `step`
            becomes the next multiple of `decay_steps`.
    """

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
    """A rate that falls along half a cosine wave, after an optional linear warm-up.

    The peak is `warmup_target`, or without one `initial_learning_rate`. With steps counted from the
    end of the warm-up, the rate is::

        done = min(step / decay_steps, 1)
        peak * (alpha + (1 - alpha) * (1 + cos(pi * done)) / 2)

    Args:
        alpha: The final rate, as a share of the peak.
        warmup_target: The rate to rise to first, from `initial_learning_rate`. `None` is no
            warm-up.
        warmup_steps: The number of steps that the rise to `warmup_target` takes.

    >>> schedule = CosineDecay(0.0, decay_steps=100, warmup_target=0.4, warmup_steps=10)
    >>> [round(float(schedule(step)), 3) for step in (0, 5, 10, 60, 110)]
    [0.0, 0.2, 0.4, 0.2, 0.0]
    """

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
    """A rate that falls along half a cosine wave, jumps back up, and falls again.

    After `n` restarts, when the share `done` of the current period has passed, the rate is::

        initial_learning_rate * (alpha + (1 - alpha) * m_mul**n * (1 + cos(pi * done)) / 2)

    Args:
        first_decay_steps: The number of steps in the first period.
        t_mul: How many times as long as the one before each period is.
        m_mul: How many times as high as the one before each period starts.
        alpha: The lowest rate, as a share of `initial_learning_rate`.
    """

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
    """The class and the settings of `learning_rate_schedule`, as JSON-ready data."""
    return serialization.serialize_keras_object(learning_rate_schedule)


def deserialize(config: Config, custom_objects: dict[str, Any] | None = None) -> Any:
    """The schedule that `config` describes. `custom_objects` has your own classes by name."""
    return serialization.resolve_with(config, "keras.optimizers.schedules", custom_objects)


registry.publish(__name__)
