"""Choosing the next token from a decoder's scores."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp

from keras_lite.core.types import Tensor
from keras_lite.layers.decoding import log_probabilities


class Sampler(NamedTuple):
    """Arrays among these are traced, so new values need no new compile."""

    key: Tensor
    temperature: Tensor
    top_k: int | None
    top_p: Tensor | None
    from_logits: bool | None

    def choose(self, scores: Tensor, step: Tensor) -> Tensor:
        """One id for each row of `scores`."""
        logits, ids = log_probabilities(scores, self.from_logits) / self.temperature, None
        if self.top_k is not None and self.top_k < logits.shape[-1]:
            logits, ids = jax.lax.top_k(logits, self.top_k)
        if self.top_p is not None:
            logits = jnp.where(nucleus(jax.nn.softmax(logits), self.top_p), logits, -jnp.inf)
        picks = jax.random.categorical(jax.random.fold_in(self.key, step), logits)
        return picks if ids is None else jnp.take_along_axis(ids, picks[:, None], 1)[:, 0]


def nucleus(probabilities: Tensor, mass: Tensor) -> Tensor:
    """True for the fewest likeliest ids that add up to `mass`, and for any that tie with them."""
    # Positive floats are ordered like their bits, so the cutoff is found a bit at a time. Sorting
    # a vocabulary would cost several times as much on a CPU.
    bits = jax.lax.bitcast_convert_type(probabilities.astype("float32"), "int32")

    def refine(i: Tensor, cutoff: Tensor) -> Tensor:
        higher = cutoff | 1 << (29 - i)
        covered = probabilities.sum(-1, where=bits >= higher, keepdims=True)
        return jnp.where(covered >= mass, higher, cutoff)

    return bits >= jax.lax.fori_loop(0, 30, refine, jnp.zeros_like(bits[:, :1]))
