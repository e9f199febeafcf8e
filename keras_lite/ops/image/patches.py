"""Cutting images and volumes into patches, and putting them together again."""

from __future__ import annotations

import math
from numbers import Integral
from typing import Any

import jax
import jax.numpy as jnp

from keras_lite.core import shapes
from keras_lite.core.arguments import int_tuple, one_of
from keras_lite.core.operation import op
from keras_lite.core.settings import resolve_data_format
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.types import Tensor
from keras_lite.ops.image.layout import LAST, as_batch, narrowed, widened

_Ints = tuple[int, ...]


def _window(size: Any, strides: Any, padding: str, rank: int) -> tuple[_Ints, _Ints, bool]:
    size = int_tuple("size", size, rank)
    is_same = one_of("padding", padding.lower(), ("valid", "same")) == "same"
    return size, size if strides is None else int_tuple("strides", strides, rank), is_same


def _rank(size: Any) -> int:
    return 2 if isinstance(size, Integral) or len(size) != 3 else 3


def _count(length: int, reach: int, stride: int, same: bool) -> int:
    """How many patches lie along an axis."""
    return -(-length // stride) if same else (length - reach) // stride + 1


def _cut(x: Tensor, size: _Ints, strides: _Ints, same: bool, dilation: _Ints) -> Tensor:
    """The patches of a channels-last batch."""
    rank = len(size)
    for i in reversed(range(rank)):
        length, reach = x.shape[i + 1], (size[i] - 1) * dilation[i] + 1
        count = _count(length, reach, strides[i], same)
        if isinstance(count, int) and count < 1:
            raise ValueError(
                f"A patch spans {reach} pixels of an axis that has {length}; use a smaller `size`."
            )
        if same:
            extra = max((count - 1) * strides[i] + reach - length, 0)
            pads = [(0, 0)] * x.ndim
            pads[i + 1] = (extra // 2, extra - extra // 2)
            x = jnp.pad(x, pads)
        cells = jnp.arange(count)[:, None] * strides[i] + jnp.arange(size[i]) * dilation[i]
        x = jnp.take(x, cells, axis=i + 1, mode="clip")
    x = x.transpose(0, *range(1, 2 * rank, 2), *range(2, 2 * rank + 1, 2), 2 * rank + 1)
    return x.reshape(*x.shape[: rank + 1], math.prod(x.shape[rank + 1 :]))


@op
def extract_patches(
    images: Tensor,
    size: Any,
    strides: Any = None,
    dilation_rate: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
) -> Tensor:
    """A grid of patches, each flattened into the channels.

    Args:
        images: One image, `(height, width, channels)`, or a batch of them.
        size: The size of a patch: one number or `(height, width)`. Three numbers cut volumes.
        strides: How far apart the patches start, by default `size`.
        dilation_rate: The distance between the pixels of a patch.
        padding: "valid" takes only whole patches; "same" fills those at the edges with zeros.
        data_format: "channels_last", "channels_first", or `None` for the global setting.
    """
    rank = _rank(size)
    x, restore = as_batch(images, data_format, rank)
    window = _window(size, strides, padding, rank)
    return restore(_cut(x, *window, int_tuple("dilation_rate", dilation_rate, rank)))


def extract_patches_3d(
    volumes: Tensor,
    size: Any,
    strides: Any = None,
    dilation_rate: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
) -> Tensor:
    """`extract_patches` for volumes.

    Args:
        volumes: One volume, `(depth, height, width, channels)`, or a batch of them.
        size, strides, dilation_rate: As in `extract_patches`, with one number or three.
        padding, data_format: As in `extract_patches`.
    """
    size = int_tuple("size", size, 3)
    return extract_patches(volumes, size, strides, dilation_rate, padding, data_format)


def _reconstruct_spec(patches: Any, *options: Any) -> Any:
    """A grid of unknown size is taken to be the one that `output_size` gives."""
    size, output_size, strides, padding, data_format, _ = options
    rank, shape = _rank(size), list(patches.shape)
    if output_size is None or len(shape) <= rank:
        return NotImplemented
    first = -rank - (resolve_data_format(data_format) == LAST)
    size, strides, same = _window(size, strides, padding, rank)
    for i, length in enumerate(int_tuple("output_size", output_size, rank)):
        if shape[first + i] is None:
            shape[first + i] = _count(length, size[i], strides[i], same)
    return shapes.infer(reconstruct_patches, KerasTensor(shape, patches.dtype), *options)


@op(spec=_reconstruct_spec)
def reconstruct_patches(
    patches: Tensor,
    size: Any,
    output_size: Any = None,
    strides: Any = None,
    padding: str = "valid",
    data_format: str | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Undo `extract_patches`. Pixels that no patch covers are zero.

    Args:
        patches: The grid of flattened patches, for one image or a batch.
        size, strides, padding, data_format: The values that `extract_patches` had.
        output_size: The spatial size of the result, which "same" padding needs.
        reduction: Whether a pixel in several patches gets their "mean" or their "sum".
    """
    one_of("reduction", reduction, ("mean", "sum"))
    rank = _rank(size)
    x, restore = as_batch(patches, data_format, rank)
    size, strides, same = _window(size, strides, padding, rank)
    grid = x.shape[1:-1]
    covered = tuple((n - 1) * step + span for n, step, span in zip(grid, strides, size))
    if same and output_size is None:
        raise ValueError(
            "With `padding='same'` the patches do not tell the size; give `output_size`."
        )
    wanted = covered if output_size is None else int_tuple("output_size", output_size, rank)
    if tuple(-(-n // s) for n, s in zip(wanted, strides)) != grid if same else wanted != covered:
        raise ValueError(
            f"`output_size` {wanted} does not give a grid of {grid} patches; use the size of the "
            "area that the patches were cut from."
        )
    channels, rest = divmod(x.shape[-1], math.prod(size))
    if rest:
        raise ValueError(f"A patch has {x.shape[-1]} values, which does not fit `size` {size}.")

    def add_up(values: Tensor, channels: int) -> Tensor:
        like = jax.ShapeDtypeStruct((values.shape[0], *wanted, channels), values.dtype)
        spread = jax.linear_transpose(lambda y: _cut(y, size, strides, same, (1,) * rank), like)
        return spread(values)[0]

    result = add_up(widened(x), channels)
    if reduction == "mean":
        result /= jnp.maximum(add_up(jnp.ones((1, *grid, math.prod(size)), result.dtype), 1), 1)
    return restore(narrowed(result, x.dtype))
