"""Makes a native kernel a function that JAX can differentiate, batch, shard and export.

A kernel has native code for its value and its reverse-mode gradient. Everything else comes from
its `plain` twin. `jax.custom_vjp` would forbid forward mode, so this is a primitive of its own.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir


@dataclasses.dataclass(frozen=True)
class Kernel:
    """A subclass holds the settings. The arguments are arrays, or `None` for an absent one."""

    def plain(self, *args: Any) -> Any:
        """The outputs, from JAX's own operations."""
        raise NotImplementedError

    def forward(self, *args: Any) -> Any:
        """The outputs, from native code."""
        raise NotImplementedError

    def forward_saving(self, *args: Any) -> tuple[Any, Any]:
        """The outputs, and what else `backward` needs."""
        return self.forward(*args), ()

    def backward(self, args: Any, results: Any, cotangent: Any, wanted: tuple[bool, ...]) -> Any:
        """A gradient for each argument that is `wanted`, given the results of `forward_saving`."""
        return pull_back(self, args, cotangent, wanted)

    def gradient(self, args: Any, results: Any, cotangent: Any, wanted: tuple[bool, ...]) -> Any:
        """`backward`, as something that can be transformed in its turn."""
        return _bind(self, "gradient", (args, results, cotangent), wanted)

    def __call__(self, *args: Any) -> Any:
        return _bind(self, "value", (args,))


def _varying(kernel: Kernel, args: Any, wanted: tuple[bool, ...]) -> Any:
    """`plain` as a function of the wanted arguments, and those; `None` stands for the others."""

    def function(own: Any) -> Any:
        return kernel.plain(*(a if is_own else b for a, b, is_own in zip(own, args, wanted)))

    return function, _only(args, wanted)


def _only(values: Sequence[Any], wanted: Sequence[bool]) -> tuple[Any, ...]:
    return tuple(x if is_wanted else None for x, is_wanted in zip(values, wanted, strict=True))


def pull_back(kernel: Kernel, args: Any, cotangent: Any, wanted: tuple[bool, ...]) -> Any:
    """The gradients, from `plain`."""
    return jax.vjp(*_varying(kernel, args, wanted))[1](cotangent)[0]


@dataclasses.dataclass(frozen=True)
class _Step:
    """One use of a kernel, as functions of flat arrays.

    Its operands are `(args,)` for "value" and "saving", `(args, results, tangents)` for "tangent",
    and `(args, results, cotangent)` for "gradient".
    """

    kernel: Kernel
    phase: Literal["value", "saving", "tangent", "gradient"]
    structure: Any
    wanted: tuple[bool, ...]

    def fast(self, *flat: Any) -> Any:
        args, *rest = self.structure.unflatten(flat)
        if self.phase == "value":
            return self.kernel.forward(*args)
        if self.phase == "saving":
            return self.kernel.forward_saving(*args)
        if self.phase == "gradient":
            return _only(self.kernel.backward(args, rest[0], rest[1], self.wanted), self.wanted)
        return self.plain(*flat)

    def plain(self, *flat: Any) -> Any:
        """A plain gradient ignores what was saved, so a plain forward pass saves zeros."""
        args, *rest = self.structure.unflatten(flat)
        if self.phase == "value":
            return self.kernel.plain(*args)
        if self.phase == "saving":
            saved = _results(self, _specs(flat))[1]
            return self.kernel.plain(*args), jax.tree.map(jnp.zeros_like, saved)
        if self.phase == "gradient":
            return pull_back(self.kernel, args, rest[1], self.wanted)
        function, point = _varying(self.kernel, args, self.wanted)
        return jax.jvp(function, (point,), (rest[1],))[1]


def _specs(arrays: Sequence[Any]) -> tuple[jax.ShapeDtypeStruct, ...]:
    return tuple(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in arrays)


@functools.lru_cache(4096)
def _results(step: _Step, specs: tuple[jax.ShapeDtypeStruct, ...]) -> Any:
    """The shapes of a step's results, nested. Derivatives have those of their values."""
    if step.phase == "tangent":
        return step.structure.unflatten(specs)[1][0]
    if step.phase == "gradient":
        return _only(step.structure.unflatten(specs)[0], step.wanted)
    return jax.eval_shape(step.fast, *specs)


def _bind(kernel: Kernel, phase: Any, operands: Any, wanted: tuple[bool, ...] = ()) -> Any:
    flat, structure = jax.tree.flatten(operands)
    step = _Step(kernel, phase, structure, wanted)
    return _shaped_like(_results(step, _specs(flat)), _call.bind(*flat, step=step))


def _shaped_like(nested: Any, leaves: Any) -> Any:
    return jax.tree.unflatten(jax.tree.structure(nested), leaves)


_call = Primitive("native_kernel")
_call.multiple_results = True


@_call.def_abstract_eval
def _abstract(*avals: Any, step: _Step) -> list[Any]:
    results = jax.tree.leaves(_results(step, _specs(avals)))
    return [jax.core.ShapedArray(x.shape, x.dtype) for x in results]


@functools.partial(jax.jit, static_argnames="step")
def _compiled(*flat: Any, step: _Step) -> Any:
    return _call.bind(*flat, step=step)


@_call.def_impl
def _run(*flat: Any, step: _Step) -> Any:
    with jax.disable_jit(False):  # or the call would come straight back here
        return _compiled(*flat, step=step)


def _flat(function: Any) -> Any:
    return lambda *arrays: jax.tree.leaves(function(*arrays))


def _lower(ctx: Any, *operands: Any, step: _Step) -> Any:
    """Only now is it known where the program will run. XLA cannot split a foreign call."""
    module = ctx.module_context
    is_local = (
        tuple(module.platforms) == ("cpu",)
        and getattr(module.axis_context, "num_devices", None) == 1
        and not module.lowering_parameters.for_export
    )
    return mlir.lower_fun(_flat(step.fast if is_local else step.plain))(ctx, *operands)


def _jvp(primals: Any, tangents: Any, *, step: _Step) -> Any:
    moving = [None if isinstance(t, ad.Zero) else t for t in tangents]
    if step.phase in ("tangent", "gradient"):  # a higher order

        def function(*own: Any) -> Any:
            return _flat(step.plain)(*(p if x is None else x for x, p in zip(own, primals)))

        return jax.jvp(function, _only(primals, [t is not None for t in moving]), tuple(moving))
    (args,), (changes,) = step.structure.unflatten(primals), step.structure.unflatten(moving)
    results = _bind(step.kernel, "saving", (args,))
    wanted = tuple(change is not None for change in changes)
    changed = jax.tree.leaves(_bind(step.kernel, "tangent", (args, results, changes), wanted))
    if step.phase == "value":
        return jax.tree.leaves(results[0]), changed
    unchanged = [ad.Zero(jax.typeof(x).to_tangent_aval()) for x in jax.tree.leaves(results[1])]
    return jax.tree.leaves(results), changed + unchanged


def _transpose(cotangents: Any, *flat: Any, step: _Step) -> list[Any]:
    """Only a "tangent" step is linear, and its transpose is the kernel's gradient."""
    args, results, changes = step.structure.unflatten(flat)
    cotangent = _shaped_like(results[0], map(ad.instantiate_zeros, cotangents))
    wanted = tuple(map(ad.is_undefined_primal, changes))
    gradients = step.kernel.gradient(args, results, cotangent, wanted)
    own = [gradient for gradient, given in zip(gradients, step.wanted) if given]
    return [None] * (len(flat) - len(own)) + own


def _batch(_: Any, flat: Any, axes: Any, *, step: _Step) -> Any:
    if all(axis is None for axis in axes):
        results = _call.bind(*flat, step=step)
        return results, [None] * len(results)
    if step.phase == "saving" and jax.tree.leaves(_example_results(step, flat, axes)[1]):
        # A native gradient may yet read what is saved, so that must be real.
        def one(own: Any) -> Any:
            return _call.bind(*(y if x is None else x for x, y in zip(own, flat)), step=step)

        results = lax.map(
            one, [a if a is None else jnp.moveaxis(x, a, 0) for x, a in zip(flat, axes)]
        )
    else:
        results = jax.vmap(_flat(step.plain), tuple(axes))(*flat)
    return results, [0] * len(results)


def _example_results(step: _Step, flat: Any, axes: Any) -> Any:
    shapes = [x.shape if a is None else x.shape[:a] + x.shape[a + 1 :] for x, a in zip(flat, axes)]
    return _results(step, tuple(jax.ShapeDtypeStruct(s, x.dtype) for s, x in zip(shapes, flat)))


mlir.register_lowering(_call, _lower)
ad.primitive_jvps[_call] = _jvp
ad.primitive_transposes[_call] = _transpose
batching.fancy_primitive_batchers[_call] = _batch
