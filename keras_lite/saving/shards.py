"""Weights spread over several files, with a JSON index."""

from __future__ import annotations

import json
import math
import os
import re
import secrets
import shutil
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from keras_lite.saving import atomic, hdf5_writer, limits
from keras_lite.saving.hdf5_reader import File, Stored
from keras_lite.saving.weights import State


def write(state: State, index: Path, max_gigabytes: float) -> None:
    """Write the shards and `index`. At every moment the index names one complete save.

    So the shards are first written and indexed under names of their own, and only then take the
    usual names from the old ones. The folder's lock keeps other saves and loads out meanwhile.
    """
    parts, total = _split(state.arrays, max_gigabytes * 2**30)
    stem, token = index.name.removesuffix(".weights.json"), secrets.token_hex(6)
    usual = [index.with_name(f"{stem}_{i:05}.weights.h5") for i in range(len(parts))]
    interim = [index.with_name(f"{stem}.{token}_{i:05}.weights.h5") for i in range(len(parts))]
    notes = {**state.notes, "save": token, "shards": len(parts)}

    def write_index(files: list[Path]) -> None:
        groups = defaultdict(list)
        for part, file in zip(parts, files):
            for group in _groups(part):
                groups[f"/{group}"].append(file.name)
        content = {"metadata": {"total_size": float(total)}, "weight_map": groups}
        with atomic.writing(index) as sink:
            sink.write(json.dumps(content, indent=4).encode())

    def fill(sink: IO[bytes], part: dict[str, Any]) -> None:
        names = {group: state.attributes[group] for group in _groups(part)}
        hdf5_writer.write(sink, part, names, notes)

    if not atomic.is_writer():
        for part in parts:
            with atomic.writing(index) as nowhere:
                fill(nowhere, part)
        return
    atomic.check_target(index)
    with atomic.scratch(index, is_folder=True) as staged:
        for part, file, old in zip(parts, interim, usual):
            with (staged / file.name).open("wb") as sink:
                atomic.copy_permissions(old, staged / file.name)
                fill(sink, part)
            atomic.sync(staged / file.name)
        with atomic.locked(index.parent):
            try:
                for file in interim:
                    (staged / file.name).rename(file)
                write_index(interim)
            except BaseException:
                if not (index.is_file() and token.encode() in index.read_bytes()):
                    for file in interim:
                        file.unlink(missing_ok=True)
                raise
            for file, final in zip(interim, usual):
                _link(file, final)
            write_index(usual)
            shard = re.compile(re.escape(stem) + r"(\.[0-9a-f]{12})?_\d{5}\.weights\.h5")
            for file in set(index.parent.iterdir()).difference(usual):
                if shard.fullmatch(file.name):
                    file.unlink()


def _groups(part: dict[str, Any]) -> list[str]:
    return list(dict.fromkeys(path.rpartition("/")[0] for path in part))


def _split(arrays: dict[str, Any], limit: float) -> tuple[list[dict[str, Any]], int]:
    parts: list[dict[str, Any]] = [{}]
    used = total = 0
    for path, source in arrays.items():
        size = math.prod(source.shape) * hdf5_writer.dtype_of(source).itemsize
        if size > limit:
            raise ValueError(
                f"The weight '{getattr(source, 'path', path)}' alone is larger than a shard; raise "
                f"`max_shard_size` to at least {size / 2**30:.3g} (GB)."
            )
        if used + size > limit:
            parts.append({})
            used = 0
        parts[-1][path], used, total = source, used + size, total + size
    return parts, total


def _link(file: Path, name: Path) -> None:
    with atomic.replacing(name) as temporary:
        temporary.unlink()
        try:
            os.link(file, temporary)
        except OSError:  # a file system without hard links
            shutil.copy(file, temporary)


def read(index: Path, stack: ExitStack) -> tuple[dict[str, dict[str, Stored]], dict[str, Any]]:
    """The arrays of all shards by group, and their notes. `stack` closes the files."""
    with atomic.locked(index.parent, shared=True):  # once they are open, a save cannot take them
        return _read(index, stack)


def _read(index: Path, stack: ExitStack) -> tuple[dict[str, dict[str, Stored]], dict[str, Any]]:
    label = str(index)
    limits.check_config_size(label, index.stat().st_size)
    content = limits.parse_json(index.read_bytes(), label)
    with limits.parsing(label):
        lists = ([x] if isinstance(x, str) else x for x in content["weight_map"].values())
        names = dict.fromkeys(name for shards in lists for name in shards)
    # The index only chooses among the files that lie beside it.
    beside = {file.name: file for file in index.parent.glob("*.weights.h5")}
    if missing := [name for name in names if name not in beside]:
        raise limits.Refused(
            f"'{label}' names the shard {missing[0]!r}, which is not in its folder; put it there."
        )
    files = [File(beside[name], str(beside[name]), stack) for name in names]
    notes = files[0].notes if files else {}
    if any(file.notes != notes for file in files) or notes.get("shards", len(files)) != len(files):
        raise limits.damaged(label, "its shards are not those of one save")
    groups: dict[str, dict[str, Stored]] = defaultdict(dict)
    for file in files:
        for group, arrays in file.groups().items():
            groups[group].update(arrays)
    return groups, notes
