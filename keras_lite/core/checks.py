"""Checks on values, such as labels and ids, that also hold in compiled code.

A compiled program cannot raise. It records the first failure in a `Fault`, keeps every Variable
as it was from then on, and the error is raised when the caller next looks.
"""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.core import masks, settings, state
from keras_lite.core.context import context
from keras_lite.core.logging import warn_once
from keras_lite.core.types import Tensor
from keras_lite.core.variable import Variable


class Flag(Variable):
    """A Variable that is written only inside programs. Their results for it go to a `Report`."""

    _unwatched = Variable._unwatched | {"_owners", "_checks"}

    def tell(self, value: np.ndarray) -> None:
        """Raise or warn of what `value` says."""
        raise NotImplementedError


class Report(dict[Flag, Tensor]):
    """What the checks of one call, or of one loop's steps, have found. No other call sees it."""

    def __init__(self) -> None:
        #: Working memory, by its sizes, that one step hands to the next until the call ends.
        self.workspace: dict[tuple[int, ...], list[Tensor]] = {}

    def raise_if_failed(self) -> None:
        """Wait for the programs, raise their failure if there is one, and else voice doubts."""
        for flag in sorted(self, key=lambda flag: isinstance(flag, Doubts)):
            flag.tell(np.asarray(self[flag]))


class Doubts(Flag):
    """A bit for each warning that a program may have reason to give, up to 256 of them."""

    def __init__(self) -> None:
        super().__init__(np.zeros(32, np.uint8), trainable=False, name="doubts")
        self._owners: dict[tuple[int, str], Any] = {}

    def record(self, plausible: Tensor, owner: Any, message: str) -> None:
        """Note whether `owner` has reason to warn."""
        self._owners[id(owner), message] = owner
        bit = np.packbits(np.arange(256) == list(self._owners).index((id(owner), message)))
        self.assign(self._read() | bit * ~plausible.all())

    def tell(self, value: np.ndarray) -> None:
        for is_flagged, ((_, message), owner) in zip(
            np.unpackbits(value), tuple(self._owners.items())
        ):
            if is_flagged:
                warn_once(owner, message)


class Fault(Flag):
    """The number of the first failed check (0 for none) and the bits of the offending value."""

    def __init__(self) -> None:
        super().__init__(np.zeros(2, np.int32), trainable=False, name="fault")
        self._checks: list[tuple[str, type]] = []
        self.doubts = Doubts()

    def record(self, valid: Tensor, values: Tensor, message: str) -> None:
        """Note a failure, unless an earlier one is waiting."""
        kind = np.float32 if jnp.issubdtype(values.dtype, jnp.floating) else np.int32
        if (message, kind) not in self._checks:
            self._checks.append((message, kind))
        lowest = -np.inf if kind is np.float32 else np.iinfo(np.int32).min
        culprit = jnp.max(values.astype(kind), where=~valid, initial=lowest)
        number = jnp.int32(self._checks.index((message, kind)) + 1)
        failure = jnp.stack([number, jax.lax.bitcast_convert_type(culprit, jnp.int32)])
        waiting = self._read()
        self.assign(jnp.where((waiting[0] != 0) | valid.all(), waiting, failure))

    def tell(self, value: np.ndarray) -> None:
        if value[0]:
            message, kind = self._checks[value[0] - 1]
            raise _error(message, value[1:].view(kind)[0])


def _error(message: str, value: np.generic) -> ValueError:
    return ValueError(message.replace("{value}", str(value).removesuffix(".0")))


def require(valid: Tensor, values: Tensor, message: str) -> None:
    """Raise a ValueError unless `valid` holds everywhere. `{value}` in `message` names a culprit.

    Inside a JAX transform of the user's own, which cannot carry the report out, nothing is checked.
    """
    if not settings.values.value_checks:
        return
    valid, values = _unless_excused(valid), jax.lax.stop_gradient(values)
    if not isinstance(valid, jax.core.Tracer):
        if not np.all(valid):
            raise _error(message, np.asarray(values)[~np.asarray(valid)][0])
    elif (fault := state.active_fault()) is not None:
        fault.record(valid, values, message)


def doubt(plausible: Tensor | bool, message: str) -> None:
    """Like `require`, but only warn, and once for the loss, metric or layer that is running.

    `message` goes on from the name of that one.
    """
    if not settings.values.value_checks:
        return
    owner = context.layer if context.objective is None else context.objective
    message = f"'{owner.name}' {message}" if owner is not None else f"A loss or metric {message}"
    plausible = plausible if isinstance(plausible, bool) else _unless_excused(plausible)
    if not isinstance(plausible, jax.core.Tracer):
        if not np.all(plausible):
            warn_once(owner, message)
    elif (fault := state.active_fault()) is not None:
        fault.doubts.record(plausible, owner, message)


def _unless_excused(valid: Tensor) -> Tensor:
    counted = context.excused
    if counted is None or counted.shape != valid.shape[: counted.ndim]:
        return valid
    return valid | ~masks.leading(counted, valid.ndim)


def are_indices(values: Tensor, count: int) -> Tensor:
    """Where `values` are whole numbers from 0 to `count - 1`."""
    if values.dtype.itemsize < 4:  # `count` itself may not fit a narrow dtype
        values = values.astype(jnp.result_type(values.dtype, jnp.int32))
    valid = (values >= 0) & (values < count)
    return valid & (values == jnp.floor(values)) if values.dtype.kind not in "iu" else valid


def require_indices(values: Tensor, count: int, message: str) -> None:
    """Require whole numbers from 0 to `count - 1`."""
    require(are_indices(values, count), values, message)


def only_where(counted: Tensor | None, objective: Any) -> AbstractContextManager[None]:
    """A `with` block for the checks of a loss or a metric.

    They skip values where `counted`, which covers the leading axes, is False.
    """
    return context.using(excused=counted, objective=objective)
