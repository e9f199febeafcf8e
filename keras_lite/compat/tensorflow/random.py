"""`tf.random`. The distributions are TensorFlow's; the numbers drawn are not."""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite import random
from keras_lite.compat.tensorflow import _op, _sampling
from keras_lite.compat.tensorflow._op import Own, as_dtype, defined, ints, op, static
from keras_lite.core import checks, seeds
from keras_lite.core.context import context, eagerly
from keras_lite.core.types import Tensor
from keras_lite.data import rows

# An op with a `seed` of its own goes through the same sequence in every run.
_streams: dict[int, seeds.SeedGenerator] = {}
_global_seed = [0]


def _start_of(seed: int) -> np.ndarray:
    return seeds.key_of(
        int(np.random.SeedSequence([_global_seed[0], seed % 2**64]).generate_state(1)[0])
    )


def set_seed(seed: int | None) -> None:
    """Make draws, new weights and shuffles repeat. NumPy's and Python's generators go on."""
    seeds.set_own_seed(seed)
    _global_seed[0] = 0 if seed is None else int(seed) % 2**64
    for own, stream in _streams.items():
        stream.state.assign(_start_of(own))


def draw_key(seed: Any) -> Any:
    """The key for one draw. A pair of numbers is a key already."""
    if seed is not None and np.ndim(seed := seed if hasattr(seed, "shape") else _op.convert(seed)):
        return (
            jnp.asarray(seed).astype("uint32")
            if rows.namespace(seed) is jnp
            else seed.astype("uint32")
        )
    if (key := rows.key(seed := static(seed))) is not None:
        return key
    if seed is not None and seed not in _streams:
        with eagerly(), context.using(path=""):
            _streams[seed] = seeds.SeedGenerator(int(_start_of(seed)[0]))
    return seeds.draw_key(_streams.get(seed))


def _sample(kind: str, shape: Any, seed: Any) -> Any:
    key = draw_key(seed)
    if rows.namespace(key) is jnp:
        return getattr(jax.random, kind)(key, ints(shape))
    rng = np.random.default_rng(np.asarray(key))
    return (rng.random if kind == "uniform" else rng.standard_normal)(ints(shape), np.float32)


def _spread(samples: Any, start: Any, scale: Any, dtype: Any) -> Any:
    dtype = as_dtype(dtype).dtype
    return (samples.astype(dtype) * _op.convert(scale, dtype) + _op.convert(start, dtype)).astype(
        dtype
    )


@op
def uniform(
    shape: Any, minval: Own = 0, maxval: Own = None, dtype: Any = "float32", seed: Any = None
) -> Tensor:
    """Numbers that are uniform from `minval` up to, but not including, `maxval`."""
    if not (dtype := as_dtype(dtype)).is_integer:
        return _spread(
            _sample("uniform", shape, seed),
            minval,
            (1 if maxval is None else maxval) - minval,
            dtype,
        )
    if maxval is None:
        raise ValueError("Integers have no default upper bound; pass `maxval`.")
    checks.require(maxval > minval, maxval, "`maxval` is {value}; make it larger than `minval`.")
    key = draw_key(seed)
    if rows.namespace(key, minval, maxval) is np:
        return np.random.default_rng(np.asarray(key)).integers(
            minval, maxval, ints(shape), dtype.dtype
        )
    with jax.enable_x64(dtype.size == 8):
        return jax.random.randint(key, ints(shape), minval, maxval, dtype.dtype)


@op
def normal(
    shape: Any, mean: Own = 0.0, stddev: Own = 1.0, dtype: Any = "float32", seed: Any = None
) -> Tensor:
    """Samples of a normal distribution."""
    return _spread(_sample("normal", shape, seed), mean, stddev, dtype)


@op
def truncated_normal(
    shape: Any, mean: Own = 0.0, stddev: Own = 1.0, dtype: Any = "float32", seed: Any = None
) -> Tensor:
    """Samples of a normal distribution that lie within two `stddev` of `mean`."""
    return _spread(
        jax.random.truncated_normal(draw_key(seed), -2, 2, ints(shape)), mean, stddev, dtype
    )


@op(host=False)
def gamma(
    shape: Any, alpha: Own, beta: Own = None, dtype: Any = "float32", seed: Any = None
) -> Tensor:
    """`shape` samples of each gamma distribution, whose rate is `beta`."""
    rate = 1.0 if beta is None else beta
    sizes = ints(shape) + jnp.broadcast_shapes(alpha.shape, jnp.shape(rate))
    return (jax.random.gamma(draw_key(seed), alpha.astype("float32"), sizes) / rate).astype(
        as_dtype(dtype).dtype
    )


@op(host=False)
def poisson(shape: Any, lam: Own, dtype: Any = "float32", seed: Any = None) -> Tensor:
    """`shape` samples of each Poisson distribution."""
    return jax.random.poisson(draw_key(seed), lam, ints(shape) + lam.shape).astype(
        as_dtype(dtype).dtype
    )


@op(host=False)
def categorical(logits: Tensor, num_samples: Any, dtype: Any = None, seed: Any = None) -> Tensor:
    """`num_samples` class indices for each row of `logits`, drawn with replacement."""
    samples = random.categorical(logits.astype("float32"), static(num_samples), seed=draw_key(seed))
    return samples.astype(as_dtype(dtype or "int64").dtype)


@op
def shuffle(value: Tensor, seed: Any = None) -> Tensor:
    """The slices along the first axis, in random order."""
    order = _sample("uniform", value.shape[:1], seed).argsort()
    return (
        value if isinstance(order, np.ndarray) or value.dtype == object else jnp.asarray(value)
    )[order]


@op(host=False)
def log_uniform_candidate_sampler(
    true_classes: Own,
    num_true: Any,
    num_sampled: Any,
    unique: bool,
    range_max: Any,
    seed: Any = None,
) -> Any:
    """`num_sampled` classes below `range_max`, the low ones more often, and expected counts."""
    if true_classes.shape[1:] != (static(num_true),):
        raise ValueError(
            f"The true classes have shape {true_classes.shape}; make it (rows, {num_true})."
        )
    found = _sampling.log_uniform(
        draw_key(seed), true_classes, static(num_sampled), unique, static(range_max)
    )
    return found._replace(sampled_candidates=found.sampled_candidates.astype("int64"))


def stateless_uniform(
    shape: Any,
    seed: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = "float32",
    name: Any = None,
) -> Any:
    """`uniform`, with the same numbers for the same pair of integers in `seed`."""
    return uniform(shape, minval, maxval, dtype, seed)


def stateless_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = "float32",
    name: Any = None,
) -> Any:
    """`normal`, with the same numbers for the same pair of integers in `seed`."""
    return normal(shape, mean, stddev, dtype, seed)


def split(seed: Any, num: int = 2) -> Any:
    """`num` new pairs for stateless ops, from one pair."""
    return uniform((num, 2), 0, 2**31 - 1, _op.convert(seed).dtype, seed)


class Generator(seeds.SeedGenerator):
    """A source of random numbers with a state of its own. `from_seed` makes one."""

    def __init__(self, *, seed: int) -> None:
        super().__init__(seed)

    @classmethod
    def from_seed(cls, seed: int, alg: str | None = None) -> Generator:
        """A generator that repeats. Every `alg` is JAX's here."""
        return cls(seed=static(seed))

    @classmethod
    def from_non_deterministic_state(cls) -> Generator:
        """A generator seeded by the operating system."""
        return cls(seed=int(np.random.SeedSequence().generate_state(1)[0]))

    def reset_from_seed(self, seed: int) -> None:
        """Start again."""
        self.state.assign(seeds.key_of(static(seed)))

    def uniform(
        self, shape: Any, minval: Any = 0, maxval: Any = None, dtype: Any = "float32"
    ) -> Any:
        """As `tf.random.uniform`."""
        return uniform(shape, minval, maxval, dtype, self.next())

    def normal(self, shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = "float32") -> Any:
        """As `tf.random.normal`."""
        return normal(shape, mean, stddev, dtype, self.next())

    def make_seeds(self, count: int = 1) -> Any:
        """A pair for stateless ops in each of `count` columns."""
        return self.uniform((2, count), 0, 2**31 - 1, "int64")

    def split(self, count: int = 1) -> list[Generator]:
        """New, independent generators."""
        return [Generator(seed=seed) for seed in static(self.make_seeds(count)[0])]


@functools.cache
def get_global_generator() -> Generator:
    """A generator that the whole program shares."""
    with eagerly():
        return Generator.from_non_deterministic_state()


experimental = _op.Namespace("random.experimental", stateless_split=split, Generator=Generator)
__all__ = [name for name in defined(globals(), "experimental") if name != "draw_key"]
