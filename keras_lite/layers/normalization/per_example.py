"""Normalizations that treat each example on its own."""

from __future__ import annotations

from typing import Any

import numpy as np

from keras_lite.core import masks, quirks
from keras_lite.core.arguments import in_range, positive_int
from keras_lite.core.logging import warn
from keras_lite.core.quirks import Quirk
from keras_lite.core.types import Axis, Identifier, Shape, Tensor
from keras_lite.kernels import norm
from keras_lite.layers.input_spec import InputSpec
from keras_lite.layers.layer import Layer
from keras_lite.layers.normalization.base import ScaledNormalization, sizes_along
from keras_lite.ops import nn
from keras_lite.ops.nn.arguments import widened


def _as_list(axis: Axis) -> list[int]:
    axes = np.atleast_1d(axis)
    if axes.dtype.kind != "i":
        raise TypeError(f"`axis` is {axis!r}; use an integer or a list of integers.")
    return axes.tolist()


def _warn_if_over_steps(layer: Any, x: Tensor) -> None:
    mask = masks.own_mask(x)
    if mask is not None and any(axis % x.ndim < mask.ndim for axis in _as_list(layer.axis)):
        warn(
            f"Layer '{layer.name}' normalizes over masked steps too; leave the steps out of its "
            "`axis`, or use `GroupNormalization`, which skips them."
        )


class LayerNormalization(ScaledNormalization):
    """Standardizes each example: `gamma * (x - mean) / sqrt(variance + epsilon) + beta`.

    Unlike `BatchNormalization`, it looks at no other example, and computes the same in training and
    outside it. The output has the input's shape.

    Args:
        axis: The axis, or a list of axes, to take the mean and the variance over. `gamma` and
            `beta` have their sizes.

    >>> print(layers.LayerNormalization()(np.array([[10.0, 30.0], [500.0, 100.0]])).round(2))
    [[-1.  1.]
     [ 1. -1.]]
    """

    _config_extra = ("rms_scaling",)

    def __init__(
        self,
        axis: Axis = -1,
        epsilon: float = 0.001,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Identifier = "zeros",
        gamma_initializer: Identifier = "ones",
        beta_regularizer: Identifier = None,
        gamma_regularizer: Identifier = None,
        beta_constraint: Identifier = None,
        gamma_constraint: Identifier = None,
        **kwargs: Any,
    ) -> None:
        rms_scaling = kwargs.pop("rms_scaling", False)
        self._init_from(locals())
        self.axis = axis if isinstance(axis, int) else _as_list(axis)
        self.rms_scaling, self.autocast = rms_scaling, False

    def build(self, input_shape: Shape) -> None:
        sizes_along(_as_list(self.axis), input_shape, self.name)
        self.axis = sorted(axis % len(input_shape) for axis in _as_list(self.axis))
        shape = [input_shape[axis] for axis in self.axis]
        if self.rms_scaling:
            self.gamma, self.beta = self._weight("gamma", shape, autocast=False), None
        else:
            self._build_gamma_and_beta(shape)

    def call(self, inputs: Tensor) -> Tensor:
        _warn_if_over_steps(self, inputs)
        y = nn.layer_normalization(
            inputs, self.gamma, self.beta, self.axis, self.epsilon, rms_scaling=self.rms_scaling
        )
        return y.astype(self.compute_dtype)


class GroupNormalization(ScaledNormalization):
    """Standardizes groups of channels in each example, then scales and shifts each channel.

    A group's mean and variance are taken over its channels and all unmasked positions, so they do
    not depend on the batch. The output has the input's shape.

    Args:
        groups: The number of groups, which must divide the channels. -1 makes each channel a group.
        axis: The axis of the channels.
    """

    _subject_to = Quirk.MASK_IGNORED

    def __init__(
        self,
        groups: int = 32,
        axis: int = -1,
        epsilon: float = 0.001,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Identifier = "zeros",
        gamma_initializer: Identifier = "ones",
        beta_regularizer: Identifier = None,
        gamma_regularizer: Identifier = None,
        beta_constraint: Identifier = None,
        gamma_constraint: Identifier = None,
        **kwargs: Any,
    ) -> None:
        self._init_from(locals())
        if in_range("epsilon", epsilon, 0) == 0:
            warn("`epsilon` is 0, so a group of equal values gives NaN; use a positive one.")
        self.groups = groups if groups == -1 else positive_int("groups", groups)
        self.axis, self.autocast = axis, False

    def build(self, input_shape: Shape) -> None:
        (channels,) = sizes_along([self.axis], input_shape, self.name)
        self.groups = channels if self.groups == -1 else self.groups
        if channels % self.groups:
            raise ValueError(
                f"Layer '{self.name}' cannot split {channels} channels into {self.groups} groups; "
                "make `groups` a divisor of the channels."
            )
        self._build_gamma_and_beta((channels,))
        self.input_spec = InputSpec(ndim=len(input_shape), axes={self.axis: channels})

    def call(self, inputs: Tensor) -> Tensor:
        axis, mask, where = self.axis % inputs.ndim, masks.own_mask(inputs), None
        if mask is not None and mask.ndim <= axis and not quirks.keeps(self, Quirk.MASK_IGNORED):
            where = mask.astype(bool)
        gamma, beta = self._gamma_and_beta()
        y = norm.by_group(widened(inputs), axis, self.groups, where, gamma, beta, self.epsilon)
        return y.astype(self.compute_dtype)


class RMSNormalization(Layer):
    """Divides each example by its root mean square: `scale * x / sqrt(mean(x**2) + epsilon)`.

    Args:
        axis: The axis, or a list of axes, to take the mean over. The learned `scale` has their
            sizes.
        epsilon: Added to the mean, so that nothing is divided by zero.
    """

    def __init__(self, axis: Axis = -1, epsilon: float = 1e-6, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.axis = axis if isinstance(axis, int) else _as_list(axis)
        self.epsilon = epsilon

    def build(self, input_shape: Shape) -> None:
        self.axis = sorted(_as_list(self.axis))
        shape = sizes_along(self.axis, input_shape, self.name)
        self.scale = self.add_weight(shape, "ones", name="scale")

    def call(self, x: Tensor) -> Tensor:
        return nn.rms_normalization(x, self.scale, self.axis, self.epsilon)


class UnitNormalization(Layer):
    """Scales each example to a Euclidean norm of 1. It has no weights.

    Args:
        axis: The axis, or a list of axes, to take the norm over.
    """

    _starts_built = True

    def __init__(self, axis: Axis = -1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.axis = axis if isinstance(axis, int) else _as_list(axis)
        self.supports_masking = True

    def call(self, inputs: Tensor) -> Tensor:
        _warn_if_over_steps(self, inputs)
        return nn.normalize(inputs, self.axis, epsilon=1e-12)
