"""`tf.debugging`. In compiled code a failed check stops all updates, and raises afterwards."""

from __future__ import annotations

import operator
from typing import Any

import jax.numpy as jnp

from keras_lite.compat.tensorflow._op import Own, defined, named, op, static, xp
from keras_lite.core import checks
from keras_lite.core.logging import warn
from keras_lite.core.types import Tensor


def _require(valid: Any, values: Any, what: str, message: Any) -> None:
    text = f"{message}: " if message else ""
    valid, values = xp.broadcast_arrays(valid, values)
    checks.require(valid, values, f"{text}The value {{value}} fails the check `{what}`.")


def _comparison(name: str, symbol: str, compare: Any) -> Any:
    def check(x: Tensor, y: Tensor, message: Any = None) -> None:
        _require(compare(x, y), x, f"x {symbol} y", message)

    return named(f"assert_{name}", f"Raise unless `x {symbol} y` everywhere.", check)


def _sign(name: str, symbol: str, compare: Any) -> Any:
    def check(x: Tensor, message: Any = None) -> None:
        _require(compare(x, 0), x, f"x {symbol} 0", message)

    return named(f"assert_{name}", f"Raise unless `x {symbol} 0` everywhere.", check)


assert_equal = _comparison("equal", "==", operator.eq)
assert_greater = _comparison("greater", ">", operator.gt)
assert_greater_equal = _comparison("greater_equal", ">=", operator.ge)
assert_less = _comparison("less", "<", operator.lt)
assert_less_equal = _comparison("less_equal", "<=", operator.le)
assert_non_negative = _sign("non_negative", ">=", operator.ge)
assert_positive = _sign("positive", ">", operator.gt)


@op
def assert_near(
    x: Tensor, y: Tensor, rtol: Any = None, atol: Any = None, message: Any = None
) -> None:
    """Raise unless `|x - y| <= atol + rtol * |y|`. Both default to ten of the dtype's epsilon."""
    rtol, atol = (10 * jnp.finfo(x.dtype).eps if t is None else t for t in (rtol, atol))
    _require(xp.abs(x - y) <= atol + rtol * xp.abs(y), x, "x is near y", message)


@op
def assert_rank(x: Tensor, rank: Any, message: Any = None) -> None:
    """Raise unless `x` has so many axes."""
    if x.ndim != static(rank):
        raise ValueError(
            f"{f'{message}: ' if message else ''}The shape {x.shape} is not of rank {rank}."
        )


@op
def Assert(condition: Own, data: Any) -> None:
    """Raise unless `condition` holds. The message is the text among `data`."""
    _require(condition, condition, "condition", " ".join(x for x in data if isinstance(x, str)))


@op
def check_numerics(tensor: Tensor, message: str) -> Tensor:
    """`tensor`, if it holds no NaN and no infinity."""
    _require(xp.isfinite(tensor), tensor, "is finite", message)
    return tensor


@op
def assert_all_finite(x: Tensor, message: str) -> Tensor:
    """`check_numerics`."""
    return check_numerics(x, message)


def set_log_device_placement(enabled: bool) -> None:
    """Ops are not placed one by one here, so the program is told how to see where a result is."""
    if enabled:
        warn("The device of each op is not logged; print a tensor's `device` instead.")


__all__ = defined(globals())
