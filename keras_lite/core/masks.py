"""Masks: which steps of a tensor are data rather than padding."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from keras_lite import tree
from keras_lite.core import logits
from keras_lite.core.tags import Tag
from keras_lite.core.types import Tensor

_tag = Tag("_keras_mask")
get_mask, set_mask = _tag.get, _tag.set


def with_mask(tensor: Tensor, mask: Tensor | None) -> Tensor:
    """`tensor` with `mask`, leaving alone the object that was passed, which others may hold."""
    if mask is get_mask(tensor):
        return tensor
    return set_mask(logits.pass_on(tensor, tensor.copy()), mask)


def own_mask(tensor: Tensor) -> Tensor | None:
    """The mask of `tensor` if it covers its leading axes, which one passed on blindly may not."""
    mask = get_mask(tensor)
    return mask if mask is not None and mask.shape == tensor.shape[: mask.ndim] else None


def leading(mask: Tensor, ndim: int) -> Tensor:
    """`mask` with `ndim` axes, of which its own come first."""
    return mask.reshape(mask.shape + (1,) * (ndim - mask.ndim))


def blanked(tensor: Tensor, mask: Tensor | None, fill: Any = 0) -> Tensor:
    """`tensor` with `fill` wherever `mask`, which covers its leading axes, is off."""
    return tensor if mask is None else jnp.where(leading(mask, tensor.ndim), tensor, fill)


def masks_of(structure: Any) -> Any:
    """The masks of `structure`, nested alike, or `None` if no tensor in it has one."""
    masks = [get_mask(x) for x in tree.flatten(structure)]
    return None if all(m is None for m in masks) else tree.pack_sequence_as(structure, masks)


def attach(structure: Any, masks: Any) -> Any:
    """Put what `masks_of` gave back on `structure`, after both crossed a JAX transform."""
    if masks is not None:
        for tensor, mask in zip(tree.flatten(structure), tree.flatten(masks)):
            set_mask(tensor, mask)
    return structure
