"""A dense layer over any axes."""

from __future__ import annotations

import math
import re
from typing import Any

from keras_lite.core.types import Identifier, Shape, Tensor
from keras_lite.initializers import VarianceScaling
from keras_lite.kernels.dense import finish
from keras_lite.layers.core.dense import WeightedLayer
from keras_lite.layers.forms.form import Form, Slot
from keras_lite.layers.forms.layers import Quantizable, Shown
from keras_lite.layers.forms.uses import Einsum, Product

_EQUATION = re.compile(r"(\.\.\.|)([a-zA-Z]+)(\.\.\.|),([a-zA-Z]+)->\1([a-zA-Z]+)\3")


class EinsumDense(Quantizable, WeightedLayer):
    """A dense layer over any axes: `activation(einsum(equation, inputs, kernel) + bias)`.

    Args:
        equation: Names each axis of the input, the kernel and the output by a letter, as in
            `"ab,bc->ac"`. Letters that the output lacks are summed over. `...` may stand for
            leading or trailing axes, as in `"...b,bc->...c"`.
        output_shape: The sizes of the output's lettered axes, without the batch axis. A size of
            `None` keeps the input's.
        bias_axes: The letters of the output that the bias spans. `None` learns no bias.

    >>> heads = layers.EinsumDense("abc,cde->abde", output_shape=(None, 2, 4), bias_axes="de")
    >>> heads(ops.ones((1, 5, 3))).shape
    (1, 5, 2, 4)
    """

    _config_omit = ("lora_rank", "lora_alpha")
    _config_extra = ("activity_regularizer",)
    _modes = ("int8", "int4", "float8", "gptq", "awq")
    #: How many axes of the input "..." stands for.
    _dotted = 0
    kernel = Shown()
    kernel_initializer: Any

    def __init__(
        self,
        equation: str,
        output_shape: Shape,
        activation: Identifier = None,
        bias_axes: str | None = None,
        kernel_initializer: Identifier = "glorot_uniform",
        bias_initializer: Identifier = "zeros",
        kernel_regularizer: Identifier = None,
        bias_regularizer: Identifier = None,
        kernel_constraint: Identifier = None,
        bias_constraint: Identifier = None,
        lora_rank: int | None = None,
        lora_alpha: float | None = None,
        quantization_config: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._ask_for_form(lora_rank, lora_alpha, quantization_config)
        parts = _EQUATION.fullmatch(equation)
        if parts is None or (parts[1] and parts[3]):
            raise ValueError(
                f"`equation` is {equation!r}; write it like 'ab,bc->ac', '...b,bc->...c' or "
                "'ab...,bc->ac...'."
            )
        self._leading, self._from, self._trailing, self._over, self._to = parts.groups()
        self.equation, self.bias_axes = equation, bias_axes
        sizes = tuple(output_shape) if hasattr(output_shape, "__iter__") else (output_shape,)
        self.output_shape = self.partial_output_shape = sizes
        self._set_options(
            activation=activation,
            kernel_initializer=kernel_initializer,
            bias_initializer=bias_initializer,
            kernel_regularizer=kernel_regularizer,
            bias_regularizer=bias_regularizer,
            kernel_constraint=kernel_constraint,
            bias_constraint=bias_constraint,
        )

    def _sizes(self, input_shape: Shape) -> dict[str, int | None]:
        """The size of each letter."""

        def require(holds: Any, problem: str) -> None:
            if not holds:
                raise ValueError(
                    f"EinsumDense '{self.name}' cannot apply '{self.equation}' to the shape "
                    f"{tuple(input_shape)} with `output_shape` {self.output_shape}; {problem}."
                )

        spare = len(input_shape) - len(self._from)
        has_dots = self._leading or self._trailing
        require(spare >= 0 if has_dots else spare == 0, "give each input axis one letter")
        sizes = dict(zip(self._from, input_shape[spare:] if self._leading else input_shape))
        # An output with no axis but the batch may give that one's size.
        has_all = self._leading or len(self._to) == len(self.output_shape) == 1
        declared = self._to if has_all else self._to[1:]
        require(len(declared) == len(self.output_shape), f"give a size to each of '{declared}'")
        for letter, size in zip(declared, self.output_shape):
            known = sizes.get(letter)
            require(None in (size, known) or size == known, f"make the sizes of '{letter}' agree")
            sizes[letter] = known if size is None else size
        require(set(self._to) <= set(self._from + self._over), "output only the operands' letters")
        require(set(self._over) <= set(sizes), "use each kernel letter in the input or the output")
        require(set(self.bias_axes or "") <= set(self._to), "take `bias_axes` from the output")
        return sizes

    def build(self, input_shape: Shape) -> None:
        sizes = self._sizes(input_shape)
        initializer = self.kernel_initializer
        if isinstance(initializer, VarianceScaling) and initializer.input_axes is None:
            initializer = initializer._own_copy()
            initializer.input_axes = [i for i, a in enumerate(self._over) if a not in self._to]
            initializer.output_axes = [i for i, a in enumerate(self._over) if a in self._to]
        shape = [sizes[letter] for letter in self._over]
        self._kernel = self._weight("kernel", shape, initializer=initializer)
        self.bias, self._dotted = None, len(input_shape) - len(self._from)
        if self.bias_axes:
            spanned = self._to[min(map(self._to.index, self.bias_axes)) :]
            shape = [sizes[letter] if letter in self.bias_axes else 1 for letter in spanned]
            shape += [1] * (self._dotted if self._trailing else 0)
            self.bias = self._weight("bias", shape)
        self._take_form()

    def _slots(self) -> list[Slot]:
        """A scale for each output is stored so that it broadcasts against the outputs."""
        shape, over = self._kernel.shape, self._over
        summed = tuple(i for i, letter in enumerate(over) if letter not in self._to)
        kept = tuple(over.index(letter) for letter in self._to if letter in over)
        sizes = tuple(shape[over.index(letter)] if letter in over else 1 for letter in self._to)
        dots = (1,) * self._dotted
        scale_shape = sizes + dots if self._trailing else dots + sizes
        return [Slot("kernel", shape, summed, summed + kept, scale_shape)]

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        return self.activation(self._affine(inputs, self._form()))

    def _affine(self, x: Tensor, form: Form) -> Tensor:
        """One matrix product serves if the input ends in the axes that start the kernel."""
        bias, count = form.bias(), sum(letter in self._from for letter in self._over)
        kept, summed = self._from[: len(self._from) - count], self._over[:count]
        batch, sizes = x.shape[: x.ndim - count], form.slot.shape
        if (
            self._trailing
            or (self._from, self._to) != (kept + summed, kept + self._over[count:])
            or len(set(summed + self._to)) != len(summed + self._to)
            or x.shape[len(batch) :] != sizes[:count]
            or (not self._leading and x.ndim != len(self._from))
        ):
            use = Einsum(*re.split(",|->", self.equation))
            return finish(form.apply(use, x), bias, relu=False)
        product = form.apply(Product(count), x.reshape(*batch, math.prod(sizes[:count])))
        shape = (*batch, *sizes[count:])
        if bias is not None and bias.shape == sizes[count:]:
            return finish(product, bias.ravel(), relu=False).reshape(shape)
        return finish(product.reshape(shape), bias, relu=False)
