"""A recurrent layer run in both directions."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from keras_lite.core import traits
from keras_lite.core.arguments import one_of
from keras_lite.core.masks import with_mask
from keras_lite.core.serialization import copy_through_config
from keras_lite.core.traits import Trait
from keras_lite.core.types import Shape, Tensor
from keras_lite.kernels import choice
from keras_lite.kernels.recurrent.cells import Cell
from keras_lite.kernels.recurrent.run import run
from keras_lite.layers.layer import Layer
from keras_lite.layers.recurrent.cells import GatedCell
from keras_lite.layers.recurrent.rnn import RNN, step_mask
from keras_lite.layers.recurrent.wrappers import Recurrent

_MERGES: dict[str | None, Any] = {
    "sum": jnp.add,
    "mul": jnp.multiply,
    "ave": lambda a, b: (a + b) / 2,
    "concat": lambda a, b: jnp.concatenate([a, b], axis=-1),
    None: None,
}


class Bidirectional(Recurrent):
    """Reads sequences both ways, with one copy of a recurrent layer forwards and another backwards.

    It is called like that layer. The backward outputs are put back in the input's order, so that
    each step's two outputs line up. States, given or returned, list the forward ones first.

    Args:
        layer: A recurrent layer, such as `LSTM(8)`. It is copied, and its own weights are not used.
        merge_mode: How the two outputs are joined: `"concat"` along the last axis, `"sum"`, `"mul"`
            or `"ave"`. `None` returns both.
        weights: Arrays that are given to `set_weights` once the layer is built.
        backward_layer: A layer to use in place of the second copy. It must differ from `layer` in
            `go_backwards`, and agree in `stateful`, `return_sequences` and `return_state`.

    >>> layers.Bidirectional(layers.LSTM(4))(ops.ones((2, 5, 3))).shape
    (2, 8)
    """

    _config_omit = ("weights",)

    def __init__(
        self,
        layer: Layer,
        merge_mode: str | None = "concat",
        weights: Any = None,
        backward_layer: Layer | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.merge_mode = one_of("merge_mode", merge_mode, _MERGES)
        given = _recurrent("layer", layer)
        name = given.name.removeprefix("forward_")
        self.forward_layer = _copy(given, name=f"forward_{name}")
        if backward_layer is None:
            backward_layer = _copy(
                given, name=f"backward_{name}", go_backwards=not given.go_backwards
            )
        self.backward_layer = _recurrent("backward_layer", backward_layer)
        if self.backward_layer.go_backwards == given.go_backwards:
            raise ValueError("Both layers run the same way; flip `go_backwards` on one of them.")
        for option in ("stateful", "return_sequences", "return_state"):
            if getattr(given, option) != getattr(self.backward_layer, option):
                raise ValueError(f"The two layers differ in `{option}`; give both the same value.")
        self.stateful, self.return_state = given.stateful, given.return_state
        self.return_sequences = given.return_sequences
        for half in self._halves():  # Held outputs would not line up between the directions.
            half.zero_output_for_mask = self.return_sequences
        self._first_weights = weights
        self._given_batch_shape = self._given_batch_shape or given._given_batch_shape
        self.input_spec = given.input_spec
        self._pass_on(kwargs)

    def _halves(self) -> tuple[Any, Any]:
        return self.forward_layer, self.backward_layer

    def _base_config(self) -> dict[str, Any]:
        return {**super()._base_config(), "layer": self.forward_layer}

    @property
    def states(self) -> Any:
        """The carried states of a stateful layer, the forward ones first."""
        forward, backward = (half.states for half in self._halves())
        return (*forward, *backward) if forward and backward else None

    def reset_state(self) -> None:
        """Set the carried states to zeros."""
        for half in self._halves():
            half.reset_state()

    def reset_states(self) -> None:
        """Another spelling of `reset_state`."""
        self.reset_state()

    def build(self, sequences_shape: Shape, initial_state_shape: Shape = None) -> None:
        for half in self._halves():
            if not half.built:
                half.build(sequences_shape)
        self.input_spec = self.forward_layer.input_spec
        if self._first_weights is not None:
            self.set_weights(self._first_weights)
            self._first_weights = None

    def compute_mask(self, _: Any, mask: Any) -> Any:
        """Only sequences of outputs keep the mask."""
        mask = self._mask_out(mask, self.forward_layer.go_backwards)
        return mask if self.merge_mode else (mask, mask)

    def call(
        self,
        sequences: Tensor,
        initial_state: Any = None,
        mask: Any = None,
        training: bool | None = None,
    ) -> Any:
        mask = self._mask_in(sequences, mask)
        firsts: Any = None, None
        if initial_state is not None:
            count = len(getattr(self.forward_layer, "state_size", initial_state[::2]))
            firsts = initial_state[:count], initial_state[count:]
        results = self._together(sequences, firsts, mask, training) or [
            half(with_mask(sequences, None), **_given(initial_state=first, mask=mask))
            for half, first in zip(self._halves(), firsts)
        ]
        (forward, *states), (backward, *more) = (r if self.return_state else [r] for r in results)
        backward = jnp.flip(backward, 1) if self.return_sequences else backward
        if self.merge_mode is None:
            return forward, backward, *states, *more
        widths = forward.shape[-1], backward.shape[-1]
        if self.merge_mode != "concat" and len(set(widths) - {1}) > 1:
            raise ValueError(
                f"Layer '{self.name}' cannot merge outputs of the widths {widths} by "
                f'"{self.merge_mode}"; give both layers the same `units`, or use "concat".'
            )
        merged = _MERGES[self.merge_mode](forward, backward)
        return (merged, *states, *more) if self.return_state else merged

    def _together(self, x: Tensor, firsts: Any, mask: Any, training: Any) -> list[Any] | None:
        """Both results from one call of a kernel, if the layers differ only in their weights."""
        halves = self._halves()
        if self.forward_layer.go_backwards or not all(map(_is_ordinary, halves)):
            return None
        mask = step_mask(mask, x, self.name)
        traits = {
            (half._kernel_cell(mask, training), *half.state_size[:1], half.use_cudnn)
            for half in halves
        }
        cell, units, request = next(iter(traits))
        if len(traits) > 1 or not isinstance(cell, Cell):
            return None
        if any(
            half.compute_dtype != x.dtype or (training and half.cell.dropout) for half in halves
        ):
            return None
        states = [half._first_states(x.shape[0], first) for half, first in zip(halves, firsts)]
        directions = [(half.cell._kernel_weights(), tuple(s)) for half, s in zip(halves, states)]
        kernel = choice.recurrent(cell, x, request, units, directions=2)
        found = run(kernel, cell, x, mask, directions, self.return_sequences)
        masks = mask, None if mask is None else jnp.flip(mask, 1)
        return [
            half._result(*half._from_kernel(*own, own_mask, first))
            for half, own, own_mask, first in zip(halves, found, masks, states)
        ]


def _is_ordinary(layer: Any) -> bool:
    plain = (
        isinstance(layer, RNN)
        and traits.has(layer, Trait.CONVENTIONAL)
        and isinstance(layer.cell, GatedCell)
    )
    return plain and layer.activity_regularizer is None


def _given(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _recurrent(name: str, layer: Any) -> Any:
    if not isinstance(layer, Layer) or not hasattr(layer, "go_backwards"):
        raise ValueError(f"`{name}` is {layer!r}; pass a recurrent layer, such as `LSTM(8)`.")
    return layer


def _copy(layer: Any, **changes: Any) -> Any:
    twin = copy_through_config(layer, **changes)
    if hasattr(layer, "use_cudnn"):  # It is no part of the config.
        twin.use_cudnn = layer.use_cudnn
    return twin
