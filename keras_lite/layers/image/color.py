"""Augmentations of colour and sharpness. Each leaves labels and segmentation masks alone."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from keras_lite import random
from keras_lite.core import settings
from keras_lite.core.arguments import in_range, int_tuple
from keras_lite.core.types import Shape, Tensor
from keras_lite.layers.image.base import (
    RandomImageLayer,
    checked_value_range,
    chosen,
    draw,
    factor_range,
    per_image,
)
from keras_lite.layers.image.changes import Change, recolor
from keras_lite.ops.image import gaussian_blur, hsv_to_rgb, rgb_to_grayscale, rgb_to_hsv
from keras_lite.ops.image.filters import correlate
from keras_lite.ops.image.layout import LAST


class FactorLayer(RandomImageLayer):
    """A layer whose `factor` is a range, or a number `f` for `(max(-f, lowest), f)`."""

    _lowest, _highest = 0, 1

    def __init__(
        self,
        factor: Any,
        value_range: Any = (0, 255),
        data_format: str | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self.factor = factor_range("factor", factor, self._lowest, self._highest)
        self.value_range = checked_value_range(value_range)


class RandomBrightness(FactorLayer):
    """Adds a fraction of `value_range`, drawn from `factor` or `(-factor, factor)`."""

    _lowest = -1

    def __init__(
        self, factor: Any, value_range: Any = (0, 255), seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(factor, value_range, seed=seed, **kwargs)

    def _plan(self, shape: Shape, seed: Any) -> Change:
        shift = per_image(shape, self.factor, seed) * (self.value_range[1] - self.value_range[0])
        return recolor(lambda x: self._clip(x + shift))


class RandomContrast(FactorLayer):
    """Scales each channel about its mean, by `1 - factor[0]` to `1 + factor[1]`.

    A number `f` means `(0, f)`.
    """

    _scales_by_range = False

    def __init__(
        self, factor: Any, value_range: Any = (0, 255), seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(factor, value_range, seed=seed, **kwargs)

    def _plan(self, shape: Shape, seed: Any) -> Change:
        gain = per_image(shape, (1 - self.factor[0], 1 + self.factor[1]), seed)
        return recolor(lambda x: self._clip(blend(x.mean((1, 2), keepdims=True), x, gain)))


def blend(start: Tensor, end: Tensor, amount: Tensor) -> Tensor:
    """`start` at an `amount` of 0, `end` at 1, and further along the line beyond them."""
    return start + amount * (end - start)


def _in_hsv(channel: int, change: Any) -> Any:
    def apply(x: Tensor) -> Tensor:
        planes = jnp.split(rgb_to_hsv(x, LAST), 3, -1)
        planes[channel] = change(planes[channel])
        return hsv_to_rgb(jnp.concatenate(planes, -1), LAST)

    return apply


class RandomSaturation(FactorLayer):
    """Multiplies saturation by `f / (1 - f)`, for `f` from `factor`: 0 is grey, 0.5 no change."""

    _scales_by_range = False
    _lowest = -1

    def _plan(self, shape: Shape, seed: Any) -> Change:
        f = per_image(shape, self.factor, seed)
        return recolor(_in_hsv(1, lambda s: self._clip(s * (f / (1 - f + settings.epsilon())))))


class RandomHue(FactorLayer):
    """Turns the hue, either way, by a fraction of half a turn from `factor` or `(0, factor)`."""

    _scales_by_range = False

    def _plan(self, shape: Shape, seed: Any) -> Change:
        half_turn = jnp.where(per_image(shape, (0, 1), seed) > 0.5, -0.5, 0.5)
        turn = half_turn * per_image(shape, self.factor, seed)
        rotate = _in_hsv(0, lambda hue: hue + turn)
        return self._in_bytes(lambda x: jnp.clip(rotate(x), 0, 255))


class RandomColorDegeneration(FactorLayer):
    """Blends images with their grey version, by an amount from `factor` or `(-factor, factor)`."""

    _scales_by_range = False
    _lowest = -1

    def _plan(self, shape: Shape, seed: Any) -> Change:
        amount = per_image(shape, self.factor, seed)
        return recolor(lambda x: self._clip(blend(x, rgb_to_grayscale(x, LAST), amount)))


class RandomSharpness(FactorLayer):
    """Blurs (0), keeps (0.5) or sharpens (1) images, by a value from `factor` or `(0, factor)`."""

    _scales_by_range = False

    def _plan(self, shape: Shape, seed: Any) -> Change:
        amount = 2 * per_image(shape, self.factor, seed)

        def sharpen(x: Tensor) -> Tensor:
            smooth = (correlate(x, (1, 1, 1), (1, 1, 1)) + 4 * x) / 13
            return self._clip(blend(smooth, x, amount))

        return recolor(sharpen)


class RandomPosterization(FactorLayer):
    """Keeps the top bits of each value: from `factor[0]` up to, but not including, `factor[1]`.

    A number `f` means `(1, f)`, and equal bounds mean that many bits.
    """

    _lowest, _highest = 1, 8

    def _plan(self, shape: Shape, seed: Any) -> Change:
        low, high = map(int, self.factor)
        bits = low if low == high else random.randint((shape[0], 1, 1, 1), low, high, "uint8", seed)
        step = 2.0 ** (8 - bits)
        return self._in_bytes(lambda x: jnp.floor(jnp.clip(x, 0, 255) / step) * step)


class RandomInvert(FactorLayer):
    """With a probability from `factor` or `(0, factor)`, mirrors values within `value_range`."""

    def __init__(
        self,
        factor: Any = 1.0,
        value_range: Any = (0, 255),
        seed: int | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(factor, value_range, data_format, seed, **kwargs)

    def _plan(self, shape: Shape, seed: Any) -> Change:
        where = chosen(shape, self.factor, seed)
        return recolor(lambda x: jnp.where(where, sum(self.value_range) - x, x))


class RandomGaussianBlur(FactorLayer):
    """With a probability from `factor` or `(0, factor)`, blurs by a deviation from `sigma`."""

    _scales_by_range = False

    def __init__(
        self,
        factor: Any = 1.0,
        kernel_size: Any = 3,
        sigma: Any = 1.0,
        value_range: Any = (0, 255),
        data_format: str | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(factor, value_range, data_format, seed, **kwargs)
        self.kernel_size = int_tuple("kernel_size", kernel_size, 2)
        self.sigma = factor_range("sigma", sigma)
        if not all(size % 2 for size in self.kernel_size):
            raise ValueError(f"`kernel_size` is {kernel_size!r}; use odd sizes.")

    def _plan(self, shape: Shape, seed: Any) -> Change:
        where = chosen(shape, self.factor, seed)
        options = self.kernel_size, draw((2,), self.sigma, seed), LAST
        return recolor(lambda x: self._clip(jnp.where(where, gaussian_blur(x, *options), x)))


class RandomGrayscale(RandomImageLayer):
    """Turns images grey with the probability `factor`. They keep their channels."""

    def __init__(
        self,
        factor: float = 0.5,
        data_format: str | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self.factor = in_range("factor", factor, 0, 1)

    def _plan(self, shape: Shape, seed: Any) -> Change:
        where = per_image(shape, (0, 1), seed) < self.factor
        return recolor(lambda x: jnp.where(where, rgb_to_grayscale(x, LAST), x))


class Solarization(RandomImageLayer):
    """Brightens by a random amount, then inverts the values from a random threshold up.

    Each factor is a range of fractions of `value_range`, or a number `f` for `(0, f)`.
    """

    def __init__(
        self,
        addition_factor: Any = 0.0,
        threshold_factor: Any = 0.0,
        value_range: Any = (0, 255),
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, **kwargs)
        self.addition_factor = factor_range("addition_factor", addition_factor)
        self.threshold_factor = factor_range("threshold_factor", threshold_factor)
        self.value_range = checked_value_range(value_range)

    def _plan(self, shape: Shape, seed: Any) -> Change:
        # Keras scales only the upper bound.
        ranges = self.addition_factor, self.threshold_factor
        addition, threshold = (per_image(shape, (low, 255 * high), seed) for low, high in ranges)

        def solarize(x: Tensor) -> Tensor:
            x = jnp.clip(x + addition, 0, 255)
            return jnp.where(x < threshold, x, 255 - x)

        return self._in_bytes(solarize)
