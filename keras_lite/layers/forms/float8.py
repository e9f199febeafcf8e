"""Training in float8: the kernel stays in floats, and each product rounds what goes through it."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite import quantizers
from keras_lite.core.tensors import is_sparse
from keras_lite.core.types import Tensor
from keras_lite.layers.forms.form import Form, Part
from keras_lite.layers.forms.uses import Use

_FORWARD, _BACKWARD = "float8_e4m3fn", "float8_e5m2"
_ROUNDED = ("inputs", "kernel", "outputs_grad")


class Float8(Form):
    """Inputs, kernel and output gradients each have a scale, and a history that decides it.

    The "gradient" of either is its next value, which the optimizer assigns.
    """

    takes_adapter = False

    def parts(self) -> list[Part]:
        length = getattr(self.layer._held_policy, "amax_history_length", 1024)
        return [
            Part(f"{name}_{kind}", shape, "float32", is_statistic=True)
            for name in _ROUNDED
            for kind, shape in (("scale", ()), ("amax_history", (length,)))
        ]

    def encode(self, weight: np.ndarray) -> list[Tensor]:
        return [np.zeros(part.shape) if part.shape else np.ones(()) for part in self.parts()]

    def bias(self) -> Tensor | None:
        bias = super().bias()  # Keras rounds it so, and saved models have trained on that
        if bias is None or bias.dtype != "float32":
            return bias
        return bias.astype("bfloat16").astype("float32")

    def apply(self, use: Use, x: Tensor) -> Tensor:
        inputs, kernel, gradients = (
            [getattr(self.layer, f"{name}_{kind}").value for kind in ("scale", "amax_history")]
            for name in _ROUNDED
        )
        x = (x.todense() if is_sparse(x) else x).astype(self.layer.compute_dtype)
        y = use.plain(_rounded(x, *inputs), _rounded(self.stored.value, *kernel))
        return _rounding_gradient(y, *gradients)


def _round(x: Tensor, scale: Tensor, dtype: str) -> Tensor:
    # A step that does not reach the layer leaves it the "gradient" 0 as a scale.
    return quantizers.quantize_and_dequantize(x, jnp.where(scale > 0, scale, 1), dtype, x.dtype)


def _next(x: Tensor, state: Any, dtype: str) -> tuple[Tensor, Tensor]:
    """The scale and the history after a step that saw `x`."""
    scale, history = state
    new = quantizers.compute_float8_scale(history.max(), scale, float(jnp.finfo(dtype).max))
    return new, quantizers.compute_float8_amax_history(x, history)


@jax.custom_vjp
def _rounded(x: Tensor, scale: Tensor, history: Tensor) -> Tensor:
    return _round(x, scale, _FORWARD)


@jax.custom_vjp
def _rounding_gradient(y: Tensor, scale: Tensor, history: Tensor) -> Tensor:
    return y


def _backward(state: Any, gradient: Tensor) -> tuple[Tensor, ...]:
    return _round(gradient, state[0], _BACKWARD), *_next(gradient, state, _BACKWARD)


_rounded.defvjp(
    lambda x, *state: (_round(x, state[0], _FORWARD), _next(x, state, _FORWARD)),
    lambda following, gradient: (gradient, *following),
)
_rounding_gradient.defvjp(lambda y, *state: (y, state), _backward)
