"""Calls of a layer on real values: one compiled program, if it holds none of the user's code."""

from __future__ import annotations

import functools
import inspect
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from keras_lite.core import registry, state, traits
from keras_lite.core.context import context
from keras_lite.core.traits import Trait
from keras_lite.core.types import Tensor
from keras_lite.runtime import views
from keras_lite.runtime.engine import Compiled
from keras_lite.runtime.program import Program

if TYPE_CHECKING:
    from keras_lite.layers.layer import Layer


def call_eagerly(layer: Layer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`layer(*args, **kwargs)`, outside all transforms."""
    program, arrays = _program_for(layer, args, kwargs)
    if program is None:
        run = functools.partial(layer._run_call, args, kwargs)
    else:
        run = functools.partial(program.run_checked, arrays)
    if context.layer is not None:
        return run()
    state.clear_losses(layer._all_layers)
    if context.view is not None or (program is not None and program.only_reads):
        return run()
    with views.reading(layer, own_too=False):
        return run()


def _program_for(layer: Layer, args: Any, kwargs: Any) -> tuple[Program | None, list[Tensor]]:
    if not (layer.built and layer._compiles_whole and traits.has(layer, Trait.PURE)):
        return None, []
    if context.held_keys or context.excused is not None:  # arrays that a trace would freeze
        return None, []
    if not all(map(_is_plain, jax.tree.leaves((args, kwargs)))):
        return None, []
    if (compiled := layer._compiled_cache.get("call")) is None:
        compiled = layer._compiled_cache["call"] = Compiled(
            functools.partial(_run_in, layer),
            lambda: layer.variables,
            is_wanted=lambda: all(map(_is_pure, layer._all_layers())),
            optional=True,
        )
    return compiled.prepare(context.training, context.autocast, args, kwargs)


def _run_in(layer: Layer, training: bool | None, autocast: Any, args: Any, kwargs: Any) -> Any:
    with context.using(training=training, autocast=autocast):
        return layer._run_call(args, kwargs)


def _is_plain(x: Any) -> bool:
    """Not a Python number, since each new one would compile again."""
    return (type(x) is np.ndarray and x.dtype.kind in "biuf") or isinstance(x, (jax.Array, bool))


def _is_pure(layer: Layer) -> bool:
    """Whether nobody would miss the Python of `layer`, or of the functions that it holds."""
    names = [name for name, x in tuple(vars(layer).items()) if callable(x)]
    # By `getattr`, so that the answer goes stale with these attributes.
    held = [getattr(layer, name) for name in names if name not in layer._untracked]
    return (
        layer.built
        and layer.supports_jit
        and not (layer._calls_user_code or layer._runs_on_host)
        and traits.method_has(layer, "call", Trait.PURE)
        and all(
            registry.home(x) if inspect.isroutine(x) else traits.has(x, Trait.PURE)
            for x in (layer, *held)
        )
    )
