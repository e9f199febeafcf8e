"""The dense product."""

import dataclasses
from typing import Any

import jax

from keras_lite.kernels.native.library import call, shape_of
from keras_lite.kernels.native.product import Product


def _rows(x: jax.Array) -> jax.Array:
    return x.reshape(-1, x.shape[-1])


@dataclasses.dataclass(frozen=True)
class Dense(Product):
    """A `transposed` kernel is (outputs, inputs), and takes no bias or scale."""

    transposed: bool = False

    def linear(self, x: Any, kernel: Any) -> Any:
        return (_rows(x) @ (kernel.T if self.transposed else kernel)).reshape(*x.shape[:-1], -1)

    def forward(self, x: Any, kernel: Any, *vectors: Any) -> Any:
        rows, width = _rows(x), kernel.shape[not self.transposed]
        settings = dataclasses.asdict(self)
        (y,) = call("dense", [rows, kernel, *vectors], [(len(rows), width)], **settings)
        return y.reshape(*x.shape[:-1], width)

    def input_gradient(self, x: Any, kernel: Any, dy: Any) -> Any:
        return Dense(not self.transposed).forward(dy, kernel, None, None)

    def weights_gradient(self, x: Any, kernel: Any, bias: Any, dy: Any) -> Any:
        sides = [_rows(dy), _rows(x)] if self.transposed else [_rows(x), _rows(dy)]
        return call("dense_kernel_gradient", sides, [kernel.shape, shape_of(bias)])
