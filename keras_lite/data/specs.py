"""Descriptions of the elements of a `Dataset`."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import optree

from keras_lite.core.dtypes import standardize_dtype
from keras_lite.hostdata.columns import to_numpy


class TensorShape(tuple[Any, ...]):
    """A tuple of sizes, with `None` for one that varies, and the methods of TensorFlow's."""

    def __new__(cls, dims: Any = ()) -> TensorShape:
        sizes = dims if isinstance(dims, Iterable) else (dims,)
        return super().__new__(cls, (None if size is None else int(size) for size in sizes))

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return TensorShape(found) if isinstance(key, slice) else found

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (tuple, list)) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    def __add__(self, other: Any) -> TensorShape:
        return TensorShape((*self, *other))

    def __radd__(self, other: Any) -> TensorShape:
        return TensorShape((*other, *self))

    concatenate = __add__

    @property
    def rank(self) -> int:
        """The number of axes."""
        return len(self)

    ndims = rank

    def as_list(self) -> list[Any]:
        """The sizes as a list."""
        return list(self)

    def is_fully_defined(self) -> bool:
        """Whether every size is known."""
        return None not in self

    def num_elements(self) -> int | None:
        """The product of the sizes, if all are known."""
        return math.prod(self) if self.is_fully_defined() else None

    def is_compatible_with(self, other: Any) -> bool:
        """Whether the two agree in rank, and in every size that both know."""
        return len(self) == len(other) and all(
            a is None or b is None or a == b for a, b in zip(self, other)
        )


@dataclasses.dataclass(init=False, unsafe_hash=True)
class TensorSpec:
    """The shape and dtype of one array.

    Args:
        shape: The sizes, with `None` for one that may vary. `None` alone leaves even the rank open.
        dtype: A dtype or its name; "string" stands for text.
        name: A label for the array.

    >>> TensorSpec((None, 3), "int32").shape.as_list()
    [None, 3]
    """

    shape: TensorShape | None
    dtype: Any
    name: str | None

    def __init__(self, shape: Any, dtype: Any = "float32", name: str | None = None) -> None:
        self.shape = None if shape is None else TensorShape(shape)
        self.dtype = dtype if isinstance(dtype, str) else standardize_dtype(dtype)
        self.name = name

    @classmethod
    def from_tensor(cls, tensor: Any, name: str | None = None) -> TensorSpec:
        """The spec of an array."""
        array = tensor if hasattr(tensor, "dtype") else to_numpy(tensor)
        is_text = np.dtype(array.dtype).kind in "OUST"
        return cls(array.shape, "string" if is_text else array.dtype.name, name)

    def is_compatible_with(self, other: Any) -> bool:
        """Whether an array, or another spec, fits this one."""
        spec = other if isinstance(other, TensorSpec) else TensorSpec.from_tensor(other)
        if self.shape is None or spec.shape is None:
            return self.dtype == spec.dtype
        return self.dtype == spec.dtype and self.shape.is_compatible_with(spec.shape)


def describe(elements: list[Any]) -> Any:
    """The specs of some elements. A size in which they differ is `None`."""

    def common(*parts: Any) -> Any:
        if hasattr(parts[0], "element_spec"):  # a window
            return parts[0].element_spec
        shapes = [np.shape(part) for part in parts]
        sizes = [size[0] if len(set(size)) == 1 else None for size in zip(*shapes)]
        same_rank = len(set(map(len, shapes))) == 1
        return TensorSpec(sizes if same_rank else None, TensorSpec.from_tensor(parts[0]).dtype)

    if not elements:
        raise ValueError("This dataset is empty, so it has no `element_spec`. Check its source.")
    return optree.tree_map(common, *elements)


def reshaped(specs: Any, drop: int, add: tuple[Any, ...] = ()) -> Any:
    """`specs` with the sizes `add` in place of the first `drop` axes."""

    def change(spec: TensorSpec) -> TensorSpec:
        return spec if spec.shape is None else TensorSpec(add + spec.shape[drop:], spec.dtype)

    return optree.tree_map(change, specs)


def with_open_rows(specs: Any, rows: int | None = None) -> Any:
    """`specs` with `None` for the first size: of all of them, or of those where it is `rows`."""

    def change(spec: TensorSpec) -> TensorSpec:
        return reshaped(spec, 1, (None,)) if spec.shape and rows in (None, spec.shape[0]) else spec

    return optree.tree_map(change, specs)


def declared(signature: Any, types: Any, shapes: Any) -> Any:
    """The specs that `from_generator` was given, in either of its two ways; or `None`."""
    if signature is not None and (types is not None or shapes is not None):
        raise TypeError("Pass `output_signature` alone, without `output_types` or `output_shapes`.")
    if types is None and shapes is not None:
        raise TypeError("`output_shapes` needs `output_types`; or pass `output_signature` alone.")
    if isinstance(types, (tuple, list)):
        each = [None] * len(types) if shapes is None else shapes
        return tuple(declared(None, *pair) for pair in zip(types, each, strict=True))
    if isinstance(types, dict):
        return {key: declared(None, types[key], shapes and shapes[key]) for key in types}
    if types is not None:
        return TensorSpec(shapes, types)
    if not all(isinstance(spec, TensorSpec) for spec in optree.tree_leaves(signature)):
        raise TypeError(f"`output_signature` is {signature!r}; use `TensorSpec(shape, dtype)`s.")
    return signature


def conformed(value: Any, specs: Any) -> Any:
    """`value` in the dtypes of `specs`. Another structure or shape is an error."""
    if isinstance(specs, TensorSpec):
        array = to_numpy(value)
        if specs.shape is None or specs.shape.is_compatible_with(array.shape):
            return array.astype(object if specs.dtype == "string" else str(specs.dtype))[()]
        value = array
    elif isinstance(specs, dict):
        if isinstance(value, dict) and value.keys() == specs.keys():
            return {key: conformed(value[key], spec) for key, spec in specs.items()}
    elif isinstance(value, (tuple, list)) and len(value) == len(specs):
        parts = list(map(conformed, value, specs))
        return type(specs)(*parts) if hasattr(specs, "_fields") else tuple(parts)
    raise ValueError(
        f"The generator yielded shapes {optree.tree_map(np.shape, value)} where {specs} was "
        "declared. Correct the one or the other; `None` stands for a size that varies."
    )
