"""What tables import."""

import dataclasses

import numpy as np


@dataclasses.dataclass
class Close:
    value: object
    tolerance: float


close = Close


def eager(value):
    """Marks a case that needs a tensor's values."""
    return value


def raises(function):
    """The case passes if both libraries refuse."""
    try:
        result = function()
    except Exception:  # noqa: BLE001  (the two have different classes)
        return "refused"
    raise AssertionError(f"It was not refused, but gave {result}")


def floats(*shape, low=-2.0, high=2.0, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(low, high, shape).astype("float32")


def integers(*shape, below=5, seed=0):
    return np.random.default_rng([seed, *shape]).integers(0, below, shape, "int32")


def with_fixed_weights(model):
    """The same start in both libraries, whose random numbers differ."""
    for index, weight in enumerate(model.weights):
        if len(weight.shape) > 1:
            limit = (3 / np.prod(weight.shape[:-1])) ** 0.5
            weight.assign(floats(*weight.shape, low=-limit, high=limit, seed=index))
    return model
