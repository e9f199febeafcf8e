"""`tf.train.Checkpoint` and its manager. A checkpoint `ckpt-1` is the file `ckpt-1.h5`."""

from __future__ import annotations

import ast
import functools
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from keras_lite.compat.tensorflow import _variables
from keras_lite.compat.tensorflow._op import defined
from keras_lite.core.arguments import positive_int
from keras_lite.core.tracking import Tracked
from keras_lite.core.variable import Variable
from keras_lite.layers import Layer
from keras_lite.saving import arrays, atomic
from keras_lite.saving.walk import join, walk

_KINDS = (Variable, Tracked, _variables.Module, list, tuple, dict)
#: The restorations that hold values for Variables which do not exist yet.
_waiting: list[_Restoration] = []


def _named_variables(root: _variables.Module) -> Iterator[tuple[str, Variable]]:
    """Each Variable with its path: the attributes that lead to its owner, and its number there."""
    for path, part in _variables.parts(root):
        if isinstance(part, Variable):
            yield path, part
        elif isinstance(part, Layer):
            for inner, owner in walk(part):
                own = enumerate(owner._direct_members(Variable))
                yield from ((f"{join(path, inner).rstrip('/')}/{i}", x) for i, x in own)
        elif isinstance(part, Tracked):  # an optimizer, a metric or a random generator
            for n, owner in enumerate(part._nested_members(Tracked)):
                own = enumerate(owner._direct_members(Variable))
                yield from ((f"{path}/{n}/{i}", x) for i, x in own)


class _Restoration:
    """What `restore` returns. Variables made later, such as slots, still get their values."""

    def __init__(self, root: Checkpoint, path: str | None) -> None:
        self._root, self._path, self._restored = root, path, set()
        self._values: dict[str, np.ndarray] = {}
        self._places: dict[str, str] = {}
        _waiting[:] = [other for other in _waiting if other._root is not root]
        if path is None:
            return
        self._values, metadata = arrays.read(_file_of(path))
        self._places = metadata["places"]
        pairs = [(x, self._stored(name, x)) for name, x in _named_variables(root)]
        for variable, key in pairs:  # only now that all shapes have been checked
            if key in self._values:
                variable.assign(self._values.pop(key))
            if key is not None:
                self._restored.add(variable)
        if self._values:
            _watch_new_variables()
            _waiting.append(self)

    def _stored(self, name: str, variable: Variable) -> str | None:
        key = self._places.get(name)
        if key in self._values and self._values[key].shape != variable.shape:
            raise ValueError(
                f"'{name}' has shape {variable.shape}, but {self._values[key].shape} in "
                f"'{self._path}'; build the objects as they were when they were saved."
            )
        return key

    def value_for(self, variable: Variable) -> np.ndarray | None:
        """The stored value of a new Variable, if it has joined the checkpoint's objects."""
        keys = (self._stored(name, x) for name, x in _named_variables(self._root) if x is variable)
        if (key := next((key for key in keys if key in self._values), None)) is None:
            return None
        self._restored.add(variable)
        value = self._values.pop(key)
        if not self._values:
            _waiting.remove(self)
        return value

    def _unmatched(self) -> list[str]:
        named = dict(_named_variables(self._root))
        for variable in named.values():
            variable.value  # noqa: B018  (a new one takes its value at its first read)
        return [name for name, variable in named.items() if variable not in self._restored]

    def _require_none(self, names: list[str], what: str) -> _Restoration:
        if self._path is None:
            raise AssertionError(
                "No checkpoint was given, so nothing is restored; check the folder."
            )
        if names:
            raise AssertionError(
                f"{len(names)} variables, such as '{names[0]}', {what} '{self._path}'; give the "
                "Checkpoint the objects that were saved, under the same names."
            )
        return self

    def expect_partial(self) -> _Restoration:
        """Values that stay unused draw no warning here in any case."""
        return self

    def assert_existing_objects_matched(self) -> _Restoration:
        """Raise unless every Variable got a value."""
        unmatched = [name for name in self._unmatched() if name != "save_counter"]
        return self._require_none(unmatched, "have no value in")

    def assert_consumed(self) -> _Restoration:
        """Raise unless every Variable got a value and every value was used."""
        self.assert_existing_objects_matched()
        return self._require_none(list(self._values), "are unused in")


@functools.cache
def _watch_new_variables() -> None:
    """A new Variable looks for a stored value at its first read, when it has found its owner."""
    construct = Variable.__init__

    @functools.wraps(construct)
    def __init__(self: Variable, *args: Any, **kwargs: Any) -> None:
        construct(self, *args, **kwargs)
        if _waiting:
            value = None if self._is_deferred else self._value
            usual = self._initializer if value is None else lambda shape, dtype: value
            self._defer(functools.partial(_first_value, self, usual))

    Variable.__init__ = __init__  # type: ignore[method-assign]


def _first_value(variable: Variable, usual: Callable[..., Any], shape: Any, dtype: Any) -> Any:
    stored = (restoration.value_for(variable) for restoration in _waiting[::-1])
    value = next((x for x in stored if x is not None), None)
    return usual(shape, dtype=dtype) if value is None else value


def _file_of(path: Any) -> Path:
    file = Path(f"{os.fspath(path)}.h5")
    if not file.exists() and Path(f"{os.fspath(path)}.index").exists():
        raise ValueError(
            f"TensorFlow wrote the checkpoint '{path}', which `Checkpoint` cannot read; save the "
            "model there as a `.keras` file, or try `model.load_weights`."
        )
    if not file.exists():
        raise FileNotFoundError(
            f"There is no checkpoint '{path}'; pass what `save` or `latest_checkpoint` returned."
        )
    return file


class Checkpoint(_variables.Module):
    """Saves and restores the Variables of `root` and of the objects given by name."""

    def __init__(self, root: Any = None, **kwargs: Any) -> None:
        super().__init__()
        for name, value in {**kwargs, **({} if root is None else {"root": root})}.items():
            if not isinstance(value, _KINDS):
                raise ValueError(
                    f"`{name}` is a {type(value).__name__}, which holds no Variables; leave it "
                    "out, or keep a number in a `tf.Variable`."
                )
            setattr(self, name, value)
        self.save_counter = _variables.Variable(0, False, dtype="int64", name="save_counter")

    def write(self, file_prefix: Any) -> str:
        """Save under exactly this name, which is returned."""
        named = dict(_named_variables(self))
        keys = {variable: name for name, variable in named.items()}  # a shared one is stored once
        Path(file_prefix).parent.mkdir(parents=True, exist_ok=True)
        places = {name: keys[variable] for name, variable in named.items()}
        values = {name: variable for variable, name in keys.items()}
        arrays.write(f"{os.fspath(file_prefix)}.h5", values, {"places": places})
        return os.fspath(file_prefix)

    def save(self, file_prefix: Any) -> str:
        """Save under the prefix and the next number, as the latest in its folder."""
        self.save_counter.assign_add(1)
        path = self.write(f"{os.fspath(file_prefix)}-{int(self.save_counter)}")
        _write_list([path])
        return path

    def restore(self, save_path: Any) -> _Restoration:
        """Give the Variables their saved values. `None` restores nothing."""
        return _Restoration(self, save_path)

    read = restore


def _write_list(paths: list[str]) -> None:
    """The file `checkpoint` names a folder's checkpoints, in the words that TensorFlow uses."""
    names = [json.dumps(os.path.basename(path), ensure_ascii=False) for path in paths]
    lines = [f"model_checkpoint_path: {names[-1]}\n"]
    lines += [f"all_model_checkpoint_paths: {name}\n" for name in names]
    with atomic.writing(Path(paths[-1]).with_name("checkpoint")) as file:
        file.write("".join(lines).encode())


def _read_list(folder: Any, field: str) -> list[str]:
    file = Path(folder, "checkpoint")
    text = file.read_text("utf-8") if file.is_file() else ""
    names = map(ast.literal_eval, re.findall(rf'(?m)^{field}: (".*")$', text))
    paths = [os.path.join(folder, name) for name in names]
    return [p for p in paths if os.path.exists(f"{p}.h5") or os.path.exists(f"{p}.index")]


def latest_checkpoint(checkpoint_dir: Any) -> str | None:
    """The checkpoint that was saved last in a folder, or `None`."""
    return next(iter(_read_list(checkpoint_dir, "model_checkpoint_path")), None)


class CheckpointManager:
    """Saves numbered checkpoints in `directory`, and keeps the last `max_to_keep`, or all."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: Any,
        max_to_keep: int | None,
        *,
        checkpoint_name: str = "ckpt",
    ) -> None:
        self.checkpoint, self.directory = checkpoint, os.fspath(directory)
        self._most = None if max_to_keep is None else positive_int("max_to_keep", max_to_keep)
        self._prefix = os.path.join(self.directory, checkpoint_name)
        self.checkpoints = _read_list(self.directory, "all_model_checkpoint_paths")

    @property
    def latest_checkpoint(self) -> str | None:
        """The last of `checkpoints`, or `None`."""
        return self.checkpoints[-1] if self.checkpoints else None

    def save(self, checkpoint_number: Any = None) -> str:
        """Save under the given number, or else the next, and delete the oldest."""
        count = self.checkpoint.save_counter.assign_add(1)
        number = int(count if checkpoint_number is None else checkpoint_number)
        path = self.checkpoint.write(f"{self._prefix}-{number}")
        paths = [*(old for old in self.checkpoints if old != path), path]
        self.checkpoints = paths[-(self._most or 0) :]
        _write_list(self.checkpoints)
        for old in paths[: -len(self.checkpoints)] if atomic.is_writer() else ():
            Path(f"{old}.h5").unlink(missing_ok=True)
        return path

    def restore_or_initialize(self) -> str | None:
        """Restore the latest checkpoint if there is one, and return its path."""
        self.checkpoint.restore(self.latest_checkpoint)
        return self.latest_checkpoint


__all__ = defined(globals())
