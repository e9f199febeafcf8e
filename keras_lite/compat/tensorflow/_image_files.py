"""Pictures between bytes and arrays, for `tf.image` and `tf.io`. Each decoder reads any format."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from keras_lite.compat.tensorflow._image_colors import converted
from keras_lite.compat.tensorflow._op import as_dtype, defined, known, op, static
from keras_lite.compat.tensorflow._text import contents_of
from keras_lite.core.arguments import one_of, unsupported
from keras_lite.core.extras import require
from keras_lite.core.types import Tensor
from keras_lite.data import images

_MODES = (None, "L", "LA", "RGB", "RGBA")


def _mode(channels: int | None) -> str | None:
    return _MODES[one_of("channels", static(channels) or 0, range(5))]


def _own_mode(image: Any) -> str:
    if image.format == "GIF":
        return "RGB"
    is_grey = image.mode in ("1", "L", "LA", "F") or image.mode.startswith("I")
    return ("L" if is_grey else "RGB") + "A" * image.has_transparency_data


def _pixels(contents: Tensor, channels: int | None, dtype: Any = "uint8", **jpeg: Any) -> Tensor:
    """(height, width, channels) in `dtype`, of the first frame if there are several."""
    (data, name), mode = contents_of(contents), _mode(channels)
    if mode != "LA" and (pixels := images.quick_jpeg(data, mode, **jpeg)) is not None:
        return converted(pixels, dtype)
    image = images.decode(io.BytesIO(data), False, name)
    mode = mode or _own_mode(image)
    if image.format != "PNG" or as_dtype(dtype) == "uint8":
        return converted(np.atleast_3d(np.array(images.convert(image, mode))), dtype)
    if data[24] != 16:  # the bits of a sample
        return converted(np.atleast_3d(images.convert(image, mode)) * np.uint16(257), dtype)
    if not image.mode.startswith("I") or "A" in mode:
        raise NotImplementedError(
            f"{name} has 16 bits of colour or alpha, of which Pillow reads 8; decode it as uint8, "
            "or with OpenCV."
        )
    return converted(np.dstack([np.array(image, "uint16")] * len(mode)), dtype)


def _frames(contents: Tensor, mode: str) -> Tensor:
    data, name = contents_of(contents)
    image = images.decode(io.BytesIO(data), False, name)
    each = require("PIL.ImageSequence", "image").Iterator(image)
    with images.naming_damage(name):
        return np.stack([np.atleast_3d(images.convert(frame, mode)) for frame in each])


@op
def decode_image(
    contents: Tensor,
    channels: int | None = None,
    dtype: Any = "uint8",
    name: Any = None,
    expand_animations: bool = True,
) -> Tensor:
    """A picture of any format. With `expand_animations`, a GIF has its frames on a first axis."""
    if expand_animations and contents_of(contents)[0].startswith(b"GIF8"):
        return converted(_frames(contents, _mode(channels) or "RGB"), dtype)
    return _pixels(contents, channels, dtype)


@op
def decode_jpeg(
    contents: Tensor,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1.0,
    dct_method: str = "",
) -> Tensor:
    """The uint8 pixels, with the file's own channels for `channels=0`."""
    unsupported("shrinking while decoding", ratio=ratio != 1 and ratio)
    unsupported(
        "pictures that are cut short",
        try_recover_truncated=try_recover_truncated,
        acceptable_fraction=acceptable_fraction != 1 and acceptable_fraction,
    )
    one_of("dct_method", dct_method, ("", "INTEGER_FAST", "INTEGER_ACCURATE"))
    is_fast = dct_method != "INTEGER_ACCURATE"
    return _pixels(contents, channels, fastdct=is_fast, fastupsample=not fancy_upscaling)


@op
def decode_png(contents: Tensor, channels: int = 0, dtype: Any = "uint8") -> Tensor:
    """The pixels as uint8 or uint16, with the file's own channels for `channels=0`."""
    return _pixels(contents, channels, one_of("dtype", as_dtype(dtype), ("uint8", "uint16")))


@op
def decode_bmp(contents: Tensor, channels: int = 0) -> Tensor:
    """The uint8 pixels, with the file's own channels for `channels=0`."""
    return _pixels(contents, channels)


@op
def decode_gif(contents: Tensor) -> Tensor:
    """The uint8 RGB pixels of each frame."""
    return _frames(contents, "RGB")


@op
def is_jpeg(contents: Tensor) -> Tensor:
    """Whether the bytes begin as a JPEG file does."""
    return np.bool_(contents_of(contents)[0].startswith(b"\xff\xd8\xff"))


@op
def extract_jpeg_shape(contents: Tensor, output_type: Any = "int32") -> Tensor:
    """The shape of the decoded picture."""
    return np.array(_pixels(contents, 0).shape, as_dtype(output_type).dtype)


def _encoded(image: Tensor, kind: str, mode: str | None = None, **options: Any) -> bytes:
    (pixels,) = known(image)
    is_deep = kind == "png" and pixels.dtype == "uint16" and pixels.shape[2:] == (1,)
    if pixels.ndim != 3 or not (pixels.dtype == "uint8" or is_deep):
        raise ValueError(
            f"The image is {pixels.dtype} of shape {pixels.shape}; give one uint8 image with its "
            "channels, as from `tf.image.convert_image_dtype`."
        )
    picture = require("PIL.Image", "image").fromarray(
        pixels[..., 0] if pixels.shape[2] == 1 else pixels
    )
    (picture.convert(mode) if mode else picture).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@op(stay=True)
def encode_png(image: Tensor, compression: int = -1) -> Any:
    """The bytes of a PNG file."""
    return _encoded(image, "png", compress_level=compression)


@op(stay=True)
def encode_jpeg(
    image: Tensor,
    format: str = "",
    quality: Any = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
) -> Any:
    """The bytes of a JPEG file. `format` is "grayscale", "rgb", or "" to follow the channels."""
    mode = (
        images.pillow_mode(format) if one_of("format", format, ("", "grayscale", "rgb")) else None
    )
    options = {"progressive": progressive, "optimize": optimize_size, "quality": static(quality)}
    return _encoded(image, "jpeg", mode, subsampling=2 * chroma_downsampling, **options)


@op(stay=True)
def adjust_jpeg_quality(image: Tensor, jpeg_quality: Any, dct_method: str = "") -> Tensor:
    """The image as it looks after being stored as a JPEG file of that quality."""
    data = encode_jpeg(converted(image, "uint8"), quality=jpeg_quality)
    return converted(np.asarray(decode_jpeg(data, dct_method=dct_method)), image.dtype)


__all__ = defined(globals())
