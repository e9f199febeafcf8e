"""Which array of a legacy `.h5` file belongs to which variable.

A layer's arrays are one list, the trainable ones first. So where a layer holds others, their order
depends on what was frozen when the file was written, and only their names can tell.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from keras_lite.core.serialization import envelopes
from keras_lite.core.types import Config
from keras_lite.core.variable import Variable
from keras_lite.layers.layer import Layer


def as_written(layer: Layer) -> list[Variable]:
    """The order in which a file would hold the weights of `layer` now."""
    return layer.trainable_weights + layer.non_trainable_weights


def as_stored(
    layer: Layer, stored: dict[str, Any], config: Config | None
) -> tuple[list[Variable], bool]:
    """The weights of `layer` in the order of the named arrays `stored`, and whether that is sure.

    `config` describes the layer that was saved, if the file does.
    """
    variables = as_written(layer)
    owners = {v: x for x in reversed(layer._all_layers()) for v in x._own_variables()}
    ours = _alike(_grouped((owners[v], v, v.shape) for v in variables))
    theirs = _alike(
        _grouped((name.rpartition("/")[0], name, x.shape) for name, x in stored.items())
    )
    if {k: len(v) for k, v in ours.items()} != {k: len(v) for k, v in theirs.items()}:
        return variables, all(len(groups) == 1 for groups in ours.values())
    layers = [x for x in layer._all_layers()[1:] if x.weights and not hasattr(x, "layers")]
    described = [x["config"] for x in envelopes(config or {}) if "layers" not in x["config"]]
    tables = [
        _places([x.get("name") for x in described]),
        _renumbered(_places([x.name for x in layers]), stored),
    ]
    places = _places(layer._all_layers())
    found: dict[str, Variable] = {}
    is_sure = True
    for shapes, groups in theirs.items():
        keys = [[_place(group[0], table) for group in groups] for table in tables]
        if keys := [key for key in keys if None not in key]:
            ranks = sorted(range(len(groups)), key=lambda i: [key[i] for key in keys])
            groups = [groups[i] for i in ranks]
            ours[shapes].sort(key=lambda own: places[owners[own[0]]])
        is_sure &= bool(keys) or len(groups) == 1
        found.update(pair for both in zip(groups, ours[shapes]) for pair in zip(*both))
    return [found[name] for name in stored], is_sure


def _grouped(items: Iterable[tuple[Any, Any, Any]]) -> list[dict[Any, Any]]:
    """The shapes of the weights, for each owner."""
    groups: dict[Any, dict[Any, Any]] = defaultdict(dict)
    for owner, weight, shape in items:
        groups[owner][weight] = shape
    return list(groups.values())


def _alike(groups: list[dict[Any, Any]]) -> dict[Any, list[list[Any]]]:
    """The owners' weights by their shapes. Only those under one key can be confused."""
    found = defaultdict(list)
    for group in groups:
        found[tuple(group.values())].append(list(group))
    return found


def _places(items: list[Any]) -> dict[Any, int]:
    counts = Counter(items)
    return {item: i for i, item in enumerate(items) if counts[item] == 1}


def _place(name: str, table: dict[str, int]) -> int | None:
    """That of the innermost layer in a weight's name that `table` knows."""
    return max((table[part] for part in name.split("/")[:-1] if part in table), default=None)


def _renumbered(table: dict[str, int], names: Iterable[str]) -> dict[str, int]:
    """`table` under the file's names of layers, whose automatic numbers may start elsewhere."""
    ours = _by_stem(table)
    theirs = _by_stem({part for name in names for part in name.split("/")[:-1]})
    return {
        their: table[our]
        for stem in ours
        if len(ours[stem]) == len(theirs[stem])
        for our, their in zip(ours[stem], theirs[stem])
    }


def _by_stem(names: Iterable[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for name in sorted(names, key=lambda name: (len(name), name)):
        found[re.sub(r"_\d+$", "", name)].append(name)
    return found


def trained(state: dict[str, Any], names: dict[Variable, str]) -> list[Variable]:
    """The variables that an optimizer's named arrays belong to; none if the names do not tell.

    The kind of a slot stands before its weight's name or after it.
    """
    variables = {name.removesuffix(":0"): variable for variable, name in names.items()}
    found = []
    for name, array in state.items():
        parts = name.removesuffix(":0").split("/")
        tails = ("/".join(parts[i:end]) for i in range(len(parts)) for end in (None, -1))
        found += (own := [variables[tail] for tail in tails if tail in variables][:1])
        if array.shape and not own:
            return []
    return list(dict.fromkeys(found)) if len(variables) == len(names) else []
