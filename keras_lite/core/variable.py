"""Variable: a named, mutable array whose reads and writes go through the active state frame."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite import tree
from keras_lite.core import claims, dtypes, naming, reclaim, serialization, settings
from keras_lite.core.arguments import flag, no_more, one_of
from keras_lite.core.context import context, eagerly, is_eager
from keras_lite.core.operators import Operators
from keras_lite.core.types import DType, Shape, Tensor
from keras_lite.core.watch import Watched


class Variable(Operators, Watched):
    """A mutable array, such as a weight.

    It works in ops and arithmetic like an array. `assign` changes its value, and never its shape or
    its dtype. Inside a layer, create one with `add_weight`.

    Args:
        initializer: The starting value, or an initializer (or its name) to call with `shape` and
            `dtype`.
        shape: The size of each axis. A starting value brings its own.
        dtype: The dtype that is stored: by default that of the starting value, or else
            `config.floatx()`.
        trainable: Whether training updates it.
        autocast: Whether a floating variable reads in the compute dtype of the layer being called.
        aggregation: "none", "mean", "sum" or "only_first_replica". All devices see one value, so no
            copies need combining; "sum" only keeps a `fully_sharded` distribution from splitting
            it.
        synchronization: "auto", "none", "on_read" or "on_write". It is kept as an attribute, and
            for the same reason changes nothing.
        name: The last part of its `path`. It may not contain "/".
        layout: A `TensorLayout` or a JAX sharding that splits it over devices, in place of what the
            distribution would choose.

    >>> total = keras.Variable([1.0, 2.0], trainable=False)
    >>> _ = total.assign_add([0.5, 0.5])
    >>> (total * 2).tolist()
    [3.0, 5.0]
    """

    regularizer: Callable[..., Any] | None = None
    constraint: Callable[..., Any] | None = None
    overwrite_with_gradient = False
    _unwatched = frozenset({"_value", "_exclusive", "_initializer", "_zeros"})
    # True while nobody else can hold the buffer, so that a compiled step may overwrite it.
    _exclusive = False
    # Where a distribution keeps the value; None leaves that to JAX.
    _sharding: Any = None
    # The distribution that chose it; None if it came from `layout`.
    _placed_by: Any = None

    def __init__(
        self,
        initializer: Any,
        shape: Shape = None,
        dtype: DType = None,
        trainable: bool = True,
        autocast: bool = True,
        aggregation: str = "none",
        synchronization: str = "auto",
        name: str | None = None,
        layout: Any = None,
        **kwargs: Any,
    ) -> None:
        no_more("Variable", kwargs)
        self.name = naming.checked_name(name, "Variable")
        self.path = naming.scoped(self.name)
        self.trainable = self._born_trainable = flag("trainable", trainable)
        self.aggregation = one_of(
            "aggregation", aggregation or "none", ("none", "mean", "sum", "only_first_replica")
        )
        self.synchronization = one_of(
            "synchronization", synchronization or "none", ("none", "on_read", "on_write", "auto")
        )
        if isinstance(initializer, str):
            initializer = serialization.resolve(initializer, "keras.initializers")
        if not callable(initializer):
            with eagerly():
                value = _as_array(initializer)
            shape = value.shape if shape is None else shape
            dtype = dtype or _dtype_of(initializer, value)
            initializer = lambda shape, dtype: value  # noqa: E731
        self.shape = _known_shape(shape, self.path)
        self._dtype = dtypes.standardize_dtype(dtype)
        self._storage_dtype = dtypes.jax_dtype(self._dtype)
        reclaim.note_allocation(math.prod(self.shape) * self._storage_dtype.itemsize)
        self._autocast = autocast and dtypes.is_float_dtype(self._dtype)
        self._initializer = getattr(initializer, "_for_next_variable", lambda: initializer)()
        if settings.values.distribution is not None or layout is not None:
            self._sharding = _sharding_for(self, layout)
        if not context.defer_initializers:
            self._value  # noqa: B018

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("regularizer", "constraint") and not (value is None or callable(value)):
            raise ValueError(f"`{name}` is {value!r}; use a function of the value, or None.")
        super().__setattr__(name, flag(name, value) if name == "overwrite_with_gradient" else value)

    @functools.cached_property
    def _value(self) -> jax.Array:
        """The stored array. Until something is stored, reading it runs the initializer."""
        with eagerly():
            with _making_room(self._sharding):
                value = self._checked(self._initializer(self.shape, dtype=self._dtype))
            value = self._placed(value)
        self._initializer = None
        return value

    @functools.cached_property
    def _zeros(self) -> jax.Array:
        """Kept, since a transfer at each reset of a metric takes as long as a small step."""
        with eagerly():
            return self._placed(np.zeros(self.shape, self._storage_dtype))

    @property
    def _is_deferred(self) -> bool:
        return "_value" not in vars(self)

    def _defer(self, initializer: Callable[..., Any]) -> None:
        """Drop the value; the next read takes it from `initializer`."""
        self._initializer, self._exclusive = initializer, False
        vars(self).pop("_value", None)

    def _read(self) -> Tensor:
        """The current value, never autocast."""
        if context.frame is not None:
            return context.frame.read(self)
        return self._lend()

    def _holder(self, writing: bool = False) -> Variable:
        """This Variable, or its twin in this thread's view."""
        return self if context.view is None else context.view.holder(self, writing)

    def _lend(self) -> jax.Array:
        """The stored array, which no step will overwrite from now on."""
        context.used_state, holder = True, self._holder()
        holder._value  # noqa: B018 - an initializer must not run while other threads wait
        return claims.holding({self}, claims.NOTHING, holder._share)

    def _share(self) -> jax.Array:
        self._exclusive = False
        return self._value

    def _store(self, value: jax.Array, exclusive: bool = False) -> None:
        stored = self.__dict__  # a step does this for each weight, and `setattr` takes too long
        stored["_value"], stored["_exclusive"] = value, exclusive

    def _twin(self) -> Variable:
        """A Variable that shares this one's buffer until either is written."""
        twin = object.__new__(Variable)
        vars(twin).update(vars(self), _value=self._share(), _exclusive=False)
        return twin

    @property
    def value(self) -> Tensor:
        """The current value, as a JAX array."""
        value = self._read()
        return value.astype(context.autocast) if self._autocast and context.autocast else value

    @property
    def dtype(self) -> str:
        """The dtype of `value`."""
        return context.autocast if self._autocast and context.autocast else self._dtype

    @property
    def trainable(self) -> bool:
        """Whether training updates this variable."""
        return self._trainable

    @trainable.setter
    def trainable(self, value: bool) -> None:
        self._trainable = bool(value)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    def numpy(self) -> np.ndarray:
        """A copy of the value, as a NumPy array."""
        value = self.value
        distribution = settings.values.distribution
        return np.array(value if distribution is None else distribution._gather(value))

    def assign(self, value: Tensor) -> Tensor:
        """Replace the value by another of the same shape."""
        value = self._checked(value)
        if context.frame is not None:
            context.frame.write(self, jnp.asarray(value))
            return context.frame.read(self)
        if isinstance(value, jax.core.Tracer) and (value := value.to_concrete_value()) is None:
            raise ValueError(
                f"Variable '{self.path}' was assigned inside a JAX transform, which would lose the "
                "update; use `keras_lite.ops.jit` and `keras_lite.ops.grad`, or `stateless_call`."
            )
        with nullcontext() if is_eager() else eagerly():
            placed = self._placed(value)
        if self._is_deferred:  # a twin would run the initializer
            self._store(placed)
        self._initializer = None
        claims.holding(claims.NOTHING, {self}, self._holder(writing=True)._store, placed)
        return placed

    def assign_add(self, value: Tensor) -> Tensor:
        """Add `value` in place."""
        return self.assign(self._read() + _as_array(value))

    def assign_sub(self, value: Tensor) -> Tensor:
        """Subtract `value` in place."""
        return self.assign(self._read() - _as_array(value))

    def _checked(self, value: Tensor) -> Tensor:
        value = _as_array(value)
        if value.shape != self.shape:
            raise ValueError(
                f"Variable '{self.path}' has shape {self.shape} but got a value of shape "
                f"{value.shape}; give it a value of its own shape."
            )
        if isinstance(value, np.ndarray):
            # Always a copy: JAX may alias host memory, which the caller is free to change.
            return np.array(value, self._storage_dtype)
        if value.dtype != self._storage_dtype or value.weak_type:
            return jax.lax.convert_element_type(value, self._storage_dtype)
        return value

    def _placed(self, value: Tensor) -> jax.Array:
        if value.dtype.itemsize == 8:  # only a dtype asked for by name survives "explicit_x64"
            value = jnp.asarray(value, value.dtype)
        if self._sharding is None:
            return jax.device_put(value) if isinstance(value, np.ndarray) else value
        is_local = isinstance(value, np.ndarray) or value.is_fully_addressable
        if isinstance(value, np.ndarray) or (is_local and not self._sharding.is_fully_addressable):
            host = np.asarray(value)
            return jax.make_array_from_callback(self.shape, self._sharding, host.__getitem__)
        return jax.device_put(value, self._sharding)

    def _operate(self, op_name: str, python: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
        others = [x for x in operands if isinstance(x, Operators) and not isinstance(x, Variable)]
        if others:
            return others[0]._operate(op_name, python, operands)
        if op_name == "get_item":
            return python(*unwrap(operands))
        values = list(map(_operand, operands))
        # `&`, `|` and `^` work on the bits of integers, and on the truth of floats.
        if op_name.startswith("logical_") and jnp.issubdtype(jnp.result_type(*values), jnp.inexact):
            return getattr(jnp, op_name)(*values)
        return python(*values)

    def __eq__(self, other: object) -> Any:
        return self.value == _operand(other)

    __hash__ = object.__hash__

    def __pos__(self) -> Tensor:
        return self.value

    def __round__(self, ndigits: int | None = None) -> Tensor:
        return jnp.round(self.value, ndigits or 0)

    def __iter__(self) -> Any:
        return iter(self.value)

    def __float__(self) -> float:
        return float(self.numpy())

    def __int__(self) -> int:
        return int(self.numpy())

    def __bool__(self) -> bool:
        raise TypeError(
            f"Variable '{self.path}' has no truth value; test `is not None`, or use its `.value`."
        )

    def __array__(self, dtype: DType = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.numpy(), dtype)

    def __jax_array__(self) -> Tensor:
        return self.value

    def __getstate__(self) -> dict[str, Any]:
        value = self._lend()
        return {**vars(self), "_value": value}

    def __repr__(self) -> str:
        shown = "" if self._is_deferred else f", value={self._lend()}"
        return f"<Variable path={self.path}, shape={self.shape}, dtype={self.dtype}{shown}>"


def unwrap(structure: Any) -> Any:
    """`structure` with each Variable replaced by its value."""
    if isinstance(structure, Variable):
        return structure.value
    if isinstance(structure, (list, tuple, dict)):
        leaves = tree.flatten(structure)
        if any(isinstance(x, Variable) for x in leaves):
            return tree.pack_sequence_as(structure, map(unwrap, leaves))
    return structure


def _operand(value: Any) -> Any:
    """JAX's operators take no lists."""
    return jnp.asarray(unwrap(value)) if isinstance(value, (list, tuple)) else unwrap(value)


def _as_array(value: Any) -> Tensor:
    value = value._read() if isinstance(value, Variable) else unwrap(value)
    if isinstance(value, jax.Array):
        return value
    if any(isinstance(x, jax.core.Tracer) for x in tree.flatten(value)):
        return jnp.asarray(value)
    return np.asarray(value)


def _dtype_of(given: Any, array: Tensor) -> DType:
    if array.dtype == np.float64 and not hasattr(given, "dtype"):
        return None
    is_jax = isinstance(array, jax.Array)
    return array.dtype if is_jax else jax.dtypes.canonicalize_dtype(array.dtype)


def _known_shape(shape: Shape, path: str) -> tuple[int, ...]:
    if shape is None:
        raise ValueError(f"Variable '{path}' has an initializer but no shape; pass `shape`.")
    if any(n is None or n < 0 for n in shape):
        raise ValueError(
            f"Variable '{path}' would have shape {tuple(shape)}; every size must be known, so "
            "give the layer an input in which that axis has a fixed size."
        )
    return tuple(int(n) for n in shape)


def _making_room(sharding: Any) -> Any:
    """A weight that is split is made in host memory, so that no device ever holds all of it."""
    is_split = sharding is not None and not sharding.is_fully_replicated
    has_host = "cpu" in (jax.config.values["jax_platforms"] or "cpu")
    return jax.default_device("cpu") if is_split and has_host else nullcontext()


def _sharding_for(variable: Variable, layout: Any) -> Any:
    if layout is None:
        variable._placed_by = settings.values.distribution
        return settings.values.distribution._variable_sharding(variable)
    if isinstance(layout, jax.sharding.Sharding):
        return layout
    return layout._sharding(variable.shape, f"variable '{variable.path}'")
