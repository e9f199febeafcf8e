"""Symbolic tensors, and the nodes that record how they were made."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

from keras_lite import tree
from keras_lite.core import dtypes, naming
from keras_lite.core.arguments import no_more
from keras_lite.core.operators import Operators
from keras_lite.core.types import Axis, DType, Shape

#: Every op by its function's name. The `op` decorator fills it.
OPS: dict[str, Any] = {}
_serials = itertools.count()


class History(NamedTuple):
    """Which output of which call of which operation a symbolic tensor is."""

    operation: Any
    node_index: int
    tensor_index: int


class KerasTensor(Operators):
    """A tensor with a shape and a dtype but no values, from which functional models are built.

    `Input` makes one, and layers and ops that are called on one return others.

    Args:
        shape: The size of each axis, batch axis included, with `None` for unknown ones.
        dtype: The dtype of the arrays that it stands for.
        sparse: Whether those are sparse arrays.
        ragged: Must be `False`, since JAX has no ragged tensors.
        record_history: Kept as an attribute only: the call that makes a tensor is always recorded.
        name: Its name in messages. `None` makes one up.
    """

    _keras_history: History | None = None
    _keras_mask: KerasTensor | None = None
    _node: Node | None = None
    ragged_rank = row_splits_dtype = None

    def __init__(
        self,
        shape: Shape,
        dtype: DType = "float32",
        sparse: bool = False,
        ragged: bool = False,
        record_history: bool = True,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        no_more("KerasTensor", kwargs)
        if ragged:
            raise ValueError("JAX has no ragged tensors; pad and mask, or use `ops.ragged`.")
        self.shape = standardize_shape(shape)
        self.dtype = dtypes.standardize_dtype(dtype)
        self.sparse, self.ragged, self.record_history = bool(sparse), False, record_history
        self.name = name or naming.auto_name("KerasTensor")

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    def reshape(self, newshape: Shape) -> KerasTensor:
        """`ops.reshape` of this tensor."""
        return OPS["reshape"](self, newshape)

    def squeeze(self, axis: Axis = None) -> KerasTensor:
        """`ops.squeeze` of this tensor."""
        return OPS["squeeze"](self, axis)

    def _operate(self, op_name: str, python: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
        return OPS[op_name](*operands)

    def __round__(self, ndigits: int | None = None) -> KerasTensor:
        return OPS["round"](self, ndigits or 0)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ValueError(
            "A KerasTensor has no values, so NumPy and JAX functions cannot take it; use "
            "`keras.ops`, or move this code into a layer's `call`."
        )

    __array__ = __jax_array__ = __float__ = __int__ = _refuse

    def __bool__(self) -> bool:
        raise TypeError("A KerasTensor has no truth value; use `ops.where`, or test `is not None`.")

    def __iter__(self) -> NoReturn:
        raise NotImplementedError("A KerasTensor cannot be iterated; use `ops.unstack`.")

    def __repr__(self) -> str:
        return (
            f"<KerasTensor shape={self.shape}, dtype={self.dtype}, sparse={self.sparse}, "
            f"ragged={self.ragged}, name={self.name}>"
        )


def standardize_shape(shape: Shape) -> tuple[int | None, ...]:
    """`shape` as a tuple of sizes, with `None` for unknown ones."""
    if not hasattr(shape, "__iter__") or not all(
        n is None or (hasattr(n, "__index__") and n >= 0) for n in shape
    ):
        raise ValueError(f"{shape!r} is not a shape; use a tuple of sizes or None, like (None, 3).")
    return tuple(n if n is None else int(n) for n in shape)


def is_keras_tensor(x: Any) -> bool:
    """Whether `x` is symbolic."""
    return isinstance(x, KerasTensor)


def tensors_in(value: Any) -> Iterator[KerasTensor]:
    """The symbolic tensors in `value`, in flattened order, including those inside slices."""
    if isinstance(value, KerasTensor):
        yield value
    elif isinstance(value, slice):
        yield from tensors_in((value.start, value.stop, value.step))
    elif isinstance(value, (list, tuple, dict)):
        for leaf in tree.flatten(value):
            if isinstance(leaf, (KerasTensor, slice)):
                yield from tensors_in(leaf)


def any_symbolic(*values: Any) -> bool:
    """Whether any of `values` is or holds a symbolic tensor."""
    for leaf in tree.flatten(values):
        if isinstance(leaf, KerasTensor) or (
            isinstance(leaf, slice) and any_symbolic(leaf.start, leaf.stop, leaf.step)
        ):
            return True
    return False


def substitute(value: Any, replace: Callable[[KerasTensor], Any]) -> Any:
    """`value` with `replace` applied to each symbolic tensor in it."""

    def visit(leaf: Any) -> Any:
        if isinstance(leaf, slice):
            return slice(visit(leaf.start), visit(leaf.stop), visit(leaf.step))
        return replace(leaf) if isinstance(leaf, KerasTensor) else leaf

    return tree.map_structure(visit, value)


class Node:
    """One call of an operation on symbolic tensors."""

    def __init__(
        self, operation: Any, args: tuple[Any, ...], kwargs: dict[str, Any], outputs: Any
    ) -> None:
        self.operation = operation
        # Copies of the containers, since callers go on to append to their lists.
        self.args, self.kwargs = substitute((args, kwargs), lambda tensor: tensor)
        self.input_tensors = list(tensors_in((args, kwargs)))
        self.outputs = outputs
        self.output_tensors = tree.flatten(outputs)
        self.serial = next(_serials)
        for position, tensor in enumerate(self.output_tensors):
            if tensor is not None:
                tensor._keras_history = History(operation, len(operation._inbound_nodes), position)
                tensor._node = self
        operation._inbound_nodes.append(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self not in self.operation._inbound_nodes:  # a layer is copied without its nodes
            self.operation._inbound_nodes.append(self)

    @property
    def parent_nodes(self) -> list[Node]:
        """The nodes that made this one's inputs."""
        return [tensor._node for tensor in self.input_tensors if tensor._node is not None]


def fresh(tensor: KerasTensor) -> KerasTensor:
    """A symbolic tensor like `tensor`, with its mask but no history."""
    twin = KerasTensor(tensor.shape, tensor.dtype, tensor.sparse)
    twin._keras_mask = tensor._keras_mask
    return twin


def get_source_inputs(tensor: KerasTensor) -> list[KerasTensor]:
    """The list of the inputs from which the symbolic `tensor` is computed."""
    sources, pending, seen = [], [tensor], set()
    while pending:
        if (current := pending.pop()) not in seen:
            seen.add(current)
            parents = current._node.input_tensors if current._node else []
            sources += [] if parents else [current]
            pending += reversed(parents)
    return sources
