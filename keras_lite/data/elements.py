"""The elements of a `Dataset`: tuples and dicts of NumPy values, and how they are combined."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import optree

from keras_lite.hostdata.columns import blank, common_length, is_scalar, to_numpy

_LARGE_ROW, _MOST_RESERVED = 2**15, 2**30  # bytes


def _as_part(value: Any) -> Any:
    if value is None or isinstance(value, (str, bytes, np.generic)) or hasattr(value, "flat_map"):
        return value
    array = np.asarray(to_numpy(value))
    # Writable, because `x /= 255` is a habit in mapped functions.
    return array[()] if array.ndim == 0 else array if array.flags.writeable else array.copy()


def as_element(value: Any, as_part: Callable[[Any], Any] = _as_part) -> Any:
    """Return a user's value as an element. A list of arrays is a tuple; other lists are data."""
    if isinstance(value, (np.ndarray, np.generic)):
        return as_part(value)
    if isinstance(value, list) and any(
        not is_scalar(item) and not isinstance(item, list) for item in value
    ):
        value = tuple(value)
    if isinstance(value, tuple):
        items = [as_element(item, as_part) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    if isinstance(value, Mapping):
        return {key: as_element(item, as_part) for key, item in value.items()}
    return as_part(value)


def own(value: Any) -> Any:
    """Return one part of an element, copied if it could be changed in place."""
    return value.copy() if isinstance(value, np.ndarray) else value


def row_reader(table: Any) -> Callable[[int], Any]:
    """Return a function from a row's number to that row of a structure of columns."""
    columns, layout = optree.tree_flatten(table)
    if all(isinstance(column, np.ndarray) for column in columns):
        return lambda i: layout.unflatten([own(column[i]) for column in columns])
    return lambda i: layout.unflatten([own(column[i : i + 1][0]) for column in columns])


def rows_of(batch: Any) -> Iterator[Any]:
    """Iterate over the rows of a batch."""
    common_length(batch, "element")
    columns, layout = optree.tree_flatten(batch)
    return map(layout.unflatten, zip(*columns))


def copied(element: Any) -> Any:
    """Return a copy, so that a later step that works in place cannot change what is kept."""
    return optree.tree_map(own, element)


def call(function: Callable[..., Any], element: Any) -> Any:
    """Call `function` on an element, with a plain tuple as separate arguments."""
    return function(*element) if type(element) is tuple else function(element)


def stack(*values: Any) -> np.ndarray:
    """Join one part of several elements into a batch."""
    if isinstance(values[0], (str, bytes)):
        return np.array(values, object)
    if hasattr(values[0], "flat_map"):
        raise TypeError(
            "Windows are datasets, which cannot form a batch. Make each an array first: "
            "`flat_map(lambda window: window.batch(size))`."
        )
    if len(shapes := {value.shape for value in values}) > 1:
        raise ValueError(
            f"Elements of shapes {sorted(shapes)[:3]} cannot form one batch. Use `padded_batch`, "
            "or give them one shape in `map`."
        )
    return np.array(values)


def stacked(elements: Iterator[Any], most: int) -> Any:
    """Join from one to `most` elements into a batch.

    Large ones are copied in as they come. Each then takes the memory of the last, which is still
    in the cache; fresh pages for them all would cost more than the copies.
    """
    first = next(elements)
    parts, layout = optree.tree_flatten(first)
    size = sum(getattr(part, "nbytes", 0) for part in parts)
    if not _LARGE_ROW <= size <= _MOST_RESERVED // most:
        return optree.tree_map(stack, first, *elements)
    columns: list[Any] = [np.empty((most, *x.shape), x.dtype) if np.ndim(x) else [] for x in parts]
    part: Any
    for count, element in enumerate(itertools.chain([first], elements), 1):
        for i, (column, part) in enumerate(zip(columns, layout.flatten_up_to(element))):
            if isinstance(column, list):
                column.append(part)
            elif (np.shape(part), getattr(part, "dtype", None)) == (column.shape[1:], column.dtype):
                column[count - 1] = part
            else:
                columns[i] = [*column[: count - 1], part]
    return layout.unflatten(stack(*x) if isinstance(x, list) else x[:count] for x in columns)


def ragged_stack(*values: Any) -> np.ndarray:
    """As `stack`, but parts of unequal shape give an array of objects."""
    is_even = len({np.shape(value) for value in values}) == 1
    return stack(*values) if is_even else np.fromiter(values, object)


def pad_stack(parts: list[Any], shapes: Any, fill: Any, length: int | None = None) -> Any:
    """Join elements into a batch, padding each axis at its end to `shapes` or to the longest.

    `length` replaces the longest on the first axis, where `shapes` leaves that open.
    """
    first = parts[0]
    if isinstance(first, (tuple, dict)):

        def pick(option: Any, key: Any) -> Any:
            return option[key] if isinstance(option, (tuple, list, dict)) else option

        keys = first if isinstance(first, dict) else range(len(first))
        done = {
            k: pad_stack([p[k] for p in parts], pick(shapes, k), pick(fill, k), length)
            for k in keys
        }
        return done if isinstance(first, dict) else tuple(done.values())
    if is_scalar(first):
        return stack(*parts)
    longest = np.max([part.shape for part in parts], axis=0).tolist()
    asked = [None] * first.ndim if shapes is None else np.atleast_1d(shapes).tolist()
    if asked and asked[0] in (None, -1):
        asked[0] = length
    shape = [most if size in (None, -1) else size for size, most in zip(asked, longest)]
    if len(asked) != first.ndim or any(np.less(shape, longest)):
        raise ValueError(
            f"An element of shape {tuple(longest)} does not fit the padded shape {tuple(asked)}. "
            "Enlarge that, or shorten the elements in `map`."
        )
    batch = blank((len(parts), *shape), next((p for p in parts if p.size), first).dtype)
    if fill is not None:
        batch[...] = fill
    for target, part in zip(batch, parts):
        target[tuple(map(slice, part.shape))] = part
    return batch


def shuffled(items: Iterator[Any], size: int, rng: np.random.Generator) -> Iterator[Any]:
    """Yield `items` in random order, holding at most `size` of them at a time."""
    buffer = [item for _, item in zip(range(size), items)]
    slots: list[int] = []
    for item in items:
        slots = slots or rng.integers(size, size=256).tolist()
        slot = slots.pop()
        yield buffer[slot]
        buffer[slot] = item
    for slot in rng.permutation(len(buffer)).tolist():
        yield buffer[slot]
