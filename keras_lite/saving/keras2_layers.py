"""The settings of Keras 2's layers, as those of ours.

The tables answer `tests/saving/fixtures/configs.json`, which holds what each release wrote.
"""

from __future__ import annotations

import jax.numpy as jnp

from keras_lite.core import registry
from keras_lite.core.logging import warn
from keras_lite.core.serialization import is_envelope
from keras_lite.core.types import Config, Tensor
from keras_lite.layers import retired

_KERNEL = ("kernel_initializer", "kernel_regularizer", "kernel_constraint")
_RECURRENT = ("RNN", "LSTM", "GRU", "Bidirectional")
# Settings that are gone and never changed a result, by a part of the class's name.
_IDLE = {
    "": ("rng_type",),
    "BatchNormalization": ("fused",),
    "DepthwiseConv": ("groups", *_KERNEL),
    "Discretization": ("trainable", "batch_input_shape"),
    "DTranspose": ("groups",),
    "Embedding": ("input_length",),
    "MultiHeadAttention": ("query_shape", "key_shape", "value_shape", "softmax_robust_masking"),
    "SeparableConv": ("groups", *_KERNEL),
    "SpatialDropout": ("noise_shape",),
    **dict.fromkeys(_RECURRENT, ("implementation", "enable_caching_device")),
}
# Settings that are gone. If one is on, it stays for the model around the layer to deal with, or
# else for the layer to refuse.
_SWITCHES = {
    "Attention": ("causal",),
    "BatchNormalization": ("adjustment",),
    "Embedding": ("sparse",),
    **dict.fromkeys(_RECURRENT, ("time_major",)),
}
_OF_KERAS_1 = {
    **{"init": "kernel_initializer", "bias": "use_bias", "nb_feature": "pieces"},
    **{f"W_{kind}": f"kernel_{kind}" for kind in ("regularizer", "constraint")},
    **{f"b_{kind}": f"bias_{kind}" for kind in ("regularizer", "constraint")},
}
_OF_LOOKUPS = {"max_values": "max_tokens", "mask_value": "mask_token", "oov_value": "oov_token"}
# Class -> its successor, renamed settings, and the settings that were implied.
_RENAMED: dict[str, tuple[str, Config, Config]] = {
    "CategoryEncoding": ("CategoryEncoding", {"max_tokens": "num_tokens"}, {}),
    "CuDNNGRU": ("GRU", {}, {"reset_after": True}),
    "CuDNNLSTM": ("LSTM", {}, {}),
    "Discretization": ("Discretization", {"bins": "bin_boundaries"}, {}),
    "GRU": ("GRU", {}, {"reset_after": False}),
    "GRUCell": ("GRUCell", {}, {"reset_after": False}),
    "Highway": ("Highway", _OF_KERAS_1, {}),
    "IntegerLookup": ("IntegerLookup", _OF_LOOKUPS, {}),
    "LeakyReLU": ("LeakyReLU", {"alpha": "negative_slope"}, {}),
    "MaxoutDense": ("MaxoutDense", {**_OF_KERAS_1, "output_dim": "units"}, {}),
    "Model": ("Functional", {}, {}),
    "SyncBatchNormalization": ("BatchNormalization", {}, {}),
    "ThresholdedReLU": ("ReLU", {"theta": "threshold"}, {}),
}
_MERGES = {"sum": "Add", "mul": "Multiply", "ave": "Average", "max": "Maximum"}
_MERGES |= {"concat": "Concatenate", "dot": "Dot"}
_MODES = {"binary": "multi_hot", "tf-idf": "tf_idf"}
_WITHOUT_COUNTERPART = (
    *("CategoryCrossing", "ClassMethod", "ConvLSTM2DCell", "DenseFeatures", "InstanceMethod"),
    *("InstanceProperty", "Merge", "ModuleWrapper", "PeepholeLSTMCell", "SequenceFeatures"),
)


def keras2_hard_sigmoid(x: Tensor) -> Tensor:
    """Keras 2's `hard_sigmoid`, long the default gate of its RNNs. Keras 3's has another slope."""
    return jnp.clip(0.2 * x + 0.5, 0, 1)


registry.publish(__name__, "keras_lite", ["keras2_hard_sigmoid"])


def retire(envelope: Config, kind: str) -> None:
    """Make `envelope` describe the class `kind` of `layers.retired`."""
    envelope.update(module=retired.NAMESPACE, class_name=kind, registered_name=None)


def upgrade(envelope: Config) -> None:
    """If `envelope` describes a built-in layer, change it in place."""
    kind, settings = envelope["class_name"], envelope["config"]
    is_builtin = kind == "Model" or registry.builtin(kind, "keras.layers")
    if not is_builtin and registry.get_registered_object(kind):
        return  # the user's class has taken the name of one that is gone
    if kind == "Merge" and settings["mode"] in _MERGES and "layers" not in settings:
        kind = _upgrade_merge(settings)
    if kind in _WITHOUT_COUNTERPART:
        raise TypeError(
            f"Layer '{settings.get('name')}' is Keras 2's {kind}, which has no counterpart here; "
            "pass a class for it in `custom_objects`, or build the model and use `load_weights`."
        )
    kind, renamed, implied = _RENAMED.get(kind, (kind, {}, {}))
    envelope["class_name"] = kind
    if not registry.builtin(kind, "keras.layers"):
        if not registry.builtin(kind, retired.NAMESPACE):
            return
        retire(envelope, kind)
    settings.update({new: settings.pop(old) for old, new in renamed.items() if old in settings})
    settings.update({**implied, **settings})
    for name in (name for part, names in _IDLE.items() if part in kind for name in names):
        settings.pop(name, None)
    for name in (name for part, names in _SWITCHES.items() if part in kind for name in names):
        if not settings.get(name):
            settings.pop(name, None)
    _upgrade_values(settings)
    _upgrade_by_class(envelope, settings)


def _upgrade_values(settings: Config) -> None:
    for name, value in settings.items():
        if name.endswith("_initializer") and is_envelope(value):
            value["config"].pop("dtype", None)
        elif name.endswith("activation") and value == "hard_sigmoid":
            function = keras2_hard_sigmoid.__name__
            settings[name] = {"module": "keras_lite", "class_name": "function", "config": function}
        elif name.endswith("activation") and value == "softmax_v2":
            settings[name] = "softmax"
        elif name == "output_mode":
            settings[name] = _MODES.get(value, value)
    if "pad_to_max_tokens" in settings and not settings.get("max_tokens"):
        settings["pad_to_max_tokens"] = False


def _upgrade_by_class(envelope: Config, settings: Config) -> None:
    match envelope["class_name"]:
        case "BatchNormalization":
            _upgrade_batch_normalization(envelope, settings)
        case "Embedding" if "float" not in str(settings.get("dtype")):
            settings.pop("dtype", None)  # it was that of the ids
        case "Hashing" | "Discretization" if "output_mode" not in settings:
            settings["dtype"] = "int64"
            if settings.get("salt") == [0xDECAFCAFFE] * 2:  # what it wrote if it had none
                settings["salt"] = None
        case "Lambda":
            _upgrade_lambda(settings)
        case "Resizing" if settings.get("interpolation") == "area":
            del settings["interpolation"]
            retire(envelope, "AreaResizing")


def _upgrade_batch_normalization(envelope: Config, settings: Config) -> None:
    if settings.pop("virtual_batch_size", None):
        warn(
            f"Layer '{settings['name']}' loses `virtual_batch_size`, so it trains on whole batches."
        )
        settings["axis"] = [axis - 1 for axis in settings["axis"]]  # it counted an axis for them
    if isinstance(axes := settings.get("axis"), list) and len(axes) == 1:
        settings["axis"] = axes[0]
    elif isinstance(axes, list):
        settings["axes"] = settings.pop("axis")
        retire(envelope, "BatchNormalization")


def _upgrade_lambda(settings: Config) -> None:
    for name in ("function", "output_shape", "mask"):
        settings.pop("module" if name == "function" else f"{name}_module", None)
        match settings.pop(f"{name}_type", None):
            case "lambda":
                settings[name] = {"class_name": "__lambda__", "config": {"value": settings[name]}}
            case "function":
                settings[name] = {"class_name": "function", "config": settings[name]}


def _upgrade_merge(settings: Config) -> str:
    """Turn the settings of Keras 1's Merge, which lived on until 2.1, into those of its class."""
    kind, old = _MERGES[settings["mode"]], dict(settings)
    own = {"Concatenate": {"axis": old["concat_axis"]}, "Dot": {"axes": old["dot_axes"]}}
    settings.clear()
    settings.update(own.get(kind, {}), name=old["name"])
    return kind
