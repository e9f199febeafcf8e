"""SimpleRNN, GRU and LSTM: an RNN that makes its own cell."""

from __future__ import annotations

from typing import Any

from keras_lite.core.arguments import one_of, unsupported
from keras_lite.core.configurable import named_parameters
from keras_lite.core.naming import snake_case
from keras_lite.core.types import Identifier
from keras_lite.layers.input_spec import InputSpec
from keras_lite.layers.recurrent.cells import (
    GRUCell,
    LSTMCell,
    SimpleRNNCell,
    arguments,
    drop_implementation,
)
from keras_lite.layers.recurrent.rnn import RNN


class OwnCellRNN(RNN):
    """Gives the cell's share of the arguments to a new cell, and reads them back from it.

    Args:
        units: The size of the output's last axis, and of each state.
        activation: Squashes the new values at each step: a name, a function, or `None` for none.
        recurrent_activation: Turns the gates' inputs into shares from 0 to 1.
        use_bias: Whether to learn a bias.
        kernel_initializer, recurrent_initializer, bias_initializer: As in `Dense`. The kernel
            multiplies the input, and the recurrent kernel the state.
        kernel_regularizer, recurrent_regularizer, bias_regularizer: Penalties, as in `Dense`.
        kernel_constraint, recurrent_constraint, bias_constraint: Constraints, as in `Dense`.
        unit_forget_bias: Whether the forget gate's bias starts at 1, so that the memory is mostly
            kept when training begins.
        dropout: The share of the input's features that training zeroes, the same at every step.
        recurrent_dropout: The same for the state. Training then runs without the fast kernels.
        seed: An integer that makes the dropout repeatable.
        use_cudnn: `"auto"` takes the fastest kernel that is valid, and `False` the portable one.
            `True` takes cuDNN, or raises an error that says why it cannot serve.
    """

    _config_omit = ("use_cudnn",)  # A file must open on any machine.
    _cell_options: tuple[str, ...] = ()

    def __init__(self, make: Any, options: dict[str, Any], ndim: int = 3, **kwargs: Any) -> None:
        ours = (*named_parameters(RNN.__init__), "activity_regularizer", "use_cudnn")
        own = {name: value for name, value in options.items() if name not in ours}
        kwargs |= {name: value for name, value in options.items() if name in ours}
        unsupported("time-major sequences", time_major=kwargs.pop("time_major", None))
        drop_implementation(kwargs)
        use_cudnn = one_of("use_cudnn", kwargs.pop("use_cudnn", "auto"), ("auto", True, False))
        super().__init__(make(**own), **kwargs)
        self.cell.name = snake_case(type(self.cell).__name__)
        self.use_cudnn, self._cell_options = use_cudnn, tuple(own)
        self.input_spec = InputSpec(ndim=ndim)

    def __getattr__(self, name: str) -> Any:
        if name in self._cell_options:
            return getattr(self.cell, name)
        return object.__getattribute__(self, name)

    def build(self, sequences_shape: Any, initial_state_shape: Any = None) -> None:
        super().build(sequences_shape, initial_state_shape)
        axis = 2 if getattr(self.cell, "data_format", None) == "channels_first" else -1
        self.input_spec = InputSpec(ndim=len(sequences_shape), axes={axis: sequences_shape[axis]})


class SimpleRNN(OwnCellRNN):
    """The plainest recurrent layer: `h = activation(x @ kernel + h @ recurrent_kernel + bias)`.

    It is called as `LSTM` is, with the same shapes, and also takes `use_cudnn`. Its one state is
    the output, `h`.

    >>> layers.SimpleRNN(4)(ops.ones((2, 5, 3))).shape
    (2, 4)
    """

    def __init__(
        self,
        units: int,
        activation: Identifier = "tanh",
        use_bias: bool = True,
        kernel_initializer: Identifier = "glorot_uniform",
        recurrent_initializer: Identifier = "orthogonal",
        bias_initializer: Identifier = "zeros",
        kernel_regularizer: Identifier = None,
        recurrent_regularizer: Identifier = None,
        bias_regularizer: Identifier = None,
        activity_regularizer: Identifier = None,
        kernel_constraint: Identifier = None,
        recurrent_constraint: Identifier = None,
        bias_constraint: Identifier = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        unroll: bool = False,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(SimpleRNNCell, arguments(locals()), **kwargs)


class GRU(OwnCellRNN):
    """Gated recurrent units: a recurrent layer whose gates choose how much of its state to renew.

    It is called as `LSTM` is, with the same shapes, but has one state, its output, and about three
    quarters of the weights.

    Args:
        reset_after: Whether the reset gate is applied after the product with the recurrent kernel,
            or before. Only the first has fast kernels.

    >>> layer = layers.GRU(4, return_sequences=True, return_state=True)
    >>> outputs, state = layer(ops.ones((2, 5, 3)))
    >>> outputs.shape, state.shape
    ((2, 5, 4), (2, 4))
    """

    def __init__(
        self,
        units: int,
        activation: Identifier = "tanh",
        recurrent_activation: Identifier = "sigmoid",
        use_bias: bool = True,
        kernel_initializer: Identifier = "glorot_uniform",
        recurrent_initializer: Identifier = "orthogonal",
        bias_initializer: Identifier = "zeros",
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
        unroll: bool = False,
        reset_after: bool = True,
        use_cudnn: bool | str = "auto",
        **kwargs: Any,
    ) -> None:
        super().__init__(GRUCell, arguments(locals()), **kwargs)


class LSTM(OwnCellRNN):
    """Long short-term memory: a recurrent layer with a memory that gates write, keep and read.

    Maps `(batch, time, features)` to `(batch, units)`, or with `return_sequences` to
    `(batch, time, units)`. Masked steps are skipped. Its two states, the output and the memory, are
    each `(batch, units)` and start as zeros, unless you call it as
    `layer(sequences, initial_state=[output, memory])`.

    >>> sequences = ops.ones((2, 5, 3))
    >>> layers.LSTM(4)(sequences).shape
    (2, 4)
    >>> layers.LSTM(4, return_sequences=True)(sequences).shape
    (2, 5, 4)
    """

    def __init__(
        self,
        units: int,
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
        unroll: bool = False,
        use_cudnn: bool | str = "auto",
        **kwargs: Any,
    ) -> None:
        super().__init__(LSTMCell, arguments(locals()), **kwargs)
