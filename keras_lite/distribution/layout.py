"""Devices, the meshes they form, and how arrays are laid out on those."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Iterator, MutableMapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Shape, Tensor


def list_devices(device_type: str | None = None) -> list[str]:
    """The names, such as "gpu:0", of the devices of all processes.

    `device_type` is "cpu", "gpu" or "tpu"; by default it is the fastest kind that there is.
    """
    return [f"{d.platform}:{d.id}" for d in jax.devices(device_type and device_type.lower())]


def get_device_count(device_type: str | None = None) -> int:
    """The number of devices that `list_devices` gives for `device_type`."""
    return len(list_devices(device_type))


def _jax_device(device: Any) -> Any:
    if not isinstance(device, str):
        return device
    kind, _, number = device.lower().partition(":")
    found = next((d for d in jax.devices(kind) if str(d.id) == (number or "0")), None)
    if found is None:
        raise ValueError(f"There is no device '{device}'; use some of {list_devices(kind)}.")
    return found


class DeviceMesh:
    """Devices arranged in a grid whose axes have names, over which arrays can be split.

    Args:
        shape: The number of devices along each axis. Their product is the number of devices.
        axis_names: A distinct name for each axis, such as `["batch", "model"]`.
        devices: Names from `list_devices`, or JAX devices. By default, all.
    """

    def __init__(
        self, shape: Sequence[int], axis_names: Sequence[str], devices: Any = None
    ) -> None:
        if not shape or len(shape) != len(axis_names) or len(set(axis_names)) < len(shape):
            raise ValueError(
                f"A mesh of shape {shape} got the names {axis_names}; give each axis its own name."
            )
        devices = np.array(list_devices() if devices is None else devices)
        if math.prod(shape) != devices.size:
            raise ValueError(
                f"A mesh of shape {shape} needs {math.prod(shape)} devices but got {devices.size}; "
                "change the shape, or pass `devices`."
            )
        self.shape, self.axis_names, self.devices = shape, axis_names, devices.reshape(shape)

    @functools.cached_property
    def backend_mesh(self) -> Mesh:
        """The mesh as JAX knows it."""
        devices = np.array([_jax_device(device) for device in self.devices.flat])
        return Mesh(devices.reshape(self.shape), tuple(self.axis_names))

    def __repr__(self) -> str:
        return f"<DeviceMesh shape={self.shape}, axis_names={self.axis_names}>"


class TensorLayout:
    """How an array is split over the devices of a mesh.

    Args:
        axes: For each axis of the array, the name of the mesh axis (or a tuple of names) that it is
            split over, or `None` to keep it whole.
        device_mesh: The mesh with those axes. A `LayoutMap` fills in its own if there is none.
    """

    def __init__(self, axes: Sequence[Any], device_mesh: DeviceMesh | None = None) -> None:
        self.axes = tuple(axes)
        self.device_mesh = device_mesh

    @property
    def device_mesh(self) -> DeviceMesh | None:
        """The mesh, which must have every axis that the layout names."""
        return self._mesh

    @device_mesh.setter
    def device_mesh(self, mesh: DeviceMesh | None) -> None:
        if mesh is not None:
            self._groups(mesh, f"The layout {self.axes}")
        self._mesh = mesh

    def _groups(self, mesh: DeviceMesh, subject: str) -> list[list[str]]:
        """For each axis of the array, the axes of `mesh` that split it."""
        groups = [[a] if isinstance(a, str) else list(a or ()) for a in self.axes]
        for name in (name for group in groups for name in group):
            if name not in mesh.axis_names:
                raise ValueError(
                    f"{subject} names the missing axis '{name}'; use {list(mesh.axis_names)}."
                )
        return groups

    @property
    def backend_layout(self) -> NamedSharding:
        """The layout as JAX knows it."""
        return self._sharding(None, "an array")

    def _sharding(self, shape: Shape, owner: str, evenly: bool = True) -> NamedSharding:
        """`backend_layout`, if it fits `owner`, which has `shape`."""
        subject = f"The layout {self.axes} of {owner}"
        if self.device_mesh is None:
            raise ValueError(f"{subject} has no mesh; set its `device_mesh`.")
        sizes = dict(zip(self.device_mesh.axis_names, self.device_mesh.shape))
        groups = self._groups(self.device_mesh, subject)
        names = [name for group in groups for name in group]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"{subject} uses the axis '{name}' twice; use it once.")
        if shape is not None and len(groups) > len(shape):
            raise ValueError(
                f"{subject} is too long for the shape {shape}; give an entry per axis."
            )
        for size, group in zip(shape if shape and evenly else (), groups):
            if size % (parts := math.prod(sizes[name] for name in group)):
                raise ValueError(
                    f"{subject} cannot split the size {size} of the shape {shape} in {parts}; "
                    "use None for that axis, or change its size."
                )
        return NamedSharding(self.device_mesh.backend_mesh, PartitionSpec(*self.axes))

    def __repr__(self) -> str:
        return f"<TensorLayout axes={self.axes}, device_mesh={self.device_mesh}>"


class LayoutMap(MutableMapping):
    """A dict of layouts by variable path, which tells `ModelParallel` how to split a model.

    A key is a path, or a regular expression for the whole of one. A value is a `TensorLayout`, or
    the tuple of its axes. A layer's output has the layer's path plus "/output". Variables that no
    key matches are copied to every device.

    Args:
        device_mesh: The mesh of the layouts that name none of their own.
    """

    def __init__(self, device_mesh: DeviceMesh) -> None:
        self.device_mesh = device_mesh
        self._layouts: dict[str, TensorLayout] = {}
        self._matched: set[str] = set()

    def __getitem__(self, key: str) -> TensorLayout | None:
        rules = [key] if key in self._layouts else [r for r in self if re.fullmatch(r, key)]
        if len(rules) > 1:
            raise ValueError(
                f"'{key}' matches each of the layout rules {rules}; make them distinct."
            )
        self._matched.update(rules)
        return self._layouts[rules[0]] if rules else None

    def __setitem__(self, key: str, layout: TensorLayout | tuple[Any, ...]) -> None:
        if key in self._layouts:
            raise ValueError(f"'{key}' already has a layout; delete it before setting another.")
        try:
            re.compile(key)
        except re.error as error:
            raise ValueError(
                f"The rule '{key}' is no regular expression ({error}); fix it."
            ) from None
        layout = TensorLayout(layout) if isinstance(layout, tuple) else layout
        if not isinstance(layout, TensorLayout):
            raise ValueError(f"The layout of '{key}' is {layout!r}; use a tuple or a TensorLayout.")
        # The axes are checked when the rule is used, where the error can name the variable.
        layout._mesh = layout.device_mesh or self.device_mesh
        self._layouts[key] = layout

    def __delitem__(self, key: str) -> None:
        del self._layouts[key]

    def __contains__(self, key: object) -> bool:
        return key in self._layouts

    def __iter__(self) -> Iterator[str]:
        return iter(self._layouts)

    def __len__(self) -> int:
        return len(self._layouts)


def distribute_tensor(tensor: Tensor, layout: TensorLayout) -> Tensor:
    """`tensor`, laid out as `layout` says. It works inside a layer's `call` too."""
    if isinstance(tensor, KerasTensor):
        return tensor
    tensor = tensor if isinstance(tensor, np.ndarray) else to_tensor(tensor)
    is_traced = isinstance(tensor, jax.core.Tracer)
    if isinstance(layout, TensorLayout):
        layout = layout._sharding(tensor.shape, "a tensor", evenly=not is_traced)  # type: ignore[assignment]
    return (jax.lax.with_sharding_constraint if is_traced else jax.device_put)(tensor, layout)
