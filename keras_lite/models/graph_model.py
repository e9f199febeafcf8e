"""What a model gains when it is a graph of layers."""

from __future__ import annotations

from typing import Any

import numpy as np

from keras_lite import tree
from keras_lite.core import dtypes, masks, shapes, symbolic
from keras_lite.core.context import context
from keras_lite.core.graph import Graph
from keras_lite.core.logging import warn
from keras_lite.core.symbolic import KerasTensor, Node
from keras_lite.core.tensors import to_tensor
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Tensor
from keras_lite.data.batches import arrange, read_whole
from keras_lite.layers.core.input_layer import Input, InputLayer
from keras_lite.layers.encoding.base import is_traced
from keras_lite.layers.layer import Layer
from keras_lite.training import host
from keras_lite.training.trainer import Trainer


@declares(Trait.ALL)
class GraphModel(Trainer):
    """A model runs its graph if it has one, and otherwise the subclass's own `call`."""

    _untracked = Trainer._untracked | {"_node_graph"}
    _node_graph: Graph | None = None
    _checks_input_sizes = True

    def _set_graph(self, graph: Graph) -> None:
        self._node_graph = graph
        self.inputs, self.outputs = list(graph.flat_inputs), list(graph.flat_outputs)
        self.output_names = [_producer(tensor) for tensor in graph.flat_outputs]
        self.input_shape, self.output_shape = _shapes(graph.inputs), _shapes(graph.outputs)
        self.built = True

    @property
    def input(self) -> Any:
        """The symbolic input, or the nest of them."""
        return super().input if self._node_graph is None else self._node_graph.inputs

    @property
    def output(self) -> Any:
        """The symbolic output, or the nest of them."""
        return super().output if self._node_graph is None else self._node_graph.outputs

    def call(self, *args: Any, **kwargs: Any) -> Any:
        """The computation. A subclass that is no graph of layers writes it."""
        if self._node_graph is None:
            return super().call(*args, **kwargs)
        return self._call_graph(*args, **kwargs)

    def _convert_arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run the host layers first, while text is still text and ids still have 64 bits."""
        split = host.split_of(self)
        if split and len(args) == 1 and "mask" not in kwargs:
            x = args[0]
            if not isinstance(x, host.Prepared) and not any(map(is_traced, tree.flatten(x))):
                x = read_whole(arrange(x, "x", self._data_layout()["inputs"]))
                args = (split.prepare(self, x),)
        return super()._convert_arguments(args, kwargs)

    def _call_graph(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        # `training` reaches the layers through the call context.
        assert self._node_graph is not None
        if isinstance(inputs, host.Prepared) and (split := host.split_of(self)):
            return _unwrapped(split.finish(self, inputs))
        flat = list(
            map(self._fitted_to_spec, self._node_graph.flat_inputs, self._flat_inputs(inputs))
        )
        for i, given in enumerate([] if mask is None else self._flat_inputs(mask)):
            flat[i] = flat[i] if given is None else masks.with_mask(flat[i], given)
        return _unwrapped(self._node_graph.run(flat))

    def _flat_inputs(self, inputs: Any) -> list[Any]:
        """`inputs` in the order of the graph's own, matched by key or name if they are a dict."""
        assert self._node_graph is not None
        layout, specs = self._node_graph.inputs, self._node_graph.flat_inputs
        if isinstance(inputs, dict):
            keys = sorted(layout) if isinstance(layout, dict) else list(map(_producer, specs))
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
                    warn(f"Model '{self.name}' has no inputs named {unused}; they are left out.")
                inputs = [inputs.get(key) for key in keys]
        flat = tree.flatten(inputs)
        if len(flat) != len(specs):
            raise ValueError(
                f"Model '{self.name}' takes {len(specs)} input(s) but got {len(flat)}; pass one "
                f"array for each of {list(map(_producer, specs))}."
            )
        return flat

    def _fitted_to_spec(self, spec: KerasTensor, x: Any) -> Any:
        """`x` with the rank and the dtype of the input `spec`."""
        given, x = x, self._with_rank(spec, x)
        if x is None or isinstance(x, KerasTensor):
            return x
        if "string" not in (spec.dtype, dtypes.standardize_dtype(x.dtype)):
            x = to_tensor(x, spec.dtype)
        return x if x is given else masks.set_mask(x, masks.get_mask(given))

    def _with_rank(self, spec: KerasTensor, x: Any) -> Any:
        if x is None:
            if not _source(spec).optional:
                raise ValueError(
                    f"Input '{_producer(spec)}' is None; pass it, or make it optional."
                )
            return None
        given = x = x if hasattr(x, "shape") else np.asarray(x)
        if x.ndim == spec.ndim + 1 and x.shape[-1] == 1:
            x = x.squeeze(-1)
        elif x.ndim == spec.ndim - 1 and spec.shape[-1] == 1:
            x = x[..., None]
        is_strict = self._checks_input_sizes and context.decoding is None
        sizes = zip(shapes.known(x.shape)[1:], spec.shape[1:]) if is_strict else ()
        if x.ndim != spec.ndim or any(None not in n and n[0] != n[1] for n in sizes):
            fix = "add a batch axis" if x.shape == spec.shape[1:] else "reshape the data to match"
            raise ValueError(
                f"Input '{_producer(spec)}' of model '{self.name}' expects shape {spec.shape} but "
                f"got {shapes.known(given.shape)}; {fix}."
            )
        return x

    def _output_spec(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Step through the graph, so that each layer's own rule for shapes is used."""
        if not self.built and host.has_host_layers(self):  # their shapes cannot be traced
            with self._naming_scope():
                self._bind_and_build(args, kwargs)
        if (
            self._node_graph is None
            or not self._is_plain_graph()
            or len(args) != 1
            or "mask" in kwargs
        ):
            return super()._output_spec(args, kwargs)
        specs = self._node_graph.flat_inputs
        flat = list(map(self._fitted_to_spec, specs, self._flat_inputs(args[0])))
        if all(
            x is not None and x.shape == s.shape and x._keras_mask is None
            for x, s in zip(flat, specs)
        ):
            return _unwrapped(self._node_graph.outputs)
        for i, (x, spec) in enumerate(zip(flat, specs)):
            if x is not None:
                flat[i] = symbolic.fresh(x) if isinstance(x, KerasTensor) else KerasTensor(x.shape)
                flat[i].dtype = spec.dtype
        step = lambda node, args, kwargs: node.operation._output_spec(args, kwargs)  # noqa: E731
        return _unwrapped(self._node_graph.run(flat, step))

    def _is_plain_graph(self) -> bool:
        return self._node_graph is not None and not super()._can_be_called()

    def _can_be_called(self) -> bool:
        return self._node_graph is not None or super()._can_be_called()

    def _symbolic_outputs(self) -> Any:
        return _unwrapped(self.output) if self._is_plain_graph() else None

    def _names_of_inputs(self) -> list[str]:
        return list(map(_producer, self._node_graph.flat_inputs)) if self._node_graph else []

    def _data_layout(self) -> dict[str, Any]:
        if self._node_graph is None:
            return super()._data_layout()

        def named(tensor: KerasTensor) -> KerasTensor:
            return KerasTensor(tensor.shape, tensor.dtype, tensor.sparse, name=_producer(tensor))

        outputs = self._node_graph.outputs
        names = sorted(outputs) if isinstance(outputs, dict) else self.output_names
        return {"inputs": tree.map_structure(named, self._node_graph.inputs), "output_names": names}


def _source(tensor: Tensor) -> Any:
    return tensor._node.operation


def _producer(tensor: KerasTensor) -> str:
    return _source(tensor).name


def _unwrapped(structure: Any) -> Any:
    is_list_of_one = isinstance(structure, (list, tuple)) and len(structure) == 1
    return structure[0] if is_list_of_one and not tree.is_nested(structure[0]) else structure


def _shapes(structure: Any) -> Any:
    flat = tree.flatten(structure)
    return flat[0].shape if len(flat) == 1 else tree.map_structure(lambda x: x.shape, structure)


def graph_from_inputs(inputs: Any, outputs: Any) -> Graph:
    """The graph between two nests of tensors, with a new Input where it starts at an inner one."""
    graph = Graph(inputs, outputs)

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
    return Graph(tree.pack_sequence_as(inputs, starts), graph.run(starts, replay))


def layers_of(graph: Graph) -> list[Layer]:
    """The operations of `graph` that are layers."""
    return [operation for operation in graph.operations if isinstance(operation, Layer)]
