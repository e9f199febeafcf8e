"""The dense product, with its bias and relu."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from keras_lite.kernels.native.kernel import Kernel
from keras_lite.kernels.native.library import call, shape_of


def finished(y: jax.Array, bias: jax.Array | None, relu: bool) -> jax.Array:
    """What a product's native kernel does on the way out."""
    y = y if bias is None else y + bias
    return jax.nn.relu(y) if relu else y


def before_relu(relu: bool, y: jax.Array, cotangent: jax.Array) -> jax.Array:
    """The gradient of what went into the optional relu that gave `y`."""
    return jnp.where(y > 0, cotangent, 0) if relu else cotangent


def _rows(x: jax.Array) -> jax.Array:
    return x.reshape(-1, x.shape[-1])


def _product(x: Any, kernel: Any, bias: Any, transposed: bool, relu: bool) -> jax.Array:
    shape = (*x.shape[:-1], kernel.shape[0 if transposed else 1])
    rows = _rows(x)
    (y,) = call(
        "dense", [rows, kernel, bias], [(len(rows), shape[-1])], transposed=transposed, relu=relu
    )
    return y.reshape(shape)


@dataclasses.dataclass(frozen=True)
class Product(Kernel):
    """A kernel of `(x, kernel, bias)` that can end in a relu."""

    relu: bool = dataclasses.field(default=False, kw_only=True)


@dataclasses.dataclass(frozen=True)
class Dense(Product):
    """A `transposed` kernel is (outputs, inputs)."""

    transposed: bool = False

    def plain(self, x: Any, kernel: Any, bias: Any) -> Any:
        y = _rows(x) @ (kernel.T if self.transposed else kernel)
        return finished(y, bias, self.relu).reshape(*x.shape[:-1], -1)

    def forward(self, x: Any, kernel: Any, bias: Any) -> Any:
        return _product(x, kernel, bias, self.transposed, self.relu)

    def backward(self, args: Any, results: Any, cotangent: Any, wanted: tuple[bool, ...]) -> Any:
        (x, kernel, bias), dy = args, before_relu(self.relu, results[0], cotangent)
        dx, x, dy = _product(dy, kernel, None, not self.transposed, False), _rows(x), _rows(dy)
        if self.transposed:
            return dx, call("dense_kernel_gradient", [dy, x], [kernel.shape, None])[0], dy.sum(0)
        return dx, *call("dense_kernel_gradient", [x, dy], [kernel.shape, shape_of(bias)])
