"""Where a functional graph starts."""

from __future__ import annotations

from typing import Any

from keras_lite.core import dtypes, reclaim
from keras_lite.core.arguments import no_more
from keras_lite.core.logging import warn
from keras_lite.core.symbolic import KerasTensor, Node, standardize_shape
from keras_lite.core.types import Config, DType, Shape
from keras_lite.layers.layer import Layer


class InputLayer(Layer):
    """The layer behind `Input`. Its `output` is the symbolic tensor.

    Args:
        shape, batch_size, dtype, sparse, ragged, batch_shape, optional, name: As in `Input`.
        input_tensor: What `Input` calls `tensor`.
        **kwargs: `input_shape` and `batch_input_shape`, the older names of `shape` and
            `batch_shape`.

    >>> model = keras.Sequential([layers.InputLayer(shape=(3,)), layers.Dense(2)])
    >>> model.output_shape
    (None, 2)
    """

    _config_omit = ("shape", "batch_size", "input_tensor")

    def __init__(
        self,
        shape: Shape = None,
        batch_size: int | None = None,
        dtype: DType = None,
        sparse: bool | None = None,
        ragged: bool | None = None,
        batch_shape: Shape = None,
        input_tensor: KerasTensor | None = None,
        optional: bool = False,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        reclaim.before_new_model()
        super().__init__(name=name)
        if "input_shape" in kwargs:
            warn("`input_shape` is Keras 2's name for an InputLayer's `shape`; rename it.")
        shape = kwargs.pop("input_shape", shape)
        batch_shape = kwargs.pop("batch_input_shape", batch_shape)
        no_more("InputLayer", kwargs)
        if input_tensor is not None:
            if not isinstance(input_tensor, KerasTensor):
                raise ValueError(f"`tensor` is a {type(input_tensor).__name__}; use a KerasTensor.")
            if shape is None and batch_shape is None:
                batch_shape = input_tensor.shape
                if batch_size is not None:
                    batch_shape, batch_size = (batch_size, *batch_shape[1:]), None
            elif shape is not None and batch_size is None:
                batch_size = input_tensor.shape[0]
            dtype, sparse = dtype or input_tensor.dtype, sparse or input_tensor.sparse
        if (shape is None) == (batch_shape is None) or (shape is None and batch_size is not None):
            raise ValueError("An input needs either `shape` or `batch_shape`; pass exactly one.")
        if batch_shape is None:
            batch_shape = (batch_size, *standardize_shape(shape))
        self.batch_shape = standardize_shape(batch_shape)
        self._dtype = dtypes.standardize_dtype(dtype)
        self.sparse, self.ragged, self.optional = bool(sparse), bool(ragged), optional
        tensor = KerasTensor(self.batch_shape, dtype, self.sparse, self.ragged, name=name)
        if input_tensor is not None:
            differs = (input_tensor.shape, input_tensor.dtype) != (tensor.shape, tensor.dtype)
            tensor = input_tensor if input_tensor._node is None else tensor
            if differs or tensor.sparse != self.sparse:
                raise ValueError(f"`tensor` is {input_tensor}; make the other arguments match it.")
        Node(self, (), {}, tensor)
        self.built = True

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_inbound_nodes": self._inbound_nodes[:1]}

    @property
    def dtype(self) -> str:
        """The dtype of the input."""
        return self._dtype

    def call(self) -> None:
        """Nothing: a model puts its data in the place of this layer's `output`."""

    def _base_config(self) -> Config:
        return {}


def Input(
    shape: Shape = None,
    batch_size: int | None = None,
    dtype: DType = None,
    sparse: bool | None = None,
    ragged: bool | None = None,
    batch_shape: Shape = None,
    name: str | None = None,
    tensor: KerasTensor | None = None,
    optional: bool = False,
) -> KerasTensor:
    """A symbolic input to build a model from: it has a shape and a dtype, but no values.

    Call layers on it and give it to `Model` with their result, or put it first in a `Sequential`.

    Args:
        shape: The shape of one sample, without the batch axis. `None` stands for a size that
            varies, such as the length of a sequence.
        batch_size: Fixes the number of samples in a batch, as a stateful recurrent layer needs.
        dtype: The type of the values, such as `"int32"` or `"string"`. `None` is `config.floatx()`,
            float32 at first.
        sparse: Marks the symbolic tensor as standing for a sparse array.
        ragged: Must be false. Pad sequences to one length and mask them instead.
        batch_shape: The shape with the batch axis, in place of `shape` and `batch_size`.
        name: The key of this input when the model gets its data as a dict.
        tensor: An existing `KerasTensor` to take the shape and the dtype from.
        optional: Whether the model accepts `None` for this input.

    >>> inputs = keras.Input(shape=(8,))
    >>> inputs.shape
    (None, 8)
    >>> model = keras.Model(inputs, layers.Dense(2)(inputs))
    >>> model(np.ones((5, 8))).shape
    (5, 2)
    """
    layer = InputLayer(
        shape, batch_size, dtype, sparse, ragged, batch_shape, tensor, optional, name
    )
    return layer.output
