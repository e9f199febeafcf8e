"""Ways to spread the batch and the weights over a mesh."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding

from keras_lite.core import dtypes, logits, masks, seeds, settings
from keras_lite.core.arguments import no_more, one_of
from keras_lite.core.logging import warn
from keras_lite.core.types import Shape
from keras_lite.core.variable import Variable
from keras_lite.distribution import processes
from keras_lite.distribution.layout import DeviceMesh, LayoutMap, TensorLayout, list_devices

# Splitting a smaller weight would cost more in communication than it saves in memory.
_SMALLEST_SHARDED = 256


class Distribution:
    """Splits each batch over one axis of a mesh, and copies the weights.

    Args:
        batch_dim_name: The mesh axis that batches are split over, by default the first.
        auto_shard_dataset: Whether all processes are given the same data, and each takes its own
            rows. Without it, each is given its own data.
    """

    def __init__(
        self, device_mesh: DeviceMesh, batch_dim_name: str, auto_shard_dataset: bool
    ) -> None:
        self.device_mesh, self.auto_shard_dataset = device_mesh, auto_shard_dataset
        self.batch_dim_name = one_of("batch_dim_name", batch_dim_name, device_mesh.axis_names)

    def get_data_layout(self, data_shape: Shape) -> TensorLayout:
        """The layout of a batch of `data_shape`."""
        axes = [self.batch_dim_name, *[None] * (len(data_shape) - 1)]
        return TensorLayout(axes[: len(data_shape)], self.device_mesh)

    def get_variable_layout(self, variable: Variable) -> TensorLayout:
        """The layout of a variable."""
        return TensorLayout([None] * len(variable.shape), self.device_mesh)

    def get_tensor_layout(self, path: str) -> TensorLayout | None:
        """The layout of the layer output at `path`, if it has one."""
        return None

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Make this the distribution for the length of a `with` block."""
        outer = distribution()
        set_distribution(self)
        try:
            yield
        finally:
            set_distribution(outer)

    @property
    def num_model_replicas(self) -> int:
        """The number of parts into which a batch is split."""
        return self.device_mesh.shape[list(self.device_mesh.axis_names).index(self.batch_dim_name)]

    @property
    def num_processes(self) -> int:
        """The number of processes in the job."""
        return jax.process_count()

    @property
    def num_data_shards(self) -> int:
        """The number of groups of processes that read different rows."""
        return max(self._data_shards) + 1

    @property
    def data_shard_id(self) -> int:
        """The group that this process is in, from 0."""
        return self._data_shards[jax.process_index()]

    @functools.cached_property
    def _data_shards(self) -> list[int]:
        """The group of each process."""
        mesh = self.device_mesh.backend_mesh
        devices = np.moveaxis(mesh.devices, mesh.axis_names.index(self.batch_dim_name), 0)
        owners = np.reshape([device.process_index for device in devices.flat], (len(devices), -1))
        parts = [np.flatnonzero((owners == p).any(1)).tolist() for p in range(self.num_processes)]
        size = len(parts[0])
        runs = [list(range(i, i + size)) for i in range(0, len(devices), size or 1)]
        if not size or any(part not in runs for part in parts):
            raise ValueError(
                f"The processes have the places {parts} along '{self.batch_dim_name}'; arrange the "
                "mesh so that each has an equal, unbroken run of them."
            )
        return [runs.index(part) for part in parts]

    # What the rest of the library asks

    def _variable_sharding(self, variable: Variable) -> NamedSharding:
        layout = self.get_variable_layout(variable)
        return layout._sharding(variable.shape, f"variable '{variable.path}'")

    def _batch_sharding(self) -> NamedSharding:
        return self._shardings[1]

    @functools.cached_property
    def _shardings(self) -> list[NamedSharding]:
        """Those of a whole copy on each device, and of a batch."""
        return [self.get_data_layout(shape).backend_layout for shape in ((), (None,))]

    def _laid_out(self, outputs: Any, layer_path: str) -> Any:
        layout = self.get_tensor_layout(f"{layer_path}/output")
        if layout is None or not isinstance(outputs, jax.core.Tracer):
            return outputs
        sharding = layout._sharding(outputs.shape, f"'{layer_path}/output'", evenly=False)
        constrained = jax.lax.with_sharding_constraint(outputs, sharding)
        return masks.set_mask(logits.pass_on(outputs, constrained), masks.get_mask(outputs))

    def _adopt(self, variable: Variable) -> None:
        """Lay out a variable that was made elsewhere, unless it has its own layout on this mesh."""
        is_here = getattr(variable._sharding, "mesh", None) == self.device_mesh.backend_mesh
        if not is_here or variable._placed_by not in (self, None):
            move(variable, self._variable_sharding(variable))
            variable._placed_by = self

    def _warn_of_unused_rules(self, layers: list[Any]) -> None:
        """Called when a model is about to run."""

    _gather = staticmethod(processes.gathered)

    def _is_chief(self) -> bool:
        return jax.process_index() == 0


class DataParallel(Distribution):
    """Splits each batch over the devices, each of which has the whole model.

    Pass it to `set_distribution`, or enter its `scope`, and then use models as usual.

    Args:
        device_mesh: A mesh, of which only the first axis is used.
        devices: The devices, in place of a mesh. By default, all.
        fully_sharded: Whether the weights and the optimizer's slots are split over the devices too,
            which saves memory on each.
    """

    def __init__(
        self,
        device_mesh: DeviceMesh | None = None,
        devices: Any = None,
        auto_shard_dataset: bool = True,
        *,
        fully_sharded: bool = False,
    ) -> None:
        if device_mesh is None:
            devices = list_devices() if devices is None else devices
            device_mesh = DeviceMesh((np.size(devices),), ["batch"], devices)
        elif devices is not None or not isinstance(device_mesh, DeviceMesh):
            raise ValueError("Pass DataParallel either a DeviceMesh or `devices=`, not both.")
        if len(device_mesh.shape) > 1:
            warn("DataParallel uses only the first axis of its mesh; ModelParallel uses them all.")
        super().__init__(device_mesh, device_mesh.axis_names[0], auto_shard_dataset)
        self.fully_sharded = fully_sharded

    def get_variable_layout(self, variable: Variable) -> TensorLayout:
        """The layout of a variable: if fully sharded, split along its longest axis that can be."""
        shape, axes = variable.shape, list(super().get_variable_layout(variable).axes)
        is_weight = dtypes.is_float_dtype(variable._dtype) and variable.aggregation != "sum"
        sizes = [size for size in shape if size % self.num_model_replicas == 0]
        if self.fully_sharded and is_weight and sizes and math.prod(shape) >= _SMALLEST_SHARDED:
            axes[shape.index(max(sizes))] = self.batch_dim_name
        return TensorLayout(axes, self.device_mesh)


class ModelParallel(Distribution):
    """Splits the weights over the devices, for a model too large for one, and the batches too.

    Args:
        layout_map: A `LayoutMap`, which holds the mesh and says how each weight is split.
    """

    def __init__(
        self,
        *,
        layout_map: LayoutMap | None = None,
        batch_dim_name: str | None = None,
        auto_shard_dataset: bool = True,
        **kwargs: Any,
    ) -> None:
        if not isinstance(layout_map, LayoutMap):
            raise ValueError(f"`layout_map` is {layout_map!r}; pass a LayoutMap.")
        mesh = layout_map.device_mesh
        if kwargs.pop("device_mesh", mesh) is not mesh:
            raise ValueError("`device_mesh` is not the mesh of `layout_map`; leave it out.")
        no_more("ModelParallel", kwargs)
        super().__init__(mesh, batch_dim_name or mesh.axis_names[0], auto_shard_dataset)
        self._layout_map = layout_map

    def get_variable_layout(self, variable: Variable) -> TensorLayout:
        return self._layout_map[variable.path] or super().get_variable_layout(variable)

    def get_tensor_layout(self, path: str) -> TensorLayout | None:
        return self._layout_map[path]

    def _warn_of_unused_rules(self, layers: list[Any]) -> None:
        rules = self._layout_map
        for layer in layers if rules.keys() - rules._matched else ():
            self.get_tensor_layout(f"{layer.path}/output")
        if unused := [rule for rule in rules if rule not in rules._matched]:
            rules._matched.update(unused)
            paths = [weight.path for weight in layers[0].weights[:4]]
            warn(
                f"The layout rules {unused} match no variable, so they split nothing; make each "
                f"match whole paths, such as {paths}, with '.*' for the parts that vary."
            )


def move(variable: Variable, sharding: NamedSharding | None) -> None:
    """Keep `variable` with `sharding` from now on."""
    if variable._sharding == sharding:
        return
    value = None if variable._is_deferred else np.asarray(processes.gathered(variable._lend()))
    variable._sharding = sharding
    vars(variable).pop("_zeros", None)
    if value is not None:
        variable.assign(value)


def distribution() -> Distribution | None:
    """The distribution in use, if any."""
    return settings.values.distribution


def set_distribution(value: Distribution | None) -> None:
    """Use the distribution `value` for models built or run from now on; `None` is one device."""
    if value is not None and not isinstance(value, Distribution):
        raise ValueError(f"{value!r} is no distribution; pass DataParallel, ModelParallel or None.")
    move(seeds.global_generator().state, value and value._shardings[0])  # type: ignore[arg-type]
    settings.values.distribution = value
