"""`tf.experimental`."""

from typing import Any

import jax.numpy as jnp

from keras_lite.compat.tensorflow import _op
from keras_lite.core.variable import unwrap


class _NumPy(_op.Namespace):
    """`jax.numpy`, whose functions here also take Variables."""

    def __getattr__(self, name: str) -> Any:
        found = getattr(jnp, name)
        if isinstance(found, type) or not callable(found):
            return found
        return lambda *args, **kwargs: found(*unwrap(args), **unwrap(kwargs))


def _enable_numpy_behavior() -> None:
    """Tensors have NumPy's methods and promote dtypes from the start."""


numpy = _NumPy("experimental.numpy", experimental_enable_numpy_behavior=_enable_numpy_behavior)
__all__ = ["numpy"]
