"""Normalization by the statistics of the batch."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from keras_lite.core import masks
from keras_lite.core.arguments import BadArgument, in_range, one_of
from keras_lite.core.types import Identifier, Shape, Tensor
from keras_lite.core.variable import Variable
from keras_lite.kernels import norm
from keras_lite.layers.input_spec import InputSpec
from keras_lite.layers.normalization.base import ScaledNormalization, sizes_along
from keras_lite.ops import nn
from keras_lite.ops.nn.arguments import widened


class BatchNormalization(ScaledNormalization):
    """Standardizes each feature: `gamma * (x - mean) / sqrt(variance + epsilon) + beta`.

    In training, the mean and the variance are those of the batch, without its masked steps, and the
    layer keeps moving averages of them. At other times it uses those averages, as it always does if
    it is not `trainable`. The output has the input's shape.

    Args:
        axis: The axis of the features or channels. The statistics are taken over all others.
        momentum: The share of a moving average that each batch leaves as it was. With few batches,
            lower it, or else the averages lag behind.
        moving_mean_initializer, moving_variance_initializer: Gives the average its first values.
        renorm: Whether to correct training's outputs towards the averages, for small batches.
        renorm_clipping: A dict that bounds the correction: its factor by `"rmin"` and `"rmax"`, and
            its shift by `"dmax"`.
        renorm_momentum: The momentum of the averages that the correction is computed from.
        synchronized: Changes nothing, since a batch that is split over devices always counts as
            one.

    >>> x = np.array([[10.0], [30.0]])
    >>> print(layers.BatchNormalization()(x, training=True).round(2))
    [[-1.]
     [ 1.]]
    """

    def __init__(
        self,
        axis: int = -1,
        momentum: float = 0.99,
        epsilon: float = 0.001,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Identifier = "zeros",
        gamma_initializer: Identifier = "ones",
        moving_mean_initializer: Identifier = "zeros",
        moving_variance_initializer: Identifier = "ones",
        beta_regularizer: Identifier = None,
        gamma_regularizer: Identifier = None,
        beta_constraint: Identifier = None,
        gamma_constraint: Identifier = None,
        renorm: bool = False,
        renorm_clipping: dict[str, float] | None = None,
        renorm_momentum: float = 0.99,
        synchronized: bool = False,
        **kwargs: Any,
    ) -> None:
        self._init_from(locals())
        if isinstance(axis, (list, tuple)):
            raise BadArgument(f"`axis` is {axis}; use the one integer that is the features' axis.")
        self.axis, self.synchronized = int(axis), synchronized
        self.momentum = in_range("momentum", momentum, 0, 1)
        self.renorm, self.renorm_momentum = renorm, renorm_momentum
        self.renorm_clipping = (renorm_clipping or {}) if renorm else renorm_clipping
        for key in renorm_clipping or ():
            one_of("a key of renorm_clipping", key, ("rmin", "rmax", "dmax"))
        bounds = {k: v for k, v in (renorm_clipping or {}).items() if renorm and v is not None}
        if bounds.get("rmin", 0) > bounds.get("rmax", jnp.inf) or bounds.get("dmax", 0) < 0:
            raise ValueError(
                f"`renorm_clipping` is {renorm_clipping}, which no correction can meet; keep "
                '"rmax" at least "rmin", and "dmax" at least 0.'
            )

    def build(self, input_shape: Shape) -> None:
        shape = sizes_along([self.axis], input_shape, self.name)
        self._build_gamma_and_beta(shape)

        def average(name: str, **options: Any) -> Variable:
            return self._weight(name, shape, trainable=False, autocast=False, **options)

        self.moving_mean, self.moving_variance = average("moving_mean"), average("moving_variance")
        if self.renorm:
            start = {"initializer": lambda shape, dtype: jnp.sqrt(self.moving_variance.value)}
            self.moving_stddev = average("moving_stddev", **start)
            self.renorm_mean = average("renorm_mean", role="moving_mean")
            self.renorm_stddev = average("renorm_stddev", **start)
        self.input_spec = InputSpec(ndim=len(input_shape), axes={self.axis: shape[0]})

    def call(
        self, inputs: Tensor, training: bool | None = None, mask: Tensor | None = None
    ) -> Tensor:
        x = widened(inputs)
        if not (training and self.trainable):
            mean, variance = self.moving_mean.value, self.moving_variance.value
        elif self.renorm:
            mean, variance = norm.moments(x, *self._cells(x, mask))
            mean, variance = self._renormalize(mean.ravel(), variance.ravel())
        else:
            return self._by_batch(x, mask).astype(self.compute_dtype)
        y = nn.batch_normalization(
            x, mean, variance, self.axis, self.beta, self.gamma, self.epsilon
        )
        return y.astype(self.compute_dtype)

    def _by_batch(self, x: Tensor, mask: Tensor | None) -> Tensor:
        gamma, beta = self._gamma_and_beta()
        axis, where = self.axis % x.ndim, self._cells(x, mask)[1]
        y, mean, variance = norm.by_batch(x, axis, where, gamma, beta, self.epsilon)
        _track(self.moving_mean, mean, self.momentum)
        _track(self.moving_variance, variance, self.momentum)
        return y

    def _cells(self, x: Tensor, mask: Tensor | None) -> tuple[tuple[int, ...], Tensor | None]:
        """The axes that the statistics are taken over, and the cells that count."""
        if mask is not None and mask.ndim >= x.ndim:
            raise ValueError(
                f"Layer '{self.name}' got a mask of shape {mask.shape} for inputs of shape "
                f"{x.shape}; give the mask the leading axes, without the features'."
            )
        axis, where = self.axis % x.ndim, None
        if mask is not None and mask.shape == x.shape[: mask.ndim]:
            where = masks.leading(mask.astype(bool), x.ndim)
        elif mask is not None:  # it leaves out the features' axis
            where = jnp.expand_dims(masks.leading(mask.astype(bool), x.ndim - 1), axis)
        return tuple(i for i in range(x.ndim) if i != axis), where

    def _renormalize(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        """Update the averages; return the moments that turn a standardized z into z * r + d."""
        limits, stddev = self.renorm_clipping or {}, jnp.sqrt(variance + self.epsilon)
        usual = jnp.maximum(self.renorm_stddev.value, self.epsilon**0.5)
        farthest = limits.get("dmax", jnp.inf)
        r = jnp.clip(stddev / usual, limits.get("rmin"), limits.get("rmax"))
        d = jnp.clip((mean - self.renorm_mean.value) / usual, -farthest, farthest)
        r, d = jax.lax.stop_gradient((r, d))
        _track(self.renorm_mean, mean, self.renorm_momentum)
        _track(self.renorm_stddev, stddev, self.renorm_momentum)
        _track(self.moving_mean, mean, self.momentum)
        _track(self.moving_stddev, stddev, self.momentum)
        self.moving_variance.assign(nn.relu(self.moving_stddev.value**2 - self.epsilon))
        return mean - d * stddev / r, (stddev / r) ** 2 - self.epsilon


def _track(average: Variable, value: Tensor, momentum: float) -> None:
    average.assign(average.value * momentum + jax.lax.stop_gradient(value) * (1 - momentum))
