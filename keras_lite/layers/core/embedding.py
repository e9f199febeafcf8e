"""Tables of learned vectors."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from keras_lite import tree
from keras_lite.core import checks, dtypes
from keras_lite.core.arguments import positive_int
from keras_lite.core.logging import warn
from keras_lite.core.tensors import to_dense, to_tensor
from keras_lite.core.types import DType, Identifier, Shape, Tensor
from keras_lite.layers.call import Call
from keras_lite.layers.core.dense import WeightedLayer
from keras_lite.layers.forms.form import Slot
from keras_lite.layers.forms.layers import Quantizable, Shown
from keras_lite.layers.forms.uses import Product, Rows


class Embedding(Quantizable, WeightedLayer):
    """Looks up a learned vector for each integer id, such as that of a word.

    Maps ids of any shape to that shape plus `(output_dim,)`. An id outside 0 to `input_dim - 1` is
    an error.

    Args:
        input_dim: The number of ids, which is the largest one plus 1.
        output_dim: The length of each vector.
        mask_zero: Whether id 0 is padding. The output then carries a mask, by which later layers
            skip those steps.
        weights: A table of the shape `(input_dim, output_dim)` to start from.

    >>> layer = layers.Embedding(input_dim=100, output_dim=8, mask_zero=True)
    >>> layer(np.array([[5, 42, 0]])).shape
    (1, 3, 8)
    """

    _config_omit = ("weights", "lora_rank", "lora_alpha")
    _config_extra = ("activity_regularizer", "quantization_config")
    _main, _modes = "embeddings", ("int8", "int4")
    embeddings = Shown()

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        embeddings_initializer: Identifier = "uniform",
        embeddings_regularizer: Identifier = None,
        embeddings_constraint: Identifier = None,
        mask_zero: bool = False,
        weights: Any = None,
        lora_rank: int | None = None,
        lora_alpha: float | None = None,
        quantization_config: Any = None,
        **kwargs: Any,
    ) -> None:
        if kwargs.pop("input_length", None) is not None:
            warn("`input_length` has had no effect since Keras 3; give the length to `Input`.")
        # Ids that arrive as floats must not be rounded to half precision.
        kwargs.setdefault("autocast", False)
        super().__init__(**kwargs)
        self._ask_for_form(lora_rank, lora_alpha, quantization_config)
        self.input_dim = positive_int("input_dim", input_dim)
        self.output_dim = positive_int("output_dim", output_dim)
        self.mask_zero = self.supports_masking = mask_zero
        self._set_options(
            embeddings_initializer=embeddings_initializer,
            embeddings_regularizer=embeddings_regularizer,
            embeddings_constraint=embeddings_constraint,
        )
        if weights is not None:
            self.build()
            self._assign_all(self._filed_variables(), tree.flatten(weights))

    def build(self, input_shape: Shape = None) -> None:
        if not self.built:
            self._create_tables()
            self._take_form()

    def _create_tables(self) -> None:
        self._embeddings = self._weight("embeddings", (self.input_dim, self.output_dim))

    def _slots(self) -> list[Slot]:
        return [Slot("embeddings", self._embeddings.shape, summed=(1,))]

    def call(self, inputs: Tensor) -> Tensor:
        ids = jnp.asarray(to_dense(inputs))
        checks.require_indices(
            ids,
            self.input_dim,
            f"Embedding '{self.name}' got the id {{value}}, but its ids are the whole numbers from "
            f"0 to {self.input_dim - 1}; fix the data or raise `input_dim`.",
        )
        # Only the rows are cast, not the table. Where the check cannot run, a bad id gives NaN.
        rows = self._form().apply(Rows(), ids.astype("int32"))
        return rows.astype(dtypes.jax_dtype(self.compute_dtype))

    def compute_mask(self, inputs: Tensor, mask: Tensor = None) -> Tensor:
        if not self.mask_zero:
            return None
        ids = to_dense(inputs)
        return (ids if hasattr(ids, "shape") else to_tensor(ids)) != 0


class ReversibleEmbedding(Embedding):
    """An `Embedding` that, called with `reverse=True`, turns vectors back into a logit for each id.

    The way back maps `(..., output_dim)` to `(..., input_dim)`, as the last layer of a language
    model does.

    Args:
        tie_weights: Whether the way back uses the same table, transposed, or one of its own.
        reverse_dtype: The type that the way back computes in. `None` keeps the layer's.
        logit_soft_cap: If given, a tanh squashes the logits to within this bound.
    """

    _modes = Embedding._modes

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        tie_weights: bool = True,
        embeddings_initializer: Identifier = "uniform",
        embeddings_regularizer: Identifier = None,
        embeddings_constraint: Identifier = None,
        mask_zero: bool = False,
        reverse_dtype: DType = None,
        logit_soft_cap: float | None = None,
        **kwargs: Any,
    ) -> None:
        self.tie_weights, self.reverse_dtype = tie_weights, reverse_dtype
        self.logit_soft_cap = logit_soft_cap
        options = (embeddings_initializer, embeddings_regularizer, embeddings_constraint)
        super().__init__(input_dim, output_dim, *options, mask_zero, **kwargs)

    def _create_tables(self) -> None:
        super()._create_tables()
        if not self.tie_weights:
            shape = (self.output_dim, self.input_dim)
            self.reverse_embeddings = self._weight(
                "reverse_embeddings", shape, "embeddings", regularizer=None, constraint=None
            )

    def _slots(self) -> list[Slot]:
        reverse = Slot("reverse_embeddings", (self.output_dim, self.input_dim))
        return super()._slots() + ([] if self.tie_weights else [reverse])

    def call(self, inputs: Tensor, reverse: bool = False) -> Tensor:
        if not reverse:
            return super().call(inputs)
        x = to_tensor(inputs, self.reverse_dtype)
        use = Product(transposed=self.tie_weights, dtype=self.reverse_dtype and x.dtype)
        form = self._form() if self.tie_weights else self._forms()[1]
        logits, cap = form.apply(use, x), self.logit_soft_cap
        return logits if cap is None else jnp.tanh(logits / cap) * cap

    def _mask_outputs(self, call: Call, outputs: Any, mask: Any) -> Any:
        return outputs if call.given.get("reverse") else super()._mask_outputs(call, outputs, mask)
