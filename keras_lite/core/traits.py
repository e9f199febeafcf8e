"""What the library may assume about a class, where the class has declared it.

A trait is a promise about code, so it does not pass to a subclass that is written elsewhere,
whether by a user or by us.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable
from typing import Any, TypeVar

C = TypeVar("C", bound=type)


class Trait(enum.Flag):
    """One promise each."""

    #: Each constructor argument is kept in an attribute of its name, and those are the config.
    DERIVED_CONFIG = enum.auto()
    #: Its methods only compute. Nobody would miss their Python if they ran compiled, unasked.
    PURE = enum.auto()
    #: Attributes and parameters such as `rate`, `axis` and `mask` mean what they do in Keras.
    CONVENTIONAL = enum.auto()
    #: Files hold it as they hold Keras's class of the same name.
    KERAS_LAYOUT = enum.auto()
    ALL = DERIVED_CONFIG | PURE | CONVENTIONAL | KERAS_LAYOUT


_own: dict[type, Trait] = {}
_of_family: dict[type, Trait] = {}


def declares(traits: Trait, family: bool = False) -> Callable[[C], C]:
    """Give a class `traits`; with `family`, also its subclasses in the same top-level folder."""

    def declare(kind: C) -> C:
        (_of_family if family else _own)[kind] = traits
        _traits_of.cache_clear()
        return kind

    return declare


def has(item: Any, trait: Trait) -> bool:
    """Whether a class, or the class of an object, has `trait`."""
    return trait in _traits_of(item if isinstance(item, type) else type(item))


def method_has(item: Any, name: str, trait: Trait) -> bool:
    """Whether the method `name` of a class or an object comes from a class that has `trait`."""
    kind = item if isinstance(item, type) else type(item)
    # By `getattr`, so that a program which asks goes stale when the method is replaced.
    if kind is not item and getattr(item, name) is vars(item).get(name):
        return False
    definer = next(base for base in kind.__mro__ if name in vars(base))
    is_patched = getattr(getattr(definer, name), "__module__", None) != definer.__module__
    return has(definer, trait) and not is_patched


@functools.lru_cache(maxsize=1024)
def _traits_of(kind: type) -> Trait:
    if kind in _own:
        return _own[kind]
    folder = kind.__module__.split(".")[:2]
    relatives = (base for base in kind.__mro__ if base.__module__.split(".")[:2] == folder)
    return next((_of_family[base] for base in relatives if base in _of_family), Trait(0))
