"""Objects to and from the JSON-ready envelopes of Keras's format."""

from __future__ import annotations

import difflib
import inspect
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from keras_lite.core import lambdas, quirks, registry, settings
from keras_lite.core.arguments import BadArgument, no_more
from keras_lite.core.logging import warn
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.types import Config, Identifier

_PLAIN = (str, int, float, bool, type(None))
_KERAS_PACKAGES = ("keras", "tf_keras", "tensorflow", "builtins", "keras_lite")
_QUIRKS = "keras_lite_quirks"


@dataclass(frozen=True)
class Writer:
    """What wrote a config. Where results have changed since, a file keeps its writer's."""

    #: The release of Keras; for keras_lite, the one whose format it wrote.
    keras: tuple[int, ...] = (3, 16)
    #: 0 for Keras itself, or else the revision of keras_lite's results. Raise the default when a
    #: saved model would compute otherwise.
    revision: int = 2


@dataclass
class Session:
    """What the nested calls of one serialization or deserialization share."""

    safe_mode: bool = True
    #: Reading: whether models get their compile settings, and what wrote the config.
    compile: bool = True
    writer: Writer = Writer()
    #: Reading: the quirks of objects whose envelopes name none, and those of the one being made.
    default_quirks: quirks.Quirk = quirks.NONE
    current_quirks: quirks.Quirk = quirks.NONE
    #: Writing: id -> (object, its first envelope). Reading: shared id -> object.
    shared: dict[int, Any] = field(default_factory=dict)
    #: The user's classes and functions met while writing, by the name they were written under.
    custom_objects: dict[str, Any] = field(default_factory=dict)
    #: True if the config never leaves the process, so that lambdas can go by name too.
    in_memory: bool = False
    #: `supports_masking`, which no config holds, by layer name; in order where names repeat.
    masking: dict[str, list[bool]] = field(default_factory=dict)
    #: Room for what graph configs must remember across nested models.
    notes: dict[Any, Any] = field(default_factory=dict)


class SavedTensor(KerasTensor):
    """Stands for a tensor in a graph's config until the call that makes it has been replayed."""

    def __init__(self, history: Any) -> None:
        self._saved_as = tuple(history)


class _Active(threading.local):
    writing: Session | None = None
    reading: Session | None = None


active = _Active()


@contextmanager
def session(direction: str, fresh: bool = False, **options: Any) -> Iterator[Session]:
    """Join the running "writing" or "reading" session, or start one with `options`."""
    outer = getattr(active, direction)
    current = Session(**options) if fresh or outer is None else outer
    try:
        setattr(active, direction, current)
        yield current
    finally:
        setattr(active, direction, outer)


def serialize_keras_object(obj: Any) -> Any:
    """Describe `obj` (a layer, a function, plain data, or a nest of those) as JSON-ready data."""
    if isinstance(obj, np.generic):
        return obj.item()
    if isinstance(obj, _PLAIN):
        return obj
    with session("writing") as writing:
        return _serialize(obj, writing)


def _serialize(obj: Any, writing: Session) -> Any:
    if isinstance(obj, (list, tuple)):
        listed = [serialize_keras_object(item) for item in obj]
        return tuple(listed) if isinstance(obj, tuple) else listed
    if isinstance(obj, dict):
        items = {key: serialize_keras_object(value) for key, value in obj.items()}
        if "registered_name" not in obj:
            return items
        # An envelope keeps its identity: a later sighting of its object adds the shared id.
        obj.update(items)
        return obj
    if isinstance(obj, bytes):
        return _tagged("bytes", value=obj.decode("utf-8"))
    if isinstance(obj, slice):
        return _tagged("slice", start=obj.start, stop=obj.stop, step=obj.step)
    if obj is Ellipsis:
        return _tagged("ellipsis")
    if isinstance(obj, np.dtype):
        return obj.name
    if hasattr(obj, "__array__") and not inspect.isclass(obj):
        array, tag = np.asarray(obj), "tensor" if isinstance(obj, jax.Array) else "numpy"
        dtype = "object" if array.dtype.kind in "SUT" else array.dtype.name
        return _tagged(tag, value=array.tolist(), dtype=dtype)
    if hasattr(obj, "get_config") and not inspect.isclass(obj):
        return _serialize_instance(obj, writing)
    if callable(obj) and hasattr(obj, "__name__") and not inspect.isclass(obj):
        return _serialize_function(obj, writing)
    raise TypeError(
        f"An object of type {type(obj).__name__} cannot be saved in a config; give it `get_config` "
        f"and `from_config` methods, or leave it out of the config. Got {obj!r}."
    )


def _tagged(tag: str, **config: Any) -> Config:
    return {"class_name": f"__{tag}__", "config": serialize_keras_object(config)}


def _module_and_name(item: Any, writing: Session) -> tuple[str | None, str | None]:
    if (home := registry.home(item)) is not None:
        return home, None
    name = registry.get_registered_name(item)
    if writing.in_memory and writing.custom_objects.get(name, item) is not item:
        name = f"{name}#{id(item)}"
    writing.custom_objects[name] = item
    module = getattr(item, "__module__", None)
    return None if module == "__main__" else module, name


def _serialize_function(function: Any, writing: Session) -> Config:
    if function.__name__ == "<lambda>" and not writing.in_memory:
        warn("A lambda is being saved, so loading needs `safe_mode=False`; use a named function.")
        return _tagged("lambda", value=lambdas.dump(function))
    module, name = _module_and_name(function, writing)
    name = name or function.__name__
    return {"module": module, "class_name": "function", "config": name, "registered_name": name}


def _serialize_instance(obj: Any, writing: Session) -> Config:
    kind = type(obj)
    module, name = _module_and_name(kind, writing)
    envelope = {
        "module": module,
        "class_name": kind.__name__,
        "config": serialize_keras_object(obj.get_config()),
        # Keras finds a built-in in one of its private modules only by this name.
        "registered_name": kind.__name__ if name is None and ".src." in str(module) else name,
    }
    for part in ("build_config", "compile_config"):
        if hasattr(obj, f"get_{part}") and (value := getattr(obj, f"get_{part}")()) is not None:
            envelope[part] = serialize_keras_object(value)
    if names := quirks.to_names(obj):
        envelope[_QUIRKS] = names
    _, first = writing.shared.setdefault(id(obj), (obj, envelope))
    if first is envelope and hasattr(obj, "supports_masking"):
        writing.masking.setdefault(obj.name, []).append(bool(obj.supports_masking))
    if first is not envelope and not getattr(obj, "_is_immutable", False):
        first["shared_object_id"] = envelope["shared_object_id"] = id(obj)
    return envelope


def is_envelope(value: Any) -> bool:
    """Whether `value` describes an object."""
    return isinstance(value, dict) and "class_name" in value and "config" in value


def envelopes(config: Any) -> Iterator[Config]:
    """The descriptions of objects in `config`, in the order in which they are read."""
    pending = [config]
    while pending:
        if is_envelope(item := pending.pop()) and isinstance(item["config"], dict):
            yield item
        items = item.values() if isinstance(item, dict) else item
        pending += reversed([x for x in items if isinstance(x, (dict, list, tuple))])


def deserialize_keras_object(
    config: Any, custom_objects: dict[str, Any] | None = None, safe_mode: bool = True, **kwargs: Any
) -> Any:
    """Rebuild the object that `serialize_keras_object` described as `config`.

    Only built-ins, registered objects and those in the dict `custom_objects` are found; nothing is
    imported. Lambdas, which are stored as code, load only with `safe_mode=False`.
    """
    by_module = kwargs.pop("module_objects", None) or {}
    custom_objects = {**by_module, **(custom_objects or {})}
    kwargs.pop("printable_module_name", None)
    no_more("deserialize_keras_object", kwargs)
    with session("reading", safe_mode=safe_mode), registry.CustomObjectScope(custom_objects):
        if isinstance(config, str):
            found = custom_objects.get(config, config)
            return found() if config in by_module and inspect.isclass(found) else found
        return deserialize(config)


def deserialize(config: Any, namespace: str | None = None) -> Any:
    """Rebuild the objects in `config`. An envelope with no module is looked up in `namespace`."""
    if isinstance(config, (list, tuple)):
        items = [deserialize(item, namespace) for item in config]
        return tuple(items) if isinstance(config, tuple) else items
    if not isinstance(config, dict):
        return config
    if not is_envelope(config):
        return {key: deserialize(value, namespace) for key, value in config.items()}
    with session("reading") as reading, _with_quirks_of(config, reading):
        name = config["class_name"]
        if name.startswith("__") and name.endswith("__"):
            return _untag(name.strip("_"), config["config"], reading)
        if name == "function":
            return _find(config["config"], config, namespace, is_class=False)
        key = config.get("shared_object_id")
        if key in reading.shared:
            return reading.shared[key]
        instance = _find(name, config, namespace, is_class=True).from_config(config["config"])
        if hasattr(instance, "supports_masking") and (flags := reading.masking.get(instance.name)):
            # The user's class may have learned to keep masks since.
            is_own = registry.home(type(instance)) is None
            flag = flags.pop(0) or (is_own and instance.supports_masking)
            if flag != instance.supports_masking:
                instance.supports_masking = flag
        if config.get("build_config") and not getattr(instance, "built", False):
            instance.build_from_config(config["build_config"])
        if config.get("compile_config") and reading.compile:
            instance.compile_from_config(config["compile_config"])
        if key is not None:
            reading.shared[key] = instance
        return instance


@contextmanager
def _with_quirks_of(envelope: Config, reading: Session) -> Iterator[None]:
    outer, names = reading.current_quirks, envelope.get(_QUIRKS)
    reading.current_quirks = reading.default_quirks if names is None else quirks.from_names(names)
    try:
        yield
    finally:
        reading.current_quirks = outer


def quirks_of_new_layers() -> quirks.Quirk:
    """Those of the object that is being rebuilt, which may create layers in its own code."""
    return quirks.NONE if active.reading is None else active.reading.current_quirks


def _untag(tag: str, config: Any, reading: Session) -> Any:
    match tag:
        case "tuple":
            return tuple(deserialize(config["value"] if isinstance(config, dict) else config))
        case "numpy":
            return _array(**config)
        case "tensor":
            return jax.numpy.asarray(_array(**config))
        case "bytes":
            return config["value"].encode("utf-8")
        case "slice":
            return slice(*(deserialize(config[key]) for key in ("start", "stop", "step")))
        case "keras_tensor":
            return SavedTensor(config["keras_history"])
        case "ellipsis":
            return Ellipsis
        case "lambda" if not reading.safe_mode or settings.values.unsafe_deserialization:
            return lambdas.load(*deserialize(config["value"]))
        case "lambda":
            raise ValueError(
                "The config holds a Python lambda, which can run any code; if you trust its "
                "source, load it with `safe_mode=False`."
            )
    raise ValueError(f"The config holds a value of the unknown kind '__{tag}__'.")


def _array(value: Any, dtype: str) -> np.ndarray:
    # Only the plain names: a dtype such as "U1000000000" or "(9,9)f4" can ask for any size.
    if re.fullmatch(r"(str|bytes)\d*|string|object", dtype):
        return np.array(value, object)
    if not re.fullmatch(r"bool|(u?int|b?float|complex)\d+\w*", dtype):
        raise ValueError(f"The config holds an array of the unknown dtype {dtype!r}.")
    return np.array(value, dtype)


def _find(name: str, envelope: Config, namespace: str | None, is_class: bool) -> Any:
    registered = envelope.get("registered_name") if is_class else None
    module = envelope.get("module") or ""
    found = registry.get_registered_object(registered or name)
    if found is None and (not module or module.split(".")[0] in _KERAS_PACKAGES):
        # A user's class of a built-in's name must not quietly load as the built-in.
        is_users = not module and (registered or (not is_class and "module" in envelope))
        for candidate in () if is_users else _namespaces(module, namespace):
            found = found or registry.builtin(name, candidate)
    if found is None and registered:
        found = registry.get_registered_object(name)
    if found is None and not is_class:  # up to 3.6, Keras wrote a function without its package
        named = [x for key, x in registry.get_custom_objects().items() if key.endswith(f">{name}")]
        found = named[0] if len(named) == 1 else None
    if found is None or inspect.isclass(found) != is_class and (is_class or registry.home(found)):
        kind = "class" if is_class else "function"
        if module.split(".")[0] == "keras":
            raise TypeError(f"keras_lite has no {kind} '{name}' in `{module}`, so it cannot load.")
        raise TypeError(
            f"Unknown {kind} '{registered or name}': pass it in `custom_objects`, or decorate it "
            "with `@keras.saving.register_keras_serializable()` and import it before loading."
        )
    if is_class and not hasattr(found, "from_config"):
        raise BadArgument(f"Class '{name}' has no `from_config` to load it with; write one.")
    return found


def _namespaces(module: str, hint: str | None) -> list[str]:
    """Where to look: in what `module` names (`keras.src.layers.core` too), then in the rest."""
    words = set(module.split("."))
    known = registry.namespaces()
    named = [n for n in known if n != "keras" and n.rpartition(".")[2] in words]
    # Each family of applications has a `preprocess_input` of its own, so none may stand in.
    rest = [n for n in known if not n.startswith("keras.applications.")]
    return [*named, *([hint] if hint else []), *rest]


def resolve(identifier: Identifier, namespace: str) -> Any:
    """What a namespace's `get` does: turn a name, a config or a class into the object."""
    if isinstance(identifier, dict):
        if "class_name" not in identifier:
            raise ValueError(f"The config {identifier} has no 'class_name'; add one.")
        return deserialize({"config": {}, **identifier}, namespace)
    if isinstance(identifier, str):
        name = identifier
        identifier = registry.get_registered_object(name) or registry.builtin(name, namespace)
        if identifier is None:
            close = difflib.get_close_matches(name, registry.builtin_names(namespace), n=1)
            fix = f"did you mean '{close[0]}'?" if close else f"use a name from `{namespace}`."
            raise ValueError(f"Unknown name '{name}' among the {namespace.split('.')[-1]}; {fix}")
    return identifier() if inspect.isclass(identifier) else identifier


def resolve_callable(identifier: Identifier, namespace: str) -> Any:
    """`resolve`, for namespaces whose objects are callables. `None` stays `None`."""
    found = resolve(identifier, namespace)
    if found is not None and not callable(found):
        raise ValueError(
            f"{identifier!r} is not among the {namespace.split('.')[-1]}; "
            "pass a name, a config or a callable."
        )
    return found


def copy_through_config(obj: Any, **changes: Any) -> Any:
    """A new, unbuilt object with the config of `obj`. Unregistered classes inside it work too."""
    with session("writing", fresh=True, in_memory=True) as writing:
        config = serialize_keras_object({**obj.get_config(), **changes})
    kept = getattr(obj, "_quirks", quirks.NONE)
    with (
        session("reading", fresh=True, in_memory=True, current_quirks=kept),
        registry.CustomObjectScope(writing.custom_objects),
    ):
        return type(obj).from_config(config)


def resolve_with(config: Any, namespace: str, custom_objects: dict[str, Any] | None) -> Any:
    """What a namespace's `deserialize` does."""
    with registry.CustomObjectScope(custom_objects):
        return resolve(config, namespace)
