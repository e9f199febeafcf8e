"""`tf.config`."""

from __future__ import annotations

import os
import types
from typing import Any, NamedTuple

import jax

from keras_lite.compat.tensorflow import _function
from keras_lite.compat.tensorflow._op import Namespace, defined
from keras_lite.core.logging import warn

_state = types.SimpleNamespace(soft_placement=True, hidden=set())


class PhysicalDevice(NamedTuple):
    """A device of this machine."""

    name: str
    device_type: str


def _devices(kind: str) -> list[Any]:
    if kind == "CPU":
        is_allowed = "cpu" in (jax.config.values["jax_platforms"] or "cpu")
        return jax.local_devices(backend="cpu") if is_allowed else []
    return [device for device in jax.local_devices() if device.platform == kind.lower()]


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The devices that JAX has: all, or those of a type such as "GPU"."""
    kinds = [device_type] if device_type else ["CPU", "GPU", "TPU"]
    counts = {kind: len(_devices(kind)) for kind in kinds}
    return [PhysicalDevice(f"/physical_device:{k}:{i}", k) for k in kinds for i in range(counts[k])]


def get_visible_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The devices that `set_visible_devices` has left."""
    return [x for x in list_physical_devices(device_type) if x not in _state.hidden]


def list_logical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The visible devices, under the names that `tf.device` takes."""
    return [
        x._replace(name=x.name.replace("physical_", "")) for x in get_visible_devices(device_type)
    ]


def jax_devices() -> list[Any]:
    """The visible accelerators as JAX knows them, or else the processors."""
    visible = get_visible_devices()
    chosen = [x for x in visible if x.device_type != "CPU"] or visible
    return [_devices(x.device_type)[int(x.name.rpartition(":")[2])] for x in chosen]


def set_visible_devices(devices: Any, device_type: str | None = None) -> None:
    """Compute only on `devices`, among those of `device_type`."""
    kept = {devices} if isinstance(devices, PhysicalDevice) else set(devices)
    _state.hidden = (_state.hidden | set(list_physical_devices(device_type))) - kept
    if _state.hidden:
        jax.config.update("jax_default_device", jax_devices()[0])


def _set_memory_growth(device: PhysicalDevice, enable: bool) -> None:
    """JAX settled this when it listed the devices, so all that is left is to say how to choose."""
    if device.device_type != "GPU":
        raise ValueError(
            f"Memory growth is a setting of GPUs, not of {device.name}; skip this call."
        )
    if enable != _get_memory_growth(device):
        warn(
            "To change how GPU memory is taken, set "
            f"XLA_PYTHON_CLIENT_PREALLOCATE={not enable} in the shell."
        )


def _get_memory_growth(device: PhysicalDevice) -> bool:
    return os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE", "").lower() in ("false", "0")


def set_soft_device_placement(enabled: bool) -> None:
    """Whether `tf.device` accepts a device that is absent."""
    _state.soft_placement = enabled


def get_soft_device_placement() -> bool:
    """What `set_soft_device_placement` set; true at first."""
    return _state.soft_placement


def run_functions_eagerly(run_eagerly: bool) -> None:
    """Whether every `tf.function` is a plain call, for debugging."""
    _function.settings.run_eagerly = run_eagerly


def functions_run_eagerly() -> bool:
    """What `run_functions_eagerly` set."""
    return _function.settings.run_eagerly


def _enable_op_determinism() -> None:
    """On the CPU and on TPUs results repeat as they are. GPUs need a flag from the start."""
    flag = "--xla_gpu_deterministic_ops=true"
    if flag not in os.environ.get("XLA_FLAGS", "") and list_physical_devices("GPU"):
        warn(f"For results that repeat on a GPU, set XLA_FLAGS={flag} in the shell.")


def _set_jit(enabled: Any) -> None:
    """XLA compiles every step here, whatever this says, and results do not depend on it."""


def _set_threads(num_threads: int) -> None:
    """XLA uses each core that the process may run on, so the program is told how to limit those."""
    if num_threads:
        warn(
            "The number of threads is not set this way; limit the cores, for example by `taskset`."
        )


def experimental_connect_to_cluster(cluster_spec_or_resolver: Any) -> None:
    """JAX is connected to a TPU from its start, so nothing is left to do."""


experimental_run_functions_eagerly = run_functions_eagerly
experimental = Namespace(
    "config.experimental",
    enable_op_determinism=_enable_op_determinism,
    get_memory_growth=_get_memory_growth,
    get_visible_devices=get_visible_devices,
    list_logical_devices=list_logical_devices,
    list_physical_devices=list_physical_devices,
    set_memory_growth=_set_memory_growth,
    set_visible_devices=set_visible_devices,
)
optimizer = Namespace("config.optimizer", set_jit=_set_jit)
threading = Namespace(
    "config.threading",
    set_inter_op_parallelism_threads=_set_threads,
    set_intra_op_parallelism_threads=_set_threads,
)
__all__ = defined(globals(), "experimental experimental_run_functions_eagerly optimizer threading")
__all__.remove("jax_devices")
