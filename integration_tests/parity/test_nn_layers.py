"""Convolution, pooling, normalization and activation layers against Keras."""

import keras_lite
from integration_tests.parity.layer_harness import Case, X, covered, suite

STEPS, PADDED = X(2, 7, 4, unknown=(0, 1)), X(2, 7, 4, mask=True)
INPUTS = {1: X(2, 7, 4), 2: X(2, 7, 6, 4), 3: X(2, 5, 4, 6, 2)}
IMAGES, VOLUMES = X(2, 7, 6, 4, unknown=(0, 2)), INPUTS[3]
FIRST = dict(data_format="channels_first")
TRAINING = dict(training=True)


def options(*weights):
    """Something other than the default for each weight's initializer, regularizer, constraint."""
    kinds = dict(initializer="uniform", regularizer="l2", constraint="non_neg")
    return {f"{weight}_{kind}": value for weight in weights for kind, value in kinds.items()}


CONVOLUTIONS = [
    Case("Conv1D", dict(filters=3, kernel_size=3, padding="causal", dilation_rate=2), STEPS),
    Case("Conv1D", dict(filters=3, kernel_size=2, strides=2, padding="causal", **FIRST), INPUTS[1]),
    Case("Conv2D", dict(filters=3, kernel_size=3, activation="relu"), IMAGES),
    Case(
        "Conv2D",
        dict(filters=6, kernel_size=(2, 3), strides=(2, 1), padding="same", groups=2)
        | dict(activity_regularizer="l1", **options("kernel", "bias")),
        IMAGES,
    ),
    Case("Conv3D", dict(filters=3, kernel_size=2, use_bias=False, **FIRST), VOLUMES),
    Case("Conv1DTranspose", dict(filters=3, kernel_size=3, strides=2, output_padding=1), STEPS),
    Case(
        "Conv2DTranspose",
        dict(filters=3, kernel_size=(3, 4), strides=2, padding="same", activation="tanh")
        | options("kernel", "bias"),
        IMAGES,
    ),
    Case("Conv3DTranspose", dict(filters=2, kernel_size=2, dilation_rate=2, **FIRST), VOLUMES),
    Case("DepthwiseConv1D", dict(kernel_size=2, depth_multiplier=2, **FIRST), INPUTS[1]),
    Case(
        "DepthwiseConv2D",
        dict(kernel_size=3, strides=2, padding="same", **options("depthwise", "bias")),
        IMAGES,
    ),
    Case("SeparableConv1D", dict(filters=3, kernel_size=2, dilation_rate=2, use_bias=False), STEPS),
    Case(
        "SeparableConv2D",
        dict(filters=3, kernel_size=(1, 2), depth_multiplier=2, activation="elu")
        | options("depthwise", "pointwise", "bias"),
        IMAGES,
    ),
]
WINDOWS = {
    1: dict(pool_size=3, strides=2, padding="same"),
    2: dict(pool_size=2),
    3: dict(pool_size=(1, 2, 2), strides=(2, 1, 2), **FIRST),
}
SIZES = {1: dict(output_size=3), 2: dict(output_size=(3, 2), **FIRST), 3: dict(output_size=2)}
WHOLE = {1: FIRST, 2: {}, 3: dict(keepdims=True, **FIRST)}
POOLS = [
    *(
        Case(f"{prefix}{kind}Pooling{rank}D", settings[rank], x)
        for prefix, settings in [("", WINDOWS), ("Adaptive", SIZES), ("Global", WHOLE)]
        for kind in ("Max", "Average")
        for rank, x in INPUTS.items()
    ),
    Case("GlobalAveragePooling1D", dict(keepdims=True), PADDED),
]
CLIPPED = dict(renorm_clipping=dict(rmin=0.6, rmax=1.2, dmax=0.1), renorm_momentum=0.5)
NORMALIZATIONS = [
    Case("BatchNormalization", options("beta", "gamma"), IMAGES),
    Case("BatchNormalization", dict(momentum=0.5), PADDED, call=TRAINING),
    Case("BatchNormalization", dict(axis=1, center=False, scale=False), IMAGES, call=TRAINING),
    Case("BatchNormalization", dict(trainable=False, epsilon=0.1), STEPS, call=TRAINING),
    Case("BatchNormalization", dict(renorm=True, momentum=0.5), STEPS, call=TRAINING),
    Case("BatchNormalization", dict(renorm=True, **CLIPPED), STEPS, call=TRAINING),
    Case("LayerNormalization", options("beta", "gamma"), PADDED),
    Case("LayerNormalization", dict(axis=(3, 1), scale=False, epsilon=0.1), IMAGES),
    Case("LayerNormalization", dict(rms_scaling=True), STEPS),
    Case("GroupNormalization", dict(groups=2, **options("beta", "gamma")), PADDED, as_saved=True),
    Case("GroupNormalization", dict(groups=-1, axis=1, center=False), IMAGES),
    Case("RMSNormalization", {}, STEPS),
    Case("RMSNormalization", dict(axis=[1, 2], epsilon=0.1), INPUTS[1]),
    Case("UnitNormalization", {}, PADDED),
    Case("UnitNormalization", dict(axis=(1, 2)), STEPS),
    Case("SpectralNormalization", lambda k: dict(layer=k.layers.Dense(3)), STEPS),
    Case(
        "SpectralNormalization",
        lambda k: dict(layer=k.layers.Conv2D(3, 3), power_iterations=2),
        IMAGES,
        call=TRAINING,
    ),
]
ACTIVATIONS = [
    Case("Activation", dict(activation="gelu"), PADDED),
    Case("Activation", lambda k: dict(activation=k.layers.LeakyReLU(0.1)), STEPS),
    Case("ELU", dict(alpha=0.5), PADDED),
    Case("LeakyReLU", {}, PADDED),
    Case("PReLU", {}, PADDED),
    Case("PReLU", dict(shared_axes=[1, 2], **options("alpha")), IMAGES),
    Case("ReLU", {}, PADDED),
    Case("ReLU", dict(max_value=0.7, negative_slope=0.1, threshold=0.2), STEPS),
    Case("Softmax", dict(axis=(1, 2)), STEPS),
    Case("Softmax", {}, X(2, 3), call=dict(mask=X(value=[[True, False, True], [False] * 3]))),
]
CASES = [*CONVOLUTIONS, *POOLS, *NORMALIZATIONS, *ACTIVATIONS]
CLASSES = {getattr(keras_lite.layers, case.name) for case in CASES}
ALIASES = [
    name for name, item in vars(keras_lite.layers).items() if any(item is c for c in CLASSES)
]
COVERED = covered(CASES) | {f"layers.{name}" for name in ALIASES}
test_layer, test_files = suite(CASES)
