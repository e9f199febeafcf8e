"""Attention with several heads and learned projections."""

from __future__ import annotations

import dataclasses
import math
import string
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from keras_lite import regularizers
from keras_lite.core import masks as mask_table
from keras_lite.core.arguments import in_range, int_tuple, one_of, positive_int
from keras_lite.core.context import context
from keras_lite.core.logging import warn
from keras_lite.core.seeds import SeedGenerator
from keras_lite.core.types import Identifier, Shape, Tensor
from keras_lite.kernels.attention.attend import attend
from keras_lite.kernels.attention.masks import Masks
from keras_lite.layers.attention.cache import attend_to_memory, remember
from keras_lite.layers.attention.hooks import PER_PROJECTION, AttentionHooks
from keras_lite.layers.core import EinsumDense
from keras_lite.layers.decoding import NO_CACHE_HINT
from keras_lite.layers.input_spec import InputSpec
from keras_lite.layers.recurrent.cells import arguments
from keras_lite.ops.nn.attention import four_axes


class HeadedAttention(AttentionHooks):
    """What the multi-head layers share. `call` is `_project`, `_attend` and `_output` in turn.

    Args:
        dropout: The share of the attention weights that training zeroes.
        use_bias: Whether the projections learn biases.
        sliding_window: If given, a query sees only keys fewer than this many positions away.
        flash_attention: `None` takes the fastest kernel that is valid, and `False` the portable
            one. `True` takes the vendor's, or raises an error that says why it cannot serve.
        activity_regularizer: A penalty on the output of each projection, added to the loss.
        use_gate: Whether to multiply the heads' outputs by a learned sigmoid gate of the query.
        seed: An integer that makes the dropout repeatable.
        **kwargs: `rotary`, which Keras lacks, takes a `RotaryPositions` layer for the queries and
            keys. The rest is what every `Layer` takes, such as `name`, `dtype` and `trainable`.
    """

    _config_omit = ("flash_attention",)  # A file must open on any machine.

    def __init__(self, options: dict[str, Any], rotary: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if rotary is not None and not callable(rotary):
            raise ValueError(f"`rotary` is {rotary!r}; use a RotaryPositions layer.")
        self.rotary = rotary
        self._set_options(**{name: options[name] for name in PER_PROJECTION})
        self._projection_regularizer = regularizers.get(options["activity_regularizer"])
        self.use_bias, self.use_gate = options["use_bias"], options["use_gate"]
        self.dropout = in_range("dropout", options["dropout"], 0, 1)
        window = options["sliding_window"]
        self.sliding_window = None if window is None else positive_int("sliding_window", window)
        self.flash_attention = one_of(
            "flash_attention", options["flash_attention"], (None, True, False)
        )
        if self.flash_attention and self.dropout:
            raise ValueError("Flash attention has no dropout; remove one of the two arguments.")
        self.seed = options["seed"]
        self.supports_masking = True

    def _base_config(self) -> dict[str, Any]:
        config = {**super()._base_config(), "activity_regularizer": self._projection_regularizer}
        return config if self.rotary is None else {**config, "rotary": self.rotary}

    def _create(self, shapes: Sequence[Shape], heads: Shape, depths: Shape, output: Shape) -> None:
        """Make the projections, given (query, key) `heads` and (key, value) `depths`."""
        query, value, key = shapes[0], shapes[1], shapes[2] or shapes[1]
        if any(None not in (m, n) and m != n for m, n in zip(value[1:-1], key[1:-1])):
            raise ValueError(
                f"'{self.name}' got values of the shape {value} and keys of {key}; give them the "
                "same sizes on all axes but the last."
            )
        free = string.ascii_lowercase[: len(query) - 1]

        def projection(name: str, shape: Shape, count: int, depth: int, **more: Any) -> Any:
            equation, sizes = f"{free}x,xyz->{free}yz", (*shape[1:-1], count, depth)
            return self._dense(name, equation, shape, sizes, "yz", **more)

        self._query_dense = projection("query", query, heads[0], depths[0])
        self._key_dense = projection("key", key, heads[1], depths[0])
        if self.use_gate:
            self._gate_dense = projection("gate", query, heads[0], depths[1], activation="sigmoid")
        self._value_dense = projection("value", value, heads[1], depths[1])
        if self.dropout:
            self.seed_generator = SeedGenerator(self.seed)
        made = string.ascii_lowercase[len(free) :][: len(output)]
        self._output_dense = self._dense(
            "attention_output",
            f"{free}yz,yz{made}->{free}{made}",
            (*query[:-1], heads[0], depths[1]),
            (*query[1:-1], *output),
            made,
        )

    def _dense(
        self, name: str, equation: str, shape: Shape, sizes: Shape, bias: str, **more: Any
    ) -> Any:
        free = len(sizes) - len(bias)
        layer = EinsumDense(
            equation,
            (None,) * free + tuple(sizes[free:]),
            bias_axes=bias if self.use_bias else None,
            trainable=self.trainable,
            name=name,
            **self._get_common_kwargs_for_sublayer(),
            **more,
        )
        layer.supports_masking = True  # The attention applies the masks, so none is lost here.
        layer.build((None,) * (free + 1) + tuple(shape[free + 1 :]))
        return layer

    def call(
        self,
        query: Tensor,
        value: Tensor,
        key: Tensor | None = None,
        query_mask: Tensor | None = None,
        value_mask: Tensor | None = None,
        key_mask: Tensor | None = None,
        attention_mask: Tensor | None = None,
        return_attention_scores: bool = False,
        training: bool | None = None,
        use_causal_mask: bool = False,
    ) -> Any:
        query_mask = self._query_mask(query, query_mask)
        # Keeping one mask one object tells the kernels that this is self-attention.
        given = {id(m): m.astype(bool) for m in (query_mask, value_mask, key_mask) if m is not None}
        queries, values, keys = (given.get(id(m)) for m in (query_mask, value_mask, key_mask))
        keys = (
            values if keys is None else keys if values is None or values is keys else values & keys
        )
        masks = Masks(
            attention_mask, queries, keys, causal=use_causal_mask, window=self.sliding_window
        )
        heads = self._project(query, value if key is None else key, value)
        is_cached = context.decoding is not None and use_causal_mask
        compute = self._attend_with_cache if is_cached else self._attend
        if self._replaces("_compute_attention", "_masked_softmax"):
            if is_cached:
                raise ValueError(f"Layer '{self.name}' attends in its own way; {NO_CACHE_HINT}.")
            compute = self._attend_by_hooks
        attended, scores = compute(*heads, masks, training, return_attention_scores)
        output = mask_table.set_mask(self._output(attended, query), query_mask)
        return (output, scores) if return_attention_scores else output

    def _query_mask(self, query: Tensor, given: Tensor | None) -> Tensor | None:
        return given

    def compute_mask(self, inputs: Any, previous_mask: Any) -> Any:
        """The query's mask."""
        return previous_mask

    def _project(self, query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each as (batch, positions, heads, depth)."""
        query, key = self._query_dense(query), self._key_dense(key)
        if self.rotary is not None:
            query, key = self.rotary(query), self.rotary(key)
        return query, key, self._value_dense(value)

    def _attend_with_cache(
        self, query: Tensor, key: Tensor, value: Tensor, masks: Masks, training: Any, scores: bool
    ) -> tuple[Tensor, Any]:
        """`_attend` for new positions, which also see those of the earlier decoding runs."""
        if masks.pairs is not None or scores or query.ndim != 4 or query.shape[1] != key.shape[1]:
            raise ValueError(
                f"Layer '{self.name}' can cache only self-attention over one axis, with no "
                f"`attention_mask` and no scores; {NO_CACHE_HINT}."
            )
        run = context.decoding
        memory = remember(run, key, value, masks.keys)
        if run.is_first:
            return self._attend(query, key, value, masks, training, scores)
        return attend_to_memory(run, query, memory, self.sliding_window), None

    def _attend(
        self, query: Tensor, key: Tensor, value: Tensor, masks: Masks, training: Any, scores: bool
    ) -> tuple[Tensor, Any]:
        """Return each head's output and, if asked, its scores."""
        rate = self.dropout if training else 0.0
        if (pairs := masks.pairs) is not None:
            pairs = pairs[:, None] if pairs.ndim == 3 else pairs
            pairs = four_axes("attention_mask", pairs.astype(bool), query, key)
        return attend(
            query,
            key,
            value,
            dataclasses.replace(masks, pairs=pairs),
            rate=rate,
            seed=self.seed_generator.next() if rate else None,
            return_weights=scores,
            # Keras has both results for a query with no keys, and saved models depend on which.
            empty_is_mean=not (self.dropout or scores or len(self._key_dense.output_shape) > 3),
            flash_attention=self.flash_attention,
        )

    def _output(self, attended: Tensor, query: Tensor) -> Tensor:
        """Gate the heads' outputs by the layer's `query` input, and project them."""
        return self._output_dense(attended * self._gate_dense(query) if self.use_gate else attended)


class MultiHeadAttention(HeadedAttention):
    """The attention of a transformer: each query takes a mean of the values whose keys match it.

    Each head projects the inputs and computes `softmax(query @ key.T / sqrt(key_dim)) @ value`. A
    last projection joins the heads. Call it as `layer(query, value, key=None)`, with a query of the
    shape `(batch, queries, features)` and values of `(batch, keys, features)`. The values serve as
    keys if there are none, and `layer(x, x)` is self-attention. The masks that the inputs carry are
    applied, and the call also takes these:

    - `attention_mask` is `(batch, queries, keys)`, and true where attention is allowed.
    - `use_causal_mask=True` hides later positions from each query.
    - `return_attention_scores=True` also returns the weights, `(batch, heads, queries, keys)`.

    Args:
        num_heads: The number of heads, each with projections of its own.
        key_dim: The size of one head's queries and keys.
        value_dim: The size of one head's values. `None` is `key_dim`.
        output_shape: The size, or sizes, that replace the query's last axis in the output. `None`
            keeps the query's shape.
        attention_axes: The axes to attend over. `None` is all between the batch and the features.

    >>> layer = layers.MultiHeadAttention(num_heads=2, key_dim=4)
    >>> query, value = ops.ones((1, 3, 8)), ops.ones((1, 5, 8))
    >>> output, scores = layer(query, value, return_attention_scores=True)
    >>> output.shape, scores.shape
    ((1, 3, 8), (1, 2, 3, 5))
    """

    #: The projections, once the layer is built.
    query_dense = key_dense = value_dense = output_dense = None

    def __init__(
        self,
        num_heads: int,
        key_dim: int,
        value_dim: int | None = None,
        dropout: float = 0.0,
        use_bias: bool = True,
        output_shape: int | Sequence[int] | None = None,
        attention_axes: int | Sequence[int] | None = None,
        sliding_window: int | None = None,
        flash_attention: bool | None = None,
        kernel_initializer: Identifier = "glorot_uniform",
        bias_initializer: Identifier = "zeros",
        kernel_regularizer: Identifier = None,
        bias_regularizer: Identifier = None,
        activity_regularizer: Identifier = None,
        kernel_constraint: Identifier = None,
        bias_constraint: Identifier = None,
        use_gate: bool = False,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(arguments(locals()), **kwargs)
        self.num_heads = positive_int("num_heads", num_heads)
        self.key_dim = positive_int("key_dim", key_dim)
        if value_dim == 0:
            warn("`value_dim` is 0, which counts as `key_dim`; pass None, or a positive integer.")
        self.value_dim = positive_int("value_dim", value_dim or key_dim)
        self._output_shape = _as_tuple("output_shape", output_shape, 1)
        self.attention_axes: Any = _as_tuple("attention_axes", attention_axes, -99)

    def _base_config(self) -> dict[str, Any]:
        return {**super()._base_config(), "output_shape": self._output_shape}

    def _query_mask(self, query: Tensor, given: Tensor | None) -> Tensor | None:
        own = mask_table.get_mask(query)
        if own is None and given is not None:
            warn(
                f"As in Keras, layer '{self.name}' masks queries only by the mask that they carry, "
                "not by `query_mask=`; put those rows in `attention_mask` instead."
            )
        return own

    def build(self, query_shape: Shape, value_shape: Shape, key_shape: Shape = None) -> None:
        rank, axes = len(query_shape), self.attention_axes
        resolved = tuple(range(1, rank - 1) if axes is None else (a + rank * (a < 0) for a in axes))
        if not resolved or not set(resolved) <= set(range(1, rank - 1)):
            raise ValueError(
                f"`attention_axes` is {axes} for a query of the shape {query_shape}; attend over "
                "axes between the batch and the features."
            )
        self.attention_axes = resolved
        self._create(
            (query_shape, value_shape, key_shape),
            (self.num_heads, self.num_heads),
            (self.key_dim, self.value_dim),
            self._output_shape or (query_shape[-1],),
        )
        self._build_attention(rank + 1)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        # Files hold the projections under their public names, whichever `build` made them.
        if name in ("_query_dense", "_key_dense", "_value_dense", "_output_dense"):
            super().__setattr__(name[1:], value)

    def _attend(
        self, query: Tensor, key: Tensor, value: Tensor, masks: Masks, training: Any, scores: bool
    ) -> tuple[Tensor, Any]:
        """With more axes, the attention axes are joined into one and the others join the batch."""
        if query.ndim == 4:
            return super()._attend(query, key, value, masks, training, scores)
        axes, count = self.attention_axes, len(self.attention_axes)
        if count > 1 and (masks.causal or masks.window):
            raise ValueError("Causal and window masks need an order; attend over a single axis.")
        moved = tuple(range(query.ndim - 2 - count, query.ndim - 2))
        queries, keys = (tuple(x.shape[axis] for axis in axes) for x in (query, key))
        batch = tuple(n for axis, n in enumerate(query.shape[:-2]) if axis not in axes)

        def fold(x: Any, positions: Shape) -> Any:
            x = jnp.moveaxis(x, axes, moved)
            rest = x.shape[moved[-1] + 1 :]
            x = jnp.broadcast_to(x, (*batch, *positions, *rest))
            return x.reshape(math.prod(batch), math.prod(positions), *rest)

        if (pairs := masks.pairs) is not None:
            missing = len(batch) + 1 + 2 * count - pairs.ndim
            pairs = jnp.expand_dims(pairs, range(-2 * count - missing, -2 * count))
            pairs = jnp.broadcast_to(pairs, (*batch, pairs.shape[len(batch)], *queries, *keys))
            pairs = pairs.reshape(math.prod(batch), -1, math.prod(queries), math.prod(keys))
        masks = dataclasses.replace(
            masks,
            pairs=pairs,
            queries=None if masks.queries is None else fold(masks.queries, queries),
            keys=None if masks.keys is None else fold(masks.keys, keys),
        )
        heads = fold(query, queries), fold(key, keys), fold(value, keys)
        output, weights = super()._attend(*heads, masks, training, scores)
        output = jnp.moveaxis(output.reshape(*batch, *queries, *output.shape[2:]), moved, axes)
        return output, weights.reshape(*batch, self.num_heads, *queries, *keys) if scores else None


class GroupedQueryAttention(HeadedAttention):
    """Multi-head attention in which groups of query heads share a key and value head.

    That leaves fewer keys and values to compute and to cache. It is called as `MultiHeadAttention`
    is, on `(batch, positions, features)`, and its output has the query's shape.

    Args:
        head_dim: The size of one head's queries, keys and values.
        num_query_heads: The number of query heads, a multiple of `num_key_value_heads`.
        num_key_value_heads: The number of groups. With 1, all query heads share their keys.
    """

    def __init__(
        self,
        head_dim: int,
        num_query_heads: int,
        num_key_value_heads: int,
        dropout: float = 0.0,
        use_bias: bool = True,
        sliding_window: int | None = None,
        flash_attention: bool | None = None,
        kernel_initializer: Identifier = "glorot_uniform",
        bias_initializer: Identifier = "zeros",
        kernel_regularizer: Identifier = None,
        bias_regularizer: Identifier = None,
        activity_regularizer: Identifier = None,
        kernel_constraint: Identifier = None,
        bias_constraint: Identifier = None,
        use_gate: bool = False,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(arguments(locals()), **kwargs)
        self.head_dim = positive_int("head_dim", head_dim)
        self.num_query_heads = positive_int("num_query_heads", num_query_heads)
        self.num_key_value_heads = positive_int("num_key_value_heads", num_key_value_heads)
        if num_query_heads % num_key_value_heads:
            raise ValueError(
                f"{num_query_heads} query heads do not split into {num_key_value_heads} groups; "
                "make `num_query_heads` a multiple of `num_key_value_heads`."
            )
        self.input_spec = InputSpec(ndim=3)
        # As in Keras, this layer penalizes its own outputs as well as each projection's.
        self.activity_regularizer = self._projection_regularizer

    def build(self, query_shape: Shape, value_shape: Shape, key_shape: Shape = None) -> None:
        self._create(
            (query_shape, value_shape, key_shape),
            (self.num_query_heads, self.num_key_value_heads),
            (self.head_dim, self.head_dim),
            (query_shape[-1],),
        )


def _as_tuple(name: str, value: Any, minimum: int) -> tuple[int, ...] | None:
    if value is None:
        return None
    return int_tuple(name, value, len(value) if isinstance(value, Sequence) else 1, minimum)
