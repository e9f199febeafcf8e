"""Datasets of the images, texts or sounds in a folder."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_lite.core.arguments import positive_int
from keras_lite.core.logging import warn
from keras_lite.data import images, resize, sounds
from keras_lite.data.dataset import AUTOTUNE, Dataset
from keras_lite.data.elements import pad_stack, stack
from keras_lite.data.folders import load_folder
from keras_lite.data.slicing import check_format
from keras_lite.hostdata.textfiles import read_text


def image_dataset_from_directory(
    directory: Any,
    labels: Any = "inferred",
    label_mode: str | None = "int",
    class_names: Sequence[str] | None = None,
    color_mode: str = "rgb",
    batch_size: int | None = 32,
    image_size: int | tuple[int, int] = (256, 256),
    shuffle: bool = True,
    seed: int | None = None,
    validation_split: float | None = None,
    subset: str | None = None,
    interpolation: str = "bilinear",
    follow_links: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    data_format: str | None = None,
    format: str = "tf",
    verbose: bool = True,
    *,
    exif_transpose: bool = False,
) -> Any:
    """A `Dataset` of float32 images from 0 to 255, labelled by the sub-folder of each file.

    Its elements are batches `(images, labels)`, and files are read as they are needed. The result
    also has `class_names` and `file_paths`. BMP, GIF, JPEG and PNG files are found.

    Args:
        directory: A folder that has one sub-folder for each class.
        labels: "inferred" numbers the sub-folders. A list gives one label for each file, in the
            sorted order of the paths. `None` gives images without labels.
        label_mode: "int" for class numbers, "categorical" for one-hot rows, "binary" for a column
            of 0 and 1, or `None` for no labels.
        class_names: The sub-folders to read, in the order of their numbers; by default all, sorted.
        color_mode: "grayscale", "rgb" or "rgba", which have 1, 3 and 4 channels.
        batch_size: The number of files in a batch. `None` gives them one by one.
        image_size: The `(height, width)` that every image is resized to.
        shuffle: Gives a new order on each pass, instead of the sorted one.
        seed: Fixes those orders, and which files are held out. A shuffled split needs one.
        validation_split: The fraction of the files to hold out for validation.
        subset: The part to return: "training", "validation", or "both" for a list of the two.
        interpolation: How to resize, such as "bilinear", "nearest" or "bicubic".
        follow_links: Also reads folders that are reached through symbolic links.
        crop_to_aspect_ratio: Crops the centre to the new proportions, instead of stretching.
        pad_to_aspect_ratio: Adds black margins to reach the new proportions, instead of stretching.
        data_format: "channels_last", "channels_first", or `None` for the global setting.
        format: "tf" or "grain". Both give a `Dataset`.
        verbose: Prints how many files were found.
        exif_transpose: Turns photos upright, as their orientation tags say.

    >>> import os
    >>> for name in ("cat", "dog"):
    ...     os.makedirs(f"pets/{name}")
    ...     keras.utils.save_img(f"pets/{name}/1.png", np.random.rand(20, 30, 3))
    >>> pets = keras.utils.image_dataset_from_directory("pets", image_size=(8, 8))
    Found 2 files belonging to 2 classes.
    >>> images, labels = next(iter(pets))
    >>> pets.class_names, images.shape, labels.shape
    (['cat', 'dog'], (2, 8, 8, 3), (2,))
    """
    check_format(format)
    if crop_to_aspect_ratio and pad_to_aspect_ratio:
        raise ValueError("Choose one of `crop_to_aspect_ratio` and `pad_to_aspect_ratio`.")
    if np.shape(image_size) not in ((), (2,)):
        raise ValueError(f"`image_size` must be (height, width), not {image_size}.")
    size = tuple(np.broadcast_to(image_size, 2).tolist())
    mode, method = images.pillow_mode(color_mode), resize.check_interpolation(interpolation)
    channel_axis = 1 if images.channels_first(data_format) else -1
    fit = "crop" if crop_to_aspect_ratio else "pad" if pad_to_aspect_ratio else "stretch"

    def load(paths: Sequence[str]) -> np.ndarray:
        batch = np.empty((len(paths), *size, len(mode)), "float32")
        for path, out in zip(paths, batch):
            resize.resize(images.read_pixels(path, mode, exif_transpose), out, method, fit)
        return np.moveaxis(batch, -1, channel_axis)

    return load_folder(
        _reader(load, batch_size, AUTOTUNE),
        (".bmp", ".gif", ".jpeg", ".jpg", ".png"),
        directory,
        labels,
        label_mode,
        class_names,
        shuffle,
        seed,
        validation_split,
        subset,
        follow_links,
        verbose,
    )


def text_dataset_from_directory(
    directory: Any,
    labels: Any = "inferred",
    label_mode: str | None = "int",
    class_names: Sequence[str] | None = None,
    batch_size: int | None = 32,
    max_length: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    validation_split: float | None = None,
    subset: str | None = None,
    follow_links: bool = False,
    format: str = "tf",
    verbose: bool = True,
    *,
    encoding: str = "utf-8",
) -> Any:
    """A `Dataset` of one string per `.txt` file, labelled by its sub-folder.

    It finds, labels and splits files as `image_dataset_from_directory` does.

    Args:
        directory, labels, label_mode, class_names, batch_size, shuffle, seed: As for images.
        validation_split, subset, follow_links, format, verbose: As for images.
        max_length: Cuts each text to this many UTF-8 bytes.
        encoding: The encoding of files that have no byte order mark.

    >>> from pathlib import Path
    >>> for name, text in [("bad", "Dull."), ("good", "Loved it!")]:
    ...     Path("reviews", name).mkdir(parents=True)
    ...     _ = Path("reviews", name, "1.txt").write_text(text)
    >>> reviews = keras.utils.text_dataset_from_directory("reviews", shuffle=False, verbose=False)
    >>> [(texts.tolist(), labels.tolist()) for texts, labels in reviews]
    [(['Dull.', 'Loved it!'], [0, 1])]
    """
    check_format(format)

    def load(path: str) -> str:
        text = read_text(path, encoding)
        return text if max_length is None else text.encode()[:max_length].decode(errors="ignore")

    return load_folder(
        _reader(lambda paths: stack(*map(load, paths)), batch_size, 1),
        (".txt",),
        directory,
        labels,
        label_mode,
        class_names,
        shuffle,
        seed,
        validation_split,
        subset,
        follow_links,
        verbose,
    )


def audio_dataset_from_directory(
    directory: Any,
    labels: Any = "inferred",
    label_mode: str | None = "int",
    class_names: Sequence[str] | None = None,
    batch_size: int | None = 32,
    sampling_rate: int | None = None,
    output_sequence_length: int | None = None,
    ragged: bool = False,
    shuffle: bool = True,
    seed: int | None = None,
    validation_split: float | None = None,
    subset: str | None = None,
    follow_links: bool = False,
    format: str = "tf",
    verbose: bool = True,
) -> Any:
    """A `Dataset` of `.wav` files as float32 (samples, channels), labelled by their sub-folder.

    It finds, labels and splits files as `image_dataset_from_directory` does. In a batch with more
    channels, a mono clip sounds on all of them.

    Args:
        directory, labels, label_mode, class_names, batch_size, shuffle, seed: As for images.
        validation_split, subset, follow_links, format, verbose: As for images.
        sampling_rate: Resamples each clip to this many samples a second.
        output_sequence_length: Pads or cuts each clip to this many samples. Without it, clips are
            padded to the longest in their batch.
        ragged: Makes a batch an object array of unpadded clips.
    """
    check_format(format)
    if ragged and output_sequence_length is not None:
        raise ValueError("Choose one of `ragged` and `output_sequence_length`.")
    if sampling_rate is not None:
        is_whole = sampling_rate % 1 == 0  # as 16e3 is
        sampling_rate = positive_int(
            "sampling_rate", int(sampling_rate) if is_whole else sampling_rate
        )

    firsts: dict[str, dict[int, str]] = {"sampling rates": {}, "numbers of channels": {}}

    def load(path: str) -> np.ndarray:
        clip, rate = _read_wav(path, sampling_rate)
        for (what, seen), value in zip(firsts.items(), (rate, clip.shape[1])):
            if value not in seen and seen.setdefault(value, path) and len(seen) > 1:
                warn(f"The sounds have different {what}, {seen}; convert them to one.")
        clip = clip[:output_sequence_length]
        return np.pad(clip, [(0, (output_sequence_length or len(clip)) - len(clip)), (0, 0)])

    def join(paths: Sequence[str]) -> np.ndarray:
        clips = [load(path) for path in paths]
        if ragged:
            return np.fromiter(clips, object)
        most = max(clip.shape[1] for clip in clips)
        for path, clip in zip(paths, clips):
            if clip.shape[1] not in (1, most):
                raise ValueError(
                    f"{path} has {clip.shape[1]} channels, and another in its batch has {most}. "
                    "Convert them to one number, or pass `ragged=True`."
                )
        return pad_stack([np.broadcast_to(clip, (len(clip), most)) for clip in clips], None, None)

    return load_folder(
        _reader(join, batch_size, AUTOTUNE),
        (".wav",),
        directory,
        labels,
        label_mode,
        class_names,
        shuffle,
        seed,
        validation_split,
        subset,
        follow_links,
        verbose,
    )


def _reader(
    load: Callable[[Sequence[str]], np.ndarray],
    batch_size: int | None,
    threads: int,
) -> Callable[[Dataset], Dataset]:
    """Batch the paths first: a thread then takes a whole batch, and skipping one reads no file."""

    def read(paths: Any, *labels: Any) -> Any:
        x = load([paths])[0] if batch_size is None else load(paths)
        return (x, *labels) if labels else x

    return lambda files: (files if batch_size is None else files.batch(batch_size)).map(
        read, threads
    )


def _read_wav(path: str, sampling_rate: int | None) -> tuple[np.ndarray, int]:
    clip, rate = sounds.decode_wav(Path(path).read_bytes(), path)
    if sampling_rate is None or sampling_rate == rate:
        return clip, rate
    from scipy.signal import resample_poly

    return resample_poly(clip, sampling_rate, rate).astype("float32"), sampling_rate
