"""Each form that is rewritten for XLA's CPU code against the obvious one."""

import contextlib
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from keras_lite.kernels import compiler, conv, dense, pool
from keras_lite.kernels.activations import gelu
from keras_lite.kernels.native import library


def case(function, *shapes, **settings):
    return functools.partial(function, **settings), shapes


def convolution(x, kernel, strides, padding="same", dilation=None):
    dilation = dilation or (1,) * len(strides)
    return case(conv.conv, x, kernel, strides=strides, padding=padding, dilation=dilation)


def transposed(x, kernel, strides, pads):
    ones = (1,) * len(strides)
    return case(conv.conv_transpose, x, kernel, strides=strides, pads=pads, dilation=ones)


def pooling(function, x, window, strides, padding):
    return case(function, x, window=window, strides=strides, padding=padding)


@pytest.fixture(autouse=True)
def without_native_kernels(monkeypatch):
    monkeypatch.setattr(library, "status", lambda: library.Status(reason="they are not under test"))


CASES = {
    "dense": case(dense.dense, (1, 3, 4), (4, 5)),
    "gelu": case(gelu, (2, 30)),
    "pointwise": convolution((2, 5, 4, 3), (1, 1, 3, 2), (2, 1)),
    "blocks": convolution((2, 7, 5, 3), (3, 2, 3, 2), (3, 2), "valid"),
    "blocks_3d": convolution((2, 5, 6, 4, 2), (3, 2, 1, 2, 3), (2, 3, 2)),
    "patches": convolution((2, 8, 4, 3), (3, 3, 3, 2), (2, 1), "valid", (2, 1)),
    "few_groups": convolution((2, 7, 4), (3, 2, 6), (2,)),
    "many_groups": convolution((2, 5, 18), (2, 2, 9), (1,)),
    "depthwise": convolution((2, 21, 4, 3), (3, 2, 1, 6), (2, 2)),
    "depthwise_dilated": convolution((2, 9, 3), (3, 1, 3), (1,), "valid", (2,)),
    "depthwise_looped": convolution((2, 11, 2), (50, 1, 2), (1,)),
    "transposed": transposed((2, 3, 4, 2), (3, 2, 3, 2), (2, 3), [(2, 1), (1, 3)]),
    "transposed_cropped": transposed((2, 6, 2), (5, 3, 2), (2,), [(1, 2)]),
    "transposed_unstrided": transposed((2, 9, 2), (3, 3, 2), (1,), [(2, -1)]),
    "max_tiles": pooling(pool.max_pool, (2, 5, 7, 3), (2, 3), (2, 3), "valid"),
    "max_tiles_padded": pooling(pool.max_pool, (2, 7, 3), (3,), (3,), "same"),
    "max_overlapping": pooling(pool.max_pool, (2, 5, 6, 3), (3, 2), (2, 1), "same"),
    "average_tiles": pooling(pool.average_pool, (2, 5, 7, 3), (2, 3), (2, 3), "same"),
}


def arrays(shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


def assert_same_as_portable(program, *args):
    results = []
    for mode in (contextlib.nullcontext, compiler.portable):
        with mode():
            results.append(jax.tree.leaves(jax.jit(program)(*args)))
    for fast, plain in zip(*results):
        assert fast.shape == plain.shape
        np.testing.assert_allclose(fast, plain, atol=2e-5 * max(1, abs(plain).max()))


def gradient_of(function):
    return jax.grad(lambda args: jnp.sin(function(*args)).sum())


@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients(name):
    function, shapes = CASES[name]
    assert_same_as_portable(lambda a: (function(*a), gradient_of(function)(a)), arrays(shapes))


@pytest.mark.parametrize("name", ["depthwise_dilated", "max_tiles_padded"])
def test_custom_derivatives_allow_forward_mode_second_order_and_vmap(name):
    function, shapes = CASES[name]

    def program(args):
        gradient = gradient_of(function)
        penalty = jax.grad(lambda a: sum(jnp.square(g).sum() for g in gradient(a)))(args)
        stacked = [jnp.stack([a, -a]) for a in args]
        return jax.jvp(function, args, args), penalty, jax.vmap(gradient)(stacked)

    assert_same_as_portable(program, arrays(shapes))


@pytest.mark.parametrize("name", CASES)
def test_symbolic_sizes_trace(name):
    function, shapes = CASES[name]
    x, *rest = [jax.ShapeDtypeStruct(shape, "float32") for shape in shapes]
    (batch,) = jax.export.symbolic_shape("batch")
    result = jax.eval_shape(function, jax.ShapeDtypeStruct((batch, *x.shape[1:]), x.dtype), *rest)
    assert result.shape == (batch, *jax.eval_shape(function, x, *rest).shape[1:])


@pytest.mark.parametrize(("strides", "expected"), [(2, [1, 0, 0, 1]), (1, [1, 1, 0, 1])])
def test_first_of_equal_maxima_takes_the_gradient(strides, expected):
    x = np.float32([5, 5, 1, 2]).reshape(1, 4, 1)
    gradient = jax.jit(jax.grad(lambda x: pool.max_pool(x, (2,), (strides,), "valid").sum()))(x)
    assert gradient.ravel().tolist() == expected


def test_average_leaves_padding_out():
    x = np.float32([1, 2, 3, 4, 5]).reshape(1, 5, 1)
    result = jax.jit(lambda x: pool.average_pool(x, (2,), (2,), "same"))(x)
    assert result.ravel().tolist() == [1.5, 3.5, 5]
