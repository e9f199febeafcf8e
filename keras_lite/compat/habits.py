"""Gives JAX arrays and Variables the habits of TensorFlow's tensors, once a program imports it."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.compat import arrays
from keras_lite.core.logging import PACKAGE_FOLDER
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.variable import Variable, unwrap
from keras_lite.data.specs import TensorShape


@functools.cache
def install() -> None:
    """Extend JAX's own classes. Only what JAX refuses or rounds gets another result."""
    # Making an array to learn its class would start the back end before the program chose it.
    from jaxlib.xla_client import ArrayImpl

    names = [*arrays.ARITHMETIC, *arrays.COMPARISONS, *(f"r{name}" for name in arrays.ARITHMETIC)]
    kind: Any
    for kind in (ArrayImpl, jax.core.Tracer):
        kind.shape = _shape_for_user(kind.shape.fget)
        for name in names:
            setattr(kind, f"__{name}__", _taking_more(getattr(kind, f"__{name}__")))
    for kind in (ArrayImpl, jax.core.Tracer, Variable, KerasTensor):
        kind.get_shape, kind.set_shape = arrays.get_shape, arrays.set_shape
    Variable.__format__ = _format  # type: ignore[method-assign,assignment]


@functools.cache
def _is_users(filename: str) -> bool:
    return "-packages" not in filename and not filename.startswith(PACKAGE_FOLDER)


def _shape_for_user(plain: Callable[[Any], Any]) -> property:
    """Libraries keep the plain tuple, which JAX's trees tell from its subclasses."""

    def shape(self: Any) -> Any:
        caller = sys._getframe().f_back
        if caller is not None and _is_users(caller.f_code.co_filename):
            return tuple.__new__(TensorShape, plain(self))
        return plain(self)

    return property(shape)


def _taking_more(plain: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    @functools.wraps(plain)
    def method(self: Any, other: Any) -> Any:
        if isinstance(other, (list, tuple)) and other:
            other = jnp.asarray(unwrap(other)) if arrays.holds_jax(other) else np.asarray(other)
            other = other.astype(self.dtype) if jnp.issubdtype(self.dtype, jnp.inexact) else other
        if isinstance(other, (float, int, np.ndarray)):
            other = arrays.on_device(other)
            # JAX would take it through 32 bits.
            if self.dtype == np.float64 and not self.weak_type and np.isrealobj(other):
                other = jnp.asarray(
                    other if isinstance(other, jax.Array) else np.asarray(other), "float64"
                )
        try:
            return plain(self, other)
        except (TypeError, ValueError) as error:  # the fault is in the caller's line, not here
            error.__traceback__ = error.__traceback__.tb_next  # type: ignore[union-attr]
            raise

    return method


def _format(self: Variable, spec: str) -> str:
    return format(self.numpy(), spec) if spec else str(self)
