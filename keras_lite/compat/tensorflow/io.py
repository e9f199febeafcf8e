"""`tf.io`: files, pictures, CSV and records."""

from __future__ import annotations

import base64
import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from keras_lite.compat.arrays import HostBytes, NeedsValues, is_compiling
from keras_lite.compat.tensorflow import _gfile, _image_files, _parsing
from keras_lite.compat.tensorflow._csv import decode_csv as decode_csv
from keras_lite.compat.tensorflow._op import Namespace, as_dtype, convert, defined, op
from keras_lite.compat.tensorflow._text import as_bytes, contents_of, each, one
from keras_lite.core.types import Tensor
from keras_lite.data.files import TFRecordWriter as TFRecordWriter

gfile = Namespace("io.gfile", **{name: getattr(_gfile, name) for name in _gfile.__all__})


def _path(filename: Any) -> str:
    if is_compiling():
        raise NeedsValues("Compiled code would use a file only once; do that outside of it.")
    return _gfile.local(one(convert(filename)) if isinstance(filename, np.ndarray) else filename)


def read_file(filename: Any, name: Any = None) -> Any:
    """The bytes of a file."""
    with open(path := _path(filename), "rb", buffering=0) as file:
        contents = HostBytes(file.read())
    vars(contents)["path"] = path  # for a decoder's message
    return contents


def write_file(filename: Any, contents: Any, name: Any = None) -> None:
    """Write one string to a file, and make its folder if need be."""
    path, (data, _) = Path(_path(filename)), contents_of(convert(contents))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


@op
def matching_files(pattern: Tensor) -> Tensor:
    """The sorted paths that match any of the patterns."""
    return np.array(sorted(_gfile.glob(pattern)), object)


@op
def decode_raw(
    input_bytes: Tensor, out_type: Any, little_endian: bool = True, fixed_length: int | None = None
) -> Tensor:
    """The numbers that each string's bytes are, on a new last axis."""
    dtype, items = as_dtype(out_type).dtype, [as_bytes(item) for item in input_bytes.flat]
    if fixed_length is not None:
        items = [item[:fixed_length].ljust(fixed_length, b"\0") for item in items]
    if len(sizes := set(map(len, items))) > 1 or max(sizes, default=0) % dtype.itemsize:
        raise ValueError(
            f"Strings of {sorted(sizes)[:3]} bytes are no equal rows of {dtype}; check `out_type`, "
            "or pass `fixed_length`."
        )
    values = np.frombuffer(bytearray().join(items), dtype)
    values = values.reshape(*input_bytes.shape, max(sizes, default=0) // dtype.itemsize)
    return values if little_endian else values.byteswap()


@op
def encode_base64(input: Tensor, pad: bool = False) -> Tensor:
    """Each string in the base 64 of URLs."""
    return each(lambda x: base64.urlsafe_b64encode(as_bytes(x)).rstrip(b"" if pad else b"="), input)


@op
def decode_base64(input: Tensor) -> Tensor:
    """The inverse of `encode_base64`."""

    def decode(item: Any) -> bytes:
        data = as_bytes(item)
        return base64.b64decode(data + b"=" * (-len(data) % 4), b"-_", validate=True)

    return np.frompyfunc(decode, 1, 1)(input)


@dataclasses.dataclass
class TFRecordOptions:
    """For `TFRecordWriter`: `None`, "GZIP" or "ZLIB"."""

    compression_type: str | None = None


_SHARED = {name: getattr(part, name) for part in (_image_files, _parsing) for name in part.__all__}
del _SHARED["adjust_jpeg_quality"]
globals().update(_SHARED)
__all__ = defined(globals(), "TFRecordWriter decode_csv gfile") + list(_SHARED)
