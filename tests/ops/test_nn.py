"""Neural-network ops against worked values and brute force."""

import itertools
from collections import defaultdict

import jax
import numpy as np
import pytest

from keras_lite import KerasTensor, ops

f32 = np.float32
IMAGE = np.ones((1, 4, 4, 2), f32)
SIGNAL = f32([1, 2]).reshape(1, 2, 1)
KERNEL = f32([1, 10, 100]).reshape(3, 1, 1)


def transposed(*settings):
    return ops.conv_transpose(SIGNAL, KERNEL, 2, *settings).ravel()


WORKED = {
    "sparsemax": (lambda: ops.sparsemax(f32([1, 0.8, -1])), [0.6, 0.4, 0]),
    "transposed_valid": (lambda: transposed("valid"), [1, 10, 102, 20, 200]),
    "transposed_same": (lambda: transposed("same"), [1, 10, 102, 20]),
    "transposed_no_extra": (lambda: transposed("same", 0), [10, 102, 20]),
    "bfloat16_variance": (lambda: ops.moments(ops.cast([-1024, 1024], "bfloat16"), 0)[1], 2**20),
    "impossible_class": (
        lambda: ops.sparse_categorical_crossentropy([0], [[0, 0, -np.inf]], from_logits=True),
        [np.log(2)],
    ),
    "certain_half_precision": (lambda: ops.binary_crossentropy([1.0], np.float16([1])), [0]),
    "classes_first": (
        lambda: ops.sparse_categorical_crossentropy([0, 1, 1], [[1.0, 1, 3], [1, 1, 1]], axis=0),
        np.log([2, 2, 4]),
    ),
    "uneven_adaptive": (
        lambda: ops.adaptive_average_pool(f32(range(11)).reshape(1, 11, 1), 7).ravel(),
        [0.5, 2, 3.5, 5, 6.5, 8, 9.5],
    ),
    "psnr_of_bytes": (lambda: ops.psnr(np.uint8([0]), np.uint8([100]), 1000), 20),
    "zero_vector_gradient": (
        lambda: jax.grad(lambda x: ops.normalize(x, epsilon=0.5).sum())(f32([0, 0])),
        [2, 2],
    ),
}


@pytest.mark.parametrize("name", WORKED)
def test_worked_values(name):
    compute, expected = WORKED[name]
    np.testing.assert_allclose(np.float32(jax.jit(compute)()), expected, atol=1e-5)


@pytest.mark.parametrize(("encode", "axis"), [(ops.one_hot, 1), (ops.multi_hot, -1)])
def test_sparse_indicators_equal_dense_ones(encode, axis):
    def both(ids):
        return encode(ids, 3, axis, sparse=True).todense(), encode(ids, 3, axis)

    np.testing.assert_array_equal(*jax.jit(both)(np.int32([[2, -1, 2], [0, 3, 1]])))
    assert encode(KerasTensor((None, 3), "int32"), 3, axis, sparse=True).sparse


def test_a_sparse_multi_hot_takes_the_axis_that_it_merges():
    ids = np.int32([1, 7, 1])
    assert ops.multi_hot(ids, 2, 0, sparse=True).todense().tolist() == [1, 0, 1]
    assert ops.multi_hot(ids, 2, 0).tolist() == [1, 0, 1]


def test_a_binary_loss_has_the_dtype_of_the_probabilities():
    assert (
        ops.binary_crossentropy(KerasTensor((3,)), KerasTensor((3,), "float16")).dtype == "float16"
    )


def test_a_gamma_of_unknown_size_is_taken_to_fit():
    y = ops.layer_normalization(KerasTensor((None, 2, 5)), KerasTensor((None, 5)))
    assert y.shape == (None, 2, 5)


def test_likely_mistakes_get_a_warning():
    with pytest.warns(UserWarning, match="is always 1"):
        ops.softmax(KerasTensor((None, 5, 1)))
    with pytest.warns(UserWarning, match="use `rms_normalization`"):
        ops.layer_normalization(KerasTensor((None, 5)), rms_scaling=True)


def test_image_ops_in_a_graph_allow_for_what_is_not_known_yet():
    x, image = KerasTensor((None, None, 3, 8)), ops.image
    assert image.affine_transform(x, KerasTensor((None,))).shape == x.shape
    assert image.gaussian_blur(x, KerasTensor((2,), "int32")).shape == x.shape
    assert image.reconstruct_patches(x, 2, (9, 5), padding="same").shape == (None, 9, 5, 2)
    zoomed = image.scale_and_translate(x, (None, 4, 6, None), [2.0] * 2, [0.0] * 2, (1, 2), "cubic")
    assert zoomed.shape == (None, 4, 6, 8)


@pytest.mark.parametrize("label", [3, -1, 1.7])
def test_a_label_that_is_no_class_is_named(label):
    with pytest.raises(ValueError, match=f"label {label} is not among the 3 classes"):
        ops.jit(ops.sparse_categorical_crossentropy)(f32([0, label]), np.ones((2, 3), f32))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.conv(IMAGE, np.ones((5, 1, 2, 1), f32)), "does not fit an input of"),
        (lambda: ops.conv(IMAGE, np.ones((1, 1, 3, 1), f32)), "with 2 channels"),
        (lambda: ops.conv(IMAGE, KERNEL), "same number of axes"),
        (lambda: ops.depthwise_conv(IMAGE, np.ones((1, 1, 1, 2), f32)), "with 2 channels"),
        (lambda: ops.conv_transpose(SIGNAL, KERNEL, 2, "same", 2), "less than the stride"),
        (lambda: ops.max_pool(IMAGE, 2, padding="full"), "'valid', 'same'"),
        (lambda: ops.average_pool(IMAGE, 5), "does not fit"),
        (lambda: ops.binary_crossentropy(SIGNAL, KERNEL), "the same shape"),
        (lambda: ops.sparse_categorical_crossentropy(IMAGE, IMAGE), "one-hot"),
        (lambda: ops.glu(KERNEL, 0), "even size"),
        (lambda: ops.glu(KERNEL, -4), "axis -4 is out of bounds"),
        (lambda: ops.batch_normalization(IMAGE, SIGNAL, KERNEL, 3), "do not fit the axis 3"),
        (lambda: ops.ctc_decode(SIGNAL, [2, 2]), "one length for each row"),
        (lambda: ops.image.elastic_transform(KerasTensor((None, 7))), "give them 3 axes"),
        (lambda: ops.image.pad_images(KerasTensor((7,)), 1, 1, 1, 1), "give them 3 axes"),
        (lambda: ops.depth_to_space(IMAGE, 2), "multiple of 4"),
        (lambda: ops.fold(np.ones((1, 4, 5), f32), 4, 2), "5 patches"),
        (lambda: ops.ctc_loss([[1]], KERNEL.reshape(1, 1, 3), [1], [2]), "`output_length` holds 2"),
        (lambda: ops.ctc_loss([[3]], KERNEL.reshape(1, 1, 3), [1], [1]), "label 3"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def labellings(logits, blank):
    """The probability of each labelling, from all the paths that spell it."""
    probabilities = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
    totals = defaultdict(float)
    for path in itertools.product(range(logits.shape[1]), repeat=len(logits)):
        labels = tuple(label for label, _ in itertools.groupby(path) if label != blank)
        totals[labels] += probabilities[range(len(path)), list(path)].prod()
    return sorted(totals.items(), key=lambda item: -item[1])


def test_ctc_against_all_paths():
    logits = np.random.default_rng(0).normal(size=(4, 5, 3)).astype(f32)
    targets, lengths = np.int32([[0, 0, 2], [2, 0, 9], [9, 9, 9], [9, 9, 9]]), [3, 2, 0, 0]
    frames = [5, 4, 3, 0]

    @jax.jit
    def run(logits):
        decoded = ops.ctc_decode(logits, frames, "beam_search", 40, 3, mask_index=1)
        return ops.ctc_loss(targets, logits, lengths, frames, mask_index=1), *decoded

    losses, paths, scores = map(np.asarray, run(logits))
    for row in range(4):
        ranked = labellings(logits[row, : frames[row]], blank=1)
        likelihood = dict(ranked)[tuple(targets[row, : lengths[row]])]
        np.testing.assert_allclose(losses[row], -np.log(likelihood), atol=1e-5)
        for rank, (labels, probability) in enumerate(ranked[:3]):
            assert paths[rank, row].tolist() == [*labels, *[-1] * (5 - len(labels))]
            np.testing.assert_allclose(scores[row, rank], np.log(probability), atol=1e-5)
