"""Max pooling of sequences and images."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax

from keras_lite.kernels.native.kernel import Kernel
from keras_lite.kernels.native.library import Shape, call
from keras_lite.kernels.windows import Ints, counts


def _image(shape: Shape) -> Shape:
    return shape if len(shape) == 4 else (*shape[:2], 1, shape[2])


@dataclasses.dataclass(frozen=True)
class MaxPool(Kernel):
    """`(x,)`, with its channels last."""

    #: The same pooling by XLA: `(x, window, strides, pads)`.
    by_xla: Callable[..., jax.Array]
    window: Ints
    strides: Ints
    pads: tuple[tuple[int, int], ...]

    def _run(self, name: str, arrays: list[Any], shape: Shape) -> Any:
        (result,) = call(
            name,
            [x.reshape(_image(x.shape)) for x in arrays],
            [_image(shape)],
            window=(*self.window, 1)[:2],
            strides=(*self.strides, 1)[:2],
            pads=(*(before for before, _ in self.pads), 0)[:2],
        )
        return result.reshape(shape)

    def plain(self, x: Any) -> Any:
        return self.by_xla(x, self.window, self.strides, self.pads)

    def forward(self, x: Any) -> Any:
        sizes = counts(x, self.window, self.strides, self.pads)
        return self._run("max_pool", [x], (len(x), *sizes, x.shape[-1]))

    def backward(self, args: Any, results: Any, cotangent: Any, wanted: tuple[bool, ...]) -> Any:
        return (self._run("max_pool_gradient", [args[0], results[0], cotangent], args[0].shape),)
