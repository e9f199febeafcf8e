"""The cross-entropies, as plain functions of probabilities or, with `from_logits`, of logits."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite import ops
from keras_lite.core import checks, masks, shapes
from keras_lite.core.arguments import tensor_or_in_range
from keras_lite.core.logging import warn
from keras_lite.core.operation import op
from keras_lite.core.types import Axis, Tensor
from keras_lite.losses.pairing import class_numbers, floating, paired
from keras_lite.ops.nn.arguments import widened
from keras_lite.ops.nn.crossentropy import binary_logs, class_logs, exact_log

__all__ = [
    "binary_crossentropy",
    "binary_focal_crossentropy",
    "categorical_crossentropy",
    "categorical_focal_crossentropy",
    "categorical_generalized_cross_entropy",
    "sparse_categorical_crossentropy",
    "sparse_categorical_focal_crossentropy",
]


class _OneClassWarning(UserWarning, SyntaxWarning):
    """Also of Keras's category, by which programs filter it."""


def _smoothed(y_true: Tensor, smoothing: float, classes: int) -> Tensor:
    if not smoothing:
        return y_true
    if isinstance(smoothing, (bool, np.bool_)):  # as 1, it would erase the targets
        raise ValueError("`label_smoothing` is True; use a share from 0 to 1, such as 0.1.")
    tensor_or_in_range("label_smoothing", smoothing, 0, 1)
    return y_true * (1 - smoothing) + smoothing / classes


def _one_hot_pair(
    y_true: Tensor, y_pred: Tensor, smoothing: float, axis: int
) -> tuple[Tensor, Tensor]:
    if y_true.shape != y_pred.shape:
        raise ValueError(
            f"Targets of shape {y_true.shape} meet predictions of shape {y_pred.shape}; pass "
            "one-hot targets, or use `sparse_categorical_crossentropy` for class numbers."
        )
    if not -y_pred.ndim <= axis < y_pred.ndim:
        raise np.exceptions.AxisError(
            f"Predictions of shape {y_pred.shape} have no axis {axis}; give that of the classes."
        )
    if y_pred.shape[axis] == 1:
        text = "The categorical cross-entropy of one class is always 0; use the binary one."
        warn(text, _OneClassWarning)
    y_true, y_pred = paired(y_true, y_pred)
    return _smoothed(y_true, smoothing, y_pred.shape[axis]), y_pred


def _yes_or_no_pair(y_true: Tensor, y_pred: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    y_true, y_pred = paired(y_true, y_pred)
    checks.doubt(
        ~(jnp.abs(y_true - 0.5) > 0.501),
        "got targets outside 0 to 1; use 0 for no and 1 for yes, or a categorical loss.",
    )
    return _smoothed(y_true, smoothing, 2), y_pred


def _power(x: Tensor, exponent: float) -> Tensor:
    """`x ** exponent`, with a gradient of 0 where that of a root would be infinite."""
    is_zero = x < 1e-30
    return jnp.where(is_zero, exponent == 0, jnp.where(is_zero, 1, x) ** exponent)


def _times_alpha(terms: Tensor, alpha: Tensor) -> Tensor:
    """`terms`, whose last axis has the classes, weighted by a focal loss's `alpha`."""
    alpha = jnp.asarray(alpha, terms.dtype)
    if alpha.ndim == 1 and alpha.size > 1 and shapes.known(terms.shape)[-1] is None:
        alpha = jnp.take(alpha, jnp.arange(terms.shape[-1]))
    if any(n not in (1, m) for n, m in zip(alpha.shape[::-1], terms.shape[::-1])):
        raise ValueError(
            f"`alpha` has shape {alpha.shape}; give one number, or one for each of the "
            f"{terms.shape[-1]} classes."
        )
    return alpha * terms


def _without_class(labels: Tensor, ignore_class: int | None) -> tuple[Tensor, Tensor | None]:
    """`labels` with class 0 standing in for `ignore_class`, and the mask of the others."""
    if ignore_class is None:
        return labels, None
    is_kept = labels.astype(jnp.result_type(labels.dtype, jnp.int32)) != ignore_class
    return jnp.where(is_kept, labels, 0), is_kept


def _masked(values: Tensor, mask: Tensor | None) -> Tensor:
    return values if mask is None else masks.set_mask(jnp.where(mask, values, 0), mask)


def require_classes(labels: Tensor, classes: int, role: str = "label") -> None:
    """Require that `labels` are class numbers."""
    checks.require_indices(
        labels,
        classes,
        f"The {role} {{value}} is not among the {classes} classes; use whole numbers from 0 to "
        f"{classes - 1}.",
    )


def _one_hot(labels: Tensor, like: Tensor, axis: int) -> Tensor:
    require_classes(labels, like.shape[axis])
    return jax.nn.one_hot(labels.astype("int32"), like.shape[axis], dtype=like.dtype, axis=axis)


@op
def binary_crossentropy(
    y_true: Tensor,
    y_pred: Tensor,
    from_logits: bool = False,
    label_smoothing: float = 0.0,
    axis: Axis = -1,
) -> Tensor:
    """For yes-or-no targets: `-mean(y_true * log(y_pred) + (1 - y_true) * log(1 - y_pred))`.

    Args:
        y_true: Targets from 0 to 1.
        y_pred: The probability of a 1, for each target.
        from_logits: Whether `y_pred` holds raw scores, to which a sigmoid is applied.
        label_smoothing: The share of the way by which targets move towards 0.5.
        axis: The axis to average over.
    """
    y_true, y_pred = _yes_or_no_pair(y_true, y_pred, label_smoothing)
    return jnp.mean(ops.binary_crossentropy(y_true, y_pred, from_logits), axis)


@op
def binary_focal_crossentropy(
    y_true: Tensor,
    y_pred: Tensor,
    apply_class_balancing: bool = False,
    alpha: float = 0.25,
    gamma: float = 2.0,
    from_logits: bool = False,
    label_smoothing: float = 0.0,
    axis: Axis = -1,
) -> Tensor:
    """Binary cross-entropy times `(1 - p) ** gamma`, where `p` is given to the true answer.

    Args:
        y_true, y_pred, from_logits, label_smoothing, axis: As in `binary_crossentropy`.
        apply_class_balancing: Whether positives weigh `alpha`, and negatives `1 - alpha`.
        alpha: The weight of positives, with `apply_class_balancing`.
        gamma: The larger it is, the less easy samples count.
    """
    y_true, y_pred = _yes_or_no_pair(y_true, y_pred, label_smoothing)
    yes, no = binary_logs(y_pred, from_logits)
    focus = _power(y_true * jnp.exp(no) + (1 - y_true) * jnp.exp(yes), gamma)
    if apply_class_balancing:
        focus *= y_true * alpha + (1 - y_true) * (1 - alpha)
    return jnp.mean(-focus * (y_true * yes + (1 - y_true) * no), axis).astype(y_pred.dtype)


@op
def categorical_crossentropy(
    y_true: Tensor,
    y_pred: Tensor,
    from_logits: bool = False,
    label_smoothing: float = 0.0,
    axis: Axis = -1,
) -> Tensor:
    """The cross-entropy of one-hot targets: `-sum(y_true * log(y_pred))` over the classes.

    Args:
        y_true: One-hot targets, or any probabilities, of the shape of `y_pred`.
        y_pred: A probability for each class.
        from_logits: Whether `y_pred` holds raw scores, to which a softmax is applied.
        label_smoothing: The share of each target that is spread evenly over the classes.
        axis: The axis along which the classes lie. The result lacks it.
    """
    y_true, y_pred = _one_hot_pair(y_true, y_pred, label_smoothing, axis)
    return ops.categorical_crossentropy(y_true, y_pred, from_logits, axis)


@op
def categorical_focal_crossentropy(
    y_true: Tensor,
    y_pred: Tensor,
    alpha: float = 0.25,
    gamma: float = 2.0,
    from_logits: bool = False,
    label_smoothing: float = 0.0,
    axis: Axis = -1,
) -> Tensor:
    """`-sum(alpha * (1 - y_pred) ** gamma * y_true * log(y_pred))` over the classes.

    Args:
        y_true, y_pred, from_logits, label_smoothing, axis: As in `categorical_crossentropy`.
        alpha: A factor on the loss: one number, or one per class.
        gamma: The larger it is, the less easy samples count.
    """
    y_true, y_pred = _one_hot_pair(y_true, y_pred, label_smoothing, axis)
    logs = class_logs(y_pred, from_logits, axis)
    terms = jnp.moveaxis(_power(-jnp.expm1(logs), gamma) * (y_true * -logs), axis, -1)
    return jnp.sum(_times_alpha(terms, alpha), -1).astype(y_pred.dtype)


@op
def sparse_categorical_crossentropy(
    y_true: Tensor,
    y_pred: Tensor,
    from_logits: bool = False,
    ignore_class: int | None = None,
    axis: Axis = -1,
    label_smoothing: float = 0.0,
) -> Tensor:
    """The cross-entropy of class numbers: `-log(p)`, where `p` is the true class's probability.

    Args:
        y_true: Class numbers from 0, with the shape of `y_pred` less its axis of classes.
        y_pred, from_logits, axis, label_smoothing: As in `categorical_crossentropy`.
        ignore_class: A label whose samples get a loss of 0, and are masked.

    >>> y_pred = np.array([[0.5, 0.5], [0.9, 0.1]])
    >>> print(np.round(sparse_categorical_crossentropy(np.array([0, 1]), y_pred), 2))
    [0.69 2.3 ]
    """
    labels, is_kept = _without_class(class_numbers(y_true, y_pred, axis), ignore_class)
    y_pred = floating(y_pred)
    if label_smoothing:
        target = _one_hot(labels, y_pred, axis)
        values = categorical_crossentropy(target, y_pred, from_logits, label_smoothing, axis)
    else:
        values = ops.sparse_categorical_crossentropy(labels, y_pred, from_logits, axis)
    return _masked(values, is_kept)


@op
def sparse_categorical_focal_crossentropy(
    y_true: Tensor,
    y_pred: Tensor,
    alpha: float = 0.25,
    gamma: float = 2.0,
    from_logits: bool = False,
    ignore_class: int | None = None,
    axis: Axis = -1,
) -> Tensor:
    """`-alpha * (1 - p) ** gamma * log(p)`, where `p` is the true class's probability.

    Args:
        y_true, y_pred, from_logits, ignore_class, axis: As in `sparse_categorical_crossentropy`.
        alpha, gamma: As in `categorical_focal_crossentropy`.
    """
    labels, is_kept = _without_class(class_numbers(y_true, y_pred, axis), ignore_class)
    target = _one_hot(labels, floating(y_pred), axis)
    values = categorical_focal_crossentropy(target, y_pred, alpha, gamma, from_logits, axis=axis)
    return _masked(values, is_kept)


@op
def categorical_generalized_cross_entropy(y_true: Tensor, y_pred: Tensor, q: float) -> Tensor:
    """`(1 - p ** q) / q`, where `p` is the probability in `y_pred` of class number `y_true`."""
    y_pred = floating(y_pred)
    each = widened(y_pred) if (logs := exact_log(y_pred)) is None else jnp.exp(logs)
    p = jnp.sum(each * _one_hot(class_numbers(y_true, y_pred), y_pred, -1), -1)
    return ((1 - _power(p, q)) / q).astype(y_pred.dtype)
