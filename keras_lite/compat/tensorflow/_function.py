"""`tf.function`: compiled wherever a trace can follow the code, and a plain call elsewhere."""

from __future__ import annotations

import atexit
import dataclasses
import functools
import inspect
import threading
import traceback
import types
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import optree

from keras_lite.compat import arrays
from keras_lite.compat.tensorflow import _creation, _op
from keras_lite.core.checks import Report
from keras_lite.core.context import eagerly, is_eager
from keras_lite.core.logging import is_library_file, warn
from keras_lite.core.symbolic import any_symbolic
from keras_lite.core.tracebacks import entry_point
from keras_lite.core.variable import Variable
from keras_lite.data import rows
from keras_lite.hostdata.text import is_text
from keras_lite.runtime.engine import Compiled

# A Python number that has had more values than this is a counter, and is traced like a tensor.
_MOST_CONSTANTS = 3
# After this many calls, a function that updates Variables is the step of a loop.
_CALLS_CHECKED_AT_ONCE = 32
settings = types.SimpleNamespace(run_eagerly=False)


class _Inside(threading.local):
    depth = 0


_inside = _Inside()


class FirstCall(arrays.NeedsValues):
    """Values are needed to set something up, so the next call may well compile."""


@dataclasses.dataclass(frozen=True)
class _Held:
    """An argument that is no data, such as a model: it counts by identity."""

    key: int
    value: Any = dataclasses.field(compare=False)


class _RunningAhead:
    """`ops.jit`, but the step of a loop looks at its value checks only during the next call.

    Waiting for them at once would leave the device idle while Python prepares that call.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._compiled, self._calls = Compiled(function), 0

    def __call__(self, *args: Any) -> Any:
        program, operands = self._compiled.prepare(*args)
        assert program is not None
        self._calls += 1
        is_step = self._calls > _CALLS_CHECKED_AT_ONCE and not program.only_reads
        if not is_step or threading.current_thread() is not threading.main_thread():
            return program.run_checked(operands)
        result = program(operands, report := Report())
        report.workspace.clear()
        _unchecked.append(report)
        if len(_unchecked) > 1:
            _raise_late(_unchecked.pop(0))
        return result


def _raise_late(report: Report) -> None:
    try:
        report.raise_if_failed()
    except ValueError as error:
        error.add_note("That was in the previous call of a `tf.function`; it changed no Variable.")
        raise


#: What the last step that ran ahead has to report.
_unchecked: list[Report] = []
atexit.register(lambda: list(map(_raise_late, _unchecked)))


class _Function:
    def __init__(self, function: Callable[..., Any], signature: Any) -> None:
        functools.update_wrapper(self, function, updated=())
        self.python_function, self.input_signature = function, signature
        self._compiled = _RunningAhead(self._traced)
        self._is_method = self._needs_values = False
        self._traces_counters = True
        self._numbers: dict[Any, set[Any]] = defaultdict(set)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        self._is_method = True
        return self if instance is None else types.MethodType(self, instance)

    @entry_point
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        _op.allow_64_bits()
        args, kwargs = self._as_declared(args, kwargs)
        leaves, structure = jax.tree.flatten((args, kwargs))
        # A `map` compiles its function by itself, with random keys for each row.
        if rows.current.get() is not None or not is_eager():
            return self.python_function(*args, **kwargs)
        if not (self._needs_values or settings.run_eagerly or any(map(_is_text, leaves))):
            given = [self._prepared(x, (structure, i)) for i, x in enumerate(leaves)]
            try:
                return self._compiled(*jax.tree.unflatten(structure, given))
            except FirstCall:
                pass
            except _op.NEEDS_VALUES as error:
                if any(type(x) in (int, float) and x is not y for x, y in zip(leaves, given)):
                    self._traces_counters = False
                    return self(*args, **kwargs)
                self._needs_values = True
                warn(why_slow(getattr(self, "__name__", "function"), error))
        args, kwargs = jax.tree.unflatten(structure, map(_as_tensor, leaves))
        return self.python_function(*args, **kwargs)

    def _as_declared(self, args: tuple[Any, ...], kwargs: Any) -> tuple[Any, Any]:
        """Convert and check the arguments that `input_signature` describes, which skips `self`."""
        if self.input_signature is None or any_symbolic(args):
            return args, kwargs
        bound = inspect.signature(self.python_function).bind(*args, **kwargs)
        bound.apply_defaults()
        given = list(bound.args)
        start = int(self._is_method or len(args) > len(self.input_signature))
        for i, spec in zip(range(start, len(given)), self.input_signature):
            given[i] = optree.tree_map(_conformed, spec, given[i])
        return tuple(given), bound.kwargs

    def _prepared(self, x: Any, place: Any) -> Any:
        if type(x) in (int, float) and self._traces_counters:
            if len(seen := self._numbers[place]) <= _MOST_CONSTANTS:
                seen.add(x)
            return x if len(seen) <= _MOST_CONSTANTS else jax.numpy.asarray(x)
        if isinstance(x, (np.ndarray, np.generic)):
            return _as_tensor(x) if x.dtype.itemsize == 8 else np.asarray(x)
        return x if isinstance(x, (jax.Array, Variable, int, float, str)) else _Held(id(x), x)

    def _traced(self, args: Any, kwargs: Any) -> Any:
        args, kwargs = jax.tree.map(
            lambda x: x.value if isinstance(x, _Held) else x, (args, kwargs)
        )
        _inside.depth += 1
        try:
            result = self.python_function(*args, **kwargs)
        finally:
            _inside.depth -= 1
        if any(map(_is_text, jax.tree.leaves(result))):
            raise FirstCall
        return jax.tree.map(lambda x: _op.convert(x) if isinstance(x, (int, float)) else x, result)

    def get_concrete_function(self, *args: Any, **kwargs: Any) -> Any:
        """There are no graphs to hand out."""
        raise NotImplementedError(
            "keras_lite has no concrete functions; call the function itself, or deploy the model "
            'with `model.export(path, format="onnx")`.'
        )


def _is_text(x: Any) -> bool:
    """Whether this is a tensor of text, which no compiled program can take."""
    return isinstance(x, (arrays.HostText, arrays.HostBytes)) or is_text(x)


def _as_tensor(x: Any) -> Any:
    return _creation.convert_to_tensor(x) if isinstance(x, (np.ndarray, np.generic)) else x


def _conformed(spec: Any, value: Any) -> Any:
    tensor = _creation.convert_to_tensor(value, spec.dtype)
    if spec.shape is not None and not spec.shape.is_compatible_with(tensor.shape):
        raise _op.InvalidArgument(
            f"An argument has shape {tensor.shape} where `input_signature` says {spec.shape}; "
            "correct the one or the other."
        )
    return tensor


def why_slow(name: str, error: Exception) -> str:
    """The warning for a function whose trace failed with `error`."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not is_library_file(frame.filename)]
    place = f" `{own[-1].line}` (line {own[-1].lineno})" if own else " it"
    return (
        f"`{name}` runs uncompiled, which is slower, because{place} "
        "needs a tensor's values. Use `tf.cond` or `tf.where` for an `if`, `tf.while_loop` for a "
        "`while`, a Python number for a count, a mask for a selection, and loop over a dataset "
        "outside the function."
    )


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Any = None,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    *,
    experimental_relax_shapes: bool | None = None,
    experimental_compile: bool | None = None,
) -> Any:
    """Compile `func` for each signature of its arguments. It may read and update Variables.

    If it needs a tensor's values, as for an `if`, it runs uncompiled and a warning names the line.
    The arguments after `input_signature` tune TensorFlow's graphs, and never change a result.
    """
    if func is None:
        return functools.partial(_Function, signature=input_signature)
    return _Function(func, input_signature)


def inside_function() -> bool:
    """Whether a `tf.function` is being traced."""
    return _inside.depth > 0


def executing_eagerly() -> bool:
    """Whether ops give values at once."""
    return not arrays.is_compiling()


init_scope = eagerly
__all__ = ["executing_eagerly", "function", "init_scope", "inside_function"]
