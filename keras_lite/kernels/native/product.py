"""What dense products and convolutions share: a scale, a bias and a clamp on the way out."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp

from keras_lite.kernels.native.kernel import Kernel


def clamp(y: jax.Array, cap: float) -> jax.Array:
    """`y` itself if `cap` is 0, and otherwise clamped to between 0 and `cap`."""
    y = jax.nn.relu(y) if cap else y
    return jnp.where(y >= cap, cap, y) if 0 < cap < math.inf else y


def affine(y: jax.Array, scale: jax.Array | None, bias: jax.Array | None) -> jax.Array:
    """`y * scale + bias`, where each of the two is optional."""
    y = y if scale is None else y * scale
    return y if bias is None else y + bias


@dataclasses.dataclass(frozen=True)
class Product(Kernel):
    """`(x, kernel, bias, scale)` -> `clamp(linear(x, kernel) * scale + bias, cap)`.

    The two vectors are optional, and run along the last axis of the kernel and of the result.
    """

    cap: float = dataclasses.field(default=0, kw_only=True)

    def linear(self, x: Any, kernel: Any) -> Any:
        """The product, from JAX's own operations."""
        raise NotImplementedError

    def input_gradient(self, x: Any, kernel: Any, dy: Any) -> Any:
        """The gradient of `linear` for `x`."""
        raise NotImplementedError

    def weights_gradient(self, x: Any, kernel: Any, bias: Any, dy: Any) -> Any:
        """The gradients of `linear(x, kernel) + bias` for those two weights."""
        raise NotImplementedError

    def plain(self, x: Any, kernel: Any, bias: Any, scale: Any) -> Any:
        return clamp(affine(self.linear(x, kernel), scale, bias), self.cap)

    def backward(self, args: Any, results: Any, cotangent: Any, wanted: tuple[bool, ...]) -> Any:
        (x, kernel, bias, scale), y = args, results[0]
        passes = y > 0 if self.cap == math.inf else (y > 0) & (y < self.cap)
        dy = jnp.where(passes, cotangent, 0) if self.cap else cotangent
        d_kernel, d_bias = self.weights_gradient(x, kernel, bias, dy)
        if scale is None:
            return self.input_gradient(x, kernel, dy), d_kernel, d_bias, None
        # The scale may as well be the kernel's, which is far smaller than the result.
        d_scale = (d_kernel * kernel).reshape(-1, len(scale)).sum(0)
        return self.input_gradient(x, kernel * scale, dy), d_kernel * scale, d_bias, d_scale
