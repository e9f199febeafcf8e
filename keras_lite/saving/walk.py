"""Where each layer and optimizer lives in a weight file: at the attributes that lead to it."""

from __future__ import annotations

import contextlib
import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

from keras_lite.core import traits
from keras_lite.core.naming import snake_case
from keras_lite.core.seeds import SeedGenerator
from keras_lite.core.tracking import Tracked
from keras_lite.core.traits import Trait
from keras_lite.layers.layer import Layer

_CONTAINERS = (list, tuple, dict, set)
_BOOKKEEPING = {"_tracked_members", "_inbound_nodes", "_constructor_call"}


def join(path: str, name: str) -> str:
    """`name` under `path`, where the top model's path is empty."""
    return f"{path}/{name}" if path else name


def enclosing(paths: Iterable[str]) -> set[str]:
    """The paths that any of `paths` lies under, at any depth."""
    return {str(parent) for path in paths for parent in PurePosixPath(path).parents}


def is_optimizer(owner: Any) -> bool:
    """Whether something that `walk` found is an optimizer."""
    return not isinstance(owner, Layer)


def derives_from(owner: Any, *builtins: str) -> bool:
    """Whether `owner` is an instance of one of the built-in classes with these names."""
    return any(
        kind.__name__ in builtins and traits.has(kind, Trait.KERAS_LAYOUT)
        for kind in type(owner).__mro__
    )


def is_graph_subclass(owner: Any) -> bool:
    """Whether it is of a subclass of Model that passed `inputs` and `outputs` to its base."""
    return getattr(owner, "_is_functional", False) and not traits.has(owner, Trait.KERAS_LAYOUT)


def walk(
    root: Layer,
    skipped: Iterable[Any] = (),
    graphs_first: bool = True,
    filed: Iterable[str] = (),
) -> Iterator[tuple[str, Any]]:
    """Each layer and optimizer within reach, parents first, with the first path that leads to it.

    An object's attributes are read after it is yielded, so loading it may still add to them.
    Without `graphs_first`, a subclass that is a graph counts as any other, as in our first release.
    With `filed`, the groups of a file, a layer with weights takes the first path that the file has.
    """
    seen, open_containers = set(skipped), set()
    known = enclosing(filed)
    postponed: list[tuple[str, Layer]] = []

    def visit(path: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, _CONTAINERS):
            if id(value) in open_containers:  # it holds itself
                return
            open_containers.add(id(value))
            for name, item in _numbered(value):
                yield from visit(join(path, name), item)
            open_containers.remove(id(value))
        elif _is_owner(value) and value not in seen:
            if known and path and path not in known and isinstance(value, Layer) and value.weights:
                return postponed.append((path, value))
            seen.add(value)
            if hasattr(value, "save_own_variables") and not getattr(value, "_is_metric", False):
                yield path, value
            for name, item in _attributes(value, graphs_first):
                yield from visit(join(path, name), item)
            # Keras loses the members that no attribute of the kinds above holds.
            yield from visit(
                join(path, "_members"), [m for m in value._tracked_members if m not in seen]
            )

    yield from visit("", root)
    known.clear()
    for path, layer in postponed:
        yield from visit(path, layer)


def _is_owner(value: Any) -> bool:
    return isinstance(value, Tracked) and not isinstance(value, SeedGenerator)


def _numbered(container: Any) -> Iterator[tuple[str, Any]]:
    items = container.values() if isinstance(container, dict) else container
    if isinstance(container, set) and (owner := getattr(container, "_owner", None)) is not None:
        items = [member for member in owner._tracked_members if member in container]
    counts: Counter[str] = Counter()
    for item in items:
        if _is_owner(item) or isinstance(item, _CONTAINERS):
            name = snake_case(type(item).__name__) if _is_owner(item) else "container"
            yield f"{name}_{counts[name]}" if counts[name] else name, item
            counts[name] += 1


def _attributes(owner: Any, graphs_first: bool) -> list[tuple[str, Any]]:
    found = {name: value for name, value in vars(owner).items() if name not in _BOOKKEEPING}
    kind: type = type(owner)
    for name in _properties(kind):
        # The user's properties may fail in any way while the object is not in use.
        with contextlib.suppress(Exception):
            found[name] = getattr(owner, name)
    first = "layers" if derives_from(owner, "Functional", "Sequential") else None
    if graphs_first and is_graph_subclass(owner):
        first, found["layers"] = "layers", owner._graph_layers
    held = [item for item in found.items() if isinstance(item[1], (Tracked, *_CONTAINERS))]
    return sorted(held, key=lambda item: (item[0] != first, item[0].startswith("_"), item[0]))


@functools.lru_cache(maxsize=1024)
def _properties(kind: type) -> set[str]:
    return {
        name
        for base in kind.__mro__
        for name, value in vars(base).items()
        if isinstance(value, property) and not hasattr(Layer, name)
        if not (traits.has(base, Trait.KERAS_LAYOUT) and name.startswith(("_", "operations")))
    }
