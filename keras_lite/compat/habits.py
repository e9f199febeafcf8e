"""Gives arrays, Variables and models the habits of TensorFlow's, once a program imports it."""

import dataclasses
import functools
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite import backend, config
from keras_lite.compat import arrays
from keras_lite.compat.tensorflow import _keras_steps
from keras_lite.compat.tensorflow._dtype import as_dtype
from keras_lite.core import masks, settings, watch
from keras_lite.core.logging import PACKAGE_FOLDER
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.variable import Variable, unwrap
from keras_lite.data.specs import TensorShape
from keras_lite.metrics import Metric
from keras_lite.models import Model
from keras_lite.optimizers import Optimizer
from keras_lite.training import setup
from keras_lite.training.runner import Runner


@functools.cache
def install() -> None:
    """Extend JAX's own classes and ours. Only what they refuse or round gets another result."""
    # Making an array to learn its class would start the back end before the program chose it.
    from jaxlib.xla_client import ArrayImpl

    names = [*arrays.ARITHMETIC, *arrays.COMPARISONS, *(f"r{name}" for name in arrays.ARITHMETIC)]
    kind: Any
    for kind in (ArrayImpl, jax.core.Tracer):
        for name in names:
            setattr(kind, f"__{name}__", _taking_more(getattr(kind, f"__{name}__")))
    for kind in (ArrayImpl, jax.core.Tracer, Variable, KerasTensor):
        _dress(kind, "shape", functools.partial(tuple.__new__, TensorShape))
        _dress(kind, "dtype", _dtype)
        kind.get_shape, kind.set_shape = arrays.get_shape, arrays.set_shape
    for kind in (ArrayImpl, Variable):
        kind.ref = lambda self: _Reference(id(self), self)
    jax.core.Tracer._keras_mask = property(  # type: ignore[attr-defined]
        _mask, masks.set_mask, lambda self: masks.set_mask(self, None)
    )
    ArrayImpl.__array_function__ = _in_numpy  # type: ignore[attr-defined]
    backend.set_floatx = config.set_floatx = _set_floatx  # type: ignore[assignment]
    Runner.step = _keras_steps.step_eagerly_if_needed(Runner.step)  # type: ignore[method-assign]
    setup.build_for_batch = _keras_steps.build_if_possible(setup.build_for_batch)  # type: ignore[assignment]
    Variable.__format__ = _format  # type: ignore[method-assign,assignment]
    Model.compiled_loss = _keras_steps.compiled_loss  # type: ignore[attr-defined]
    Model.compiled_metrics = property(_keras_steps.CompiledMetrics)  # type: ignore[attr-defined]
    Metric.reset_states = lambda self: self.reset_state()  # type: ignore[attr-defined]
    Optimizer.lr = property(  # type: ignore[attr-defined]
        lambda self: self.learning_rate, lambda self, rate: setattr(self, "learning_rate", rate)
    )


@functools.cache
def _is_users(filename: str) -> bool:
    return "-packages" not in filename and not filename.startswith(PACKAGE_FOLDER)


def _dress(kind: type, name: str, convert: Callable[[Any], Any]) -> None:
    """Convert an attribute for the user's code alone: libraries rely on its exact class."""
    plain = getattr(kind, name).fget if hasattr(kind, name) else lambda self: vars(self)[name]

    def get(self: Any) -> Any:
        caller = sys._getframe().f_back
        if caller is not None and caller.f_code.co_filename == watch.__file__:
            caller = caller.f_back  # a trace listens in on the attributes of Variables
        is_for_user = caller is not None and _is_users(caller.f_code.co_filename)
        return convert(plain(self)) if is_for_user else plain(self)

    def put(self: Any, value: Any) -> None:
        vars(self)[name] = value

    setattr(kind, name, property(get, None if hasattr(kind, name) else put))


@functools.wraps(settings.set_floatx)
def _set_floatx(value: str) -> None:
    # Many of JAX's gradients mix in 32-bit constants while 64 bits are had only on request.
    before = settings.floatx()
    settings.set_floatx(value)
    if "float64" in (before, value):
        jax.config.update("jax_enable_x64", value == "float64")


def _mask(tracer: Any) -> Any:
    """In compiled code too, programs read, set and delete a mask as an attribute."""
    if (mask := masks.get_mask(tracer)) is None:
        raise AttributeError("_keras_mask")
    return mask


def _dtype(dtype: Any) -> Any:
    """JAX's keys have dtypes that are not NumPy's."""
    return as_dtype(dtype) if isinstance(dtype, (np.dtype, str)) else dtype


def _taking_more(plain: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    @functools.wraps(plain)
    def method(self: Any, other: Any) -> Any:
        if isinstance(other, (list, tuple)) and other:
            other = jnp.asarray(unwrap(other)) if arrays.holds_jax(other) else np.asarray(other)
            other = other.astype(self.dtype) if jnp.issubdtype(self.dtype, jnp.inexact) else other
        if isinstance(other, (float, int, np.ndarray)):
            other = arrays.on_device(other)
            if not isinstance(other, jax.Array) and _fits_64_bits(self, other):
                other = jnp.asarray(np.asarray(other), self.dtype)  # or it would pass through 32
        try:
            return plain(self, other)
        except (TypeError, ValueError) as error:  # the fault is in the caller's line, not here
            error.__traceback__ = error.__traceback__.tb_next  # type: ignore[union-attr]
            raise

    return method


def _fits_64_bits(tensor: Any, other: Any) -> bool:
    kinds = "iuf" if tensor.dtype == np.float64 else "iu" if tensor.dtype == np.int64 else ""
    return bool(kinds) and not tensor.weak_type and np.asarray(other).dtype.kind in kinds


_NUMPY = np.empty(0)


def _in_numpy(self: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """Give the user NumPy's results, where `np.squeeze` would call the array's own method."""
    caller = sys._getframe().f_back
    if caller is not None and _is_users(caller.f_code.co_filename):
        args = tuple(np.asarray(x) if isinstance(x, type(self)) else x for x in args)
    return _NUMPY.__array_function__(function, (np.ndarray,), args, kwargs)


@dataclasses.dataclass(frozen=True)
class _Reference:
    """A tensor as a key of a dict."""

    identity: int
    tensor: Any = dataclasses.field(compare=False)

    def deref(self) -> Any:
        return self.tensor


def _format(self: Variable, spec: str) -> str:
    return format(self.numpy(), spec) if spec else str(self)
