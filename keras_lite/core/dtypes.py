"""Dtypes by name, as Keras spells them."""

from __future__ import annotations

import functools

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.core import settings
from keras_lite.core.arguments import one_of
from keras_lite.core.types import DType

_PYTHON_TYPES = {bool: "bool", int: "int32", str: "string"}
_PYTHON_NAMES = {"bool": bool, "int": int, "float": float, "str": str, "string": str}


def standardize_dtype(dtype: DType) -> str:
    """The name of `dtype`; `None` means the default floating dtype."""
    return (None if dtype is None else _name(dtype)) or settings.floatx()


@functools.lru_cache(maxsize=256, typed=True)
def _name(dtype: DType) -> str | None:
    if isinstance(dtype, str):
        dtype = _PYTHON_NAMES.get(dtype, dtype)
    if dtype is float:
        return None
    if isinstance(dtype, type) and dtype in _PYTHON_TYPES:
        return _PYTHON_TYPES[dtype]
    if type(dtype).__module__.startswith(("torch", "tensorflow")):
        return _name(getattr(dtype, "name", None) or str(dtype).removeprefix("torch."))
    try:
        resolved = np.dtype(dtype)
    except TypeError:
        raise ValueError(f"{dtype!r} is not a dtype; use a name such as 'float32'.") from None
    return "string" if resolved.kind in "OSUT" else resolved.name


def is_float_dtype(dtype: DType) -> bool:
    """Whether `dtype` is a floating dtype."""
    return standardize_dtype(dtype).startswith(("float", "bfloat"))


def is_int_dtype(dtype: DType) -> bool:
    """Whether `dtype` is a signed or unsigned integer dtype."""
    return standardize_dtype(dtype).startswith(("int", "uint"))


def jax_dtype(dtype: DType) -> np.dtype:
    """The dtype that JAX really uses for `dtype`: 64 bits become 32 unless they are enabled."""
    name = standardize_dtype(dtype)
    if "64" in name and x64_mode() == "explicit_x64":
        return np.dtype(name)
    return jax.dtypes.canonicalize_dtype(name)


def requested(dtype: DType) -> np.dtype | None:
    """`jax_dtype` for an argument in which `None` means "as the input", not the default."""
    return None if dtype is None else jax_dtype(dtype)


def result_type(*dtypes: DType) -> str:
    """The dtype of an operation on `dtypes`. Python's `int` and `float` adapt to the others."""
    if not dtypes:
        return settings.floatx()
    kinds = [d if d is int or d is float else jax_dtype(d) for d in dtypes]
    with jax.enable_x64(jax.enable_x64.value or any("64" in str(k) for k in kinds)):
        result = jnp.result_type(*kinds).name
    from_python_float = not any(k is not float and is_float_dtype(k) for k in kinds)
    return settings.floatx() if is_float_dtype(result) and from_python_float else result


def x64_mode() -> str:
    """Whether 64-bit dtypes become 32-bit ones ("off") or are had on request ("explicit_x64")."""
    mode = jax.config.jax_explicit_x64_dtypes  # type: ignore[attr-defined]
    return "explicit_x64" if mode.name == "ALLOW" else "off"


def set_x64_mode(mode: str) -> None:
    """Choose whether 64-bit dtypes can be had. It is a setting of JAX, for the whole process.

    With the `mode` "explicit_x64", `dtype="float64"` and the like are honoured, and defaults stay
    32-bit. With "off", they become 32-bit too.
    """
    is_explicit = one_of("mode", mode, ("off", "explicit_x64")) != "off"
    jax.config.update("jax_explicit_x64_dtypes", "allow" if is_explicit else "warn")
