"""Whether a loss or a metric takes logits, and the warning when the model gives it the other."""

from __future__ import annotations

import inspect
from typing import Any

from keras_lite.core import registry
from keras_lite.core.context import context
from keras_lite.core.logging import warn

_PROBABILITIES = ("softmax", "sigmoid", "Softmax")
_OTHER_SCORES = ("linear", "log_softmax", "relu", "tanh")


def formula_of(objective: Any) -> str:
    """The name of the built-in function that a loss or a metric applies; else an empty one."""
    while hasattr(objective, "fn"):
        objective = objective.fn
    return objective.__name__ if inspect.isfunction(objective) and registry.home(objective) else ""


def takes_logits(objective: Any) -> bool | None:
    """True for a loss or a metric of logits, False for one of probabilities, and else `None`."""
    if getattr(objective, "from_logits", None) is not None:
        return bool(objective.from_logits)
    if hasattr(objective, "fn"):
        return takes_logits(objective.fn)
    return False if formula_of(objective).endswith(("entropy", "divergence")) else None


def warn_of_mismatch(loss: Any, y_pred: Any) -> None:
    """Compare what the loss takes with the activation behind `y_pred`."""
    from_logits = takes_logits(loss)
    _, layer = (context.producers or {}).get(id(y_pred), (None, None))
    if layer is None:
        return
    while hasattr(layer, "layer"):  # a wrapper, such as TimeDistributed
        layer = layer.layer
    activation = getattr(getattr(layer, "activation", type(layer)), "__name__", None)
    if activation == "softmax" and y_pred.shape[-1] == 1 and "categorical" not in formula_of(loss):
        warn(f"Layer '{layer.name}' has a softmax of one unit, which is always 1; use a sigmoid.")
    elif from_logits and activation in _PROBABILITIES:
        warn(
            f"The loss '{loss.name}' has `from_logits=True` but layer '{layer.name}' ends in a "
            f"{activation.lower()}; remove one of the two."
        )
    elif from_logits is False and activation in _OTHER_SCORES and layer.weights:
        kind = "logits" if activation in ("linear", "log_softmax") else f"a {activation}"
        warn(
            f"The loss '{loss.name}' takes probabilities but layer '{layer.name}' gives {kind}; "
            "give the layer a softmax or a sigmoid, or a cross-entropy `from_logits=True`."
        )
