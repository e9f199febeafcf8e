"""Continuing prompts, with the whole loop in one compiled program."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite import ops
from keras_lite.core import checks
from keras_lite.core.arguments import in_range, positive_int
from keras_lite.core.context import is_eager
from keras_lite.core.seeds import draw_key
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.types import Tensor
from keras_lite.layers.decoding import advance, infer
from keras_lite.text.cache import Decoder, compiled, fixed_length, verify
from keras_lite.text.sampling import Sampler

_SMALLEST_BUCKET = 16


def generate(
    model: Decoder,
    prompts: Any,
    max_new_tokens: int,
    *,
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    stop_tokens: int | Iterable[int] = (),
    seed: Any = None,
    lengths: Any = None,
    pad_value: int | None = None,
    from_logits: bool | None = None,
    use_cache: bool = True,
) -> Any:
    """The ids that continue a prompt, or a list of them for a list of prompts of any lengths.

    Decoding is greedy unless `temperature`, `top_k` or `top_p` is given; they apply in that order.

    Args:
        model: A causal model that maps ids `(batch, n)` to scores for each next id.
        prompts: One list of ids, a list of such prompts, or one padded matrix.
        max_new_tokens: The most ids to add to each prompt.
        temperature: A number above 0 that divides the logits. Higher ones give more variety.
        top_k: Samples only among this many likeliest ids.
        top_p: Samples only among the fewest likeliest ids whose probabilities add up to this.
        stop_tokens: Ids that end a continuation, which includes the first one of them.
        seed: For sampling: an integer, a `SeedGenerator`, or `None` for the global generator.
        lengths: How many ids in each row of a padded matrix belong to its prompt.
        pad_value: Makes the result one array, `max_new_tokens` wide and filled up with this.
            Compiled code needs it.
        from_logits: Whether the scores are logits. By default those that are positive and add up to
            1 are probabilities, and others are logits.
        use_cache: Each step then costs one position (see `DecodingCache`), and a model compiles
            once for each batch size and power of two of the lengths. Without it, each step runs the
            whole model on all positions, which suits any causal model.
    """
    count = positive_int("max_new_tokens", max_new_tokens)
    if isinstance(prompts, KerasTensor) or not (is_eager() or pad_value is not None):
        raise ValueError(
            "A model or compiled code cannot hold lists of varying lengths; give `generate` a "
            "`pad_value`, and in a functional model call it from a layer."
        )
    if not isinstance(pad_value, (Integral, type(None))):
        raise ValueError(f"`pad_value` is {pad_value!r}; use an integer, such as -1.")
    stops = np.array(list(stop_tokens) if isinstance(stop_tokens, Iterable) else [stop_tokens])
    if stops.size and stops.dtype.kind not in "iu":
        raise ValueError(f"`stop_tokens` is {stop_tokens!r}; use integer ids.")
    sampler = _sampler(temperature, top_k, top_p, seed, from_logits)
    ids, lengths, is_single = _as_matrix(prompts, lengths)
    longest = ids.shape[1]
    needed = longest + count - 1  # the last new token is never read
    if use_cache:
        verify(model, ids)
        prefix, capacity = (_bucket(n) if is_eager() else n for n in (longest - 1 or 1, needed))
    else:
        prefix, capacity = None, fixed_length(model) or needed
        if needed > capacity:
            raise ValueError(
                f"The model takes {capacity} positions, but {needed} are needed; shorten the "
                "prompt or lower `max_new_tokens`."
            )
    # NumPy pads and cuts in a direct call, since JAX would compile that for each length.
    xp: Any = np if is_eager() else jnp
    ids = xp.pad(ids, ((0, 0), (0, capacity + 1 - longest)))
    arguments = ids, lengths, np.int32(count), stops.astype("int32"), sampler, prefix
    ids, ends = map(xp.asarray, compiled(_continue, model)(*arguments))
    if pad_value is None:
        results = [row[start:end].copy() for row, start, end in zip(ids, lengths, ends)]
    else:
        columns = lengths[:, None] + np.arange(count)
        results = xp.where(columns < ends[:, None], xp.take_along_axis(ids, columns, 1), pad_value)
    return results[0] if is_single else results


def _as_matrix(prompts: Any, lengths: Any) -> tuple[Tensor, Tensor, bool]:
    """The prompts as padded rows, their lengths, and whether there was just one."""
    ids: Any = prompts if isinstance(prompts, jax.core.Tracer) else None
    if ids is None:
        items = np.asarray(prompts) if hasattr(prompts, "shape") else prompts
        rows = [np.asarray(row) for row in items] if np.iterable(items) else []
        ids = np.array(rows) if len({row.shape for row in rows}) < 2 else None
    if ids is None and lengths is None and all(row.ndim == 1 for row in rows):
        lengths = [len(row) for row in rows]
        ids = np.stack([np.pad(row, (0, max(lengths) - len(row))) for row in rows])
    if ids is None or ids.ndim not in (1, 2) or 0 in ids.shape or ids.dtype.kind not in "iu":
        raise ValueError(
            "`prompts` is empty or not made of integers; give one or more ids, a list of such "
            "prompts, or a matrix (batch, n) with its `lengths`."
        )
    is_single, ids = ids.ndim == 1, ids.reshape(-1, ids.shape[-1]).astype("int32")
    xp: Any = np if is_eager() else jnp
    batch, width = ids.shape
    lengths = xp.full(batch, width) if lengths is None else xp.asarray(lengths).reshape(-1)
    if lengths.shape != (batch,) or lengths.dtype.kind not in "iu":
        raise ValueError(f"`lengths` must have one integer for each of the {batch} prompts.")
    message = f"`lengths` holds {{value}}; use numbers from 1 to {width}."
    checks.require((lengths > 0) & (lengths <= width), lengths, message)
    return ids[:, : lengths.max()] if is_eager() else ids, lengths.astype("int32"), is_single


def _sampler(temperature: Any, top_k: Any, top_p: Any, seed: Any, kind: Any) -> Sampler | None:
    top_k = None if top_k is None else positive_int("top_k", top_k)
    top_p = None if top_p is None else np.float32(max(in_range("top_p", top_p, 0, 1), 1e-30))
    if temperature is None:
        temperature = 0 if top_k is None and top_p is None else 1
    if in_range("temperature", temperature, 0) == 0:
        return None
    return Sampler(draw_key(seed), np.float32(max(temperature, 1e-20)), top_k, top_p, kind)


def _bucket(length: int) -> int:
    return max(_SMALLEST_BUCKET, 1 << (length - 1).bit_length())


def _checked(scores: Any, *ranks: int) -> Tensor:
    if getattr(scores, "ndim", None) not in ranks:
        raise ValueError(
            f"The model returned {getattr(scores, 'shape', type(scores).__name__)}; it must return "
            "one tensor of scores for each position, as (batch, positions, vocabulary)."
        )
    return scores


def _continue(
    model: Decoder,
    ids: Tensor,
    lengths: Tensor,
    count: Tensor,
    stops: Tensor,
    sampler: Sampler | None,
    prefix: int | None,
) -> tuple[Tensor, Tensor]:
    """Write up to `count` ids after the `lengths` of each row; return them and the new lengths."""
    rows, capacity, past = jnp.arange(len(ids)), ids.shape[1] - 1, None
    ids = jnp.where(jnp.arange(capacity + 1) < lengths[:, None], ids, 0)
    if prefix is not None:
        # The last id of a prompt is left to the loop. The scores of this run then go unused, and
        # the compiler drops the output layer, which may be half of the work.
        _, past = advance(model, ids[:, :prefix], lengths - 1, None, capacity)

    def step(i: Tensor, ids: Tensor, lengths: Tensor, active: Tensor, past: Any) -> Any:
        if prefix is None:
            scores = _checked(infer(model, ids[:, :-1]), 3)[rows, lengths - 1]
        else:
            last = ids[rows, lengths - 1][:, None]
            scores, past = advance(model, last, active.astype("int32"), past, capacity)
            scores = _checked(scores, 2, 3).reshape(len(ids), -1)
        best = scores.max(-1)
        message = "The model's best score for a next id is {value}; check its weights for NaN."
        checks.require(jnp.isfinite(best) | ~active, best, message)
        new = (scores.argmax(-1) if sampler is None else sampler.choose(scores, i)).astype("int32")
        ids = ids.at[rows, lengths].set(new)
        return i + 1, ids, lengths + active, active & (new[:, None] != stops).all(1), past

    def goes_on(i: Tensor, ids: Tensor, lengths: Tensor, active: Tensor, past: Any) -> Tensor:
        return (i < count) & active.any()

    start = jnp.int32(0), ids, lengths, jnp.ones(len(ids), bool), past
    return ops.while_loop(goes_on, step, start)[1:3]
