"""Each case runs against a stand-in, and against the real kernel where there is a GPU."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from keras_lite import distribution, layers, models, optimizers, utils
from keras_lite.kernels import choice
from keras_lite.kernels.attention.attend import attend
from keras_lite.kernels.attention.masks import Masks
from keras_lite.kernels.cudnn import limits
from keras_lite.kernels.recurrent.cells import Cell
from keras_lite.kernels.recurrent.run import run
from tests.kernels import stand_ins
from tests.kernels.cases import (
    MASK,
    TRANSFORMS,
    assert_agree,
    attention_arrays,
    normal,
    recurrent_arrays,
    scalar,
    textbook_attention,
    value_and_gradients,
)

TOLERANCES = {"float32": 1e-4, "float16": 1e-2, "bfloat16": 6e-2}


@pytest.fixture
def stand_in(monkeypatch):
    if jax.default_backend() != "cpu":
        pytest.skip("the stand-ins work on host memory")
    return stand_ins.install(monkeypatch).calls


@pytest.fixture(params=["stand_in", "real_gpu"])
def gpu(request):
    """The stand-in's list of calls, or None on a real GPU."""
    if request.param == "stand_in":
        return request.getfixturevalue("stand_in")
    if (limits.capability() or ()) < (8, 0):
        pytest.skip("needs JAX on an NVIDIA GPU of compute capability 8.0 or later")


def cast(arrays, dtype):
    return jax.tree.map(lambda x: x.astype(dtype), arrays)


def recurrences(cell, mask, dtype="float32"):
    def vendor(arrays):
        x, directions = cast(arrays, dtype)
        kernel = choice.recurrent(cell, x, True, 3, len(directions))
        return run(kernel, cell, x, mask, directions, True)

    return vendor, lambda a: run(choice.SCAN, cell, a[0], mask, a[1], True)


@pytest.mark.parametrize(
    "cell, mask, directions, dtype, bias",
    [
        (Cell("lstm"), MASK, 2, "float32", True),
        (Cell("lstm"), None, 2, "float32", False),
        (Cell("lstm"), MASK, 1, "float16", True),
        (Cell("gru"), MASK, 1, "float32", True),
        (Cell("gru"), None, 1, "bfloat16", False),
        (Cell("rnn"), None, 2, "float32", True),
        (Cell("rnn", jax.nn.relu), MASK, 1, "float32", True),
    ],
    ids=lambda x: "masked" if x is MASK else getattr(x, "kind", None),
)
def test_recurrences_equal_the_plain_scan(gpu, cell, mask, directions, dtype, bias):
    arrays = recurrent_arrays(cell.kind, directions, bias)
    assert_agree(value_and_gradients, *recurrences(cell, mask, dtype), arrays, TOLERANCES[dtype])
    assert gpu is None or set(gpu) == {"inference", "training"}


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_every_transform_works_on_a_recurrence(gpu, transform):
    functions = recurrences(Cell("rnn"), MASK)
    assert_agree(TRANSFORMS[transform], *functions, recurrent_arrays("rnn"), 1e-4)


@pytest.mark.parametrize(
    "make",
    [
        lambda **k: layers.LSTM(3, go_backwards=True, dropout=0.3, seed=1, **k),
        lambda **k: layers.Bidirectional(layers.GRU(3, return_state=True, **k)),
    ],
    ids=["backwards", "bidirectional"],
)
def test_layers_give_the_same_on_either_path(gpu, make):
    pair = [make(use_cudnn=wanted, return_sequences=True) for wanted in (True, False)]
    for layer in pair:
        layer.build((4, 5, 2))
        layer.set_weights([normal(*w.shape, seed=i) / 2 for i, w in enumerate(layer.weights)])

    def called(layer):
        values = [
            [v.value for v in vs]
            for vs in (layer.trainable_variables, layer.non_trainable_variables)
        ]
        return lambda x: layer.stateless_call(*values, x, mask=MASK, training=True)[0]

    assert_agree(lambda f: f, *map(called, pair), normal(4, 5, 2), 1e-4)
    assert gpu is None or set(gpu) == {"inference"}


def test_a_stack_trains_alike_on_either_path(gpu):
    """Between two recurrences, XLA likes other layouts than the one that cuDNN reads."""

    def trained(wanted):
        utils.set_random_seed(0)
        first = layers.GRU(3, return_sequences=True, use_cudnn=wanted)
        model = models.Sequential([layers.Input((5, 2)), first, layers.LSTM(3, use_cudnn=wanted)])
        model.compile(optimizers.SGD(1.0), "mse")
        model.fit(jnp.asarray(normal(8, 5, 2)), normal(8, 3), batch_size=4, verbose=0)
        return np.concatenate([weight.ravel() for weight in model.get_weights()])

    np.testing.assert_allclose(trained(True), trained(False), atol=3e-3)


def attentions(masks, dtype="bfloat16"):
    def vendor(arrays):
        *heads, bias = cast(arrays, dtype)
        return attend(*heads, masks, bias=bias, flash_attention=True)[0]

    return vendor, lambda a: textbook_attention(*a, masks)


@pytest.mark.parametrize(
    "sizes, masks, route",
    [
        (dict(), Masks(causal=True, window=2), "plain"),
        (dict(queries=7), Masks(keys=MASK), "lengths"),
        (dict(), Masks(keys=MASK, queries=MASK, causal=True), "lengths"),
        (dict(), Masks(keys=MASK, causal=True), "pairs"),
        (dict(queries=8, bias=(1, 4, 1, 5)), Masks(window=2), "pairs"),
    ],
)
def test_flash_attention_equals_the_textbook(gpu, sizes, masks, route):
    functions = attentions(masks, "float16")
    assert_agree(value_and_gradients, *functions, attention_arrays(**sizes), TOLERANCES["float16"])
    assert gpu is None or set(gpu) == {route}


@pytest.mark.parametrize("transform", ["second order", "vmap of grad", "grad of vmap"])
def test_transforms_work_on_flash_attention(gpu, transform):
    functions = attentions(Masks(causal=True))
    assert_agree(TRANSFORMS[transform], *functions, attention_arrays(), TOLERANCES["bfloat16"])


@pytest.mark.parametrize(
    "functions, arrays, tolerance",
    [
        (recurrences(Cell("lstm"), MASK), recurrent_arrays("lstm", 2), 1e-4),
        (recurrences(Cell("gru"), MASK), recurrent_arrays("gru"), 1e-4),
        (attentions(Masks(keys=MASK), "float16"), attention_arrays(bias=(1, 4, 5, 5)), 1e-2),
    ],
    ids=["lstm", "gru", "flash"],
)
def test_each_device_runs_its_own_rows(gpu, functions, arrays, tolerance):
    """On CPU, integration_tests/test_sharded_kernels.py runs this with four devices."""
    if jax.device_count() % 2:
        pytest.skip("needs an even number of devices")
    mesh = distribution.DeviceMesh((2, jax.device_count() // 2), ["batch", "model"])
    with distribution.ModelParallel(layout_map=distribution.LayoutMap(mesh)).scope():
        assert "shard_map" in str(jax.make_jaxpr(functions[0])(arrays))
        assert_agree(value_and_gradients, *functions, arrays, tolerance)


def test_a_pull_back_can_be_used_twice(gpu):
    """cuDNN's backward pass overwrites what its forward pass kept."""

    def twice(function):
        def gradients(args):
            outputs, pull = jax.vjp(function, args)
            return pull(outputs), pull(jax.tree.map(jnp.cos, outputs))

        return gradients

    assert_agree(twice, *recurrences(Cell("gru"), None), recurrent_arrays("gru"), 1e-4)


def test_a_relu_that_would_explode_in_the_padding_has_finite_gradients(gpu):
    x, ((weights, states),) = recurrent_arrays("rnn", time=30)
    arrays = x, [(weights._replace(recurrent_kernel=100 * np.eye(3, dtype="float32")), states)]
    functions = recurrences(Cell("rnn", jax.nn.relu), np.arange(30) < np.ones((4, 1)))
    assert_agree(value_and_gradients, *functions, arrays, 1e-4)


@pytest.mark.parametrize("low", [-1e9, np.finfo("float32").min, -np.inf])
def test_a_bias_that_masks_whole_rows_gives_what_the_portable_kernel_gives(gpu, low):
    *heads, bias = attention_arrays(bias=(4, 1, 5, 5))
    bias = np.where(MASK[:, None, None], bias + 7e4, low).astype("float32")

    def attention(wanted):
        return lambda heads: attend(
            *cast(heads, "float16"), Masks(causal=True), bias=bias, flash_attention=wanted
        )[0]

    assert_agree(lambda f: f, attention(True), attention(False), heads, TOLERANCES["float16"])
    gradients = jax.jit(jax.grad(scalar(attention(True))))(heads)
    assert all(np.isfinite(gradient).all() for gradient in gradients)


def for_cuda(function, arrays):
    traced = jax.jit(TRANSFORMS["vmap of grad"](function)).trace(arrays)
    return traced.lower(lowering_platforms=("cuda",)).as_text()


def test_the_binding_lowers_for_cuda(stand_in):
    text = for_cuda(recurrences(Cell("gru"), None)[0], recurrent_arrays("gru", 2))
    assert text.count("@xla_buffer_python_gpu_callback") == 2
