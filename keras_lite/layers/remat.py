"""Trading time for memory: results that the backward pass recomputes instead of keeping."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import jax

from keras_lite import tree
from keras_lite.core import logits, masks, symbolic
from keras_lite.core.arguments import one_of
from keras_lite.core.context import context, is_eager
from keras_lite.core.frames import ScratchFrame
from keras_lite.core.state import Effects
from keras_lite.core.variable import unwrap

# Pickled layers name the module that RematScope had when they were written.
sys.modules["keras_lite.core.remat"] = sys.modules[__name__]


def remat(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, with its intermediate results recomputed for the gradient instead of stored.

    `f` may call layers: their updates, losses, masks and random numbers work as they do without it.
    """

    @functools.wraps(f, updated=())
    def recomputed(*args: Any, **kwargs: Any) -> Any:
        if symbolic.any_symbolic(args, kwargs):
            raise ValueError(
                "`remat` got a symbolic tensor; use it inside a layer's `call`, or create the "
                "layers in a `RematScope`."
            )
        if is_eager():
            return f(*args, **kwargs)
        effects, inside = Effects(), []

        # The arguments are closed over, so that they keep their masks and Python values stay such.
        def pure() -> Any:
            result, changes = effects.capture(lambda: unwrap(f(*args, **kwargs)))
            inside.append(result)
            arrays = [x for x in tree.flatten(result) if isinstance(x, jax.Array)]
            return [(x, masks.get_mask(x), logits.get(x)) for x in arrays], changes

        tagged, changes = jax.checkpoint(pure)()
        effects.commit(changes)
        arrays = (logits.put(masks.with_mask(x, mask), found) for x, mask, found in tagged)
        return tree.map_structure(
            lambda x: next(arrays) if isinstance(x, jax.Array) else x, inside.pop()
        )

    return recomputed


class RematScope:
    """Applies `remat` to the layers that are created in a `with` block.

    Training then recomputes their intermediate results for the gradient instead of storing them,
    which takes less memory and more time.

    Args:
        mode: `"full"` covers all of those layers, `"activations"` their activation functions alone,
            `"larger_than"` and `"list_of_layers"` those that the next arguments pick, and `None`
            none.
        output_size_threshold: `"larger_than"` picks layers with an output of more elements than
            this.
        layer_names: `"list_of_layers"` picks the layers with these names.
    """

    def __init__(
        self,
        mode: str | None = "full",
        output_size_threshold: int = 1024,
        layer_names: Sequence[str] | None = None,
    ) -> None:
        modes = ("full", "activations", "larger_than", "list_of_layers", None)
        self.mode = one_of("mode", mode, modes)
        self.output_size_threshold = output_size_threshold
        self.layer_names = list(layer_names or ())
        self._outer: list[RematScope | None] = []

    def __enter__(self) -> RematScope:
        self._outer.append(context.remat)
        context.remat = None if self.mode is None else self
        return self

    def __exit__(self, *error: object) -> None:
        context.remat = self._outer.pop()

    def _call(self, layer: Any, call: Any) -> Any:
        run = functools.partial(layer.call, *call.args, **call.kwargs)
        if is_eager() or layer._runs_on_host or isinstance(context.frame, ScratchFrame):
            return run()
        if self.mode == "activations":
            return _with_recomputed_activation(layer, run)
        is_chosen = (
            self.mode == "full"
            or (self.mode == "list_of_layers" and layer.name in self.layer_names)
            or (self.mode == "larger_than" and self._is_large(run))
        )
        return remat(run)() if is_chosen else run()

    def _is_large(self, run: Callable[[], Any]) -> bool:
        with ScratchFrame():
            outputs = jax.tree.leaves(jax.eval_shape(lambda: unwrap(run())))
        limit = self.output_size_threshold
        return any(not isinstance(x.size, int) or x.size > limit for x in outputs)


def _with_recomputed_activation(layer: Any, run: Callable[[], Any]) -> Any:
    with layer._build_state.lock:  # or two threads could leave the wrapper in place
        if not callable(activation := getattr(layer, "activation", None)):
            return run()
        vars(layer)["activation"] = remat(activation)
        try:
            return run()
        finally:
            vars(layer)["activation"] = activation
