"""A dense layer that learns its own activation."""

from __future__ import annotations

from typing import Any

from keras_lite import ops
from keras_lite.core.arguments import positive_int
from keras_lite.core.types import Identifier, Shape, Tensor
from keras_lite.kernels.dense import dense
from keras_lite.layers.core.dense import WeightedLayer
from keras_lite.layers.input_spec import InputSpec


class Maxout(WeightedLayer):
    """A dense layer whose every output is the greatest of several affine maps of the last axis.

    Maps `(..., features)` to `(..., units)`. The kernel's columns hold all units of the first
    piece, then of the second, and so on.

    Args:
        units: The size of the output's last axis.
        pieces: The number of affine maps for each unit.
    """

    def __init__(
        self,
        units: int,
        pieces: int = 3,
        use_bias: bool = True,
        kernel_initializer: Identifier = "glorot_uniform",
        bias_initializer: Identifier = "zeros",
        kernel_regularizer: Identifier = None,
        bias_regularizer: Identifier = None,
        kernel_constraint: Identifier = None,
        bias_constraint: Identifier = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units, self.pieces = positive_int("units", units), positive_int("pieces", pieces)
        self.use_bias, self.supports_masking = use_bias, True
        self._set_options(
            kernel_initializer=kernel_initializer,
            kernel_regularizer=kernel_regularizer,
            kernel_constraint=kernel_constraint,
            bias_initializer=bias_initializer,
            bias_regularizer=bias_regularizer,
            bias_constraint=bias_constraint,
        )
        self.input_spec = InputSpec(min_ndim=2)

    def build(self, input_shape: Shape) -> None:
        width = self.pieces * self.units
        self.kernel = self._weight("kernel", (input_shape[-1], width))
        self.bias = self._weight("bias", (width,)) if self.use_bias else None
        self.input_spec = InputSpec(min_ndim=2, axes={-1: input_shape[-1]})

    def call(self, inputs: Tensor) -> Tensor:
        x = dense(inputs, self.kernel.value)
        x = x if self.bias is None else x + self.bias.value
        return ops.maxout(x.reshape(*x.shape[:-1], self.pieces, self.units), axis=-2)
