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
    """Reduces each window of each channel to one number.

    Args:
        pool_size: The size of the window: an integer, or one for each spatial axis.
        strides: How far the window moves at a time. `None` is `pool_size`, so that none overlap.
        padding: `"valid"` uses only windows that lie inside the input. `"same"` lets them reach
            over its edges, where nothing counts, so that a size `n` becomes `ceil(n / strides)`.
        data_format: Where the channels' axis is, as in `Conv2D`.
    """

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
    """Shortens sequences, `(batch, steps, channels)`, by keeping the maximum of each window."""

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
    """Shrinks images, `(batch, height, width, channels)`, by keeping the maximum of each window.

    Each channel is pooled on its own. The defaults halve the height and the width.

    >>> image = np.array([[1.0, 2.0, 5.0, 0.0], [3.0, 4.0, 1.0, 1.0]]).reshape(1, 2, 4, 1)
    >>> print(layers.MaxPooling2D(pool_size=2)(image)[0, :, :, 0])
    [[4. 5.]]
    """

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
    """Shrinks volumes, `(batch, depth, height, width, channels)`, to each window's maximum."""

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
    """Shortens sequences, `(batch, steps, channels)`, by taking the mean of each window."""

    rank = 1


class AveragePooling2D(_AveragePooling):
    """Shrinks images, `(batch, height, width, channels)`, by taking the mean of each window.

    >>> layers.AveragePooling2D(pool_size=2)(ops.ones((1, 8, 8, 3))).shape
    (1, 4, 4, 3)
    """

    rank = 2


class AveragePooling3D(_AveragePooling):
    """Shrinks volumes, `(batch, depth, height, width, channels)`, to each window's mean."""

    rank = 3
