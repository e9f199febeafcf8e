"""Scaled dot-product attention."""

from __future__ import annotations

import jax.numpy as jnp

from keras_lite.core import shapes
from keras_lite.core.arguments import one_of
from keras_lite.core.operation import op
from keras_lite.core.types import Shape, Tensor
from keras_lite.kernels.attention.attend import attend
from keras_lite.kernels.attention.masks import Masks

__all__ = ["dot_product_attention"]


@op
def dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    scale: float | None = None,
    is_causal: bool = False,
    flash_attention: bool | None = None,
    attn_logits_soft_cap: float | None = None,
) -> Tensor:
    """`softmax(scale * query · key + bias) · value`, over (batch, positions, heads, depth).

    Args:
        query: What each position looks for. The result has as many positions and heads.
        key, value: What the queries are compared with, and what is then averaged. They may have
            fewer heads than `query`, each serving a group.
        bias: Numbers to add to the logits, which broadcast to (batch, heads, queries, keys).
        mask: Booleans that broadcast like `bias`, true where a query may see a key. A query that
            sees no key gives the mean of the values.
        scale: The factor on the dot products, by default `1 / sqrt(depth)`.
        is_causal: Hides from each query the keys at later positions.
        flash_attention: `None` for the fastest valid kernel, `False` for the portable one, and
            `True` for the vendor's or an error that says why it cannot serve.
        attn_logits_soft_cap: A cap `c` turns the logits into `c * tanh(logits / c)`, before the
            bias.
    """
    q, k, v = (shapes.known(x.shape) for x in (query, key, value))
    if not (
        len(q) == len(k) == len(v) == 4
        and _agree((q[0], q[3], *k[:3]), (k[0], k[3], *v[:3]))
        and query.shape[2] % key.shape[2] == 0
    ):
        raise ValueError(
            f"The query {q}, key {k} and value {v} do not fit; pass (batch, positions, heads, "
            "depth) for each, with the query's heads a multiple of the others'."
        )
    if mask is not None and mask.dtype != bool:
        raise ValueError(f"`mask` is {mask.dtype}; pass booleans, or add numbers as `bias`.")
    if attn_logits_soft_cap is not None and not attn_logits_soft_cap > 0:
        raise ValueError(
            f"`attn_logits_soft_cap` is {attn_logits_soft_cap}; use a positive number."
        )
    dtype = jnp.result_type(query, key, value, float)
    return attend(
        query.astype(dtype),
        key.astype(dtype),
        value.astype(dtype),
        Masks(None if mask is None else four_axes("mask", mask, query, key), causal=is_causal),
        bias=None if bias is None else four_axes("bias", bias, query, key) + 0.0,
        scale=scale,
        soft_cap=attn_logits_soft_cap,
        flash_attention=one_of("flash_attention", flash_attention, (None, True, False)),
    )[0]


def four_axes(name: str, pairs: Tensor, query: Tensor, key: Tensor) -> Tensor:
    """`pairs` with leading axes added, if it broadcasts to (batch, heads, queries, keys)."""
    full = shapes.known((query.shape[0], query.shape[2], query.shape[1], key.shape[1]))
    given = (1,) * (4 - pairs.ndim) + pairs.shape
    if len(given) > 4 or not _agree([None if n == 1 else n for n in shapes.known(given)], full):
        raise ValueError(
            f"`{name}` has the shape {pairs.shape}; make it broadcast to (batch, heads, queries, "
            f"keys), here {full}."
        )
    return pairs.reshape(given)


def _agree(first: Shape, second: Shape) -> bool:
    return all(m == n or None in (m, n) for m, n in zip(first, second))
