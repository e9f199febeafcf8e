"""The layers of Keras 2 that `tensorflow.keras` still has."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np

from keras_lite import ops, random
from keras_lite.core import registry
from keras_lite.core.arguments import in_range
from keras_lite.core.types import Config, Shape, Tensor
from keras_lite.layers import Layer

__all__ = ["RandomHeight", "RandomWidth", "ThresholdedReLU"]


class ThresholdedReLU(Layer):
    """`x` where it is above `theta`, and zero elsewhere."""

    def __init__(self, theta: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        in_range("theta", theta, 0)
        self.theta, self.supports_masking = theta, True

    def call(self, inputs: Tensor) -> Tensor:
        return ops.where(inputs > self.theta, inputs, 0)

    def get_config(self) -> Config:
        return {**super().get_config(), "theta": self.theta}


class _RandomSize(Layer):
    _axis: int

    def __init__(
        self, factor: Any, interpolation: str = "bilinear", seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.factor, self.interpolation, self.seed = factor, interpolation, seed
        self._range = (-factor, factor) if isinstance(factor, Real) else tuple(factor)
        if not -1 <= self._range[0] <= self._range[1]:
            raise ValueError(f"`factor` is {factor}; use a rising pair from -1 on, or one up to 1.")
        self.generator = random.SeedGenerator(seed)
        self.supports_jit = False  # the size of the result is drawn

    def call(self, inputs: Tensor, training: bool = True) -> Tensor:
        inputs = ops.cast(inputs, self.compute_dtype)
        if not training:
            return inputs
        size = list(inputs.shape[-3:-1])
        low, high = self._range
        growth = np.asarray(random.uniform((), low, high, seed=self.generator))
        size[self._axis] = max(int(size[self._axis] * (1 + growth)), 1)
        return ops.image.resize(inputs, size, self.interpolation, data_format="channels_last")

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        shape = list(input_shape)
        shape[self._axis - 3] = None
        return tuple(shape)

    def get_config(self) -> Config:
        own = {"factor": self.factor, "interpolation": self.interpolation, "seed": self.seed}
        return {**super().get_config(), **own}


class RandomHeight(_RandomSize):
    """In training, changes a batch's height by a share drawn from `factor`."""

    _axis = 0


class RandomWidth(_RandomSize):
    """In training, changes a batch's width by a share drawn from `factor`."""

    _axis = 1


registry.publish(__name__, "keras.src.legacy.layers")
