"""Process-wide settings."""

from __future__ import annotations

import os

import jax

from keras_lite.core import arguments, registry, settings
from keras_lite.core.dtypes import set_x64_mode, x64_mode
from keras_lite.core.settings import (
    epsilon,
    floatx,
    image_data_format,
    set_epsilon,
    set_floatx,
    set_image_data_format,
)
from keras_lite.dtype_policies import dtype_policy, set_dtype_policy

_values = settings.values


def backend() -> str:
    """Always "jax"."""
    return "jax"


def set_backend(backend: str) -> None:
    """Accepts "jax" as `backend`, and refuses any other: there is only that one."""
    if backend != "jax":
        raise ValueError(f"keras_lite runs on JAX alone; remove the switch to {backend!r}.")


def is_nnx_enabled() -> bool:
    """Always False: layers are not Flax NNX modules."""
    return False


def enable_unsafe_deserialization() -> None:
    """Let every load run the lambdas in its file, as `safe_mode=False` does for one."""
    _values.unsafe_deserialization = True


def enable_flash_attention() -> None:
    """Let attention layers take a flash kernel where one can serve. This is the default."""
    _values.flash_attention = None


def disable_flash_attention() -> None:
    """Keep attention layers on the portable kernel, unless they ask for flash attention."""
    _values.flash_attention = False


def is_flash_attention_enabled() -> bool | None:
    """`None` while the kernel is chosen automatically, and False once it is switched off."""
    return _values.flash_attention


def enable_interactive_logging() -> None:
    """Print progress and summaries. This is the default."""
    _values.interactive_logging = True


def disable_interactive_logging() -> None:
    """Send progress and summaries to absl's log instead of printing them."""
    _values.interactive_logging = False


def is_interactive_logging_enabled() -> bool:
    """Whether progress and summaries are printed."""
    return _values.interactive_logging


def enable_traceback_filtering() -> None:
    """Hide the frames of keras_lite and JAX in tracebacks. This is the default."""
    _values.traceback_filtering = True


def disable_traceback_filtering() -> None:
    """Show every frame in tracebacks."""
    _values.traceback_filtering = False


def is_traceback_filtering_enabled() -> bool:
    """Whether tracebacks hide library frames."""
    return _values.traceback_filtering


def enable_value_checks() -> None:
    """Check labels and ids, and warn of a non-finite loss. This is the default."""
    _values.value_checks = True


def disable_value_checks() -> None:
    """Stop checking labels and ids, and stop watching the loss."""
    _values.value_checks = False


def is_value_checks_enabled() -> bool:
    """Whether labels, ids and the loss are checked."""
    return _values.value_checks


def enable_compiler_tuning() -> None:
    """Compile steps with the XLA options that are fastest on CPUs. This is the default."""
    _values.compiler_tuning = True


def disable_compiler_tuning() -> None:
    """Compile steps with XLA's own defaults."""
    _values.compiler_tuning = False


def is_compiler_tuning_enabled() -> bool:
    """Whether steps are compiled with our XLA options."""
    return _values.compiler_tuning


def max_epochs() -> int | None:
    """The cap on the epochs of every `fit`, if there is one."""
    return _values.max_epochs


def set_max_epochs(max_epochs: int | None) -> None:
    """Cap every `fit` at `max_epochs`, to try a program quickly. `None` lifts the cap."""
    _values.max_epochs = max_epochs and arguments.positive_int("max_epochs", max_epochs)


def max_steps_per_epoch() -> int | None:
    """The cap on the steps of every pass over data, if there is one."""
    return _values.max_steps_per_epoch


def set_max_steps_per_epoch(max_steps_per_epoch: int | None) -> None:
    """Cap every pass over data at `max_steps_per_epoch` batches, to try a program quickly.

    `None` lifts the cap.
    """
    _values.max_steps_per_epoch = max_steps_per_epoch and arguments.positive_int(
        "max_steps_per_epoch", max_steps_per_epoch
    )


def enable_compile_cache(folder: str | os.PathLike[str] | None = None) -> None:
    """Keep compiled programs on disk, so that later runs start faster.

    This turns on JAX's persistent cache for the whole process. `folder`, by default
    `~/.cache/keras_lite`, holds machine code, so let nobody else write to it.
    """
    folder = os.path.expanduser(folder or os.path.join("~", ".cache", "keras_lite"))
    jax.config.update("jax_compilation_cache_dir", os.fspath(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_persistent_cache_min_entry_size_bytes", -1)


__all__ = registry.exported(__name__)
