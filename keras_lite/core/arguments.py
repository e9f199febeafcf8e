"""Checks on arguments, worded alike everywhere."""

from __future__ import annotations

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeVar

T = TypeVar("T")


class BadArgument(ValueError, TypeError):
    """For a mistake that programs may catch as either."""


def one_of(name: str, value: T, choices: Collection[Any]) -> T:
    """`value`, if it is among `choices`."""
    if value not in tuple(choices):
        raise ValueError(f"`{name}` is {value!r}; use one of {', '.join(map(repr, choices))}.")
    return value


def flag(name: str, value: Any) -> bool:
    """`value` as a boolean. Text is refused, since even "false" would count as true."""
    if isinstance(value, (str, bytes)):
        raise BadArgument(f"`{name}` is the text {value!r}; use True or False.")
    return bool(value)


def positive_int(name: str, value: Any, most: float = float("inf")) -> int:
    """`value`, if it is an integer above zero.

    `most` is for sizes that allocate memory other than weights: a saved config can ask for any.
    """
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) <= 0:
        raise BadArgument(f"`{name}` is {value!r}; use a positive integer.")
    return in_range(name, int(value), 1, most)


def in_range(name: str, value: Any, low: float, high: float = float("inf")) -> Any:
    """`value`, if it is a number from `low` to `high`, both included."""
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise BadArgument(f"`{name}` is {value!r}; use a number from {low} to {high}.")
    return value


def tensor_or_in_range(name: str, value: Any, low: float, high: float = float("inf")) -> Any:
    """`in_range` for a setting that may also be a tensor or a Variable, to change in training."""
    is_tensor = hasattr(value, "shape") and not isinstance(value, Real)
    return value if is_tensor else in_range(name, value, low, high)


def int_tuple(name: str, value: Any, length: int, minimum: int = 1) -> tuple[int, ...]:
    """`length` integers, given as one for all or as a sequence."""
    items = tuple(value) if hasattr(value, "__iter__") else (value,) * length
    is_whole = all(isinstance(n, Integral) for n in items)
    if len(items) != length or not is_whole or any(n < minimum for n in items):
        raise BadArgument(
            f"`{name}` is {value!r}; use an integer of at least {minimum}, or {length} of them."
        )
    return tuple(int(n) for n in items)


class Unsupported(NotImplementedError, ValueError):
    """An option that does not exist here. Keras raises now one type for that, now the other."""


def unsupported(feature: str, **arguments: Any) -> None:
    """Refuse arguments of a Keras feature that we lack, unless they leave it switched off."""
    for name, value in arguments.items():
        if value:
            raise Unsupported(
                f"keras_lite does not support {feature}; remove the argument `{name}={value!r}`."
            )


def no_more(owner: str, kwargs: Collection[str]) -> None:
    """Refuse keyword arguments that nothing has claimed."""
    if kwargs:
        names = ", ".join(f"`{name}`" for name in kwargs)
        raise ValueError(f"{owner} has no argument {names}; remove it or check its spelling.")
