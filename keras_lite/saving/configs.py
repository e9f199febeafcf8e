"""A model's config as JSON text, and the one way back from it."""

from __future__ import annotations

import contextlib
import copy
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from keras_lite.core import registry, serialization
from keras_lite.core.serialization import Writer, envelopes
from keras_lite.core.types import Config
from keras_lite.layers.layer import Layer
from keras_lite.saving import behaviours, keras2, keras3, limits, training_settings

#: The release of Keras whose format is written.
KERAS_VERSION = "3.16.0"
_REVISION = "keras_lite_revision"


def to_text(config: Config, label: str, **options: Any) -> str:
    """`config` as JSON, unless the reader would refuse it."""
    # Without an id on each half of a Bidirectional, a garbage collection in the middle of a load by
    # Keras can put another object in the half's place.
    for number, half in enumerate(_halves(config), 1):
        half.setdefault("shared_object_id", -number)
    stamp = {_REVISION: Writer().revision} if serialization.is_envelope(config) else {}
    text = json.dumps({**config, **stamp}, **options)
    limits.parse_json(text, label)
    return text


def _halves(config: Config) -> list[Config]:
    pairs = [x["config"] for x in envelopes(config) if "backward_layer" in x["config"]]
    halves = [pair.get(key) for pair in pairs for key in ("layer", "backward_layer")]
    return list(filter(serialization.is_envelope, halves))


@contextlib.contextmanager
def interpreting(label: str) -> Iterator[None]:
    """Report the accidents that a malformed config causes as what they are."""
    try:
        yield
    except limits.ACCIDENTS as error:
        cause = str(error).partition("\n")[0]
        # Errors that were raised on purpose are sentences; Python's own have no full stop. Their
        # types are the same, and must stay so for callers. A wrong guess only changes the wording.
        if isinstance(error, ValueError | TypeError | NotImplementedError) and cause[-1:] in (
            ".",
            "?",
        ):
            raise
        raise (TypeError if isinstance(error, TypeError) else ValueError)(
            f"The config in '{label}' cannot be rebuilt ({type(error).__name__}: {cause}); check "
            "that it is intact and that your classes' `from_config` accepts it."
        ) from error


class Saved:
    """A parsed config in today's form.

    `release` names the Keras that wrote it, if known. `notes` are those of the weight file, which
    has some only if we wrote it.
    """

    def __init__(
        self, config: Config, label: str, release: Any, notes: Config, custom_objects: Config | None
    ) -> None:
        self.label, self.notes, self.custom_objects = label, notes, custom_objects
        with interpreting(label), registry.CustomObjectScope(custom_objects):
            # Our first release left no stamp.
            revision = int(config.get(_REVISION, bool(notes)))
            self.writer = Writer(_release_of(config, str(release)), revision)
            if self.writer.keras < (2,):
                raise limits.Refused(
                    f"'{label}' is from Keras 1, whose layers are not read; load it with Keras "
                    "2.2 and save it again, or build the model and use `load_weights`."
                )
            self.is_keras2 = self.writer.keras < (3,)
            self.config = keras2.upgrade(config) if self.is_keras2 else config
            if not self.is_keras2 and not revision:
                keras3.upgrade(config)
            elif re.fullmatch(r"2\.[23]\.\d", str(release)):
                keras2.keep_corners(self.config)
            mark_first_copies(self.config)

    def rebuild(self, **options: Any) -> Layer:
        """The model. `options` go to the reading session."""
        with interpreting(self.label), registry.CustomObjectScope(self.custom_objects):
            options["default_quirks"] = behaviours.quirks_of(self.writer)
            options.update(writer=self.writer, masking=copy.deepcopy(self.notes.get("masking", {})))
            with serialization.session("reading", fresh=True, **options):
                model = serialization.deserialize(self.config, "keras.layers")
        if not isinstance(model, Layer):
            raise ValueError(f"'{self.label}' describes no model; check that it is intact.")
        if "training" in self.notes:
            with interpreting(self.label):
                training_settings.restore(model, self.notes["training"])
        return model

    @contextlib.contextmanager
    def layers_as_saved(self, model: Layer) -> Iterator[None]:
        """Order the layers of graphs as the config does, since the weights follow that order.

        It differs from today's where a graph of Keras 2 needs more nodes now.
        """
        graphs = {
            x["config"].get("name"): {e["name"]: i for i, e in enumerate(x["config"]["layers"])}
            for x in (envelopes(self.config) if self.is_keras2 else ())
            if "input_layers" in x["config"]
        }
        members = {x: list(x._tracked_members) for x in model._all_layers() if x.name in graphs}
        for layer, own in members.items():
            places = graphs[layer.name]
            _reorder(layer, sorted(own, key=lambda x: places.get(x.name, len(places))))
        yield
        for layer, own in members.items():
            _reorder(layer, own)


def _release_of(config: Config, release: str) -> tuple[int, ...]:
    """The release of Keras that wrote `config`. Keras 3's `to_json` names none, nor does 1.0."""
    if "keras_core" in str(config.get("module")):
        return 3, 0
    if numbers := re.match(r"(\d+)\.(\d+)", release):
        return tuple(map(int, numbers.groups()))
    if keras2.is_keras2(config):
        return (1, 0) if keras2.is_keras1(config) else (2, 0)
    inputs = [x["config"] for x in envelopes(config) if x["class_name"] == "InputLayer"]
    return (3, 11) if any("optional" not in x for x in inputs) else Writer().keras


def _reorder(layer: Layer, members: list[Any]) -> None:
    vars(layer)["_tracked_members"] = {**dict.fromkeys(members), **layer._tracked_members}


def mark_first_copies(config: Config, guess: bool = False) -> bool:
    """Keras leaves the id off the first copy of a layer that nested models share. Put it back.

    An id that occurs once must lack its first copy. One that occurs more often may or may not;
    `guess` assumes that it does. Returns whether anything was marked.
    """
    is_changed = False
    halves = set(map(id, _halves(config)))  # their ids say nothing about sharing
    layers = [x for x in envelopes(config) if "name" in x["config"] and id(x) not in halves]
    uses = Counter(layer.get("shared_object_id") for layer in layers)
    unmarked: dict[Any, list[Config]] = defaultdict(list)
    for layer in layers:
        earlier = unmarked[layer["class_name"], layer["config"]["name"]]
        if (key := layer.get("shared_object_id")) is None:
            earlier.append(layer)
        elif (guess or uses[key] == 1) and len(earlier) == 1 and "trainable" in layer["config"]:
            earlier.pop()["shared_object_id"], is_changed = key, True
    return is_changed
