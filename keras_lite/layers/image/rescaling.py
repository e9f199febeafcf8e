"""Scaling pixel values."""

from __future__ import annotations

from typing import Any

from keras_lite.core import settings
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Tensor
from keras_lite.layers.layer import Layer


class Rescaling(Layer):
    """`inputs * scale + offset`, in `compute_dtype`, such as to bring pixels to a range of 0 to 1.

    It acts in training and in inference, and has no weights.

    Args:
        scale: The factor: a number, or one for each channel.
        offset: What is added afterwards, given likewise.

    >>> scaled = layers.Rescaling(1 / 255)(np.array([[0, 51, 255]], "uint8"))
    >>> print(np.array(scaled).round(2))
    [[0.  0.2 1. ]]
    """

    def __init__(self, scale: Tensor, offset: Tensor = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale, self.offset = scale, offset
        self.supports_masking = True

    def call(self, inputs: Tensor) -> Tensor:
        x, scale, offset = (
            to_tensor(value, self.compute_dtype) for value in (inputs, self.scale, self.offset)
        )
        if settings.image_data_format() == "channels_first":
            scale, offset = (v[:, None, None] if v.ndim == 1 else v for v in (scale, offset))
        return x * scale + offset
