"""Cross-entropies and other measures of error."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from keras_lite.core import checks, logits, settings, shapes
from keras_lite.core.operation import op
from keras_lite.core.types import Tensor
from keras_lite.ops.nn.arguments import floating, widened

__all__ = [
    "binary_crossentropy",
    "categorical_crossentropy",
    "psnr",
    "sparse_categorical_crossentropy",
]


def _require_same_shape(**pair: Tensor) -> None:
    (first, a), (second, b) = pair.items()
    if a.shape != b.shape:
        raise ValueError(
            f"`{first}` has shape {shapes.known(a.shape)} but `{second}` has shape "
            f"{shapes.known(b.shape)}; give both the same shape."
        )


def _clipped(probabilities: Tensor) -> Tensor:
    return jnp.clip(probabilities, settings.epsilon(), 1 - settings.epsilon())


def _finite(logs: Tensor) -> Tensor:
    """Without minus infinity, which a target of 0 would turn into NaN."""
    return jnp.maximum(logs, jnp.finfo(logs.dtype).min)


def exact_log(output: Tensor) -> Tensor | None:
    """The logarithm of each probability in `output`, if the logits behind them are known."""
    found = logits.get(output)
    return None if found is None else found.log().reshape(output.shape)


def binary_logs(output: Tensor, from_logits: bool) -> tuple[Tensor, Tensor]:
    """`log(p)` and `log(1 - p)` for each probability or logit in `output`."""
    found, x = logits.get(output), widened(output)
    if from_logits:
        return _finite(jax.nn.log_sigmoid(x)), _finite(jax.nn.log_sigmoid(-x))
    if found is not None:
        return exact_log(output), found.log(complement=True).reshape(x.shape)
    return jnp.log(_clipped(x)), jnp.log(1 - _clipped(x))


def class_logs(output: Tensor, from_logits: bool, axis: int) -> Tensor:
    """The logarithms of probabilities or logits that are scaled to sum to 1 along `axis`."""
    if not output.ndim:
        raise ValueError("`output` is a scalar; give it an axis of classes.")
    found, x = logits.get(output), widened(output)
    if from_logits:
        return _finite(jax.nn.log_softmax(x, axis))
    if found is None:
        total = x.sum(axis, keepdims=True)
        return jnp.log(_clipped(x / jnp.where(total == 0, 1, total)))
    last = axis % x.ndim - x.ndim
    is_scaled = found.axes == (last,) and found.values.shape[last:] == x.shape[last:]
    logs = found.log().reshape(x.shape)
    return logs if is_scaled else jax.nn.log_softmax(logs, axis)


@op
def binary_crossentropy(target: Tensor, output: Tensor, from_logits: bool = False) -> Tensor:
    """The cross-entropy of each probability in `output` against its `target`.

    With `from_logits`, `output` holds the scores before a sigmoid instead.
    """
    _require_same_shape(target=target, output=output)
    yes, no = binary_logs(output, from_logits)
    target = target.astype(yes.dtype)
    return -(target * yes + (1 - target) * no).astype(floating(output).dtype)


@op
def categorical_crossentropy(
    target: Tensor, output: Tensor, from_logits: bool = False, axis: int = -1
) -> Tensor:
    """The cross-entropy of `output` against a one-hot or soft `target`, classes along `axis`.

    `output` holds probabilities, or with `from_logits` the scores before a softmax.
    """
    _require_same_shape(target=target, output=output)
    loss = -(target * class_logs(output, from_logits, axis)).sum(axis)
    return loss.astype(jnp.result_type(target, floating(output)))


@op
def sparse_categorical_crossentropy(
    target: Tensor, output: Tensor, from_logits: bool = False, axis: int = -1
) -> Tensor:
    """The cross-entropy of `output` against the class numbers in `target`, which must be in range.

    `output` holds probabilities, or with `from_logits` the scores before a softmax. Its classes lie
    along `axis`.
    """
    logs = jnp.moveaxis(class_logs(output, from_logits, axis), axis, -1)
    if target.ndim == output.ndim and 1 in (target.shape[-1], target.shape[axis]):
        target = target.squeeze(axis if target.shape[axis] == 1 else -1)
    if target.shape != logs.shape[:-1]:
        raise ValueError(
            f"`target` has shape {shapes.known(target.shape)} but `output` has shape "
            f"{shapes.known(output.shape)}; give one class number per row of classes, or use "
            "`categorical_crossentropy` for one-hot targets."
        )
    if isinstance(count := logs.shape[-1], int):
        message = (
            f"The label {{value}} is not among the {count} classes of the output; use whole "
            f"numbers from 0 to {count - 1}, or give the model more outputs."
        )
        checks.require_indices(target, count, message)
    # A comparison, unlike a gather, has a gradient that fuses with the softmax's.
    chosen = target.astype(jnp.int32)[..., None] == jnp.arange(count)
    return -jnp.where(chosen, logs, 0).sum(-1)


@op
def psnr(x1: Tensor, x2: Tensor, max_val: float) -> Tensor:
    """The peak signal-to-noise ratio of two signals whose values reach `max_val`, in decibels."""
    _require_same_shape(x1=x1, x2=x2)
    x1, x2 = floating(x1), floating(x2)
    error = jnp.square(widened(x1) - widened(x2)).mean()
    return (20 * jnp.log10(max_val) - 10 * jnp.log10(error)).astype(jnp.result_type(x1, x2))
