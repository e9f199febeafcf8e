"""Random tensors.

`seed` is an integer (the same numbers every time), a SeedGenerator (new numbers on every draw) or
None, for the global generator that `utils.set_random_seed` seeds.
"""

from __future__ import annotations

from collections.abc import Callable
from numbers import Real
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.core import dtypes, registry
from keras_lite.core.arguments import in_range
from keras_lite.core.seeds import SeedGenerator as SeedGenerator
from keras_lite.core.seeds import draw_key
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import DType, Shape, Tensor
from keras_lite.core.variable import unwrap
from keras_lite.kernels.dropout import keep_mask

__all__ = [
    "SeedGenerator", "beta", "binomial", "categorical", "dropout", "gamma", "normal", "randint",
    "shuffle", "truncated_normal", "uniform",
]  # fmt: skip


def _dtype(dtype: DType, fits: Callable[[DType], bool] = dtypes.is_float_dtype) -> np.dtype:
    if not fits(dtype):
        example = "float32" if fits is dtypes.is_float_dtype else "int32"
        raise ValueError(f"`dtype` is {dtype!r}, which this cannot draw; use one like '{example}'.")
    return dtypes.jax_dtype(dtype)


def _floats(sampler: Callable[..., Tensor], seed: Any, *args: Any, dtype: DType) -> Tensor:
    key, dtype = draw_key(seed), _dtype(dtype)
    # The samplers' own constants have 32 bits while 64 are had only on request.
    with jax.enable_x64(jax.enable_x64.value or dtype == "float64"):
        return sampler(key, *args, dtype)


def uniform(
    shape: Shape, minval: Tensor = 0.0, maxval: Tensor = 1.0, dtype: DType = None, seed: Any = None
) -> Tensor:
    """Floats that are uniform from `minval` up to, but not including, `maxval`.

    Args:
        minval, maxval: The bounds: numbers, or tensors that broadcast to `shape`.
        shape, dtype, seed: As in `normal`.

    >>> x = keras.random.uniform((100,), -1, 1)
    >>> bool(ops.all((-1 <= x) & (x < 1)))
    True
    """
    return jax.random.uniform(draw_key(seed), shape, _dtype(dtype), unwrap(minval), unwrap(maxval))


def normal(
    shape: Shape, mean: Tensor = 0.0, stddev: Tensor = 1.0, dtype: DType = None, seed: Any = None
) -> Tensor:
    """Samples of a normal distribution.

    Args:
        shape: The shape of the result.
        mean, stddev: The centre of the distribution and its standard deviation.
        dtype: A floating dtype, or `None` for the default one.
        seed: An integer gives the same numbers every time. A `SeedGenerator` gives new ones on each
            call, as does `None`, which uses the global generator.

    >>> seeds = keras.random.SeedGenerator(7)
    >>> first, second = (keras.random.normal((2, 3), seed=seeds) for _ in range(2))
    >>> first.shape, bool(ops.all(first == second))
    ((2, 3), False)
    """
    return _spread(_floats(jax.random.normal, seed, shape, dtype=dtype), mean, stddev)


def truncated_normal(
    shape: Shape, mean: Tensor = 0.0, stddev: Tensor = 1.0, dtype: DType = None, seed: Any = None
) -> Tensor:
    """Samples of a normal distribution that lie within two `stddev` of `mean`.

    Args:
        mean, stddev: The centre and the standard deviation before the tails are cut off.
        shape, dtype, seed: As in `normal`.
    """
    samples = _floats(jax.random.truncated_normal, seed, -2, 2, shape, dtype=dtype)
    return _spread(samples, mean, stddev)


def _spread(samples: Tensor, mean: Tensor, stddev: Tensor) -> Tensor:
    return samples * to_tensor(stddev, samples.dtype) + to_tensor(mean, samples.dtype)


def randint(
    shape: Shape, minval: Tensor, maxval: Tensor, dtype: DType = "int32", seed: Any = None
) -> Tensor:
    """Integers that are uniform from `minval` up to, but not including, `maxval`.

    Args:
        minval, maxval: The bounds: numbers, or tensors that broadcast to `shape`.
        dtype: An integer dtype.
        shape, seed: As in `normal`.
    """
    dtype = _dtype(dtype, dtypes.is_int_dtype)
    return jax.random.randint(draw_key(seed), shape, unwrap(minval), unwrap(maxval), dtype)


def gamma(shape: Shape, alpha: Tensor, dtype: DType = None, seed: Any = None) -> Tensor:
    """Samples of a gamma distribution with the concentration `alpha` and a scale of 1.

    `shape`, `dtype` and `seed` are as in `normal`.
    """
    return _floats(jax.random.gamma, seed, to_tensor(alpha), shape, dtype=dtype)


def beta(
    shape: Shape, alpha: Tensor, beta: Tensor, dtype: DType = None, seed: Any = None
) -> Tensor:
    """Samples of a beta distribution.

    Args:
        alpha, beta: Positive numbers that pull the samples towards 1 and towards 0. The mean is
            `alpha / (alpha + beta)`.
        shape, dtype, seed: As in `normal`.
    """
    return _floats(jax.random.beta, seed, to_tensor(alpha), to_tensor(beta), shape, dtype=dtype)


def binomial(
    shape: Shape, counts: Tensor, probabilities: Tensor, dtype: DType = None, seed: Any = None
) -> Tensor:
    """The number of successes in `counts` trials that each succeed with `probabilities`.

    Args:
        counts, probabilities: Numbers, or tensors that broadcast to `shape`.
        dtype: Any numeric dtype, or `None` for the default floating one.
        shape, seed: As in `normal`.
    """
    key = draw_key(seed)
    samples = jax.random.binomial(key, to_tensor(counts), to_tensor(probabilities), shape)
    return samples.astype(dtypes.jax_dtype(dtype))


def categorical(
    logits: Tensor, num_samples: int, dtype: DType = "int32", seed: Any = None
) -> Tensor:
    """`num_samples` class indices for each row of `logits`, drawn with replacement.

    `logits` has the shape `(batch, classes)`, and its softmax gives the chances. The result is
    `(batch, num_samples)` in `dtype`. `seed` is as in `normal`.
    """
    logits = to_tensor(logits)
    if logits.ndim != 2:
        raise ValueError(f"`logits` has shape {logits.shape}; give it the shape (batch, classes).")
    shape = (logits.shape[0], num_samples)
    samples = jax.random.categorical(draw_key(seed), logits[..., None], 1, shape)
    return samples.astype(dtypes.jax_dtype(dtype))


def shuffle(x: Tensor, axis: int = 0, seed: Any = None) -> Tensor:
    """Shuffle along `axis`. As in Keras, each line along it gets an order of its own.

    `seed` is as in `normal`.
    """
    return jax.random.permutation(draw_key(seed), to_tensor(x), axis, independent=True)


def dropout(inputs: Tensor, rate: Tensor, noise_shape: Shape = None, seed: Any = None) -> Tensor:
    """Zero each element of `inputs` with probability `rate`, and scale the rest to keep the mean.

    Axes where `noise_shape` is 1 share their fate; `None` in it is the input's size. `seed` is as
    in `normal`.
    """
    x = to_tensor(inputs)
    divisor: Tensor
    if isinstance(rate, Real):
        keep = 1 - float(in_range("rate", rate, 0, 1))
        divisor = keep or 1.0
    else:
        keep = 1 - to_tensor(rate, "float32")
        divisor = jnp.where(keep > 0, keep, 1).astype(jnp.result_type(x, float))
    key = draw_key(seed)
    if jnp.issubdtype(key.dtype, jax.dtypes.prng_key):
        key = jax.random.key_data(key)
    return jnp.where(keep_mask(key, noise_shape_for(x, noise_shape), keep), x / divisor, 0)


def noise_shape_for(x: Tensor, noise_shape: Shape) -> Shape:
    """`noise_shape` with the sizes of `x` in place of `None`."""
    shape = x.shape if noise_shape is None else tuple(noise_shape)
    sizes = x.shape[x.ndim - len(shape) :]
    if len(shape) > x.ndim or any(n not in (None, 1, size) for n, size in zip(shape, sizes)):
        raise ValueError(
            f"`noise_shape` {shape} does not fit an input of shape {x.shape}; for each axis use "
            "its size, 1 or None."
        )
    return tuple(size if n is None else n for n, size in zip(shape, sizes))


registry.publish(__name__, names=["SeedGenerator"])
