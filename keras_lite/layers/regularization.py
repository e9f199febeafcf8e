"""Layers that add noise or a penalty during training."""

from __future__ import annotations

import math
from numbers import Integral
from typing import Any

import jax.numpy as jnp

from keras_lite import random, regularizers
from keras_lite.core import settings
from keras_lite.core.arguments import BadArgument, in_range
from keras_lite.core.types import Identifier, Shape, Tensor
from keras_lite.layers.core.simple import ShapeFreeLayer
from keras_lite.layers.input_spec import InputSpec

__all__ = [
    "ActivityRegularization", "AlphaDropout", "Dropout", "GaussianDropout", "GaussianNoise",
    "SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D",
]  # fmt: skip

_SELU_FLOOR = -1.7580993408473766  # the limit of `selu` for very negative inputs


class _Noise(ShapeFreeLayer):
    """Changes its input in training, unless the attribute named `_strength` is 0.

    Args:
        seed: An integer that makes the sequence of random draws repeatable.
    """

    _strength = "rate"

    def __init__(self, strength: float, seed: int | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        highest = 1 if self._strength == "rate" else math.inf
        setattr(self, self._strength, in_range(self._strength, strength, 0, highest))
        self.seed = seed
        self.seed_generator = random.SeedGenerator(seed) if strength else None

    def _perturb(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        return self._perturb(inputs) if training and getattr(self, self._strength) else inputs


def _below_one(rate: float) -> float:
    if rate == 1:
        raise ValueError("`rate` is 1, which would need an infinite scale; use a lower one.")
    return rate


def _checked_noise_shape(shape: Shape) -> Shape:
    """Sizes that are no plain numbers pass, since a trace has symbolic ones."""
    sizes = tuple(shape) if hasattr(shape, "__iter__") else (0,)
    if any(isinstance(n, (str, float)) or (isinstance(n, Integral) and int(n) < 1) for n in sizes):
        raise BadArgument(
            f"`noise_shape` is {shape!r}; use a tuple of positive integers and Nones."
        )
    return sizes


class Dropout(_Noise):
    """In training, zeroes a random share of its input, which works against overfitting.

    The rest is divided by `1 - rate`, to keep the mean. It acts in `fit`, or when it is called with
    `training=True`. At other times it returns its input.

    Args:
        rate: The share that is dropped, from 0 to 1.
        noise_shape: The shape of the random draw. Along an axis where it is 1, values are dropped
            together. A size of `None` is the input's.

    >>> layer, x = layers.Dropout(0.5), ops.ones((1, 100))
    >>> print(np.unique(layer(x, training=True)))
    [0. 2.]
    >>> print(np.unique(layer(x)))
    [1.]
    """

    rate: float

    def __init__(
        self, rate: float, noise_shape: Shape = None, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(rate, seed, **kwargs)
        self.noise_shape = None if noise_shape is None else _checked_noise_shape(noise_shape)

    def _perturb(self, x: Tensor) -> Tensor:
        return random.dropout(x, self.rate, self.noise_shape, self.seed_generator)


class AlphaDropout(Dropout):
    """Dropout for `selu` networks: in training, it keeps a mean of 0 and a variance of 1.

    Dropped values become the lowest that `selu` can give, and then all are scaled and shifted.
    """

    def _perturb(self, x: Tensor) -> Tensor:
        rate, shape = _below_one(self.rate), random.noise_shape_for(x, self.noise_shape)
        kept = random.uniform(shape, seed=self.seed_generator) >= rate
        scale = ((1 - rate) * (1 + rate * _SELU_FLOOR**2)) ** -0.5
        return scale * (jnp.where(kept, x, _SELU_FLOOR) - rate * _SELU_FLOOR)


class _SpatialDropout(Dropout):
    """Dropout that draws once for each channel of a sample.

    Args:
        data_format: Where the channels' axis is, as in `Conv2D`.
    """

    _rank: int

    def __init__(
        self,
        rate: float,
        data_format: str | None = None,
        seed: int | None = None,
        name: str | None = None,
        dtype: Identifier = None,
    ) -> None:
        super().__init__(rate, seed=seed, name=name, dtype=dtype)
        self.data_format = settings.resolve_data_format(data_format)
        space = (1,) * self._rank
        is_last = self.data_format == "channels_last"
        self.noise_shape = (None, *space, None) if is_last else (None, None, *space)
        self.input_spec = InputSpec(ndim=self._rank + 2)

    def _base_config(self) -> dict[str, Any]:
        return {"name": self.name, "dtype": self.dtype_policy.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        # Older versions of Keras wrote two entries that the constructor does not take.
        layer = super().from_config(
            {key: value for key, value in config.items() if key not in ("trainable", "noise_shape")}
        )
        layer.trainable = config.get("trainable", True)
        return layer


class SpatialDropout1D(_SpatialDropout):
    """`Dropout` of whole channels of sequences, `(batch, steps, channels)`."""

    _rank = 1

    def __init__(
        self,
        rate: float,
        seed: int | None = None,
        name: str | None = None,
        dtype: Identifier = None,
    ) -> None:
        super().__init__(rate, "channels_last", seed, name, dtype)


class SpatialDropout2D(_SpatialDropout):
    """`Dropout` of whole channels of images, `(batch, height, width, channels)`.

    Neighbouring pixels are so alike that dropping single ones hides little from the next layer.
    """

    _rank = 2


class SpatialDropout3D(_SpatialDropout):
    """`Dropout` of whole channels of volumes, `(batch, depth, height, width, channels)`."""

    _rank = 3


class GaussianNoise(_Noise):
    """In training, adds normal noise with a mean of 0. At other times it returns its input.

    Args:
        stddev: The standard deviation of the noise.
    """

    _strength = "stddev"
    stddev: float

    def __init__(self, stddev: float, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(stddev, seed, **kwargs)

    def _perturb(self, x: Tensor) -> Tensor:
        return x + random.normal(x.shape, 0, self.stddev, self.compute_dtype, self.seed_generator)


class GaussianDropout(_Noise):
    """In training, multiplies by normal noise with a mean of 1. At other times it does nothing.

    Args:
        rate: From 0 to below 1. The noise has the variance `rate / (1 - rate)`, as that of a
            `Dropout` of this rate has.
    """

    rate: float

    def __init__(self, rate: float, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(rate, seed, **kwargs)

    def _perturb(self, x: Tensor) -> Tensor:
        stddev = math.sqrt(self.rate / (1 - _below_one(self.rate)))
        return x * random.normal(x.shape, 1, stddev, self.compute_dtype, self.seed_generator)


class ActivityRegularization(ShapeFreeLayer):
    """Returns its input, and adds penalties on it, divided by the batch size, to the loss.

    Args:
        l1: The factor of `sum(abs(x))`.
        l2: The factor of `sum(x**2)`.
    """

    def __init__(self, l1: float = 0.0, l2: float = 0.0, **kwargs: Any) -> None:
        super().__init__(activity_regularizer=regularizers.L1L2(l1, l2), **kwargs)
        self.l1, self.l2 = l1, l2

    def call(self, inputs: Tensor) -> Tensor:
        return inputs

    def _base_config(self) -> dict[str, Any]:
        return {k: v for k, v in super()._base_config().items() if k != "activity_regularizer"}
