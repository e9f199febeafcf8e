"""InceptionV3 (Szegedy et al., 2015): parallel branches of factorized convolutions."""

from __future__ import annotations

from typing import Any

from keras_lite.applications import imagenet_utils
from keras_lite.applications._inception import STEM, branch, joined, mixed
from keras_lite.applications._scaffold import (
    Request,
    standard,
)
from keras_lite.applications.imagenet_utils import decode_predictions
from keras_lite.core.types import Tensor
from keras_lite.models import Model

__all__ = ["InceptionV3", "decode_predictions", "preprocess_input"]

_BLOCKS = [
    *(f"64:1x1 | 48:1x1 64:5x5 | 64:1x1 96:3x3 96:3x3 | avg {n}:1x1" for n in (32, 64, 64)),
    "384:3x3/2 | 64:1x1 96:3x3 96:3x3/2 | max",
    *(
        f"192:1x1 | {n}:1x1 {n}:1x7 192:7x1 | {n}:1x1 {n}:7x1 {n}:1x7 {n}:7x1 192:1x7 | avg 192:1x1"
        for n in (128, 160, 160, 192)
    ),
    "192:1x1 320:3x3/2 | 192:1x1 192:1x7 192:7x1 192:3x3/2 | max",
]
_FORK = "384:1x3 | 384:3x1"


def _forked_block(x: Tensor, number: int) -> Tensor:
    outputs = [
        branch(x, "320:1x1"),
        mixed(branch(x, "384:1x1"), _FORK, f"mixed9_{number}"),
        mixed(branch(x, "448:1x1 384:3x3"), _FORK, None),
        branch(x, "avg 192:1x1"),
    ]
    return joined(outputs, f"mixed{9 + number}")


def _make(request: Request) -> Model:
    def network(x: Tensor) -> Tensor:
        x = branch(x, STEM)
        for number, branches in enumerate(_BLOCKS):
            x = mixed(x, branches, f"mixed{number}")
        return request.head(_forked_block(_forked_block(x, 0), 1), named=False)

    return request.build(request.image(299, least=75), network, "inception_v3")


InceptionV3 = standard(
    "InceptionV3",
    "inception_v3",
    "A network of parallel branches, for images from `inception_v3.preprocess_input`.",
    _make,
)


def preprocess_input(x: Any, data_format: str | None = None) -> Tensor:
    """Pixels from 0 to 255, scaled to run from -1 to 1, in either `data_format`."""
    return imagenet_utils.preprocess_input(x, data_format, "tf")
