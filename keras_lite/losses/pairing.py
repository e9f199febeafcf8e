"""Lining up targets, predictions, weights and masks. Losses and metrics share it."""

from __future__ import annotations

import math
from typing import Any, TypeVar

import jax.numpy as jnp

from keras_lite import tree
from keras_lite.core import checks, dtypes, logits, masks
from keras_lite.core.context import context
from keras_lite.core.logging import warn
from keras_lite.core.tensors import to_dense, to_tensor
from keras_lite.core.types import Axis, DType, Tensor

F = TypeVar("F")


def converted(structure: Any, dtype: DType) -> Any:
    """An array or a nest of arrays, in `dtype`. Nested lists of numbers count as one array."""
    leaves = tree.flatten(structure)
    if not isinstance(structure, dict) and all(isinstance(x, (int, float)) for x in leaves):
        return to_tensor(structure, dtype)

    def convert(x: Any) -> Any:
        if x is None:
            return None
        array = to_dense(to_tensor(x, dtype))
        return masks.set_mask(array, masks.get_mask(x))

    return tree.pack_sequence_as(structure, map(convert, leaves))


def same_rank(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Where one has an extra last axis of size 1, drop it, or give it to the other.

    It is given where the other's last axis holds samples, or steps with a mask or with weights,
    which no mean may take.
    """
    if b.ndim == a.ndim + 1:
        return same_rank(b, a)[::-1]
    if a.ndim != b.ndim + 1 or a.shape[-1] != 1:
        return a, b
    covers = masks.get_mask(a), masks.get_mask(b), context.excused
    if b.ndim == 1 or any(cover is not None and cover.ndim == b.ndim for cover in covers):
        return a, _with_tags_of(b, b[..., None])
    return _with_tags_of(a, a[..., 0]), b


def _with_tags_of(source: Tensor, reshaped: Tensor) -> Tensor:
    return masks.set_mask(logits.pass_on(source, reshaped), masks.get_mask(source))


def paired(y_true: Tensor, y_pred: Tensor) -> tuple[Tensor, Tensor]:
    """Targets and predictions as floats that match element for element."""
    y_pred = floating(y_pred)
    return same_shape(to_tensor(y_true, y_pred.dtype), y_pred)


def same_shape(y_true: Tensor, y_pred: Tensor) -> tuple[Tensor, Tensor]:
    """`paired`, for arrays that keep their dtypes."""
    y_true, y_pred = same_rank(y_true, y_pred)
    if y_true.shape == y_pred.shape or not y_true.ndim or not y_pred.ndim:
        return y_true, y_pred
    shapes = f"Targets of shape {y_true.shape} meet predictions of shape {y_pred.shape}"
    fix = "give them one shape, or use a `sparse_` loss or metric for class numbers."
    short, long = sorted((y_true.shape, y_pred.shape), key=len)
    # Broadcasting would lay the samples of the shorter one along the last axis of the other.
    is_transposed = short == long[: len(short)] and any(n != 1 for n in short)
    if is_transposed or any(a != b and 1 not in (a, b) for a, b in zip(short[::-1], long[::-1])):
        raise ValueError(f"{shapes}; {fix}")
    warn(f"{shapes}, and are broadcast. If that is not meant, {fix}")
    return tuple(jnp.broadcast_arrays(y_true, y_pred))  # type: ignore[return-value]


def spans_steps(function: F) -> F:
    """Marks a loss or a metric whose values may mix steps or samples, so that it reads the mask."""
    vars(function)["_spans_steps"] = True
    return function


def unpadded(y_true: Tensor, y_pred: Tensor) -> tuple[Tensor, Tensor]:
    """`paired`, with zeros at the steps that `y_pred` masks."""
    mask = masks.get_mask(y_pred)
    y_true, y_pred = paired(y_true, y_pred)
    return masks.blanked(y_true, mask), masks.blanked(y_pred, mask)


def mask_for(values: Tensor, mask: Tensor | None, function: Any) -> Tensor | None:
    """Which of the `values` that `function` gave count, if the predictions had `mask`."""
    shape = jnp.shape(values)
    if mask is not None and mask.shape != (*shape, 1, 1)[: mask.ndim]:
        is_flat = shape[:1] == (mask.size,)
        checks.doubt(
            is_flat or hasattr(function, "_spans_steps"),
            "gives no value for each step, so masked steps count unless it skips them itself; "
            "make it reduce only a last axis of features.",
        )
        mask = mask.ravel() if is_flat else None
    return combined(mask, masks.get_mask(values))


def doubt_one_column(y_pred: Tensor, axis: Axis, fix: str) -> None:
    """Warn if a measure that compares the entries along `axis` has only one."""
    axes = range(y_pred.ndim) if axis is None else tree.flatten(axis)
    is_single = y_pred.ndim > 1 and 0 not in axes and math.prod(y_pred.shape[a] for a in axes) == 1
    checks.doubt(not is_single, f"has a single column to compare along axis {axis}; {fix}.")


def floating(x: Tensor) -> Tensor:
    """`x` as an array of floats."""
    x = to_tensor(x)
    return x if dtypes.is_float_dtype(x.dtype) else to_tensor(x, float)


def class_numbers(y_true: Tensor, y_pred: Tensor, axis: int = -1) -> Tensor:
    """Sparse labels in the shape of `y_pred` without its class axis."""
    wanted = tuple(n for i, n in enumerate(y_pred.shape) if i != axis % y_pred.ndim)
    if y_true.ndim == y_pred.ndim and 1 in (y_true.shape[axis], y_true.shape[-1]):
        y_true = y_true.squeeze(axis if y_true.shape[axis] == 1 else -1)
    if y_true.shape != wanted:
        raise ValueError(
            f"Predictions of shape {y_pred.shape} need class numbers of shape {wanted}, not "
            f"{y_true.shape}; for one-hot targets, use the loss or metric without `sparse`."
        )
    return y_true


def combined(*weights: Tensor | None, dtype: DType = None) -> Tensor | None:
    """The product of the weights and masks that exist, matched by their leading axes."""
    product = None
    for weight in weights:
        if weight is not None:
            weight = to_tensor(weight, dtype or float)
            product = weight if product is None else jnp.multiply(*_leading(product, weight))
    return product


def counted(*weights: Tensor | None) -> Tensor | None:
    """Where values count, for `checks.only_where`."""
    product = combined(*weights)
    if product is None:
        return None
    return (product[..., 0] if product.ndim > 1 and product.shape[-1] == 1 else product) != 0


def spread(weight: Tensor, shape: tuple[int, ...]) -> Tensor:
    """`weight` with one entry for each value in an array of `shape`, whose leading axes it has."""
    given = weight.shape
    while weight.ndim > len(shape) and weight.shape[-1] == 1:
        weight = weight[..., 0]
    weight = masks.leading(weight, len(shape))
    if weight.ndim != len(shape) or any(n not in (1, m) for n, m in zip(weight.shape, shape)):
        raise ValueError(
            f"Weights or a mask of shape {given} do not fit values of shape {shape}; give one "
            "weight per sample, or per value."
        )
    return jnp.broadcast_to(weight, shape)


def weighted(values: Tensor, weight: Tensor) -> Tensor:
    """`values * weight`, where a weight of zero also hides a NaN."""
    return jnp.where(weight == 0, 0, values * weight)


def ratio(top: Tensor, bottom: Tensor) -> Tensor:
    """`top / bottom`, or zero where `bottom` is."""
    return jnp.where(bottom == 0, 0, top / jnp.where(bottom == 0, 1, bottom))


def _leading(*arrays: Tensor) -> list[Tensor]:
    rank = max(x.ndim for x in arrays)
    return [masks.leading(x, rank) for x in arrays]
