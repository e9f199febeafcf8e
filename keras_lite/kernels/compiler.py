"""What the kernels know about their target, and the options that programs are compiled with."""

import functools
from contextlib import AbstractContextManager
from typing import Any

import jax

# Part of JAX's trace cache key, so a function traced one way is never reused the other way.
_portable = jax.make_user_context(default_value=False)

_CPU_OPTIONS: dict[str, Any] = {
    # Leaves convolutions out of the YNNPACK fusions, where their gradients are 3 to 5 times slower.
    "xla_cpu_experimental_ynn_fusion_type": (
        "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_REDUCE"
    ),
    # At level 3, a fusion that reads several slices of one array (an RNN's gates) is far slower.
    "xla_backend_optimization_level": 2,
    # Never `xla_cpu_copy_insertion_use_region_analysis`: it saves copies of an optimizer's slots,
    # but lets a step read a weight that it has already overwritten (see tests/core/test_remat.py).
}


def platform() -> str:
    """Return "cpu", "gpu" or "tpu": where a program traced now will run."""
    device = jax.default_device.value
    if device is None:
        return jax.default_backend()
    return device if isinstance(device, str) else device.platform


def portable() -> AbstractContextManager[Any]:
    """Trace with the obvious kernels alone, for a program that will run somewhere else."""
    return _portable(True)


def is_portable() -> bool:
    """Whether a `portable()` block is open in this thread."""
    return _portable.value


def options() -> dict[str, Any]:
    """Return the `compiler_options` for an outermost `jax.jit`; a nested one accepts none."""
    chosen = dict(_accepted_cpu_options()) if platform() == "cpu" and not is_portable() else {}
    if jax.config.values.get("jax_disable_most_optimizations"):
        chosen.pop("xla_backend_optimization_level", None)
    return chosen


@functools.cache
def _accepted_cpu_options() -> dict[str, Any]:
    """The options are experimental, so each is kept only if this XLA knows it."""
    if _compiles(_CPU_OPTIONS):
        return _CPU_OPTIONS
    return {name: value for name, value in _CPU_OPTIONS.items() if _compiles({name: value})}


def _compiles(candidates: dict[str, Any]) -> bool:
    try:
        jax.jit(lambda: None).lower().compile(candidates)
    except jax.errors.JaxRuntimeError:
        return False
    return True
