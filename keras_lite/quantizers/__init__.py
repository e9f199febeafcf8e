"""Rounding weights to few bits: the functions, and the configs that `Model.quantize` takes."""

from __future__ import annotations

from typing import Any

from keras_lite.core import registry, serialization
from keras_lite.core.types import Config, Identifier
from keras_lite.quantizers.configs import (
    AWQConfig,
    Float8QuantizationConfig,
    GPTQConfig,
    Int4QuantizationConfig,
    Int8QuantizationConfig,
    QuantizationConfig,
    TernaryQuantizationConfig,
)
from keras_lite.quantizers.fake import fake_quant_with_min_max_vars
from keras_lite.quantizers.float8 import (
    compute_float8_amax_history,
    compute_float8_scale,
    quantize_and_dequantize,
)
from keras_lite.quantizers.packing import (
    pack_int2,
    pack_int4,
    pack_ternary,
    unpack_int2,
    unpack_int4,
    unpack_ternary,
)
from keras_lite.quantizers.report import QuantizationReport
from keras_lite.quantizers.rounding import (
    AbsMaxQuantizer,
    Quantizer,
    abs_max_quantize,
    abs_max_quantize_grouped_with_zero_point,
)

__all__ = [
    "AWQConfig", "AbsMaxQuantizer", "Float8QuantizationConfig", "GPTQConfig",
    "Int4QuantizationConfig", "Int8QuantizationConfig", "QuantizationConfig", "QuantizationReport",
    "Quantizer", "TernaryQuantizationConfig", "abs_max_quantize",
    "abs_max_quantize_grouped_with_zero_point", "compute_float8_amax_history",
    "compute_float8_scale", "deserialize", "fake_quant_with_min_max_vars", "get", "pack_int2",
    "pack_int4", "pack_ternary", "quantize_and_dequantize", "serialize", "unpack_int2",
    "unpack_int4", "unpack_ternary",
]  # fmt: skip


def get(identifier: Identifier, **kwargs: Any) -> Any:
    """The quantizer for `identifier`: a name, a config or a class. `kwargs` go to its class."""
    if kwargs and isinstance(identifier, str):
        identifier = type(get(identifier))
    if kwargs and not isinstance(identifier, type):
        raise ValueError(f"{identifier!r} is no name or class, so it takes no arguments.")
    found = identifier(**kwargs) if kwargs else identifier
    return serialization.resolve_callable(found, "keras.quantizers")


def serialize(initializer: Any) -> Config:
    """The config of a quantizer. As in Keras, the argument that takes it is named `initializer`."""
    return serialization.serialize_keras_object(initializer)


def deserialize(config: Any, custom_objects: dict[str, Any] | None = None) -> Any:
    """The quantizer that `config` describes. `custom_objects` maps names to your own classes."""
    return serialization.resolve_with(config, "keras.quantizers", custom_objects)


registry.publish(__name__, names=[name for name in __all__ if name[0].isupper()])
