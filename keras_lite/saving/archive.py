"""The `.keras` format: a config, weights and assets, in a ZIP archive or in a folder."""

from __future__ import annotations

import datetime
import functools
import json
import os
import shutil
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from keras_lite.core import serialization
from keras_lite.core.context import context
from keras_lite.core.registry import CustomObjectScope
from keras_lite.layers.layer import Layer
from keras_lite.saving import atomic, configs, hdf5_writer, limits, training_settings, weights
from keras_lite.saving.hdf5_reader import File, Window
from keras_lite.saving.weights import Loading

METADATA, CONFIG, WEIGHTS = "metadata.json", "config.json", "model.weights.h5"
# A folder's new files wait here, complete, and count as saved while they are moved into place.
_JOURNAL = ".keras_lite_pending"


def _contents(
    model: Layer, include_optimizer: bool, **options: Any
) -> tuple[dict[str, bytes], weights.State, Any]:
    """The members other than the weights; the weights; and the user's objects in the config."""
    with serialization.session("writing", fresh=True, **options) as writing:
        config = serialization.serialize_keras_object(model)
    members = {
        CONFIG: configs.to_text(config, model.name).encode(),
        **weights.collect_assets(model),
    }
    state = weights.collect(model, include_optimizer)
    state.notes["companions"] = {name: zlib.crc32(data) for name, data in members.items()}
    state.notes.update(masking=writing.masking, training=training_settings.collect(model))
    date = datetime.datetime.now().strftime("%Y-%m-%d@%H:%M:%S")
    metadata = json.dumps({"keras_version": configs.KERAS_VERSION, "date_saved": date})
    return {METADATA: metadata.encode(), **members}, state, writing.custom_objects


def write_zip(
    model: Layer, stream: IO[bytes], include_optimizer: bool = True, **options: Any
) -> dict[str, Any]:
    """Write the archive to `stream`; return the user's classes and functions that it names."""
    members, state, custom_objects = _contents(model, include_optimizer, **options)
    if getattr(stream, "name", None) == os.devnull:  # it cannot tell positions, as ZIP needs
        hdf5_writer.write(stream, **vars(state))
        return custom_objects
    with zipfile.ZipFile(stream, "w") as archive:
        for name in (METADATA, CONFIG):
            archive.writestr(name, members.pop(name))
        with archive.open(WEIGHTS, "w", force_zip64=True) as member:
            hdf5_writer.write(member, **vars(state))
        for name, data in members.items():
            archive.writestr(name, data)
    return custom_objects


def write_folder(model: Layer, folder: Path, include_optimizer: bool = True) -> None:
    """Write the members as files in `folder`, leaving its other files alone."""
    members, state, _ = _contents(model, include_optimizer)
    if not atomic.is_writer():
        with atomic.writing(folder) as nowhere:
            return hdf5_writer.write(nowhere, **vars(state))
    folder.mkdir(parents=True, exist_ok=True)
    with atomic.scratch(folder / _JOURNAL, is_folder=True) as staged:
        for name, data in members.items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).write_bytes(data)
        with (staged / WEIGHTS).open("wb") as file:
            hdf5_writer.write(file, **vars(state))
        for item in [*staged.rglob("*"), staged]:
            atomic.sync(item)
        with atomic.locked(folder):
            _empty_journal(folder)  # that of a killed save
            staged.rename(folder / _JOURNAL)
            atomic.sync(folder)
            _empty_journal(folder)


def _empty_journal(folder: Path) -> None:
    for name, file in _files_in(folder / _JOURNAL).items():
        (target := folder / name).parent.mkdir(parents=True, exist_ok=True)
        atomic.copy_permissions(target, file)
        file.replace(target)
        atomic.sync(target.parent)
    shutil.rmtree(folder / _JOURNAL, ignore_errors=True)


def _files_in(folder: Path) -> dict[str, Path]:
    files = [folder / METADATA, folder / CONFIG, folder / WEIGHTS, *(folder / "assets").rglob("*")]
    return {file.relative_to(folder).as_posix(): file for file in files if file.is_file()}


@dataclass
class Archive:
    """An open archive: its weights, and a way to read each other member."""

    weights: File
    members: dict[str, Callable[[], bytes]]

    def json(self, name: str) -> dict[str, Any]:
        """A member's JSON; empty if there is no such member."""
        return limits.parse_json(self.members.get(name, lambda: b"{}")(), self.weights.label)

    def load_weights(self, model: Layer, loading: Loading) -> None:
        """Put the weights and assets into `model`."""
        assets = {name: read for name, read in self.members.items() if name.startswith("assets/")}
        weights.restore(model, self.weights.groups(), self.weights.notes, loading, assets)

    def load_model(self, custom_objects: dict[str, Any] | None, **options: Any) -> Layer:
        """The whole model. `options` go to the reading session."""
        label = self.weights.label
        release = self.json(METADATA).get("keras_version")
        saved = configs.Saved(self.json(CONFIG), label, release, self.weights.notes, custom_objects)
        # Until the file has supplied a variable's value, a size in the config allocates nothing.
        with context.using(defer_initializers=True), configs.interpreting(label):
            while True:
                model = saved.rebuild(**options)
                loading = Loading(label, is_new=True)
                loading.writer = saved.writer
                try:
                    with saved.layers_as_saved(model), CustomObjectScope(custom_objects):
                        self.load_weights(model, loading)
                    return model
                except ValueError:
                    # Weights are missing if two layers of one name were really one, shared.
                    is_suspect = loading.mismatches and not self.weights.is_sealed
                    if not (is_suspect and configs.mark_first_copies(saved.config, guess=True)):
                        raise


def read(source: Path | IO[bytes], label: str, stack: ExitStack) -> Archive:
    """Open a folder, a ZIP file or a stream of one. `stack` closes it."""
    if not isinstance(source, Path):
        return _read_zip(source, label, stack)
    if source.is_dir():
        with atomic.locked(source, shared=True):
            return _read_folder(source, label, stack)
    return _read_zip(stack.enter_context(source.open("rb")), label, stack)


def _require(names: Any, label: str) -> None:
    for name in (CONFIG, WEIGHTS):
        if name not in names:
            raise limits.Refused(
                f"'{label}' has no {name}, so it is damaged or not a Keras model; check the path, "
                "or restore it from a good copy."
            )


def _read_folder(folder: Path, label: str, stack: ExitStack) -> Archive:
    files = {**_files_in(folder), **_files_in(folder / _JOURNAL)}
    _require(files, label)
    file = File(files.pop(WEIGHTS), label, stack)
    if file.is_sealed:  # an earlier save may have left other assets
        saved = file.notes.get("companions", {})
        files = {name: path for name, path in files.items() if name in saved or "/" not in name}
        if missing := saved.keys() - files.keys():
            raise limits.damaged(label, f"{min(missing)} is missing")

    def content(name: str) -> bytes:
        if name in (METADATA, CONFIG):
            limits.check_config_size(label, files[name].stat().st_size)
        data = files[name].read_bytes()
        if name != METADATA:
            file.check_companion(name, data)
        return data

    # They are read at once, because another save may replace them as soon as the lock is free.
    contents = {name: content(name) for name in files}
    return Archive(file, {name: functools.partial(contents.__getitem__, name) for name in files})


def _read_zip(stream: IO[bytes], label: str, stack: ExitStack) -> Archive:
    whole = Window(stream)
    with limits.parsing(label):
        archive = stack.enter_context(zipfile.ZipFile(stream))
        infos = {info.filename: info for info in archive.infolist() if not info.is_dir()}
        _require(infos, label)
        limits.check_expansion(label, sum(info.file_size for info in infos.values()), whole.size)
        for name, info in infos.items():
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise limits.damaged(label, f"{name} is neither stored nor deflated")
            archive.open(info).close()  # compares the member's two headers
        file = _open_weights(archive, infos.pop(WEIGHTS), label, stack)

    def content(name: str) -> bytes:
        if name in (METADATA, CONFIG):
            limits.check_config_size(label, infos[name].file_size)
        with limits.parsing(label), archive.open(name) as member:
            return member.read(infos[name].file_size)

    return Archive(file, {name: functools.partial(content, name) for name in infos})


def _open_weights(archive: Any, info: zipfile.ZipInfo, label: str, stack: ExitStack) -> File:
    if info.compress_type != zipfile.ZIP_STORED:
        unpacked = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with archive.open(info) as member:
            shutil.copyfileobj(member, unpacked)
        return File(Window(unpacked), label, stack)
    archive.fp.seek(info.header_offset + 26)
    start = info.header_offset + 30 + sum(struct.unpack("<HH", archive.fp.read(4)))
    window = Window(archive.fp, start, info.file_size)
    # Our own files checksum their structures and each weight. Keras's have only the ZIP's sum,
    # which must be checked before the HDF5 library sees any byte.
    file = File(window, label, stack) if window.has_checksummed_structures() else None
    if not (file and file.is_sealed) and window.checksum(0, window.size) != info.CRC:
        raise limits.damaged(label, f"the checksum of {WEIGHTS} does not match")
    return file or File(window, label, stack)
