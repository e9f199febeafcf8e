"""The one rule for going stale: a program stands while all that its trace read is as it was.

That covers each attribute that it read from a watched object, the class attributes and methods
behind those, and the insides of small containers, arrays and plain objects that they hold. What
the trace itself changes, such as a count of calls, is a note and not a setting, and is left out.
"""

from __future__ import annotations

import functools
import itertools
import operator
import types
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from keras_lite.core.context import context
from keras_lite.core.watch import Watched, revision

_ABSENT = object()
_BY_VALUE = (int, float, complex, str, bytes, np.generic, types.MethodType)
_OPAQUE = (type, types.ModuleType, types.FunctionType, types.MethodType)
# These are looked at before every step, which sets the limits. Past them only the length counts.
_DEPTH, _ITEMS, _BYTES = 3, 256, 4096
_OWN_ITEMS = 4096


def _same(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, dict):
        return _same(tuple(a.items()), tuple(b.items()))
    if isinstance(a, (tuple, list)):
        return len(a) == len(b) and all(map(_same, a, b))
    return isinstance(a, _BY_VALUE) and bool(a == b)


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in ("keras_lite", "jax", "jaxlib")


class _Fact(NamedTuple):
    """`probe()` gave `value`. If it is `announced`, every change to it advances the revision."""

    label: str
    probe: Callable[[], Any]
    value: Any
    announced: bool
    #: "object" for an attribute, "items" for a tuple of a container's items, "data" for bytes.
    kind: str = "object"

    def holds(self) -> bool:
        return _same(self.probe(), self.value)


class Recording:
    """Gathers facts while it listens to a trace (see `watch.listening`)."""

    def __init__(self) -> None:
        self._facts: dict[tuple[int, str], _Fact | None] = {}
        self._disturbed: set[tuple[int, str]] = set()
        self._alive: list[Any] = []  # so that no id is used twice

    def note_read(self, owner: Watched, name: str) -> None:
        kind = type(owner)
        if (id(owner), name) in self._facts or name in kind._unwatched or name.startswith("__"):
            return
        attributes = object.__getattribute__(owner, "__dict__")
        label = f"{kind.__name__}.{name}"
        value = self._add(
            owner, name, label, functools.partial(attributes.get, name, _ABSENT), True
        )
        self._note_class(kind, "__call__")
        if value is _ABSENT:
            self._note_class(kind, name)
        else:  # we change our private containers only together with the revision
            is_private = name.startswith("_") and (_is_ours(kind) or name == "_tracked_members")
            self._follow(value, label, is_private, _DEPTH)

    def note_write(self, owner: Watched, name: str) -> None:
        key = id(owner), name
        self._alive.append(owner)
        if context.listener is not self:
            self._disturbed.add(key)
        elif (fact := self._facts.get(key)) and (fact.value is None or fact.value is _ABSENT):
            del self._facts[key]  # set on first use, and a setting from then on
            self.note_read(owner, name)
        else:
            self._facts[key] = None

    def _add(
        self, owner: Any, name: str, label: str, probe: Any, announced: bool, kind: str = "object"
    ) -> Any:
        self._alive.append(owner)
        self._facts[id(owner), name] = fact = _Fact(label, probe, probe(), announced, kind)
        return fact.value

    def _note_class(self, kind: type, name: str) -> None:
        """The attribute as `kind` has it, and the ones behind it that `super()` may reach."""
        if (id(kind), name) in self._facts:
            return
        self._facts[id(kind), name] = None
        definers = [base for base in kind.__mro__ if name in vars(base)]
        found = vars(definers[0])[name] if definers else None
        is_internal = isinstance(found, property) or name.startswith("_") and name != "__call__"
        is_unused = not definers and name == "__call__"
        if is_unused or isinstance(found, classmethod) or (is_internal and _is_ours(kind)):
            return
        for base in (kind, *definers[1:]):
            label, probe = f"{base.__name__}.{name}", functools.partial(getattr, base, name, None)
            self._follow(self._add(base, name, label, probe, False), label, False, _DEPTH)

    def _follow(self, value: Any, label: str, announced: bool, depth: int) -> None:
        """Note what can change inside `value` while it stays the same object."""
        if isinstance(value, Watched):
            return self._note_class(type(value), "__call__")
        if not depth or (id(value), "") in self._facts or isinstance(value, _OPAQUE):
            return
        inside: Iterable[Any] = ()
        if isinstance(value, np.ndarray):
            if value.nbytes <= _BYTES and value.flags.writeable:
                self._add(value, "", label, value.tobytes, announced, "data")
        elif isinstance(value, tuple):
            inside = value[:_ITEMS]
        elif isinstance(value, (list, dict, set, deque)):
            if len(value) > (_OWN_ITEMS if announced else _ITEMS):
                self._add(value, "", label, value.__len__, announced, "data")
                return
            inside = self._add(
                value, "", label, functools.partial(tuple, value), announced, "items"
            )
            if isinstance(value, dict):
                probe = functools.partial(tuple, value.values())
                inside = self._add(value, " values", label, probe, announced, "items")
        elif hasattr(value, "__dict__") and not _is_ours(type(value)):
            self._facts[id(value), ""] = None
            self._note_class(type(value), "__call__")
            for name in list(attributes := vars(value))[:_ITEMS]:
                probe = functools.partial(attributes.get, name, _ABSENT)
                item = self._add(value, name, inner := f"{label}.{name}", probe, False)
                self._follow(item, inner, False, depth - 1)
        for item in inside:
            self._follow(item, label, announced, depth - 1)

    def finish(self) -> Reads:
        """The facts that the program depends on."""
        kept = []
        for key, fact in self._facts.items():
            if fact is None:
                continue
            if fact.holds() or (key in self._disturbed and fact.value is not None):
                kept.append(fact)
            elif fact.announced or fact.value is None:  # building a layer, or a first use, set it
                kept.append(fact._replace(value=fact.probe()))
        return Reads(kept)


class _Group:
    """Facts laid out so that finding them all unchanged takes no Python loop."""

    def __init__(self, facts: list[_Fact]) -> None:
        self.facts = facts
        objects, items, data = (
            [f for f in facts if f.kind == k] for k in ("object", "items", "data")
        )
        self._probes, self._values = [f.probe for f in objects], [f.value for f in objects]
        self._containers = [f.probe.args[0] for f in items]  # type: ignore[attr-defined]
        self._values += [x for f in items for x in f.value]
        self._measures = [f.probe for f in data] + [x.__len__ for x in self._containers]
        self._measured = [f.value for f in data] + [len(f.value) for f in items]

    def is_untouched(self) -> bool:
        now = itertools.chain(map(operator.call, self._probes), *self._containers)
        is_same_size = list(map(operator.call, self._measures)) == self._measured
        return is_same_size and all(map(operator.is_, now, self._values))


class Reads:
    """What one trace read."""

    def __init__(self, facts: list[_Fact]) -> None:
        self._announced = _Group([fact for fact in facts if fact.announced])
        self._silent = _Group([fact for fact in facts if not fact.announced])
        self._checked_at: object = None
        #: Facts whose container was replaced by an equal one, which no other fact looks into.
        self._replaced: list[_Fact] = []

    def hold(self) -> bool:
        """Whether all of it is still so."""
        if (token := revision.token) is not self._checked_at:
            if not self._announced.is_untouched():
                touched = [f for f in self._announced.facts if f.probe() is not f.value]
                if not all(map(_Fact.holds, touched)):
                    return False
                self._replaced = [
                    f
                    for f in touched
                    if f.kind == "object" and isinstance(f.value, (list, dict, tuple))
                ]
            self._checked_at = token
        if self._replaced and not all(map(_Fact.holds, self._replaced)):
            return False
        return self._silent.is_untouched() or all(map(_Fact.holds, self._silent.facts))

    def culprit(self) -> str:
        """The name of something that has changed, such as "Dense.activation"."""
        facts = self._announced.facts + self._silent.facts
        return next((fact.label for fact in facts if not fact.holds()), "")
