"""Nested lists, tuples and dicts. `None` is a leaf, and dicts flatten in key order."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import optree

__all__ = [
    "MAP_TO_NONE",
    "assert_same_paths",
    "assert_same_structure",
    "flatten",
    "flatten_with_path",
    "is_nested",
    "lists_to_tuples",
    "map_shape_structure",
    "map_structure",
    "map_structure_up_to",
    "pack_sequence_as",
    "traverse",
]

_NAMESPACE = "keras_lite"
_OPTIONS: dict[str, Any] = {"none_is_leaf": True, "namespace": _NAMESPACE}


class MAP_TO_NONE:
    """Return this from the function given to `traverse` to put `None` in the result."""


def is_nested(structure: Any) -> bool:
    """Whether `structure` is a container rather than a leaf."""
    return not optree.tree_is_leaf(structure, **_OPTIONS)


def flatten(structure: Any) -> list[Any]:
    """The leaves of `structure`, as a list."""
    return optree.tree_leaves(structure, **_OPTIONS)


def flatten_with_path(structure: Any) -> list[tuple[tuple[Any, ...], Any]]:
    """The leaves of `structure`, each paired with the keys and indices that lead to it."""
    accessors, leaves, _ = optree.tree_flatten_with_accessor(structure, **_OPTIONS)
    paths = [tuple(getattr(step, "field", step.entry) for step in path) for path in accessors]
    return list(zip(paths, leaves))


def pack_sequence_as(structure: Any, flat_sequence: Iterable[Any]) -> Any:
    """Arrange `flat_sequence` like `structure`: the inverse of `flatten`."""
    return optree.tree_structure(structure, **_OPTIONS).unflatten(flat_sequence)


def map_structure(func: Callable[..., Any], *structures: Any, none_is_leaf: bool = True) -> Any:
    """Apply `func` to the matching leaves of equally nested `structures`.

    The result is nested in the same way. Without `none_is_leaf`, a `None` stays as it is and `func`
    does not see it.

    >>> keras.tree.map_structure(lambda a, b: a + b, {"x": [1, 2]}, {"x": [10, 20]})
    {'x': [11, 22]}
    """
    if not structures:
        raise ValueError("`map_structure` got no structure; pass at least one.")
    for other in structures[1:]:
        assert_same_structure(structures[0], other)
    return optree.tree_map(func, *structures, none_is_leaf=none_is_leaf, namespace=_NAMESPACE)


def map_structure_up_to(shallow_structure: Any, func: Callable[..., Any], *structures: Any) -> Any:
    """Apply `func` to the parts of `structures` that lie at the leaves of `shallow_structure`."""
    if not structures:
        raise ValueError("`map_structure_up_to` got no structure; pass at least one.")
    return optree.tree_map(
        lambda _, *parts: func(*parts), shallow_structure, *structures, **_OPTIONS
    )


def map_shape_structure(func: Callable[..., Any], structure: Any) -> Any:
    """Apply `func` to each shape (a tuple or list of ints and `None`s) in `structure`."""

    def is_shape(x: Any) -> bool:
        return isinstance(x, (list, tuple)) and all(isinstance(n, int | None) for n in x)

    return optree.tree_map(func, structure, is_leaf=is_shape, **_OPTIONS)


def assert_same_structure(a: Any, b: Any, check_types: bool | None = None) -> None:
    """Raise a ValueError unless `a` and `b` nest the same kinds of container in the same way.

    `check_types=False` is refused: `assert_same_paths` is the check that ignores the kinds.
    """
    if check_types is False:
        raise ValueError("`check_types=False` is not supported; use `assert_same_paths`.")
    first, second = (optree.tree_structure(x, **_OPTIONS) for x in (a, b))
    if not (first.is_prefix(second) and second.is_prefix(first)):
        raise ValueError(f"The structures differ: {first} against {second}.")


def assert_same_paths(a: Any, b: Any) -> None:
    """Raise a ValueError unless the same paths lead to leaves in `a` and in `b`.

    A named tuple matches a dict by its fields, or a sequence by its indices.
    """
    first, second = ({path for path, _ in flatten_with_path(x)} for x in (a, b))
    numbered = [set(optree.tree_paths(x, **_OPTIONS)) for x in (a, b)]
    if first != second and numbered[0] != numbered[1]:
        raise ValueError(f"These paths are in only one of the structures: {first ^ second}.")


def traverse(func: Callable[[Any], Any], structure: Any, top_down: bool = True) -> Any:
    """Call `func` on the containers and the leaves of `structure` alike.

    A result other than `None` replaces what was visited. With `top_down` a container is visited
    before its contents, which are skipped if it is replaced; otherwise it is visited after them.
    """
    result = func(structure) if top_down else None
    if result is None:
        if is_nested(structure):
            parts = optree.tree_flatten_one_level(structure, **_OPTIONS)
            children = [traverse(func, child, top_down) for child in parts.children]
            structure = parts.unflatten_func(parts.metadata, children)
        result = None if top_down else func(structure)
    if result is None:
        return structure
    return None if result is MAP_TO_NONE else result


def lists_to_tuples(structure: Any) -> Any:
    """`structure` with every list turned into a tuple."""
    return traverse(lambda x: tuple(x) if isinstance(x, list) else None, structure, top_down=False)
