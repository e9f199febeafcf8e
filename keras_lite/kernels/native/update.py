"""An optimizer's step for one weight, in place."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from keras_lite.kernels.native import origins
from keras_lite.kernels.native.kernel import Kernel
from keras_lite.kernels.native.library import call, shape_of
from keras_lite.kernels.native.lookup import Rows
from keras_lite.kernels.rules import KINDS, Rule


@dataclasses.dataclass(frozen=True)
class Update(Kernel):
    """`(weight, slot, slot, gradient, ids, rate, skip)` -> the new weight and slots.

    With `ids`, the gradient is a row for each. With `skip`, all stay as they are.
    """

    rule: Rule

    def plain(self, *args: Any) -> Any:
        *state, gradient, ids, rate, skip = args
        old = [x for x in state if x is not None]
        if ids is not None:
            rows = jnp.zeros_like(old[0]).at[ids]
            gradient = rows.add(gradient, mode="drop", wrap_negative_indices=False)
        return [jnp.where(skip, *pair) for pair in zip(old, self.rule(old, gradient, rate))]

    def forward(self, *args: Any) -> Any:
        kind, a, b, epsilon = self.rule
        a, b = (1 - a, 1 - b) if kind in ("rmsprop", "adam") else (a, b)  # in double precision
        shapes, settings = [shape_of(x) for x in args[:3]], {"a": a, "b": b, "epsilon": epsilon}
        new = call("update", args, shapes, {0: 0, 1: 1, 2: 2}, rule=KINDS.index(kind), **settings)
        return [x for x in new if x is not None]


class _Step(NamedTuple):
    kernel: Update
    state: Sequence[Any]
    inputs: tuple[Any, ...]
    skip: Any

    def take(self) -> list[jax.Array]:
        new = self.kernel(*(*self.state, None, None)[:3], *self.inputs, self.skip)
        return [origins.note(x, _Result(self, i)) for i, x in enumerate(new)]


class _Result(NamedTuple):
    step: _Step
    place: int


def update(rule: Rule, state: Sequence[Any], gradient: Any, rate: Any) -> list[jax.Array]:
    """`rule(state, gradient, rate)`, by the native kernel."""
    rows = origins.find(gradient, Rows)
    inputs = (gradient, None, rate) if rows is None else (rows.values, rows.ids, rate)
    return _Step(Update(rule), state, inputs, np.False_).take()


def is_in_place(value: Any) -> bool:
    """Whether `value` overwrites its old self, so that only `unless` can undo it cheaply."""
    return origins.find(value, _Result) is not None


def unless(skip: Any, old: Sequence[Any], new: Sequence[Any]) -> list[Any]:
    """`old` if `skip` holds, and otherwise `new`.

    Selecting after a native update would need copies of all that it overwrites. So the update is
    made again and told to skip, and the first one becomes dead code.
    """
    steps: dict[int, tuple[_Step, dict[int, int]]] = {}
    for i, value in enumerate(new):
        if found := origins.find(value, _Result):
            steps.setdefault(id(found.step), (found.step, {}))[1][found.place] = i
    redone: dict[int, Any] = {}
    for step, places in steps.values():
        if len(places) == len(step.state):
            own = [places[place] for place in range(len(places))]
            state = [_select(skip, old[i], before) for i, before in zip(own, step.state)]
            redone |= zip(own, step._replace(state=state, skip=skip | step.skip).take())
    return [
        redone[i] if i in redone else _select(skip, *pair) for i, pair in enumerate(zip(old, new))
    ]


def _select(skip: Any, old: Any, new: Any) -> Any:
    return new if new is old else lax.select(skip, old, new)
