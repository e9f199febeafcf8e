"""The TensorFlow ops in graphs of Keras 2, as our own. A file can name only those listed here."""

from __future__ import annotations

import base64
import inspect
import re
from typing import Any

import numpy as np

from keras_lite import ops, tree
from keras_lite.core.naming import snake_case
from keras_lite.core.operation import OpCall
from keras_lite.core.serialization import serialize_keras_object
from keras_lite.core.types import Config
from keras_lite.layers.retired import tf_arrays, tf_op
from keras_lite.saving import keras2_layers, op_names

LAYERS = ("TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer")

# Our op -> what TensorFlow's functions and kernels also call it.
_OPS = {
    **dict.fromkeys(["abs", "add", "cast", "ceil", "cos", "elu", "equal", "erf", "exp"], ""),
    **dict.fromkeys(["expand_dims", "floor", "greater", "greater_equal", "leaky_relu"], ""),
    **dict.fromkeys(["less", "less_equal", "log", "log1p", "log_softmax", "logical_and"], ""),
    **dict.fromkeys(["logical_not", "logical_or", "maximum", "minimum", "not_equal", "relu"], ""),
    **dict.fromkeys(["relu6", "reshape", "round", "rsqrt", "selu", "sigmoid", "sign", "sin"], ""),
    **dict.fromkeys(["softmax", "softplus", "sqrt", "square", "squeeze", "tanh", "tile"], ""),
    **dict.fromkeys(["cosh", "matmul", "erfinv", "expm1", "log_sigmoid", "logical_xor"], ""),
    **dict.fromkeys(["ones_like", "reciprocal", "repeat", "roll", "sinh", "softsign", "tan"], ""),
    **dict.fromkeys(["stop_gradient", "tensordot", "transpose", "zeros_like"], ""),
    **{name: f"reduce_{name}" for name in ("all", "any", "max", "mean", "min", "prod", "sum")},
    **{name: f"reduce_{name}" for name in ("logsumexp", "std")},
    **{f"arc{name}": f"a{name}" for name in ("cos", "cosh", "sin", "sinh", "tan", "tan2", "tanh")},
    **{f"is{name}": f"is_{name}" for name in ("finite", "inf", "nan")},
    "add": "add_v2",
    "clip": "clip_by_value",
    "concatenate": "concat concat_v2",
    "copy": "identity convert_to_tensor",
    "divide": "truediv real_div realdiv",
    "divide_no_nan": "div_no_nan",
    "equal": "eq",
    "flip": "reverse reverse_v2",
    "floor_divide": "floordiv floor_div",
    "get_item": "getitem",
    "mod": "floormod floor_mod",
    "multiply": "mul",
    "negative": "neg",
    "not_equal": "ne",
    "power": "pow",
    "silu": "swish",
    "stack": "pack",
    "subtract": "sub",
    "var": "reduce_variance",
    "where": "select_v2 where_v2",
}
_BY_ALIAS = {alias: name for name, aliases in _OPS.items() for alias in (name, *aliases.split())}
# Other names of the above, and of `tf_op.FUNCTIONS`.
_SYNONYMS = {
    **{"arg_max": "argmax", "arg_min": "argmin", "gather_v2": "gather", "unpack": "unstack"},
    **{"batch_mat_mul": "matmul", "batch_mat_mul_v2": "matmul", "mat_mul": "matmul"},
    **{"avg_pool2d": "avg_pool", "max_pool2d": "max_pool", "matrix_band_part": "band_part"},
    **{"mirror_pad": "pad", "pad_v2": "pad", "range": "arange", "slice": "slice_of"},
    **{"split_v": "split", "top_kv2": "top_k", "v1_image_resize": "image_resize_v1"},
    **{"v1_where": "select", "image_resize_area": "resize_area"},
    **{f"image_resize_{x}": f"resize_{x}" for x in ("bicubic", "bilinear", "nearest_neighbor")},
}
_ARGUMENTS = {
    **{"DstT": "dtype", "keep_dims": "keepdims", "adj_x": "transpose_a", "adj_y": "transpose_b"},
    **{"adjoint_a": "transpose_a", "adjoint_b": "transpose_b", "filter": "filters"},
}
_ARGUMENTS_OF_OPS = {
    **{"alpha": "negative_slope", "b": "x2", "y": "x2", "other": "x2", "squeeze_dims": "axis"},
    **{"clip_value_max": "x_max", "clip_value_min": "x_min", "multiples": "repeats"},
    **{"perm": "axes", "shape": "newshape", "slice_spec": "key"},
}
_ARGUMENTS_OF = {"arctan2": {"x": "x2"}, "where": {"x": "x1"}}
# Hints, and a kernel's attributes that only repeat what its inputs say.
_REDUNDANT = re.compile(
    r"N|T[A-Za-z]*|SrcT|Index|_\w+|name|num_split|index_type|incompatible_shape_error|optimize|"
    r"use_cudnn_on_gpu|validate_indices|dtype_hint"
)
_DTYPES = {"DT_FLOAT": "float32", "DT_HALF": "float16", "DT_DOUBLE": "float64"}


def upgrade(entry: Config, sizes: set[str]) -> None:
    """Turn the entry of an op layer into that of the op, in place.

    `sizes` names the earlier entries whose outputs depend on shapes alone; it may gain this one.
    """
    (node,), settings = entry["inbound_nodes"], entry["config"]
    if "node_def" in settings:
        theirs = settings["node_def"]["op"]
        name, args, kwargs = _from_kernel(settings, node["args"][0])
    else:
        theirs, args, kwargs = settings["function"], node["args"], node["kwargs"]
        name = _name_of(theirs)
        if "slice_spec" in kwargs:
            kwargs["slice_spec"] = _key(kwargs["slice_spec"])
    kwargs = {_ARGUMENTS.get(k, k): v for k, v in kwargs.items() if not _REDUNDANT.fullmatch(k)}
    are_sizes = [source in sizes for source in _sources([args, kwargs])]
    if not are_sizes:
        raise ValueError(
            f"Keras 2 left the inputs of the op '{entry['name']}' out of the config; build the "
            "model with `keras.ops` and use `load_weights`."
        )
    name = _SYNONYMS.get(name, name)
    if (own := _BY_ALIAS.get(name)) is not None:
        renamed = {**_ARGUMENTS_OF_OPS, **_ARGUMENTS_OF.get(own, {})}
        given = _usable(getattr(ops, own), args, {renamed.get(k, k): v for k, v in kwargs.items()})
        # With no more than its condition, `where` gives a shape that depends on the data.
        if given is not None and (own != "where" or len(args) + len(given) == 3):
            if not any(are_sizes):
                return _as_op(entry, getattr(ops, own), args, given)
            name, kwargs = f"ops.{own}", given
    if not name.startswith("ops."):
        given = _usable(tf_op.FUNCTIONS[name], args, kwargs) if name in tf_op.FUNCTIONS else None
        if given is None:
            raise TypeError(
                f"The TensorFlow op '{theirs}' of layer '{entry['name']}' has no counterpart here, "
                "as it is used; build the model with `keras.ops` and use `load_weights`."
            )
        kwargs = given
    if tf_op.gives_sizes(name, are_sizes):
        sizes.add(entry["name"])
    node["args"], node["kwargs"] = serialize_keras_object([args, kwargs])
    keras2_layers.retire(entry, "TensorFlowOp")
    entry["config"] = {"name": entry["name"], "function": name}


def _name_of(function: str) -> str:
    """A function's name without the namespaces that do not change its meaning."""
    name = re.sub(r"^(compat\.v1\.)?((math|nn|linalg|raw_ops|__operators__)\.)?", "", function)
    name = "_".join(map(snake_case, name.split(".")))
    return f"v1_{name}" if "v1." in function and f"v1_{name}" in _SYNONYMS else name


def _sources(nest: Any) -> list[str]:
    """The entries that make the tensors in a node's arguments."""
    if isinstance(nest, slice):
        return _sources([nest.start, nest.stop, nest.step])
    if isinstance(nest, dict):
        return nest["keras_history"][:1] if "keras_history" in nest else _sources([*nest.values()])
    return [name for x in nest for name in _sources(x)] if tree.is_nested(nest) else []


def _usable(function: Any, args: list[Any], kwargs: Config) -> Config | None:
    """The keywords to call `function` with; None if it does not take these arguments."""
    signature = inspect.signature(function)
    # Switches that are off, such as `transpose_a`, and arguments left at None.
    given = {k: v for k, v in kwargs.items() if v or (k in signature.parameters and v is not None)}
    try:
        signature.bind(*args, **given)
    except TypeError:
        return None
    return given


def _as_op(entry: Config, function: Any, args: list[Any], kwargs: Config) -> None:
    (node,), values = entry["inbound_nodes"], inspect.signature(function).bind(*args, **kwargs)
    config = dict(values.arguments)
    operands = tuple(_constant(config.pop(name)) for name in function.operands if name in config)
    computed = {name: config.pop(name) for name in list(config) if _sources(config[name])}
    described = op_names.to_envelope(OpCall(function, config, entry["name"]), operands, computed)
    node["args"], node["kwargs"] = serialize_keras_object(described[1:])
    entry.update(described[0])


def _constant(value: Any) -> Any:
    """A list of numbers as an array; anything else as it is."""
    kinds = set(map(type, np.array(value, object).flat)) if isinstance(value, list) else set()
    if kinds and kinds <= {bool, int, float}:
        return np.array(value, "float32" if float in kinds else "int32")
    return value


def _key(spec: Any) -> Any:
    if isinstance(spec, list | tuple):
        return tuple(map(_key, spec))
    is_slice = isinstance(spec, dict) and "start" in spec
    return slice(spec["start"], spec["stop"], spec["step"]) if is_slice else spec


def _from_kernel(settings: Config, tensors: Any) -> tuple[str, list[Any], Config]:
    """The name, the inputs and the attributes of a TensorFlowOpLayer's kernel."""
    name, inputs = snake_case(settings["node_def"]["op"]), list(tensors)
    for position, value in sorted((int(k), v) for k, v in settings["constants"].items()):
        inputs.insert(position, value)
    attributes = {k: _attribute(v) for k, v in settings["node_def"].get("attr", {}).items()}
    match name:
        case "concat_v2":
            inputs = [inputs[:-1], inputs[-1]]
        case "pack":
            inputs = [inputs]
        case "split":
            inputs = [inputs[1], attributes["num_split"], inputs[0]]
        case "strided_slice" if not _sources(inputs[1:]):
            masks = {k: v for k, v in attributes.items() if k.endswith("_mask")}
            return "getitem", inputs[:1], {"key": tf_arrays.strided_key(*inputs[1:], **masks)}
    return name, inputs, attributes


def _attribute(attribute: Config) -> Any:
    match next(iter(attribute.items())):
        case "i", number:
            return int(number)
        case "s", text:
            return base64.b64decode(text).decode()
        case "type", dtype:
            return _DTYPES.get(dtype, dtype.removeprefix("DT_").lower())
        case "list", items:
            return [int(number) for number in items.get("i", ())] or None
        case _, value:
            return value
