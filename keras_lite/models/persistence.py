"""The methods of Model that save, load, copy and export it."""

from __future__ import annotations

import io
from contextlib import ExitStack
from typing import Any

from keras_lite.core import registry, serialization
from keras_lite.core.arguments import one_of
from keras_lite.core.logging import warn
from keras_lite.core.variable import Variable
from keras_lite.saving import archive, configs, files, limits
from keras_lite.saving.files import FilePath


class Persistence:
    """A base of `Model` alone."""

    def save(
        self: Any,
        filepath: FilePath,
        overwrite: bool = True,
        zipped: bool | None = None,
        **kwargs: Any,
    ) -> None:
        """Save the whole model; see `saving.save_model`."""
        files.save_model(self, filepath, overwrite, zipped, **kwargs)

    def save_weights(
        self: Any, filepath: FilePath, overwrite: bool = True, max_shard_size: float | None = None
    ) -> None:
        """Save the weights and the optimizer's state; see `saving.save_weights`."""
        files.save_weights(self, filepath, overwrite, max_shard_size)

    def load_weights(
        self: Any, filepath: FilePath, skip_mismatch: bool = False, **kwargs: Any
    ) -> None:
        """Load the weights of any saved file; see `saving.load_weights`."""
        files.load_weights(self, filepath, skip_mismatch, **kwargs)

    def to_json(self: Any, **kwargs: Any) -> str:
        """The architecture as JSON text, for `model_from_json`. `kwargs` go to `json.dumps`."""
        with serialization.session("writing", fresh=True):
            return configs.to_text(serialization.serialize_keras_object(self), self.name, **kwargs)

    def export(
        self: Any,
        filepath: FilePath,
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        input_signature: Any = None,
        **kwargs: Any,
    ) -> None:
        """Write the forward pass with its weights, as "onnx" or "stablehlo", for any batch size.

        `input_signature` lists an InputSpec, KerasTensor or array (or a nest) for each argument;
        it defaults to the model's inputs.
        """
        from keras_lite.export.formats import export

        export(self, filepath, format, verbose, input_signature, **kwargs)

    def _state_groups(self: Any) -> dict[str, list[Variable]]:
        optimizer = getattr(self, "optimizer", None)
        return {
            "trainable_variables": self.trainable_variables,
            "non_trainable_variables": self.non_trainable_variables,
            "optimizer_variables": optimizer.variables if optimizer else [],
            "metrics_variables": self.metrics_variables,
        }

    def get_state_tree(self, value_format: str = "backend_tensor") -> dict[str, Any]:
        """The values of all variables, in four groups of dicts nested by their paths."""
        one_of("value_format", value_format, ("backend_tensor", "numpy_array"))
        tree: dict[str, Any] = {}
        for group, variables in self._state_groups().items():
            tree[group] = {}
            for path, variable in _by_path(variables).items():
                *parents, name = path.split("/")
                branch = tree[group]
                for parent in parents:
                    branch = branch.setdefault(parent, {})
                branch[name] = variable.numpy() if value_format == "numpy_array" else variable.value
        return tree

    def set_state_tree(self, state_tree: dict[str, Any]) -> None:
        """Assign all or part of what `get_state_tree` gave. A misfit changes nothing."""
        groups, pairs, unknown = self._state_groups(), [], []
        for group, nest in state_tree.items():
            variables = _by_path(groups[one_of("state_tree", group, groups)])
            for path, value in _leaves(nest):
                if path in variables:
                    pairs.append((variables[path], variables[path]._checked(value)))
                else:
                    unknown.append(path)
        if unknown:
            warn(f"The model has no variables at {unknown}, so those values are left out.")
        for variable, value in pairs:
            variable.assign(value)

    def __reduce__(self: Any) -> tuple[Any, ...]:
        used = archive.write_zip(self, stream := io.BytesIO())
        unregistered = {k: v for k, v in used.items() if k not in registry.get_custom_objects()}
        return _from_bytes, (stream.getvalue(), unregistered)

    def __deepcopy__(self: Any, memo: dict[int, Any]) -> Any:
        used = archive.write_zip(self, stream := io.BytesIO(), in_memory=True)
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
    """A model with fresh weights from what `Model.to_json` gave, in Keras 3 or Keras 2."""
    config = limits.parse_json(json_string, label := "the JSON text")
    return configs.Saved(config, label, config.get("keras_version"), {}).rebuild(custom_objects)
