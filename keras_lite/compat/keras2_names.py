"""The names from Keras 2 that `tensorflow.keras` has beyond `keras`."""

import functools
from typing import Any

from keras_lite import backend, layers, losses, metrics
from keras_lite.compat.tensorflow import _keras_backend, _keras_layers, _keras_nn

_SHORT_NAMES = {
    "KLD kld kullback_leibler_divergence": losses.kl_divergence,
    "MAE mae": losses.mean_absolute_error,
    "MAPE mape": losses.mean_absolute_percentage_error,
    "MSE mse": losses.mean_squared_error,
    "MSLE msle": losses.mean_squared_logarithmic_error,
    "logcosh": losses.log_cosh,
}


class Reduction:
    """The values of a loss's `reduction`."""

    NONE, SUM = "none", "sum"
    AUTO = SUM_OVER_BATCH_SIZE = "sum_over_batch_size"


@functools.cache
def by_module() -> dict[Any, dict[str, Any]]:
    """For each of our modules, what it gains."""
    short = {name: item for names, item in _SHORT_NAMES.items() for name in names.split()}
    return {
        backend: _exports(_keras_backend) | _exports(_keras_nn),
        layers: _exports(_keras_layers),
        losses: {**short, "Reduction": Reduction},
        metrics: short,
    }


def _exports(module: Any) -> dict[str, Any]:
    return {name: getattr(module, name) for name in module.__all__}


def install() -> None:
    """Add the names. `keras` gains them too, since it is the same module here."""
    for module, names in by_module().items():
        vars(module).update(names, __all__=[*module.__all__, *names])
