"""The array functions of Keras 2's `backend`, which `tensorflow.keras` still has as `K.*`."""

from __future__ import annotations

import builtins
import functools
import math as python_math
from typing import Any

import numpy as np

from keras_lite import ops
from keras_lite.compat.arrays import is_compiling
from keras_lite.compat.tensorflow import (
    _control,
    _creation,
    _layout,
    _op,
    _selection,
    _session,
    _tape,
    _variables,
    dtypes,
    math,
    random,
)
from keras_lite.compat.tensorflow._op import as_dtype, defined, op, xp
from keras_lite.core.settings import floatx
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.tensors import is_sparse as _is_sparse
from keras_lite.core.tensors import to_dense as _to_dense
from keras_lite.core.types import Tensor

_math: Any = math  # a table makes most of its names
_FROM_MATH = """abs cos equal exp greater greater_equal less less_equal log maximum minimum
    not_equal round sigmoid sign sin square tanh"""
globals().update({name: getattr(math, name) for name in _FROM_MATH.split()})
cast, cumprod, cumsum, l2_normalize = dtypes.cast, math.cumprod, math.cumsum, math.l2_normalize
foldl, foldr, name_scope = _control.foldl, _control.foldr, _session.name_scope
_SHARED = "cast cumprod cumsum foldl foldr l2_normalize name_scope"


def _reduction(name: str, reduce: Any, counts: bool = False) -> Any:
    def reduction(x: Tensor, axis: Any = None, keepdims: bool = False) -> Tensor:
        return reduce(x.astype(floatx()) if counts and x.dtype == bool else x, axis, keepdims)

    return _op.named(name, f"`tf.math.{reduce.__name__}`.", reduction)


all, any = _reduction("all", _math.reduce_all), _reduction("any", _math.reduce_any)
max, min = _reduction("max", _math.reduce_max), _reduction("min", _math.reduce_min)
sum, prod = _reduction("sum", _math.reduce_sum), _reduction("prod", _math.reduce_prod)
mean = _reduction("mean", _math.reduce_mean, counts=True)
std = _reduction("std", _math.reduce_std, counts=True)
var = _reduction("var", _math.reduce_variance, counts=True)


def argmax(x: Any, axis: int = -1) -> Any:
    """The index of the first largest entry along `axis`."""
    return math.argmax(x, axis)


def argmin(x: Any, axis: int = -1) -> Any:
    """The index of the first smallest entry along `axis`."""
    return math.argmin(x, axis)


def sqrt(x: Any) -> Any:
    """The square root, or zero for what is negative."""
    return _math.sqrt(_math.maximum(x, 0))


def pow(x: Any, a: Any) -> Any:
    """`x` to the power of `a`."""
    return _math.pow(x, a)


def clip(x: Any, min_value: Any, max_value: Any) -> Any:
    """`x`, kept within the bounds, of which either may be `None`."""
    x = x if max_value is None else _math.minimum(x, max_value)
    return x if min_value is None else _math.maximum(x, min_value)


@op
def dot(x: Tensor, y: Tensor) -> Tensor:
    """The sum of products over the last axis of `x` and the last but one of `y`."""
    return xp.dot(x, y)


@op
def batch_dot(x: Tensor, y: Tensor, axes: Any = None) -> Tensor:
    """`dot` for each row of a batch, over one axis of each side. It keeps at least two axes."""
    if axes is None:
        axes = (x.ndim - 1, builtins.max(y.ndim - 2, 1))
    first, second = (axes, axes) if isinstance(axes, int) else axes
    if 0 in (first % x.ndim, second % y.ndim):
        raise ValueError(f"`axes` is {axes}; leave out the batch axis, 0.")
    x, y = xp.moveaxis(x, first, -1), xp.moveaxis(y, second, 1)
    rows, columns = x.shape[1:-1], y.shape[2:]
    left = x.reshape(x.shape[0], python_math.prod(rows), x.shape[-1])
    right = y.reshape(*y.shape[:2], python_math.prod(columns))
    return xp.matmul(left, right).reshape(x.shape[0], *(rows + columns or (1,)))


def switch(condition: Any, then_expression: Any, else_expression: Any) -> Any:
    """The one or the other, each a tensor or a function. `condition` covers the leading axes."""
    branches = [
        x if callable(x) else functools.partial(_layout.identity, x)
        for x in (then_expression, else_expression)
    ]
    if not ndim(condition := cast(condition, "bool")):
        return _control.cond(condition, branches[0], branches[1])
    then, otherwise = (branch() for branch in branches)
    widened = condition[(..., *[None] * (ndim(then) - ndim(condition)))]
    return _selection.where(widened, then, otherwise)


def map_fn(fn: Any, elems: Any, name: str | None = None, dtype: Any = None) -> Any:
    """`tf.map_fn`."""
    return _control.map_fn(fn, elems, dtype)


def stop_gradient(variables: Any) -> Any:
    """`tf.stop_gradient` of a tensor, or of each in a list."""
    if isinstance(variables, (list, tuple)):
        return [_tape.stop_gradient(x) for x in variables]
    return _tape.stop_gradient(variables)


# Shapes and layout


def int_shape(x: Any) -> tuple[int | None, ...]:
    """The sizes as Python numbers, with `None` for those that are not known."""
    return tuple(n if isinstance(n, int) else None for n in x.shape)


def shape(x: Any) -> Any:
    """`tf.shape`."""
    return _creation.shape(x)


def ndim(x: Any) -> int:
    """The number of axes."""
    return len(x.shape)


def dtype(x: Any) -> str:
    """The name of the dtype."""
    return as_dtype(x.dtype).name


def count_params(x: Any) -> int:
    """The number of entries."""
    return python_math.prod(x.shape)


def reshape(x: Any, shape: Any) -> Any:
    """`tf.reshape`."""
    return _layout.reshape(x, shape)


def flatten(x: Any) -> Any:
    """All entries as a vector."""
    return _layout.reshape(x, -1)


def batch_flatten(x: Any) -> Any:
    """Each row of a batch as a vector."""
    return _layout.reshape(x, (-1, python_math.prod(x.shape[1:])))


def expand_dims(x: Any, axis: int = -1) -> Any:
    """`x` with a new axis of size 1."""
    return _layout.expand_dims(x, axis)


def squeeze(x: Any, axis: int) -> Any:
    """`x` without an axis of size 1."""
    return _layout.squeeze(x, [axis])


def transpose(x: Any) -> Any:
    """`x` with its axes reversed."""
    return _layout.transpose(x)


def permute_dimensions(x: Any, pattern: Any) -> Any:
    """`x` with its axes in the order `pattern`."""
    return _layout.transpose(x, pattern)


def reverse(x: Any, axes: Any) -> Any:
    """`x`, backwards along one axis or several."""
    return _layout.reverse(x, axes)


def concatenate(tensors: Any, axis: int = -1) -> Any:
    """Join tensors along an existing axis."""
    return _layout.concat(list(tensors), axis)


def stack(x: Any, axis: int = 0) -> Any:
    """Join tensors along a new axis."""
    return _layout.stack(x, axis)


def tile(x: Any, n: Any) -> Any:
    """`x`, repeated so many times along each axis."""
    return _layout.tile(x, n)


def repeat(x: Any, n: int) -> Any:
    """(rows, features) repeated to (rows, n, features)."""
    return _layout.tile(_layout.expand_dims(x, 1), (1, n, 1))


def repeat_elements(x: Any, rep: int, axis: int) -> Any:
    """Each slice along `axis`, `rep` times."""
    return _layout.repeat(x, rep, axis)


def gather(reference: Any, indices: Any) -> Any:
    """The rows of `reference` at `indices`."""
    return _selection.gather(reference, indices)


def is_sparse(tensor: Any) -> bool:
    """Whether `tensor` is one of JAX's sparse arrays."""
    return _is_sparse(tensor)


def to_dense(tensor: Any) -> Any:
    """`tensor` with its zeros filled in, if it is sparse."""
    return _to_dense(tensor)


# New tensors and Variables. A dtype of `None` is `floatx()`.


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str | None = None) -> Any:
    """`tf.constant`."""
    return _creation.constant(value, dtype or floatx(), shape)


def cast_to_floatx(x: Any) -> Any:
    """A tensor, or else a NumPy array, in the default floating dtype."""
    is_tensor = _creation.is_tensor(x) or isinstance(x, KerasTensor)
    return cast(x, floatx()) if is_tensor else np.asarray(x, floatx())


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = "int32") -> Any:
    """`tf.range`."""
    return cast(_creation.range(start, stop, step), dtype)


def one_hot(indices: Any, num_classes: int) -> Any:
    """`tf.one_hot`."""
    return _creation.one_hot(indices, num_classes)


def variable(value: Any, dtype: Any = None, name: str | None = None, constraint: Any = None) -> Any:
    """A `tf.Variable`."""
    return _variables.Variable(value, name=name, dtype=dtype or floatx(), constraint=constraint)


def _stored(value: Any, name: str | None) -> Any:
    """Keras 2 made Variables here, which programs assign to. Compiled code wants only the value."""
    return value if is_compiling() else variable(value, value.dtype, name)


def zeros(shape: Any, dtype: Any = None, name: str | None = None) -> Any:
    """A Variable of zeros."""
    return _stored(_creation.zeros(shape, dtype), name)


def ones(shape: Any, dtype: Any = None, name: str | None = None) -> Any:
    """A Variable of ones."""
    return _stored(_creation.ones(shape, dtype), name)


def zeros_like(x: Any, dtype: Any = None, name: str | None = None) -> Any:
    """`tf.zeros_like`."""
    return _creation.zeros_like(x, dtype)


def ones_like(x: Any, dtype: Any = None, name: str | None = None) -> Any:
    """`tf.ones_like`."""
    return _creation.ones_like(x, dtype)


def eye(size: int, dtype: Any = None, name: str | None = None) -> Any:
    """A Variable that holds an identity matrix."""
    return _stored(_creation.eye(size, dtype=dtype), name)


def random_normal(
    shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Any:
    """`tf.random.normal`."""
    return random.normal(shape, mean, stddev, dtype, seed)


def truncated_normal(
    shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Any:
    """`tf.random.truncated_normal`."""
    return random.truncated_normal(shape, mean, stddev, dtype, seed)


def random_uniform(
    shape: Any, minval: Any = 0.0, maxval: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Any:
    """`tf.random.uniform`."""
    return random.uniform(shape, minval, maxval, dtype, seed)


def random_bernoulli(shape: Any, p: Any = 0.0, dtype: Any = None, seed: Any = None) -> Any:
    """Ones with the probability `p`, and zeros."""
    return cast(random.uniform(shape, seed=seed) < p, dtype)


def random_normal_variable(
    shape: Any, mean: Any, scale: Any, dtype: Any = None, name: str | None = None, seed: Any = None
) -> Any:
    """A Variable that holds `random_normal`."""
    return _stored(random_normal(shape, mean, scale, dtype, seed), name)


def random_uniform_variable(
    shape: Any, low: Any, high: Any, dtype: Any = None, name: str | None = None, seed: Any = None
) -> Any:
    """A Variable that holds `random_uniform`."""
    return _stored(random_uniform(shape, low, high, dtype, seed), name)


def get_value(x: Any) -> Any:
    """The value of a tensor or a Variable in NumPy; anything else as it is."""
    return ops.convert_to_numpy(x)[()] if _creation.is_tensor(x) else x


def eval(x: Any) -> Any:
    """`get_value`."""
    return get_value(x)


def batch_get_value(tensors: Any) -> list[Any]:
    """`get_value` of each."""
    return [get_value(x) for x in tensors]


def set_value(x: Any, value: Any) -> None:
    """Assign to a Variable."""
    x.assign(value)


def batch_set_value(tuples: Any) -> None:
    """Assign to the Variable of each (variable, value) pair."""
    for x, value in tuples:
        x.assign(value)


def update(x: Any, new_x: Any) -> Any:
    """Assign to a Variable, and return the new value."""
    return x.assign(new_x)


def update_add(x: Any, increment: Any) -> Any:
    """Add to a Variable, and return the new value."""
    return x.assign_add(increment)


def update_sub(x: Any, decrement: Any) -> Any:
    """Subtract from a Variable, and return the new value."""
    return x.assign_sub(decrement)


def moving_average_update(x: Any, value: Any, momentum: Any) -> Any:
    """Keep the share `momentum` of a Variable, and take the rest from `value`."""
    return x.assign(x * momentum + value * (1 - momentum))


__all__ = defined(globals(), f"{_FROM_MATH} {_SHARED}")
