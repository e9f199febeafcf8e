"""Pooling to a given output size."""

from __future__ import annotations

from typing import Any

from keras_lite.core.arguments import int_tuple
from keras_lite.core.settings import resolve_data_format
from keras_lite.core.types import Tensor
from keras_lite.layers.input_spec import InputSpec
from keras_lite.layers.layer import Layer
from keras_lite.ops import nn
from keras_lite.ops.nn.arguments import Sizes


class _AdaptivePooling(Layer):
    """Pooling over evenly spread windows, which overlap where the sizes do not divide.

    Args:
        output_size: The size of the result: an integer, or one for each spatial axis.
        data_format: Where the channels' axis is, as in `Conv2D`.
    """

    rank: int

    def __init__(self, output_size: Sizes, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.output_size = int_tuple("output_size", output_size, self.rank)
        self.data_format = resolve_data_format(data_format)
        self.input_spec = InputSpec(ndim=self.rank + 2)


class _AdaptiveMax(_AdaptivePooling):
    def call(self, inputs: Tensor) -> Tensor:
        return nn.adaptive_max_pool(inputs, self.output_size, self.data_format)


class _AdaptiveAverage(_AdaptivePooling):
    def call(self, inputs: Tensor) -> Tensor:
        return nn.adaptive_average_pool(inputs, self.output_size, self.data_format)


class AdaptiveMaxPooling1D(_AdaptiveMax):
    """Shrinks `(batch, steps, channels)` to `output_size` steps, each the maximum of a window."""

    rank = 1


class AdaptiveMaxPooling2D(_AdaptiveMax):
    """Shrinks `(batch, height, width, channels)` to `output_size`, by the maxima of windows."""

    rank = 2


class AdaptiveMaxPooling3D(_AdaptiveMax):
    """Shrinks `(batch, depth, height, width, channels)` to `output_size`, by windows' maxima."""

    rank = 3


class AdaptiveAveragePooling1D(_AdaptiveAverage):
    """Shrinks `(batch, steps, channels)` to `output_size` steps, each the mean of a window."""

    rank = 1


class AdaptiveAveragePooling2D(_AdaptiveAverage):
    """Shrinks `(batch, height, width, channels)` to `output_size`, by the means of windows."""

    rank = 2


class AdaptiveAveragePooling3D(_AdaptiveAverage):
    """Shrinks `(batch, depth, height, width, channels)` to `output_size`, by windows' means."""

    rank = 3
