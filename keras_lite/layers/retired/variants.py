"""Settings and behaviours that Keras 2's layers had, as layers of their own."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp

from keras_lite.core.arguments import int_tuple
from keras_lite.core.types import Shape, Tensor
from keras_lite.layers import normalization
from keras_lite.layers.image.base import RandomImageLayer, draw, factor_range
from keras_lite.layers.image.changes import Change, Draws, move, read
from keras_lite.layers.image.geometry import following
from keras_lite.layers.image.sizes import Resizing
from keras_lite.layers.layer import Layer
from keras_lite.layers.normalization.base import sizes_along
from keras_lite.layers.reshaping import UpSampling2D
from keras_lite.layers.retired import tf_images
from keras_lite.ops.image import sizes, warps
from keras_lite.ops.image.layout import LAST, as_batch, narrowed


class SwapBatchAndTime(Layer):
    """Exchanges the first two axes. It stands on both sides of an RNN that was `time_major`."""

    def call(self, inputs: Tensor) -> Tensor:
        return jnp.swapaxes(inputs, 0, 1)

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None) -> Tensor | None:
        return None if previous_mask is None else self.call(previous_mask)


# It keeps the name because the class's name is a part of the weights' paths in a file.
class BatchNormalization(normalization.BatchNormalization):
    """With statistics for each combination of indices along several `axes`."""

    _config_extra = ("axes",)
    _config_omit = ("axis",)

    def __init__(self, axes: list[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.axes = tuple(sorted(axes))

    def _config_parameters(self, constructor: Any) -> list[str]:
        return super()._config_parameters(normalization.BatchNormalization.__init__)

    def build(self, input_shape: Shape) -> None:
        super().build((None, math.prod(sizes_along(list(self.axes), input_shape, self.name))))
        self.input_spec = None

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        last = tuple(range(-len(self.axes), 0))
        x = jnp.moveaxis(inputs, self.axes, last)
        y = super().call(x.reshape(-1, self.moving_mean.shape[0]), training)
        return jnp.moveaxis(y.reshape(x.shape), last, self.axes)


class CornerUpSampling2D(UpSampling2D):
    """Bilinear, as in TensorFlow 1: the first pixels of the input and of the output coincide."""

    def call(self, inputs: Tensor) -> Tensor:
        x, restore = as_batch(inputs, self.data_format)
        size = [n * times for n, times in zip(x.shape[1:3], int_tuple("size", self.size, 2))]
        return restore(tf_images.resize_bilinear(x, size).astype(x.dtype))


class AreaResizing(Resizing):
    """Each new pixel is the mean of the area that it covers."""

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        size = self.height, self.width
        box = sizes.central_box(shape, size) if self.crop_to_aspect_ratio else ()
        return move(
            lambda x, _: narrowed(tf_images.resize_area(x[:, *box], size), x.dtype),
            self._points(shape),
        )


class _RandomStretch(RandomImageLayer):
    """Stretches a batch by `1 + factor` about its centre. Compiled code has fixed shapes, so the
    images keep their size, and are cut off or mirrored at the edges."""

    _axis: int
    _moves_boxes = True

    def __init__(
        self, factor: Any, interpolation: str = "bilinear", seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(seed, **kwargs)
        self.factor, self.interpolation = (
            factor_range("factor", factor, -1, math.inf),
            interpolation,
        )

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        return {"factor": draw((), self.factor, seed)}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        step, middle = 1 / (1 + read(drawn, "factor")), (shape[self._axis] - 1) / 2
        row = 3 * (2 - self._axis)  # the coefficients for x come first
        transform = jnp.array([1.0, 0, 0, 0, 1, 0, 0, 0])
        transform = transform.at[row + row // 3].set(step).at[row + 2].set(middle * (1 - step))
        return move(
            lambda x, how: warps.affine_transform(x, transform, how, "reflect", 0, LAST),
            following(transform),
            "nearest" if self.interpolation == "nearest" else "bilinear",
        )


class RandomHeight(_RandomStretch):
    """Stretches images vertically in training."""

    _axis = 1


class RandomWidth(_RandomStretch):
    """Stretches images horizontally in training."""

    _axis = 2
