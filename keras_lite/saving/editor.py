"""KerasFileEditor: looking into a weight file and changing it, without the model."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from keras_lite.core.logging import message
from keras_lite.layers.layer import Layer
from keras_lite.saving import archive, atomic, files, hdf5_writer, weights
from keras_lite.saving.files import FilePath
from keras_lite.saving.hdf5_reader import File
from keras_lite.saving.walk import enclosing, join


class KerasFileEditor:
    """Shows and changes the weights in a file, without the model's code.

    The weights are in the nested dicts `weights_dict`, and changes stay in memory until `save`. An
    object is given by its name, such as "dense_1", or by its path if several have that name.

    Args:
        filepath: The `.keras` or `.weights.h5` file to read.
    """

    def __init__(self, filepath: FilePath) -> None:
        self.filepath, self.config, self.metadata = filepath, None, None
        self.weights_dict: dict[str, Any] = {}
        with ExitStack() as stack:
            file = files.open_file(files.existing(filepath), str(filepath), stack)
            if not isinstance(file, File):
                self.config, self.metadata = file.json(archive.CONFIG), file.json(archive.METADATA)
                file = file.weights
            for group, arrays in sorted(file.groups().items()):
                path = group.removesuffix("vars").rstrip("/")
                self._place(path).update({key: array.read() for key, array in arrays.items()})

    def _place(self, path: str) -> dict[str, Any]:
        place = self.weights_dict
        for name in filter(None, path.split("/")):
            place = place.setdefault(name, {})
        return place

    def _items(self, nest: Any = None, path: str = "") -> Iterator[tuple[str, str, Any]]:
        """Each object and array, as its parent's path, its name and its value."""
        for name, value in (self.weights_dict if nest is None else nest).items():
            yield path, name, value
            if isinstance(value, dict):
                yield from self._items(value, join(path, name))

    def _arrays(self) -> dict[str, Any]:
        items = (item for item in self._items() if not isinstance(item[2], dict))
        return {f"{join(path, 'vars')}/{name}": value for path, name, value in items}

    def _find(self, wanted: str) -> tuple[dict[str, Any], str]:
        """The dict that holds an object, and its key there."""
        objects = [join(path, name) for path, name, x in self._items() if isinstance(x, dict)]
        found = [path for path in objects if path == wanted.strip("/")]
        found = found or [path for path in objects if path.endswith(f"/{wanted}")]
        if len(found) != 1:
            raise ValueError(
                f"'{wanted}' names {len(found)} objects; use one of {found or objects}."
            )
        parent, _, name = found[0].rpartition("/")
        return self._place(parent), name

    def summary(self) -> None:
        """Print the objects, and the shapes and dtypes of their weights."""
        for path, name, value in self._items():
            about = "" if isinstance(value, dict) else f": shape={value.shape}, dtype={value.dtype}"
            message("    " * join(path, name).count("/") + name + about)

    def compare(self, reference_model: Layer) -> dict[str, Any]:
        """Print how the weights differ from a model's; return a status and counts.

        An object that only one side has counts as one error, however many weights it holds.
        """
        ours, theirs = (
            {path: tuple(x.shape) for path, x in arrays.items()}
            for arrays in (self._arrays(), weights.collect(reference_model).arrays)
        )
        paths = sorted(ours.keys() | theirs.keys())
        faults = [path for path in paths if ours.get(path) != theirs.get(path)]
        for path in faults:
            in_file, in_model = ours.get(path, "missing"), theirs.get(path, "missing")
            message(f"{path}: {in_file} in the file, {in_model} in the model")
        matches, status = len(paths) - len(faults), "error" if faults else "success"
        message(f"{matches} weights match and {len(faults)} do not.")
        shared = enclosing(ours) & enclosing(theirs)
        errors = {min(enclosing([path]) - shared, key=len, default=path) for path in faults}
        return {"status": status, "error_count": len(errors), "match_count": matches}

    def rename_object(self, object_name: str, new_name: str) -> None:
        """Give an object another name under the same parent."""
        parent, name = self._find(object_name)
        if new_name in parent or "/" in new_name:
            raise ValueError(f"'{new_name}' is taken or is a path; use a plain name that is free.")
        parent[new_name] = parent.pop(name)

    def delete_object(self, object_name: str) -> None:
        """Remove an object with all that it holds."""
        parent, name = self._find(object_name)
        del parent[name]

    def add_object(self, object_path: str, weights: dict[str, Any]) -> None:
        """Put an object with these arrays, by key, at a path."""
        arrays = {key: hdf5_writer.as_source(value, key) for key, value in weights.items()}
        parent, _, name = object_path.rpartition("/")
        self._place(parent)[name] = arrays

    def add_weights(self, object_name: str, weights: dict[str, Any]) -> None:
        """Add arrays to an object, or replace them, by key."""
        parent, name = self._find(object_name)
        parent[name].update({key: hdf5_writer.as_source(x, key) for key, x in weights.items()})

    def delete_weight(self, object_name: str, weight_name: str) -> None:
        """Remove one array from an object."""
        parent, name = self._find(object_name)
        if weight_name not in parent[name]:
            raise ValueError(
                f"'{name}' has no weight '{weight_name}'; use one of {[*parent[name]]}."
            )
        del parent[name][weight_name]

    def save(self, filepath: FilePath) -> None:
        """Write the weights to a `.weights.h5` file."""
        if not (path := files.local_path(filepath)).name.endswith(".weights.h5"):
            raise ValueError(
                f"Cannot save weights as '{path}'; the name must end in `.weights.h5`."
            )
        arrays = {name: hdf5_writer.as_source(x, name) for name, x in self._arrays().items()}
        with atomic.writing(path) as file:
            hdf5_writer.write(file, arrays)

    def resave_weights(self, filepath: FilePath) -> None:
        """Another spelling of `save`."""
        self.save(filepath)
