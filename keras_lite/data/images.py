"""Images between files, Pillow and arrays."""

import contextlib
import functools
import importlib.util
import io
import os
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from keras_lite.core.arguments import no_more
from keras_lite.core.extras import require
from keras_lite.core.logging import warn
from keras_lite.core.settings import floatx, resolve_data_format
from keras_lite.data.resize import central_box, check_interpolation, resize

_MODES = {"grayscale": "L", "rgb": "RGB", "rgba": "RGBA"}
_RESAMPLING = ("nearest", "bilinear", "bicubic", "hamming", "box", "lanczos")
_DAMAGE = (OSError, SyntaxError, ValueError, EOFError, LookupError, TypeError, struct.error)


def pillow_mode(color_mode: str) -> str:
    """Return Pillow's name for a color mode."""
    if color_mode not in _MODES:
        raise ValueError(f"`color_mode` must be one of {list(_MODES)}, not {color_mode!r}.")
    return _MODES[color_mode]


def channels_first(data_format: str | None) -> bool:
    """Whether `data_format`, or else the global setting, puts the channels first."""
    return resolve_data_format(data_format) == "channels_first"


def decode(source: Any, upright: bool, name: str = "the stream") -> Any:
    """Read a path or a stream as a Pillow image, turned by its EXIF tag if `upright`."""
    pillow = require("PIL.Image", "image")
    if not hasattr(source, "read"):
        name = os.fsdecode(source)
        with open(source, "rb") as file:
            source = io.BytesIO(file.read())
    with naming_damage(name):
        image = pillow.open(source)
        image.load()
        return require("PIL.ImageOps", "image").exif_transpose(image) if upright else image


@contextlib.contextmanager
def naming_damage(name: str) -> Iterator[None]:
    """In a `with` block, whatever Pillow raises for a bad file becomes an `UnreadableImage`."""
    pillow = require("PIL.Image", "image")
    try:
        yield
    except (*_DAMAGE, pillow.DecompressionBombError) as error:
        cause = "not an image" if isinstance(error, pillow.UnidentifiedImageError) else error
        raise UnreadableImage(f"Cannot read {name}: {cause}. Replace or remove it.") from error


class UnreadableImage(OSError, ValueError):
    """An OSError too, because programs catch that around `load_img` to skip bad files."""


def convert(image: Any, mode: str) -> Any:
    """Convert to an 8-bit mode. Pillow alone would clip 16-bit values instead of scaling them."""
    if image.mode.startswith("I"):
        levels = (np.asarray(image) >> 8).clip(0, 255).astype("uint8")
        image = require("PIL.Image", "image").fromarray(levels)
    elif image.mode == "F" and image.getextrema()[1] <= 1:  # floats from 0 to 1 would be black
        image = image.point(lambda level: level * 255)
    elif image.mode == "P" and "transparency" in image.info:
        image = image.convert("RGBA")
    return image if image.mode == mode else image.convert(mode)


def read_pixels(path: str, mode: str, upright: bool) -> np.ndarray:
    """Read a file as uint8 (height, width, channels)."""
    with open(path, "rb", buffering=0) as file:
        data = file.read()
    if not upright and (pixels := quick_jpeg(data, mode)) is not None:
        return pixels
    return np.atleast_3d(convert(decode(io.BytesIO(data), upright, path), mode))


def quick_jpeg(data: bytes, mode: str | None, **options: Any) -> np.ndarray | None:
    """The pixels of an ordinary JPEG file in `mode`, or in its own for `None`.

    Anything else gives `None`: Pillow takes the odd files, and says what is wrong with bad ones.
    """
    if data.startswith(b"\xff\xd8") and (jpeg := _simplejpeg()):
        with contextlib.suppress(ValueError, LookupError):
            height, width, space, _ = jpeg.decode_jpeg_header(data)
            if space in ("YCbCr", "Gray") and height * width < 2**26:
                is_grey = mode == "L" or (mode is None and space == "Gray")
                options = {"fastdct": True} | options
                return jpeg.decode_jpeg(data, "GRAY" if is_grey else mode or "RGB", **options)
    return None


@functools.cache
def _simplejpeg() -> Any:
    """A faster JPEG decoder, if it is installed. It gives exactly the pixels of TensorFlow's."""
    return importlib.util.find_spec("simplejpeg") and require("simplejpeg", "image")


def load_img(
    path: Any,
    color_mode: str = "rgb",
    target_size: tuple[int, int] | None = None,
    interpolation: str = "nearest",
    keep_aspect_ratio: bool = False,
    *,
    exif_transpose: bool = False,
) -> Any:
    """Read an image file as a Pillow image, which `img_to_array` turns into numbers.

    Args:
        path: A path, or a file object that is open for reading bytes.
        color_mode: The channels to convert to: "grayscale", "rgb" or "rgba".
        target_size: The `(height, width)` to resize to, or `None` to keep the size.
        interpolation: "nearest", "bilinear", "bicubic", "hamming", "box" or "lanczos".
        keep_aspect_ratio: Crops the centre to the new proportions first, instead of stretching.
        exif_transpose: Turns a photo upright, as its orientation tag says.

    >>> keras.utils.save_img("noise.png", np.random.rand(20, 30, 3))
    >>> image = keras.utils.load_img("noise.png", target_size=(8, 12))
    >>> keras.utils.img_to_array(image).shape
    (8, 12, 3)
    """
    mode, image = pillow_mode(color_mode), decode(path, exif_transpose)
    if mode != "L" or not image.mode.startswith("I"):  # deep grey keeps its depth
        image = convert(image, mode)
    if target_size is None or image.size == (target_size[1], target_size[0]):
        return image
    if interpolation not in _RESAMPLING:
        raise ValueError(f"`interpolation` must be one of {_RESAMPLING}, not {interpolation!r}.")
    box = central_box(image.size[::-1], target_size) if keep_aspect_ratio else None
    method = require("PIL.Image", "image").Resampling[interpolation.upper()]
    return image.resize((target_size[1], target_size[0]), method, box)


def img_to_array(img: Any, data_format: str | None = None, dtype: Any = None) -> np.ndarray:
    """Return the Pillow image `img` as an array of three axes, with its pixel values unscaled.

    `data_format` says whether the channels come last or first. Without a `dtype` the array has the
    default floating one.
    """
    array = np.array(img, dtype or floatx())
    if array.ndim not in (2, 3):
        raise ValueError(f"An image has two or three axes, but this has shape {array.shape}.")
    array = np.atleast_3d(array)
    return array.transpose(2, 0, 1) if channels_first(data_format) else array


def array_to_img(
    x: Any, data_format: str | None = None, scale: bool = True, dtype: Any = None
) -> Any:
    """Return an array of three axes as a Pillow image; `scale` stretches it to span 0 to 255.

    `data_format` says whether its 1, 3 or 4 channels come last or first. The values are read in
    `dtype`, or in the default floating one.
    """
    array = np.asarray(x, dtype or floatx())
    if array.ndim == 3 and channels_first(data_format):
        array = array.transpose(1, 2, 0)
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4):
        raise ValueError(
            f"Expected one image with an axis of 1, 3 or 4 channels, not shape {np.shape(x)}."
        )
    if scale:
        array = array - array.min()
        array = array / (array.max() or 1) * 255
    grey = array.shape[2] == 1
    array = array.astype("int32" if grey and array.max() > 255 else "uint8")
    return require("PIL.Image", "image").fromarray(array[..., 0] if grey else array)


def save_img(
    path: Any,
    x: Any,
    data_format: str | None = None,
    file_format: str | None = None,
    scale: bool = True,
    **kwargs: Any,
) -> None:
    """Save an array of three axes as an image file.

    Args:
        path: A path, or a file object that is open for writing bytes.
        data_format: "channels_last", "channels_first", or `None` for the global setting.
        file_format: A format such as "png". By default the extension of `path` decides.
        scale: Stretches the values to span 0 to 255 first.
        **kwargs: Options for Pillow's `save`, such as `quality`.
    """
    image = array_to_img(x, data_format, scale)
    jpeg = (file_format or str(path).rpartition(".")[2]).lower() in ("jpg", "jpeg")
    if jpeg and image.mode == "RGBA":
        warn("JPEG has no alpha channel, so the image is saved as RGB.")
        image = image.convert("RGB")
    image.save(path, "jpeg" if jpeg else file_format, **kwargs)


def smart_resize(
    x: Any,
    size: tuple[int, int],
    interpolation: str = "bilinear",
    data_format: str = "channels_last",
    **kwargs: Any,
) -> np.ndarray:
    """Resize an image or a batch without distortion, by cropping its center first.

    The result is float32 with the `(height, width)` in `size`. `interpolation` names the method,
    such as "bilinear" or "nearest", and `data_format` says where the channels are.
    """
    no_more("smart_resize", kwargs)
    array, method = np.asarray(x), check_interpolation(interpolation)
    if array.ndim not in (3, 4) or len(size) != 2:
        raise ValueError(f"Expected 3 or 4 axes and (height, width); got {array.shape}, {size}.")
    axis = -3 if channels_first(data_format) else -1
    images = np.moveaxis(array if array.ndim == 4 else array[None], axis, -1)
    result = np.empty((len(images), *size, images.shape[-1]), "float32")
    for image, out in zip(images, result):
        resize(image, out, method, "crop")
    return np.moveaxis(result if array.ndim == 4 else result[0], -1, axis)
