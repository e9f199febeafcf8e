"""Activations as layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from keras_lite import activations
from keras_lite.core import logits, masks
from keras_lite.core.arguments import in_range
from keras_lite.core.types import Axis, Identifier, Shape, Tensor
from keras_lite.layers.core.dense import WeightedLayer
from keras_lite.layers.input_spec import InputSpec
from keras_lite.layers.layer import Layer

__all__ = ["ELU", "Activation", "LeakyReLU", "PReLU", "ReLU", "Softmax"]


class Activation(Layer):
    """An activation function as a layer of its own, such as after a normalization.

    Args:
        activation: The name of a function in `activations`, such as `"relu"`, or any function of
            one tensor.

    >>> print(layers.Activation("relu")(np.array([[-1.0, 2.0]])))
    [[0. 2.]]
    """

    _starts_built = True

    def __init__(self, activation: Identifier, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.activation = activations.get(activation)
        self.supports_masking = True

    def call(self, inputs: Tensor) -> Tensor:
        return self.activation(inputs)


class ELU(Layer):
    """The exponential linear unit: `x` where it is positive, else `alpha * (exp(x) - 1)`.

    Args:
        alpha: Very negative inputs approach `-alpha`.
    """

    _starts_built = True

    def __init__(self, alpha: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.alpha = alpha
        self.supports_masking = True

    def call(self, inputs: Tensor) -> Tensor:
        return activations.elu(inputs, self.alpha)


class ReLU(Layer):
    """The rectified linear unit, which by default is `max(x, 0)`.

    Args:
        max_value: A cap on the output. `None` sets none.
        negative_slope: Up to the threshold, the output is `negative_slope * (x - threshold)`.
        threshold: Inputs above it pass unchanged, but for the cap.

    >>> print(layers.ReLU(max_value=6)(np.array([[-1.0, 2.0, 9.0]])))
    [[0. 2. 6.]]
    """

    _starts_built = True

    def __init__(
        self,
        max_value: float | None = None,
        negative_slope: float = 0.0,
        threshold: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.max_value = None if max_value is None else in_range("max_value", max_value, 0)
        self.negative_slope = in_range("negative_slope", negative_slope, 0)
        self.threshold = in_range("threshold", threshold, 0)
        self.supports_masking = True

    def call(self, inputs: Tensor) -> Tensor:
        return activations.relu(inputs, self.negative_slope, self.max_value, self.threshold)


class LeakyReLU(Layer):
    """`x` where it is positive, else `negative_slope * x`, so that a gradient always flows.

    Args:
        negative_slope: The factor for negative inputs. Keras 2's name for it, `alpha`, works too.

    >>> print(layers.LeakyReLU(0.25)(np.array([[-4.0, 2.0]])))
    [[-1.  2.]]
    """

    _starts_built = True

    def __init__(self, negative_slope: float = 0.3, **kwargs: Any) -> None:
        negative_slope = kwargs.pop("alpha", negative_slope)
        super().__init__(**kwargs)
        self.negative_slope = in_range("negative_slope", negative_slope, 0)
        self.supports_masking = True

    def call(self, inputs: Tensor) -> Tensor:
        return activations.leaky_relu(inputs, self.negative_slope)


class PReLU(WeightedLayer):
    """A leaky ReLU that learns its slopes: `x` where it is positive, else `alpha * x`.

    The weight `alpha` has a slope for each cell of a sample.

    Args:
        shared_axes: The axes along which cells share a slope. For images, `[1, 2]` leaves one for
            each channel. Every axis of unknown size must be listed, but for the batch axis.
    """

    def __init__(
        self,
        alpha_initializer: Identifier = "Zeros",
        alpha_regularizer: Identifier = None,
        alpha_constraint: Identifier = None,
        shared_axes: int | Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._set_options(
            alpha_initializer=alpha_initializer,
            alpha_regularizer=alpha_regularizer,
            alpha_constraint=alpha_constraint,
        )
        self.shared_axes = None if shared_axes is None else np.ravel(shared_axes).tolist()
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        shared = {axis % len(input_shape) for axis in self.shared_axes or ()}
        own = {axis: n for axis, n in enumerate(input_shape) if axis and axis not in shared}
        if None in own.values():
            raise ValueError(
                f"Layer '{self.name}' cannot have a slope for each cell of {input_shape}; list "
                "the axes of unknown size in `shared_axes`."
            )
        self.alpha = self._weight("alpha", [own.get(i, 1) for i in range(1, len(input_shape))])
        self.input_spec = InputSpec(ndim=len(input_shape), axes=own if shared else None)

    def call(self, inputs: Tensor) -> Tensor:
        return activations.relu(inputs) - self.alpha.value * activations.relu(-inputs)


class Softmax(Layer):
    """Turns scores (logits) into probabilities: `exp(x) / sum(exp(x))`.

    Called as `layer(inputs, mask=mask)`, it gives exactly 0 where the mask is false.

    Args:
        axis: The axis, or a list of axes, over which the probabilities sum to 1.

    >>> print(layers.Softmax()(ops.ones((1, 3)), mask=np.array([[True, True, False]])))
    [[0.5 0.5 0. ]]
    """

    _starts_built = True

    def __init__(self, axis: Axis = -1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.axis = axis
        self.supports_masking = True

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        if mask is masks.own_mask(inputs) and mask is not None:
            # A mask of steps matters only to a softmax over the steps.
            is_over_steps = min(np.ravel(self.axis or 0) % inputs.ndim) < mask.ndim
            mask = masks.leading(mask, inputs.ndim) if is_over_steps else None
        if mask is None:
            return activations.softmax(inputs, self.axis)
        lowest = jnp.finfo(jnp.result_type(inputs, float)).min
        probabilities = activations.softmax(jnp.where(mask, inputs, lowest), self.axis)
        return logits.pass_on(probabilities, jnp.where(mask, probabilities, 0))
