"""Sums, extremes and statistics along axes; `axis=None` means all of them."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from keras_lite.core.dtypes import requested
from keras_lite.core.operation import op
from keras_lite.core.tensors import is_sparse
from keras_lite.core.types import Axis, DType, Tensor
from keras_lite.ops import sparse
from keras_lite.ops.nn.arguments import as_axes, floating

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "average", "corrcoef", "count_nonzero", "cov",
    "cumprod", "cumsum", "diff", "max", "mean", "median", "min", "nanargmax", "nanargmin",
    "nancumprod", "nancumsum", "nanmax", "nanmean", "nanmedian", "nanmin", "nanpercentile",
    "nanprod", "nanquantile", "nanstd", "nansum", "nanvar", "percentile", "prod", "ptp", "quantile",
    "std", "sum", "trapezoid", "var",
]  # fmt: skip


@op(sparse=True)
def sum(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The sum.

    `axis` is one axis, several, or `None` for all. With `keepdims` they stay, with size 1.

    >>> x = ops.array([[1, 2], [3, 4]])
    >>> int(ops.sum(x)), ops.sum(x, axis=0).tolist()
    (10, [4, 6])
    """
    return sparse.total(x, axis, keepdims) if is_sparse(x) else jnp.sum(x, axis, keepdims=keepdims)


@op(sparse=True)
def mean(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The arithmetic mean.

    `axis` is one axis, several, or `None` for all. With `keepdims` they stay, with size 1.

    >>> ops.mean(ops.array([[1, 2], [3, 4]]), axis=1, keepdims=True).tolist()
    [[1.5], [3.5]]
    """
    if not is_sparse(x):
        return jnp.mean(floating(x), as_axes(axis), keepdims=keepdims)
    total = sparse.total(floating(x), axis, keepdims)
    return sparse.map_values(lambda values: values / (x.size // total.size), total)


@op
def prod(x: Tensor, axis: Axis = None, keepdims: bool = False, dtype: DType = None) -> Tensor:
    """The product, computed in `dtype` if that is given.

    `axis` is one axis, several, or `None` for all. With `keepdims` they stay, with size 1.
    """
    return jnp.prod(x, axis, requested(dtype), keepdims=keepdims)


def _extreme(name: str, x: Tensor, axis: Axis, keepdims: bool, initial: Any = None) -> Tensor:
    """`jnp.max` or `jnp.min`, whose starting value has 32 bits in compiled code even for int64."""
    if x.dtype not in ("int64", "uint64") or not x.size:
        return getattr(jnp, name)(x, axis, keepdims=keepdims, initial=initial)
    axes = np.atleast_1d(np.arange(x.ndim)[slice(None) if axis is None else np.array(axis, int)])
    result = getattr(lax, f"reduce_{name}")(x, tuple(axes.tolist()))
    if initial is not None:
        result = getattr(jnp, f"{name}imum")(result, jnp.asarray(initial, x.dtype))
    return jnp.expand_dims(result, axes.tolist()) if keepdims else result


def _position(name: str, x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    """`jnp.argmax` or `jnp.argmin`, which cannot be compiled for 64 bits."""
    if x.dtype in ("int64", "uint64", "float64"):
        return jnp.argmax(
            (x == _extreme(name, x, axis, True)) | jnp.isnan(x), axis, keepdims=keepdims
        )
    return getattr(jnp, f"arg{name}")(x, axis, keepdims=keepdims)


@op
def max(
    x: Tensor, axis: Axis = None, keepdims: bool = False, initial: float | None = None
) -> Tensor:
    """The greatest value, counting `initial` as one of them.

    `axis` is one axis, several, or `None` for all. With `keepdims` they stay, with size 1.
    """
    return _extreme("max", x, axis, keepdims, initial)


@op
def min(
    x: Tensor, axis: Axis = None, keepdims: bool = False, initial: float | None = None
) -> Tensor:
    """The least value, counting `initial` as one of them.

    `axis` is one axis, several, or `None` for all. With `keepdims` they stay, with size 1.
    """
    return _extreme("min", x, axis, keepdims, initial)


@op
def all(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """Whether every value is nonzero.

    `axis` is one axis, several, or `None` for all. With `keepdims` they stay, with size 1.
    """
    return jnp.all(x, as_axes(axis), keepdims=keepdims)


@op
def any(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """Whether some value is nonzero.

    `axis` is one axis, several, or `None` for all. With `keepdims` they stay, with size 1.
    """
    return jnp.any(x, as_axes(axis), keepdims=keepdims)


@op
def argmax(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The position of the first greatest value.

    It counts along `axis`, or in the flattened `x` for `None`. `keepdims` leaves that axis with
    size 1.

    >>> ops.argmax(ops.array([[0.1, 0.7, 0.2], [0.5, 0.3, 0.2]]), axis=-1).tolist()
    [1, 0]
    """
    return _position("max", x, axis, keepdims)


@op
def argmin(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The position of the first least value.

    It counts along `axis`, or in the flattened `x` for `None`. `keepdims` leaves that axis with
    size 1.
    """
    return _position("min", x, axis, keepdims)


@op
def ptp(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The distance from the least value to the greatest.

    `axis` is one axis, several, or `None` for all. With `keepdims` they stay, with size 1.
    """
    return jnp.ptp(x, as_axes(axis), keepdims=keepdims)


@op
def std(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The standard deviation, dividing by the count.

    `axis` is one axis, several, or `None` for all. With `keepdims` they stay, with size 1.
    """
    return jnp.std(floating(x), as_axes(axis), keepdims=keepdims)


@op
def var(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The variance, dividing by the count.

    `axis` is one axis, several, or `None` for all. With `keepdims` they stay, with size 1.
    """
    return jnp.var(floating(x), as_axes(axis), keepdims=keepdims)


@op
def median(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The middle value, or the mean of the middle two.

    `axis` is one axis, several, or `None` for all. With `keepdims` they stay, with size 1.
    """
    return jnp.median(floating(x), as_axes(axis), keepdims=keepdims)


@op
def nanargmax(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """`argmax(x, axis, keepdims)` without the NaNs; -1 if nothing else is there."""
    return jnp.nanargmax(x, axis, keepdims=keepdims)


@op
def nanargmin(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """`argmin(x, axis, keepdims)` without the NaNs; -1 if nothing else is there."""
    return jnp.nanargmin(x, axis, keepdims=keepdims)


@op
def nanmax(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """`max(x, axis, keepdims)` without the NaNs."""
    return jnp.nanmax(x, as_axes(axis), keepdims=keepdims)


@op
def nanmin(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """`min(x, axis, keepdims)` without the NaNs."""
    return jnp.nanmin(x, as_axes(axis), keepdims=keepdims)


@op
def nanmean(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """`mean(x, axis, keepdims)` without the NaNs."""
    return jnp.nanmean(floating(x), as_axes(axis), keepdims=keepdims)


@op
def nanmedian(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """`median(x, axis, keepdims)` without the NaNs."""
    return jnp.nanmedian(floating(x), as_axes(axis), keepdims=keepdims)


@op
def nanprod(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """`prod(x, axis, keepdims)` without the NaNs."""
    return jnp.nanprod(x, as_axes(axis), keepdims=keepdims)


@op
def nanstd(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """`std(x, axis, keepdims)` without the NaNs."""
    return jnp.nanstd(floating(x), as_axes(axis), keepdims=keepdims)


@op
def nansum(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """`sum(x, axis, keepdims)` without the NaNs."""
    return jnp.nansum(x, as_axes(axis), keepdims=keepdims)


@op
def nanvar(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """`var(x, axis, keepdims)` without the NaNs."""
    return jnp.nanvar(floating(x), as_axes(axis), keepdims=keepdims)


@op
def quantile(
    x: Tensor, q: Tensor, axis: Axis = None, method: str = "linear", keepdims: bool = False
) -> Tensor:
    """The values below which the fractions `q` of the data lie.

    Between two values, `method` decides: "linear", "lower", "higher", "midpoint" or "nearest".
    `axis` is one axis, several, or `None` for all. With `keepdims` they stay, with size 1.
    """
    return jnp.quantile(x, q, as_axes(axis), method=method, keepdims=keepdims)


@op
def percentile(
    x: Tensor, q: Tensor, axis: Axis = None, method: str = "linear", keepdims: bool = False
) -> Tensor:
    """The values below which the percentages `q` of the data lie.

    Between two values, `method` decides: "linear", "lower", "higher", "midpoint" or "nearest".
    `axis` is one axis, several, or `None` for all. With `keepdims` they stay, with size 1.
    """
    return jnp.percentile(x, q, as_axes(axis), method=method, keepdims=keepdims)


@op
def nanquantile(
    x: Tensor, q: Tensor, axis: Axis = None, method: str = "linear", keepdims: bool = False
) -> Tensor:
    """`quantile(x, q, axis, method, keepdims)` without the NaNs."""
    return jnp.nanquantile(x, q, as_axes(axis), method=method, keepdims=keepdims)


@op
def nanpercentile(
    x: Tensor, q: Tensor, axis: Axis = None, method: str = "linear", keepdims: bool = False
) -> Tensor:
    """`percentile(x, q, axis, method, keepdims)` without the NaNs."""
    return jnp.nanpercentile(x, q, as_axes(axis), method=method, keepdims=keepdims)


@op
def cumsum(x: Tensor, axis: int | None = None, dtype: DType = None) -> Tensor:
    """The running sum along `axis`, or of the flattened `x`, in `dtype` if that is given."""
    return jnp.cumsum(x, axis, requested(dtype))


@op
def cumprod(x: Tensor, axis: int | None = None, dtype: DType = None) -> Tensor:
    """The running product along `axis`, or of the flattened `x`, in `dtype` if that is given."""
    return jnp.cumprod(x, axis, requested(dtype))


@op
def nancumsum(x: Tensor, axis: int | None = None, dtype: DType = None) -> Tensor:
    """`cumsum(x, axis, dtype)` with NaN counted as 0."""
    return jnp.nancumsum(x, axis, requested(dtype))


@op
def nancumprod(x: Tensor, axis: int | None = None, dtype: DType = None) -> Tensor:
    """`cumprod(x, axis, dtype)` with NaN counted as 1."""
    return jnp.nancumprod(x, axis, requested(dtype))


@op
def count_nonzero(x: Tensor, axis: Axis = None) -> Tensor:
    """How many values along `axis` are not zero, or how many in all for `None`."""
    return jnp.count_nonzero(x, axis).astype("int32")


@op
def average(x: Tensor, axis: Axis = None, weights: Tensor = None) -> Tensor:
    """The mean along `axis`, or of everything, weighted by `weights` if they are given."""
    return jnp.average(x, as_axes(axis), weights)


@op(operands=("y",))
def trapezoid(y: Tensor, x: Tensor = None, dx: float = 1.0, axis: int = -1) -> Tensor:
    """The integral of `y` along `axis` by the trapezoid rule, at the points `x` or `dx` apart."""
    return jnp.trapezoid(y, x, dx, axis)


@op
def diff(a: Tensor, n: int = 1, axis: int = -1) -> Tensor:
    """The differences between neighbours along `axis` of `a`, taken `n` times."""
    return jnp.diff(a, n, axis)


@op
def cov(x: Tensor) -> Tensor:
    """The sample covariances between the rows of `x`."""
    return jnp.cov(floating(x))


@op
def corrcoef(x: Tensor) -> Tensor:
    """Pearson's correlations between the rows of `x`."""
    return jnp.corrcoef(floating(x))


amax, amin = max, min
