"""What all convolution layers share."""

from __future__ import annotations

from typing import Any

from keras_lite.core.arguments import int_tuple, positive_int
from keras_lite.core.settings import resolve_data_format
from keras_lite.core.types import Identifier, Shape, Tensor
from keras_lite.layers.core.dense import WeightedLayer
from keras_lite.layers.input_spec import InputSpec
from keras_lite.ops.nn.arguments import Sizes, as_padding


class BaseConv(WeightedLayer):
    """`activation(convolution + bias)`. A family supplies its kernels and its convolution.

    The public classes differ only in their signatures, so each hands over its `locals()`.

    Args:
        filters: The number of channels in the output.
        kernel_size: The size of the window: an integer, or one for each spatial axis.
        strides: How far the window moves at a time, given likewise. 2 about halves an axis.
        padding: `"valid"` uses only windows that lie inside the input, so the output shrinks.
            `"same"` adds zeros around it, so that a size `n` becomes `ceil(n / strides)`.
        data_format: `"channels_last"`, or `"channels_first"` if the channels follow the batch axis.
            `None` is `config.image_data_format()`.
        dilation_rate: The distance between the cells that a window reads. Above 1, it sees further
            with the same number of weights.
        depth_multiplier: How many filtered channels are made from each channel of the input.
        depthwise_initializer, pointwise_initializer: Like `kernel_initializer` in `Dense`.
        depthwise_regularizer, pointwise_regularizer: Like `kernel_regularizer` in `Dense`.
        depthwise_constraint, pointwise_constraint: Like `kernel_constraint` in `Dense`.
    """

    rank: int
    filters: int
    depth_multiplier: int
    _more_paddings: tuple[str, ...] = ()
    _dilates_with_strides = True

    def _init_from(self, given: dict[str, Any]) -> None:
        arguments = {k: v for k, v in given.items() if k not in ("self", "kwargs", "__class__")}
        self._init(given["kwargs"], **arguments)

    def _init(
        self,
        kwargs: dict[str, Any],
        kernel_size: Sizes,
        strides: Sizes,
        padding: str,
        data_format: str | None,
        dilation_rate: Sizes,
        use_bias: bool,
        activity_regularizer: Identifier,
        **options: Any,
    ) -> None:
        super().__init__(activity_regularizer=activity_regularizer, **kwargs)
        self.kernel_size = int_tuple("kernel_size", kernel_size, self.rank)
        self.strides = int_tuple("strides", strides, self.rank)
        self.dilation_rate = int_tuple("dilation_rate", dilation_rate, self.rank)
        if not self._dilates_with_strides and max(self.strides) > 1 < max(self.dilation_rate):
            raise ValueError(
                f"`strides` is {strides} and `dilation_rate` is {dilation_rate}, which "
                f"{type(self).__name__} cannot combine; set one of them to 1."
            )
        self.padding = as_padding(padding, *self._more_paddings)
        self.data_format = resolve_data_format(data_format)
        self.use_bias = use_bias
        for name in options.keys() & {"filters", "groups", "depth_multiplier"}:
            setattr(self, name, positive_int(name, options.pop(name)))
        self._set_options(**options)
        self.input_spec = InputSpec(min_ndim=self.rank + 2)

    def _build_kernels(self, channels: int) -> int:
        """Create the kernels, and return the number of output channels."""
        raise NotImplementedError

    def _convolve(self, inputs: Tensor) -> Tensor:
        raise NotImplementedError

    @property
    def _geometry(self) -> dict[str, Any]:
        names = ("strides", "padding", "data_format", "dilation_rate")
        return {name: getattr(self, name) for name in names}

    def build(self, input_shape: Shape) -> None:
        axis = -1 if self.data_format == "channels_last" else 1
        if len(input_shape) != self.rank + 2 or input_shape[axis] is None:
            raise ValueError(
                f"Layer '{self.name}' got shape {tuple(input_shape)}; give it {self.rank + 2} "
                f"axes, with a known number of channels on axis {axis}."
            )
        filters = self._build_kernels(input_shape[axis])
        self.bias = self._weight("bias", (filters,)) if self.use_bias else None
        self.input_spec = InputSpec(ndim=self.rank + 2, axes={axis: input_shape[axis]})

    def call(self, inputs: Tensor) -> Tensor:
        after = () if self.data_format == "channels_last" else (1,) * self.rank
        bias = None if self.bias is None else self.bias.value.reshape(-1, *after)
        return self._activated(self._convolve(inputs), bias)
