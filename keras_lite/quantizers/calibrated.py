"""GPTQ and AWQ for one (inputs, outputs) matrix, in NumPy.

Both lower the error in a layer's outputs, not in its weights. With `gram` the mean of `x.T @ x`
over sample inputs, an error `e` in one output's weights costs `e.T @ gram @ e`.

GPTQ is from Frantar et al. 2022 (arXiv:2210.17323), and AWQ from Lin et al. 2023 (2306.00978).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from keras_lite.quantizers.configs import AWQConfig, GPTQConfig

_BLOCK = 128  # rows whose errors reach the later ones in one product
_CLIPS = np.linspace(1, 0.55, 10, dtype="float32")  # shares of a group's range to try


class Rounded(NamedTuple):
    """The matrix `(codes - zero[groups]) * scale[groups] / gains[:, None]`."""

    codes: np.ndarray
    scale: np.ndarray
    zero: np.ndarray
    groups: np.ndarray
    gains: np.ndarray = np.ones(1, "float32")

    def floats(self) -> np.ndarray:
        steps = self.codes.astype("float32") - self.zero[self.groups]
        return steps * self.scale[self.groups] / self.gains[:, None]


def group_length(group_size: int, inputs: int) -> int:
    """How many inputs share a scale."""
    return inputs if group_size == -1 else min(group_size, inputs)


def nearest(matrix: np.ndarray, bits: int, group: int) -> Rounded:
    """Each weight's nearest code."""
    groups = np.arange(len(matrix)) // group
    grids = [_grid(matrix[i : i + group], bits) for i in range(0, len(matrix), group)]
    scale, zero = map(np.stack, zip(*grids))
    codes = _codes(matrix, scale[groups], zero[groups], bits)
    return Rounded(codes.astype("uint8"), scale, zero.astype("uint8"), groups)


def gptq(matrix: np.ndarray, gram: np.ndarray, config: GPTQConfig) -> Rounded:
    """Round the rows in turn, and move each one's error into those that are still floats."""
    count, bits = len(matrix), config.weight_bits
    group = group_length(config.group_size, count)
    priorities = gram.diagonal() if config.activation_order else np.zeros(count)
    order = np.argsort(-priorities, kind="stable")
    rest, spread = matrix[order], _spread(gram[np.ix_(order, order)], config.hessian_damping)
    codes, grids = np.empty(matrix.shape, "uint8"), []
    for first in range(0, count, group):
        last = min(first + group, count)
        scale, zero = _grid(rest[first:last], bits, config.symmetric, config.per_channel)
        grids.append((scale, zero))
        for start in range(first, last, _BLOCK):
            end = min(start + _BLOCK, last)
            errors = np.empty_like(rest[start:end])
            for done, i in enumerate(range(start, end)):
                row = rest[i] - spread[start:i, i] @ errors[:done]
                codes[i] = code = _codes(row, scale, zero, bits)
                errors[done] = row - (code - zero) * scale
            rest[end:] -= spread[start:end, end:].T @ errors
    scales, zeros = map(np.stack, zip(*grids))
    places = np.argsort(order)
    return Rounded(codes[places], scales, zeros.astype("uint8"), places // group)


def _spread(gram: np.ndarray, damping: float) -> np.ndarray:
    """Row i: the share of an error at input i that each later input best takes over."""
    hessian, diagonal = gram.astype("float64"), gram.diagonal()
    # An input that was always 0 says nothing, so its weights are simply rounded.
    hessian[np.diag_indices(len(gram))] += damping * diagonal.mean() + (diagonal == 0)
    try:
        # With `hessian = r @ r.T` for an upper `r`, its inverse has the Cholesky factor `inv(r)`.
        upper = np.linalg.inv(np.linalg.cholesky(hessian[::-1, ::-1])[::-1, ::-1])
    except np.linalg.LinAlgError:
        raise ValueError(
            f"The samples leave GPTQ's Hessian singular; raise `hessian_damping` from {damping}, "
            "or calibrate on more text."
        ) from None
    return (upper / upper.diagonal()[:, None]).astype("float32")


def awq(matrix: np.ndarray, gram: np.ndarray, sizes: np.ndarray, config: AWQConfig) -> Rounded:
    """Enlarge each row by the best power of its input's mean magnitude `sizes`, then round."""
    bits, group = config.weight_bits, group_length(config.group_size, len(matrix))
    sizes = np.maximum(sizes, 1e-4 * sizes.max() or 1)

    def attempt(power: float) -> Rounded:
        gains = (sizes / np.sqrt(sizes.max() * sizes.min())) ** power
        return nearest(matrix * gains[:, None], bits, group)._replace(gains=gains)

    powers = [i / config.num_grid_points for i in range(config.num_grid_points)]
    best = min(map(attempt, powers), key=lambda found: _costs(found.floats() - matrix, gram).sum())
    if not config.apply_clip:
        return best
    enlarged, gram = matrix * best.gains[:, None], gram / np.outer(best.gains, best.gains)
    for start in range(0, len(matrix), group):
        rows = slice(start, start + group)
        enlarged[rows] = _clipped(enlarged[rows], gram[rows, rows], bits)
    return nearest(enlarged, bits, group)._replace(gains=best.gains)


def _clipped(rows: np.ndarray, gram: np.ndarray, bits: int) -> np.ndarray:
    """One group, with each output's weights cut to the range that costs the least."""
    limits = _CLIPS[:, None] * np.abs(rows).max(0)
    tries = (nearest(rows.clip(-limit, limit), bits, len(rows)) for limit in limits)
    best = np.argmin([_costs(found.floats() - rows, gram) for found in tries], axis=0)
    limit = limits[best, np.arange(rows.shape[1])]
    return rows.clip(-limit, limit)


def _costs(errors: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """The mean squared error of each output."""
    return (errors * (gram @ errors)).sum(0)


def _grid(
    rows: np.ndarray, bits: int, symmetric: bool = False, per_channel: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Each output's scale and zero, for a range that holds its weights in `rows`, and 0."""
    low, high = rows.min(0, initial=0), rows.max(0, initial=0)
    if not per_channel:
        low, high = np.full_like(low, low.min()), np.full_like(high, high.max())
    width = 2 * np.maximum(high, -low) if symmetric else high - low
    scale = np.where(width > 1e-30, width, 1) / (2**bits - 1)
    return scale, np.full_like(scale, 2 ** (bits - 1)) if symmetric else np.round(-low / scale)


def _codes(rows: np.ndarray, scale: np.ndarray, zero: np.ndarray, bits: int) -> np.ndarray:
    return np.clip(np.round(rows / scale) + zero, 0, 2**bits - 1)
