"""The one place that chooses a recurrent or attention kernel, in Python and before tracing.

A request is True (the vendor's kernel or an error), False (the portable one), or anything else
(the fastest that is valid).
"""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax.numpy as jnp

from keras_lite.core import settings
from keras_lite.core.logging import warn
from keras_lite.kernels import compiler
from keras_lite.kernels.attention.masks import Masks
from keras_lite.kernels.cudnn import limits, proof
from keras_lite.kernels.recurrent.cells import Cell
from keras_lite.kernels.recurrent.fused import Plan

SCAN, FUSED, CUDNN, PERSISTENT = "scan", "fused scan", "cuDNN", "cuDNN persistent"
DENSE, BLOCKWISE, FLASH, SPLASH = "dense", "blockwise", "cuDNN flash", "splash"

_listener: contextvars.ContextVar[Any] = contextvars.ContextVar("listener", default=None)
_warn_once = functools.cache(warn)


@contextlib.contextmanager
def listening(listener: Callable[[str, str], None]) -> Iterator[None]:
    """Call `listener(kernel, reason)` at each choice; the reason is why no faster one serves."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def recurrent(cell: Cell | str, x: Any, request: Any, units: int = 0, directions: int = 1) -> str:
    """Choose for `cell` over `x`. A string in place of the cell says why it has no kernel."""
    if reason := _must_be_plain(x):
        return _chosen(SCAN, reason)
    if isinstance(cell, str):
        return _refused(SCAN, cell, "use_cudnn", request)
    if reason := "use_cudnn is False" if request is False else limits.recurrent(cell, x):
        return _refused(FUSED, reason, "use_cudnn", request)
    if x.shape[1] == 1 and request is not True:
        return _chosen(FUSED, "one step does not repay packing the weights for cuDNN")
    kind, failure = limits.fastest_kind(cell, x, units, directions), ""
    if kind.persistent and not (failure := proof.recurrent(kind)):
        return _chosen(PERSISTENT, "")
    if reason := proof.recurrent(kind.standard()):
        return _failed(FUSED, reason, "use_cudnn", request)
    return _failed(CUDNN, failure, "use_cudnn", None) if failure else _chosen(CUDNN, "")


def recurrent_plan(batch: int, time: int, units: int, masked: bool) -> Plan:
    """Choose how the fused scan cuts its work."""
    spread = settings.batch_sharding() is not None
    if compiler.platform() != "cpu" or spread:
        # Few large products; under a mask, each block costs a look at the loop's bound.
        return Plan(32 if masked else time, spread=spread)
    if not masked:
        return Plan(max(512 // batch, 4))  # 512 rows bring a product to its full speed.
    # Every step rereads the recurrent kernel, so the wider that is, the more rows must share it.
    return Plan(16, groups=min(max(batch // max(8, units // 16), 1), 4))


def attention(
    query: Any,
    key: Any,
    value: Any,
    masks: Masks,
    bias: Any,
    soft_cap: float | None,
    rate: float,
    return_weights: bool,
    request: bool | None,
) -> str:
    """Choose for arrays of shape (batch, positions, heads, depth)."""
    if reason := _must_be_plain(query, key, value):
        return _chosen(DENSE, reason)
    dtype = jnp.dtype(query.dtype).name
    kernel = BLOCKWISE if not return_weights and tile_size(query, key) else DENSE
    if request is False:
        reason = "flash_attention is False"
    elif request is None and settings.values.flash_attention is False:
        reason = "flash attention is disabled in the configuration"
    elif return_weights:
        reason = "the attention scores are returned"
    elif rate:
        reason = "attention dropout is active"
    elif compiler.platform() == "tpu":
        if bias is not None or masks.pairs is not None or masks.offset is not None:
            reason = "splash takes padding, causal and window masks, but no bias or mask of pairs"
        elif dtype not in ("float32", "bfloat16"):
            reason = f"splash does not take {dtype}"
        elif request is None and min(query.shape[1], key.shape[1]) < 128:
            reason = "splash pads sequences to 128 positions"
        else:
            return _chosen(SPLASH, "")
    elif not (reason := limits.attention(query, value, soft_cap)):
        if failure := proof.attention(query, key, masks, bias):
            return _failed(kernel, failure, "flash_attention", request)
        return _chosen(FLASH, "")
    return _refused(kernel, reason, "flash_attention", request)


def tile_size(query: Any, key: Any) -> int | None:
    """Return the side of blockwise attention's tiles, or None if the scores fit at once."""
    if _must_be_plain(query, key):
        return None
    size, longest = (256, 512) if compiler.platform() == "cpu" else (1024, 2048)
    return size if query.shape[1] * key.shape[1] > longest**2 else None


def _must_be_plain(*arrays: Any) -> str:
    sizes = [size for array in arrays for size in array.shape]
    if compiler.is_portable():
        return "the program is traced for export"
    if not all(isinstance(size, int) for size in sizes):
        return "a size is unknown"
    return "an array is empty" if 0 in sizes else ""


def _failed(kernel: str, reason: str, argument: str, request: Any) -> str:
    if request is not True:
        _warn_once(f"Using the {kernel} kernel, since {reason}. `{argument}=False` skips cuDNN.")
    return _refused(kernel, reason, argument, request)


def _refused(kernel: str, reason: str, argument: str, request: Any) -> str:
    if request is True:
        raise ValueError(
            f"`{argument}=True` cannot be served: {reason}. "
            f"Leave `{argument}` at its default to use the fastest valid kernel."
        )
    return _chosen(kernel, reason)


def _chosen(kernel: str, reason: str) -> str:
    if listener := _listener.get():
        listener(kernel, reason)
    return kernel
