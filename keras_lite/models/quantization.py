"""Quantizing the layers of a model, all or none."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from keras_lite.core.logging import message, warn
from keras_lite.core.variable import Variable
from keras_lite.layers.core import InputLayer
from keras_lite.layers.forms.layers import Quantizable
from keras_lite.layers.forms.undo import undone_on_error
from keras_lite.layers.layer import Layer
from keras_lite.models.calibration import Calibration
from keras_lite.quantizers import QuantizationConfig, QuantizationReport
from keras_lite.runtime import views
from keras_lite.training.trainer import Trainer

if TYPE_CHECKING:
    from keras_lite.models.model import Model


def quantize(
    model: Model,
    config: QuantizationConfig,
    filters: Any,
    verbose: bool,
    type_check: bool = True,
) -> QuantizationReport:
    """See `Model.quantize`."""
    if not model.built:
        raise ValueError(f"Model '{model.name}' has no weights to quantize yet; build it first.")
    views.refuse_if_training(model)
    is_wanted, layers = _as_predicate(filters), model._all_layers()
    holders = Counter(v for layer in layers for v in layer._direct_members(Variable))
    reasons = {
        layer: _obstacle(layer, config.mode, type_check, holders)
        if is_wanted(layer)
        else QuantizationReport.SKIP_FILTERED
        for layer in layers
        if not isinstance(layer, (Trainer, InputLayer)) and _does_its_own_work(layer)
    }
    with undone_on_error(layers):
        chosen = [layer for layer, reason in reasons.items() if reason is None]
        if config.mode in ("gptq", "awq"):
            reasons.update(_calibrate(model, chosen, config))
        else:
            reasons.update({layer: _try_quantize(layer, config, type_check) for layer in chosen})
        model._post_quantize(config.mode, **({} if type_check else {"type_check": False}))
    for layer in layers:  # their programs would keep the float weights alive
        layer._compiled_cache.clear()
    report = QuantizationReport(config.mode)
    for layer, reason in reasons.items():
        if reason is None:
            report.add_quantized(layer.path or layer.name, config.mode, layer._own_policy.name)
        else:
            report.add_skipped(layer.path or layer.name, reason)
    if (warning := report.summary_warning()) is not None:
        warn(warning)
    if verbose:
        message(report.render())
    return report


def _as_predicate(filters: Any) -> Callable[[Layer], Any]:
    if filters is None or callable(filters):
        return filters or (lambda layer: True)
    patterns = list(filters) if isinstance(filters, (list, tuple, set)) else [filters]
    if not all(isinstance(pattern, (str, re.Pattern)) for pattern in patterns):
        raise ValueError(
            f"`filters` is {filters!r}; use a regular expression, a list of them, or a function."
        )
    return lambda layer: any(re.search(pattern, layer.name) for pattern in patterns)


def _does_its_own_work(layer: Layer) -> bool:
    is_container = layer._direct_layers() and not layer._direct_members(Variable)
    return not is_container or layer._overrides_method("quantize")


def _obstacle(layer: Layer, mode: str, type_check: bool, holders: Counter[Variable]) -> str | None:
    """The reason to skip `layer`, if one is known beforehand."""
    if layer.quantization_mode is not None:
        return QuantizationReport.SKIP_ALREADY_QUANTIZED
    if not isinstance(layer, Quantizable):
        return None
    if not layer._supports(mode, type_check) and type(layer).quantize is Quantizable.quantize:
        return QuantizationReport.SKIP_NO_SUPPORT
    if layer.built and any(holders[form.stored] > 1 for form in layer._forms()):
        return QuantizationReport.SKIP_SHARED
    return None


def _try_quantize(layer: Layer, config: QuantizationConfig, type_check: bool) -> str | None:
    try:
        layer.quantize(config.mode, type_check=type_check, config=config)
    except NotImplementedError:
        if type(layer).quantize is Quantizable.quantize:  # it has the mode, so this is a conflict
            raise
        return QuantizationReport.SKIP_NO_SUPPORT
    return None


def _calibrate(model: Model, layers: list[Layer], config: QuantizationConfig) -> dict[Layer, Any]:
    """Quantize those of `layers` that calibration reaches, and give the reasons for the rest."""
    calibration = Calibration(model, config)
    inside = [layer for layer in layers if layer in calibration.layers]
    reasons = dict.fromkeys(layers, QuantizationReport.SKIP_OUTSIDE_STRUCTURE)
    targets = [x for x in inside if isinstance(x, Quantizable) and config.mode in x._modes]
    calibration.quantize(targets)
    unable = dict.fromkeys(inside, QuantizationReport.SKIP_NO_SUPPORT)
    return {**reasons, **unable, **dict.fromkeys(targets)}


def summary(model: Model) -> str:
    """A line for each quantized layer, and the totals."""
    lines, count, size = [], 0, 0
    for layer in model._all_layers():
        if isinstance(layer, Quantizable) and layer._held_policy is not None:
            forms = layer._base_forms()
            held = [variable for form in forms for variable in form.variables()]
            own = sum(math.prod(v.shape) * v._storage_dtype.itemsize for v in held)
            count, size = count + sum(math.prod(form.slot.shape) for form in forms), size + own
            lines.append(f"  {layer.path}: {layer._own_policy.name}, {own:,} bytes")
    if not lines:
        return f"Model '{model.name}' has no quantized layers."
    totals = (
        f"{count:,} weights take {size:,} bytes with their scales, and {4 * count:,} in float32 "
        f"({4 * count / size:.2f} times as much)."
    )
    return "\n".join([f"Quantized layers of '{model.name}': {len(lines)}", *lines, totals])
