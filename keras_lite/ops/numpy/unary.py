"""Functions of one tensor, applied to each element. Those that keep zeros keep sparsity."""

from __future__ import annotations

import jax.numpy as jnp

from keras_lite.core import logits
from keras_lite.core.operation import op
from keras_lite.core.types import Tensor
from keras_lite.ops import sparse
from keras_lite.ops.nn.arguments import floating

__all__ = [
    "abs", "absolute", "angle", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctanh",
    "bitwise_invert", "bitwise_not", "cbrt", "ceil", "clip", "conj", "conjugate", "copy", "cos",
    "cosh", "deg2rad", "exp", "exp2", "expm1", "fabs", "floor", "i0", "imag", "isfinite", "isinf",
    "isnan", "isneginf", "isposinf", "isreal", "log", "log10", "log1p", "log2", "logical_not",
    "nan_to_num", "negative", "rad2deg", "real", "reciprocal", "round", "sign", "signbit", "sin",
    "sinc", "sinh", "sqrt", "square", "tan", "tanh", "trunc",
]  # fmt: skip


@op(sparse=True)
def absolute(x: Tensor) -> Tensor:
    """The magnitude."""
    return sparse.map_values(jnp.absolute, x)


@op
def angle(x: Tensor) -> Tensor:
    """The phase of complex numbers, in radians."""
    return jnp.angle(floating(x))


@op
def arccos(x: Tensor) -> Tensor:
    """The inverse cosine."""
    return jnp.arccos(floating(x))


@op
def arccosh(x: Tensor) -> Tensor:
    """The inverse hyperbolic cosine."""
    return jnp.arccosh(floating(x))


@op(sparse=True)
def arcsin(x: Tensor) -> Tensor:
    """The inverse sine."""
    return sparse.map_values(jnp.arcsin, floating(x))


@op(sparse=True)
def arcsinh(x: Tensor) -> Tensor:
    """The inverse hyperbolic sine."""
    return sparse.map_values(jnp.arcsinh, floating(x))


@op(sparse=True)
def arctan(x: Tensor) -> Tensor:
    """The inverse tangent."""
    return sparse.map_values(jnp.arctan, floating(x))


@op(sparse=True)
def arctanh(x: Tensor) -> Tensor:
    """The inverse hyperbolic tangent."""
    return sparse.map_values(jnp.arctanh, floating(x))


@op(integers=("x",))
def bitwise_invert(x: Tensor) -> Tensor:
    """Every bit flipped."""
    return jnp.bitwise_invert(x)


@op(integers=("x",))
def bitwise_not(x: Tensor) -> Tensor:
    """Every bit flipped, like `bitwise_invert`."""
    return jnp.bitwise_not(x)


@op
def cbrt(x: Tensor) -> Tensor:
    """The cube root."""
    return jnp.cbrt(floating(x))


@op(sparse=True)
def ceil(x: Tensor) -> Tensor:
    """The next whole number upwards, as a float."""
    return sparse.map_values(jnp.ceil, floating(x))


@op(sparse=True)
def conjugate(x: Tensor) -> Tensor:
    """The complex conjugate."""
    return sparse.map_values(jnp.conjugate, x)


@op(sparse=True)
def copy(x: Tensor) -> Tensor:
    """The same values in a new tensor."""
    return logits.pass_on(x, sparse.map_values(jnp.copy, x))


@op
def cos(x: Tensor) -> Tensor:
    """The cosine."""
    return jnp.cos(floating(x))


@op
def cosh(x: Tensor) -> Tensor:
    """The hyperbolic cosine."""
    return jnp.cosh(floating(x))


@op
def deg2rad(x: Tensor) -> Tensor:
    """Degrees as radians."""
    return jnp.deg2rad(floating(x))


@op
def exp(x: Tensor) -> Tensor:
    """`e ** x`."""
    return jnp.exp(floating(x))


@op
def exp2(x: Tensor) -> Tensor:
    """`2 ** x`."""
    return jnp.exp2(floating(x))


@op(sparse=True)
def expm1(x: Tensor) -> Tensor:
    """`exp(x) - 1`, accurate near zero."""
    return sparse.map_values(jnp.expm1, floating(x))


@op
def fabs(x: Tensor) -> Tensor:
    """The magnitude of real numbers, as a float."""
    return jnp.fabs(floating(x))


@op(sparse=True)
def floor(x: Tensor) -> Tensor:
    """The next whole number downwards, as a float."""
    return sparse.map_values(jnp.floor, floating(x))


@op
def i0(x: Tensor) -> Tensor:
    """The modified Bessel function of the first kind and order zero."""
    return jnp.i0(floating(x))


@op(sparse=True)
def imag(x: Tensor) -> Tensor:
    """The imaginary part."""
    return sparse.map_values(jnp.imag, x)


@op
def isfinite(x: Tensor) -> Tensor:
    """True unless infinite or NaN."""
    return jnp.isfinite(x)


@op
def isinf(x: Tensor) -> Tensor:
    """True for either infinity."""
    return jnp.isinf(x)


@op
def isnan(x: Tensor) -> Tensor:
    """True for NaN."""
    return jnp.isnan(x)


@op
def isneginf(x: Tensor) -> Tensor:
    """True for minus infinity."""
    return jnp.isneginf(x)


@op
def isposinf(x: Tensor) -> Tensor:
    """True for plus infinity."""
    return jnp.isposinf(x)


@op
def isreal(x: Tensor) -> Tensor:
    """True where there is no imaginary part."""
    return jnp.isreal(x)


@op
def log(x: Tensor) -> Tensor:
    """The logarithm to base e."""
    return jnp.log(floating(x))


@op
def log10(x: Tensor) -> Tensor:
    """The logarithm to base 10."""
    return jnp.log10(floating(x))


@op(sparse=True)
def log1p(x: Tensor) -> Tensor:
    """`log(1 + x)`, accurate near zero."""
    return sparse.map_values(jnp.log1p, floating(x))


@op
def log2(x: Tensor) -> Tensor:
    """The logarithm to base 2."""
    return jnp.log2(floating(x))


@op
def logical_not(x: Tensor) -> Tensor:
    """True for zeros."""
    return jnp.logical_not(x)


@op(sparse=True)
def negative(x: Tensor) -> Tensor:
    """`-x`."""
    return sparse.map_values(jnp.negative, x)


@op
def rad2deg(x: Tensor) -> Tensor:
    """Radians as degrees."""
    return jnp.rad2deg(floating(x))


@op(sparse=True)
def real(x: Tensor) -> Tensor:
    """The real part."""
    return sparse.map_values(jnp.real, x)


@op
def reciprocal(x: Tensor) -> Tensor:
    """`1 / x`."""
    return jnp.reciprocal(floating(x))


@op(sparse=True)
def sign(x: Tensor) -> Tensor:
    """-1, 0 or 1, as `x` is below, at or above zero."""
    return sparse.map_values(jnp.sign, x)


@op
def signbit(x: Tensor) -> Tensor:
    """True for negative numbers, minus zero too."""
    return jnp.signbit(x)


@op(sparse=True)
def sin(x: Tensor) -> Tensor:
    """The sine."""
    return sparse.map_values(jnp.sin, floating(x))


@op
def sinc(x: Tensor) -> Tensor:
    """`sin(pi * x) / (pi * x)`, and 1 at zero."""
    return jnp.sinc(floating(x))


@op(sparse=True)
def sinh(x: Tensor) -> Tensor:
    """The hyperbolic sine."""
    return sparse.map_values(jnp.sinh, floating(x))


@op(sparse=True)
def sqrt(x: Tensor) -> Tensor:
    """The square root."""
    return sparse.map_values(jnp.sqrt, floating(x))


@op(sparse=True)
def square(x: Tensor) -> Tensor:
    """`x * x`."""
    return sparse.map_values(jnp.square, x)


@op(sparse=True)
def tan(x: Tensor) -> Tensor:
    """The tangent."""
    return sparse.map_values(jnp.tan, floating(x))


@op(sparse=True)
def tanh(x: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return sparse.map_values(jnp.tanh, floating(x))


@op
def trunc(x: Tensor) -> Tensor:
    """The next whole number towards zero."""
    return jnp.trunc(x)


@op(operands=("x",))
def clip(x: Tensor, x_min: Tensor, x_max: Tensor) -> Tensor:
    """`x` held between `x_min` and `x_max`."""
    return jnp.clip(x.astype("int32") if x.dtype == bool else x, x_min, x_max)


@op(sparse=True)
def round(x: Tensor, decimals: int = 0) -> Tensor:
    """`x` to `decimals` places; halves go to the even neighbour."""
    return sparse.map_values(lambda values: _rounded(values, decimals), x)


def _rounded(x: Tensor, decimals: int) -> Tensor:
    if decimals >= 0 or not jnp.issubdtype(x.dtype, jnp.integer):
        return jnp.round(x, decimals)
    unit = 10**-decimals  # in integers, since a float32 cannot hold every int32
    units, rest = jnp.divmod(x, unit)
    return (units + (rest + units % 2 > unit // 2)) * unit


@op
def nan_to_num(
    x: Tensor, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """`x` with `nan` in place of NaN, and `posinf` and `neginf` in place of the infinities.

    The last two default to the dtype's greatest and least finite values.
    """
    return jnp.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)


abs, conj = absolute, conjugate
