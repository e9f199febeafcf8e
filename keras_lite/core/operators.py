"""Python's operators, spelled once for Variables and symbolic tensors."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any


def _method(op_name: str, python: Callable[..., Any], reflected: bool = False) -> Any:
    def method(self: Operators, *others: Any) -> Any:
        return self._operate(op_name, python, (*others, self) if reflected else (self, *others))

    return method


def _pair(op_name: str, python: Callable[..., Any]) -> tuple[Any, Any]:
    return _method(op_name, python), _method(op_name, python, reflected=True)


class Operators:
    """Routes each operator to `_operate`, with the name of the op that it stands for."""

    # NumPy then leaves `array + tensor` to us instead of looping over the array.
    __array_priority__ = 100

    def _operate(self, op_name: str, python: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
        raise NotImplementedError

    __add__, __radd__ = _pair("add", operator.add)
    __sub__, __rsub__ = _pair("subtract", operator.sub)
    __mul__, __rmul__ = _pair("multiply", operator.mul)
    __truediv__, __rtruediv__ = _pair("true_divide", operator.truediv)
    __floordiv__, __rfloordiv__ = _pair("floor_divide", operator.floordiv)
    __mod__, __rmod__ = _pair("mod", operator.mod)
    __pow__, __rpow__ = _pair("power", operator.pow)
    __matmul__, __rmatmul__ = _pair("matmul", operator.matmul)
    __and__, __rand__ = _pair("logical_and", operator.and_)
    __or__, __ror__ = _pair("logical_or", operator.or_)
    __xor__, __rxor__ = _pair("logical_xor", operator.xor)
    __lt__ = _method("less", operator.lt)
    __le__ = _method("less_equal", operator.le)
    __gt__ = _method("greater", operator.gt)
    __ge__ = _method("greater_equal", operator.ge)
    __ne__ = _method("not_equal", operator.ne)
    __neg__ = _method("negative", operator.neg)
    __abs__ = _method("absolute", operator.abs)
    __invert__ = _method("logical_not", operator.invert)
    __getitem__ = _method("get_item", operator.getitem)
