"""Rewrites the configs of Keras 2, and of legacy `.h5` files, as those of Keras 3."""

from __future__ import annotations

from typing import Any

from keras_lite.core import registry
from keras_lite.core.logging import warn
from keras_lite.core.serialization import envelopes, is_envelope
from keras_lite.core.types import Config
from keras_lite.saving import keras2_layers, keras2_ops, keras2_training

_ATTENTION = ("AdditiveAttention", "Attention")


def is_keras1(config: Config) -> bool:
    """For a config that names no release: these settings were renamed in Keras 2.0."""
    return any(
        {"nb_filter", "inner_activation"} & x["config"].keys()
        or (x["class_name"] == "Dense" and "output_dim" in x["config"])
        for x in envelopes(config)
    )


def is_keras2(config: Config) -> bool:
    """For a config that names no release: only Keras 2 wrote `batch_input_shape`."""
    return any("batch_input_shape" in x["config"] for x in envelopes(config))


def plain_name(name: str) -> str:
    """A layer's name without the slashes that Keras 2 allowed."""
    return name.replace("/", "_")


def upgrade(value: Any) -> Any:
    """A config of Keras 2, or any part of one, as Keras 3 would have written it."""
    if isinstance(value, list):
        return [upgrade(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("class_name") in ("__tuple__", "TensorShape") and "items" in value:
        return None if value["items"] is None else tuple(upgrade(value["items"]))
    if value.get("class_name") == "__ellipsis__":
        return {"class_name": "__ellipsis__", "config": {}}
    value = {key: upgrade(item) for key, item in value.items()}
    if not is_envelope(value):
        return value
    if value["class_name"] == "Sequential" and isinstance(value["config"], list):
        value["config"] = {"layers": value["config"]}
    if value["class_name"] == "Policy":
        return value["config"]["name"]
    if isinstance(value["config"], dict):
        if isinstance(value["config"].get("name"), str):
            value["config"]["name"] = plain_name(value["config"]["name"])
        keras2_layers.upgrade(value)
        if "input_layers" in value["config"]:
            _upgrade_graph(value["config"])
        elif value["class_name"] == "Sequential":
            value["config"]["layers"] = [y for x in value["config"]["layers"] for y in _in_row(x)]
    if value.get("compile_config"):
        value["compile_config"] = keras2_training.upgrade_compile(value["compile_config"])
    if value.get("registered_name") in ("Functional", value["class_name"]):
        del value["registered_name"]
    if value["class_name"] == "MultiHeadAttention":  # the shape of only one of its inputs
        value.pop("build_config", None)
    return value


def keep_corners(config: Config) -> None:
    """Keras's own releases, unlike TensorFlow's, enlarged images as TensorFlow 1 did."""
    for x in envelopes(config):
        if x["class_name"] == "UpSampling2D" and x["config"].get("interpolation") == "bilinear":
            keras2_layers.retire(x, "CornerUpSampling2D")


def _upgrade_graph(graph: Config) -> None:
    graph["layers"] = [entry for entry in graph["layers"] if not _is_addition(entry)]
    entries = {plain_name(entry["name"]): entry for entry in graph["layers"]}
    first_calls: dict[str, int] = {}
    sizes: set[str] = set()

    def is_reference(x: Any) -> bool:
        is_triple = isinstance(x, (list, tuple)) and len(x) in (3, 4) and isinstance(x[0], str)
        is_known = is_triple and (x[0] == "_CONSTANT_VALUE" or plain_name(x[0]) in entries)
        return is_known and type(x[1]) is int

    def convert(x: Any, kwargs: Config, shift: bool = False) -> Any:
        if is_reference(x):
            kwargs.update(x[3] if len(x) == 4 else {})
            if x[0] == "_CONSTANT_VALUE":
                return x[2]
            name = plain_name(x[0])
            first_calls[name] = min(first_calls.get(name, x[1]), x[1])
            if shift:
                return [name, x[1] + ("input_layers" in entries[name]["config"]), x[2]]
            return _tensor(name, *x[1:3])
        if isinstance(x, dict):
            return {key: convert(item, kwargs, shift) for key, item in x.items()}
        return [convert(item, kwargs, shift) for item in x] if isinstance(x, (list, tuple)) else x

    for name, entry in entries.items():
        entry["name"], nodes = name, []
        entry["config"].setdefault("name", name)  # a Sequential had none up to 2.2
        for node in entry["inbound_nodes"]:
            kwargs: Config = {}
            first = convert(node, kwargs)
            is_op = entry["class_name"] in keras2_ops.LAYERS
            if isinstance(first, list) and len(first) == 1 and not is_op:
                first = first[0]
            nodes.append({"args": [first], "kwargs": convert(kwargs, {})})
        entry["inbound_nodes"] = nodes
        if entry["class_name"] in keras2_ops.LAYERS:
            keras2_ops.upgrade(entry, sizes)
        elif is_recurrent(entry):
            _split_states(entry)
        elif entry["class_name"] in _ATTENTION and entry["config"].pop("causal", False):
            for node in nodes:
                node["kwargs"]["use_causal_mask"] = True
    for key in ("input_layers", "output_layers"):
        graph[key] = convert(graph[key], {}, shift=True)
    # Most releases, but not all, began to count the calls of a nested model at 1.
    for name, number in first_calls.items():
        entries[name]["first_call"] = number if "layers" in entries[name]["config"] else 0
    for entry in entries.values():
        if swaps := _swaps(entry):
            _insert_swaps(graph, entry, *swaps)


def _tensor(*history: Any) -> Config:
    return {"class_name": "__keras_tensor__", "config": {"keras_history": list(history)}}


def _is_addition(entry: Config) -> bool:
    """Whether `Model.add_loss` or `add_metric` put it into the graph. No output depends on it."""
    if entry["class_name"] == "AddLoss":
        warn(
            f"The loss '{entry['name']}', from `Model.add_loss`, is left out; to train with it, "
            "call `add_loss` inside a layer."
        )
    return entry["class_name"] in ("AddLoss", "AddMetric")


def _swaps(layer: Config) -> list[Config]:
    """If `layer` was `time_major`, it no longer is; these go before it and after its sequences."""
    if not is_recurrent(layer) or registry.get_registered_object(layer["class_name"]):
        return []
    halves = [x["config"] for x in envelopes(layer) if x["config"].pop("time_major", False)]
    if not halves:
        return []
    layer.pop("build_config", None)
    ends = ("input", "output")[: 1 + halves[0]["return_sequences"]]
    swaps = [{"config": {"name": f"{layer['config']['name']}_{end}_swap"}} for end in ends]
    for swap in swaps:
        keras2_layers.retire(swap, "SwapBatchAndTime")
    # In a Sequential, the layer may have stood for the input too.
    if shape := layer["config"].pop("batch_input_shape", None):
        swaps[0]["config"]["batch_input_shape"] = shape
    return swaps


def _in_row(layer: Config) -> list[Config]:
    swaps = _swaps(layer)
    return [*swaps[:1], layer, *swaps[1:]]


def _insert_swaps(graph: Config, entry: Config, before: Config, after: Any = None) -> None:
    def call(swap: Config, tensor: Config) -> list[Any]:
        swap["name"] = swap["config"]["name"]
        swap.setdefault("inbound_nodes", []).append({"args": [tensor], "kwargs": {}})
        return [swap["name"], len(swap["inbound_nodes"]) - 1, 0]

    def redirect(nest: Any) -> None:
        if isinstance(nest, list) and nest[:1] == [entry["name"]] and len(nest) == 3:
            nest[:] = call(after, _tensor(*nest)) if nest[2] < count else nest
        elif isinstance(nest, dict | list | tuple):
            for item in nest.values() if isinstance(nest, dict) else nest:
                redirect(item)

    count = 1 if entry["config"].get("merge_mode", True) else 2
    if after is not None:
        redirect([graph["output_layers"], [x["inbound_nodes"] for x in graph["layers"]]])
    for node in entry["inbound_nodes"]:
        node["args"][0] = _tensor(*call(before, node["args"][0]))
    graph["layers"] += [swap for swap in (before, after) if swap and "name" in swap]


def is_recurrent(envelope: Config) -> bool:
    """Whether it describes a recurrent layer, built in or not."""
    return "go_backwards" in envelope["config"] or envelope["class_name"] == "Bidirectional"


def _split_states(entry: Config) -> None:
    """A recurrent layer got its initial states in a list with its input, and kept the mask."""
    for node in entry["inbound_nodes"]:
        if isinstance(inputs := node["args"][0], list):
            node["args"], node["kwargs"]["initial_state"] = inputs[:1], inputs[1:]
            entry.pop("build_config", None)  # it lists the states' shapes too
        entry["takes_mask"] = entry.get("takes_mask") or "initial_state" in node["kwargs"]
