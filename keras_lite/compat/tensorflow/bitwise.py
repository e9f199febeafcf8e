"""`tf.bitwise`."""

from __future__ import annotations

from typing import Any

from keras_lite.compat.tensorflow._op import defined, named, op, xp
from keras_lite.core.types import Tensor


def _binary(name: str) -> Any:
    def binary(x: Tensor, y: Tensor) -> Tensor:
        return getattr(xp, name)(x, y)

    return named(name, f"NumPy's `{name}`.", binary)


bitwise_and, bitwise_or, bitwise_xor = map(_binary, ("bitwise_and", "bitwise_or", "bitwise_xor"))
left_shift, right_shift = map(_binary, ("left_shift", "right_shift"))


@op
def invert(x: Tensor) -> Tensor:
    """`x` with every bit flipped."""
    return xp.invert(x)


__all__ = defined(globals())
