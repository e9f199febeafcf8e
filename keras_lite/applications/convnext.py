"""ConvNeXt (Liu et al., 2022): a ResNet rebuilt after the transformers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from keras_lite import initializers, layers, random
from keras_lite.applications import imagenet_utils
from keras_lite.applications._scaffold import (
    PREPROCESSING,
    Request,
    channel_axis,
    channels,
    public,
)
from keras_lite.applications.imagenet_utils import decode_predictions
from keras_lite.core import registry
from keras_lite.core.arguments import in_range, positive_int
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Shape, Tensor
from keras_lite.models import Model, Sequential

__all__ = [
    "ConvNeXtBase",
    "ConvNeXtLarge",
    "ConvNeXtSmall",
    "ConvNeXtTiny",
    "ConvNeXtXLarge",
    "decode_predictions",
    "preprocess_input",
]

# The first stage's width, which doubles in each of the others, and the third stage's blocks.
_SIZES = {
    "Tiny": (96, 9),
    "Small": (96, 27),
    "Base": (128, 27),
    "Large": (192, 27),
    "XLarge": (256, 27),
}


@declares(Trait.ALL)
class LayerScale(layers.Layer):
    """Multiplies each of `projection_dim` channels by a weight that starts at `init_values`."""

    def __init__(self, init_values: float, projection_dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.init_values = init_values
        self.projection_dim = positive_int("projection_dim", projection_dim)

    def build(self, input_shape: Shape) -> None:
        start = initializers.Constant(self.init_values)
        self.gamma = self.add_weight(shape=(self.projection_dim,), initializer=start)

    def call(self, x: Tensor) -> Tensor:
        return x * self.gamma


@declares(Trait.ALL)
class StochasticDepth(layers.Layer):
    """In training, zeroes whole samples at `drop_path_rate` and scales up the rest."""

    def __init__(self, drop_path_rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.drop_path_rate = in_range("drop_path_rate", drop_path_rate, 0, 1)
        self.seed_generator = random.SeedGenerator()

    def call(self, x: Tensor, training: bool | None = None) -> Tensor:
        if not training:
            return x
        per_sample = (None, *[1] * (x.ndim - 1))
        return random.dropout(x, self.drop_path_rate, per_sample, self.seed_generator)


def _normalization(name: str | None) -> layers.Layer:
    return layers.LayerNormalization(epsilon=1e-6, name=name)


def _block(inputs: Tensor, name: str) -> Tensor:
    width = channels(inputs)
    x = layers.Conv2D(width, 7, 1, "same", groups=width, name=f"{name}_depthwise_conv")(inputs)
    x = _normalization(f"{name}_layernorm")(x)
    x = layers.Dense(4 * width, name=f"{name}_pointwise_conv_1")(x)
    x = layers.Activation("gelu", name=f"{name}_gelu")(x)
    x = layers.Dense(width, name=f"{name}_pointwise_conv_2")(x)
    x = LayerScale(1e-6, width, name=f"{name}_layer_scale")(x)
    return inputs + layers.Activation("linear", name=f"{name}_identity")(x)


def _downsampling(stage: int, width: int, name: str) -> Sequential:
    if stage == 0:
        patches = layers.Conv2D(width, 4, 4, name=f"{name}_stem_conv")
        return Sequential([patches, _normalization(f"{name}_stem_layernorm")], name=f"{name}_stem")
    parts = [
        _normalization(f"{name}_downsampling_layernorm_{stage - 1}"),
        layers.Conv2D(width, 2, 2, name=f"{name}_downsampling_conv_{stage - 1}"),
    ]
    return Sequential(parts, name=f"{name}_downsampling_block_{stage - 1}")


def _standardize(x: Tensor, name: str) -> Tensor:
    mean = [255 * m for m in imagenet_utils.MEAN]
    variance = [(255 * d) ** 2 for d in imagenet_utils.DEVIATION]
    return layers.Normalization(-1, mean, variance, name=f"{name}_prestem_normalization")(x)


def _variant(size: str) -> Callable[..., Model]:
    (width, deepest), key = _SIZES[size], f"convnext_{size.lower()}"

    def model(
        include_top: bool = True,
        include_preprocessing: bool = True,
        weights: Any = "imagenet",
        input_tensor: Any = None,
        input_shape: Any = None,
        pooling: str | None = None,
        classes: int = 1000,
        classifier_activation: Any = "softmax",
        name: str = key,
    ) -> Model:
        if channel_axis() == 1:
            raise ValueError(
                "ConvNeXt takes its channels last; call "
                "`keras.config.set_image_data_format('channels_last')`."
            )
        shared = include_top, weights, input_tensor, input_shape, pooling, classes
        request = Request(*shared, classifier_activation, name)

        def network(x: Tensor) -> Tensor:
            x = _standardize(x, name) if include_preprocessing and channels(x) == 3 else x
            for stage, count in enumerate((3, 3, deepest, 3)):
                x = _downsampling(stage, width << stage, name)(x)
                for i in range(count):
                    x = _block(x, f"{name}_stage_{stage}_block_{i}")
            if not include_top:
                return _normalization(None)(request.pool(x, named=False))
            x = layers.GlobalAveragePooling2D(name=f"{name}_head_gap")(x)
            x = _normalization(f"{name}_head_layernorm")(x)
            return request.classify(x, f"{name}_head_dense")

        return request.build(request.image(224), network, key)

    summary = f"The ConvNeXt of size {size}, for pixels from 0 to 255."
    return public(model, f"ConvNeXt{size}", summary, PREPROCESSING)


ConvNeXtTiny, ConvNeXtSmall, ConvNeXtBase, ConvNeXtLarge, ConvNeXtXLarge = map(_variant, _SIZES)


def preprocess_input(x: Any, data_format: str | None = None) -> Tensor:
    """`x` itself, in either `data_format`, since the model scales its own pixels."""
    return x


registry.publish(__name__, "keras.src.applications.convnext", ["LayerScale", "StochasticDepth"])
