"""What all the architectures share: their arguments, the input, the head and the weights."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable
from typing import Any

from keras_lite import activations, layers
from keras_lite.applications import _published
from keras_lite.core.arguments import one_of, positive_int
from keras_lite.core.context import context
from keras_lite.core.logging import warn
from keras_lite.core.settings import resolve_data_format
from keras_lite.core.symbolic import get_source_inputs, is_keras_tensor
from keras_lite.core.types import Shape, Tensor
from keras_lite.models import Model

_ARGUMENTS = """
    Args:
        include_top: Whether to end in the classifier, `(batch, classes)`, or in the last features.
        weights: `"imagenet"` downloads the published weights, a path loads that file, and `None`
            leaves them random.
        input_tensor: A symbolic tensor to build on, in place of a new input.
        input_shape: The shape of one image. Without the top, any size is taken by default.
        pooling: Without the top, `"avg"` or `"max"` reduces the features to one vector an image.
        classes: The number of the classifier's outputs.
        classifier_activation: The classifier's activation. `None` gives logits.
        name: The model's name.
"""
PREPROCESSING = "include_preprocessing: Whether the first layers scale pixels from 0 to 255."


@dataclasses.dataclass
class Request:
    """The arguments that every architecture takes, checked."""

    include_top: bool
    weights: Any
    input_tensor: Any
    input_shape: Any
    pooling: str | None
    classes: int
    classifier_activation: Any
    name: str | None

    def __post_init__(self) -> None:
        one_of("pooling", self.pooling, (None, "avg", "max"))
        is_path = isinstance(self.weights, str | os.PathLike) and os.path.exists(self.weights)
        if not (self.weights is None or self.weights == "imagenet" or is_path):
            raise ValueError(
                f"`weights` is {self.weights!r}; use 'imagenet', None or the path of a file that "
                "exists."
            )
        if self.input_tensor is not None and not is_keras_tensor(self.input_tensor):
            raise ValueError("`input_tensor` is not symbolic; pass `keras.Input(shape)` or None.")
        if not self.include_top:
            return
        positive_int("classes", self.classes)
        if self.pooling:
            warn("`pooling` has no effect with the top; pass `include_top=False`, or remove it.")
        if self.is_imagenet and self.classes != 1000:
            raise ValueError(
                f"ImageNet's classifier has 1000 classes, not {self.classes}; pass "
                "`include_top=False` and add your own, or `weights=None`."
            )
        usual = activations.softmax, activations.linear
        if self.is_imagenet and activations.get(self.classifier_activation) not in usual:
            raise ValueError(
                f"`classifier_activation` is {self.classifier_activation!r}; ImageNet's classifier "
                "was trained for 'softmax', so use that or None."
            )

    @property
    def is_imagenet(self) -> bool:
        """Whether the published weights will be loaded."""
        return self.weights == "imagenet"

    @property
    def given_size(self) -> tuple[Any, ...]:
        """The height and width in `input_shape`."""
        return (None, None) if self.input_shape is None else _split(self.input_shape)[0]

    def image(self, size: int | None, least: int = 32, is_fixed: bool = True) -> Tensor:
        """The tensor to build on.

        `size` is the side of the images that the classifier was trained on. If that `is_fixed`,
        the published classifier takes no other.
        """
        shape = self.input_shape
        if self.input_tensor is not None:
            shape = self.input_tensor.shape[1:]
            stated = shape if self.input_shape is None else tuple(self.input_shape)
            if len(stated) != len(shape) or any(a and b and a != b for a, b in zip(stated, shape)):
                warn(f"`input_shape` {stated} gives way to `input_tensor`'s {shape}; remove it.")
        elif shape is None:
            side = size if self.include_top else None
            shape = (3, side, side) if channel_axis() == 1 else (side, side, 3)
        sides, channels = _split(shape)
        if any(side is not None and side < least for side in sides):
            raise ValueError(f"Images of {shape} are too small; use at least {least}x{least}.")
        if self.is_imagenet and channels != 3:
            raise ValueError(
                f"ImageNet's weights take 3 channels, and images of {shape} have {channels}; "
                "convert the images to RGB, or pass `weights=None`."
            )
        if self.input_tensor is not None:
            return self.input_tensor
        if self.is_imagenet and self.include_top and is_fixed and sides != (size, size):
            raise ValueError(
                f"ImageNet's classifier takes images of {size}x{size}, not {shape}; resize them, "
                "or pass `include_top=False`."
            )
        return layers.Input(tuple(shape))

    def classify(self, x: Tensor, name: str = "predictions", **options: Any) -> Tensor:
        """The last layer of the top."""
        return layers.Dense(self.classes, self.classifier_activation, name=name, **options)(x)

    def pool(self, x: Tensor, named: bool = True) -> Tensor:
        """The features as `pooling` asks for them."""
        if self.pooling is None:
            return x
        kinds = {"avg": layers.GlobalAveragePooling2D, "max": layers.GlobalMaxPooling2D}
        return kinds[self.pooling](name=f"{self.pooling}_pool" if named else None)(x)

    def head(self, x: Tensor, named: bool = True) -> Tensor:
        """The usual end: an average over the image and the classifier, or else `pool`."""
        if not self.include_top:
            return self.pool(x, named)
        return self.classify(layers.GlobalAveragePooling2D(name="avg_pool")(x))

    def build(self, image: Tensor, network: Callable[[Tensor], Tensor], published: str) -> Model:
        """The model of `network(image)`. `published` is its key among the published weights."""
        path = _published.fetch(published, self.include_top) if self.is_imagenet else self.weights
        with context.using(defer_initializers=path is not None or context.defer_initializers):
            inputs = get_source_inputs(image)
            model = Model(inputs[0] if len(inputs) == 1 else inputs, network(image), name=self.name)
        if self.is_imagenet:
            _load_after(image, model, path)
        elif path is not None:
            model.load_weights(path)
        return model


def _load_after(image: Tensor, model: Model, path: str) -> None:
    """The published files know nothing of weights in the layers that computed `input_tensor`."""
    is_input = image in model.inputs
    (model if is_input else Model(image, model.output, name=model.name)).load_weights(path)


def _split(shape: Shape) -> tuple[tuple[Any, ...], Any]:
    if not hasattr(shape, "__len__") or len(shape) != 3:
        order = "channels, height, width" if channel_axis() == 1 else "height, width, channels"
        raise ValueError(f"The shape of an image is {shape!r}; use ({order}).")
    return (tuple(shape[1:]), shape[0]) if channel_axis() == 1 else (tuple(shape[:2]), shape[2])


def channel_axis(last: int = 3) -> int:
    """The axis of the channels. Configs spell the last one as 3 in some families, -1 in others."""
    return 1 if resolve_data_format(None) == "channels_first" else last


def channels(x: Tensor) -> int:
    """How many channels a batch of images has."""
    return x.shape[channel_axis()]


def pad_for_stride(x: Tensor, kernel: int, name: str) -> Tensor:
    """Zeros around `x`, so that a "valid" window of stride 2 halves its size, rounding up."""
    sides = _split(x.shape[1:])[0]
    half, is_known = kernel // 2, None not in sides
    padding = tuple((half - 1 + (side % 2 if is_known else 0), half) for side in sides)
    return layers.ZeroPadding2D(padding, name=name)(x)


def rounded_width(width: float) -> int:
    """The nearest multiple of 8 that loses at most a tenth of `width`."""
    nearest = max(8, int(width + 4) // 8 * 8)
    return nearest + 8 if nearest < 0.9 * width else nearest


def document(function: Any, *arguments: str) -> None:
    """Follow the summary of a model's function with the shared `Args`, and with its own."""
    function.__doc__ = f"{function.__doc__}\n{_ARGUMENTS}" + "".join(
        f"        {argument}\n" for argument in arguments
    )


def public(function: Any, title: str, summary: str, *arguments: str) -> Callable[..., Model]:
    """Name and document a model's function that was made from a row of a table."""
    function.__name__ = function.__qualname__ = title
    function.__doc__ = summary
    document(function, *arguments)
    return function


def standard(
    title: str, default_name: str, summary: str, make: Callable[[Request], Model]
) -> Callable[..., Model]:
    """The function of a model that takes the shared arguments alone, in their usual order."""

    def model(
        include_top: bool = True,
        weights: Any = "imagenet",
        input_tensor: Any = None,
        input_shape: Any = None,
        pooling: str | None = None,
        classes: int = 1000,
        classifier_activation: Any = "softmax",
        name: str = default_name,
    ) -> Model:
        shared = include_top, weights, input_tensor, input_shape, pooling, classes
        return make(Request(*shared, classifier_activation, name))

    model.__module__ = make.__module__
    return public(model, title, summary)
