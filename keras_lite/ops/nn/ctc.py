"""Connectionist temporal classification: labelling frames without knowing the alignment."""

from __future__ import annotations

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from keras_lite.core import checks
from keras_lite.core.arguments import one_of, positive_int
from keras_lite.core.operation import op
from keras_lite.core.types import Tensor
from keras_lite.ops.nn.arguments import widened

__all__ = ["ctc_decode", "ctc_loss"]

# Stands for log 0 in the loss, where -inf would make gradients NaN.
_NEVER = -1e5


def _blank(logits: Tensor, mask_index: int | None) -> int:
    if logits.ndim != 3:
        raise ValueError(f"The logits have shape {logits.shape}; use (batch, frames, classes).")
    count = logits.shape[-1]
    if mask_index is not None and not -count <= mask_index < count:
        raise ValueError(f"`mask_index` is {mask_index}; use one of the {count} classes.")
    return count - 1 if mask_index is None else mask_index % count


def _inside(name: str, lengths: Tensor, rows: Tensor) -> Tensor:
    """Which steps of each row come before its length."""
    if lengths.size != rows.shape[0]:
        raise ValueError(
            f"`{name}` has the shape {lengths.shape} for {rows.shape[0]} rows; give one length "
            "for each row."
        )
    lengths, steps = lengths.reshape(rows.shape[0]), rows.shape[1]
    message = f"`{name}` holds {{value}}; use whole numbers from 0 to {steps}."
    checks.require_indices(lengths, steps + 1, message)
    return jnp.arange(steps) < lengths[:, None]


@op
def ctc_loss(
    target: Tensor,
    output: Tensor,
    target_length: Tensor,
    output_length: Tensor,
    mask_index: int = 0,
) -> Tensor:
    """Each row's negative log-likelihood of `target`, over all ways to align it with the frames.

    A target that cannot fit its frames costs about 1e5.

    Args:
        target: Class numbers of shape `(batch, labels)`.
        output: Logits of shape `(batch, frames, classes)`.
        target_length, output_length: How many labels and frames of each row are not padding.
        mask_index: The blank class, which stands for "no label here".
    """
    blank, count = _blank(output, mask_index), output.shape[-1]
    labelled = _inside("target_length", target_length, target)
    target = jnp.where(labelled, target, blank)
    message = f"The label {{value}} is not among the {count} classes; use 0 to {count - 1}."
    checks.require_indices(target, count, message)
    logs = jax.nn.log_softmax(widened(output))
    live = _inside("output_length", output_length, output)
    return _path_costs(logs, live, target.astype(jnp.int32), labelled.sum(1), blank)


@functools.partial(jax.jit, static_argnums=4)
@functools.partial(jax.vmap, in_axes=(0, 0, 0, 0, None))
def _path_costs(logs: Tensor, live: Tensor, labels: Tensor, length: Tensor, blank: int) -> Tensor:
    """The forward algorithm over the labels with a blank before, between and after them."""
    states = lax.pad(labels, jnp.int32(blank), [(1, 1, 1)])[: 2 * labels.shape[0] + 1]
    position = jnp.arange(states.shape[0])
    may_skip = (position % 2 == 1) & (states != jnp.roll(states, 2))

    def shifted(scores: Tensor, by: int) -> Tensor:
        return jnp.where(position >= by, jnp.roll(scores, by), _NEVER)

    def advance(scores: Tensor, frame: tuple[Tensor, Tensor]) -> tuple[Tensor, None]:
        emitted, is_live = frame
        ways = [scores, shifted(scores, 1), jnp.where(may_skip, shifted(scores, 2), _NEVER)]
        return jnp.where(is_live, jax.nn.logsumexp(jnp.stack(ways), 0) + emitted, scores), None

    start = jnp.where(position == 0, 0, _NEVER).astype(logs.dtype)
    scores, _ = lax.scan(advance, start, (logs[:, states], live))
    return -jnp.logaddexp(scores, shifted(scores, 1))[2 * length]


@op
def ctc_decode(
    inputs: Tensor,
    sequence_lengths: Tensor,
    strategy: str = "greedy",
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
    mask_index: int | None = 0,
) -> tuple[Tensor, Tensor]:
    """Decode logits into labels (paths, batch, frames), padded with -1, and scores (batch, paths).

    Args:
        inputs: Logits of shape `(batch, frames, classes)`.
        sequence_lengths: How many frames of each row are not padding.
        strategy: "greedy" takes each frame's best class, and scores minus the sum of the best
            logits. "beam_search" gives the likeliest labellings and their log-probabilities.
        beam_width: How many candidates the beam search keeps after each frame.
        top_paths: How many labellings the beam search returns.
        merge_repeated: Whether "greedy" joins a run of one class into one label.
        mask_index: The blank class; `None` means the last one.
    """
    blank, logits = _blank(inputs, mask_index), widened(inputs)
    live = _inside("sequence_lengths", sequence_lengths, inputs)
    if one_of("strategy", strategy, ("greedy", "beam_search")) == "beam_search":
        if positive_int("top_paths", top_paths) > positive_int("beam_width", beam_width):
            raise ValueError(f"`top_paths` is {top_paths}; use at most `beam_width`, {beam_width}.")
        paths, scores = _beam_search(jax.nn.log_softmax(logits), live, blank, beam_width)
        return paths[:, :top_paths].swapaxes(0, 1), scores[:, :top_paths]
    best = logits.argmax(-1).astype(jnp.int32)
    kept = live & (best != blank)
    if merge_repeated:
        kept &= jnp.diff(best, prepend=-1) != 0
    paths = jnp.take_along_axis(jnp.where(kept, best, -1), jnp.argsort(~kept, stable=True), 1)
    return paths[None], -logits.max(-1).sum(1, keepdims=True, where=live)


class _Beams(NamedTuple):
    """Label prefixes, with the log-probabilities of ending on a blank and on their last label."""

    paths: Tensor
    on_blank: Tensor
    on_label: Tensor


@functools.partial(jax.jit, static_argnums=(2, 3))
@functools.partial(jax.vmap, in_axes=(0, 0, None, None))
def _beam_search(logs: Tensor, live: Tensor, blank: int, width: int) -> tuple[Tensor, Tensor]:
    def advance(beams: _Beams, frame: tuple[Tensor, Tensor]) -> tuple[_Beams, None]:
        extended = _extend(beams, frame[0], blank)
        return jax.tree.map(functools.partial(jnp.where, frame[1]), extended, beams), None

    never = jnp.full(width, -jnp.inf, logs.dtype)
    empty = _Beams(jnp.full((width, logs.shape[0]), -1, jnp.int32), never.at[0].set(0), never)
    beams, _ = lax.scan(advance, empty, (logs, live))
    scores = jnp.logaddexp(beams.on_blank, beams.on_label)
    return jnp.where(jnp.isneginf(scores)[:, None], -1, beams.paths), scores


def _extend(beams: _Beams, logs: Tensor, blank: int) -> _Beams:
    """Take in one frame and keep the likeliest prefixes, best first."""
    paths, (width, frames), classes = beams.paths, beams.paths.shape, jnp.arange(logs.shape[0])
    steps, length = jnp.arange(frames), (paths >= 0).sum(1, keepdims=True)
    last = jnp.where(steps == length - 1, paths, -1).max(1)
    total = jnp.logaddexp(beams.on_blank, beams.on_label)
    # A prefix grows by its own last label only after a blank.
    grown = jnp.where(classes == last[:, None], beams.on_blank[:, None], total[:, None]) + logs
    grown = grown.at[:, blank].set(-jnp.inf)
    # Where a grown prefix is among the beams already, its probability joins that beam's.
    stems = jnp.where(steps == length - 1, -1, paths)
    is_parent = (stems[:, None] == paths).all(-1) & ~jnp.isneginf(total)
    joins = is_parent.any(1) & (last >= 0) & ~jnp.isneginf(total)
    parent = jnp.where(joins, is_parent.argmax(1), width)
    joined = grown.at[parent, last].get(mode="fill", fill_value=-jnp.inf)
    grown = grown.at[parent, last].set(-jnp.inf, mode="drop").ravel()
    on_label = jnp.concatenate([jnp.logaddexp(beams.on_label + logs[last], joined), grown])
    on_blank = jnp.concatenate([total + logs[blank], jnp.full_like(grown, -jnp.inf)])
    _, best = lax.top_k(jnp.logaddexp(on_blank, on_label), width)
    source, label = jnp.divmod(best - width, len(classes))
    source, label = jnp.where(best < width, best, source), jnp.where(best < width, -1, label)
    paths = jnp.where(steps == length[source], label[:, None], paths[source])
    return _Beams(paths, on_blank[best], on_label[best])
