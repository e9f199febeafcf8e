"""`tf.math`."""

from __future__ import annotations

import builtins
import functools
from collections import namedtuple
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import special

from keras_lite import ops
from keras_lite.compat.tensorflow._op import (
    Own,
    as_activation,
    as_dtype,
    defined,
    ints,
    named,
    op,
    static,
    xp,
)
from keras_lite.core import checks
from keras_lite.core.types import Tensor, Tensors

_TopK = namedtuple("_TopK", "values indices")


def _as_floats(x: Any, y: Any) -> tuple[Any, Any]:
    if x.dtype.kind not in "iu" or y.dtype.kind not in "iu":
        return x, y
    dtype = "float32" if x.dtype.itemsize < 4 else "float64"
    return x.astype(dtype), y.astype(dtype)


def _same(x: Any, y: Any) -> Any:
    if x.dtype == object:  # text equals its bytes
        x, y = map(np.frompyfunc(lambda s: s.encode() if isinstance(s, str) else s, 1, 1), (x, y))
    return xp.asarray(x == y)


def _unless_zero(y: Any, function: Callable[[Any], Any]) -> Any:
    """Zero where `y` is. The inner `where` keeps the gradient finite there."""
    return xp.where(y == 0, xp.zeros_like(y), function(xp.where(y == 0, xp.ones_like(y), y)))


def _as_numpy(names: str) -> dict[str, str]:
    return {name: name for name in names.split()}


# NumPy's name for each, or a formula.
_UNARY: dict[str, Any] = {
    **_as_numpy("ceil conj cos cosh exp expm1 floor log log1p logical_not negative"),
    **_as_numpy("rint round sign sin sinh sqrt square tan tanh"),
    **{f"a{name}": f"arc{name}" for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh")},
    "is_finite": "isfinite", "is_inf": "isinf", "is_nan": "isnan",
    # JAX's slope at zero is 1, which would keep an L1 penalty from ever being at rest.
    "abs": lambda x: xp.where(x == 0, xp.zeros_like(x.real), xp.abs(x)),
    "reciprocal": lambda x: 1 / x,
    "reciprocal_no_nan": lambda x: _unless_zero(x, lambda x: 1 / x),
    "rsqrt": lambda x: 1 / xp.sqrt(x),
}  # fmt: skip
_JAX_UNARY = {
    "digamma": special.digamma, "erf": special.erf, "erfc": special.erfc, "erfinv": special.erfinv,
    "lgamma": special.gammaln, "log_sigmoid": jax.nn.log_sigmoid, "sigmoid": ops.sigmoid,
}  # fmt: skip
_BINARY: dict[str, Any] = {
    **_as_numpy("add subtract multiply greater greater_equal less less_equal"),
    **_as_numpy("logical_and logical_or logical_xor mod"),
    "floordiv": "floor_divide", "floormod": "mod", "pow": "power",
    "divide": lambda x, y: xp.divide(*_as_floats(x, y)),
    "truediv": lambda x, y: xp.divide(*_as_floats(x, y)),
    "divide_no_nan": lambda x, y: _unless_zero(y, lambda y: x / y),
    "multiply_no_nan": lambda x, y: _unless_zero(y, lambda y: x * y),
    "equal": _same,
    "not_equal": lambda x, y: ~_same(x, y),
    # On a tie the gradient goes to `x`, where JAX would split it. NaN wins on either side.
    "maximum": lambda x, y: xp.where((x >= y) | (x != x), x, y),
    "minimum": lambda x, y: xp.where((x <= y) | (x != x), x, y),
    "squared_difference": lambda x, y: xp.square(x - y),
    "xdivy": lambda x, y: x / xp.where(x == 0, xp.ones_like(y), y),
    "xlogy": lambda x, y: x * xp.log(xp.where(x == 0, xp.ones_like(y), y)),
}  # fmt: skip


def _mean(x: Any, axis: Any, keepdims: bool) -> Any:
    if x.dtype.kind not in "iu":
        return xp.mean(x, axis, keepdims=keepdims)
    total = xp.sum(x, axis, "int64", keepdims=keepdims)
    return xp.sign(total) * (xp.abs(total) // (x.size // total.size))


def _log_sum_exp(x: Any, axis: Any, keepdims: bool) -> Any:
    return special.logsumexp(x, axis, keepdims=keepdims)


def _euclidean_norm(x: Any, axis: Any, keepdims: bool) -> Any:
    return xp.sqrt(xp.sum(x * x, axis, keepdims=keepdims))


def _library() -> Any:
    """NumPy, or else our ops, which unlike JAX's find the extremes of 64 bits in compiled code."""
    return np if xp.module is np else ops


def _extreme(name: str, x: Any, axis: Any, keepdims: bool) -> Any:
    """Of no entries it is the dtype's opposite end."""
    dtype = as_dtype(x.dtype)
    ends = (-np.inf, np.inf) if not dtype.is_integer else (dtype.min, dtype.max)
    initial = {} if x.size else {"initial": ends[name == "min"]}
    return getattr(_library(), name)(x, axis, keepdims=keepdims, **initial)


_REDUCTIONS: dict[str, Any] = {
    **_as_numpy("all any prod std sum"),
    "max": functools.partial(_extreme, "max"), "min": functools.partial(_extreme, "min"),
    "variance": "var", "mean": _mean, "logsumexp": _log_sum_exp, "euclidean_norm": _euclidean_norm,
}  # fmt: skip


def _apply(rule: Any, *args: Any, **kwargs: Any) -> Any:
    return (getattr(xp, rule) if isinstance(rule, str) else rule)(*args, **kwargs)


def _unary(name: str, rule: Any) -> Any:
    def unary(x: Tensor) -> Tensor:
        return _apply(rule, x)

    return named(name, f"`{name}` of each entry.", unary, host=name in _UNARY)


def _binary(name: str, rule: Any) -> Any:
    def binary(x: Tensor, y: Tensor) -> Tensor:
        return _apply(rule, x, y)

    return named(name, f"`{name}` of each pair of entries, with broadcasting.", binary)


def _reduction(name: str, rule: Any) -> Any:
    def reduce(input_tensor: Tensor, axis: Any = None, keepdims: bool = False) -> Tensor:
        is_counted = name in ("sum", "mean", "prod") and input_tensor.dtype == bool
        if is_counted or (name in ("std", "variance") and input_tensor.dtype.kind in "biu"):
            raise ValueError(
                f"`reduce_{name}` got {input_tensor.dtype}; `tf.cast` it to a float first."
            )
        result = _apply(rule, input_tensor, ints(axis), keepdims=builtins.bool(keepdims))
        return result.astype(builtins.bool if name in ("all", "any") else input_tensor.dtype)

    return named(f"reduce_{name}", f"The {name} over `axis`, by default over all entries.", reduce)


def _segmented(name: str) -> tuple[Any, Any]:
    def unsorted(data: Tensor, segment_ids: Own, num_segments: Any) -> Tensor:
        ids, count = segment_ids.ravel(), static(num_segments)
        message = f"The segment id {{value}} is not below {count}; raise `num_segments`."
        checks.require(ids < count, ids, message)
        data = data.reshape(-1, *data.shape[segment_ids.ndim :])
        result = getattr(jax.ops, f"segment_{'sum' if name == 'mean' else name}")(data, ids, count)
        if name in ("max", "min"):  # an empty segment gets the extreme finite value
            ends = np.array([as_dtype(data.dtype).min, as_dtype(data.dtype).max], data.dtype)
            return jnp.clip(result, *jnp.asarray(ends, data.dtype))
        sizes = jax.ops.segment_sum(jnp.ones_like(data), ids, count)
        return result / jnp.maximum(sizes, 1) if name == "mean" else result

    def in_order(data: Tensor, segment_ids: Own) -> Tensor:
        count = static(segment_ids.max()) + 1
        result = unsorted(data, segment_ids, count)
        is_used = jax.ops.segment_sum(jnp.ones(data.shape), segment_ids, count) > 0
        return result if name == "prod" else jnp.where(is_used, result, 0).astype(data.dtype)

    doc = f"The {name} of the slices of `data` that share each id."
    return (
        named(f"unsorted_segment_{name}", doc, unsorted, host=False),
        named(f"segment_{name}", doc, in_order, host=False),
    )


globals().update(
    {
        function.__name__: function
        for function in (
            *(_unary(*item) for item in (_UNARY | _JAX_UNARY).items()),
            *(_binary(*item) for item in _BINARY.items()),
            *(_reduction(*item) for item in _REDUCTIONS.items()),
            *(f for name in ("sum", "mean", "max", "min", "prod") for f in _segmented(name)),
        )
    }
)


@op
def real(input: Tensor) -> Tensor:
    """The real part of each entry."""
    return xp.real(input)


@op
def imag(input: Tensor) -> Tensor:
    """The imaginary part of each entry."""
    return xp.imag(input)


@op
def angle(input: Tensor) -> Tensor:
    """The argument of each complex entry."""
    return xp.angle(input)


@op
def atan2(y: Tensor, x: Tensor) -> Tensor:
    """The angle of each point (x, y)."""
    return xp.arctan2(y, x)


@op
def add_n(inputs: Tensors) -> Tensor:
    """The sum of tensors of one shape."""
    if len({x.shape for x in inputs}) != 1:
        raise ValueError(
            f"`add_n` got the shapes {[x.shape for x in inputs]}; pass one or more alike."
        )
    return functools.reduce(xp.add, inputs)


@op(host=False)
def polyval(coeffs: Tensors, x: Tensor) -> Tensor:
    """The polynomial with these coefficients, the highest first."""
    return functools.reduce(lambda total, c: total * x + c, coeffs, jnp.zeros_like(x))


@op
def scalar_mul(scalar: Tensor, x: Tensor) -> Tensor:
    """`x` times a number."""
    return scalar * x


@op
def argmax(input: Tensor, axis: Any = None, output_type: Any = "int64") -> Tensor:
    """The index of the first largest entry along `axis`, by default the first axis."""
    return _library().argmax(input, static(axis) or 0).astype(as_dtype(output_type).dtype)


@op
def argmin(input: Tensor, axis: Any = None, output_type: Any = "int64") -> Tensor:
    """The index of the first smallest entry along `axis`, by default the first axis."""
    return _library().argmin(input, static(axis) or 0).astype(as_dtype(output_type).dtype)


@op
def count_nonzero(
    input: Tensor, axis: Any = None, keepdims: bool | None = None, dtype: Any = "int64"
) -> Tensor:
    """The number of entries that are not zero, false or empty."""
    return xp.sum(input.astype(bool), ints(axis), as_dtype(dtype).dtype, keepdims=bool(keepdims))


def _running(name: str, start: int, x: Any, axis: int, exclusive: bool, reverse: bool) -> Any:
    x = xp.moveaxis(x, static(axis), 0)
    x = x[::-1] if reverse else x
    x = xp.concatenate([xp.full_like(x[:1], start), x[:-1]]) if exclusive else x
    x = getattr(xp, name)(x, 0, x.dtype)
    return xp.moveaxis(x[::-1] if reverse else x, 0, static(axis))


@op
def cumsum(x: Tensor, axis: Any = 0, exclusive: bool = False, reverse: bool = False) -> Tensor:
    """Running sums along an axis; `exclusive` ones leave out the entry itself."""
    return _running("cumsum", 0, x, axis, exclusive, reverse)


@op
def cumprod(x: Tensor, axis: Any = 0, exclusive: bool = False, reverse: bool = False) -> Tensor:
    """Running products along an axis; `exclusive` ones leave out the entry itself."""
    return _running("cumprod", 1, x, axis, exclusive, reverse)


@op
def l2_normalize(x: Tensor, axis: Any = None, epsilon: float = 1e-12) -> Tensor:
    """`x`, scaled to an L2 norm of 1 over `axis`."""
    return x / xp.sqrt(xp.maximum(xp.sum(x * x, ints(axis), keepdims=True), epsilon))


@op(host=False)
def softmax(logits: Tensor, axis: int | None = None) -> Tensor:
    """Probabilities along `axis`, by default the last."""
    return ops.softmax(logits, -1 if axis is None else axis)


@op(host=False)
def log_softmax(logits: Tensor, axis: int | None = None) -> Tensor:
    """The logarithm of `softmax`, computed stably."""
    return jax.nn.log_softmax(logits, -1 if axis is None else axis)


@op(host=False)
def softplus(features: Tensor) -> Tensor:
    """`log(1 + exp(features))`."""
    return jax.nn.softplus(features)


@op
def softsign(features: Tensor) -> Tensor:
    """`features / (1 + |features|)`."""
    return features / (1 + xp.abs(features))


@op(host=False)
def top_k(input: Tensor, k: Any = 1, sorted: bool = True, index_type: Any = "int32") -> Any:
    """The `k` largest values on the last axis, always in order, and their indices."""
    values, indices = jax.lax.top_k(input, static(k))
    return _TopK(values, indices.astype(as_dtype(index_type).dtype))


@op
def in_top_k(targets: Own, predictions: Tensor, k: Any) -> Tensor:
    """Whether each row's target is among its `k` largest predictions, ties included."""
    own = xp.take_along_axis(predictions, targets[:, None], 1)
    return (xp.sum(predictions > own, 1) < static(k)) & xp.isfinite(own[:, 0])


@op(host=False)
def bincount(
    arr: Own,
    weights: Tensor | None = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = "int32",
    *,
    axis: int | None = None,
    binary_output: bool = False,
) -> Tensor:
    """How often each whole number occurs, or its total weight; with `axis=-1`, in each row."""
    checks.require(arr >= 0, arr, "`bincount` got {value}; pass numbers that are not negative.")
    length, most = static(minlength) or 0, static(maxlength)
    if length != most:
        length = builtins.max(length, static(arr.astype("int32").max(initial=-1)) + 1)
        length = length if most is None else builtins.min(length, most)
    weights = jnp.ones(arr.shape, as_dtype(dtype).dtype) if weights is None else weights
    count = functools.partial(jax.ops.segment_sum, num_segments=length)
    by_row = axis == -1 and arr.ndim == 2
    counts = jax.vmap(count)(weights, arr) if by_row else count(weights.ravel(), arr.ravel())
    return jnp.minimum(counts, 1) if binary_output else counts


@op(host=False)
def confusion_matrix(
    labels: Own,
    predictions: Own,
    num_classes: Any = None,
    weights: Own = None,
    dtype: Any = "int32",
) -> Tensor:
    """How often each label (row) met each prediction (column)."""
    if labels.size != predictions.size or builtins.max(labels.shape, default=1) != labels.size:
        raise ValueError(
            f"The labels have shape {labels.shape} and the predictions {predictions.shape}; give "
            "both as vectors of class numbers, with `tf.argmax(x, axis=1)` for scores."
        )
    pairs = jnp.stack([labels.ravel(), predictions.ravel()]).astype("int32")
    count = static(pairs.max() + 1 if num_classes is None else num_classes)
    checks.require_indices(
        pairs, count, f"The class {{value}} is not from 0 to {count - 1}; renumber."
    )
    dtype = as_dtype(dtype).dtype
    added = 1 if weights is None else weights.ravel().astype(dtype)
    return jnp.zeros((count, count), dtype).at[pairs[0], pairs[1]].add(added)


@op
def zero_fraction(value: Tensor) -> Tensor:
    """The share of entries that are zero."""
    return xp.mean(value == 0, dtype="float32")


for _name in ("log_sigmoid", "log_softmax", "sigmoid", "softmax", "softplus", "softsign", "tanh"):
    as_activation(globals()[_name])

__all__ = defined(globals())
