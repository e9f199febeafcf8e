"""Building a layer, and finding the shapes of its outputs, before it has seen any values."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from keras_lite import tree
from keras_lite.core import masks, shapes, symbolic, traits
from keras_lite.core.context import eagerly
from keras_lite.core.logging import warn
from keras_lite.core.serialization import copy_through_config
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.traits import Trait
from keras_lite.core.types import Config, Shape
from keras_lite.layers.call import Call, signature_of_bound

if TYPE_CHECKING:
    from keras_lite.layers.layer import Layer


class BuildState:
    """Whether a layer's `build` is running. Other threads wait for it at `lock`."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.is_running = False
        #: True while a layer that has its weights is being built for another shape.
        self.is_repeat = False
        #: The name and the shape of each weight that `call` has created.
        self.made_in_call: set[str] = set()


def marking_built(build: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a `build` method, so that a direct call of it does all that an automatic one does."""

    @functools.wraps(build)
    def wrapped(self: Layer, *args: Any, **kwargs: Any) -> Any:
        with (state := self._build_state).lock:
            if state.is_running:
                return build(self, *args, **kwargs)
            given = dict(signature_of_bound(self.build).bind(*args, **kwargs).arguments)
            is_repeat = self.built and self._build_shapes is not None
            if is_repeat and repr(given) == repr(self._build_shapes):
                return None
            state.is_running, state.is_repeat = True, is_repeat
            try:
                with eagerly(), self._naming_scope():
                    result = build(self, *args, **kwargs)
                    self._build_shapes, self.built = given, True
            finally:
                state.is_running = state.is_repeat = False
            return result

    return wrapped


def note_weight_in_call(layer: Layer, name: str | None, shape: Shape) -> None:
    """Let `call` create a weight when it first needs it, but not again on each call."""
    made, key = layer._build_state.made_in_call, repr((name, shape))
    if key in made and layer._first_output_shapes is not None:
        raise ValueError(
            f"Layer '{layer.name}' creates a new weight on every call, so it cannot learn; move "
            "`add_weight` from `call` to `build`."
        )
    made.add(key)


def may_add_weights(layer: Layer) -> bool:
    """Whether a call of `layer` could yet create weights of its own."""
    has_none = traits.has(layer, Trait.CONVENTIONAL) and not layer._overrides_method("build")
    return not layer.built and not has_none


def build_by_tracing(layer: Layer, given: dict[str, Shape]) -> None:
    """Build the inner layers from shapes alone, by a symbolic call."""
    layer._build_shapes = given
    if not (layer._has_unbuilt_sublayers() and layer._can_be_called()):
        return
    try:
        spec_for_shapes(layer, given, layer.input_dtype)
    except TypeError as error:
        try:  # shapes do not tell whether the inputs are ids
            spec_for_shapes(layer, given, "int32")
        except TypeError:
            raise error from None


def spec_for_shapes(layer: Layer, given: dict[str, Shape], dtype: str) -> Any:
    """The symbolic outputs for inputs of these shapes, which are named `<argument>_shape`."""
    specs = {name.removesuffix("_shape"): _tensors_of(nest, dtype) for name, nest in given.items()}
    first = specs.pop(next(iter(specs)))
    return shapes.infer(layer.__call__, first, **specs)


def spec_by_rule(layer: Layer, call: Call) -> Any:
    """The symbolic outputs according to the layer's own `compute_output_shape`."""
    rule = layer.compute_output_shape
    found = rule(**arguments_for(rule, call.shapes(), layer))
    return with_symbolic_masks(layer, call, _tensors_of(found, layer.compute_dtype))


def _tensors_of(nest: Shape, dtype: str) -> Any:
    return tree.map_shape_structure(lambda s: s if s is None else KerasTensor(s, dtype), nest)


def with_symbolic_masks(layer: Layer, call: Call, outputs: Any) -> Any:
    """Symbolic `outputs` that no trace made, with the masks that a trace would have given them."""
    mask = call.supply_masks()
    if not layer.supports_masking or masks.masks_of(outputs) is not None:
        return outputs
    if layer._overrides_method("compute_mask") and not layer._runs_on_host:
        mask = shapes.infer(layer.compute_mask, call.first, mask)
    outputs = symbolic.substitute(outputs, symbolic.fresh)
    for tensor, new in zip(symbolic.tensors_in(outputs), tree.flatten(mask)):
        tensor._keras_mask = new
    return outputs


def stand_in(layer: Layer) -> Layer:
    """A layer to trace for shapes alone: this one, or a twin if tracing would build it."""
    if layer._overrides_method("compute_output_shape"):
        raise NotImplementedError(
            f"{type(layer).__name__}.compute_output_shape calls the base method, which has no "
            "rule; return the shape itself, or delete the override to have it derived."
        )
    needs_twin = not layer.built and traits.has(layer, Trait.DERIVED_CONFIG)
    return copy_through_config(layer) if needs_twin else layer


def arguments_for(method: Callable[..., Any], given: dict[str, Shape], layer: Layer) -> Config:
    """The shapes that `method` asks for: the first input's, or several by `<argument>_shape`."""
    parameters = signature_of_bound(method).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    arguments = {p.name: given[p.name] for p in named if p.name in given}
    if named:
        arguments.setdefault(named[0].name, next(iter(given.values()), None))
    for parameter in named:
        if parameter.name not in arguments and parameter.default is parameter.empty:
            problem = (
                f"{type(layer).__name__}.{method.__name__} has the parameter `{parameter.name}`, "
                "which gets no shape; name it after an argument of `call`, plus `_shape`."
            )
            if not parameter.name.endswith("_shape"):
                raise ValueError(problem)
            taken = signature_of_bound(layer.call).parameters
            is_open = any(p.kind is p.VAR_KEYWORD for p in taken.values())
            if not is_open and parameter.name.removesuffix("_shape") not in taken:
                warn(problem)
            arguments[parameter.name] = None
    return arguments
