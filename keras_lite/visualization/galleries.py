"""Grids of images, drawn by Matplotlib."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from keras_lite.core import extras
from keras_lite.core.arguments import positive_int
from keras_lite.layers.image.base import checked_value_range
from keras_lite.ops.image.layout import LAST
from keras_lite.visualization.drawing import (
    channels_last,
    class_name,
    draw_bounding_boxes,
    draw_segmentation_masks,
)


def _in_bytes(images: Any, value_range: Any, data_format: str | None) -> np.ndarray:
    low, high = checked_value_range(value_range)
    images = np.asarray(images)
    images = channels_last(images[None] if images.ndim == 3 else images, data_format)
    return np.clip((images.astype("float32") - low) * (255 / (high - low)), 0, 255)


def _grid(count: int, rows: int | None, cols: int | None) -> tuple[int, int]:
    if rows is None:
        cols = math.ceil(math.sqrt(count)) if cols is None else positive_int("cols", cols)
        return math.ceil(count / cols), cols
    positive_int("rows", rows)
    return rows, math.ceil(count / rows) if cols is None else positive_int("cols", cols)


def _title(kind: str, labels: Any, i: int, names: Any) -> str:
    row = np.asarray(labels[i])
    label = (row.argmax() if row.size > 1 else row).item()
    return f"{kind}: {label if names is None else class_name(names, label) or 'Unknown'}"


def plot_image_gallery(
    images: Any,
    y_true: Any = None,
    y_pred: Any = None,
    label_map: Any = None,
    rows: int | None = None,
    cols: int | None = None,
    value_range: Any = (0, 255),
    scale: float = 2,
    path: Any = None,
    show: bool | None = None,
    transparent: bool = True,
    dpi: int = 60,
    legend_handles: Any = None,
    data_format: str | None = None,
) -> None:
    """Draw images in a grid. Without `path` or `show`, it stays open as Matplotlib's figure.

    Args:
        images: A batch, or one image.
        y_true: A label for each image's title: an id, or a row whose largest entry is taken.
        y_pred: A prediction for each title, likewise.
        label_map: The name of each label.
        rows: The grid's rows. By default, enough for all the images.
        cols: Its columns, likewise. With both, images beyond the grid are left out.
        value_range: The lowest and the highest value of a pixel.
        scale: The inches for each image.
        path: The file to save to.
        show: Whether to show the figure.
        transparent: Whether the file's background is.
        dpi: The file's pixels to an inch.
        legend_handles: Matplotlib artists to list under the grid.
        data_format: Where the channels are.
    """
    pyplot = extras.require("matplotlib.pyplot", "plot")
    if path is not None and show:
        raise ValueError("Both `path` and `show` are set; choose one.")
    images = _in_bytes(images, value_range, data_format).round().astype("uint8")
    titles = {kind: y for kind, y in (("Label", y_true), ("Pred", y_pred)) if y is not None}
    if not len(images) or any(len(labels) != len(images) for labels in titles.values()):
        raise ValueError(f"There are {len(images)} images; pass some, and any labels one for each.")
    rows, cols = _grid(len(images), rows, cols)
    figure, cells = pyplot.subplots(
        rows, cols, figsize=(cols * scale, rows * scale), squeeze=False, layout="constrained"
    )
    for cell in cells.flat:
        cell.set_axis_off()
    for i, (cell, image) in enumerate(zip(cells.flat, images)):
        cell.imshow(image, cmap="gray", vmin=0, vmax=255)
        title = "  ".join(_title(kind, labels, i, label_map) for kind, labels in titles.items())
        cell.set_title(title, fontsize=8, parse_math=False, usetex=False)
    if legend_handles is not None:
        figure.legend(handles=legend_handles, loc="outside lower center", ncols=2)
    if path is not None:
        figure.savefig(path, transparent=transparent, dpi=dpi, bbox_inches="tight", pad_inches=0)
    elif show:
        pyplot.show()
    if path is not None or show:
        pyplot.close(figure)


def plot_bounding_box_gallery(
    images: Any,
    bounding_box_format: str,
    y_true: Any = None,
    y_pred: Any = None,
    value_range: Any = (0, 255),
    true_color: Any = (0, 188, 212),
    pred_color: Any = (255, 235, 59),
    line_thickness: int = 2,
    font_scale: float = 1.0,
    text_thickness: int | None = None,
    class_mapping: Any = None,
    ground_truth_mapping: Any = None,
    prediction_mapping: Any = None,
    legend: bool = False,
    legend_handles: Any = None,
    rows: int | None = None,
    cols: int | None = None,
    data_format: str | None = None,
    **kwargs: Any,
) -> None:
    """A gallery with true and predicted boxes.

    Args:
        images, value_range, rows, cols, legend_handles, data_format, kwargs: As in
            `plot_image_gallery`.
        bounding_box_format, line_thickness, font_scale, text_thickness, class_mapping: As in
            `draw_bounding_boxes`.
        y_true: The true boxes, as a dict.
        y_pred: The predicted ones.
        true_color: The colour of the true boxes.
        pred_color: That of the predicted ones.
        ground_truth_mapping: Names for the true labels, in place of `class_mapping`.
        prediction_mapping: Names for the predicted labels, likewise.
        legend: Whether to say which colour is which.
    """
    if legend and legend_handles is not None:
        raise ValueError("Both `legend` and `legend_handles` are set; choose one.")
    images = _in_bytes(images, value_range, data_format).astype("uint8")  # so not scaled again
    style = line_thickness, text_thickness
    kinds = {
        "Ground Truth": (y_true, ground_truth_mapping or class_mapping, true_color),
        "Prediction": (y_pred, prediction_mapping or class_mapping, pred_color),
    }
    for boxes, names, color in kinds.values():
        if boxes is not None:
            images = draw_bounding_boxes(
                images, boxes, bounding_box_format, names, color, *style, font_scale, LAST
            )
    if legend:
        patch = extras.require("matplotlib.patches", "plot").Patch
        legend_handles = [patch(color=np.divide(k[2], 255), label=n) for n, k in kinds.items()]
    plot_image_gallery(
        images, rows=rows, cols=cols, legend_handles=legend_handles, data_format=LAST, **kwargs
    )


def plot_segmentation_mask_gallery(
    images: Any,
    num_classes: int,
    value_range: Any = (0, 255),
    y_true: Any = None,
    y_pred: Any = None,
    color_mapping: Any = None,
    blend: bool = True,
    alpha: float = 0.8,
    ignore_index: int = -1,
    data_format: str | None = None,
    **kwargs: Any,
) -> None:
    """A gallery with a row for each image: itself, then with its true and its predicted mask.

    Args:
        images, value_range, data_format, kwargs: As in `plot_image_gallery`.
        num_classes, color_mapping, blend, alpha, ignore_index: As in `draw_segmentation_masks`.
        y_true: The true masks.
        y_pred: The predicted ones.
    """
    images = _in_bytes(images, value_range, data_format)
    options = num_classes, color_mapping, alpha, blend, ignore_index, LAST
    columns = [images]
    for masks in (y for y in (y_true, y_pred) if y is not None):
        masks = channels_last(masks, data_format) if np.ndim(masks) == 4 else masks
        columns.append(draw_segmentation_masks(images, masks, *options))
    cells = np.stack(np.broadcast_arrays(*columns), 1)
    layout = {"cols": len(columns), "data_format": LAST, **kwargs}
    plot_image_gallery(cells.reshape(-1, *cells.shape[2:]), **layout)
