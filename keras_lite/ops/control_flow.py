"""Loops and branches that compile. Their functions may update Variables."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from keras_lite import tree
from keras_lite.core import symbolic
from keras_lite.core.operation import op
from keras_lite.core.state import threaded
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Operand, Tensor
from keras_lite.core.variable import unwrap

__all__ = [
    "associative_scan", "cond", "fori_loop", "map", "scan", "switch", "vectorize", "vectorized_map",
    "while_loop",
]  # fmt: skip

_Function = Callable[..., Any]


def _arrays(structure: Any) -> Any:
    return tree.map_structure(lambda x: x if x is None else to_tensor(x), structure)


def _returning_values(function: _Function) -> _Function:
    return lambda *args: unwrap(function(*args))


@op(operands=("index", "branches", "operands"), integers=("index",))
def switch(index: Tensor, branches: Sequence[_Function], *operands: Operand) -> Any:
    """`branches[index](*operands)`, with `index` clamped to the valid range."""

    def run(pure: _Function, state: Any) -> Any:
        lifted = [functools.partial(pure, _returning_values(branch)) for branch in branches]
        return lax.switch(index, lifted, state, *_arrays(operands))

    return threaded(run)


@op
def cond(pred: Tensor, true_fn: _Function, false_fn: _Function) -> Any:
    """`true_fn()` if `pred` holds, else `false_fn()`. Both must return the same shapes."""
    return switch(pred.astype(bool).astype(jnp.int32), [false_fn, true_fn])


@op(operands=("f", "init", "xs"))
def scan(
    f: _Function,
    init: Operand,
    xs: Operand = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: bool | int = 1,
) -> Any:
    """Run `carry, y = f(carry, x)` along the first axis of `xs`; return the carry and all `y`.

    Args:
        f: One step. It must return a carry with the shapes and dtypes of the one that it got.
        init: The carry for the first step.
        xs: A tensor, or nested ones, with one slice for each step. With `None`, `f` gets `None`.
        length: The number of steps, which is needed when there is no `xs`.
        reverse: Runs from the last slice to the first. Each `y` stays at the position of its `x`.
        unroll: How many steps to write out in each turn of the compiled loop; `True` means all.

    >>> total, before = ops.scan(lambda total, x: (total + x, total), 0, ops.array([1, 2, 3]))
    >>> int(total), before.tolist()
    (6, [0, 1, 3])
    """

    def run(pure: _Function, state: Any) -> Any:
        def step(both: Any, x: Any) -> Any:
            (carry, y), state = pure(_returning_values(f), both[1], both[0], x)
            return (carry, state), y

        (carry, state), ys = lax.scan(
            step, (_arrays(init), state), _arrays(xs), length, reverse, unroll
        )
        return (carry, ys), state

    return threaded(run)


@op(operands=("f", "xs"))
def map(f: _Function, xs: Operand) -> Any:
    """Apply `f` to each item along the first axis of `xs`, one after another."""
    return scan(lambda _, x: (None, f(x)), None, xs)[1]


@op
def fori_loop(lower: Operand, upper: Operand, body_fun: _Function, init_val: Operand) -> Any:
    """Run `value = body_fun(i, value)` for `i` from `lower` up to, but not including, `upper`.

    `value` starts as `init_val`, and its last state is the result.
    """

    def run(pure: _Function, state: Any) -> Any:
        def step(i: Tensor, both: Any) -> Any:
            return pure(_returning_values(body_fun), both[1], i, both[0])

        return lax.fori_loop(lower, upper, step, (_arrays(init_val), state))

    return threaded(run)


@op
def while_loop(
    cond: _Function, body: _Function, loop_vars: Operand, maximum_iterations: Any = None
) -> Any:
    """Run `loop_vars = body(*loop_vars)` for as long as `cond(*loop_vars)` holds.

    The result is the last `loop_vars`. The loop also ends after `maximum_iterations`, if given.
    """
    is_sequence = isinstance(loop_vars, (list, tuple))

    def advance(*values: Any) -> tuple[Any, ...]:
        result = unwrap(body(*values))
        return tuple(result) if is_sequence and isinstance(result, (list, tuple)) else (result,)

    def run(pure: _Function, state: Any) -> Any:
        def goes_on(loop: Any) -> Tensor:
            wanted = to_tensor(pure(_returning_values(cond), loop[1], *loop[0])[0])
            return wanted if maximum_iterations is None else wanted & (loop[2] < maximum_iterations)

        def step(loop: Any) -> Any:
            return *pure(advance, loop[1], *loop[0]), loop[2] + 1

        start = _arrays(tuple(loop_vars) if is_sequence else (loop_vars,))
        return lax.while_loop(goes_on, step, (start, state, 0))[:2]

    values = threaded(run)
    return values if is_sequence else values[0]


@op(operands=("f", "elems"))
def associative_scan(f: _Function, elems: Operand, reverse: bool = False, axis: int = 0) -> Any:
    """The running reduction of `elems` by the associative function `f`, computed in parallel.

    It runs along `axis`, and with `reverse` from the end to the start.
    """
    return lax.associative_scan(f, _arrays(elems), reverse, axis)


@op
def vectorized_map(function: _Function, elements: Operand) -> Any:
    """Apply `function` to all items along the first axis of `elements` at once."""
    return jax.vmap(_returning_values(function))(_arrays(elements))


def vectorize(
    pyfunc: _Function, *, excluded: Any = None, signature: str | None = None
) -> _Function:
    """Make `pyfunc`, a function of scalars, broadcast over whole tensors like a ufunc.

    A `signature` such as "(n),(n)->()" says that it takes vectors or other core shapes instead. The
    arguments at the positions in the set `excluded` reach it as they are.
    """
    vectorized = jnp.vectorize(pyfunc, excluded=excluded or frozenset(), signature=signature)

    def call(*args: Any) -> Any:
        if symbolic.any_symbolic(args):
            raise ValueError(
                "`vectorize` cannot take symbolic tensors; use it in a layer's `call`."
            )
        return vectorized(*unwrap(args))

    return functools.wraps(pyfunc)(call)
