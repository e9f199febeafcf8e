"""`jit` for stateful functions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from keras_lite.runtime.engine import Compiled

__all__ = ["jit"]


def jit(f: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `f`, which may read and update any Variables: layers, optimizers, metrics, seeds.

    Each call sees their current values, and compiles again if an attribute that `f` read from one
    of those objects has changed. Arrays among the arguments are traced; other arguments, Python
    numbers too, are constants, and each new value of one compiles again.
    """
    compiled = Compiled(f)

    @functools.wraps(f)
    def call(*args: Any, **kwargs: Any) -> Any:
        return compiled(*args, **kwargs)

    return call
