"""Gives the habits of TensorFlow's tensors to the NumPy values that a program gets from us."""

import functools
import operator
import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from keras_lite import tree
from keras_lite.core.context import is_eager
from keras_lite.core.logging import is_library_file
from keras_lite.core.operators import Operators
from keras_lite.data.specs import TensorShape
from keras_lite.layers.encoding.base import HostLayer

ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def install() -> None:
    """Add `.numpy()`. NumPy's own type takes no methods, so the user's code gets a subclass."""
    jax.Array.numpy = _numpy  # type: ignore[attr-defined]
    jax.core.Tracer.numpy = _refuse  # type: ignore[attr-defined]
    call = HostLayer.__call__

    @functools.wraps(call)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        result = call(*args, **kwargs)
        return result if is_library_file(sys._getframe(1).f_code.co_filename) else for_user(result)

    HostLayer.__call__ = wrapped  # type: ignore[method-assign]


def _numpy(self: Any) -> Any:
    """A copy of the values as a NumPy array, or as a NumPy scalar if there is no axis."""
    values = np.array(self)
    if values.dtype.kind in "OU":
        return _as_texts(values)
    return values[()]


class NeedsValues(TypeError):
    """Code that is being traced asked for what only a plain run can give."""


def is_compiling() -> bool:
    """Whether code is being traced for later runs, and not merely watched by a GradientTape."""
    return not is_eager() and isinstance(jax.numpy.zeros(()), jax.core.Tracer)


def _refuse(self: Any) -> Any:
    raise NeedsValues(
        "`.numpy()` was called while code is being traced, when arrays have no values yet; use "
        "`keras.ops` there, or debug with `compile(run_eagerly=True)`."
    )


def get_shape(self: Any) -> TensorShape:
    """The shape, with the methods of TensorFlow's. Sizes that a trace left open stay so."""
    return tuple.__new__(TensorShape, self.shape)


def set_shape(self: Any, shape: Any) -> None:
    """Shapes are always known here, so this only checks."""
    if shape is not None and not get_shape(self).is_compatible_with(shape):
        raise ValueError(
            f"A tensor of shape {tuple(self.shape)} was declared to have the shape {tuple(shape)}; "
            "correct that, with None for a size that varies."
        )


class _String:
    """A string with a tensor's habits. Text equals its UTF-8 bytes; a list is compared by item."""

    shape, ndim, dtype = TensorShape(), 0, "string"
    get_shape, set_shape = get_shape, set_shape

    def numpy(self) -> Any:
        return self

    def __eq__(self, other: object) -> Any:
        if isinstance(other, (list, tuple, np.ndarray)):
            return as_tensor(np.array(other, object)) == self
        return _encoded(self) == _encoded(other) if isinstance(other, (str, bytes)) else False

    def __ne__(self, other: object) -> Any:
        same = self == other
        return not same if isinstance(same, bool) else ~same


class HostText(_String, str):
    """Text, which can be taken for its bytes."""

    __hash__ = str.__hash__

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        """The text, as if it had been bytes."""
        return self.encode().decode(encoding, errors)


class HostBytes(_String, bytes):
    """Bytes that need not be text, such as the contents of a file."""

    __hash__ = bytes.__hash__


def _encoded(x: Any) -> Any:
    return (
        x.encode(errors="surrogateescape")
        if isinstance(x, str)
        else bytes(x)
        if isinstance(x, bytes)
        else x
    )


_each_encoded = np.frompyfunc(_encoded, 1, 1)
_as_texts = np.frompyfunc(lambda x: HostText(x) if isinstance(x, str) else x, 1, 1)


def on_device(x: Any) -> Any:
    """The JAX array that stands for `x` once a GradientTape has watched it, or else `x`."""
    twin = vars(x).get("__jax_array__") if isinstance(x, HostTensor) else None
    return x if twin is None else twin()


class HostTensor(np.ndarray):
    """A NumPy array with the methods and arithmetic of a tensor, as are its rows and entries."""

    numpy, get_shape, set_shape = _numpy, get_shape, set_shape

    @property  # type: ignore[misc]
    def shape(self) -> TensorShape:
        """The sizes of the axes."""
        return tuple.__new__(TensorShape, super().shape)

    @shape.setter
    def shape(self, sizes: Any) -> None:
        np.ndarray.shape.__set__(self, sizes)  # type: ignore[attr-defined]

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        if on_device(self) is not self or any(isinstance(x, jax.core.Tracer) for x in parts):
            return jax.numpy.asarray(on_device(self))[key]
        return as_tensor(super().__getitem__(key))

    def __neg__(self) -> Any:
        return np.negative(self) if on_device(self) is self else -on_device(self)

    def __abs__(self) -> Any:
        return np.abs(self) if on_device(self) is self else abs(on_device(self))

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.numpy(), digits)

    def __hash__(self) -> int:  # type: ignore[override]
        """An entry, which has no axis, can be a key as NumPy's scalars can."""
        return hash(self.numpy())

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def _host_operator(name: str, reflected: bool = False) -> Callable[[Any, Any], Any]:
    python = getattr(operator, name)

    def method(self: HostTensor, other: Any) -> Any:
        own, other = on_device(self), on_device(other)
        own = np.asarray(own) if own is self else own
        if name == "truediv" and own.dtype.kind in "iu" and own.dtype.itemsize < 4:
            own = own.astype("float32")
        if name in ("eq", "ne") and own.dtype == object:
            sides = (np.array(_each_encoded(np.array(x, object)), object) for x in (own, other))
            return as_tensor(python(*sides))
        if isinstance(other, (list, tuple)):
            other = jax.numpy.asarray(other) if holds_jax(other) else np.asarray(other)
        if type(other) is np.ndarray or isinstance(other, np.number):
            is_number = own.dtype.kind == "f" and other.dtype.kind in "iuf"
            other = other.astype(own.dtype) if is_number else other
        elif isinstance(other, HostTensor):
            other = np.asarray(other)
        elif isinstance(other, bytes) and own.size and isinstance(own.flat[0], str):
            other = other.decode()
        return as_tensor(python(other, own) if reflected else python(own, other))

    return method


for _name in ARITHMETIC + COMPARISONS:
    setattr(HostTensor, f"__{_name}__", _host_operator(_name))
for _name in ARITHMETIC:
    setattr(HostTensor, f"__r{_name}__", _host_operator(_name, reflected=True))
    # A tensor never changes, so `x /= 255` makes a new one, which may have another dtype.
    setattr(HostTensor, f"__i{_name}__", _host_operator(_name))


def holds_jax(items: Any) -> bool:
    """Whether nested lists hold a JAX array or a Variable, which NumPy must not read."""
    if isinstance(items, (list, tuple)):
        return any(not isinstance(x, (int, float, str)) and holds_jax(x) for x in items)
    return isinstance(on_device(items), (jax.Array, Operators))


def as_tensor(x: Any) -> Any:
    """A NumPy value or a string with the habits of a tensor; anything else as it is."""
    if isinstance(x, (np.ndarray, np.number, np.bool_)):
        return x if isinstance(x, HostTensor) else np.asarray(x).view(HostTensor)
    if isinstance(x, (str, bytes)) and not isinstance(x, _String):
        return HostText(x) if isinstance(x, str) else HostBytes(x)
    return x


def for_user(structure: Any) -> Any:
    """`structure` with the habits of a tensor on each of its values."""
    if isinstance(structure, (np.ndarray, np.generic, str, bytes)):
        return as_tensor(structure)
    return tree.map_structure(as_tensor, structure)
