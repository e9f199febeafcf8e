"""Boxes and masks, painted on copies of images whose pixels run from 0 to 255."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_lite.core import extras
from keras_lite.core.arguments import BadArgument, in_range, positive_int
from keras_lite.core.settings import resolve_data_format
from keras_lite.ops.image.boxes import convert_format
from keras_lite.ops.image.layout import LAST

_FONT_PIXELS = 24
# The step from one class's default colour to the next, modulo 255.
_COLOR_STEP = (1, 127, 31)


def channels_last(images: Any, data_format: str | None) -> np.ndarray:
    """A batch of images as an array, with its channels last."""
    images = np.asarray(images)
    if images.ndim != 4:
        raise ValueError(f"The images have shape {images.shape}; pass a batch, with 4 axes.")
    return images if resolve_data_format(data_format) == LAST else np.moveaxis(images, 1, -1)


def _rgb(images: Any, data_format: str | None) -> np.ndarray:
    images = channels_last(images, data_format)
    if images.shape[-1] not in (1, 3):
        raise ValueError(
            f"The images have {images.shape[-1]} channels; pass grey or RGB, or set `data_format`."
        )
    return np.broadcast_to(images, (*images.shape[:3], 3))


def draw_bounding_boxes(
    images: Any,
    bounding_boxes: Mapping[str, Any],
    bounding_box_format: str,
    class_mapping: Any = None,
    color: Any = (128, 128, 128),
    line_thickness: int = 2,
    text_thickness: int | None = 1,
    font_scale: float = 1.0,
    data_format: str | None = None,
) -> np.ndarray:
    """The images with boxes drawn on them, as uint8 `(batch, height, width, 3)`.

    Args:
        images: A batch, from 0 to 255, or floats from 0 to 1.
        bounding_boxes: A dict of "boxes", "labels" and perhaps "confidences", with a row of each
            for each image. Boxes with the label -1 are left out.
        bounding_box_format: The format of the boxes.
        class_mapping: The name to write at a box, by its label.
        color: The lines' and the text's red, green and blue.
        line_thickness: In pixels.
        text_thickness: In pixels. `None` takes that of the lines.
        font_scale: The factor on the text's size.
        data_format: Where the channels of `images` are.
    """
    image, drawing, fonts = (
        extras.require(f"PIL.{name}", "image") for name in ("Image", "ImageDraw", "ImageFont")
    )
    images = _rgb(images, data_format)
    is_unit = images.dtype.kind not in "iu" and (images <= 1).all()
    images = np.clip(images * 255 if is_unit else images, 0, 255).astype("uint8")
    if not isinstance(bounding_boxes, Mapping) or not {"boxes", "labels"} <= bounding_boxes.keys():
        raise BadArgument("`bounding_boxes` is no dict of 'boxes' and 'labels'; pass both.")
    if not len(images) == len(bounding_boxes["boxes"]) == len(bounding_boxes["labels"]):
        raise ValueError(
            f"There are {len(images)} images; give a row of boxes and labels for each."
        )
    color, line = tuple(map(int, color)), positive_int("line_thickness", line_thickness)
    font = fonts.load_default(max(1, round(_FONT_PIXELS * font_scale)))
    style = dict(fill=color, font=font, stroke_width=(text_thickness or line) // 2, anchor="ld")
    for i, pixels in enumerate(images):
        canvas = image.fromarray(pixels)
        pen, labels = drawing.Draw(canvas), np.asarray(bounding_boxes["labels"][i]).astype(int)
        boxes = np.reshape(bounding_boxes["boxes"][i], (len(labels), 4))
        corners = np.asarray(convert_format(boxes, bounding_box_format, "xyxy", *pixels.shape[:2]))
        for j in np.flatnonzero(labels != -1):
            (left, top), (right, bottom) = np.sort(corners[j].reshape(2, 2), 0).astype(int).tolist()
            out = line // 2  # lines are centred on the box's edges
            pen.rectangle((left - out, top - out, right + out, bottom + out), None, color, line)
            if (text := class_name(class_mapping, labels[j])) is not None:
                if bounding_boxes.get("confidences") is not None:
                    text += f" | {float(bounding_boxes['confidences'][i][j]):.2f}"
                pen.text((max(left, 0), max(top - line, font.size)), text, **style)
        images[i] = np.asarray(canvas)
    return images


def class_name(names: Any, label: Any) -> str | None:
    """The entry for `label` in a dict or a list, on one line, if there is one."""
    names = names if isinstance(names, Mapping) else dict(enumerate(() if names is None else names))
    return " ".join(str(names[int(label)]).split()) if int(label) in names else None


def draw_segmentation_masks(
    images: Any,
    segmentation_masks: Any,
    num_classes: int | None = None,
    color_mapping: Any = None,
    alpha: float = 0.8,
    blend: bool = True,
    ignore_index: int = -1,
    data_format: str | None = None,
) -> np.ndarray:
    """The images with each class in a colour of its own, as `(batch, height, width, 3)`.

    Args:
        images: A batch, from 0 to 255.
        segmentation_masks: The class of each pixel, with or without an axis of one channel.
        num_classes: By default, one more than the highest class.
        color_mapping: Red, green and blue by class.
        alpha: The colours' share in the blend.
        blend: Whether to blend, as uint8, or to paint over the images, as float32.
        ignore_index: The class whose pixels stay as they are.
        data_format: Where the channels are.
    """
    images, masks = _rgb(images, data_format).astype("float32"), np.asarray(segmentation_masks)
    if masks.ndim == 4 and (single := channels_last(masks, data_format)).shape[-1] == 1:
        masks = single[..., 0]
    if masks.shape != images.shape[:3] or (masks != masks.astype(int)).any():
        raise ValueError(
            f"The masks of shape {masks.shape} are not one whole number for each pixel of "
            f"{images.shape[:3]}; pass class ids, taking the `argmax` of scores."
        )
    masks, painted = masks.astype(int), images.copy()
    colors = color_mapping
    if colors is not None and not isinstance(colors, Mapping):
        colors = dict(enumerate(colors))
    for label in set(np.unique(masks).tolist()) - {ignore_index}:
        if not 0 <= label < (num_classes or np.inf) or (colors is not None and label not in colors):
            raise ValueError(
                f"The class {label} has no colour; cover it by `num_classes` and `color_mapping`, "
                "or make it the `ignore_index`."
            )
        default = np.multiply(label, _COLOR_STEP) % 255
        painted[masks == label] = default if colors is None else colors[label]
    if not blend:
        return painted
    mixture = images + in_range("alpha", alpha, 0, 1) * (painted - images)
    return np.clip(mixture, 0, 255).astype("uint8")
