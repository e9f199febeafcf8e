"""The bases of layers whose main weight can change its form."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from keras_lite import dtype_policies
from keras_lite.core import serialization
from keras_lite.core.arguments import positive_int
from keras_lite.core.logging import warn
from keras_lite.core.types import Config, Identifier, Tensor
from keras_lite.core.variable import Variable
from keras_lite.layers.forms import calibrated, float8, integer
from keras_lite.layers.forms.form import Adapted, Form, Slot, Supplied
from keras_lite.layers.forms.undo import undone_on_error
from keras_lite.layers.layer import Layer
from keras_lite.quantizers.configs import QuantizationConfig, config_for

_FORMS: dict[str, type[Form]] = {
    "int8": integer.Int8,
    "int4": integer.Int4,
    "ternary": integer.Ternary,
    "float8": float8.Float8,
    "gptq": calibrated.Gptq,
    "awq": calibrated.Awq,
}
#: Gives the values of a form's parts for a float32 weight.
Encoder = Callable[[Any, np.ndarray], list[Tensor]]


class Shown:
    """An attribute such as `kernel`, which shows the weight that `_kernel` and others hold."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, layer: Adaptable | None, owner: Any = None) -> Any:
        if layer is None:
            return self
        if not hasattr(layer, f"_{self._name}"):
            raise AttributeError(f"Layer '{layer.name}' has no `{self._name}` yet; build it first.")
        return layer._forms()[0].shown()

    def __set__(self, layer: Adaptable, value: Any) -> None:
        setattr(layer, f"_{self._name}", value)


class Adaptable(Layer):
    """A layer that takes a LoRA adapter. Its `build` ends in `_take_form`.

    Args:
        lora_rank: If given, the main weight is frozen and a change of this low rank is trained on
            top of it; see `enable_lora`.
        lora_alpha: That change is scaled by `lora_alpha / lora_rank`. `None` is the rank.
    """

    lora_rank: int | None = None
    lora_alpha: float | None = None
    #: The name of the weight that the adapter changes.
    _main = "kernel"
    _float_form: type[Form] = Form

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Our first release pickled the weight under its public name.
        vars(self).update((f"_{k}" if k == self._main else k, v) for k, v in state.items())

    def _ask_for_adapter(self, rank: int | None, alpha: float | None) -> None:
        if alpha is not None and not (isinstance(alpha, Real) and np.isfinite(float(alpha))):
            raise ValueError(f"`lora_alpha` is {alpha!r}; use a number, or `None` for the rank.")
        self.lora_rank = positive_int("lora_rank", rank) if rank else None
        self.lora_alpha = self.lora_rank if alpha is None else alpha

    def _base_config(self) -> Config:
        adapter = {"lora_rank": self.lora_rank, "lora_alpha": self.lora_alpha}
        return {**super()._base_config(), **(adapter if self.lora_rank else {})}

    def _slots(self) -> list[Slot]:
        """The weights that have a form, the main one first."""
        return [Slot(self._main, getattr(self, f"_{self._main}").shape)]

    def _base_forms(self) -> list[Form]:
        return [self._float_form(self, slot) for slot in self._slots()]

    def _forms(self) -> list[Any]:
        main, *others = self._base_forms()
        return [Adapted(main) if self.lora_enabled else main, *others]

    def _form(self) -> Form:
        """The form to compute with: the main weight's, unless a subclass supplies that."""
        if isinstance(getattr(type(self), self._main), Shown):
            return self._forms()[0]
        return Supplied(self, Slot(self._main, getattr(self, self._main).shape))

    def _take_form(self) -> None:
        """Give the new float weights the form that the constructor's arguments ask for."""
        if self.lora_rank:
            self._adapt(self.lora_rank, self.lora_alpha)

    def enable_lora(
        self,
        rank: int,
        lora_alpha: float | None = None,
        a_initializer: Identifier = "he_uniform",
        b_initializer: Identifier = "zeros",
    ) -> None:
        """Freeze the main weight, and train `lora_alpha / rank * a @ b` on top of it.

        Args:
            rank: The size of the axis that `a` and `b` share.
            lora_alpha: Scales the change. `None` is `rank`.
            a_initializer: For `a`, which has the weight's shape with `rank` as its last size.
            b_initializer: For `b`. With zeros, the outputs are unchanged at first.
        """
        if not self.built:
            raise ValueError(f"Layer '{self.name}' has no weights to adapt yet; build it first.")
        if self.lora_enabled:
            raise ValueError(f"Layer '{self.name}' already has LoRA; enable it only once.")
        with undone_on_error([self]):
            self._adapt(positive_int("rank", rank), lora_alpha, a_initializer, b_initializer)

    def _adapt(
        self, rank: int, alpha: float | None, a: Identifier = "he_uniform", b: Identifier = "zeros"
    ) -> None:
        form, name = self._forms()[0], self._main
        if getattr(self, f"{name}_constraint") is not None:
            raise ValueError(
                f"LoRA would escape the `{name}_constraint` of layer '{self.name}'; remove that."
            )
        self._require_room_for_adapter(form)
        self._ask_for_adapter(rank, alpha)
        *leading, last = form.slot.shape
        for factor, shape, initializer in (("a", (*leading, rank), a), ("b", (rank, last), b)):
            full = f"lora_{name}_{factor}"
            regularizer = getattr(self, f"{name}_regularizer")
            weight = self.add_weight(
                shape, initializer, "float32", regularizer=regularizer, name=full
            )
            setattr(self, full, weight)
        form.stored.trainable, self.lora_enabled = False, True

    def _require_room_for_adapter(self, form: Form) -> None:
        if not form.takes_adapter:
            raise NotImplementedError(
                f"Layer '{self.name}' cannot have both LoRA and "
                f"{self.quantization_mode or 'ternary'} weights; use LoRA with int8 or int4."
            )

    @Layer.trainable.setter  # type: ignore[attr-defined, misc]
    def trainable(self, value: bool) -> None:
        Layer.trainable.fset(self, value)  # type: ignore[attr-defined]
        if self.lora_enabled:
            self._forms()[0].stored.trainable = False

    # Files

    def _filed(self) -> dict[Variable, Tensor]:
        if not self._has_forms():
            return super()._filed()
        pairs = (zip(form.variables(), form.filed()) for form in self._forms())
        values = {variable: value for some in pairs for variable, value in some}
        return {variable: values.get(variable, variable) for variable in self._filed_variables()}

    def _filed_variables(self) -> list[Variable]:
        if not self._has_forms():
            return super()._filed_variables()
        main, *others = [variable for form in self._forms() for variable in form.variables()]
        bias = [] if (own := getattr(self, "bias", None)) is None else [own]
        ordered = [*bias, main] if self.quantization_mode in ("gptq", "awq") else [main, *bias]
        factors = set(self._adapter()[:2])
        every = dict.fromkeys([*ordered, *others, *self._own_variables()])
        return [variable for variable in every if variable not in factors]

    def _has_forms(self) -> bool:
        """Whether anything is held otherwise than as plain floats."""
        return self.lora_enabled

    def _adapter(self) -> list[Any]:
        """What our files hold beside the merged weight; see `Adapted.kept_apart`."""
        return self._forms()[0].kept_apart() if self.lora_enabled else []

    def _after_loading(self, adapter: Sequence[np.ndarray] = ()) -> None:
        if self.lora_enabled:
            self._forms()[0].resume(adapter)


class Quantizable(Adaptable):
    """A layer whose weights can be quantized.

    Args:
        quantization_config: A `QuantizationConfig` with the details of a quantized `dtype`. To
            quantize a trained layer, call `quantize` instead.
    """

    quantization_config: Any = None
    #: The modes of a class. A subclass that does not repeat them may compute anything.
    _modes: tuple[str, ...] = ()
    #: Once the weights are quantized: the policy that they follow, and what they were.
    _held_policy: Any = None
    _held_slots: tuple[Slot, ...] = ()

    @property
    def inputs_quantizer(self) -> Any:
        """What rounds the inputs of this layer's integer codes, or `None` if nothing does."""
        return self._form_of(integer.Coded).input_quantizer()

    @property
    def quantized_kernel(self) -> Variable:
        """The packed codes that GPTQ or AWQ chose."""
        return self._form_of(calibrated.Gptq).stored

    def _form_of(self, kind: type[Form]) -> Any:
        if self._held_policy is None or not isinstance(form := self._base_forms()[0], kind):
            raise AttributeError(f"Layer '{self.name}' is not quantized in a mode that has this.")
        return form

    def _ask_for_form(self, rank: int | None, alpha: float | None, config: Any) -> None:
        self._ask_for_adapter(rank, alpha)
        config = serialization.deserialize(config)
        self.quantization_config = None if config is None else config_for(None, config)

    def _base_forms(self) -> list[Form]:
        if self._held_policy is None:
            return super()._base_forms()
        return [_FORMS[self._held_policy.quantization_mode](self, s) for s in self._held_slots]

    def _has_forms(self) -> bool:
        return self.lora_enabled or self._held_policy is not None

    def _take_form(self) -> None:
        config, mode = self.quantization_config, self.quantization_mode
        if config is not None and mode is None:
            warn(
                f"Layer '{self.name}' stays in floats despite its `quantization_config`, as in "
                "Keras; give it a quantized `dtype` too, or call `quantize`."
            )
        elif mode is not None:
            if config is not None:
                config_for(mode, config)
            self._convert()
        super()._take_form()

    def _set_policy(self, policy: Any) -> None:
        own = policy._for_path(self.path)
        held, mode = self._held_policy, own.quantization_mode
        if held is None and mode is not None and self.built:
            if mode in ("gptq", "awq"):
                raise ValueError(
                    f"'{mode}' needs samples, not just a policy; call `Model.quantize`."
                )
            with undone_on_error([self]):
                self._store_policy(policy)
                return self._convert()
        if held is not None and mode is None:
            policy = held._with_source(own.name)
        elif held is not None and own._mode_text != held._mode_text:
            raise self._already_quantized()
        self._store_policy(policy)

    def quantize(
        self,
        mode: str | None = None,
        type_check: bool = True,
        config: QuantizationConfig | None = None,
    ) -> None:
        config = config_for(mode, config)
        if config.mode in ("gptq", "awq") and config.mode in self._modes:
            raise ValueError(f"'{config.mode}' runs the whole model; call `Model.quantize`.")
        self._quantize(config, type_check)

    def _supports(self, mode: str, type_check: bool) -> bool:
        return mode in self._modes and (not type_check or "_modes" in vars(type(self)))

    def _quantize(
        self, config: QuantizationConfig, type_check: bool, encode: Encoder | None = None
    ) -> None:
        """Quantize now. Calibration brings its own way to `encode`."""
        if not self.built:
            raise ValueError(f"Layer '{self.name}' has no weights to quantize yet; build it first.")
        if self._held_policy is not None:
            raise self._already_quantized()
        if config.mode in self._modes and not self._supports(config.mode, type_check):
            raise NotImplementedError(
                f"{type(self).__name__} is a subclass, which may use its weights in any way; "
                "pass `type_check=False` to quantize it all the same."
            )
        with undone_on_error([self]):
            self.quantization_config = config
            self._store_policy(self._policy_for(config))
            self._convert(encode)

    def _already_quantized(self) -> ValueError:
        return ValueError(
            f"Layer '{self.name}' is already quantized, as '{self._held_policy.name}'; load the "
            "float weights into a new layer to try another mode."
        )

    def _policy_for(self, config: QuantizationConfig) -> Any:
        return dtype_policies.get(f"{config._policy_mode()}_from_{self._own_policy.name}")

    def _convert(self, encode: Encoder | None = None) -> None:
        """Replace the float weights by the parts of the form that the policy names."""
        if (mode := self.quantization_mode) not in self._modes:
            raise NotImplementedError(
                f"{type(self).__name__} has no {mode} form; use one of {', '.join(self._modes)}."
            )
        self._held_slots, self._held_policy = tuple(self._slots()), self._own_policy
        for form in self._base_forms():
            if self.lora_enabled:
                self._require_room_for_adapter(form)
            # Lazily, because a layer that is being loaded never needs its first values.
            values = functools.partial(_encoded, form, form.stored, encode or type(form).encode)
            self._add_parts(form, functools.cache(values))

    def _add_parts(self, form: Form, values: Callable[[], list[Tensor]]) -> None:
        for i, part in enumerate(form.parts()):
            if hasattr(self, part.attribute):
                delattr(self, part.attribute)
            variable = self.add_weight(
                part.shape,
                lambda shape, dtype, i=i: values()[i],
                part.dtype,
                trainable=part.is_statistic,
                autocast=False,
                overwrite_with_gradient=part.is_statistic,
                name=part.name or part.attribute,
            )
            setattr(self, part.attribute, variable)


def _encoded(form: Form, floats: Variable, encode: Encoder) -> list[Tensor]:
    weight = np.asarray(floats, "float32")
    if not np.isfinite(weight).all():
        raise ValueError(f"'{floats.path}' holds NaN or infinity, which has no code; repair it.")
    return encode(form, weight)
