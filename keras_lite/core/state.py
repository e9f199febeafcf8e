"""Carrying Variable updates and added losses out of JAX's transforms."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from keras_lite.core.context import context, trace_state
from keras_lite.core.frames import Frame
from keras_lite.core.types import Tensor
from keras_lite.core.variable import Variable

MAX_TRACES = 8


def _inner_frame(values: Iterable[tuple[Variable, Tensor]], fault: Any) -> Frame:
    frame = Frame(values)
    frame.fault = fault
    return frame


def active_fault() -> Any:
    """Where value checks report, or `None` inside a transform that would not carry it out."""
    frame = context.frame
    return frame.fault if frame is not None and frame.trace == trace_state() else None


def replace_losses(losses: list[tuple[Any, Tensor]]) -> None:
    """Take over the (layer, loss) pairs with which an inner frame ended."""
    if context.frame is not None:
        context.frame.added_losses = losses
        return
    # In the middle of a call, what its layers added earlier still counts.
    for layer, _ in losses if context.layer is None else ():
        context.losses.pop(layer, None)
    for layer, loss in losses:
        add_loss(layer, loss)


def add_loss(layer: Any, loss: Tensor) -> None:
    """Note a loss that `layer` added."""
    if context.frame is not None:
        context.frame.added_losses.append((layer, loss))
    elif layer is not None:
        context.losses.setdefault(layer, []).append(loss)


def losses_of(layers: list[Any]) -> list[Tensor]:
    """What these layers have added."""
    if context.frame is None:
        return [loss for layer in layers for loss in context.losses.get(layer, ())]
    wanted = set(layers)
    return [loss for layer, loss in context.frame.added_losses if layer in wanted]


def clear_losses(layers: Callable[[], list[Any]]) -> None:
    """Forget what `layers()` have added. They are listed only if there is something to forget."""
    if (frame := context.frame) is None:
        for layer in layers() if context.losses else ():
            context.losses.pop(layer, None)
    elif frame.added_losses:
        unwanted = set(layers())
        frame.added_losses = [pair for pair in frame.added_losses if pair[0] not in unwanted]


class Effects:
    """For a transform that runs its function once, such as `grad` or `checkpoint`.

    Inside the transform, `capture` returns the effects as arrays. Outside, `commit` applies them.
    """

    def __init__(self) -> None:
        self._fault = active_fault()

    def capture(
        self, function: Callable[[], Any], values: Iterable[tuple[Variable, Tensor]] = ()
    ) -> tuple[Any, Any]:
        """Run `function` with `values` standing in for their Variables."""
        with _inner_frame(values, self._fault) as frame:
            result = function()
        self._variables = list(frame.written)
        self._layers = [layer for layer, _ in frame.added_losses]
        updates = [frame.values[variable] for variable in self._variables]
        return result, (updates, [loss for _, loss in frame.added_losses])

    def commit(self, arrays: Any) -> None:
        """Apply what `capture` returned."""
        updates, losses = arrays
        for variable, value in zip(self._variables, updates):
            variable.assign(value)
        replace_losses(list(zip(self._layers, losses)))


class _MoreState(Exception):
    """A traced function wrote to a Variable that was not being carried."""


def threaded(transform: Callable[[Callable[..., Any], list[Tensor]], tuple[Any, Any]]) -> Any:
    """Run a loop or a branch with the Variables that it writes as part of its carry.

    `transform(pure, state)` returns `(result, state)`. Inside it, `pure(f, state, *args)` calls
    `f(*args)` and returns `(its result, state)`. Which Variables make up `state` is found by
    tracing again whenever a new one is written.
    """
    carried: dict[Variable, None] = {}
    fault = active_fault()

    def pure(function: Callable[..., Any], state: list[Tensor], *args: Any) -> tuple[Any, Any]:
        with _inner_frame(zip(carried, state), fault) as frame:
            before = {id(loss) for _, loss in frame.added_losses}
            result = function(*args)
        if any(id(loss) not in before for _, loss in frame.added_losses):
            raise ValueError(
                "`add_loss` (or an activity regularizer) ran inside a traced loop or branch; "
                "return the value from it and add the loss outside."
            )
        if frame.written.keys() - carried.keys():
            carried.update(frame.written)
            raise _MoreState
        return result, [frame.values[variable] for variable in carried]

    # Each branch of a switch may bring its own Variables, hence the generous bound.
    for _ in range(8 * MAX_TRACES):
        try:
            result, state = transform(pure, [variable._read() for variable in carried])
        except _MoreState:
            continue
        for variable, value in zip(carried, state):
            variable.assign(value)
        return result
    raise endless_variables(list(carried)[-1])


def endless_variables(example: Variable) -> ValueError:
    """The error for a function that brings new Variables with every trace."""
    return ValueError(
        f"New variables (such as '{example.path}') appear on every call; create layers, metrics "
        "and variables once, in `__init__` or `build`, not in `call` or in a step."
    )
