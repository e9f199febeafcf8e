"""The self-check of cuDNN's kernels, against stand-ins that are right or wrong on purpose."""

import ctypes
import warnings

import jax
import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers, ops
from keras_lite.kernels import choice
from keras_lite.kernels.attention.masks import Masks
from keras_lite.kernels.cudnn import flash, library, proof
from keras_lite.kernels.cudnn.binding import Kind
from keras_lite.utils import explain_kernels
from tests.kernels import stand_ins
from tests.kernels.cases import MASK, attention_arrays, normal

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def cudnn(monkeypatch):
    if jax.default_backend() != "cpu":
        pytest.skip("the stand-ins work on host memory")
    return stand_ins.install(monkeypatch, checked=True)


def model(units=3, **options):
    return keras.Sequential([keras.Input((5, 2)), layers.SimpleRNN(units, **options)])


def fallback(*arguments, **options):
    """The one warning of two traces, and the layer's row of the report."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rows = [explain_kernels(model(*arguments, **options))[0] for _ in range(2)]
    (warning,) = [str(w.message) for w in caught if w.category is UserWarning]
    assert rows[0][1:] == rows[1][1:] and rows[0].reason in warning
    return rows[0]


@pytest.mark.parametrize(
    "kind", [Kind("lstm", "bfloat16", 1, True), Kind("relu", "float16", 2, True)], ids=str
)
def test_a_right_recurrence_passes(cudnn, kind):
    assert proof.recurrent(kind) == ""
    assert set(cudnn.calls) == {"inference", "training"}


def test_the_check_runs_once_and_from_inside_a_training_step(cudnn):
    trained = model()
    trained.compile("sgd", "mse")
    trained.fit(normal(6, 5, 2), normal(6, 3), batch_size=4, verbose=0)
    assert sorted(cudnn.calls) == ["inference"] + ["training"] * 3
    assert cudnn.algorithms == {stand_ins.SMALL}
    assert explain_kernels(trained)[0][1:] == ("cuDNN persistent", "")


@pytest.mark.parametrize(
    "spoil, reason",
    [
        (lambda found: [found[0][::-1], *found[1:]], "the outputs are off by"),
        (lambda found: [*found[:3], *(0.9 * g for g in found[3:])], "the gradients are"),
        (lambda found: [np.nan * a for a in found], "the outputs are not finite"),
    ],
    ids=["scrambled", "weight gradients", "nan"],
)
def test_a_wrong_recurrence_is_never_used(cudnn, monkeypatch, spoil, reason):
    right = stand_ins.recur
    monkeypatch.setattr(stand_ins, "recur", lambda *a, **k: spoil(right(*a, **k)))
    row = fallback(400)
    assert row.kernel == choice.FUSED and reason in row.reason
    with pytest.raises(ValueError, match=f"`use_cudnn=True` cannot be served.*{reason}"):
        explain_kernels(model(400, use_cudnn=True))


def test_an_error_gives_cudnns_own_reason_and_the_portable_result(cudnn):
    def fail(*args):
        raise RuntimeError("no kernel image")

    cudnn.cudnnRNNForward = fail
    assert fallback().reason == (
        "cuDNN's float32 RNN failed its self-check: "
        "cudnnRNNForward failed with status 3000 (no kernel image)"
    )
    failed, plain, x = model(), model(use_cudnn=False), normal(4, 5, 2)
    plain.set_weights(failed.get_weights())
    np.testing.assert_array_equal(failed.predict(x, verbose=0), plain.predict(x, verbose=0))


def test_a_missing_library_is_reported(cudnn, monkeypatch):
    monkeypatch.setattr(library, "_function", lambda name: ctypes.CDLL("libcudnn.so.absent"))
    assert "libcudnn.so.absent" in fallback(dtype="bfloat16").reason


def test_a_refused_persistent_kernel_leaves_the_standard_one(cudnn):
    describe = cudnn.cudnnSetRNNDescriptor_v8

    def only_standard(descriptor, algo, *rest):
        assert algo == stand_ins.STANDARD, "not supported"
        describe(descriptor, algo, *rest)

    cudnn.cudnnSetRNNDescriptor_v8 = only_standard
    row = fallback(use_cudnn=True)
    assert row.kernel == choice.CUDNN and "persistent float32 RNN failed" in row.reason
    assert np.isfinite(model().predict(normal(4, 5, 2), verbose=0)).all()
    assert cudnn.algorithms == {stand_ins.STANDARD}


@pytest.mark.parametrize(
    "masks, bias, route",
    [
        (Masks(keys=MASK, queries=MASK, causal=True), None, "lengths"),
        (Masks(MASK[:, None, None], window=2), (1, 4, 5, 5), "pairs"),
    ],
)
def test_attention_is_checked_by_the_route_that_the_call_takes(cudnn, masks, bias, route):
    query, key, _, bias = attention_arrays(bias=bias)
    assert proof.attention(query.astype("float16"), key, masks, bias) == ""
    assert set(cudnn.calls) == {route}


def test_flash_attention_that_ignores_the_mask_is_never_used(cudnn, monkeypatch):
    right = flash._cudnn
    monkeypatch.setattr(flash, "_cudnn", lambda *heads, mask, **rest: right(*heads, **rest))
    heads = [array.astype("bfloat16") for array in attention_arrays()[:3]]

    def attention(wanted):
        options = dict(mask=MASK[:, None, None], flash_attention=wanted)
        return jax.jit(lambda *heads: ops.dot_product_attention(*heads, **options))(*heads)

    with pytest.warns(
        UserWarning, match="Using the dense kernel.*flash attention.*outputs are off"
    ):
        np.testing.assert_array_equal(attention(None), attention(False))
    with pytest.raises(ValueError, match="`flash_attention=True` cannot be served.*self-check"):
        attention(True)
