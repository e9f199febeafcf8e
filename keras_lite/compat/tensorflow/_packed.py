"""Ops on the strings that a model is given, which compiled code holds as a padded `Text`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from keras_lite import tree
from keras_lite.compat.arrays import NeedsValues
from keras_lite.compat.tensorflow._text import as_bytes
from keras_lite.hostdata.text import Text


def holds_text(x: Any) -> bool:
    """Whether `x` is a `Text`, or a list with one."""
    return isinstance(x, Text) or type(x) in (list, tuple) and Text in map(type, x[:64])


def on_host(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """`function(**arguments)` with plain strings; from compiled code, through a callback."""
    leaves, layout = jax.tree.flatten(arguments, is_leaf=lambda x: isinstance(x, Text))
    traced = {i: x for i, x in enumerate(leaves) if isinstance(_array(x), jax.core.Tracer)}

    def call(values: dict[int, Any]) -> Any:
        given = [values.get(i, x) for i, x in enumerate(leaves)]
        plain = [x.unpack() if isinstance(x, Text) else x for x in given]
        return function(**jax.tree.unflatten(layout, plain))

    if not traced:
        return call({})
    # "0" suits every op, `to_number` too. The result tells the shape and the dtype.
    sample = call({i: _filled(x) for i, x in traced.items()})
    if tree.is_nested(sample) or not hasattr(sample, "dtype"):
        raise NeedsValues(
            "Compiled code cannot split strings; do that in `Dataset.map`, or use "
            "TextVectorization."
        )
    is_text = isinstance(sample, (str, bytes)) or sample.dtype == object
    room = 2 * sum(x.codes.shape[-1] for x in traced.values() if isinstance(x, Text))
    shape = (*sample.shape, room if is_text else sample.dtype.itemsize)

    def as_codes(values: dict[int, Any]) -> np.ndarray:
        result = np.asarray(call(values), object if is_text else sample.dtype)
        longest = max(map(len, map(as_bytes, result.flat)), default=0) if is_text else 0
        if result.shape != shape[:-1] or longest > room:
            raise ValueError(
                "The size of a string op's result depends on the text, which compiled code does "
                "not know; move the op into `Dataset.map`."
            )
        # Numbers go as bytes too, since a callback cannot return 64 bits.
        return Text.pack(result, room).codes if is_text else result.ravel().view("B").reshape(shape)

    result = jax.ShapeDtypeStruct(shape, "uint8")
    operands = jax.lax.stop_gradient(traced)
    codes = jax.pure_callback(as_codes, result, operands, vmap_method="sequential")
    return Text(codes) if is_text else codes.view(sample.dtype)[..., 0]


def _array(x: Any) -> Any:
    return x.codes if isinstance(x, Text) else x


def _filled(x: Any) -> np.ndarray:
    return np.full(x.shape, "0", object) if isinstance(x, Text) else np.zeros(x.shape, x.dtype)
