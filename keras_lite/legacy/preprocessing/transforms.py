"""Changes to one image in NumPy. Random ones draw from `np.random`, in Keras's order."""

from __future__ import annotations

from typing import Any

import numpy as np

from keras_lite.core.extras import require
from keras_lite.data.images import array_to_img, img_to_array


def apply_affine_transform(
    x: Any,
    theta: float = 0,
    tx: float = 0,
    ty: float = 0,
    shear: float = 0,
    zx: float = 1,
    zy: float = 1,
    row_axis: int = 1,
    col_axis: int = 2,
    channel_axis: int = 0,
    fill_mode: str = "nearest",
    cval: float = 0.0,
    order: int = 1,
) -> np.ndarray:
    """Rotate, shift, shear and zoom one image.

    Args:
        theta, shear: The angles of the rotation and of the shear, in degrees.
        tx, ty: The shifts across and down, in pixels. Positive ones move the content left and up.
        zx, zy: The zooms across and down. A factor under 1 magnifies.
        row_axis, col_axis, channel_axis: Which axis of `x` is which; channels first by default.
        fill_mode: What fills the uncovered parts: "nearest", "constant", "reflect" or "wrap".
        cval: The value that "constant" fills with.
        order: The order of the spline that reads between pixels; 1 is bilinear.
    """
    from scipy import ndimage  # JAX requires SciPy

    x = np.asarray(x)
    if x.ndim != 3 or sorted((row_axis, col_axis, channel_axis)) != [0, 1, 2]:
        raise ValueError(
            f"The image has shape {x.shape}, and its axes are given as {row_axis}, {col_axis} and "
            f"{channel_axis}; pass one image of three axes, and number them 0, 1 and 2."
        )
    if (theta, tx, ty, shear, zx, zy) == (0, 0, 0, 0, 1, 1):
        return x
    (cos, slant), (sin, lean) = (f(np.radians([theta, shear])) for f in (np.cos, np.sin))
    turn = np.array([[cos, -sin], [sin, cos]])
    # An output pixel at p = (across, down) shows the input at `linear @ p + offset`.
    linear = turn @ np.array([[zx, -lean * zy], [0, slant * zy]])
    pivot = (np.array([x.shape[row_axis], x.shape[col_axis]]) - 1) / 2
    offset = pivot - linear @ pivot + turn @ [tx, ty]
    if row_axis < col_axis:
        linear, offset = linear[::-1, ::-1], offset[::-1]
    planes = [
        ndimage.affine_transform(plane, linear, offset, order=order, mode=fill_mode, cval=cval)
        for plane in np.moveaxis(x, channel_axis, 0)
    ]
    return np.stack(planes, channel_axis)


def apply_channel_shift(x: Any, intensity: float, channel_axis: int = 0) -> np.ndarray:
    """Add `intensity` to every channel, whatever `channel_axis` is, within the image's range."""
    x = np.asarray(x)
    return np.clip(x + intensity, x.min(), x.max())


def apply_brightness_shift(x: Any, brightness: float, scale: bool = True) -> np.ndarray:
    """Multiply the 8-bit levels by `brightness`. `scale` first stretches them to span 0 to 255."""
    low, high = np.min(x), np.max(x)
    overflows = low < 0 or high > 255
    enhancer = require("PIL.ImageEnhance", "image").Brightness(
        array_to_img(x, scale=scale or overflows)
    )
    result = img_to_array(enhancer.enhance(brightness))
    return low + result / 255 * (high - low) if overflows and not scale else result


def draw_zoom(zoom_range: Any) -> Any:
    """The factors for the two axes. No number is drawn if there is no choice."""
    low, high = pair("zoom_range", zoom_range)
    return (1, 1) if low == high == 1 else np.random.uniform(low, high, 2)


def pair(name: str, value: Any) -> Any:
    """`value`, if it is a range."""
    if np.shape(value) != (2,):
        raise ValueError(f"`{name}` is {value!r}; give two numbers, the lowest and the highest.")
    return value


def random_rotation(
    x: Any,
    rg: float,
    row_axis: int = 1,
    col_axis: int = 2,
    channel_axis: int = 0,
    fill_mode: str = "nearest",
    cval: float = 0.0,
    interpolation_order: int = 1,
) -> np.ndarray:
    """Rotate one image by a random angle.

    Args:
        rg: The most degrees either way.
        row_axis, col_axis, channel_axis, fill_mode, cval: As in `apply_affine_transform`.
        interpolation_order: That function's `order`.
    """
    rest = row_axis, col_axis, channel_axis, fill_mode, cval, interpolation_order
    return apply_affine_transform(x, np.random.uniform(-rg, rg), 0, 0, 0, 1, 1, *rest)


def random_shift(
    x: Any,
    wrg: float,
    hrg: float,
    row_axis: int = 1,
    col_axis: int = 2,
    channel_axis: int = 0,
    fill_mode: str = "nearest",
    cval: float = 0.0,
    interpolation_order: int = 1,
) -> np.ndarray:
    """Shift one image by a random distance.

    Args:
        wrg, hrg: The most either way, as fractions of the width and of the height. As in Keras, the
            first moves the image up or down and the second sideways.
        row_axis, col_axis, channel_axis, fill_mode, cval: As in `apply_affine_transform`.
        interpolation_order: That function's `order`.
    """
    most = np.array([hrg * x.shape[row_axis], wrg * x.shape[col_axis]])
    tx, ty = np.random.uniform(-most, most)
    rest = row_axis, col_axis, channel_axis, fill_mode, cval, interpolation_order
    return apply_affine_transform(x, 0, tx, ty, 0, 1, 1, *rest)


def random_shear(
    x: Any,
    intensity: float,
    row_axis: int = 1,
    col_axis: int = 2,
    channel_axis: int = 0,
    fill_mode: str = "nearest",
    cval: float = 0.0,
    interpolation_order: int = 1,
) -> np.ndarray:
    """Shear one image by a random angle.

    Args:
        intensity: The most degrees either way.
        row_axis, col_axis, channel_axis, fill_mode, cval: As in `apply_affine_transform`.
        interpolation_order: That function's `order`.
    """
    rest = row_axis, col_axis, channel_axis, fill_mode, cval, interpolation_order
    return apply_affine_transform(x, 0, 0, 0, np.random.uniform(-intensity, intensity), 1, 1, *rest)


def random_zoom(
    x: Any,
    zoom_range: Any,
    row_axis: int = 1,
    col_axis: int = 2,
    channel_axis: int = 0,
    fill_mode: str = "nearest",
    cval: float = 0.0,
    interpolation_order: int = 1,
) -> np.ndarray:
    """Zoom each axis of one image by a random factor.

    Args:
        zoom_range: The lowest and the highest factor. One under 1 magnifies.
        row_axis, col_axis, channel_axis, fill_mode, cval: As in `apply_affine_transform`.
        interpolation_order: That function's `order`.
    """
    zx, zy = draw_zoom(zoom_range)
    rest = row_axis, col_axis, channel_axis, fill_mode, cval, interpolation_order
    return apply_affine_transform(x, 0, 0, 0, 0, zx, zy, *rest)


def random_channel_shift(x: Any, intensity_range: float, channel_axis: int = 0) -> np.ndarray:
    """`apply_channel_shift` by up to `intensity_range` either way, whatever `channel_axis` is."""
    return apply_channel_shift(x, np.random.uniform(-intensity_range, intensity_range))


def random_brightness(x: Any, brightness_range: Any, scale: bool = True) -> np.ndarray:
    """`apply_brightness_shift`, with its `scale`, by a random factor in `brightness_range`."""
    factor = np.random.uniform(*pair("brightness_range", brightness_range))
    return apply_brightness_shift(x, factor, scale)
