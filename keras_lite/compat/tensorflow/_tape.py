"""`tf.GradientTape`, and ops that shape gradients."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp

from keras_lite import ops, tree
from keras_lite.compat.arrays import HostTensor, on_device
from keras_lite.compat.tensorflow import _op
from keras_lite.compat.tensorflow._op import defined, op
from keras_lite.compat.tensorflow._recorder import Log, recording
from keras_lite.core.arguments import one_of
from keras_lite.core.context import eagerly
from keras_lite.core.types import Tensor
from keras_lite.core.variable import Variable
from keras_lite.layers.remat import remat

UnconnectedGradients = types.SimpleNamespace(NONE="none", ZERO="zero")


def _tensor(x: Any) -> Any:
    return _op.to_jax(_op.convert(x))


class GradientTape:
    """Records what runs in its `with` block, so as to differentiate it afterwards.

    Args:
        persistent: Whether it may be asked for gradients more than once.
        watch_accessed_variables: Whether trainable Variables are watched without `watch`.
    """

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._persistent, self._is_spent = persistent, False
        self._log = Log(watch_accessed_variables)

    def __enter__(self) -> GradientTape:
        if self._log.is_recording:
            raise ValueError("This tape is already recording; use a second tape inside it.")
        self._block = recording(self._log)
        self._block.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self._block.__exit__(*error)

    def watch(self, tensor: Any) -> None:
        """Follow a tensor or a Variable, or a nest of them, from here on."""
        for x in tree.flatten(tensor):
            if isinstance(x, Variable):
                self._log.reads.setdefault(x, {})
                continue
            if isinstance(x, HostTensor) and on_device(x) is x:
                # NumPy's arithmetic is invisible to a tape, so a JAX array takes over.
                with eagerly():
                    vars(x)["__jax_array__"] = functools.partial(lambda twin: twin, _tensor(x))
            if not isinstance(x := on_device(x), jax.Array):
                raise ValueError(
                    f"A tape cannot watch a {type(x).__name__}; make it a tensor first, with "
                    "`x = tf.convert_to_tensor(x)`."
                )
            if jnp.issubdtype(x.dtype, jnp.inexact):
                self._log.followed[id(x)] = x

    def watched_variables(self) -> tuple[Variable, ...]:
        """The Variables that this tape follows."""
        return tuple(self._log.reads)

    @contextmanager
    def stop_recording(self) -> Iterator[None]:
        """In a `with` block, record nothing."""
        was_recording, self._log.is_recording = self._log.is_recording, False
        try:
            yield
        finally:
            self._log.is_recording = was_recording

    def reset(self) -> None:
        """Forget all that was recorded and watched."""
        self._log.clear()
        self._is_spent = False

    @contextmanager
    def _spending(self) -> Iterator[None]:
        if self._is_spent:
            raise RuntimeError(
                "This tape has already given its gradients; ask for all sources in one call, or "
                "use `tf.GradientTape(persistent=True)`."
            )
        self._log.is_recording &= self._persistent
        yield
        if not self._persistent:
            self._log.release()
            self._is_spent = True

    def _arrays_of(self, x: Any) -> list[Any]:
        if isinstance(x, Variable):
            return list(self._log.reads.get(x, {}).values())
        if not isinstance(x, (jax.Array, HostTensor)):
            raise TypeError(
                f"A gradient was asked of, or for, a {type(x).__name__}; pass tensors or "
                "Variables, and compute the loss with `tf.*` ops, not with NumPy."
            )
        return [on_device(x)]

    def _gradients(self, pairs: list[tuple[Any, Any]], sources: Any, unconnected: str) -> list[Any]:
        is_zero = one_of("unconnected_gradients", unconnected, ("none", "zero")) == "zero"
        seeds = [
            (
                x,
                jnp.ones_like(x)
                if weight is None
                else _tensor(weight).astype(x.dtype) + jnp.zeros_like(x),
            )
            for target, weight in pairs
            for x in self._arrays_of(target)[-1:]
        ]
        groups = [self._arrays_of(x) for x in sources]
        found = self._log.backward(seeds, {id(x) for group in groups for x in group})
        parts = [[found[id(x)] for x in group if id(x) in found] for group in groups]
        return [
            sum(own[1:], own[0]) if own else jnp.zeros_like(_tensor(x)) if is_zero else None
            for x, own in zip(sources, parts)
        ]

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: str = "none",
    ) -> Any:
        """The gradient of the sum of `target` for each of `sources`, nested like them.

        It is `None`, or zeros on request, for a source on which the target does not depend.
        """
        targets = tree.flatten(target)
        weights = [None] * len(targets) if output_gradients is None else [output_gradients]
        if output_gradients is not None and tree.is_nested(target):
            weights = tree.flatten(output_gradients)
        with self._spending():
            pairs = list(zip(targets, weights, strict=True))
            gradients = self._gradients(pairs, tree.flatten(sources), unconnected_gradients)
        return tree.pack_sequence_as(sources, gradients)

    def _rows(self, target: Any, sources: list[Any], weights: Any, unconnected: str) -> list[Any]:
        with self._spending():
            return jax.vmap(lambda x: self._gradients([(target, x)], sources, unconnected))(weights)

    def jacobian(self, target: Any, sources: Any, unconnected_gradients: str = "none") -> Any:
        """The derivative of each entry of `target`: shapes are `target.shape + source.shape`."""
        weights = jnp.eye(target.size).reshape(-1, *target.shape)
        rows = self._rows(target, tree.flatten(sources), weights, unconnected_gradients)
        shaped = [x if x is None else x.reshape(*target.shape, *x.shape[1:]) for x in rows]
        return tree.pack_sequence_as(sources, shaped)

    def batch_jacobian(self, target: Any, source: Any, unconnected_gradients: str = "none") -> Any:
        """The Jacobian of each row of `target` for the same row of `source`."""
        if min(target.ndim, source.ndim) < 2 or target.shape[0] != source.shape[0]:
            raise ValueError(
                f"The shapes are {target.shape} and {source.shape}; give both one batch size and "
                "at least one more axis."
            )
        weights = jnp.eye(target.size // target.shape[0]).reshape(-1, 1, *target.shape[1:])
        (rows,) = self._rows(target, [source], weights, unconnected_gradients)
        shape = (*target.shape, *source.shape[1:])
        return (
            jnp.zeros(shape, target.dtype) if rows is None else rows.swapaxes(0, 1).reshape(shape)
        )


@op(host=False)
def stop_gradient(input: Tensor) -> Tensor:
    """The same values, through which no gradient flows."""
    return jax.lax.stop_gradient(input)


def custom_gradient(f: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate `f`, which returns its result and a function of the upstream gradients."""
    is_method = next(iter(inspect.signature(f).parameters), None) == "self"

    @functools.wraps(f)
    def call(*args: Any, **kwargs: Any) -> Any:
        inputs = [_tensor(x) for x in args[is_method:]]

        def on_arrays(*arrays: Any) -> Any:
            with GradientTape() as tape:
                result, backward = f(*args[:is_method], *arrays, **kwargs)
            if used := tape.watched_variables():
                raise NotImplementedError(
                    f"`{f.__name__}` uses the variable '{used[0].path}' in a custom gradient; "
                    "pass it as an argument, and return its gradient with the others."
                )

            def gradients(upstream: Any) -> tuple[Any, ...]:
                found = backward(*upstream) if tree.is_nested(upstream) else backward(upstream)
                pairs = zip(arrays, tree.flatten(found), strict=True)
                return tuple(g if g is None else jnp.zeros_like(x) + _tensor(g) for x, g in pairs)

            return tree.map_structure(_tensor, result), gradients

        return ops.custom_gradient(on_arrays)(*inputs)

    return call


def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, computed again for the backward pass instead of keeping its activations."""
    return remat(f)


__all__ = defined(globals(), "UnconnectedGradients")
