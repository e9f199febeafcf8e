"""Checks that no ordinary shape is slower on the native kernels than on XLA's.

    python benchmarks/sweep.py [PREFIX ...]

XLA's side is what runs where the native kernels are not built. Both sides get the same compiler
options, take turns, and keep their best time. Prefixes, such as Conv2D or U-Net, choose rows.
"""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Any
from unittest import mock

import jax
import numpy as np

import keras_lite as keras
from keras_lite import layers
from keras_lite.kernels import compiler
from keras_lite.kernels.native import library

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


class SelfAttention(keras.Layer):
    def __init__(self, heads: int, causal: bool) -> None:
        super().__init__()
        self.heads, self.causal = heads, causal

    def call(self, x: jax.Array) -> jax.Array:
        x = x.reshape(*x.shape[:2], self.heads, -1)
        return keras.ops.dot_product_attention(x, x * 2, x * 3, is_causal=self.causal)


def cases() -> Iterator[tuple[str, keras.Layer, Shape]]:
    same = {"padding": "same"}
    rows: list[tuple[str, dict[str, Any], list[tuple[Shape, Any]]]] = [
        ("Dense", {}, [((1, 50, 64), (64,)), ((32, 128, 128), (512,)), ((4096, 512), (128,))]),
        ("Dense", {}, [((256, 128), (128,)), ((256, 2048), (2048,)), ((256, 1600), (16,))]),
        ("Dense", {}, [((1, 2048), (2048,)), ((20, 300), (100,)), ((4096, 256), (1,))]),
        ("Dense", {}, [((4096, 8), (4,)), ((64, 256), (20000,)), ((32, 20000), (64,))]),
        ("LSTM", {}, [((1, 200, 32), (64,)), ((20, 70, 100), (100,)), ((256, 30, 4), (8,))]),
        ("LSTM", {}, [((64, 20, 512), (512,)), ((8, 20, 256), (1024,))]),
        ("GRU", {}, [((3, 100, 16), (48,)), ((50, 40, 300), (300,))]),
        ("SimpleRNN", {}, [((32, 100, 1), (20,)), ((64, 50, 256), (256,))]),
        ("SelfAttention", {}, [((64, 16, 32), (4, False)), ((20, 75, 96), (4, True))]),
        ("SelfAttention", {}, [((2, 197, 768), (12, False)), ((1, 1024, 256), (2, True))]),
        ("LayerNormalization", {}, [((4096, 8), ()), ((20, 75, 96), ()), ((512, 2048), ())]),
        ("GroupNormalization", {}, [((8, 32, 32, 64), (8,))]),
        ("BatchNormalization", {}, [((32, 64, 64, 3), ())]),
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
                ((8, 7, 7, 512), (512, 3)),
                ((20, 30, 30, 48), (48, 3)),
                ((16, 64, 64, 16), (1, 3)),
                ((32, 28, 28, 4), (8, 5)),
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
    ]
    for name, options, settings in rows:
        for shape, arguments in settings:
            label = [
                *map(str, arguments),
                *(f"{k}={v}" for k, v in options.items() if k != "padding"),
            ]
            kind = SelfAttention if name == "SelfAttention" else getattr(layers, name)
            yield f"{name}({', '.join(label)})", kind(*arguments, **options), shape
    for batch in (1, 8):
        yield "MobileNet-like", mobilenet_like(), (batch, 64, 64, 3)
        yield "U-Net-like", unet_like(), (batch, 64, 64, 3)


def milliseconds(layer: keras.Layer, shape: Shape, training: bool) -> list[float]:
    """The best times of the native kernels and of XLA's, once they are seen to agree."""
    layer(keras.Input(batch_shape=shape))
    x = jax.device_put(np.random.default_rng(0).standard_normal(shape, np.float32))
    weights, state = (
        [v.value for v in group]
        for group in (layer.trainable_variables, layer.non_trainable_variables)
    )

    def run(weights: list[jax.Array], x: jax.Array) -> tuple[jax.Array, Any]:
        y, pull_back = jax.vjp(
            lambda weights, x: layer.stateless_call(weights, state, x, training=training)[0],
            weights,
            x,
        )
        return y, pull_back(y) if training else None

    programs, off = [], library.Status(reason="this is XLA's side")
    for side in (contextlib.nullcontext(), mock.patch.object(library, "status", lambda: off)):
        with side:
            lowered = jax.jit(lambda *arrays: run(*arrays)).lower(weights, x)
        programs.append(lowered.compile(compiler.options()))
    ours, theirs = (program(weights, x)[0] for program in programs)
    np.testing.assert_allclose(ours, theirs, atol=1e-3 * float(abs(theirs).max()))
    times: list[list[float]] = [[], []]
    while len(times[0]) < 6 or sum(map(sum, times)) < 100:
        for program, found in zip(programs, times):
            for _ in range(3):
                start = time.perf_counter()
                jax.block_until_ready(program(weights, x))
                found.append((time.perf_counter() - start) * 1e3)
    return [min(found) for found in times]


def main() -> None:
    if reason := library.status().reason:
        sys.exit(f"There is nothing to compare: {reason}.")
    print("| Layer | Input | Inference, ms | Times XLA | With gradients, ms | Times XLA |")
    print("|---|---|---|---|---|---|")
    for label, layer, shape in cases():
        if label.startswith(tuple(sys.argv[1:] or [""])):
            pairs = [milliseconds(layer, shape, training) for training in (False, True)]
            figures = " | ".join(f"{ours:.3g} | {theirs / ours:.2f}" for ours, theirs in pairs)
            print(f"| {label} | {'x'.join(map(str, shape))} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
