"""Matching what the user gives per output (losses, metrics, targets, weights) to the outputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from keras_lite import tree

Path = tuple[Any, ...]


class UnknownOutput(ValueError, KeyError):
    """Keras raises either, depending on how the outputs are nested."""

    __str__ = ValueError.__str__


def at(structure: Any, path: Path) -> Any:
    """The part of `structure` at `path`."""
    for key in path:
        is_field = isinstance(key, str) and hasattr(structure, "_fields")
        structure = getattr(structure, key) if is_field else structure[key]
    return structure


def _children(structure: Any) -> dict[Any, Any]:
    if isinstance(structure, dict):
        return structure
    return dict(zip(getattr(structure, "_fields", range(len(structure))), structure))


def _is_for_whole_and_parts(given: Any, layout: Any, path: Path) -> bool:
    """Whether `given` is like `[loss of both, (loss of one, loss of the other)]`, for a pair."""
    nests = [item for item in given if tree.is_nested(item)]
    if isinstance(layout, dict):
        return any(isinstance(item, dict) and item.keys() <= layout.keys() for item in nests)
    if type(given) is type(layout) or any(map(tree.is_nested, layout)):
        return False
    # At the top, a list in a list holds several losses of one output.
    return any(len(x) == len(layout) and (path or type(x) is type(layout)) for x in nests)


class Outputs:
    """The layout of a model's outputs. `names` are those of the layers that make them, if known."""

    def __init__(self, y_pred: Any, names: Sequence[str] | None) -> None:
        self.layout = tree.map_structure(lambda _: None, y_pred)
        self.paths = [path for path, _ in tree.flatten_with_path(y_pred)]
        is_named = names is not None and len(names) == len(self.paths)
        self.names = dict(zip(self.paths, names)) if names and is_named else {}
        #: The outputs that have a loss. A list of targets may leave out the others.
        self.scored = self.paths

    def label(self, path: Path, fallback: str) -> str:
        """What results of the output at `path` are logged under."""
        if not path and len(self.paths) > 1:
            return "_".join(self.label(part, fallback) for part in self.paths)
        if not path or isinstance(path[-1], int):
            path = (*path[:-1], self.names.get(path, fallback))
        return "/".join(map(str, path))

    def metric_label(self, path: Path) -> str:
        """`label`, for metrics. In a deep nest they bear the name of the output's layer alone."""
        if len(self.paths) == 1:
            return ""
        is_deep = any(len(other) > 1 for other in self.paths)
        return self.names[path] if is_deep and path in self.names else self.label(path, "")

    def spread(self, given: Any, argument: str) -> list[tuple[Path, Any]]:
        """Pair the parts of `given` with outputs: by structure, name, position or one for all."""
        if not tree.is_nested(given):
            return [(path, given) for path in self.paths]
        pairs = list(self._descend(given, self.layout, (), argument))
        if isinstance(self.layout, dict):
            return pairs
        return sorted(pairs, key=lambda pair: pair[0][:1])

    def _descend(self, given: Any, layout: Any, path: Path, argument: str) -> Iterator[Any]:
        below = [p for p in self.paths if p[: len(path)] == path]
        if isinstance(given, dict):
            children = _children(layout) if tree.is_nested(layout) else {}
            named = {self.names[p]: p for p in below if p in self.names}
            for key, item in given.items():
                if key in children:
                    yield from self._descend(item, children[key], (*path, key), argument)
                elif key in named:
                    yield named[key], item
                else:
                    known = [k for k in children if isinstance(k, str)] or list(named)
                    fix = f"use one of {known}" if known else "pass a list in the outputs' order"
                    raise UnknownOutput(f"`{argument}` names the unknown output {key!r}; {fix}.")
        elif not tree.is_nested(given) or not tree.is_nested(layout):
            yield path, given
        elif argument.startswith("loss") and _is_for_whole_and_parts(given, layout, path):
            for item in given:
                yield from self._descend(item, layout, path, argument)
        elif isinstance(layout, (list, tuple)) and len(given) == len(layout):
            for (key, child), item in zip(_children(layout).items(), given):
                yield from self._descend(item, child, (*path, key), argument)
        elif len(given) == len(below):
            yield from zip(below, given)
        elif len(below) == 1:
            yield below[0], given
        else:
            raise ValueError(
                f"`{argument}` has {len(given)} entries for {len(below)} outputs; give one for "
                "each output, or a dict by output name."
            )

    def pick(self, data: Any, path: Path, argument: str) -> Any:
        """The targets or the weights, in `data`, of the output at `path`; `None` if it has none."""
        if not tree.is_nested(data):
            return data
        is_leaf = path in self.paths
        if len(self.paths) == 1 and len(leaves := tree.flatten(data)) == 1:
            return leaves[0]
        if isinstance(data, dict):
            if self.names.get(path) in data and (not path or path[0] not in data):
                return data[self.names[path]]
            if path and isinstance(path[0], str):
                return at(data, path) if path[0] in data else None
        elif len(data) == len(self.scored) < len(self.paths) and set(self.scored) < {*self.paths}:
            return dict(zip(self.scored, data)).get(path)
        if not is_leaf:
            return at(data, path)
        if len(self.paths) == 1:
            return data  # several targets for one output, for a loss that knows what to do
        return dict(self.spread(data, argument)).get(path)
