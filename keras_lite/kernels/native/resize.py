"""Resizing on the host by native/resize.cc, which is called directly and frees the GIL."""

import ctypes
import functools
from typing import Any

import numpy as np

from keras_lite.kernels.native import library

_SIZE, _ADDRESS = ctypes.c_int64, ctypes.c_void_p


class Axis(ctypes.Structure):
    """The taps of one axis, from arrays of shape (taps, outputs)."""

    _fields_ = (("outputs", _SIZE), ("count", _SIZE), ("source", _ADDRESS), ("weight", _ADDRESS))

    def __init__(self, source: np.ndarray, weight: np.ndarray) -> None:
        self._held = np.ascontiguousarray(source.T, "int64"), np.ascontiguousarray(weight.T, "f")
        super().__init__(*source.T.shape, *(array.ctypes.data for array in self._held))


@functools.cache
def _function() -> Any:
    if (function := library.exported("resize_image")) is not None:
        axis = ctypes.POINTER(Axis)
        function.argtypes = _ADDRESS, ctypes.c_bool, _SIZE, _SIZE, axis, axis, _ADDRESS, _ADDRESS
        function.restype = None
    return function


def is_available() -> bool:
    """Whether `resize` can run."""
    return _function() is not None


def resize(image: np.ndarray, down: Axis, across: Axis, out: np.ndarray) -> None:
    """Resize a (height, width, channels) image into the contiguous float32 array `out`."""
    is_float = image.dtype != np.uint8
    image = np.ascontiguousarray(image, np.float32 if is_float else None)
    width, channels = image[0].size, image.shape[2]
    line = np.empty(width + 4, np.float32)
    addresses = line.ctypes.data, out.ctypes.data
    _function()(image.ctypes.data, is_float, width, channels, down, across, *addresses)
