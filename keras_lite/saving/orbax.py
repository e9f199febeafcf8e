"""Orbax checkpoints, of which each process writes and reads only its own parts.

A checkpoint is a numbered folder. As in Keras, its item "pytree" nests the arrays by variable path
and "model_config" holds the config. Paths change with automatic layer names, so a manifest also
says where each array would stand in a weight file, and loading goes by that when it is there.
"""

from __future__ import annotations

import functools
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import jax
import numpy as np

from keras_lite.core import extras, serialization
from keras_lite.core.context import context
from keras_lite.core.variable import Variable
from keras_lite.saving import atomic, configs, limits, training_settings, weights
from keras_lite.saving.hdf5_reader import Stored

FORMAT_VERSION = 1
_STATE, _CONFIG, _OURS = "pytree", "model_config", "keras_lite"
_MARKER = "_CHECKPOINT_METADATA"
Key = tuple[str, ...]


def _orbax() -> Any:
    return extras.require("orbax.checkpoint.experimental.v1", "orbax")


def _options(writing: bool = False) -> Any:
    """Partial loads; or the config as JSON, as Orbax logs warnings for text in a tree of arrays."""
    orbax = _orbax()
    if hasattr(options := orbax.Context(), "checkpointables"):  # from 0.12 on
        if writing:
            options.checkpointables.registry = registry = orbax.handlers.local_registry()
            registry.add(orbax.handlers.JsonHandler, checkpointable_name=_CONFIG)
        options.pytree.loading.partial_load = not writing
        return options
    trees, items = orbax.options.PyTreeOptions, orbax.options.CheckpointablesOptions
    if writing:
        handlers = items.create_with_handlers(**{_CONFIG: orbax.handlers.JsonHandler})
        return orbax.Context(checkpointables_options=handlers)
    return orbax.Context(pytree_options=trees(loading=trees.Loading(partial_load=True)))


def _nested(leaves: dict[Key, Any]) -> dict[str, Any]:
    nest: dict[str, Any] = {}
    for (*parents, name), leaf in leaves.items():
        functools.reduce(lambda branch, key: branch.setdefault(key, {}), parents, nest)[name] = leaf
    return nest


def _flat(nest: dict[str, Any]) -> dict[Key, Any]:
    return {tuple(k.key for k in path): x for path, x in jax.tree.leaves_with_path(nest)}


def _keys_by_path(model: Any, weights_only: bool) -> dict[Variable, Key]:
    """Where Keras keeps each variable, except those whose paths would collide."""
    groups = list(model._state_groups().items())[: 2 if weights_only else None]
    found = {(_STATE, group, *v.path.split("/")): v for group, own in groups for v in own}
    branches = {key[:length] for key in found for length in range(len(key))}
    return {variable: key for key, variable in found.items() if key not in branches}


class Writer:
    """Adds checkpoints to `folder`, and keeps the last `kept`, or all. Every process takes part."""

    def __init__(self, folder: Path, kept: int | None) -> None:
        self._folder, self._kept = folder.absolute(), kept
        self._steps: Any = None
        self._helper = ThreadPoolExecutor(1)
        self._unlocking: Future[None] | None = None

    def wait(self) -> None:
        """Wait for the checkpoint that is being written."""
        unlocking, self._unlocking = self._unlocking, None
        if unlocking is not None:
            unlocking.result()
        if self._steps is not None:
            self._steps.wait()

    def close(self) -> None:
        """Wait, and free the threads."""
        self.wait()
        self._helper.shutdown()
        if self._steps is not None:
            self._steps.close()

    def start(self, model: Any, number: int, weights_only: bool) -> int:
        """Begin to write, and return the number used: the newest always has the highest."""
        state = weights.collect_live(model, include_optimizer=not weights_only)
        keys = _keys_by_path(model, weights_only)
        arrays: dict[Key, Any] = {key: variable for variable, key in keys.items()}
        assets = {k: np.frombuffer(v, np.uint8) for k, v in weights.collect_assets(model).items()}
        manifest: dict[str, Any] = {"version": FORMAT_VERSION, "arrays": {}, "assets": {}}
        for section, sources in (("arrays", state.arrays), ("assets", assets)):
            for path, source in sources.items():
                known = keys.get(source) if isinstance(source, Variable) else None
                arrays[key := known or (_OURS, str(len(arrays)))] = source
                manifest[section][path] = key
        # A lent buffer is not donated, so the next steps leave it alone while it is being written.
        arrays = {key: x._lend() if isinstance(x, Variable) else x for key, x in arrays.items()}
        # Orbax refuses arrays of no size.
        manifest["empty"] = [[k, x.shape, x.dtype.name] for k, x in arrays.items() if not x.size]
        items = _nested({key: x for key, x in arrays.items() if x.size})
        if not weights_only:
            with serialization.session("writing", fresh=True) as writing:
                config = serialization.serialize_keras_object(model)
            items[_CONFIG] = {"config": configs.to_text(config, model.name)}
            state.notes.update(masking=writing.masking, training=training_settings.collect(model))
        self.wait()
        notes = {_OURS: {**manifest, "notes": state.notes}}
        with ExitStack() as lock:
            # Processes that write together would wait for each other's lock.
            if is_alone := jax.process_count() == 1:
                self._folder.mkdir(parents=True, exist_ok=True)
                lock.enter_context(atomic.locked(self._folder))
            with _options(writing=True):
                steps = self._current_steps(is_alone)
                number = max([number, *(earlier.step + 1 for earlier in steps.checkpoints)])
                steps.save_checkpointables_async(number, items, force=True, custom_metadata=notes)
            if is_alone:
                self._unlocking = self._helper.submit(self._finish, lock.pop_all())
        return number

    def _current_steps(self, is_alone: bool) -> Any:
        if self._steps is None:
            training = _orbax().training
            self._steps = training.Checkpointer(
                self._folder,
                preservation_policy=training.preservation_policies.LatestN(self._kept),
                cleanup_tmp_directories=True,
            )
        elif is_alone:
            self._steps.reload()  # another run may have saved since
        return self._steps

    def _finish(self, lock: ExitStack) -> None:
        with lock:
            self._steps.wait()


def find(path: Path) -> Path | None:
    """`path` if it is a checkpoint, else the latest finished one in it, if there is any."""
    steps = [p for p in path.iterdir() if p.name.isdecimal()] if path.is_dir() else []
    candidates = [path, *sorted(steps, key=lambda step: -int(step.name))]
    return next((p.absolute() for p in candidates if (p / _MARKER).is_file()), None)


class _Array(Stored):
    """An array of a Checkpoint, not yet read. Its location is its key."""

    def read(self, name: str | None = None) -> np.ndarray:
        return self.file.fetch({self: None})[0]  # type: ignore[attr-defined]

    def verify(self, name: str | None = None) -> None:
        """Nothing to do: all arrays are fetched before the first is assigned."""


class _Loading(weights.Loading):
    builds_optimizer = True

    def check(self) -> None:
        super().check()
        wanted = {x: v for v, x in self._pairs.items() if isinstance(x, _Array)}
        if wanted:
            fetch = next(iter(wanted)).file.fetch  # type: ignore[attr-defined]
            values = dict(zip(wanted, fetch({x: v._sharding for x, v in wanted.items()})))
            self._pairs.update((v, values[x]) for x, v in wanted.items())


class Checkpoint:
    """The checkpoint in `folder`. Every process takes part in reading it."""

    def __init__(self, folder: Path, label: str) -> None:
        self.folder, self.label, orbax = folder, label, _orbax()
        with limits.parsing(label):
            found = orbax.checkpointables_metadata(folder)
            self._has_config = _CONFIG in found.metadata
            self._manifest = (found.custom_metadata or {}).get(_OURS) or {}
            if self._manifest.get("version", 0) > FORMAT_VERSION:
                raise limits.Refused(f"'{label}' is from a newer keras_lite; upgrade to load it.")
            trees = {
                name: found.metadata[name] for name in (_STATE, _OURS) if name in found.metadata
            }
            if None in trees.values():  # from 0.12 on, Orbax only logs this
                raise ValueError("Orbax cannot list its arrays")
            specs = [(key, x.shape, x.dtype) for key, x in _flat(trees).items()]
            self._arrays = {
                tuple(key): _Array(self, "/".join(key), tuple(shape), np.dtype(dtype), tuple(key))  # type: ignore[arg-type]
                for key, shape, dtype in specs + self._manifest.get("empty", [])
            }

    def _read(self, wanted: dict[Key, Any]) -> dict[Key, Any]:
        try:
            with _options():
                return _flat(_orbax().load_checkpointables(self.folder, _nested(wanted)))
        except Exception as error:  # Orbax wraps a failed read in a bare Exception
            raise limits.damaged(self.label, error) from error

    def fetch(self, shardings: dict[_Array, Any]) -> list[Any]:
        """The arrays, each laid out by its sharding; for `None`, in NumPy."""
        wanted = {
            x.location: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding)
            if sharding is not None
            else np.broadcast_to(np.zeros((), x.dtype), x.shape)
            for x, sharding in shardings.items()
            if x.nbytes
        }
        found = self._read(wanted) if wanted else {}
        return [found[x.location] if x.nbytes else np.zeros(x.shape, x.dtype) for x in shardings]

    def load_weights(self, model: Any, given: weights.Loading) -> None:
        """Put the state into `model`, straight into the layouts that its variables have."""
        loading = _Loading(given.label, given.skip_mismatch, given.is_new)
        loading.skipped = given.skipped
        groups: dict[str, dict[str, Stored]] = {}
        with limits.parsing(self.label):
            places = self._manifest["arrays"] if self._manifest else self._places_by_path(model)
            for path, key in places.items():
                group, _, name = path.rpartition("/")
                groups.setdefault(group, {})[name] = self._arrays[tuple(key)]
            assets = {
                path: lambda array=self._arrays[tuple(key)]: array.read().tobytes()
                for path, key in self._manifest.get("assets", {}).items()
            }
        weights.restore(model, groups, self._manifest.get("notes", {}), loading, assets or None)  # type: ignore[arg-type]

    def _places_by_path(self, model: Any) -> dict[str, Key]:
        """The manifest that a checkpoint of Keras's lacks."""
        optimizer = getattr(model, "optimizer", None)
        has_slots = any(key[1] == "optimizer_variables" for key in self._arrays)
        if has_slots and optimizer is not None and not optimizer.built:
            optimizer.build(model.trainable_variables)
        keys = _keys_by_path(model, weights_only=False)
        sources = weights.collect_live(model).arrays.items()
        places = {path: keys.get(x) for path, x in sources if isinstance(x, Variable)}
        return {path: key for path, key in places.items() if key in self._arrays}

    def load_model(self, custom_objects: dict[str, Any] | None, **options: Any) -> Any:
        """The whole model. `options` go to the reading session."""
        if not self._has_config:
            raise ValueError(
                f"'{self.label}' holds only weights; build the model and call `load_weights`."
            )
        real = sum(file.stat().st_size for file in self.folder.rglob("*") if file.is_file())
        limits.check_expansion(self.label, sum(x.nbytes for x in self._arrays.values()), real)
        (text,) = self._read({(_CONFIG,): None}).values()
        notes = self._manifest.get("notes", {})
        saved = configs.Saved(
            limits.parse_json(text, self.label), self.label, None, notes, custom_objects
        )
        with context.using(defer_initializers=True):
            model = saved.rebuild(**options)
            self.load_weights(model, weights.Loading(self.label, is_new=True))
        return model
