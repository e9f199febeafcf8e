"""VGG (Simonyan and Zisserman, 2014): plain stacks of 3x3 convolutions."""

from __future__ import annotations

from keras_lite import layers
from keras_lite.applications._scaffold import Request
from keras_lite.core.types import Tensor
from keras_lite.models import Model

_WIDTHS = (64, 128, 256, 512, 512)
_CONVOLUTIONS = {16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}


def build(request: Request, depth: int) -> Model:
    """The network with `depth` layers of weights."""

    def network(x: Tensor) -> Tensor:
        for block, (width, count) in enumerate(zip(_WIDTHS, _CONVOLUTIONS[depth]), 1):
            for i in range(1, count + 1):
                name = f"block{block}_conv{i}"
                x = layers.Conv2D(width, 3, 1, "same", activation="relu", name=name)(x)
            x = layers.MaxPooling2D(2, 2, name=f"block{block}_pool")(x)
        if not request.include_top:
            return request.pool(x, named=False)
        if None in x.shape[1:]:
            raise ValueError("VGG's top needs images of one size; give it in `input_shape`.")
        x = layers.Flatten(name="flatten")(x)
        for name in ("fc1", "fc2"):
            x = layers.Dense(4096, "relu", name=name)(x)
        return request.classify(x)

    return request.build(request.image(224), network, f"vgg{depth}")
