"""The weights that Keras 2 laid out in another way than we do."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np

from keras_lite.core.variable import Variable
from keras_lite.saving.hdf5_reader import Stored

_STATISTICS = ("beta", "gamma", "moving_mean", "moving_variance")
_RANKS = {"Conv1D": 1, "Conv2D": 2, "Conv3D": 3, "Conv2DTranspose": 2, "ConvLSTM2D": 2}


def flattened(variable: Variable, array: Any) -> Any:
    """Over several axes or virtual batches, BatchNormalization kept its input's rank."""
    if variable.name not in _STATISTICS or not isinstance(array, Stored):
        return array
    fits = array.shape[:1] == (1,) and (math.prod(array.shape),) == variable.shape
    return dataclasses.replace(array, shape=variable.shape) if fits else array


def from_theano(layer: Any, variables: list[Variable], stored: list[Any]) -> list[Any]:
    """Theano convolved where the other back ends correlate, so its kernels are mirrored."""
    ranks: dict[Variable, int] = {}
    for inner in layer._all_layers():
        if rank := _RANKS.get(type(inner).__name__):
            ranks.update((v, rank) for v in inner.weights if v.ndim == rank + 2)
    return [
        np.flip(x.read(), tuple(range(ranks[v]))) if v in ranks and v.shape == x.shape else x
        for v, x in zip(variables, stored)
    ] + stored[len(variables) :]


def from_cudnn(variables: list[Variable], stored: list[Any]) -> list[Any]:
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
