"""What the image layers share: dicts of data, the public hooks and random factors."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import jax.numpy as jnp
import numpy as np

from keras_lite import random, tree
from keras_lite.core import checks, traits
from keras_lite.core.seeds import SeedGenerator
from keras_lite.core.settings import resolve_data_format
from keras_lite.core.tensors import to_tensor
from keras_lite.core.traits import Trait
from keras_lite.core.types import Shape, Tensor
from keras_lite.layers.image import layouts
from keras_lite.layers.image.changes import Batch, Change, Draws, Undrawn, entry, recolor
from keras_lite.layers.layer import Layer
from keras_lite.ops.image.boxes import checked_format
from keras_lite.ops.image.layout import LAST, as_batch, widened

Range = tuple[Any, Any]


# For each entry of the data, the hooks that change it: for a batch, and for one image.
_HOOKS = {
    "images": ("transform_images", "transform_single_image"),
    "segmentation_masks": ("transform_segmentation_masks", "transform_single_segmentation_mask"),
    "labels": ("transform_labels", "transform_single_label"),
    "bounding_boxes": ("transform_bounding_boxes", "transform_single_bounding_box"),
}
_ALL_HOOKS = ("get_random_transformation", *(name for pair in _HOOKS.values() for name in pair))


class ImageLayer(Layer):
    """Takes an image, a batch, or a dict that has them under "images".

    The dict may also hold "labels", "segmentation_masks" and "bounding_boxes", which is a dict of
    "boxes" in `bounding_box_format` and their "labels". A built-in layer writes `_draw`, for its
    random numbers, and `_plan`, for the change that they mean. A user's overrides the public hooks.

    Args:
        value_range: The lowest and the highest value that a pixel can have, such as `(0, 1)` for
            images that are already rescaled.
        data_format: Where the channels' axis is, as in `Conv2D`.
        bounding_box_format: How the four numbers of a box are read, such as `"xyxy"` or
            `"rel_center_xywh"`. It is needed only if the data has boxes.
        **kwargs: What every image layer takes, `data_format` and `bounding_box_format`, and what
            every `Layer` does, such as `name`. `RandomFlip` describes the data that they all
            accept.
    """

    #: False for layers that leave their input alone unless `training`.
    _always = False
    _keeps_integers = False
    _changes_labels = False
    _moves_boxes = False
    #: False for layers that only clip to `value_range`, so that too wide a one does no harm.
    _scales_by_range = True
    generator: SeedGenerator | None = None
    value_range: Range

    def __init__(
        self, data_format: str | None = None, bounding_box_format: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if bounding_box_format is not None:
            checked_format("bounding_box_format", bounding_box_format)
        self.bounding_box_format = bounding_box_format
        self.data_format = resolve_data_format(data_format)
        self.built = True  # so that even the first call is one compiled program

    def _base_config(self) -> dict[str, Any]:
        config = {**super()._base_config(), "data_format": self.data_format}
        if self.bounding_box_format is not None:
            config["bounding_box_format"] = self.bounding_box_format
        return config

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        return {}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        raise NotImplementedError

    def _plan_for_inference(self, shape: Shape) -> Change | None:
        return None

    def _convert_arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Boxes are padded to one count, and kept from a 16-bit dtype, which cannot hold pixels."""
        data = args[0] if args else None
        if not isinstance(data, Mapping) or (boxes := data.get("bounding_boxes")) is None:
            return super()._convert_arguments(args, kwargs)
        if not isinstance(boxes, Mapping) or not {"boxes", "labels"} <= boxes.keys():
            raise ValueError("'bounding_boxes' is no dict of 'boxes' and 'labels'; pass both.")
        rest = {**data, "bounding_boxes": None}
        (rest, *others), kwargs = super()._convert_arguments((rest, *args[1:]), kwargs)
        is_batch, fill = len(np.shape(rest.get("images"))) == 4, self._box_padding()
        dense = {
            "boxes": layouts.padded(boxes["boxes"], is_batch, fill, (4,)),
            "labels": layouts.padded(boxes["labels"], is_batch, fill, ()),
        }
        dense = tree.map_structure(lambda x: self.dtype_policy.convert_input(x, False, None), dense)
        return ({**rest, "bounding_boxes": {**boxes, **dense}}, *others), kwargs

    def _box_padding(self) -> int:
        return -1

    def call(self, data: Any, training: bool = True) -> Any:
        entries = data if isinstance(data, Mapping) else {"images": data}
        if not hasattr(entries.get("images"), "shape"):
            raise ValueError(
                f"Layer '{self.name}' got no array of images; pass one, or a dict that has it "
                "under 'images' (and may have 'labels', 'segmentation_masks' and 'bounding_boxes')."
            )
        given = {name: entries[name] for name in _HOOKS if entries.get(name) is not None}
        drawn = self.get_random_transformation(data, training=training, seed=self.generator)
        if all(traits.method_has(self, hook, Trait.PURE) for hook in _ALL_HOOKS):
            changed = self._changed(given, drawn)
        else:
            is_single = given["images"].ndim == 3
            changed = {
                name: getattr(self, _HOOKS[name][is_single])(x, drawn, training=training)
                for name, x in given.items()
            }
        return {**data, **changed} if entries is data else changed["images"]

    # The hooks

    def get_random_transformation(self, data: Any, training: bool = True, seed: Any = None) -> Any:
        """Draw the change for `data`, as a dict that each `transform_*` method then gets."""
        images = to_tensor(data["images"] if isinstance(data, Mapping) else data)
        images = as_batch(images, self.data_format)[0]
        sizes = {"input_shape": images.shape, "image_size": images.shape[1:3]}
        if not (training or self._always):
            return Undrawn(sizes)
        self._doubt_range(images)
        return {**sizes, **self._draw(images.shape, self.generator if seed is None else seed)}

    def transform_images(
        self, images: Tensor, transformation: Any = None, training: bool = True
    ) -> Any:
        """A batch of images, changed as `get_random_transformation` drew, or else anew."""
        if transformation is None:
            transformation = ImageLayer.get_random_transformation(self, images, training)
        return self._transform("images", images, transformation, training)

    def transform_labels(
        self, labels: Tensor, transformation: Any = None, training: bool = True
    ) -> Any:
        """The labels of a batch. Only the layers that mix images change them."""
        return self._transform("labels", labels, transformation, training)

    def transform_segmentation_masks(
        self, segmentation_masks: Tensor, transformation: Any = None, training: bool = True
    ) -> Any:
        """The masks of a batch, moved as its pixels are."""
        return self._transform("segmentation_masks", segmentation_masks, transformation, training)

    def transform_bounding_boxes(
        self, bounding_boxes: Any, transformation: Any, training: bool = True
    ) -> Any:
        """The "boxes" and "labels" of a batch, moved as its pixels are."""
        return self._transform("bounding_boxes", bounding_boxes, transformation, training)

    def transform_single_image(self, image: Any, transformation: Any, training: bool = True) -> Any:
        """`transform_images` for one image."""
        return _alone(self.transform_images, image, transformation, training)

    def transform_single_label(self, label: Any, transformation: Any, training: bool = True) -> Any:
        """`transform_labels` for one image."""
        return _alone(self.transform_labels, label, transformation, training)

    def transform_single_segmentation_mask(
        self, segmentation_mask: Tensor, transformation: Any, training: bool = True
    ) -> Any:
        """`transform_segmentation_masks` for one image."""
        return _alone(
            self.transform_segmentation_masks, segmentation_mask, transformation, training
        )

    def transform_single_bounding_box(
        self, bounding_box: Any, transformation: Any, training: bool = True
    ) -> Any:
        """`transform_bounding_boxes` for one image."""
        return _alone(self.transform_bounding_boxes, bounding_box, transformation, training)

    def _transform(self, name: str, value: Any, drawn: Any, training: bool) -> Any:
        is_moved = self._changes_labels if name == "labels" else self._moves_boxes
        if not (name == "images" or is_moved):
            return value
        if not (training or self._always or isinstance(drawn, Undrawn)):
            return value
        images = value if name == "images" else self._blank_images(name, value, drawn)
        return self._changed({"images": images, name: value}, drawn).get(name, value)

    def _blank_images(self, name: str, value: Any, drawn: Any) -> Tensor:
        """Images that `value` could belong to, for a hook that does not get the real ones."""
        if name == "bounding_boxes":
            counts = np.shape(value["boxes"])[:-2]
            has_size = isinstance(drawn, Mapping) and "image_size" in drawn
            size = drawn["image_size"] if has_size else self._size(entry(drawn, "input_shape"))
        else:
            shape = np.shape(value)
            counts, size = shape[:1], self._size(shape) if len(shape) == 4 else shape[1:]
            size = (1, 1) if name == "labels" else size
        return jnp.zeros((*counts, *size, 3) if self.data_format == LAST else (*counts, 3, *size))

    def _size(self, shape: Shape) -> Shape:
        return tuple(shape[-3:-1] if self.data_format == LAST else shape[-2:])

    # Layouts

    def _changed(self, given: dict[str, Any], drawn: Draws) -> dict[str, Any]:
        """Those of the `given` entries that change."""
        original = to_tensor(given["images"])
        images, restore = as_batch(original, self.data_format)
        is_kept = self._keeps_integers and jnp.issubdtype(images.dtype, jnp.integer)
        dtype = images.dtype if is_kept else self.compute_dtype
        is_idle = isinstance(drawn, Undrawn)
        shape = images.shape
        change = self._plan_for_inference(shape) if is_idle else self._plan(shape, drawn)
        if change is None:
            return {"images": to_tensor(original, dtype)}
        is_single = original.ndim == 3
        batch = Batch(images if is_kept else widened(images))
        restorers: dict[str, Callable[[Any], Any]] = {
            "images": lambda x: to_tensor(restore(x), dtype)
        }
        if "segmentation_masks" in given:
            masks = to_tensor(given["segmentation_masks"])
            masks, restorers["segmentation_masks"] = layouts.as_masks(
                masks, original, self.data_format
            )
            batch = batch._replace(segmentation_masks=masks)
        if "labels" in given and self._changes_labels:
            labels = to_tensor(given["labels"])
            batch = batch._replace(labels=labels[None] if is_single else labels)
            restorers["labels"] = lambda x: x[0] if is_single else x
        if "bounding_boxes" in given and self._moves_boxes:
            boxes = layouts.as_boxes(given["bounding_boxes"], self._box_format(), images, is_single)
            batch = batch._replace(bounding_boxes=boxes)
        batch = change(batch)
        changed = {name: back(getattr(batch, name)) for name, back in restorers.items()}
        if batch.bounding_boxes is not None:
            moved = layouts.from_boxes(batch, self._box_format(), is_single)
            changed["bounding_boxes"] = {**given["bounding_boxes"], **moved}
        return changed

    def _box_format(self) -> str:
        if self.bounding_box_format is None:
            raise ValueError(
                f"Layer '{self.name}' got boxes but does not know their format; create it with "
                "`bounding_box_format=`, such as 'xyxy'."
            )
        return self.bounding_box_format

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


def _alone(hook: Callable[..., Any], value: Any, transformation: Any, training: bool) -> Any:
    batch = tree.map_structure(lambda x: to_tensor(x)[None], value)
    return tree.map_structure(lambda x: x[0], hook(batch, transformation, training=training))


class RandomImageLayer(ImageLayer):
    """An image layer with random state.

    Args:
        seed: An integer that makes the sequence of random draws repeatable.
    """

    def __init__(self, seed: int | None, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(data_format, **kwargs)
        self.seed = seed
        self.generator = SeedGenerator(seed)


def draw(shape: Shape, bounds: Range, seed: Any) -> Tensor:
    """Uniform numbers within `bounds`."""
    return random.uniform(shape, *bounds, "float32", seed)


def per_image(shape: Shape, bounds: Range, seed: Any) -> Tensor:
    """A uniform number for each image of a batch of `shape`, which broadcasts against it."""
    return draw((shape[0], 1, 1, 1), bounds, seed)


def chosen(shape: Shape, chance: Range, seed: Any) -> Tensor:
    """Which images to change, each with a probability drawn from `chance`."""
    probability = draw(shape[:1], chance, seed)
    return draw(shape[:1], (0, 1), seed) < probability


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
