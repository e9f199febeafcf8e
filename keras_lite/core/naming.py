"""Automatic names, and the scopes that give Variables their paths."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from keras_lite.core.arguments import no_more
from keras_lite.core.context import context

_WORD_BREAK = re.compile(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])")
_name_counts: Counter[str] = Counter()
_uid_counts: Counter[str] = Counter()


def snake_case(name: str) -> str:
    """A class name as it appears in automatic names and in weight files."""
    return _WORD_BREAK.sub("_", re.sub(r"\W", "", name)).lower()


def auto_name(class_name: str) -> str:
    """A fresh name: `dense`, then `dense_1`, and so on."""
    stem = snake_case(class_name)
    count = _name_counts[stem]
    _name_counts[stem] += 1
    return f"{stem}_{count}" if count else stem


def checked_name(name: Any, class_name: str) -> str:
    """`name` if it can be part of a path, or a fresh name if it is `None`."""
    if name is None:
        return auto_name(class_name)
    if not isinstance(name, str) or "/" in name:
        raise ValueError(f"`name` is {name!r}; use a string without '/'.")
    return name


def get_uid(prefix: str = "") -> int:
    """The next number, from 1, of the counter called `prefix`."""
    _uid_counts[prefix] += 1
    return _uid_counts[prefix]


def reset_names() -> None:
    """Start all automatic names and counters afresh."""
    _name_counts.clear()
    _uid_counts.clear()


def scoped(name: str) -> str:
    """The path of something called `name` that is created here."""
    return f"{context.path}/{name}" if context.path else name


def scope_of(config: dict[str, Any]) -> Any:
    """In a `with` block, the inner layers of `config` are rebuilt with the paths that they had."""
    return context.using(path=scoped(config["name"]) if config.get("name") else context.path)


class name_scope:
    """Put a name in front of the paths of the Variables created in a `with` block.

    Args:
        name: The part to add to the paths. It may not contain "/".
        **kwargs: `override_parent` is a path to use in place of the enclosing scopes. A scope right
            inside one of the same name and the same `caller`, which is any object, adds nothing,
            unless `deduplicate` is false.
    """

    def __init__(self, name: str, **kwargs: Any) -> None:
        self.caller, self.deduplicate = kwargs.pop("caller", None), kwargs.pop("deduplicate", True)
        self.override_parent = kwargs.pop("override_parent", None)
        no_more("name_scope", kwargs)
        self.name = checked_name(name, "scope")

    def __enter__(self) -> name_scope:
        self._outer = path, outer = context.path, context.name_scope
        is_again = outer is not None and outer.caller is self.caller and outer.name == self.name
        if not (is_again and self.deduplicate and self.caller is not None):
            parent = path if self.override_parent is None else self.override_parent
            context.path = f"{parent}/{self.name}".lstrip("/")
        context.name_scope = self
        return self

    def __exit__(self, *error: object) -> None:
        context.path, context.name_scope = self._outer
