"""Saving and loading by path. The name chooses the format to write, the content that to read."""

from __future__ import annotations

import io
import os
import re
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from keras_lite.core.arguments import in_range, no_more, one_of
from keras_lite.core.logging import warn
from keras_lite.layers.layer import Layer
from keras_lite.runtime import views
from keras_lite.saving import (
    archive,
    atomic,
    behaviours,
    hdf5_writer,
    hub,
    legacy_h5,
    limits,
    orbax,
    saved_model,
    shards,
    weights,
)
from keras_lite.saving.hdf5_reader import File, Window

FilePath = str | os.PathLike[str]
_LEGACY = (".h5", ".hdf5")


def local_path(filepath: FilePath) -> Path:
    """`filepath`, unless it is a URL."""
    if re.match(r"\w\w+://", os.fspath(filepath)):
        raise ValueError(f"'{filepath}' is no local path; use one, and copy the file yourself.")
    return Path(filepath)


def _may_write(path: Path, overwrite: bool) -> bool:
    """Whether to go on. Without `overwrite`, the user is asked about a path that exists."""
    answer = "y" if overwrite or not path.exists() else ""
    while answer not in ("y", "n"):
        try:
            answer = input(f"'{path}' exists. Overwrite it? [y/n] ").strip().lower()
        except EOFError:
            raise FileExistsError(
                f"'{path}' exists; pass `overwrite=True` to replace it."
            ) from None
    return answer == "y"


def _require_built(model: Layer, action: str) -> None:
    if not model.built:
        raise ValueError(
            f"Model '{model.name}' is not built, so it has no weights to {action}; call it on "
            "some data or call `build` first."
        )


def save_model(
    model: Layer,
    filepath: Any,
    overwrite: bool = True,
    zipped: bool | None = None,
    **kwargs: Any,
) -> None:
    """Save the architecture, the weights and the training state, for `load_model` to read.

    What was at the path is replaced in one step or not at all.

    Args:
        model: The model to save. One that is not built is saved without weights, with a warning.
        filepath: A path that ends in `.keras`, or in `.h5` for the legacy format. `hf://user/name`
            uploads a folder to the Hugging Face Hub. A binary file object gets a `.keras` archive.
        overwrite: Whether to replace an existing file without asking at the terminal.
        zipped: `False` writes a folder, whose name has no such ending, in place of an archive.
        **kwargs: `include_optimizer=False` leaves the optimizer's state out.
    """
    with_optimizer, save_format = (
        kwargs.pop("include_optimizer", True),
        kwargs.pop("save_format", None),
    )
    no_more("save_model", kwargs)
    if not model.built:
        warn(f"Model '{model.name}' is not built, so it is saved without weights; call it first.")
    behaviours.warn_if_keras_differs(model)
    if _is_stream(filepath, "write"):
        one_of("zipped", zipped, (None, True))
        is_legacy = one_of("save_format", save_format, (None, "keras", "h5")) == "h5"
        (legacy_h5.write if is_legacy else archive.write_zip)(model, filepath, with_optimizer)
        return
    if name := hub.repository(filepath):
        if zipped or save_format or not overwrite:
            raise ValueError("The Hub takes a folder, as a new commit; remove the other arguments.")
        with hub.uploading(name) as folder:
            return archive.write_folder(model, folder, with_optimizer)
    path = local_path(filepath)
    is_legacy, is_zip = path.suffix in _LEGACY, path.suffix == ".keras"
    one_of("save_format", save_format, (None, "h5" if is_legacy else "keras"))
    if (is_legacy or is_zip) == (zipped is False):
        raise ValueError(
            f"Cannot save a model as '{path}' with `zipped={zipped}`; end the name in `.keras` (or "
            "the legacy `.h5`), or pass `zipped=False` with a folder's name."
        )
    if not _may_write(path, overwrite):
        return
    if zipped is False:
        return archive.write_folder(model, path, with_optimizer)
    if is_legacy:
        path.parent.mkdir(parents=True, exist_ok=True)
    with atomic.writing(path) as file:
        if is_legacy:
            with model._build_state.lock, views.snapshot(model._all_variables()):
                legacy_h5.write(model, file, with_optimizer)
        else:
            archive.write_zip(model, file, with_optimizer)


def existing(filepath: FilePath) -> Path:
    """The local file or folder to read."""
    path = hub.download(name) if (name := hub.repository(filepath)) else local_path(filepath)
    if not path.exists() and saved_model.checkpoint_prefix(path) is None:
        raise limits.Missing(f"File not found: '{filepath}'; check the path.")
    return path


def open_file(source: Path | IO[bytes], label: str, stack: ExitStack) -> archive.Archive | File:
    """Open an archive or an HDF5 file. `stack` closes it."""
    if isinstance(source, Path) and source.is_dir():
        return archive.read(source, label, stack)
    is_legacy = isinstance(source, Path) and source.suffix in _LEGACY
    stream = stack.enter_context(source.open("rb")) if isinstance(source, Path) else source
    (window := Window(stream)).read_at(0, head := bytearray(4))
    if head == b"\x89HDF" or (is_legacy and head != b"PK\x03\x04"):
        return File(window, label, stack)
    return archive.read(stream, label, stack)


def _is_stream(filepath: Any, method: str) -> bool:
    if isinstance(filepath, io.TextIOBase):
        raise TypeError('The file object is open for text; open it in binary mode, as with "rb".')
    return hasattr(filepath, method) and not isinstance(filepath, os.PathLike)


def _open_any(filepath: Any, stack: ExitStack) -> Any:
    """Open a path or a file object, in any format but that of shards."""
    label = _label(filepath)
    if _is_stream(filepath, "read"):
        if not isinstance(stream := filepath, io.BytesIO):  # it may not seek, or may decompress
            if hasattr(filepath, "seekable") and filepath.seekable():
                filepath.seek(0)
            stream = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(filepath, stream)
        return open_file(stream, label, stack)
    path = existing(filepath)
    if not path.is_file() or path.suffix == ".index":
        return _open_folder(path, label, stack)
    return open_file(path, label, stack)


def _label(filepath: Any) -> str:
    is_path = isinstance(filepath, str | os.PathLike)
    return str(filepath if is_path else getattr(filepath, "name", "the file object"))


def _open_folder(path: Path, label: str, stack: ExitStack) -> Any:
    if not (path / archive.CONFIG).exists():
        if (prefix := saved_model.checkpoint_prefix(path)) is not None:
            return saved_model.SavedModel(path, prefix, label, stack)
        # Orbax opens its files as it goes, so no save may delete them until the load is over.
        run = path.absolute().parent if path.name.isdecimal() else path
        stack.enter_context(atomic.locked(run, shared=True))
        if (step := orbax.find(path)) is not None:
            return orbax.Checkpoint(step, label)
    return open_file(path, label, stack)


def load_model(
    filepath: FilePath | IO[bytes],
    custom_objects: dict[str, Any] | None = None,
    compile: bool = True,
    safe_mode: bool = True,
) -> Any:
    """Load a saved model, with its weights and its training state.

    Only built-ins, registered objects and `custom_objects` are created.

    Args:
        filepath: A `.keras` file or folder, a `.h5` file, a SavedModel of Keras 2, an Orbax
            checkpoint, or `hf://user/name`. A binary file object may hold either kind of file.
        custom_objects: A dict from name to the classes and functions of your own that the model
            uses. Those under `register_keras_serializable` need no entry.
        compile: Whether to restore the optimizer, the loss and the metrics too. `predict` needs
            none of them.
        safe_mode: Whether to refuse a saved lambda, which can run any code. Pass `False` only for a
            file that you trust.

    >>> model = keras.Sequential([keras.Input((4,)), layers.Dense(3)])
    >>> model.compile("adam", "mse")
    >>> model.save("tiny.keras")
    >>> loaded = load_model("tiny.keras")
    >>> loaded.count_params(), loaded.loss
    (15, 'mse')
    """
    options = {"compile": compile, "safe_mode": safe_mode is not False}
    with ExitStack() as stack:
        opened = _open_any(filepath, stack)
        if isinstance(opened, File):
            return legacy_h5.load_model(opened, custom_objects, **options)
        return opened.load_model(custom_objects, **options)


def save_weights(
    model: Layer,
    filepath: FilePath,
    overwrite: bool = True,
    max_shard_size: float | None = None,
    **kwargs: Any,
) -> None:
    """Save the weights and the optimizer's state, without the architecture.

    Args:
        model: A built model or layer.
        filepath: A path that ends in `.weights.h5`, or in `.weights.json` for shards.
        overwrite: Whether to replace an existing file without asking at the terminal.
        max_shard_size: A size in GB. With it, the weights go to several files, and the
            `.weights.json` file lists them.
        **kwargs: `objects_to_skip` lists layers or optimizers to leave out.
    """
    skipped = kwargs.pop("objects_to_skip", None) or ()
    no_more("save_weights", kwargs)
    path = local_path(filepath)
    if max_shard_size is not None and path.name.endswith(".weights.h5"):
        path = path.with_suffix(".json")
        warn(f"Sharded weights are listed in a JSON file; load them from '{path}'.")
    ending = ".weights.h5" if max_shard_size is None else ".weights.json"
    if not path.name.endswith(ending):
        raise ValueError(f"Cannot save weights as '{path}'; the name must end in `{ending}`.")
    _require_built(model, "save")
    if not _may_write(path, overwrite):
        return
    state = weights.collect(model, skipped=skipped)
    if max_shard_size is not None:
        return shards.write(state, path, in_range("max_shard_size", max_shard_size, 0))
    with atomic.writing(path) as file:
        hdf5_writer.write(file, **vars(state))


def load_weights(
    model: Layer, filepath: FilePath, skip_mismatch: bool = False, **kwargs: Any
) -> None:
    """Load the weights of any saved file. If any is damaged or does not fit, nothing changes.

    Args:
        model: A built model or layer, with the architecture of the one that was saved.
        filepath: What `save_weights` wrote, or anything that `load_model` reads.
        skip_mismatch: Whether to load the weights that fit, and leave the others as they are.
        **kwargs: `objects_to_skip` lists layers or optimizers to leave alone. For a legacy `.h5`
            file, `by_name=True` matches layers by name instead of by order.
    """
    by_name, skipped = kwargs.pop("by_name", False), kwargs.pop("objects_to_skip", None)
    no_more("load_weights", kwargs)
    _require_built(model, "load")
    loading = weights.Loading(_label(filepath), skip_mismatch)
    is_sharded = not _is_stream(filepath, "read") and Path(filepath).suffix == ".json"
    loading.skipped += skipped or ()
    with ExitStack() as stack:
        opened = None if is_sharded else _open_any(filepath, stack)
        is_legacy = isinstance(opened, File) and legacy_h5.is_legacy(opened)
        skips = not is_legacy and not isinstance(opened, saved_model.SavedModel)
        if (skipped and not skips) or (by_name and not is_legacy):
            argument = "objects_to_skip" if skipped and not skips else "by_name"
            raise ValueError(
                f"`{argument}` does not apply to a file like '{loading.label}'; remove it."
            )
        if opened is None:
            weights.restore(model, *shards.read(existing(filepath), stack), loading)
        elif not isinstance(opened, File):
            opened.load_weights(model, loading)
        elif is_legacy:
            legacy_h5.load_weights(model, opened, loading, by_name)
        else:
            weights.restore(model, opened.groups(), opened.notes, loading)
