"""The fully connected layer, and what layers with a kernel and a bias share."""

from __future__ import annotations

from typing import Any

from keras_lite import activations, constraints, initializers, regularizers
from keras_lite.core.arguments import positive_int
from keras_lite.core.types import Identifier, Shape, Tensor
from keras_lite.core.variable import Variable
from keras_lite.kernels.dense import finish
from keras_lite.layers.forms.layers import Quantizable, Shown
from keras_lite.layers.forms.uses import Product
from keras_lite.layers.input_spec import InputSpec
from keras_lite.layers.layer import Layer

_RESOLVERS: dict[str, Any] = {
    "activation": activations.get,
    "initializer": initializers.get,
    "regularizer": regularizers.get,
    "constraint": constraints.get,
}


class WeightedLayer(Layer):
    """A base for built-in layers with `<weight>_initializer` arguments and the like.

    Args:
        activation: Applied to the output: a name such as `"relu"`, or a function. `None` applies
            none.
        use_bias: Whether to learn a bias, which is added before any activation.
        kernel_initializer, bias_initializer, embeddings_initializer, alpha_initializer: Gives the
            weight its first values: a name such as `"he_normal"`, or an `Initializer`.
        kernel_regularizer, bias_regularizer, embeddings_regularizer, alpha_regularizer: A penalty
            on the weight that training adds to the loss: a name such as `"l2"`, or a `Regularizer`.
        kernel_constraint, bias_constraint, embeddings_constraint, alpha_constraint: Maps the weight
            back to its allowed values after each update: a name such as `"non_neg"`, or a
            `Constraint`.
    """

    activation: Any

    def __setattr__(self, name: str, value: Any) -> None:
        # `layer.activation = None` is how programs get at a trained model's logits.
        is_removed = name == "activation" and value is None
        super().__setattr__(name, activations.linear if is_removed else value)

    def _set_options(self, **options: Identifier) -> None:
        """Set each attribute to the object that its value names, by the last word of its name."""
        for name, value in options.items():
            setattr(self, name, _RESOLVERS[name.rpartition("_")[2]](value))

    def _weight(self, name: str, shape: Shape, role: str | None = None, **options: Any) -> Variable:
        """Create a weight from the `<role>_initializer`, regularizer and constraint attributes."""
        for kind in ("initializer", "regularizer", "constraint"):
            options.setdefault(kind, getattr(self, f"{role or name}_{kind}", None))
        return self.add_weight(shape=shape, name=name, **options)

    def _activated(self, product: Tensor, bias: Tensor | None) -> Tensor:
        """`activation(product + bias)`, with as much as can be in the product's own kernel."""
        is_relu = self.activation is activations.relu
        x = finish(product, bias, is_relu)
        return x if is_relu else self.activation(x)


class Dense(Quantizable, WeightedLayer):
    """A fully connected layer: `activation(inputs @ kernel + bias)`.

    Maps `(..., features)` to `(..., units)`, and passes a mask on. The kernel has the shape
    `(features, units)`, and is created at the first call.

    Args:
        units: The size of the output's last axis.

    >>> layer = layers.Dense(4, activation="relu")
    >>> layer(ops.ones((2, 7, 3))).shape
    (2, 7, 4)
    >>> layer.kernel.shape
    (3, 4)
    """

    _config_omit: tuple[str, ...] = ("lora_rank", "lora_alpha", "activity_regularizer")
    _modes: tuple[str, ...] = ("int8", "int4", "float8", "ternary", "gptq", "awq")
    kernel = Shown()

    def __init__(
        self,
        units: int,
        activation: Identifier = None,
        use_bias: bool = True,
        kernel_initializer: Identifier = "glorot_uniform",
        bias_initializer: Identifier = "zeros",
        kernel_regularizer: Identifier = None,
        bias_regularizer: Identifier = None,
        activity_regularizer: Identifier = None,
        kernel_constraint: Identifier = None,
        bias_constraint: Identifier = None,
        lora_rank: int | None = None,
        lora_alpha: float | None = None,
        quantization_config: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(activity_regularizer=activity_regularizer, **kwargs)
        self._ask_for_form(lora_rank, lora_alpha, quantization_config)
        self.units = positive_int("units", units)
        self.use_bias = use_bias
        self._set_options(
            activation=activation,
            kernel_initializer=kernel_initializer,
            bias_initializer=bias_initializer,
            kernel_regularizer=kernel_regularizer,
            bias_regularizer=bias_regularizer,
            kernel_constraint=kernel_constraint,
            bias_constraint=bias_constraint,
        )
        self.input_spec = InputSpec(min_ndim=2)
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        self._kernel = self._weight("kernel", (input_shape[-1], self.units))
        self.bias = self._weight("bias", (self.units,)) if self.use_bias else None
        self.input_spec = InputSpec(min_ndim=2, axes={-1: input_shape[-1]})
        self._take_form()

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        form = self._form()
        return self._activated(form.apply(Product(), inputs), form.bias())
