"""Loads the build of the native kernels that suits this processor, and calls into it."""

import ctypes
import functools
import os
import platform
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from keras_lite.core.arguments import one_of

_FOLDER = Path(__file__).parent
_INTERFACE = 1  # as in native/xla.cc
_TARGET, _VARIABLE = "keras_lite", "KERAS_LITE_NATIVE"

Shape = tuple[int, ...]


class Status(NamedTuple):
    """The build that is in use, or else the reason why there is none."""

    build: str = ""
    reason: str = ""


@functools.cache
def status() -> Status:
    """Load the library on first use."""
    wanted = os.environ.get(_VARIABLE) or "auto"
    if one_of(_VARIABLE, wanted, ("auto", "off", "avx512", "avx2", "neon")) == "off":
        return Status(reason=f"{_VARIABLE} is off")
    if os.name != "posix" or platform.machine() not in ("x86_64", "aarch64", "arm64"):
        return Status(reason="the native kernels need Linux or macOS, on x86-64 or 64-bit Arm")
    try:
        return _load(wanted)
    except (OSError, jax.errors.JaxRuntimeError) as error:
        if not (_FOLDER / "libbridge.so").exists():
            return Status(
                reason="the native kernels were not built; install a C++17 compiler, and then "
                "keras_lite again"
            )
        return Status(reason=f"the native kernels do not load ({error}); install keras_lite again")


def _bridge() -> ctypes.CDLL:
    bridge = ctypes.CDLL(str(_FOLDER / "libbridge.so"))
    if bridge.interface_version() != _INTERFACE:
        raise OSError("they were built from other sources")
    return bridge


def usable_builds() -> list[str]:
    """The builds that this processor can run, the fastest first."""
    function = _bridge().usable_builds
    function.restype = ctypes.c_char_p
    return function().decode().split()


def _load(wanted: str) -> Status:
    bridge, usable = _bridge(), [name for name in usable_builds() if wanted in ("auto", name)]
    if not usable:
        return Status(reason=f"this processor has no {'avx2' if wanted == 'auto' else wanted}")
    bridge.use_build(ctypes.CDLL(str(_FOLDER / f"lib{usable[0]}.so")).run_kernel)
    jax.ffi.register_ffi_target(_TARGET, jax.ffi.pycapsule(bridge.xla_handler), platform="cpu")
    return Status(usable[0])


def exported(name: str) -> Any:
    """A C function of the build that is in use, for work outside XLA; or `None`."""
    build = status().build
    return getattr(ctypes.CDLL(str(_FOLDER / f"lib{build}.so")), name, None) if build else None


def call(
    kernel: str,
    arrays: Sequence[Any],
    results: Sequence[Shape | None],
    aliases: dict[int, int] | None = None,
    **settings: float | Sequence[int],
) -> list[Any]:
    """Run a kernel whose float32 results have these shapes. `None` is an absent array or result.

    `aliases` maps the place of an array to that of the result which takes over its memory.
    """
    named = [(name, x) for name, value in settings.items() for x in np.atleast_1d(value)]
    found = jax.ffi.ffi_call(
        _TARGET,
        [jax.ShapeDtypeStruct((0,) if shape is None else shape, np.float32) for shape in results],
        input_output_aliases={i: j for i, j in (aliases or {}).items() if arrays[i] is not None},
    )(
        *(np.zeros(0, np.float32) if x is None else x for x in arrays),
        kernel=kernel,
        names="".join(f"{name} " for name, _ in named),
        values=np.array([x for _, x in named], np.float64),
    )
    return [None if shape is None else x for shape, x in zip(results, found)]


def shape_of(x: Any) -> Shape | None:
    """The shape of an optional array."""
    return None if x is None else x.shape
