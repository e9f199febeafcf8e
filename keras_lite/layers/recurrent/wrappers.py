"""Layers that are built around other layers."""

from __future__ import annotations

from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import lax

from keras_lite import ops, tree
from keras_lite.core import logits, masks, naming, quirks, serialization, traits
from keras_lite.core.configurable import named_parameters
from keras_lite.core.logging import warn, warn_once
from keras_lite.core.quirks import Quirk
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
            for layer in self._all_layers()[1:]:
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
    """A layer that reads a mask, and passes it on unless `supports_masking` is switched off."""

    @property
    def supports_masking(self) -> bool:
        """Whether sequences of outputs get a mask."""
        return self._supports_masking or Quirk.MASK_STOPS not in self._quirks

    @supports_masking.setter
    def supports_masking(self, value: bool) -> None:
        self._supports_masking = value
        self._quirks = self._quirks & ~Quirk.MASK_STOPS | (
            quirks.NONE if value else Quirk.MASK_STOPS
        )

    def _warn_if_lost(self, call: Call, outputs: list[Any]) -> None:
        if Quirk.STATES_HIDE_MASK in self._quirks:
            super()._warn_if_lost(call, outputs)
        is_lost = getattr(self, "return_sequences", True) and quirks.keeps(self, Quirk.MASK_STOPS)
        mask = masks.get_mask(call.first)
        if is_lost and mask is not None and mask is call.given.get("mask"):
            warn(
                f"Layer '{self.name}' returns sequences without their mask, as in files of Keras "
                "3.16, so later layers treat padding as data; set `supports_masking = True` on it."
            )


class Recurrent(AlongTime):
    """What a recurrent layer and a pair of them share."""

    _subject_to = (
        Quirk.MASK_STOPS | Quirk.MASK_NOT_REVERSED | Quirk.STATES_HIDE_MASK | Quirk.MASKED_LAST_STEP
    )
    return_sequences: bool

    def _mask_in(self, sequences: Tensor, given: Any) -> Any:
        """The mask to apply. A call with several tensors is not handed its input's."""
        if given is not None or (carried := masks.get_mask(sequences)) is None:
            return given
        return None if quirks.keeps(self, Quirk.STATES_HIDE_MASK) else carried

    def _mask_out(self, mask: Any, is_reversed: bool) -> Tensor | None:
        """Only a sequence of outputs keeps the mask, in the order of those outputs."""
        mask = tree.flatten(mask)[0] if self.return_sequences else None
        if mask is None or not is_reversed or quirks.keeps(self, Quirk.MASK_NOT_REVERSED):
            return mask
        return ops.flip(mask, 1)


class TimeDistributed(AlongTime, Wrapper):
    """Applies `layer`, with the same weights, to each step of `(batch, time, ...)`.

    A layer that works on the last axis alone, such as `Dense`, does that without this wrapper.

    >>> videos = ops.ones((2, 5, 8, 8, 3))
    >>> layers.TimeDistributed(layers.Conv2D(4, 3))(videos).shape
    (2, 5, 6, 6, 4)
    """

    _subject_to = Quirk.MASK_STOPS | Quirk.INNER_MASK_LOST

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

        # A mask of whole steps says nothing about what is inside one, so only a layer that the
        # user wrote, and that cannot hand it on as one of time, is given it.
        is_passed = mask is not None and (mask.ndim > 2 or _reads_mask_itself(self.layer))
        steps = inputs, mask if is_passed else None
        if all(_treats_rows_alone(layer, training) for layer in self.layer._all_layers()):
            outputs, inner, behind = self._apply(
                jax.tree.map(lambda x: lax.collapse(x, 0, 2), steps)
            )
            outputs, inner = jax.tree.map(
                lambda y: y.reshape(*inputs.shape[:2], *y.shape[1:]), (outputs, inner)
            )
        else:
            self._warn_of_statistics(mask, training)
            outputs, inner, behind = _transposed(control_flow.map(self._apply, _transposed(steps)))
        for output, own in zip(tree.flatten(logits.attach(outputs, behind)), inner):
            masks.set_mask(output, self._mask_out(mask, own))
        return outputs

    def _warn_of_statistics(self, mask: Tensor | None, training: bool | None) -> None:
        learning = (x for x in self._all_layers() if hasattr(x, "moving_mean") and x.trainable)
        if training and mask is not None and (layer := next(learning, None)):
            warn_once(
                self,
                f"Inside '{self.name}', the statistics of '{layer.name}' take in masked steps; "
                "apply it to the whole sequence, without TimeDistributed.",
            )

    def _apply(self, step: tuple[Tensor, Any]) -> Any:
        """The layer's outputs for one step, with their masks and their logits."""
        x, mask = step
        given = {"mask": mask} if mask is not None and _takes_mask(self.layer) else {}
        is_inner = mask is not None and mask.ndim > 1
        carried = mask if is_inner and Quirk.INNER_MASK_LOST not in self._quirks else None
        outputs = self.layer(masks.with_mask(x, carried), **given)
        flat = tree.flatten(outputs)
        return outputs, [masks.get_mask(y) for y in flat], logits.of_each(outputs)

    def _mask_out(self, outer: Tensor | None, inner: Tensor | None) -> Tensor | None:
        """The mask that the layer made, or else that of the steps which hold any data."""
        is_nested = inner is not None or (outer is not None and outer.ndim > 2)
        if not is_nested or quirks.keeps(self, Quirk.INNER_MASK_LOST) or not self.supports_masking:
            return None
        steps = None if outer is None else outer.any(tuple(range(2, outer.ndim)))
        return steps if inner is None else masks.blanked(inner, steps, False)


def _transposed(structure: Any) -> Any:
    return jax.tree.map(lambda x: jnp.swapaxes(x, 0, 1), structure)


def _takes_mask(layer: Layer) -> bool:
    return "mask" in named_parameters(type(layer).call)


def _reads_mask_itself(layer: Layer) -> bool:
    inner = layer._all_layers()[1:]
    is_own = not traits.method_has(layer, "call", Trait.CONVENTIONAL)
    return is_own and _takes_mask(layer) and not any(map(_takes_mask, inner))


def _treats_rows_alone(layer: Any, training: bool | None) -> bool:
    """Whether time may be folded into the batch, which is much faster than a loop."""
    if not traits.has(layer, Trait.CONVENTIONAL) or getattr(layer, "_calls_user_code", False):
        return False
    has_statistics = training and layer.trainable and hasattr(layer, "moving_mean")
    return not has_statistics and not getattr(layer, "stateful", False)
