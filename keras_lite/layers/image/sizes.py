"""Layers that change the size of images."""

from __future__ import annotations

from typing import Any

import jax

from keras_lite.core.arguments import positive_int
from keras_lite.core.quirks import Quirk
from keras_lite.core.types import Shape, Tensor
from keras_lite.layers.image.base import ImageLayer, RandomImageLayer, draw
from keras_lite.layers.image.changes import Change, Draws, move, read
from keras_lite.ops.image.boxes import PointMap
from keras_lite.ops.image.layout import LAST
from keras_lite.ops.image.sizes import central_box, check_resizing, margins_to_fit, resize


def _cropping(top: Tensor, left: Tensor, height: int, width: int) -> Change:
    def crop(x: Tensor, _: str) -> Tensor:
        return jax.lax.dynamic_slice(x, (0, top, left, 0), (x.shape[0], height, width, x.shape[3]))

    return move(crop, lambda x, y: (x - left, y - top))


def _stretching(top: int, left: int, rows: int, columns: int, size: Any) -> PointMap:
    """Where points go when a window, which may reach beyond the image, is resized to `size`."""
    return lambda x, y: ((x - left) * size[1] / columns, (y - top) * size[0] / rows)


def _window(shape: Shape, box: list[slice]) -> tuple[int, int, int, int]:
    rows, columns = (min(side.stop, n) - side.start for side, n in zip(box, shape[1:3]))
    return box[0].start, box[1].start, rows, columns


def _enlarging(shape: Shape, box: list[slice], height: int, width: int) -> Change:
    size = height, width
    return move(
        lambda x, how: resize(x[:, *box], size, how, data_format=LAST),
        lambda x, y: _stretching(*_window(shape, box), size)(x, y),
        "bilinear",
    )


def _central(shape: Shape, height: int, width: int) -> Change:
    rows, columns = shape[1] - height, shape[2] - width
    if rows >= 0 and columns >= 0:
        return _cropping(rows // 2, columns // 2, height, width)
    return _enlarging(shape, central_box(shape, (height, width)), height, width)


class Resizing(ImageLayer):
    """Brings images to one size, in training and in inference. Integer images keep their dtype.

    Args:
        height, width: The size of the result, in pixels.
        interpolation: `"nearest"`, `"bilinear"`, `"bicubic"`, `"lanczos3"` or `"lanczos5"`.
        crop_to_aspect_ratio: Whether to cut images to the new proportions, instead of stretching
            them.
        pad_to_aspect_ratio: Whether to pad them to the new proportions instead.
        fill_mode: Must be `"constant"`.
        fill_value: The value of that padding.
        antialias: Whether to smooth images as they shrink, so that fine patterns leave no
            artefacts.

    >>> layers.Resizing(4, 6)(ops.ones((2, 10, 10, 3))).shape
    (2, 4, 6, 3)
    """

    _always = _keeps_integers = _moves_boxes = True

    def __init__(
        self,
        height: int,
        width: int,
        interpolation: str = "bilinear",
        crop_to_aspect_ratio: bool = False,
        pad_to_aspect_ratio: bool = False,
        fill_mode: str = "constant",
        fill_value: float = 0.0,
        antialias: bool = False,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(data_format, **kwargs)
        check_resizing(interpolation, crop_to_aspect_ratio, pad_to_aspect_ratio, fill_mode)
        self.height, self.width = positive_int("height", height), positive_int("width", width)
        self.interpolation, self.antialias = interpolation, antialias
        self.crop_to_aspect_ratio = crop_to_aspect_ratio
        self.pad_to_aspect_ratio = pad_to_aspect_ratio
        self.fill_mode, self.fill_value = fill_mode, fill_value

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        size, fit = (self.height, self.width), (self.crop_to_aspect_ratio, self.pad_to_aspect_ratio)
        options = (self.antialias, *fit, self.fill_mode, self.fill_value, LAST)
        return move(
            lambda x, how: resize(x, size, how, *options),
            self._points(shape),
            self.interpolation,
        )

    def _points(self, shape: Shape) -> PointMap:
        # Worked out only if there are boxes, since the sizes may be symbolic.
        return lambda x, y: _stretching(*self._source(shape), (self.height, self.width))(x, y)

    def _source(self, shape: Shape) -> tuple[int, int, int, int]:
        """The window of the input that fills the output."""
        size = self.height, self.width
        if self.crop_to_aspect_ratio:
            return _window(shape, central_box(shape, size))
        top, left = margins_to_fit(shape, size) if self.pad_to_aspect_ratio else (0, 0)
        return -top, -left, shape[1] + 2 * top, shape[2] + 2 * left


class CenterCrop(ImageLayer):
    """Keeps the centre of each image, in training and in inference.

    Of an image that is too small, the largest part with the wanted proportions is enlarged.

    Args:
        height, width: The size of the result, in pixels.
    """

    _always = _moves_boxes = True

    def __init__(
        self, height: int, width: int, data_format: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(data_format, **kwargs)
        self.height, self.width = positive_int("height", height), positive_int("width", width)

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        return _central(shape, self.height, self.width)


class RandomCrop(RandomImageLayer):
    """In training, cuts the same random window from all images of a batch; else, the centre.

    Images that are too small in some direction get a fixed window, enlarged.

    Args:
        height, width: The size of the result, in pixels.
    """

    _moves_boxes = True
    _subject_to = Quirk.CROP_IDLES | Quirk.CROP_RESIZES | Quirk.CROP_OFF_CENTRE

    def __init__(
        self,
        height: int,
        width: int,
        seed: int | None = None,
        data_format: str | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, name=name, **kwargs)
        self.height, self.width = positive_int("height", height), positive_int("width", width)

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        spare = shape[1] - self.height, shape[2] - self.width
        if spare[0] < 0 or spare[1] < 0:
            return {}
        top, left = (draw((), (0, n + 1), seed).astype("int32") for n in spare)
        return {"top": top, "left": left}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        if shape[1] < self.height or shape[2] < self.width:
            return self._corner(shape)
        return _cropping(read(drawn, "top"), read(drawn, "left"), self.height, self.width)

    def _transform(self, name: str, value: Any, drawn: Any, training: bool) -> Any:
        if isinstance(drawn, tuple | list):  # Keras's form
            drawn = dict(zip(("top", "left"), drawn, strict=True))
            if not str(self.bounding_box_format).lower().startswith("rel"):
                drawn["image_size"] = self.height, self.width  # boxes in pixels need no real one
        return super()._transform(name, value, drawn, training)

    def _corner(self, shape: Shape) -> Change:
        size = self.height, self.width
        starts = [side.start for side in central_box(shape, size)]
        return _enlarging(shape, [slice(at, at + n) for at, n in zip(starts, size)], *size)

    @property
    def _met_quirks(self) -> Quirk:
        return self._subject_to

    def _plan_for_inference(self, shape: Shape) -> Change | None:
        size = self.height, self.width
        if Quirk.CROP_IDLES in self._quirks:
            return None
        if Quirk.CROP_RESIZES in self._quirks:
            return _enlarging(shape, central_box(shape, size), *size)
        if Quirk.CROP_OFF_CENTRE in self._quirks:
            return self._corner(shape)
        return _central(shape, *size)
