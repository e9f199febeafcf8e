"""Model: a layer that can be trained, saved and inspected."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from keras_lite.core import registry, serialization, symbolic, traits
from keras_lite.core.context import context
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Config, Shape
from keras_lite.layers.layer import Layer
from keras_lite.models import graph_config, summary
from keras_lite.models.graph_model import GraphModel, graph_from_inputs, layers_of
from keras_lite.models.persistence import Persistence


def _names_a_graph(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    return bool(args) or "inputs" in kwargs or "outputs" in kwargs


@declares(Trait.ALL)
class Model(Persistence, GraphModel):
    """`Model(inputs, outputs)` is the graph between two tensors. Or subclass it with a `call`."""

    _is_functional = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        kind = Functional if cls is Model and _names_a_graph(args, kwargs) else cls
        return super().__new__(kind, *args, **kwargs)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if _names_a_graph(args, kwargs):
            self._init_graph(*args, **kwargs)
        else:
            super().__init__(**kwargs)

    def _init_graph(
        self, inputs: Any = None, outputs: Any = None, name: str | None = None, **kwargs: Any
    ) -> None:
        graph = graph_from_inputs(inputs, outputs)
        # Each input is cast to the dtype of its Input instead.
        super().__init__(name=name, **{"autocast": False, **kwargs})
        self._is_functional = True
        self._graph_layers = layers_of(graph)
        self._set_graph(graph)

    def _follows_edits(self) -> bool:
        return False

    def _shapes_to_remember(self, found: dict[str, Shape]) -> dict[str, Shape]:
        return found if len(found) > 1 else super()._shapes_to_remember(found)

    @property
    def layers(self) -> list[Layer]:
        """The layers that the model holds directly."""
        return self._direct_layers()

    @layers.setter
    def layers(self, value: Any) -> None:
        raise AttributeError("`layers` is taken by Model; keep yours under another name.")

    def get_layer(self, name: str | None = None, index: int | None = None) -> Layer:
        """The layer with this name, or at this place in `layers`."""
        layers = self.layers
        if (name is None) == (index is None):
            raise ValueError("`get_layer` needs either `name` or `index`; pass exactly one.")
        if index is not None:
            if not -len(layers) <= index < len(layers):
                raise ValueError(f"There is no layer {index}; use an index below {len(layers)}.")
            return layers[index]
        names = [layer.name for layer in layers]
        if name not in names:
            raise ValueError(f"No layer is named '{name}'; use one of {names}.")
        return layers[names.index(name)]

    def reset_states(self) -> None:
        """Clear what stateful recurrent layers carry from one batch to the next."""
        for layer in self._flatten_layers():
            if getattr(layer, "stateful", False) and hasattr(layer, "reset_state"):
                layer.reset_state()

    def summary(
        self,
        line_length: int | None = None,
        positions: list[float] | None = None,
        print_fn: Callable[[str], Any] | None = None,
        expand_nested: bool = False,
        show_trainable: bool = False,
        layer_range: list[str] | None = None,
    ) -> None:
        """Print a table of the layers, their output shapes and their numbers of weights.

        `positions` are the columns' right edges, as shares of `line_length`. `layer_range` is two
        patterns, for the names of the first and the last layer to show.
        """
        table = summary.Summary(self, expand_nested, show_trainable, layer_range)
        table.print(line_length, positions, print_fn)

    def _repr_html_(self) -> str:
        return summary.Summary(self).html()

    def _is_saved_as_graph(self) -> bool:
        """False for a subclass whose constructor builds the graph from arguments of its own."""
        return self._is_functional and (
            traits.has(self, Trait.DERIVED_CONFIG) or symbolic.any_symbolic(self._constructor_call)
        )

    def get_config(self) -> Config:
        if not self._is_saved_as_graph():
            return super().get_config()
        assert self._node_graph is not None
        with serialization.session("writing"):
            graph = graph_config.to_config(self._node_graph)
        return {"name": self.name, "trainable": self.trainable, **graph}

    @classmethod
    def from_config(cls, config: Config, custom_objects: dict[str, Any] | None = None) -> Any:
        """Create a model from what `get_config` returned."""
        with serialization.session("reading"), registry.CustomObjectScope(custom_objects):
            if "input_layers" not in config:
                return super().from_config(config)
            with context.using(path=""):  # a graph's layers are built before anything holds it
                inputs, outputs = graph_config.from_config(config)
            own = {k: v for k, v in config.items() if k not in _GRAPH_KEYS}
            model = cls(inputs=inputs, outputs=outputs, **serialization.deserialize(own))
        model._trainable = config.get("trainable", True)  # the layers have flags of their own
        return model

    def get_build_config(self) -> Config | None:
        return {"input_shape": None} if self._is_functional else super().get_build_config()


_GRAPH_KEYS = ("layers", "input_layers", "output_layers", "trainable")


@declares(Trait.ALL)
class Functional(Model):
    """What `Model(inputs, outputs)` returns."""

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        return self._call_graph(inputs, training, mask)
