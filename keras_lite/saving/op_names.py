"""How an op appears in a saved graph: Keras's class name, its private module, and its arguments.

An op's class is its name in CamelCase, its operands are the node's positional arguments and the
rest is its config. The tables list the exceptions. Reading looks only among our own ops.
"""

from __future__ import annotations

import functools
import inspect
from typing import Any

import numpy as np

from keras_lite import activations, ops, quantizers, tree
from keras_lite.core import dtypes, serialization, settings
from keras_lite.core.operation import OpCall
from keras_lite.core.types import Config

_Arguments = tuple[Any, ...]

# Our module, or the package that holds it -> Keras's. Ops in no such module are our own.
_MODULES = {
    "activations": "activations.activations",
    "ops.basics": "ops.core",
    "ops.control_flow": "ops.core",
    "ops.fourier": "ops.math",
    "ops.gradients": "ops.core",
    "ops.image": "ops.image",
    "ops.linalg": "ops.linalg",
    "ops.math": "ops.math",
    "ops.nn": "ops.nn",
    "ops.numpy": "ops.numpy",
    "ops.patterns": "ops.einops",
    "quantizers.fake": "quantizers.fake_quant",
}
# Classes whose capitals are not where the underscores are.
_SPELLINGS = [
    *["AllClose", "CDist", "CTCDecode", "CTCLoss", "FFT", "FFT2", "HSVToRGB", "IFFT2", "IRFFT"],
    *["ISTFT", "IsIn", "JVP", "PSNR", "RFFT", "RGBToGrayscale", "RGBToHSV", "SSIM", "STFT", "SVD"],
    "SearchSorted",
]
# Ops whose class is another word, or in another module, altogether.
_IRREGULAR = {
    ("activations.activations", "exponential"): ("ops.numpy", "Exp"),
    ("activations.activations", "relu"): ("activations.activations", "ReLU"),
    ("activations.activations", "tanh"): ("ops.numpy", "Tanh"),
    ("ops.core", "jvp"): ("ops.linalg", "JVP"),
    ("ops.nn", "batch_normalization"): ("ops.nn", "BatchNorm"),
    ("ops.nn", "layer_normalization"): ("ops.nn", "LayerNorm"),
    ("ops.nn", "rms_normalization"): ("ops.nn", "RMSNorm"),
}
# Arguments that the node passes by keyword; "*" is all that are not operands.
_BY_KEYWORD = {
    "average": ("weights",),
    "dot_product_attention": ("bias", "mask", "scale"),
    "pad": ("constant_values",),
    "rearrange": ("*",),
    "rms_normalization": ("scale",),
}


def _address(function: Any) -> tuple[str, str]:
    """The module and the class name under which an op is saved."""
    ours, name = function.__module__.removeprefix("keras_lite."), function.__name__
    module = _MODULES.get(".".join(ours.split(".")[:2]))
    regular = "".join(word.capitalize() for word in name.split("_"))
    if module is None:
        return "keras_lite.ops.ragged" if ours == "ops.ragged" else "keras_lite.ops", regular
    spelled = next((s for s in _SPELLINGS if s.lower() == regular.lower()), regular)
    module, class_name = _IRREGULAR.get((module, name), (module, spelled))
    return f"keras.src.{module}", class_name


def _key(module: str, class_name: str) -> tuple[str, str]:
    return module, class_name.replace("_", "").lower()


@functools.cache
def _ops_by_address() -> dict[tuple[str, str], Any]:
    """Every op; also under its aliases, since earlier Keras versions gave them classes (`Amax`)."""
    table = {}
    spaces = [
        activations,
        ops,
        quantizers,
        *(getattr(ops, name, ops) for name in ("image", "ragged")),
    ]
    for space in spaces:
        for name, function in vars(space).items():
            function = getattr(function, "recorded", function)
            if inspect.isfunction(function) and hasattr(function, "operands"):
                module, class_name = _address(function)
                table[_key(module, name)] = table[_key(module, class_name)] = function
    return table


def to_envelope(
    op_call: OpCall, args: _Arguments, kwargs: dict[str, Any]
) -> tuple[Config, _Arguments, dict[str, Any]]:
    """The envelope of `op_call`, and the arguments of its node as Keras would have them."""
    function, config, kwargs = op_call.function, dict(op_call.config), dict(kwargs)
    module, class_name = _address(function)
    if _key(module, class_name) not in _ops_by_address():
        raise TypeError(
            f"`{function.__name__}` is not one of the ops, so a graph that uses it cannot be "
            "saved; call it inside a layer."
        )
    parameters, names = inspect.signature(function).parameters, function.operands
    if parameters[names[-1]].kind is not inspect.Parameter.VAR_POSITIONAL:
        operands = {**dict.fromkeys(names), **dict(zip(names, args))}
        wanted = _BY_KEYWORD.get(function.__name__, ()) if module.startswith("keras.") else ()
        for name in list(config) if wanted == ("*",) else wanted:
            source = operands if name in operands else config
            kwargs.setdefault(name, source.pop(name, None))
        args = tuple(operands.values())
    if function is ops.get_item and isinstance(args[1], list):
        args = (args[0], np.asarray(args[1]))  # in a file, a list stands for a tuple
    if config.get("dtype") is not None:
        config["dtype"] = dtypes.standardize_dtype(config["dtype"])
    if "data_format" in config:  # the reader's default may be another
        config["data_format"] = settings.resolve_data_format(config["data_format"])
    if function is not quantizers.fake_quant_with_min_max_vars:  # Keras's class takes no name
        config = {"name": op_call.name, **config}
    envelope = {
        "module": module,
        "class_name": class_name,
        "config": serialization.serialize_keras_object(config),
        "registered_name": class_name,
    }
    return envelope, args, kwargs


def is_op(envelope: Config) -> bool:
    """Whether an entry of a graph's config describes an op, be it one that we have or not."""
    prefixes = (
        "keras.src.ops.",
        "keras.src.activations.",
        "keras.src.quantizers.",
        "keras_lite.ops",
    )
    return str(envelope.get("module")).startswith(prefixes)


def from_envelope(
    envelope: Config, args: _Arguments, kwargs: dict[str, Any]
) -> tuple[OpCall, _Arguments, dict[str, Any]]:
    """The op that `envelope` describes, and the arguments to call it with."""
    module, class_name = envelope["module"], envelope["class_name"]
    function = _ops_by_address().get(_key(module, class_name))
    if function is None:
        raise TypeError(f"keras_lite has no op '{class_name}' in `{module}`, so it cannot load.")
    parameters, config = inspect.signature(function).parameters, dict(envelope["config"])
    name = config.pop("name", None)
    if "dtype" not in parameters or isinstance(config.get("dtype"), dict):
        config.pop("dtype", None)  # earlier Keras versions gave every op an idle dtype policy
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    if not takes_any and (unknown := sorted(config.keys() - parameters.keys())):
        raise ValueError(
            f"The saved op '{class_name}' has the setting `{unknown[0]}`, which "
            f"`{function.__name__}` does not know; it may come from a newer version."
        )
    if all(p.kind is not p.VAR_POSITIONAL for p in parameters.values()):
        # Up to 3.10 some settings followed the operands, such as the `shape` of a slice.
        count = len(function.operands)
        config.update(zip(list(parameters)[count:], args[count:]))
        args = args[:count]
    config = tree.lists_to_tuples(serialization.deserialize(config))
    if function is ops.get_item and isinstance(args[1], list):
        args = (args[0], tuple(args[1]))
    return OpCall(function, config, name), tuple(args), kwargs
