"""The logits behind probabilities, from which a loss takes logarithms that no rounding spoils.

A softmax or a sigmoid tags its result. Whatever only casts or moves elements passes the tag on.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from keras_lite import tree
from keras_lite.core import settings
from keras_lite.core.tags import Tag
from keras_lite.core.types import Tensor

# A logit this low is no mistake: it is how programs rule a class out.
_RULED_OUT = -1e8

_tag = Tag("_logits")
put = _tag.set


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Logits:
    """`values` went through a softmax over `axes`, counted from the end, or else a sigmoid."""

    values: Tensor
    axes: tuple[int, ...] = dataclasses.field(default=(), metadata={"static": True})

    def log(self, complement: bool = False) -> Tensor:
        """`log(p)` or `log(1 - p)`, in at least float32."""
        x = self.values.astype(jnp.promote_types(self.values.dtype, jnp.float32))
        if not self.axes:
            logs = jax.nn.log_sigmoid(-x if complement else x)
        else:
            logs = jax.nn.log_softmax(x, self.axes)
        if self.axes and complement:
            # Only one class can be near 1. What it lacks is the sum of the others.
            is_top = logs > math.log(0.6)
            others = jnp.where(is_top, 2 * _RULED_OUT, logs)
            rest = jax.nn.logsumexp(others, self.axes, keepdims=True)
            logs = jnp.where(is_top, rest, jnp.log1p(-jnp.exp(others)))
        return jnp.where(logs < _RULED_OUT, math.log(settings.epsilon()), logs)

    def odds(self) -> Tensor:
        """The logits from which a sigmoid gives the same probabilities."""
        return self.log() - self.log(complement=True) if self.axes else self.values


def _resolved(found: Logits | Callable[[], Logits] | None) -> Any:
    return found() if callable(found) else found


def get(tensor: Any) -> Logits | None:
    """The logits behind `tensor`, if they are known."""
    return _resolved(_tag.get(tensor))


def moved(move: Callable[..., Tensor], *sources: Tensor) -> Tensor:
    """`move(*sources)`, which only picks and arranges elements, with their logits.

    Most probabilities never meet a loss, so the logits are moved only when they are asked for.
    """
    result, tags = move(*sources), [(_tag.get(x), x.shape) for x in sources]
    if any(tag is None for tag, _ in tags) or _tag.get(result) is not None:
        return result
    return put(result, lambda: Logits(move(*(_resolved(t).odds().reshape(s) for t, s in tags))))


def pass_on(source: Tensor, result: Tensor) -> Tensor:
    """Return `result`, which holds the elements of `source` in their order, with their logits."""
    found = _tag.get(source)
    is_kept = found is not None and jnp.issubdtype(result.dtype, jnp.floating)
    return put(result, found) if is_kept else result


def of_each(structure: Any) -> list[Logits | None]:
    """The logits of the tensors in `structure`, to be returned beside it from a JAX transform."""
    return [get(x) for x in tree.flatten(structure)]


def attach(structure: Any, each: list[Logits | None]) -> Any:
    """Put what `of_each` gave back on `structure`."""
    for tensor, found in zip(tree.flatten(structure), each):
        put(tensor, found)
    return structure
