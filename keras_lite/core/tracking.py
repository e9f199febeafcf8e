"""Objects that notice the Variables and stateful objects among their attributes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jax
import optree

from keras_lite import tree
from keras_lite.core import traits
from keras_lite.core.traits import Trait
from keras_lite.core.variable import Variable
from keras_lite.core.watch import Watched, revision

T = TypeVar("T")
_CONTAINERS = (list, tuple, dict, set)


class Tracked(Watched):
    """Keeps its members in the order they were first assigned, also inside containers.

    Layers, metrics, optimizers and seed generators are tracked. An attribute that is set through
    `vars(self)` or named in `_untracked` is left alone.
    """

    _untracked: frozenset[str] = frozenset()
    #: Each member, and whether it stays one when no attribute holds it.
    _tracked_members: dict[Any, bool]

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        instance = super().__new__(cls)
        vars(instance)["_tracked_members"] = {}
        return instance

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._untracked:
            return super().__setattr__(name, value)
        previous = vars(self).get(name)
        is_property = isinstance(getattr(type(self), name, None), property)
        super().__setattr__(name, value if is_property else self._adopt(value))
        if previous is not value and next(_members_in(previous), None) is not None:
            self._forget_unreachable()

    def __delattr__(self, name: str) -> None:
        for member in _members_in(vars(self).get(name)):
            if member in self._tracked_members:
                self._tracked_members[member] = False
        super().__delattr__(name)
        self._forget_unreachable()

    def _keep_member(self, member: T) -> T:
        """Make `member` a member whether or not an attribute holds it."""
        self._adopt(member)
        self._tracked_members[member] = True
        return member

    def _adopt(self, value: Any) -> Any:
        """Note the members in `value`, and return it with containers that report changes."""
        if isinstance(value, (Variable, Tracked)):
            if value not in self._tracked_members and value is not self:
                self._tracked_members[value] = False
                self._on_new_member(value)
                revision.advance()
        elif isinstance(value, _CONTAINERS) and (
            _may_hold_members(value)
            # The user may yet append a layer to a list that starts with a name or a function.
            or (len(value) < 100 and not traits.has(self, Trait.CONVENTIONAL))
        ):
            kind = _WATCHED.get(type(value))
            items = value.values() if isinstance(value, dict) else value
            adopted = [self._adopt(item) for item in items]
            if type(value) is tuple:
                return tuple(adopted)
            if kind is not None and getattr(value, "_owner", None) is not self:
                value = kind(zip(value, adopted) if isinstance(value, dict) else adopted)
                value._owner = self
        return value

    def _on_new_member(self, member: Any) -> None:
        """Called once for each new member."""

    def _forget_unreachable(self) -> None:
        skipped = {"_tracked_members", *self._untracked}
        held = set(_members_in([v for name, v in tuple(vars(self).items()) if name not in skipped]))
        for member, is_kept in tuple(self._tracked_members.items()):
            if not is_kept and member not in held:
                del self._tracked_members[member]
                revision.advance()

    def _direct_members(self, kind: type[T]) -> list[T]:
        """The members that are instances of `kind`."""
        return [member for member in tuple(self._tracked_members) if isinstance(member, kind)]

    def _nested_members(self, kind: type[T]) -> list[T]:
        """This object and those reached through members of `kind`, each once, parents first."""
        found: dict[Any, None] = {}
        pending: list[Any] = [self]
        while pending:
            if (item := pending.pop()) not in found:
                found[item] = None
                pending.extend(reversed(item._direct_members(kind)))
        return list(found)

    def _all_variables(self) -> list[Variable]:
        """Every Variable within reach: weights, seeds, metric totals and optimizer slots."""
        owners = self._nested_members(Tracked)
        return list(dict.fromkeys(v for owner in owners for v in owner._direct_members(Variable)))


def _members_in(value: Any) -> Iterator[Any]:
    if isinstance(value, (Variable, Tracked)):
        yield value
    elif isinstance(value, _CONTAINERS):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _members_in(item)


def _may_hold_members(container: Any) -> bool:
    """False for containers of plain data, which are stored as they are."""
    items = container.values() if isinstance(container, dict) else container
    return not container or any(
        item is None
        or isinstance(item, (Variable, Tracked))
        or (isinstance(item, _CONTAINERS) and _may_hold_members(item))
        for item in items
    )


def _adding(method: Callable[..., Any], many: bool = False) -> Any:
    """A mutator whose last argument, or each item of it, goes into the container."""

    def mutate(self: Any, *args: Any) -> Any:
        if self._owner is None or not args:
            return method(self, *args)
        many_items = many or isinstance(args[0], slice)
        adopt = self._owner._adopt
        return method(self, *args[:-1], [*map(adopt, args[-1])] if many_items else adopt(args[-1]))

    return mutate


def _removing(method: Any) -> Any:
    """A mutator that may take members out of the container."""

    def mutate(self: Any, *args: Any) -> Any:
        result = method(self, *args)
        if self._owner is not None:
            self._owner._forget_unreachable()
        return result

    return mutate


class _Watched:
    _owner: Tracked | None = None

    def __reduce__(self) -> Any:
        # Contents first, owner last: while being copied the owner is only half there.
        return type(self), (type(self).__bases__[-1](self),), vars(self)  # type: ignore[call-arg]


class _WatchedList(_Watched, list):
    append, insert = _adding(list.append), _adding(list.insert)
    extend, __iadd__ = _adding(list.extend, many=True), _adding(list.__iadd__, many=True)
    __setitem__ = _removing(_adding(list.__setitem__))
    pop, remove, clear, __delitem__ = map(
        _removing, (list.pop, list.remove, list.clear, list.__delitem__)
    )


class _WatchedSet(_Watched, set):
    add, update = _adding(set.add), _adding(set.update, many=True)
    pop, remove, discard, clear = map(_removing, (set.pop, set.remove, set.discard, set.clear))


class _WatchedDict(_Watched, dict):
    pop, popitem, clear, __delitem__ = map(
        _removing, (dict.pop, dict.popitem, dict.clear, dict.__delitem__)
    )

    def __setitem__(self, key: Any, value: Any) -> None:
        replaced = next(_members_in(self.get(key)), None)
        super().__setitem__(key, self._owner._adopt(value) if self._owner is not None else value)
        if replaced is not None and self._owner is not None:
            self._owner._forget_unreachable()

    def update(self, *args: Any, **kwargs: Any) -> None:
        for key, value in dict(*args, **kwargs).items():
            self[key] = value

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]


_WATCHED: dict[type, Any] = {list: _WatchedList, dict: _WatchedDict, set: _WatchedSet}
_WATCHED.update({kind: kind for kind in _WATCHED.values()})


def _split_dict(items: dict[Any, Any]) -> tuple[Any, ...]:
    keys = tuple(sorted(items))
    return [items[key] for key in keys], keys


# In trees they behave as the plain containers do, and are rebuilt as such.
_TREE_RULES: list[tuple[Any, Any, Any]] = [
    (_WatchedList, lambda items: (list(items), None), lambda _, items: list(items)),
    (_WatchedDict, _split_dict, lambda keys, items: dict(zip(keys, items))),
]
for _kind, _split, _join in _TREE_RULES:
    jax.tree_util.register_pytree_node(_kind, _split, _join)
    optree.register_pytree_node(
        _kind,
        lambda items, split=_split: (*split(items), split(items)[1]),  # type: ignore[misc]
        _join,
        namespace=tree._NAMESPACE,
    )
