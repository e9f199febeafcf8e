"""Feeding a causal model its input bit by bit, and making sure that it can be fed so."""

from __future__ import annotations

import functools
import math
import weakref
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite import ops
from keras_lite.core import checks
from keras_lite.core.arguments import positive_int
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Tensor
from keras_lite.layers.decoding import NO_CACHE_HINT, Past, advance
from keras_lite.layers.layer import Layer
from keras_lite.runtime.engine import Compiled
from keras_lite.runtime.program import Program

Decoder = Callable[[Tensor], Any]
_PROBE_LENGTH = 3
_passed: weakref.WeakSet[Program] = weakref.WeakSet()


def compiled(function: Callable[..., Any], model: Decoder) -> Compiled:
    """`function(model, ...)`, compiled. A layer keeps it; a plain function gets a new one."""
    fresh = Compiled(functools.partial(function, model), lambda: getattr(model, "variables", ()))
    return model._compiled_cache.setdefault(function, fresh) if isinstance(model, Layer) else fresh


def fixed_length(model: Decoder) -> int | None:
    """The number of positions that the model's `Input` insists on, if it does."""
    graph = getattr(model, "_node_graph", None)
    inputs = graph.flat_inputs if graph is not None and graph.is_strict else None
    return inputs[0].shape[1] if inputs and inputs[0].ndim > 1 else None


def _probe(first: Tensor) -> Tensor:
    """A few positions that differ, and that a model which takes `first` can take too."""
    shape = (first.shape[0], _PROBE_LENGTH, *first.shape[1:])
    if jnp.issubdtype(first.dtype, jnp.floating) and first.ndim > 1:
        return jnp.sin(jnp.arange(math.prod(shape[1:]))).reshape(shape[1:]) + first[:, None]
    known = jnp.maximum(first, 1)  # 0 may be padding
    return jnp.stack([known, known - 1, known], 1)


def _compare(model: Decoder, first: Tensor) -> None:
    """Require that stepwise outputs are those of one run on all positions, but for rounding."""
    sample, ones = _probe(first), jnp.ones(first.shape[0], "int32")

    def step(past: Past | None, x: Tensor) -> tuple[Past, Any]:
        outputs, past = advance(model, x[:, None], ones, past, _PROBE_LENGTH)
        return past, jax.tree.leaves(outputs)[0]

    with jax.default_matmul_precision("highest"):
        try:
            at_once, _ = advance(model, sample, ones * _PROBE_LENGTH, None, _PROBE_LENGTH)
        except (TypeError, ValueError) as failure:
            if fixed_length(model) is None:
                raise
            raise ValueError(
                f"The model fails on {_PROBE_LENGTH} positions; if it needs a fixed length, "
                f"{NO_CACHE_HINT}.\n{failure}"
            ) from failure
        whole = jax.tree.leaves(at_once)[0]
        past, _ = step(None, sample[:, 0])
        past, stepwise = ops.scan(step, past, jnp.swapaxes(sample[:, 1:], 0, 1))
    found, expected = (x[:, -1] if whole.ndim > 2 else x for x in (stepwise[-1], whole))
    kinds = {x.dtype.name for x in jax.tree.leaves((past, whole))}
    if isinstance(model, Layer):
        kinds |= {layer.compute_dtype for layer in model._all_layers()}
    tolerance = 5e-2 if kinds & {"float16", "bfloat16"} else 1e-3
    expected = expected.astype("float32")
    is_finite = jnp.isfinite(expected)  # a model may rule ids out with minus infinity
    error, size = (jnp.abs(x).max(where=is_finite, initial=0) for x in (found - expected, expected))
    checks.require(
        error <= tolerance * size,
        error,
        f"The model's outputs change when it is fed one position at a time; {NO_CACHE_HINT}.\n"
        "Only attention with `use_causal_mask=True`, forward recurrent layers and the position "
        "layers (LearnedPositions, SinusoidalPositions, RotaryPositions) can be cached.",
    )


def verify(model: Decoder, inputs: Tensor) -> None:
    """Refuse a model that looks back in ways that the cache does not know. Once for each model."""
    comparison = compiled(_compare, model)
    if any(p in _passed and p.reads.hold() for p in tuple(comparison.programs.values())):
        return
    comparison(first := inputs[:, 0])
    if (program := comparison.prepare(first)[0]) is not None:  # a trace checks only when it runs
        _passed.add(program)


def _extend(
    model: Decoder, inputs: Tensor, lengths: Tensor, past: Past | None, capacity: int
) -> tuple[Any, Past]:
    batch, width = inputs.shape[:2]
    counts = jnp.full(batch, width) if lengths is None else lengths
    checks.require_indices(counts, width + 1, f"`lengths` holds {{value}}; use 0 to {width}.")
    counts = counts.astype("int32")
    needed = counts if past is None else counts + past.lengths
    message = f"The cache holds {capacity} positions, but {{value}} are needed; raise `capacity`."
    checks.require(needed <= capacity, needed, message)
    return advance(model, inputs, counts, past, capacity)


class DecodingCache:
    """Runs a causal `model` on new positions only, for decoding loops of your own.

    It holds the keys and values of causal attention, and the states of recurrent layers.

    Args:
        model: A layer, or any function of one tensor that calls layers.
        capacity: The most positions whose keys and values it can hold.
    """

    def __init__(self, model: Decoder, capacity: int) -> None:
        self.model, self.capacity = model, positive_int("capacity", capacity)
        self._extend = compiled(_extend, model)
        self._past: Past | None = None

    @property
    def lengths(self) -> Tensor:
        """How many positions each row holds."""
        return np.zeros(0, "int32") if self._past is None else self._past.lengths

    def __call__(self, inputs: Tensor, lengths: Any = None) -> Any:
        """The outputs for `inputs`, (batch, new positions, ...), which follow all earlier inputs.

        With `lengths`, only that many positions of each row count, and the rest is padding.
        """
        inputs, lengths = to_tensor(inputs), None if lengths is None else to_tensor(lengths)
        batches = {x.shape for x in (lengths, self._past and self.lengths) if x is not None}
        if inputs.ndim < 2 or 0 in inputs.shape[:2] or batches - {inputs.shape[:1]}:
            raise ValueError(
                f"`inputs` has shape {inputs.shape}; give (batch, new positions, ...), with one of "
                "`lengths` for each row and the same batch size until `reset`."
            )
        if self._past is None:
            verify(self.model, inputs)
        outputs, self._past = self._extend(inputs, lengths, self._past, self.capacity)
        return outputs

    def select(self, rows: Any) -> None:
        """Keep these rows, in this order and with repeats, as a beam search needs."""
        rows, count = to_tensor(rows).reshape(-1), len(self.lengths)
        message = f"`rows` holds {{value}}, but the cache has {count} rows; use numbers under that."
        checks.require_indices(rows, count, message)
        self._past = jax.tree.map(lambda x: x[rows], self._past)

    def reset(self) -> None:
        """Forget all positions."""
        self._past = None
