"""New tensors, in the default floating dtype unless the arguments imply another."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np

from keras_lite.core import symbolic
from keras_lite.core.dtypes import jax_dtype, requested, result_type
from keras_lite.core.operation import op
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.tensors import to_dense, to_tensor
from keras_lite.core.types import DType, Operand, Shape, Tensor
from keras_lite.core.variable import unwrap

__all__ = [
    "arange", "array", "bartlett", "blackman", "empty", "empty_like", "eye", "full", "full_like",
    "geomspace", "hamming", "hanning", "identity", "kaiser", "linspace", "logspace", "meshgrid",
    "ones", "ones_like", "tri", "vander", "zeros", "zeros_like",
]  # fmt: skip


@op
def array(x: Operand, dtype: DType = None) -> Tensor:
    """A tensor with a copy of the values in `x`, converted to `dtype` if that is given.

    >>> ops.array([[1, 2], [3, 4]], "float32").tolist()
    [[1.0, 2.0], [3.0, 4.0]]
    """
    return jnp.array(to_dense(to_tensor(x, dtype)))


def zeros(shape: Shape, dtype: DType = None) -> Tensor:
    """A tensor of `shape` that holds zeros.

    Without a `dtype` it has the default floating one, usually float32.

    >>> ops.zeros((2, 3), "int32").tolist()
    [[0, 0, 0], [0, 0, 0]]
    """
    return full(shape, 0, dtype)


def ones(shape: Shape, dtype: DType = None) -> Tensor:
    """A tensor of `shape` that holds ones.

    Without a `dtype` it has the default floating one, usually float32.

    >>> ops.ones((2,)).tolist()
    [1.0, 1.0]
    """
    return full(shape, 1, dtype)


def empty(shape: Shape, dtype: DType = None) -> Tensor:
    """A tensor of `shape` and `dtype` whose values are not meant to be read; they are zeros."""
    return zeros(shape, dtype)


@op
def full(shape: Shape, fill_value: Operand, dtype: DType = None) -> Tensor:
    """A tensor of `shape` with `fill_value` everywhere.

    Without a `dtype` it has the default floating one, usually float32.
    """
    if isinstance(shape, (list, tuple)) and any(n is None for n in shape):
        raise ValueError(
            f"The shape {tuple(shape)} has an unknown size; use `ops.zeros_like` or "
            "`ops.full_like`, or move this code into a layer's `call`."
        )
    return jnp.full(shape, jnp.asarray(fill_value, jax_dtype(dtype)))


@op
def zeros_like(x: Tensor, dtype: DType = None) -> Tensor:
    """Zeros in the shape of `x`, and in its dtype unless `dtype` names another."""
    return jnp.zeros_like(x, requested(dtype))


@op
def ones_like(x: Tensor, dtype: DType = None) -> Tensor:
    """Ones in the shape of `x`, and in its dtype unless `dtype` names another."""
    return jnp.ones_like(x, requested(dtype))


@op
def empty_like(x: Tensor, dtype: DType = None) -> Tensor:
    """`empty` in the shape of `x`, and in its dtype unless `dtype` names another."""
    return zeros_like(x, dtype)


@op
def full_like(x: Tensor, fill_value: Operand, dtype: DType = None) -> Tensor:
    """`fill_value` in the shape of `x`, and in its dtype unless `dtype` names another."""
    return jnp.full_like(x, fill_value, requested(dtype))


def eye(N: int, M: int | None = None, k: int = 0, dtype: DType = None) -> Tensor:
    """An `N` by `M` matrix with ones on diagonal `k` and zeros elsewhere.

    Without a `dtype` it has the default floating one, usually float32.
    """
    return jnp.eye(N, M, k, jax_dtype(dtype))


def identity(n: int, dtype: DType = None) -> Tensor:
    """The `n` by `n` identity matrix.

    Without a `dtype` it has the default floating one, usually float32.
    """
    return eye(n, dtype=dtype)


def tri(N: int, M: int | None = None, k: int = 0, dtype: DType = None) -> Tensor:
    """An `N` by `M` matrix with ones on and below diagonal `k`.

    Without a `dtype` it has the default floating one, usually float32.
    """
    return jnp.tri(N, M, k, jax_dtype(dtype))


def _range_dtype(bounds: tuple[Any, ...], dtype: DType) -> DType:
    kinds = [getattr(n, "dtype", float if isinstance(n, float) else int) for n in bounds]
    return dtype or result_type(*kinds)


def _arange_spec(start: Any, stop: Any = None, step: Any = None, dtype: DType = None) -> Any:
    return KerasTensor((None,), _range_dtype((start, stop, step), dtype))


@op(spec=_arange_spec)
def arange(
    start: Operand, stop: Operand = None, step: Operand = None, dtype: DType = None
) -> Tensor:
    """Numbers `step` apart, from `start` to just before `stop`; or from 0 to before `start`.

    Without a `dtype`, whole-number arguments give integers and any float gives floats.

    >>> ops.arange(2, 10, 3).tolist()
    [2, 5, 8]
    """
    return jnp.arange(start, stop, step, jax_dtype(_range_dtype((start, stop, step), dtype)))


@op
def linspace(
    start: Tensor,
    stop: Tensor,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DType = None,
    axis: int = 0,
) -> Any:
    """`num` evenly spaced numbers from `start` to `stop`.

    Args:
        start, stop: The two ends. Tensors give one series for each of their elements.
        num: How many numbers to make.
        endpoint: With `False` the numbers end one step short of `stop`.
        retstep: Makes the result a pair: the numbers and the distance between them.
        dtype: The result's dtype, which is floating by default.
        axis: Where the new axis goes, if `start` and `stop` have axes of their own.
    """
    return jnp.linspace(start, stop, num, endpoint, retstep, requested(dtype), axis)


@op
def logspace(
    start: Tensor,
    stop: Tensor,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10,
    dtype: DType = None,
    axis: int = 0,
) -> Tensor:
    """`base ** linspace(start, stop, num)`.

    Args:
        start, stop: The exponents at the two ends.
        num: How many numbers to make.
        endpoint: With `False` the numbers end one step short of `stop`.
        base: The number that is raised to each exponent.
        dtype: The result's dtype, which is floating by default.
        axis: Where the new axis goes, if `start` and `stop` have axes of their own.
    """
    return jnp.logspace(start, stop, num, endpoint, base, requested(dtype), axis)


@op
def geomspace(
    start: Tensor,
    stop: Tensor,
    num: int = 50,
    endpoint: bool = True,
    dtype: DType = None,
    axis: int = 0,
) -> Tensor:
    """`num` numbers from `start` to `stop`, each a constant multiple of the one before.

    Args:
        start, stop: The two ends, neither of which may be zero.
        num: How many numbers to make.
        endpoint: With `False` the numbers end one step short of `stop`.
        dtype: The result's dtype, which is floating by default.
        axis: Where the new axis goes, if `start` and `stop` have axes of their own.
    """
    return jnp.geomspace(start, stop, num, endpoint, requested(dtype), axis)


@op
def meshgrid(*x: Tensor, indexing: str = "xy") -> list[Tensor]:
    """The coordinates of a grid's points, as one tensor for each of the vectors in `x`.

    With `indexing="ij"` the grid's axes follow the order of the vectors; "xy" swaps the first two.
    """
    if len(x) < 2:
        raise ValueError(f"`meshgrid` got {len(x)} tensors; pass at least two.")
    return list(jnp.meshgrid(*map(jnp.ravel, x), indexing=indexing))


@op
def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    """The matrix whose columns are the powers 0 to `N - 1` of `x`, the highest first.

    With `increasing` the power 0 comes first instead. `N` defaults to the length of `x`.
    """
    return jnp.vander(x, N, increasing)


def _length(x: Any) -> int:
    if symbolic.any_symbolic(x):
        raise TypeError("The length of a window cannot be symbolic; pass an integer.")
    return int(np.asarray(unwrap(x)))


def bartlett(x: int) -> Tensor:
    """A triangular window of `x` points."""
    return jnp.bartlett(_length(x))


def blackman(x: int) -> Tensor:
    """A Blackman window of `x` points."""
    return jnp.blackman(_length(x))


def hamming(x: int) -> Tensor:
    """A Hamming window of `x` points."""
    return jnp.hamming(_length(x))


def hanning(x: int) -> Tensor:
    """A Hann window of `x` points."""
    return jnp.hanning(_length(x))


def kaiser(x: int, beta: float) -> Tensor:
    """A Kaiser window of `x` points, which narrows as `beta` grows."""
    return jnp.kaiser(_length(x), beta)
