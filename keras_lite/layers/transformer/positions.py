"""Layers that mark each step of (batch, positions, ...) with its position.

They count from 0, and carry on from the earlier steps under `generate` and `DecodingCache`.
"""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from keras_lite import ops
from keras_lite.core import checks
from keras_lite.core.arguments import in_range, positive_int
from keras_lite.core.context import context
from keras_lite.core.shapes import known
from keras_lite.core.types import Identifier, Shape, Tensor
from keras_lite.layers import decoding
from keras_lite.layers.core.dense import WeightedLayer
from keras_lite.layers.input_spec import InputSpec
from keras_lite.layers.layer import Layer


class LearnedPositions(WeightedLayer):
    """Adds a learned vector for each position to `(batch, positions, features)`.

    Attention alone cannot tell the order of its inputs, and this tells it.

    Args:
        max_length: The number of positions. A longer sequence is an error.
    """

    def __init__(
        self,
        max_length: int,
        embeddings_initializer: Identifier = "uniform",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.max_length = positive_int("max_length", max_length)
        self._set_options(embeddings_initializer=embeddings_initializer)
        self.input_spec = InputSpec(ndim=3)
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        self.embeddings = self._weight("embeddings", (self.max_length, input_shape[-1]))

    def call(self, inputs: Tensor) -> Tensor:
        positions = decoding.positions(inputs.shape[1])
        message = (
            f"Layer '{self.name}' has {self.max_length} positions, but a sequence reaches the "
            "length {value}; shorten it or raise `max_length`."
        )
        if context.decoding is not None:
            checks.require(positions < self.max_length, positions + 1, message)
        elif (known(inputs.shape)[1] or 0) > self.max_length:
            raise ValueError(message.replace("{value}", str(inputs.shape[1])))
        return inputs + self.embeddings.value.at[positions].get(mode="fill")


class SinusoidalPositions(Layer):
    """Adds `ops.sinusoidal_encoding` of each position to `(batch, positions, features)`.

    It has no weights, and no limit on the length.

    Args:
        period: The waves advance by 1 radian a position at the fastest, and by about `1 / period`
            at the slowest.
    """

    def __init__(self, period: float = 10000.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.period = in_range("period", period, 1)
        self.input_spec = InputSpec(ndim=3)
        self.supports_masking = True

    def call(self, inputs: Tensor) -> Tensor:
        positions, depth = decoding.positions(inputs.shape[1]), inputs.shape[-1]
        waves = ops.sinusoidal_encoding(positions, depth, self.period, dtype=self.compute_dtype)
        return inputs + waves


class RotaryPositions(Layer):
    """Rotates pairs of features by an angle that grows with the position, which is axis 1.

    It is meant for the queries and keys of attention, whose products then depend on their distance:
    give it to a multi-head layer as `rotary`. The last axis must have an even size.

    Args:
        period: Sets the rates at which the angles grow, as in `SinusoidalPositions`.
        interleaved: Whether a pair is two neighbours, or a feature from each half of the last axis.
    """

    def __init__(self, period: float = 10000.0, interleaved: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.period, self.interleaved = in_range("period", period, 1), interleaved
        self.input_spec = InputSpec(min_ndim=3)
        self.supports_masking = True

    def call(self, inputs: Tensor) -> Tensor:
        _, length, *heads, depth = inputs.shape
        if depth % 2:
            raise ValueError(f"Layer '{self.name}' got {depth} features; use an even number.")
        positions = decoding.positions(length).reshape(-1, length, *[1] * len(heads))
        exact = jnp.promote_types(inputs.dtype, "float32")
        waves = ops.sinusoidal_encoding(positions, depth, self.period, dtype=exact)
        sin, cos = waves[..., ::2], waves[..., 1::2]
        x, y = (
            (inputs[..., ::2], inputs[..., 1::2]) if self.interleaved else jnp.split(inputs, 2, -1)
        )
        turned = jnp.stack([x * cos - y * sin, x * sin + y * cos], -1 if self.interleaved else -2)
        return turned.reshape(inputs.shape).astype(self.compute_dtype)
