"""Reading a metric's inputs, and the warnings for those that it would misread."""

from __future__ import annotations

import jax.numpy as jnp

from keras_lite.core import checks, logits, masks
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import DType, Tensor
from keras_lite.losses import pairing

_BLOCK = 2**22


def elementwise(
    y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None, dtype: DType
) -> tuple[Tensor, Tensor, Tensor]:
    """Targets, predictions and weights as arrays of one shape. Masked steps weigh 0."""
    weight = pairing.combined(1, sample_weight, masks.get_mask(y_pred), dtype=dtype)
    y_true, y_pred = jnp.broadcast_arrays(*pairing.paired(y_true, to_tensor(y_pred, dtype)))
    return y_true, y_pred, pairing.spread(weight, y_pred.shape)


def tally(shape: tuple[int, ...], cells: tuple[Tensor, ...], weight: Tensor) -> Tensor:
    """An array of `shape` in which each weight has been added to its cell."""
    rows = weight.shape[0]
    if rows <= _BLOCK:
        return jnp.zeros(shape, weight.dtype).at[cells].add(weight)
    # Added one by one, float32 stops at 2**24, which one batch of large images can pass.
    block = masks.leading(jnp.arange(rows) // _BLOCK, weight.ndim)
    blocks = jnp.zeros((-(-rows // _BLOCK), *shape), weight.dtype)
    return blocks.at[block, *cells].add(weight).sum(0)


def expect_probabilities(y_pred: Tensor) -> None:
    """Warn of scores that can be no probabilities."""
    if logits.get(y_pred) is None:
        checks.doubt(
            ~(jnp.abs(y_pred - 0.5) > 0.505),
            "takes probabilities but got scores outside 0 to 1; for logits, give it "
            "`from_logits=True` or a threshold of 0, or end the model in a sigmoid or a softmax.",
        )


def expect_logits(y_pred: Tensor) -> None:
    """Warn of scores that are known to be probabilities."""
    checks.doubt(
        logits.get(y_pred) is None,
        "has `from_logits=True` but got the result of a sigmoid or a softmax; remove one of them.",
    )


def expect_yes_or_no(y_true: Tensor) -> None:
    """Warn of labels other than 0 and 1."""
    checks.doubt(
        (y_true == 0) | (y_true == 1),
        "got labels that are not 0 or 1; use 0 for no and 1 for yes, with a column for each "
        "class, or a metric that suits these targets.",
    )


def is_one_class(y_true: Tensor, axis: int = -1) -> Tensor:
    """Whether each row of targets names one class, perhaps softly."""
    return jnp.abs(y_true.sum(axis) - 1) < 0.02


def expect_one_class(y_true: Tensor, fix: str, axis: int = -1) -> None:
    """Warn of targets that are not one-hot."""
    checks.doubt(
        is_one_class(y_true, axis),
        f"takes one class for each row but got targets with several labels or none; {fix}.",
    )
