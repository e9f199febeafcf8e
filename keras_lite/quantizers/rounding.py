"""Rounding real numbers to integer codes with a scale."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from keras_lite.core import dtypes
from keras_lite.core.arguments import positive_int
from keras_lite.core.configurable import Configurable
from keras_lite.core.tensors import to_tensor
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Config, DType, Tensor

Axes = int | Sequence[int] | None


def abs_max_quantize(
    inputs: Tensor,
    axis: Axes,
    value_range: tuple[int, int] = (-127, 127),
    dtype: DType = "int8",
    epsilon: float = 1e-7,
    to_numpy: bool = False,
) -> tuple[Tensor, Tensor]:
    """Codes and a scale such that `inputs` is about `codes / scale`.

    Args:
        inputs: The real numbers.
        axis: The axes along which one scale serves. They have size 1 in it.
        value_range: The lowest and the highest code. The largest magnitude gets the highest.
        dtype: That of the codes.
        epsilon: Added to the largest magnitude, so that zeros have a finite scale.
        to_numpy: Whether to compute on the host, which spares the device's memory.

    >>> codes, scale = abs_max_quantize(np.array([0.5, -2.0], "float32"), axis=0)
    >>> codes.tolist(), scale.tolist()
    ([32, -127], [63.5])
    """
    xp, x, given = _widened(inputs, to_numpy)
    axis = tuple(axis) if isinstance(axis, Sequence) else axis
    scale = value_range[1] / (xp.max(xp.abs(x), axis, keepdims=True) + epsilon)
    codes = xp.clip(xp.round(x * scale), *value_range)
    return jnp.asarray(codes.astype(dtype)), jnp.asarray(scale.astype(given))


def abs_max_quantize_grouped_with_zero_point(
    inputs: Tensor,
    block_size: int,
    value_range: tuple[int, int] = (-8, 7),
    dtype: DType = "int8",
    epsilon: float = 1e-7,
    to_numpy: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """Codes, scales and zeros such that a matrix is about `(codes - zero) * scale`.

    Scales and zeros are (groups, columns). Each group's range is widened to hold 0.

    Args:
        inputs: The matrix.
        block_size: How many rows form a group. The last group may have fewer.
        value_range: The lowest and the highest code.
        dtype: That of the codes and the zeros.
        epsilon: Added to each range, so that no scale is 0.
        to_numpy: Whether to compute on the host, which spares the device's memory.
    """
    xp, x, given = _widened(inputs, to_numpy)
    if x.ndim != 2:
        raise ValueError(f"`inputs` has the shape {x.shape}; reshape it to a matrix.")
    (rows, columns), (lowest, highest) = x.shape, value_range
    size = min(positive_int("block_size", block_size), rows)
    blocks = xp.pad(x, [(0, -rows % size), (0, 0)]).reshape(-1, size, columns)
    low, high = xp.minimum(blocks.min(1), 0), xp.maximum(blocks.max(1), 0)
    scale = (high - low + epsilon) / (highest - lowest)
    zero = xp.clip(xp.round(-low / scale) + lowest, lowest, highest)
    codes = xp.clip(xp.round(blocks / scale[:, None]) + zero[:, None], lowest, highest)
    codes = codes.reshape(-1, columns)[:rows].astype(dtype)
    return jnp.asarray(codes), jnp.asarray(scale.astype(given)), jnp.asarray(zero.astype(dtype))


def _widened(inputs: Tensor, to_numpy: bool) -> tuple[Any, Tensor, Any]:
    """The array library, `inputs` in at least float32, and the dtype for a scale."""
    x = to_tensor(inputs)
    wide = jnp.promote_types(x.dtype, "float32")
    given = x.dtype if dtypes.is_float_dtype(x.dtype) else wide
    return (np, np.asarray(x, wide), given) if to_numpy else (jnp, x.astype(wide), given)


@declares(Trait.ALL, family=True)
class Quantizer(Configurable):
    """The base of quantizers. Write a `__call__(x)` that returns codes and their divisor.

    Args:
        output_dtype: That of the codes.
    """

    _is_immutable = True

    def __init__(self, output_dtype: str = "int8") -> None:
        self.output_dtype = output_dtype

    def __call__(self, x: Tensor) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no `__call__`; write one.")


class AbsMaxQuantizer(Quantizer):
    """`abs_max_quantize` with fixed settings.

    Args:
        axis: The axes to use where a call names none. With neither, the last.
        value_range: The lowest and the highest code.
        epsilon: Added to the largest magnitude.
        output_dtype: That of the codes.
    """

    def __init__(
        self,
        axis: Axes = None,
        value_range: tuple[int, int] = (-127, 127),
        epsilon: float = 1e-7,
        output_dtype: str = "int8",
    ) -> None:
        super().__init__(output_dtype)
        if dtypes.is_int_dtype(output_dtype):
            limits = jnp.iinfo(output_dtype)
            if not limits.min <= value_range[0] < value_range[1] <= limits.max:
                raise ValueError(
                    f"`value_range` is {value_range}; give {output_dtype} a rising range within "
                    f"{limits.min} to {limits.max}."
                )
        self.axis = axis if axis is None else tuple(axis) if isinstance(axis, Sequence) else (axis,)
        self.value_range, self.epsilon = (value_range[0], value_range[1]), epsilon

    def __call__(self, x: Tensor, axis: Axes = None, to_numpy: bool = False) -> Any:
        """The codes of `x` and their divisor, which `axis` shares."""
        axis = (self.axis or -1) if axis is None else axis
        options = (self.value_range, self.output_dtype, self.epsilon, to_numpy)
        return abs_max_quantize(x, axis, *options)

    def get_config(self) -> Config:
        return {name: value for name, value in super().get_config().items() if value is not None}
