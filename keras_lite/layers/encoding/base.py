"""What the encoding layers share: running on the host, adapting, and turning ids into vectors."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite import tree
from keras_lite.core import dtypes
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.types import Shape
from keras_lite.hostdata import columns
from keras_lite.hostdata.text import Text, is_text
from keras_lite.layers.call import Call
from keras_lite.layers.layer import Layer
from keras_lite.ops.sparse import library

MODES = ("int", "one_hot", "multi_hot", "count")


def renamed(mode: str) -> str:
    """Today's name for an `output_mode`. Keras still takes two older ones."""
    return "multi_hot" if mode == "binary" else "tf_idf" if mode == "tf-idf" else mode


def is_traced(x: Any) -> bool:
    """Whether `x` stands for a value inside a compiled program."""
    return isinstance(x.codes if isinstance(x, Text) else x, jax.core.Tracer)


def on_host(x: Any) -> Any:
    """`x` as a NumPy array, unless it is traced."""
    if is_traced(x):
        return x
    return x.unpack() if isinstance(x, Text) else columns.to_numpy(x)


class HostLayer(Layer):
    """A layer written in NumPy. Inside a compiled program, it runs through a callback."""

    _runs_on_host = True

    def _output(self, shape: Shape) -> tuple[Shape, str]:
        """The output's shape and dtype, given the shape of the (first) input."""
        raise NotImplementedError

    def _longest(self) -> int:
        """The most bytes in a string of the output."""
        raise NotImplementedError

    def _inputs(self, inputs: Any) -> Any:
        return on_host(inputs)

    def _convert_arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not args and "inputs" in kwargs:
            args, kwargs = (kwargs["inputs"],), {k: v for k, v in kwargs.items() if k != "inputs"}
        return (*map(self._inputs, args[:1]), *args[1:]), kwargs

    def compute_output_spec(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return KerasTensor(*self._output(tree.flatten(inputs)[0].shape))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        several = input_shape and isinstance(input_shape[0], (list, tuple))
        return self._output(tuple(input_shape[0] if several else input_shape))[0]

    def _invoke_call(self, call: Call) -> Any:
        flat = tree.flatten(call.first)
        if not any(map(is_traced, flat)):
            return self.call(*call.args, **call.kwargs)
        shape, dtype = self._output(flat[0].shape)
        if any(size is None for size in shape):
            raise ValueError(
                f"Layer '{self.name}' is inside compiled code, where shapes are fixed; set "
                "`output_sequence_length`, or make it a first layer of a functional model."
            )
        if dtype == "string":
            result: Any = Text(jax.ShapeDtypeStruct((*shape, self._longest()), "uint8"))
        else:
            # A callback cannot return 64 bits that are had only on request.
            result = jax.ShapeDtypeStruct(shape, jax.dtypes.canonicalize_dtype(dtype))
        layout = tree.map_structure(lambda x: 0, call.first)

        def run(values: list[Any]) -> Any:
            outputs = self.call(tree.pack_sequence_as(layout, map(on_host, values)))
            if dtype == "string":
                return Text.pack(outputs, result.codes.shape[-1])
            return np.asarray(outputs, result.dtype)

        operands = jax.lax.stop_gradient([Text.pack(x) if is_text(x) else x for x in flat])
        outputs = jax.pure_callback(run, result, operands, vmap_method="sequential")
        return outputs if dtype == "string" else outputs.astype(dtypes.jax_dtype(dtype))


def is_whole(data: Any) -> bool:
    """Whether `data` is one array of rows, as opposed to something that yields batches."""
    if isinstance(data, (list, tuple)):
        inputs = (item[0] if isinstance(item, tuple) and item else item for item in data)
        return not data or any(getattr(x, "ndim", 0) < 2 for x in inputs)
    return hasattr(data, "shape") or isinstance(data, (range, str))


def batches(data: Any, size: int | None = None, steps: int | None = None) -> Iterator[np.ndarray]:
    """The arrays that `adapt` sees: slices of `data`, or the x of each batch that it yields."""
    if is_whole(data):
        column = columns.as_column([data] if isinstance(data, str) else data)
        size = size or (32 if steps else 4096)
        items: Iterator[Any] = (column[i : i + size] for i in range(0, len(column), size))
    else:
        if steps is None and hasattr(data, "cardinality") and data.cardinality() == -1:
            raise ValueError("`adapt` would never finish on an endless dataset; `take` a part.")
        items = iter(data)
    empty = True
    for item in itertools.islice(items, steps):
        several = isinstance(item, list) and any(getattr(x, "ndim", 0) for x in item[:1])
        item = item[0] if several or isinstance(item, tuple) else item
        if isinstance(item, dict):
            raise ValueError(f"`adapt` takes one feature, not {list(item)}; pick it with `map`.")
        empty = False
        yield columns.to_numpy(item)
    if empty:
        raise ValueError("`adapt` got no data. If that is a generator, it may be used up.")


def integers(values: np.ndarray, owner: str) -> np.ndarray:
    """`values` as int64. As in Keras, a fraction is cut off."""
    if is_text(values) or values.dtype.kind == "f" and not np.isfinite(values).all():
        odd = values.flat[0 if is_text(values) else np.argmin(np.isfinite(values))]
        raise ValueError(
            f"{owner} takes integers, but got {odd!r}. Fill gaps; text needs StringLookup."
        )
    return values.astype("int64", copy=False)


def encoded_shape(shape: Shape, mode: str, depth: int) -> Shape:
    """The shape that `encode` gives. Only "one_hot" keeps the last axis, unless its size is 1."""
    if mode == "int":
        return tuple(shape)
    keeps_last = mode == "one_hot" and not (len(shape) > 1 and shape[-1] == 1)
    return (*((shape or (1,)) if keeps_last else shape[:-1]), depth)


def encode(ids: Any, mode: str, depth: int, dtype: str, weights: Any = 1) -> Any:
    """Turn NumPy or JAX ids into vectors of `depth` entries. The id -1 adds nothing."""
    if mode == "int":
        return ids
    xp: Any = jnp if isinstance(ids, jax.Array) else np
    shape = encoded_shape(ids.shape, mode, depth)
    if mode == "one_hot":
        return (ids[..., None] == xp.arange(depth)).astype(dtype).reshape(shape)
    count = math.prod(shape[:-1])
    amounts = (weights * (ids >= 0)).astype("float32")
    where = xp.arange(count).reshape(*shape[:-1], 1), xp.maximum(ids, 0)
    totals = xp.zeros((count, depth), "float32")
    if xp is np:
        np.add.at(totals, where, amounts)
    else:
        totals = totals.at[where].add(amounts)
    totals = xp.minimum(totals, 1) if mode == "multi_hot" else totals
    return totals.astype(dtype, copy=False).reshape(shape)


def encode_sparsely(ids: Any, mode: str, depth: int, dtype: str, weights: Any = 1) -> Any:
    """The vectors of `encode` as a sparse array, which stores one entry for each id."""
    shape = encoded_shape(ids.shape, mode, depth)
    ids = ids.reshape(*shape[:-1], 1) if mode == "one_hot" else jnp.atleast_1d(ids)
    if mode == "multi_hot":  # entries at one place add up, so a repeated id must count as none
        ids = jnp.sort(ids)
        ids = jnp.where(jnp.diff(ids, prepend=-1) == 0, -1, ids)
    places = jnp.stack([*jnp.indices(ids.shape, "int32")[:-1], jnp.maximum(ids, 0)], -1)
    amounts = (weights * (ids >= 0)).astype(dtype)
    return library().BCOO((amounts.ravel(), places.reshape(-1, len(shape))), shape=shape)
