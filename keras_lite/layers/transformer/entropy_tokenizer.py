"""Cutting sequences where a language model is unsure of what comes next."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.core import checks
from keras_lite.core.arguments import in_range, positive_int
from keras_lite.core.context import context, is_eager
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Tensor
from keras_lite.layers.decoding import infer, log_probabilities
from keras_lite.layers.input_spec import InputSpec
from keras_lite.layers.layer import Layer


class EntropyTokenizer(Layer):
    """Cuts sequences of ids into tokens where a language model is unsure of the next id.

    `tokenizer(ids, lengths=None)` gives the lengths of each row's tokens, padded with zeros: to the
    largest count in a direct call, and to n inside a model or compiled code. With
    `return_pieces=True`, a direct call gives the ids of each token instead.

    Args:
        decoder: Maps ids `(batch, n)` to scores for the next id, `(batch, n, vocabulary)`. It runs
            in inference and gets no gradient.
        entropy_threshold: A token ends where the next id has this entropy, in nats, or more.
        max_token_size: If given, tokens are then cut after every so many ids.
        accumulate_entropy: Whether a token instead ends where the sum of its entropies reaches the
            threshold.
        ignore_entropy_below: Smaller entropies count as 0 in that sum.
        from_logits: Whether the scores are logits or probabilities. With `None`, their values tell.
    """

    def __init__(
        self,
        decoder: Layer,
        entropy_threshold: float,
        max_token_size: int | None = None,
        accumulate_entropy: bool = False,
        ignore_entropy_below: float = 0.0,
        from_logits: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not isinstance(decoder, Layer):
            raise ValueError(f"`decoder` is {decoder!r}; use a model or a layer that gives logits.")
        if ignore_entropy_below and not accumulate_entropy:
            raise ValueError("`ignore_entropy_below` needs `accumulate_entropy=True`; set both.")
        self.entropy_threshold = in_range("entropy_threshold", entropy_threshold, 0)
        self.max_token_size = (
            None if max_token_size is None else positive_int("max_token_size", max_token_size)
        )
        self.accumulate_entropy = accumulate_entropy
        self.ignore_entropy_below = in_range(
            "ignore_entropy_below", ignore_entropy_below, 0, entropy_threshold
        )
        self.input_spec = InputSpec(min_ndim=1, max_ndim=2)
        self.decoder, self.from_logits = decoder, from_logits

    def __call__(
        self, ids: Tensor, lengths: Tensor = None, *, return_pieces: bool = False, **kwargs: Any
    ) -> Any:
        given = {} if lengths is None else {"lengths": lengths}
        sizes = super().__call__(ids, **given, **kwargs)
        if not (is_eager() and context.layer is None and isinstance(sizes, jax.Array)):
            if return_pieces:
                raise ValueError(
                    "`return_pieces` gives lists, which a model or compiled code cannot hold; call "
                    "the tokenizer directly, or use the lengths."
                )
            return sizes
        rows = np.atleast_2d(sizes)
        if not return_pieces:
            return jnp.asarray(np.asarray(sizes)[..., : (rows > 0).sum(1).max(initial=0)])
        pieces = [
            np.split(row, np.cumsum(own[own > 0]))[:-1]
            for row, own in zip(np.atleast_2d(ids), rows)
        ]
        return pieces[0] if sizes.ndim == 1 else pieces

    def call(self, ids: Tensor, lengths: Tensor = None) -> Tensor:
        if ids.ndim == 1:
            return self.call(ids[None], lengths)[0]
        batch, width = ids.shape
        lengths = jnp.full(batch, width) if lengths is None else to_tensor(lengths).reshape(-1)
        if isinstance(batch, int) and lengths.shape != (batch,):
            raise ValueError(f"There are {lengths.size} lengths for {batch} rows; give one each.")
        checks.require(
            (lengths >= 0) & (lengths <= width) & (lengths % 1 == 0),
            lengths,
            "`lengths` holds {value}; use whole numbers from 0 to the length of a row of `ids`.",
        )
        logits = jax.lax.stop_gradient(infer(self.decoder, ids))
        if logits.ndim != 3:
            raise ValueError(
                f"The decoder gave the shape {logits.shape}; it must give logits for each "
                "position, as (batch, n, vocabulary)."
            )
        logs = log_probabilities(logits, self.from_logits)
        entropy = -(jnp.exp(logs) * jnp.maximum(logs, np.log(1e-20))).sum(-1)
        return self._sizes(self._ends(entropy), lengths)

    def _ends(self, entropy: Tensor) -> Tensor:
        if not self.accumulate_entropy:
            return entropy >= self.entropy_threshold

        def step(total: Tensor, new: Tensor) -> tuple[Tensor, Tensor]:
            ends = total + new >= self.entropy_threshold
            return jnp.where(ends, 0, total + new), ends

        entropy = jnp.where(entropy < self.ignore_entropy_below, 0, entropy)
        return jax.lax.scan(step, jnp.zeros_like(entropy, shape=entropy.shape[:1]), entropy.T)[1].T

    def _sizes(self, ends: Tensor, lengths: Tensor) -> Tensor:
        rows, at = jnp.indices(ends.shape, sparse=True)
        opens = jnp.roll(ends, 1, 1) | (at == 0)
        if self.max_token_size is not None:
            start = jax.lax.cummax(jnp.where(opens, at, 0), axis=1)
            opens = (at - start) % self.max_token_size == 0
        counted = (at < lengths[:, None]).astype("int32")
        return jnp.zeros_like(counted).at[rows, opens.cumsum(1) - 1].add(counted)
