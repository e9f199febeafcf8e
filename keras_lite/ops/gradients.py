"""Derivatives of functions that read and update Variables."""

from __future__ import annotations

import functools
from collections.abc import Callable
from numbers import Integral
from typing import Any

import jax

from keras_lite import tree
from keras_lite.core import logits, masks, symbolic
from keras_lite.core.operation import like, op
from keras_lite.core.state import Effects
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Operand, Tensor
from keras_lite.core.variable import Variable, unwrap

__all__ = ["custom_gradient", "grad", "jvp", "stop_gradient", "value_and_grad"]


def _values(structure: Any) -> Any:
    def value(x: Any) -> Tensor:
        return x._read() if isinstance(x, Variable) else x if x is None else to_tensor(x)

    return tree.map_structure(value, structure)


def _stand_ins(originals: Any, traced: Any) -> list[tuple[Variable, Tensor]]:
    """Pair the Variables in `originals` with their tracers, and pass masks on to the others."""
    pairs = list(zip(tree.flatten(originals), tree.flatten(traced)))
    for original, tracer in pairs:
        masks.set_mask(tracer, masks.get_mask(original))
    return [pair for pair in pairs if isinstance(pair[0], Variable)]


def value_and_grad(
    f: Callable[..., Any], argnums: int | tuple[int, ...] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that returns `f`'s value and its gradient for the arguments at `argnums`.

    Variables among those arguments are differentiated also where `f` reaches them through a
    layer. Updates made by `f` take effect. With `has_aux`, `f` returns `(value, aux)` and the
    result is `((value, aux), gradient)`.

    >>> value, slope = ops.value_and_grad(lambda x: x * x)(ops.array(3.0))
    >>> float(value), float(slope)
    (9.0, 6.0)
    """
    positions = (argnums,) if isinstance(argnums, int) else tuple(argnums)
    if not all(isinstance(i, Integral) for i in positions):
        raise TypeError(f"`argnums` is {argnums!r}; use an integer or a tuple of them.")

    @functools.wraps(f)
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        count = len(args)
        if len({i % count for i in positions if -count <= i < count}) < len(positions):
            raise ValueError(
                f"`argnums` is {argnums}, but the call has {count} positional arguments; name "
                "only those, and each only once."
            )
        targets = tuple(args[i] for i in positions)
        effects, aux_masks = Effects(), []

        def pure(values: tuple[Any, ...]) -> Any:
            arguments = list(args)
            for i, value in zip(positions, values):
                arguments[i] = value
            result, changes = effects.capture(
                lambda: unwrap(f(*arguments, **kwargs)), _stand_ins(targets, values)
            )
            value, aux = result if has_aux else (result, None)
            aux_masks.append(masks.masks_of(aux))
            return value, (aux, logits.of_each(aux), changes)

        (value, rest), grads = jax.value_and_grad(pure, has_aux=True)(_values(targets))
        aux, aux_logits, changes = rest
        effects.commit(changes)
        logits.attach(aux, aux_logits)
        result = (value, masks.attach(aux, aux_masks[-1])) if has_aux else value
        return result, grads[0] if isinstance(argnums, int) else grads

    return differentiated


def grad(f: Callable[..., Any], argnums: int | tuple[int, ...] = 0) -> Callable[..., Any]:
    """A function that returns the gradient of the sum of `f` for the arguments at `argnums`.

    It treats Variables as `value_and_grad` does.
    """
    both = value_and_grad(lambda *args, **kwargs: to_tensor(f(*args, **kwargs)).sum(), argnums)
    return functools.wraps(f)(lambda *args, **kwargs: both(*args, **kwargs)[1])


def jvp(fun: Callable[..., Any], primals: Any, tangents: Any, has_aux: bool = False) -> Any:
    """`fun(*primals)` and its derivative along `tangents`.

    With `has_aux`, `fun` returns `(value, aux)` and the result is `(value, derivative, aux)`.
    """
    if symbolic.any_symbolic(primals, tangents):
        return vars(jvp)["recorded"](fun, primals, tangents, has_aux)
    effects = Effects()

    def pure(*values: Any) -> Any:
        stand_ins = _stand_ins(tuple(primals), values)
        result, changes = effects.capture(lambda: unwrap(fun(*values)), stand_ins)
        value, aux = result if has_aux else (result, None)
        return value, (aux, changes)

    points, directions = _values(tuple(primals)), _values(tuple(tangents))
    value, tangent, (aux, changes) = jax.jvp(pure, points, directions, has_aux=True)
    effects.commit(changes)
    return (value, tangent, aux) if has_aux else (value, tangent)


# Only graphs go through `op`, which would otherwise unwrap the Variables to differentiate.
vars(jvp)["recorded"] = op(operands=("fun", "primals", "tangents"))(jvp)


def custom_gradient(f: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate `f`, which returns its result and a map from the upstream gradient to its own."""
    custom = jax.custom_gradient(f)
    return functools.wraps(f)(lambda *args, **kwargs: custom(*unwrap(args), **unwrap(kwargs)))


@op(spec=like)
def stop_gradient(variable: Operand) -> Tensor:
    """The values of `variable`, which may be any tensor, with no gradient flowing through them."""
    return jax.lax.stop_gradient(variable)
