"""Function: the graph between some symbolic tensors and others, as a callable."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

from keras_lite import tree
from keras_lite.core import symbolic
from keras_lite.core.operation import Operation
from keras_lite.core.symbolic import KerasTensor, Node
from keras_lite.core.types import Shape


class Graph:
    """The nodes that lead from `inputs` to `outputs`, two nests of symbolic tensors."""

    def __init__(self, inputs: Any, outputs: Any) -> None:
        self.inputs, self.outputs = symbolic.substitute((inputs, outputs), lambda tensor: tensor)
        self.flat_inputs, self.flat_outputs = tree.flatten(inputs), tree.flatten(outputs)
        for role, tensors in (("inputs", self.flat_inputs), ("outputs", self.flat_outputs)):
            strays = [x for x in tensors if not isinstance(x, KerasTensor)]
            if strays or not tensors:
                got = f"a {type(strays[0]).__name__}" if strays else "nothing"
                raise ValueError(
                    f"`{role}` holds {got}; pass symbolic tensors that come from `keras.Input`."
                )
        if len(set(self.flat_inputs)) < len(self.flat_inputs):
            raise ValueError("`inputs` holds the same tensor twice; list each input once.")
        nodes, first_seen = self._walk()
        depths, operation_depths = _depths(nodes)
        #: In an order in which they can run.
        self.nodes = sorted(nodes, key=lambda node: -depths[node])
        for tensor in self.flat_inputs:
            if tensor._node is not None and not tensor._node.input_tensors:
                operation_depths.setdefault(tensor._node.operation, 0)
        #: In the order of Keras's files, which decides the names of the weights in them.
        self.operations: list[Any] = sorted(
            operation_depths, key=lambda op: (-operation_depths[op], first_seen.get(op, -1))
        )
        names = Counter(operation.name for operation in self.operations)
        if repeated := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"Several layers are named '{repeated[0]}'; give each its own name.")

    def _walk(self) -> tuple[list[Node], dict[Any, int]]:
        """The nodes, producers first, and the order in which a walk back meets the operations."""
        given = set(self.flat_inputs)
        finished: list[Node] = []
        first_seen: dict[Any, int] = {}
        visited: set[Node] = set()
        pending: list[KerasTensor | Node] = list(reversed(self.flat_outputs))
        while pending:  # no recursion: graphs can be thousands of layers deep
            item = pending.pop()
            if isinstance(item, Node):
                finished.append(item)
                continue
            node = item._node
            is_source = node is None or not node.input_tensors
            if is_source and item not in given:
                name = item.name if node is None else node.operation.name
                raise ValueError(f"The outputs depend on '{name}'; add it to `inputs`.")
            if node is None or node in visited or (item in given and not is_source):
                continue
            visited.add(node)
            first_seen.setdefault(node.operation, len(first_seen))
            pending += [node, *reversed(node.input_tensors)]
        return finished, first_seen

    def run(self, inputs: list[Any], call: Callable[[Node, Any, Any], Any] | None = None) -> Any:
        """The outputs for flat `inputs`. `call(node, args, kwargs)` can replace each step."""
        values = dict(zip(self.flat_inputs, inputs, strict=True))
        given = set(values)
        for node in self.nodes:
            if not node.input_tensors:
                continue
            args, kwargs = symbolic.substitute((node.args, node.kwargs), values.__getitem__)
            outputs = call(node, args, kwargs) if call else node.operation(*args, **kwargs)
            for tensor, value in zip(node.output_tensors, tree.flatten(outputs)):
                if tensor not in given:
                    values[tensor] = value
        return symbolic.substitute(self.outputs, values.__getitem__)


def _depths(nodes: list[Node]) -> tuple[dict[Node, int], dict[Any, int]]:
    """The longest distance to an output, for nodes and for their operations."""
    depths: dict[Node, int] = {}
    operation_depths: dict[Any, int] = {}
    for node in reversed(nodes):
        depth = max(depths.get(node, 0), operation_depths.get(node.operation, 0))
        depths[node] = operation_depths[node.operation] = depth
        for parent in node.parent_nodes:
            depths[parent] = max(depths.get(parent, 0), depth + 1)
    return depths, operation_depths


class Function(Operation):
    """The computation between symbolic tensors, as a callable. Unlike a Model it owns no weights.

    Args:
        inputs: A symbolic tensor, or a nest of them. A call takes arrays nested in the same way.
        outputs: A symbolic tensor that is computed from `inputs`, or a nest of them.
    """

    def __init__(self, inputs: Any, outputs: Any, name: str | None = None) -> None:
        super().__init__(name)
        self._node_graph = Graph(inputs, outputs)

    @property
    def inputs(self) -> list[KerasTensor]:
        """The symbolic inputs, flattened."""
        return self._node_graph.flat_inputs

    @property
    def outputs(self) -> list[KerasTensor]:
        """The symbolic outputs, flattened."""
        return self._node_graph.flat_outputs

    @property
    def operations(self) -> list[Operation]:
        """The layers and ops of the graph, inputs first."""
        return list(self._node_graph.operations)

    def call(self, inputs: Any) -> Any:
        """Run the graph on `inputs`, nested like the symbolic ones."""
        tree.assert_same_paths(inputs, self._node_graph.inputs)
        for expected, x in zip(self.inputs, flat := tree.flatten(inputs)):
            sizes = zip(expected.shape, x.shape)
            if len(x.shape) != expected.ndim or any(None not in n and n[0] != n[1] for n in sizes):
                raise ValueError(
                    f"'{self.name}' takes shape {expected.shape} but got {x.shape}; reshape it."
                )
        return self._node_graph.run(flat)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        """The output shapes for the given input shapes."""
        specs = tree.flatten(tree.map_shape_structure(KerasTensor, input_shape))
        typed = [KerasTensor(spec.shape, x.dtype) for spec, x in zip(specs, self.inputs)]
        outputs = self.compute_output_spec(tree.pack_sequence_as(self._node_graph.inputs, typed))
        return tree.map_structure(lambda tensor: tensor.shape, outputs)
