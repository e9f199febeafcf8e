"""`tf.sparse`: only the way from a parsed `VarLenFeature` to a tensor."""

from __future__ import annotations

from typing import Any

import numpy as np

from keras_lite.compat.arrays import as_tensor
from keras_lite.compat.tensorflow._op import as_dtype, static
from keras_lite.hostdata.columns import to_numpy


class Entries:
    """Lists of unequal length, laid out as `outer`, with the attributes of a SparseTensor."""

    def __init__(self, rows: list[np.ndarray], outer: tuple[int, ...], dtype: Any) -> None:
        lengths = np.array([len(row) for row in rows], "int64").reshape(outer)
        is_set = np.arange(lengths.max(initial=0)) < lengths[..., None]
        self.values = as_tensor(np.concatenate([np.empty(0, as_dtype(dtype).dtype), *rows]))
        self.indices = as_tensor(np.argwhere(is_set))
        self.dense_shape = as_tensor(np.array(is_set.shape))


def to_dense(
    sp_input: Any, default_value: Any = None, validate_indices: bool = True, name: Any = None
) -> Any:
    """The lists, padded with `default_value`. A dataset has already padded them with zeros."""
    dense, fill = to_numpy(sp_input), static(default_value)
    if fill and isinstance(sp_input, Entries):
        dense = np.full_like(dense, fill)
        dense[tuple(sp_input.indices.T)] = sp_input.values
    elif fill and dense.ndim > 1:
        raise ValueError("These lists are padded already; call `to_dense` where they are parsed.")
    return as_tensor(dense)


__all__ = ["to_dense"]
