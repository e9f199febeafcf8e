"""One direction of an LSTM, a GRU or a plain recurrence."""

import dataclasses
from typing import Any

import jax

from keras_lite.kernels.native.kernel import Kernel
from keras_lite.kernels.native.library import call, shape_of
from keras_lite.kernels.recurrent import cells

_KINDS = ("rnn", "gru", "lstm")  # as `Kind` in native/cells.h


@dataclasses.dataclass(frozen=True)
class Recurrent(Kernel):
    """`(x, mask, *weights, h, c)` -> `cells.plain`'s outputs if `sequences`, and the last states.

    The batch is dealt into `groups`, each of which one thread runs.
    """

    cell: cells.Cell
    sequences: bool
    reverse: bool
    groups: int

    def _run(self, name: str, arrays: Any, results: Any, aliases: Any = None) -> list[Any]:
        kind, relu = _KINDS.index(self.cell.kind), self.cell.activation is jax.nn.relu
        settings = {"kind": kind, "relu": relu, "reverse": self.reverse, "groups": self.groups}
        return call(name, arrays, results, aliases, **settings)

    def plain(self, x: Any, mask: Any, *rest: Any) -> Any:
        if self.reverse:
            x, mask = x[:, ::-1], None if mask is None else mask[:, ::-1]
        states = tuple(state for state in rest[4:] if state is not None)
        outputs, states = cells.plain(self.cell, x, mask, cells.Weights(*rest[:4]), states)
        return outputs if self.sequences else None, states

    def forward(self, *args: Any) -> Any:
        return self._forward(args, [None] * 3)[0]

    def forward_saving(self, *args: Any) -> tuple[Any, Any]:
        (batch, time, _), (units, width) = args[0].shape, args[3].shape
        extra = {"rnn": None, "gru": width, "lstm": units}[self.cell.kind]
        return self._forward(args, [n and (batch * time, n) for n in (width, extra, units)])

    def _forward(self, args: Any, saved_shapes: list[Any]) -> tuple[Any, Any]:
        x, *_, first_h, first_c = args
        sequence = (*x.shape[:2], first_h.shape[1]) if self.sequences else None
        shapes = [sequence, first_h.shape, shape_of(first_c), *saved_shapes]
        outputs, h, c, *saved = self._run("recurrent", args, shapes)
        return (outputs, (h,) if c is None else (h, c)), saved

    def backward(self, args: Any, results: Any, cotangent: Any, wanted: tuple[bool, ...]) -> Any:
        (d_outputs, d_states), saved = cotangent, results[1]
        arrays = [*args[:4], d_outputs, *(*d_states, None)[:2], *saved]
        shapes = map(shape_of, [args[0] if wanted[0] else None, *args[2:], *saved[:2]])
        dx, *rest = self._run("recurrent_gradient", arrays, list(shapes), {7: 7, 8: 8})
        return dx, None, *rest[:6]
