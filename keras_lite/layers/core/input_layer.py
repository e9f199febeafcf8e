"""Where a functional graph starts."""

from __future__ import annotations

from typing import Any

from keras_lite.core import dtypes
from keras_lite.core.arguments import no_more
from keras_lite.core.symbolic import KerasTensor, Node, standardize_shape
from keras_lite.core.types import Config, DType, Shape
from keras_lite.layers.layer import Layer


class InputLayer(Layer):
    """The layer behind `Input`. Its `output` is the symbolic tensor."""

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
        super().__init__(name=name)
        shape = kwargs.pop("input_shape", shape)
        batch_shape = kwargs.pop("batch_input_shape", batch_shape)
        no_more("InputLayer", kwargs)
        if input_tensor is not None:
            if not isinstance(input_tensor, KerasTensor):
                raise ValueError(f"`tensor` is a {type(input_tensor).__name__}; use a KerasTensor.")
            if shape is None and batch_shape is None:
                batch_shape = input_tensor.shape
            dtype, sparse = dtype or input_tensor.dtype, sparse or input_tensor.sparse
        if (shape is None) == (batch_shape is None) or (shape is None and batch_size is not None):
            raise ValueError("An input needs either `shape` or `batch_shape`; pass exactly one.")
        self.batch_shape = standardize_shape(batch_shape or (batch_size, *standardize_shape(shape)))
        self._dtype = dtypes.standardize_dtype(dtype)
        self.sparse, self.ragged, self.optional = bool(sparse), bool(ragged), optional
        tensor = KerasTensor(self.batch_shape, dtype, self.sparse, self.ragged, name=name)
        if input_tensor is not None:
            if (input_tensor.shape, input_tensor.dtype) != (tensor.shape, tensor.dtype):
                raise ValueError(f"`tensor` is {input_tensor}; make `shape` and `dtype` match it.")
            tensor = input_tensor if input_tensor._node is None else tensor
        Node(self, (), {}, tensor)
        self.built = True

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_inbound_nodes": self._inbound_nodes[:1]}

    @property
    def dtype(self) -> str:
        """The dtype of the input."""
        return self._dtype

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
    """A symbolic input to build a model from. `shape` leaves out the batch axis."""
    layer = InputLayer(
        shape, batch_size, dtype, sparse, ragged, batch_shape, tensor, optional, name
    )
    return layer.output
