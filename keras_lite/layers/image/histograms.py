"""Layers that stretch contrast according to the values that images hold."""

from __future__ import annotations

import itertools
from typing import Any

import jax.numpy as jnp

from keras_lite.core.arguments import in_range, int_tuple, positive_int
from keras_lite.core.types import Shape, Tensor
from keras_lite.layers.image.base import ImageLayer, checked_value_range
from keras_lite.layers.image.changes import Change, Draws


class AutoContrast(ImageLayer):
    """Stretches each channel of each image over all of `value_range`, also in inference."""

    _always = True

    def __init__(self, value_range: Any = (0, 255), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.value_range = checked_value_range(value_range)

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        def stretch(x: Tensor) -> Tensor:
            low = x.min((1, 2), keepdims=True)
            return _stretched(x, low, x.max((1, 2), keepdims=True), otherwise=x)

        return self._in_bytes(stretch)


def _stretched(x: Tensor, low: Tensor, high: Tensor, otherwise: Tensor) -> Tensor:
    """`x`, with `low` to `high` mapped to 0 to 255 wherever they differ."""
    return jnp.where(high > low, (x - low) * 255 / jnp.where(high > low, high - low, 1), otherwise)


class Equalization(ImageLayer):
    """In training, spreads each channel's values so that all levels are about equally frequent.

    As in Keras, the histogram that it flattens is that of the whole batch.

    Args:
        bins: The number of bins in the histogram.
    """

    def __init__(
        self,
        value_range: Any = (0, 255),
        bins: int = 256,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(data_format, **kwargs)
        self.value_range, self.bins = checked_value_range(value_range), positive_int("bins", bins)

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        def equalize(x: Tensor) -> Tensor:
            bins = jnp.clip(x * ((self.bins - 1) / 255), 0, self.bins - 1).astype("int32")
            cells = jnp.arange(shape[3]), bins
            totals = jnp.zeros((shape[3], self.bins), "int32").at[cells].add(1).cumsum(1) * 1.0
            first = totals.min(1, where=totals > 0, initial=jnp.inf)
            levels = jnp.round(_stretched(totals[cells], first, totals[:, -1], otherwise=0))
            return jnp.where(first < totals[:, -1], levels, x)

        return self._in_bytes(equalize)


class ContrastLimitedAdaptiveHistogramEqualization(ImageLayer):
    """Raises local contrast: equalizes each tile of a grid and blends between them.

    It acts in training and in inference.

    Args:
        clip_limit: No bin of a tile's histogram counts more than this many times the average one,
            which keeps noise in flat regions down. 0 sets no limit.
        tile_grid_size: The number of tiles along the height and along the width.
    """

    _always = True

    def __init__(
        self,
        value_range: Any = (0, 255),
        clip_limit: float = 4.0,
        tile_grid_size: Any = (8, 8),
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(data_format, **kwargs)
        self.value_range = checked_value_range(value_range)
        self.clip_limit = in_range("clip_limit", clip_limit, 0)
        self.tile_grid_size = int_tuple("tile_grid_size", tile_grid_size, 2)

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        return self._in_bytes(self._equalize)

    def _equalize(self, x: Tensor) -> Tensor:
        grid, sizes = self.tile_grid_size, x.shape[1:3]
        tile = [-(-size // count) for size, count in zip(sizes, grid)]
        bins = jnp.clip(x, 0, 255).astype("int32")
        pads = [(0, span * count - size) for span, count, size in zip(tile, grid, sizes)]
        padded = jnp.pad(bins, [(0, 0), *pads, (0, 0)], "symmetric")
        image, row, column, channel = jnp.indices(padded.shape, sparse=True)
        counts = jnp.zeros((x.shape[0], *grid, x.shape[3], 256))
        counts = counts.at[image, row // tile[0], column // tile[1], channel, padded].add(1)
        if self.clip_limit:
            kept = jnp.minimum(counts, self.clip_limit / 256 * jnp.asarray(tile[0] * tile[1]))
            counts = kept + (counts - kept).mean(-1, keepdims=True)
        totals = counts.cumsum(-1)
        levels = _stretched(totals, totals[..., :1], totals[..., -1:], otherwise=0)

        def neighbours(axis: int) -> list[tuple[Tensor, Tensor]]:
            """The two nearest tiles along `axis`, each with its weight."""
            position = jnp.indices(x.shape, sparse=True)[axis + 1] / tile[axis] - 0.5
            position = jnp.clip(position, 0, grid[axis] - 1)
            before, part = position.astype("int32"), position % 1
            return [(before, 1 - part), (jnp.minimum(before + 1, grid[axis] - 1), part)]

        corners = itertools.product(neighbours(0), neighbours(1))
        return sum(u * v * levels[image, i, j, channel, bins] for (i, u), (j, v) in corners)
