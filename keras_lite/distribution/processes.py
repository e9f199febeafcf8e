"""Joining processes into one job, and the little that their hosts must tell each other."""

from __future__ import annotations

import atexit
import functools
import os
import random
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from keras_lite.core import seeds
from keras_lite.core.context import eagerly

_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\]):\d+")
_LOST_PEER = re.compile(r"gloo|nccl|coordination.?service|heartbeat", re.IGNORECASE)
_is_broken = threading.Event()


def initialize(
    job_addresses: str | None = None,
    num_processes: int | None = None,
    process_id: int | None = None,
    *,
    heartbeat_timeout: int = 30,
) -> None:
    """Join the other processes of a job. Call it in each, before any array is made.

    What is left out comes from the environment variables `KERAS_DISTRIBUTION_JOB_ADDRESSES`,
    `_NUM_PROCESSES` and `_PROCESS_ID`, or from a cluster that JAX detects. All processes take their
    seed from process 0, so that their weights start out equal.

    Args:
        job_addresses: The "host:port" of process 0, or those of all, with commas between.
        num_processes: The number of processes in the job.
        process_id: The number of this process, from 0.
        heartbeat_timeout: A process that is silent for this many seconds ends the job.
    """

    def setting(value: Any, name: str, kind: type) -> Any:
        value = os.environ.get(f"KERAS_DISTRIBUTION_{name}") if value is None else value
        return None if value is None else kind(value)

    addresses = (setting(job_addresses, "JOB_ADDRESSES", str) or "").split(",")
    count = setting(num_processes, "NUM_PROCESSES", int)
    if len(addresses) > 1 and count not in (None, len(addresses)):
        raise ValueError(
            f"There are {len(addresses)} addresses for {count} processes; give one for each, or "
            "only that of process 0."
        )
    address = addresses[0].strip()
    jax.distributed.initialize(
        address or None,
        len(addresses) if len(addresses) > 1 else count,
        setting(process_id, "PROCESS_ID", int),
        heartbeat_timeout_seconds=heartbeat_timeout,
        # JAX would listen on every interface.
        coordinator_bind_address=address if _LOOPBACK.fullmatch(address) else None,
    )
    atexit.register(_leave_if_broken)
    own = random.getstate()
    if len(set(exchanged(np.int32(hash(own[1]) % 2**31)).tolist())) > 1:
        seeds.set_random_seed(int(exchanged(np.int32(seeds.default_seed()))[0]))


def _leave_if_broken() -> None:
    """JAX's own exit would wait for the lost process, and then bury our error under an abort."""
    if _is_broken.is_set():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(1)


@functools.cache
def _replicating(mesh: Mesh) -> Any:
    return jax.jit(lambda x: x, out_shardings=NamedSharding(mesh, PartitionSpec()))


def gathered(array: Any) -> Any:
    """`array` with all of its parts in this process. If it lacks some, all processes must call."""
    if not isinstance(array, jax.Array) or array.is_fully_addressable or array.is_fully_replicated:
        return array
    with eagerly():
        return _replicating(array.sharding.mesh)(array)  # type: ignore[attr-defined]


def exchanged(value: Any) -> np.ndarray:
    """Every process's `value`, stacked in their order. All must call, with values of one shape."""
    value, devices = np.asarray(value)[None], jax.devices()
    if jax.process_count() == 1:
        return value
    sharding = NamedSharding(Mesh(devices, "devices"), PartitionSpec("devices"))
    with eagerly():
        shape = (len(devices), *value.shape[1:])
        stack = np.asarray(gathered(jax.make_array_from_callback(shape, sharding, lambda _: value)))
    return stack[np.unique([device.process_index for device in devices], return_index=True)[1]]


@contextmanager
def explaining_lost_peers() -> Iterator[None]:
    """Say what it means when communication fails in a block."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if jax.process_count() == 1 or not _LOST_PEER.search(str(error)):
            raise
        _is_broken.set()
        raise RuntimeError(
            f"Process {jax.process_index()} lost contact with another process, which has probably "
            "stopped; start all of them again, and BackupAndRestore resumes the run."
        ) from error
