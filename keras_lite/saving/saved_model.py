"""Keras 2's SavedModel folders, and its checkpoints of weights.

The model is rebuilt from the config in the folder's Keras metadata. TensorFlow's graph is never
run: it is only searched for the constants that hold vocabularies.
"""

from __future__ import annotations

import functools
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from keras_lite.core.context import context
from keras_lite.core.protobuf import Message
from keras_lite.core.serialization import envelopes, is_envelope
from keras_lite.core.types import Config
from keras_lite.hostdata.textfiles import read_text
from keras_lite.layers import Discretization
from keras_lite.layers.layer import Layer
from keras_lite.saving import configs, keras2, limits, tf_objects
from keras_lite.saving.bundle import DTYPES, Bundle, Node, shape_of
from keras_lite.saving.weights import Loading

_GRAPH, _METADATA = "saved_model.pb", "keras_metadata.pb"
_LOOKUPS = ("IntegerLookup", "StringLookup", "TextVectorization")


def checkpoint_prefix(path: Path) -> Path | None:
    """Where the files of the checkpoint start that `path` names or, as a SavedModel, holds."""
    if (path / _GRAPH).is_file() or (path / _METADATA).is_file():
        return path / "variables" / "variables"
    if path.suffix == ".index" and path.is_file():
        return path.with_suffix("")
    return path if not path.exists() and Path(f"{path}.index").is_file() else None


class SavedModel:
    """An open SavedModel in `folder`, or only the checkpoint at `prefix`. `stack` closes it."""

    def __init__(self, folder: Path, prefix: Path, label: str, stack: ExitStack) -> None:
        self.folder, self.label = folder, label
        self._nodes = Bundle(prefix, label, stack).nodes()

    def load_weights(self, model: Layer, loading: Loading) -> None:
        """Put the weights and the optimizer's state into `model`."""
        root = self._nodes[0]
        if "save_counter" in root.children and not hasattr(model, "model"):
            root = root.children.get("model", root)  # as in `tf.train.Checkpoint(model=model)`
        tf_objects.restore(model, root, {}, loading)

    def load_model(self, custom_objects: dict[str, Any] | None, **options: Any) -> Layer:
        """The whole model. `options` go to the reading session."""
        metadata = self._metadata()
        if "class_name" not in (own := metadata.get(root := self._nodes[0], {})):
            raise limits.Refused(
                f"'{self.label}' has no Keras metadata, so it holds no model, at most its weights; "
                "build the model in code and call `load_weights`."
            )
        with context.using(defer_initializers=True), configs.interpreting(self.label):
            names = {node: keras2.plain_name(x.get("name", "")) for node, x in metadata.items()}
            config = self._config(own)
            self._add_state(config, root, names)
            saved = configs.Saved(
                config, self.label, own.get("keras_version", "2.0"), {}, custom_objects
            )
            model = saved.rebuild(**options)
            with saved.layers_as_saved(model):
                tf_objects.restore(model, root, names, Loading(self.label, is_new=True))
        return model

    def _config(self, metadata: Config) -> Config:
        config = {"class_name": metadata["class_name"], "config": metadata.get("config") or {}}
        parts = [x["config"] for x in envelopes(config)]
        lacks = [part.pop("layer was saved without config", False) for part in parts]
        is_graph = config["class_name"] in ("Functional", "Model", "Sequential")
        if is_graph and (any(lacks) or not config["config"]):
            raise limits.Refused(
                f"'{self.label}' holds no config, since a layer lacked `get_config`; build the "
                "model in code and call `load_weights`."
            )
        if shape := metadata.get("build_input_shape") or (not is_graph and self._served_shape()):
            config["build_config"] = {"input_shape": shape}
        if training := metadata.get("training_config"):
            config["compile_config"] = {**training, "optimizer": training.get("optimizer_config")}
        return config

    # The numbers below are those of fields in TensorFlow's and Keras's `.proto` files.

    @functools.cached_property
    def _graph(self) -> Message:
        """The MetaGraphDef."""
        return Message((self.folder / _GRAPH).read_bytes()).child(2)

    @functools.cached_property
    def _objects(self) -> list[Message]:
        """Those of the checkpoint, and then others such as constants."""
        return self._graph.child(7).children(1)

    def _served_shape(self) -> list[int | None] | None:
        """The shape of the input of the default signature, if that has just one."""
        with limits.parsing(self.label):
            signatures = {x.text(1): x.child(2) for x in self._graph.children(5)}
            inputs = signatures.get("serving_default", Message(b"")).children(1)
            shapes = [shape_of(x.child(2).child(3)) for x in inputs]
        return [None if n < 0 else n for n in shapes[0]] if len(shapes) == 1 else None

    def _metadata(self) -> dict[Node, Config]:
        """What Keras says about each object. Up to TensorFlow 2.4 that lay inside the graph."""
        with limits.parsing(self.label):
            if (file := self.folder / _METADATA).is_file():
                limits.check_config_size(self.label, file.stat().st_size)
                entries = Message(file.read_bytes()).children(1)
                texts = {self._nodes[x.integer(2)]: x.text(5) for x in entries}
            elif self.folder.is_dir():
                texts = {node: x.child(4).text(3) for node, x in zip(self._nodes, self._objects)}
            else:
                texts = {}
        return {node: limits.parse_json(text, self.label) for node, text in texts.items() if text}

    def _add_state(self, envelope: Config, node: Node, names: dict[Node, str]) -> None:
        """Put what `adapt` learned into the configs of the layers that keep it there."""
        settings = envelope["config"]
        if envelope["class_name"] in _LOOKUPS and not isinstance(settings.get("vocabulary"), list):
            with limits.parsing(self.label):
                self._add_vocabulary(settings, node)
        if envelope["class_name"] == "Discretization" and (summary := _first(node, "summary")):
            layer = Discretization(num_bins=settings["num_bins"])
            layer.load_own_variables({"0": summary.tensors["VARIABLE_VALUE"].read()})
            settings["bin_boundaries"] = layer.bin_boundaries
        layers = {names.get(x): x for key, x in node.children.items() if key.startswith("layer")}
        for inner in filter(is_envelope, settings.get("layers", ())):
            if child := layers.get(keras2.plain_name(inner["config"].get("name", ""))):
                self._add_state(inner, child, names)

    def _add_vocabulary(self, settings: Config, layer: Node) -> None:
        if isinstance(path := settings.get("vocabulary"), str):
            # The config only chooses among the files that the folder has.
            assets = {file.name: file for file in (self.folder / "assets").iterdir()}
            lines = read_text(assets[path.replace("\\", "/").rpartition("/")[2]]).splitlines()
            is_text = isinstance(settings.get("oov_token", ""), str)
            settings["vocabulary"] = lines if is_text else list(map(int, lines))
            return
        lookup = _first(layer, "_lookup_layer", "_index_lookup_layer") or layer
        if (table := _first(lookup, "lookup_table", "_table")) is None:
            return
        tokens, ids = self._table(table)[:: -1 if settings.get("invert") else 1]
        encoding = settings.get("encoding") or "utf-8"
        tokens = [x.decode(encoding) if isinstance(x, bytes) else x for x in tokens]
        unknown = settings.get("oov_token", settings.get("oov_value", "[UNK]"))
        mask = settings.get("mask_token", settings.get("mask_value", ""))
        pairs = sorted(pair for pair in zip(ids, tokens) if pair[1] not in (mask, unknown))
        settings["vocabulary"] = [token for _, token in pairs] or None
        older = _first(_first(layer, "_vectorize_layer") or layer, "state_variables") or layer
        weights = _first(lookup, "idf_weights") or _first(older, "idf")
        if pairs and weights and weights.value:
            settings["vocabulary"][:0] = [unknown] * min(pairs[0][0], weights.value.shape[0])
            settings["idf_weights"] = weights.value.read()[: len(settings["vocabulary"])].tolist()

    def _table(self, table: Node) -> list[list[Any]]:
        """The keys and the values: tensors, or constants that the table's initializer captured."""
        if "table-keys" in table.tensors:
            return [table.tensors[f"table-{part}"].read().tolist() for part in ("keys", "values")]
        if "_initialize" not in table.children:
            return [[], []]
        name = self._objects[self._nodes.index(table.children["_initialize"])].child(6).text(1)
        functions = {x.text(1): x.child(2) for x in self._graph.child(7).children(2)}
        captured = [self._objects[i] for i in functions[name].integers(2)]
        return [self._constants[x.child(9).text(1)]() for x in captured if 9 in x] or [[], []]

    @functools.cached_property
    def _constants(self) -> dict[str, Any]:
        return {
            node.text(1): functools.partial(_values, attribute.child(2).child(8))
            for node in self._graph.child(2).children(1)
            for attribute in node.children(5)
            if attribute.text(1) == "value"
        }


def _first(node: Node, *names: str) -> Node | None:
    return next((node.children[name] for name in names if name in node.children), None)


def _values(tensor: Message) -> list[Any]:
    """The strings or integers in a TensorProto of one axis."""
    if 4 in tensor:
        return np.frombuffer(tensor.blob(4), DTYPES[tensor.integer(1)]).tolist()
    listed = [*map(bytes, tensor.blobs(8)), *tensor.integers(7), *tensor.integers(10)]
    # A lone default value is not written.
    return listed or [b"" if tensor.integer(1) == 7 else 0][: shape_of(tensor.child(2))[0]]
