"""State frames: inside one, Variables read from and write to a table instead of themselves.

That makes stateful Python a pure function of the table, which is what JAX's transforms need.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

import jax.numpy as jnp

from keras_lite.core.context import context, trace_state
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Tensor
from keras_lite.core.variable import Variable


class Frame:
    """A table of values. What it lacks is read from the enclosing frame."""

    #: Where value checks report; see `checks`. Only frames that carry writes out have one.
    fault: Any = None

    def __init__(self, values: Iterable[tuple[Variable, Tensor]] = ()) -> None:
        self.values = dict(values)
        self.written: dict[Variable, None] = {}

    def __enter__(self) -> Self:
        self.parent: Frame | None = context.frame
        self.trace = trace_state()
        #: What `add_loss` has added, with the layer that added it.
        self.added_losses: list[tuple[Any, Tensor]] = (
            list(self.parent.added_losses) if self.parent else []
        )
        context.frame = self
        return self

    def __exit__(self, *error: object) -> None:
        context.frame = self.parent

    def read(self, variable: Variable) -> Tensor:
        """The value of `variable` here."""
        if variable in self.values:
            return self.values[variable]
        return self.parent.read(variable) if self.parent else variable._lend()

    def write(self, variable: Variable, value: Tensor) -> None:
        """Give `variable` a new value here."""
        self.values[variable] = value
        self.written[variable] = None


class ScratchFrame(Frame):
    """For traces that only want shapes: writes are dropped and no initializer runs."""

    def read(self, variable: Variable) -> Tensor:
        if variable not in self.values:
            return jnp.zeros(variable.shape, variable._storage_dtype)
        return self.values[variable]


class StatelessScope(Frame):
    """A `with` block in which Variables take the given values and updates are only recorded.

    It makes code that uses Variables a pure function, as JAX's transforms need. Read the updates
    with `get_current_value`.

    Args:
        state_mapping: (variable, value) pairs. Other variables keep their own values.
        collect_losses: Whether what layers pass to `add_loss` gathers in `losses`.
        initialize_variables: Whether Variables created in the block are initialized at once, and
            not at their first read.
    """

    def __init__(
        self,
        state_mapping: Iterable[tuple[Variable, Tensor]] | None = None,
        collect_losses: bool = False,
        initialize_variables: bool = True,
    ) -> None:
        super().__init__()
        self.collect_losses = collect_losses
        self.initialize_variables = initialize_variables
        for variable, value in state_mapping or ():
            if not isinstance(variable, Variable):
                raise ValueError(
                    f"`state_mapping` has the key {variable!r}; pass (variable, value) pairs."
                )
            if value is not None:
                self.values[variable] = to_tensor(variable._checked(value))

    def __enter__(self) -> Self:
        super().__enter__()
        self.added_losses = []
        self._deferring = context.defer_initializers
        context.defer_initializers |= not self.initialize_variables
        return self

    def __exit__(self, *error: object) -> None:
        context.defer_initializers = self._deferring
        super().__exit__()

    @property
    def losses(self) -> list[Tensor]:
        """The losses added so far, if they are being collected."""
        return [loss for _, loss in self.added_losses] if self.collect_losses else []

    def add_loss(self, loss: Tensor) -> None:
        """Record a loss."""
        self.added_losses.append((None, loss))

    def add_update(self, update: tuple[Variable, Tensor]) -> None:
        """Record a (variable, value) update."""
        self.write(*update)

    def get_current_value(self, variable: Variable) -> Tensor | None:
        """The value given or assigned to `variable` in this scope, or `None`."""
        return self.values.get(variable)


def paired(
    variables: list[Variable], values: Iterable[Tensor], name: str
) -> list[tuple[Variable, Tensor]]:
    """Match the `values` that a stateless method got, as its argument `name`, to `variables`."""
    values = list(values)
    if len(values) != len(variables):
        raise ValueError(
            f"`{name}` has {len(values)} values but there are {len(variables)} such variables; "
            "pass one value for each, in order."
        )
    return list(zip(variables, values))
