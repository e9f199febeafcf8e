"""The base class, and the initializers that need no seed. They work in NumPy to compile nothing."""

from __future__ import annotations

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.core import dtypes, settings
from keras_lite.core.arguments import one_of
from keras_lite.core.configurable import Configurable
from keras_lite.core.context import is_eager
from keras_lite.core.serialization import copy_through_config
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import DType, Shape, Tensor
from keras_lite.core.variable import unwrap

_WINDOWS: dict[str, Any] = {
    "hann": np.hanning,
    "hamming": np.hamming,
    "blackman": np.blackman,
    "bartlett": np.bartlett,
    "boxcar": np.ones,
}


@declares(Trait.ALL, family=True)
class Initializer(Configurable):
    """The base of initializers, which give a weight its first values.

    Pass one, or its name, to a layer, as in `Dense(8, kernel_initializer="he_normal")`. A subclass
    writes `__call__(shape, dtype=None)`, which returns the values.
    """

    def __call__(self, shape: Shape, dtype: DType = None) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no `__call__` method; write one.")

    def clone(self) -> Self:
        """An initializer with the same config. If no seed was given, it draws other numbers."""
        return copy_through_config(self)


def on_device(value: Tensor, dtype: DType) -> Tensor:
    """`value` as a JAX array of `dtype`."""
    return jax.device_put(value.astype(dtypes.jax_dtype(dtype)))


def _filled(value: Any, shape: Shape, dtype: DType) -> Tensor:
    if not is_eager():  # a large constant would be baked into the program
        return jnp.full(shape, unwrap(value), dtypes.jax_dtype(dtype))
    return on_device(np.broadcast_to(np.asarray(value), shape), dtype)


class Constant(Initializer):
    """Fills a weight with given values.

    Args:
        value: A number, or an array that broadcasts to the weight's shape.

    >>> print(keras.initializers.Constant(0.5)(shape=(3,)))
    [0.5 0.5 0.5]
    """

    def __init__(self, value: Any = 0.0) -> None:
        self.value = value

    def __call__(self, shape: Shape, dtype: DType = None) -> Tensor:
        return _filled(self.value, shape, dtype)


class Zeros(Initializer):
    """All zeros."""

    def __call__(self, shape: Shape, dtype: DType = None) -> Tensor:
        return _filled(0, shape, dtype)


class Ones(Initializer):
    """All ones."""

    def __call__(self, shape: Shape, dtype: DType = None) -> Tensor:
        return _filled(1, shape, dtype)


class Identity(Initializer):
    """A matrix that is zero but for its diagonal. It need not be square.

    Args:
        gain: The value on the diagonal.
    """

    def __init__(self, gain: float = 1.0) -> None:
        self.gain = gain

    def __call__(self, shape: Shape, dtype: DType = None) -> Tensor:
        if len(shape) != 2:
            raise ValueError(f"Identity cannot fill the shape {tuple(shape)}; use it on a matrix.")
        return on_device(self.gain * np.eye(*shape), dtype)


class STFT(Initializer):
    """`Conv1D` kernels, `(frame length, 1, bins)`, that compute a windowed Fourier transform.

    Args:
        side: Which part of the transform they compute, `"real"` or `"imag"`.
        window: Tapers each frame: a name that SciPy knows, an array, or `None`.
        scaling: Divides the window by its L2 norm (`"density"`), its L1 norm (`"spectrum"`), or not
            at all (`None`).
        periodic: Whether a named window is one period of a repeating shape, instead of symmetric.
    """

    def __init__(
        self,
        side: str = "real",
        window: Any = "hann",
        scaling: str | None = "density",
        periodic: bool = False,
    ) -> None:
        self.side = one_of("side", side, ("real", "imag"))
        self.scaling = one_of("scaling", scaling, ("density", "spectrum", None))
        self.window, self.periodic = window, periodic
        if isinstance(window, str):
            self._window(2)

    def _window(self, length: int) -> np.ndarray:
        if not isinstance(self.window, str):
            return np.asarray(self.window, float)
        if self.window in _WINDOWS and length > 1:
            return _WINDOWS[self.window](length + bool(self.periodic))[:length]
        from scipy import signal  # JAX depends on SciPy, but this module is slow to import

        return signal.get_window(self.window, length, self.periodic)

    def __call__(self, shape: Shape, dtype: DType = None) -> Tensor:
        length, _, bins = shape
        angles = np.outer(np.arange(length), np.arange(bins)) * (np.pi / max(bins - 1, 1))
        kernel = np.cos(angles) if self.side == "real" else -np.sin(angles)
        if self.window is not None:
            window = self._window(length)
            if window.shape != (length,):
                raise ValueError(f"`window` has shape {window.shape}; give it {length} values.")
            if self.scaling is not None:
                order = 2 if self.scaling == "density" else 1
                window = window / ((np.abs(window) ** order).sum() + settings.epsilon()) ** (
                    1 / order
                )
            kernel = kernel * window[:, None]
        return on_device(kernel[:, None], dtype)
