"""Normalization of another layer's kernel."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from keras_lite import initializers
from keras_lite.core.arguments import positive_int
from keras_lite.core.types import Shape, Tensor
from keras_lite.layers.layer import Layer
from keras_lite.layers.recurrent.wrappers import Wrapper
from keras_lite.ops import nn


class SpectralNormalization(Wrapper):
    """Divides a layer's kernel or embeddings by their largest singular value at each training step.

    That limits how much the layer can stretch its input, which steadies the discriminator of a GAN.

    Args:
        layer: A layer with a `kernel` or `embeddings`, such as `Dense`, `Conv2D` or `Embedding`.
        power_iterations: How many rounds refine the previous estimate of that value at each step.
    """

    def __init__(self, layer: Layer, power_iterations: int = 1, **kwargs: Any) -> None:
        super().__init__(layer, **kwargs)
        self.power_iterations = positive_int("power_iterations", power_iterations)

    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        name = next((n for n in ("kernel", "embeddings") if hasattr(self.layer, n)), None)
        if name is None:
            raise ValueError(
                f"{type(self.layer).__name__} has no `kernel` or `embeddings` to normalize; "
                "wrap a layer such as Dense, Conv2D or Embedding."
            )
        self.kernel = getattr(self.layer, name)
        self.vector_u = self.add_weight(
            (1, self.kernel.shape[-1]),
            initializers.TruncatedNormal(stddev=0.02),
            self.kernel.dtype,
            trainable=False,
            name="vector_u",
        )

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if training:
            self._normalize_kernel()
        return self.layer(inputs)

    def _normalize_kernel(self) -> None:
        # Not `value`, which under a mixed policy would round the stored weights at every step.
        kernel, previous = self.kernel._read(), self.vector_u._read()
        matrix, u = kernel.reshape(-1, kernel.shape[-1]), previous
        for _ in range(self.power_iterations):
            v = nn.normalize(u @ jax.lax.stop_gradient(matrix).T, None, epsilon=1e-30)
            u = nn.normalize(v @ jax.lax.stop_gradient(matrix), None, epsilon=1e-30)
        sigma = (v @ matrix @ u.T).reshape(())
        self.vector_u.assign(jnp.where(sigma == 0, previous, u))
        self.kernel.assign(kernel / jnp.where(sigma == 0, 1, sigma))
