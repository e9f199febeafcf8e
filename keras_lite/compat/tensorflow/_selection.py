"""Ops that pick, place, order and clip entries."""

from __future__ import annotations

import functools
import math
from collections import namedtuple
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.compat.tensorflow import _op, linalg
from keras_lite.compat.tensorflow._op import Own, as_dtype, defined, ints, known, op, static, xp
from keras_lite.core import checks
from keras_lite.core.arguments import one_of
from keras_lite.core.types import Tensor, Tensors

_Unique = namedtuple("_Unique", "y idx")
_UniqueWithCounts = namedtuple("_UniqueWithCounts", "y idx count")


def _inside(indices: Any, count: Any) -> Any:
    """JAX would clamp an index out of range, and NumPy count a negative one from the end."""
    if indices.dtype.kind not in "iu":
        raise ValueError(f"The indices are {indices.dtype}; use `tf.cast(indices, tf.int32)`.")
    message = f"The index {{value}} is outside an axis of size {count}; keep it from 0 up to that."
    checks.require((indices >= 0) & (indices < count), indices, message)
    return indices.astype("int32")  # JAX cannot compile the gradient for 64 bits


def _batch_indices(indices: Any, batch_dims: int, rank: int) -> list[Any]:
    """Index arrays of `rank` axes that pair each batch entry with itself."""
    return [
        xp.arange(n).reshape([n if i == axis else 1 for i in range(rank)])
        for axis, n in enumerate(indices.shape[:batch_dims])
    ]


@op
def gather(
    params: Tensor,
    indices: Own,
    validate_indices: Any = None,
    axis: Any = None,
    batch_dims: int = 0,
) -> Tensor:
    """The slices of `params` at `indices`. The first `batch_dims` axes of the two go together."""
    batch_dims += indices.ndim if batch_dims < 0 else 0
    axis = batch_dims if axis is None else static(axis) % params.ndim
    indices = _inside(indices, params.shape[axis])
    if not batch_dims:
        return xp.take(params, indices, axis, mode="clip")
    front = xp.moveaxis(params, axis, batch_dims)
    picked = front[(*_batch_indices(indices, batch_dims, indices.ndim), indices)]
    skipped = range(axis - batch_dims)
    return xp.moveaxis(
        picked, [indices.ndim + i for i in skipped], [batch_dims + i for i in skipped]
    )


def _coordinates(indices: Any, sizes: Any) -> tuple[Any, ...]:
    return tuple(_inside(indices[..., i], sizes[i]) for i in range(indices.shape[-1]))


@op
def gather_nd(params: Tensor, indices: Own, batch_dims: int = 0) -> Tensor:
    """The entries or slices of `params` whose coordinates lie along the last axis of `indices`."""
    batch = _batch_indices(indices, batch_dims, indices.ndim - 1)
    return params[(*batch, *_coordinates(indices, params.shape[batch_dims:]))]


@op(host=False)
def scatter_nd(indices: Own, updates: Tensor, shape: Any) -> Tensor:
    """Zeros, with `updates` added at the coordinates in `indices`."""
    return jnp.zeros(ints(shape), updates.dtype).at[_coordinates(indices, ints(shape))].add(updates)


def _scatter(name: str, method: str) -> Any:
    def scatter(tensor: Tensor, indices: Own, updates: Tensor) -> Tensor:
        return getattr(tensor.at[_coordinates(indices, tensor.shape)], method)(updates)

    doc = f"`tensor` after a `{method}` of `updates` at the coordinates in `indices`."
    return _op.named(f"tensor_scatter_nd_{name}", doc, scatter, host=False)


tensor_scatter_nd_update = _scatter("update", "set")
tensor_scatter_nd_add = _scatter("add", "add")
tensor_scatter_nd_sub = _scatter("sub", "subtract")
tensor_scatter_nd_max = _scatter("max", "max")
tensor_scatter_nd_min = _scatter("min", "min")


@op
def where(condition: Own, x: Tensor | None = None, y: Tensor | None = None) -> Tensor:
    """`x` where `condition` holds and `y` elsewhere; without them, where it holds."""
    if (x is None) != (y is None):
        raise ValueError("`tf.where` got only one of `x` and `y`; pass both or neither.")
    if x is None:
        return xp.asarray(np.argwhere(*known(condition)), "int64")
    return xp.where(condition, x, y)


@op
def boolean_mask(tensor: Tensor, mask: Own, axis: int | None = None) -> Tensor:
    """The entries or slices of `tensor` where `mask`, which starts at `axis`, holds."""
    return tensor[(slice(None),) * (axis or 0) + (known(mask)[0].astype(bool),)]


@op
def dynamic_partition(data: Tensor, partitions: Own, num_partitions: int) -> list[Tensor]:
    """For each number below `num_partitions`, the slices of `data` that are marked with it."""
    marks = _inside(known(partitions)[0], num_partitions)
    return [data[marks == i] for i in range(num_partitions)]


@op(host=False)
def dynamic_stitch(indices: Any, data: Tensors) -> Tensor:
    """Undoes `dynamic_partition`: the slices of `data[i]` go to the places in `indices[i]`."""
    places = [np.asarray(static(part), "int32") for part in indices]
    slices = [x.reshape(at.size, *x.shape[at.ndim :]) for at, x in zip(places, data, strict=True)]
    last = {at: i for i, at in enumerate(np.concatenate([at.ravel() for at in places]).tolist())}
    joined = jnp.concatenate(slices)
    blank = jnp.zeros((max(last, default=-1) + 1, *joined.shape[1:]), joined.dtype)
    return blank.at[np.array(list(last), int)].set(joined[np.array(list(last.values()), int)])


@op
def unravel_index(indices: Own, dims: Any) -> Tensor:
    """The coordinates, one row for each axis, of places in a flattened tensor of shape `dims`."""
    places = _inside(indices, math.prod(ints(dims)))
    return xp.stack(xp.unravel_index(places, ints(dims))).astype(indices.dtype)


@op
def unique_with_counts(x: Tensor, out_idx: Any = "int32") -> Any:
    """What `unique` gives, and how often each value occurs."""
    _, first, inverse, counts = np.unique(known(x)[0], True, True, True)
    order, dtype = np.argsort(first), as_dtype(out_idx).dtype
    places = xp.asarray(np.argsort(order)[inverse], dtype)
    return _UniqueWithCounts(x[first[order]], places, xp.asarray(counts[order], dtype))


@op
def unique(x: Tensor, out_idx: Any = "int32") -> Any:
    """The distinct values in order of first appearance, and each entry's place among them."""
    return _Unique(*unique_with_counts(x, out_idx)[:2])


def _is_descending(direction: str) -> bool:
    return one_of("direction", direction, ("ASCENDING", "DESCENDING")) == "DESCENDING"


@op(host=False)
def sort(values: Tensor, axis: int = -1, direction: str = "ASCENDING") -> Tensor:
    """`values` in order along an axis."""
    return jnp.sort(values, axis, descending=_is_descending(direction))


@op(host=False)
def argsort(
    values: Tensor, axis: int = -1, direction: str = "ASCENDING", stable: bool = False
) -> Tensor:
    """The indices that put `values` in order. Equal values always keep theirs."""
    return jnp.argsort(values, axis, descending=_is_descending(direction)).astype("int32")


@op(host=False)
def searchsorted(
    sorted_sequence: Tensor, values: Tensor, side: str = "left", out_type: Any = "int32"
) -> Tensor:
    """Where each of `values` would go in the sorted last axis."""
    search = jnp.vectorize(functools.partial(jnp.searchsorted, side=side), signature="(n),(m)->(m)")
    return search(sorted_sequence, values).astype(as_dtype(out_type).dtype)


@op
def clip_by_value(t: Tensor, clip_value_min: Tensor, clip_value_max: Tensor) -> Tensor:
    """`t`, kept within the bounds. An entry on a bound keeps its whole gradient."""
    return xp.where(
        t < clip_value_min, clip_value_min, xp.where(t > clip_value_max, clip_value_max, t)
    )


@op
def clip_by_norm(t: Tensor, clip_norm: Tensor, axes: Any = None) -> Tensor:
    """`t`, scaled down where its L2 norm over `axes` exceeds `clip_norm`."""
    squares = xp.sum(t * t, ints(axes), keepdims=True)
    return t * clip_norm / xp.sqrt(xp.maximum(squares, clip_norm * clip_norm))


def clip_by_global_norm(
    t_list: Any, clip_norm: Any, use_norm: Any = None, name: str | None = None
) -> tuple[list[Any], Any]:
    """The tensors, scaled down together to a joint norm of `clip_norm`, and the norm they had."""
    norm = linalg.global_norm(t_list) if use_norm is None else _op.convert(use_norm)
    scale = clip_norm / jnp.maximum(norm, clip_norm)
    return [None if t is None else _op.convert(t) * scale for t in t_list], norm


@op(host=False)
def histogram_fixed_width(
    values: Tensor, value_range: Tensor, nbins: int = 100, dtype: Any = "int32"
) -> Tensor:
    """How many values fall in each of `nbins` equal bins. The outer bins take what is beyond."""
    scaled = (values.ravel() - value_range[0]) / (value_range[1] - value_range[0])
    bins = jnp.clip(jax.lax.floor(scaled * nbins), 0, nbins - 1).astype("int32")
    return jnp.bincount(bins, length=nbins).astype(as_dtype(dtype).dtype)


__all__ = defined(globals())
