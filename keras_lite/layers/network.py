"""The graph of a functional model: matching data to its inputs, and running it."""

from __future__ import annotations

from typing import Any

import numpy as np

from keras_lite import tree
from keras_lite.core import dtypes, masks, shapes, symbolic
from keras_lite.core.context import context
from keras_lite.core.graph import Graph
from keras_lite.core.logging import warn_once
from keras_lite.core.symbolic import KerasTensor, Node
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Tensor
from keras_lite.layers.core.input_layer import Input, InputLayer
from keras_lite.layers.layer import Layer


class Network(Graph):
    """The graph of the model called `name`. If it `is_strict`, known input sizes must match."""

    def __init__(self, inputs: Any, outputs: Any, name: str, is_strict: bool) -> None:
        super().__init__(inputs, outputs)
        self.name, self.is_strict = name, is_strict

    @property
    def layers(self) -> list[Layer]:
        """The operations that are layers."""
        return [operation for operation in self.operations if isinstance(operation, Layer)]

    @property
    def input_names(self) -> list[str]:
        """The names of the Inputs."""
        return list(map(producer, self.flat_inputs))

    def named_inputs(self) -> Any:
        """Tensors like `inputs` that bear the names of their Inputs, for arranging data."""
        return tree.map_structure(
            lambda x: KerasTensor(x.shape, x.dtype, x.sparse, name=producer(x)), self.inputs
        )

    def call(self, inputs: Any, mask: Any = None) -> Any:
        """The outputs for `inputs`. `training` reaches the layers through the context."""
        flat = list(map(self.fitted, self.flat_inputs, self.flattened(inputs)))
        for i, given in enumerate([] if mask is None else self.flattened(mask)):
            flat[i] = flat[i] if given is None else masks.with_mask(flat[i], given)
        return unwrapped(self.run(flat))

    def output_spec(self, inputs: Any) -> Any:
        """Step through the graph, so that each layer's own rule for shapes is used."""
        specs = self.flat_inputs
        flat = list(map(self.fitted, specs, self.flattened(inputs)))
        if all(
            x is not None and x.shape == s.shape and x._keras_mask is None
            for x, s in zip(flat, specs)
        ):
            return unwrapped(self.outputs)
        for i, (x, spec) in enumerate(zip(flat, specs)):
            if x is not None:
                flat[i] = symbolic.fresh(x) if isinstance(x, KerasTensor) else KerasTensor(x.shape)
                flat[i].dtype = spec.dtype
        return unwrapped(self.run(flat, lambda node, *given: node.operation._output_spec(*given)))

    def flattened(self, inputs: Any) -> list[Any]:
        """`inputs` in the order of the graph's own, matched by key or name if they are a dict."""
        layout, specs = self.inputs, self.flat_inputs
        if isinstance(inputs, dict):
            keys = sorted(layout) if isinstance(layout, dict) else self.input_names
            optional = [_source(spec).optional for spec in specs] if len(keys) == len(specs) else []
            missing = [
                k for i, k in enumerate(keys) if k not in inputs and not (optional and optional[i])
            ]
            if missing and (len(inputs) > 1 or len(specs) > 1):
                raise ValueError(
                    f"Model '{self.name}' got no input '{missing[0]}'; pass a dict with the keys "
                    f"{keys}, not {list(inputs)}."
                )
            if not missing:
                if unused := [key for key in inputs if key not in keys]:
                    warn_once(
                        self,
                        f"Model '{self.name}' has no inputs named {unused}; they are left out.",
                    )
                inputs = [inputs.get(key) for key in keys]
        elif isinstance(layout, dict) and len(layout) > 1 and tree.is_nested(inputs):
            warn_once(
                self,
                f"Model '{self.name}' got a list, and takes it in the order {sorted(layout)}, that "
                "of its sorted keys; pass a dict.",
            )
        flat = tree.flatten(inputs)
        if len(flat) != len(specs):
            raise ValueError(
                f"Model '{self.name}' takes {len(specs)} input(s) but got {len(flat)}; pass one "
                f"array for each of {self.input_names}."
            )
        return flat

    def fitted(self, spec: KerasTensor, x: Any) -> Any:
        """`x` with the rank and the dtype of the input `spec`."""
        given, x = x, self.with_rank(spec, x)
        if x is None or isinstance(x, KerasTensor):
            return x
        if "string" not in (spec.dtype, dtypes.standardize_dtype(x.dtype)):
            x = to_tensor(x, spec.dtype)
        return x if x is given else masks.set_mask(x, masks.get_mask(given))

    def with_rank(self, spec: KerasTensor, x: Any) -> Any:
        """`x` with the rank of the input `spec`, if a last axis of size 1 is all that differs."""
        if x is None:
            if not _source(spec).optional:
                raise ValueError(f"Input '{producer(spec)}' is None; pass it, or make it optional.")
            return None
        given = x = x if hasattr(x, "shape") else np.asarray(x)
        if x.ndim == spec.ndim + 1 and x.shape[-1] == 1:
            x = x.squeeze(-1)
        elif x.ndim == spec.ndim - 1 and spec.shape[-1] == 1:
            x = x[..., None]
        is_strict = self.is_strict and context.decoding is None
        sizes = zip(shapes.known(x.shape)[1:], spec.shape[1:]) if is_strict else ()
        if x.ndim != spec.ndim or any(None not in n and n[0] != n[1] for n in sizes):
            fix = "add a batch axis" if x.shape == spec.shape[1:] else "reshape the data to match"
            raise ValueError(
                f"Input '{producer(spec)}' of model '{self.name}' expects shape {spec.shape} but "
                f"got {shapes.known(given.shape)}; {fix}."
            )
        return x


def _source(tensor: Tensor) -> Any:
    return tensor._node.operation


def producer(tensor: KerasTensor) -> str:
    """The name of the layer that made `tensor`."""
    return _source(tensor).name


def unwrapped(structure: Any) -> Any:
    """`structure`, or its only tensor if it is a list of one."""
    is_list_of_one = isinstance(structure, (list, tuple)) and len(structure) == 1
    return structure[0] if is_list_of_one and not tree.is_nested(structure[0]) else structure


def network_between(inputs: Any, outputs: Any, name: str) -> Network:
    """The graph between two nests of tensors, with a new Input where it starts at an inner one."""
    graph = Network(inputs, outputs, name, True)

    def is_input(tensor: KerasTensor) -> bool:
        return tensor._node is not None and isinstance(tensor._node.operation, InputLayer)

    if all(map(is_input, graph.flat_inputs)):
        return graph

    def replay(node: Node, args: Any, kwargs: Any) -> Any:
        return node.operation._record_node(args, kwargs, node.outputs)

    starts = [
        x if is_input(x) else Input(batch_shape=x.shape, dtype=x.dtype, sparse=x.sparse)
        for x in graph.flat_inputs
    ]
    return Network(tree.pack_sequence_as(inputs, starts), graph.run(starts, replay), name, True)
