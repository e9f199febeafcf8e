"""Fused attention over (batch, positions, heads, depth)."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from keras_lite.kernels.attention.masks import Masks
from keras_lite.kernels.dropout import column_salts
from keras_lite.kernels.native.kernel import Kernel
from keras_lite.kernels.native.library import call


@dataclasses.dataclass(frozen=True)
class Attention(Kernel):
    """`(query, key, value, valid keys, allowed pairs, seed)`. A query with no keys gives zeros."""

    #: The same attention by XLA: `(arrays, masks, scale, rate, seed)`.
    by_xla: Callable[..., jax.Array]
    scale: float
    causal: bool
    window: int | None
    rate: float

    def _run(self, name: str, args: Any, more: Any, results: Any) -> list[Any]:
        query, key, value, valid, pairs, seed = args
        batch, keys = key.shape[:2]
        valid = None if valid is None else jnp.broadcast_to(valid, (batch, keys))
        pairs = None if pairs is None else jnp.broadcast_to(pairs, (*pairs.shape[:3], keys))
        salts = column_salts(seed, (keys,)) if self.rate else None
        reach = keys + query.shape[1]
        behind = reach if self.window is None else min(self.window - 1, reach)
        return call(
            name,
            [query, key, value, valid, pairs, salts, *more],
            results,
            scale=self.scale,
            keep=1 - self.rate,
            behind=behind,
            ahead=0 if self.causal else behind,
        )

    def plain(self, query: Any, key: Any, value: Any, valid: Any, pairs: Any, seed: Any) -> Any:
        masks = Masks(pairs, keys=valid, causal=self.causal, window=self.window)
        return self.by_xla((query, key, value, None), masks, self.scale, self.rate, seed)

    def forward(self, *args: Any) -> Any:
        return self._run("attention", args, [], [_output_shape(args), None])[0]

    def forward_saving(self, *args: Any) -> tuple[Any, Any]:
        batch, queries, heads, _ = shape = _output_shape(args)
        output, softmax = self._run("attention", args, [], [shape, (batch, heads, queries, 2)])
        return output, softmax

    def backward(self, args: Any, results: Any, cotangent: Any, wanted: tuple[bool, ...]) -> Any:
        shapes = [x.shape for x in args[:3]]
        return *self._run("attention_gradient", args, [*results, cotangent], shapes), *[None] * 3


def _output_shape(args: Any) -> tuple[int, ...]:
    return (*args[0].shape[:3], args[2].shape[3])
