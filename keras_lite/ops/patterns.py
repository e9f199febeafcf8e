"""Transposing and reshaping by a pattern of named axes."""

from __future__ import annotations

import math
import re
from typing import Any

from keras_lite.core.operation import op
from keras_lite.core.types import Operand, Tensor

__all__ = ["rearrange"]


def _groups(side: str) -> list[list[str]]:
    """The names that make up each axis; an axis written `1` or `()` has none."""
    groups = re.findall(r"\([^()]*\)|[^\s()]+", side)
    return [[name for name in group.strip("()").split() if name != "1"] for group in groups]


@op
def rearrange(tensor: Tensor, pattern: Operand, **axes_lengths: Any) -> Tensor:
    """`tensor` with its axes reordered, split or merged, as in "b (h d) t -> b h t d".

    `pattern` names the axes before and after, with parentheses around the parts of one axis. To
    split an axis, `axes_lengths` gives the sizes of all its parts but one by name, such as `h=8`.

    >>> ops.rearrange(ops.zeros((2, 32, 5)), "b (h d) t -> b h t d", h=8).shape
    (2, 8, 5, 4)
    """
    before, after = (_groups(side) for side in pattern.partition("->")[::2])
    old, new = ([name for group in side for name in group] for side in (before, after))
    if len(before) != tensor.ndim or sorted(old) != sorted(set(new)) or len(old) != len(new):
        raise ValueError(
            f"The pattern {pattern!r} does not fit shape {tensor.shape}; write {tensor.ndim} axes "
            "before '->', and each name once on each side."
        )
    if strangers := sorted(axes_lengths.keys() - set(old)):
        raise ValueError(f"The pattern {pattern!r} has no axis {strangers[0]!r}; drop its size.")
    sizes = dict(axes_lengths)
    for group, size in zip(before, tensor.shape):
        missing = [name for name in group if name not in sizes]
        if missing:
            sizes[missing[0]] = size // math.prod(sizes.get(name, 1) for name in group)
        if len(missing) > 1 or math.prod(sizes[name] for name in group) != size:
            raise ValueError(
                f"An axis of size {size} does not split into ({' '.join(group)}); give sizes that "
                "divide it, for all of those names but one."
            )
    parts = tensor.reshape([sizes[name] for name in old]).transpose(list(map(old.index, new)))
    return parts.reshape([math.prod(sizes[name] for name in group) for group in after])
