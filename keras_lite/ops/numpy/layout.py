"""The same values, arranged differently."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from keras_lite.core import logits
from keras_lite.core.dtypes import requested
from keras_lite.core.operation import Misfit, op
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Axis, DType, Operand, Shape, Tensor
from keras_lite.ops import sparse

__all__ = [
    "broadcast_to", "diag", "diagflat", "diagonal", "expand_dims", "flip", "fliplr", "flipud",
    "moveaxis", "ndim", "pad", "ravel", "repeat", "reshape", "roll", "rot90", "size", "squeeze",
    "swapaxes", "tile", "transpose", "tril", "triu", "view",
]  # fmt: skip


def ndim(x: Tensor) -> int:
    """The number of axes."""
    return len(x.shape) if hasattr(x, "shape") else np.ndim(x)


def size(x: Tensor) -> Any:
    """The number of elements; `None` for a symbolic tensor with an unknown size."""
    sizes = x.shape if hasattr(x, "shape") else np.shape(x)
    return None if any(n is None for n in sizes) else math.prod(sizes)


def _sizes(newshape: Any) -> list[Any]:
    """`newshape` as a list. A graph's unknown size, `None`, is whatever is left, like -1."""
    is_list = hasattr(newshape, "__iter__") and getattr(newshape, "ndim", 1) > 0
    sizes = [-1 if n is None else n for n in newshape] if is_list else [newshape]
    if [n for n in sizes if isinstance(n, (int, np.integer)) and n < 0] not in ([], [-1]):
        raise Misfit(f"`newshape` is {newshape}; write -1 for one size, and give all the others.")
    return sizes


def _reshape_spec(x: Any, newshape: Any) -> Any:
    """Unknown sizes can be anything that fits, which no stand-in for them can express."""
    if isinstance(newshape, KerasTensor) and newshape.ndim:
        if newshape.shape[0] is None:
            raise ValueError("`newshape` has an unknown length; give it one size for each axis.")
        newshape = [KerasTensor((), "int32")] * newshape.shape[0]
    sizes = _sizes(newshape)
    if not any(isinstance(n, KerasTensor) for n in sizes) and None not in x.shape:
        return NotImplemented
    shape = [None if isinstance(n, KerasTensor) or n == -1 else n for n in sizes]
    x = x if isinstance(x, KerasTensor) else to_tensor(x)
    return KerasTensor(shape, x.dtype, getattr(x, "sparse", False))


@op(spec=_reshape_spec, sparse=True)
def reshape(x: Tensor, newshape: Shape) -> Tensor:
    """`x` in the shape `newshape`, of which one size may be -1 or `None` for "what is left".

    >>> ops.reshape(ops.arange(6), (2, -1)).tolist()
    [[0, 1, 2], [3, 4, 5]]
    """
    return logits.pass_on(x, x.reshape(tuple(_sizes(newshape))))


@op
def ravel(x: Tensor) -> Tensor:
    """All elements along one axis."""
    return logits.pass_on(x, jnp.ravel(x))


@op(sparse=True)
def expand_dims(x: Tensor, axis: Axis) -> Tensor:
    """`x` with a new axis of size 1 at each position in `axis`.

    >>> image = ops.zeros((28, 28))
    >>> ops.expand_dims(image, 0).shape, ops.expand_dims(image, -1).shape
    ((1, 28, 28), (28, 28, 1))
    """
    return logits.pass_on(x, sparse.lifted(lambda x: jnp.expand_dims(x, axis), x))


def _squeeze_spec(x: KerasTensor, axis: Axis = None) -> Any:
    """An unknown size that is named for removal has to be 1."""
    axes = [] if axis is None else [a % x.ndim for a in np.ravel(axis)]
    if all(x.shape[a] is not None for a in axes) or any(x.shape[a] not in (None, 1) for a in axes):
        return NotImplemented
    return KerasTensor([n for a, n in enumerate(x.shape) if a not in axes], x.dtype, x.sparse)


@op(spec=_squeeze_spec, sparse=True)
def squeeze(x: Tensor, axis: Axis = None) -> Tensor:
    """`x` without the axes of size 1 that `axis` names, or without all of them for `None`."""
    return logits.pass_on(x, sparse.lifted(lambda x: jnp.squeeze(x, axis), x))


@op(sparse=True)
def transpose(x: Tensor, axes: Axis = None) -> Tensor:
    """`x` with its axes in the order `axes`, or reversed."""
    return logits.moved(lambda x: sparse.lifted(lambda y: jnp.transpose(y, axes), x), x)


@op
def swapaxes(x: Tensor, axis1: int, axis2: int) -> Tensor:
    """`x` with `axis1` and `axis2` exchanged."""
    return logits.moved(lambda x: jnp.swapaxes(x, axis1, axis2), x)


@op
def moveaxis(x: Tensor, source: Axis, destination: Axis) -> Tensor:
    """`x` with the axes at `source` moved to `destination`, and the others kept in order."""
    return logits.moved(lambda x: jnp.moveaxis(x, source, destination), x)


def _broadcast_spec(x: Any, shape: Shape) -> Any:
    return KerasTensor(shape, x.dtype) if None in x.shape else NotImplemented


@op(spec=_broadcast_spec)
def broadcast_to(x: Tensor, shape: Shape) -> Tensor:
    """`x`, repeated along new axes and those of size 1 to fill `shape`."""
    return jnp.broadcast_to(x, shape)


@op
def flip(x: Tensor, axis: Axis = None) -> Tensor:
    """`x` reversed along `axis`, which is one axis, several, or `None` for all."""
    return logits.moved(lambda x: jnp.flip(x, axis), x)


@op
def fliplr(x: Tensor) -> Tensor:
    """`x` reversed along its second axis."""
    return jnp.fliplr(x)


@op
def flipud(x: Tensor) -> Tensor:
    """`x` reversed along its first axis."""
    return jnp.flipud(x)


@op
def roll(x: Tensor, shift: Any, axis: Axis = None) -> Tensor:
    """`x` moved `shift` places along `axis`; what leaves at one end enters at the other."""
    return jnp.roll(x, shift, axis)


@op
def rot90(array: Tensor, k: int = 1, axes: Axis = (0, 1)) -> Tensor:
    """`array` after `k` quarter turns, from the first of `axes` towards the second."""
    return jnp.rot90(array, k, tuple(axes))  # type: ignore[arg-type]


def _repeat_spec(x: KerasTensor, repeats: Any, axis: int | None = None) -> Any:
    """Counts for each element fit no stand-in for an unknown size, and symbolic ones say no sum."""
    shape = getattr(x, "shape", ())
    sizes = shape if axis is None else shape[axis:][:1]
    if not (isinstance(repeats, KerasTensor) or (np.ndim(repeats) and None in sizes)):
        return NotImplemented
    if axis is None:
        return KerasTensor((None,), x.dtype)
    return KerasTensor([None if a == axis % x.ndim else n for a, n in enumerate(x.shape)], x.dtype)


@op(spec=_repeat_spec)
def repeat(x: Tensor, repeats: Any, axis: int | None = None) -> Tensor:
    """Each element `repeats` times in a row; there may be one count per element.

    It repeats along `axis`, or flattens `x` first if that is `None`.
    """
    return jnp.repeat(x, np.array(repeats) if isinstance(repeats, (list, tuple)) else repeats, axis)


@op
def tile(x: Tensor, repeats: Any) -> Tensor:
    """Copies of the whole of `x`, `repeats[i]` of them along axis `i`."""
    return jnp.tile(x, repeats)


@op
def pad(
    x: Tensor, pad_width: Any, mode: str = "constant", constant_values: Operand = None
) -> Tensor:
    """`x` with more places at the ends of its axes.

    `pad_width` has a pair `(before, after)` for each axis. The `mode` "constant" fills them with
    `constant_values`, or with zeros. "reflect" mirrors `x` without repeating its edge, "symmetric"
    does repeat it, and NumPy's other modes work too.

    >>> ops.pad(ops.array([1, 2, 3]), [(2, 1)]).tolist()
    [0, 0, 1, 2, 3, 0]
    """
    if constant_values is None:
        return jnp.pad(x, pad_width, mode)
    if mode != "constant":
        raise ValueError(f'`constant_values` has no meaning in mode {mode!r}; use "constant".')
    return jnp.pad(x, pad_width, constant_values=constant_values)


@op
def view(x: Tensor, dtype: DType = None) -> Tensor:
    """The bytes of `x` read as `dtype`, which rescales the last axis if the widths differ."""
    return x.view(requested(dtype) or x.dtype)


def _diag_spec(x: Any, k: int = 0) -> Any:
    return _diagonal_spec(x, k) if x.ndim == 2 else NotImplemented


@op(spec=_diag_spec)
def diag(x: Tensor, k: int = 0) -> Tensor:
    """Diagonal `k` of a matrix, or the matrix that has a vector as its diagonal `k`."""
    return jnp.diag(x, k)


@op
def diagflat(x: Tensor, k: int = 0) -> Tensor:
    """The matrix that has all elements of `x` as its diagonal `k`."""
    return jnp.diagflat(x, k)


def _diagonal_spec(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    """Probes would find the known side to be the shorter."""
    axes = np.lib.array_utils.normalize_axis_tuple((axis1, axis2), x.ndim)
    if all(x.shape[axis] is not None for axis in axes):
        return NotImplemented
    return KerasTensor((*(n for i, n in enumerate(x.shape) if i not in axes), None), x.dtype)


@op(spec=_diagonal_spec)
def diagonal(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The diagonals across `axis1` and `axis2`, which give way to one new last axis.

    A positive `offset` picks one above the main diagonal, and a negative one below.
    """
    if x.ndim > 1 and axis2 - axis1 in (0, x.ndim, -x.ndim):
        raise Misfit(f"`axis1={axis1}` and `axis2={axis2}` are one axis; name two.")
    return jnp.diagonal(x, offset, axis1, axis2)


@op
def tril(x: Tensor, k: int = 0) -> Tensor:
    """`x` with zeros above diagonal `k` of its last two axes."""
    return jnp.tril(x, k)


@op
def triu(x: Tensor, k: int = 0) -> Tensor:
    """`x` with zeros below diagonal `k` of its last two axes."""
    return jnp.triu(x, k)
