"""Random initializers.

Called directly, one instance gives the same numbers each time, as in Keras. Unless it has a `seed`,
each Variable that it fills gets numbers of its own.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import Any, Self

import jax.numpy as jnp
import numpy as np

from keras_lite import random
from keras_lite.core import dtypes
from keras_lite.core.arguments import one_of
from keras_lite.core.context import is_eager
from keras_lite.core.seeds import default_seed, draw_key
from keras_lite.core.types import Config, DType, Shape, Tensor
from keras_lite.initializers.fixed import Initializer, on_device
from keras_lite.kernels import host_random

Axes = Sequence[int] | None
# What cutting a standard normal distribution off at -2 and 2 leaves of its standard deviation.
_TRUNCATED_STDDEV = math.sqrt(1 - 4 * math.exp(-2) / math.sqrt(2 * math.pi) / math.erf(2**0.5))


class _Sampled(Initializer):
    """An initializer that draws random numbers.

    Args:
        seed: An integer that fixes the numbers, which are then the same for all weights of one
            shape. Without it each weight gets its own, though direct calls still repeat theirs.
    """

    _variables_filled = 0

    def __init__(self, seed: Any = None) -> None:
        self._given_seed = seed
        self.seed = default_seed() if seed is None else seed

    def _base_config(self) -> Config:
        return {"seed": self._given_seed}

    def _own_copy(self) -> Any:
        """A copy to adjust for one Variable, which counts as a use of this initializer."""
        twin = copy.copy(self._for_next_variable())
        twin._variables_filled = 0
        return twin

    def _for_next_variable(self) -> Self:
        turn, self._variables_filled = self._variables_filled, self._variables_filled + 1
        if self._given_seed is not None or not turn or not isinstance(self.seed, int):
            return self
        twin = copy.copy(self)
        twin.seed = int(np.random.default_rng([self.seed, turn]).integers(10**9))
        return twin

    def _draw(self, name: str, shape: Shape, a: Any, b: Any, dtype: DType) -> Tensor:
        """`random.<name>(shape, a, b)`, as a NumPy array where that saves compiling."""
        key, shape = draw_key(self.seed), tuple(shape)
        is_plain = is_eager() and np.isscalar(a) and np.isscalar(b)
        if not (is_plain and host_random.can_draw(key, shape, dtypes.jax_dtype(dtype))):
            return getattr(random, name)(shape, a, b, dtype, key)
        if name == "uniform":
            return host_random.uniform(key, shape, a, b)
        return getattr(host_random, name)(key, shape) * np.float32(b) + np.float32(a)

    def _sample(self, shape: Shape, dtype: DType) -> Tensor:
        raise NotImplementedError

    def __call__(self, shape: Shape, dtype: DType = None) -> Tensor:
        return on_device(self._sample(shape, dtype), dtype)


class RandomUniform(_Sampled):
    """Draws each value from a uniform distribution.

    Args:
        minval: The lower bound.
        maxval: The upper bound.
    """

    def __init__(self, minval: float = -0.05, maxval: float = 0.05, seed: Any = None) -> None:
        super().__init__(seed)
        self.minval, self.maxval = minval, maxval

    def _sample(self, shape: Shape, dtype: DType) -> Tensor:
        return self._draw("uniform", shape, self.minval, self.maxval, dtype)


class RandomNormal(_Sampled):
    """Draws each value from a normal distribution.

    Args:
        mean: The centre of the distribution.
        stddev: Its standard deviation.

    >>> initializer = keras.initializers.RandomNormal(stddev=0.02, seed=1)
    >>> layer = layers.Dense(100, kernel_initializer=initializer)
    >>> layer.build((None, 100))
    >>> round(float(np.std(layer.kernel.numpy())), 2)
    0.02
    """

    _distribution = "normal"

    def __init__(self, mean: float = 0.0, stddev: float = 0.05, seed: Any = None) -> None:
        super().__init__(seed)
        self.mean, self.stddev = mean, stddev

    def _sample(self, shape: Shape, dtype: DType) -> Tensor:
        return self._draw(self._distribution, shape, self.mean, self.stddev, dtype)


class TruncatedNormal(RandomNormal):
    """Draws each value from a normal distribution that is cut off at two `stddev` from `mean`.

    Args:
        stddev: The standard deviation before the cut, which leaves about 0.88 of it.
    """

    _distribution = "truncated_normal"


class Orthogonal(_Sampled):
    """A random orthogonal matrix, which keeps the length of vectors, as recurrent layers need.

    All axes but the last count as its rows. If it is not square, its rows or its columns are
    orthogonal, whichever are fewer.

    Args:
        gain: Multiplies the matrix.
    """

    def __init__(self, gain: float = 1.0, seed: Any = None) -> None:
        super().__init__(seed)
        self.gain = gain

    def _sample(self, shape: Shape, dtype: DType) -> Tensor:
        if len(shape) < 2:
            raise ValueError(f"Orthogonal got the shape {tuple(shape)}; give it two axes or more.")
        rows, columns = math.prod(shape[:-1]), shape[-1]
        tall = self._draw("normal", (max(rows, columns), min(rows, columns)), 0, 1, dtype)
        xp: Any = np if isinstance(tall, np.ndarray) else jnp
        q, r = xp.linalg.qr(tall.astype(jnp.promote_types(tall.dtype, "float32")))
        q = self.gain * q * xp.sign(xp.diag(r))
        return (q.T if rows < columns else q).reshape(shape)


class VarianceScaling(_Sampled):
    """Draws values with a mean of 0 and a variance of `scale / fan`.

    The fan in is the number of inputs that feed one output, and the fan out the number of outputs
    that one input feeds. Dividing by them keeps signals of one size from layer to layer.

    Args:
        scale: The variance for a fan of 1.
        mode: Which fan to divide by: `"fan_in"`, `"fan_out"`, or their mean, `"fan_avg"`.
        distribution: `"truncated_normal"`, `"untruncated_normal"` or `"uniform"`.
        input_axes, output_axes: The axes whose sizes multiply to the fan in, and to the fan out.
            Pass both or neither. By default the weight is read as `(*window, inputs, outputs)`.
    """

    def __init__(
        self,
        scale: float = 1.0,
        mode: str = "fan_in",
        distribution: str = "truncated_normal",
        seed: Any = None,
        input_axes: Axes = None,
        output_axes: Axes = None,
    ) -> None:
        super().__init__(seed)
        if not scale > 0:
            raise ValueError(f"`scale` is {scale!r}; use a positive number.")
        if (input_axes is None) != (output_axes is None):
            raise ValueError("Only one of `input_axes` and `output_axes` is set; pass both.")
        self.scale, self.input_axes, self.output_axes = scale, input_axes, output_axes
        self.mode = one_of("mode", mode, ("fan_in", "fan_out", "fan_avg"))
        self.distribution = one_of(
            "distribution",
            "truncated_normal" if distribution.lower() == "normal" else distribution.lower(),
            ("truncated_normal", "untruncated_normal", "uniform"),
        )

    def _fans(self, shape: Shape) -> list[int]:
        if self.input_axes is not None and self.output_axes is not None:
            return [math.prod(shape[i] for i in a) for a in (self.input_axes, self.output_axes)]
        if len(shape) < 2:
            return [math.prod(shape)] * 2
        return [size * math.prod(shape[:-2]) for size in shape[-2:]]

    def _sample(self, shape: Shape, dtype: DType) -> Tensor:
        fan_in, fan_out = self._fans(shape)
        fan = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}[self.mode]
        stddev = math.sqrt(self.scale / max(fan, 1))
        if self.distribution == "uniform":
            limit = math.sqrt(3) * stddev
            return self._draw("uniform", shape, -limit, limit, dtype)
        if self.distribution == "untruncated_normal":
            return self._draw("normal", shape, 0, stddev, dtype)
        return self._draw("truncated_normal", shape, 0, stddev / _TRUNCATED_STDDEV, dtype)


class _Recipe(VarianceScaling):
    #: The scale, the mode and the distribution.
    _recipe: tuple[float, str, str]

    def __init__(self, seed: Any = None, input_axes: Axes = None, output_axes: Axes = None) -> None:
        super().__init__(*self._recipe, seed, input_axes, output_axes)


class GlorotUniform(_Recipe):
    """Uniform, with a variance of `2 / (fan_in + fan_out)`; see `VarianceScaling`.

    Most layers start their kernels with it.
    """

    _recipe = (1.0, "fan_avg", "uniform")


class GlorotNormal(_Recipe):
    """Truncated normal, with a variance of `2 / (fan_in + fan_out)`; see `VarianceScaling`."""

    _recipe = (1.0, "fan_avg", "truncated_normal")


class HeUniform(_Recipe):
    """Uniform, with a variance of `2 / fan_in`, as suits `relu`; see `VarianceScaling`."""

    _recipe = (2.0, "fan_in", "uniform")


class HeNormal(_Recipe):
    """Truncated normal, with a variance of `2 / fan_in`, as suits `relu`; see `VarianceScaling`."""

    _recipe = (2.0, "fan_in", "truncated_normal")


class LecunUniform(_Recipe):
    """Uniform, with a variance of `1 / fan_in`; see `VarianceScaling`."""

    _recipe = (1.0, "fan_in", "uniform")


class LecunNormal(_Recipe):
    """Truncated normal, with a variance of `1 / fan_in`, as suits `selu`; see `VarianceScaling`."""

    _recipe = (1.0, "fan_in", "truncated_normal")
