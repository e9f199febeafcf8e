"""Moving pixels: each output pixel is read from a computed position of the input."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy import ndimage

from keras_lite import random
from keras_lite.core import shapes
from keras_lite.core.arguments import one_of
from keras_lite.core.operation import like, op
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.types import Tensor
from keras_lite.ops.image.layout import as_batch, widened

INTERPOLATIONS = ("nearest", "bilinear")
FILL_MODES = ("constant", "nearest", "wrap", "mirror", "reflect")


@op
def map_coordinates(
    inputs: Tensor,
    coordinates: Tensor,
    order: int,
    fill_mode: str = "constant",
    fill_value: float = 0,
) -> Tensor:
    """`inputs` read at `coordinates`, which has a row for each axis of `inputs`.

    Args:
        inputs: The tensor to read from.
        coordinates: Positions, which may lie between cells. The result has the shape of one row.
        order: 0 takes the nearest cell, and 1 interpolates.
        fill_mode: What lies beyond the end of `abcd`: `fill_value` ("constant"), `ddd` ("nearest"),
            `abc` ("wrap"), `cba` ("mirror") or `dcb` ("reflect").
        fill_value: The value outside `inputs` in the mode "constant".
    """
    if coordinates.ndim < 2 or coordinates.shape[0] != inputs.ndim:
        raise ValueError(
            f"`coordinates` has shape {coordinates.shape}; give it one row of positions for each "
            f"of the {inputs.ndim} axes of `inputs`."
        )
    order, fill_mode = one_of("order", order, (0, 1)), one_of("fill_mode", fill_mode, FILL_MODES)
    return ndimage.map_coordinates(inputs, list(coordinates), order, fill_mode, fill_value)


def _sample(
    x: Tensor, rows: Tensor, columns: Tensor, interpolation: str, fill_mode: str, fill_value: float
) -> Tensor:
    order = INTERPOLATIONS.index(one_of("interpolation", interpolation, INTERPOLATIONS))

    def plane(values: Tensor, positions: Tensor) -> Tensor:
        return map_coordinates(values, positions, order, fill_mode, fill_value)

    # With the channels mapped last, one look-up fetches a whole pixel.
    return jax.vmap(jax.vmap(plane, (2, None), 2))(x, jnp.stack([rows, columns], 1))


def _grid(x: Tensor) -> tuple[Tensor, Tensor]:
    return jnp.arange(x.shape[1], dtype=float)[:, None], jnp.arange(x.shape[2], dtype=float)


def _each(name: str, value: Tensor, shape: tuple[int, ...], count: int) -> Tensor:
    """`value` for each of `count` images; it may be given once for all."""
    if value.shape not in (shape, (1, *shape), (count, *shape)):
        raise ValueError(f"`{name}` has shape {value.shape}; use {(count, *shape)} or {shape}.")
    return jnp.broadcast_to(widened(value), (count, *shape))


def _project(x: Tensor, transform: Tensor, *options: Any) -> Tensor:
    a0, a1, a2, b0, b1, b2, c0, c1 = transform.T[..., None, None]
    v, u = _grid(x)
    depth = c0 * u + c1 * v + 1
    return _sample(x, (b0 * u + b1 * v + b2) / depth, (a0 * u + a1 * v + a2) / depth, *options)


def _affine_spec(images: Any, transform: Any, *options: Any) -> Any:
    """A row of unknown length is taken to hold the eight numbers."""
    if not isinstance(transform, KerasTensor) or transform.shape[-1:] != (None,):
        return NotImplemented
    rows = KerasTensor((*transform.shape[:-1], 8), transform.dtype)
    return shapes.infer(affine_transform, images, rows, *options)


@op(spec=_affine_spec)
def affine_transform(
    images: Tensor,
    transform: Tensor,
    interpolation: str = "bilinear",
    fill_mode: str = "constant",
    fill_value: float = 0,
    data_format: str | None = None,
) -> Tensor:
    """Warp each image by its `transform`, `[a0, a1, a2, b0, b1, b2, c0, c1]`.

    Output `(x, y)` is the input at `(a0 x + a1 y + a2, b0 x + b1 y + b2) / (c0 x + c1 y + 1)`.

    Args:
        images: One image, `(height, width, channels)`, or a batch of them.
        transform: The eight numbers, once for all images or in a row for each.
        interpolation: How to read between pixels: "bilinear" or "nearest".
        fill_mode, fill_value: What lies beyond the edges, as in `map_coordinates`.
        data_format: "channels_last", "channels_first", or `None` for the global setting.
    """
    x, restore = as_batch(images, data_format)
    transform = _each("transform", transform, (8,), x.shape[0])
    return restore(_project(x, transform, interpolation, fill_mode, fill_value))


def homography(source: Tensor, target: Tensor) -> Tensor:
    """The 8 coefficients that take four `source` points to the `target` points."""
    lifted = jnp.pad(source, ((0, 0), (0, 1)), constant_values=1)
    affine = jnp.kron(jnp.eye(2), lifted)
    target = target.T.reshape(8, 1)
    equations = jnp.hstack([affine, -target * jnp.tile(source, (2, 1))])
    return jnp.linalg.solve(equations, target)[:, 0]


@op
def perspective_transform(
    images: Tensor,
    start_points: Tensor,
    end_points: Tensor,
    interpolation: str = "bilinear",
    fill_value: float = 0,
    data_format: str | None = None,
) -> Tensor:
    """Warp each image so that its four `start_points`, as (x, y), move to its `end_points`.

    Args:
        images: One image, `(height, width, channels)`, or a batch of them.
        start_points, end_points: Of shape `(4, 2)` for all images, or `(batch, 4, 2)`.
        interpolation: How to read between pixels: "bilinear" or "nearest".
        fill_value: The value of pixels that come from beyond the edges.
        data_format: "channels_last", "channels_first", or `None` for the global setting.
    """
    x, restore = as_batch(images, data_format)
    start = _each("start_points", start_points, (4, 2), x.shape[0])
    end = _each("end_points", end_points, (4, 2), x.shape[0])
    transform = jax.vmap(homography)(end, start)
    return restore(_project(x, transform, interpolation, "constant", fill_value))


def smooth_noise(shape: Any, sigma: Tensor, largest_sigma: float, seed: Any) -> Tensor:
    """A random field for each image of a batch of `shape`, blurred over three `sigma`."""

    def weight(offsets: Tensor) -> Tensor:
        bell = jnp.exp(-0.5 * (offsets / jnp.maximum(sigma, 1e-6)) ** 2)
        return jnp.where(jnp.abs(offsets) <= 3 * sigma, bell, 0)

    # A matrix for each axis, because the width of the blur may be traced.
    reach = int(3 * largest_sigma) + 1
    total = weight(jnp.arange(-reach, reach + 1)).sum()
    rows, columns = (weight(jnp.arange(n)[:, None] - jnp.arange(n)) / total for n in shape[1:3])
    return rows @ random.normal(shape[:3], stddev=sigma, dtype="float32", seed=seed) @ columns


def displace(x: Tensor, distance: Tensor, *options: Any) -> Tensor:
    """Read each pixel from `distance` further down and further right."""
    rows, columns = _grid(x)
    return _sample(x, rows + distance, columns + distance, *options)


def _elastic_spec(images: Any, *options: Any) -> Any:
    shapes.infer(lambda x: as_batch(x, None)[0], images)  # refuses what is no image
    return like(images)


@op(spec=_elastic_spec)
def elastic_transform(
    images: Tensor,
    alpha: float = 20.0,
    sigma: float = 5.0,
    interpolation: str = "bilinear",
    fill_mode: str = "reflect",
    fill_value: float = 0.0,
    seed: Any = None,
    data_format: str | None = None,
) -> Tensor:
    """Distort images as if they were rubber, by a smooth random field.

    Args:
        images: One image, `(height, width, channels)`, or a batch of them.
        alpha: The strength of the field, which scales how far pixels move.
        sigma: About how many pixels the field is smooth over.
        interpolation: How to read between pixels: "bilinear" or "nearest".
        fill_mode, fill_value: What lies beyond the edges, as in `map_coordinates`.
        seed: An integer, a `SeedGenerator`, or `None` for the global generator.
        data_format: "channels_last", "channels_first", or `None` for the global setting.
    """
    x, restore = as_batch(images, data_format)
    distance = alpha * smooth_noise(x.shape, sigma, sigma, seed)
    return restore(displace(x, distance, interpolation, fill_mode, fill_value))
