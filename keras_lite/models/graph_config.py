"""Functional graphs to and from the `layers`, `input_layers` and `output_layers` of a config."""

from __future__ import annotations

import graphlib
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from keras_lite import tree
from keras_lite.core import registry, serialization, symbolic
from keras_lite.core.graph import Graph
from keras_lite.core.logging import warn
from keras_lite.core.operation import MaskOf, OpCall, Operation
from keras_lite.core.serialization import deserialize, serialize_keras_object
from keras_lite.core.symbolic import KerasTensor, Node
from keras_lite.core.types import Config
from keras_lite.layers import InputLayer
from keras_lite.layers.call import signature_of_bound
from keras_lite.saving import op_names
from keras_lite.saving.walk import derives_from

registry.publish("keras_lite.core.operation", "keras_lite", ["MaskOf"])


def to_config(graph: Graph) -> Config:
    """Describe `graph`. Layers that other graphs of the session hold too stay shared."""
    calls: dict[Any, list[Node]] = defaultdict(list)
    for node in sorted(graph.nodes, key=lambda node: node.serial):
        if node.input_tensors:
            calls[node.operation].append(node)
    positions = {node: i for nodes in calls.values() for i, node in enumerate(nodes)}
    with serialization.session("writing") as writing:
        layers = {}
        for op in graph.operations:
            if not isinstance(op, OpCall):
                layers[op] = serialize_keras_object(op)
                _count_row(op, writing.notes)
        offsets = _offsets(graph, {op: len(nodes) for op, nodes in calls.items()}, writing.notes)

        def history(tensor: Any) -> list[Any]:
            op, _, output = tensor._keras_history
            return [op.name, offsets.get(op, 0) + positions.get(tensor._node, 0), output]

        def reference(tensor: KerasTensor) -> Config:
            config = {"shape": tensor.shape, "dtype": tensor.dtype}
            config["keras_history"] = history(tensor)
            return {"class_name": "__keras_tensor__", "config": config}

        def endpoint(tensor: Any) -> list[Any]:
            name, call, output = history(tensor)
            return [name, call + _counts_from_one(tensor._keras_history.operation), output]

        entries = []
        for op in graph.operations:
            entry, arguments = layers.get(op), [(node.args, node.kwargs) for node in calls[op]]
            if entry is None:
                entry, arguments = _describe_op(op, arguments)
            nodes = [{"args": args, "kwargs": kwargs} for args, kwargs in arguments]
            entry["name"] = op.name
            entry["inbound_nodes"] = serialize_keras_object(symbolic.substitute(nodes, reference))
            if offsets.get(op):
                entry["first_call"] = offsets[op]
            entries.append(entry)
    return {
        "layers": entries,
        "input_layers": symbolic.substitute(graph.inputs, endpoint),
        "output_layers": symbolic.substitute(graph.outputs, endpoint),
    }


def _describe_op(op: OpCall, arguments: list[Any]) -> tuple[Config, list[Any]]:
    described = [op_names.to_envelope(op, args, kwargs) for args, kwargs in arguments]
    return serialize_keras_object(described[0][0]), [rest for _, *rest in described]


def _offsets(graph: Any, calls: dict[Any, int], notes: dict[Any, Any]) -> dict[Any, int]:
    """How often each operation has been called when Keras's loader comes to this graph's calls.

    That loader counts a layer's calls across graphs, inner ones first, and reads a graph once.
    """
    if graph not in notes:
        counts = notes.setdefault("calls", Counter())
        notes[graph] = {op: counts[op] for op in calls}
        counts.update(calls)
    return notes[graph]


def _count_row(operation: Any, notes: dict[Any, Any]) -> None:
    """Count the calls that Keras's loader makes to connect a nested Sequential."""
    if derives_from(operation, "Sequential") and operation._node_graph is not None:
        for layer in operation.layers:
            _count_row(layer, notes)
        _offsets(operation, Counter(operation.layers), notes)


def _counts_from_one(operation: Any) -> bool:
    """In `output_layers`, and only there, a nested Functional's first call has the number 1."""
    return getattr(operation, "_is_functional", False)


def from_config(config: Config) -> tuple[Any, Any]:
    """Replay the calls that `to_config` described; return the symbolic inputs and outputs."""
    entries = {entry["name"]: entry for entry in config["layers"]}
    if len(entries) < len(config["layers"]):
        raise ValueError("The config has two layers of one name; give each its own.")
    operations: dict[str, Any] = {}
    results: dict[tuple[str, int], list[Any]] = {}
    calls: dict[tuple[str, int], tuple[Any, Any]] = {}

    def call_of(name: str, number: int) -> tuple[str, int]:
        return name, number - entries.get(name, {}).get("first_call", 0)

    def result(name: str, number: int, output: int) -> KerasTensor:
        tensors = results.get(call_of(name, number), ())
        if not 0 <= output < len(tensors):
            raise ValueError(
                f"The config uses output {output} of call {number} of '{name}', which does not "
                "exist; it is damaged or was edited."
            )
        return tensors[output]

    def replayed(tensor: Any) -> KerasTensor:
        return result(*tensor._saved_as)

    def endpoint(name: str, number: int, output: int) -> KerasTensor:
        return result(name, number - _counts_from_one(operations.get(name)), output)

    with serialization.session("reading") as reading:
        for name, entry in entries.items():
            if not op_names.is_op(entry):
                operations[name] = _operation(entry)
            if isinstance(operations.get(name), InputLayer):
                results[name, 0] = [operations[name].output]
                continue
            for number, node in enumerate(entry["inbound_nodes"]):
                calls[name, number] = tuple(deserialize(node["args"])), deserialize(node["kwargs"])
        for name, number in _in_order(calls, call_of):
            args, kwargs = symbolic.substitute(calls[name, number], replayed)
            if op_names.is_op(entries[name]):
                op, args, kwargs = op_names.from_envelope(entries[name], args, kwargs)
                operations.setdefault(name, op)
            elif (3, 0) <= reading.writer.keras < (3, 16):
                kwargs = _without_overridden_flag(operations[name], kwargs)
            elif entries[name].get("takes_mask") and args[0]._keras_mask is not None:
                kwargs.setdefault("mask", MaskOf(f"{name}_{number}_mask")(args[0]))
            if not symbolic.any_symbolic(args, kwargs):
                raise ValueError(f"The config calls '{name}' on no tensor; it is damaged.")
            results[name, number] = tree.flatten(operations[name](*args, **kwargs))
    return _endpoints(config["input_layers"], endpoint), _endpoints(
        config["output_layers"], endpoint
    )


def _operation(entry: Config) -> Operation:
    operation = deserialize(entry, "keras.layers")
    if not isinstance(operation, Operation):
        raise TypeError(f"The config's layer '{entry['name']}' is no layer; it is damaged.")
    return operation


def _without_overridden_flag(operation: Any, kwargs: Config) -> Config:
    """Up to 3.15 Keras recorded `training`, defaults too, and overrode it in `fit` and `predict`.

    A `False` that the user gave stays: it changes no prediction, and it is what they meant.
    """
    parameter = signature_of_bound(operation.call).parameters.get("training")
    flag, default = kwargs.get("training"), parameter and parameter.default
    if parameter is None or not isinstance(flag, bool) or (flag is False and default is not False):
        return kwargs
    if flag and default is not True:
        warn(
            f"Layer '{operation.name}' was given `training=True`, which the Keras that saved it "
            "ignored in `predict`, and so do we; to sample, call `model(x, training=True)`."
        )
    return {name: value for name, value in kwargs.items() if name != "training"}


def _in_order(calls: dict[Any, Any], call_of: Callable[..., Any]) -> list[tuple[str, int]]:
    """The calls, each after those that make its arguments and after its layer's earlier ones."""

    def maker(tensor: Any) -> tuple[str, int]:
        return call_of(*tensor._saved_as[:2])

    needs = {
        (name, number): [*map(maker, symbolic.tensors_in(arguments)), (name, number - 1)]
        for (name, number), arguments in calls.items()
    }
    try:
        return [call for call in graphlib.TopologicalSorter(needs).static_order() if call in calls]
    except graphlib.CycleError as error:
        name = error.args[1][0][0]
        raise ValueError(f"In the config '{name}' depends on itself; it is damaged.") from None


def _endpoints(nest: Any, endpoint: Callable[..., KerasTensor]) -> Any:
    if isinstance(nest, dict):
        return {key: _endpoints(item, endpoint) for key, item in nest.items()}
    if len(nest) == 3 and isinstance(nest[0], str):
        return endpoint(*nest)
    if not isinstance(nest, (list, tuple)):
        raise ValueError(f"The config has {nest!r} for an input or output; it is damaged.")
    return type(nest)(_endpoints(item, endpoint) for item in nest)
