"""LSTMs whose products are convolutions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from keras_lite.core import settings
from keras_lite.core.arguments import int_tuple, one_of, positive_int
from keras_lite.core.types import Identifier, Shape, Tensor
from keras_lite.kernels.conv import conv
from keras_lite.layers.recurrent.cells import GatedCell, arguments
from keras_lite.layers.recurrent.standard import OwnCellRNN


class ConvLSTMCell(GatedCell):
    """One step of the convolutional LSTMs. `units` is the number of filters."""

    _kind, _gates = "lstm", 4

    def __init__(self, options: dict[str, Any], rank: int) -> None:
        options["units"] = positive_int("filters", options["filters"])
        super().__init__(options)
        self.kernel_size, self.strides, self.dilation_rate = (
            int_tuple(name, options[name], rank)
            for name in ("kernel_size", "strides", "dilation_rate")
        )
        self.padding = one_of("padding", str(options["padding"]).lower(), ("valid", "same"))
        self.data_format = settings.resolve_data_format(options["data_format"])
        self._channels = 1 if self.data_format == "channels_first" else -1
        if max(self.strides) > 1 and max(self.dilation_rate) > 1:
            raise ValueError(
                "`strides` and `dilation_rate` are both above 1; set one of them to 1."
            )

    def build(self, input_shape: Shape) -> None:
        sizes = list(input_shape)
        channels = sizes.pop(self._channels)
        if None in (*sizes[1:], channels):
            raise ValueError(
                f"A convolutional LSTM got frames of the shape {tuple(input_shape[1:])}; give "
                "every size but the batch and time a fixed value."
            )
        spans = [(k - 1) * d + 1 for k, d in zip(self.kernel_size, self.dilation_rate)]
        spans = spans if self.padding == "valid" else [1] * len(spans)
        self._frame = [(n - span) // s + 1 for n, span, s in zip(sizes[1:], spans, self.strides)]
        if min(self._frame) < 1:
            raise ValueError(
                f"The kernel spans {spans}, more than the frame's {sizes[1:]}; use a smaller "
                'kernel or `padding="same"`.'
            )
        self._create((*self.kernel_size, channels), (*self.kernel_size, self.units))

    def get_initial_state(self, batch_size: int | None = None) -> list[Tensor]:
        """Zeros for the output and the memory."""
        zeros = jnp.zeros((batch_size, *self._frame, self.units), self.compute_dtype)
        return [jnp.moveaxis(zeros, -1, self._channels)] * 2

    def _advance(self, x: Tensor, h: Tensor, states: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        x, h, *rest = (jnp.moveaxis(array, self._channels, -1) for array in (x, h, *states))
        weights, ones = self._kernel_weights(), (1,) * len(self.strides)
        gates = conv(x, weights.kernel, self.strides, self.padding, self.dilation_rate)
        gates += conv(h, weights.recurrent_kernel, ones, "same", ones)
        gates = gates if weights.bias is None else gates + weights.bias
        new = self._arithmetic().advance((gates,), tuple(rest))
        return tuple(jnp.moveaxis(state, -1, self._channels) for state in new)


class ConvLSTM(OwnCellRNN):
    """What the three ranks share.

    Args:
        filters: The number of channels in the output and in the states.
        kernel_size: The window of both convolutions, that of the input and that of the state.
        strides, padding, dilation_rate: As in `Conv2D`, for the input's convolution alone.
        data_format: `"channels_last"`, or `"channels_first"` if the channels follow the time axis.
            `None` is `config.image_data_format()`.
    """

    _config_extra = ("zero_output_for_mask", "unroll")

    def __init__(self, rank: int, options: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(lambda **own: ConvLSTMCell(own, rank), options, 3 + rank, **kwargs)


class ConvLSTM1D(ConvLSTM):
    """An `LSTM` over `(batch, time, width, channels)`, with convolutions in place of products.

    Its output for a step is `(batch, new_width, filters)`.
    """

    def __init__(
        self,
        filters: int,
        kernel_size: int | Sequence[int],
        strides: int | Sequence[int] = 1,
        padding: str = "valid",
        data_format: str | None = None,
        dilation_rate: int | Sequence[int] = 1,
        activation: Identifier = "tanh",
        recurrent_activation: Identifier = "sigmoid",
        use_bias: bool = True,
        kernel_initializer: Identifier = "glorot_uniform",
        recurrent_initializer: Identifier = "orthogonal",
        bias_initializer: Identifier = "zeros",
        unit_forget_bias: bool = True,
        kernel_regularizer: Identifier = None,
        recurrent_regularizer: Identifier = None,
        bias_regularizer: Identifier = None,
        activity_regularizer: Identifier = None,
        kernel_constraint: Identifier = None,
        recurrent_constraint: Identifier = None,
        bias_constraint: Identifier = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        seed: int | None = None,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(1, arguments(locals()), **kwargs)


class ConvLSTM2D(ConvLSTM):
    """An `LSTM` over videos, `(batch, time, height, width, channels)`, that convolves each frame.

    Convolutions take the place of its products, so its output for a step is an image too:
    `(batch, new_height, new_width, filters)`.
    """

    def __init__(
        self,
        filters: int,
        kernel_size: int | Sequence[int],
        strides: int | Sequence[int] = 1,
        padding: str = "valid",
        data_format: str | None = None,
        dilation_rate: int | Sequence[int] = 1,
        activation: Identifier = "tanh",
        recurrent_activation: Identifier = "sigmoid",
        use_bias: bool = True,
        kernel_initializer: Identifier = "glorot_uniform",
        recurrent_initializer: Identifier = "orthogonal",
        bias_initializer: Identifier = "zeros",
        unit_forget_bias: bool = True,
        kernel_regularizer: Identifier = None,
        recurrent_regularizer: Identifier = None,
        bias_regularizer: Identifier = None,
        activity_regularizer: Identifier = None,
        kernel_constraint: Identifier = None,
        recurrent_constraint: Identifier = None,
        bias_constraint: Identifier = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        seed: int | None = None,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(2, arguments(locals()), **kwargs)


class ConvLSTM3D(ConvLSTM):
    """An `LSTM` over `(batch, time, depth, height, width, channels)` that convolves each volume.

    Convolutions take the place of its products, so its output for a step is a volume with `filters`
    channels.
    """

    def __init__(
        self,
        filters: int,
        kernel_size: int | Sequence[int],
        strides: int | Sequence[int] = 1,
        padding: str = "valid",
        data_format: str | None = None,
        dilation_rate: int | Sequence[int] = 1,
        activation: Identifier = "tanh",
        recurrent_activation: Identifier = "sigmoid",
        use_bias: bool = True,
        kernel_initializer: Identifier = "glorot_uniform",
        recurrent_initializer: Identifier = "orthogonal",
        bias_initializer: Identifier = "zeros",
        unit_forget_bias: bool = True,
        kernel_regularizer: Identifier = None,
        recurrent_regularizer: Identifier = None,
        bias_regularizer: Identifier = None,
        activity_regularizer: Identifier = None,
        kernel_constraint: Identifier = None,
        recurrent_constraint: Identifier = None,
        bias_constraint: Identifier = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        seed: int | None = None,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(3, arguments(locals()), **kwargs)
