"""Drawing boxes and masks, and galleries of them."""

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

from keras_lite import visualization

matplotlib.use("agg")
IMAGES = np.zeros((5, 60, 80, 3), "float32")
BOXES = {"boxes": [[[10, 40, 30, 10], [50, 5, 9, 9]]] * 5, "labels": [[1, -1]] * 5}


@pytest.fixture(autouse=True)
def no_figures_left():
    yield
    pyplot.close("all")


def test_floats_up_to_one_are_drawn_at_full_brightness():
    assert visualization.draw_bounding_boxes(IMAGES + 0.25, BOXES, "xywh")[0, 0, 0, 0] == 63
    assert visualization.draw_bounding_boxes(IMAGES + 2, BOXES, "xywh")[0, 0, 0, 0] == 2


def test_boxes_are_outlined_and_named_but_padding_is_not():
    style = dict(color=(255, 0, 0), line_thickness=1)
    expected = np.zeros((60, 80), "uint8")
    expected[40:51, 10:41], expected[41:50, 11:40] = 255, 0
    drawn = visualization.draw_bounding_boxes(IMAGES, BOXES, "xywh", **style)
    np.testing.assert_array_equal(drawn[4], expected[..., None] * [1, 0, 0])
    named = visualization.draw_bounding_boxes(IMAGES, BOXES, "xywh", {1: "cat"}, **style)
    assert named[0, :39].any() and not IMAGES.any()


def test_a_gallery_shows_every_image_and_its_names_as_plain_text():
    names = {0: r"$\oops$", 1: "b"}
    visualization.plot_image_gallery(IMAGES, [0, 1, 0, 1, 2], np.eye(2)[[1] * 5], names)
    pyplot.gcf().canvas.draw()
    titles = [cell.get_title() for cell in pyplot.gcf().axes if cell.images]
    assert titles[::4] == [r"Label: $\oops$  Pred: b", "Label: Unknown  Pred: b"]


def test_masks_stand_beside_their_image():
    masks = np.ones((2, 60, 80), int)
    visualization.plot_segmentation_mask_gallery(
        np.zeros((2, 3, 60, 80)),
        2,
        (-1, 1),
        y_true=masks,
        y_pred=-masks,
        color_mapping={1: (9, 8, 7)},
        blend=False,
        data_format="channels_first",
    )
    corners = [cell.images[0].get_array()[0, 0].tolist() for cell in pyplot.gcf().axes]
    assert corners == [[128] * 3, [9, 8, 7], [128] * 3] * 2
    with pytest.raises(ValueError, match="class 255 has no colour"):
        visualization.draw_segmentation_masks(IMAGES[:2], masks * 255, 2)


def test_a_gallery_of_boxes_is_saved_and_closed(tmp_path):
    path = tmp_path / "boxes.png"
    visualization.plot_bounding_box_gallery(IMAGES, "xywh", BOXES, legend=True, path=path, dpi=90)
    pixels = pyplot.imread(path)[..., :3] * 255
    assert (np.abs(pixels - (0, 188, 212)).max(-1) < 2).any() and not pyplot.get_fignums()
