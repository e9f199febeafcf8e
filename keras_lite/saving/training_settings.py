"""What is frozen, and what is spared weight decay. No config holds either, so our notes do."""

from __future__ import annotations

from typing import Any

from keras_lite.core.types import Config
from keras_lite.core.variable import Variable
from keras_lite.layers.layer import Layer
from keras_lite.saving.walk import is_optimizer, walk


def collect(model: Layer) -> Config:
    """The settings, by the paths of layers and optimizers, where they are not the defaults."""
    layers, optimizers = _owners(model)
    flags = {path: [y.trainable for y in (x, *x._own_variables())] for path, x in layers.items()}
    places = {variable: place for place, variable in _variables(layers).items()}
    return {
        "trainable": {path: x for path, x in flags.items() if x != _defaults(layers[path])},
        "undecayed": {
            path: {
                "variables": sorted(places[v] for v in x._undecayed if v in places),
                "names": x._undecayed_names,
            }
            for path, x in optimizers.items()
            if x._undecayed or x._undecayed_names
        },
    }


def restore(model: Layer, settings: Config) -> None:
    """Give a model that was just rebuilt what `collect` returned."""
    layers, optimizers = _owners(model)
    for path, layer in layers.items():
        layer._trainable, *flags = map(bool, settings["trainable"].get(path) or _defaults(layer))
        for variable, flag in zip(layer._own_variables(), flags):
            variable.trainable = flag
    variables = _variables(layers)
    for path, optimizer in optimizers.items():
        if spared := settings["undecayed"].get(path):
            places = variables.keys() & set(spared["variables"])
            optimizer._undecayed = frozenset(variables[place] for place in places)
            optimizer._undecayed_names = tuple(map(str, spared["names"]))


def _owners(model: Layer) -> tuple[dict[str, Any], dict[str, Any]]:
    """The layers and the optimizers, by path."""
    found = dict(walk(model))
    layers = {path: x for path, x in found.items() if not is_optimizer(x)}
    return layers, {path: x for path, x in found.items() if hasattr(x, "_undecayed")}


def _variables(layers: dict[str, Layer]) -> dict[str, Variable]:
    return {f"{p}/{i}": v for p, x in layers.items() for i, v in enumerate(x._own_variables())}


def _defaults(layer: Layer) -> list[bool]:
    return [True, *(variable._born_trainable for variable in layer._own_variables())]
