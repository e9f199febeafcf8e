"""Copies of a model's architecture, with new weights."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from keras_lite import tree
from keras_lite.core import traits
from keras_lite.core.arguments import no_more
from keras_lite.core.registry import CustomObjectScope
from keras_lite.core.serialization import copy_through_config, session
from keras_lite.core.symbolic import Node
from keras_lite.core.traits import Trait
from keras_lite.layers.core.input_layer import InputLayer
from keras_lite.layers.layer import Layer
from keras_lite.models.model import Model
from keras_lite.models.sequential import Sequential


def clone_model(
    model: Model,
    input_tensors: Any = None,
    clone_function: Callable[[Layer], Layer] | None = None,
    call_function: Callable[..., Any] | None = None,
    recursive: bool = False,
    **kwargs: Any,
) -> Model:
    """A model like `model` and compiled like it, made of new layers and so of new weights.

    A subclassed model can only be cloned whole, without the other arguments.

    Args:
        model: The model to copy. It is not changed.
        input_tensors: Symbolic tensors to build on, in place of copies of the model's inputs.
        clone_function: Makes each new layer from the old one, by default from its config. If it
            returns the old layer, both models share that layer's weights.
        call_function: Calls each new layer, as `call_function(layer, *args, **kwargs)`, and can add
            layers around it. A `Sequential` takes none.
        recursive: Whether both functions also apply inside nested models, where shared layers stay
            shared.

    >>> model = keras.Sequential([keras.Input((4,)), layers.Dense(3)])
    >>> twin = clone_model(model)
    >>> twin.set_weights(model.get_weights())  # for the same values too
    >>> twin.layers[0] is model.layers[0]
    False
    """
    clones: dict[Any, Any] = kwargs.pop("cache", None) or {}
    no_more("clone_model", kwargs)
    twin = _Cloner(clone_function, call_function, recursive, clones).model(model, input_tensors)
    # With a `compile` of the user's own, only their `compile_from_config` knows the arguments.
    kind = type(twin)
    is_known = traits.method_has(
        type(model), "compile", Trait.DERIVED_CONFIG
    ) or not traits.method_has(kind, "compile_from_config", Trait.DERIVED_CONFIG)
    if model.compiled and is_known:
        with session("writing", fresh=True, in_memory=True) as writing:
            config = model.get_compile_config()
        with (
            session("reading", fresh=True, in_memory=True),
            CustomObjectScope(writing.custom_objects),
        ):
            twin.compile_from_config(config)
    return twin


class _Cloner:
    def __init__(self, clone: Any, call: Any, recursive: bool, clones: dict[Any, Any]) -> None:
        self._clone, self._call, self._recursive, self._clones = clone, call, recursive, clones

    def model(self, model: Model, input_tensors: Any = None) -> Model:
        if isinstance(model, Sequential):
            if self._call is not None:
                raise ValueError("A Sequential takes no `call_function`; use a functional model.")
            start = input_tensors if input_tensors is not None else model._input_layer
            if isinstance(start, InputLayer):
                start = copy_through_config(start)
            layers = [self._layer(layer) for layer in model.layers]
            twin: Model = Sequential(
                layers if start is None else [*tree.flatten(start), *layers], name=model.name
            )
        elif model._node_graph is not None:
            graph = model._node_graph
            if input_tensors is None:
                input_tensors = tree.map_structure(
                    lambda x: copy_through_config(x._node.operation).output, graph.inputs
                )
            outputs = graph.run(graph.flattened(input_tensors), self._step)
            kind = type(model) if model._is_saved_as_graph() else Model
            twin = kind(input_tensors, outputs, name=model.name)
        elif self._clone or self._call or self._recursive or input_tensors is not None:
            raise ValueError(
                f"{type(model).__name__} is a subclassed model, which can only be cloned whole; "
                "leave out the other arguments."
            )
        else:
            twin = copy_through_config(model)
            if config := model.get_build_config():
                twin.build_from_config(config)
        twin._trainable = model.trainable
        return twin

    def _layer(self, layer: Any) -> Any:
        if layer not in self._clones:
            is_graph = (
                isinstance(layer, Sequential) or getattr(layer, "_node_graph", None) is not None
            )
            if self._recursive and is_graph:
                self._clones[layer] = self.model(layer)
            else:
                self._clones[layer] = (self._clone or copy_through_config)(layer)
        return self._clones[layer]

    def _step(self, node: Node, args: Any, kwargs: Any) -> Any:
        if not isinstance(node.operation, Layer):
            return node.operation(*args, **kwargs)
        layer = self._layer(node.operation)
        return self._call(layer, *args, **kwargs) if self._call else layer(*args, **kwargs)
