"""Functions of two tensors that broadcast, applied to each pair of elements."""

from __future__ import annotations

import jax.numpy as jnp

from keras_lite.core.operation import op
from keras_lite.core.tensors import as_floats, to_dense, to_tensor
from keras_lite.core.types import Operand, Tensor
from keras_lite.ops import sparse
from keras_lite.ops.nn.arguments import floating

__all__ = [
    "add", "allclose", "arctan2", "bitwise_and", "bitwise_left_shift", "bitwise_or",
    "bitwise_right_shift", "bitwise_xor", "copysign", "divide", "divide_no_nan", "equal",
    "float_power", "floor_divide", "fmax", "fmin", "fmod", "gcd", "greater", "greater_equal",
    "heaviside", "hypot", "isclose", "lcm", "ldexp", "left_shift", "less", "less_equal",
    "logaddexp", "logaddexp2", "logical_and", "logical_or", "logical_xor", "maximum", "minimum",
    "mod", "multiply", "nextafter", "not_equal", "power", "right_shift", "subtract", "true_divide",
]  # fmt: skip


@op(sparse=True)
def add(x1: Tensor, x2: Tensor) -> Tensor:
    """`x1 + x2`."""
    return sparse.union(jnp.add, x1, x2)


@op(sparse=True)
def subtract(x1: Tensor, x2: Tensor) -> Tensor:
    """`x1 - x2`."""
    return sparse.union(jnp.subtract, x1, x2)


@op(sparse=True)
def maximum(x1: Tensor, x2: Tensor) -> Tensor:
    """The greater value; NaN wins."""
    return sparse.union(jnp.maximum, x1, x2)


@op(sparse=True)
def minimum(x1: Tensor, x2: Tensor) -> Tensor:
    """The lesser value; NaN wins."""
    return sparse.union(jnp.minimum, x1, x2)


@op(sparse=True)
def multiply(x1: Tensor, x2: Tensor) -> Tensor:
    """`x1 * x2`."""
    return sparse.product(jnp.multiply, x1, x2)


def _dividend(x1: Tensor, x2: Tensor) -> Tensor:
    """JAX divides integers in float32, whatever the default floating dtype is."""
    return x1 if jnp.issubdtype(x2.dtype, jnp.inexact) else floating(x1)


@op(sparse=True)
def divide(x1: Tensor, x2: Tensor) -> Tensor:
    """`x1 / x2`."""
    return sparse.quotient(jnp.divide, _dividend(x1, x2), x2)


@op(sparse=True)
def true_divide(x1: Tensor, x2: Tensor) -> Tensor:
    """`x1 / x2`, like `divide`."""
    return sparse.quotient(jnp.true_divide, _dividend(x1, x2), x2)


@op
def floor_divide(x1: Tensor, x2: Tensor) -> Tensor:
    """`x1 // x2`."""
    return jnp.floor_divide(x1, x2)


@op
def mod(x1: Tensor, x2: Tensor) -> Tensor:
    """The remainder, with the sign of `x2`."""
    return jnp.mod(x1, x2)


@op
def fmod(x1: Tensor, x2: Tensor) -> Tensor:
    """The remainder, with the sign of `x1`."""
    return jnp.fmod(x1, x2)


@op
def fmax(x1: Tensor, x2: Tensor) -> Tensor:
    """The greater value; NaN loses."""
    return jnp.fmax(x1, x2)


@op
def fmin(x1: Tensor, x2: Tensor) -> Tensor:
    """The lesser value; NaN loses."""
    return jnp.fmin(x1, x2)


@op
def float_power(x1: Tensor, x2: Tensor) -> Tensor:
    """`x1 ** x2`, in floating point."""
    return jnp.float_power(*as_floats(x1, x2))


@op
def arctan2(x1: Tensor, x2: Tensor) -> Tensor:
    """The angle from the horizontal axis to the point at height `x1` and width `x2`."""
    return jnp.arctan2(*as_floats(x1, x2))


@op
def copysign(x1: Tensor, x2: Tensor) -> Tensor:
    """The magnitude of `x1` with the sign of `x2`."""
    return jnp.copysign(*as_floats(x1, x2))


@op(integers=("x1", "x2"))
def gcd(x1: Tensor, x2: Tensor) -> Tensor:
    """The greatest common divisor."""
    return jnp.gcd(x1, x2)


@op(integers=("x1", "x2"))
def lcm(x1: Tensor, x2: Tensor) -> Tensor:
    """The least common multiple."""
    return jnp.lcm(x1, x2)


@op
def heaviside(x1: Tensor, x2: Tensor) -> Tensor:
    """0 where `x1` is negative, 1 where it is positive, and `x2` at zero."""
    return jnp.heaviside(*as_floats(x1, x2))


@op
def hypot(x1: Tensor, x2: Tensor) -> Tensor:
    """`sqrt(x1 ** 2 + x2 ** 2)`, without overflow."""
    return jnp.hypot(*as_floats(x1, x2))


@op(integers=("x2",))
def ldexp(x1: Tensor, x2: Tensor) -> Tensor:
    """`x1 * 2 ** x2`, for integers `x2`."""
    return jnp.ldexp(x1, x2)


@op
def logaddexp(x1: Tensor, x2: Tensor) -> Tensor:
    """`log(exp(x1) + exp(x2))`, without overflow."""
    return jnp.logaddexp(*as_floats(x1, x2))


@op
def logaddexp2(x1: Tensor, x2: Tensor) -> Tensor:
    """`log2(2 ** x1 + 2 ** x2)`, without overflow."""
    return jnp.logaddexp2(*as_floats(x1, x2))


@op
def nextafter(x1: Tensor, x2: Tensor) -> Tensor:
    """The float next to `x1` in the direction of `x2`."""
    return jnp.nextafter(*as_floats(x1, x2))


@op
def equal(x1: Tensor, x2: Tensor) -> Tensor:
    """`x1 == x2`."""
    return jnp.equal(x1, x2)


@op
def not_equal(x1: Tensor, x2: Tensor) -> Tensor:
    """`x1 != x2`."""
    return jnp.not_equal(x1, x2)


@op
def greater(x1: Tensor, x2: Tensor) -> Tensor:
    """`x1 > x2`."""
    return jnp.greater(x1, x2)


@op
def greater_equal(x1: Tensor, x2: Tensor) -> Tensor:
    """`x1 >= x2`."""
    return jnp.greater_equal(x1, x2)


@op
def less(x1: Tensor, x2: Tensor) -> Tensor:
    """`x1 < x2`."""
    return jnp.less(x1, x2)


@op
def less_equal(x1: Tensor, x2: Tensor) -> Tensor:
    """`x1 <= x2`."""
    return jnp.less_equal(x1, x2)


@op
def logical_and(x1: Tensor, x2: Tensor) -> Tensor:
    """True where both are nonzero."""
    return jnp.logical_and(x1, x2)


@op
def logical_or(x1: Tensor, x2: Tensor) -> Tensor:
    """True where either is nonzero."""
    return jnp.logical_or(x1, x2)


@op
def logical_xor(x1: Tensor, x2: Tensor) -> Tensor:
    """True where just one is nonzero."""
    return jnp.logical_xor(x1, x2)


@op(integers=("x", "y"))
def bitwise_and(x: Tensor, y: Tensor) -> Tensor:
    """`x & y`."""
    return jnp.bitwise_and(x, y)


@op(integers=("x", "y"))
def bitwise_or(x: Tensor, y: Tensor) -> Tensor:
    """The bits that are set in `x` or in `y`."""
    return jnp.bitwise_or(x, y)


@op(integers=("x", "y"))
def bitwise_xor(x: Tensor, y: Tensor) -> Tensor:
    """`x ^ y`."""
    return jnp.bitwise_xor(x, y)


@op(integers=("x", "y"))
def left_shift(x: Tensor, y: Tensor) -> Tensor:
    """`x << y`."""
    return jnp.left_shift(x, y)


@op(integers=("x", "y"))
def right_shift(x: Tensor, y: Tensor) -> Tensor:
    """`x >> y`."""
    return jnp.right_shift(x, y)


@op(integers=("x", "y"))
def bitwise_left_shift(x: Tensor, y: Tensor) -> Tensor:
    """`x << y`, like `left_shift`."""
    return jnp.bitwise_left_shift(x, y)


@op(integers=("x", "y"))
def bitwise_right_shift(x: Tensor, y: Tensor) -> Tensor:
    """`x >> y`, like `right_shift`."""
    return jnp.bitwise_right_shift(x, y)


@op
def power(x1: Tensor, x2: Operand) -> Tensor:
    """`x1 ** x2`."""
    # A Python integer stays one, which makes the power exact and defined for negative bases.
    return jnp.power(x1, x2 if isinstance(x2, int) else to_dense(to_tensor(x2)))


@op
def divide_no_nan(x1: Tensor, x2: Tensor) -> Tensor:
    """`x1 / x2`, with a zero result and a zero gradient where `x2` is zero."""
    x1, x2 = as_floats(x1, x2)
    return jnp.where(x2 == 0, 0, x1 / jnp.where(x2 == 0, 1, x2))


@op
def isclose(
    x1: Tensor, x2: Tensor, rtol: Operand = 1e-5, atol: Operand = 1e-8, equal_nan: bool = False
) -> Tensor:
    """`abs(x1 - x2) <= atol + rtol * abs(x2)`. With `equal_nan`, two NaNs are close too."""
    return jnp.isclose(x1, x2, rtol, atol, equal_nan)


@op
def allclose(
    x1: Tensor, x2: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Whether `isclose(x1, x2, rtol, atol, equal_nan)` holds everywhere."""
    return jnp.allclose(x1, x2, rtol, atol, equal_nan)
