"""Layers that put categories into buckets without a vocabulary."""

from __future__ import annotations

from typing import Any

import numpy as np

from keras_lite.core import dtypes
from keras_lite.core.arguments import one_of, positive_int, unsupported
from keras_lite.core.types import Config, Identifier, Shape
from keras_lite.hostdata.text import as_bytes, is_text
from keras_lite.layers.encoding import hashes
from keras_lite.layers.encoding.base import (
    MODES,
    HostLayer,
    encode,
    encoded_shape,
    integers,
    on_host,
)


class _Buckets(HostLayer):
    """Puts values into buckets by their hash.

    Args:
        num_bins: The number of buckets. Different values may share one.
        sparse: Must be false, since outputs are ordinary arrays.
        dtype: The type of the output. `None` is int64 for ids, and the global policy for vectors.
    """

    def __init__(self, num_bins: int, output_mode: str, sparse: bool, **kwargs: Any) -> None:
        unsupported("sparse outputs", sparse=sparse)
        kwargs["dtype"] = kwargs.get("dtype") or ("int64" if output_mode == "int" else None)
        super().__init__(**kwargs)
        self.num_bins = positive_int("num_bins", num_bins)
        self.output_mode, self.sparse = output_mode, sparse
        self.built = True
        if output_mode == "int" and not dtypes.is_int_dtype(self.dtype):
            raise ValueError(f"output_mode='int' needs an integer `dtype`, not {self.dtype}.")

    def _output(self, shape: Shape) -> tuple[Shape, str]:
        return encoded_shape(shape, self.output_mode, self.num_bins), self.compute_dtype

    def _encode(self, ids: np.ndarray, shape: Shape) -> np.ndarray:
        ids = ids.astype(self.dtype if self.output_mode == "int" else "int64").reshape(shape)
        return encode(ids, self.output_mode, self.num_bins, self.compute_dtype)


class Hashing(_Buckets):
    """Maps strings or integers to buckets by a hash, so that categories need no vocabulary.

    Args:
        mask_value: A value, such as that of padding, that gets bucket 0 to itself.
        salt: An integer or two, as the key of a SipHash. `None` uses FarmHash.
        output_mode: `"int"` gives each value's bucket. `"one_hot"`, `"multi_hot"` and `"count"`
            give vectors, as in `CategoryEncoding`.
    """

    def __init__(
        self,
        num_bins: int,
        mask_value: str | int | None = None,
        salt: Any = None,
        output_mode: str = "int",
        sparse: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_bins, one_of("output_mode", output_mode, MODES), sparse, **kwargs)
        self.mask_value, self.salt = mask_value, hashes.as_salt(salt)

    def call(self, inputs: np.ndarray) -> np.ndarray:
        owner = f"Layer '{self.name}'"
        values = inputs if is_text(inputs) else integers(inputs, owner).astype("S")
        tokens = as_bytes(values, owner)
        codes = hashes.hash_all(tokens, self.salt)
        if self.mask_value is None or self.num_bins == 1:
            return self._encode(codes % self.num_bins, inputs.shape)
        mask: Any = self.mask_value
        mask = mask if isinstance(mask, bytes) else str(mask).encode()
        kept = np.array([token != mask for token in tokens], bool)
        return self._encode((codes % (self.num_bins - 1) + 1) * kept, inputs.shape)


class HashedCrossing(_Buckets):
    """Maps each combination of two or more string or integer features to a bucket, by a hash.

    Call it on a list of features, which all have the shape `(batch,)` or all `(batch, 1)`.

    Args:
        output_mode: `"int"` gives the bucket, and `"one_hot"` a vector with a 1 at that place.
    """

    def __init__(
        self,
        num_bins: int,
        output_mode: str = "int",
        sparse: bool = False,
        name: str | None = None,
        dtype: Identifier = None,
        **kwargs: Any,
    ) -> None:
        one_of("output_mode", output_mode, MODES[:2])
        super().__init__(num_bins, output_mode, sparse, name=name, dtype=dtype, **kwargs)

    def _base_config(self) -> Config:
        return {"name": self.name, "dtype": self.dtype_policy.name}

    def _inputs(self, inputs: Any) -> Any:
        if not isinstance(inputs, (list, tuple)) or len(inputs) < 2:
            raise ValueError(f"Layer '{self.name}' crosses features; pass a list of two or more.")
        return [on_host(x) for x in inputs]

    def call(self, inputs: list[np.ndarray]) -> np.ndarray:
        shapes = [x.shape for x in inputs]
        if len(set(shapes)) > 1 or shapes[0][1:] not in ((), (1,)):
            raise ValueError(
                f"Layer '{self.name}' got the shapes {shapes}; give all (batch,) or all (batch, 1)."
            )
        if any(x.dtype.kind == "f" for x in inputs):
            raise ValueError(f"Layer '{self.name}' got floats; put them through Discretization.")
        codes = [
            hashes.hash_all(as_bytes(x, f"Layer '{self.name}'"))
            if is_text(x)
            else x.ravel().astype("int64").view("uint64")
            for x in inputs
        ]
        return self._encode(hashes.cross(codes) % self.num_bins, shapes[0])
