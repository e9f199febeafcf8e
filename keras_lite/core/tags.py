"""Values that travel beside tensors. Arrays are never wrapped, so raw JAX works on them."""

from __future__ import annotations

import weakref
from typing import Any

import jax
import numpy as np

from keras_lite.core.types import Tensor

_WITHOUT_ATTRIBUTES = (jax.core.Tracer, np.ndarray)


class Tag:
    """An attribute of tensors. For tracers and NumPy arrays, which take none, it is a table."""

    def __init__(self, attribute: str) -> None:
        self._attribute = attribute
        self._by_id: dict[int, Any] = {}

    def get(self, tensor: Any) -> Any:
        """The value beside `tensor`, or `None`."""
        if isinstance(tensor, _WITHOUT_ATTRIBUTES):
            return self._by_id.get(id(tensor))
        return getattr(tensor, self._attribute, None)

    def set(self, tensor: Tensor, value: Any) -> Tensor:
        """Put `value` beside `tensor` itself, which is returned. `None` removes it."""
        if value is self.get(tensor):
            return tensor
        if not isinstance(tensor, _WITHOUT_ATTRIBUTES):
            setattr(tensor, self._attribute, value)
            return tensor
        if id(tensor) not in self._by_id:
            weakref.finalize(tensor, self._by_id.pop, id(tensor), None)
        self._by_id[id(tensor)] = value
        return tensor
