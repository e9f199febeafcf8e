"""Running a causal model on a few new positions at a time.

While `context.decoding` is set, a layer that looks back in time takes its place in the sequence
from it, recalls what it kept from the run before, and keeps something for the next one.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from keras_lite.core.context import context
from keras_lite.core.types import Tensor

NO_CACHE_HINT = "decode without a cache (`use_cache=False` in `generate`)"


class Past(NamedTuple):
    """What a model has seen: the length of each row, and what its layers kept, in call order."""

    lengths: Tensor
    kept: list[Any]


class Decoding:
    """One run over new positions, of which the first `counts` in each row are no padding."""

    def __init__(self, capacity: int, past: Past | None, counts: Tensor) -> None:
        self.capacity, self.counts, self.is_first = capacity, counts, past is None
        self.starts = jnp.zeros_like(counts) if past is None else past.lengths
        self._recalled = iter(() if past is None else past.kept)
        self._kept: list[Any] = []

    def positions(self, length: int) -> Tensor:
        """Where each new position lies in its row, as (batch, length)."""
        return self.starts[:, None] + jnp.arange(length)

    def counted(self, length: int) -> Tensor:
        """Which new positions are no padding, as (batch, length)."""
        return jnp.arange(length) < self.counts[:, None]

    def recall(self) -> Any:
        """What the calling layer kept last time, or `None` in the first run."""
        return next(self._recalled, None)

    def keep(self, arrays: Any) -> None:
        """Hold `arrays` for the next run. A layer calls this once after each `recall`."""
        self._kept.append(arrays)


def infer(model: Callable[[Tensor], Any], inputs: Tensor, run: Decoding | None = None) -> Any:
    """The outputs in inference. Losses that the model adds are dropped: a loop cannot hold them."""
    frame = context.frame
    losses = [] if frame is None else list(frame.added_losses)
    with context.using(decoding=run, training=False):
        outputs = model(inputs)
    if frame is not None:
        frame.added_losses = losses
    return outputs


def advance(
    model: Callable[[Tensor], Any], inputs: Tensor, counts: Tensor, past: Past | None, capacity: int
) -> tuple[Any, Past]:
    """The outputs of `model` for `inputs` that follow `past`; and the new past."""
    run = Decoding(capacity, past, counts)
    return infer(model, inputs, run), Past(run.starts + counts, run._kept)


def positions(length: int) -> Tensor:
    """The positions of `length` inputs, as (batch or 1, length). Padding is given position 0."""
    run = context.decoding
    if run is None:
        return jnp.arange(length)[None]
    return jnp.where(run.counted(length), run.positions(length), 0)


def log_probabilities(scores: Tensor, from_logits: bool | None) -> Tensor:
    """The logs of a decoder's probabilities. If `from_logits` is None, the values tell."""
    scores = scores.astype(jnp.promote_types(scores.dtype, "float32"))
    if from_logits is None:
        is_distribution = (scores >= 0) & (jnp.abs(scores.sum(-1, keepdims=True) - 1) < 1e-2)
        are_logits = ~is_distribution.all(range(1, scores.ndim), keepdims=True)
    else:
        are_logits = from_logits
    return jax.nn.log_softmax(jnp.where(are_logits, scores, jnp.log(scores)))
