"""What the attention layers and the op do where Keras is no oracle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_lite as keras
from keras_lite import layers, ops
from keras_lite.kernels.attention.masks import Masks
from tests.kernels.cases import attention_arrays, normal, textbook_attention

X = normal(4, 5, 6)
HEADS = attention_arrays()[:3]


def test_values_may_be_deeper_than_keys_in_predict():
    inputs, layer = (
        keras.Input((5, 6)),
        layers.MultiHeadAttention(3, 4, value_dim=5, use_bias=False),
    )
    found = keras.Model(inputs, layer(inputs, inputs)).predict(X, verbose=0)
    *projections, output = layer.get_weights()
    heads = textbook_attention(*(np.tensordot(X, w, 1) for w in projections), None, Masks())
    assert_allclose(found, np.tensordot(heads, output, 2), atol=1e-5)


@pytest.mark.filterwarnings("error")
def test_a_mask_passes_through_with_no_warning():
    ids = keras.Input((3,), dtype="int32")
    x = layers.Embedding(5, 2, mask_zero=True)(ids)
    y = keras.Model(ids, layers.MultiHeadAttention(1, 2, use_gate=True)(x, x))(
        np.int32([[1, 2, 0]])
    )
    assert y._keras_mask.tolist() == [[True, True, False]]


def test_the_op_caps_logits_on_every_platform():
    found = ops.dot_product_attention(*HEADS, is_causal=True, attn_logits_soft_cap=0.5)
    assert_allclose(found, textbook_attention(*HEADS, None, Masks(causal=True), 0.5), atol=1e-5)


def test_dropout_acts_only_in_training_and_keeps_the_mean():
    layer = layers.MultiHeadAttention(1, 1, dropout=0.5, kernel_initializer="ones", seed=0)
    ones = np.ones((64, 16, 1), "float32")
    assert_allclose(layer(ones, ones), ones, atol=1e-6)
    dropped = layer(ones, ones, training=True)
    assert abs(dropped.mean() - 1) < 0.05 < dropped.std()


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: layers.MultiHeadAttention(2, 3, flash_attention=True)(X, X), "cannot be served"),
        (lambda: layers.MultiHeadAttention(2, 8, dropout=0.1, flash_attention=True), "no dropout"),
        (lambda: layers.MultiHeadAttention(2, 3)(X, X, X[:, :3]), "same sizes"),
        (lambda: layers.MultiHeadAttention(2, 3)(X, X, attention_mask=X > 0), "broadcast"),
        (lambda: layers.GroupQueryAttention(2, 3, 2), "multiple of"),
        (lambda: layers.Attention()(X), "list of two or three"),
        (lambda: ops.dot_product_attention(X, X, X), "do not fit"),
        (lambda: ops.dot_product_attention(*HEADS, mask=np.ones((5, 5))), "pass booleans"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("hook", ["_compute_attention", "_masked_softmax"])
def test_a_subclass_may_replace_kerass_private_steps(hook):
    class Halving(layers.MultiHeadAttention):
        pass

    def compute(self, query, key, value, attention_mask=None, training=None):
        return super(Halving, self)._compute_attention(query, key, value / 2, attention_mask)

    def softmax(self, scores, attention_mask=None):
        return super(Halving, self)._masked_softmax(scores, attention_mask) / 2

    setattr(Halving, hook, compute if hook == "_compute_attention" else softmax)
    x = np.random.default_rng(0).normal(size=(2, 3, 4))
    options = {"use_causal_mask": True, "value_mask": np.array([[1, 1, 0], [1, 0, 1]], bool)}
    plain, own = layers.MultiHeadAttention(2, 3), Halving(2, 3)
    expected = plain(x, x, **options)
    own.build(x.shape, x.shape)
    own.set_weights(plain.get_weights())
    np.testing.assert_allclose(own(x, x, **options), expected / 2, atol=1e-6)
    assert (own._num_heads, own._key_dim) == (2, 3)
