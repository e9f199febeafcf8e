"""The forms that GPTQ and AWQ leave: unsigned codes, with a scale and a zero for each group."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite import quantizers
from keras_lite.core.types import Tensor
from keras_lite.kernels.quantized import Codes, Layout, quantized_dense
from keras_lite.layers.forms.form import Part
from keras_lite.layers.forms.integer import Coded
from keras_lite.quantizers import calibrated

_PER_BYTE = {2: 4, 3: 1, 4: 2, 8: 1}


class Gptq(Coded):
    """`(code - zero[g_idx]) * scale[g_idx]`, where `g_idx` gives each input's group.

    The kernel is reshaped to (inputs, outputs) and packed along its outputs.
    """

    takes_adapter = False

    @property
    def bits(self) -> int:
        return self.layer._held_policy.weight_bits

    @property
    def group(self) -> int:
        return calibrated.group_length(self.layer._held_policy.group_size, self.slot.inputs)

    def parts(self) -> list[Part]:
        inputs, outputs = self.slot.inputs, self.slot.outputs
        groups = (-(-inputs // self.group), outputs)
        width = -(-outputs // _PER_BYTE[self.bits])
        return [
            Part("_kernel", (inputs, width), "uint8", "kernel"),
            Part("kernel_scale", groups),
            Part("kernel_zero", groups, "uint8", "zero_point"),
            Part("g_idx", (inputs,), "float32"),
        ]

    def encode(self, weight: np.ndarray) -> list[Tensor]:
        """With nothing to calibrate on, the nearest codes."""
        matrix = weight.reshape(self.slot.inputs, -1)
        return self.values_of(calibrated.nearest(matrix, self.bits, self.group))

    def values_of(self, found: calibrated.Rounded) -> list[Tensor]:
        """The values of `parts` for what a calibration found."""
        pack = {2: quantizers.pack_int2, 4: quantizers.pack_int4}.get(self.bits)
        codes = found.codes if pack is None else pack(found.codes, 1, "uint8")[0]
        return [codes, found.scale, found.zero, found.groups]

    def _unpacked(self, codes: Tensor) -> Tensor:
        unpack = {2: quantizers.unpack_int2, 4: quantizers.unpack_int4}.get(self.bits)
        return codes if unpack is None else unpack(codes, self.slot.outputs, 1, "uint8")

    def codes(self) -> Tensor:
        return self._unpacked(self.stored._read()).reshape(self.slot.shape)

    def floats(self) -> Tensor:
        groups = self.layer.g_idx._read().astype("int32")
        codes = self._unpacked(self.stored._read()).astype("float32")
        matrix = (codes - self.read("zero")[groups]) * self.read("scale")[groups]
        return matrix.reshape(self.slot.shape)

    def product(self, x: Tensor) -> Tensor:
        # The kernels take signed codes, and each group's inputs in a row.
        order = jnp.argsort(self.layer.g_idx._read())
        codes, bits = self.stored._read()[order], 4 if self.bits == 4 else 8
        codes = codes ^ np.uint8(0x88) if bits == 4 else self._unpacked(codes) ^ np.uint8(0x80)
        zero = (self.read("zero").astype("int32") - 2 ** (bits - 1)).astype("int8")
        weights = Codes(jax.lax.bitcast_convert_type(codes, "int8"), self.read("scale"), zero)
        return quantized_dense(x[..., order], weights, Layout(bits, self.slot.outputs, self.group))


class Awq(Gptq):
    """As `Gptq`, but each input's weights were multiplied by its `awq_scales` before rounding."""

    def parts(self) -> list[Part]:
        *others, groups = super().parts()
        return [*others, Part("awq_scales", (self.slot.inputs,)), groups]

    def values_of(self, found: calibrated.Rounded) -> list[Tensor]:
        *others, groups = super().values_of(found)
        return [*others, np.broadcast_to(found.gains, self.slot.inputs), groups]

    def floats(self) -> Tensor:
        matrix = super().floats().reshape(self.slot.inputs, -1)
        return (matrix / self.layer.awq_scales._read()[:, None]).reshape(self.slot.shape)

    def product(self, x: Tensor) -> Tensor:
        return super().product((x / self.layer.awq_scales._read()).astype(x.dtype))
