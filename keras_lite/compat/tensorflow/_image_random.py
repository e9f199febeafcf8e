"""The random ops of `tf.image`. The distributions are TensorFlow's; the numbers drawn are not."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.compat.tensorflow import _image_colors as colors
from keras_lite.compat.tensorflow._image_files import adjust_jpeg_quality
from keras_lite.compat.tensorflow._image_sizes import flip_left_right, flip_up_down, size_of, window
from keras_lite.compat.tensorflow._op import Own, defined, ints, known, op, static, xp
from keras_lite.compat.tensorflow.random import draw_key
from keras_lite.core.types import Tensor


def _hashed(key: Any, bits: Any, word: Any) -> Any:
    """24 bits, by MurmurHash's last step. `word` makes a number of 32 bits of the key's kind."""
    bits = bits * word(0x9E3779B9) & word(2**32 - 1)
    for part in key:
        bits ^= part
        bits = (bits ^ bits >> 16) * word(0x85EBCA6B) & word(2**32 - 1)
        bits = (bits ^ bits >> 13) * word(0xC2B2AE35) & word(2**32 - 1)
    return bits >> 8


def _uniform(count: int, seed: Any) -> Tensor:
    """Numbers from 0 to under 1, which one key gives alike on the host and in JAX.

    So one seed flips an image and its mask alike, even if only one of their `map`s is compiled.
    """
    if isinstance(key := draw_key(seed), jax.core.Tracer):
        bits = _hashed(key, jnp.arange(1, count + 1, dtype="uint32"), np.uint32)
        return bits.astype("float32") * 2.0**-24
    key = key.tolist()  # Python's numbers are far quicker than NumPy's for so few
    return np.array([_hashed(key, i + 1, int) * 2.0**-24 for i in range(count)], "float32")


def _between(low: float, high: float, seed: Any, least: float = -math.inf) -> Tensor:
    if not least <= (low := static(low)) <= (high := static(high)):
        raise ValueError(f"The range {low} to {high} is reversed or negative; correct its bounds.")
    return _uniform(1, seed)[0] * (high - low) + low


def _adjusted(adjust: Any, image: Tensor, amount: Tensor) -> Tensor:
    """Two NumPy operands are already as the op would make them."""
    is_ready = xp.module is np and isinstance(amount, np.generic)
    return (adjust.__wrapped__ if is_ready else adjust)(image, amount)


def _sometimes(flip: Any, image: Tensor, seed: Any) -> Tensor:
    size_of(image)
    chosen = _uniform(len(image) if image.ndim == 4 else 1, seed) < 0.5
    if isinstance(chosen, np.ndarray) and len(chosen) == 1:
        return flip.__wrapped__(image) if chosen[0] else image
    where = np.where if all(isinstance(x, np.ndarray) for x in (chosen, image)) else jnp.where
    return where(chosen.reshape(-1, *[1] * (image.ndim - 1)), flip(image), image)


@op(stay=True)
def random_flip_left_right(image: Tensor, seed: Any = None) -> Tensor:
    """Each image, mirrored half of the time."""
    return _sometimes(flip_left_right, image, seed)


@op(stay=True)
def random_flip_up_down(image: Tensor, seed: Any = None) -> Tensor:
    """Each image, upside down half of the time."""
    return _sometimes(flip_up_down, image, seed)


@op(stay=True)
def random_crop(value: Tensor, size: Any, seed: Any = None) -> Tensor:
    """A part of shape `size`, from anywhere in `value`."""
    sizes = ints(size)
    if len(sizes) != value.ndim or any(n > held for n, held in zip(sizes, value.shape)):
        raise ValueError(
            f"A crop of shape {sizes} does not fit in the shape {value.shape}; give a size for "
            "each axis, and pad or resize first where it is larger."
        )
    places = np.array([held - n + 1 for n, held in zip(sizes, value.shape)], "float32")
    return window(value, (_uniform(len(sizes), seed) * places).astype("int32"), sizes)


@op(stay=True)
def random_brightness(image: Tensor, max_delta: float, seed: Any = None) -> Tensor:
    """`adjust_brightness` by up to `max_delta` either way. A batch shares one draw, as below."""
    return _adjusted(colors.adjust_brightness, image, _between(-max_delta, max_delta, seed))


@op(stay=True)
def random_contrast(image: Tensor, lower: float, upper: float, seed: Any = None) -> Tensor:
    """`adjust_contrast` by a factor from `lower` to `upper`."""
    return _adjusted(colors.adjust_contrast, image, _between(lower, upper, seed, 0))


@op(stay=True)
def random_saturation(image: Tensor, lower: float, upper: float, seed: Any = None) -> Tensor:
    """`adjust_saturation` by a factor from `lower` to `upper`."""
    return _adjusted(colors.adjust_saturation, image, _between(lower, upper, seed, 0))


@op(stay=True)
def random_hue(image: Tensor, max_delta: float, seed: Any = None) -> Tensor:
    """`adjust_hue` by up to `max_delta` either way."""
    return _adjusted(colors.adjust_hue, image, _between(-max_delta, max_delta, seed))


@op(stay=True)
def random_jpeg_quality(
    image: Tensor, min_jpeg_quality: int, max_jpeg_quality: int, seed: Any = None
) -> Tensor:
    """`adjust_jpeg_quality` to a quality from the minimum to under the maximum."""
    quality = _between(min_jpeg_quality, max_jpeg_quality, seed, 0)
    return adjust_jpeg_quality(image, int(static(quality)))


@op(stay=True)
def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Own,
    seed: Any = 0,
    min_object_covered: float = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
) -> Any:
    """A random crop that covers enough of some box: `begin` and `size` for `tf.slice`, and its box.

    After `max_attempts` failures it is the whole image.
    """
    whole, count = np.array(ints(image_size)[:2]), max_attempts or 100
    seed = None if np.ndim(seed) == 0 and not seed else seed
    boxes, draws = known(bounding_boxes, _uniform(4 * count, seed))
    if not boxes.size and not use_image_if_no_bounding_boxes:
        raise ValueError("`bounding_boxes` is empty; pass `use_image_if_no_bounding_boxes=True`.")
    boxes = (boxes.reshape(-1, 2, 2) if boxes.size else np.array([[[0, 0], [1, 1]]])) * whole
    areas = np.array(area_range or (0.05, 1)) * whole.prod()
    begin, size = whole * 0, whole
    for shape, tall, *place in draws.reshape(count, 4):
        ratio = np.interp(shape, (0, 1), aspect_ratio_range or (0.75, 1.33))
        heights = np.minimum(np.sqrt(areas / ratio), min(whole[0], whole[1] / ratio))
        sides = np.round(np.interp(tall, (0, 1), heights) * np.array([1, ratio]))
        corner = np.floor(place * (whole - sides + 1))
        shared = np.minimum(boxes[:, 1], corner + sides) - np.maximum(boxes[:, 0], corner)
        needed = min_object_covered * (boxes[:, 1] - boxes[:, 0]).prod(-1)
        if areas[0] <= sides.prod() <= areas[1] and (shared.clip(0).prod(-1) >= needed).any():
            begin, size = corner, sides
            break
    box = np.r_[begin / whole, (begin + size) / whole].astype("float32").reshape(1, 1, 4)
    return np.r_[begin, 0].astype("int32"), np.r_[size, -1].astype("int32"), box


# A pair of numbers as `seed` decides the draw, which is all that the stateless ops add.
globals().update({f"stateless_{name}": globals()[name] for name in defined(globals())})
__all__ = defined(globals())
