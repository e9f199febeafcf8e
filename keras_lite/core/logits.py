"""The logits behind probabilities, from which a loss takes logarithms that no rounding spoils.

A softmax or a sigmoid tags its result. Casts, copies and reshapes pass the tag on.
"""

from __future__ import annotations

import dataclasses
import math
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
get, put = _tag.get, _tag.set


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


def pass_on(source: Tensor, result: Tensor) -> Tensor:
    """Return `result`, which holds the elements of `source` in their order, with their logits."""
    found = get(source)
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
