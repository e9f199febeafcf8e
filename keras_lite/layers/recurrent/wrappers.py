"""Layers that are built around other layers."""

from __future__ import annotations

from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import lax

from keras_lite import tree
from keras_lite.core import masks, naming, serialization, traits
from keras_lite.core.configurable import named_parameters
from keras_lite.core.logging import warn
from keras_lite.core.registry import CustomObjectScope
from keras_lite.core.traits import Trait
from keras_lite.core.types import Config, Shape, Tensor
from keras_lite.layers.call import Call
from keras_lite.layers.core import Wrapper
from keras_lite.layers.input_spec import InputSpec
from keras_lite.layers.layer import Layer
from keras_lite.ops import control_flow


class Enclosing(Layer):
    """A layer whose `dtype` and `trainable` arguments reach the layers that it is given."""

    def _pass_on(self, kwargs: dict[str, Any]) -> None:
        if kwargs.get("dtype") is not None:
            for layer in self._flatten_layers()[1:]:
                layer.dtype_policy = self.dtype_policy
        if not self.trainable:
            self.trainable = False

    @classmethod
    def from_config(cls, config: Config, custom_objects: dict[str, Any] | None = None) -> Self:
        """Create the layer. The inner ones keep the dtypes and flags of their own configs."""
        with CustomObjectScope(custom_objects), naming.scope_of(config):
            given = {name: serialization.deserialize(value) for name, value in config.items()}
        if not any(isinstance(value, Layer) for value in tree.flatten(given)):
            return cls(**given)
        dtype, trainable = given.pop("dtype", None), given.pop("trainable", True)
        layer = cls(**given)
        layer.dtype_policy, layer._trainable = dtype, trainable
        return layer


class AlongTime(Enclosing):
    """A layer that reads a mask but, as in Keras 3.16, passes it on only if `supports_masking`."""

    _supports_masking: bool | None = False

    def _warn_if_lost(self, call: Call, outputs: list[Any]) -> None:
        super()._warn_if_lost(call, outputs)
        mask = masks.get_mask(call.first)
        is_implicit = mask is not None and mask is call.given.get("mask")
        if is_implicit and getattr(self, "return_sequences", True) and not self.supports_masking:
            warn(
                f"Layer '{self.name}' returns sequences without their mask, as in Keras 3.16, so "
                "later layers will treat padding as data; set `supports_masking = True` on it, or "
                "pass `mask=` to them."
            )


class TimeDistributed(AlongTime, Wrapper):
    """Applies `layer`, with the same weights, to each step of (batch, time, ...)."""

    def __init__(self, layer: Layer, **kwargs: Any) -> None:
        super().__init__(layer, **kwargs)
        self.input_spec = InputSpec(min_ndim=3)
        self._pass_on(kwargs)

    def build(self, input_shape: Shape) -> None:
        if not self.layer.built:
            self.layer.build_from_config({"input_shape": (input_shape[0], *input_shape[2:])})

    def call(self, inputs: Tensor, training: bool | None = None, mask: Any = None) -> Any:
        if mask is not None and mask.shape[:2] != inputs.shape[:2]:
            raise ValueError(
                f"The mask of '{self.name}' has the shape {mask.shape}; make it start with the "
                f"input's batch and time, {inputs.shape[:2]}."
            )

        def apply(step: tuple[Tensor, Any]) -> Any:
            x, own = step
            inner = {"mask": own} if own is not None and _takes_mask(self.layer) else {}
            return self.layer(masks.with_mask(x, None), **inner)

        # A mask of whole steps says nothing about what is inside one.
        steps = inputs, mask if mask is not None and mask.ndim > 2 else None
        if all(_treats_rows_alone(layer, training) for layer in self.layer._flatten_layers()):
            outputs = apply(jax.tree.map(lambda x: lax.collapse(x, 0, 2), steps))
            return jax.tree.map(lambda y: y.reshape(*inputs.shape[:2], *y.shape[1:]), outputs)
        outputs = control_flow.map(apply, jax.tree.map(lambda x: jnp.swapaxes(x, 0, 1), steps))
        return jax.tree.map(lambda y: jnp.swapaxes(y, 0, 1), outputs)


def _takes_mask(layer: Layer) -> bool:
    return "mask" in named_parameters(type(layer).call)


def _treats_rows_alone(layer: Any, training: bool | None) -> bool:
    """Whether time may be folded into the batch, which is much faster than a loop."""
    if not traits.has(layer, Trait.CONVENTIONAL) or getattr(layer, "_calls_user_code", False):
        return False
    has_statistics = training and layer.trainable and hasattr(layer, "moving_mean")
    return not has_statistics and not getattr(layer, "stateful", False)
