"""The legacy `.h5` format: configs in attributes, and a flat list of weights for each layer."""

from __future__ import annotations

import itertools
import zlib
from typing import IO, Any

import numpy as np

from keras_lite.core import registry, serialization
from keras_lite.core.context import context
from keras_lite.core.types import Config
from keras_lite.core.variable import Variable
from keras_lite.layers.layer import Layer
from keras_lite.saving import (
    configs,
    hdf5_writer,
    keras2,
    limits,
    op_names,
    training_settings,
    weights,
)
from keras_lite.saving.hdf5_reader import File, Stored
from keras_lite.saving.walk import join, walk

_OWN = "top_level_model_weights"


def _in_order(layer: Layer) -> list[Variable]:
    return layer.trainable_weights + layer.non_trainable_weights


def _layers(model: Any) -> list[Layer]:
    return getattr(model, "layers", None) or model._direct_layers()


def write(model: Any, sink: IO[bytes], include_optimizer: bool) -> None:
    """Write the whole model."""
    if any(hasattr(owner, "save_assets") for _, owner in walk(model)):
        raise ValueError("An `.h5` file has no room for vocabularies and assets; save to `.keras`.")
    with serialization.session("writing", fresh=True) as writing:
        config = serialization.serialize_keras_object(model)
    training = config.pop("compile_config", None)
    for envelope in keras2.envelopes([config, training]):
        envelope["class_name"] = envelope.get("registered_name") or envelope["class_name"]
    release = {"backend": "jax", "keras_version": configs.KERAS_VERSION}
    texts: dict[str, Config] = {
        "": {**release, "model_config": configs.to_text(config, model.name)}
    }
    texts["model_weights"] = {**release, "layer_names": [layer.name for layer in _layers(model)]}
    groups = {f"model_weights/{layer.name}": _in_order(layer) for layer in _layers(model)}
    groups[f"model_weights/{_OWN}"] = model._own_variables()
    if training and include_optimizer and model.optimizer is not None:
        training["optimizer_config"] = training.pop("optimizer")
        texts[""]["training_config"] = configs.to_text(training, model.name)
        groups["optimizer_weights"] = model.optimizer.variables
    arrays: dict[str, Any] = {}
    for group, variables in groups.items():
        names = [f"{i}_{variable.name}" for i, variable in enumerate(variables)]
        texts[group] = {"weight_names": names}
        arrays.update({f"{group}/{name}": variable for name, variable in zip(names, variables)})
    attributes: dict[str, Config] = {path: {} for path in texts}
    sums = {}
    for path, values in texts.items():
        for name, value in values.items():
            attributes[path][name] = np.char.encode(np.array(value, str))[()]
            sums[f"{path}/{name}"] = zlib.crc32("\n".join(np.ravel(value)).encode())
    notes = {"companions": sums, "seeds": weights.seed_states(model), "masking": writing.masking}
    notes["training"] = training_settings.collect(model)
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


def _stored(file: File, path: str) -> list[Stored]:
    with limits.parsing(file.label):
        return [file.arrays[f"{path}/{name}"] for name in _names(file, path, "weight_names") or ()]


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
            is_blocked = keras2.is_old_optimizer(training["optimizer"])
            config["compile_config"] = training
        saved = configs.Saved(config, file.label, release, file.notes)
        with registry.CustomObjectScope(custom_objects):
            _mark_ops(saved.config)
    loading = weights.Loading(file.label, is_new=True)
    with context.using(defer_initializers=True), configs.interpreting(file.label):
        model: Any = saved.rebuild(custom_objects, **options)
        with saved.layers_as_saved(model):
            trained = model.trainable_variables
            _match_layers(
                model, file, loading, by_name=getattr(model, "_node_graph", None) is not None
            )
        optimizer = getattr(model, "optimizer", None)
        if optimizer is not None and (arrays := _stored(file, "optimizer_weights")):
            optimizer._extend(trained)
            variables = optimizer.variables
            if saved.is_keras2:
                variables = _keras2_order(weights.without_rate(variables), is_blocked)
                arrays = arrays[: len(variables)]  # it kept slots that it did not use, too
            loading.match(optimizer, variables, arrays)
        loading.check()
        loading.commit()
    return model


def _mark_ops(config: Config) -> None:
    """Keras 3 writes ops here without their modules. Unlike layers, they have no `trainable`."""
    modules = {name: module for module, name in reversed(op_names._ops_by_address())}
    for entry in keras2.envelopes(config):
        is_op = entry.get("inbound_nodes") and not {"module", "trainable"} & {
            *entry,
            *entry["config"],
        }
        kind = entry["class_name"]
        if is_op and kind.lower() in modules and registry.get_registered_object(kind) is None:
            entry["module"] = modules[kind.lower()]


def _keras2_order(variables: list[Variable], is_blocked: bool) -> list[Variable]:
    kinds = [variable.name.rpartition("_")[2] for variable in variables]
    order = sorted(range(len(kinds)), key=lambda i: kinds.index(kinds[i]) if is_blocked else i)
    return [variables[i] for i in order]


def load_weights(model: Layer, file: File, loading: weights.Loading, by_name: bool) -> None:
    """Match the layers that have weights in order or, with `by_name`, by their names."""
    _match_layers(model, file, loading, by_name)
    loading.check()
    loading.commit()


def _match_layers(model: Layer, file: File, loading: weights.Loading, by_name: bool) -> None:
    root = _weights_root(file) or ""
    names = _names(file, root, "layer_names") or []
    stored = {keras2.plain_name(name): _stored(file, join(root, name)) for name in names}
    layers = [layer for layer in _layers(model) if layer.weights]
    if by_name:
        pairs = [(x, stored.get(x.name, [])) for x in layers if loading.is_new or x.name in stored]
    elif len(filled := [arrays for arrays in stored.values() if arrays]) == len(layers):
        pairs = list(zip(layers, filled))
    else:
        raise ValueError(
            f"'{file.label}' has weights for {len(filled)} layers but the model has {len(layers)}; "
            "pass `by_name=True` to load those whose names match."
        )
    for layer, arrays in pairs:
        variables = _in_order(layer)
        loading.match(layer, variables, _from_cudnn(variables, arrays))
    if (own := _stored(file, join(root, _OWN))) or (model._own_variables() and not by_name):
        loading.match(model, model._own_variables(), own)
    for path, owner in walk(model) if "seeds" in file.notes else ():
        loading.match_seeds(owner, file.notes["seeds"].get(path, ()))


def _from_cudnn(variables: list[Variable], stored: list[Stored]) -> list[Any]:
    """Convert the weights of CuDNNLSTM and CuDNNGRU, known by a flat bias of twice the size."""
    arrays: list[Any] = list(stored)
    for i, variable in enumerate(variables[: len(arrays) - 1]):
        if (
            variable.name != "recurrent_kernel"
            or variable.ndim != 2
            or not 0 < i < len(variables) - 1
        ):
            continue
        units, width = variable.shape
        shapes = [variables[i - 1].shape, variable.shape, (2 * width,)]
        if [array.shape for array in stored[i - 1 : i + 2]] == shapes:
            for j in (i - 1, i):  # cuDNN reads the memory of each gate's block as its transpose
                gates = np.split(stored[j].read(), width // units, axis=1)
                arrays[j] = np.hstack([gate.reshape(units, -1).T for gate in gates])
            biases = stored[i + 1].read().reshape(2, width)
            arrays[i + 1] = biases.sum(0) if width == 4 * units else biases
    return arrays
