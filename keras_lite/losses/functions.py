"""Losses as plain functions. Unless stated, each averages over the last axis."""

from __future__ import annotations

from numbers import Real

import jax
import jax.numpy as jnp

from keras_lite import ops
from keras_lite.core import checks, logits, masks, settings
from keras_lite.core.operation import op
from keras_lite.core.types import Axis, Tensor
from keras_lite.losses.pairing import doubt_one_column, floating, paired, spans_steps, unpadded
from keras_lite.ops.nn.arguments import widened
from keras_lite.ops.nn.crossentropy import exact_log

__all__ = [
    "categorical_hinge",
    "circle",
    "cosine_similarity",
    "ctc",
    "dice",
    "hinge",
    "huber",
    "kl_divergence",
    "log_cosh",
    "mean_absolute_error",
    "mean_absolute_percentage_error",
    "mean_squared_error",
    "mean_squared_logarithmic_error",
    "poisson",
    "squared_hinge",
    "tversky",
]


def _error(y_true: Tensor, y_pred: Tensor) -> Tensor:
    return jnp.subtract(*paired(y_true, y_pred))


@op
def mean_squared_error(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """`mean((y_true - y_pred) ** 2)` over the last axis."""
    return jnp.mean(jnp.square(_error(y_true, y_pred)), -1)


@op
def mean_absolute_error(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """`mean(abs(y_true - y_pred))` over the last axis."""
    return jnp.mean(jnp.abs(_error(y_true, y_pred)), -1)


@op
def mean_absolute_percentage_error(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """The error in percent: `100 * mean(abs((y_true - y_pred) / y_true))` over the last axis."""
    y_true, y_pred = paired(y_true, y_pred)
    size = jnp.maximum(jnp.abs(y_true), settings.epsilon())
    return 100 * jnp.mean(jnp.abs((y_true - y_pred) / size), -1)


@op
def mean_squared_logarithmic_error(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """`mean((log(1 + y_true) - log(1 + y_pred)) ** 2)` over the last axis; negatives count as 0."""
    logs = [jnp.log1p(jnp.maximum(y, settings.epsilon())) for y in paired(y_true, y_pred)]
    return mean_squared_error(*logs)


@op
def huber(y_true: Tensor, y_pred: Tensor, delta: float = 1.0) -> Tensor:
    """Half the squared error up to `delta`, and linear beyond, averaged over the last axis.

    With `e = abs(y_true - y_pred)`, a term is `e**2 / 2`, or beyond `delta * (e - delta / 2)`.
    """
    if isinstance(delta, Real) and delta <= 0:
        raise ValueError(f"`delta` is {delta!r}; use a number above 0.")
    size = jnp.abs(_error(y_true, y_pred))
    inner = jnp.minimum(size, delta)
    return jnp.mean(inner * (size - inner / 2), -1)


@op
def log_cosh(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """`mean(log(cosh(y_true - y_pred)))` over the last axis."""
    error = _error(y_true, y_pred)
    return jnp.mean(jnp.logaddexp(error, -error) - jnp.log(2.0), -1)


def unit_vectors(x: Tensor, axis: Axis) -> Tensor:
    """`x` scaled to length 1 along `axis`; a zero vector stays zero."""
    squares = jnp.sum(jnp.square(widened(x)), axis, keepdims=True)
    # Dividing zeros by epsilon would give them a gradient that overflows float16.
    squares = jnp.where(squares == 0, 1, jnp.maximum(squares, settings.epsilon() ** 2))
    return (x * jax.lax.rsqrt(squares)).astype(x.dtype)


@spans_steps
@op
def cosine_similarity(y_true: Tensor, y_pred: Tensor, axis: Axis = -1) -> Tensor:
    """Minus the cosine of the angle between the vectors of `y_true` and `y_pred` along `axis`."""
    y_true, y_pred = unpadded(y_true, y_pred)
    doubt_one_column(y_pred, axis, "for the angle between the columns, pass `axis=0`")
    return -jnp.sum(unit_vectors(y_true, axis) * unit_vectors(y_pred, axis), axis)


def _margin_violation(y_true: Tensor, y_pred: Tensor) -> Tensor:
    y_true, y_pred = paired(y_true, y_pred)
    is_binary = jnp.all((y_true == 0) | (y_true == 1))
    return jnp.maximum(1 - jnp.where(is_binary, 2 * y_true - 1, y_true) * y_pred, 0)


@op
def hinge(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """`mean(max(1 - y_true * y_pred, 0))` over the last axis.

    Targets are -1 and 1; 0 and 1 are converted to those.
    """
    return jnp.mean(_margin_violation(y_true, y_pred), -1)


@op
def squared_hinge(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """`mean(max(1 - y_true * y_pred, 0) ** 2)` over the last axis, with targets as in `hinge`."""
    return jnp.mean(jnp.square(_margin_violation(y_true, y_pred)), -1)


@op
def categorical_hinge(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """How far the score of the one-hot target's class falls short of leading the others by 1.

    Over the last axis, it is `max(1 - sum(y_true * y_pred) + max((1 - y_true) * y_pred), 0)`.
    """
    y_true, y_pred = paired(y_true, y_pred)
    doubt_one_column(y_pred, -1, "use `hinge`")
    lead = jnp.sum(y_true * y_pred, -1) - jnp.max((1 - y_true) * y_pred, -1)
    return jnp.maximum(1 - lead, 0)


@op
def kl_divergence(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """The Kullback-Leibler divergence: `sum(y_true * log(y_true / y_pred))` over the last axis."""
    y_true, y_pred = paired(y_true, y_pred)
    doubt_one_column(y_pred, -1, "use `binary_crossentropy`")
    y_true, clipped = (jnp.clip(y, settings.epsilon(), 1) for y in (y_true, y_pred))
    return jnp.sum(y_true * (jnp.log(y_true) - _log(y_pred, clipped)), -1).astype(y_pred.dtype)


def _log(y_pred: Tensor, guarded: Tensor) -> Tensor:
    """The logarithm of `y_pred` from its logits, or else that of `guarded`, which is never 0."""
    logs = exact_log(y_pred)
    return jnp.log(guarded) if logs is None else logs


@op
def poisson(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """`mean(y_pred - y_true * log(y_pred))` over the last axis, for counts and predicted rates.

    Up to a constant, that is the counts' negative log-likelihood.
    """
    y_true, y_pred = paired(y_true, y_pred)
    logs = _log(y_pred, y_pred + settings.epsilon())
    return jnp.mean(y_pred - y_true * logs, -1).astype(y_pred.dtype)


@spans_steps
@op
def dice(y_true: Tensor, y_pred: Tensor, axis: Axis = None) -> Tensor:
    """One minus the Dice overlap: `1 - 2 * sum(y_true * y_pred) / (sum(y_true) + sum(y_pred))`.

    The sums are over `axis`, by default the whole batch.
    """
    y_true, y_pred = unpadded(y_true, y_pred)
    sizes = jnp.sum(y_true, axis) + jnp.sum(y_pred, axis)
    return 1 - 2 * jnp.sum(y_true * y_pred, axis) / (sizes + settings.epsilon())


@spans_steps
@op
def tversky(
    y_true: Tensor, y_pred: Tensor, alpha: float = 0.5, beta: float = 0.5, axis: Axis = None
) -> Tensor:
    """Like `dice`: `1 - hits / (hits + alpha * false_positives + beta * false_negatives)`.

    Args:
        y_true, y_pred: Two segmentations of one shape, with values from 0 to 1.
        alpha, beta: The weights of false positives and of false negatives.
        axis: The axes to sum over. `None` gives one value for the whole batch.
    """
    y_true, y_pred = unpadded(y_true, y_pred)
    hits = jnp.sum(y_true * y_pred, axis)
    misses = jnp.sum(alpha * (1 - y_true) * y_pred + beta * y_true * (1 - y_pred), axis)
    return 1 - hits / (hits + misses + settings.epsilon())


@spans_steps
@op
def ctc(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """Connectionist temporal classification: a value per sequence, as in the class `CTC`.

    `y_true` holds class numbers `(batch, length)`, and `y_pred` logits `(batch, steps, classes)`.
    Class 0 is the blank and pads the labels.
    """
    if y_true.ndim != 2 or y_pred.ndim != 3:
        raise ValueError(
            f"`ctc` got shapes {y_true.shape} and {y_pred.shape}; pass labels (batch, length) "
            "and logits (batch, steps, classes)."
        )
    checks.doubt(logits.get(y_pred) is None, "takes logits; remove the model's last activation.")
    lengths = jnp.sum(y_true != 0, -1)
    frames = jnp.full_like(lengths, y_pred.shape[1])
    if (mask := masks.get_mask(y_pred)) is not None:
        real_first = jnp.argsort(mask == 0, stable=True)[..., None]
        y_pred, frames = jnp.take_along_axis(y_pred, real_first, 1), jnp.sum(mask != 0, 1)
    return ops.ctc_loss(y_true, y_pred, lengths, frames, 0)


@spans_steps
@op
def circle(
    y_true: Tensor,
    y_pred: Tensor,
    ref_labels: Tensor = None,
    ref_embeddings: Tensor = None,
    remove_diagonal: bool = True,
    gamma: float = 80,
    margin: float = 0.4,
) -> Tensor:
    """Circle loss (Sun et al., 2020) of each sample. The class `Circle` has the formula.

    Args:
        y_true: The class numbers, `(batch,)`.
        y_pred: The embeddings, `(batch, features)`, each of length 1.
        ref_labels, ref_embeddings: The samples that each is compared with, by default the batch
            itself.
        remove_diagonal: Whether to leave out the pair of sample `i` with reference `i`.
        gamma: A scale. The larger it is, the more the hardest pairs dominate.
        margin: The aim is a similarity above `1 - margin` in a class, and below `margin` across.
    """
    y_pred = floating(y_pred)
    others = y_pred if ref_embeddings is None else ref_embeddings
    other_labels = y_true if ref_labels is None else ref_labels
    is_same = y_true.reshape(-1, 1) == other_labels.reshape(1, -1)
    is_self = jnp.eye(is_same.shape[0], is_same.shape[1], dtype=bool)
    is_positive = is_same & ~is_self if remove_diagonal else is_same
    similarity = jnp.minimum(y_pred @ others.T, 1)
    pull = jnp.maximum(1 + margin - similarity, 0) * (1 - margin - similarity)
    push = jnp.maximum(similarity + margin, 0) * (similarity - margin)
    has_both = is_positive.any(-1) & ~is_same.all(-1)
    total = sum(
        jax.nn.logsumexp(gamma * terms, -1, where=pairs | ~has_both[:, None])
        for terms, pairs in ((pull, is_positive), (push, ~is_same))
    )
    return masks.set_mask(jnp.where(has_both, jax.nn.softplus(total), 0), has_both)
