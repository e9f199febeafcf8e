"""Before its first use, each kind of cuDNN call must equal the portable kernel on a small case.

A result is the reason for a failure, or "". It is kept for the life of the process.
"""

import functools
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.kernels.attention.dense import Operands, dense
from keras_lite.kernels.attention.masks import Masks
from keras_lite.kernels.cudnn import rnn
from keras_lite.kernels.cudnn.binding import GATES, Kind
from keras_lite.kernels.cudnn.flash import flash, takes_lengths
from keras_lite.kernels.recurrent.cells import Cell, Weights

# Relative to an array's norm: several times what rounding gives, with TF32 for float32.
_TOLERANCES = {"float32": 1e-2, "float16": 1e-2, "bfloat16": 6e-2}
_BATCH = 8


@functools.cache
def recurrent(kind: Kind) -> str:
    """Check inference, and training with its gradients."""
    time, features, units = 6, 16, kind.units or 32
    width, relu = units * len(GATES[kind.mode]), kind.mode == "relu"
    name: Any = kind.mode if kind.mode in ("lstm", "gru") else "rnn"
    cell, normal = Cell(name, jax.nn.relu if relu else jnp.tanh), _normal(kind.dtype)

    def weights() -> Weights:
        # Rounding flips a relu near 0, and its gradient with it, so its inputs stay near 1 or -1.
        spread = 1 / 8 if relu else 1
        matrices = [normal(n, width, spread=spread / n**0.5) for n in (features, units)]
        biases = [normal(width) for _ in range(1 + (name == "gru"))]
        return Weights(*matrices, *map(np.sign, biases)) if relu else Weights(*matrices, *biases)

    each = range(kind.directions)
    states = [tuple(normal(_BATCH, units) for _ in range(1 + (name == "lstm"))) for _ in each]
    args = normal(_BATCH, time, features), [weights() for _ in each], states
    # Only with no mask do both directions share a call.
    masks = [_padding(time), None][: kind.directions]
    return _failure(
        f"cuDNN's {'persistent ' * kind.persistent}{kind.dtype} {name.upper()}",
        lambda args: [rnn.vendor(kind, args, mask) for mask in masks],
        lambda args: [rnn.portable(cell, args, mask) for mask in masks],
        args,
    )


class _Form(NamedTuple):
    """All of an attention call that decides which of cuDNN's kernels run."""

    dtype: str
    depth: int
    grouped: bool
    odd: bool
    lengths: bool
    causal: bool
    windowed: bool
    padded: bool
    # Whether each of these varies over the batch and over the heads, if it is given.
    pairs: tuple[bool, ...] | None
    bias: tuple[bool, ...] | None


def attention(query: Any, key: Any, masks: Masks, bias: Any) -> str:
    """Check the output and the gradients of a call like this one."""
    heads = jnp.dtype(query.dtype).name, query.shape[3], key.shape[2] < query.shape[2]
    route = key.shape[1] % 2 == 1, takes_lengths(query, key, masks, bias)
    parts = masks.causal, masks.window is not None, masks.keys is not None
    varied = (None if a is None else tuple(n > 1 for n in a.shape[:2]) for a in (masks.pairs, bias))
    return _attention(_Form(*heads, *route, *parts, *varied))


@functools.cache
def _attention(form: _Form) -> str:
    length, scale, normal = 24 + form.odd, form.depth**-0.5, _normal(form.dtype)

    def pairs(varies: Any) -> Any:
        return varies and normal(_BATCH ** varies[0], 4 ** varies[1], length, length)

    padding = _padding(length) if form.padded else None
    allowed: Any = form.pairs and pairs(form.pairs) > 0
    masks = Masks(allowed, padding, padding, causal=form.causal, window=form.windowed * 5 or None)
    heads = [normal(_BATCH, length, n, form.depth) for n in (4, *[2 if form.grouped else 4] * 2)]

    def attended(output: Any) -> Any:
        attending = masks.attending(length, length)
        return output if attending is None else jnp.where(attending, output, 0)

    def portable(args: Any) -> Any:
        query, key, value = (jnp.swapaxes(array, 1, 2) for array in args[:3])
        allowed = masks.allowed(jnp.arange(length), jnp.arange(length))
        output, _ = dense(Operands(query * scale, key, value, args[3]), allowed, None, 0.0, None)
        return attended(jnp.swapaxes(output, 1, 2))

    return _failure(
        f"cuDNN's {form.dtype} flash attention of depth {form.depth}",
        lambda args: attended(flash(args, masks, scale, form.lengths)),
        portable,
        (*heads, pairs(form.bias)),
    )


def _failure(name: str, vendor: Callable[..., Any], portable: Callable[..., Any], args: Any) -> str:
    device = jax.default_device.value

    def results(function: Callable[..., Any], args: Any) -> tuple[Any, Any]:
        with jax.default_device(device), jax.default_matmul_precision("highest"):
            return jax.device_get(jax.jit(functools.partial(_results, function))(args))

    # A new thread is inside none of the caller's traces, meshes and JAX settings.
    with ThreadPoolExecutor(1) as thread:
        try:
            found = thread.submit(results, vendor, args).result()
        except (OSError, RuntimeError, ValueError) as error:
            # XLA wraps the binding's error in a traceback.
            ours = re.search(r"cudnn\w+ failed with status \d.*\)", str(error))
            cause = ours[0] if ours else str(error).partition("\n")[0].rstrip(".")
            return f"{name} failed its self-check: {cause}"
        wanted = thread.submit(results, portable, jax.tree.map(np.float32, args)).result()
    for part, *pair in zip(("outputs", "gradients"), found, wanted):
        errors = jax.tree.leaves(jax.tree.map(_error, *pair))
        if not (worst := np.max(errors)) <= _TOLERANCES[args[0].dtype.name]:
            how = f"are off by {worst:.0%}" if np.isfinite(worst) else "are not finite"
            return f"{name} failed its self-check: the {part} {how}"
    return ""


def _results(function: Callable[..., Any], args: Any) -> tuple[Any, Any]:
    outputs, pull = jax.vjp(function, args)
    normal = _normal("bfloat16")  # Cotangents that are nearly exact in each dtype.
    gradients = pull(jax.tree.map(lambda y: normal(*y.shape).astype(y.dtype), outputs))
    return (function(args), outputs), gradients


def _error(found: np.ndarray, wanted: np.ndarray) -> Any:
    return np.linalg.norm(found.astype("float64") - wanted) / (1 + np.linalg.norm(wanted))


def _normal(dtype: str) -> Callable[..., Any]:
    draw = np.random.default_rng(0).standard_normal
    return lambda *shape, spread=1: (spread * draw(shape)).astype(jnp.dtype(dtype))


def _padding(length: int) -> Any:
    """A full row, an empty one, padding on the right and on the left, and holes."""
    steps = np.arange(length)
    rows = [steps >= 0, steps < 0, steps < 1, steps < 4, steps > 2, steps % 2, steps % 3, steps % 5]
    return np.array(rows, bool)
