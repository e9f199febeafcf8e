"""Several small codes in each byte, the first in the lowest place."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from keras_lite.core.arguments import one_of
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Tensor

Packed = tuple[Tensor, tuple[int, ...], int]


def pack_int4(arr: Tensor, axis: int = 0, dtype: str = "int8") -> Packed:
    """Two codes in each byte. Returns the bytes, their shape and the old length of `axis`.

    Args:
        arr: Codes from -8 to 7, or from 0 to 15 for "uint8".
        axis: The one to shorten. An odd length is padded with 0.
        dtype: "int8" or "uint8", that of `arr` and of the result.

    >>> packed, _, length = pack_int4(np.array([1, -2, 7], "int8"))
    >>> packed.tolist(), unpack_int4(packed, length).tolist()
    ([-31, 7], [1, -2, 7])
    """
    return _pack_bits(arr, axis, dtype, 4)


def unpack_int4(packed: Tensor, orig_len: int, axis: int = 0, dtype: str = "int8") -> Tensor:
    """The `orig_len` codes along `axis` that `pack_int4` put into `packed` as `dtype`."""
    return _unpack_bits(packed, orig_len, axis, dtype, 4)


def pack_int2(arr: Tensor, axis: int = 0, dtype: str = "int8") -> Packed:
    """As `pack_int4(arr, axis, dtype)`, with four codes in each byte.

    They run from -2 to 1, or from 0 to 3 for "uint8".
    """
    return _pack_bits(arr, axis, dtype, 2)


def unpack_int2(packed: Tensor, orig_len: int, axis: int = 0, dtype: str = "int8") -> Tensor:
    """The `orig_len` codes along `axis` that `pack_int2` put into `packed` as `dtype`."""
    return _unpack_bits(packed, orig_len, axis, dtype, 2)


def pack_ternary(arr: Tensor, axis: int = 0) -> Packed:
    """As `pack_int4(arr, axis)`, with five of -1, 0 and 1 in each uint8, as digits in base 3."""
    arr = to_tensor(arr)
    digits = jnp.round(_in_runs(arr, axis, 5) + 1).astype("uint8")
    packed = (digits * 3 ** np.arange(5, dtype="uint8")).sum(-1, dtype="uint8")
    packed = jnp.moveaxis(packed, -1, axis)
    return packed, packed.shape, arr.shape[axis]


def unpack_ternary(packed: Tensor, orig_len: int, axis: int = 0) -> Tensor:
    """The `orig_len` int8 values along `axis` that `pack_ternary` put into `packed`."""
    packed = jnp.moveaxis(to_tensor(packed).astype("uint8"), axis, -1)
    digits = packed[..., None] // 3 ** np.arange(5, dtype="uint8") % 3
    return _joined(digits.astype("int8") - 1, orig_len, axis)


def _pack_bits(arr: Tensor, axis: int, dtype: str, bits: int) -> Packed:
    arr = _bytes(arr, dtype)
    places = (_in_runs(arr, axis, 8 // bits) & (2**bits - 1)) << np.arange(0, 8, bits, dtype=dtype)
    packed = jnp.moveaxis(places.sum(-1, dtype=dtype), -1, axis)
    return packed, packed.shape, arr.shape[axis]


def _unpack_bits(packed: Tensor, length: int, axis: int, dtype: str, bits: int) -> Tensor:
    packed = jnp.moveaxis(_bytes(packed, dtype), axis, -1)
    # Up to the top and down again, which spreads the sign if there is one.
    codes = (packed[..., None] << np.arange(0, 8, bits, dtype=dtype)[::-1]) >> (8 - bits)
    return _joined(codes, length, axis)


def _bytes(x: Tensor, dtype: str) -> Tensor:
    x = to_tensor(x)
    if x.dtype != one_of("dtype", dtype, ("int8", "uint8")):
        raise TypeError(f"The codes are {x.dtype} but `dtype` is '{dtype}'; cast them to that.")
    return x


def _in_runs(x: Tensor, axis: int, count: int) -> Tensor:
    """`x` with `axis` moved last, padded with zeros and split into (bytes, count)."""
    x = jnp.moveaxis(x, axis, -1)
    x = jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % count)])
    return x.reshape(*x.shape[:-1], x.shape[-1] // count, count)


def _joined(runs: Tensor, length: int, axis: int) -> Tensor:
    *others, size, count = runs.shape
    if not 0 <= length <= size * count:
        raise ValueError(f"`orig_len` is {length}, but these bytes hold {size * count} codes.")
    return jnp.moveaxis(runs.reshape(*others, size * count)[..., :length], -1, axis)
