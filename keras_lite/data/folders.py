"""Finds, labels and splits the files of a folder with one sub-folder per class."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from keras_lite.core.logging import message, warn
from keras_lite.data.dataset import Dataset

_LITTER = (".", "__MACOSX", "@eaDir")
# Any other file that is skipped may be one that the user expects to be read.
_NOTES = (
    ".txt", ".md", ".csv", ".tsv", ".json", ".xml", ".yaml", ".yml", ".html", ".pdf", ".py",
    ".ipynb", ".db", ".ini", ".zip", "license", "readme",
)  # fmt: skip


def load_folder(
    read: Callable[[Dataset], Dataset],
    extensions: tuple[str, ...],
    directory: Any,
    labels: Any,
    label_mode: str | None,
    class_names: Sequence[str] | None,
    shuffle: bool,
    seed: int | None,
    validation_split: float | None,
    subset: str | None,
    follow_links: bool,
    verbose: bool,
) -> Any:
    """Return a dataset, or two for `subset="both"`.

    `read` turns a dataset of `(path,)` or `(path, label)` into the finished one.
    """
    _check(labels, label_mode, class_names, validation_split, subset, shuffle and seed is None)
    say = message if verbose else lambda text: None
    directory = os.fspath(directory)
    names: list[str] | None = None
    if labels is None or label_mode is None:
        paths, targets = _files(directory, extensions, follow_links), None
        say(f"Found {len(paths)} files.")
    else:
        if isinstance(labels, str):
            names = class_folders(directory, class_names)
            each = files_by_class(directory, names, extensions, follow_links)
            paths = [path for found in each for path in found]
            labels = np.repeat(np.arange(len(names)), [len(found) for found in each])
        else:
            paths = _files(directory, extensions, follow_links)
            if len(labels) != len(paths):
                raise ValueError(
                    f"`labels` has {len(labels)} entries, but {directory} holds {len(paths)} "
                    "files. Give one for each file, in the sorted order of the paths."
                )
            names = [str(label) for label in np.unique(labels)]
        say(f"Found {len(paths)} files belonging to {len(names)} classes.")
        targets = _encode(np.asarray(labels), label_mode, len(names)) if paths else None
    if not paths:
        raise ValueError(
            f"No {', '.join(extensions)} files found in {directory}. They belong in one sub-folder "
            "per class; for files without classes, pass `labels=None`."
        )
    order = np.arange(len(paths))
    if shuffle and seed is not None:
        np.random.RandomState(seed).shuffle(order)  # Keras's order, and so Keras's split

    def part(rows: np.ndarray, purpose: str | None, mix: bool) -> Dataset:
        if not len(rows):
            raise ValueError(f"No file is left for {purpose}. Change `validation_split`.")
        if purpose:
            say(f"Using {len(rows)} files for {purpose}.")
        chosen = np.array(paths, object)[rows]
        files = Dataset.from_tensor_slices(
            (chosen,) if targets is None else (chosen, targets[rows])
        )
        dataset = read(files.shuffle(len(rows), seed) if mix else files)
        dataset.class_names, dataset.file_paths = names, chosen.tolist()
        return dataset

    cut = len(paths) - int((validation_split or 0) * len(paths))
    if subset == "both":
        return [part(order[:cut], "training", shuffle), part(order[cut:], "validation", False)]
    return part(order[cut:] if subset == "validation" else order[:cut], subset, shuffle)


def _check(
    labels: Any, mode: str | None, names: Any, split: float | None, subset: Any, unseeded: bool
) -> None:
    if isinstance(labels, str) and labels != "inferred":
        raise ValueError(f"`labels` must be 'inferred', None or a list, not {labels!r}.")
    if names and not isinstance(labels, str):
        raise ValueError("`class_names` picks sub-folders, so it needs labels='inferred'.")
    if mode not in ("int", "categorical", "binary", None):
        raise ValueError(f"`label_mode` must be 'int', 'categorical', 'binary' or None: {mode!r}.")
    if subset not in (("training", "validation", "both") if split else (None,)):
        raise ValueError(
            "Pass `validation_split` together with subset='training', 'validation' or 'both'; "
            f"got {split} and {subset!r}."
        )
    if split and not 0 < split < 1:
        raise ValueError(f"`validation_split` must be between 0 and 1, not {split}.")
    if split and unseeded:
        raise ValueError("Pass a `seed` with `validation_split`, or the two subsets would overlap.")


def class_folders(directory: str, wanted: Sequence[str] | None) -> list[str]:
    """The names of the sub-folders, or `wanted`, which must be among them."""
    with os.scandir(directory) as entries:
        found = sorted(e.name for e in entries if e.is_dir() and not e.name.startswith(_LITTER))
    if missing := [name for name in wanted or () if name not in found]:
        raise ValueError(f"`class_names` has {missing}, but {directory} has the folders {found}.")
    return list(wanted or found)


def files_by_class(
    directory: str, names: Sequence[str], extensions: tuple[str, ...], follow_links: bool
) -> list[list[str]]:
    """The files in each of the sub-folders `names`."""
    with os.scandir(directory) as entries:
        loose = [e.path for e in entries if e.name.lower().endswith(extensions) and e.is_file()]
    loose = [path for path in loose if not os.path.basename(path).startswith(".")]
    if loose and names and extensions != (".txt",):
        warn(f"Skipped {len(loose)} files such as {min(loose)}: move them into a class's folder.")
    return [_files(os.path.join(directory, name), extensions, follow_links) for name in names]


def _files(directory: str, extensions: tuple[str, ...], follow_links: bool) -> list[str]:
    def fail(error: OSError) -> None:
        raise error  # os.walk would skip a folder that it cannot read

    listing = []
    for folder, children, names in os.walk(directory, onerror=fail, followlinks=follow_links):
        children[:] = [child for child in children if not child.startswith(_LITTER)]
        listing += [(folder, name) for name in names if not name.startswith(".")]
        for child in [] if follow_links else children:
            if os.path.islink(link := os.path.join(folder, child)):
                warn(f"Skipped the linked folder {link}: pass `follow_links=True` to read it.")
    paths = [os.path.join(*pair) for pair in sorted(listing)]
    if skipped := [path for path in paths if not path.lower().endswith(extensions + _NOTES)]:
        warn(f"Skipped {len(skipped)} files such as {skipped[0]}: convert them to {extensions}.")
    return [path for path in paths if path.lower().endswith(extensions)]


def _encode(labels: np.ndarray, mode: str, count: int) -> np.ndarray:
    if mode == "int":
        return labels.astype({"f": "float32", "i": "int32"}.get(labels.dtype.kind, labels.dtype))
    if mode == "binary":
        if count != 2:
            raise ValueError(f"label_mode='binary' needs two classes, not {count}. Use 'int'.")
        return labels.astype("float32")[:, None]
    if labels.min() < 0 or labels.max() >= count:
        raise ValueError(f"With {count} classes, categorical labels must be 0 to {count - 1}.")
    return (labels[:, None] == np.arange(count)).astype("float32")
