"""Where earlier releases of Keras 3 wrote configs and optimizers otherwise than today's."""

from __future__ import annotations

from typing import Any

from keras_lite.core.serialization import envelopes
from keras_lite.core.types import Config
from keras_lite.core.variable import Variable
from keras_lite.optimizers import Nadam

_OF_SCALING = ("name", "inner_optimizer", "initial_scale", "dynamic_growth_steps")


def upgrade(config: Config) -> None:
    """Change `config` in place. What today's release writes stays as it is."""
    for envelope in envelopes(config):
        module, settings = envelope.get("module"), envelope["config"]
        if str(module).startswith("keras_core"):  # the name of the preview
            module = envelope["module"] = str(module).replace("keras_core", "keras", 1)
        if "module" in envelope and not str(module).startswith("keras."):
            continue
        match envelope["class_name"]:
            case "Discretization" if settings.get("bin_boundaries") == [] and settings["num_bins"]:
                settings["bin_boundaries"] = None
            case "FFT":
                settings.pop("axis", None)
            case "Threshold" if "threshold_value" in settings:
                settings["threshold"] = settings.pop("threshold_value")
                settings["default_value"] = settings.pop("value")
            case "LossScaleOptimizer":  # it wrote the options of optimizers, and used none
                envelope["config"] = {k: v for k, v in settings.items() if k in _OF_SCALING}
            case "RandomRotation":
                settings.pop("value_range", None)
            case "RandomShear":
                for name in ("x_factor", "y_factor"):
                    if isinstance(bounds := settings.get(name), list) and bounds[0] == -bounds[1]:
                        settings[name] = bounds[1]


def early_order(optimizer: Any) -> list[Variable]:
    """An optimizer's variables as files had them up to 3.9.

    Each weight's average stood beside its accumulated gradient, and Nadam's product came first.
    """
    inner = getattr(optimizer, "inner_optimizer", optimizer)
    places: dict[Variable, float] = {variable: i for i, variable in enumerate(optimizer.variables)}
    if inner.built and inner.use_ema and inner.gradient_accumulation_steps:
        pairs = zip(inner._model_variables_moving_average, inner._accumulated_gradients)
        places.update({total: places[mean] + 0.5 for mean, total in pairs if mean is not None})
    if isinstance(inner, Nadam) and inner.built:
        first = min(places[v] for v in (*inner._momentums, inner._u_product) if v is not None)
        places[inner._u_product] = first - 0.25
    return sorted(places, key=places.__getitem__)
