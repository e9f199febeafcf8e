"""Global pooling, over all spatial axes at once."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from keras_lite.core import masks, quirks
from keras_lite.core.quirks import Quirk
from keras_lite.core.settings import resolve_data_format
from keras_lite.core.types import Tensor
from keras_lite.layers.input_spec import InputSpec
from keras_lite.layers.layer import Layer
from keras_lite.ops.nn.arguments import widened


class _GlobalPooling(Layer):
    """Reduces all spatial axes to one number for each channel.

    Args:
        data_format: Where the channels' axis is, as in `Conv2D`.
        keepdims: Whether the pooled axes stay, with a size of 1.
    """

    rank: int
    _starts_built = True

    def __init__(
        self, data_format: str | None = None, keepdims: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.data_format = resolve_data_format(data_format)
        self.keepdims = keepdims
        self.input_spec = InputSpec(ndim=self.rank + 2)

    @property
    def _axes(self) -> tuple[int, ...]:
        first = 1 if self.data_format == "channels_last" else 2
        return tuple(range(first, first + self.rank))


class _GlobalMax(_GlobalPooling):
    def call(self, inputs: Tensor) -> Tensor:
        return inputs.max(self._axes, keepdims=self.keepdims)


class _GlobalAverage(_GlobalPooling):
    def call(self, inputs: Tensor) -> Tensor:
        return inputs.mean(self._axes, keepdims=self.keepdims)


class GlobalMaxPooling1D(_GlobalMax):
    """Each channel's maximum over the unmasked steps of a sequence; 0 if there are none.

    Maps `(batch, steps, channels)` to `(batch, channels)`.
    """

    rank = 1
    _subject_to = Quirk.MASK_IGNORED
    _uses_up_mask, _supports_masking = True, False

    def call(self, inputs: Tensor) -> Tensor:
        mask = masks.get_mask(inputs)
        if mask is None or quirks.keeps(self, Quirk.MASK_IGNORED):
            return super().call(inputs)
        where = jnp.expand_dims(mask.astype(bool), 3 - self._axes[0])
        best = super().call(jnp.where(where, inputs, -jnp.inf))
        return jnp.where(super().call(where), best, 0).astype(inputs.dtype)

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None = None) -> None:
        return None


class GlobalMaxPooling2D(_GlobalMax):
    """Each channel's maximum over a whole image.

    Maps `(batch, height, width, channels)` to `(batch, channels)`.

    >>> print(layers.GlobalMaxPooling2D()(np.arange(4.0).reshape(1, 2, 2, 1)))
    [[3.]]
    """

    rank = 2


class GlobalMaxPooling3D(_GlobalMax):
    """Each channel's maximum over a whole volume.

    Maps `(batch, depth, height, width, channels)` to `(batch, channels)`.
    """

    rank = 3


class GlobalAveragePooling1D(_GlobalAverage):
    """Each channel's mean over the unmasked steps of a sequence; 0 if there are none.

    Maps `(batch, steps, channels)` to `(batch, channels)`.

    >>> print(layers.GlobalAveragePooling1D()(np.array([[[1.0, 10.0], [3.0, 30.0]]])))
    [[ 2. 20.]]
    """

    rank = 1

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        if mask is None:
            return super().call(inputs)
        (steps,) = self._axes
        weights = widened(jnp.expand_dims(mask[0] if isinstance(mask, list) else mask, 3 - steps))
        count = weights.sum(steps, keepdims=self.keepdims)
        mean = (inputs * weights).sum(steps, keepdims=self.keepdims) / jnp.where(count, count, 1)
        return mean.astype(jnp.result_type(inputs, float))

    def compute_mask(self, inputs: Tensor, mask: Tensor | None = None) -> None:
        return None


class GlobalAveragePooling2D(_GlobalAverage):
    """Each channel's mean over a whole image.

    Maps `(batch, height, width, channels)` to `(batch, channels)`. Unlike `Flatten`, it gives
    vectors of one length for images of any size.

    >>> layers.GlobalAveragePooling2D()(ops.ones((2, 7, 7, 64))).shape
    (2, 64)
    """

    rank = 2


class GlobalAveragePooling3D(_GlobalAverage):
    """Each channel's mean over a whole volume.

    Maps `(batch, depth, height, width, channels)` to `(batch, channels)`.
    """

    rank = 3
