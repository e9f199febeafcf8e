"""What the normalizations with a learned scale and offset share."""

from __future__ import annotations

from typing import Any

from keras_lite.core.types import Shape, Tensor
from keras_lite.layers.core.dense import WeightedLayer


class ScaledNormalization(WeightedLayer):
    """Owns `gamma` and `beta`, which stay in full precision under a mixed policy.

    Args:
        epsilon: Added to the variance, so that nothing is divided by zero.
        center: Whether to add a learned offset, `beta`.
        scale: Whether to multiply by a learned factor, `gamma`.
        beta_initializer, gamma_initializer: Like `kernel_initializer` in `Dense`.
        beta_regularizer, gamma_regularizer: Like `kernel_regularizer` in `Dense`.
        beta_constraint, gamma_constraint: Like `kernel_constraint` in `Dense`.
    """

    center: bool
    scale: bool
    epsilon: float

    def _init_from(self, given: dict[str, Any]) -> None:
        """Keep the constructor arguments that these layers have in common, from its `locals()`."""
        super().__init__(**given["kwargs"])
        self.epsilon, self.center, self.scale = given["epsilon"], given["center"], given["scale"]
        kinds = ("_initializer", "_regularizer", "_constraint")
        self._set_options(**{name: v for name, v in given.items() if name.endswith(kinds)})
        self.supports_masking = True

    def _build_gamma_and_beta(self, shape: Shape) -> None:
        self.gamma = self._weight("gamma", shape, autocast=False) if self.scale else None
        self.beta = self._weight("beta", shape, autocast=False) if self.center else None

    def _gamma_and_beta(self) -> list[Tensor | None]:
        return [None if weight is None else weight.value for weight in (self.gamma, self.beta)]


def sizes_along(axes: list[int], shape: Shape, layer_name: str) -> tuple[int, ...]:
    """The sizes of `axes`, which must exist and be known because weights depend on them."""
    if not all(-len(shape) <= axis < len(shape) and shape[axis] is not None for axis in axes):
        raise ValueError(
            f"Layer '{layer_name}' needs the size of axis {', '.join(map(str, axes))} but got "
            f"shape {tuple(shape)}; change `axis`, or give the input a known size there."
        )
    return tuple(shape[axis] for axis in axes)
