"""The parts of both Inceptions, and a notation for their branches.

A branch is a row of steps. `"96:3x3"` is a convolution of 96 filters, normalized and rectified,
that keeps the size. After it, `"v"` means no padding, and `"/2"` also a stride of 2. `"avg"` is a
3x3 average that keeps the size, and `"max"` a 3x3 maximum that halves it.
"""

from __future__ import annotations

import re

from keras_lite import layers
from keras_lite.applications._scaffold import channel_axis
from keras_lite.core.types import Tensor

STEM = "32:3x3/2 32:3x3v 64:3x3 max 80:1x1v 192:3x3v max"


def branch(x: Tensor, steps: str, name: str | None = None) -> Tensor:
    """Apply each of `steps` in turn. Only a single convolution can have a `name`."""
    for step in steps.split():
        if step == "avg":
            x = layers.AveragePooling2D(3, 1, "same")(x)
        elif step == "max":
            x = layers.MaxPooling2D(3, 2)(x)
        else:
            filters, rows, columns, *stride = map(int, re.findall(r"\d+", step))
            window = (
                (rows, columns),
                2 if stride else 1,
                "valid" if stride or "v" in step else "same",
            )
            x = layers.Conv2D(filters, *window, use_bias=False, name=name)(x)
            x = layers.BatchNormalization(channel_axis(), scale=False, name=name and f"{name}_bn")(
                x
            )
            x = layers.Activation("relu", name=name and f"{name}_ac")(x)
    return x


def mixed(x: Tensor, branches: str, name: str | None) -> Tensor:
    """The outputs of `branches`, which `|` separates, side by side."""
    return joined([branch(x, steps) for steps in branches.split("|")], name)


def joined(outputs: list[Tensor], name: str | None) -> Tensor:
    """`outputs` along the channels."""
    return layers.Concatenate(channel_axis(), name=name)(outputs)
