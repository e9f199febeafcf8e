"""Layers that combine a list of tensors into one, and their shortcuts as functions."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from numbers import Integral
from typing import Any

import jax
import jax.numpy as jnp

from keras_lite import ops
from keras_lite.core import masks, quirks, settings
from keras_lite.core.arguments import int_tuple
from keras_lite.core.logging import warn
from keras_lite.core.quirks import Quirk
from keras_lite.core.tensors import is_sparse, to_dense, to_sparse
from keras_lite.core.types import Tensor, Tensors
from keras_lite.core.variable import unwrap
from keras_lite.layers.call import Call
from keras_lite.layers.layer import Layer
from keras_lite.ops import sparse

__all__ = [
    "Add", "Average", "Concatenate", "Dot", "Maximum", "Minimum", "Multiply", "Subtract", "add",
    "average", "concatenate", "dot", "maximum", "minimum", "multiply", "subtract",
]  # fmt: skip


def _union(each: list[Tensor | None]) -> Tensor | None:
    """The steps that count in any input; `None` if some input has no mask."""
    if any(mask is None for mask in each):
        return None
    ndim = max(mask.ndim for mask in each)  # type: ignore[union-attr]
    return functools.reduce(operator.or_, [masks.leading(mask, ndim).astype(bool) for mask in each])


class _Merge(Layer):
    #: How many inputs the layer takes, if not any number.
    _count: int | None = None
    _keeps_sparse = True
    _fix_for_mask = "give every input a mask, or pass `mask=` to those layers"
    _subject_to = Quirk.MERGE_IGNORES_MASK | Quirk.MERGE_DROPS_MASK | Quirk.MERGE_INTERSECTS_MASKS

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def _merge(self, inputs: list[Tensor]) -> Tensor:
        raise NotImplementedError

    def call(self, inputs: Tensors) -> Tensor:
        is_list = isinstance(inputs, (list, tuple)) and all(hasattr(x, "shape") for x in inputs)
        if not is_list or not inputs or self._count not in (None, len(inputs)):
            raise ValueError(
                f"Layer '{self.name}' takes one list of {self._count or 'one or more'} tensors; "
                "call it like `layer([a, b])`."
            )
        return self._merge(list(inputs))

    def compute_mask(self, inputs: Tensors, mask: Any = None) -> Tensor | None:
        if mask is None:
            return None
        if not all(isinstance(x, (list, tuple)) for x in (inputs, mask)) or len(mask) != len(
            inputs
        ):
            raise ValueError(
                f"Layer '{self.name}' needs a list of inputs and a list of as many masks; give "
                "None for an input that has no mask."
            )
        given = [m for m in mask if m is not None]
        if not given or quirks.keeps(self, Quirk.MERGE_DROPS_MASK):
            return None
        is_one_mask = all(m is given[0] for m in mask)
        everywhere = not is_one_mask and quirks.keeps(self, Quirk.MERGE_INTERSECTS_MASKS)
        return self._merged_mask(inputs, unwrap(list(mask)), everywhere)

    def _merged_mask(self, inputs: Tensors, each: list[Any], everywhere: bool) -> Tensor | None:
        """The steps that count in any input or, with `everywhere`, in all."""
        if everywhere:
            return _union([m == 0 for m in each if m is not None]) == 0
        return _union(each)

    def _warn_if_lost(self, call: Call, outputs: list[Any]) -> None:
        if self._loses_mask(call.first) and Quirk.MERGE_INTERSECTS_MASKS not in self._quirks:
            warn(
                f"Layer '{self.name}' gives its result no mask, so later layers treat padding as "
                f"data; {self._fix_for_mask}."
            )

    def _loses_mask(self, inputs: Tensors) -> bool:
        """A step counts if it does in any input, so one without a mask makes all count."""
        return any(masks.get_mask(x) is None for x in inputs)

    def _misfit(self, inputs: list[Tensor], fix: str) -> ValueError:
        shapes = " and ".join(str(x.shape) for x in inputs)
        return ValueError(f"Layer '{self.name}' cannot merge the shapes {shapes}; {fix}.")


class _Elementwise(_Merge):
    """An input with fewer axes than the others gains them right after its batch axis."""

    _combine: Callable[[Tensor, Tensor], Tensor]
    _skips_masked = False

    def _aligned(self, inputs: list[Tensor]) -> tuple[list[Tensor], list[Tensor | None]]:
        """The inputs and their masks, ready to broadcast."""
        ndim = max(x.ndim for x in inputs)

        def align(x: Tensor) -> Tensor:
            added = (1,) * (ndim - x.ndim)
            return x.reshape(x.shape[:1] + added + x.shape[1:]) if added else x

        values = [align(x) for x in inputs]
        if any(len(set(sizes) - {1}) > 1 for sizes in zip(*(x.shape for x in values))):
            raise self._misfit(inputs, "make their sizes equal, or 1, on each axis")
        is_masked = self._skips_masked and masks.masks_of(inputs) is not None
        if not is_masked or quirks.keeps(self, Quirk.MERGE_IGNORES_MASK):
            return values, [None] * len(values)
        found = [(masks.get_mask(x), x.ndim) for x in inputs]
        each = [m if m is None else align(masks.leading(m, n)).astype(bool) for m, n in found]
        return list(map(to_dense, values)), each

    def _pair(self, a: Tensor, b: Tensor) -> Tensor:
        return sparse.union(self._combine, a, b)

    def _merge(self, inputs: list[Tensor]) -> Tensor:
        return functools.reduce(self._pair, self._aligned(inputs)[0])


class Add(_Elementwise):
    """The elementwise sum of a list of tensors, as in a residual connection.

    On each axis, their sizes must be equal or 1. An input with fewer axes than the others gains
    them right after its batch axis. A step of the result is masked only if every input masks it.
    The result is sparse if all inputs are, and have one shape.

    >>> print(layers.Add()([np.array([[1.0, 2.0]]), np.array([[10.0, 20.0]])]))
    [[11. 22.]]
    """

    _combine = staticmethod(operator.add)


class Subtract(_Elementwise):
    """The first of a list of two tensors minus the second. Shapes and masks are as in `Add`."""

    _combine, _count = staticmethod(operator.sub), 2


class Average(_Elementwise):
    """The elementwise mean of a list of tensors. Shapes and masks are as in `Add`."""

    _combine = staticmethod(operator.add)

    def _merge(self, inputs: list[Tensor]) -> Tensor:
        return sparse.map_values(lambda total: total / len(inputs), super()._merge(inputs))


class Multiply(_Elementwise):
    """The elementwise product of a list of tensors, whose shapes must fit as in `Add`.

    Masked steps are left out, and give 0 if all inputs mask them.
    """

    _combine, _skips_masked = staticmethod(operator.mul), True

    def _merge(self, inputs: list[Tensor]) -> Tensor:
        values, each = self._aligned(inputs)
        factors = [
            x if m is None else jnp.where(m, x, x.dtype.type(1)) for x, m in zip(values, each)
        ]
        product, counted = functools.reduce(self._pair, factors), _union(each)
        return product if counted is None else jnp.where(counted, product, product.dtype.type(0))


class _Extreme(_Elementwise):
    _skips_masked = True

    def _merge(self, inputs: list[Tensor]) -> Tensor:
        (best, counted), *others = zip(*self._aligned(inputs))
        for x, mask in others:
            merged = self._pair(best, x)
            merged = merged if counted is None else jnp.where(counted, merged, x)
            best = merged if mask is None else jnp.where(mask, merged, best)
            counted = _union([counted, mask])
        return best


class Maximum(_Extreme):
    """The elementwise maximum of a list of tensors, leaving out masked steps. See `Add`."""

    _combine = staticmethod(jnp.maximum)


class Minimum(_Extreme):
    """The elementwise minimum of a list of tensors, leaving out masked steps. See `Add`."""

    _combine = staticmethod(jnp.minimum)


class Concatenate(_Merge):
    """Joins a list of tensors end to end.

    Args:
        axis: The axis to join along. On all others, the inputs must have equal sizes.

    >>> layers.Concatenate()([ops.ones((2, 3)), ops.ones((2, 5))]).shape
    (2, 8)
    """

    def __init__(self, axis: int = -1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not isinstance(axis, Integral):
            raise ValueError(
                "Concatenate takes an integer `axis`; pass the tensors in a second call, as in "
                "`Concatenate()([a, b])`."
            )
        self.axis: int = int(axis)

    def _merge(self, inputs: list[Tensor]) -> Tensor:
        ndim = inputs[0].ndim
        if not -ndim <= self.axis < ndim:
            raise self._misfit(inputs, f"use an `axis` that they have, not {self.axis}")
        axis = self.axis % ndim
        if len({(x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in inputs}) > 1:
            raise self._misfit(inputs, f"make them equal on all axes but {self.axis}")
        return ops.concatenate(inputs, axis)

    def _loses_mask(self, inputs: Tensors) -> bool:
        is_along_features = self.axis % inputs[0].ndim == inputs[0].ndim - 1
        return is_along_features and super()._loses_mask(inputs)

    def _merged_mask(self, inputs: Tensors, each: list[Any], everywhere: bool) -> Tensor:
        def spread(x: Tensor, mask: Tensor | None) -> Tensor:
            mask = masks.leading(jnp.array(True) if mask is None else mask, x.ndim)
            shape = [own if n is None else n for own, n in zip(mask.shape, x.shape)]
            return jnp.broadcast_to(mask, shape)

        joined = jnp.concatenate(list(map(spread, inputs, each)), self.axis)
        return (jnp.all if everywhere else jnp.any)(joined, -1)


class Dot(_Merge):
    """The dot product of two tensors, given as a list, sample by sample.

    Two batches of vectors give `(batch, 1)`. With more axes, the result has the other axes of the
    first input, then those of the second. A product along masked steps leaves them out.

    Args:
        axes: The axis to sum over, which cannot be the batch axis: one for both inputs, or a pair.
        normalize: Whether to scale both to a length of 1 along it first, which gives the cosine.

    >>> print(layers.Dot(axes=1)([np.array([[1.0, 2.0]]), np.array([[3.0, 4.0]])]))
    [[11.]]
    """

    _count = 2
    _subject_to = Quirk.MASK_IGNORED
    _fix_for_mask = "pass `mask=` to those layers, or use `Attention`"

    def __init__(self, axes: Any, normalize: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._axes = int_tuple("axes", axes, 2, minimum=-32)
        self.axes, self.normalize = axes, normalize

    def _merge(self, inputs: list[Tensor]) -> Tensor:
        axes = [axis + x.ndim if axis < 0 else axis for x, axis in zip(inputs, self._axes)]
        if not all(0 < axis < x.ndim for x, axis in zip(inputs, axes)):
            raise self._misfit(inputs, f"use `axes` after the batch axis, not {self.axes}")
        if len({(x.shape[0], x.shape[axis]) for x, axis in zip(inputs, axes)}) > 1:
            raise self._misfit(inputs, f"make them equal on the axes 0 and {self.axes}")
        values = list(map(self._without_masked, map(to_dense, inputs), axes))
        a, b = map(_unit, values, axes) if self.normalize else values
        product = jax.vmap(lambda u, v: jnp.tensordot(u, v, (axes[0] - 1, axes[1] - 1)))(a, b)
        product = product[:, None] if product.ndim == 1 else product
        if all(map(is_sparse, inputs)):
            return to_sparse(product, product.size)
        return product

    def _without_masked(self, x: Tensor, axis: int) -> Tensor:
        mask = masks.own_mask(x)
        if mask is None or axis >= mask.ndim or quirks.keeps(self, Quirk.MASK_IGNORED):
            return x
        return masks.blanked(x, mask)

    def _loses_mask(self, inputs: Tensors) -> bool:
        found = zip(inputs, map(masks.get_mask, inputs), self._axes)
        return any(mask is not None and axis % x.ndim >= mask.ndim for x, mask, axis in found)

    def compute_mask(self, inputs: Tensors, mask: Any = None) -> None:
        return None


def _unit(x: Tensor, axis: int) -> Tensor:
    wide = x.astype(jnp.promote_types(x.dtype, "float32"))
    squares = jnp.maximum(jnp.square(wide).sum(axis, keepdims=True), settings.epsilon() ** 2)
    return (wide * jax.lax.rsqrt(squares)).astype(jnp.result_type(x, float))


def add(inputs: Tensors, **kwargs: Any) -> Tensor:
    """The sum of the list `inputs`, through a new `Add` layer.

    >>> x = keras.Input((8,))
    >>> layers.add([x, layers.Dense(8)(x)]).shape
    (None, 8)
    """
    return Add(**kwargs)(inputs)


def subtract(inputs: Tensors, **kwargs: Any) -> Tensor:
    """The first of the two `inputs` minus the second, through a new `Subtract` layer."""
    return Subtract(**kwargs)(inputs)


def average(inputs: Tensors, **kwargs: Any) -> Tensor:
    """The elementwise mean of the list `inputs`, through a new `Average` layer."""
    return Average(**kwargs)(inputs)


def multiply(inputs: Tensors, **kwargs: Any) -> Tensor:
    """The elementwise product of the list `inputs`, through a new `Multiply` layer."""
    return Multiply(**kwargs)(inputs)


def maximum(inputs: Tensors, **kwargs: Any) -> Tensor:
    """The elementwise maximum of the list `inputs`, through a new `Maximum` layer."""
    return Maximum(**kwargs)(inputs)


def minimum(inputs: Tensors, **kwargs: Any) -> Tensor:
    """The elementwise minimum of the list `inputs`, through a new `Minimum` layer."""
    return Minimum(**kwargs)(inputs)


def concatenate(inputs: Tensors, axis: int = -1, **kwargs: Any) -> Tensor:
    """The list `inputs` joined along `axis`, through a new `Concatenate` layer.

    >>> layers.concatenate([keras.Input((3,)), keras.Input((5,))]).shape
    (None, 8)
    """
    return Concatenate(axis, **kwargs)(inputs)


def dot(inputs: Tensors, axes: Any = -1, **kwargs: Any) -> Tensor:
    """Each sample's dot product of the two `inputs` along `axes`, through a new `Dot` layer."""
    return Dot(axes, **kwargs)(inputs)
