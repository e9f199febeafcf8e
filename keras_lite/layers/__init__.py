"""Layers: the building blocks of models."""

from typing import Any

from keras_lite.core import registry, serialization
from keras_lite.layers.activation import *
from keras_lite.layers.attention import *
from keras_lite.layers.audio import *
from keras_lite.layers.convolution import *
from keras_lite.layers.core import *
from keras_lite.layers.encoding import *
from keras_lite.layers.image import *
from keras_lite.layers.input_spec import InputSpec
from keras_lite.layers.layer import Layer
from keras_lite.layers.merging import *
from keras_lite.layers.normalization import *
from keras_lite.layers.packed import *
from keras_lite.layers.pooling import *
from keras_lite.layers.recurrent import *
from keras_lite.layers.regularization import *
from keras_lite.layers.reshaping import *
from keras_lite.layers.transformer import *


def serialize(layer: Layer) -> Any:
    """The class and the settings of `layer`, without its weights, as data that JSON can hold."""
    return serialization.serialize_keras_object(layer)


def deserialize(config: Any, custom_objects: dict[str, Any] | None = None) -> Layer:
    """A new layer from the `config` that `serialize` returned.

    `custom_objects` maps names in it to your own classes and functions.
    """
    return serialization.resolve_with(config, "keras.layers", custom_objects)


__all__ = registry.exported(__name__)
registry.publish(
    __name__, names=[name for name in __all__ if name[0].isupper() and name != "Input"]
)
