"""Runs one or both directions of a recurrence on the chosen kernel."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from keras_lite.kernels import choice
from keras_lite.kernels.cudnn import rnn as cudnn
from keras_lite.kernels.native.recurrent import Recurrent
from keras_lite.kernels.recurrent.cells import Cell, States, Weights, plain
from keras_lite.kernels.recurrent.fused import fused


def run(
    kernel: str,
    cell: Cell,
    x: Array,
    mask: Array | None,
    directions: Sequence[tuple[Weights, States]],
    sequences: bool,
) -> list[tuple[Any, States]]:
    """Return each direction's outputs and last states. A second direction reads `x` backwards.

    Outputs are in the order of processing and zero at masked steps. They may be None unless
    `sequences`.
    """
    if kernel in (choice.CUDNN, choice.PERSISTENT):
        return cudnn.run(cell, x, mask, directions, persistent=kernel == choice.PERSISTENT)
    results: list[tuple[Any, States]] = []
    for weights, states in directions:
        if kernel == choice.NATIVE:
            groups = choice.recurrent_groups(*states[0].shape)
            native = Recurrent(cell, sequences, reverse=bool(results), groups=groups)
            results.append(native(x, mask, *weights, *(*states, None)[:2]))
            continue
        if results:
            x, mask = x[:, ::-1], None if mask is None else mask[:, ::-1]
        if kernel == choice.SCAN:
            results.append(plain(cell, x, mask, weights, states))
        else:
            plan = choice.recurrent_plan(len(x), x.shape[1], states[0].shape[1], mask is not None)
            results.append(fused(cell, x, mask, weights, states, sequences, plan))
    return results


def hold_outputs(outputs: Array, mask: Array, first: Array) -> Array:
    """Fill each masked step with the output before it, or with `first` if there is none."""
    latest = lax.cummax(jnp.where(mask, jnp.arange(1, mask.shape[1] + 1), 0), axis=1)
    held = jnp.concatenate([first[:, None], outputs], axis=1)
    return jnp.take_along_axis(held, latest[..., None], axis=1, mode="promise_in_bounds")
