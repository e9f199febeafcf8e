"""Rewrites the configs of Keras 2, and of legacy `.h5` files, as those of Keras 3."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp

from keras_lite.core import registry
from keras_lite.core.serialization import is_envelope
from keras_lite.core.types import Config, Tensor
from keras_lite.saving import keras2_ops

_KERNEL = ("kernel_initializer", "kernel_regularizer", "kernel_constraint")
_RECURRENT = ("RNN", "LSTM", "GRU", "Bidirectional")
# Settings that are gone and never changed a result, by a part of the class's name.
_IDLE = {
    "BatchNormalization": ("fused",),
    "DepthwiseConv": ("groups", *_KERNEL),
    "DTranspose": ("groups",),
    "Embedding": ("input_length",),
    "MultiHeadAttention": ("query_shape", "key_shape", "value_shape", "softmax_robust_masking"),
    "SeparableConv": ("groups", *_KERNEL),
    "SpatialDropout": ("noise_shape",),
    **dict.fromkeys(_RECURRENT, ("implementation", "enable_caching_device")),
}
# Settings that are gone and can only be loaded if they were off.
_OFF = {
    "Attention": ("causal",),
    "BatchNormalization": ("virtual_batch_size", "adjustment"),
    "Embedding": ("sparse",),
    **dict.fromkeys(_RECURRENT, ("time_major",)),
}
# Class -> its successor, renamed settings, and the settings that were implied.
_RENAMED: dict[str, tuple[str, Config, Config]] = {
    "CuDNNGRU": ("GRU", {}, {"reset_after": True}),
    "CuDNNLSTM": ("LSTM", {}, {}),
    "GRU": ("GRU", {}, {"reset_after": False}),
    "LeakyReLU": ("LeakyReLU", {"alpha": "negative_slope"}, {}),
    "Model": ("Functional", {}, {}),
    "SyncBatchNormalization": ("BatchNormalization", {}, {}),
    "ThresholdedReLU": ("ReLU", {"theta": "threshold"}, {}),
}


def keras2_hard_sigmoid(x: Tensor) -> Tensor:
    """Keras 2's `hard_sigmoid`, long the default gate of its RNNs. Keras 3's has another slope."""
    return jnp.clip(0.2 * x + 0.5, 0, 1)


registry.publish(__name__, "keras_lite", ["keras2_hard_sigmoid"])


def is_keras2(config: Config) -> bool:
    """For a config that names no release: only Keras 2 wrote `batch_input_shape`."""
    return any("batch_input_shape" in x["config"] for x in envelopes(config))


def envelopes(config: Any) -> Iterator[Config]:
    """The descriptions of objects in `config`, in the order in which they are read."""
    pending = [config]
    while pending:
        if is_envelope(item := pending.pop()) and isinstance(item["config"], dict):
            yield item
        items = item.values() if isinstance(item, dict) else item
        pending += reversed([x for x in items if isinstance(x, (dict, list, tuple))])


def plain_name(name: str) -> str:
    """A layer's name without the slashes that Keras 2 allowed."""
    return name.replace("/", "_")


def upgrade(value: Any) -> Any:
    """A config of Keras 2, or any part of one, as Keras 3 would have written it."""
    if isinstance(value, list):
        return [upgrade(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("class_name") == "__tuple__" and "items" in value:
        return tuple(upgrade(value["items"]))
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
        value["class_name"] = _upgrade_settings(value["class_name"], value["config"])
        if "input_layers" in value["config"]:
            _upgrade_graph(value["config"])
    if value.get("compile_config"):
        value["compile_config"] = upgrade_compile(value["compile_config"])
    if value.get("registered_name") in ("Functional", value["class_name"]):
        del value["registered_name"]
    if value["class_name"] == "MultiHeadAttention":  # the shape of only one of its inputs
        value.pop("build_config", None)
    return value


def _upgrade_settings(kind: str, settings: Config) -> str:
    """Change `settings` in place, and return the class's name."""
    if isinstance(settings.get("name"), str):
        settings["name"] = plain_name(settings["name"])
    if registry.builtin(_RENAMED.get(kind, [kind])[0], "keras.layers") is None and kind != "Model":
        return kind  # the user's own class, or no layer
    kind, renamed, implied = _RENAMED.get(kind, (kind, {}, {}))
    settings.update({new: settings.pop(old) for old, new in renamed.items() if old in settings})
    settings.update({**implied, **settings})
    for name in (name for part, names in _IDLE.items() if part in kind for name in names):
        settings.pop(name, None)
    for name in (name for part, names in _OFF.items() if part in kind for name in names):
        if settings.pop(name, None):
            raise ValueError(
                f"Layer '{settings.get('name')}' uses `{name}`, which Keras 3 no longer has; "
                "build the model without it and use `load_weights`."
            )
    for name, value in settings.items():
        if name.endswith("_initializer") and is_envelope(value):
            value["config"].pop("dtype", None)
        elif name.endswith("activation") and value == "hard_sigmoid":
            function = keras2_hard_sigmoid.__name__
            settings[name] = {"module": "keras_lite", "class_name": "function", "config": function}
    if kind == "BatchNormalization" and isinstance(settings.get("axis"), list):
        settings["axis"] = settings["axis"][0] if len(settings["axis"]) == 1 else settings["axis"]
    if kind == "Lambda":
        _upgrade_lambda(settings)
    return kind


def _upgrade_lambda(settings: Config) -> None:
    for name in ("function", "output_shape", "mask"):
        settings.pop("module" if name == "function" else f"{name}_module", None)
        match settings.pop(f"{name}_type", None):
            case "lambda":
                settings[name] = {"class_name": "__lambda__", "config": {"value": settings[name]}}
            case "function":
                settings[name] = {"class_name": "function", "config": settings[name]}


def _upgrade_graph(graph: Config) -> None:
    entries = {plain_name(entry["name"]): entry for entry in graph["layers"]}
    first_calls: dict[str, int] = {}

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
            return {"class_name": "__keras_tensor__", "config": {"keras_history": [name, *x[1:3]]}}
        if isinstance(x, dict):
            return {key: convert(item, kwargs, shift) for key, item in x.items()}
        return [convert(item, kwargs, shift) for item in x] if isinstance(x, (list, tuple)) else x

    for name, entry in entries.items():
        entry["name"], nodes = name, []
        for node in entry["inbound_nodes"]:
            kwargs: Config = {}
            first = convert(node, kwargs)
            is_op = entry["class_name"] in keras2_ops.LAYERS
            if isinstance(first, list) and len(first) == 1 and not is_op:
                first = first[0]
            nodes.append({"args": [first], "kwargs": convert(kwargs, {})})
        entry["inbound_nodes"] = nodes
        if entry["class_name"] in keras2_ops.LAYERS:
            keras2_ops.upgrade(entry)
        elif is_recurrent(entry):
            _split_states(entry)
    for key in ("input_layers", "output_layers"):
        graph[key] = convert(graph[key], {}, shift=True)
    # Most releases, but not all, began to count the calls of a nested model at 1.
    for name, number in first_calls.items():
        entries[name]["first_call"] = number if "layers" in entries[name]["config"] else 0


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


def is_old_optimizer(envelope: Config) -> bool:
    """Whether it is from before Keras 2.11, which kept all slots of one kind together."""
    return "jit_compile" not in envelope["config"]


def upgrade_compile(config: Config) -> Config:
    """The arguments of Keras 2's `compile` as those of Keras 3's."""
    kept = ("optimizer", "loss", "loss_weights", "metrics", "weighted_metrics")
    config = {name: config[name] for name in kept if config.get(name) is not None}
    for envelope in envelopes([config.get(name) for name in kept[1:]]):
        settings = envelope["config"]
        if settings.get("reduction") == "auto":
            del settings["reduction"]
        if "Wrapper" not in envelope["class_name"]:
            settings.pop("fn", None)
        elif isinstance(settings.get("fn"), str):
            settings["fn"] = {"class_name": "function", "config": settings["fn"]}
    for name in ("metrics", "weighted_metrics"):
        per_output = config.get(name)
        if isinstance(per_output, list) and len(per_output) == 1 and type(per_output[0]) is list:
            config[name] = per_output[0]
    if is_envelope(config.get("optimizer")):
        _upgrade_optimizer(config["optimizer"])
    return config


def _upgrade_optimizer(envelope: Config) -> None:
    if registry.get_registered_object(envelope["class_name"]) is None:
        envelope["class_name"] = envelope["class_name"].removeprefix("Custom>")
        envelope.pop("registered_name", None)
    settings = envelope["config"]
    for name in ("jit_compile", "is_legacy_optimizer", "schedule_decay"):
        settings.pop(name, None)
    if "lr" in settings:
        settings["learning_rate"] = settings.pop("lr")
    if (decay := settings.pop("decay", 0)) and envelope["class_name"] != "Nadam":
        rule = {"initial_learning_rate": settings["learning_rate"], "decay_steps": 1}
        rule["decay_rate"] = decay
        settings["learning_rate"] = {"class_name": "InverseTimeDecay", "config": rule}
    if is_envelope(settings.get("inner_optimizer")):
        _upgrade_optimizer(settings["inner_optimizer"])
