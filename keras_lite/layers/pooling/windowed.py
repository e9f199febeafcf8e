"""Pooling over sliding windows."""

from __future__ import annotations

from typing import Any

from keras_lite.core.arguments import int_tuple
from keras_lite.core.settings import resolve_data_format
from keras_lite.core.types import Tensor
from keras_lite.layers.input_spec import InputSpec
from keras_lite.layers.layer import Layer
from keras_lite.ops import nn
from keras_lite.ops.nn.arguments import Sizes, as_padding


class _Pooling(Layer):
    rank: int
    _starts_built = True

    def __init__(
        self,
        pool_size: Sizes,
        strides: Sizes | None = None,
        padding: str = "valid",
        data_format: str | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.pool_size = int_tuple("pool_size", pool_size, self.rank)
        self.strides = int_tuple(
            "strides", self.pool_size if strides is None else strides, self.rank
        )
        self.padding = as_padding(padding)
        self.data_format = resolve_data_format(data_format)
        self.input_spec = InputSpec(ndim=self.rank + 2)


class _MaxPooling(_Pooling):
    def call(self, inputs: Tensor) -> Tensor:
        return nn.max_pool(inputs, self.pool_size, self.strides, self.padding, self.data_format)


class _AveragePooling(_Pooling):
    def call(self, inputs: Tensor) -> Tensor:
        return nn.average_pool(inputs, self.pool_size, self.strides, self.padding, self.data_format)


class MaxPooling1D(_MaxPooling):
    """The maximum of each window of sequences (batch, steps, channels)."""

    rank = 1

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: str = "valid",
        data_format: str | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(pool_size, strides, padding, data_format, name, **kwargs)


class MaxPooling2D(_MaxPooling):
    """The maximum of each window of images (batch, height, width, channels)."""

    rank = 2

    def __init__(
        self,
        pool_size: Sizes = (2, 2),
        strides: Sizes | None = None,
        padding: str = "valid",
        data_format: str | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(pool_size, strides, padding, data_format, name, **kwargs)


class MaxPooling3D(_MaxPooling):
    """The maximum of each window of volumes (batch, depth, height, width, channels)."""

    rank = 3

    def __init__(
        self,
        pool_size: Sizes = (2, 2, 2),
        strides: Sizes | None = None,
        padding: str = "valid",
        data_format: str | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(pool_size, strides, padding, data_format, name, **kwargs)


class AveragePooling1D(_AveragePooling):
    """The mean of each window of sequences (batch, steps, channels)."""

    rank = 1


class AveragePooling2D(_AveragePooling):
    """The mean of each window of images (batch, height, width, channels)."""

    rank = 2


class AveragePooling3D(_AveragePooling):
    """The mean of each window of volumes (batch, depth, height, width, channels)."""

    rank = 3
