"""Sequential: layers in a row."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import jax

from keras_lite import tree
from keras_lite.core import dtypes, masks, naming, registry, serialization, symbolic
from keras_lite.core.context import context, is_eager
from keras_lite.core.logging import warn
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Config, DType, Shape
from keras_lite.layers.building import build_by_tracing
from keras_lite.layers.call import Call
from keras_lite.layers.core.input_layer import InputLayer
from keras_lite.layers.layer import Layer
from keras_lite.layers.network import Network
from keras_lite.models.model import Model


@declares(Trait.ALL)
class Sequential(Model):
    """A model in which each layer takes the output of the one before.

    Start with an `Input` to create the weights at once. Without one, they are created when the
    model first sees data. For branches, or several inputs or outputs, use `Model`.

    Args:
        layers: The layers in order. `add` appends more.
        trainable: Whether training may change the weights.
        name: The model's name, in summaries and in the paths of its weights.

    >>> model = Sequential([keras.Input((6,)), layers.Dense(4, "relu")])
    >>> model.add(layers.Dense(1))
    >>> model.output_shape, len(model.layers)
    ((None, 1), 2)
    """

    _untracked = Model._untracked | {"_input_layer", "_row_tensors"}

    def __init__(
        self, layers: Iterable[Any] | None = None, trainable: bool = True, name: str | None = None
    ) -> None:
        if isinstance(layers, (Layer, KerasTensor)):
            raise ValueError("Sequential takes a list; put brackets around the layers.")
        super().__init__(trainable=trainable, name=name, autocast=False)
        self._input_layer: InputLayer | None = None
        self._row: list[Layer] = []
        self._row_tensors: list[Any] = []  # the input, then each connected layer's output
        for layer in layers or ():
            self.add(layer, rebuild=False)
        self._connect_row()

    @property  # type: ignore[misc]
    def layers(self) -> list[Layer]:
        """The layers, without the input."""
        return list(self._row)

    def add(self, layer: Any, rebuild: bool = True) -> None:
        """Append `layer`. Without `rebuild`, it is connected only at the next call or `add`."""
        if isinstance(layer, KerasTensor) and layer._node is not None:
            layer = layer._node.operation if not layer._node.input_tensors else layer
        if not isinstance(layer, Layer):
            raise ValueError(f"A Sequential holds layers, not {layer!r}; pass a layer instance.")
        if any(other.name == layer.name and other is not layer for other in self._row):
            raise ValueError(f"Several layers are named '{layer.name}'; give each its own name.")
        is_first = self._input_layer is None and not self._row
        if isinstance(layer, InputLayer):
            if not is_first:
                raise ValueError("An Input can only come first in a Sequential; move or remove it.")
            self._input_layer = layer
        else:
            self._row.append(layer)
            if is_first and (shape := _declared_shape(layer)) is not None:
                self._input_layer = InputLayer(batch_shape=shape, dtype=_input_dtype(layer))
        self._disconnect()
        if rebuild:
            try:
                self._connect_row()
            except Exception:  # a layer that does not fit leaves the model as it was
                self.pop()
                raise

    def pop(self, rebuild: bool = True) -> Layer:
        """Remove and return the last layer. With `rebuild`, the rest are connected at once."""
        if not self._row:
            raise ValueError("The model has no layers; there is nothing to pop.")
        layer = self._row.pop()
        del self._row_tensors[len(self._row) + 1 :]
        self._disconnect()
        if rebuild:
            self._connect_row()
        return layer

    def _disconnect(self) -> None:
        self._node_graph, self.built = None, False
        for name in ("inputs", "outputs", "output_names", "input_shape", "output_shape"):
            vars(self).pop(name, None)

    def _connect_row(self) -> None:
        """Call the layers that are not yet part of the graph, if the input is known."""
        if self._input_layer is None or not self._row:
            return
        self._row_tensors = self._row_tensors or [self._input_layer.output]
        with self._naming_scope():
            for layer in self._row[len(self._row_tensors) - 1 :]:
                self._row_tensors.append(layer(self._row_tensors[-1]))
        # As in Keras, a model that took its shape from its first batch must accept other lengths.
        self._set_graph(Network(self._row_tensors[0], self._row_tensors[-1], self.name, False))
        self._build_shapes = {"input_shape": self._input_layer.batch_shape}

    def build(self, input_shape: Shape = None) -> None:
        """Create the weights for inputs of `input_shape`, batch axis included."""
        if not self._row:
            raise ValueError(f"Sequential '{self.name}' has no layers; `add` some first.")
        if self._input_layer is None:
            if input_shape is None:
                raise ValueError("`build` needs `input_shape`, since the model has no Input.")
            if tree.is_nested(tree.map_shape_structure(lambda shape: None, input_shape)):
                return build_by_tracing(self, {"input_shape": input_shape})
            dtype = _input_dtype(self._row[0])
            self._input_layer = InputLayer(batch_shape=input_shape, dtype=dtype)
        elif input_shape is not None:
            self._check_shape(tuple(input_shape), self._input_layer.batch_shape)
        self._connect_row()

    def _check_shape(self, given: Shape, own: Shape) -> None:
        differ = [None not in pair and pair[0] != pair[1] for pair in zip(given[1:], own[1:])]
        problem = f"Sequential '{self.name}' has the input shape {own}, not {given}"
        if len(given) == len(own) and any(differ[-1:]):
            raise ValueError(f"{problem}; change its Input, or leave `build` out.")
        if len(given) != len(own) or any(differ):
            warn(f"{problem}, so `build` changes nothing; leave it out.")

    def _build_for(self, call: Call) -> None:
        x: Any = call.first
        if tree.is_nested(x):  # the layers are built as the data passes through them
            self._build_shapes = self._shapes_to_remember(call.shapes())
            self.built = True
            return
        shape = next(iter(call.shapes().values()))
        if not any(getattr(layer, "stateful", False) for layer in self._all_layers()):
            shape = (None, *shape[1:])
        given = self._input_layer
        if given is None and self._row:
            self._input_layer = InputLayer(
                batch_shape=shape, dtype=_input_dtype(self._row[0], x.dtype)
            )
        try:
            with context.using(layer=None, training=None):
                self.build(given.batch_shape if given else shape)
        except (jax.errors.JAXTypeError, jax.errors.JAXIndexError, NotImplementedError):
            # A layer needs real values or refuses to tell its shapes, so there can be no graph.
            # The row still runs on data.
            if not is_eager() or symbolic.any_symbolic((x,), {}):
                raise
            self._build_shapes, self.built = self._shapes_to_remember(call.shapes()), True
        finally:
            if self._node_graph is None:
                self._input_layer, self._row_tensors = given, []

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        """Pass `inputs` through the layers in order, in training mode if `training`.

        `mask` says which steps of a padded sequence are real.
        """
        if self._node_graph is not None:
            return self._call_graph(inputs, training, mask)
        x = inputs if mask is None else tree.map_structure(masks.with_mask, inputs, mask)
        for layer in self._row:
            x = layer(x)
        return x

    def _can_be_called(self) -> bool:
        return True

    def get_config(self) -> Config:
        layers = [self._input_layer, *self._row] if self._input_layer else self._row
        return serialization.serialize_keras_object({**self._base_config(), "layers": list(layers)})

    @classmethod
    def from_config(cls, config: Config, custom_objects: dict[str, Any] | None = None) -> Any:
        """Create a model from what `get_config` returned."""
        with serialization.session("reading"), registry.CustomObjectScope(custom_objects):
            with naming.scope_of(config):
                layers = serialization.deserialize(config["layers"], "keras.layers")
            model = cls(layers, name=config.get("name"))
            model.dtype_policy = serialization.deserialize(config.get("dtype"))
        model._trainable = config.get("trainable", True)  # the layers have flags of their own
        if not model.built and config.get("build_input_shape"):
            model.build(config["build_input_shape"])
        return model


def _declared_shape(layer: Layer) -> Shape:
    """The input shape that a first layer brings along: the legacy argument, or a model's own."""
    graph = getattr(layer, "_node_graph", None)
    if graph is not None and isinstance(graph.inputs, KerasTensor):
        return graph.inputs.shape
    return layer._given_batch_shape


def _input_dtype(first: Layer, seen: DType = None) -> str:
    """Ids and strings stay what they are. Other inputs become floats, as the layers expect."""
    while (
        getattr(first, "_node_graph", None) is None and isinstance(first, Sequential) and first._row
    ):
        first = first._row[0]
    if (graph := getattr(first, "_node_graph", None)) is not None:
        return graph.flat_inputs[0].dtype
    if seen is not None and not dtypes.is_float_dtype(seen):
        name = dtypes.standardize_dtype(seen)
        if name == "string" or first._runs_on_host or hasattr(first, "mask_zero"):
            return name
    return first.input_dtype if first._runs_on_host else first.variable_dtype
