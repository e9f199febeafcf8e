"""Writing a model's forward pass, with its weights, as ONNX or as StableHLO."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import jax

from keras_lite import tree
from keras_lite.core import dtypes, extras
from keras_lite.core.arguments import no_more
from keras_lite.core.frames import Frame
from keras_lite.core.logging import message
from keras_lite.core.symbolic import KerasTensor
from keras_lite.export import onnx
from keras_lite.kernels import compiler
from keras_lite.layers.input_spec import InputSpec
from keras_lite.saving import atomic, files

_PLATFORMS = ("cpu", "cuda", "rocm", "tpu")


def export(
    model: Any,
    filepath: str | os.PathLike[str],
    format: str,
    verbose: bool | None,
    input_signature: Any,
    **options: Any,
) -> None:
    """What `Model.export` does."""
    if format not in ("onnx", "stablehlo"):
        raise ValueError(f"Cannot export as {format!r}; pass `format='onnx'` or 'stablehlo'.")
    if not model.built:
        raise ValueError(f"Model '{model.name}' is not built; call it on some data first.")
    if on_host := [layer.name for layer in model._all_layers() if layer._runs_on_host]:
        raise ValueError(
            f"Layer '{on_host[0]}' runs in Python and cannot be exported; export the part of the "
            "model that comes after it."
        )
    path = files.local_path(filepath)
    signature = _default_signature(model) if input_signature is None else list(input_signature)
    arguments = tree.pack_sequence_as(signature, _specs(signature))
    # Gathered now, so that the weights are plain constants of the program, on no device.
    values = [(variable, variable.numpy()) for variable in model.variables]

    def forward(*args: Any) -> Any:
        with Frame((variable, jax.numpy.asarray(value)) for variable, value in values):
            return model(*args, training=False)

    with compiler.portable():
        if format == "onnx":
            content = onnx.convert(forward, arguments, signature, model.name, **options)
        else:
            content = _stablehlo(forward, arguments, **options)
    with atomic.writing(path) as file:
        file.write(content)
    if verbose is not False:
        message(f"Exported '{model.name}' to '{filepath}' as {format}.")


def _default_signature(model: Any) -> list[Any]:
    if model._node_graph is not None:
        inputs = model._node_graph.named_inputs()
        return [inputs[0] if isinstance(inputs, list | tuple) and len(inputs) == 1 else inputs]
    if not model._build_shapes or None in model._build_shapes.values():
        raise ValueError(f"The inputs of '{model.name}' are unknown; pass `input_signature`.")

    def spec(shape: Any) -> InputSpec:
        return InputSpec(model.input_dtype, (None, *shape[1:]))

    return [tree.map_shape_structure(spec, nest) for nest in model._build_shapes.values()]


def _specs(signature: list[Any]) -> list[jax.ShapeDtypeStruct]:
    """Flat specs. An unknown size is symbolic: the same for all inputs only if it is the batch's.

    A name in a shape, such as "time", is a size that all axes of that name share.
    """
    scope, specs = jax.export.SymbolicScope(), []
    for i, x in enumerate(tree.flatten(signature)):
        if getattr(x, "shape", None) is None:
            raise ValueError(f"`input_signature` holds {x!r}; use an InputSpec with a shape.")
        is_example = not isinstance(x, InputSpec | KerasTensor | jax.ShapeDtypeStruct)
        shape = (None, *x.shape[1:]) if is_example and x.shape else x.shape
        sizes = [
            str(n) if n is not None else f"input{i}_axis{axis}" if axis else "batch"
            for axis, n in enumerate(shape)
        ]
        symbolic = jax.export.symbolic_shape(", ".join(sizes), scope=scope)
        dtype = jax.dtypes.canonicalize_dtype(dtypes.jax_dtype(dtypes.standardize_dtype(x.dtype)))
        specs.append(jax.ShapeDtypeStruct(symbolic, dtype))
    return specs


def _stablehlo(
    forward: Callable[..., Any], arguments: list[Any], platforms: Any = _PLATFORMS, **others: Any
) -> bytes:
    no_more("The StableHLO export", others)
    extras.require("flatbuffers", "stablehlo")
    return bytes(jax.export.export(jax.jit(forward), platforms=platforms)(*arguments).serialize())
