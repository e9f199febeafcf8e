"""A model whose input is its logits, and the built-in losses and metrics."""

import inspect
import warnings

import numpy as np

import keras_lite as keras
from keras_lite import layers

_REQUIRED = dict(num_classes=3, target_class_ids=[0, 1])
_REQUIRED |= dict.fromkeys(["precision", "recall", "sensitivity", "specificity"], 0.5)


def passing(width, activation=None, after=(), **options):
    dense = layers.Dense(width, activation, kernel_initializer="identity", **options)
    return keras.Sequential([keras.Input((width,)), dense, *after])


def scores(x, y, loss, metrics, activation=None):
    """The values of `metrics` over two batches that each hold all rows, and the warnings."""
    x = np.float32(x).reshape(len(x), -1)
    model = passing(x.shape[1], activation)
    model.compile(loss=loss, metrics=metrics)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        values = [model.test_on_batch(x, np.array(y)) for _ in range(2)][-1]
    return values[1:], [str(w.message) for w in caught if w.category is UserWarning]


def built_in(module, base, without=()):
    """An instance of each public subclass of `base`."""
    for name in sorted(set(module.__all__) - {base.__name__, *without}):
        if inspect.isclass(kind := getattr(module, name)) and issubclass(kind, base):
            wanted = inspect.signature(kind).parameters.values()
            needed = [p.name for p in wanted if p.default is p.empty and p.name in _REQUIRED]
            yield kind(**{name: _REQUIRED[name] for name in needed})


def takes_numbers(objective):
    """Whether the targets are class numbers."""
    name = type(objective).__name__
    return name.startswith(("Sparse", "CategoricalGeneralized", "Circle")) or name in (
        "IoU",
        "MeanIoU",
    )
