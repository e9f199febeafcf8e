"""The loop over time, for any cell."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite import tree
from keras_lite.core import quirks, registry, shapes
from keras_lite.core.context import context
from keras_lite.core.frames import ScratchFrame
from keras_lite.core.logging import warn
from keras_lite.core.quirks import Quirk
from keras_lite.core.tracking import Tracked
from keras_lite.core.types import Shape, Tensor
from keras_lite.core.variable import Variable, unwrap
from keras_lite.kernels import choice
from keras_lite.kernels.recurrent.cells import Cell
from keras_lite.kernels.recurrent.run import hold_outputs, run
from keras_lite.layers.input_spec import InputSpec
from keras_lite.layers.layer import Layer
from keras_lite.layers.recurrent.cells import GatedCell, GRUCell, LSTMCell, SimpleRNNCell
from keras_lite.layers.recurrent.wrappers import Enclosing, Recurrent
from keras_lite.ops import control_flow


class StackedRNNCells(Enclosing):
    """Several cells as one: each takes the output of the one before, and has its own states.

    Args:
        cells: The recurrent cells, from the one that gets the input to the one that gives the
            output.
    """

    def __init__(self, cells: Sequence[Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cells = [_checked_cell(cell) for cell in cells]
        self._pass_on(kwargs)

    @property
    def state_size(self) -> list[Any]:
        """Each cell's `state_size`."""
        return [cell.state_size for cell in self.cells]

    @property
    def output_size(self) -> int:
        """The width of the last cell's output."""
        return _output_size(self.cells[-1])

    def get_initial_state(self, batch_size: int | None = None) -> list[Any]:
        """Each cell's states: a list, or a tensor if all that the cell gives is one size."""
        states = [_initial_state(cell, batch_size, self.compute_dtype) for cell in self.cells]
        return [
            own if hasattr(cell, "get_initial_state") or tree.is_nested(cell.state_size) else own[0]
            for cell, own in zip(self.cells, states)
        ]

    def build(self, input_shape: Shape) -> None:
        for cell in self.cells:
            _build(cell, input_shape)
            input_shape = (input_shape[0], _output_size(cell))

    def call(
        self, inputs: Tensor, states: Any, training: bool | None = False, **kwargs: Any
    ) -> Any:
        new_states = []
        for cell, own in zip(self.cells, states, strict=True):
            inputs, new = cell(inputs, _listed(own), **kwargs)
            new_states.append(tree.pack_sequence_as(own, tree.flatten(new)))
        return inputs, new_states


class _Carried(Tracked):
    """The states of a stateful layer. They are no weights, so no model file holds them."""

    def __init__(self, states: Any) -> None:
        self.states = states


class RNN(Recurrent):
    """Runs a cell over the steps of `(batch, time, ...)`, and hands its states from step to step.

    Call it as `layer(sequences, initial_state=None, mask=None)`. A masked step leaves the states as
    they were, and the final output is that of the last real step.

    Args:
        cell: A layer with a `state_size` and a `call(inputs, states)` that returns the output and
            the new states. A list of cells is stacked.
        return_sequences: Whether to return the output of every step, with a time axis, instead of
            the last one. A recurrent layer that feeds another needs it.
        return_state: Whether to return the last states too, as `(output, *states)`.
        go_backwards: Whether to start at the last step. Outputs and their mask then come in the
            order in which they were computed.
        stateful: Whether each batch starts from the last states of the one before, until
            `reset_state()`. That needs a fixed batch size.
        unroll: Whether to compile a copy of the cell for each step instead of a loop. That needs a
            fixed number of steps, and suits only a small one.
        zero_output_for_mask: Whether a masked step's output is zeros, instead of the first state.

    >>> layer = layers.RNN([layers.GRUCell(8), layers.GRUCell(4)], return_sequences=True)
    >>> layer(ops.ones((2, 5, 3))).shape
    (2, 5, 4)
    """

    _config_extra: tuple[str, ...] = ("zero_output_for_mask",)
    use_cudnn: bool | str = "auto"
    _carried: _Carried | None = None

    def __init__(
        self,
        cell: Any,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        unroll: bool = False,
        zero_output_for_mask: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.cell: Any = (
            StackedRNNCells(cell) if isinstance(cell, (list, tuple)) else _checked_cell(cell)
        )
        self.return_sequences, self.return_state = return_sequences, return_state
        self.go_backwards, self.stateful, self.unroll = go_backwards, stateful, unroll
        self.zero_output_for_mask = zero_output_for_mask
        self.state_size = _listed(self.cell.state_size)
        self.input_spec = InputSpec(min_ndim=3)
        self._pass_on(kwargs)

    # States

    @property
    def states(self) -> Any:
        """The Variables that a stateful layer carries from batch to batch, once it is built."""
        return self._carried and self._carried.states

    def get_initial_state(self, batch_size: int) -> list[Any]:
        """The states that a sequence starts from, unless others are given."""
        return _initial_state(self.cell, batch_size, self.compute_dtype)

    def reset_state(self) -> None:
        """Set the carried states to zeros."""
        for state in tree.flatten(self.states or []):
            state.assign(np.zeros(state.shape, state.dtype))

    def reset_states(self) -> None:
        """Another spelling of `reset_state`."""
        self.reset_state()

    def build(self, sequences_shape: Shape, initial_state_shape: Shape = None) -> None:
        _build(self.cell, (sequences_shape[0], *sequences_shape[2:]))
        if self.stateful and sequences_shape[0] is None:
            raise ValueError(
                f"The stateful layer '{self.name}' needs a fixed batch size; give the model's "
                "`Input` a `batch_size`."
            )
        if self.stateful:
            options: Any = {"dtype": self.variable_dtype, "trainable": False, "name": "rnn_state"}
            states = self.get_initial_state(sequences_shape[0])
            self._carried = _Carried(tree.map_structure(lambda s: Variable(s, **options), states))

    def _first_states(self, batch: Any, given: Any) -> Any:
        expected = self.get_initial_state(batch)
        source = "`initial_state`"
        if given is None and self.stateful:
            given, source = self.states, "the carried state (keep the batch size fixed)"
        if given is None:
            return expected
        wanted, found = tree.flatten(expected), tree.flatten(unwrap(given))
        if not _fit(found, wanted):
            raise ValueError(
                f"Layer '{self.name}' needs states of the shapes {[s.shape for s in wanted]}, but "
                f"{source} has {[np.shape(s) for s in found]}."
            )
        found = [jnp.asarray(state, like.dtype) for state, like in zip(found, wanted)]
        return tree.pack_sequence_as(expected, found)

    # Calling

    def call(
        self,
        sequences: Tensor,
        initial_state: Any = None,
        mask: Any = None,
        training: bool | None = False,
    ) -> Any:
        states = self._first_states(sequences.shape[0], initial_state)
        with self._same_dropout_throughout(training):
            mask = step_mask(self._mask_in(sequences, mask), sequences, self.name)
            loop = self.inner_loop if context.decoding is None else self._resume
            return self._result(*loop(sequences, states, mask, training))

    def _resume(self, sequences: Tensor, first: Any, mask: Any, training: Any) -> Any:
        """`inner_loop` on new positions, from the states that the last decoding run ended in."""
        if self.go_backwards or self.stateful:
            raise ValueError(
                f"Layer '{self.name}' is stateful or runs backwards, so it cannot decode; use a "
                "forward layer without `stateful`."
            )
        run = context.decoding
        counted = run.counted(sequences.shape[1])
        with context.using(decoding=None):
            mask = counted if mask is None else counted & mask
            result = self.inner_loop(sequences, run.recall() or first, mask, training)
        run.keep(result[2])
        return result

    def _result(self, last: Any, outputs: Any, states: Any) -> Any:
        if self.stateful:
            for variable, value in zip(tree.flatten(self.states), tree.flatten(states)):
                variable.assign(value.astype(variable.dtype))
        output = outputs if self.return_sequences else last
        return (output, *states) if self.return_state else output

    def compute_mask(self, _: Any, mask: Any) -> Any:
        """Only a sequence of outputs keeps the mask."""
        mask = self._mask_out(mask, self.go_backwards)
        return [mask, *[None] * len(self.state_size)] if self.return_state else mask

    def _same_dropout_throughout(self, training: bool | None) -> AbstractContextManager[None]:
        cells = [c for c in self._all_layers() if training and isinstance(c, GatedCell)]
        kinds = ("dropout", "recurrent_dropout")
        keys = {(c, k): c.seed_generator.next() for c in cells for k in kinds if getattr(c, k)}
        return context.using(held_keys=context.held_keys | keys)

    def inner_loop(
        self, sequences: Tensor, initial_state: Any, mask: Any, training: bool | None = False
    ) -> tuple[Any, Any, Any]:
        """Return the last output, all outputs if `return_sequences`, and the last states."""
        cell = self._kernel_cell(mask, training)
        kernel = choice.recurrent(cell, sequences, self.use_cudnn, *self.state_size[:1])
        if self.go_backwards:
            sequences, mask = jax.tree.map(lambda x: jnp.flip(x, 1), (sequences, mask))
        if isinstance(cell, str):
            return self._step_through(sequences, initial_state, mask)
        if training and self.cell.dropout:
            step = jnp.zeros_like(sequences, shape=sequences.shape[::2])
            sequences = sequences * self.cell.get_dropout_mask(step)[:, None]
        direction = self.cell._kernel_weights(), tuple(initial_state)
        x = sequences.astype(self.compute_dtype)
        (found,) = run(kernel, cell, x, mask, [direction], self.return_sequences)
        return self._from_kernel(*found, mask, initial_state)

    def _kernel_cell(self, mask: Any, training: bool | None) -> Cell | str:
        """The cell's arithmetic for a kernel, or else the reason to call it step by step."""
        cell = self.cell
        if type(cell) not in (SimpleRNNCell, GRUCell, LSTMCell):
            return f"there is no fused kernel for {type(cell).__name__}"
        functions = [cell.activation, getattr(cell, "recurrent_activation", cell.activation)]
        obstacles = {
            "unroll is set": self.unroll,
            "recurrent dropout is active": training and cell.recurrent_dropout,
            "reset_after is False": not getattr(cell, "reset_after", True),
            "an activation is a layer or a function of your own": not all(
                inspect.isfunction(function) and registry.home(function) for function in functions
            ),
            "the cell has an activity regularizer": cell.activity_regularizer is not None,
            "the cell has another dtype": cell.compute_dtype != self.compute_dtype,
            "the mask has more than two axes": mask is not None and mask.ndim > 2,
        }
        return next((reason for reason, holds in obstacles.items() if holds), cell._arithmetic())

    def _from_kernel(
        self, outputs: Any, states: Any, mask: Any, first: Any
    ) -> tuple[Any, Any, Any]:
        last = states[0]
        if mask is not None and self.zero_output_for_mask and self._shows_masked_steps():
            last = jnp.where(mask[:, -1:], last, 0)
        elif mask is not None and self.return_sequences:
            outputs = hold_outputs(outputs, mask, first[0])
        return last, outputs, list(states)

    def _shows_masked_steps(self) -> bool:
        """Whether the output of a masked step can be returned, rather than the last real one."""
        return self.return_sequences or quirks.keeps(self, Quirk.MASKED_LAST_STEP)

    def _step_through(self, sequences: Tensor, first: Any, mask: Any) -> tuple[Any, Any, Any]:
        def advance(x: Tensor, states: Any) -> tuple[Any, Any]:
            output, new = self.cell(x, states)
            flat = zip(tree.flatten(new), tree.flatten(states), strict=True)
            return output, tree.pack_sequence_as(states, [a.astype(b.dtype) for a, b in flat])

        def step(carry: tuple[Any, Any], inputs: tuple[Tensor, Any]) -> tuple[Any, Any]:
            (states, previous), (x, valid) = carry, inputs
            output, new = advance(x, states)
            if valid is not None:
                output = _where(valid, output, self._masked_output(output, previous, states))
                new = _where(valid, new, states)
            return (new, output), output if self.return_sequences else None

        steps = jax.tree.map(lambda x: jnp.swapaxes(x, 0, 1), (sequences, mask))
        one = jax.ShapeDtypeStruct(steps[0].shape[1:], sequences.dtype)
        with ScratchFrame():
            output = jax.eval_shape(advance, one, first)[0]
        carry = first, jax.tree.map(jnp.zeros_like, output)
        if not self.unroll:
            carry, outputs = control_flow.scan(step, carry, steps)
        elif shapes.known(sequences.shape)[1] is None:
            raise ValueError(
                f"Layer '{self.name}' cannot unroll a sequence of unknown length; give the "
                "`Input` a fixed number of steps, or remove `unroll=True`."
            )
        else:
            each = []
            for t in range(sequences.shape[1]):
                carry, output = step(carry, jax.tree.map(lambda x, t=t: x[t], steps))
                each.append(output)
            outputs = jax.tree.map(lambda *ys: jnp.stack(ys), *each)
        return carry[1], jax.tree.map(lambda y: jnp.swapaxes(y, 0, 1), outputs), carry[0]

    def _masked_output(self, output: Any, previous: Any, states: Any) -> Any:
        """As in Keras, a loop gives the first state, and an unrolled one the previous output."""
        if self.zero_output_for_mask and self.unroll and self.return_sequences:
            warn(
                f"As in Keras, the unrolled layer '{self.name}' repeats its output at masked "
                "steps; remove `unroll=True` to get zeros there."
            )
        if self.unroll:
            return previous
        if self.zero_output_for_mask and self._shows_masked_steps():
            return jax.tree.map(jnp.zeros_like, output)
        cell = self.cell
        if isinstance(cell, StackedRNNCells):
            cell, states = cell.cells[-1], states[-1]
        state = tree.flatten(states)[0]
        fits = getattr(output, "shape", None) == state.shape
        # The first state of a built-in cell is its last output.
        is_state = fits and (isinstance(cell, GatedCell) or self._shows_masked_steps())
        return state.astype(output.dtype) if is_state else previous


def step_mask(mask: Any, sequences: Tensor, name: str) -> Tensor | None:
    """The mask of `sequences` as booleans, without a last axis of one."""
    mask = tree.flatten(mask)[0]
    if mask is None:
        return None
    if mask.ndim < 2 or not _fit([mask], [sequences], axes=2):
        raise ValueError(
            f"The mask of '{name}' has the shape {mask.shape}; give it one flag for each step, "
            f"{sequences.shape[:2]}."
        )
    return (mask[..., 0] if mask.shape[2:] == (1,) else mask).astype(bool)


def _fit(found: list[Any], wanted: list[Any], axes: int | None = None) -> bool:
    """Whether the shapes agree, as far as they are known."""
    pairs = [[shapes.known(np.shape(x)[:axes]) for x in pair] for pair in zip(found, wanted)]
    return len(found) == len(wanted) and all(
        len(a) == len(b) and all(m == n or None in (m, n) for m, n in zip(a, b)) for a, b in pairs
    )


def _where(valid: Tensor, new: Any, old: Any) -> Any:
    def select(a: Tensor, b: Tensor) -> Tensor:
        return jnp.where(valid.reshape(valid.shape + (1,) * (a.ndim - valid.ndim)), a, b)

    return jax.tree.map(select, new, old)


def _checked_cell(cell: Any) -> Any:
    for name in ("call", "state_size"):
        if not hasattr(cell, name):
            raise ValueError(f"{cell!r} is no recurrent cell; a cell needs `{name}`.")
    return cell


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _output_size(cell: Any) -> int:
    return getattr(cell, "output_size", None) or _listed(cell.state_size)[0]


def _initial_state(cell: Any, batch: Any, dtype: str) -> list[Any]:
    if hasattr(cell, "get_initial_state"):
        return _listed(cell.get_initial_state(batch_size=batch))
    return [jnp.zeros((batch, *_listed(size)), dtype) for size in _listed(cell.state_size)]


def _build(cell: Any, shape: Shape) -> None:
    """Build a cell that has a `build`. One that only holds layers builds at its first call."""
    if isinstance(cell, Layer) and not cell.built and cell._overrides_method("build"):
        cell.build(shape)
