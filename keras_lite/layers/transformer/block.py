"""Self-attention and a feed-forward network, each with a residual connection and a norm."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from keras_lite.core.arguments import in_range, positive_int
from keras_lite.core.types import Identifier, Shape, Tensor
from keras_lite.layers.attention import GroupedQueryAttention
from keras_lite.layers.core.dense import Dense, WeightedLayer
from keras_lite.layers.input_spec import InputSpec
from keras_lite.layers.layer import Layer
from keras_lite.layers.normalization import LayerNormalization
from keras_lite.layers.regularization import Dropout


class TransformerBlock(WeightedLayer):
    """One block of a transformer: self-attention, then a feed-forward network.

    Each of the two parts has a residual connection and a layer normalization. The block takes and
    gives `(batch, positions, features)`, and does not attend to masked positions. Once built, its
    layers are `attention`, `attention_norm`, `hidden_dense`, `output_dense` and `feedforward_norm`.

    Args:
        num_heads: The number of attention heads, which must divide the features.
        hidden_dim: The width of the feed-forward network.
        causal: Whether to hide later positions from each one, as a decoder must.
        activation: That of the feed-forward network: a name or a function.
        dropout: The share of each part's output that training zeroes.
        norm_first: Whether the norms come before each part, or after its residual sum.
        epsilon: Added to the variance in the norms.
        num_key_value_heads: As in `GroupedQueryAttention`. `None` is `num_heads`.
        rotary: A `RotaryPositions` layer for the queries and keys.

    >>> block = layers.TransformerBlock(num_heads=2, hidden_dim=32, causal=True)
    >>> block(keras.Input((None, 8))).shape
    (None, None, 8)
    """

    activation: Any

    def __init__(
        self,
        num_heads: int,
        hidden_dim: int,
        *,
        causal: bool = False,
        activation: Identifier = "gelu",
        dropout: float = 0.0,
        norm_first: bool = True,
        epsilon: float = 1e-5,
        num_key_value_heads: int | None = None,
        rotary: Layer | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_heads = positive_int("num_heads", num_heads)
        self.hidden_dim = positive_int("hidden_dim", hidden_dim)
        self.causal, self.norm_first, self.epsilon = causal, norm_first, epsilon
        self._set_options(activation=activation)
        self.dropout = in_range("dropout", dropout, 0, 1)
        self.num_key_value_heads, self.rotary = num_key_value_heads, rotary
        self.input_spec = InputSpec(ndim=3)
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        width, dtype = input_shape[-1], self.dtype_policy
        if width % self.num_heads:
            raise ValueError(
                f"{width} features do not split into {self.num_heads} heads; make the input's "
                "width a multiple of `num_heads`."
            )
        heads = width // self.num_heads, self.num_heads, self.num_key_value_heads or self.num_heads
        norm: Any = {"epsilon": self.epsilon, "dtype": dtype}
        self.attention_norm = LayerNormalization(**norm, name="attention_norm")
        self.attention = GroupedQueryAttention(
            *heads, rotary=self.rotary, dtype=dtype, name="attention"
        )
        self.feedforward_norm = LayerNormalization(**norm, name="feedforward_norm")
        self.hidden_dense = Dense(self.hidden_dim, self.activation, dtype=dtype, name="hidden")
        self.output_dense = Dense(width, dtype=dtype, name="output")
        self._dropout = Dropout(self.dropout, dtype=dtype, name="dropout")
        self.attention.build(input_shape, input_shape)
        for layer in (self.attention_norm, self.feedforward_norm, self.hidden_dense):
            layer.build(input_shape)
        self.output_dense.build((*input_shape[:-1], self.hidden_dim))

    def call(self, inputs: Tensor, mask: Tensor = None, training: bool | None = None) -> Tensor:
        def residual(x: Tensor, norm: Layer, part: Callable[[Tensor], Tensor]) -> Tensor:
            x = x + self._dropout(part(norm(x) if self.norm_first else x), training=training)
            return x if self.norm_first else norm(x)

        def attend(x: Tensor) -> Tensor:
            return self.attention(
                x, x, query_mask=mask, value_mask=mask, use_causal_mask=self.causal
            )

        x = residual(inputs, self.attention_norm, attend)
        return residual(x, self.feedforward_norm, lambda x: self.output_dense(self.hidden_dense(x)))
