"""A model as plain data: a tree of its values, the bytes of a pickle, or JSON text."""

from __future__ import annotations

import io
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from keras_lite.core import registry
from keras_lite.core.arguments import one_of
from keras_lite.core.logging import warn
from keras_lite.core.variable import Variable
from keras_lite.runtime import views
from keras_lite.saving import archive, configs, limits

if TYPE_CHECKING:
    from keras_lite.models.model import Model


def state_tree(model: Model, value_format: str) -> dict[str, Any]:
    """See `Model.get_state_tree`."""
    one_of("value_format", value_format, ("backend_tensor", "numpy_array"))
    groups = model._state_groups()
    tree: dict[str, Any] = {group: {} for group in groups}
    with views.snapshot(v for variables in groups.values() for v in variables):
        for group, variables in groups.items():
            for path, variable in _by_path(variables).items():
                *parents, name = path.split("/")
                branch = tree[group]
                for parent in parents:
                    branch = branch.setdefault(parent, {})
                branch[name] = variable.numpy() if value_format == "numpy_array" else variable.value
    return tree


def assign_state_tree(model: Model, tree: dict[str, Any]) -> None:
    """See `Model.set_state_tree`."""
    groups, pairs, unknown = model._state_groups(), [], []
    for group, nest in tree.items():
        variables = _by_path(groups[one_of("state_tree", group, groups)])
        for path, value in _leaves(nest):
            if path in variables:
                pairs.append((variables[path], value))
            else:
                unknown.append(path)
    if unknown:
        warn(f"The model has no variables at {unknown}, so those values are left out.")
    views.assign_all(pairs)


def reduced(model: Model) -> tuple[Any, ...]:
    """What `pickle` stores for a model: its `.keras` file."""
    used = archive.write_zip(model, stream := io.BytesIO())
    unregistered = {k: v for k, v in used.items() if k not in registry.get_custom_objects()}
    return _from_bytes, (stream.getvalue(), unregistered)


def copied(model: Model) -> Model:
    """A deep copy."""
    used = archive.write_zip(model, stream := io.BytesIO(), in_memory=True)
    return _from_bytes(stream.getvalue(), used)


def _from_bytes(content: bytes, custom_objects: dict[str, Any]) -> Any:
    """Pickles name this function, so it must keep its name and its module."""
    with ExitStack() as stack:
        opened = archive.read(io.BytesIO(content), "the copied model", stack)
        # Whoever unpickles has already agreed to run the data's code.
        return opened.load_model(custom_objects, safe_mode=False, in_memory=True)


def _by_path(variables: list[Variable]) -> dict[str, Variable]:
    found: dict[str, Variable] = {}
    for variable in variables:
        if found.setdefault(variable.path, variable) is not variable:
            raise ValueError(
                f"Two variables have the path '{variable.path}'; give their layers distinct names."
            )
    return found


def _leaves(nest: dict[str, Any], prefix: str = "") -> Any:
    for key, value in nest.items():
        yield from (
            _leaves(value, f"{prefix}{key}/")
            if isinstance(value, dict)
            else [(prefix + key, value)]
        )


def model_from_json(json_string: str, custom_objects: dict[str, Any] | None = None) -> Any:
    """A model with fresh weights from the `json_string` that `to_json` gave, in Keras 3 or 2.

    `custom_objects` maps names to the classes and functions of your own that the model uses.
    """
    config = limits.parse_json(json_string, label := "the JSON text")
    return configs.Saved(config, label, config.get("keras_version"), {}, custom_objects).rebuild()
