"""The private names of Keras that keras-hub, keras-rs, scikeras and KerasTuner import."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

import keras_lite
from keras_lite.core import masks, seeds, serialization, settings
from keras_lite.core.tracking import Tracked
from keras_lite.losses.loss import LossFunctionWrapper


class H5IOStore:
    """An HDF5 file with a group of arrays at each path, which is what a `.lora.h5` file is."""

    def __init__(self, path: Any, mode: str = "r") -> None:
        import h5py

        self._file = h5py.File(path, mode)

    def make(self, path: str) -> Any:
        """A new group for arrays."""
        return self._file.create_group(f"{path}/vars")

    def get(self, path: str) -> Any:
        """The arrays at `path`."""
        return self._file[f"{path}/vars"]

    def close(self) -> None:
        """Finish the file."""
        self._file.close()


def _in_safe_mode() -> bool:
    """Whether a file is being loaded with `safe_mode`."""
    return (reading := serialization.active.reading) is not None and reading.safe_mode


def _in_grain_data_pipeline() -> bool:
    frame: Any = sys._getframe()
    while frame and not frame.f_globals.get("__name__", "").startswith("grain._src.python.dataset"):
        frame = frame.f_back
    return frame is not None


def _sample_weights(y: Any, class_weight: dict[int, float]) -> np.ndarray:
    y = np.asarray(y)
    labels = y.argmax(-1) if y.ndim > 1 and y.shape[-1] > 1 else y.reshape(len(y)).round()
    return np.vectorize(lambda label: class_weight.get(int(label), 1.0), [settings.floatx()])(
        labels
    )


def _without_tracking(method: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a method so that what it assigns does not become a member of its object."""

    @functools.wraps(method)
    def untracked(self: Tracked, *args: Any, **kwargs: Any) -> Any:
        names, members = set(vars(self)), set(self._tracked_members)
        result = method(self, *args, **kwargs)
        vars(self)["_untracked"] = self._untracked | (vars(self).keys() - names)
        for member in self._tracked_members.keys() - members:
            del self._tracked_members[member]
        return result

    return untracked


_MASKING = {"get_keras_mask": masks.get_mask, "set_keras_mask": masks.set_mask}
#: By module below `keras.src`: what it has beyond our public module of that name.
_NAMES: dict[str, dict[str, Any]] = {
    "backend": {**_MASKING, "standardize_shape": tuple},
    "backend.common.masking": _MASKING,
    "backend.jax.random": {"jax_draw_seed": seeds.draw_key},
    "distribution.distribution_lib": vars(keras_lite.distribution),
    "losses.losses": {**vars(keras_lite.losses), "LossFunctionWrapper": LossFunctionWrapper},
    "saving.saving_lib": {
        "H5IOStore": H5IOStore,
        "load_model": keras_lite.saving.load_model,
        "save_model": keras_lite.saving.save_model,
    },
    "saving.serialization_lib": {**vars(keras_lite.saving), "in_safe_mode": _in_safe_mode},
    "trainers.data_adapters.data_adapter_utils": {
        "class_weight_to_sample_weights": _sample_weights
    },
    "utils.backend_utils": {"in_grain_data_pipeline": _in_grain_data_pipeline},
    "utils.tracking": {"no_automatic_dependency_tracking": _without_tracking},
}


def install() -> None:
    """Make `keras.src` and these modules below it. They are copies, so ours gain no names."""
    _module("keras.src")
    for path, names in _NAMES.items():
        own = {name: x for name, x in names.items() if not name.startswith("__")}
        vars(_module(f"keras.src.{path}")).update(own)


def _module(name: str) -> ModuleType:
    if name not in sys.modules:
        parent, _, last = name.rpartition(".")
        above = sys.modules["keras"] if parent == "keras" else _module(parent)
        ours = above if parent == "keras" else getattr(above, last, None)
        module = sys.modules[name] = ModuleType(name)
        public = {key: getattr(ours, key) for key in getattr(ours, "__all__", ())}
        vars(module).update(public, __path__=[])
        setattr(above, last, module)
    return sys.modules[name]
