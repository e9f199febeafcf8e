"""Dense layers, embeddings, noise, reshaping and merging against Keras."""

import jax
import keras
import numpy as np
import pytest
from flax import linen

import keras_lite
from integration_tests.parity.layer_harness import Case, X, assert_same, covered, suite

VECTORS, STEPS, PADDED = X(2, 4), X(2, 5, 4), X(2, 5, 4, mask=True)
IMAGES, VOLUMES = X(2, 5, 4, 3, unknown=(0, 1)), X(2, 3, 4, 5, 3)
IDS = X(value=[[1, 6, 3, 0, 0], [2, 2, 5, 4, 0]], unknown=(0, 1))
GAPPED = X(2, 5, 4, mask=[[1, 0, 1, 0, 0], [0, 1, 1, 0, 0]])
FIRST = dict(data_format="channels_first")
TRAINING = dict(training=True)
NOISY = dict(call=TRAINING, skip=("values", "gradients"))  # our dropout masks are not Keras's
PENALIZED = dict(
    activation="tanh",
    kernel_initializer="he_normal",
    bias_initializer="uniform",
    kernel_regularizer="l2",
    bias_regularizer="l1",
    kernel_constraint="max_norm",
    bias_constraint="non_neg",
)


def registered(function):
    for library in (keras, keras_lite):
        library.saving.register_keras_serializable("parity")(function)
    return function


@registered
def scaled(x, factor, training=None):
    return x[..., :2] * factor + bool(training)


@registered
def two_features(shape):
    return (*shape[:-1], 2)


@registered
def inverted(x, mask):
    return None if mask is None else ~mask


def counting(params, state, rng, inputs, training):
    noise = jax.random.normal(rng, inputs.shape, inputs.dtype) if training else 0
    return (inputs + noise) @ params["kernel"] + params["bias"], [state[0] + inputs.mean()]


class Normalized(linen.Module):
    @linen.compact
    def __call__(self, x, training=False):
        x = linen.BatchNorm(use_running_average=not training)(x)
        return linen.Dropout(0.3, deterministic=not training)(x)

    def get_config(self):
        return {}


def einsum(equation, shape, bias, x):
    return Case("EinsumDense", dict(equation=equation, output_shape=shape, bias_axes=bias), x)


CASES = [
    Case("Dense", dict(units=3, **PENALIZED), PADDED),
    Case("Dense", dict(units=3, activity_regularizer="l2"), STEPS),
    Case("Dense", dict(units=3, use_bias=False, trainable=False), VECTORS),
    Case("TernaryDense", dict(units=33, **PENALIZED), PADDED),
    Case("TernaryDense", dict(units=3, threshold=0.3, use_bias=False), VECTORS),
    Case(
        "EinsumDense",
        dict(equation="ab,bc->ac", output_shape=3, bias_axes="c", **PENALIZED),
        VECTORS,
    ),
    einsum("abc,cde->abde", (None, 2, 3), "de", X(2, 5, 4, unknown=(0, 1))),
    einsum("abcd,cde->abe", (None, 2), "e", IMAGES),
    einsum("abc,bcd->abd", (5, 3), "bd", STEPS),
    einsum("abc,dce->adbe", (2, None, 3), "ed", STEPS),
    einsum("...b,bc->...c", 3, None, STEPS),
    einsum("ab...,bc->ac...", 3, "c", X(2, 4, 5)),
    Case("Embedding", dict(input_dim=7, output_dim=4), X(value=IDS.value.astype("float32"))),
    Case(
        "Embedding",
        dict(input_dim=7, output_dim=4, mask_zero=True, embeddings_regularizer="l2"),
        IDS,
    ),
    Case("Embedding", dict(input_dim=7, output_dim=4, weights=[np.eye(7, 4)]), IDS),
    Case("ReversibleEmbedding", dict(input_dim=7, output_dim=4, mask_zero=True), IDS),
    Case(
        "ReversibleEmbedding",
        dict(input_dim=7, output_dim=4, mask_zero=True),
        STEPS,
        call=dict(reverse=True),
    ),
    Case(
        "ReversibleEmbedding",
        dict(
            input_dim=7,
            output_dim=4,
            tie_weights=False,
            logit_soft_cap=0.2,
            reverse_dtype="float32",
            embeddings_regularizer="l2",
        ),
        STEPS,
        call=dict(reverse=True),
        skip=["init"],  # Keras fills both tables with the same numbers
    ),
    Case("Identity", {}, [PADDED, VECTORS]),
    Case("Masking", dict(mask_value=1.0), X(2, 5, 2, value=np.float32([[[1, 1], [1, 0], [2, 3]]]))),
    Case("Lambda", dict(function=scaled, arguments={"factor": 3}), STEPS, call=TRAINING),
    Case("Lambda", dict(function=scaled, output_shape=(5, 2), arguments={"factor": 2}), STEPS),
    Case(
        "Lambda",
        dict(function=scaled, output_shape=two_features, mask=inverted, arguments={"factor": 2}),
        PADDED,
    ),
    # Keras needs TensorFlow to run an `init_fn`, and without one neither library can load these.
    Case(
        "JaxLayer",
        dict(
            call_fn=counting,
            params={"kernel": np.ones((4, 3), "f"), "bias": np.ones(3, "f")},
            state=[np.zeros((), "f")],
            seed=1,
        ),
        STEPS,
        call=TRAINING,
        skip=("file",),
    ),
    Case(
        "FlaxLayer",
        dict(
            module=Normalized(),
            variables={
                "params": {"BatchNorm_0": dict.fromkeys(["scale", "bias"], np.ones(4, "f"))},
                "batch_stats": {"BatchNorm_0": dict.fromkeys(["var", "mean"], np.ones(4, "f"))},
            },
        ),
        STEPS,
        call=TRAINING,
        skip=("file",),
    ),
    Case("ActivityRegularization", dict(l1=0.1, l2=0.2), STEPS),
    Case("Dropout", dict(rate=0.5), PADDED),
    Case("Dropout", dict(rate=0.0), STEPS, call=TRAINING),
    Case("Dropout", dict(rate=0.5, noise_shape=(None, 1, 4), seed=1), PADDED, **NOISY),
    Case("SpatialDropout1D", dict(rate=0.5), PADDED, **NOISY),
    Case("SpatialDropout2D", dict(rate=0.5, **FIRST), IMAGES, **NOISY),
    Case("SpatialDropout3D", dict(rate=0.5, seed=1), VOLUMES, **NOISY),
    Case("AlphaDropout", dict(rate=0.3, noise_shape=(None, 1, 4), seed=1), PADDED, call=TRAINING),
    Case("GaussianNoise", dict(stddev=0.3), PADDED, call=TRAINING),
    Case("GaussianDropout", dict(rate=0.3, seed=1), PADDED, call=TRAINING),
    Case("Flatten", {}, IMAGES),
    Case("Flatten", FIRST, STEPS),
    Case("Flatten", {}, X(2)),
    Case("Reshape", dict(target_shape=(-1, 2, 5)), STEPS),
    Case("Reshape", dict(target_shape=(10, 6)), IMAGES),
    Case("Permute", dict(dims=(3, 1, 2)), IMAGES),
    Case("RepeatVector", dict(n=3), VECTORS),
    Case("Cropping1D", dict(cropping=(2, 0)), STEPS),
    Case("Cropping2D", dict(cropping=((1, 2), (0, 1))), IMAGES),
    Case("Cropping2D", dict(cropping=(1, 0), **FIRST), IMAGES),
    Case("Cropping3D", dict(cropping=1, **FIRST), VOLUMES),
    Case("ZeroPadding1D", dict(padding=(0, 2), **FIRST), STEPS),
    Case("ZeroPadding2D", dict(padding=((1, 2), (0, 1))), IMAGES),
    Case("ZeroPadding3D", dict(padding=(1, 0, 2), **FIRST), VOLUMES),
    Case("UpSampling1D", dict(size=3), STEPS),
    Case("UpSampling2D", dict(size=(3, 2), **FIRST), IMAGES),
    Case("UpSampling2D", dict(size=(2, 3), interpolation="bilinear"), IMAGES),
    Case("UpSampling2D", dict(interpolation="bicubic", **FIRST), IMAGES),
    Case("UpSampling3D", dict(size=(1, 2, 3)), VOLUMES),
    *(
        Case(name, {}, inputs)
        for name in ("Add", "Average", "Multiply", "Maximum", "Minimum")
        for inputs in ([GAPPED, PADDED, GAPPED], [GAPPED, VECTORS, X(2, 5, 1)])
    ),
    Case("Subtract", {}, [PADDED, GAPPED]),
    Case("Concatenate", {}, [PADDED, GAPPED]),
    Case("Concatenate", dict(axis=1), [GAPPED, X(2, 3, 4, unknown=(0, 1))]),
    Case("Dot", dict(axes=-1), [VECTORS, VECTORS]),
    Case("Dot", dict(axes=(2, 1), normalize=True), [PADDED, X(2, 4, 3, 2)]),
]
SHORTCUTS = ["add", "average", "concatenate", "dot", "maximum", "minimum", "multiply", "subtract"]
COVERED = covered(CASES) | {f"layers.{name}" for name in [*SHORTCUTS, "Wrapper"]}
test_layer, test_files = suite(CASES)


@pytest.mark.parametrize("name", SHORTCUTS)
def test_merge_functions(name):
    inputs = list(np.random.default_rng(0).normal(size=(2, 2, 4)).astype("float32"))
    found = [getattr(library.layers, name)(inputs) for library in (keras_lite, keras)]
    assert_same(*found, 1e-6, name)


def test_wrapper_builds_its_layer_and_has_kerass_config():
    ours = keras_lite.layers.Wrapper(keras_lite.layers.Dense(3))
    theirs = keras.layers.Wrapper.from_config(ours.get_config())
    for wrapper in (theirs, keras_lite.layers.Wrapper.from_config(theirs.get_config())):
        wrapper.build((None, 4))
        assert [weight.shape for weight in wrapper.weights] == [(4, 3), (3,)]
