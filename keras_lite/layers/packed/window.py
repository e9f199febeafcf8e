"""Context for each row of a sequence, from its neighbours."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from keras_lite import ops
from keras_lite.core import masks
from keras_lite.core.arguments import int_tuple
from keras_lite.core.types import Tensor
from keras_lite.layers.core.simple import ShapeFreeLayer


class ExpandWindow(ShapeFreeLayer):
    """Joins each row of a sequence with its neighbours; see `ops.ragged.seq2col`.

    Rows of `n` features become rows of `(2 * window + 1) * n`. Call it with `lengths` on packed
    sequences. Masked rows of a padded batch count as zeros.

    Args:
        window: The number of rows to take on either side.
    """

    def __init__(self, window: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        (self.window,) = int_tuple("window", window, 1, minimum=0)

    def call(self, inputs: Tensor, lengths: Tensor = None) -> Tensor:
        # No `mask` parameter, since a layer called with two tensors would not be given one.
        if (mask := masks.get_mask(inputs)) is not None:
            inputs = jnp.where(mask[..., None], inputs, jnp.zeros_like(inputs))
        return ops.ragged.seq2col(inputs, self.window, lengths)
