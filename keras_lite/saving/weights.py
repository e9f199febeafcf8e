"""Taking the state out of a model, and putting it back entirely or not at all."""

from __future__ import annotations

import copy
import functools
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from keras_lite.core import traits
from keras_lite.core.context import context
from keras_lite.core.logging import warn
from keras_lite.core.seeds import SeedGenerator
from keras_lite.core.serialization import Writer
from keras_lite.core.traits import Trait
from keras_lite.core.variable import Variable
from keras_lite.layers.layer import Layer
from keras_lite.runtime import views
from keras_lite.runtime.interrupts import gate
from keras_lite.saving import forms, keras2_training, keras2_weights, keras3, limits
from keras_lite.saving.hdf5_reader import Stored
from keras_lite.saving.hdf5_writer import Source, as_source
from keras_lite.saving.walk import is_graph_subclass, is_optimizer, join, walk

_PLAIN_NAME = re.compile(r"(?!\.+$)[^/\\:\0]+")


@dataclass
class State:
    """What a model writes to a weight file."""

    arrays: dict[str, Source] = field(default_factory=dict)
    attributes: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)


def collect(model: Layer, include_optimizer: bool = True, skipped: Iterable[Any] = ()) -> State:
    """The state of `model` by path, as it is now. No array is copied yet."""
    with model._build_state.lock, views.snapshot(model._all_variables()) as view:
        state = collect_live(model, include_optimizer, skipped)
    for path, source in state.arrays.items():
        state.arrays[path] = view.holder(source) if isinstance(source, Variable) else source
    return state


def collect_live(
    model: Layer, include_optimizer: bool = True, skipped: Iterable[Any] = ()
) -> State:
    """As `collect`, but with the model's own Variables, which training goes on to change."""
    state = State()
    owners = [
        (path, x) for path, x in walk(model, skipped) if include_optimizer or not is_optimizer(x)
    ]
    for path, owner in owners:
        store: dict[Any, Any] = {}
        if is_optimizer(owner) and traits.method_has(
            owner, "save_own_variables", Trait.KERAS_LAYOUT
        ):
            store.update(enumerate(owner.variables))  # its own method would copy them all
        else:
            owner.save_own_variables(store)
        group = join(path, "vars")
        state.attributes[group] = {"name": owner.name}
        for key, value in store.items():
            if not _PLAIN_NAME.fullmatch(str(key)):
                raise ValueError(f"'{owner.name}' stores under the key {key!r}; use a plain name.")
            state.arrays[f"{group}/{key}"] = as_source(value, f"{owner.name}/{key}")
        for i, value in enumerate(forms.adapter_of(owner)):
            state.attributes[apart := forms.adapter_group(path)] = {"name": owner.name}
            state.arrays[f"{apart}/{i}"] = as_source(value, owner.name)
    paths = {x: path for path, x in state.arrays.items() if isinstance(x, Variable)}
    trained = {
        path: [paths.get(variable) for variable in owner._trainable_variables]
        for path, owner in owners
        if is_optimizer(owner) and owner.built
    }
    state.notes = {"seeds": seed_states(model), "trained": trained, "graphs_first": True}
    if described := {path: note for path, owner in owners if (note := forms.describe(owner))}:
        state.notes["forms"] = described
    return state


def seed_states(model: Layer) -> dict[str, Any]:
    """Where the random generators of each layer stand."""
    held = {path: owner._direct_members(SeedGenerator) for path, owner in walk(model)}
    return {path: [g.state.numpy().tolist() for g in own] for path, own in held.items() if own}


def collect_assets(model: Layer) -> dict[str, bytes]:
    """The files that layers write with `save_assets`, by their names in an archive."""
    assets = {}
    for path, owner in walk(model):
        if hasattr(owner, "save_assets"):
            with tempfile.TemporaryDirectory() as folder:
                owner.save_assets(folder)
                for file in sorted(filter(Path.is_file, Path(folder).rglob("*"))):
                    name = join(path, file.relative_to(folder).as_posix())
                    assets[f"assets/{name}"] = file.read_bytes()
    return assets


class _Store(Mapping[str, np.ndarray]):
    """What a layer's own `load_own_variables` reads from."""

    def __init__(self, arrays: dict[str, Stored], owner: str) -> None:
        self._arrays, self._owner = arrays, owner

    def __getitem__(self, key: str) -> np.ndarray:
        return self._arrays[key].read(f"{self._owner}/{key}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)


class Loading:
    """Matches stored arrays to variables, and then assigns all of them or none.

    With `is_new`, nobody holds the model yet, so a failure may leave it in any state.
    """

    #: Whether a compiled optimizer that has not run yet takes the stored state too.
    builds_optimizer = False
    #: What wrote the file, if it says.
    writer = Writer()

    def __init__(self, label: str, skip_mismatch: bool = False, is_new: bool = False) -> None:
        self.label, self.skip_mismatch, self.is_new = label, skip_mismatch, is_new
        self.mismatches: list[str] = []
        #: Layers and optimizers to leave as they are.
        self.skipped: list[Any] = []
        self._pairs: dict[Variable, Any] = {}
        self._last_steps: list[Callable[[], None]] = []

    def match(self, owner: Any, variables: list[Variable], arrays: list[Any]) -> None:
        """Plan to give `owner`'s variables the values of `arrays`, as far as they fit."""
        name = getattr(owner, "path", None) or owner.name
        arrays = [*map(keras2_weights.flattened, variables, arrays), *arrays[len(variables) :]]
        if len(arrays) != len(variables):
            unbuilt = "" if owner.built else " (it is not built)"
            faults = [f"'{name}' has {len(variables)} variables{unbuilt}, the file {len(arrays)}"]
        else:
            faults = [
                f"'{variable.path}' has shape {variable.shape}, in the file {array.shape}"
                for variable, array in zip(variables, arrays)
                if variable.shape != array.shape
            ]
        if not is_optimizer(owner):
            self.mismatches += faults
        elif faults:
            # A model that was saved before its first step has no optimizer state to lose.
            if not (
                self.is_new and 0 < len(arrays) < len(variables) and not _value(arrays[0]).any()
            ):
                warn(f"Skipping the state of the optimizer in '{self.label}': {faults[0]}.")
            return
        if len(arrays) == len(variables):
            self._pairs.update((v, x) for v, x in zip(variables, arrays) if v.shape == x.shape)

    def match_optimizer(self, optimizer: Any, arrays: list[Stored]) -> None:
        """`match` in the order of today, of an earlier Keras 3 or of Keras 2: the first to fit."""
        pairs = [(optimizer.variables, arrays), (keras3.early_order(optimizer), arrays)]
        if self.writer.keras < (3, 10):
            pairs.reverse()
        if arrays[1:] and arrays[1].shape:  # it is no learning rate
            pairs.append(keras2_training.paired_state(optimizer, arrays, is_blocked=False))
        fitting = (p for p in pairs if [v.shape for v in p[0]] == [x.shape for x in p[1]])
        self.match(optimizer, *next(fitting, pairs[0]))

    def match_seeds(self, owner: Any, states: Any) -> None:
        """Plan to put the random generators of `owner` where they were."""
        with limits.parsing(self.label):
            for generator, state in zip(owner._direct_members(SeedGenerator), states):
                self._pairs[generator.state] = np.array(state, np.uint32).reshape(2)

    def match_layer(self, layer: Layer, arrays: list[Stored], adapter: list[Stored]) -> None:
        """`match` for a layer, whose file may hold an `adapter` beside the merged weight."""
        variables = layer._filed_variables()
        self.match(layer, variables, arrays)
        if variables and variables[0] in self._pairs:
            kept = [array.read() for array in adapter] if layer.lora_enabled else []
            self._last_steps.append(functools.partial(layer._after_loading, kept))

    def check(self) -> None:
        """Raise if anything does not fit or is damaged."""
        if self.mismatches:
            more = "".join(f"\n- {fault}" for fault in self.mismatches[1:])
            if not self.skip_mismatch:
                fix = "pass `skip_mismatch=True` to load the rest"
                fix = "make its layers create the weights they had" if self.is_new else fix
                raise ValueError(
                    f"The weights in '{self.label}' do not fit the model: {self.mismatches[0]}; "
                    f"{fix}.{more and f' Nor do these:{more}'}"
                )
            warn(f"Skipping what does not fit in '{self.label}':\n- {self.mismatches[0]}{more}")
        if not self.is_new:
            stored = [(x, v.path) for v, x in self._pairs.items() if isinstance(x, Stored)]
            _each(lambda array, name: array.verify(name), stored)

    def commit(self) -> None:
        """Assign, reading one array at a time."""

        def assign_all() -> None:
            for variable, array in self._pairs.items():
                value = _value(array, variable.path).astype(variable._storage_dtype, copy=False)
                variable.assign(variable._placed(value))
            for step in self._last_steps:
                step()

        if self.is_new:
            return assign_all()
        with views.at_once():
            gate.hold(assign_all)


def _value(array: Any, name: str | None = None) -> np.ndarray:
    return array.read(name) if isinstance(array, Stored) else array


def _each(action: Callable[..., Any], pairs: list[tuple[Stored, str]]) -> None:
    if sum(array.nbytes for array, _ in pairs) < 2**24:
        for pair in pairs:
            action(*pair)
    else:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(action, *zip(*pairs)))


def restore(
    model: Layer,
    groups: dict[str, dict[str, Stored]],
    notes: dict[str, Any],
    loading: Loading,
    assets: dict[str, Callable[[], bytes]] | None = None,
) -> None:
    """Put back what `collect` and `collect_assets` took, or raise and leave `model` as it was."""
    seeds, trained = notes.get("seeds", {}), notes.get("trained", {})
    before: list[tuple[Any, dict[str, Any]]] = []
    variables: dict[str, Variable] = {}
    optimizers, with_assets = [], []
    groups = {**{_modern(path): group for path, group in groups.items()}, **groups}
    graphs_first = has_graphs_first(model, groups, notes)
    # Where layers may be missing, one must not take another's numbered place.
    filed = () if loading.skip_mismatch else groups
    try:
        for path, owner in walk(model, loading.skipped, graphs_first, filed):
            stored = groups.get(group := join(path, "vars"), {})
            if is_optimizer(owner):
                optimizers += [(path, owner, stored)] if stored else []
                continue
            note, apart = notes.get("forms", {}).get(path, {}), forms.adapter_group(path)
            if loading.is_new:
                forms.impose(owner, note)
            if conflict := forms.conflict(owner, note):
                loading.mismatches.append(conflict)
            elif owner._overrides_method("load_own_variables"):
                before += [(x, _attributes(x)) for x in (owner, *owner._all_variables())]
                _call_hook(owner, stored, loading)
            else:
                loading.match_layer(owner, _in_order(stored), _in_order(groups.get(apart, {})))
            variables.update((f"{group}/{i}", v) for i, v in enumerate(owner._filed_variables()))
            variables.update((f"{apart}/{i}", v) for i, v in enumerate(forms.adapter_of(owner)[:2]))
            loading.match_seeds(owner, seeds.get(path, ()))
            with_assets += [(path, owner)] if hasattr(owner, "load_assets") else []
        for path, optimizer, stored in optimizers:
            # As in Keras, `load_weights` leaves a compiled optimizer that has not run yet fresh.
            stays_fresh = path.split("/")[0] == "optimizer" and not loading.builds_optimizer
            may_build = loading.is_new or not (optimizer.built or stays_fresh)
            before += [(x, _attributes(x)) for x in (optimizer, *optimizer.variables)]
            if may_build and set(trained.get(path) or [None]) <= variables.keys():
                with context.using(defer_initializers=True):
                    optimizer._extend([variables[name] for name in trained[path]])
            if traits.method_has(optimizer, "load_own_variables", Trait.KERAS_LAYOUT):
                loading.match_optimizer(optimizer, _in_order(stored))
            else:
                _call_hook(optimizer, stored, loading)
        loading.check()
        for path, owner in with_assets if assets is not None else ():
            before.append((owner, _attributes(owner)))
            _load_assets(owner, f"{join('assets', path)}/".replace("//", "/"), assets or {})
    except BaseException:
        for item, attributes in reversed(before):
            vars(item).clear()
            vars(item).update(attributes)
        raise
    before.clear()
    loading.commit()


def has_graphs_first(model: Layer, groups: Iterable[str], notes: dict[str, Any]) -> bool:
    """How to `walk` for a file. Our first release's notes do not say, and editing drops notes."""
    if "seeds" in notes or not any(map(is_graph_subclass, model._all_layers())):
        return notes.get("graphs_first", False)
    today, earlier = ({join(p, "vars") for p, _ in walk(model, (), x)} for x in (True, False))
    return len(today.intersection(groups)) >= len(earlier.intersection(groups))


def _modern(path: str) -> str:
    """Today's form of a path that Keras 2 or an early Keras 3 wrote."""
    path = re.sub(r"\b_layer(s|_checkpoint_dependencies)\b", "layers", path.replace("\\", "/"))
    return re.sub(r"\b_(?=(query|key|value|output)_dense/vars$)", "", path)


def _attributes(item: Any) -> dict[str, Any]:
    """A copy of `vars(item)` that later changes to the item's containers do not reach."""
    return {k: copy.copy(v) if isinstance(v, list | dict) else v for k, v in vars(item).items()}


def _in_order(stored: dict[str, Stored]) -> list[Stored]:
    """The arrays "0", "1" and so on, up to the first gap."""
    names = [str(i) for i in range(len(stored))]
    count = next((i for i, name in enumerate(names) if name not in stored), len(names))
    return [stored[name] for name in names[:count]]


def _call_hook(owner: Layer, stored: dict[str, Stored], loading: Loading) -> None:
    try:
        owner.load_own_variables(_Store(stored, owner.name))
    except limits.Refused:
        raise
    except (ValueError, KeyError) as error:
        cause = f"the file lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        loading.mismatches.append(f"'{owner.name}' cannot load its variables ({cause})")


def _load_assets(owner: Any, prefix: str, assets: dict[str, Callable[[], bytes]]) -> None:
    """Call `load_assets`, which by Keras's contract gets a folder: a new, private one."""
    own = {name.removeprefix(prefix): assets[name] for name in assets if name.startswith(prefix)}
    with tempfile.TemporaryDirectory() as folder:
        for name, read in own.items():
            if not all(map(_PLAIN_NAME.fullmatch, parts := name.split("/"))):
                raise limits.Refused(f"The asset {name!r} has no plain name; remove it.")
            (file := Path(folder, *parts)).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(read())
        owner.load_assets(folder)
