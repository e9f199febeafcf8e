"""A weight as a layer holds it: plain, or with a low-rank adapter."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from keras_lite.core import dtypes
from keras_lite.core.context import context
from keras_lite.core.types import Tensor
from keras_lite.core.variable import Variable, unwrap
from keras_lite.layers.forms.uses import Rows, Use


@dataclasses.dataclass(frozen=True)
class Slot:
    """One weight of a layer, as it is in floats."""

    #: "kernel", "embeddings" or "reverse_embeddings".
    name: str
    shape: tuple[int, ...]
    #: The axes that a product sums over. The others are the outputs.
    summed: tuple[int, ...] = (0,)
    #: Where a scale for each output is stored in another order or shape than the outputs have here.
    scale_order: tuple[int, ...] | None = None
    scale_shape: tuple[int, ...] | None = None

    @property
    def inputs(self) -> int:
        return math.prod(self.shape[axis] for axis in self.summed)

    @property
    def outputs(self) -> int:
        return math.prod(self.shape) // self.inputs

    @property
    def attribute(self) -> str:
        """The layer's attribute that holds the floats or their codes."""
        return self.name if self.name == "reverse_embeddings" else f"_{self.name}"


class Part(NamedTuple):
    """A Variable that a form needs. With no `dtype`, it has the layer's."""

    attribute: str
    shape: tuple[int, ...]
    dtype: str | None = None
    #: Its name, if that is not the attribute's.
    name: str | None = None
    #: Whether training sets it to its gradient.
    is_statistic: bool = False


class Form:
    """A weight in floats, and the base of the other forms.

    A form has no state. It is a way to read a layer's attributes, which are named as in Keras.
    """

    takes_adapter = True

    def __init__(self, layer: Any, slot: Slot) -> None:
        self.layer, self.slot = layer, slot

    @property
    def stored(self) -> Variable:
        """The floats, or their codes."""
        return getattr(self.layer, self.slot.attribute)

    def apply(self, use: Use, x: Tensor) -> Tensor:
        """The result of `use` for `x` and this weight."""
        return use.plain(x, read(self.stored, use))

    def bias(self) -> Tensor | None:
        """The layer's bias, as it is added to a product with this form."""
        return unwrap(self.layer.bias)

    def floats(self) -> Tensor:
        """The numbers that the weight stands for."""
        return self.stored._read()

    def shown(self) -> Tensor:
        """What an attribute such as `layer.kernel` gives."""
        return self.stored

    def parts(self) -> list[Part]:
        """The Variables that this form adds or replaces, in the order of Keras's files."""
        return []

    def encode(self, weight: np.ndarray) -> list[Tensor]:
        """The values of `parts` that stand for the float32 `weight`."""
        return []

    def variables(self) -> list[Variable]:
        """The Variables that files hold for this weight."""
        attributes = [self.slot.attribute, *(part.attribute for part in self.parts())]
        return [getattr(self.layer, name) for name in dict.fromkeys(attributes)]

    def filed(self) -> list[Tensor]:
        """What files hold for each of `variables`."""
        return list(self.variables())


class Supplied(Form):
    """Whatever a subclass's own property, such as `kernel`, gives."""

    def apply(self, use: Use, x: Tensor) -> Tensor:
        return use.plain(x, unwrap(getattr(self.layer, self.slot.name)))


class Adapted(Form):
    """`base + alpha / rank * a @ b`, which is built only to be shown or saved."""

    def __init__(self, base: Form) -> None:
        super().__init__(base.layer, base.slot)
        self.base, self.strength = base, self.layer.lora_alpha / self.layer.lora_rank
        self.a, self.b = (getattr(self.layer, f"lora_{self.slot.name}_{x}") for x in "ab")

    def apply(self, use: Use, x: Tensor) -> Tensor:
        result = self.base.apply(use, x)
        dtype = self.a.dtype if isinstance(use, Rows) else result.dtype
        a, b = (read(factor, use).astype(dtype) for factor in (self.a, self.b))
        return result + use.low_rank(x, a, self.strength * b).astype(result.dtype)

    def change(self) -> Tensor:
        """What the adapter adds to the base."""
        return self.strength * jnp.matmul(self.a._read(), self.b._read(), precision="highest")

    def floats(self) -> Tensor:
        base = self.base.floats()
        return (base + self.change()).astype(base.dtype)

    def shown(self) -> Tensor:
        return as_read(self.floats(), self.layer)

    def variables(self) -> list[Variable]:
        return self.base.variables()

    def filed(self) -> list[Tensor]:
        if not self.b.numpy().any():  # rounding the same weight again would only blur it
            return self.base.filed()
        merged = self.floats()
        values = self.base.encode(np.asarray(merged, "float32")) or [merged]
        return [np.asarray(x, v._storage_dtype) for x, v in zip(values, self.variables())]

    def kept_apart(self) -> list[Any]:
        """What it takes to undo the merging. Codes are kept, since rounding cannot be undone."""
        codes = self.variables() if self.base.parts() else []
        return [self.a, self.b, np.float32(self.strength), *codes]

    def resume(self, kept: Sequence[np.ndarray]) -> None:
        """Once a merged weight is loaded, take the adapter out of it, or else start a new one."""
        if [x.shape for x in kept] != [x.shape for x in self.kept_apart()] or not self.strength:
            # With both factors at 0, neither would ever get a gradient.
            emptied = self.b if self.a.numpy().any() else self.a
            emptied.assign(np.zeros(emptied.shape))
            return
        a, b, strength, *codes = kept
        self.a.assign(a)
        self.b.assign(b * (strength / np.float32(self.strength)))
        values = codes or [self.stored._read() - self.change()]
        for variable, value in zip(self.variables(), values):
            variable.assign(value)


def read(variable: Variable, use: Use) -> Tensor:
    """The value to compute with. Of a table, only the rows that are read are cast, later."""
    return variable._read() if isinstance(use, Rows) else variable.value


def as_read(floats: Tensor, layer: Any) -> Tensor:
    """`floats` in the dtype in which a float weight of `layer` would be read now."""
    return floats.astype(context.autocast or dtypes.jax_dtype(layer.variable_dtype))
