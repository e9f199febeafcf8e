"""Identity, Masking and Wrapper."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from keras_lite import ops
from keras_lite.core import masks, symbolic
from keras_lite.core.types import Shape, Tensor
from keras_lite.layers.layer import Layer


class ShapeFreeLayer(Layer):
    """A base for built-in layers that have nothing to build and that keep their input's mask."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.built = not self._overrides_method("build")


class Identity(ShapeFreeLayer):
    """Returns its input, which may be a nest of tensors."""

    def call(self, inputs: Any) -> Any:
        return inputs

    def compute_output_spec(self, inputs: Any) -> Any:
        # Not traced, so that strings can pass too.
        return symbolic.substitute(inputs, symbolic.fresh)


class Masking(ShapeFreeLayer):
    """Marks the padding in sequences, so that later layers skip it.

    In `(batch, steps, features)`, a step is padding if all of its features equal `mask_value`. The
    output is the input with zeros at those steps, and carries the mask.

    Args:
        mask_value: The number that the sequences were padded with. It may be NaN.

    >>> padded = np.array([[[2.0], [4.0], [-1.0]]])
    >>> print(layers.GlobalAveragePooling1D()(layers.Masking(mask_value=-1.0)(padded)))
    [[3.]]
    """

    def __init__(self, mask_value: Any = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mask_value = mask_value

    def compute_mask(self, inputs: Tensor, mask: Tensor = None) -> Tensor:
        if self.mask_value != self.mask_value:  # NaN equals nothing
            return ops.any(~ops.isnan(inputs), axis=-1)
        return ops.any(ops.not_equal(inputs, self.mask_value), axis=-1)

    def call(self, inputs: Tensor) -> Tensor:
        mask = self.compute_mask(inputs)
        return masks.set_mask(jnp.where(mask[..., None], inputs, jnp.zeros_like(inputs)), mask)


class Wrapper(Layer):
    """The base of layers that add to another layer.

    Args:
        layer: The layer to wrap, which is kept as the attribute `layer`.
    """

    def __init__(self, layer: Layer, **kwargs: Any) -> None:
        if not isinstance(layer, Layer):
            raise ValueError(f"`layer` is {layer!r}; pass a layer instance, such as `Dense(3)`.")
        super().__init__(**kwargs)
        self.layer = layer
        if not self.trainable:
            layer.trainable = False

    def build(self, input_shape: Shape = None) -> None:
        if not self.layer.built:
            self.layer.build(input_shape)
