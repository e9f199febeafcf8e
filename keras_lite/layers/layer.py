"""The base class of all layers."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import jax
import numpy as np

from keras_lite import dtype_policies, regularizers, tree
from keras_lite.core import (
    masks,
    naming,
    quirks,
    seeds,
    settings,
    shapes,
    symbolic,
    tracebacks,
    traits,
)
from keras_lite.core.arguments import no_more, unsupported
from keras_lite.core.configurable import named_parameters
from keras_lite.core.context import context, eagerly, is_eager
from keras_lite.core.frames import StatelessScope, paired
from keras_lite.core.logging import warn
from keras_lite.core.operation import Operation
from keras_lite.core.serialization import copy_through_config, quirks_of_new_layers
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Config, Identifier, Shape, Tensor
from keras_lite.core.variable import Variable, unwrap
from keras_lite.layers.call import Call, shapes_of, signature_of_bound
from keras_lite.layers.input_spec import check_inputs
from keras_lite.layers.shortcut import CompiledCache


def _marking_built(build: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a `build` method, so that a direct call of it does all that an automatic one does."""

    @functools.wraps(build)
    def wrapped(self: Layer, *args: Any, **kwargs: Any) -> Any:
        if self._building:
            return build(self, *args, **kwargs)
        given = dict(signature_of_bound(self.build).bind(*args, **kwargs).arguments)
        is_again = self.built and self._build_shapes is not None
        if is_again and repr(given) == repr(self._build_shapes):
            return None
        vars(self).update(_building=True, _building_again=is_again)
        try:
            with eagerly(), self._naming_scope():
                result = build(self, *args, **kwargs)
        finally:
            vars(self).update(_building=False, _building_again=False)
        vars(self).update(built=True, _build_shapes=given)
        return result

    return wrapped


@declares(Trait.ALL, family=True)
class Layer(Operation, CompiledCache):
    """A computation with weights. Write `call`, and `build` for weights that depend on the input.

    `dtype` is a dtype or a policy. With `autocast`, floating inputs arrive in `compute_dtype`.
    """

    input_spec: Any = None
    supports_jit = True
    _untracked = frozenset({"input_spec"})
    #: True for layers of strings and vocabularies: they take NumPy arrays and are never traced.
    _runs_on_host = False
    _building = False
    _build_shapes: dict[str, Shape] | None = None
    _first_output_shapes: Shape = None  # for the summary of a subclassed model
    _path: str | None = None
    _remat_scope: Any
    _supports_masking: bool | None = None
    #: See `core.quirks`. Only a layer that our first release pickled has no `_quirks` of its own.
    _quirks, _subject_to, _met_quirks = quirks.OF_KERAS_3_16, quirks.NONE, quirks.NONE

    def __init__(
        self,
        *,
        activity_regularizer: Identifier = None,
        trainable: bool = True,
        dtype: Identifier = None,
        autocast: bool = True,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        Operation.__init__(self, name)
        # Keras 2 gave the first layer of a Sequential its input shape in one of these ways.
        shape, width = kwargs.pop("input_shape", None), kwargs.pop("input_dim", None)
        shape = shape if width is None else (width,)
        batch_shape = None if shape is None else (kwargs.pop("batch_size", None), *shape)
        self._given_batch_shape = kwargs.pop("batch_input_shape", batch_shape)
        unsupported("quantization", quantization_config=kwargs.pop("quantization_config", None))
        no_more(type(self).__name__, kwargs)
        vars(self).update(_losses=[], _remat_scope=context.remat, _quirks=quirks_of_new_layers())
        self.activity_regularizer = regularizers.get(activity_regularizer)
        self.dtype_policy = dtype
        self.autocast = autocast
        self._trainable = bool(trainable)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if inspect.isfunction(build := vars(cls).get("build")):
            cls.build = _marking_built(build)  # type: ignore[method-assign]

    def _overrides_method(self, method: str) -> bool:
        return method in vars(self) or getattr(type(self), method) is not getattr(Layer, method)

    # Names and dtypes

    @property
    def path(self) -> str | None:
        """The names of the enclosing layers and of this one, once it is built."""
        return self._path

    def _naming_scope(self) -> AbstractContextManager[None]:
        """In a `with` block, new Variables get paths under this layer's."""
        if "_losses" not in vars(self):
            raise RuntimeError(
                f"{type(self).__name__} was never initialized; start its `__init__` with "
                "`super().__init__(**kwargs)`."
            )
        if self._path is None or not (
            self.built or self._building or self._direct_members(Variable)
        ):
            inside = self._path is not None and context.path == self._path
            vars(self)["_path"] = self._path if inside else naming.scoped(self.name)
        return context.using(path=self._path)

    @property
    def dtype_policy(self) -> dtype_policies.DTypePolicy:
        """The policy that gives `compute_dtype` and `variable_dtype`."""
        policy = self._dtype_policy
        if isinstance(policy, dtype_policies.DTypePolicyMap) and self._path:
            return policy[self._path]
        return policy

    @dtype_policy.setter
    def dtype_policy(self, value: Identifier) -> None:
        self._dtype_policy = dtype_policies.get(value)

    @property
    def compute_dtype(self) -> str:
        """The dtype of the computation."""
        return self.dtype_policy.compute_dtype

    @property
    def variable_dtype(self) -> str:
        """The dtype of the weights."""
        return self.dtype_policy.variable_dtype

    dtype = variable_dtype
    input_dtype = compute_dtype

    # Building

    def build(self, input_shape: Shape) -> None:
        """Create the weights. It runs before the first call, with `None` for unknown sizes."""
        if not self._building and not self.built:
            self._build_by_tracing({"input_shape": input_shape})
        self.built = True

    def _has_unbuilt_sublayers(self) -> bool:
        return not all(layer.built for layer in self._flatten_layers()[1:])

    def _build_by_tracing(self, given: dict[str, Shape]) -> None:
        """Build the inner layers from shapes alone, by a symbolic call."""
        vars(self)["_build_shapes"] = given
        if not self._has_unbuilt_sublayers():
            return
        try:
            self._spec_for_shapes(given, self.input_dtype)
        except TypeError as error:
            try:  # shapes do not tell whether the inputs are ids
                self._spec_for_shapes(given, "int32")
            except TypeError:
                raise error from None

    def _spec_for_shapes(self, given: dict[str, Shape], dtype: str) -> Any:
        specs = {
            name.removesuffix("_shape"): tree.map_shape_structure(
                lambda shape: shape if shape is None else KerasTensor(shape, dtype), nest
            )
            for name, nest in given.items()
        }
        first = specs.pop(next(iter(specs)))
        return shapes.infer(self.__call__, first, **specs)

    def _build_for(self, call: Call) -> None:
        if self._overrides_method("build"):
            with self._naming_scope():
                self.build(**_arguments_for(self.build, call.shapes(), self))
        elif found := call.shapes():
            vars(self)["_build_shapes"] = self._shapes_to_remember(found)
        self.built = True

    def _shapes_to_remember(self, found: dict[str, Shape]) -> dict[str, Shape]:
        return {"input_shape": next(iter(found.values()))}

    def get_build_config(self) -> Config | None:
        """What `build_from_config` needs to create the weights again."""
        if not self._build_shapes:
            return None
        if len(self._build_shapes) == 1:
            return {"input_shape": next(iter(self._build_shapes.values()))}
        return {"shapes_dict": self._build_shapes}

    def build_from_config(self, config: Config) -> None:
        """Create the weights from what `get_build_config` returned."""
        given = config.get("shapes_dict") or {"input_shape": config.get("input_shape")}
        given = {
            k: v if v is None else tree.map_shape_structure(tuple, v) for k, v in given.items()
        }
        if self._overrides_method("build"):
            self.build(**_arguments_for(self.build, given, self))
        elif len(given) >= _required_count(self.call) and any(given.values()):
            self._build_by_tracing(given)
            self.built = True

    # Calling

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            if symbolic.any_symbolic(args, kwargs):
                return self.symbolic_call(*args, **kwargs)
            if (
                self.built
                and is_eager()
                and (compiled := self._compiled_call_for(args, kwargs)) is not None
            ):
                if context.layer is None:
                    self._clear_losses()
                return compiled(context.training, context.autocast, args, kwargs)
            return self._run_call(args, kwargs)
        except Exception as error:
            tracebacks.name_layer(error, self, (args, kwargs))
            if context.layer is None:
                tracebacks.shorten(error)
            raise

    def _run_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with self._naming_scope():
            if context.layer is None:
                self._clear_losses()
            call = self._bind_and_build(*self._convert_arguments(args, kwargs))
            training = call.training
            training = context.training if training is None else training
            training = call.default_training() if training is None else training
            call.supply("training", training)
            mask = call.supply_masks()
            is_mixed = self.compute_dtype != self.variable_dtype
            autocast = self.compute_dtype if is_mixed or context.autocast else None
            with context.using(layer=self, training=training, autocast=autocast):
                with nullcontext() if self._runs_on_host else jax.named_scope(self.name):
                    outputs = unwrap(self._invoke_call(call))
                if self._first_output_shapes is None:
                    vars(self)["_first_output_shapes"] = shapes_of(outputs)
                outputs = self._mask_outputs(call, outputs, mask)
                if self.activity_regularizer is not None:
                    self._regularize_activity(outputs)
            if (distribution := settings.values.distribution) is not None:
                outputs = distribution._laid_out(outputs, self.path)
            if context.producers is not None:
                context.producers.setdefault(id(outputs), (outputs, self))
            return outputs

    def _convert_arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if args and isinstance(args[0], Layer) and traits.has(self, Trait.CONVENTIONAL):
            raise ValueError(
                f"Layer '{self.name}' got the layer '{args[0].name}' as its input; call that on a "
                "tensor, and pass the result."
            )
        if self._runs_on_host:
            return (np.asarray(args[0]), *args[1:]) if args and _is_data(args[0]) else args, kwargs
        if args and _is_data(args[0]):
            args = (np.asarray(args[0]), *args[1:])
        policy, dtype = self.dtype_policy, self.input_dtype
        return tree.map_structure(
            lambda x: policy.convert_input(x, self.autocast, dtype), (args, kwargs)
        )

    def _bind_and_build(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        call = Call(self, args, kwargs)
        if self.input_spec is not None:
            check_inputs(self.input_spec, call.first, self.name)
        if not self.built:
            self._build_for(call)
        return call

    def _invoke_call(self, call: Call) -> Any:
        if self._remat_scope is not None and context.decoding is None:
            return self._remat_scope._call(self, call)
        return self.call(*call.args, **call.kwargs)

    def _regularize_activity(self, outputs: Any) -> None:
        for x in tree.flatten(outputs):
            if x is not None:
                x = masks.blanked(x, masks.own_mask(x))
                self.add_loss(self.activity_regularizer(x) / (x.shape[0] if x.ndim else 1))

    def stateless_call(
        self,
        trainable_variables: Iterable[Tensor],
        non_trainable_variables: Iterable[Tensor],
        *args: Any,
        return_losses: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Call the layer with the given values for its variables, changing none of them.

        Returns the outputs, the updated non-trainable values and, on request, `losses`.
        """
        if not self.built:
            raise ValueError(f"Layer '{self.name}' has no variables yet; call or build it first.")
        others = self.non_trainable_variables
        values = paired(self.trainable_variables, trainable_variables, "trainable_variables")
        values += paired(others, non_trainable_variables, "non_trainable_variables")
        with StatelessScope(values) as scope:
            outputs = self(*args, **kwargs)
            losses = [self.losses] if return_losses else []
        seeds.pass_on_global_state(scope)
        return outputs, [scope.get_current_value(variable) for variable in others], *losses

    # Masks

    @property
    def supports_masking(self) -> bool:
        """Whether the outputs get a mask: the input's, or the one that `compute_mask` returns."""
        given = self._supports_masking
        return self._overrides_method("compute_mask") if given is None else given

    @supports_masking.setter
    def supports_masking(self, value: bool) -> None:
        self._supports_masking = value

    def compute_mask(self, inputs: Any, previous_mask: Any) -> Any:
        """The mask of the outputs, given the first input and its mask."""
        return previous_mask

    def _mask_outputs(self, call: Call, outputs: Any, mask: Any) -> Any:
        flat = tree.flatten(outputs)
        if mask is not None:
            self._warn_if_lost(call, flat)
        if not self.supports_masking or all(masks.get_mask(x) is not None for x in flat):
            return outputs
        inputs = {id(x) for x in tree.flatten(call.given)}
        for i, new in enumerate(tree.flatten(self.compute_mask(call.first, mask))[: len(flat)]):
            if new is not None and flat[i] is not None and masks.get_mask(flat[i]) is None:
                attach = masks.with_mask if id(flat[i]) in inputs else masks.set_mask
                flat[i] = attach(flat[i], new)
        return tree.pack_sequence_as(outputs, flat)

    def _warn_if_lost(self, call: Call, outputs: list[Any]) -> None:
        if "mask" in call.parameters:
            if call.given.get("mask") is None and traits.has(self, Trait.CONVENTIONAL):
                warn(
                    f"Layer '{self.name}' ignores its input's mask because, as in Keras, it is "
                    "called with several tensors; pass `mask=` to apply it."
                )
        elif not (self.supports_masking or self._direct_layers() or masks.masks_of(outputs)):
            warn(
                f"Layer '{self.name}' drops its input's mask, so later layers treat padding as "
                "data; if its output lines up with its input, set `supports_masking = True` on it."
            )

    # Symbolic calls

    def _output_spec(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with self._naming_scope():
            call = self._bind_and_build(args, kwargs)
            call.supply_masks()
            if not self._overrides_method("compute_output_spec"):
                return self.compute_output_spec(*args, **kwargs)
            outputs = self.compute_output_spec(*call.args, **call.kwargs)
            return self._with_symbolic_masks(call, outputs)

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        """The outputs for symbolic arguments: from `compute_output_shape`, or else by tracing."""
        with self._naming_scope():
            call = self._bind_and_build(args, kwargs)
            if not self._overrides_method("compute_output_shape"):
                return shapes.infer(lambda *a, **k: self._run_call(a, k), *args, **kwargs)
            if self._has_unbuilt_sublayers():
                shapes.infer(lambda *a, **k: self._run_call(a, k), *args, **kwargs)
            rule = self.compute_output_shape
            outputs = tree.map_shape_structure(
                lambda shape: shape if shape is None else KerasTensor(shape, self.compute_dtype),
                rule(**_arguments_for(rule, call.shapes(), self)),
            )
            return self._with_symbolic_masks(call, outputs)

    def _with_symbolic_masks(self, call: Call, outputs: Any) -> Any:
        mask = call.supply_masks()
        if not self.supports_masking or masks.masks_of(outputs) is not None:
            return outputs
        if self._overrides_method("compute_mask") and not self._runs_on_host:
            mask = shapes.infer(self.compute_mask, call.first, mask)
        outputs = symbolic.substitute(outputs, symbolic.fresh)
        for tensor, new in zip(symbolic.tensors_in(outputs), tree.flatten(mask)):
            tensor._keras_mask = new
        return outputs

    def compute_output_shape(self, *args: Shape, **kwargs: Shape) -> Shape:
        """The output shapes for these input shapes. Override it only if `call` can't be traced."""
        names = [f"{name}_shape" for name in named_parameters(type(self).call)] or ["input_shape"]
        given = {**dict(zip(names, args)), **kwargs}
        with context.using(defer_initializers=True):
            outputs = self._stand_in()._spec_for_shapes(given, self.input_dtype)
        return tree.map_structure(lambda x: x if x is None else x.shape, outputs)

    def _stand_in(self) -> Layer:
        """A layer to trace for shapes alone: this one, or a twin if tracing would build it."""
        if self._overrides_method("compute_output_shape"):
            raise NotImplementedError(
                f"{type(self).__name__}.compute_output_shape calls the base method, which has no "
                "rule; return the shape itself, or delete the override to have it derived."
            )
        return (
            self
            if self.built or not traits.has(self, Trait.DERIVED_CONFIG)
            else copy_through_config(self)
        )

    def _config_parameters(self, constructor: Any) -> list[str]:
        return [] if constructor is Layer.__init__ else named_parameters(constructor)

    def _base_config(self) -> Config:
        config = {"name": self.name, "trainable": self.trainable, "dtype": self._dtype_policy}
        if self.activity_regularizer is not None:
            config["activity_regularizer"] = self.activity_regularizer
        return config

    def __repr__(self) -> str:
        return f"<{type(self).__name__} name={self.name}, built={self.built}>"


def _is_data(value: Any) -> bool:
    """Whether `value` is a list of plain numbers or strings, as opposed to a list of tensors."""
    while isinstance(value, list) and value:
        if isinstance(value := value[0], (int, float, str, bytes)):
            return not isinstance(value, bool)
    return False


def _required_count(method: Callable[..., Any]) -> int:
    parameters = signature_of_bound(method).parameters.values()
    return sum(p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters)


def _arguments_for(method: Callable[..., Any], given: dict[str, Shape], layer: Layer) -> Config:
    """The shapes that `method` asks for: the first input's, or several by `<argument>_shape`."""
    parameters = signature_of_bound(method).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    arguments = {p.name: given[p.name] for p in named if p.name in given}
    if named:
        arguments.setdefault(named[0].name, next(iter(given.values()), None))
    for parameter in named:
        if parameter.name not in arguments and parameter.default is parameter.empty:
            if not parameter.name.endswith("_shape"):
                raise ValueError(
                    f"{type(layer).__name__}.{method.__name__} has the parameter "
                    f"`{parameter.name}`; name it after an argument of `call`, plus `_shape`."
                )
            arguments[parameter.name] = None
    return arguments
