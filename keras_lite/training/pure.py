"""Steps in the form `step(state, data)`, which take and return the values of the Variables."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from keras_lite.core import seeds
from keras_lite.core.frames import Frame, StatelessScope, paired
from keras_lite.core.types import Tensor
from keras_lite.core.variable import Variable
from keras_lite.layers.call import required_count

if TYPE_CHECKING:
    from keras_lite.training.trainer import Trainer

Values = Iterable[Tensor]


def state_of(model: Trainer, mode: str) -> list[list[Variable]]:
    """The groups of Variables whose values make up the `state` of a step."""
    groups = [model.trainable_variables, model.non_trainable_variables]
    if mode == "train":
        groups.append(model.optimizer.variables if model.optimizer else [])
    return groups if mode == "predict" else [*groups, model.metrics_variables]


def with_values(
    groups: list[list[Variable]], values: Iterable[Values], action: Callable[[], Any]
) -> tuple[Any, tuple[list[Tensor], ...]]:
    """The result of `action` if the Variables had these values, and their values after it."""
    pairs = [p for group, given in zip(groups, values) for p in paired(group, given, "state")]
    with StatelessScope(pairs) as scope:
        result = action()
    seeds.pass_on_global_state(scope)
    return result, tuple([scope.get_current_value(v) for v in group] for group in groups)


def is_pure(model: Trainer, mode: str) -> bool:
    """Whether the user wrote this step in the `(state, data)` form."""
    return required_count(getattr(model, f"{mode}_step")) == 2


def take_step(model: Trainer, mode: str, data: Any) -> Any:
    """Run a step of either form, updating the Variables."""
    step = getattr(model, f"{mode}_step")
    if not is_pure(model, mode):
        return step(data)
    groups = state_of(model, mode)
    before = tuple([variable._read() for variable in group] for group in groups)
    with Frame() as frame:  # only the state that it returns counts
        result, after = step(before, data)
    seeds.pass_on_global_state(frame)
    after = (before[0], after) if mode == "predict" else after
    for group, old, new in zip(groups, before, after, strict=True):
        for (variable, value), previous in zip(paired(group, new, "The returned state"), old):
            if value is not previous:
                variable.assign(value)
    return result
