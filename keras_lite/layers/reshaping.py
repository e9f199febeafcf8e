"""Layers that rearrange, crop, pad or repeat their input."""

from __future__ import annotations

import math
from numbers import Integral
from typing import Any

import jax
import jax.numpy as jnp

from keras_lite import ops
from keras_lite.core import logits, settings
from keras_lite.core.arguments import BadArgument, int_tuple, one_of, positive_int
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.tensors import is_sparse
from keras_lite.core.types import Shape, Tensor
from keras_lite.kernels.conv import zero_padded
from keras_lite.layers.input_spec import InputSpec
from keras_lite.layers.layer import Layer

__all__ = [
    "Flatten", "Permute", "RepeatVector", "Reshape", "Cropping1D", "Cropping2D", "Cropping3D",
    "UpSampling1D", "UpSampling2D", "UpSampling3D", "ZeroPadding1D", "ZeroPadding2D",
    "ZeroPadding3D",
]  # fmt: skip


class Flatten(Layer):
    """Makes each sample a vector: `(batch, a, b, ...)` becomes `(batch, a * b * ...)`.

    Args:
        data_format: With `"channels_first"`, axis 1 is moved last beforehand, so that both formats
            give the same order. `None` is `config.image_data_format()`.

    >>> layers.Flatten()(ops.ones((2, 4, 4, 3))).shape
    (2, 48)
    """

    _keeps_sparse = True

    def __init__(self, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.data_format = settings.resolve_data_format(data_format)
        self.input_spec = InputSpec(min_ndim=1)

    def call(self, inputs: Tensor) -> Tensor:
        if self.data_format == "channels_first" and inputs.ndim > 1:
            inputs = ops.transpose(inputs, (0, *range(2, inputs.ndim), 1))
        return _reshaped(inputs, (math.prod(inputs.shape[1:]),))


def _reshaped(x: Tensor, sample_shape: Shape) -> Tensor:
    """A new object even if the shape stays, so that the input's mask never comes along."""
    is_same = x.shape[1:] == sample_shape and not is_sparse(x)
    result = x.copy() if is_same else x.reshape((x.shape[0], *sample_shape))
    return logits.pass_on(x, result)


class Reshape(Layer):
    """Gives each sample another shape, with the same values in the same order.

    Args:
        target_shape: The new shape, without the batch axis. One size may be -1, for whatever makes
            the number of values fit.

    >>> layers.Reshape((-1, 4))(ops.ones((2, 12))).shape
    (2, 3, 4)
    """

    _starts_built = _keeps_sparse = True

    def __init__(self, target_shape: Shape, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        sizes = tuple(target_shape) if hasattr(target_shape, "__iter__") else (None,)
        if (
            None in sizes
            or sizes.count(-1) > 1
            or any(isinstance(n, int) and n < -1 for n in sizes)
        ):
            raise BadArgument(
                f"`target_shape` is {target_shape!r}; use a tuple of sizes with at most one -1."
            )
        self.target_shape = sizes

    def _sample_shape(self, shape: Shape) -> Shape:
        if None in shape:
            return tuple(None if n == -1 else n for n in self.target_shape)
        total, fixed = math.prod(shape), math.prod(n for n in self.target_shape if n != -1)
        result = tuple(total // (fixed or 1) if n == -1 else n for n in self.target_shape)
        if math.prod(result) != total:
            raise ValueError(
                f"Reshape '{self.name}' cannot turn samples of shape {shape} into "
                f"{self.target_shape}; give `target_shape` the same {total} elements."
            )
        return result

    def call(self, inputs: Tensor) -> Tensor:
        return _reshaped(inputs, self._sample_shape(inputs.shape[1:]))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        # No trace could guess the sizes at which an unknown axis fits the target.
        return (input_shape[0], *self._sample_shape(input_shape[1:]))

    def compute_output_spec(self, inputs: KerasTensor) -> KerasTensor:
        dtype = self.compute_dtype if "float" in inputs.dtype and self.autocast else inputs.dtype
        return KerasTensor(self.compute_output_shape(inputs.shape), dtype)


class Permute(Layer):
    """Reorders the axes after the batch axis.

    Args:
        dims: The input's axes in their new order, counted from 1. `(2, 1)` swaps the steps and the
            features of sequences.
    """

    _keeps_sparse = True

    def __init__(self, dims: Shape, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dims = tuple(dims)
        if sorted(self.dims) != list(range(1, len(self.dims) + 1)):
            raise ValueError(f"`dims` is {dims!r}; use each of 1 to {len(self.dims)} once.")
        self.input_spec = InputSpec(ndim=len(self.dims) + 1)

    def call(self, inputs: Tensor) -> Tensor:
        return ops.transpose(inputs, (0, *self.dims))


class RepeatVector(Layer):
    """Turns vectors into constant sequences: `(batch, features)` into `(batch, n, features)`.

    Args:
        n: The number of steps.
    """

    def __init__(self, n: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.n = positive_int("n", n)
        self.input_spec = InputSpec(ndim=2)

    def call(self, inputs: Tensor) -> Tensor:
        return jnp.repeat(inputs[:, None], self.n, axis=1)


class _Spatial(Layer):
    """Works on `_rank` spatial axes.

    Args:
        data_format: Where the channels' axis is, as in `Conv2D`.
    """

    _rank: int

    def __init__(self, data_format: str | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.data_format = settings.resolve_data_format(data_format)
        self.input_spec = InputSpec(ndim=self._rank + 2)

    def _per_axis(self, spatial: Any, other: Any) -> list[Any]:
        """A value for each axis: `spatial` (bare in 1D), and `other` for batch and channels."""
        spatial = [spatial] if self._rank == 1 else spatial
        is_last = self.data_format == "channels_last"
        return [other, *spatial, other] if is_last else [other, other, *spatial]

    def _margins(self, name: str, value: Any) -> Any:
        """A (before, after) pair for each spatial axis; in 1D, that one pair."""
        if self._rank == 1:
            return int_tuple(name, value, 2, minimum=0)
        items = (value,) * self._rank if isinstance(value, Integral) else value
        if not hasattr(items, "__len__") or len(items) != self._rank:
            raise BadArgument(
                f"`{name}` is {value!r}; use an integer, or {self._rank} integers or pairs."
            )
        return tuple(int_tuple(name, item, 2, minimum=0) for item in items)


class _Cropping(_Spatial):
    def __init__(self, cropping: Any, data_format: str | None, **kwargs: Any) -> None:
        super().__init__(data_format, **kwargs)
        self.cropping = self._margins("cropping", cropping)

    def call(self, inputs: Tensor) -> Tensor:
        margins = self._per_axis(self.cropping, (0, 0))
        if any(
            any(m) and isinstance(n, int) and sum(m) >= n for m, n in zip(margins, inputs.shape)
        ):
            raise ValueError(
                f"Layer '{self.name}' would crop all of an input of shape {inputs.shape}; use less "
                f"`cropping` than {self.cropping}."
            )
        kept = tuple(slice(before, -after or None) for before, after in margins)
        return logits.moved(lambda x: x[kept], inputs)


class Cropping1D(_Cropping):
    """Cuts steps off the start and the end of sequences, `(batch, steps, features)`.

    Args:
        cropping: How many, as `(start, end)`, or one integer for both.
    """

    _rank = 1

    def __init__(self, cropping: Any = (1, 1), **kwargs: Any) -> None:
        super().__init__(cropping, "channels_last", **kwargs)


class Cropping2D(_Cropping):
    """Cuts rows and columns off the edges of images, `(batch, height, width, channels)`.

    Args:
        cropping: How many, as `((top, bottom), (left, right))`. An integer in place of a pair, or
            of the whole, stands for equal amounts.
    """

    _rank = 2

    def __init__(
        self, cropping: Any = ((0, 0), (0, 0)), data_format: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(cropping, data_format, **kwargs)


class Cropping3D(_Cropping):
    """Cuts cells off the faces of volumes, `(batch, depth, height, width, channels)`.

    Args:
        cropping: A `(before, after)` pair for each of the three axes. An integer in place of a
            pair, or of the whole, stands for equal amounts.
    """

    _rank = 3

    def __init__(
        self,
        cropping: Any = ((1, 1), (1, 1), (1, 1)),
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(cropping, data_format, **kwargs)


class _ZeroPadding(_Spatial):
    def __init__(self, padding: Any, data_format: str | None, **kwargs: Any) -> None:
        super().__init__(data_format, **kwargs)
        self.padding = self._margins("padding", padding)

    def call(self, inputs: Tensor) -> Tensor:
        return zero_padded(inputs, self._per_axis(self.padding, (0, 0)))


class ZeroPadding1D(_ZeroPadding):
    """Adds steps of zeros at the start and the end of sequences, `(batch, steps, features)`.

    Args:
        padding: How many, as `(start, end)`, or one integer for both.
    """

    _rank = 1

    def __init__(self, padding: Any = 1, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(padding, data_format, **kwargs)


class ZeroPadding2D(_ZeroPadding):
    """Adds rows and columns of zeros around images, `(batch, height, width, channels)`.

    Args:
        padding: How many, as `((top, bottom), (left, right))`. An integer in place of a pair, or of
            the whole, stands for equal amounts.

    >>> layers.ZeroPadding2D(((1, 0), 2))(ops.ones((1, 4, 4, 3))).shape
    (1, 5, 8, 3)
    """

    _rank = 2

    def __init__(
        self, padding: Any = (1, 1), data_format: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(padding, data_format, **kwargs)


class ZeroPadding3D(_ZeroPadding):
    """Adds zeros around volumes, `(batch, depth, height, width, channels)`.

    Args:
        padding: A `(before, after)` pair for each of the three axes. An integer in place of a pair,
            or of the whole, stands for equal amounts.
    """

    _rank = 3

    def __init__(
        self,
        padding: Any = ((1, 1), (1, 1), (1, 1)),
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(padding, data_format, **kwargs)


class _UpSampling(_Spatial):
    """Enlarges the spatial axes.

    Args:
        size: The whole factor by which they grow: an integer, or one for each spatial axis.
    """

    def __init__(self, size: Any, data_format: str | None, **kwargs: Any) -> None:
        super().__init__(data_format, **kwargs)
        sizes = int_tuple("size", size, self._rank)
        self.size = sizes[0] if self._rank == 1 else sizes

    def call(self, inputs: Tensor) -> Tensor:
        for axis, times in enumerate(self._per_axis(self.size, 1)):
            inputs = inputs if times == 1 else jnp.repeat(inputs, times, axis)
        return inputs


class UpSampling1D(_UpSampling):
    """Lengthens sequences, `(batch, steps, features)`, by repeating each step.

    Args:
        size: How many times each step appears.
    """

    _rank = 1

    def __init__(self, size: int = 2, **kwargs: Any) -> None:
        super().__init__(size, "channels_last", **kwargs)


class UpSampling2D(_UpSampling):
    """Enlarges images, `(batch, height, width, channels)`, by whole factors. It has no weights.

    Args:
        interpolation: `"nearest"` repeats each pixel. `"bilinear"`, `"bicubic"`, `"lanczos3"` and
            `"lanczos5"` blend ever more of its neighbours.

    >>> image = np.array([1.0, 2.0]).reshape(1, 1, 2, 1)
    >>> print(layers.UpSampling2D(size=2)(image)[0, :, :, 0])
    [[1. 1. 2. 2.]
     [1. 1. 2. 2.]]
    """

    _rank = 2

    def __init__(
        self,
        size: Any = (2, 2),
        data_format: str | None = None,
        interpolation: str = "nearest",
        **kwargs: Any,
    ) -> None:
        super().__init__(size, data_format, **kwargs)
        methods = ("nearest", "bilinear", "bicubic", "lanczos3", "lanczos5")
        self.interpolation = one_of("interpolation", interpolation.lower(), methods)

    def call(self, inputs: Tensor) -> Tensor:
        if self.interpolation == "nearest":
            return super().call(inputs)
        shape = [n * times for n, times in zip(inputs.shape, self._per_axis(self.size, 1))]
        return jax.image.resize(inputs, shape, self.interpolation, antialias=False)


class UpSampling3D(_UpSampling):
    """Enlarges volumes, `(batch, depth, height, width, channels)`, by repeating each cell."""

    _rank = 3

    def __init__(
        self, size: Any = (2, 2, 2), data_format: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(size, data_format, **kwargs)
