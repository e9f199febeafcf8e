"""The settings of each mode of quantization."""

from __future__ import annotations

from typing import Any

from keras_lite.core.arguments import in_range, one_of, positive_int
from keras_lite.core.configurable import Configurable
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Config
from keras_lite.quantizers.rounding import AbsMaxQuantizer


@declares(Trait.ALL, family=True)
class QuantizationConfig(Configurable):
    """The base of the configs that `quantize` takes.

    Args:
        weight_quantizer: Rounds the weights, once. `None` is the mode's own.
        activation_quantizer: Rounds the inputs, on each call. `None` leaves them as they are.
    """

    _is_immutable = True
    _mode: str

    def __init__(self, weight_quantizer: Any = None, activation_quantizer: Any = None) -> None:
        self.weight_quantizer, self.activation_quantizer = weight_quantizer, activation_quantizer
        for name in ("weight_quantizer", "activation_quantizer"):
            if (value := getattr(self, name)) is not None and not callable(value):
                raise ValueError(f"`{name}` is {value!r}; use a Quantizer or `None`.")

    @property
    def mode(self) -> str:
        """The name of the mode, such as "int8"."""
        if not hasattr(self, "_mode"):
            raise NotImplementedError(
                f"{type(self).__name__} has no mode; use a config such as Int8QuantizationConfig."
            )
        return self._mode

    @staticmethod
    def weight_quantizer_or_default(config: QuantizationConfig | None, default: Any) -> Any:
        """The weight quantizer of `config`, or `default` if it has none."""
        return default if config is None else config.weight_quantizer or default

    @staticmethod
    def activation_quantizer_or_default(config: QuantizationConfig | None, default: Any) -> Any:
        """The activation quantizer of `config`, even `None`, or `default` with no config."""
        return default if config is None else config.activation_quantizer

    def _policy_mode(self) -> str:
        """What a dtype policy's name has before "_from_"."""
        return self.mode

    def _require_codes_within(self, lowest: int, highest: int) -> None:
        low, high = getattr(self.weight_quantizer, "value_range", (lowest, highest))
        dtype = getattr(self.weight_quantizer, "output_dtype", "int8")
        if dtype != "int8" or low < lowest or high > highest:
            raise ValueError(
                f"`weight_quantizer` makes {dtype} codes from {low} to {high}; for {self.mode}, "
                f"give it `output_dtype='int8'` and a `value_range` within {lowest} to {highest}."
            )


class Int8QuantizationConfig(QuantizationConfig):
    """8-bit weights, with a scale for each output.

    Args:
        weight_quantizer: Rounds the weights. `None` is an AbsMaxQuantizer.
        activation_quantizer: Rounds the inputs. "default" is an AbsMaxQuantizer; `None` leaves
            them as they are, which is more exact.
    """

    _mode = "int8"

    def __init__(self, weight_quantizer: Any = None, activation_quantizer: Any = "default") -> None:
        is_default = activation_quantizer == "default"
        super().__init__(
            weight_quantizer, AbsMaxQuantizer() if is_default else activation_quantizer
        )
        self._require_codes_within(-128, 127)


class Int4QuantizationConfig(QuantizationConfig):
    """4-bit weights, with a scale and a zero for each group of inputs and each output.

    Args:
        weight_quantizer: Rounds the weights; only without groups.
        activation_quantizer: Rounds the inputs; only without groups. "default" is `None`.
        block_size: How many inputs form a group. With -1 or `None` there are no groups and no
            zeros, only a scale for each output.
    """

    _mode = "int4"

    def __init__(
        self,
        weight_quantizer: Any = None,
        activation_quantizer: Any = "default",
        block_size: int | None = 128,
    ) -> None:
        is_default = activation_quantizer == "default"
        super().__init__(weight_quantizer, None if is_default else activation_quantizer)
        self.block_size = None if block_size is None else _group_size("block_size", block_size)
        if block_size not in (None, -1) and (self.weight_quantizer or self.activation_quantizer):
            raise ValueError("int4 in groups takes no custom quantizers; pass `block_size=-1`.")
        self._require_codes_within(-8, 7)

    def _policy_mode(self) -> str:
        return f"int4/{self.block_size or -1}"


class Float8QuantizationConfig(QuantizationConfig):
    """Training with inputs, kernels and gradients rounded to 8-bit floats. Nothing shrinks."""

    _mode = "float8"

    def __init__(self) -> None:
        super().__init__()


class TernaryQuantizationConfig(QuantizationConfig):
    """Weights of -1, 0 or 1 times one scale, five to a byte."""

    _mode = "ternary"

    def __init__(self) -> None:
        super().__init__()


class _Calibrated(QuantizationConfig):
    """A mode that chooses its codes by what the layers see on sample text.

    Args:
        dataset: Strings, or arrays of token ids, to calibrate on.
        tokenizer: Turns a string into ids, by its `tokenize` method or by a call.
        num_samples: How many sequences to cut from `dataset`.
        calibration_batch_size: How many of them run at once.
        sequence_length: The length of each sequence.
        group_size: How many inputs share a scale; -1 for all.
        quantization_layer_structure: A dict of "pre_block_layers", which embed the ids, and
            "sequential_blocks", which are quantized in turn. `None` asks the model.
    """

    _UNSAVED = ("dataset", "tokenizer", "quantization_layer_structure")
    _config_omit = _UNSAVED
    _widths: tuple[int, ...]

    def _keep(self, given: dict[str, Any]) -> None:
        super().__init__()
        self.dataset, self.tokenizer = given["dataset"], given["tokenizer"]
        self.quantization_layer_structure = given["quantization_layer_structure"]
        self.weight_bits = one_of("weight_bits", given["weight_bits"], self._widths)
        self.group_size = _group_size("group_size", given["group_size"])
        self.num_samples = positive_int("num_samples", given["num_samples"])
        self.sequence_length = positive_int("sequence_length", given["sequence_length"])
        size = given["calibration_batch_size"]
        self.calibration_batch_size = positive_int("calibration_batch_size", size)

    def dtype_policy_string(self) -> str:
        """What the name of its dtype policy has before "_from_", such as "gptq/4/128"."""
        return f"{self.mode}/{self.weight_bits}/{self.group_size}"

    _policy_mode = dtype_policy_string

    def _base_config(self) -> Config:
        return dict.fromkeys(self._UNSAVED)


class GPTQConfig(_Calibrated):
    """GPTQ: each input's weights are rounded in turn, and the later ones make up for the error.

    Args:
        weight_bits: 2, 3, 4 or 8.
        per_channel: Whether each output has its own scale.
        hessian_damping: The share of the Hessian's mean diagonal that is added to that diagonal.
        symmetric: Whether the range is centred on 0.
        activation_order: Whether to round the most active inputs first.
    """

    _mode, _widths = "gptq", (2, 3, 4, 8)

    def __init__(
        self,
        dataset: Any,
        tokenizer: Any,
        *,
        weight_bits: int = 4,
        num_samples: int = 128,
        calibration_batch_size: int = 8,
        per_channel: bool = True,
        sequence_length: int = 512,
        hessian_damping: float = 0.01,
        group_size: int = 128,
        symmetric: bool = False,
        activation_order: bool = False,
        quantization_layer_structure: dict[str, Any] | None = None,
    ) -> None:
        self._keep(locals())
        self.hessian_damping = in_range("hessian_damping", hessian_damping, 0, 1)
        self.per_channel, self.symmetric = per_channel, symmetric
        self.activation_order = activation_order


class AWQConfig(_Calibrated):
    """AWQ: the weights of the most active inputs are enlarged before they are rounded.

    Args:
        weight_bits: Only 4.
        num_grid_points: How many strengths of that enlargement to try.
        apply_clip: Whether to try narrower ranges for each group too.
    """

    _mode, _widths = "awq", (4,)

    def __init__(
        self,
        dataset: Any,
        tokenizer: Any,
        *,
        weight_bits: int = 4,
        num_samples: int = 128,
        calibration_batch_size: int = 8,
        sequence_length: int = 512,
        group_size: int = 128,
        num_grid_points: int = 20,
        apply_clip: bool = True,
        quantization_layer_structure: dict[str, Any] | None = None,
    ) -> None:
        self._keep(locals())
        self.num_grid_points = positive_int("num_grid_points", num_grid_points)
        self.apply_clip = apply_clip


_DEFAULTS: dict[str, Any] = {
    "int8": Int8QuantizationConfig,
    "int4": Int4QuantizationConfig,
    "float8": Float8QuantizationConfig,
    "ternary": TernaryQuantizationConfig,
}


def config_for(mode: str | None, config: QuantizationConfig | None) -> QuantizationConfig:
    """The config that the two arguments of `quantize` stand for."""
    if config is None:
        if mode is None:
            raise ValueError("`quantize` needs a `mode` or a `config`; try `quantize('int8')`.")
        if one_of("mode", mode, (*_DEFAULTS, "gptq", "awq")) not in _DEFAULTS:
            raise ValueError(
                f"'{mode}' needs sample text; pass `config={mode.upper()}Config(dataset, "
                "tokenizer)` to `Model.quantize`."
            )
        return _DEFAULTS[mode]()
    if not isinstance(config, QuantizationConfig):
        raise ValueError(f"`config` is {config!r}; use one such as `Int8QuantizationConfig()`.")
    if mode not in (None, config.mode):
        raise ValueError(f"`mode` is '{mode}' but `config` is for '{config.mode}'; drop `mode`.")
    return config


def _group_size(name: str, value: Any) -> int:
    return -1 if value == -1 else positive_int(name, value)
