"""Ordinary, transposed and depthwise convolutions of channels-last batches."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax

from keras_lite.kernels.native.kernel import Kernel
from keras_lite.kernels.native.library import Shape, call, shape_of
from keras_lite.kernels.native.product import Product
from keras_lite.kernels.windows import Ints, counts, spans, spread_counts


def _volume(shape: Shape) -> Shape:
    """Native images have three spatial axes. A sequence runs down the height, by which the work
    is cut."""
    return (shape[0], *_three(shape[1:-1], 1), shape[-1])


def _three(sizes: Ints, filler: int) -> Ints:
    return (filler, *sizes, filler)[:3] if len(sizes) < 3 else sizes


@dataclasses.dataclass(frozen=True)
class _Windowed(Kernel):
    #: The same convolution by XLA: `(x, kernel, strides, pads, dilation)`.
    by_xla: Callable[..., jax.Array]
    strides: Ints
    pads: tuple[tuple[int, int], ...]
    dilation: Ints
    winograd: bool = False

    def _run(self, name: str, kernel: Any, arrays: Any, results: Any, **more: Any) -> list[Any]:
        before = self._pads_before(spans(kernel.shape[:-2], self.dilation))
        return call(
            name,
            arrays,
            results,
            window=_three(kernel.shape[:-2], 1),
            strides=_three(self.strides, 1),
            dilation=_three(self.dilation, 1),
            pads=_three(before, 0),
            winograd=self.winograd,
            **more,
        )

    def _pads_before(self, span: Ints) -> Ints:
        return tuple(before for before, _ in self.pads)

    def _image(self, name: str, x: Any, kernel: Any, shape: Shape, *rest: Any, **more: Any) -> Any:
        """Run a kernel that makes images of `shape` from the images `x`."""
        arrays = [x.reshape(_volume(x.shape)), kernel, *rest]
        return self._run(name, kernel, arrays, [_volume(shape)], **more)[0].reshape(shape)

    def _weights(self, name: str, x: Any, dy: Any, kernel: Any, *more: Shape | None) -> list[Any]:
        """Run a kernel that makes the gradients of the weights."""
        arrays = [image.reshape(_volume(image.shape)) for image in (x, dy)]
        return self._run(name, kernel, arrays, [kernel.shape, *more])


@dataclasses.dataclass(frozen=True)
class Conv(_Windowed, Product):
    """For a kernel (*window, channels, filters)."""

    _name = "conv"

    def linear(self, x: Any, kernel: Any) -> Any:
        return self.by_xla(x, kernel, self.strides, self.pads, self.dilation)

    def forward(self, x: Any, kernel: Any, *vectors: Any) -> Any:
        sizes = counts(x, spans(kernel.shape[:-2], self.dilation), self.strides, self.pads)
        shape = (len(x), *sizes, kernel.shape[-1])
        return self._image(self._name, x, kernel, shape, *vectors, cap=self.cap)

    def input_gradient(self, x: Any, kernel: Any, dy: Any) -> Any:
        return self._image(f"{self._name}_input_gradient", dy, kernel, x.shape)

    def weights_gradient(self, x: Any, kernel: Any, bias: Any, dy: Any) -> Any:
        return self._weights("conv_kernel_gradient", x, dy, kernel, shape_of(bias))


@dataclasses.dataclass(frozen=True)
class Depthwise(Conv):
    """For a kernel (*window, 1, channels)."""

    _name = "depthwise"

    def weights_gradient(self, x: Any, kernel: Any, bias: Any, dy: Any) -> Any:
        (d_kernel,) = self._weights("depthwise_kernel_gradient", x, dy, kernel)
        return d_kernel, dy.reshape(-1, dy.shape[-1]).sum(0)


@dataclasses.dataclass(frozen=True)
class ConvTranspose(_Windowed):
    """`(x, kernel)`, for a kernel (*window, filters, channels). `pads` go around the spread `x`.

    It is the input's gradient of a convolution, so the roles of that one's kernels are swapped.
    """

    def _pads_before(self, span: Ints) -> Ints:
        return tuple(size - 1 - before for size, (before, _) in zip(span, self.pads))

    def plain(self, x: Any, kernel: Any) -> Any:
        return self.by_xla(x, kernel, self.strides, self.pads, self.dilation)

    def forward(self, x: Any, kernel: Any) -> Any:
        sizes = spread_counts(x, spans(kernel.shape[:-2], self.dilation), self.strides, self.pads)
        return self._image("conv_input_gradient", x, kernel, (len(x), *sizes, kernel.shape[-2]))

    def backward(self, args: Any, results: Any, cotangent: Any, wanted: tuple[bool, ...]) -> Any:
        x, kernel = args
        dx = self._image("conv", cotangent, kernel, x.shape, None, None, cap=0)
        return dx, self._weights("conv_kernel_gradient", cotangent, x, kernel, None)[0]
