"""What Keras 2 stored of `compile`: its arguments, and the state of its optimizers."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from keras_lite.core import registry
from keras_lite.core.serialization import envelopes, is_envelope
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Config, Tensor
from keras_lite.core.variable import Variable
from keras_lite.layers import retired
from keras_lite.optimizers import Nadam

_FUNCTIONS = {
    **dict.fromkeys(["cosine", "cosine_proximity"], "cosine_similarity"),
    **{"huber_loss": "huber", "kullback_leibler_divergence": "kl_divergence"},
    "logcosh": "log_cosh",
}


@declares(Trait.ALL)
class Keras2Nadam(Nadam):
    """Nadam as it was up to Keras 2.10: its momentum rises more slowly, by `schedule_decay`."""

    _config_extra = ("schedule_decay",)

    def __init__(self, schedule_decay: float = 0.004, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.schedule_decay = schedule_decay

    def _config_parameters(self, constructor: Any) -> list[str]:
        return super()._config_parameters(Nadam.__init__)

    def _momentum_at(self, step: Tensor) -> Tensor:
        return super()._momentum_at(step * self.schedule_decay)


registry.publish(__name__, retired.NAMESPACE, ["Keras2Nadam"])


def upgrade_compile(config: Config) -> Config:
    """The arguments of Keras 2's `compile` as those of Keras 3's."""
    kept = ("optimizer", "loss", "loss_weights", "metrics", "weighted_metrics")
    config = {name: config[name] for name in kept if config.get(name) is not None}
    for envelope in envelopes([config.get(name) for name in kept[1:]]):
        settings = envelope["config"]
        if settings.get("reduction") == "auto":
            del settings["reduction"]
        if "Wrapper" not in envelope["class_name"]:
            settings.pop("fn", None)
        elif isinstance(settings.get("fn"), str):
            settings["fn"] = {"class_name": "function", "config": _renamed(settings["fn"])}
    for name in ("metrics", "weighted_metrics"):
        per_output = config.get(name)
        if isinstance(per_output, list) and len(per_output) == 1 and type(per_output[0]) is list:
            config[name] = per_output[0]
    config.update({name: _renamed(config[name]) for name in kept[1:] if name in config})
    if is_envelope(config.get("optimizer")):
        config["optimizer"] = _upgraded_optimizer(config["optimizer"])
    return config


def _renamed(nest: Any) -> Any:
    """`nest` with today's names of losses and metrics."""
    if isinstance(nest, str) and registry.get_registered_object(nest) is None:
        return _FUNCTIONS.get(nest, nest)
    if isinstance(nest, dict) and not is_envelope(nest):
        return {key: _renamed(item) for key, item in nest.items()}
    return [_renamed(item) for item in nest] if isinstance(nest, list) else nest


def _upgraded_optimizer(envelope: Config) -> Config:
    if registry.get_registered_object(envelope["class_name"]) is None:
        envelope["class_name"] = envelope["class_name"].removeprefix("Custom>")
        envelope.pop("registered_name", None)
    kind, settings = envelope["class_name"], envelope["config"]
    if kind.startswith("LossScaleOptimizer"):
        return _upgraded_scaling(settings)
    is_old = is_old_optimizer(envelope)
    for name in ("jit_compile", "is_legacy_optimizer"):
        settings.pop(name, None)
    if "lr" in settings:
        settings["learning_rate"] = settings.pop("lr")
    if (decay := settings.pop("decay", 0)) and kind != "Nadam":
        rule = {"initial_learning_rate": settings["learning_rate"], "decay_steps": 1}
        rule["decay_rate"] = decay
        settings["learning_rate"] = {"class_name": "InverseTimeDecay", "config": rule}
    if is_old and kind == "Nadam":
        settings.setdefault("schedule_decay", decay)
        return {"module": retired.NAMESPACE, "class_name": "Keras2Nadam", "config": settings}
    if is_old and kind in ("Adagrad", "RMSprop") and not settings.get("momentum"):
        settings["epsilon"] **= 2  # it was added to the root, and now stands under it
    if kind == "Adagrad":
        settings.setdefault("initial_accumulator_value", 0.0)
    return envelope


def _upgraded_scaling(settings: Config) -> Config:
    inner = _upgraded_optimizer(settings.get("inner_optimizer") or settings["optimizer"])
    scale = settings.get("loss_scale", {}).get("config", settings)  # an object up to 2.3
    if (
        fixed := scale.get("loss_scale_value")
        or not scale.get("dynamic", True)
        and scale["initial_scale"]
    ):
        inner["config"]["loss_scale_factor"] = fixed
        return inner
    own = {
        "inner_optimizer": inner,
        "initial_scale": scale.get("initial_scale") or scale["initial_loss_scale"],
        "dynamic_growth_steps": scale.get("dynamic_growth_steps") or scale["increment_period"],
    }
    return {"module": "keras.optimizers", "class_name": "LossScaleOptimizer", "config": own}


def is_old_optimizer(envelope: Config) -> bool:
    """Whether it is of the kind that Keras 2.11 replaced."""
    return not any("jit_compile" in x["config"] for x in envelopes(envelope))


def paired_state(
    optimizer: Any, arrays: list[Any], is_blocked: bool
) -> tuple[list[Variable], list[Any]]:
    """The variables of a built optimizer and their values, from the list that Keras 2 stored.

    With `is_blocked`, all slots of one kind stand together. The lengths or the shapes differ if
    the list is another optimizer's.
    """
    optimizer = getattr(optimizer, "inner_optimizer", optimizer)
    kinds = {slot: kind for (_, kind), slots in optimizer._made.items() for slot in slots}
    # Adafactor's placeholders are integers, and the counters belong to no weight.
    slots = [v for v in optimizer.variables if type(kinds.get(v)) is str and "int" not in v.dtype]
    if is_blocked:
        order = list(dict.fromkeys(kinds[slot] for slot in slots))
        slots.sort(key=lambda slot: order.index(kinds[slot]))
    count = max(_leading_scalars(arrays) - _leading_scalars(slots), 0)
    counters, arrays = arrays[:count], arrays[count:]
    # It also stored SGD's momenta when they were off, and stand-ins for those of `amsgrad`.
    if not slots or all(x.shape == (1,) for x in arrays[len(slots) :]):
        arrays = arrays[: len(slots)]
    if counters and isinstance(optimizer, Nadam):  # few releases stored it
        steps = np.arange(1, min(counters[0].read(), 1000) + 1)
        product = math.prod(np.asarray(optimizer._momentum_at(steps)).tolist())
        slots, arrays = [*slots, optimizer._u_product], [*arrays, np.array(product)]
    return [optimizer._iterations][:count] + slots, counters[:1] + arrays


def _leading_scalars(items: list[Any]) -> int:
    return len(list(itertools.takewhile(lambda x: not x.shape, items)))
