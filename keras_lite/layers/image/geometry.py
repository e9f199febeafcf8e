"""Augmentations that move pixels. Segmentation masks and boxes move with their images."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.core.arguments import Unsupported, in_range, one_of
from keras_lite.core.seeds import draw_key
from keras_lite.core.types import Shape, Tensor
from keras_lite.layers.image.base import (
    RandomImageLayer,
    checked_value_range,
    chosen,
    draw,
    factor_range,
    per_image,
)
from keras_lite.layers.image.changes import Change, Draws, each, entry, move, read
from keras_lite.ops.image import warps
from keras_lite.ops.image.boxes import PointMap
from keras_lite.ops.image.layout import LAST

_FLIPPED_AXES = {"horizontal": (2,), "vertical": (1,), "horizontal_and_vertical": (1, 2)}


class RandomFlip(RandomImageLayer):
    """In training, mirrors each image with a probability of one half.

    Like the other random image layers, it acts in `fit` and when it is called directly, but not in
    `predict`, in `evaluate` or with `training=False`.

    Every image layer takes one image, `(height, width, channels)`, a batch of them, or a dict that
    has them under `"images"`. The dict may also hold `"labels"`, `"segmentation_masks"` and
    `"bounding_boxes"`, which is a dict of `"boxes"` and their `"labels"`. Masks and boxes move with
    their pixels.

    Args:
        mode: `"horizontal"` swaps left and right, and `"vertical"` top and bottom. As in Keras,
            `"horizontal_and_vertical"` does both or neither.

    >>> images = np.tile([1.0, 2.0], (20, 1)).reshape(20, 1, 2, 1)
    >>> flipped = layers.RandomFlip("horizontal")(images)
    >>> print(np.unique(flipped[:, 0, :, 0], axis=0))
    [[1. 2.]
     [2. 1.]]
    """

    _moves_boxes = True

    def __init__(
        self,
        mode: str = "horizontal_and_vertical",
        seed: int | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self.mode = one_of("mode", mode, _FLIPPED_AXES)

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        return {"flips": per_image(shape, (0, 1), seed) <= 0.5}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        flips, axes = each(drawn, "flips"), _FLIPPED_AXES[self.mode]

        def mirrored(place: Tensor, axis: int) -> Tensor:
            return jnp.where(flips[..., 0] & (axis in axes), shape[axis] - place, place)

        return move(
            lambda x, _: jnp.where(flips, jnp.flip(x, axes), x),
            lambda x, y: (mirrored(x, 2), mirrored(y, 1)),
        )


def following(transform: Tensor) -> PointMap:
    """Where a warp takes points. Its coefficients say the reverse, for the centres of pixels."""

    def points(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        a0, a1, a2, b0, b1, b2, c0, c1 = transform.T[..., None, None]
        x, y = x - 0.5, y - 0.5
        p, q, r, s = a0 - c0 * x, a1 - c1 * x, b0 - c0 * y, b1 - c1 * y
        u, v, determinant = x - a2, y - b2, p * s - q * r
        return (s * u - q * v) / determinant + 0.5, (p * v - r * u) / determinant + 0.5

    return points


def _only(where: Tensor, points: PointMap) -> PointMap:
    def some(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        u, v = points(x, y)
        return jnp.where(where[..., 0], u, x), jnp.where(where[..., 0], v, y)

    return some


class _Warp(RandomImageLayer):
    """A layer that interpolates between pixels, and fills in what lies beyond the edges.

    Args:
        interpolation: `"bilinear"` blends the four closest pixels, and `"nearest"` takes one.
        fill_mode: What lies beyond the edges. `"reflect"` mirrors the image, `"mirror"` does so
            without repeating the edge, `"wrap"` tiles it, `"nearest"` extends the edge, and
            `"constant"` is `fill_value`.
        fill_value: The value of pixels that are filled with a constant.
        factor: The probability of changing an image, given as in `RandomInvert`.
    """

    _moves_boxes = True

    def _set_sampling(self, interpolation: str, fill_mode: str, fill_value: float) -> None:
        try:
            self.interpolation = one_of("interpolation", interpolation, warps.INTERPOLATIONS)
            self.fill_mode = one_of("fill_mode", fill_mode, warps.FILL_MODES)
        except ValueError as error:
            raise Unsupported(*error.args) from None
        self.fill_value = fill_value

    def _affine(self, *coefficients: Tensor) -> Change:
        """Warp by the first six coefficients of `ops.image.affine_transform`."""
        transform = jnp.stack(jnp.broadcast_arrays(*coefficients, 0.0, 0.0), -1)
        options = self.fill_mode, self.fill_value, LAST
        return move(
            lambda x, how: warps.affine_transform(x, transform, how, *options),
            following(transform),
            self.interpolation,
        )

    def _about_center(self, shape: Shape, a0: Tensor, a1: Tensor, b0: Tensor, b1: Tensor) -> Change:
        y, x = ((jnp.asarray(n) - 1) / 2 for n in shape[1:3])
        return self._affine(a0, a1, x - a0 * x - a1 * y, b0, b1, y - b0 * x - b1 * y)


def _signed(name: str, factor: Any) -> Any:
    return factor_range(name, factor, -1)


class RandomRotation(_Warp):
    """In training, rotates each image about its centre by a random angle. Its size stays.

    Args:
        factor: The range of the angle, counter-clockwise and in fractions of a full turn. A number
            `f` means `(-f, f)`, so 0.1 is up to 36 degrees either way.

    >>> layers.RandomRotation(0.1)(ops.ones((2, 8, 8, 3))).shape
    (2, 8, 8, 3)
    """

    def __init__(
        self,
        factor: Any,
        fill_mode: str = "reflect",
        interpolation: str = "bilinear",
        seed: int | None = None,
        fill_value: float = 0.0,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self._set_sampling(interpolation, fill_mode, fill_value)
        self.factor = _signed("factor", factor)

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        return {"angle": draw(shape[:1], self.factor, seed) * 360}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        angle = jnp.radians(read(drawn, "angle").ravel())
        cos, sin = jnp.cos(angle), jnp.sin(angle)
        return self._about_center(shape, cos, -sin, sin, cos)


class RandomTranslation(_Warp):
    """In training, shifts each image by a random distance. Its size stays.

    Args:
        height_factor: The range of the shift downwards, in fractions of the height from -1 to 1. A
            number `f` means `(-f, f)`.
        width_factor: The same to the right, in fractions of the width.
    """

    def __init__(
        self,
        height_factor: Any,
        width_factor: Any,
        fill_mode: str = "reflect",
        interpolation: str = "bilinear",
        seed: int | None = None,
        fill_value: float = 0.0,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self._set_sampling(interpolation, fill_mode, fill_value)
        self.height_factor, self.width_factor = height_factor, width_factor
        self._ranges()

    def _ranges(self) -> list[Any]:
        return [_signed(name, getattr(self, name)) for name in ("height_factor", "width_factor")]

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        down, right = (draw(shape[:1], r, seed) * n for r, n in zip(self._ranges(), shape[1:3]))
        return {"translations": jnp.stack([right, down], 1)}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        right, down = read(drawn, "translations").T
        return self._affine(1.0, 0.0, -right, 0.0, 1.0, -down)


class RandomZoom(_Warp):
    """In training, zooms each image in or out about its centre. Its size stays.

    Args:
        height_factor: The range of the vertical zoom, from -1 to 1. At 0.2 the result shows 20%
            more, and at -0.2 20% less. A number `f` means `(-f, f)`.
        width_factor: The same for a horizontal zoom of its own. With `None`, the proportions stay.
    """

    def __init__(
        self,
        height_factor: Any,
        width_factor: Any = None,
        fill_mode: str = "reflect",
        interpolation: str = "bilinear",
        seed: int | None = None,
        fill_value: float = 0.0,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self._set_sampling(interpolation, fill_mode, fill_value)
        self.height_factor, self.width_factor = height_factor, width_factor
        self._ranges()

    def _ranges(self) -> list[Any]:
        widths = [] if self.width_factor is None else [_signed("width_factor", self.width_factor)]
        return [_signed("height_factor", self.height_factor), *widths]

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        zooms = [1 + draw((shape[0], 1), bounds, seed) for bounds in self._ranges()]
        return {"height_zoom": zooms[0], "width_zoom": zooms[-1]}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        x, y = (read(drawn, name).ravel() for name in ("width_zoom", "height_zoom"))
        return self._about_center(shape, x, 0.0, 0.0, y)


class RandomShear(_Warp):
    """In training, slants each image in a random direction. Its size stays.

    Args:
        x_factor: The range, within 0 to 1, of how many pixels each row slides sideways against the
            one before. A number is the largest slope.
        y_factor: The same for the columns, which slide up or down.
    """

    def __init__(
        self,
        x_factor: Any = 0.0,
        y_factor: Any = 0.0,
        interpolation: str = "bilinear",
        fill_mode: str = "reflect",
        fill_value: float = 0.0,
        data_format: str | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self._set_sampling(interpolation, fill_mode, fill_value)
        factor_range("x_factor", x_factor)
        factor_range("y_factor", y_factor)
        self.x_factor, self.y_factor = x_factor, y_factor

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        sign = jnp.where(draw(shape[:1], (0, 1), seed) > 0.5, -1.0, 1.0)
        y, x = (
            sign * draw(shape[:1], _signed("", f), seed) for f in (self.y_factor, self.x_factor)
        )
        return {"shear_factor": jnp.stack([x, y], 1)}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        x, y = read(drawn, "shear_factor").T
        return self._affine(1.0, x, 0.0, y, 1.0, 0.0)


class RandomPerspective(_Warp):
    """In training, warps some images as if they were seen from another angle.

    Args:
        scale: From 0 to 1. Each coordinate of a corner changes by up to `scale / 2` of itself.
    """

    def __init__(
        self,
        factor: Any = 1.0,
        scale: float = 1.0,
        interpolation: str = "bilinear",
        fill_value: float = 0.0,
        seed: int | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self._set_sampling(interpolation, "constant", fill_value)
        self.factor, self.scale = factor_range("factor", factor), in_range("scale", scale, 0, 1)

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        where = chosen(shape, self.factor, seed)
        start = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * (jnp.array([shape[2], shape[1]]) - 1.0)
        end = start + start * draw((shape[0], 4, 2), (-self.scale / 2, self.scale / 2), seed)
        start = jnp.broadcast_to(start, end.shape)
        return {"apply_perspective": where, "start_points": start, "end_points": end}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        where = each(drawn, "apply_perspective")
        start, end = jnp.broadcast_arrays(read(drawn, "start_points"), read(drawn, "end_points"))

        def warp(x: Tensor, how: str) -> Tensor:
            moved = warps.perspective_transform(x, start, end, how, self.fill_value, LAST)
            return jnp.where(where, moved, x)

        def points(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
            return following(jax.vmap(warps.homography)(end, start))(x, y)

        return move(warp, _only(where, points), self.interpolation)


class RandomElasticTransform(_Warp):
    """In training, distorts some images like a sheet of rubber, by a smooth random field.

    Args:
        scale: The range, within 0 to 1, of the field's strength, which is drawn for each batch. A
            number `s` means `(0, s)`.
    """

    _scales_by_range = False

    def __init__(
        self,
        factor: Any = 1.0,
        scale: Any = 1.0,
        interpolation: str = "bilinear",
        fill_mode: str = "reflect",
        fill_value: float = 0.0,
        value_range: Any = (0, 255),
        seed: int | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self._set_sampling(interpolation, fill_mode, fill_value)
        self.factor, self.scale = factor_range("factor", factor), factor_range("scale", scale)
        self.value_range = checked_value_range(value_range)

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        return {
            "apply_transform": chosen(shape, self.factor, seed),
            "distortion_factor": draw((), self.scale, seed),
            # Fixed, so that images, masks and boxes meet the same field.
            "seed": draw_key(seed),
        }

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        where, strength = each(drawn, "apply_transform"), read(drawn, "distortion_factor")
        seed = entry(drawn, "seed")
        sigma, alpha = min(shape[1:3]) / 20, max(shape[1:3]) / 10
        distance = strength * alpha * warps.smooth_noise(shape, strength * sigma, sigma, seed)

        def warp(x: Tensor, how: str) -> Tensor:
            moved = warps.displace(x, distance, how, self.fill_mode, self.fill_value)
            return jnp.where(where, moved, x)

        def points(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
            """The field is smooth, so it is nearly the same where a point lands."""
            row, column = (jnp.clip(v, 0, n - 1).astype("int32") for v, n in zip((y, x), shape[1:]))
            shift = distance[jnp.arange(shape[0])[:, None, None], row, column]
            return x - shift, y - shift

        change = move(warp, _only(where, points), self.interpolation)
        return lambda batch: (moved := change(batch))._replace(images=self._clip(moved.images))
