"""Embeddings for any id, from a small table."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from keras_lite import ops
from keras_lite.core import masks
from keras_lite.core.arguments import in_range, positive_int
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.types import Identifier, Shape, Tensor
from keras_lite.core.variable import unwrap
from keras_lite.layers.core.dense import WeightedLayer
from keras_lite.ops.hashing import words


class HashEmbedding(WeightedLayer):
    """Embeds any integer, as the sum of the four rows that its `ops.murmurhash3` keys select.

    It needs no vocabulary, and two ids rarely share all four rows. Maps ids of any shape to that
    shape plus `(output_dim,)`. In a model, ids wider than 32 bits come as two inputs, the second
    one passed as `high`.

    Args:
        num_rows: The size of the table, which may be far below the number of ids.
        output_dim: The length of each vector.
        seed: Selects the hash function.
        mask_zero: Whether id 0 is padding, which later layers skip.
    """

    def __init__(
        self,
        num_rows: int,
        output_dim: int,
        seed: int = 0,
        embeddings_initializer: Identifier = "uniform",
        embeddings_regularizer: Identifier = None,
        embeddings_constraint: Identifier = None,
        mask_zero: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_rows = positive_int("num_rows", num_rows)
        self.output_dim = positive_int("output_dim", output_dim)
        self.seed = in_range("seed", seed, 0, 2**32 - 1)
        self.mask_zero = self.supports_masking = mask_zero
        self._set_options(
            embeddings_initializer=embeddings_initializer,
            embeddings_regularizer=embeddings_regularizer,
            embeddings_constraint=embeddings_constraint,
        )

    def __call__(self, inputs: Tensor, high: Tensor = None, **kwargs: Any) -> Tensor:
        if high is None and not isinstance(inputs, jax.Array | KerasTensor):
            inputs, high = words(unwrap(inputs))  # becoming a JAX array would drop the upper words
        return super().__call__(inputs, **kwargs, **({} if high is None else {"high": high}))

    def build(self, input_shape: Shape = None) -> None:
        self.embeddings = self._weight("embeddings", (self.num_rows, self.output_dim))

    def call(self, inputs: Tensor, high: Tensor = None) -> Tensor:
        keys = ops.murmurhash3(inputs, self.seed, high)
        vectors = ops.gather_add(self.embeddings, keys % np.uint32(self.num_rows))
        if not self.mask_zero:
            return vectors
        return masks.set_mask(vectors, (inputs != 0) | (False if high is None else high != 0))
