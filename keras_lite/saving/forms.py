"""What our weight files add to Keras's layout for quantized and adapted layers.

No config describes a layer that another creates, such as an attention's projections, so the notes
give each layer's form. And beside a merged weight, a group that Keras does not read holds the
adapter apart, so that training can go on where it stopped.
"""

from __future__ import annotations

from typing import Any

from keras_lite import dtype_policies
from keras_lite.core import serialization
from keras_lite.core.types import Config
from keras_lite.layers.forms.layers import Adaptable, Quantizable
from keras_lite.saving.walk import join


def adapter_group(path: str) -> str:
    """Where the file holds the adapter of the layer at `path`."""
    return join(path, "_adapter/vars")


def adapter_of(layer: Any) -> list[Any]:
    """The Variables and arrays for that group."""
    return layer._adapter() if isinstance(layer, Adaptable) else []


def describe(layer: Any) -> Config:
    """The note on `layer`; empty if it holds plain floats."""
    note: Config = {}
    if isinstance(layer, Quantizable) and layer._held_policy is not None:
        note.update(policy=layer._own_policy, config=layer.quantization_config)
    if isinstance(layer, Adaptable) and layer.lora_enabled:
        note.update(lora_rank=layer.lora_rank, lora_alpha=layer.lora_alpha)
    with serialization.session("writing", fresh=True):
        return serialization.serialize_keras_object(note)


def impose(layer: Any, note: Config) -> None:
    """Give a layer that was just rebuilt the form that it was saved in."""
    if not (isinstance(layer, Adaptable) and layer.built):
        return
    if "policy" in note and isinstance(layer, Quantizable) and layer._held_policy is None:
        layer._ask_for_form(layer.lora_rank, layer.lora_alpha, note["config"])
        layer.dtype_policy = note["policy"]
    if "lora_rank" in note and not layer.lora_enabled:
        layer.enable_lora(note["lora_rank"], note["lora_alpha"])


def conflict(layer: Any, note: Config) -> str | None:
    """Why the saved codes would mean something else to `layer`, even where their shapes fit."""
    if "policy" not in note:
        return None
    saved = dtype_policies.get(note["policy"])
    if saved.quantization_mode == layer.quantization_mode:
        return None
    return (
        f"'{layer.path}' is '{layer._own_policy.name}', but was saved as '{saved.name}' (quantize "
        "the model in the same way before loading)"
    )
