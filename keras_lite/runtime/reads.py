"""The one rule for going stale: a program stands while all that its trace read is as it was.

That covers each attribute that it read from a watched object, the class attributes and methods
behind those, and the insides of small containers, arrays and plain objects that they hold. What
the trace itself changes, such as a count of calls, is a note and not a setting, and is left out.
"""

from __future__ import annotations

import enum
import itertools
import operator
import types
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from keras_lite.core.context import context
from keras_lite.core.operation import Operation
from keras_lite.core.watch import Watched, revision

_ABSENT = object()
_OR_ABSENT = itertools.repeat(_ABSENT)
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


class _Kind(enum.Enum):
    """What a fact is about, and how that is looked up."""

    ENTRY = enum.member(lambda attributes, name: attributes.get(name, _ABSENT))
    CLASS_ATTRIBUTE = enum.member(lambda kind, name: getattr(kind, name, _ABSENT))
    ITEMS = enum.member(lambda container, _: tuple(container))
    LENGTH = enum.member(lambda container, _: len(container))
    BYTES = enum.member(lambda array, _: array.tobytes())


class _Fact(NamedTuple):
    """Looking at `source` gave `value`. If it is `announced`, a change advances the revision."""

    kind: _Kind
    source: Any
    name: str
    value: Any
    label: str
    announced: bool

    def now(self) -> Any:
        return self.kind.value(self.source, self.name)

    def holds(self) -> bool:
        return _same(self.now(), self.value)


class Recording:
    """Gathers facts while it listens to a trace (see `watch.listening`)."""

    def __init__(self) -> None:
        # By the id of an object and a name. `None` marks what is known and left out.
        self._facts: dict[tuple[int, str], _Fact | None] = {}
        # The attributes that the trace has set, and those that other threads have set meanwhile.
        self._written: set[tuple[int, str]] = set()
        self._disturbed: set[tuple[int, str]] = set()
        self._alive: list[Any] = []  # so that no id is used twice

    def note_read(self, owner: Watched, name: str) -> None:
        kind = type(owner)
        if name in kind._unwatched or name.startswith("__"):
            return
        attributes = object.__getattribute__(owner, "__dict__")
        if (id(attributes), name) in self._facts:
            return
        label = f"{kind.__name__}.{name}"
        value = self._add(_Kind.ENTRY, attributes, name, label, announced=True)
        if value is _ABSENT:
            self._note_class(kind, name)
        else:  # we change our private tables only together with the revision
            is_private = name.startswith("_") and (_is_ours(kind) or name == "_tracked_members")
            self._follow(value, label, is_private and type(value) is dict, _DEPTH)
        self._note_class(kind, "__call__")

    def note_write(self, owner: Watched, name: str) -> None:
        self._alive.append(attributes := object.__getattribute__(owner, "__dict__"))
        key = id(attributes), name
        if context.listener is not self:
            self._disturbed.add(key)
        elif (fact := self._facts.get(key)) and (fact.value is None or fact.value is _ABSENT):
            del self._facts[key]  # set on first use, and a setting from then on
            self.note_read(owner, name)
        else:
            self._facts.setdefault(key, None)
            self._written.add(key)

    def _add(self, kind: _Kind, source: Any, name: str, label: str, announced: bool = False) -> Any:
        value = kind.value(source, name)
        self._facts[id(source), name] = _Fact(kind, source, name, value, label, announced)
        return value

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
        # No layer's methods go on to Operation's, and each fact costs time at every step.
        for base in (kind, *(base for base in definers[1:] if base is not Operation)):
            label = f"{base.__name__}.{name}"
            self._follow(self._add(_Kind.CLASS_ATTRIBUTE, base, name, label), label, False, _DEPTH)

    def _follow(self, value: Any, label: str, announced: bool, depth: int) -> None:
        """Note what can change inside `value` while it stays the same object."""
        if isinstance(value, Watched):
            return self._note_class(type(value), "__call__")
        if not depth or (id(value), "") in self._facts or isinstance(value, _OPAQUE):
            return
        inside: Iterable[Any] = ()
        if isinstance(value, np.ndarray):
            if value.nbytes <= _BYTES and value.flags.writeable:
                self._add(_Kind.BYTES, value, "", label, announced)
        elif isinstance(value, tuple):
            inside = value[:_ITEMS]
        elif isinstance(value, (list, dict, set, deque)):
            if len(value) > (_OWN_ITEMS if announced else _ITEMS):
                self._add(_Kind.LENGTH, value, "", label, announced)
                return
            inside = self._add(_Kind.ITEMS, value, "", label, announced)
            if isinstance(value, dict):
                inside = self._add(_Kind.ITEMS, value.values(), "", label, announced)
        elif not _is_ours(type(value)) and type(getattr(value, "__dict__", None)) is dict:
            self._alive.append(value)
            self._facts[id(value), ""] = None
            self._note_class(type(value), "__call__")
            for name in list(attributes := vars(value))[:_ITEMS]:
                item = self._add(_Kind.ENTRY, attributes, name, inner := f"{label}.{name}")
                self._follow(item, inner, False, depth - 1)
        for item in inside:
            self._follow(item, label, announced, depth - 1)

    def finish(self) -> Reads:
        """The facts that the program depends on."""
        kept = []
        for key, fact in self._facts.items():
            if fact is None or (key in self._written and not fact.holds()):
                continue
            if fact.holds() or (key in self._disturbed and fact.value is not None):
                kept.append(fact)
            elif fact.announced or fact.value is None:  # building a layer, or a first use, set it
                kept.append(fact._replace(value=fact.now()))
        return Reads(kept)


def _quick_check(facts: list[_Fact]) -> Callable[[], bool]:
    """A function that says whether none of `facts` has been touched, with no Python loop."""
    entries, of_classes, items = (
        [fact for fact in facts if fact.kind is kind]
        for kind in (_Kind.ENTRY, _Kind.CLASS_ATTRIBUTE, _Kind.ITEMS)
    )
    others = [fact for fact in facts if fact.kind in (_Kind.LENGTH, _Kind.BYTES)]
    tables, keys = [f.source for f in entries], [f.name for f in entries]
    classes, names = [f.source for f in of_classes], [f.name for f in of_classes]
    containers, lengths = [f.source for f in items], [len(f.value) for f in items]
    values = [f.value for f in of_classes + entries] + [x for f in items for x in f.value]

    if len(of_classes) == len(facts) and all(map(_is_ours, classes)):
        # The usual case, and twice as quick. These hold no arrays, so `==` is safe.
        return lambda: [*map(getattr, classes, names, _OR_ABSENT)] == values

    def is_untouched() -> bool:
        now = [*map(getattr, classes, names, _OR_ABSENT)]
        if tables:
            now += map(dict.get, tables, keys, _OR_ABSENT)
        if containers:
            if [*map(len, containers)] != lengths:
                return False
            now += itertools.chain(*containers)
        return all(map(operator.is_, now, values)) and (not others or all(map(_Fact.holds, others)))

    return is_untouched


class Reads:
    """What one trace read."""

    def __init__(self, facts: list[_Fact]) -> None:
        self._announced = [fact for fact in facts if fact.announced]
        self._silent = [fact for fact in facts if not fact.announced]
        self._announced_untouched = _quick_check(self._announced)
        self._silent_untouched = _quick_check(self._silent)
        self._checked_at: object = None
        #: Facts whose container was replaced by an equal one, which no other fact looks into.
        self._replaced: list[_Fact] = []

    def hold(self) -> bool:
        """Whether all of it is still so."""
        if (token := revision.token) is not self._checked_at:
            if not self._announced_untouched():
                touched = [fact for fact in self._announced if fact.now() is not fact.value]
                if not all(map(_Fact.holds, touched)):
                    return False
                entries = (fact for fact in touched if fact.kind is _Kind.ENTRY)
                self._replaced = [f for f in entries if isinstance(f.value, (list, dict, tuple))]
            self._checked_at = token
        if self._replaced and not all(map(_Fact.holds, self._replaced)):
            return False
        return self._silent_untouched() or all(map(_Fact.holds, self._silent))

    def culprit(self) -> str:
        """The name of something that has changed, such as "Dense.activation"."""
        return next((fact.label for fact in self._announced + self._silent if not fact.holds()), "")
