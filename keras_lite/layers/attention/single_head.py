"""Attention with one head and no projections."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from keras_lite.core.arguments import in_range, one_of
from keras_lite.core.seeds import SeedGenerator
from keras_lite.core.types import Shape, Tensor
from keras_lite.kernels.attention.dense import dropped, nonzero, peak
from keras_lite.layers.layer import Layer


class Attention(Layer):
    """Luong's attention: each query takes a mean of the values whose keys match it.

    It has one head and no projections. Call it on `[query, value]` or `[query, value, key]`, with
    masks listed alike; the values serve as keys if there are none. A query of the shape
    `(batch, queries, depth)` and values of `(batch, keys, features)` give
    `(batch, queries, features)`. A masked query, or one that sees no key, gives zeros. The call
    also takes `use_causal_mask` and `return_attention_scores`, as in `MultiHeadAttention`.

    Args:
        use_scale: Whether to learn a factor for the scores.
        score_mode: `"dot"` scores by the dot product of the query and the key, and `"concat"` by
            `weight * sum(tanh(query + key))`.
        dropout: The share of the attention weights that training zeroes.
        seed: An integer that makes the dropout repeatable.

    >>> query, value = ops.ones((2, 3, 8)), ops.ones((2, 5, 8))
    >>> layers.Attention()([query, value]).shape
    (2, 3, 8)
    """

    def __init__(
        self,
        use_scale: bool = False,
        score_mode: str = "dot",
        dropout: float = 0.0,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.use_scale, self.seed = use_scale, seed
        self.score_mode = one_of("score_mode", score_mode, ("dot", "concat"))
        self.dropout = in_range("dropout", dropout, 0, 1)
        if dropout:
            self.seed_generator = SeedGenerator(seed)

    def build(self, input_shape: Shape) -> None:
        self._check(input_shape, "inputs")
        self.scale = self._scalar("scale") if self.use_scale else None
        concat = self.score_mode == "concat"
        self.concat_score_weight = self._scalar("concat_score_weight") if concat else None

    def _scalar(self, name: str) -> Any:
        return self.add_weight(shape=(), initializer="ones", name=name)

    def _check(self, items: Any, name: str) -> None:
        listed = isinstance(items, (list, tuple)) and len(items) in (2, 3)
        if not listed or isinstance(items[-1], int):
            raise ValueError(
                f"`{name}` of '{self.name}' is no list of two or three; pass `[query, value]` "
                "or `[query, value, key]`."
            )

    def _calculate_scores(self, query: Tensor, key: Tensor) -> Tensor:
        scale = 1 if self.scale is None else self.scale.value
        if self.concat_score_weight is None:
            return query @ key.mT * scale
        return self.concat_score_weight.value * jnp.tanh(scale * _pair_sums(query, key)).sum(-1)

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        """The query's mask."""
        return None if mask is None else mask[0]

    def call(
        self,
        inputs: list[Tensor],
        mask: Any = None,
        training: bool | None = False,
        return_attention_scores: bool = False,
        use_causal_mask: bool = False,
    ) -> Any:
        self._check(inputs, "inputs")
        self._check(mask := [None, None] if mask is None else mask, "mask")
        query, value, key = inputs[0], inputs[1], inputs[-1]
        scores = self._calculate_scores(query, key)
        if mask[1] is not None:
            scores = jnp.where(mask[1][..., None, :], scores, -jnp.inf)
        if use_causal_mask:
            scores = jnp.where(
                jnp.tri(scores.shape[-2], scores.shape[-1], dtype=bool), scores, -jnp.inf
            )
        weights = jnp.exp(scores - peak(scores))
        weights /= nonzero(weights.sum(axis=-1, keepdims=True))
        if training and self.dropout:
            weights = dropped(weights, self.dropout, self.seed_generator.next())
        output = weights @ value
        if mask[0] is not None:
            output = jnp.where(mask[0][..., None], output, 0)
        return (output, weights) if return_attention_scores else output


class AdditiveAttention(Attention):
    """Bahdanau's attention, with the score `sum(scale * tanh(query + key))`.

    It is called as `Attention` is, with the same shapes.

    Args:
        use_scale: Whether to learn `scale`, a factor for each feature.
    """

    def __init__(self, use_scale: bool = True, dropout: float = 0.0, **kwargs: Any) -> None:
        one_of("score_mode", kwargs.pop("score_mode", "dot"), ("dot",))
        super().__init__(use_scale=use_scale, dropout=dropout, **kwargs)

    _config_extra = ("seed",)

    def build(self, input_shape: Shape) -> None:
        self._check(input_shape, "inputs")
        shape = (input_shape[0][-1],)
        self.scale = self.add_weight(shape=shape, name="scale") if self.use_scale else None

    def _calculate_scores(self, query: Tensor, key: Tensor) -> Tensor:
        scale = 1 if self.scale is None else self.scale.value
        return (scale * jnp.tanh(_pair_sums(query, key))).sum(axis=-1)


def _pair_sums(query: Tensor, key: Tensor) -> Tensor:
    return query[..., :, None, :] + key[..., None, :, :]
