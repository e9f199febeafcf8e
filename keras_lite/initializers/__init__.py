"""Starting values for weights."""

from typing import Any

import jax
import numpy as np

from keras_lite.core import registry, serialization
from keras_lite.core.types import Identifier
from keras_lite.initializers.fixed import STFT, Constant, Identity, Initializer, Ones, Zeros
from keras_lite.initializers.sampled import (
    GlorotNormal,
    GlorotUniform,
    HeNormal,
    HeUniform,
    LecunNormal,
    LecunUniform,
    Orthogonal,
    RandomNormal,
    RandomUniform,
    TruncatedNormal,
    VarianceScaling,
)

constant, ones, zeros = Constant, Ones, Zeros
glorot_normal, glorot_uniform = GlorotNormal, GlorotUniform
he_normal, he_uniform = HeNormal, HeUniform
lecun_normal, lecun_uniform = LecunNormal, LecunUniform
random_normal, random_uniform = RandomNormal, RandomUniform
truncated_normal, variance_scaling = TruncatedNormal, VarianceScaling
identity = IdentityInitializer = Identity
orthogonal = OrthogonalInitializer = Orthogonal
stft = STFTInitializer = STFT


def get(identifier: Identifier) -> Any:
    """The initializer that `identifier` stands for.

    That is a name such as `"he_normal"`, a config, a class, a callable, or an array of the values.
    """
    if isinstance(identifier, (np.ndarray, jax.Array)):
        return Constant(np.asarray(identifier))
    return serialization.resolve_callable(identifier, "keras.initializers")


def serialize(initializer: Any) -> Any:
    """The class and the settings of `initializer`, as data that JSON can hold."""
    return serialization.serialize_keras_object(initializer)


def deserialize(config: Any, custom_objects: dict[str, Any] | None = None) -> Any:
    """The initializer that `config` describes. `custom_objects` maps names to your own classes."""
    with registry.CustomObjectScope(custom_objects):
        return get(config)


__all__ = registry.exported(__name__)
registry.publish(__name__)
