"""Turns `class_weight` into a weight for each sample."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import optree

from keras_lite.core.logging import warn_once
from keras_lite.core.settings import floatx
from keras_lite.core.types import Shape
from keras_lite.data.batches import unpack_x_y_sample_weight


def _is_number(key: Any) -> bool:
    return key.lstrip("-").isdecimal() if isinstance(key, str) else hasattr(key, "__int__")


class _Table:
    """The weights of one output's classes, sorted for a binary search. Others weigh 1.

    `output` is the shape of that output, if it is known.
    """

    def __init__(self, weights: Mapping[Any, float], output: Shape) -> None:
        if names := [x for x in weights if not _is_number(x)]:
            raise ValueError(f"`class_weight` has the key {names[0]!r}; use the classes' numbers.")
        known = {int(label): value for label, value in weights.items()}
        labels = sorted(known)
        # One more entry takes the labels that sort after all others.
        self._labels = np.array([*labels, np.iinfo("int64").max])
        self._weights = np.array([*map(known.get, labels), 1], floatx())
        self._output, self._highest = output or (), max(labels, default=0)

    def of(self, y: Any) -> np.ndarray:
        """The weight of each sample or step of the targets `y`."""
        y = np.asarray(y)
        y = y[..., 0] if y.ndim > 1 and y.shape[-1] == 1 else y
        # Numbers above 1, or fewer axes than the output has, mean a class number for each step.
        has_columns = y.ndim >= max(2, len(self._output)) and y.max(initial=0) <= 1
        count = y.shape[-1] if has_columns else max(n or np.inf for n in self._output[1:] or [None])
        if 1 < count <= self._highest:
            warn_once(
                self,
                f"`class_weight` names class {self._highest}, but there are only {count}; number "
                "the classes from 0.",
            )
        return self._of_columns(y) if has_columns else self._of_numbers(y)

    def _of_columns(self, y: np.ndarray) -> np.ndarray:
        each, is_on = self._of_numbers(np.arange(y.shape[-1])), y > 0.5
        if (counts := is_on.sum(-1)).max(initial=0) > 1:
            warn_once(
                self,
                "`class_weight` got targets with several labels, so each sample weighs the mean of "
                "its labels' weights; to weigh each label or step alone, do it in the loss.",
            )
        single = np.where(y.any(-1), each[y.argmax(-1)], 1)
        return np.where(counts > 1, is_on @ each / np.maximum(counts, 1), single).astype(each.dtype)

    def _of_numbers(self, y: np.ndarray) -> np.ndarray:
        if y.dtype.kind == "f":
            y = np.nan_to_num(np.round(y), nan=-(2.0**62), posinf=2.0**62, neginf=-(2.0**62))
        ids = y.astype("int64")
        places = self._labels.searchsorted(ids)
        return self._weights[np.where(self._labels[places] == ids, places, -1)]


class ClassWeights:
    """`class_weight`: one dict from class to weight, or one such dict for each output's name."""

    def __init__(
        self, class_weight: Any, output_names: Sequence[str] | None, output_shapes: Sequence[Shape]
    ) -> None:
        if not isinstance(class_weight, Mapping):
            raise ValueError(
                f"`class_weight` is of type {type(class_weight).__name__}; pass a dict from class "
                "to weight, such as `dict(enumerate(weights))`."
            )
        self._given, self._output_names = class_weight, output_names
        shapes = dict(zip(output_names or (), output_shapes))
        nested = {
            k: _Table(v, shapes.get(k)) for k, v in class_weight.items() if isinstance(v, Mapping)
        }
        self._by_output = nested if len(nested) == len(class_weight) else {}
        is_flat = not nested and not any(name in class_weight for name in output_names or ())
        only = output_shapes[0] if len(output_shapes) == 1 else None
        self._only = _Table(class_weight, only) if is_flat else None

    def weigh(self, batch: tuple[Any, ...]) -> tuple[Any, ...]:
        """Return `batch` with each sample's weight multiplied by the weight of its class."""
        x, y, weight = unpack_x_y_sample_weight(batch)
        if y is None:
            raise ValueError("`class_weight` needs targets, and the data has none.")
        if self._only is not None and len(labels := optree.tree_leaves(y)) == 1:
            weights = optree.tree_leaves(weight)
            return x, y, _weighed(labels[0], self._only, weights[0] if weights else None)
        names = list(y if isinstance(y, Mapping) else self._output_names or ())
        if not self._by_output or not set(self._by_output) <= set(names):
            raise ValueError(
                f"With several outputs, `class_weight` takes one dict per output name, out of "
                f"{names}: {{name: {{0: 1.0, 1: 5.0}}}}. Got {self._given}."
            )

        def part(data: Any, index: int) -> Any:
            if isinstance(data, Mapping):
                return data.get(names[index])
            return data[index] if isinstance(data, (list, tuple)) else data

        result = [
            _weighed(part(y, i), self._by_output.get(name), part(weight, i))
            for i, name in enumerate(names)
        ]
        if isinstance(y, Mapping):
            return x, y, dict(zip(names, result))
        return x, y, type(y)(result) if isinstance(y, (list, tuple)) else result[0]


def _weighed(y: Any, table: _Table | None, weight: Any) -> np.ndarray:
    if table is None:
        return np.ones(len(y), floatx()) if weight is None else weight
    result = table.of(y)
    if weight is None:
        return result
    return (result.T * np.asarray(weight, result.dtype).T).T  # aligned on the leading axes
