"""Boxes follow the pixels through image layers, and subclasses can override the hooks."""

import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers
from keras_lite.utils.bounding_boxes import convert_format

# Each image has one object, whose label is also its id in the mask, and one row of padding.
BOXES = np.array([[12, 10, 26, 20], [20, 16, 32, 30], [14, 18, 22, 28]], "float32")
MASKS = np.zeros((3, 40, 48), "int32")
for number, (x0, y0, x1, y1) in enumerate(BOXES.astype(int)):
    MASKS[number, y0:y1, x0:x1] = number + 1
IMAGES = MASKS[..., None].repeat(3, -1) * np.float32(80)
PADDED = np.stack([BOXES, np.full_like(BOXES, -1)], 1)
LABELS = np.array([[1, -1], [2, -1], [3, -1]])
DATA = {"images": IMAGES, "bounding_boxes": {"boxes": PADDED, "labels": LABELS}}
xyxy = dict(bounding_box_format="xyxy")
warp = dict(fill_mode="constant", seed=1)


def extent(pixels):
    rows, columns = np.nonzero(pixels)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


@pytest.mark.parametrize(
    ("name", "options", "slack"),
    [
        ("RandomFlip", dict(seed=1), 0),
        ("RandomRotation", dict(factor=0.3, **warp), 1.5),
        ("RandomTranslation", dict(height_factor=0.4, width_factor=0.4, **warp), 0.5),
        ("RandomZoom", dict(height_factor=0.5, width_factor=(-0.6, -0.3), **warp), 0.5),
        ("RandomShear", dict(x_factor=0.2, y_factor=0.2, **warp), 1),
        ("RandomPerspective", dict(factor=(0.6, 0.6), scale=0.5, seed=1), 1.5),
        ("RandomElasticTransform", dict(factor=(1, 1), **warp), 2),
        ("Resizing", dict(height=60, width=24), 0.5),
        ("Resizing", dict(height=60, width=24, crop_to_aspect_ratio=True), 0.5),
        ("Resizing", dict(height=60, width=24, pad_to_aspect_ratio=True), 0.5),
        ("CenterCrop", dict(height=12, width=20), 0),
        ("CenterCrop", dict(height=80, width=40), 0.5),
        ("RandomCrop", dict(height=24, width=24, seed=1), 0),
        ("RandomCrop", dict(height=60, width=30, seed=1), 0.5),
    ],
)
def test_a_box_stays_around_its_object(name, options, slack):
    layer = getattr(layers, name)(**options, bounding_box_format="rel_xywh")
    boxes = {"boxes": convert_format(PADDED, "xyxy", "rel_xywh", 40, 48), "labels": LABELS}
    out = layer({"images": IMAGES, "segmentation_masks": MASKS, "bounding_boxes": boxes})
    masks = np.asarray(out["segmentation_masks"])
    moved = convert_format(out["bounding_boxes"]["boxes"], "rel_xywh", "xyxy", *masks.shape[1:])
    assert not np.array_equal(masks, MASKS)
    np.testing.assert_allclose(moved[:, 0], list(map(extent, masks)), atol=slack + 1e-3)
    np.testing.assert_array_equal(out["bounding_boxes"]["labels"], LABELS)


@pytest.mark.parametrize(("name", "count"), [("Mosaic", 8), ("CutMix", 4), ("MixUp", 4)])
def test_mixed_images_get_the_boxes_of_all_their_sources(name, count):
    out = getattr(layers, name)(seed=3, **xyxy)(DATA)
    boxes, labels = (np.asarray(out["bounding_boxes"][key]) for key in ("boxes", "labels"))
    assert boxes.shape == (3, count, 4) and (labels != -1).sum() > 3
    for image, corners, kinds in zip(np.asarray(out["images"])[..., 0], boxes.astype(int), labels):
        covered = np.zeros(image.shape, bool)
        for x0, y0, x1, y1 in corners[kinds != -1]:
            covered[y0:y1, x0:x1] = True
            assert image[y0:y1, x0:x1].any()
        assert not image[~covered].any()


def test_a_box_that_leaves_the_image_becomes_padding():
    out = layers.RandomTranslation((0.7, 0.7), 0, **xyxy)(DATA)["bounding_boxes"]
    assert out["labels"][:, 0].tolist() == [1, -1, -1]


def test_colours_and_inference_leave_boxes_alone():
    for out in layers.RandomInvert()(DATA), layers.RandomFlip(**xyxy)(DATA, training=False):
        np.testing.assert_array_equal(out["bounding_boxes"]["boxes"], PADDED)


def test_one_image_with_lists_keeps_exact_pixels_under_mixed_precision():
    layer = layers.CenterCrop(2, 1000, data_format="channels_first", dtype="mixed_bfloat16", **xyxy)
    boxes = {"boxes": [[503.0, 0.0, 907.0, 2.0]], "labels": [4]}
    out = layer({"images": np.zeros((1, 2, 1004)), "bounding_boxes": boxes})["bounding_boxes"]
    assert (out["boxes"].tolist(), out["labels"].tolist()) == ([[501, 0, 905, 2]], [4])


def test_uneven_lists_are_cut_or_padded():
    box = [1, 2, 3, 4]
    boxes = {"boxes": [[box], [], [box] * 3], "labels": [[5], [], [6, 7, 8]]}
    out = layers.MaxNumBoundingBoxes(2, -9)({**DATA, "bounding_boxes": boxes})["bounding_boxes"]
    assert out["labels"].tolist() == [[5, -9], [-9, -9], [6, 7]]
    assert out["boxes"][0].tolist() == [box, [-9] * 4]
    assert layers.MaxNumBoundingBoxes(5)(DATA)["bounding_boxes"]["boxes"].shape == (3, 5, 4)


@pytest.mark.parametrize(
    ("options", "boxes", "message"),
    [
        ({}, DATA["bounding_boxes"], "bounding_box_format="),
        (xyxy, PADDED, "dict of 'boxes' and 'labels'"),
        (xyxy, {"boxes": PADDED, "labels": LABELS[:, :1]}, r"\(count,\)` labels"),
        (dict(bounding_box_format="coco"), None, "use one of 'xyxy'"),
    ],
)
def test_bad_boxes_are_named(options, boxes, message):
    with pytest.raises(ValueError, match=message):
        layers.RandomFlip(**options)({"images": IMAGES, "bounding_boxes": boxes})


class SwapsSides(layers.RandomFlip):
    def transform_labels(self, labels, transformation, training=True):
        return keras.ops.where(transformation["flips"][:, 0, 0, 0], -labels, labels)

    def transform_images(self, images, transformation, training=True):
        return super().transform_images(images, transformation, training) + 1


def test_overridden_hooks_share_one_draw():
    data = {**DATA, "segmentation_masks": MASKS, "labels": np.ones(3)}
    plain, own = (kind(seed=1, **xyxy)(data) for kind in (layers.RandomFlip, SwapsSides))
    np.testing.assert_array_equal(own["images"], plain["images"] + 1)
    np.testing.assert_array_equal(own["segmentation_masks"], plain["segmentation_masks"])
    np.testing.assert_array_equal(own["bounding_boxes"]["boxes"], plain["bounding_boxes"]["boxes"])
    is_flipped = (plain["images"] != IMAGES).any((1, 2, 3))
    assert is_flipped.any() and own["labels"].tolist() == np.where(is_flipped, -1, 1).tolist()
    assert SwapsSides()(IMAGES[0]).min() == 1


def test_hooks_can_be_called_directly_and_name_a_missing_draw():
    layer = layers.RandomRotation(0.2, seed=1)
    drawn = layer.get_random_transformation(IMAGES)
    expected = layers.RandomRotation(0.2, seed=1)(IMAGES)
    np.testing.assert_allclose(layer.transform_images(IMAGES, drawn), expected, atol=1e-2)
    assert layers.Resizing(4, 5).transform_images(IMAGES).shape == (3, 4, 5, 3)
    np.testing.assert_array_equal(layer.transform_images(IMAGES, drawn, training=False), IMAGES)
    with pytest.raises(ValueError, match="no 'angle'"):
        layer.transform_images(IMAGES, {"turns": np.zeros(3)})


class AlwaysLeft(layers.RandomTranslation):
    def get_random_transformation(self, data, training=True, seed=None):
        drawn = super().get_random_transformation(data, training, seed)
        drawn["translations"] = [[-5, 0]] * 3
        return drawn


def test_an_edited_draw_moves_images_masks_and_boxes():
    moved = AlwaysLeft(0.5, 0.5, "wrap", **xyxy)({**DATA, "segmentation_masks": MASKS})
    np.testing.assert_array_equal(moved["images"], np.roll(IMAGES, -5, 2))
    np.testing.assert_array_equal(moved["segmentation_masks"], np.roll(MASKS, -5, 2))
    np.testing.assert_array_equal(moved["bounding_boxes"]["boxes"][:, 0], BOXES - [5, 0, 5, 0])


def test_a_written_draw_gives_its_size_in_the_layout_of_the_layer():
    layer = layers.RandomFlip("horizontal", data_format="channels_first", **xyxy)
    drawn = {"flips": [True], "input_shape": (3, 40, 48)}
    moved = layer.transform_bounding_boxes({"boxes": BOXES[:1], "labels": LABELS[0, :1]}, drawn)
    assert moved["boxes"].tolist() == [[22, 10, 36, 20]]


def test_a_crop_can_be_given_as_its_corner():
    cropped = layers.RandomCrop(4, 6).transform_images(IMAGES, (9, 10))
    np.testing.assert_array_equal(cropped, IMAGES[:, 9:13, 10:16])


@pytest.mark.parametrize("kind", [ValueError, NotImplementedError])
def test_options_that_do_not_exist_raise_both_types(kind):
    with pytest.raises(kind, match="use one of"):
        layers.RandomZoom(0.1, interpolation="cubic")
    with pytest.raises(kind, match="remove the argument"):
        layers.TextVectorization(ragged=True)
