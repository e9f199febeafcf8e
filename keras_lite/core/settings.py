"""Process-wide settings. `keras_lite.config` is their public face."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import jax

from keras_lite.core.arguments import one_of
from keras_lite.core.watch import Watched


@dataclass
class _Settings(Watched):
    floatx: str = "float32"
    epsilon: float = 1e-7
    image_data_format: str = "channels_last"
    dtype_policy: Any = None
    flash_attention: bool | None = None
    interactive_logging: bool = True
    traceback_filtering: bool = True
    unsafe_deserialization: bool = False
    value_checks: bool = True
    compiler_tuning: bool = True
    max_epochs: int | None = None
    max_steps_per_epoch: int | None = None
    distribution: Any = None


values = _Settings()


def floatx() -> str:
    """The default floating dtype."""
    return values.floatx


def set_floatx(value: str) -> None:
    """Make `value` the default floating dtype: "bfloat16", "float16", "float32" or "float64".

    To compute in 16 bits and keep float32 weights, use `set_dtype_policy` instead.
    """
    values.floatx = one_of("value", value, ("bfloat16", "float16", "float32", "float64"))


def epsilon() -> float:
    """The small number that keeps divisions and logarithms finite."""
    return values.epsilon


def set_epsilon(value: float) -> None:
    """Make `value` the small number that keeps divisions and logarithms finite; 1e-7 at first."""
    values.epsilon = value


def image_data_format() -> str:
    """Where images keep their channels by default: "channels_last" or "channels_first"."""
    return values.image_data_format


def set_image_data_format(data_format: str) -> None:
    """Set where images keep their channels by default.

    `data_format` is "channels_last", for `(batch, height, width, channels)`, or "channels_first".
    """
    values.image_data_format = resolve_data_format(str(data_format))


def resolve_data_format(data_format: str | None) -> str:
    """Validate a `data_format` argument; `None` means the default."""
    if data_format is None:
        return values.image_data_format
    return one_of("data_format", str(data_format).lower(), ("channels_first", "channels_last"))


def batch_sharding() -> jax.sharding.NamedSharding | None:
    """How the active distribution splits the batch axis over devices, if there is one."""
    return values.distribution and values.distribution._batch_sharding()
