"""What layers do with a weight. Each use is linear in it, and has a way for each kind of form."""

from __future__ import annotations

import dataclasses
import math
import string
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

from keras_lite.core.tensors import is_sparse
from keras_lite.core.types import Tensor
from keras_lite.kernels.dense import dense, lookup
from keras_lite.kernels.quantized import Codes, decoded

if TYPE_CHECKING:
    from keras_lite.layers.forms.integer import Coded


class Use:
    """A function of an input `x` and a weight."""

    def plain(self, x: Tensor, weight: Tensor) -> Tensor:
        """The result for a float weight."""
        raise NotImplementedError

    def low_rank(self, x: Tensor, a: Tensor, b: Tensor) -> Tensor:
        """The result for the weight `a @ b`, which is not built."""
        raise NotImplementedError

    def coded(self, x: Tensor, form: Coded) -> Tensor:
        """The result for a weight of integer codes."""
        return self.plain(x, form.floats().astype(x.dtype))

    def summed_axes(self, x: Tensor) -> tuple[int, ...]:
        """The axes of `x` that are summed away."""
        raise NotImplementedError


@dataclasses.dataclass(frozen=True)
class Product(Use):
    """The last axis of `x` times a weight whose first `count` axes are the inputs of a matrix.

    If `transposed`, the weight is (outputs, inputs). It is cast to `dtype`, if there is one.
    """

    count: int = 1
    transposed: bool = False
    dtype: Any = None

    def plain(self, x: Tensor, weight: Tensor) -> Tensor:
        matrix = weight.reshape(math.prod(weight.shape[: self.count]), -1)
        matrix = matrix if self.dtype is None else matrix.astype(self.dtype)
        if is_sparse(x):
            return x @ (matrix.T if self.transposed else matrix)
        return dense(x, matrix, self.transposed)

    def low_rank(self, x: Tensor, a: Tensor, b: Tensor) -> Tensor:
        if self.transposed:
            return self.plain(self.plain(x, b), a)
        if self.count == a.ndim:  # the weight's last axis is summed too
            return self.plain(x, a @ b)
        narrow = self.plain(x, a)
        *batch, width = narrow.shape
        narrow = narrow.reshape(*batch, width // len(b), len(b))
        wide = Product(dtype=self.dtype).plain(narrow, b)
        return wide.reshape(*batch, math.prod(wide.shape[-2:]))

    def coded(self, x: Tensor, form: Coded) -> Tensor:
        return form.product(x)

    def summed_axes(self, x: Tensor) -> tuple[int, ...]:
        return (-1,)


@dataclasses.dataclass(frozen=True)
class Einsum(Use):
    """`einsum(f"{inputs},{over}->{outputs}", x, weight)`."""

    inputs: str
    over: str
    outputs: str

    def plain(self, x: Tensor, weight: Tensor) -> Tensor:
        return jnp.einsum(f"{self.inputs},{self.over}->{self.outputs}", x, weight)

    def low_rank(self, x: Tensor, a: Tensor, b: Tensor) -> Tensor:
        rank = min(set(string.ascii_letters) - set(self.inputs + self.over))
        factors = f"{self.over[:-1]}{rank},{rank}{self.over[-1]}"
        return jnp.einsum(f"{self.inputs},{factors}->{self.outputs}", x, a, b)

    def summed_axes(self, x: Tensor) -> tuple[int, ...]:
        letters = self.inputs.replace("...", "." * (x.ndim - len(self.inputs) + 3))
        return tuple(i for i, letter in enumerate(letters) if letter not in self.outputs)


class Rows(Use):
    """The row of a table for each int32 id in `x`, or NaN if it has no such row."""

    def plain(self, x: Tensor, weight: Tensor) -> Tensor:
        return lookup(weight, x)

    def low_rank(self, x: Tensor, a: Tensor, b: Tensor) -> Tensor:
        return dense(lookup(a, x), b)

    def coded(self, x: Tensor, form: Coded) -> Tensor:
        (codes, scale, zero), layout = form.matrix()
        ids = x.ravel()
        codes, zero = jax.tree.map(lambda part: jnp.take(part, ids, 0, mode="clip"), (codes, zero))
        rows = decoded(Codes(codes, lookup(scale, ids), zero), layout)
        return rows.reshape(*x.shape, layout.columns)

    def summed_axes(self, x: Tensor) -> tuple[int, ...]:
        return ()


@dataclasses.dataclass(frozen=True)
class Convolution(Use):
    """`convolve(x, weight)`, whose channels are on `axis` and fall into `groups`."""

    convolve: Any
    axis: int
    groups: int

    def plain(self, x: Tensor, weight: Tensor) -> Tensor:
        return self.convolve(x, weight)

    def low_rank(self, x: Tensor, a: Tensor, b: Tensor) -> Tensor:
        narrow = jnp.moveaxis(self.convolve(x, jnp.tile(a, self.groups)), self.axis, -1)
        batch, (rank, filters) = narrow.shape[:-1], b.shape
        narrow, b = narrow.reshape(*batch, self.groups, rank), b.reshape(rank, self.groups, -1)
        wide = jnp.einsum("...gr,rgf->...gf", narrow, b).reshape(*batch, filters)
        return jnp.moveaxis(wide, -1, self.axis)
