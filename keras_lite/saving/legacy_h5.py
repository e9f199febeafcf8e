"""The legacy `.h5` format: configs in attributes, and a flat list of weights for each layer."""

from __future__ import annotations

import itertools
import re
import zlib
from typing import IO, Any

import numpy as np

from keras_lite.core import registry, serialization
from keras_lite.core.context import context
from keras_lite.core.logging import warn
from keras_lite.core.serialization import envelopes
from keras_lite.core.types import Config
from keras_lite.core.variable import Variable
from keras_lite.layers.layer import Layer
from keras_lite.saving import (
    configs,
    hdf5_writer,
    keras2,
    keras2_training,
    keras2_weights,
    legacy_order,
    limits,
    op_names,
    training_settings,
    weights,
)
from keras_lite.saving.hdf5_reader import File, Stored
from keras_lite.saving.walk import derives_from, join, walk

_OWN = "top_level_model_weights"
# The releases that handed their optimizers the weights sorted by name.
_SORTED_SLOTS = re.compile(r"2\.0\.[0-5]")


def _layers(model: Any) -> list[Layer]:
    return getattr(model, "layers", None) or model._direct_layers()


def write(model: Any, sink: IO[bytes], include_optimizer: bool) -> None:
    """Write the whole model."""
    if any(hasattr(owner, "save_assets") for _, owner in walk(model)):
        raise ValueError("An `.h5` file has no room for vocabularies and assets; save to `.keras`.")
    with serialization.session("writing", fresh=True) as writing:
        config = serialization.serialize_keras_object(model)
    training = config.pop("compile_config", None)
    for envelope in envelopes([config, training]):
        envelope["class_name"] = envelope.get("registered_name") or envelope["class_name"]
    release = {"backend": "jax", "keras_version": configs.KERAS_VERSION}
    texts: dict[str, Config] = {
        "": {**release, "model_config": configs.to_text(config, model.name)}
    }
    texts["model_weights"] = {**release, "layer_names": [layer.name for layer in _layers(model)]}
    groups = {
        f"model_weights/{layer.name}": legacy_order.as_written(layer) for layer in _layers(model)
    }
    groups[f"model_weights/{_OWN}"] = model._own_variables()
    if training and include_optimizer and model.optimizer is not None:
        training["optimizer_config"] = training.pop("optimizer")
        texts[""]["training_config"] = configs.to_text(training, model.name)
        groups["optimizer_weights"] = model.optimizer.variables
    arrays: dict[str, Any] = {}
    # The weights of inner layers carry their names, which tell them apart whatever is frozen.
    inner = [x for layer in _layers(model) for x in layer._all_layers()[1:]]
    owners = {v: f"{x.name}/" for x in inner for v in x._own_variables()}
    for group, variables in groups.items():
        names = [f"{owners.get(v, '')}{i}_{v.name}" for i, v in enumerate(variables)]
        texts[group] = {"weight_names": names}
        arrays.update({f"{group}/{name}": variable for name, variable in zip(names, variables)})
    attributes: dict[str, Config] = {path: {} for path in texts}
    sums = {}
    for path, values in texts.items():
        for name, value in values.items():
            attributes[path][name] = np.char.encode(np.array(value, str))[()]
            sums[f"{path}/{name}"] = zlib.crc32("\n".join(np.ravel(value)).encode())
    notes: Config = {"companions": sums, "seeds": weights.seed_states(model), "graphs_first": True}
    notes.update(masking=writing.masking, training=training_settings.collect(model))
    hdf5_writer.write(sink, arrays, attributes, notes)


def is_legacy(file: File) -> bool:
    """Whether an HDF5 file has this layout rather than that of `.weights.h5`."""
    return _weights_root(file) is not None


def _weights_root(file: File) -> str | None:
    return next(
        (p for p in ("", "model_weights") if _names(file, p, "layer_names") is not None), None
    )


def _names(file: File, path: str, attribute: str) -> list[str] | None:
    """A list of names, which Keras splits over several attributes if it is long."""
    if (whole := file.texts(path, attribute)) is not None:
        return whole
    parts = (file.texts(path, f"{attribute}{i}") for i in itertools.count())
    return [name for part in itertools.takewhile(bool, parts) for name in part or ()] or None


def _stored(file: File, path: str) -> dict[str, Stored]:
    with limits.parsing(file.label):
        names = _names(file, path, "weight_names") or ()
        return {name: file.arrays[f"{path}/{name}"] for name in names}


def _json(file: File, name: str) -> Config | None:
    text = file.texts("", name)
    return limits.parse_json(text[0], file.label) if text else None


def load_model(file: File, custom_objects: dict[str, Any] | None, **options: Any) -> Layer:
    """The whole model. `options` go to the reading session."""
    if (config := _json(file, "model_config")) is None or not is_legacy(file):
        raise ValueError(
            f"'{file.label}' holds no model, at most its weights; build the model in code and "
            "call `load_weights`."
        )
    is_blocked = False
    release = (file.texts("", "keras_version") or [""])[0]
    with configs.interpreting(file.label):
        if training := _json(file, "training_config"):
            training["optimizer"] = training.pop("optimizer_config", None)
            is_old = keras2_training.is_old_optimizer(training["optimizer"])
            is_blocked = is_old and training["optimizer"]["class_name"] != "Ftrl"
            config["compile_config"] = training
        saved = configs.Saved(config, file.label, release, file.notes, custom_objects)
        with registry.CustomObjectScope(custom_objects):
            _mark_ops({} if saved.is_keras2 else saved.config)
    loading = weights.Loading(file.label, is_new=True)
    loading.writer = saved.writer
    with context.using(defer_initializers=True), configs.interpreting(file.label):
        model: Any = saved.rebuild(**options)
        with saved.layers_as_saved(model):
            trained = model.trainable_variables
            is_graph = getattr(model, "_is_functional", False)
            names = _match_layers(model, file, loading, by_name=is_graph)
        optimizer, state = getattr(model, "optimizer", None), _stored(file, "optimizer_weights")
        if optimizer is not None and state:
            if _SORTED_SLOTS.fullmatch(release) and file.texts("", "backend") != ["theano"]:
                trained.sort(key=lambda variable: names.get(variable, ""))
            elif named := legacy_order.trained(state, names):
                trained = named
            optimizer._extend(trained)
            if saved.is_keras2:
                pair = keras2_training.paired_state(optimizer, [*state.values()], is_blocked)
                loading.match(optimizer, *pair)
            else:
                loading.match_optimizer(optimizer, [*state.values()])
        loading.check()
        loading.commit()
    return model


def _mark_ops(config: Config) -> None:
    """Keras 3 writes ops here without their modules. Unlike layers, they have no `trainable`."""
    modules = {name: module for module, name in reversed(op_names._ops_by_address())}
    for entry in envelopes(config):
        is_op = entry.get("inbound_nodes") and not {"module", "trainable"} & {
            *entry,
            *entry["config"],
        }
        kind = entry["class_name"]
        if is_op and kind.lower() in modules and registry.get_registered_object(kind) is None:
            entry["module"] = modules[kind.lower()]


def load_weights(model: Layer, file: File, loading: weights.Loading, by_name: bool) -> None:
    """Match the layers that have weights in order or, with `by_name`, by their names."""
    _match_layers(model, file, loading, by_name)
    loading.check()
    loading.commit()


def _match_layers(
    model: Layer, file: File, loading: weights.Loading, by_name: bool
) -> dict[Variable, str]:
    """Returns the name that each variable has in the file."""
    root = _weights_root(file) or ""
    stored = {
        name: _stored(file, join(root, name)) for name in _names(file, root, "layer_names") or ()
    }
    names = {keras2.plain_name(name): name for name in stored}
    layers = [layer for layer in _layers(model) if layer.weights]
    if by_name:
        pairs = [(x, names.get(x.name, "")) for x in layers if loading.is_new or x.name in names]
    elif len(filled := [name for name in stored if stored[name]]) == len(layers):
        pairs = list(zip(layers, filled))
    else:
        raise ValueError(
            f"'{file.label}' has weights for {len(filled)} layers but the model has {len(layers)}; "
            "pass `by_name=True` to load those whose names match."
        )
    with configs.interpreting(file.label):
        described = list(envelopes(_json(file, "model_config") or {}))
        by_layer = {x["config"].get("name"): x for x in reversed(described)}
    is_theano = file.texts(root, "backend") == ["theano"]
    found: dict[Variable, str] = {}
    for layer, name in pairs:
        named = stored.get(name, {})
        variables = _in_stored_order(layer, named, by_layer.get(name), loading)
        arrays = keras2_weights.from_cudnn(variables, list(named.values()))
        arrays = keras2_weights.from_theano(layer, variables, arrays) if is_theano else arrays
        loading.match(layer, variables, arrays)
        found.update(zip(variables, named))
    for layer in _layers(model) if loading.is_new else ():
        if derives_from(layer, "Discretization"):
            sketches = stored.get(names.get(layer.name, ""), {}).values()
            layer.load_own_variables({str(i): x.read() for i, x in enumerate(sketches)})
    if loading.mismatches and any(re.search(r"_W(_\w+)?(:0)?$", x) for x in found.values()):
        loading.mismatches[0] += " (the file is from Keras 1; Keras 2.2 can convert it)"
    if (own := _stored(file, join(root, _OWN))) or (model._own_variables() and not by_name):
        loading.match(model, model._own_variables(), list(own.values()))
    for path, owner in (
        walk(model, (), "graphs_first" in file.notes) if "seeds" in file.notes else ()
    ):
        loading.match_seeds(owner, file.notes["seeds"].get(path, ()))
    return found


def _in_stored_order(
    layer: Layer, stored: dict[str, Stored], config: Config | None, loading: weights.Loading
) -> list[Variable]:
    variables, is_sure = legacy_order.as_stored(layer, stored, config)
    if is_sure or loading.is_new or not hasattr(layer, "layers") or len(variables) != len(stored):
        return variables
    flags = [x["config"].get("trainable", True) for x in envelopes(config)] if config else [False]
    if not all(flags + [x.trainable for x in layer._all_layers()]):
        warn(
            f"The names in '{loading.label}' do not tell the layers of '{layer.name}' apart, so "
            "they load in order; freeze just those that were frozen when it was saved, or layers "
            "of one shape change places."
        )
    return variables
