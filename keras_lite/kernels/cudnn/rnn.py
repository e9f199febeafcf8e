"""Recurrent layers on cuDNN: masks of any pattern, both directions, and Keras's weights."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from keras_lite.kernels.cudnn import limits
from keras_lite.kernels.cudnn.binding import GATES, Kind, recur
from keras_lite.kernels.cudnn.compaction import Compaction
from keras_lite.kernels.opaque import over_batch, transformable
from keras_lite.kernels.recurrent.cells import Cell, States, Weights, plain

Results = list[tuple[Array, States]]

# What padding adds to each gate's input. An LSTM then writes nothing and forgets nothing, and a
# relu cannot grow without bound. The number saturates a gate exactly, and float16 holds it.
_SHUT = {"lstm": (-(2**14), 2**14, 0, 0), "relu": (-(2**14),)}


def run(
    cell: Cell,
    x: Array,
    mask: Array | None,
    directions: Sequence[tuple[Weights, States]],
    persistent: bool,
) -> Results:
    """As `recurrent.run.run`."""
    weights, states = zip(*directions)
    kind = limits.fastest_kind(cell, x, states[0][0].shape[1], len(directions))
    kernel = transformable(
        functools.partial(vendor, kind if persistent else kind.standard()),
        functools.partial(portable, cell),
    )
    return over_batch(
        lambda own, weights: kernel((own[0], weights, own[1]), own[2]), (x, states, mask), weights
    )


def portable(cell: Cell, args: Any, mask: Array | None) -> Results:
    """What `vendor` must equal. `args` holds x, each direction's weights, and their states."""
    return [plain(cell, *own) for own in _each_direction(args, mask)]


def vendor(kind: Kind, args: Any, mask: Array | None) -> Results:
    """One call of cuDNN, or under a mask one for each direction."""
    if mask is None:
        return _unmasked(kind, *args)
    return [_masked(kind._replace(directions=1), *own) for own in _each_direction(args, mask)]


def _each_direction(args: Any, mask: Array | None) -> list[Any]:
    x, weights, states = args
    views = [(x, mask), jax.tree.map(lambda array: array[:, ::-1], (x, mask))]
    return [(*view, *rest) for view, *rest in zip(views, weights, states)]


def _unmasked(kind: Kind, x: Array, weights: Any, states: Any) -> Results:
    first = tuple(jnp.stack(state) for state in zip(*states))
    parts = [_convert(own, GATES[kind.mode]) for own in weights]
    y, last = recur(kind, jnp.swapaxes(x, 0, 1), first, parts)
    return [
        (jnp.swapaxes(own[::-1] if i else own, 0, 1), tuple(state[i] for state in last))
        for i, own in enumerate(jnp.split(y, kind.directions, axis=-1))
    ]


def _masked(
    kind: Kind, x: Array, mask: Array, weights: Weights, states: States
) -> tuple[Array, States]:
    """Run each row's valid steps first, and go on through the padding, whose outputs are dropped.

    cuDNN could stop at each row's length, but only with the lengths on the host, which waits for
    the device, and not with a persistent kernel.
    """
    steps = Compaction(mask)
    x = steps.pack(x)
    if kind.mode in _SHUT:
        # One more feature marks the padding. Tensor cores want a multiple of 8.
        more = 8 - x.shape[2] % 8
        padding = jnp.arange(x.shape[1]) >= mask.sum(axis=1, keepdims=True)
        marks = jnp.pad(padding[..., None], [(0, 0), (0, 0), (0, more - 1)]).astype(x.dtype)
        rows = np.zeros((more, weights.kernel.shape[1]), weights.kernel.dtype)
        rows[0] = np.repeat(_SHUT[kind.mode], states[0].shape[1])
        x = jnp.concatenate([x, marks], axis=2)
        weights = weights._replace(kernel=jnp.concatenate([weights.kernel, rows]))
    ((y, last),) = _unmasked(kind, x, [weights], [states])
    h = jnp.where(mask.any(axis=1, keepdims=True), steps.last(y), states[0])
    return steps.unpack(y), (h, *last[1:])


def _convert(weights: Weights, gates: tuple[int, ...]) -> list[Array]:
    """Return two matrices (gates, units, inputs) and two biases (gates, units) in cuDNN order."""
    zeros = jnp.zeros_like(weights.kernel[0])
    parts = [jnp.split((zeros if part is None else part).T, len(gates)) for part in weights]
    return [jnp.stack([part[gate] for gate in gates]) for part in parts]
