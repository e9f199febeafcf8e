"""Drawing boxes and masks on images, and showing them in a grid."""

from keras_lite.visualization.drawing import draw_bounding_boxes, draw_segmentation_masks
from keras_lite.visualization.galleries import (
    plot_bounding_box_gallery,
    plot_image_gallery,
    plot_segmentation_mask_gallery,
)

__all__ = [
    "draw_bounding_boxes", "draw_segmentation_masks", "plot_bounding_box_gallery",
    "plot_image_gallery", "plot_segmentation_mask_gallery",
]  # fmt: skip
