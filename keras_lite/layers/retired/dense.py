"""The retired layers that have a kernel."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite import initializers
from keras_lite.core.arguments import int_tuple, one_of, positive_int
from keras_lite.core.settings import resolve_data_format
from keras_lite.core.types import Identifier, Shape, Tensor
from keras_lite.layers.core.dense import WeightedLayer
from keras_lite.layers.normalization.base import sizes_along


class _Affine(WeightedLayer):
    """Keeps the arguments that these layers share with Dense."""

    _config_extra: tuple[str, ...] = (
        *("activation", "kernel_initializer", "kernel_regularizer", "kernel_constraint"),
        *("bias_initializer", "bias_regularizer", "bias_constraint", "use_bias"),
    )
    activation: Any

    def __init__(self, use_bias: bool = True, **kwargs: Any) -> None:
        defaults = {"kernel_initializer": "glorot_uniform", "bias_initializer": "zeros"}
        options = {n: kwargs.pop(n, defaults.get(n)) for n in _Affine._config_extra[:-1]}
        super().__init__(**kwargs)
        self._set_options(**options)
        self.use_bias = use_bias

    def _bias(self, shape: Shape, name: str = "bias") -> Any:
        return self._weight(name, shape, "bias") if self.use_bias else 0


class Highway(_Affine):
    """`gate * activation(inputs @ kernel + bias) + (1 - gate) * inputs`, with a learned gate."""

    def build(self, input_shape: Shape) -> None:
        square = (input_shape[-1], input_shape[-1])
        self.kernel = self._weight("kernel", square)
        self.gate_kernel = self._weight("gate_kernel", square, "kernel")
        self.bias, self.gate_bias = self._bias(square[:1]), self._bias(square[:1], "gate_bias")

    def call(self, inputs: Tensor) -> Tensor:
        gate = jax.nn.sigmoid(inputs @ self.gate_kernel.value + self.gate_bias)
        return gate * self.activation(inputs @ self.kernel.value + self.bias) + (1 - gate) * inputs


class MaxoutDense(_Affine):
    """The largest of `pieces` dense layers of `units` outputs each."""

    def __init__(self, units: int, pieces: int = 4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.pieces = positive_int("units", units), positive_int("pieces", pieces)

    def build(self, input_shape: Shape) -> None:
        self.kernel = self._weight("kernel", (self.pieces, input_shape[-1], self.units))
        self.bias = self._bias((self.pieces, self.units))

    def call(self, inputs: Tensor) -> Tensor:
        return (jnp.einsum("...i,pio->...po", inputs, self.kernel.value) + self.bias).max(-2)


class _LocallyConnected(_Affine):
    """A convolution with a kernel of its own at each position.

    `implementation` says how the kernels are stored: 1 stacks them, 2 spreads them over a matrix
    from all inputs to all outputs, and 3 lists that matrix's used entries, output by output.
    """

    _rank: int

    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str | None = None,
        implementation: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters = positive_int("filters", filters)
        self.kernel_size = int_tuple("kernel_size", kernel_size, self._rank)
        self.strides = int_tuple("strides", strides, self._rank)
        self.implementation = one_of("implementation", implementation, (1, 2, 3))
        paddings = ("valid",) if implementation == 1 else ("valid", "same")
        self.padding = one_of("padding", padding, paddings)
        self.data_format = resolve_data_format(data_format)

    def _in_format(self, sizes: Shape, channels: Any) -> Shape:
        return (channels, *sizes) if self.data_format == "channels_first" else (*sizes, channels)

    def build(self, input_shape: Shape) -> None:
        sizes = list(sizes_along(list(range(1, self._rank + 2)), input_shape, self.name))
        channels = sizes.pop(0 if self.data_format == "channels_first" else -1)
        spans = self.kernel_size if self.padding == "valid" else (1,) * self._rank
        self._sizes = tuple(sizes)
        self._places = tuple((n - k) // s + 1 for n, k, s in zip(sizes, spans, self.strides))
        self._output = self._in_format(self._places, self.filters)
        shape: Shape = (*input_shape[1:], *self._output)
        if self.implementation == 1:
            shape = (math.prod(self._places), math.prod(self.kernel_size) * channels, self.filters)
        elif self.implementation == 3:
            pairs = math.prod(int(self._reach(axis).sum()) for axis in range(self._rank))
            shape = (pairs * channels * self.filters,)
        self.kernel = self._weight("kernel", shape)
        self.bias = self._bias((*self._places, self.filters))

    def _reach(self, axis: int) -> np.ndarray:
        """Which inputs (columns) each place (rows) sees, along one axis."""
        size, places, inputs = self.kernel_size[axis], self._places[axis], self._sizes[axis]
        if places * inputs > 2**26:
            raise ValueError(f"Layer '{self.name}' has {inputs:,} inputs on one axis; use fewer.")
        starts = np.arange(places) * self.strides[axis] - size // 2 * (self.padding == "same")
        offsets = np.arange(inputs) - starts[:, None]
        return (offsets >= 0) & (offsets < size)

    def _connections(self, channels: int) -> Tensor:
        """Which inputs (columns) each output (rows) sees."""
        reaches = self._in_format(
            [self._reach(axis) for axis in range(self._rank)], jnp.ones((self.filters, channels))
        )
        whole = jnp.ones((1, 1))
        for reach in reaches:
            whole = jnp.kron(whole, reach)
        return whole > 0

    def call(self, inputs: Tensor) -> Tensor:
        count, kernel = inputs.shape[0], self.kernel.value
        flat = inputs.reshape(count, -1)
        channels = flat.shape[1] // math.prod(self._sizes)
        if self.implementation == 1:
            y = jnp.einsum("bpi,pio->bpo", self._patches(inputs), kernel)
            y = y.mT if self.data_format == "channels_first" else y
        elif self.implementation == 2:
            y = flat @ jnp.where(
                self._connections(channels).T, kernel.reshape(flat.shape[1], -1), 0
            )
        else:
            rows, columns = jnp.nonzero(self._connections(channels), size=kernel.size)
            y = jax.ops.segment_sum((flat[:, columns] * kernel).T, rows, math.prod(self._output)).T
        # For channels first, Keras 2 read the bias's memory in the output's shape.
        bias = self.bias.value.reshape(self._output) if self.use_bias else 0
        return self.activation(y.reshape(count, *self._output) + bias)

    def _patches(self, x: Tensor) -> Tensor:
        """What each place sees, flattened in the order of the data format."""
        first = 2 if self.data_format == "channels_first" else 1
        for i, (places, size, step) in enumerate(zip(self._places, self.kernel_size, self.strides)):
            windows = jnp.arange(places)[:, None] * step + jnp.arange(size)
            x = jnp.moveaxis(jnp.take(x, windows, first + 2 * i), first + 2 * i, 1 + i)
        return x.reshape(x.shape[0], *self.kernel.shape[:2])


class LocallyConnected1D(_LocallyConnected):
    """Conv1D without shared kernels."""

    _rank = 1


class LocallyConnected2D(_LocallyConnected):
    """Conv2D without shared kernels."""

    _rank = 2


class RandomFourierFeatures(WeightedLayer):
    """`cos(inputs @ kernel / scale + bias)`. The kernel and the bias are random, and fixed."""

    def __init__(
        self,
        output_dim: int,
        kernel_initializer: Identifier = "gaussian",
        scale: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.output_dim = positive_int("output_dim", output_dim)
        self.kernel_initializer, self.scale = kernel_initializer, scale

    def build(self, input_shape: Shape) -> None:
        angles, width = initializers.RandomUniform(0, 2 * math.pi), input_shape[-1]
        normal, start = initializers.RandomNormal(stddev=1), self.kernel_initializer
        scale = self.scale or (math.sqrt(width / 2) if start == "gaussian" else 1)
        if start in ("gaussian", "laplacian"):
            start = normal if start == "gaussian" else lambda *a, **k: jnp.tan(angles(*a, **k))
        shape = (width, self.output_dim)
        self.unscaled_kernel = self.add_weight(
            shape, start, trainable=False, name="unscaled_kernel"
        )
        self.bias = self.add_weight(shape[1:], angles, trainable=False, name="bias")
        self.kernel_scale = self.add_weight(
            (1,), initializers.Constant(scale), constraint="non_neg", name="kernel_scale"
        )

    def call(self, inputs: Tensor) -> Tensor:
        return jnp.cos(inputs @ (self.unscaled_kernel / self.kernel_scale) + self.bias)
