"""Seeded random calls of every native kernel: odd sizes, sizes of one, strides, masks, empty rows.

Each maker returns a function of float arrays, and those arrays. Under `compiler.portable()` the
same function runs the plain reference.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from keras_lite.kernels import activations, choice, conv, dense, norm, pool
from keras_lite.kernels.attention.attend import attend
from keras_lite.kernels.attention.masks import Masks
from keras_lite.kernels.native import library
from keras_lite.kernels.native.update import update
from keras_lite.kernels.quantized import Codes, Layout, quantized_dense
from keras_lite.kernels.recurrent.cells import Cell, Weights
from keras_lite.kernels.recurrent.run import run
from keras_lite.kernels.rules import KINDS, Rule

needs_native = pytest.mark.skipif(
    jax.default_backend() != "cpu" or not library.status().build, reason="no native kernels"
)
WIDTHS = [1, 2, 3, 7, 16, 17, 32, 48, 63, 64, 65, 100, 130]


class Draw:
    def __init__(self, seed):
        self.rng, self.seed = np.random.default_rng(seed), seed

    def one_of(self, *options):
        return options[self.rng.integers(len(options))]

    def in_turn(self, *options):
        """Consecutive seeds try every option."""
        return options[self.seed % len(options)]

    def flag(self):
        return self.one_of(False, True)

    def size(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def sizes(self, count, low, high):
        return tuple(self.size(low, high) for _ in range(count))

    def width(self, most=130):
        return self.one_of(*(width for width in WIDTHS if width <= most))

    def array(self, *shape, scale=1.0):
        return self.rng.standard_normal(shape, np.float32) * np.float32(scale)

    def maybe(self, *shape):
        return self.array(*shape) if self.flag() else None

    def mask(self, rows, length):
        """Rows that are padded at either end, have holes, are whole or are empty."""
        steps, cut = np.arange(length), self.rng.integers(0, length + 1, (rows, 1))
        kinds = [
            steps < cut,
            steps >= cut,
            self.rng.random((rows, length)) < 0.6,
            cut < 0,
            cut >= 0,
        ]
        return np.choose(self.rng.integers(0, 5, (rows, 1)), np.broadcast_arrays(*kinds))


def product(draw):
    rows = draw.in_turn((1,), (3, 5), (700,), (37,), (), (1,))
    depth, width = draw.one_of(draw.width(), 600), draw.one_of(draw.width(), 320, 530)
    transposed, relu = draw.flag(), draw.flag()
    kernel = draw.array(*((width, depth) if transposed else (depth, width)))

    def function(x, kernel, bias):
        return dense.finish(dense.dense(x, kernel, transposed), bias, relu)

    return function, [draw.array(*rows, depth), kernel, draw.maybe(width)]


def quantized(draw):
    bits, transposed = draw.in_turn((8, False), (4, True), (4, False), (8, True))
    inputs, outputs = draw.one_of(draw.width(), 333), draw.one_of(draw.width(), 700)
    group, order = draw.one_of(inputs, 128, 32, 5), -1 if transposed else 1
    rows, columns = (inputs, outputs)[::order]
    codes = draw.rng.integers(-128, 128, (rows, -(-columns * bits // 8)), np.int8)
    scale = draw.array(*(-(-inputs // group), outputs)[::order])
    zero = draw.one_of(None, draw.rng.integers(-8, 8, scale.shape, np.int8))

    def function(*batches):
        weights = Codes(codes, scale.astype(batches[0].dtype), zero)
        return [
            quantized_dense(x, weights, Layout(bits, columns, group, transposed)) for x in batches
        ]

    return function, [draw.array(draw.size(1, 3), inputs), draw.array(2, 7, inputs)]


def _geometry(draw, rank):
    window, strides = draw.sizes(rank, 1, 5 - rank // 2), draw.sizes(rank, 1, 3)
    dilation = draw.sizes(rank, 1, draw.one_of(1, 3))
    most = {1: 150, 2: 14, 3: 4}[rank]
    sizes = [(w - 1) * d + draw.size(1, most) for w, d in zip(window, dilation)]
    return window, sizes, strides, dilation


def _convolution(draw, x, kernel, *geometry):
    """With all that can join its call: padding, a bias, a normalization and a relu."""
    relu, activation = draw.flag(), draw.one_of(activations.relu, activations.relu6, lambda y: y)
    vectors = draw.one_of(None, [draw.array(kernel[-1]) for _ in range(4)])
    pads = draw.one_of(None, None, [(0, 0), *(draw.sizes(2, 0, 4) for _ in x[1:-1]), (0, 0)])

    def function(x, kernel, bias, vectors):
        x = conv.zero_padded(x, pads) if pads else x
        y = dense.finish(conv.conv(x, kernel, *geometry), bias, relu and not vectors)
        if vectors is None:
            return y
        mean, deviation, scale, offset = vectors
        y = norm.by_moments(y, y.ndim - 1, mean, deviation**2, scale, offset, 1.0)
        return activation(y)

    return function, [draw.array(*x), draw.array(*kernel), draw.maybe(kernel[-1]), vectors]


def convolution(draw):
    window, sizes, strides, dilation = _geometry(draw, draw.in_turn(1, 2, 2, 3))
    groups, channels = draw.one_of(1, 1, 1, 2), draw.width(48)
    x, kernel = (
        (draw.size(1, 5), *sizes, groups * channels),
        (*window, channels, groups * draw.width()),
    )
    return _convolution(draw, x, kernel, strides, draw.one_of("same", "valid"), dilation)


def winograd(draw):
    channels, filters = draw.one_of(16, 17, 32, 70), draw.one_of(16, 20, 48, 64, 130)
    x = (draw.size(8, 11), draw.one_of(8, 9, 10, 13), draw.one_of(8, 10, 16, 21), channels)
    padding = draw.in_turn("same", "valid")
    return _convolution(draw, x, (3, 3, channels, filters), (1, 1), padding, (1, 1))


def depthwise(draw):
    window, sizes, strides, dilation = _geometry(draw, draw.in_turn(2, 1, 2, 3))
    channels = max(draw.width(), 2)
    x, kernel = (draw.size(1, 6), *sizes, channels), (*window, 1, channels * draw.one_of(1, 1, 2))
    return _convolution(draw, x, kernel, strides, draw.one_of("same", "valid"), dilation)


def transposed(draw):
    window, sizes, strides, dilation = _geometry(draw, draw.in_turn(2, 1, 3))
    pads = tuple(
        (draw.size(0, (w - 1) * d), draw.size(0, (w - 1) * d + s - 1))
        for w, d, s in zip(window, dilation, strides)
    )
    channels = draw.width(48)
    arrays = [
        draw.array(draw.size(1, 3), *sizes, channels),
        draw.array(*window, draw.width(65), channels),
    ]
    return lambda x, kernel: conv.conv_transpose(x, kernel, strides, pads, dilation), arrays


def max_pool(draw):
    window, sizes, strides, _ = _geometry(draw, draw.in_turn(2, 1))
    padding, x = draw.one_of("same", "valid"), draw.array(draw.size(1, 9), *sizes, draw.width())
    return lambda x: pool.max_pool(x, window, strides, padding), [x.round(1)]  # with ties


def batch_norm(draw):
    width, activation = draw.width(), draw.in_turn(None, activations.relu, activations.relu6)
    x = draw.array(*draw.one_of((5,), (3, 7), (9, 20, 13)), width, scale=3) + 5

    def function(x, scale, offset):
        y, *moments = norm.by_batch(x, x.ndim - 1, None, scale, offset, 1e-3)
        return activation(y) if activation else y, *moments

    return function, [x, draw.one_of(None, draw.array(width, scale=4)), draw.maybe(width)]


def group_norm(draw):
    groups = draw.one_of(1, 3, 8)
    width = groups * draw.one_of(1, 2, 11)
    x = draw.array(draw.size(1, 5), *draw.one_of((6,), (17, 19)), width) + 2
    return (
        lambda x, *rest: norm.by_group(x, x.ndim - 1, groups, None, *rest, 1e-3),
        [x, draw.maybe(width), draw.maybe(width)],
    )


def layer_norm(draw):
    width, centre = draw.width(), draw.in_turn(True, False)
    x = draw.array(*draw.one_of((1,), (3, 7), (1100,)), width) + 2
    return (
        lambda x, *rest: norm.by_example(x, -1, *rest, 1e-2, centre),
        [x, draw.maybe(width), draw.maybe(width) if centre else None],
    )


def recurrent(draw):
    kind, gates = draw.in_turn(("lstm", 4), ("gru", 3), ("rnn", 1))
    cell = Cell(kind, draw.one_of(jnp.tanh, jnp.tanh, jax.nn.relu))
    batch, time = draw.one_of(1, 2, 5, 21), draw.one_of(1, 4, 23)
    features, units, sequences = (
        draw.width(),
        draw.one_of(draw.width(), draw.width(), 272),
        draw.flag(),
    )
    mask, width = draw.one_of(None, draw.mask(batch, time)), gates * units

    def direction():
        kernel = draw.array(features, width, scale=features**-0.5)
        recurrent_kernel = draw.array(units, width, scale=0.5 * units**-0.5)
        bias = draw.maybe(width)
        second_bias = draw.array(width) if kind == "gru" and bias is not None else None
        states = tuple(draw.array(batch, units) for _ in range(2 if kind == "lstm" else 1))
        return Weights(kernel, recurrent_kernel, bias, second_bias), states

    def function(x, directions):
        found = run(choice.recurrent(cell, x, "auto"), cell, x, mask, directions, sequences)
        return [(outputs if sequences else None, states) for outputs, states in found]

    directions = [direction() for _ in range(draw.size(1, 2))]
    return function, [draw.array(batch, time, features), directions]


def attention(draw):
    batch, key_heads, queries = draw.size(1, 3), draw.size(1, 3), draw.width()
    heads, keys = key_heads * draw.one_of(1, 1, 2), draw.one_of(queries, draw.width(), 200)
    depth, value_depth = draw.width(65), draw.width(65)
    pairs = draw.rng.random((draw.one_of(1, batch), draw.one_of(1, heads), queries, keys)) < 0.5
    masks = Masks(
        pairs=draw.one_of(None, None, pairs),
        keys=draw.one_of(None, draw.mask(batch, keys)),
        causal=draw.in_turn(False, True),
        window=draw.one_of(None, None, 1, 40),
    )
    options = {"rate": draw.one_of(0.0, 0.0, 0.3), "seed": np.uint32([draw.seed, 1])}
    shapes = [(queries, heads, depth), (keys, key_heads, depth), (keys, key_heads, value_depth)]
    return lambda *x: attend(*x, masks, **options)[0], [draw.array(batch, *s) for s in shapes]


def lookup(draw):
    table = draw.array(draw.one_of(1, 50, 3000), draw.width())
    ids = draw.rng.integers(0, len(table), draw.one_of((1,), (4, 9), (900,)), np.int32)
    return lambda table: dense.lookup(table, ids), [table]


def optimizer(draw):
    """A step on a dense gradient, and one on the rows that come from an embedding."""
    rule, (function, [table]) = Rule(draw.in_turn(*KINDS), 0.9, 0.99, 1e-3), lookup(draw)
    count = {"sgd": 0, "adam": 2}.get(rule.kind, 1)

    def steps(state, gradient):
        rate = jnp.asarray(0.1, gradient.dtype)
        step = (
            update if choice.update(state, gradient, rate, True) == choice.NATIVE else Rule.__call__
        )
        rows = jax.grad(lambda table: jnp.sin(function(table)).sum())(state[0])
        return step(rule, state, gradient, rate), step(rule, state, rows, rate)

    slots = [abs(draw.array(*table.shape)) + 0.1 for _ in range(count)]
    return steps, [[table, *slots], draw.array(*table.shape)]


MAKERS = {
    maker.__name__: maker
    for maker in (
        *(product, quantized, convolution, winograd, depthwise, transposed, max_pool),
        *(batch_norm, group_norm, layer_norm, recurrent, attention, lookup, optimizer),
    )
}


def case(name, seed):
    return MAKERS[name](Draw(seed))


def with_gradients(function, args):
    """The outputs, and the gradients of a weighted sum of them."""
    outputs, pull_back = jax.vjp(function, *args)
    rng = np.random.default_rng(0)

    def weights(y):
        # They fade towards a relu's kink, whose side a rounding error decides.
        fading = jnp.where(y == 0, 1, jnp.tanh(y / abs(y).mean()))
        return rng.standard_normal(y.shape).astype(y.dtype) * fading

    return outputs, pull_back(jax.tree.map(weights, outputs))
