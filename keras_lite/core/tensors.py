"""Turning what users pass into JAX arrays."""

from __future__ import annotations

import sys
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.core import dtypes, logits, settings
from keras_lite.core.types import DType, Tensor
from keras_lite.core.variable import unwrap
from keras_lite.hostdata import columns


def is_sparse(x: Any) -> bool:
    """Whether `x` is one of JAX's sparse arrays."""
    module = sys.modules.get("jax.experimental.sparse")
    return module is not None and isinstance(x, module.JAXSparse)


def is_tensor(x: Any) -> bool:
    """Whether `x` is a JAX array, dense or sparse."""
    return isinstance(x, jax.Array) or is_sparse(x)


def to_tensor(x: Any, dtype: DType = None) -> Tensor:
    """`x` as a JAX array. Python scalars stay weakly typed and sparse arrays stay sparse."""
    x = unwrap(x)
    if not is_tensor(x):
        if isinstance(x, np.ndarray) and hasattr(x, "__jax_array__"):
            return to_tensor(x.__jax_array__(), dtype)  # a GradientTape is watching it
        if hasattr(x, "__array__"):
            x = np.asarray(x) if isinstance(x, (np.ndarray, np.generic)) else columns.to_numpy(x)
        elif dtype is None and isinstance(x, (list, tuple)):
            x = jnp.asarray(x)
            return x.astype(dtypes.jax_dtype(None)) if x.dtype == float_default() else x
        elif dtype is not None and dtypes.jax_dtype(dtype).itemsize == 8:
            with jax.enable_x64(True):  # or Python numbers would pass through 32 bits
                return jnp.asarray(x, dtypes.jax_dtype(dtype))
        return jnp.asarray(x, None if dtype is None else dtypes.jax_dtype(dtype))
    if dtype is None:
        return x
    dtype = dtypes.jax_dtype(dtype)
    if x.dtype == dtype and not getattr(x, "weak_type", False):
        return x
    return logits.pass_on(x, x.astype(dtype))


def as_floats(*tensors: Tensor) -> list[Tensor]:
    """`tensors` in one floating dtype. As in Keras, a Python float here counts as 32 bits wide."""
    dtype = dtypes.result_type(*(x.dtype for x in tensors), float)
    return [to_tensor(x, dtype) for x in tensors]


def float_default() -> np.dtype:
    """The dtype that JAX gives to Python floats."""
    return jax.dtypes.canonicalize_dtype(float)


def to_dense(x: Tensor) -> Tensor:
    """`x` with its zeros filled in, if it is sparse."""
    return x.todense() if is_sparse(x) else x


def to_sparse(x: Tensor, entries: int | None = None, dense_axes: int = 0) -> Tensor:
    """A dense `x` as a sparse array, with room for `entries`, which compiled code has to give."""
    from jax.experimental.sparse import BCOO

    return BCOO.fromdense(x, nse=entries, n_dense=dense_axes)


def to_numpy(x: Any) -> np.ndarray:
    """A copy of `x` as a NumPy array."""
    x = to_dense(unwrap(x))
    distribution = settings.values.distribution
    return np.array(x if distribution is None else distribution._gather(x))
