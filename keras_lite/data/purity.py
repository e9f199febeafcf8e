"""Tells whether one trace of a function can stand for many calls of it.

A trace freezes all that does not come from its arguments: a draw from `np.random`, a counter, a
file. So everything that the function can reach is looked at, and whatever is not known to be
harmless rules a trace out. A wrong "no" only costs speed.
"""

from __future__ import annotations

import builtins
import dis
import enum
import functools
import inspect
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import numpy as np

from keras_lite.core.variable import Variable
from keras_lite.data import rows
from keras_lite.layers.layer import Layer

_MOST_VALUES, _MOST_BYTES = 4000, 2**16  # the look is repeated for every block of rows
_PLAIN = (int, float, complex, str, bytes, range, type(None))
_ARRAYS = (np.ndarray, np.generic, jax.Array, Variable)
_PURE_BUILTINS = [
    getattr(builtins, name)
    for name in (
        "abs", "all", "any", "bool", "dict", "divmod", "enumerate", "float", "int", "len", "list",
        "map", "max", "min", "pow", "range", "reversed", "round", "slice", "sorted", "sum", "tuple",
        "zip", "ValueError", "TypeError", "AssertionError",
    )
]  # fmt: skip
_TRUSTED = ("keras_lite.", "jax.", "jaxlib.", "numpy.", "math.", "ml_dtypes.")
_STATEFUL = ("keras_lite.data.", "keras_lite.preprocessing.", "numpy.random.")


class Untraceable(Exception):
    """Says why a function has to be called for each row."""


class Surroundings:
    """All that a function reads besides its arguments. Two are equal if none of it has changed.

    Raises `Untraceable` if the function may have effects, or read what cannot be watched.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._marks: list[Any] = []
        self._seen: dict[Any, Any] = {}  # holds the objects, so that their ids stay theirs
        self._visit(function, "the function")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Surroundings) and self._marks == other._marks

    def _visit(self, value: Any, name: str) -> None:
        if len(self._marks) > _MOST_VALUES:
            raise Untraceable(f"`{name}` holds too many values to watch for changes")
        if isinstance(value, _PLAIN):
            self._marks.append((type(value), value))
            return
        owner = getattr(value, "__self__", None) if inspect.isroutine(value) else None
        is_method = owner is not None and not isinstance(owner, types.ModuleType)
        mark = (id(owner), value.__name__) if is_method else id(value)
        self._marks.append(mark)
        if mark not in self._seen:
            self._seen[mark] = value
            for label, part in self._parts(value, name, owner if is_method else None):
                self._visit(part, label)

    def _parts(self, value: Any, name: str, owner: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, np.ndarray):
            if value.nbytes > _MOST_BYTES:
                raise Untraceable(f"the array `{name}` is too large to watch for changes")
            yield name, value.tobytes()
        elif isinstance(value, (*_ARRAYS, enum.Enum)) or any(value is x for x in _PURE_BUILTINS):
            return
        elif isinstance(value, (tuple, list, set, frozenset, Mapping)):
            parts = [*value, *value.values()] if isinstance(value, Mapping) else value
            yield from ((name, part) for part in parts)
        elif isinstance(value, functools.partial):
            yield from ((name, x) for x in (value.func, *value.args, *value.keywords.values()))
        elif isinstance(value, Layer):
            yield from _layer_parts(value)
        elif inspect.isfunction(code := getattr(value, "__func__", value)) and not _trusted(code):
            yield from _reads(code, owner)
        elif owner is not None:
            yield name, owner
        elif _trusted(value):
            yield name, getattr(value, "__wrapped__", None)
        elif callable(value) and inspect.isfunction(type(value).__call__):
            yield name, value.__call__
        else:
            raise Untraceable(f"it uses `{name}`, which may have effects or vary between calls")


def _trusted(value: Any) -> bool:
    if inspect.isfunction(value):
        home = value.__globals__.get("__name__")  # `functools.wraps` borrows `__module__`
    else:
        is_named = inspect.isroutine(value) or inspect.isclass(value)
        home = getattr(value if is_named else type(value), "__module__", None)
    is_pure = home == rows.__name__ or not f"{home}.".startswith(_STATEFUL)
    return is_pure and f"{home}.".startswith(_TRUSTED)


def _layer_parts(layer: Layer) -> Iterator[tuple[str, Any]]:
    for part in layer._all_layers()[1:]:
        yield part.name, part
    yield layer.name, layer.trainable
    for name, value in vars(layer).items():
        is_setting = isinstance(value, (*_PLAIN, tuple, functools.partial))
        if not name.startswith("_") and (is_setting or inspect.isroutine(value)):
            yield name, value
    for method in (layer.call, layer.__call__):
        yield layer.name, method


def _reads(function: Any, owner: Any) -> Iterator[tuple[str, Any]]:
    """The values that a function takes from globals, closures, defaults and `self`."""
    code, defaults = function.__code__, function.__defaults__ or ()
    parameters = code.co_varnames[: code.co_argcount]
    bound = dict(zip(reversed(parameters), reversed(defaults))) | (function.__kwdefaults__ or {})
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        bound[name] = None if cell == types.CellType() else cell.cell_contents
    if owner is not None:
        if not parameters:
            raise Untraceable(f"the method `{function.__name__}` takes `self` among `*args`")
        bound[parameters[0]] = owner
    for is_global, root, *attributes in _dotted_names(code):
        if is_global:
            value = function.__globals__.get(root, getattr(builtins, root, None))
        else:
            value = bound.get(root)
        for attribute in attributes:
            if not isinstance(value, (*_PLAIN, *_ARRAYS)):
                value = getattr(value, attribute, None)
        yield ".".join([root, *attributes]), value


@functools.lru_cache(1024)
def _dotted_names(code: types.CodeType) -> list[list[Any]]:
    """Each `a.b.c` that `code` reads, as [whether `a` is global, "a", "b", "c"]."""
    names: list[list[Any]] = []
    follows = False
    for step in dis.get_instructions(code):
        kind = step.opname
        if kind in ("IMPORT_NAME", "PUSH_EXC_INFO"):
            raise Untraceable(f"`{code.co_name}` has an `import`, `try` or `with`")
        if kind in ("LOAD_GLOBAL", "LOAD_DEREF") or "LOAD_FAST" in kind:
            roots = step.argval if isinstance(step.argval, tuple) else [step.argval]
            names += [[kind == "LOAD_GLOBAL", root] for root in roots]
            follows = True
        elif follows and kind in ("LOAD_ATTR", "LOAD_METHOD"):
            names[-1].append(step.argval)
        elif kind != "EXTENDED_ARG":
            follows = False
    inner = [x for x in code.co_consts if isinstance(x, types.CodeType)]
    return names + [name for x in inner for name in _dotted_names(x)]
