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
from keras_lite.layers.image.changes import Change, Draws, each, read, recolor
from keras_lite.ops.image import gaussian_blur, hsv_to_rgb, rgb_to_grayscale, rgb_to_hsv
from keras_lite.ops.image.filters import correlate
from keras_lite.ops.image.layout import LAST


class FactorLayer(RandomImageLayer):
    """A layer whose `factor` is a range, or a number `f` for `(max(-f, lowest), f)`.

    Args:
        factor: The probability of changing an image is drawn from this `(low, high)`, or from
            `(0, f)` for a number `f`. So 1.0 changes half of the images, and `(1, 1)` all.
    """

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
    """In training, brightens or darkens each image by adding a random amount to all its values.

    Args:
        factor: The range of that amount, in fractions of `value_range` from -1 to 1. A number `f`
            means `(-f, f)`.
    """

    _lowest = -1

    def __init__(
        self, factor: Any, value_range: Any = (0, 255), seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(factor, value_range, seed=seed, **kwargs)

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        low, high = self.value_range
        return {"rgb_delta": per_image(shape, self.factor, seed) * (high - low)}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        return recolor(lambda x: self._clip(x + each(drawn, "rgb_delta")))


class RandomContrast(FactorLayer):
    """In training, scales each image's channels about their means by a random gain.

    Args:
        factor: A pair `(a, b)` from 0 to 1 gives gains from `1 - a` to `1 + b`, where `a` is the
            smaller of the two. A number `f` means `(0, f)`.
    """

    _scales_by_range = False

    def __init__(
        self, factor: Any, value_range: Any = (0, 255), seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(factor, value_range, seed=seed, **kwargs)

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        return {"contrast_factor": per_image(shape, (1 - self.factor[0], 1 + self.factor[1]), seed)}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        gain = each(drawn, "contrast_factor")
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
    """In training, multiplies each RGB image's saturation by `s / (1 - s)`, for a random `s`.

    Args:
        factor: The range of `s`, in which 0 or less is grey, 0.5 no change and 1 full saturation. A
            number `f` means `(-f, f)`.
    """

    _scales_by_range = False
    _lowest = -1

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        f = draw(shape[:1], self.factor, seed)
        return {"factor": f / (1 - f + settings.epsilon())}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        return recolor(_in_hsv(1, lambda s: self._clip(s * each(drawn, "factor"))))


class RandomHue(FactorLayer):
    """In training, turns each RGB image's colours around the colour wheel, in either direction.

    Args:
        factor: The range of the angle, in fractions of half a turn. A number `f` means `(0, f)`.
    """

    _scales_by_range = False

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        half_turn = jnp.where(draw(shape[:1], (0, 1), seed) > 0.5, -0.5, 0.5)
        return {"factor": half_turn * draw(shape[:1], self.factor, seed)}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        rotate = _in_hsv(0, lambda hue: hue + each(drawn, "factor"))
        return self._in_bytes(lambda x: jnp.clip(rotate(x), 0, 255))


class RandomColorDegeneration(FactorLayer):
    """In training, blends each RGB image with its grey version by a random amount.

    Args:
        factor: The range of that amount: 0 is no change, 1 is grey, and down to -1 strengthens the
            colours. A number `f` means `(-f, f)`.
    """

    _scales_by_range = False
    _lowest = -1

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        return {"factor": per_image(shape, self.factor, seed)}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        amount = each(drawn, "factor")
        return recolor(lambda x: self._clip(blend(x, rgb_to_grayscale(x, LAST), amount)))


class RandomSharpness(FactorLayer):
    """In training, blurs or sharpens each image by a random amount.

    Args:
        factor: The range of that amount: 0 blurs, 0.5 is no change and 1 sharpens. A number `f`
            means `(0, f)`.
    """

    _scales_by_range = False

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        return {"factor": draw(shape[:1], self.factor, seed)}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        amount = 2 * each(drawn, "factor")

        def sharpen(x: Tensor) -> Tensor:
            smooth = (correlate(x, (1, 1, 1), (1, 1, 1)) + 4 * x) / 13
            return self._clip(blend(smooth, x, amount))

        return recolor(sharpen)


class RandomPosterization(FactorLayer):
    """In training, leaves each image fewer colours, by keeping only the top bits of its values.

    Args:
        factor: The number of bits kept, out of 8, goes from `factor[0]` up to, but not including,
            `factor[1]`. A number `f` means `(1, f)`, and equal bounds mean that many bits.
    """

    _lowest, _highest = 1, 8

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        low, high = map(int, self.factor)
        bits = low if low == high else random.randint(shape[:1], low, high, "uint8", seed)
        return {"shift_factor": jnp.broadcast_to(8 - bits, shape[:1])}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        step = 2.0 ** each(drawn, "shift_factor")
        return self._in_bytes(lambda x: jnp.floor(jnp.clip(x, 0, 255) / step) * step)


class RandomInvert(FactorLayer):
    """In training, turns some images into negatives, by mirroring values within `value_range`."""

    def __init__(
        self,
        factor: Any = 1.0,
        value_range: Any = (0, 255),
        seed: int | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(factor, value_range, data_format, seed, **kwargs)

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        return {"apply_inversion": chosen(shape, self.factor, seed)}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        where = each(drawn, "apply_inversion")
        return recolor(lambda x: jnp.where(where, sum(self.value_range) - x, x))


class RandomGaussianBlur(FactorLayer):
    """In training, blurs some images with a Gaussian filter.

    Args:
        kernel_size: The filter's size in pixels: an odd integer, or two for the height and the
            width.
        sigma: The range, within 0 to 1, of its standard deviation, which is drawn for each batch. A
            number `s` means `(0, s)`.
    """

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

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        where = chosen(shape, self.factor, seed)
        return {"should_apply_blur": where, "blur_factor": draw((2,), self.sigma, seed)}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        where = each(drawn, "should_apply_blur")
        options = self.kernel_size, read(drawn, "blur_factor"), LAST
        return recolor(lambda x: self._clip(jnp.where(where, gaussian_blur(x, *options), x)))


class RandomGrayscale(RandomImageLayer):
    """In training, turns some RGB images grey. They keep their three channels.

    Args:
        factor: The probability for each image.
    """

    def __init__(
        self,
        factor: float = 0.5,
        data_format: str | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self.factor = in_range("factor", factor, 0, 1)

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        return {"apply_grayscale": per_image(shape, (0, 1), seed) < self.factor}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        is_bare = hasattr(drawn, "shape")  # Keras's form
        where = each({"apply_grayscale": drawn} if is_bare else drawn, "apply_grayscale")
        return recolor(lambda x: jnp.where(where, rgb_to_grayscale(x, LAST), x))


class Solarization(RandomImageLayer):
    """In training, brightens each image at random, then inverts its values from a threshold up.

    Each factor is a range from 0 to 1, or a number `f` for `(0, f)`. As in Keras, its upper bound
    is a fraction of `value_range`, but its lower bound counts in 255ths of it.

    Args:
        addition_factor: The range of the amount that is added.
        threshold_factor: The range of the threshold. At 0, all values are inverted.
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

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        # Keras scales only the upper bound.
        ranges = self.addition_factor, self.threshold_factor
        addition, threshold = (per_image(shape, (low, 255 * high), seed) for low, high in ranges)
        return {"additions": addition, "thresholds": threshold}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        addition, threshold = each(drawn, "additions"), each(drawn, "thresholds")

        def solarize(x: Tensor) -> Tensor:
            x = jnp.clip(x + addition, 0, 255)
            return jnp.where(x < threshold, x, 255 - x)

        return self._in_bytes(solarize)
