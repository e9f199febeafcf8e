"""A dense layer whose weights act as -1, 0 or 1."""

from __future__ import annotations

from typing import Any

from keras_lite.core.arguments import in_range
from keras_lite.core.types import Identifier
from keras_lite.layers.core.dense import Dense
from keras_lite.layers.forms.integer import Ternarized


class TernaryDense(Dense):
    """A `Dense` whose weights act as -1, 0 or 1. Gradients pass straight through the rounding.

    Args:
        threshold: Weights of a larger magnitude count as their sign, and the rest as 0. `None` is
            half of the weights' mean magnitude, and scales the product by that mean.
    """

    _config_omit = ()
    _float_form, _modes = Ternarized, ("ternary",)

    def __init__(
        self,
        units: int,
        threshold: float | None = None,
        activation: Identifier = None,
        use_bias: bool = True,
        kernel_initializer: Identifier = "glorot_uniform",
        bias_initializer: Identifier = "zeros",
        kernel_regularizer: Identifier = None,
        bias_regularizer: Identifier = None,
        activity_regularizer: Identifier = None,
        kernel_constraint: Identifier = None,
        bias_constraint: Identifier = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            *(units, activation, use_bias, kernel_initializer, bias_initializer),
            *(kernel_regularizer, bias_regularizer, activity_regularizer),
            *(kernel_constraint, bias_constraint),
            **kwargs,
        )
        self.threshold = None if threshold is None else in_range("threshold", threshold, 0)
