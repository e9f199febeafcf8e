"""Activation functions, also available by name."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from keras_lite import ops
from keras_lite.core import registry, serialization
from keras_lite.core.operation import op
from keras_lite.core.types import Identifier, Tensor
from keras_lite.ops import nn
from keras_lite.ops.nn.activations import (
    celu,
    elu,
    glu,
    hard_shrink,
    hard_sigmoid,
    hard_silu,
    hard_swish,
    hard_tanh,
    leaky_relu,
    log_sigmoid,
    log_softmax,
    relu6,
    selu,
    sigmoid,
    silu,
    soft_shrink,
    softmax,
    softplus,
    softsign,
    sparse_plus,
    sparse_sigmoid,
    sparsemax,
    squareplus,
    swish,
    tanh_shrink,
    threshold,
)

__all__ = [
    "celu", "deserialize", "elu", "exponential", "gelu", "get", "glu", "hard_shrink",
    "hard_sigmoid", "hard_silu", "hard_swish", "hard_tanh", "leaky_relu", "linear", "log_sigmoid",
    "log_softmax", "mish", "relu", "relu6", "selu", "serialize", "sigmoid", "silu", "soft_shrink",
    "softmax", "softplus", "softsign", "sparse_plus", "sparse_sigmoid", "sparsemax", "squareplus",
    "swish", "tanh", "tanh_shrink", "threshold",
]  # fmt: skip


def linear(x: Tensor) -> Tensor:
    """`x`, unchanged."""
    return x


@op
def relu(
    x: Tensor, negative_slope: float = 0.0, max_value: float | None = None, threshold: float = 0.0
) -> Tensor:
    """The rectified linear unit, which by default is `max(x, 0)`.

    In general it is `x` above `threshold`, capped at `max_value`, and else
    `negative_slope * (x - threshold)`.

    >>> print(keras.activations.relu(np.array([-1.0, 2.0])))
    [0. 2.]
    """
    if threshold == 0 and max_value is None:
        return nn.leaky_relu(x, negative_slope) if negative_slope else nn.relu(x)
    if threshold == 0 and max_value == 6:
        y = relu6(x)
    else:
        y = jnp.where(x > threshold, x, 0)
        y = y if max_value is None else jnp.clip(y, 0, max_value)
    return y - negative_slope * nn.relu(threshold - x) if negative_slope else y


def gelu(x: Tensor, approximate: bool = False) -> Tensor:
    """`x` times the normal distribution function of `x`, or with `approximate` its tanh form."""
    return nn.gelu(x, approximate)


@op
def mish(x: Tensor) -> Tensor:
    """`x * tanh(softplus(x))`."""
    return x * jnp.tanh(jax.nn.softplus(x))


def tanh(x: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return ops.tanh(x)


def exponential(x: Tensor) -> Tensor:
    """`exp(x)`."""
    return ops.exp(x)


def get(identifier: Identifier) -> Any:
    """The activation that `identifier`, a name, a config or a callable, stands for.

    `None` is `linear`.

    >>> keras.activations.get("relu") is keras.activations.relu
    True
    """
    if identifier is None:
        return linear
    identifier = getattr(identifier, "as_activation", identifier)  # such as `tf.nn.relu`
    if identifier is jax.nn.softmax or identifier is jax.nn.sigmoid:
        # Ours compute the same, and also hand their logits to the loss.
        return softmax if identifier is jax.nn.softmax else sigmoid
    return serialization.resolve_callable(identifier, "keras.activations")


def serialize(activation: Any) -> Any:
    """The name of a built-in `activation`, or the config of another."""
    if registry.home(activation) == "keras.activations":
        return activation.__name__
    return serialization.serialize_keras_object(activation)


def deserialize(config: Any, custom_objects: dict[str, Any] | None = None) -> Any:
    """The activation that `config` describes. `custom_objects` maps names to your own functions."""
    return serialization.resolve_with(config, "keras.activations", custom_objects)


registry.publish(__name__)
