"""Branches, loops and calls of Python. Each runs as plain Python while it can see the values."""

from __future__ import annotations

import builtins
import functools
import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from keras_lite import ops, tree
from keras_lite.compat import arrays
from keras_lite.compat.tensorflow import _creation, _function, _layout, _op
from keras_lite.compat.tensorflow._op import as_dtype, defined, static
from keras_lite.core import settings
from keras_lite.core.variable import Variable
from keras_lite.data import rows

_Function = Callable[..., Any]
# A traced loop of a known length is unrolled up to here, which lets its shapes change.
_MOST_UNROLLED = 256


def _is_traced(structure: Any) -> bool:
    return any(isinstance(x, jax.core.Tracer) for x in tree.flatten(structure))


def _tensors(structure: Any) -> Any:
    def tensor(x: Any) -> Any:
        return x if x is None or isinstance(x, TensorArray) else _creation.convert_to_tensor(x)

    return tree.map_structure(tensor, structure)


def cond(pred: Any, true_fn: _Function, false_fn: _Function, name: str | None = None) -> Any:
    """`true_fn()` if `pred` holds, else `false_fn()`."""
    if not _is_traced(pred := _op.convert(pred)):
        return true_fn() if pred else false_fn()
    return ops.cond(pred.reshape(()), lambda: _tensors(true_fn()), lambda: _tensors(false_fn()))


def case(pred_fn_pairs: Any, default: _Function | None = None, name: str | None = None) -> Any:
    """The result of the first function whose condition holds, or of `default`, or of the last."""
    (pred, function), *rest = pred_fn_pairs
    if not rest and default is None:
        return function()
    return cond(pred, function, functools.partial(case, rest, default) if rest else default)  # type: ignore[arg-type]


def switch_case(
    branch_index: Any, branch_fns: Any, default: _Function | None = None, name: str | None = None
) -> Any:
    """The result of the function with this number, or of `default`, or of the last."""
    is_numbered = isinstance(branch_fns, dict) or isinstance(branch_fns[0], tuple)
    branches = sorted(dict(branch_fns).items()) if is_numbered else enumerate(branch_fns)
    return case([(_op.convert(branch_index) == i, branch) for i, branch in branches], default)


def while_loop(
    cond: _Function,
    body: _Function,
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    *,
    swap_memory: bool = False,
    maximum_iterations: Any = None,
    name: str | None = None,
) -> Any:
    """Run `loop_vars = body(*loop_vars)` while `cond(*loop_vars)` holds.

    `shape_invariants`, `parallel_iterations` and `swap_memory` never change a result.
    """

    def advance(*values: Any) -> list[Any]:
        result = body(*values)
        is_bare = len(values) == 1 and not isinstance(result, (list, tuple))
        return _tensors([result] if is_bare else list(result))

    values, done = _tensors(list(loop_vars)), 0
    while maximum_iterations is None or done < maximum_iterations:
        goes_on = _op.convert(cond(*values))
        has_list = any(isinstance(x, TensorArray) for x in tree.flatten(values))
        if not has_list and (
            _is_traced(goes_on) or (done == _MOST_UNROLLED and _is_traced(values))
        ):
            left = None if maximum_iterations is None else maximum_iterations - done
            values = ops.while_loop(cond, advance, values, left)
            break
        if not goes_on:
            break
        values, done = advance(*values), done + 1
    return tree.pack_sequence_as(loop_vars, tree.flatten(values))


def _slices(elems: Any) -> list[Any]:
    columns = [_layout.unstack(x) for x in tree.flatten(elems)]
    return [tree.pack_sequence_as(elems, row) for row in zip(*columns, strict=True)]


def _stacked(results: list[Any]) -> Any:
    if not results:
        raise ValueError(
            "`elems` has no rows, so the result's shape is unknown; pass at least one."
        )
    return tree.map_structure(lambda *parts: _layout.stack(parts), *results)


def _elements(elems: Any) -> Any:
    """A list of numbers is one tensor, while a list of tensors is several."""
    is_data = isinstance(elems, list) and not any(hasattr(x, "shape") for x in tree.flatten(elems))
    return _creation.convert_to_tensor(elems) if is_data else _tensors(elems)


def map_fn(
    fn: _Function,
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    *,
    fn_output_signature: Any = None,
    name: str | None = None,
) -> Any:
    """`fn` of each slice along the first axis, stacked, in the declared dtypes."""
    if _is_traced(elems := _elements(elems)):
        result = ops.map(lambda x: _tensors(fn(x)), elems)
    else:
        result = _stacked([fn(x) for x in _slices(elems)])
    declared = dtype if fn_output_signature is None else fn_output_signature
    return result if declared is None else tree.pack_sequence_as(declared, _typed(result, declared))


def _typed(result: Any, declared: Any) -> list[Any]:
    kinds = [x.dtype if isinstance(x, _creation.TensorSpec) else x for x in tree.flatten(declared)]
    values = tree.flatten(result) if tree.is_nested(declared) else [result]
    if isinstance(result, (list, tuple)) and tree.is_nested(declared) and len(result) == len(kinds):
        values = list(result)
    if len(values) != len(kinds):
        raise ValueError(
            f"The function gave {len(values)} results for {len(kinds)} dtypes; match them."
        )
    return [_creation.convert_to_tensor(_op.convert(x, kind)) for x, kind in zip(values, kinds)]


def vectorized_map(fn: _Function, elems: Any) -> Any:
    """`fn` of all slices along the first axis at once."""
    return ops.vectorized_map(lambda x: _tensors(fn(x)), _elements(elems))


def scan(
    fn: _Function,
    elems: Any,
    initializer: Any = None,
    *,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Every value of `total = fn(total, slice)`, from `initializer` or the first slice on."""

    def turned(structure: Any) -> Any:
        return tree.map_structure(lambda x: x[::-1], structure) if reverse else structure

    elems = turned(_elements(elems))
    if initializer is not None:
        return turned(
            ops.scan(lambda a, x: (_tensors(fn(a, x)),) * 2, _tensors(initializer), elems)[1]
        )
    first = tree.map_structure(lambda x: x[0], elems)
    rest = scan(fn, tree.map_structure(lambda x: x[1:], elems), first)
    return turned(tree.map_structure(lambda a, b: _layout.concat([a[None], b], 0), first, rest))


def foldl(fn: _Function, elems: Any, initializer: Any = None, name: str | None = None) -> Any:
    """The last value of `scan`."""
    return tree.map_structure(lambda x: x[-1], scan(fn, elems, initializer))


def foldr(fn: _Function, elems: Any, initializer: Any = None, name: str | None = None) -> Any:
    """`foldl`, from the last slice to the first."""
    return tree.map_structure(lambda x: x[0], scan(fn, elems, initializer, reverse=True))


class TensorArray:
    """A list of tensors to fill in a loop. Its indices must be known numbers.

    Reading never clears an entry, and `infer_shape` checks nothing that `stack` would not.
    """

    def __init__(
        self,
        dtype: Any,
        size: Any = 0,
        dynamic_size: bool = False,
        clear_after_read: bool | None = None,
        *,
        infer_shape: bool = True,
        element_shape: Any = None,
        name: str | None = None,
    ) -> None:
        self.dtype, self.dynamic_size = as_dtype(dtype), dynamic_size
        self.element_shape = element_shape
        self._items: list[Any] = [None] * (static(size) or 0)

    def size(self) -> Any:
        """The number of entries."""
        return arrays.as_tensor(np.int32(len(self._items)))

    def write(self, index: Any, value: Any) -> TensorArray:
        """Set an entry, and return this array."""
        index, tensor = static(index), _creation.convert_to_tensor(value, self.dtype)
        if index < 0 or (index >= len(self._items) and not self.dynamic_size):
            raise ValueError(
                f"There is no entry {index}; raise `size`, or pass `dynamic_size=True`."
            )
        arrays.set_shape(tensor, self.element_shape)
        self._items += [None] * (index + 1 - len(self._items))
        self._items[index] = tensor
        return self

    def read(self, index: Any) -> Any:
        """An entry; zeros if none was written there."""
        if (item := self._items[static(index)]) is not None:
            return item
        shape = next((x.shape for x in self._items if x is not None), self.element_shape or ())
        return _creation.zeros(shape, self.dtype)

    def gather(self, indices: Any) -> Any:
        """Some entries, stacked."""
        items = [self.read(i) for i in static(indices)]
        return (
            _layout.stack(items)
            if items
            else _creation.zeros((0, *(self.element_shape or ())), self.dtype)
        )

    def stack(self) -> Any:
        """All entries, along a new first axis."""
        return self.gather(range(len(self._items)))

    def concat(self) -> Any:
        """All entries, joined along their first axis."""
        return _layout.concat([self.read(i) for i in range(len(self._items))], 0)

    def unstack(self, value: Any) -> TensorArray:
        """Write the slices of `value` from the start, and return this array."""
        for index, item in enumerate(_layout.unstack(value)):
            self.write(index, item)
        return self


def _call_python(func: Any, inp: Any, Tout: Any, prepare: _Function) -> Any:
    if func is None or inp is None:  # as a decorator
        if func is None:
            return functools.partial(_call_python, inp=None, Tout=Tout, prepare=prepare)
        return functools.wraps(func)(lambda *inp: _call_python(func, inp, Tout, prepare))
    inputs = [_creation.convert_to_tensor(x) for x in inp]
    kinds = tree.flatten(Tout)

    def run(*values: Any) -> Any:
        result = func(*map(prepare, values))
        if tree.is_nested(Tout) and len(kinds) == 1 and not isinstance(result, (list, tuple)):
            result = [result]
        return _typed(result, Tout) if kinds else []

    def run_for_numbers(*values: Any) -> Any:
        results = [np.asarray(x) for x in run(*values)]
        if any(x.ndim for x in results):
            raise ValueError(
                "In a compiled step, `tf.py_function` can return only single numbers; use "
                "`compile(run_eagerly=True)`, or move it into `Dataset.map`."
            )
        return results

    if not arrays.is_compiling():
        results = run(*inputs)
    elif _function.inside_function() or rows.current.get() is not None:
        raise arrays.NeedsValues(
            "A Python function's results have no known shape; run this eagerly."
        )
    else:
        shapes = [
            jax.ShapeDtypeStruct((), jax.dtypes.canonicalize_dtype(as_dtype(x).dtype))
            for x in kinds
        ]
        results = jax.pure_callback(run_for_numbers, shapes, *map(jax.lax.stop_gradient, inputs))
    return results if tree.is_nested(Tout) else results[0]


def py_function(
    func: Any = None, inp: Any = None, Tout: Any = None, name: str | None = None
) -> Any:
    """Call `func` on the values of the tensors `inp`, and give its results the dtypes `Tout`."""
    return _call_python(func, inp, Tout, arrays.as_tensor)


def _plain(x: Any) -> Any:
    """As NumPy has it, with text as bytes."""
    if (array := _op.convert(x)).dtype != object:
        return np.array(array)[()]
    return np.frompyfunc(lambda s: s.encode() if isinstance(s, str) else bytes(s), 1, 1)(array)


def numpy_function(
    func: Any = None,
    inp: Any = None,
    Tout: Any = None,
    stateful: bool = True,
    name: str | None = None,
) -> Any:
    """`py_function`, for a function of NumPy arrays. It always runs, `stateful` or not."""
    return _call_python(func, inp, Tout, _plain)


def shown(x: Any, edge: int) -> str:
    """`x` as `tf.print` writes it, with `edge` entries at each end of an axis."""
    if isinstance(x, (list, tuple)):
        items = ", ".join(repr(item) if type(item) is str else shown(item, edge) for item in x)
        return f"[{items}]" if isinstance(x, list) else f"({items})"
    if not isinstance(x, (np.ndarray, jax.Array)):
        return str(x)
    number = {
        "float_kind": lambda v: f"{v:.9g}" if x.dtype == "float32" else str(v),
        "int_kind": str,
    }
    limits = {"threshold": sys.maxsize} if edge < 0 else {"threshold": 0, "edgeitems": edge}
    return np.array2string(np.asarray(x), sys.maxsize, formatter=number, **limits)  # type: ignore[arg-type]


def later(action: _Function, *args: Any) -> None:
    """Call `action` on the values of `args`: now, or in compiled code whenever that runs."""
    leaves, structure = jax.tree.flatten(args)
    leaves = [x.value if isinstance(x, Variable) else x for x in leaves]
    places = [i for i, x in enumerate(leaves) if isinstance(x, jax.core.Tracer)]
    fixed = [None if i in places else x for i, x in enumerate(leaves)]

    def run(*values: Any) -> None:
        given = dict(zip(places, values))
        action(*jax.tree.unflatten(structure, [given.get(i, x) for i, x in enumerate(fixed)]))

    if rows.current.get() is not None and arrays.is_compiling():
        raise arrays.NeedsValues(
            "This must run once for each row, so the `map` cannot be compiled."
        )
    if places or arrays.is_compiling():
        in_order = settings.values.distribution is None  # which several devices cannot keep
        jax.debug.callback(run, *(leaves[i] for i in places), ordered=in_order)
    else:
        run()


def print(
    *inputs: Any,
    output_stream: Any = None,
    summarize: int = 3,
    sep: str = " ",
    end: str = "\n",
    name: str | None = None,
) -> None:
    """Print to standard error, also from compiled code. Long axes show only their ends."""
    if isinstance(output_stream, str):
        raise ValueError(
            f"`output_stream` is {output_stream!r}; pass an open file, such as `sys.stdout`."
        )

    def write(*values: Any) -> None:
        texts = [shown(x, summarize) for x in values]
        builtins.print(*texts, sep=sep, end=end, file=output_stream or sys.stderr, flush=True)

    later(write, *inputs)


__all__ = [name for name in defined(globals()) if name not in ("later", "shown")]
