"""The class of `tf.float32` and its like."""

from __future__ import annotations

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np

from keras_lite.core import dtypes


class DType(str):
    """A dtype. It is its own name, so whatever takes a name or NumPy's dtype takes it too."""

    __hash__ = str.__hash__

    @property
    def name(self) -> str:
        """Such as "float32"."""
        return str(self)

    @property
    def dtype(self) -> np.dtype:
        """NumPy's dtype, which for text is `object`."""
        return np.dtype(object if self.name == "string" else self.name)

    @property
    def as_numpy_dtype(self) -> Any:
        """NumPy's scalar type."""
        return self.dtype.type

    base_dtype = property(lambda self: self)
    size = property(lambda self: self.dtype.itemsize)
    is_bool = property(lambda self: self.dtype.kind == "b")
    is_complex = property(lambda self: self.dtype.kind == "c")
    is_floating = property(lambda self: dtypes.is_float_dtype(self.name))
    is_integer = property(lambda self: self.dtype.kind in "iu")
    is_unsigned = property(lambda self: self.dtype.kind == "u")
    min = property(lambda self: self._limits().min)
    max = property(lambda self: self._limits().max)

    def __getattr__(self, name: str) -> Any:
        """What NumPy's dtypes have, such as `kind`."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.dtype, name)

    def _limits(self) -> Any:
        return (jnp.iinfo if self.is_integer else jnp.finfo)(self.dtype)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, (np.dtype, type)):
            other = dtypes.standardize_dtype(other)
        return isinstance(other, str) and str.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __repr__(self) -> str:
        return f"tf.{self.name}"


_ALIASES: dict[Any, str]
_ALIASES = {"half": "float16", "double": "float64", "float": "float32", "int": "int32"}
# TensorFlow also takes a dtype's number, and `tf.zeros(1, 1)` in its guides relies on that.
_NUMBERED = "float32 float64 int32 uint8 int16 int8 string complex64 int64 bool"
_ALIASES |= dict(enumerate(_NUMBERED.split(), 1))
_interned = functools.cache(DType)


def as_dtype(type_value: Any) -> DType:
    """The DType that a name, a NumPy dtype or a Python type stands for."""
    if isinstance(type_value, DType):
        return type_value
    return _interned(dtypes.standardize_dtype(_ALIASES.get(type_value, type_value)))
