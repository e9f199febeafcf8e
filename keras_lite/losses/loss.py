"""The base of losses: weights, masks and reductions."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from keras_lite import dtype_policies
from keras_lite.core import checks, masks, naming, settings, symbolic
from keras_lite.core.arguments import one_of
from keras_lite.core.configurable import Configurable
from keras_lite.core.context import context
from keras_lite.core.operation import Operation
from keras_lite.core.serialization import serialize_keras_object
from keras_lite.core.tensors import to_tensor
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Config, DType, Tensor
from keras_lite.losses import pairing
from keras_lite.losses.activation_check import formula_of, warn_of_mismatch

_REDUCTIONS = ("sum_over_batch_size", "sum", "mean", "mean_with_sample_weight", "none", None)


@declares(Trait.ALL, family=True)
class Loss(Configurable):
    """The base of losses, which measure how far predictions are from their targets.

    Pass one to `compile`, or call it as `loss(y_true, y_pred, sample_weight=None)`, with the
    targets first. It computes a value per sample (or per step of a sequence), multiplies each by
    its weight, leaves out those that the mask of `y_pred` hides, and reduces the rest to one
    number. A subclass writes `call`, which returns the values.

    Args:
        name: The loss's name, in configs and messages.
        reduction: How the weighted values become one. "sum_over_batch_size" and "mean" divide their
            sum by the number of values that are not masked, and "mean_with_sample_weight" by the
            sum of the weights. "sum" does not divide, and "none" or `None` returns them all.
        dtype: The dtype to compute in, by default `config.floatx()`.

    >>> class WorstError(keras.Loss):
    ...     def call(self, y_true, y_pred):
    ...         return ops.max(ops.abs(y_true - y_pred), axis=-1)
    >>> float(WorstError()(np.zeros((2, 2)), np.array([[1.0, 2.0], [6.0, 3.0]])))
    4.0
    """

    _config_omit = ("dtype",)
    _takes_class_numbers = False
    _given_dtype: Any = None

    def __init__(
        self,
        name: str | None = None,
        reduction: str | None = "sum_over_batch_size",
        dtype: DType = None,
    ) -> None:
        self.name = name or naming.auto_name(type(self).__name__)
        self.reduction = one_of("reduction", reduction, _REDUCTIONS)
        self._policy = dtype_policies.get(dtype or settings.floatx())
        if dtype is not None:
            is_policy = isinstance(dtype, (dtype_policies.DTypePolicy, dict))
            self._given_dtype = self._policy if is_policy else self._policy.name

    @property
    def dtype(self) -> str:
        """The dtype in which the loss is computed."""
        return self._policy.compute_dtype

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Tensor | None = None) -> Tensor:
        if symbolic.any_symbolic((y_true, y_pred, sample_weight), {}):
            return LossCall(self)(y_true, y_pred, sample_weight)
        warn_of_mismatch(self, y_pred)
        mask = masks.get_mask(y_pred)
        y_true = pairing.converted(y_true, None if self._takes_class_numbers else self.dtype)
        y_pred = pairing.converted(y_pred, self.dtype)
        with checks.only_where(pairing.counted(mask, sample_weight), self):
            values = self.call(y_true, y_pred)
            mask = pairing.mask_for(values, mask, getattr(self, "fn", None))
        if jnp.ndim(values) == 0 and sample_weight is not None:
            self._doubt_weights(to_tensor(sample_weight))
        return self._reduce(to_tensor(values, self.dtype), sample_weight, mask)

    def call(self, y_true: Any, y_pred: Any) -> Tensor:
        """The unweighted loss of each sample, given targets `y_true` and predictions `y_pred`."""
        raise NotImplementedError(f"{type(self).__name__} has no `call` method; write one.")

    def _doubt_weights(self, weight: Tensor) -> None:
        with checks.only_where(None, self):
            checks.doubt(
                weight == weight.max(initial=0),
                "gives one value for the whole batch, so sample and class weights only scale it; "
                "make it give a value for each sample (for a built-in loss, set `axis`).",
            )

    def _reduce(self, values: Tensor, sample_weight: Tensor | None, mask: Tensor | None) -> Tensor:
        weight = pairing.combined(sample_weight, mask, dtype=self.dtype)
        if weight is not None:
            if values.ndim == 0:  # already reduced, so each sample gets its share
                values = jnp.broadcast_to(values, weight.shape)
            values = pairing.weighted(values, pairing.spread(weight, values.shape))
        if self.reduction in ("none", None) or values.ndim == 0:
            return values
        if self.reduction == "sum":
            return jnp.sum(values)
        if self.reduction == "mean_with_sample_weight" and weight is not None:
            return pairing.ratio(jnp.sum(values), jnp.sum(weight))
        if mask is not None:
            return pairing.ratio(jnp.mean(values), jnp.mean(mask).astype(self.dtype))
        return jnp.sum(values) if values.size == 0 else jnp.mean(values)

    def _base_config(self) -> Config:
        config = {"name": self.name, "reduction": self.reduction}
        if self._given_dtype is None and self._policy.name == settings.floatx():
            return config
        return {**config, "dtype": self._given_dtype or self._policy.name}


class LossCall(Operation):
    """A use of `loss` as a step of a functional graph."""

    def __init__(self, loss: Loss, name: str | None = None) -> None:
        super().__init__(name)
        self.loss = loss

    def call(self, y_true: Any, y_pred: Any, sample_weight: Tensor | None = None) -> Tensor:
        return self.loss(y_true, y_pred, sample_weight)


def takes_class_numbers(function: Any) -> bool:
    """Whether `function` is a built-in that takes labels, which a cast to float may round."""
    return formula_of(function).startswith("sparse_")


def call_paired(function: Callable[..., Any], y_true: Any, y_pred: Any, **options: Any) -> Tensor:
    """Call a loss or a metric function; one of the user's gets arguments of the same rank."""
    are_arrays = isinstance(y_true, jax.Array) and isinstance(y_pred, jax.Array)
    if are_arrays and not takes_class_numbers(function):
        y_true, y_pred = pairing.same_rank(y_true, y_pred)
    counted = context.excused
    is_ours = are_arrays and inspect.isfunction(function) and formula_of(function)
    fits = is_ours and counted is not None and counted.shape == y_true.shape[: counted.ndim]
    if fits and not hasattr(function, "_spans_steps"):
        # Targets that do not count may hold anything, and a NaN would still reach the gradient.
        y_true = masks.blanked(y_true, counted)
    return function(y_true, y_pred, **options)


class LossFunctionWrapper(Loss):
    """A function `fn(y_true, y_pred, **kwargs)` as a loss. The built-in losses are such wrappers.

    Args:
        from_logits: Whether `y_pred` holds raw scores, from a last layer without a sigmoid or a
            softmax, in place of probabilities.
        label_smoothing: The share of each target, from 0 to 1, that is spread evenly over the
            classes, to discourage overconfidence.
        ignore_class: A label, such as -1 for padding, whose samples do not count.
        axis: The axis of `y_pred` along which the classes lie.
        gamma: The exponent of the focal factor. The larger it is, the less easy samples count.
    """

    def __init__(
        self,
        fn: Callable[..., Any],
        reduction: str | None = "sum_over_batch_size",
        name: str | None = None,
        dtype: DType = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name, reduction, dtype)
        self.fn, self._options = fn, tuple(kwargs)
        self._takes_class_numbers = takes_class_numbers(fn)
        vars(self).update(kwargs)

    def call(self, y_true: Any, y_pred: Any) -> Tensor:
        return call_paired(self.fn, y_true, y_pred, **{k: getattr(self, k) for k in self._options})

    def _base_config(self) -> Config:
        options = {key: serialize_keras_object(getattr(self, key)) for key in self._options}
        return {**super()._base_config(), **options}
