"""The update rules of the common optimizers, as functions of arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

#: In the order of `Rule` in native/update.cc.
KINDS = ("sgd", "momentum", "nesterov", "rmsprop", "adagrad", "adam")


def follow(average: Array, value: Array, keep: float) -> Array:
    """Move a running average towards `value`, keeping the share `keep` of it."""
    return average + (value - average) * (1 - keep)


class Rule(NamedTuple):
    """One of `KINDS`. `a` and `b` are the shares of its first and second slot that it keeps."""

    kind: str
    a: float = 0.0
    b: float = 0.0
    epsilon: float = 0.0

    def slots(self, slots: Sequence[Array], gradient: Array, rate: Any) -> list[Array]:
        """The slots after this step."""
        match self.kind:
            case "momentum" | "nesterov":
                return [slots[0] * self.a - gradient * rate]
            case "rmsprop":
                return [follow(slots[0], gradient * gradient, self.a)]
            case "adagrad":
                return [slots[0] + gradient * gradient]
            case "adam":
                power = follow(slots[1], gradient * gradient, self.b)
                return [follow(slots[0], gradient, self.a), power]
        return []

    def change(self, slots: Sequence[Array], gradient: Array, rate: Any) -> Array:
        """What the weight loses, given the new slots. Adam's `rate` has its bias corrected."""
        match self.kind:
            case "momentum":
                return -slots[0]
            case "nesterov":
                return gradient * rate - slots[0] * self.a
            case "rmsprop" | "adagrad":
                return rate * gradient * lax.rsqrt(slots[0] + self.epsilon)
            case "adam":
                return slots[0] * rate / (jnp.sqrt(slots[1]) + self.epsilon)
        return gradient * rate

    def __call__(self, state: Sequence[Array], gradient: Array, rate: Any) -> list[Array]:
        """The weight and its slots after one step."""
        slots = self.slots(state[1:], gradient, rate)
        return [state[0] - self.change(slots, gradient, rate), *slots]
