"""Model: a layer that can be trained, saved and inspected."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from keras_lite import tree
from keras_lite.core import reclaim, registry, serialization, symbolic, traits
from keras_lite.core.arguments import no_more
from keras_lite.core.context import context
from keras_lite.core.logging import message
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Config, Shape
from keras_lite.core.variable import Variable
from keras_lite.data.batches import arrange
from keras_lite.layers.encoding.base import is_traced
from keras_lite.layers.layer import Layer
from keras_lite.layers.network import Network, network_between, producer, unwrapped
from keras_lite.models import graph_config, persistence, quantization, summary
from keras_lite.quantizers import QuantizationConfig, QuantizationReport
from keras_lite.quantizers.configs import config_for
from keras_lite.runtime import views
from keras_lite.saving import configs, files, keras2
from keras_lite.saving.files import FilePath
from keras_lite.training import host
from keras_lite.training.trainer import Trainer


def _names_a_graph(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    return bool(args) or "inputs" in kwargs or "outputs" in kwargs


@declares(Trait.ALL)
class Model(Trainer):
    """A network of layers that can be trained, evaluated and saved.

    `Model(inputs, outputs)` makes a functional model: the graph of the layer calls that lead from
    `inputs`, made by `Input`, to `outputs`. Each is a symbolic tensor, or a list or dict of them.
    You can also subclass `Model`, create layers in `__init__` and write `call`. For a plain chain
    of layers, `Sequential` is shorter.

    Then `compile` chooses the loss and the optimizer, `fit` trains, `evaluate` scores, `predict`
    computes outputs and `save` writes a file. A model is a `Layer` too: it takes `name`,
    `trainable` and `dtype`, and can be part of another model.

    >>> inputs = keras.Input((8,))
    >>> hidden = layers.Dense(8, "relu")(inputs)
    >>> model = keras.Model(inputs, layers.Dense(2)(inputs + hidden))
    >>> model.output_shape, model.count_params()
    ((None, 2), 90)
    """

    _is_functional = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        kind = Functional if cls is Model and _names_a_graph(args, kwargs) else cls
        return super().__new__(kind, *args, **kwargs)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if _names_a_graph(args, kwargs):
            self._init_graph(*args, **kwargs)
        else:
            reclaim.before_new_model()  # a graph's Input has done so, before its weights were made
            super().__init__(**kwargs)

    def _init_graph(
        self, inputs: Any = None, outputs: Any = None, name: str | None = None, **kwargs: Any
    ) -> None:
        # Each input is cast to the dtype of its Input instead.
        super().__init__(name=name, **{"autocast": False, **kwargs})
        graph = network_between(inputs, outputs, self.name)
        self._is_functional = True
        self._graph_layers = graph.layers
        with self._naming_scope():  # it is built now, so it gets its path
            self._set_graph(graph)

    def _set_graph(self, graph: Network) -> None:
        self._node_graph = graph
        self.inputs, self.outputs = list(graph.flat_inputs), list(graph.flat_outputs)
        self.output_names = [producer(tensor) for tensor in graph.flat_outputs]
        self.input_shape, self.output_shape = _shapes(graph.inputs), _shapes(graph.outputs)
        self.built = True

    # Calling

    @property
    def input(self) -> Any:
        """The symbolic input, or the nest of them."""
        return super().input if self._node_graph is None else self._node_graph.inputs

    @property
    def output(self) -> Any:
        """The symbolic output, or the nest of them."""
        return super().output if self._node_graph is None else self._node_graph.outputs

    @property
    def operations(self) -> list[Any]:
        """The layers and the ops of a functional model's graph, in the order in which they run."""
        if "operations" in vars(self):
            return vars(self)["operations"]
        if self._node_graph is None:
            raise AttributeError(f"Model '{self.name}' has no graph of operations; use `layers`.")
        return list(self._node_graph.operations)

    @operations.setter
    def operations(self, value: Any) -> None:
        vars(self)["operations"] = self._adopt(value)  # a subclass's own use of the name

    def call(self, *args: Any, **kwargs: Any) -> Any:
        """The computation. A subclass that is no graph of layers writes it."""
        if self._node_graph is None:
            return super().call(*args, **kwargs)
        return self._call_graph(*args, **kwargs)

    def _convert_arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run the host layers first, while text is still text and ids still have 64 bits."""
        split = host.split_of(self)
        if split and self._node_graph and len(args) == 1 and "mask" not in kwargs:
            x = args[0]
            if not isinstance(x, host.Prepared) and not any(map(is_traced, tree.flatten(x))):
                args = (split.prepare(arrange(x, "x", self._node_graph.named_inputs())),)
        return super()._convert_arguments(args, kwargs)

    def _call_graph(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        assert self._node_graph is not None
        if isinstance(inputs, host.Prepared) and (split := host.split_of(self)):
            return unwrapped(split.finish(inputs))
        return self._node_graph.call(inputs, mask)

    def _output_spec(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not self.built and host.has_host_layers(self):  # their shapes cannot be traced
            with self._naming_scope():
                self._bind_and_build(args, kwargs)
        if (graph := self._plain_graph()) is None or len(args) != 1 or "mask" in kwargs:
            return super()._output_spec(args, kwargs)
        return graph.output_spec(args[0])

    def _shapes_to_remember(self, found: dict[str, Shape]) -> dict[str, Shape]:
        return found if len(found) > 1 else super()._shapes_to_remember(found)

    # Inspecting

    @property
    def layers(self) -> list[Layer]:
        """The layers that the model holds directly."""
        return self._direct_layers()

    @layers.setter
    def layers(self, value: Any) -> None:
        raise AttributeError("`layers` is taken by Model; keep yours under another name.")

    def get_layer(self, name: str | None = None, index: int | None = None) -> Layer:
        """The layer called `name`, or the one at `index` in `layers`. Pass one of the two.

        Layers inside a nested model are not searched.

        >>> model = keras.Sequential([layers.Dense(8, name="hidden"), layers.Dense(1)])
        >>> model.get_layer("hidden").units, model.get_layer(index=-1).units
        (8, 1)
        """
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
        for layer in self._all_layers():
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

        Args:
            line_length: The table's width in characters. `None` fits it to its content.
            positions: The columns' right edges, as shares of `line_length` or in characters.
            print_fn: A function that gets the whole text, which is then not printed.
            expand_nested: Whether to list the layers inside nested models too.
            show_trainable: Whether to add a column that says which layers training changes.
            layer_range: Two regular expressions, which match the start of the names of the first
                and the last layer to show.

        >>> keras.Sequential([keras.Input((4,)), layers.Dense(3)], name="tiny").summary()
        Model: "tiny"
        ...
        Trainable params: 15 (60.00 B)
        Non-trainable params: 0 (0.00 B)
        """
        table = summary.Summary(self, expand_nested, show_trainable, layer_range)
        table.print(line_length, positions, print_fn)

    def _repr_html_(self) -> str:
        return summary.Summary(self).html()

    # Quantizing

    def quantize(
        self,
        mode: str | None = None,
        config: QuantizationConfig | None = None,
        filters: Any = None,
        verbose: bool = True,
        **kwargs: Any,
    ) -> QuantizationReport:
        """Quantize each layer inside that has the mode. If that fails, nothing changes.

        Args:
            mode: "int8", "int4", "float8" or "ternary".
            config: A `QuantizationConfig`, in place of `mode`. GPTQ and AWQ need one.
            filters: The layers to take: a regular expression to search their names for, a list of
                them, or a function of the layer.
            verbose: Whether to print the report that is returned.
            **kwargs: `type_check=False` takes subclasses of the built-in layers too.
        """
        type_check = kwargs.pop("type_check", True)
        no_more("quantize", kwargs)
        return quantization.quantize(self, config_for(mode, config), filters, verbose, type_check)

    def get_quantization_layer_structure(self, mode: str | None = None) -> dict[str, Any] | None:
        """Override it to give GPTQ and AWQ the "pre_block_layers" and the "sequential_blocks".

        An override returns a dict with those two keys, for the quantization `mode`.
        """
        return None

    def _post_quantize(self, mode: str, **kwargs: Any) -> None:
        """The last step of `quantize`. keras-hub's models add to it."""
        self.make_train_function(force=True)

    def quantization_summary(self, verbose: bool = True) -> str:
        """The policy and size of each quantized layer, as text that `verbose` also prints."""
        text = quantization.summary(self)
        if verbose:
            message(text)
        return text

    # Saving

    def save(
        self,
        filepath: FilePath,
        overwrite: bool = True,
        zipped: bool | None = None,
        **kwargs: Any,
    ) -> None:
        """Save the architecture, the weights and the training state, for `load_model` to read.

        `filepath` ends in `.keras`, or is a folder's name with `zipped=False`. Without `overwrite`,
        you are asked before a file is replaced. `saving.save_model` has the other formats and
        options.

        >>> keras.Sequential([keras.Input((4,)), layers.Dense(3)]).save("tiny.keras")
        >>> keras.models.load_model("tiny.keras").output_shape
        (None, 3)
        """
        files.save_model(self, filepath, overwrite, zipped, **kwargs)

    def save_weights(
        self, filepath: FilePath, overwrite: bool = True, max_shard_size: float | None = None
    ) -> None:
        """Save the weights and the optimizer's state, without the architecture.

        `filepath` ends in `.weights.h5`. Without `overwrite`, you are asked before a file is
        replaced. With `max_shard_size`, in GB, the weights go to several files; see
        `saving.save_weights`.
        """
        files.save_weights(self, filepath, overwrite, max_shard_size)

    def load_weights(self, filepath: FilePath, skip_mismatch: bool = False, **kwargs: Any) -> None:
        """Load the weights in `filepath`, a saved file of any format, into this built model.

        If any does not fit, nothing changes, unless `skip_mismatch` asks for those that do.
        `saving.load_weights` has the other options.

        >>> def make():
        ...     return keras.Sequential([keras.Input((4,)), layers.Dense(3)])
        >>> first, second = make(), make()
        >>> first.save_weights("first.weights.h5")
        >>> second.load_weights("first.weights.h5")
        >>> np.array_equal(first.get_weights()[0], second.get_weights()[0])
        True
        """
        files.load_weights(self, filepath, skip_mismatch, **kwargs)

    def to_json(self, **kwargs: Any) -> str:
        """The architecture as JSON text, for `model_from_json`. `kwargs` go to `json.dumps`."""
        with serialization.session("writing", fresh=True):
            return configs.to_text(serialization.serialize_keras_object(self), self.name, **kwargs)

    def export(
        self,
        filepath: FilePath,
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        input_signature: Any = None,
        **kwargs: Any,
    ) -> None:
        """Write the forward pass with its weights, to run without this library at any batch size.

        Args:
            filepath: The file to write.
            format: `"onnx"` or `"stablehlo"`, each of which needs the extra of that name. The
                default is Keras's and is refused, so name one.
            verbose: `False` leaves out the message that says what was written.
            input_signature: A list with an `InputSpec`, a `KerasTensor` or an array (or a nest of
                them) for each argument of the model. It defaults to the model's inputs.
            **kwargs: `opset_version` for ONNX, or `platforms` for StableHLO.
        """
        from keras_lite.export.formats import export

        with views.snapshot(self.variables):
            export(self, filepath, format, verbose, input_signature, **kwargs)

    def get_state_tree(self, value_format: str = "backend_tensor") -> dict[str, Any]:
        """The values of all variables, in four groups of dicts nested by their paths.

        The groups are "trainable_variables", "non_trainable_variables", "optimizer_variables" and
        "metrics_variables". `value_format` is "backend_tensor" for JAX arrays, or "numpy_array".
        """
        return persistence.state_tree(self, value_format)

    def set_state_tree(self, state_tree: dict[str, Any]) -> None:
        """Assign `state_tree`, which is all or part of what `get_state_tree` gave.

        If a value does not fit, nothing changes.
        """
        persistence.assign_state_tree(self, state_tree)

    def _state_groups(self) -> dict[str, list[Variable]]:
        return {
            "trainable_variables": self.trainable_variables,
            "non_trainable_variables": self.non_trainable_variables,
            "optimizer_variables": self.optimizer.variables if self.optimizer else [],
            "metrics_variables": self.metrics_variables,
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return persistence.reduced(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return persistence.copied(self)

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
            nodes = (node for entry in config["layers"] for node in entry.get("inbound_nodes", ()))
            if any(isinstance(node, list) for node in nodes):
                config = keras2.upgrade({"class_name": "Functional", "config": config})["config"]
            with context.using(path=""):  # a graph's layers are built before anything holds it
                inputs, outputs = graph_config.from_config(config)
            own = {k: v for k, v in config.items() if k not in _GRAPH_KEYS}
            model = cls(inputs=inputs, outputs=outputs, **serialization.deserialize(own))
        model._trainable = config.get("trainable", True)  # the layers have flags of their own
        return model

    def get_build_config(self) -> Config | None:
        return {"input_shape": None} if self._is_functional else super().get_build_config()


def _shapes(structure: Any) -> Any:
    flat = tree.flatten(structure)
    return flat[0].shape if len(flat) == 1 else tree.map_structure(lambda x: x.shape, structure)


_GRAPH_KEYS = ("layers", "input_layers", "output_layers", "trainable")


@declares(Trait.ALL)
class Functional(Model):
    """What `Model(inputs, outputs)` returns."""

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        return self._call_graph(inputs, training, mask)
