"""A TensorFlow op in a graph, where none of our ops will do.

Graphs of Keras 2 compute sizes as tensors, as in `tf.reshape(x, [tf.shape(x)[0], -1])`, but JAX
needs them while it traces. So `shape` gives a NumPy array, and arithmetic on such arrays stays in
NumPy.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite import ops, tree
from keras_lite.core import shapes, symbolic
from keras_lite.core.operation import Operation
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.traits import Trait, declares
from keras_lite.layers.retired import tf_arrays, tf_images

FUNCTIONS = {name: getattr(home, name) for home in (tf_arrays, tf_images) for name in home.__all__}
_MEASURES = ("rank", "shape", "size")
_MOST_SIZES = 64


def _elementwise(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x1, x2: function(np.array(x1), np.array(x2))


def _cast(x: Any, dtype: str) -> Any:
    if (sizes := np.array(x)).dtype != object:
        return sizes.astype(dtype)
    return sizes if "int" in dtype else ops.cast(jnp.array(x), dtype)  # free sizes, in an export


_ON_SIZES: dict[str, Callable[..., Any]] = {
    "gather": lambda x, indices, axis=0, batch_dims=0: np.take(x, indices, axis),
    "slice_of": lambda x, begin, size: x[begin[0] :][: None if size[0] < 0 else size[0]],
    "strided_slice": lambda x, *bounds, **masks: np.array(x)[
        tf_arrays.strided_key(*bounds, **masks)
    ],
    "unstack": lambda x, num=None, axis=0: tuple(x),
    "ops.cast": _cast,
    "ops.concatenate": lambda xs, axis=0: np.concatenate(xs, axis),
    "ops.get_item": lambda x, key: np.array(x)[key],
    "ops.prod": lambda x, axis=None, keepdims=False: np.prod(x, keepdims=keepdims),
    "ops.reshape": lambda x, newshape: np.reshape(x, newshape),
    "ops.stack": lambda x, axis=0: np.stack(x, axis),
    "ops.divide": _elementwise(operator.truediv),
    "ops.power": _elementwise(np.power),
    **{
        f"ops.{name}": _elementwise(getattr(np, name))
        for name in ("add", "floor_divide", "maximum", "minimum", "mod", "multiply", "subtract")
    },
    **{
        f"ops.{name}": getattr(np, name)
        for name in ("ceil", "copy", "expand_dims", "floor", "negative", "round", "sqrt", "squeeze")
    },
}


def gives_sizes(function: str, are_sizes: list[bool]) -> bool:
    """Whether the outputs are known from shapes alone, given which of the inputs are."""
    return function in _MEASURES or (function in _ON_SIZES and all(are_sizes))


def _plain(value: Any) -> Any:
    """Sizes as Python numbers and lists, which JAX takes wherever it needs a constant."""
    if isinstance(value, slice):
        return slice(*map(_plain, (value.start, value.stop, value.step)))
    is_sizes = isinstance(value, np.ndarray) and 0 < value.size <= _MOST_SIZES
    return value.tolist() if is_sizes else value


@declares(Trait.ALL)
class TensorFlowOp(Operation):
    """Calls one of `FUNCTIONS`, or as "ops.NAME" one of our ops, which then may take sizes."""

    def __init__(self, function: str, name: str | None = None) -> None:
        super().__init__(name)
        own = getattr(ops, function.removeprefix("ops."), None)
        is_op = function.startswith("ops.") and hasattr(own, "operands")
        if not is_op and function not in FUNCTIONS:
            raise TypeError(f"keras_lite has no TensorFlow op '{function}', so it cannot load.")
        self.function = function
        self._function: Any = own if is_op else FUNCTIONS[function]

    def call(self, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = tree.map_structure(_plain, (args, kwargs))
        if self.function == "ops.get_item" and isinstance(kwargs.get("key"), list):
            kwargs["key"] = tuple(kwargs["key"])  # in a file, a list stands for a tuple
        leaves = tree.flatten((args, kwargs))
        are_sizes = [not isinstance(x, jax.Array | np.ndarray) for x in leaves]
        if self.function not in _ON_SIZES or not all(are_sizes) or len(leaves) > _MOST_SIZES:
            return self._function(*args, **kwargs)
        result = _ON_SIZES[self.function](*args, **kwargs)
        if isinstance(result, jax.Array):
            return result
        return list(map(np.array, result)) if isinstance(result, tuple) else np.array(result)

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        """Trace this op together with those that compute its sizes, which say how in `_recipe`."""
        recipe = _Recipe(self, args, kwargs)
        outputs = shapes.infer(recipe.run, recipe.sources)
        tensors = symbolic.tensors_in((args, kwargs))
        if gives_sizes(self.function, ["_recipe" in vars(x) for x in tensors]):
            recipe.outputs = tree.flatten(outputs)
            for tensor in recipe.outputs:
                vars(tensor)["_recipe"] = recipe
        return outputs


class _Recipe:
    """A symbolic call of an op, with the calls behind its sizes and the tensors they start from."""

    def __init__(self, op: TensorFlowOp, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.op, self.arguments = op, (args, kwargs)
        self.outputs: list[KerasTensor] = []
        steps: list[_Recipe] = []
        sources: list[KerasTensor] = []
        for tensor in symbolic.tensors_in(self.arguments):
            earlier = vars(tensor).get("_recipe")
            steps += earlier.steps if earlier else []
            sources += earlier.sources if earlier else [tensor]
        self.steps, self.sources = [*dict.fromkeys(steps), self], list(dict.fromkeys(sources))

    def run(self, arrays: list[Any]) -> Any:
        values = dict(zip(self.sources, arrays))
        for step in self.steps:
            args, kwargs = symbolic.substitute(step.arguments, values.__getitem__)
            outputs = step.op.call(*args, **kwargs)
            values.update(zip(step.outputs, tree.flatten(outputs)))
        return tree.map_structure(lambda x: jnp.asarray(_plain(x)), outputs)
