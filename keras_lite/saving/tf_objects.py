"""Loads a TensorFlow checkpoint into a model, by following the same attributes in both."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from keras_lite.core import traits
from keras_lite.core.traits import Trait
from keras_lite.core.variable import Variable
from keras_lite.layers.layer import Layer
from keras_lite.saving import keras2_training, keras2_weights
from keras_lite.saving.bundle import Node
from keras_lite.saving.walk import derives_from
from keras_lite.saving.weights import Loading

# In the order in which optimizers before Keras 2.11 listed them.
_SLOTS = (
    *("m", "v", "vhat", "rms", "momentum", "mg"),
    *("accum_grad", "accum_var", "accumulator", "linear"),
)
# What the layers have whose state is no weight here: vocabularies and quantiles.
_ADAPTED = {"_index_lookup_layer", "_lookup_layer", "_table", "lookup_table", "summary"}


def restore(model: Any, root: Node, names: dict[Node, str], loading: Loading) -> None:
    """Put the weights and the optimizer's state into `model`. `names` are those of the layers."""
    found: dict[Any, Node] = {}
    _follow(model, root, names, found, loading)
    for layer in model._all_layers():
        variables = layer._own_variables()
        nodes = [found[variable] for variable in variables if variable in found]
        # What the file has beyond that is a misfit, unless the user's class may have dropped it.
        is_strict = not layer.built or (variables and traits.has(layer, Trait.KERAS_LAYOUT))
        if layer in found and is_strict:
            known = {found.get(variable) for variable in layer.weights}
            nodes += [x for x in found[layer].children.values() if x.value and x not in known]
        arrays = keras2_weights.from_cudnn(variables, [node.value for node in nodes])
        loading.match(layer, variables, arrays)
    optimizer, saved = getattr(model, "optimizer", None), root.children.get("optimizer")
    if optimizer is not None and saved is not None and not loading.mismatches:
        variables = {found[v]: v for v in model.weights if v in found}
        _match_optimizer(optimizer, saved, variables, model.trainable_variables, loading)
    loading.check()
    loading.commit()


def _follow(value: Any, node: Node, names: Any, found: dict[Any, Node], loading: Loading) -> None:
    """Note in `found` the node of each layer and variable in `value`."""
    children: Any = ()
    if isinstance(value, Variable) and node.value is not None:
        found.setdefault(value, node)
    elif isinstance(value, list | tuple | dict):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        children = [(item, node.children.get(str(key))) for key, item in items]
    elif isinstance(value, Layer) and value not in found:
        found[value] = node
        children = [*_attributes(value, node), *_layers(value, node, names, loading)]
    for item, child in children:
        if child is not None:
            _follow(item, child, names, found, loading)


def _attributes(layer: Layer, node: Node) -> Iterator[tuple[Any, Node | None]]:
    named = [*vars(layer).items(), *((v.name, v) for v in layer._own_variables())]
    for name, value in named:
        spellings = (name, f"_{name}", f"depthwise_{name}")
        yield value, next((node.children[x] for x in spellings if x in node.children), None)


def _layers(model: Any, node: Node, names: Any, loading: Loading) -> Iterator[tuple[Any, Any]]:
    """The layers of a graph or a Sequential: by their names if those are known, else in order."""
    if not (derives_from(model, "Sequential") or getattr(model, "_is_functional", False)):
        return
    ours, theirs = [layer for layer in model.layers if layer.weights], _weighted(node)
    if loading.is_new and all(x in names for x in theirs):
        by_name = {names[x]: x for x in theirs}
        yield from ((layer, by_name.get(layer.name)) for layer in ours)
    elif len(ours) == len(theirs):
        yield from zip(ours, theirs)
    else:
        fault = f"'{model.name}' has {len(ours)} layers with weights, the file {len(theirs)}"
        loading.mismatches.append(fault)


def _weighted(node: Node) -> list[Node]:
    def is_adapted(layer: Node) -> bool:
        inner = _listed(layer, "layer_with_weights-")
        return all(bool(x.children.keys() & _ADAPTED) for x in inner or [layer])

    return [x for x in _listed(node, "layer_with_weights-") if not is_adapted(x)]


def _listed(node: Node, prefix: str = "") -> list[Node]:
    names = (f"{prefix}{i}" for i in range(len(node.children)))
    return [node.children[name] for name in names if name in node.children]


def _match_optimizer(
    optimizer: Any,
    saved: Node,
    variables: dict[Node, Variable],
    trained: list[Variable],
    loading: Loading,
) -> None:
    if is_old := "_variables" not in saved.children:
        weights = list(dict.fromkeys(node for node, _ in saved.slots if node in variables))
        trained = [variables[node] for node in weights] or trained
        nodes = [saved.children.get("iter")]
        nodes += [saved.slots.get((weight, kind)) for kind in _SLOTS for weight in weights]
    else:
        nodes = [*_listed(saved.children["_variables"])]
        listed = saved.children.get("_trainable_variables")
        trained = [variables[x] for x in _listed(listed) if x in variables] if listed else trained
    if arrays := [node.value for node in nodes if node and node.value]:
        optimizer._extend(trained)
        loading.match(optimizer, *keras2_training.paired_state(optimizer, arrays, is_old))
