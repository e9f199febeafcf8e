"""Operations, and the decorator that makes one from a plain JAX function."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, overload

import jax

from keras_lite import tree
from keras_lite.core import masks, naming, shapes, symbolic, tracebacks
from keras_lite.core.configurable import Configurable
from keras_lite.core.dtypes import is_float_dtype
from keras_lite.core.logging import warn
from keras_lite.core.symbolic import KerasTensor, Node
from keras_lite.core.tensors import to_dense, to_sparse, to_tensor
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Config, Tensor
from keras_lite.core.variable import unwrap

F = TypeVar("F", bound=Callable[..., Any])


@declares(Trait.ALL, family=True)
class Operation(Configurable):
    """Something with a `call` that can be a step of a functional graph.

    Called on arrays, it runs `call`. Called on symbolic tensors, it records the step and returns
    symbolic outputs. For a step with weights, subclass `Layer`.

    Args:
        name: Its name, which must be unique in a graph. `None` makes one from the class's name.
    """

    def __init__(self, name: str | None = None) -> None:
        self.name = naming.checked_name(name, type(self).__name__)

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        instance = super().__new__(cls, *args, **kwargs)
        vars(instance)["_inbound_nodes"] = []
        return instance

    _inbound_nodes: list[Node]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if symbolic.any_symbolic(args, kwargs):
            return self.symbolic_call(*args, **kwargs)
        return self.call(*args, **kwargs)

    def call(self, *args: Any, **kwargs: Any) -> Any:
        """The computation. Subclasses write it."""
        raise NotImplementedError(f"{type(self).__name__} has no `call` method; write one.")

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        """The outputs for symbolic arguments, as symbolic tensors."""
        return shapes.infer(self.call, *args, **kwargs)

    def symbolic_call(self, *args: Any, **kwargs: Any) -> Any:
        """Record a call on symbolic tensors in their graph."""
        return self._record_node(args, kwargs, self._output_spec(args, kwargs))

    def _output_spec(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.compute_output_spec(*args, **kwargs)

    def _record_node(self, args: tuple[Any, ...], kwargs: dict[str, Any], outputs: Any) -> Any:
        def own(tensor: KerasTensor) -> KerasTensor:
            return tensor if tensor._node is None else symbolic.fresh(tensor)

        outputs = symbolic.substitute(outputs, own)
        Node(self, args, kwargs, outputs)
        for tensor in symbolic.tensors_in(outputs):
            if (mask := tensor._keras_mask) is not None:
                tensor._keras_mask = KerasTensor(mask.shape, mask.dtype, name=f"{tensor.name}_mask")
                Node(MaskOf(f"{self.name}_mask"), (tensor,), {}, tensor._keras_mask)
        return outputs

    def _first_node(self, wanted: str) -> Node:
        if not self._inbound_nodes:
            raise AttributeError(
                f"'{self.name}' has no {wanted} yet; call it on a `keras.Input` first."
            )
        return self._inbound_nodes[0]

    @property
    def input(self) -> Any:
        """The symbolic input (or a list of them) of this operation's first call in a graph."""
        node = self._first_node("input")
        return single(node.input_tensors or node.output_tensors)

    @property
    def output(self) -> Any:
        """The symbolic output (or a list of them) of this operation's first call in a graph."""
        return single(self._first_node("output").output_tensors)

    def _base_config(self) -> Config:
        return {"name": self.name}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} name={self.name}>"


def single(items: list[Any]) -> Any:
    """The only item of a list of one, or else the list."""
    return items[0] if len(items) == 1 else items


class MaskOf(Operation):
    """Reads a tensor's mask, for graphs that use `_keras_mask` as a tensor."""

    def call(self, x: Tensor) -> Tensor:
        return masks.get_mask(x)


class Misfit(ValueError, TypeError, IndexError):
    """Arguments that an op cannot take: a ValueError in Keras, and one of the others in JAX."""


class OpCall(Operation):
    """A use of an op in a graph. Its operands are the node's arguments; the rest is `config`."""

    def __init__(self, function: Any, config: Config, name: str | None = None) -> None:
        super().__init__(name or naming.auto_name(function.__name__))
        self.function, self.config = function, config

    def call(self, *args: Any, **kwargs: Any) -> Any:
        return self._apply(self.function, args, kwargs)

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._infer(self._with_integers(args), kwargs)
        except (TypeError, IndexError) as error:
            if type(error) not in (TypeError, IndexError):
                raise
            raise Misfit(*error.args).with_traceback(error.__traceback__) from None

    def _with_integers(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """As in Keras, floats in the place of integers fail only when the graph runs on floats."""
        result = list(args)
        for position, (name, x) in enumerate(zip(self.function.operands, args)):
            is_float = isinstance(x, KerasTensor) and is_float_dtype(x.dtype)
            if is_float and name in self.function.integers:
                warn(
                    f"`{self.function.__name__}` takes integers as `{name}`, not {x.dtype}; use "
                    '`ops.cast`, or an `Input` with `dtype="int32"`.'
                )
                result[position] = KerasTensor(x.shape, "int32", x.sparse)
        return tuple(result)

    def _infer(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.function.spec is not None:
            outputs = self._apply(self.function.spec, args, kwargs)
            if outputs is not NotImplemented:
                return outputs
        tensors = list(symbolic.tensors_in((args, kwargs)))
        if not (self.function.sparse and any(tensor.sparse for tensor in tensors)):
            return shapes.infer(self.call, *args, **kwargs)

        def on_sparse(*arrays: Tensor) -> Any:
            given = {id(t): to_sparse(x, 1) if t.sparse else x for t, x in zip(tensors, arrays)}
            operands, options = symbolic.substitute((args, kwargs), lambda t: given[id(t)])
            return self.call(*operands, **options)

        return shapes.infer(on_sparse, *tensors)

    def _apply(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        signature, operands = inspect.signature(self.function), self.function.operands
        values = {**self.config, **kwargs}
        for position, name in enumerate(operands):
            if signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL:
                values[name], args = args[position:], args[:position]
        values.update(zip(operands, args))
        bound = signature.bind_partial()
        bound.arguments.update({n: values.pop(n) for n in signature.parameters if n in values})
        return function(*bound.args, **bound.kwargs, **values)

    def get_config(self) -> Config:
        return {"name": self.name, **self.config}


@tracebacks.entry_point
def _record_op(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    operands: list[Any] = []
    for name in function.operands:
        value = bound.arguments.pop(name)
        is_many = bound.signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL
        operands.extend(value if is_many else [value])
    while len(operands) > 1 and operands[-1] is None:
        if bound.signature.parameters[function.operands[len(operands) - 1]].default is not None:
            break
        operands.pop()
    config = dict(bound.arguments)
    for name, parameter in bound.signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            config.update(config.pop(name))
    computed = {
        name: config.pop(name) for name in list(config) if symbolic.any_symbolic(config[name])
    }
    return OpCall(function, config).symbolic_call(*operands, **computed)


def _dense(x: Any) -> Tensor:
    return x if x is None or isinstance(x, jax.Array) else to_dense(to_tensor(x))


def _maybe_sparse(x: Any) -> Tensor:
    return None if x is None else to_tensor(x)


def _converter(annotation: Any, sparse: bool) -> Callable[[Any], Any] | None:
    convert = _maybe_sparse if sparse else _dense
    # By name, since the three aliases are all `Any` once evaluated: users pass anything array-like.
    kind = str(annotation).split(" |")[0]
    if kind == "Tensors":
        return lambda items: items if items is None else [convert(item) for item in items]
    return {"Tensor": convert, "Operand": unwrap}.get(kind)


@overload
def op(function: F) -> F: ...
@overload
def op(
    *,
    operands: tuple[str, ...] | None = None,
    spec: Any = None,
    sparse: bool = False,
    integers: tuple[str, ...] = (),
) -> Callable[[F], F]: ...
def op(
    function: Any = None,
    *,
    operands: tuple[str, ...] | None = None,
    spec: Any = None,
    sparse: bool = False,
    integers: tuple[str, ...] = (),
) -> Any:
    """Make a plain JAX function an op: it records a node on symbolic tensors, and else runs.

    Parameters annotated `Tensor` or `Tensors` arrive as JAX arrays, dense unless `sparse`; in all
    others Variables are unwrapped. Those two and `Operand` are the node's arguments in a saved
    graph and the rest is its config, unless `operands` names them. `spec` takes the op's own
    arguments and returns symbolic outputs, or NotImplemented to have them traced after all.
    `integers` names the operands that cannot be floats.
    """
    if function is None:
        return functools.partial(op, operands=operands, spec=spec, sparse=sparse, integers=integers)
    parameters = inspect.signature(function).parameters.values()
    names = [p.name for p in parameters if p.kind < p.VAR_POSITIONAL]
    star = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "")
    declared = {name: _converter(kind, sparse) for name, kind in function.__annotations__.items()}
    declared.pop("return", None)
    by_name = {name: convert or unwrap for name, convert in declared.items()}
    by_position, rest = [by_name.get(name, unwrap) for name in names], by_name.get(star, unwrap)

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        if symbolic.any_symbolic(args, kwargs):
            return _record_op(run, args, kwargs)
        return function(
            *[convert(x) for convert, x in zip(by_position, args)],
            *map(rest, args[len(by_position) :]),
            **{name: by_name.get(name, unwrap)(x) for name, x in kwargs.items()},
        )

    vars(run).update(
        operands=operands or tuple(name for name, convert in declared.items() if convert),
        spec=spec,
        sparse=sparse,
        integers=integers,
    )
    # Short names can clash between namespaces; the first, from `ops` itself, serves operators.
    symbolic.OPS.setdefault(function.__name__, run)
    return run


def like(x: Any, *args: Any, **kwargs: Any) -> Any:
    """The `spec` of an op whose output has the shape and the dtype of its first operand."""
    return tree.map_structure(lambda t: KerasTensor(t.shape, t.dtype), x)
