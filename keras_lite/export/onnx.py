"""ONNX, through jax2onnx.

While it traces, jax2onnx swaps JAX's functions for its own, which would leak into JAX's caches. So
the model is traced beforehand, and jax2onnx sees only a flat list of primitives.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import core

from keras_lite import tree
from keras_lite.core import extras
from keras_lite.core.arguments import no_more

_CALLS = ("jit", "checkpoint", "remat2", "custom_jvp_call", "custom_vjp_call")
_LARGEST_FILE = 2**31


def convert(
    forward: Callable[..., Any],
    arguments: list[Any],
    signature: list[Any],
    name: str,
    opset_version: int | None = None,
    **others: Any,
) -> bytes:
    """The file for `forward(*arguments)`. The specs in `signature` may name the inputs."""
    no_more("The ONNX export", others)
    jax2onnx = extras.require("jax2onnx", "onnx")
    traced, outputs = jax.make_jaxpr(forward, return_shape=True)(*arguments)
    if (size := sum(x.nbytes for x in traced.consts)) >= _LARGEST_FILE:
        raise ValueError(f"An ONNX file holds under 2 GB, not {size:,} bytes; use 'stablehlo'.")
    specs = jax.tree.leaves(arguments)
    program = jax.make_jaxpr(functools.partial(_replay, traced.jaxpr, traced.consts))(*specs)
    try:
        return jax2onnx.to_onnx(
            # Copies, since an output that is also an input, or another output, needs its own name.
            lambda *inputs: [lax.copy_p.bind(x) for x in core.jaxpr_as_fun(program)(*inputs)],
            specs,
            model_name=name,
            input_names=_names(signature, "input"),
            output_names=_names(outputs, "output"),
            **({} if opset_version is None else {"opset": opset_version}),
        ).SerializeToString()
    except (NotImplementedError, jax.errors.InconclusiveDimensionOperation) as error:
        raise NotImplementedError(
            f"jax2onnx cannot convert '{name}' ({str(error).splitlines()[0]}); fix the sizes with "
            "`input_signature`, or use `format='stablehlo'`."
        ) from error


def _names(nest: Any, role: str) -> list[str]:
    """For each tensor its dict key, or else its own name, or else its number."""
    names = [
        (path[-1] if path and isinstance(path[-1], str) else getattr(x, "name", None))
        for path, x in tree.flatten_with_path(nest)
        if x is not None
    ]
    return [x if x and names.count(x) == 1 else f"{role}_{i}" for i, x in enumerate(names)]


def _replay(jaxpr: Any, constants: Any, *inputs: Any) -> list[Any]:
    """Run `jaxpr`, with its calls inlined and with other spellings for some primitives."""
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *inputs], strict=True))

    def read(atom: Any) -> Any:
        return atom.val if isinstance(atom, core.Literal) else values[atom]

    for step in jaxpr.eqns:
        operands, name, params = map(read, step.invars), step.primitive.name, step.params
        if name in _CALLS:
            inner = params.get("jaxpr") or params["call_jaxpr"]
            results = _replay(
                getattr(inner, "jaxpr", inner), getattr(inner, "consts", ()), *operands
            )
        else:
            results = _RESPELLED.get(name, step.primitive.bind)(*operands, **params)
        values.update(zip(step.outvars, results if step.primitive.multiple_results else [results]))
    return list(map(read, jaxpr.outvars))


def _pool(combine: Callable[..., Any], neutral: float, x: Any, **params: Any) -> Any:
    """Pool axis by axis, with slices. jax2onnx pools over all axes, which runtimes refuse."""
    edges = [(*pair, gaps - 1) for pair, gaps in zip(params["padding"], params["base_dilation"])]
    x = _pad(x, np.array(neutral, x.dtype), edges)
    windows = zip(*(params[f"window_{name}"] for name in ("dimensions", "strides", "dilation")))
    for axis, (size, stride, gap) in enumerate(windows):
        if size > 1 or stride > 1:
            reach = x.shape[axis] - (size - 1) * gap
            starts = range(0, size * gap, gap)
            taps = [lax.slice_in_dim(x, start, start + reach, stride, axis) for start in starts]
            x = functools.reduce(combine, taps)
    return x


def _pad(x: Any, value: Any, padding_config: Any) -> Any:
    """Pad by concatenating. The `pad` of jax2onnx fails on an unknown batch size."""
    if any(gaps or low < 0 or high < 0 for low, high, gaps in padding_config):
        return lax.pad(x, value, padding_config)
    for axis, (low, high, _) in enumerate(padding_config):
        before, after = (
            [lax.broadcast(value, (*x.shape[:axis], size, *x.shape[axis + 1 :]))] if size else []
            for size in (low, high)
        )
        x = lax.concatenate([*before, x, *after], axis)
    return x


def _running_max(x: Any, axis: int, reverse: bool) -> Any:
    """As a loop. The `cummax` of jax2onnx takes neither integers nor an unknown length."""
    rows = jnp.moveaxis(x, axis, 0)
    start = rows[-1 if reverse else 0]
    _, rows = lax.scan(lambda best, row: (lax.max(best, row),) * 2, start, rows, reverse=reverse)
    return jnp.moveaxis(rows, 0, axis)


_RESPELLED: dict[str, Callable[..., Any]] = {
    "cummax": _running_max,
    "pad": _pad,
    "reduce_window_max": functools.partial(_pool, lax.max, -np.inf),
    "reduce_window_sum": functools.partial(_pool, lax.add, 0),
}
