"""One time step of the built-in recurrent layers."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite import initializers, tree
from keras_lite.core import registry
from keras_lite.core.arguments import in_range, one_of, positive_int
from keras_lite.core.context import context
from keras_lite.core.seeds import SeedGenerator
from keras_lite.core.types import Identifier, Shape, Tensor
from keras_lite.kernels.attention.dense import dropped
from keras_lite.kernels.recurrent.cells import Cell, Weights, affine
from keras_lite.layers.core.dense import WeightedLayer

# The kernels recognize these by identity.
_RAW = {"tanh": jnp.tanh, "sigmoid": jax.nn.sigmoid, "relu": jax.nn.relu}


def arguments(scope: dict[str, Any]) -> dict[str, Any]:
    """A constructor's named arguments, given its `locals()`."""
    return {k: v for k, v in scope.items() if k not in ("self", "kwargs", "__class__")}


def drop_implementation(kwargs: dict[str, Any]) -> None:
    """Accept Keras 2's switch between equal ways to compute a cell."""
    one_of("implementation", kwargs.pop("implementation", 2), (0, 1, 2))


class GatedCell(WeightedLayer):
    """What the built-in cells share: a kernel, a recurrent kernel, a bias and two dropouts.

    Args:
        units, activation, recurrent_activation, unit_forget_bias, reset_after: As in the layer that
            runs this cell.
        recurrent_initializer, recurrent_regularizer, recurrent_constraint: The same choices for the
            recurrent kernel, which multiplies the state, as for the kernel.
        dropout, recurrent_dropout: The share of the input, and of the state, that training zeroes.
        seed: An integer that makes the dropout repeatable.
    """

    _kind: Any
    _gates: int
    _seeds_dropout_first = True
    unit_forget_bias = False
    units: int
    use_bias: bool
    seed: int | None
    dropout: float
    recurrent_dropout: float
    activation: Any
    recurrent_activation: Any
    bias_initializer: Any

    def __init__(self, options: dict[str, Any], **kwargs: Any) -> None:
        drop_implementation(kwargs)
        super().__init__(**kwargs)
        # Seeds are drawn in Keras's order, so that a seeded model starts from the same weights.
        if self._seeds_dropout_first:
            self.seed_generator = SeedGenerator(options["seed"])
        for name, value in options.items():
            if name.endswith(("activation", "initializer", "regularizer", "constraint")):
                self._set_options(**{name: value})
            else:
                setattr(self, name, in_range(name, value, 0, 1) if "dropout" in name else value)
        self.units = self.output_size = positive_int("units", self.units)
        self.state_size = [self.units] * 2 if self._kind == "lstm" else self.units
        if not self._seeds_dropout_first:
            self.seed_generator = SeedGenerator(self.seed)

    def build(self, input_shape: Shape) -> None:
        self._create((input_shape[-1],), (self.units,))

    def _create(self, inputs: Shape, states: Shape, biases: Shape = ()) -> None:
        width = self._gates * self.units
        self.kernel = self._weight("kernel", (*inputs, width))
        self.recurrent_kernel = self._weight("recurrent_kernel", (*states, width), "recurrent")
        initializer = self._open_forget_gate if self.unit_forget_bias else self.bias_initializer
        shape = (*biases, width)
        self.bias = self._weight("bias", shape, initializer=initializer) if self.use_bias else None

    def _open_forget_gate(self, shape: Shape, dtype: Any = None) -> Tensor:
        parts = [(self.bias_initializer, 1), (initializers.get("ones"), 1)]
        parts.append((self.bias_initializer, 2))
        return np.concatenate([make((n * self.units,), dtype=dtype) for make, n in parts])

    def get_initial_state(self, batch_size: int | None = None) -> list[Tensor]:
        """Zeros for each state."""
        sizes = tree.flatten(self.state_size)
        return [jnp.zeros((batch_size, size), self.compute_dtype) for size in sizes]

    def get_dropout_mask(self, step_input: Tensor) -> Tensor | None:
        """What dropout multiplies a step's input by; the same at every step of an RNN."""
        return self._mask("dropout", step_input)

    def get_recurrent_dropout_mask(self, step_input: Tensor) -> Tensor | None:
        """What dropout multiplies a state like `step_input` by, at every step of an RNN."""
        return self._mask("recurrent_dropout", step_input)

    def _mask(self, kind: str, like: Tensor) -> Tensor | None:
        if not (rate := getattr(self, kind)):
            return None
        key = context.held_keys.get((self, kind))
        key = self.seed_generator.next() if key is None else key
        return dropped(jnp.ones_like(like), rate, key)

    def _dropped(self, inputs: Tensor, h: Tensor, training: bool | None) -> tuple[Tensor, Tensor]:
        if training and self.dropout:
            inputs = inputs * self.get_dropout_mask(inputs)
        if training and self.recurrent_dropout:
            h = h * self.get_recurrent_dropout_mask(h)
        return inputs, h

    def _arithmetic(self) -> Cell:
        def raw(function: Any) -> Any:
            is_ours = registry.home(function) == "keras.activations"
            return _RAW.get(function.__name__, function) if is_ours else function

        gate = jax.nn.sigmoid if self._kind == "rnn" else raw(self.recurrent_activation)
        return Cell(self._kind, raw(self.activation), gate)

    def _kernel_weights(self) -> Weights:
        def read(weight: Any) -> Tensor:
            return weight.value.astype(self.compute_dtype)

        biases = () if self.bias is None else jnp.atleast_2d(read(self.bias))
        return Weights(read(self.kernel), read(self.recurrent_kernel), *biases)

    def call(self, inputs: Tensor, states: Any, training: bool | None = False) -> Any:
        current = tuple(tree.flatten(states))
        new = self._advance(*self._dropped(inputs, current[0], training), current)
        return new[0], list(new) if tree.is_nested(states) else new[0]

    def _advance(self, x: Tensor, h: Tensor, states: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        """The next states. `x` and `h` are the input and the first state, after dropout."""
        cell, weights = self._arithmetic(), self._kernel_weights()
        return cell.advance(cell.join(affine(x, weights.kernel), h, weights), states)


class SimpleRNNCell(GatedCell):
    """One step of `SimpleRNN`, to give to `RNN` or to use in a loop of your own.

    `cell(inputs, [state])` takes `(batch, features)`, and returns the output and the new states.
    """

    _kind, _gates = "rnn", 1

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
        kernel_constraint: Identifier = None,
        recurrent_constraint: Identifier = None,
        bias_constraint: Identifier = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(arguments(locals()), **kwargs)

    def call(self, sequence: Tensor, states: Any, training: bool | None = False) -> Any:
        return super().call(sequence, states, training)


class GRUCell(GatedCell):
    """One step of `GRU`, to give to `RNN` or to use in a loop of your own.

    `cell(inputs, [state])` takes `(batch, features)`, and returns the output and the new states.
    """

    _kind, _gates = "gru", 3
    _seeds_dropout_first = False
    reset_after: bool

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
        kernel_constraint: Identifier = None,
        recurrent_constraint: Identifier = None,
        bias_constraint: Identifier = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        reset_after: bool = True,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(arguments(locals()), **kwargs)

    def build(self, input_shape: Shape) -> None:
        self._create((input_shape[-1],), (self.units,), (2,) if self.reset_after else ())

    def _advance(self, x: Tensor, h: Tensor, states: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        if self.reset_after:
            return super()._advance(x, h, states)
        weights, gate = self._kernel_weights(), self.recurrent_activation
        keep, reset, candidate = jnp.split(affine(x, weights.kernel, weights.bias), 3, axis=-1)
        to_keep, to_reset, to_candidate = jnp.split(weights.recurrent_kernel, 3, axis=-1)
        keep, reset = gate(keep + h @ to_keep), gate(reset + h @ to_reset)
        candidate = self.activation(candidate + (reset * h) @ to_candidate)
        return (keep * states[0] + (1 - keep) * candidate,)


class LSTMCell(GatedCell):
    """One step of `LSTM`, to give to `RNN` or to use in a loop of your own.

    `cell(inputs, states)` takes `(batch, features)`, and returns the output and the new states. Its
    states are the output and the memory, each `(batch, units)`.

    >>> cell = layers.LSTMCell(4)
    >>> output, states = cell(ops.ones((2, 3)), cell.get_initial_state(batch_size=2))
    >>> output.shape, len(states)
    ((2, 4), 2)
    """

    _kind, _gates = "lstm", 4
    _seeds_dropout_first = False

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
        kernel_constraint: Identifier = None,
        recurrent_constraint: Identifier = None,
        bias_constraint: Identifier = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(arguments(locals()), **kwargs)
