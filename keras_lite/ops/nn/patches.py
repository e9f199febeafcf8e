"""Rearrangements between the cells of an image and its channels."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from keras_lite.core.arguments import int_tuple, positive_int
from keras_lite.core.operation import op
from keras_lite.core.settings import resolve_data_format
from keras_lite.core.types import Tensor
from keras_lite.kernels import windows
from keras_lite.ops.nn.arguments import Sizes, require_room

__all__ = ["depth_to_space", "fold", "space_to_depth", "unfold"]


def _require_axes(x: Tensor, count: int) -> None:
    if x.ndim != count:
        raise ValueError(f"The input has shape {x.shape}; give it {count} axes.")


def _divided(size: int, divisor: int, what: str) -> int:
    if size % divisor:
        raise ValueError(f"The input's {what} is {size}; make it a multiple of {divisor}.")
    return size // divisor


@op
def unfold(
    x: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor:
    """The patches of channels-first images, as `(batch, channels * cells of a patch, patches)`.

    A patch has `kernel_size` cells that lie `dilation` apart, and patches start `stride` apart.
    `padding` zeros are first added on each side. Each is one number or `(height, width)`.
    """
    _require_axes(x, 4)
    window, rates = int_tuple("kernel_size", kernel_size, 2), int_tuple("dilation", dilation, 2)
    x = windows.pad(jnp.moveaxis(x, 1, -1), [(n, n) for n in int_tuple("padding", padding, 2, 0)])
    require_room(x, windows.spans(window, rates), "valid")
    patches = jnp.stack(windows.taps(x, window, int_tuple("stride", stride, 2), rates), -1)
    batch, rows, columns, channels, cells = patches.shape
    return patches.reshape(batch, rows * columns, channels * cells).swapaxes(1, 2)


@op
def fold(
    x: Tensor,
    output_size: Sizes,
    kernel_size: Sizes,
    dilation: Sizes = 1,
    padding: Sizes = 0,
    stride: Sizes = 1,
) -> Tensor:
    """Put patches from `unfold` back into images of `output_size`, adding where they overlap.

    Args:
        output_size: The `(height, width)` of the images.
        kernel_size, dilation, padding, stride: The values that `unfold` had.
    """
    _require_axes(x, 3)
    height, width = int_tuple("kernel_size", kernel_size, 2)
    shape = (x.shape[0], _divided(x.shape[1], height * width, "second axis"))
    images = jax.ShapeDtypeStruct(shape + int_tuple("output_size", output_size, 2), x.dtype)

    def patches_of(images: Tensor) -> Tensor:
        return unfold(images, kernel_size, dilation, padding, stride)

    if (count := jax.eval_shape(patches_of, images).shape[2]) != x.shape[2]:
        raise ValueError(
            f"The input has {x.shape[2]} patches but these settings make {count}; "
            "pass the settings that `unfold` had."
        )
    return jax.linear_transpose(patches_of, images)(x)[0]


@op
def depth_to_space(x: Tensor, block_size: int, data_format: str = "channels_last") -> Tensor:
    """Enlarge images `block_size` times, filling each block of cells from the channels.

    `x` is a batch, and `data_format` is "channels_last" or "channels_first".
    """
    _require_axes(x, 4)
    n = positive_int("block_size", block_size)
    if resolve_data_format(data_format) == "channels_last":
        batch, rows, columns, channels = x.shape
        depth = _divided(channels, n * n, "number of channels")
        x = x.reshape(batch, rows, columns, n, n, depth).swapaxes(2, 3)
        return x.reshape(batch, rows * n, columns * n, depth)
    batch, channels, rows, columns = x.shape
    depth = _divided(channels, n * n, "number of channels")
    x = x.reshape(batch, depth, n, n, rows, columns).transpose(0, 1, 4, 2, 5, 3)
    return x.reshape(batch, depth, rows * n, columns * n)


@op
def space_to_depth(x: Tensor, block_size: int, data_format: str = "channels_last") -> Tensor:
    """Shrink images `block_size` times, moving each block of cells into the channels.

    `x` is a batch, and `data_format` is "channels_last" or "channels_first".
    """
    _require_axes(x, 4)
    n, last = (
        positive_int("block_size", block_size),
        resolve_data_format(data_format) == "channels_last",
    )
    batch, height, width, depth = x.shape if last else (x.shape[0], *x.shape[2:], x.shape[1])
    rows, columns = _divided(height, n, "height"), _divided(width, n, "width")
    if last:
        x = x.reshape(batch, rows, n, columns, n, depth).swapaxes(2, 3)
        return x.reshape(batch, rows, columns, n * n * depth)
    x = x.reshape(batch, depth, rows, n, columns, n).transpose(0, 1, 3, 5, 2, 4)
    return x.reshape(batch, depth * n * n, rows, columns)
