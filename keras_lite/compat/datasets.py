"""Gives a program's datasets the habits of tf.data: its functions and its loops get tensors."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from keras_lite import tree
from keras_lite.compat.arrays import NeedsValues, as_tensor, for_user, is_compiling
from keras_lite.core.logging import is_library_file
from keras_lite.data.dataset import Dataset
from keras_lite.data.iterators import DatasetIterator
from keras_lite.hostdata.text import is_text

# The parameters of Dataset's methods that take a function of elements, and those that take data.
_FUNCTIONS = (
    "map_func",
    "predicate",
    "scan_func",
    "reduce_func",
    "key_func",
    "element_length_func",
)
_DATA = ("tensors", "padding_values")
_NUMBERS: dict[type, Any] = {int: np.int32, float: np.float32}


def as_numpy(element: Any) -> Any:
    """`element` in NumPy, with text that can also be taken for bytes."""
    return tree.map_structure(
        lambda x: as_tensor(x).numpy() if is_text(x) or isinstance(x, str) else x, element
    )


class _Iterator(DatasetIterator):
    def __next__(self) -> Any:
        _refuse_in_a_trace()
        return super().__next__()

    next = __next__


def _refuse_in_a_trace() -> None:
    if is_compiling():
        raise NeedsValues(
            "Compiled code would keep the elements that it read from a Dataset; loop over it "
            "outside, and pass each element in."
        )


_RESULTS: dict[str, Callable[[Any], Any]] = {
    "__iter__": functools.partial(_Iterator, convert=for_user),
    "as_numpy_iterator": functools.partial(_Iterator, convert=as_numpy),
    "get_single_element": for_user,
    "reduce": for_user,
}


def install() -> None:
    """Wrap the public methods of `Dataset`. The library's own calls are left as they are."""
    for name, member in list(vars(Dataset).items()):
        if callable(member) and (name in _RESULTS or not name.startswith("_")):
            wrapped = _for_programs(getattr(Dataset, name), _RESULTS.get(name))
            setattr(
                Dataset,
                name,
                staticmethod(wrapped) if isinstance(member, staticmethod) else wrapped,
            )


def _for_programs(method: Callable[..., Any], convert: Any) -> Callable[..., Any]:
    names = list(inspect.signature(method).parameters)

    @functools.wraps(method)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        if is_library_file(sys._getframe(1).f_code.co_filename):
            return method(*args, **kwargs)
        if convert is not None:
            _refuse_in_a_trace()
        kwargs.pop("name", None)  # of a node in TensorFlow's graph
        ordered = map(_argument, names + names[-1:] * len(args), args)
        result = method(*ordered, **{key: _argument(key, x) for key, x in kwargs.items()})
        return result if convert is None else convert(result)

    return wrapped


def _argument(name: str, value: Any) -> Any:
    if name in _FUNCTIONS and callable(value):
        function = functools.partial(_on_tensors, value)
        vars(function)["__name__"] = getattr(value, "__name__", type(value).__name__)
        return function
    if name == "initial_state":
        return tree.map_structure(
            lambda x: _NUMBERS[type(x)](x) if type(x) in _NUMBERS else x, value
        )
    is_number = getattr(value, "shape", None) == () and name not in _DATA
    return np.asarray(value).item() if is_number else value


def _on_tensors(function: Callable[..., Any], *parts: Any) -> Any:
    return function(*map(for_user, parts))
