"""Runs the part of a model that works on strings and vocabularies before the compiled rest.

A graph is cut in two. Strings that have to go further, as into a subclassed model, travel as
bytes, and the host layers that they reach run through a callback.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from keras_lite import tree
from keras_lite.core import dtypes, symbolic, traits
from keras_lite.core.symbolic import KerasTensor, Node
from keras_lite.core.traits import Trait
from keras_lite.data.batches import narrow
from keras_lite.hostdata import columns
from keras_lite.hostdata.text import Text, is_text
from keras_lite.layers.encoding import Normalization
from keras_lite.layers.layer import Layer
from keras_lite.layers.network import Network
from keras_lite.training import padding

if TYPE_CHECKING:
    from keras_lite.training.trainer import Trainer


class Prepared(NamedTuple):
    """What the host part hands on. A model takes it in place of its inputs."""

    values: list[Any]
    inner: list[Prepared]


def has_host_layers(layer: Any) -> bool:
    """Whether `layer` is or holds a layer that runs on the host."""
    return isinstance(layer, Layer) and any(x._runs_on_host for x in layer._all_layers())


def split_of(model: Any) -> Split | None:
    """The two parts of a model that is a graph, if it has anything to run on the host."""
    if getattr(model, "_node_graph", None) is None or (graph := model._plain_graph()) is None:
        return None
    cache = vars(graph)
    if "split" not in cache:
        split = Split(graph)
        cache["split"] = split if split.early or split.nested else None
    return cache["split"]


def _needs_host(node: Node) -> bool:
    return has_host_layers(node.operation) or any(x.dtype == "string" for x in node.input_tensors)


def _can_run_early(node: Node) -> bool:
    """Whether the step learns nothing, draws nothing and makes no mask that would be lost."""
    step = node.operation
    if getattr(step, "_runs_on_host", False):
        return not step.trainable_weights
    is_fixed = isinstance(step, Normalization) or not getattr(step, "variables", None)
    is_known = (
        _needs_host(node) or traits.has(step, Trait.PURE) and not hasattr(step, "_node_graph")
    )
    return is_fixed and is_known and all(x._keras_mask is None for x in node.output_tensors)


class Split:
    """`early` nodes run on the host, and so does the first part of each `nested` model."""

    def __init__(self, graph: Network) -> None:
        self._node_graph, self.nested = graph, []
        steps = [node for node in graph.nodes if node.input_tensors]
        at_hand, possible = set(graph.flat_inputs), []
        for node in steps:
            if at_hand.issuperset(node.input_tensors):
                if _can_run_early(node):
                    possible.append(node)
                    at_hand.update(node.output_tensors)
                elif len(node.args) == 1 and not node.kwargs and split_of(node.operation):
                    self.nested.append(node)
        # Of the nodes that could run early, take those that must, and what they depend on.
        wanted = {x for node in self.nested for x in node.input_tensors}
        self.early: list[Node] = []
        for node in reversed(possible):
            if _needs_host(node) or not wanted.isdisjoint(node.output_tensors):
                self.early.insert(0, node)
                wanted.update(node.input_tensors)
        self._late = [node for node in steps if node not in self.early]
        made = [*graph.flat_inputs, *(x for node in self.early for x in node.output_tensors)]
        used = {x for node in self._late if node not in self.nested for x in node.input_tensors}
        self._border = [x for x in made if x in used or x in graph.flat_outputs]
        # Batches of text differ in length. A few lengths do, where padding changes nothing.
        self._may_pad = not any(None in x.shape[1:] for x in graph.flat_outputs) and all(
            padding._ignores_padding(node) for node in self._late if node not in self.nested
        )

    def prepare(self, inputs: Any, for_compiling: bool = False) -> Prepared:
        """Run the host part on one batch."""
        specs = self._node_graph.flat_inputs
        values = {
            spec: _typed(self._node_graph.with_rank(spec, x), spec)
            for spec, x in zip(specs, self._node_graph.flattened(inputs))
        }
        for node in self.early:
            _run(node, values)
        border = [values[x] for x in self._border]
        if for_compiling:
            border = list(map(self._ready, self._border, border))
        inner = []
        for node in self.nested:
            split = split_of(node.operation)
            assert split is not None
            given = symbolic.substitute(node.args[0], values.__getitem__)
            inner.append(split.prepare(given, for_compiling))
        return Prepared(border, inner)

    def _ready(self, tensor: KerasTensor, value: Any) -> Any:
        if is_text(value):
            return Text.pack(value)
        is_ids = tensor.shape[1:] == (None,) and tensor not in self._node_graph.flat_inputs
        return narrow(columns.pad_to_bucket(value) if is_ids and self._may_pad else value)

    def finish(self, prepared: Prepared) -> Any:
        """Run the rest of the graph."""
        values = dict(zip(self._border, prepared.values))
        for spec in values.keys() & self._node_graph.flat_inputs:
            values[spec] = self._node_graph.fitted(spec, values[spec])
        inner = dict(zip(self.nested, prepared.inner))
        for node in self._late:
            _run(node, values, inner.get(node))
        return symbolic.substitute(self._node_graph.outputs, values.__getitem__)


def _run(node: Node, values: dict[KerasTensor, Any], prepared: Prepared | None = None) -> None:
    if prepared is None:
        args, kwargs = symbolic.substitute((node.args, node.kwargs), values.__getitem__)
    else:
        args, kwargs = (prepared,), {}
    values.update(zip(node.output_tensors, tree.flatten(node.operation(*args, **kwargs))))


def _typed(x: Any, spec: KerasTensor) -> Any:
    """Ids keep their 64 bits on the host, whatever their Input says."""
    is_fractional = isinstance(x, np.ndarray) and x.dtype.kind == "f" and np.isfinite(x).all()
    return x.astype("int64") if is_fractional and dtypes.is_int_dtype(spec.dtype) else x


def transform(model: Trainer) -> Callable[[Any], Any] | None:
    """What the feed must do to each batch of x, if anything."""
    if not has_host_layers(model) and not split_of(model):
        return None

    def prepare(x: Any) -> Any:
        if not model.built and hasattr(model, "_row") and not tree.is_nested(x):
            model(KerasTensor((None, *x.shape[1:]), x.dtype))  # a Sequential becomes a graph
        is_compiled = model._compiles_steps()
        split, leaves = split_of(model), tree.flatten(x)
        # A user's own step may want to look at numeric inputs.
        if split and (any(map(is_text, leaves)) or traits.has(model, Trait.CONVENTIONAL)):
            return split.prepare(x, is_compiled)
        return tree.map_structure(lambda v: Text.pack(v) if is_compiled and is_text(v) else v, x)

    return prepare


def refuse_text(batch: tuple[Any, ...]) -> None:
    """Explain why strings that no layer takes cannot enter a compiled step."""
    fixes = (
        "begin the model with TextVectorization, StringLookup or Hashing",
        "turn the labels into ids first, for instance with StringLookup",
    )
    for name, part, fix in zip("xy", batch, fixes):
        for path, value in tree.flatten_with_path(part):
            if is_text(value):
                where = name + "".join(f"[{key!r}]" for key in path)
                raise ValueError(f"`{where}` holds text; {fix}.")
