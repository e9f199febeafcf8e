"""Logs the JAX primitives that run under a GradientTape, and walks a log backwards.

Values are never wrapped: a log knows them by identity. In compiled code each step is linearized as
it runs, so the forward pass runs once, as under `jax.grad`. On real values a step only keeps its
inputs, and its derivative is a small program that is compiled once and used again.
"""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core as jax_core

from keras_lite.core import state
from keras_lite.core.context import context
from keras_lite.core.frames import Frame
from keras_lite.core.types import Tensor
from keras_lite.core.variable import Variable


def is_differentiable(x: Any) -> bool:
    """Whether `x` is an array of floating or complex numbers."""
    return isinstance(x, jax.Array) and jnp.issubdtype(x.dtype, jnp.inexact)


@dataclasses.dataclass(frozen=True)
class _Call:
    """A primitive with its parameters, which for a custom derivative include the rule."""

    primitive: Any
    params: tuple[tuple[str, Any], ...]

    def __call__(self, *inputs: Any) -> list[Any]:
        outputs = self.primitive.bind(*inputs, **dict(self.params))
        return list(outputs) if self.primitive.multiple_results else [outputs]

    def linearized(self, places: tuple[int, ...], inputs: Sequence[Any]) -> tuple[Any, Any]:
        """The outputs, and a map from the floating ones' cotangents to those at `places`."""

        def run(*varied: Any) -> Any:
            given = dict(zip(places, varied))
            outputs = self(*(given.get(i, x) for i, x in enumerate(inputs)))
            others = [None if is_differentiable(x) else x for x in outputs]
            return list(filter(is_differentiable, outputs)), others

        floats, pullback, others = jax.vjp(run, *(inputs[i] for i in places), has_aux=True)
        remaining = iter(floats)
        return [next(remaining) if x is None else x for x in others], pullback

    def pull(self, places: tuple[int, ...], inputs: Sequence[Any], cotangents: Any) -> Any:
        """What `linearized` maps `cotangents` to, computed from the inputs alone."""
        return self.linearized(places, inputs)[1](cotangents)


_compiled_pull = jax.jit(_Call.pull, static_argnums=(0, 1))


@dataclasses.dataclass
class _Step:
    call: _Call
    inputs: Sequence[Any]
    places: tuple[int, ...]  # of the inputs that some log follows
    outputs: list[Any]  # the floating ones
    pullback: Callable[[Any], Any] | None

    def pull(self, cotangents: list[Any], wanted: set[int]) -> Iterator[tuple[Any, Any]]:
        """Pairs of an input whose id is in `wanted`, and its cotangent."""
        places = self.places
        # A log that is still open must see how the derivative depends on the inputs.
        if self.pullback is not None and not any(log.is_recording for log in _active.logs):
            results = self.pullback(cotangents)
        else:
            places = tuple(i for i in places if id(self.inputs[i]) in wanted)
            # A custom rule is a new function at every call, so compiling it would never pay.
            pull = _Call.pull if "subfuns" in dict(self.call.params) else _compiled_pull
            results = pull(self.call, places, self.inputs, cotangents)
        pairs = zip((self.inputs[i] for i in places), results)
        return ((x, cotangent) for x, cotangent in pairs if id(x) in wanted)


class Log:
    """What one tape has seen."""

    def __init__(self, watches_trainable: bool) -> None:
        self.is_recording = False
        self._watches_trainable = watches_trainable
        self.clear()

    def clear(self) -> None:
        """Forget everything."""
        #: For each watched Variable, the arrays that reading it gave.
        self.reads: dict[Variable, dict[int, Any]] = {}
        # Holding the arrays keeps their ids from being used again.
        self.followed: dict[int, Any] = {}
        self._steps: list[_Step] = []

    def release(self) -> None:
        """Let go of the arrays, and remember only which Variables were watched."""
        variables = list(self.reads)
        self.clear()
        self.reads = {variable: {} for variable in variables}

    def watches(self, variable: Variable) -> bool:
        """As in TensorFlow, freezing a layer does not hide its weights from a tape."""
        is_trainable = variable.trainable or variable._born_trainable
        return variable in self.reads or (self._watches_trainable and is_trainable)

    def add(self, step: _Step) -> None:
        """Append a step, and follow its outputs."""
        self._steps.append(step)
        self.followed.update((id(x), x) for x in step.outputs)

    def backward(self, seeds: list[tuple[Any, Any]], sources: set[int]) -> dict[int, Any]:
        """The cotangents of `sources`, by id, given (target, cotangent) pairs."""
        steps, wanted = [], set(sources)
        for step in self._steps:
            if any(id(step.inputs[i]) in wanted for i in step.places):
                steps.append(step)
                wanted.update(map(id, step.outputs))
        found: dict[int, Any] = {}

        def add(pairs: Any) -> None:
            for x, cotangent in pairs:
                found[id(x)] = found[id(x)] + cotangent if id(x) in found else cotangent

        add(pair for pair in seeds if id(pair[0]) in self.followed)
        for step in reversed(steps):
            given = [
                (found.get if id(x) in sources else found.pop)(id(x), None) for x in step.outputs
            ]
            if any(x is not None for x in given):
                filled = [
                    jnp.zeros_like(x) if c is None else c for x, c in zip(step.outputs, given)
                ]
                add(step.pull(filled, wanted))
        return found


class _Active(threading.local):
    logs: tuple[Log, ...] = ()


_active = _Active()


class _Recorder(jax.core.Trace):
    """Runs each primitive in the enclosing trace, and tells the logs that follow an input of it.

    Tapes that are open together share one, so that a step is linearized once for all of them.
    """

    def __init__(self, parent: Any) -> None:
        super().__init__()
        self.parent, self.requires_low = parent, False
        self.logs: list[Log] = []

    def _following(self, values: Sequence[Any]) -> list[Log]:
        ids = [id(x) for x in values]
        return [
            log for log in self.logs if log.is_recording and not log.followed.keys().isdisjoint(ids)
        ]

    def _run(self, primitive: Any, inputs: Sequence[Any], params: dict[str, Any]) -> list[Any]:
        call, logs = _Call(primitive, tuple(params.items())), self._following(inputs)
        with jax_core.set_current_trace(self.parent):
            if not logs:
                return call(*inputs)
            if primitive.name == "stop_gradient":
                return [jnp.copy(x) for x in call(*inputs)]
            places = tuple(
                i for i, x in enumerate(inputs) if any(id(x) in log.followed for log in logs)
            )
            is_traced = any(isinstance(x, jax.core.Tracer) for x in inputs)
            outputs, pullback = (
                call.linearized(places, inputs) if is_traced else (call(*inputs), None)
            )
            seen = set(map(id, inputs))
            for i, x in enumerate(outputs):  # each needs an identity of its own
                outputs[i] = jnp.copy(x) if id(x) in seen and is_differentiable(x) else x
                seen.add(id(x))
        if floats := list(filter(is_differentiable, outputs)):
            step = _Step(call, inputs, places, floats, pullback)
            for log in logs:
                log.add(step)
        return outputs

    def process_primitive(self, primitive: Any, inputs: Any, params: Any) -> Any:
        inner = params.get("jaxpr") if primitive.name == "jit" else None
        if inner is not None and self._following(
            inner.consts
        ):  # it hides real arrays that it closes over
            with jax_core.set_current_trace(self):
                return jax_core.jaxpr_as_fun(inner)(*inputs)
        outputs = self._run(primitive, inputs, params)
        return outputs if primitive.multiple_results else outputs[0]

    def process_custom_jvp_call(
        self, primitive: Any, fun: Any, jvp: Any, inputs: Any, **params: Any
    ) -> Any:
        return self._run(primitive, inputs, {"subfuns": (fun, jvp), **params})

    def process_custom_vjp_call(
        self, primitive: Any, fun: Any, fwd: Any, bwd: Any, inputs: Any, **params: Any
    ) -> Any:
        return self._run(primitive, inputs, {"subfuns": (fun, fwd, bwd), **params})

    def process_call(self, primitive: Any, function: Any, inputs: Any, params: Any) -> Any:
        with jax_core.set_current_trace(self):
            return function.call_wrapped(*inputs)

    def stage_value(self, value: Any) -> Any:
        return value if self._following([value]) else self.parent.stage_value(value)


class _Reads(Frame):
    """Shows the logs which array each watched Variable gave. Writes pass straight through."""

    def __init__(self, recorder: _Recorder) -> None:
        super().__init__()
        self.recorder, self.fault = recorder, state.active_fault()
        self._copies: dict[Variable, tuple[Tensor, Tensor]] = {}

    def read(self, variable: Variable) -> Tensor:
        value = super().read(variable)
        logs = [log for log in self.recorder.logs if log.is_recording and log.watches(variable)]
        if not logs or not is_differentiable(value):
            return value
        # Two Variables, or a Variable and a constant, may hold the very same array.
        if self._copies.get(variable, (None,))[0] is not value:
            with jax_core.set_current_trace(self.recorder.parent):
                self._copies[variable] = value, jnp.copy(value)
        own = self._copies[variable][1]
        for log in logs:
            log.followed[id(own)] = log.reads.setdefault(variable, {})[id(own)] = own
        return own

    def write(self, variable: Variable, value: Tensor) -> None:
        with context.using(frame=self.parent), jax_core.set_current_trace(self.recorder.parent):
            variable.assign(value)


@contextmanager
def _recorder() -> Iterator[_Recorder]:
    with jax_core.take_current_trace() as current:
        pass
    if isinstance(context.frame, _Reads) and context.frame.recorder is current:
        yield context.frame.recorder
        return
    reads = _Reads(recorder := _Recorder(current))
    with jax_core.set_current_trace(recorder), reads:
        yield recorder
    state.replace_losses(reads.added_losses)


@contextmanager
def recording(log: Log) -> Iterator[None]:
    """In a `with` block, let `log` see what runs."""
    with _recorder() as recorder:
        outer, _active.logs = _active.logs, (*_active.logs, log)
        recorder.logs.append(log)
        log.is_recording = True
        try:
            yield
        finally:
            log.is_recording, _active.logs = False, outer
            recorder.logs.remove(log)
