"""Datasets of the images, texts or sounds in a folder."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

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

    `subset="both"` gives the training and the validation set. `exif_transpose` turns photos
    upright. The result has `class_names` and `file_paths`.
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

    `max_length` counts UTF-8 bytes. `encoding` is for files without a byte order mark.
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

    Clips are padded or cut to `output_sequence_length`, or else padded to the longest in their
    batch. With `ragged`, a batch is an object array of unpadded clips. In a batch with more
    channels, a mono clip sounds on all of them.
    """
    check_format(format)
    if ragged and output_sequence_length is not None:
        raise ValueError("Choose one of `ragged` and `output_sequence_length`.")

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
