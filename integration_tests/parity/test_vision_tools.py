"""Box arithmetic, boxes in image layers, drawn masks and distillation, against Keras."""

import copy
import itertools

import jax
import keras
import numpy as np
import pytest

import keras_lite
from keras_lite.ops.image.boxes import FORMATS

COVERED = {"layers.MaxNumBoundingBoxes"}
rng = np.random.default_rng(0)
STARTS = rng.uniform(0, 12, (2, 3, 2))
BOXES = np.concatenate([STARTS, STARTS + rng.uniform(1, 8, (2, 3, 2))], -1).astype("float32")
OTHERS, LABELS = BOXES[::-1] + 1, np.array([[1, 2, 3], [4, 5, 6]], "int32")
PADDED = np.concatenate([BOXES, -np.ones((2, 1, 4), "float32")], 1)
IMAGES = rng.uniform(0, 255, (2, 20, 26, 3)).astype("float32")
SOME, NONE, VARIANCE = np.array([0.1, -0.3], "float32"), np.zeros(2, "float32"), [1, 2, 3, 4]


def assert_same(compute, tolerance=1e-4):
    ours, theirs = (compute(library) for library in (keras_lite, keras))
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, 1e-4, tolerance, strict=True), ours, theirs
    )


def test_formats():
    for pair in itertools.product(FORMATS, repeat=2):
        assert_same(
            lambda k, pair=pair: k.utils.bounding_boxes.convert_format(BOXES, *pair, 20, 26)
        )


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("clip_to_image_size", ({"boxes": BOXES, "labels": LABELS}, 6, 9)),
        ("clip_to_image_size", ({"boxes": BOXES / 9, "labels": LABELS}, None, None, "rel_xyxy")),
        ("crop", (BOXES, 2, 3, 9, 7)),
        ("pad", (BOXES, 2, 3)),
        ("affine_transform", (BOXES, SOME * 99, SOME, -SOME, SOME + 2, NONE, SOME * 50, 20, 26)),
        ("affine_transform", (BOXES, *[NONE] * 3, SOME + 1, SOME * 50, NONE, 20, 26, SOME, -SOME)),
        ("compute_iou", (PADDED, OTHERS, "xyxy", True, -5)),
        ("compute_iou", (BOXES / 20, OTHERS[0] / 20, "rel_xywh", False, -1, (20, 26, 3))),
        ("compute_ciou", (BOXES, OTHERS, "yxyx")),
        ("encode_box_to_deltas", (BOXES, OTHERS, "xyxy", "xywh", "center_xywh", VARIANCE)),
        ("decode_deltas_to_boxes", (BOXES, OTHERS / 50, "xyxy", "xywh", "center_yxhw", VARIANCE)),
    ],
)
def test_box_arithmetic(name, arguments):
    assert_same(lambda k: getattr(k.utils.bounding_boxes, name)(*copy.deepcopy(arguments)))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("RandomFlip", dict(seed=1)),
        ("Resizing", dict(height=10, width=39)),
        ("Resizing", dict(height=10, width=10, pad_to_aspect_ratio=True)),
        ("CenterCrop", dict(height=14, width=14)),
        ("RandomTranslation", dict(height_factor=0.3, width_factor=0.3, seed=1)),
        ("RandomRotation", dict(factor=0.3, seed=1)),
        ("MaxNumBoundingBoxes", dict(max_number=2)),
        ("MaxNumBoundingBoxes", dict(max_number=5, fill_value=-7)),
    ],
)
def test_boxes_through_layers(name, options):
    def boxes(library):
        layer = getattr(library.layers, name)(**options, bounding_box_format="xyxy")
        assert layer.get_config()["bounding_box_format"] == "xyxy"
        data = {"images": IMAGES, "bounding_boxes": {"boxes": BOXES.copy(), "labels": LABELS}}
        return layer(data)["bounding_boxes"]

    # Keras turns boxes about another centre than pixels, and rounds the padding.
    is_rough = name == "RandomRotation" or "pad_to_aspect_ratio" in options
    assert_same(boxes, tolerance=0.95 if is_rough else 1e-4)


@pytest.mark.parametrize("blend", [True, False])
def test_drawn_masks(blend):
    masks = np.random.default_rng(0).integers(-1, 30, (2, 20, 26, 1))

    def drawn(library):
        return np.asarray(library.visualization.draw_segmentation_masks(IMAGES, masks, blend=blend))

    assert_same(drawn, tolerance=1)


def test_a_step_of_distillation():
    x, y = BOXES[0], OTHERS[0, :, :2] / 9

    def trained(k):
        def network(seed):
            def dense(units, name):
                start = k.initializers.RandomNormal(seed=seed)
                return k.layers.Dense(units, kernel_initializer=start, name=name)

            inputs = k.Input((4,))
            return k.Model(inputs, dense(2, "out")(dense(5, "hidden")(inputs)))

        space, crossentropy = k.distillation, k.losses.CategoricalCrossentropy(from_logits=True)
        terms = [
            space.LogitsDistillation(2.0, loss) for loss in ("kl_divergence", "mse", crossentropy)
        ]
        terms.append(space.FeatureDistillation("mae", "hidden", "hidden"))
        distiller = space.Distiller(network(1), network(2), terms, [9.0, 2.0, 0.5, 0.3], 0.4)
        distiller.compile("sgd", "mse", ["mae"])
        return distiller.fit(x, y, epochs=2, verbose=0).history, distiller.student.get_weights()

    assert_same(trained, tolerance=1e-6)
