"""The pixels that ImageNet's models take, and the names of the classes that they give."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import jax
import numpy as np

from keras_lite import ops
from keras_lite.applications import _published
from keras_lite.core import dtypes, settings
from keras_lite.core.arguments import one_of, positive_int
from keras_lite.core.symbolic import is_keras_tensor
from keras_lite.core.types import Tensor
from keras_lite.core.variable import Variable

__all__ = ["decode_predictions", "preprocess_input"]

#: The statistics of ImageNet's red, green and blue, on a scale from 0 to 1.
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_BGR_MEAN = (103.939, 116.779, 123.68)


def preprocess_input(x: Any, data_format: str | None = None, mode: str = "caffe") -> Tensor:
    """RGB pixels from 0 to 255, as a family of models takes them. `x` is left as it is.

    Args:
        x: An image or a batch. A NumPy array gives one, and a tensor gives a tensor.
        data_format: Where the channels are. By default, as `config.image_data_format()` says.
        mode: `"caffe"` gives BGR less ImageNet's mean, `"tf"` values from -1 to 1, and `"torch"`
            a mean of 0 and a deviation of 1 over ImageNet.

    >>> preprocess_input(np.array([[[0, 255, 255]]]), mode="tf").tolist()
    [[[-1.0, 1.0, 1.0]]]
    """
    one_of("mode", mode, ("caffe", "tf", "torch"))
    is_first = settings.resolve_data_format(data_format) == "channels_first"
    is_tensor = is_keras_tensor(x) or isinstance(x, jax.Array | Variable)
    x = x if is_tensor else np.asarray(x)
    if "float" not in (dtype := dtypes.standardize_dtype(x.dtype)):
        dtype = settings.values.floatx
        x = ops.cast(x, dtype) if is_tensor else x.astype(dtype)
    if mode == "tf":
        return x / 127.5 - 1.0
    axis = -3 if is_first else -1
    if len(x.shape) < -axis or x.shape[axis] not in (3, None):
        raise ValueError(
            f"The images have shape {x.shape}, without 3 channels on axis {axis}; convert them to "
            "RGB, or set `data_format`."
        )

    def per_channel(values: tuple[float, ...]) -> np.ndarray:
        return np.array(values, dtype).reshape((3, 1, 1) if is_first else (3,))

    if mode == "torch":
        return (x / 255.0 - per_channel(MEAN)) / per_channel(DEVIATION)
    return (ops.flip(x, axis) if is_tensor else np.flip(x, axis)) - per_channel(_BGR_MEAN)


def decode_predictions(preds: Any, top: int = 5) -> list[list[tuple[str, str, Any]]]:
    """For each image, `(WordNet id, name, score)` of its best classes. The names are downloaded.

    Args:
        preds: The scores of ImageNet's classes, `(batch, 1000)`.
        top: How many classes to give for each image.
    """
    scores = np.asarray(preds)
    if scores.ndim != 2 or scores.shape[1] != 1000:
        raise ValueError(
            f"`preds` has shape {scores.shape}; pass the output of a model with ImageNet's top, "
            "`(batch, 1000)`."
        )
    best = np.argsort(scores, axis=1, kind="stable")[:, ::-1][:, : positive_int("top", top)]
    names = json.loads(Path(_published.fetch_classes()).read_bytes())
    return [[(*names[str(i)], row[i]) for i in order] for row, order in zip(scores, best)]
