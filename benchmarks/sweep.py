"""Checks that no CPU rule is slower than the obvious kernel, over many shapes and two whole models.

    python benchmarks/sweep.py [PREFIX ...]

Each figure is forward plus backward. Both sides get the same compiler options, and take turns.
Prefixes, such as Conv2D or U-Net, choose some of the rows.
"""

import contextlib
import statistics
import sys
import time
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

import keras_lite as keras
from keras_lite import layers
from keras_lite.kernels import compiler

Shape = tuple[int, ...]


def mobilenet_like() -> keras.Model:
    x = inputs = keras.Input((64, 64, 3))
    x = layers.Conv2D(16, 3, 2, "same", activation="relu6")(x)
    for filters, size, stride in [(24, 3, 2), (24, 3, 1), (40, 5, 2), (80, 3, 2), (80, 5, 1)]:
        y = layers.Conv2D(4 * x.shape[-1], 1, activation="relu6")(x)
        y = layers.ReLU(6)(
            layers.BatchNormalization()(layers.DepthwiseConv2D(size, stride, "same")(y))
        )
        y = layers.BatchNormalization()(layers.Conv2D(filters, 1)(y))
        x = x + y if stride == 1 else y
    x = layers.Conv2D(160, 1, activation="relu6")(x)
    return keras.Model(inputs, layers.Dense(10)(layers.GlobalAveragePooling2D()(x)))


def unet_like() -> keras.Model:
    x = inputs = keras.Input((64, 64, 3))
    skips = []
    for filters in (16, 32, 64):
        skips.append(x := layers.Conv2D(filters, 3, padding="same", activation="relu")(x))
        x = layers.MaxPooling2D()(x)
    for skip in reversed(skips):
        x = layers.concatenate([layers.Conv2DTranspose(skip.shape[-1], 2, 2)(x), skip])
        x = layers.Conv2D(skip.shape[-1], 3, padding="same", activation="relu")(x)
    return keras.Model(inputs, layers.Conv2D(2, 1)(x))


def cases() -> Iterator[tuple[str, keras.Layer, Shape]]:
    same = {"padding": "same"}
    rows: list[tuple[str, dict[str, Any], list[tuple[Shape, Any]]]] = [
        ("Dense", {}, [((1, 50, 64), (64,)), ((32, 128, 128), (512,)), ((4096, 512), (128,))]),
        ("Dense", {}, [((256, 128), (128,)), ((256, 2048), (2048,)), ((256, 1600), (16,))]),
        (
            "BatchNormalization",
            {},
            [((256, 512), ()), ((1, 64, 64, 32), ()), ((32, 56, 56, 64), ())],
        ),
        (
            "Conv1D",
            {},
            [((64, 12, 128), (128, 7)), ((16, 256, 32), (64, 4, 4)), ((2, 999, 32), (32, 5))],
        ),
        (
            "Conv2D",
            same,
            [
                ((16, 32, 32, 16), (96, 1)),
                ((16, 7, 7, 512), (512, 1)),
                ((16, 32, 32, 64), (128, 1, 2)),
                ((8, 96, 96, 3), (128, 16, 16)),
                ((32, 32, 32, 32), (64, 2, 2)),
                ((16, 4, 4, 256), (256, 3, 2)),
                ((64, 4, 4, 3), (8, 5)),
                ((1, 128, 128, 3), (32, 7, 2)),
                ((2, 64, 64, 32), (32, 3)),
                ((4, 8, 8, 256), (256, 3)),
            ],
        ),
        ("Conv2D", {**same, "groups": 2}, [((4, 16, 16, 128), (128, 3))]),
        ("Conv2D", {**same, "groups": 16}, [((2, 16, 16, 64), (64, 3))]),
        ("Conv3D", same, [((2, 16, 16, 16, 8), (16, 3, 2))]),
        ("DepthwiseConv1D", same, [((16, 200, 64), (63,))]),
        (
            "DepthwiseConv2D",
            same,
            [
                ((1, 33, 33, 8), (3,)),
                ((16, 32, 32, 32), (3, 2)),
                ((16, 7, 7, 512), (3,)),
                ((8, 14, 14, 96), (7,)),
            ],
        ),
        (
            "Conv2DTranspose",
            same,
            [
                ((16, 16, 16, 64), (32, 2, 2)),
                ((16, 16, 16, 64), (32, 3, 2)),
                ((16, 16, 16, 64), (3, 4, 2)),
                ((16, 16, 16, 32), (32, 3, 1)),
            ],
        ),
        (
            "MaxPooling2D",
            same,
            [((32, 64, 64, 1), (2,)), ((32, 33, 33, 32), (4,)), ((32, 32, 32, 32), (3, 2))],
        ),
        ("AveragePooling2D", {}, [((32, 64, 64, 1), (2,)), ((32, 33, 33, 32), (3,))]),
    ]
    for name, options, settings in rows:
        for shape, arguments in settings:
            label = [
                *map(str, arguments),
                *(f"{k}={v}" for k, v in options.items() if k != "padding"),
            ]
            yield f"{name}({', '.join(label)})", getattr(layers, name)(*arguments, **options), shape
    for batch in (1, 8):
        yield "MobileNet-like", mobilenet_like(), (batch, 64, 64, 3)
        yield "U-Net-like", unet_like(), (batch, 64, 64, 3)


def milliseconds(layer: keras.Layer, shape: Shape) -> list[float]:
    """The median times of the tuned and the obvious kernels, once they are seen to agree."""
    layer(keras.Input(batch_shape=shape))
    x = jax.device_put(np.random.default_rng(0).standard_normal(shape, np.float32))
    weights, state = (
        [v.value for v in group]
        for group in (layer.trainable_variables, layer.non_trainable_variables)
    )

    def loss(weights: list[jax.Array], x: jax.Array) -> jax.Array:
        return jax.numpy.square(layer.stateless_call(weights, state, x, training=True)[0]).mean()

    programs, options = [], compiler.options()
    for mode in (contextlib.nullcontext, compiler.portable):
        with mode():
            lowered = jax.jit(jax.value_and_grad(loss, (0, 1))).lower(weights, x)
        programs.append(lowered.compile(options))
    np.testing.assert_allclose(*(program(weights, x)[0] for program in programs), rtol=1e-3)
    times: list[list[float]] = [[], []]
    while len(times[0]) < 3 or sum(map(sum, times)) < 150:
        for program, found in zip(programs, times):
            start = time.perf_counter()
            jax.block_until_ready(program(weights, x))
            found.append((time.perf_counter() - start) * 1e3)
    return [statistics.median(found) for found in times]


def main() -> None:
    print("| Layer | Input | Tuned, ms | Obvious, ms | Times as fast |\n|---|---|---|---|---|")
    for label, layer, shape in cases():
        if not label.startswith(tuple(sys.argv[1:] or [""])):
            continue
        tuned, obvious = milliseconds(layer, shape)
        size = "x".join(map(str, shape))
        print(
            f"| {label} | {size} | {tuned:.2f} | {obvious:.2f} | {obvious / tuned:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
