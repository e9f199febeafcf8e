"""Where batches go and where results come from: the loop's only view of a distribution."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from keras_lite import tree
from keras_lite.core import settings
from keras_lite.core.context import is_eager
from keras_lite.core.variable import Variable
from keras_lite.data.feed import Feed
from keras_lite.distribution.processes import exchanged, gathered
from keras_lite.distribution.strategies import move
from keras_lite.kernels import compiler
from keras_lite.optimizers import Optimizer

if TYPE_CHECKING:
    from keras_lite.training.trainer import Trainer

_ARRAYS = (np.ndarray, jax.Array)


def prepare(model: Trainer) -> None:
    """Put all of a model's state on the mesh, wherever it was made."""
    distribution = settings.values.distribution
    if distribution is None:
        if jax.distributed.is_initialized() and any(map(_spans_processes, model.variables)):
            raise ValueError(
                f"Model '{model.name}' is spread over several processes, but no distribution is "
                "set; use `set_distribution`, or stay inside the `scope()`."
            )
        return
    for variable in model.variables:
        distribution._adopt(variable)
    for optimizer in model._direct_members(Optimizer):
        for slot, sharding in optimizer._slot_shardings():
            move(slot, sharding)
    for variable in model._all_variables() + model.metrics_variables:
        distribution._adopt(variable)
    if model._can_be_called() or not model._has_unbuilt_sublayers():  # else a step will build them
        distribution._warn_of_unused_rules(model._all_layers())
    if distribution.num_processes > 1 and not vars(model).get("_is_verified"):
        _require_equal_copies(model.variables)
        vars(model)["_is_verified"] = True


def _spans_processes(variable: Variable) -> bool:
    return variable._sharding is not None and not variable._sharding.is_fully_addressable


def _is_joint() -> bool:
    distribution = settings.values.distribution
    return distribution is not None and distribution.num_processes > 1


class _Ended(Exception):
    """Another process has left the loop. Its argument says whether it was told to stop."""


def _roll_call(*, batch: tuple[int, int, int] = (0, 0, 0), ending: int = 0) -> np.ndarray:
    """Each process's next batch, or its `ending`: 1 if it has no more steps, 2 if it was stopped.

    Both travel in one kind of message, so a process that leaves is heard by one that goes on.
    """
    return exchanged(np.array([*batch, ending], np.uint32))


def agree_on(model: Trainer, stop_flag: str) -> None:
    """Set a flag such as "stop_training" in all processes if one has set it."""
    if _is_joint() and _roll_call(ending=2 if getattr(model, stop_flag) else 1)[:, 3].max() == 2:
        setattr(model, stop_flag, True)


@contextmanager
def in_step(model: Trainer, stop_flag: str) -> Iterator[None]:
    """A loop over placed batches, which all processes leave as soon as one does."""
    try:
        yield
    except _Ended as ended:
        setattr(model, stop_flag, ended.args[0])
    else:
        agree_on(model, stop_flag)


def _require_equal_copies(variables: list[Variable]) -> None:
    """JAX takes it on trust that processes which hold the same part of an array agree on it."""
    digests = np.zeros((len(variables), 2), np.uint32)
    for digest, variable in zip(digests, variables):
        parts = {str(shard.index): shard.data for shard in variable._value.addressable_shards}
        digest[:] = _digest(sorted(parts)), _digest(*(parts[key] for key in sorted(parts)))
    for variable, found in zip(variables, exchanged(digests).swapaxes(0, 1).tolist()):
        if len(dict(found)) < len(set(map(tuple, found))):
            raise ValueError(
                f"Variable '{variable.path}' differs between the processes; give all of them the "
                "same seed with `keras.utils.set_random_seed`, or the same file to load."
            )


def _digest(*items: Any) -> int:
    digest = 0
    for item in items:
        data = np.asarray(item).tobytes() if isinstance(item, _ARRAYS) else repr(item).encode()
        digest = zlib.crc32(data, digest)
    return digest


def _has_rows(x: Any) -> bool:
    return isinstance(x, _ARRAYS) and x.ndim > 0 and x.dtype.kind not in "OSUT"


def _map_rows(function: Callable[[Any], Any], batch: Any) -> Any:
    return tree.map_structure(lambda x: function(x) if _has_rows(x) else x, batch)


def _rows(batch: Any) -> int:
    return next((len(x) for x in tree.flatten(batch) if _has_rows(x)), 0)


def split(batch: Any) -> Any:
    """Inside a step, spread the rows over the devices, also when they do not divide evenly.

    No array can be stored in uneven parts, so such a batch arrives whole on each device. The
    compiler then splits it, and hides its own padding from every result.
    """
    if (sharding := settings.batch_sharding()) is None or is_eager():
        return batch
    return _map_rows(lambda x: jax.lax.with_sharding_constraint(x, sharding), batch)


class Placer:
    """Puts the batches of `feed` where the step wants them."""

    #: Which rows of the latest batch's outputs this process asked for.
    own_rows: slice | None = None

    def __init__(self, feed: Feed) -> None:
        self._feed, self._distribution = feed, settings.values.distribution
        self._is_joint = _is_joint()
        #: Whether a batch should be placed before the step of the one before it is dispatched.
        #: A GPU starts a copy only when the steps dispatched so far have ended.
        self.copies_ahead = compiler.platform() != "cpu" and not self._is_joint
        self._share: tuple[int, int] | None = None
        if self._is_joint and self._distribution.auto_shard_dataset:
            halves = exchanged(np.array(divmod(feed.seed, 2**32), np.uint32))[0].tolist()
            feed.seed = halves[0] << 32 | halves[1]
            share = self._distribution.data_shard_id, self._distribution.num_data_shards
            self._share = None if feed.read_only_share(*share) else share

    def placed(self, batches: Iterator[Any]) -> Iterator[Any]:
        """The batches of one pass."""
        if self._is_joint:
            return self._joined(batches)
        if self._distribution is None and not self.copies_ahead:
            return batches
        return (_map_rows(self._put, batch) for batch in batches)

    def _put(self, x: Any) -> jax.Array:
        if self._distribution is None:
            return jax.device_put(x)
        is_even = len(x) % self._distribution.num_model_replicas == 0
        return jax.device_put(x, self._distribution._shardings[is_even])

    def _joined(self, batches: Iterator[Any]) -> Iterator[Any]:
        """Batches made of every process's rows, until no process has any left."""
        distribution, last = self._distribution, None
        while True:
            batch = next(batches, None)
            if batch is None:
                last = last or self._feed.peek()
                batch = _map_rows(lambda x: np.zeros((0, *x.shape[1:]), x.dtype), last)
            elif self._share is not None:
                start, stop = (
                    _rows(batch) * (self._share[0] + i) // self._share[1] for i in (0, 1)
                )
                batch = _map_rows(lambda x, rows=slice(start, stop): x[rows], batch)  # type: ignore[misc]
            last = batch = _map_rows(np.asarray, batch)
            counts = self._row_counts(batch)
            if not any(counts):
                return
            if not distribution.auto_shard_dataset:
                start = sum(counts[: distribution.data_shard_id])
                self.own_rows = slice(start, start + _rows(batch))
            yield _map_rows(lambda x, counts=counts: self._join(x, counts), batch)  # type: ignore[misc]

    def _row_counts(self, batch: Any) -> list[int]:
        """How many rows each group of processes has, provided that their batches fit together."""
        shards, arrays = self._distribution._data_shards, tree.flatten(batch)
        arrays = list(filter(_has_rows, arrays))
        form = [(x.shape[1:], x.dtype.name) for x in arrays] if _rows(batch) else None
        content = _digest(*arrays) if len(set(shards)) < len(shards) else 0
        heard = _roll_call(batch=(_rows(batch), _digest(form), content))
        if ending := int(heard[:, 3].max()):
            raise _Ended(ending == 2)
        told = heard[:, :3].tolist()
        if len({digest for rows, digest, _ in told if rows}) > 1:
            raise ValueError(
                f"The processes' batches differ in more than their number of rows (here {form}); "
                "pad them to one length."
            )
        if any(told[shards.index(shard)] != own for shard, own in zip(shards, told)):
            raise ValueError(
                "Processes with the same `data_shard_id` got different batches; give them the "
                "same data, shuffled with the same seed."
            )
        return [told[shards.index(shard)][0] for shard in sorted(set(shards))]

    def _join(self, x: np.ndarray, counts: list[int]) -> jax.Array:
        distribution, shape = self._distribution, (sum(counts), *x.shape[1:])
        whole, by_rows = distribution._shardings
        if len(set(counts)) == 1 and shape[0] % distribution.num_model_replicas == 0:
            return jax.make_array_from_process_local_data(by_rows, x, shape)
        padded = exchanged(np.pad(x, [(0, max(counts) - len(x))] + [(0, 0)] * (x.ndim - 1)))
        parts = [padded[distribution._data_shards.index(i), :n] for i, n in enumerate(counts)]
        return jax.make_array_from_callback(shape, whole, np.concatenate(parts).__getitem__)


def to_host(outputs: Any, rows: slice | None) -> Any:
    """The outputs of a prediction step, or only `rows` of them, as NumPy arrays."""

    def fetch(x: Any) -> np.ndarray:
        x = np.asarray(gathered(x))
        return x if rows is None or not x.ndim else x[rows]

    return jax.tree.map(fetch, outputs)
