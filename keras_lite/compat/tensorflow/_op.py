"""How a plain function becomes one of TensorFlow's ops: conversion, and NumPy or JAX."""

from __future__ import annotations

import difflib
import functools
import importlib
import importlib.util
import inspect
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite import activations
from keras_lite.compat.arrays import HostTensor, NeedsValues, for_user, holds_jax, on_device
from keras_lite.compat.tensorflow import _packed
from keras_lite.compat.tensorflow._dtype import as_dtype as as_dtype
from keras_lite.compat.tensorflow._text import Rows
from keras_lite.compat.tensorflow_advice import explain
from keras_lite.core import dtypes, naming, registry, symbolic
from keras_lite.core.context import is_eager
from keras_lite.core.operation import Operation
from keras_lite.core.tensors import to_dense
from keras_lite.core.types import Config
from keras_lite.core.variable import Variable
from keras_lite.data import rows

#: A tensor whose dtype owes nothing to the other operands, such as indices or a condition.
Own: TypeAlias = Any
#: What a trace raises when Python asks for a value.
NEEDS_VALUES = (
    NeedsValues,
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
    jax.errors.NonConcreteBooleanIndexError,
)
#: Under a trace, NumPy values of up to this size stay in NumPy, so that shapes remain known.
SMALL = 64
#: The files that hold the names of `tf` itself.
TOP_LEVEL = (
    "_creation", "_layout", "_selection", "_control", "_function", "_tape", "_variables",
    "_session",
)  # fmt: skip
_OPS: dict[str, Any] = {}


class Namespace(ModuleType):
    """A module as the program sees it: the given names, and advice for all others."""

    def __init__(self, path: str, /, **names: Any) -> None:
        super().__init__(f"tensorflow.{path}".rstrip("."))
        vars(self).update(names, __all__=[name for name in names if not name.startswith("_")])

    def __getattr__(self, name: str) -> Any:
        path = f"{self.__name__}.{name}".partition(".")[2]
        file = f"{__package__}.{path}"
        is_hidden = "." in path or name.startswith("_")
        if is_hidden or importlib.util.find_spec(file) is None:
            raise AttributeError(explain(path, None if name.startswith("_") else _near(self, path)))
        module = importlib.import_module(file)
        found = Namespace(path, **{key: getattr(module, key) for key in module.__all__})
        return vars(self).setdefault(name, found)


def _near(namespace: Namespace, path: str) -> str | None:
    """A name like `path`. TensorFlow 1 had `tf.log` and `tf.random_normal` at the top level."""
    parent, dot, name = path.rpartition(".")
    known = {other: parent + dot + other for other in vars(namespace)["__all__"]}
    for inner in () if parent else ("math", "linalg", "random"):
        for other in getattr(namespace, inner).__all__:
            known.setdefault(f"random_{other}" if inner == "random" else other, f"{inner}.{other}")
    return next((known[x] for x in difflib.get_close_matches(name, known, 1, 0.8)), None)


def defined(scope: dict[str, Any], more: str = "") -> list[str]:
    """The `__all__` of a file: the public functions and classes that it defines, and `more`."""
    own = [name for name, x in scope.items() if getattr(x, "__module__", "") == scope["__name__"]]
    return [name for name in own if not name.startswith("_")] + more.split()


class _Backend(threading.local):
    """NumPy or `jax.numpy`, whichever the running op's operands belong to."""

    module: Any = jnp

    def __getattr__(self, name: str) -> Any:
        return getattr(self.module, name)


xp: Any = _Backend()


@functools.cache
def allow_64_bits() -> None:
    """`tf.int64` and `tf.float64` are real. Programs that run no op keep JAX's 32 bits."""
    dtypes.set_x64_mode("explicit_x64")


def convert(value: Any, dtype: Any = None) -> Any:
    """`value` as a NumPy or JAX array. Python's numbers have 32 bits, as in TensorFlow."""
    is_plain = type(value) in (HostTensor, np.ndarray) and value.dtype.kind not in "UST"
    if is_plain and dtype is None and on_device(value) is value:  # the usual case in a `map`
        return np.asarray(value)
    value = value.value if isinstance(value, Variable) else to_dense(on_device(value))
    if isinstance(value, (list, tuple)) and holds_jax(value):
        value = jnp.stack([to_jax(x) for x in _alike(value)])
    wanted: Any = None if dtype is None else as_dtype(dtype).dtype
    if isinstance(value, jax.Array):
        return value if wanted is None else value.astype(wanted)
    if value is None:
        raise ValueError("None is not a tensor; check what the step before this one returns.")
    array = np.asarray(value, object if isinstance(_first(value), (str, bytes)) else None)
    if array.dtype.kind in "UST":
        array = array.astype(object)
    elif wanted is None and not hasattr(_first(value), "__array__"):
        is_narrow = array.dtype.kind == "i" and (not array.size or np.abs(array).max() < 2**31)
        wanted = np.int32 if is_narrow else np.float32 if array.dtype.kind == "f" else None
    elif wanted is None and isinstance(value, (list, tuple)) and array.dtype.kind in "if":
        first = np.asarray(_first(value)).dtype  # Python's numbers would widen the others
        wanted = first if first.kind == array.dtype.kind else None
    return array if wanted is None else array.astype(wanted, copy=False)


def _first(value: Any) -> Any:
    """The entry of nested lists that decides their dtype."""
    while isinstance(value, (list, tuple)) and value:
        value = next((x for x in value[:SMALL] if hasattr(x, "dtype")), value[0])
    return value


def to_jax(array: Any) -> Any:
    """What `convert` gave as a JAX array, without narrowing it."""
    if isinstance(array, jax.Array) or array.dtype == object:
        return array
    return jnp.asarray(array, array.dtype)


def _is_typed(x: Any) -> bool:
    return isinstance(x, (jax.Array, Variable, HostTensor)) and not getattr(x, "weak_type", False)


def _alike(values: Any) -> list[Any]:
    """Convert operands, giving plain numbers and NumPy arrays the dtype of the tensors."""
    arrays = [convert(x) for x in values]
    if len(arrays) < 2:
        return arrays
    ranks = [2 if _is_typed(x) else isinstance(x, (np.ndarray, np.generic)) for x in values]
    lead = arrays[ranks.index(max(ranks))].dtype
    fits = "iuf" if jnp.issubdtype(lead, jnp.inexact) else "iu" if lead.kind in "iu" else ""
    return [
        convert(x, lead) if rank < 2 and array.dtype != lead and array.dtype.kind in fits else array
        for x, array, rank in zip(values, arrays, ranks)
    ]


def static(value: Any) -> Any:
    """A size, an axis or a list of them as Python values."""
    if isinstance(value, (list, tuple)):
        return [static(x) for x in value]
    if isinstance(value, Variable):
        value = value.value
    if isinstance(value, jax.core.Tracer) and (value := value.to_concrete_value()) is None:
        raise NeedsValues(
            "A size or an axis depends on a tensor's values, which compiled code does not know; "
            "compute it from `tf.shape` and Python numbers, or keep the size fixed and mask."
        )
    return value.tolist() if isinstance(value, (jax.Array, np.ndarray, np.generic)) else value


def ints(value: Any) -> Any:
    """`static`, as a tuple even for one number. `None` stays."""
    if isinstance(value, (list, tuple)):  # TensorFlow casts the tensors in a list of sizes
        value = [int(static(x)) if _is_float_tensor(x) else x for x in value]
    value = static(value)
    return value if value is None else tuple(value) if np.iterable(value) else (value,)


def _is_float_tensor(x: Any) -> bool:
    return isinstance(x, (jax.Array, HostTensor)) and jnp.issubdtype(x.dtype, jnp.floating)


def known(*arrays: Any) -> list[np.ndarray]:
    """The values of operands that decide the size of a result."""
    if any(isinstance(x, jax.core.Tracer) for x in arrays):
        raise NeedsValues(
            "The size of this op's result depends on a tensor's values, which compiled code does "
            "not know; keep the size fixed, with `tf.where(mask, x, 0)` for a selection."
        )
    return [np.asarray(x) for x in arrays]


def _backend(arrays: list[Any], host: bool, stay: bool) -> Any:
    if not host:
        return jnp
    if rows.namespace(*arrays) is np:
        return np
    if stay and is_eager() and all(isinstance(x, np.ndarray) for x in arrays):
        return np
    is_small = all(isinstance(x, np.ndarray) and x.size <= SMALL for x in arrays)
    return np if arrays and is_small and not is_eager() else jnp


def op(function: Any = None, *, host: bool = True, stay: bool = False) -> Any:
    """Make `function` an op that takes what TensorFlow's take, `name=` too.

    Parameters annotated `Tensor`, `Tensors` or `Own` arrive as arrays of the module `xp`, which is
    always JAX without `host`. With `stay`, NumPy's arrays stay in NumPy outside a trace, since
    pictures come in many sizes and JAX would compile for each.
    """
    if function is None:
        return functools.partial(op, host=host, stay=stay)
    signature = inspect.signature(function)
    names = list(signature.parameters)
    ordered = [name for name, x in signature.parameters.items() if x.kind < x.KEYWORD_ONLY]
    kinds = {name: str(kind).split(" |")[0] for name, kind in function.__annotations__.items()}
    shared = [name for name in names if kinds.get(name) in ("Tensor", "Tensors")]
    own = [name for name in names if kinds.get(name) == "Own"]
    required = {name for name, x in signature.parameters.items() if x.default is x.empty}

    @functools.wraps(function)
    def run(*args: Any, name: str | None = None, **kwargs: Any) -> Any:
        allow_64_bits()
        given = {**dict(zip(ordered, args)), **kwargs}
        if len(given) != len(args) + len(kwargs) or not required <= given.keys() <= {*names}:
            _refuse_arguments(function, signature, args, kwargs)
        if any(map(_is_symbolic, given.values())):
            return _Node(key, name).symbolic_call(**given)
        if any(map(_packed.holds_text, given.values())):
            return _packed.on_host(run, given)
        if isinstance(given.get("input"), Rows) and file == "strings":
            return given["input"].map(lambda row: run(**{**given, "input": row}))
        places: list[tuple[Any, Any]]
        places = [(given, n) for n in shared + own if n in required or given.get(n) is not None]
        for _, many in [place for place in places if kinds[place[1]] == "Tensors"]:
            given[many] = items = list(given[many])
            places = [(items, i) for i in range(len(items))] + [p for p in places if p[1] != many]
        alike = [holder[at] for holder, at in places if at not in own]
        arrays = _alike(alike) + [convert(given[at]) for _, at in places if at in own]
        outer, xp.module = xp.module, _backend(arrays, host, stay)
        try:
            for (holder, at), array in zip(places, arrays):
                holder[at] = array if xp.module is np else to_jax(array)
            with np.errstate(all="ignore"):
                result = function(**given)
            if xp.module is jnp and not arrays and isinstance(result, np.ndarray) and is_eager():
                result = to_jax(result)
            return result if isinstance(result, jax.Array) else for_user(result)
        except TypeError as error:
            if isinstance(error, NEEDS_VALUES):
                raise
            raise InvalidArgument(f"`{function.__name__.lstrip('_')}`: {error}") from None
        finally:
            xp.module = outer

    # Saved models hold the key, so it is the op's public name, such as "nn.relu" or "reshape".
    file = function.__module__.rpartition(".")[2]
    prefix = "" if file in TOP_LEVEL else f"{file.strip('_').partition('_')[0]}."
    key = prefix + function.__name__.lstrip("_")
    _OPS[key] = run
    return run


class InvalidArgument(ValueError, TypeError):
    """JAX reports shapes that do not fit as a TypeError, where programs expect a ValueError."""


def _refuse_arguments(function: Any, signature: inspect.Signature, args: Any, kwargs: Any) -> None:
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        raise TypeError(
            f"`{function.__name__.lstrip('_')}` cannot be called like this ({error}); in "
            f"keras_lite it takes ({', '.join(signature.parameters)})."
        ) from None


def _is_symbolic(x: Any) -> bool:
    if isinstance(x, (list, tuple)):
        return any(map(_is_symbolic, x[:SMALL]))
    return isinstance(x, symbolic.KerasTensor)


def as_activation(function: Any) -> Any:
    """Let layers take the op for Keras's activation of its name, which they can fuse and save."""
    function.as_activation = getattr(activations, function.__name__)
    return function


def named(name: str, doc: str, function: Callable[..., Any], host: bool = True) -> Any:
    """An op from a function that a table made."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return op(function, host=host)


@registry.register_keras_serializable("tensorflow", "Op")
class _Node(Operation):
    """An op as a step of a functional model, as Keras 2 allowed."""

    def __init__(self, function: str, name: str | None = None) -> None:
        super().__init__(name or naming.auto_name(f"tf_{function.rpartition('.')[2]}"))
        self.function = function

    def call(self, **arguments: Any) -> Any:
        if self.function not in _OPS:
            getattr(Namespace(""), self.function.partition(".")[0])  # imports its namespace
        return _OPS[self.function](**arguments)

    def get_config(self) -> Config:
        return {"function": self.function, "name": self.name}
