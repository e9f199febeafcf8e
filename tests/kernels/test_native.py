"""Each native kernel against the plain one in float64, and under JAX's transforms."""

import contextlib
import functools
import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from keras_lite import Input, Sequential, layers
from keras_lite.kernels import choice, compiler, conv, dense, norm
from tests.kernels.native_cases import MAKERS, Draw, case, needs_native, with_gradients

pytestmark = needs_native
#: Raise it after a change to a kernel, for a longer search.
SEEDS = int(os.environ.get("NATIVE_SEEDS", 6))


@pytest.fixture(autouse=True)
def narrow_shapes_are_native_too(monkeypatch):
    monkeypatch.setattr(choice, "_NARROW", "")


def both(program, args, mode=compiler.portable):
    """The leaves of `program(args)`: from native kernels, and from plain ones in float64."""
    lowered = jax.jit(lambda args: program(args)).lower(args)
    assert "@keras_lite" in lowered.as_text()
    found = jax.tree.leaves(lowered.compile()(args))
    with mode(), jax.enable_x64():
        wide = jax.tree.map(lambda x: np.asarray(x, "float64"), args)
        return found, [np.asarray(x) for x in jax.tree.leaves(jax.jit(program)(wide))]


def assert_close(found, exact):
    for ours, plain in zip(found, exact, strict=True):
        assert (ours.shape, ours.dtype) == (plain.shape, np.float32)
        largest = abs(plain[np.isfinite(plain)]).max(initial=0.1)
        np.testing.assert_allclose(ours, plain, rtol=0, atol=1e-4 * largest)


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("name", MAKERS)
def test_values_and_gradients(name, seed):
    function, args = case(name, seed)
    if name == "optimizer":
        assert_close(*both(lambda args: function(*args), args))
    else:
        assert_close(*both(lambda args: (function(*args), with_gradients(function, args)), args))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("name", MAKERS)
def test_a_value_that_is_not_finite_reaches_the_outputs_that_depend_on_it(name, bad):
    function, args = case(name, 1)
    first = jax.tree.leaves(args)[0]
    first.flat[:: first.size // 3 + 1] = bad
    # XLA's own grouped convolution lets a NaN into the other groups, so its rewritten forms judge.
    for ours, plain in zip(*both(lambda args: function(*args), args, contextlib.nullcontext)):
        np.testing.assert_array_equal(np.isfinite(ours), np.isfinite(plain))
        assert_close(
            [np.where(np.isfinite(ours), ours, 0)], [np.where(np.isfinite(plain), plain, 0)]
        )


@pytest.mark.parametrize(
    ("name", "seed"),
    [("product", 1), ("depthwise", 1), ("batch_norm", 1), ("recurrent", 1), ("attention", 1)],
)
def test_forward_mode_second_order_vmap_and_remat(name, seed):
    function, (x, *rest) = case(name, seed)

    def loss(x, rest):
        return jnp.sin(jax.tree.leaves(function(x, *rest))[0]).sum()

    def program(args):
        x, own = args[0], functools.partial(loss, rest=args[1])
        stacked = jnp.stack([x, x / 2])
        return (
            jax.jvp(own, (x,), (x,))[1],
            jax.grad(lambda x: jnp.square(jax.grad(own)(x)).sum())(x),
            jax.vmap(jax.grad(own))(stacked),
            jax.grad(lambda xs: jax.vmap(jax.checkpoint(own))(xs).sum())(stacked),
        )

    assert_close(*both(program, (x, rest)))


@pytest.mark.parametrize("name", ["product", "winograd", "batch_norm", "recurrent"])
def test_every_run_gives_the_same_bits(name):
    function, args = case(name, 2)
    program = jax.jit(lambda args: jax.tree.leaves(with_gradients(function, args)))
    assert len({b"".join(np.asarray(x).tobytes() for x in program(args)) for _ in range(20)}) == 1


def test_the_winograd_cases_use_it():
    heard = []
    with choice.listening(lambda kernel, reason: heard.append(kernel), to_all=True):
        for seed in range(6):
            function, args = case("winograd", seed)
            jax.eval_shape(function, *args)
    assert heard == [choice.WINOGRAD] * 6


@pytest.mark.parametrize("first_rows", [0, 500])
def test_batch_norm_survives_a_large_mean_and_unusual_first_rows(first_rows):
    x = Draw(0).array(640, 3) + 10_000
    x[:4] += first_rows
    y, _, variance = jax.jit(lambda x: norm.by_batch(x, 1, None, None, None, 0))(x)
    exact = x.astype("float64")
    np.testing.assert_allclose(variance, exact.var(0), rtol=1e-5)
    np.testing.assert_allclose(y, (exact - exact.mean(0)) / exact.std(0), atol=1e-3)


def test_a_frozen_normalization_and_its_relu_join_the_convolution():
    stack = [layers.DepthwiseConv2D(3), layers.BatchNormalization(), layers.ReLU(6)]
    model = Sequential([Input((5, 5, 16)), *stack, layers.Conv2D(4, 1, activation="relu")])
    text = jax.jit(model).lower(np.ones((1, 5, 5, 16), "float32")).as_text()
    assert text.count("@keras_lite") == 2 and "maximum" not in text and "minimum" not in text


def test_a_second_bias_adds_to_the_first():
    x, one = np.ones((2, 3), "float32"), np.ones(3, "float32")
    twice = jax.jit(
        lambda x: dense.finish(dense.finish(dense.dense(x, x.T @ x), one, False), one, True)
    )
    assert twice(x).tolist() == [[8] * 3] * 2


def test_an_exported_function_holds_no_native_call():
    x, kernel = Draw(0).array(2, 9, 3), Draw(1).array(3, 3, 4)
    function = jax.jit(lambda x: conv.conv(x, kernel, (1,), "same", (1,)))
    exported = jax.export.export(function)(x)
    assert "custom_call" not in exported.mlir_module()
    np.testing.assert_allclose(exported.call(x), function(x), atol=1e-5)
