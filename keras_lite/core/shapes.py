"""Output shapes, derived by tracing the real computation on abstract arrays."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from keras_lite import tree
from keras_lite.core import dtypes, masks
from keras_lite.core.context import context, eagerly
from keras_lite.core.frames import ScratchFrame
from keras_lite.core.symbolic import KerasTensor, substitute, tensors_in
from keras_lite.core.tensors import is_sparse
from keras_lite.core.types import Shape
from keras_lite.core.variable import unwrap
from keras_lite.hostdata.text import Text

# Unusual as real sizes, divisible by 12, and far enough apart to survive a long stride.
_PROBES = (276, 852)
# For code that has a limit, such as a table of positions that is cut to the input's length.
_SHORT_PROBES = (5, 7)
_Sizer = Callable[[KerasTensor, int], Any]


@functools.cache
def _symbols() -> tuple[Any, ...]:
    """One symbol per axis, from one scope so that JAX can reuse its own traces."""
    return tuple(jax.export.symbolic_shape(", ".join(f"n{axis}" for axis in range(16))))


class FixedBatch(ValueError):
    """Raised during a probe by code that works only for batches of `size`."""

    def __init__(self, size: int) -> None:
        super().__init__(f"This code works only for a batch of {size}; give `Input` that size.")
        self.size = size


def known(shape: Shape) -> tuple[int | None, ...]:
    """`shape` with `None` wherever a trace put a stand-in for an unknown size."""
    return tuple(n if isinstance(n, int) and n not in context.probes else None for n in shape)


def infer(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """What `function` would return for symbolic arguments, as new symbolic tensors.

    Symbolic sizes come first because they are never wrong. Code that needs real integers is
    probed at two sizes instead, and what differs between the two results is unknown.
    """
    tensors = list(tensors_in((args, kwargs)))
    trace = functools.partial(_trace, function, (args, kwargs), tensors)
    if not any(None in tensor.shape for tensor in tensors):
        return _merge(trace(lambda tensor, axis: None))
    try:
        return _merge(trace(lambda tensor, axis: _symbols()[axis]))
    except Exception:  # noqa: BLE001 - a real error comes up again in the probes, with real sizes
        pass
    with context.using(probes=_PROBES):
        try:
            return _merge(*(trace(lambda tensor, axis, n=n: n) for n in _PROBES))  # type: ignore[misc]
        except FixedBatch as error:
            size = error.size
            return _merge(*(trace(lambda tensor, axis, n=n: n if axis else size) for n in _PROBES))  # type: ignore[misc]
        except (TypeError, ValueError) as error:
            first_error = error
        for from_end in (True, False):  # axes meet as in broadcasting, or as batches do
            with contextlib.suppress(TypeError, ValueError):
                sizers = [functools.partial(_borrowed, tensors, from_end, n) for n in _PROBES]
                return _merge(*map(trace, sizers))
        sizes = [n for tensor in tensors for n in tensor.shape]
        if sizes.count(None) == 1:  # the op may tie it to any other axis, as `einsum` does
            for size in {n for n in sizes if n not in (None, 1)}:
                with contextlib.suppress(TypeError, ValueError):
                    return _merge(trace(functools.partial(lambda n, tensor, axis: n, size)))
        with contextlib.suppress(TypeError, ValueError), context.using(probes=_SHORT_PROBES):
            return _merge(*(trace(lambda tensor, axis, n=n: n) for n in _SHORT_PROBES))  # type: ignore[misc]
        with contextlib.suppress(TypeError, ValueError):
            return _merge(*(_trace_at_needed_size(trace, tensors, n) for n in _PROBES))
    if isinstance(first_error.args and first_error.args[0], str):
        text = first_error.args[0].replace(str(_PROBES[0]), "None")
        first_error.args = (text, *first_error.args[1:])
    raise first_error


def _trace_at_needed_size(trace: Callable[..., Any], tensors: list[KerasTensor], probe: int) -> Any:
    """For an unknown size that has to equal one which the code holds or works out.

    Only JAX's complaint about two shapes tells that size. It is tried for each unknown axis alone,
    and then for that axis of all the inputs.
    """
    try:
        return trace(lambda tensor, axis: probe)
    except (TypeError, ValueError) as error:
        shapes = [re.findall(r"\d+", text)[::-1] for text in re.findall(r"\([\d, ]+\)", str(error))]
        pairs = [{int(a), int(b)} for a, b in zip(*shapes)] if len(shapes) == 2 else []
        needed = [n for pair in pairs if probe in pair for n in pair - {1, probe}]
        places = [(id(t), axis) for t in tensors for axis, n in enumerate(t.shape) if n is None]
        groups = [[place] for place in places]
        groups += [[p for p in places if p[1] == axis] for axis in {axis for _, axis in places}]
        for group in groups if needed else ():
            sizes = dict.fromkeys(group, needed[0])
            with contextlib.suppress(TypeError, ValueError):
                return trace(lambda tensor, axis, sizes=sizes: sizes.get((id(tensor), axis), probe))
        raise


def _borrowed(
    tensors: list[KerasTensor], from_end: bool, probe: int, tensor: KerasTensor, axis: int
) -> int:
    """For an unknown size that meets a known one: the size another input has on that axis."""
    axis -= tensor.ndim if from_end else 0
    sizes = [other.shape[axis] for other in tensors if -other.ndim <= axis < other.ndim]
    return next((n for n in sizes if n not in (None, 1)), probe)


def _trace(
    function: Callable[..., Any], arguments: Any, tensors: list[KerasTensor], size: _Sizer
) -> Any:
    def abstract(tensor: KerasTensor | None) -> Any:
        if tensor is None:
            return None
        shape = [size(tensor, axis) if n is None else n for axis, n in enumerate(tensor.shape)]
        if tensor.dtype == "string":
            return Text(jax.ShapeDtypeStruct([*shape, 1], "uint8"))
        return jax.ShapeDtypeStruct(shape, dtypes.jax_dtype(tensor.dtype))

    results = []

    def run(pairs: list[tuple[Any, Any]]) -> None:
        arrays = {id(t): masks.set_mask(_retyped(x, t), m) for t, (x, m) in zip(tensors, pairs)}
        args, kwargs = substitute(arguments, lambda tensor: arrays[id(tensor)])
        with ScratchFrame():
            results.append(tree.map_structure(_describe, function(*args, **kwargs)))

    with eagerly():
        jax.eval_shape(run, [(abstract(t), abstract(t._keras_mask)) for t in tensors])
    return results[0]


def _retyped(array: Any, tensor: KerasTensor) -> Any:
    """JAX narrows the arguments of a trace, even where 64 bits were asked for and are on."""
    return array.astype(dtypes.jax_dtype(tensor.dtype)) if "64" in tensor.dtype else array


class _Spec:
    def __init__(self, array: Any) -> None:
        self.shape, self.dtype, self.sparse = array.shape, array.dtype, is_sparse(array)
        self.mask = _describe(masks.get_mask(array))


def _describe(value: Any) -> _Spec | None:
    value = unwrap(value)
    if value is None:
        return None
    if jax.export.is_symbolic_dim(value):
        value = 0
    return _Spec(value if hasattr(value, "shape") else jax.numpy.asarray(np.asarray(value)))


def _merge(*results: Any) -> Any:
    def merge(*specs: _Spec | None) -> KerasTensor | None:
        first = specs[0]
        if first is None:
            return None
        shapes = [spec.shape for spec in specs if spec is not None]
        shape = [n[0] if len(set(n)) == 1 and isinstance(n[0], int) else None for n in zip(*shapes)]
        tensor = KerasTensor(shape, first.dtype, first.sparse)
        tensor._keras_mask = merge(*(spec and spec.mask for spec in specs))
        return tensor

    return tree.map_structure(merge, *results)
