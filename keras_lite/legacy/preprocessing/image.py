"""`ImageDataGenerator`: random changes to images on the host, and batches of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from keras_lite.core.arguments import in_range, no_more, unsupported
from keras_lite.core.logging import warn
from keras_lite.core.settings import floatx, resolve_data_format
from keras_lite.legacy.preprocessing import transforms
from keras_lite.legacy.preprocessing.iterators import (
    DataFrameIterator,
    DirectoryIterator,
    NumpyArrayIterator,
)
from keras_lite.legacy.preprocessing.iterators import Iterator as Iterator

_EPSILON = 1e-6


class ImageDataGenerator:
    """Changes each image at random, then standardizes it. The `flow` methods make batches.

    The image layers, such as `RandomRotation`, do the same faster.

    Args:
        featurewise_center: Subtract each channel's mean over the data that `fit` saw.
        samplewise_center: Subtract each image's own mean.
        featurewise_std_normalization: Also divide by each channel's deviation.
        samplewise_std_normalization: Also divide by each image's own deviation.
        zca_whitening: Centre and decorrelate the pixels, as `fit` found them.
        zca_epsilon: Keeps the whitening finite.
        rotation_range, shear_range: The most degrees either way.
        width_shift_range, height_shift_range: A float is the most either way, an int a bound on
            whole pixels, and a list holds the choices. Values under 1 are fractions. As in Keras,
            the first moves the image up or down and the second sideways.
        brightness_range: The lowest and the highest factor.
        zoom_range: The lowest and the highest factor, or the most that it differs from 1.
        channel_shift_range: The most to add to all channels, either way.
        fill_mode: What fills the uncovered parts: "nearest", "constant", "reflect" or "wrap".
        cval: The value that "constant" fills with.
        horizontal_flip, vertical_flip: Mirror half of the images left to right, or top to bottom.
        rescale: A factor for all values, applied after `preprocessing_function`.
        preprocessing_function: Gets each changed image, and returns the one to use.
        data_format: "channels_last", "channels_first", or `None` for the global setting.
        validation_split: The fraction of the images, from the start, that is the validation subset.
        interpolation_order: The order of the spline that reads between pixels; 1 is bilinear.
        dtype: The dtype of the batches, or `None` for the default floating one.
    """

    def __init__(
        self,
        featurewise_center: bool = False,
        samplewise_center: bool = False,
        featurewise_std_normalization: bool = False,
        samplewise_std_normalization: bool = False,
        zca_whitening: bool = False,
        zca_epsilon: float = 1e-6,
        rotation_range: float = 0,
        width_shift_range: Any = 0.0,
        height_shift_range: Any = 0.0,
        brightness_range: Any = None,
        shear_range: float = 0.0,
        zoom_range: Any = 0.0,
        channel_shift_range: float = 0.0,
        fill_mode: str = "nearest",
        cval: float = 0.0,
        horizontal_flip: bool = False,
        vertical_flip: bool = False,
        rescale: float | None = None,
        preprocessing_function: Callable[[np.ndarray], Any] | None = None,
        data_format: str | None = None,
        validation_split: float = 0.0,
        interpolation_order: int = 1,
        dtype: Any = None,
    ) -> None:
        if zca_whitening and featurewise_std_normalization:
            warn("`zca_whitening` takes the place of `featurewise_std_normalization`; drop that.")
        self.featurewise_center = (
            featurewise_center or featurewise_std_normalization or zca_whitening
        )
        self.featurewise_std_normalization = featurewise_std_normalization and not zca_whitening
        self.samplewise_center = samplewise_center or samplewise_std_normalization
        self.samplewise_std_normalization = samplewise_std_normalization
        self.zca_whitening, self.zca_epsilon = zca_whitening, zca_epsilon
        self.rotation_range, self.shear_range = rotation_range, shear_range
        self.width_shift_range, self.height_shift_range = width_shift_range, height_shift_range
        if brightness_range is not None:
            transforms.pair("brightness_range", brightness_range)
        self.brightness_range, self.channel_shift_range = brightness_range, channel_shift_range
        zooms = zoom_range if np.ndim(zoom_range) else (1 - zoom_range, 1 + zoom_range)
        self.zoom_range = list(transforms.pair("zoom_range", zooms))
        self.fill_mode, self.cval, self.interpolation_order = fill_mode, cval, interpolation_order
        self.horizontal_flip, self.vertical_flip = horizontal_flip, vertical_flip
        self.rescale, self.preprocessing_function = rescale, preprocessing_function
        self.data_format, self.dtype = resolve_data_format(data_format), dtype or floatx()
        axes = (2, 3, 1) if self.data_format == "channels_first" else (1, 2, 3)
        self.row_axis, self.col_axis, self.channel_axis = axes  # of a batch
        self._validation_split = in_range("validation_split", validation_split or 0, 0, 1)
        self.mean: Any = None
        self.std: Any = None
        self.zca_whitening_matrix: Any = None

    def flow(
        self,
        x: Any,
        y: Any = None,
        batch_size: int = 32,
        shuffle: bool = True,
        sample_weight: Any = None,
        seed: int | None = None,
        save_to_dir: Any = None,
        save_prefix: str = "",
        save_format: str = "png",
        ignore_class_split: bool = False,
        subset: str | None = None,
    ) -> NumpyArrayIterator:
        """Batches of arrays. `x` may be a pair: the images, and other inputs to hand on.

        With `save_to_dir`, each image that is made is also written there.
        """
        return NumpyArrayIterator(
            x, y, self, batch_size, shuffle, sample_weight, seed, self.data_format, save_to_dir,
            save_prefix, save_format, subset, ignore_class_split, self.dtype,
        )  # fmt: skip

    def flow_from_directory(
        self,
        directory: Any,
        target_size: Any = (256, 256),
        color_mode: str = "rgb",
        classes: Sequence[str] | None = None,
        class_mode: str | None = "categorical",
        batch_size: int = 32,
        shuffle: bool = True,
        seed: int | None = None,
        save_to_dir: Any = None,
        save_prefix: str = "",
        save_format: str = "png",
        follow_links: bool = False,
        subset: str | None = None,
        interpolation: str = "nearest",
        keep_aspect_ratio: bool = False,
    ) -> DirectoryIterator:
        """Batches of the images in one sub-folder for each class.

        The targets are one-hot for the `class_mode` "categorical", ids for "sparse" and "binary",
        the images for "input", and left out for `None`.
        """
        return DirectoryIterator(
            directory, self, target_size, color_mode, classes, class_mode, batch_size, shuffle,
            seed, self.data_format, save_to_dir, save_prefix, save_format, follow_links, subset,
            interpolation, keep_aspect_ratio, self.dtype,
        )  # fmt: skip

    def flow_from_dataframe(
        self,
        dataframe: Any,
        directory: Any = None,
        x_col: str = "filename",
        y_col: Any = "class",
        weight_col: str | None = None,
        target_size: Any = (256, 256),
        color_mode: str = "rgb",
        classes: Sequence[str] | None = None,
        class_mode: str | None = "categorical",
        batch_size: int = 32,
        shuffle: bool = True,
        seed: int | None = None,
        save_to_dir: Any = None,
        save_prefix: str = "",
        save_format: str = "png",
        subset: str | None = None,
        interpolation: str = "nearest",
        validate_filenames: bool = True,
        **kwargs: Any,
    ) -> DataFrameIterator:
        """Batches of the files in the column `x_col`, whose classes are named in `y_col`.

        `class_mode` may also be "raw", for the values as they are, or "multi_output", for a list
        with those of each column in `y_col`.
        """
        # Older releases took these three. Their neutral values still pass.
        unsupported("names without an extension", has_ext=not kwargs.pop("has_ext", True))
        unsupported("reordering rows", **{k: kwargs.pop(k, 0) for k in ("sort", "drop_duplicates")})
        no_more("flow_from_dataframe", kwargs)
        return DataFrameIterator(
            dataframe, directory, self, x_col, y_col, weight_col, target_size, color_mode, classes,
            class_mode, batch_size, shuffle, seed, self.data_format, save_to_dir, save_prefix,
            save_format, subset, interpolation, False, self.dtype, validate_filenames,
        )  # fmt: skip

    def get_random_transform(self, img_shape: Any, seed: int | None = None) -> dict[str, Any]:
        """Draw the parameters for `apply_transform`. A `seed` reseeds `np.random`."""
        if seed is not None:
            np.random.seed(seed)
        drawn = {
            "theta": _either_way(self.rotation_range),
            "tx": _shift(self.height_shift_range, img_shape[self.row_axis - 1]),
            "ty": _shift(self.width_shift_range, img_shape[self.col_axis - 1]),
            "shear": _either_way(self.shear_range),
            **dict(zip(("zx", "zy"), transforms.draw_zoom(self.zoom_range))),
            "flip_horizontal": int(np.random.random() < 0.5 and self.horizontal_flip),
            "flip_vertical": int(np.random.random() < 0.5 and self.vertical_flip),
            "channel_shift_intensity": _either_way(self.channel_shift_range) or None,
        }
        span = self.brightness_range
        return drawn | {"brightness": None if span is None else np.random.uniform(*span)}

    def apply_transform(self, x: Any, transform_parameters: dict[str, Any]) -> np.ndarray:
        """Change one image by some or all of the parameters of `get_random_transform`."""
        given = dict(transform_parameters)
        axes = self.row_axis - 1, self.col_axis - 1, self.channel_axis - 1
        flips = [given.pop(f"flip_{way}", False) for way in ("vertical", "horizontal")]
        intensity, brightness = (
            given.pop("channel_shift_intensity", None),
            given.pop("brightness", None),
        )
        given |= dict(zip(("row_axis", "col_axis", "channel_axis"), axes))
        x = transforms.apply_affine_transform(
            x, **given, fill_mode=self.fill_mode, cval=self.cval, order=self.interpolation_order
        )
        x = x if intensity is None else transforms.apply_channel_shift(x, intensity)
        x = np.flip(x, tuple(axis for axis, flip in zip(axes, flips) if flip))
        if brightness is None:
            return x
        usual = 0 if resolve_data_format(None) == "channels_first" else 2
        x = transforms.apply_brightness_shift(np.moveaxis(x, axes[2], usual), brightness, False)
        return np.moveaxis(x, usual, axes[2])

    def random_transform(self, x: Any, seed: int | None = None) -> np.ndarray:
        """Change one image at random."""
        return self.apply_transform(x, self.get_random_transform(x.shape, seed))

    def standardize(self, x: Any) -> np.ndarray:
        """Apply `preprocessing_function`, `rescale` and the normalizations; to floats, in place."""
        x = np.asarray(self.preprocessing_function(x) if self.preprocessing_function else x)
        if x.dtype.kind != "f" or not x.flags.writeable:
            x = x.astype(self.dtype)
        if self.rescale:
            x *= self.rescale
        if self.samplewise_center:
            x -= x.mean()
        if self.samplewise_std_normalization:
            x /= x.std() + _EPSILON
        steps = [
            (self.featurewise_center, self.mean),
            (self.featurewise_std_normalization, self.std),
            (self.zca_whitening, self.zca_whitening_matrix),
        ]
        if any(wanted and fitted is None for wanted, fitted in steps):
            warn(
                "The featurewise options do nothing yet; call the generator's `fit(images)` first."
            )
        mean, std, whitening = (fitted if wanted else None for wanted, fitted in steps)
        if mean is not None:
            x -= mean
        if std is not None:
            x /= std + _EPSILON
        if whitening is not None:
            x = (x.reshape(-1, len(whitening)) @ whitening).reshape(x.shape)
        return x

    def fit(self, x: Any, augment: bool = False, rounds: int = 1, seed: int | None = None) -> None:
        """Measure what the featurewise options need, on `rounds` changed copies if `augment`."""
        if np.ndim(x := np.asarray(x)) != 4:
            raise ValueError(f"`x` has shape {x.shape}; give a batch of images, with 4 axes.")
        if seed is not None:
            np.random.seed(seed)
        if not (
            self.featurewise_center or self.featurewise_std_normalization or self.zca_whitening
        ):
            return
        x = x.astype(self.dtype)
        x *= self.rescale or 1
        if augment:
            x = np.array(
                [self.random_transform(one) for _ in range(rounds) for one in x], self.dtype
            )
        # Summed in float32, the mean of many pixels stops growing.
        over: Any = {
            "axis": (0, self.row_axis, self.col_axis),
            "keepdims": True,
            "dtype": "float64",
        }
        self.mean = x.mean(**over)[0].astype(self.dtype)
        x -= self.mean
        if self.featurewise_std_normalization:
            self.std = np.sqrt(np.square(x).mean(**over)[0]).astype(self.dtype)
        if self.zca_whitening:
            _, spreads, directions = np.linalg.svd(x.reshape(len(x), -1), full_matrices=False)
            gains = len(x) ** 0.5 / (spreads + self.zca_epsilon)
            self.zca_whitening_matrix = directions.T @ (gains[:, None] * directions)


def _either_way(most: float) -> Any:
    return np.random.uniform(-most, most) if most else 0


def _shift(span: Any, size: int) -> Any:
    if isinstance(span, (float, np.floating)) or not np.any(span):
        amount = _either_way(np.max(span))
    else:
        amount = np.random.choice(span) * np.random.choice([-1, 1])
    return amount * size if amount and np.max(span) < 1 else amount
