"""Lets a class's docstring show the arguments that it shares, which its bases explain once."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Iterator
from types import ModuleType
from typing import Any

_SECTION = re.compile(r"^Args:\n((?:    .*\n?)+)", re.MULTILINE)


def entries(text: str | None) -> dict[str, str]:
    """Each argument in a docstring's `Args:`, with its entry. One entry may name several."""
    section = _SECTION.search(inspect.cleandoc(text or ""))
    found = re.split(r"\n(?=\S)", textwrap.dedent(section[1]).strip()) if section else []
    return {n.strip(" *"): entry for entry in found for n in entry.partition(":")[0].split(",")}


def parameters(item: Any) -> list[str]:
    """The names of the arguments of a function, or of a class's constructor."""
    function = item.__init__ if inspect.isclass(item) else item
    found = inspect.signature(function).parameters if inspect.isfunction(function) else ()
    return [name for name in found if name not in ("self", "cls")]


class _Completed:
    """A class's `__doc__`. It is put together when it is read, so that importing costs nothing."""

    def __init__(self, own: str) -> None:
        self.own = own

    def __get__(self, instance: Any, owner: type) -> str:
        known: dict[str, str] = {}
        for base in reversed(owner.__mro__):
            text = vars(base).get("__doc__")
            known |= entries(text.own if isinstance(text, _Completed) else text)
        lines: dict[str, list[str]] = {}
        for name in parameters(owner):
            if name in known:
                lines.setdefault(known[name].partition(":")[2], []).append(name)
        listed = [f"{', '.join(names)}:{meaning}" for meaning, names in lines.items()]
        section = "Args:\n" + textwrap.indent("\n".join(listed), "    ") + "\n"
        section = section.replace("    kwargs:", "    **kwargs:")
        text = inspect.cleandoc(self.own) + "\n"
        if not listed or _SECTION.search(text):
            return _SECTION.sub(lambda _: section, text).strip()
        prose, prompt, example = text.partition("\n>>> ")
        return f"{prose.rstrip()}\n\n{section}{prompt}{example}".strip()


def namespaces(
    module: ModuleType, path: str = "", load: bool = True
) -> Iterator[tuple[str, dict[str, Any]]]:
    """The path of a namespace and of each one inside it, with its other public names.

    Without `load`, names that are imported on first use, and may need an extra, are left out.
    """
    names = [name for name in module.__all__ if load or name in vars(module)]
    path, items = path or module.__name__, {name: getattr(module, name) for name in names}
    yield path, {name: x for name, x in items.items() if not isinstance(x, ModuleType)}
    for name, inner in items.items():
        if isinstance(inner, ModuleType):
            yield from namespaces(inner, f"{path}.{name}", load)


def public(module: ModuleType) -> dict[Any, str]:
    """Each public class and function in those namespaces, with its first path."""
    found = [(x, f"{path}.{n}") for path, items in namespaces(module) for n, x in items.items()]
    return {item: path for item, path in reversed(found) if callable(item)}


def complete_classes(module: ModuleType) -> None:
    """Give each of our public classes a docstring that has all of its arguments."""
    for item in (x for _, items in namespaces(module, load=False) for x in items.values()):
        is_ours = inspect.isclass(item) and item.__module__.startswith(module.__name__)
        if is_ours and isinstance(own := vars(item).get("__doc__"), str):
            item.__doc__ = _Completed(own)
