"""Weights held as integer codes: int8, int4 and ternary."""

from __future__ import annotations

import inspect
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite import quantizers
from keras_lite.core import dtypes
from keras_lite.core.context import context
from keras_lite.core.tensors import is_sparse
from keras_lite.core.types import Tensor
from keras_lite.kernels.quantized import Codes, Layout, decoded, quantized_dense
from keras_lite.layers.forms.form import Form, Part, as_read
from keras_lite.layers.forms.uses import Use


class Coded(Form):
    """A weight that `matrix` gives as codes with scales."""

    def matrix(self) -> tuple[Codes, Layout]:
        """The weight as the kernels take it."""
        raise NotImplementedError

    def codes(self) -> Tensor:
        """The codes, unpacked, in the weight's shape."""
        return self.stored

    def input_quantizer(self) -> Any:
        """What rounds the inputs, if anything does."""
        return getattr(self.layer.quantization_config, "activation_quantizer", None)

    def product(self, x: Tensor) -> Tensor:
        """The last axis of `x` times the matrix."""
        return quantized_dense(x, *self.matrix())

    def apply(self, use: Use, x: Tensor) -> Tensor:
        if not (axes := use.summed_axes(x)) and not dtypes.is_float_dtype(x.dtype):
            return use.coded(x, self)
        x = x.todense() if is_sparse(x) else x
        x = x if dtypes.is_float_dtype(x.dtype) else x.astype(self.layer.compute_dtype)
        if axes and (quantizer := self.input_quantizer()) is not None:
            fixed = jax.lax.stop_gradient(x)
            codes, divisor = _run(quantizer, fixed.astype("float32"), axis=axes)
            # The second term is 0, and lets the gradient pass as if nothing were rounded.
            x = (codes / divisor).astype(x.dtype) + (x - fixed)
        return use.coded(x, self)

    def floats(self) -> Tensor:
        return decoded(*self.matrix()).reshape(self.slot.shape)

    def shown(self) -> Tensor:
        # A layer that computes with this attribute would take the codes for weights.
        return self.codes() if context.layer is None else as_read(self.floats(), self.layer)

    def read(self, suffix: str) -> Tensor:
        """The value of the part that is named after the weight, such as `kernel_scale`."""
        value = getattr(self.layer, f"{self.slot.name}_{suffix}")._read()
        return value.astype("float32") if dtypes.is_float_dtype(value.dtype) else value

    def _round(self, weight: np.ndarray, axes: tuple[int, ...], default: Any) -> Any:
        """Codes, and a divisor for each output."""
        quantizer = getattr(self.layer.quantization_config, "weight_quantizer", None) or default
        # As in Keras, a quantizer's own `axis` counts for the weights.
        axis = getattr(quantizer, "axis", None) or axes
        codes, divisor = _run(quantizer, weight, axis=axis, to_numpy=True)
        wanted = tuple(1 if axis in axes else n for axis, n in enumerate(weight.shape))
        if np.broadcast_shapes(divisor.shape, wanted) != wanted:
            raise ValueError(
                f"`weight_quantizer` gave layer '{self.layer.name}' scales of the shape "
                f"{divisor.shape}; make it share them along the axes {axes}."
            )
        return codes, np.broadcast_to(divisor, wanted)


def _run(quantizer: Any, x: Tensor, **options: Any) -> tuple[Tensor, Tensor]:
    """Call `quantizer` with those of the options that it takes."""
    taken = inspect.signature(quantizer).parameters
    is_open = any(p.kind is p.VAR_KEYWORD for p in taken.values())
    return quantizer(x, **{k: v for k, v in options.items() if is_open or k in taken})


class Int8(Coded):
    """`code / scale`, with a scale for each output."""

    def input_quantizer(self) -> Any:
        config, default = self.layer.quantization_config, quantizers.AbsMaxQuantizer()
        return default if config is None else config.activation_quantizer

    def parts(self) -> list[Part]:
        slot = self.slot
        scale = Part(f"{slot.name}_scale", slot.scale_shape or (slot.outputs,))
        return [Part(slot.attribute, slot.shape, "int8", slot.name), scale]

    def encode(self, weight: np.ndarray) -> list[Tensor]:
        codes, divisor = self._round(weight, self.slot.summed, quantizers.AbsMaxQuantizer())
        return [codes, divisor.transpose(self.slot.scale_order).reshape(self.parts()[1].shape)]

    def matrix(self) -> tuple[Codes, Layout]:
        slot, codes, scale = self.slot, self.stored._read(), 1 / self.read("scale")
        if slot.name == "embeddings":
            return Codes(codes, scale[:, None]), Layout(8, slot.inputs, slot.inputs, True)
        codes = codes.reshape(slot.inputs, slot.outputs)
        return Codes(codes, scale.reshape(1, -1)), Layout(8, slot.outputs, slot.inputs)

    def floats(self) -> Tensor:
        slot = self.slot
        order = slot.scale_order or range(len(slot.shape))
        sizes = [1 if axis in slot.summed else slot.shape[axis] for axis in order]
        return self.stored._read() / self.read("scale").reshape(sizes).transpose(np.argsort(order))


class Int4(Coded):
    """Two codes in a byte: `(code - zero) * scale` by groups of inputs, or else `code / scale`.

    A kernel is reshaped to (inputs, outputs) and packed along its outputs. Both tables of an
    embedding are packed along their inputs.
    """

    @property
    def group(self) -> int | None:
        """How many inputs share a scale, if they form groups."""
        source = self.layer.quantization_config or self.layer._held_policy
        size = getattr(source, "block_size", None)
        return None if size == -1 else size

    @property
    def input_axis(self) -> int:
        return int(self.slot.name == "embeddings")

    @property
    def packed_axis(self) -> int:
        return int(self.slot.name != "reverse_embeddings")

    def _oriented(self, inputs: int) -> tuple[int, int]:
        return (self.slot.outputs, inputs) if self.input_axis else (inputs, self.slot.outputs)

    def parts(self) -> list[Part]:
        slot, shape = self.slot, list(self._oriented(self.slot.inputs))
        shape[self.packed_axis] = -(-shape[self.packed_axis] // 2)
        codes = Part(slot.attribute, tuple(shape), "int8", slot.name)
        if self.group is None:
            return [codes, Part(f"{slot.name}_scale", (slot.outputs,))]
        groups = self._oriented(-(-slot.inputs // self.group))
        zero_name = "zero_point" if slot.name == "kernel" else None
        return [
            codes,
            Part(f"{slot.name}_scale", groups),
            Part(f"{slot.name}_zero", groups, "int8", zero_name),
            *([Part("g_idx", (slot.inputs,), "float32")] if self.packed_axis else []),
        ]

    def encode(self, weight: np.ndarray) -> list[Tensor]:
        matrix = weight.reshape(self._oriented(self.slot.inputs))
        if self.group is None:
            default = quantizers.AbsMaxQuantizer(value_range=(-8, 7))
            codes, divisor = self._round(matrix, (self.input_axis,), default)
            others = [divisor.ravel()]
        else:
            made = quantizers.abs_max_quantize_grouped_with_zero_point(
                matrix.T if self.input_axis else matrix, self.group, to_numpy=True
            )
            codes, *others = (np.asarray(x).T if self.input_axis else x for x in made)
            others += [np.arange(self.slot.inputs) // self.group] * self.packed_axis
        return [_pack_int4(codes, self.packed_axis), *others]

    def matrix(self) -> tuple[Codes, Layout]:
        slot, codes = self.slot, self.stored._read()
        if self.group is None:
            parts = Codes(codes, (1 / self.read("scale")).reshape(self._oriented(1)))
        else:
            parts = Codes(codes, self.read("scale"), self.read("zero"))
        group = min(self.group or slot.inputs, slot.inputs)
        if slot.name == "kernel":
            return parts, Layout(4, slot.outputs, group)
        parts = parts if self.packed_axis else jax.tree.map(jnp.transpose, parts)
        return parts, Layout(4, slot.inputs, group, transposed=True)

    def floats(self) -> Tensor:
        return super().floats() if self.packed_axis else decoded(*self.matrix()).T

    def codes(self) -> Tensor:
        length = self._oriented(self.slot.inputs)[self.packed_axis]
        unpacked = quantizers.unpack_int4(self.stored, length, self.packed_axis)
        return unpacked.reshape(self.slot.shape)


@jax.jit(static_argnums=1)
def _pack_int4(codes: Tensor, axis: int) -> Tensor:
    return quantizers.pack_int4(codes, axis)[0]


class Ternary(Coded):
    """-1, 0 or 1 times one scale, with five outputs in a byte."""

    takes_adapter = False

    def parts(self) -> list[Part]:
        shape = (self.slot.inputs, -(-self.slot.outputs // 5))
        return [Part("_kernel", shape, "uint8", "kernel"), Part("kernel_scale", ())]

    def encode(self, weight: np.ndarray) -> list[Tensor]:
        signs, scale = ternarize(weight, getattr(self.layer, "threshold", None))
        return [quantizers.pack_ternary(signs, axis=1)[0], scale]

    def codes(self) -> Tensor:
        return quantizers.unpack_ternary(self.stored._read(), self.slot.outputs, axis=1)

    def matrix(self) -> tuple[Codes, Layout]:
        scale = jnp.broadcast_to(self.read("scale"), (1, self.slot.outputs))
        return Codes(self.codes(), scale), Layout(8, self.slot.outputs, self.slot.inputs)


class Ternarized(Form):
    """Floats that act as `Ternary` would hold them. Gradients pass straight through."""

    takes_adapter = False

    def apply(self, use: Use, x: Tensor) -> Tensor:
        kernel = self.stored.value
        signs, scale = ternarize(kernel, self.layer.threshold)
        return use.plain(x, kernel + jax.lax.stop_gradient(signs - kernel)) * scale


def ternarize(kernel: Tensor, threshold: float | None) -> tuple[Tensor, Tensor]:
    """The signs of the weights above `threshold`, and their scale, which is 1 if it is given."""
    scale = jnp.abs(kernel).mean() if threshold is None else 1
    is_kept = jnp.abs(kernel) > (scale / 2 if threshold is None else threshold)
    return jnp.where(is_kept, jnp.sign(kernel), 0), scale
