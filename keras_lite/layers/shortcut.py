"""Compiled functions that a layer keeps, and the shortcut that they give to eager calls."""

from __future__ import annotations

import inspect
from typing import Any

import jax
import numpy as np

from keras_lite.core import registry, settings, traits
from keras_lite.core.context import context, revision
from keras_lite.core.traits import Trait
from keras_lite.layers.weights import WeightOwner
from keras_lite.runtime.engine import Compiled


class CompiledCache(WeightOwner):
    """Drops what was compiled when the layers change in a way that a trace would have seen."""

    _runs_on_host: bool
    supports_jit: bool
    #: True for built-in layers that run the user's functions, which must stay debuggable.
    _calls_user_code = False
    _edit_count = 0
    _seen_revision = -1
    _settings_fingerprint: Any = None
    _run_call: Any

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        is_edit = self.built and context.layer is None and context.frame is None
        if is_edit and name not in self._untracked and self._follows_edits():
            vars(self)["_edit_count"] = self._edit_count + 1
            revision.advance()

    def _follows_edits(self) -> bool:
        """The user's classes keep notes in attributes too, which should cost no compile."""
        return traits.has(self, Trait.CONVENTIONAL)

    def __getstate__(self) -> dict[str, Any]:
        dropped = ("_compiled_cache", "_seen_revision", "_settings_fingerprint")
        return {name: value for name, value in vars(self).items() if name not in dropped}

    def _forget_compiled(self) -> None:
        vars(self)["_compiled_cache"] = {}

    def _compiled_functions(self) -> dict[Any, Any]:
        """A table that is emptied whenever its entries go stale."""
        if self._seen_revision != revision.number:
            fingerprint = (
                [(id(x), x._trainable, x._edit_count) for x in self._flatten_layers()],
                [(id(v), v.trainable) for v in self.variables],
                id(getattr(self, "optimizer", None)),
                settings.values.traced(),
            )
            if fingerprint != self._settings_fingerprint:
                self._forget_compiled()
            vars(self).update(_seen_revision=revision.number, _settings_fingerprint=fingerprint)
        return vars(self)["_compiled_cache"]

    def _compiled_call_for(self, args: Any, kwargs: Any) -> Compiled | None:
        """This layer's call, compiled, if it holds none of the user's code to step through."""
        cache = self._compiled_functions()
        if "call" not in cache:
            is_ours = all(map(_is_all_ours, self._flatten_layers()))
            cache["call"] = Compiled(self._run_in, lambda: self.variables) if is_ours else None
        is_plain = cache["call"] is not None and all(
            map(_is_plain, jax.tree.leaves((args, kwargs)))
        )
        return cache["call"] if is_plain else None

    def _run_in(self, training: bool | None, autocast: str | None, args: Any, kwargs: Any) -> Any:
        with context.using(training=training, autocast=autocast):
            return self._run_call(args, kwargs)


def _is_plain(x: Any) -> bool:
    """Not a Python number, since each new one would compile again."""
    return isinstance(x, (jax.Array, bool)) or (type(x) is np.ndarray and x.dtype.kind in "biuf")


def _is_all_ours(layer: Any) -> bool:
    callables = [x for x in vars(layer).values() if callable(x)]
    return (
        layer.built
        and layer.supports_jit
        and not (layer._calls_user_code or layer._runs_on_host)
        and all(
            (registry.home(x) if inspect.isroutine(x) else traits.has(x, Trait.PURE))
            for x in (layer, *callables)
        )
    )
