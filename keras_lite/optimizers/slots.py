"""The part of an optimizer that owns state: its variables, and how they are made and stored."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from keras_lite import initializers
from keras_lite.core.context import context
from keras_lite.core.logging import warn
from keras_lite.core.tracking import Tracked
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import DType, Identifier, Shape, Tensor
from keras_lite.core.variable import Variable
from keras_lite.runtime import views


def filled(value: Any) -> Any:
    """An initializer that gives an array, or a number everywhere, and compiles nothing."""
    return lambda shape, dtype: value if np.ndim(value) else np.broadcast_to(value, shape)


def _sharding_beside(weight: Variable, shape: Shape) -> Any:
    """A slot of its weight's shape is split like the weight, and any other is not split."""
    if weight._sharding is None or shape in (None, weight.shape):
        return weight._sharding
    return NamedSharding(weight._sharding.mesh, PartitionSpec())


@declares(Trait.ALL)
class SlotOwner(Tracked):
    """Keeps slots: variables that belong to a weight, such as its momentum."""

    _untracked = frozenset({"_trainable_variables", "_indices", "_made", "_unbuilt"})
    name: str

    def __init__(self) -> None:
        self.built = False
        self._trainable_variables: list[Variable] = []
        self._indices: dict[Variable, int] = {}
        # Every variable ever made, by what was asked for, so that building again finds it.
        self._made: dict[Any, list[Variable]] = {}

    def build(self, variables: Sequence[Variable]) -> None:
        """Create the state for `variables`. A subclass calls this first, then adds its slots."""
        empty = [k for k, v in vars(self).items() if isinstance(v, (list, dict)) and not v]
        self._unbuilt = dict(self._tracked_members), empty
        self._trainable_variables = list(variables)
        self._indices = {variable: i for i, variable in enumerate(self._trainable_variables)}
        self.built = True

    def _extend(self, variables: Sequence[Variable]) -> None:
        """Build for exactly `variables`, keeping the state of those seen before.

        The slots of the others are set aside until they come back.
        """
        if self.built:
            if [*map(id, variables)] == [*map(id, self._trainable_variables)]:
                return
            members, empty = self._unbuilt
            for name in set(empty) - self._untracked:
                setattr(self, name, type(getattr(self, name))())
            vars(self).update(_tracked_members=dict(members), built=False)
        self.build(variables)

    def _get_variable_index(self, variable: Variable) -> int:
        """The place of `variable` in the list that `build` got."""
        return self._indices[variable]

    def _var_key(self, variable: Variable) -> int:
        return id(variable)

    @property
    def variables(self) -> list[Variable]:
        """All of the state: the step count, the learning rate and the slots."""
        return self._direct_members(Variable)

    def add_variable(
        self,
        shape: Shape,
        initializer: Identifier = "zeros",
        dtype: DType = None,
        aggregation: str = "none",
        layout: Any = None,
        name: str | None = None,
    ) -> Variable:
        """Create a variable that is part of the state.

        Args:
            shape, dtype: Its shape, and its dtype, by default the global floating one.
            initializer: An initializer, or its name, that gives the starting value.
            aggregation, layout: As in `Variable`.
            name: The last part of its path.
        """
        made = self._made.setdefault((name, tuple(shape)), [])
        return self._reuse(made, shape, initializer, dtype, name, layout, aggregation)

    def add_variable_from_reference(
        self,
        reference_variable: Variable,
        name: str | None = None,
        initializer: Identifier = "zeros",
    ) -> Variable:
        """Create a slot with the shape, the dtype and the layout of `reference_variable`.

        A slot is state that belongs to one weight, such as its momentum. `name` ends its path, and
        `initializer` gives its starting value.
        """
        return self._slot(reference_variable, name or "var", initializer)

    def add_optimizer_variables(
        self,
        trainable_variables: Sequence[Variable],
        name: str | Sequence[str],
        initializer: Identifier = "zeros",
    ) -> Any:
        """Create and return a slot called `name` for each of `trainable_variables`.

        For a list of names, it returns a list of slots per name. `initializer` gives their starting
        values, and may be a list with one for each name.
        """
        if isinstance(name, str):
            return self.add_optimizer_variables(trainable_variables, [name], [initializer])[0]
        fills = initializer if isinstance(initializer, (list, tuple)) else [initializer] * len(name)
        if len(fills) != len(name):
            raise ValueError(f"{len(name)} names got {len(fills)} initializers; give one each.")
        slots: tuple[list[Any], ...] = tuple([] for _ in name)
        for weight in trainable_variables:
            for column, kind, fill in zip(slots, name, fills):
                is_learned = not weight.overwrite_with_gradient
                column.append(self._slot(weight, kind, fill) if is_learned else None)
        return slots

    def _slot(
        self,
        weight: Variable,
        kind: str,
        initializer: Identifier = "zeros",
        shape: Shape = None,
        dtype: DType = None,
    ) -> Variable:
        return self._reuse(
            self._made.setdefault((weight, kind), []),
            weight.shape if shape is None else shape,
            initializer,
            dtype or weight._dtype,
            f"{weight.path.replace('/', '_')}_{kind}",
            _sharding_beside(weight, shape),
        )

    def _slot_shardings(self) -> Iterator[tuple[Variable, Any]]:
        """Each slot, here and in inner optimizers, and where it belongs now."""
        for owner in self._nested_members(SlotOwner):
            for (weight, _), slots in owner._made.items():
                if isinstance(weight, Variable):
                    yield from ((slot, _sharding_beside(weight, slot.shape)) for slot in slots)

    def _reuse(
        self,
        made: list[Variable],
        shape: Shape,
        initializer: Identifier,
        dtype: DType,
        name: str | None,
        layout: Any,
        aggregation: str = "none",
    ) -> Variable:
        """The first of `made` that is not in use, which is created if there is none."""
        variable = next((v for v in made if v not in self._tracked_members), None)
        if variable is None:
            is_zeros = isinstance(initializer, str) and initializer == "zeros"
            fill = filled(0) if is_zeros else initializers.get(initializer)
            with context.using(path=self.name):
                variable = Variable(
                    fill, shape, dtype, False, False, aggregation, name=name, layout=layout
                )
            made.append(variable)
        return self._keep_member(variable)

    def assign(self, variable: Variable, value: Tensor) -> None:
        """Replace what `variable` holds by `value`."""
        variable.assign(value)

    def assign_add(self, variable: Variable, value: Tensor) -> None:
        """Add `value` to `variable`."""
        variable.assign_add(value)

    def assign_sub(self, variable: Variable, value: Tensor) -> None:
        """Subtract `value` from `variable`."""
        variable.assign_sub(value)

    def set_weights(self, weights: Sequence[Tensor]) -> None:
        """Assign the arrays `weights` to `variables`, in order. A misfit changes nothing."""
        variables = self.variables
        if not self.built or len(weights) != len(variables):
            raise ValueError(
                f"Optimizer '{self.name}' has {len(variables)} variables but got {len(weights)} "
                "arrays; call `build` on the same weights first, and pass one array for each."
            )
        views.assign_all(zip(variables, weights))

    def save_own_variables(self, store: Any) -> None:
        """Write the state to `store`, under the keys "0", "1" and so on."""
        for i, variable in enumerate(self.variables):
            store[str(i)] = variable.numpy()

    def load_own_variables(self, store: Any) -> None:
        """Read what `save_own_variables` wrote to `store`, or warn if it is another optimizer's."""
        variables, count = self.variables, len(store.keys())
        if count != len(variables):
            warn(
                f"Optimizer '{self.name}' has {len(variables)} variables but {count} were saved, "
                "so it starts afresh; to resume, build the same optimizer before loading."
            )
            return
        for i, variable in enumerate(variables):
            variable.assign(store[str(i)])
