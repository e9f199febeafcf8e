"""What the image layers share: layouts, dicts of images, labels and masks, and random factors."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import jax.numpy as jnp

from keras_lite import random
from keras_lite.core import checks
from keras_lite.core.arguments import unsupported
from keras_lite.core.seeds import SeedGenerator
from keras_lite.core.settings import resolve_data_format
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Shape, Tensor
from keras_lite.layers.layer import Layer
from keras_lite.ops.image.layout import LAST, as_batch, widened

Range = tuple[Any, Any]


class Batch(NamedTuple):
    """Channels-last images, and what may have to change with them."""

    images: Tensor
    segmentation_masks: Tensor = None
    labels: Tensor = None


Change = Callable[[Batch], Batch]


class ImageLayer(Layer):
    """Takes an image, a batch, or a dict of "images", "labels" and "segmentation_masks".

    A subclass writes `_plan`, which makes the random draws and returns the change to apply.
    """

    #: False for layers that leave their input alone unless `training`.
    _always = False
    _keeps_integers = False
    _changes_labels = False
    #: False for layers that only clip to `value_range`, so that too wide a one does no harm.
    _scales_by_range = True
    generator: SeedGenerator | None = None
    value_range: Range

    def __init__(
        self, data_format: str | None = None, bounding_box_format: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        unsupported("bounding boxes", bounding_box_format=bounding_box_format)
        self.data_format = resolve_data_format(data_format)
        self.built = True  # so that even the first call is one compiled program

    def _base_config(self) -> dict[str, Any]:
        return {**super()._base_config(), "data_format": self.data_format}

    def _plan(self, shape: Shape, seed: Any) -> Change:
        raise NotImplementedError

    def _plan_for_inference(self, shape: Shape) -> Change | None:
        return None

    def call(self, data: Any, training: bool = True) -> Any:
        if not isinstance(data, Mapping):
            return self.call({"images": data}, training)["images"]
        if "bounding_boxes" in data:
            raise NotImplementedError(
                "keras_lite does not support bounding boxes; remove the input 'bounding_boxes'."
            )
        if not hasattr(data.get("images"), "shape"):
            raise ValueError(
                f"Layer '{self.name}' got no array of images; pass one, or a dict that has it "
                "under 'images' (and may have 'labels' and 'segmentation_masks')."
            )
        names = Batch._fields[: 3 if self._changes_labels else 2]
        given = {name: to_tensor(data[name]) for name in names if data.get(name) is not None}
        return {**data, **self._changed(given, training)}

    def _changed(self, given: dict[str, Tensor], training: bool) -> dict[str, Tensor]:
        images, restore = as_batch(given["images"], self.data_format)
        is_kept = self._keeps_integers and jnp.issubdtype(images.dtype, jnp.integer)
        dtype = images.dtype if is_kept else self.compute_dtype
        if training or self._always:
            self._doubt_range(images)
            change: Change | None = self._plan(images.shape, self.generator)
        else:
            change = self._plan_for_inference(images.shape)
        if change is None:
            return {"images": to_tensor(given["images"], dtype)}
        batch = Batch(images if is_kept else widened(images))
        restorers: list[Callable[[Tensor], Tensor]] = [lambda x: to_tensor(restore(x), dtype)] * 3
        is_single = given["images"].ndim == 3
        if (masks := given.get("segmentation_masks")) is not None:
            if masks.ndim < given["images"].ndim:  # no channel axis
                masks, unbatch = as_batch(masks[..., None], LAST)
                restorers[1] = lambda x: unbatch(x)[..., 0]
            else:
                masks, restorers[1] = as_batch(masks, self.data_format)
            if masks.shape[:3] != images.shape[:3]:
                raise ValueError(
                    f"The segmentation masks have shape {given['segmentation_masks'].shape} and "
                    f"the images {given['images'].shape}; give them the same count and size."
                )
            batch = batch._replace(segmentation_masks=masks)
        if (labels := given.get("labels")) is not None:
            batch = batch._replace(labels=labels[None] if is_single else labels)
            restorers[2] = lambda x: x[0] if is_single else x
        batch = change(batch)
        return {n: back(x) for n, back, x in zip(Batch._fields, restorers, batch) if n in given}

    def _doubt_range(self, images: Tensor) -> None:
        """Warn if the first image does not suit `value_range`. Resizing may overshoot a little."""
        if not hasattr(self, "value_range"):
            return
        (low, high), x = self.value_range, widened(images[:1])
        fix = "set `value_range` to the images' range, or scale them after this layer."
        is_outside = jnp.abs(x - (low + high) / 2) > 0.5001 * (high - low)
        checks.doubt(
            ~(is_outside.mean() > 0.01), f"got pixels outside its `value_range` {low, high}; {fix}"
        )
        if self._scales_by_range and high - low > 100:
            checks.doubt(
                ((x < 0) | (x > 1)).any() | (x % 1 == 0).all(),
                f"got pixels from 0 to 1 but has the `value_range` {low, high}; {fix}",
            )

    def _clip(self, images: Tensor) -> Tensor:
        return jnp.clip(images, *self.value_range)

    def _in_bytes(self, change: Callable[[Tensor], Tensor]) -> Change:
        """Apply `change`, which takes and gives values from 0 to 255."""
        low, high = self.value_range
        scale = 255 / (high - low)
        return recolor(lambda x: change((x - low) * scale) / scale + low)


class RandomImageLayer(ImageLayer):
    """An image layer with random state."""

    def __init__(self, seed: int | None, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(data_format, **kwargs)
        self.seed = seed
        self.generator = SeedGenerator(seed)


def recolor(change: Callable[[Tensor], Tensor]) -> Change:
    """A change of the images alone."""
    return lambda batch: batch._replace(images=change(batch.images))


def move(change: Callable[[Tensor, str], Tensor], interpolation: str = "nearest") -> Change:
    """`change(pixels, interpolation)` for the images and their masks, whose ids never blend."""

    def apply(batch: Batch) -> Batch:
        masks = batch.segmentation_masks
        masks = masks if masks is None else change(masks, "nearest")
        return Batch(change(batch.images, interpolation), masks, batch.labels)

    return apply


def draw(shape: Shape, bounds: Range, seed: Any) -> Tensor:
    """Uniform numbers within `bounds`."""
    return random.uniform(shape, *bounds, "float32", seed)


def per_image(shape: Shape, bounds: Range, seed: Any) -> Tensor:
    """A uniform number for each image of a batch of `shape`, which broadcasts against it."""
    return draw((shape[0], 1, 1, 1), bounds, seed)


def chosen(shape: Shape, chance: Range, seed: Any) -> Tensor:
    """Which images to change, each with a probability drawn from `chance`."""
    probability = per_image(shape, chance, seed)
    return per_image(shape, (0, 1), seed) < probability


def factor_range(name: str, value: Any, low: float = 0, high: float = 1) -> Range:
    """The sorted bounds that a factor means: a pair, or a number `f` for `(max(-f, low), f)`."""
    is_number = isinstance(value, Real)
    bounds: Any = (max(-abs(value), low), abs(value)) if is_number else value
    is_pair = isinstance(bounds, (tuple, list)) and len(bounds) == 2
    numbers = (value,) if is_number else bounds
    if not is_pair or not all(isinstance(n, Real) and low <= float(n) <= high for n in numbers):
        raise ValueError(
            f"`{name}` is {value!r}; use a number from {low} to {high}, or two of them."
        )
    return min(bounds), max(bounds)


def checked_value_range(value: Any) -> Range:
    """The lowest and the highest value of a pixel."""
    if not isinstance(value, (tuple, list)) or len(value) != 2 or value[0] == value[1]:
        raise ValueError(f"`value_range` is {value!r}; use two numbers, such as (0, 255).")
    return factor_range("value_range", value, -math.inf, math.inf)
