"""The batches that an `ImageDataGenerator` makes of arrays, folders and DataFrames."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from keras_lite.core.arguments import one_of, positive_int
from keras_lite.core.logging import message, warn
from keras_lite.core.settings import floatx, resolve_data_format
from keras_lite.data import folders, images
from keras_lite.data.py_dataset import PyDataset
from keras_lite.hostdata.columns import common_length

_EXTENSIONS = (".bmp", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff")
_CLASS_MODES = ("categorical", "binary", "sparse")
_ordering = threading.Lock()


class Iterator(PyDataset):
    """Batches of `n` rows, by their index or, without end, from `next`.

    A subclass defines `_get_batches_of_transformed_samples(index_array)`.

    Args:
        n: The number of rows.
        batch_size: The number of rows in a batch. The last of a pass may have fewer.
        shuffle: Gives the rows in a new order on each pass.
        seed: With one, each batch reseeds `np.random`, which keeps two iterators in step, such as
            those of images and of masks.
    """

    def __init__(self, n: int, batch_size: int, shuffle: bool, seed: int | None, **kwargs: Any):
        super().__init__(**kwargs)
        self.n, self.batch_size = n, positive_int("batch_size", batch_size)
        self.shuffle, self.seed = shuffle, seed
        self.batch_index = self.total_batches_seen = 0
        self.index_array: Any = None

    def __len__(self) -> int:
        return -(-self.n // self.batch_size)

    def __getitem__(self, index: int) -> Any:
        if not -len(self) <= index < len(self):
            raise _NoSuchBatch(f"There is no batch {index}; use an index below {len(self)}.")
        with _ordering:
            rows = self._rows(index % len(self), reorder=False)
        return self._get_batches_of_transformed_samples(rows)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        """The next batch. After the last, a new pass begins."""
        with _ordering:
            rows = self._rows(self.batch_index, reorder=not self.batch_index)
            self.batch_index = (self.batch_index + 1) % max(len(self), 1)
        return self._get_batches_of_transformed_samples(rows)

    next = __next__

    def reset(self) -> None:
        """Let `next` begin a new pass."""
        self.batch_index = 0

    def on_epoch_end(self) -> None:
        """Choose the order of the next pass."""
        self.index_array = np.random.permutation(self.n) if self.shuffle else np.arange(self.n)

    def _rows(self, index: int, reorder: bool) -> np.ndarray:
        if self.seed is not None:
            np.random.seed(self.seed + self.total_batches_seen)
        self.total_batches_seen += 1
        if reorder or self.index_array is None:
            Iterator.on_epoch_end(self)
        return self.index_array[index * self.batch_size :][: self.batch_size]

    def _get_batches_of_transformed_samples(self, index_array: np.ndarray) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define this method.")


class _NoSuchBatch(IndexError, ValueError):
    """Keras raises a ValueError."""


class _Augmenting(Iterator):
    """What the iterators of an `ImageDataGenerator` share.

    Args:
        image_data_generator: The `ImageDataGenerator` that changes each image, or `None`.
        data_format: "channels_last", "channels_first", or `None` for the global setting.
        save_to_dir: A folder into which each image that is made is also written.
        save_prefix, save_format: The start and the extension of those files' names.
        subset: "training" or "validation", for a part of the generator's `validation_split`.
        dtype: The dtype of the batches, or `None` for the default floating one.
    """

    image_shape: tuple[int, ...]

    def _configure(self, generator: Any, data_format: Any, dtype: Any, *saving: Any) -> None:
        self.image_data_generator, self.dtype = generator, dtype or floatx()
        self.data_format = resolve_data_format(data_format)
        self.save_to_dir, self.save_prefix, self.save_format = saving

    def _share(self, subset: str | None, count: int) -> slice:
        """The validation rows are the first."""
        if one_of("subset", subset, (None, "training", "validation")) is None:
            return slice(None)
        fraction = getattr(self.image_data_generator, "_validation_split", 0)
        if subset == "validation" and not fraction:
            warn("The validation subset is empty; give the generator a `validation_split`.")
        cut = int(count * fraction)
        return slice(cut) if subset == "validation" else slice(cut, None)

    def _image(self, row: int) -> np.ndarray:
        raise NotImplementedError

    def _images(self, rows: np.ndarray) -> np.ndarray:
        batch, generator = (
            np.empty((len(rows), *self.image_shape), self.dtype),
            self.image_data_generator,
        )
        for i, x in enumerate(map(self._image, rows)):
            batch[i] = generator.standardize(generator.random_transform(x)) if generator else x
        for row, x in zip(rows, batch if self.save_to_dir else ()):
            name = f"{self.save_prefix}_{row}_{np.random.randint(10**7)}.{self.save_format}"
            images.save_img(os.path.join(self.save_to_dir, name), x, self.data_format)
        return batch


class NumpyArrayIterator(_Augmenting):
    """What `ImageDataGenerator.flow` returns.

    Args:
        x: A batch of images, or a pair of that and other inputs to hand on unchanged.
        y: A target for each image, or `None` for batches of images alone.
        sample_weight: A weight for each image, which becomes the third part of a batch.
        ignore_class_split: Accepts subsets that do not hold the same classes.
    """

    def __init__(
        self,
        x: Any,
        y: Any,
        image_data_generator: Any,
        batch_size: int = 32,
        shuffle: bool = False,
        sample_weight: Any = None,
        seed: int | None = None,
        data_format: str | None = None,
        save_to_dir: Any = None,
        save_prefix: str = "",
        save_format: str = "png",
        subset: str | None = None,
        ignore_class_split: bool = False,
        dtype: Any = None,
    ) -> None:
        self._configure(
            image_data_generator, data_format, dtype, save_to_dir, save_prefix, save_format
        )
        more: Any = []
        if isinstance(x, (tuple, list)) and len(x) == 2 and np.ndim(x[0]) == 4:
            x, more = x[0], x[1] if isinstance(x[1], list) else [x[1]]
        parts = [
            None if part is None else np.asarray(part) for part in (x, y, sample_weight, *more)
        ]
        count = common_length(parts, "", ("x", "y", "sample_weight", *["x[1]"] * len(more)))
        share = self._share(subset, count)
        cut: list[Any] = [None if part is None else part[share] for part in parts]
        self.x, self.y, self.sample_weight, *self.x_misc = cut
        if self.x.ndim != 4:
            raise ValueError(f"`x` has shape {self.x.shape}; give a batch of images, with 4 axes.")
        if subset and y is not None and not ignore_class_split:
            labels = np.asarray(y)
            if set(np.unique(labels[share])) != set(np.unique(np.delete(labels, share, 0))):
                raise ValueError(
                    "The two subsets have different classes; shuffle the arrays first, or pass "
                    "`ignore_class_split=True`."
                )
        self.image_shape = self.x.shape[1:]
        super().__init__(len(self.x), batch_size, shuffle, seed)

    def _image(self, row: int) -> np.ndarray:
        return self.x[row].astype(self.dtype)

    def _get_batches_of_transformed_samples(self, index_array: np.ndarray) -> Any:
        x: Any = self._images(index_array)
        x = [x, *(part[index_array] for part in self.x_misc)] if self.x_misc else x
        rest = [part[index_array] for part in (self.y, self.sample_weight) if part is not None]
        return x if self.y is None else (x, *rest)


class _Files(_Augmenting):
    """Images read from `filepaths`, with the targets that `class_mode` makes of `labels`."""

    class_mode: str | None
    class_indices: dict[str, int]
    filenames: list[str]
    labels: Any
    sample_weight: Any = None

    def _read_as(self, size: Any, color_mode: str, interpolation: str, keep_aspect: bool) -> None:
        self.target_size, self.color_mode = tuple(size), color_mode
        self.interpolation, self.keep_aspect_ratio = interpolation, keep_aspect
        if len(self.target_size) != 2:
            raise ValueError(f"`target_size` is {size}; give only the height and the width.")
        channels = len(images.pillow_mode(color_mode))
        is_first = images.channels_first(self.data_format)
        self.image_shape = (channels, *size) if is_first else (*size, channels)

    def _found(self, directory: Any, names: list[str]) -> int:
        self.directory, self.filenames, self.samples = directory, names, len(names)
        self.filepaths = [os.path.join(directory or "", name) for name in names]
        return self.samples

    def _image(self, row: int) -> np.ndarray:
        options = self.color_mode, self.target_size, self.interpolation, self.keep_aspect_ratio
        return images.img_to_array(images.load_img(self.filepaths[row], *options), self.data_format)

    def _get_batches_of_transformed_samples(self, index_array: np.ndarray) -> Any:
        x = self._images(index_array)
        y: Any
        if self.class_mode is None:
            return x
        if self.class_mode == "input":
            y = x.copy()
        elif self.class_mode == "raw":
            y = self.labels[index_array]
        elif self.class_mode == "multi_output":
            y = [column[index_array] for column in self.labels]
        elif self.class_mode == "categorical":
            y = np.zeros((len(x), len(self.class_indices)), self.dtype)
            for target, row in zip(y, index_array):
                target[self.labels[row]] = 1
        else:
            y = np.array([self.labels[row] for row in index_array], self.dtype)
        return (x, y) if self.sample_weight is None else (x, y, self.sample_weight[index_array])


class DirectoryIterator(_Files):
    """What `ImageDataGenerator.flow_from_directory` returns.

    `filenames`, `filepaths` and `classes` describe each image, and `class_indices` the classes.

    Args:
        directory: A folder that has one sub-folder for each class.
        target_size, color_mode, interpolation, keep_aspect_ratio: As in `utils.load_img`.
        classes: The sub-folders to read, in the order of their ids; by default all, sorted.
        class_mode: The targets are one-hot for "categorical", ids for "sparse" and "binary", the
            images for "input", and left out for `None`.
        follow_links: Also reads folders that are reached through symbolic links.
    """

    def __init__(
        self,
        directory: Any,
        image_data_generator: Any,
        target_size: Any = (256, 256),
        color_mode: str = "rgb",
        classes: Sequence[str] | None = None,
        class_mode: str | None = "categorical",
        batch_size: int = 32,
        shuffle: bool = True,
        seed: int | None = None,
        data_format: str | None = None,
        save_to_dir: Any = None,
        save_prefix: str = "",
        save_format: str = "png",
        follow_links: bool = False,
        subset: str | None = None,
        interpolation: str = "nearest",
        keep_aspect_ratio: bool = False,
        dtype: Any = None,
    ) -> None:
        self._configure(
            image_data_generator, data_format, dtype, save_to_dir, save_prefix, save_format
        )
        self._read_as(target_size, color_mode, interpolation, keep_aspect_ratio)
        self.class_mode = one_of("class_mode", class_mode, (*_CLASS_MODES, "input", None))
        directory = os.fspath(directory)
        names = list(classes or folders.class_folders(directory, None))
        self.class_indices = {name: i for i, name in enumerate(names)}
        self.num_classes = len(names)
        each = folders.files_by_class(directory, names, _EXTENSIONS, follow_links)
        each = [paths[self._share(subset, len(paths))] for paths in each]
        self.classes = self.labels = np.arange(len(names), dtype="int32").repeat(
            list(map(len, each))
        )
        count = self._found(
            directory, [os.path.relpath(x, directory) for paths in each for x in paths]
        )
        message(f"Found {count} images belonging to {len(names)} classes.")
        if not names:
            warn(
                f"{directory} has no folder for a class; for images without, pass `classes=['.']`."
            )
        super().__init__(count, batch_size, shuffle, seed)


class DataFrameIterator(_Files):
    """What `ImageDataGenerator.flow_from_dataframe` returns. See `DirectoryIterator`."""

    def __init__(
        self,
        dataframe: Any,
        directory: Any = None,
        image_data_generator: Any = None,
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
        data_format: str | None = None,
        save_to_dir: Any = None,
        save_prefix: str = "",
        save_format: str = "png",
        subset: str | None = None,
        interpolation: str = "nearest",
        keep_aspect_ratio: bool = False,
        dtype: Any = None,
        validate_filenames: bool = True,
    ) -> None:
        self._configure(
            image_data_generator, data_format, dtype, save_to_dir, save_prefix, save_format
        )
        self._read_as(target_size, color_mode, interpolation, keep_aspect_ratio)
        modes = (*_CLASS_MODES, "raw", "multi_output", "input", None)
        self.class_mode = one_of("class_mode", class_mode, modes)
        if odd := [x for x in dataframe[x_col] if not isinstance(x, (str, os.PathLike))]:
            raise TypeError(f"Column {x_col!r} holds {odd[0]!r}; fill it with the names of files.")
        if classes and class_mode not in _CLASS_MODES:
            warn(f"`classes` has no use with class_mode={class_mode!r}; leave it out.")
        frame = _with_images(dataframe, x_col, directory) if validate_filenames else dataframe
        if class_mode in _CLASS_MODES:
            frame, labels = self._classified(frame, y_col, classes)
        share = self._share(subset, len(frame))
        frame, ending = frame.iloc[share], "."
        if class_mode in _CLASS_MODES:
            self.classes = self.labels = labels[share]
            ending = f" belonging to {len(self.class_indices)} classes."
        elif class_mode == "raw":
            self.labels = frame[y_col].to_numpy()
        elif class_mode == "multi_output":
            if not isinstance(y_col, list):
                raise TypeError(f"`y_col` is {y_col!r}; 'multi_output' takes a list of columns.")
            self.labels = [np.array(frame[name].tolist()) for name in y_col]
        if weight_col:
            self.sample_weight = frame[weight_col].to_numpy(float)
        count = self._found(directory, list(map(os.fspath, frame[x_col])))
        message(
            f"Found {count} {'' if validate_filenames else 'non-'}validated image filenames{ending}"
        )
        super().__init__(count, batch_size, shuffle, seed)

    def _classified(self, frame: Any, column: str, wanted: Any) -> tuple[Any, list[Any]]:
        """The rows that are of some class, and the id or the list of ids of each."""
        kinds = (str, list, tuple) if self.class_mode == "categorical" else str
        cells = list(frame[column])
        if odd := [cell for cell in cells if not isinstance(cell, kinds)]:
            raise TypeError(
                f"Column {column!r} holds {odd[0]!r}, not the name of a class; convert it with "
                "`astype(str)`, or pass `class_mode='raw'`."
            )
        groups = [[cell] if isinstance(cell, str) else cell for cell in cells]
        names = dict.fromkeys(wanted or sorted({name for group in groups for name in group}))
        ids = self.class_indices = {name: i for i, name in enumerate(names)}
        if self.class_mode == "binary" and len(ids) != 2:
            raise ValueError(
                f"class_mode='binary' needs two classes, not {len(ids)}; use 'sparse'."
            )
        known = [[ids[name] for name in group if name in ids] for group in groups]
        kept = [i for i, group in enumerate(known) if group or not wanted]
        return frame.iloc[kept], [
            known[i][0] if isinstance(cells[i], str) else known[i] for i in kept
        ]


def _with_images(frame: Any, column: str, directory: Any) -> Any:
    paths = [os.path.join(directory or "", name) for name in frame[column]]
    is_there = np.array(
        [x.lower().endswith(_EXTENSIONS) and os.path.isfile(x) for x in paths], bool
    )
    if not is_there.all():
        warn(
            f"Skipped {(~is_there).sum()} rows such as {paths[is_there.argmin()]}, which are no "
            f"files of the types {_EXTENSIONS}: check `directory` and the column {column!r}."
        )
    return frame[is_there]
