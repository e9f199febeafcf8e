"""Normalizations over the last axis, and over everything but it."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from keras_lite.kernels.native import origins
from keras_lite.kernels.native.kernel import Kernel
from keras_lite.kernels.native.library import call
from keras_lite.kernels.native.product import affine, clamp


@dataclasses.dataclass(frozen=True)
class RowNorm(Kernel):
    """`(x, scale, offset)`: layer normalization if it is to `centre`, and otherwise RMS."""

    epsilon: float
    centre: bool

    def _run(self, name: str, arrays: list[Any], x: Any, *more: Any) -> Any:
        rows = x.reshape(-1, x.shape[-1])
        y, *rest = call(name, [rows, *arrays], [rows.shape, *more], **dataclasses.asdict(self))
        return y.reshape(x.shape), *rest

    def plain(self, x: Any, scale: Any, offset: Any) -> Any:
        x = x - x.mean(-1, keepdims=True) if self.centre else x
        return affine(x * lax.rsqrt((x * x).mean(-1, keepdims=True) + self.epsilon), scale, offset)

    def forward(self, x: Any, scale: Any, offset: Any) -> Any:
        return self._run("row_norm", [scale, offset], x)[0]

    def backward(self, args: Any, results: Any, cotangent: Any, wanted: tuple[bool, ...]) -> Any:
        x, scale, _ = args
        return self._run("row_norm_gradient", [scale, cotangent], x, x.shape[-1:], x.shape[-1:])


@dataclasses.dataclass(frozen=True)
class Moments(Kernel):
    """`(x,)`: the mean and the variance, (sets, channels), of `group` channels at a time.

    The cells of `x` fall into `sets` equal runs, each with moments of its own.
    """

    sets: int
    group: int

    def split(self, x: Any) -> Any:
        """`x` as (sets, rows, channels)."""
        return x.reshape(self.sets, -1, x.shape[-1])

    def plain(self, x: Any) -> Any:
        groups = x.reshape(self.sets, -1, x.shape[-1] // self.group, self.group)
        return [jnp.repeat(m, self.group, 1) for m in (groups.mean((1, 3)), groups.var((1, 3)))]

    def forward(self, x: Any) -> Any:
        shape = (self.sets, x.shape[-1])
        return call("column_moments", [self.split(x)], [shape, shape], group=self.group)


@dataclasses.dataclass(frozen=True)
class ColumnNorm(Kernel):
    """`(x, scale, offset, mean, variance)`, where the last two are the `moments` of `x`.

    They count as functions of `x`. Unless `cap` is 0, the output is clamped to between 0 and it.
    """

    moments: Moments
    epsilon: float
    cap: float = 0

    def _run(self, name: str, x: Any, arrays: Any, *more: Any) -> Any:
        settings: Any = {"group": self.moments.group, "epsilon": self.epsilon, "cap": self.cap}
        return call(name, [self.moments.split(x), *arrays], [x.shape, *more], **settings)

    def plain(self, x: Any, scale: Any, offset: Any, *_: Any) -> Any:
        mean, variance = (moment[:, None] for moment in self.moments.plain(x))
        z = (self.moments.split(x) - mean) * lax.rsqrt(variance + self.epsilon)
        return clamp(affine(z, scale, offset).reshape(x.shape), self.cap)

    def forward(self, x: Any, *rest: Any) -> Any:
        return self._run("column_norm", x, rest)[0]

    def backward(self, args: Any, results: Any, cotangent: Any, wanted: tuple[bool, ...]) -> Any:
        x, *rest = args
        found = self._run("column_norm_gradient", x, [*rest, cotangent], *[x.shape[-1:]] * 2)
        return *found, None, None


def by_columns(x: jax.Array, moments: Moments, scale: Any, offset: Any, epsilon: float) -> Any:
    """Return `x` normalized, and its mean and variance, which have no gradient."""
    mean, variance = moments(lax.stop_gradient(x))
    y = origins.noted(ColumnNorm(moments, float(epsilon)), x, scale, offset, mean, variance)
    return y, mean, variance
