"""Resizes images by TensorFlow's rules, which the loaders of Keras follow.

The work is done on the host where it can be: JAX would compile a program for each size that occurs.
"""

import functools
import itertools
import math
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from keras_lite.kernels.native import resize as native

Size = tuple[int, int]
_BAND = 256  # output rows computed at a time, which bounds the work space


def _cubic(b: float, c: float) -> Callable[[np.ndarray], np.ndarray]:
    """A member of the Mitchell-Netravali family."""
    near = np.array([12 - 9 * b - 6 * c, -18 + 12 * b + 6 * c, 0, 6 - 2 * b]) / 6
    far = np.array([-b - 6 * c, 6 * b + 30 * c, -12 * b - 48 * c, 8 * b + 24 * c]) / 6
    return lambda d: np.where(d < 1, np.polyval(near, d), np.polyval(far, d))


# The radius of each filter, and its weight at a distance within that radius.
_FILTERS: dict[str, tuple[float, Callable[[np.ndarray], np.ndarray]]] = {
    "bilinear": (1, lambda d: 1 - d),
    "bicubic": (2, _cubic(0, 1 / 2)),
    "mitchellcubic": (2, _cubic(1 / 3, 1 / 3)),
    "gaussian": (1.5, lambda d: np.exp(-2 * d * d)),
    "lanczos3": (3, lambda d: np.sinc(d) * np.sinc(d / 3)),
    "lanczos5": (5, lambda d: np.sinc(d) * np.sinc(d / 5)),
}


def check_interpolation(method: str) -> str:
    """Return the name of a known method, in lower case."""
    known = ["nearest", "area", *_FILTERS]
    if method.lower() not in known:
        raise ValueError(f"`interpolation` must be one of {known}, not {method!r}.")
    return method.lower()


class Taps(NamedTuple):
    """The positions that each output reads along one axis, and their weights: (taps, outputs)."""

    source: np.ndarray
    weight: np.ndarray


@functools.lru_cache(1024)
def _taps(old: int, new: int, method: str, antialias: bool) -> Taps:
    if not old:
        raise ValueError("An image without pixels cannot be resized; check the crop that made it.")
    scale = old / new
    centres = (np.arange(new) + 0.5) * scale
    if method == "nearest":
        index = np.floor((np.arange(new, dtype="f") + 0.5) * np.float32(scale))[None]
        weight = np.ones((1, new))
    elif method == "area":
        low, high = centres - scale / 2, centres + scale / 2
        index = np.floor(low) + np.arange(int(scale) + 2)[:, None]
        weight = np.maximum(np.minimum(index + 1, high) - np.maximum(index, low), 0)
    else:
        radius, kernel = _FILTERS[method]
        spread = max(scale, 1) if antialias else 1
        reach = radius * spread
        index = np.floor(centres + 0.5 - reach) + np.arange(math.ceil(2 * reach))[:, None]
        distance = np.abs(index + 0.5 - centres) / spread
        weight = np.where(distance < radius, kernel(distance), 0)
    weight = weight * ((index >= 0) & (index < old))
    return Taps(index.clip(0, old - 1).astype(np.intp), (weight / weight.sum(0)).astype("float32"))


def central_box(shape: tuple[int, ...], size: Size) -> tuple[int, int, int, int]:
    """Return (left, top, right, bottom) of the largest central part shaped like `size`."""
    height, width = shape[:2]
    tall = max(min(height, width * size[0] // size[1]), 1)
    wide = max(min(width, height * size[1] // size[0]), 1)
    top, left = (height - tall) // 2, (width - wide) // 2
    return left, top, left + wide, top + tall


def _axes(shape: Size, size: Size, method: str, fit: str, antialias: bool) -> list[Taps]:
    """Return the taps for rows and for columns. `fit` is "stretch", "crop" or "pad"."""
    if fit == "crop":
        left, top, right, bottom = central_box(shape, size)
        axes = _axes((bottom - top, right - left), size, method, "stretch", antialias)
        return [Taps(t.source + start, t.weight) for t, start in zip(axes, (top, left))]
    if fit == "pad":
        old, new = np.array(shape, "float32"), np.array(size, "float32")
        fitted = old / (old / new).max()
        inner = np.maximum(fitted, 1).astype(int)
        before = np.maximum((new - fitted) // 2, 0).astype(int)
        axes = _axes(shape, tuple(inner.tolist()), method, "stretch", antialias)
        borders = zip(before, size - inner - before)
        return [Taps(*(np.pad(a, [(0, 0), b]) for a in t)) for t, b in zip(axes, borders)]
    return [_taps(old, new, method, antialias) for old, new in zip(shape, size)]


@functools.lru_cache(256)
def _plan(shape: tuple[int, int, int], size: Size, *options: Any) -> tuple[Taps, Taps]:
    """Lay the taps out for `resize`: rows as (outputs, taps), columns with their channels."""
    (rows, columns), channels = _axes(shape[:2], size, *options), shape[2]
    index = columns.source[..., None] * channels + np.arange(channels)
    return (
        Taps(rows.source.T.copy(), rows.weight.T.copy()),
        Taps(index.reshape(len(index), -1), columns.weight.repeat(channels, axis=1)),
    )


@functools.lru_cache(256)
def _native_plan(shape: Size, size: Size, *options: Any) -> list[native.Axis]:
    return [native.Axis(*taps) for taps in _axes(shape, size, *options)]


class _Scratch(threading.local):
    """Work space that each thread keeps: fresh pages would cost several times the arithmetic."""

    memory = np.empty(0, "float32")

    def arrays(self, *shapes: tuple[int, ...]) -> list[np.ndarray]:
        ends = list(itertools.accumulate(map(math.prod, shapes), initial=0))
        if len(self.memory) < ends[-1]:
            self.memory = np.empty(ends[-1], "float32")
        return [self.memory[a:b].reshape(shape) for a, b, shape in zip(ends, ends[1:], shapes)]


_scratch = _Scratch()


def resize(
    image: np.ndarray, out: np.ndarray, method: str, fit: str, antialias: bool = False
) -> None:
    """Resize a (height, width, channels) image into the contiguous float32 array `out`."""
    if image.shape == out.shape and method not in ("gaussian", "mitchellcubic"):  # those blur
        out[...] = image
    elif native.is_available():
        down, across = _native_plan(image.shape[:2], out.shape[:2], method, fit, antialias)
        native.resize(image, down, across, out)
    else:
        _resize_in_numpy(image, out, method, fit, antialias)


def _resize_in_numpy(image: np.ndarray, out: np.ndarray, *options: Any) -> None:
    rows, columns = _plan(image.shape, out.shape[:2], *options)
    flat = image.reshape(len(image), -1)
    for top in range(0, len(out), _BAND):
        index, weight = rows.source[top : top + _BAND], rows.weight[top : top + _BAND]
        count, width = len(index), flat.shape[1]
        read, lines, picked = _scratch.arrays(
            (*index.shape, width), (count, 1, width), (count, *columns.source.shape)
        )
        read[...] = flat[index]
        np.matmul(weight[:, None], read, out=lines)
        lines[:, 0].take(columns.source, axis=1, out=picked, mode="wrap")
        np.einsum(
            "rtx,tx->rx", picked, columns.weight, out=out[top : top + count].reshape(count, -1)
        )


def resized(images: Any, size: Size, method: str, fit: str, antialias: bool) -> Any:
    """Return NumPy or JAX images of `size` as float32, or for "nearest" in their own dtype."""
    if method == "nearest":
        for axis, taps in zip((-3, -2), _axes(images.shape[-3:-1], size, method, fit, False)):
            images = images.take(taps.source[0], axis, mode="clip")
            if fit == "pad":
                images = images * taps.weight.reshape(-1, *[1] * (-1 - axis)).astype(images.dtype)
        return images
    if isinstance(images, jax.Array):
        return _resized_by_jax(images, size, method, fit, antialias)
    result = np.empty((*images.shape[:-3], *size, images.shape[-1]), "float32")
    for index in np.ndindex(images.shape[:-3]):
        resize(images[index], result[index], method, fit, antialias)
    return result


@functools.partial(jax.jit, static_argnums=(1, 2, 3, 4))
def _resized_by_jax(images: Any, size: Size, *options: Any) -> Any:
    def weighed(x: Any, taps: Taps) -> Any:
        picked = (x.take(source, -2, mode="clip").astype("float32") for source in taps.source)
        return sum(part * weight[:, None] for part, weight in zip(picked, taps.weight))

    *batch, height, width, channels = images.shape
    rows, columns = _axes((height, width), size, *options)
    # Fused into one loop, the two steps take twice as long.
    lines = jax.lax.optimization_barrier(
        weighed(images.reshape(*batch, height, width * channels), rows)
    )
    return weighed(lines.reshape(*batch, size[0], width, channels), columns)
