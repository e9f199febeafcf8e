"""Tells which kernel each layer of a model will run."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from keras_lite import tree
from keras_lite.core import shapes
from keras_lite.core.context import context
from keras_lite.core.symbolic import KerasTensor
from keras_lite.kernels import choice, compiler
from keras_lite.kernels.native import library

_BATCH, _LENGTH = 32, 128


class KernelChoice(NamedTuple):
    """A layer's path, its kernel, and why no faster one serves ("" if there is none)."""

    layer: str
    kernel: str
    reason: str


class KernelReport(list[KernelChoice]):
    """A list of choices that prints as a table."""

    def __repr__(self) -> str:
        rows = [("Layer", "Kernel", "Why not a faster one"), *self]
        first, second = (max(len(row[i]) for row in rows) for i in (0, 1))
        lines = [f"{a:{first}}  {b:{second}}  {c}".rstrip() for a, b, c in rows]
        if compiler.platform() == "cpu":
            build, reason = library.status()
            lines.append(f"Native CPU kernels: {build or f'none, since {reason}'}.")
        return "\n".join(lines)


def explain_kernels(
    model: Any, inputs: Any = None, training: bool = True, every_layer: bool = False
) -> KernelReport:
    """The kernel of each recurrent or attention layer on this machine, and why not a faster one.

    Each row has `layer`, `kernel` and `reason`. The model is traced, not run. On a CPU, the printed
    table ends with the build of the native kernels that is in use, or with why there is none.

    Args:
        model: A model or a layer.
        inputs: An example batch. By default the model's own inputs, in which an unknown batch size
            counts as 32 and any other as 128.
        training: Whether to trace the model as in training.
        every_layer: Whether products, embeddings, convolutions, max pooling and normalizations
            get rows too.
    """
    inputs = getattr(model, "input", None) if inputs is None else inputs
    if inputs is None:
        raise ValueError(f"'{model.name}' has no `Input`; pass an example batch as `inputs`.")

    def sized(x: Any) -> KerasTensor:
        x = x if hasattr(x, "dtype") else np.asarray(x)
        sizes = [n or (_LENGTH if axis else _BATCH) for axis, n in enumerate(x.shape)]
        return KerasTensor(sizes, x.dtype)

    found: dict[KernelChoice, None] = {}

    def note(kernel: str, reason: str) -> None:
        found[KernelChoice(context.layer.path, kernel, reason)] = None

    with choice.listening(note, to_all=every_layer):
        shapes.infer(lambda x: model(x, training=training), tree.map_structure(sized, inputs))
    return KernelReport(found)
