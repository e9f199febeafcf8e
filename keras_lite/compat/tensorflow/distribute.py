"""`tf.distribute`, on `keras.distribution`.

A step is written for the whole batch, and XLA splits it. So `run` calls its function once, and
there are no values of single replicas to reduce.
"""

from __future__ import annotations

import re
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from keras_lite import distribution, tree
from keras_lite.compat.tensorflow import _session, config, math
from keras_lite.compat.tensorflow._op import Namespace, defined
from keras_lite.core.arguments import one_of

ReduceOp = types.SimpleNamespace(SUM="SUM", MEAN="MEAN")


class Strategy:
    """The default strategy: one device."""

    num_replicas_in_sync = 1

    @contextmanager
    def scope(self) -> Iterator[Strategy]:
        """In a `with` block, models and Variables are made for this strategy."""
        _open.append(self)
        try:
            yield self
        finally:
            _open.pop()

    def run(self, fn: Callable[..., Any], args: Any = (), kwargs: Any = None) -> Any:
        """Call `fn` on a whole batch."""
        with self.scope():
            return fn(*args, **(kwargs or {}))

    def reduce(self, reduce_op: str, value: Any, axis: int | None) -> Any:
        """The sum or mean along `axis` of what `run` returned; without an axis, that itself."""
        name = one_of("reduce_op", reduce_op.upper(), ("SUM", "MEAN")).lower()
        reduce = getattr(math, f"reduce_{name}")
        return value if axis is None else tree.map_structure(lambda x: reduce(x, axis), value)

    def gather(self, value: Any, axis: int) -> Any:
        """What `run` returned, which covers the whole batch already."""
        return value

    def experimental_local_results(self, value: Any) -> tuple[Any]:
        """What `run` returned, as the only result."""
        return (value,)

    def experimental_distribute_dataset(self, dataset: Any) -> Any:
        """The dataset itself: `run` and `fit` split its batches."""
        return dataset


_open = [Strategy()]


class OneDeviceStrategy(Strategy):
    """Computes on one named device."""

    def __init__(self, device: str) -> None:
        self._device = device

    @contextmanager
    def scope(self) -> Iterator[Strategy]:
        with _session.device(self._device), super().scope():
            yield self


class MirroredStrategy(Strategy):
    """Splits each batch over `devices`, by default all accelerators, as `DataParallel` does.

    XLA chooses how gradients are summed, whatever `cross_device_ops` says.
    """

    def __init__(self, devices: Any = None, cross_device_ops: Any = None) -> None:
        chosen = list(map(_jax_device, devices)) if devices else config.jax_devices()
        self.num_replicas_in_sync = len(chosen)
        self._parallel = distribution.DataParallel(devices=chosen) if len(chosen) > 1 else None

    @contextmanager
    def scope(self) -> Iterator[Strategy]:
        """The distribution stays set after the block, since programs call `fit` outside it."""
        if self._parallel is not None and distribution.distribution() is not self._parallel:
            distribution.set_distribution(self._parallel)
        with super().scope():
            yield self

    def run(self, fn: Callable[..., Any], args: Any = (), kwargs: Any = None) -> Any:
        """Call `fn` on a whole batch, whose rows are spread over the devices."""
        return super().run(fn, *tree.map_structure(self._spread, (args, kwargs)))

    def _spread(self, x: Any) -> Any:
        is_numeric = isinstance(x, (jax.Array, np.ndarray)) and x.dtype != object
        if (
            self._parallel is None
            or not is_numeric
            or not x.ndim
            or len(x) % self.num_replicas_in_sync
        ):
            return x
        return distribution.distribute_tensor(x, self._parallel.get_data_layout(x.shape))


def _jax_device(device: Any) -> Any:
    name = getattr(device, "name", device)
    parts = re.search(r"(?i)(cpu|gpu|tpu):(\d+)$", name)
    present = config.list_logical_devices(parts[1].upper()) if parts else []
    if parts is None or int(parts[2]) >= len(present):
        names = [x.name for x in config.list_logical_devices()]
        raise ValueError(f"There is no device '{name}'; use some of {names}, or drop `devices`.")
    return jax.local_devices(backend=parts[1].lower())[int(parts[2])]


class _TPUClusterResolver:
    """Raises a ValueError where there is no TPU, which is how programs look for one."""

    def __init__(self, tpu: str | None = None) -> None:
        if tpu not in (None, "", "local") or not config.list_physical_devices("TPU"):
            raise ValueError("This machine has no such TPU; use `tf.distribute.get_strategy()`.")

    @classmethod
    def connect(cls, tpu: str | None = None) -> _TPUClusterResolver:
        return cls(tpu)

    def master(self) -> str:
        return "local"


class TPUStrategy(MirroredStrategy):
    """`MirroredStrategy` over the TPU of this machine."""

    def __init__(self, tpu_cluster_resolver: Any = None) -> None:
        super().__init__(config.list_logical_devices("TPU") or ["TPU:0"])


class _CentralStorageStrategy(MirroredStrategy):
    """`MirroredStrategy`: results are the same wherever the Variables are kept."""

    def __init__(self, compute_devices: Any = None) -> None:
        super().__init__(compute_devices)


class _CrossDeviceOps:
    """A way to sum gradients, which XLA chooses here."""

    def __init__(self, *, num_packs: int = 1) -> None:
        self.num_packs = num_packs


def get_strategy() -> Strategy:
    """The strategy whose scope is open, or the default one."""
    return _open[-1]


def has_strategy() -> bool:
    """Whether the scope of a strategy is open."""
    return _open[-1] is not _open[0]


HierarchicalCopyAllReduce = NcclAllReduce = ReductionToOneDevice = _CrossDeviceOps
cluster_resolver = Namespace("distribute.cluster_resolver", TPUClusterResolver=_TPUClusterResolver)
experimental = Namespace(
    "distribute.experimental",
    CentralStorageStrategy=_CentralStorageStrategy,
    TPUStrategy=TPUStrategy,
)
__all__ = defined(globals(), "ReduceOp cluster_resolver experimental")
