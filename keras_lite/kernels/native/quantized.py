"""The product with a matrix of 8-bit or 4-bit codes."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from keras_lite.kernels.native.kernel import Kernel, pull_back
from keras_lite.kernels.native.library import call


class Codes(NamedTuple):
    """A matrix whose weights are `(code - zero) * scale`."""

    #: int8, (inputs, outputs).
    codes: jax.Array
    #: (groups, outputs).
    scale: jax.Array
    #: int8, in the shape of `scale`.
    zero: jax.Array | None = None


class Layout(NamedTuple):
    """How to read `Codes`."""

    #: 8, or 4 for two codes in each byte along the last axis, the even one in the low half.
    bits: int
    #: The size of the codes' last axis, unpacked.
    columns: int
    #: How many inputs in a row share a scale.
    group: int
    #: Whether all the arrays have their two axes swapped.
    transposed: bool = False


def decoded(weights: Codes, layout: Layout) -> jax.Array:
    """The float matrix, with the axes of the codes."""
    codes, axis = jnp.asarray(weights.codes), int(layout.transposed)
    if layout.bits == 4:
        # In floats, because ONNX cannot shift signed integers.
        high = jnp.floor((codes := codes.astype("float32")) / 16)
        low = codes - 16 * high
        pairs = jnp.stack([jnp.where(low < 8, low, low - 16), high], -1)
        codes = pairs.reshape(codes.shape[0], 2 * codes.shape[1])[:, : layout.columns]

    def spread(x: jax.Array) -> jax.Array:
        if x.shape[axis] == 1:
            return x
        return jax.lax.slice_in_dim(
            jnp.repeat(x, layout.group, axis), 0, codes.shape[axis], 1, axis
        )

    values = codes.astype(weights.scale.dtype)
    return (values if weights.zero is None else values - spread(weights.zero)) * spread(
        weights.scale
    )


@dataclasses.dataclass(frozen=True)
class Quantized(Kernel):
    """`(x, codes, scale, zero)`."""

    layout: Layout

    def _run(self, name: str, x: Any, weights: Any, along_rows: bool) -> jax.Array:
        width, rows = (
            len(weights[0]) if along_rows else self.layout.columns,
            x.reshape(-1, x.shape[-1]),
        )
        (y,) = call(name, [rows, *weights], [(len(rows), width)], **self.layout._asdict())
        return y.reshape(*x.shape[:-1], width)

    def plain(self, x: Any, *weights: Any) -> Any:
        matrix = decoded(Codes(*weights), self.layout).astype(x.dtype)
        return x @ (matrix.T if self.layout.transposed else matrix)

    def forward(self, x: Any, *weights: Any) -> Any:
        return self._run("quantized", x, weights, self.layout.transposed)

    def backward(self, args: Any, results: Any, cotangent: Any, wanted: tuple[bool, ...]) -> Any:
        if wanted[2]:  # a scale that is being learned
            return pull_back(self, args, cotangent, wanted)
        dx = self._run("quantized_gradient", cotangent, args[1:], not self.layout.transposed)
        return dx, None, None, None
