"""The private parts of Keras's MultiHeadAttention on which many published subclasses stand."""

from __future__ import annotations

import dataclasses
import functools
import math
import string
from typing import Any

import jax.numpy as jnp

from keras_lite import random
from keras_lite.core.context import context
from keras_lite.core.seeds import SeedGenerator
from keras_lite.core.types import Tensor
from keras_lite.initializers import Initializer
from keras_lite.kernels.attention.masks import Masks
from keras_lite.layers.call import signature_of_bound
from keras_lite.layers.core.dense import WeightedLayer
from keras_lite.ops import nn

PER_PROJECTION = tuple(
    f"{weight}_{kind}"
    for kind in ("initializer", "regularizer", "constraint")
    for weight in ("kernel", "bias")
)
_SETTINGS = ("num_heads", "key_dim", "value_dim", "dropout", "use_bias", "attention_axes")
_ALIASES = {f"_{name}": name for name in (*_SETTINGS, *PER_PROJECTION, "flash_attention")}
_ALIASES["_activity_regularizer"] = "_projection_regularizer"


class AttentionHooks(WeightedLayer):
    """A subclass may override `_compute_attention` or `_masked_softmax`, and write `build`."""

    _attend: Any
    attention_axes: Any
    dropout: float
    seed: int | None

    def __getattr__(self, name: str) -> Any:
        if name not in _ALIASES:
            return object.__getattribute__(self, name)  # which raises the usual error
        return getattr(self, _ALIASES[name])

    @property
    def _inverse_sqrt_key_dim(self) -> float:
        return 1 / math.sqrt(self._key_dim)

    def _get_common_kwargs_for_sublayer(self) -> dict[str, Any]:
        """The options of one projection. As in Keras, each gets initializers of its own."""
        options = {name: getattr(self, name) for name in PER_PROJECTION}
        options = {k: x.clone() if isinstance(x, Initializer) else x for k, x in options.items()}
        more = {"activity_regularizer": self._activity_regularizer, "dtype": self.dtype_policy}
        return options | more

    def _build_attention(self, rank: int) -> None:
        """Prepare for projections of `rank` axes, of which the last two are heads and depth."""
        axes = self.attention_axes or range(1, rank - 2)
        self.attention_axes = axes = tuple(axis + (rank - 1) * (axis < 0) for axis in axes)
        query = string.ascii_lowercase[:rank]
        fresh = iter(string.ascii_lowercase[rank:])
        key = "".join(next(fresh) if i in axes else letter for i, letter in enumerate(query))
        batch = [letter for i, letter in enumerate(query[:-1]) if i not in axes]
        scores = "".join([*batch, *(query[i] for i in axes), *(key[i] for i in axes)])
        self._dot_product_equation = f"{key},{query}->{scores}"
        self._combine_equation = f"{scores},{key}->{query}"
        if self.dropout and not hasattr(self, "seed_generator"):
            self.seed_generator = SeedGenerator(self.seed)

    def _softmax(self, scores: Tensor, mask: Tensor | None = None) -> Tensor:
        axes = tuple(range(-len(self.attention_axes), 0))
        if mask is None:
            return nn.softmax(scores, axes)
        allowed = mask.astype(bool)
        return nn.softmax(jnp.where(allowed, scores, jnp.finfo(scores.dtype).min), axes) * allowed

    def _masked_softmax(self, attention_scores: Tensor, attention_mask: Any = None) -> Tensor:
        if attention_mask is not None:
            last = -2 * len(self.attention_axes)
            missing = range(last - attention_scores.ndim + attention_mask.ndim, last)
            attention_mask = jnp.expand_dims(attention_mask, missing)
        return self._softmax(attention_scores, attention_mask)

    def _dropout_layer(self, x: Tensor, training: bool | None = None) -> Tensor:
        training = context.training if training is None else training
        is_active = training and self.dropout
        return random.dropout(x, self.dropout, seed=self.seed_generator) if is_active else x

    def _compute_attention(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attention_mask: Tensor | None = None,
        training: bool | None = None,
        return_attention_scores: bool = False,
        use_causal_mask: bool = False,
    ) -> tuple[Tensor, Any]:
        """Each head's output, and its scores at least if asked, from the projections."""
        training = context.training if training is None else training
        masks = Masks(attention_mask, causal=use_causal_mask)
        if not self._replaces("_masked_softmax"):
            return self._attend(query, key, value, masks, training, return_attention_scores)
        scores = jnp.einsum(self._dot_product_equation, key, query * self._inverse_sqrt_key_dim)
        scores = self._masked_softmax(scores, _joined(masks, query, key))
        dropped = self._dropout_layer(scores, training)
        return jnp.einsum(self._combine_equation, dropped, value), scores

    def _replaces(self, *hooks: str) -> bool:
        found = [getattr(getattr(self, hook), "__func__", None) for hook in hooks]
        return found != [getattr(AttentionHooks, hook) for hook in hooks]

    def _attend_by_hooks(
        self, query: Tensor, key: Tensor, value: Tensor, masks: Masks, training: Any, scores: bool
    ) -> tuple[Tensor, Any]:
        """Overrides were written for several releases, so each gets the keywords that it has."""
        parameters = signature_of_bound(self._compute_attention).parameters
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        given = {"training": training, "return_attention_scores": scores}
        given = {name: x for name, x in given.items() if name in parameters or takes_any}
        return self._compute_attention(query, key, value, _joined(masks, query, key), **given)


def _joined(masks: Masks, query: Tensor, key: Tensor) -> Tensor | None:
    """All the masks as one, of (batch, queries, keys) unless the user's has more axes."""
    implicit = dataclasses.replace(masks, pairs=None)
    found = implicit.allowed(jnp.arange(query.shape[1]), jnp.arange(key.shape[1]))
    parts = [] if found is None else [found[:, 0]]
    parts += [] if masks.queries is None else [masks.queries[:, :, None]]
    if masks.pairs is not None:
        parts = [x[:, None] if masks.pairs.ndim == 4 else x for x in parts]
        parts.append(masks.pairs.astype(bool))
    return functools.reduce(jnp.logical_and, parts) if parts else None
