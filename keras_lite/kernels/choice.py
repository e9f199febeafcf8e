"""The one place that chooses a kernel, in Python, from the platform, shapes and dtypes alone.

A request is True (the vendor's kernel or an error), False (any other), or anything else (the
fastest that is valid).
"""

import contextlib
import contextvars
import functools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from keras_lite.core import settings
from keras_lite.core.logging import warn
from keras_lite.kernels import compiler, windows
from keras_lite.kernels.attention.masks import Masks
from keras_lite.kernels.cudnn import limits, proof
from keras_lite.kernels.native import library
from keras_lite.kernels.native.quantized import Codes, Layout
from keras_lite.kernels.recurrent.cells import Cell
from keras_lite.kernels.recurrent.fused import Plan
from keras_lite.kernels.windows import Ints, Padding, Pads

NATIVE, WINOGRAD, XLA, REWRITTEN = "native", "native Winograd", "XLA", "XLA, rewritten for CPUs"
SCAN, FUSED, CUDNN, PERSISTENT = "scan", "fused scan", "cuDNN", "cuDNN persistent"
DENSE, BLOCKWISE, FLASH, SPLASH = "dense", "blockwise", "cuDNN flash", "splash"

_NARROW = "so few channels would leave the native kernel's vectors mostly empty"

_listener: contextvars.ContextVar[Any] = contextvars.ContextVar("listener", default=(None, False))
_warn_once = functools.cache(warn)


@contextlib.contextmanager
def listening(listener: Callable[[str, str], None], to_all: bool = False) -> Iterator[None]:
    """Call `listener(kernel, reason)` at each recurrent or attention choice, or `to_all` of them.

    The reason is why no faster kernel serves.
    """
    token = _listener.set((listener, to_all))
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
    if _tries_native(request):
        reason = _not_native(x)
        if not reason and cell.activation not in (jnp.tanh, jax.nn.relu):
            reason = "the native kernel's activation is tanh or relu"
        if not reason and cell.gate is not jax.nn.sigmoid:
            reason = "the native kernel's gates are sigmoids"
        return _chosen(FUSED if reason else NATIVE, reason)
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


def recurrent_groups(batch: int, units: int) -> int:
    """Choose into how many groups of rows the native kernel deals a batch, one for each thread."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # Each group rereads the recurrent kernel at every step. A wide one is better split by columns.
    return max(min(cores or 1, batch // (2 if units <= 256 else 16)), 1)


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
    if _tries_native(request):
        if return_weights:
            reason = "the attention scores are returned"
        elif bias is not None or soft_cap is not None or masks.offset is not None:
            reason = "the native kernel takes masks, but no bias, soft cap or cache"
        elif not (reason := _not_native(query, key, value)):
            return _chosen(NATIVE, "")
    elif request is False:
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


def dense(x: Any, kernel: Any, transposed: bool) -> str:
    """Choose for the product of the last axis of `x` with a matrix."""
    if x.ndim == 0 or x.shape[-1] != kernel.shape[transposed]:
        return XLA  # whose error explains it
    is_thin = rewrites(x, kernel) and kernel.shape[not transposed] <= 2 and x.size > 2**16
    return _on_cpu(x, kernel, unless=_NARROW if is_thin else "")


def quantized(x: Any, weights: Codes, layout: Layout) -> str:
    """Choose for the product of the last axis of `x` with a matrix of codes."""
    (rows, pitch), order = weights.codes.shape, -1 if layout.transposed else 1
    inputs, outputs = (rows, layout.columns)[::order]
    fits = (
        x.shape[-1:] == (inputs,)
        and pitch == -(-layout.columns * layout.bits // 8)
        and weights.scale.shape == (-(-inputs // layout.group), outputs)[::order]
        and weights.codes.dtype == jnp.int8
    )
    if (zero := weights.zero) is not None:
        fits = fits and (zero.shape, zero.dtype) == (weights.scale.shape, jnp.int8)
    reason = _not_native(x, weights.scale) or ("" if fits else "the codes have another layout")
    return _ordinary(XLA if reason else NATIVE, reason)


def lookup(table: Any, ids: Any) -> str:
    """Choose for reading rows of an embedding."""
    reason = _must_be_plain(ids) or _not_native(table)
    return _ordinary(XLA if reason else NATIVE, reason)


def conv(x: Any, kernel: Any, strides: Ints, padding: Padding, dilation: Ints) -> str:
    """Choose for a convolution of channels-last `x` with a kernel (*window, channels, filters)."""
    if reason := _not_tuned(x, kernel):
        return _ordinary(XLA, reason)
    *window, channels, filters = kernel.shape
    spans = windows.spans(tuple(window), dilation)
    sizes = windows.counts(x, spans, strides, windows.explicit(padding, x, spans, strides))
    if min(sizes) < 1:
        return _ordinary(XLA, "the output is empty")
    is_depthwise, is_tiling = channels == 1 < x.shape[-1], tuple(window) == strides
    is_narrow = filters <= 8 if is_depthwise else is_tiling and channels < 8 <= math.prod(window)
    if reason := _not_native(x, kernel) or (_NARROW if is_narrow else ""):
        return _ordinary(REWRITTEN, reason)
    filters //= x.shape[-1] // channels
    # Winograd's transforms cost more than they save with few channels, with images that fill its
    # tiles of 4x4 badly, or with too few tiles to repay transforming the kernel.
    tiles = math.prod(-(-size // 4) for size in sizes)
    is_worth_it = (
        min(channels, filters) >= 16
        and math.prod(sizes) >= 0.55 * 16 * tiles
        and len(x) * tiles >= 32
    )
    fits = (tuple(window), strides, dilation) == ((3, 3), (1, 1), (1, 1))
    return _ordinary(WINOGRAD if fits and is_worth_it else NATIVE, "")


def conv_transpose(x: Any, kernel: Any, strides: Ints, pads: Pads, dilation: Ints) -> str:
    """Choose for a transposed convolution."""
    spans = windows.spans(kernel.shape[:-2], dilation)
    if not _not_tuned(x) and min(windows.spread_counts(x, spans, strides, pads)) < 1:
        return _ordinary(XLA, "the output is empty")
    return _on_cpu(x, kernel, unless=_NARROW if kernel.shape[-2] < 8 and max(strides) > 1 else "")


def max_pool(x: Any) -> str:
    """Choose for max pooling."""
    if x.ndim > 4:
        return _on_cpu(x, unless="the native kernel pools one or two axes")
    return _on_cpu(x, unless=_NARROW if rewrites(x) and x.shape[-1] < 4 else "")


def norm(x: Any, scale: Any, offset: Any, is_last: bool, mask: Any = None) -> str:
    """Choose for a normalization; `is_last` tells whether the features are the last axis alone."""
    reason = _not_native(*(array for array in (x, scale, offset) if array is not None))
    if not reason and (mask is not None or not is_last):
        reason = "the native kernel normalizes the last axis, without a mask"
    if not reason and x.shape[-1] < 6:
        reason = _NARROW
    return _ordinary(XLA if reason else NATIVE, reason)


def update(state: Sequence[Any], gradient: Any, rate: Any, is_final: bool) -> str:
    """Choose for an optimizer's rule. Unless it `is_final`, more of the step reads its result.

    The native kernel works in place, so what came after it could not be undone without copies.
    """
    fits = is_final and gradient.shape == state[0].shape and rate.shape == ()
    return NATIVE if fits and not _not_native(*state, gradient, rate) else XLA


def keeps_workspace() -> bool:
    """Whether a program's large temporary arrays go into memory that its loop keeps."""
    return not _not_native() and jax.default_backend() == "cpu" and jax.device_count() == 1


def rewrites(*arrays: Any) -> bool:
    """Whether to use the forms of XLA's operations that are faster on a CPU."""
    return not _not_tuned(*arrays)


def _tries_native(request: Any) -> bool:
    return request is not True and compiler.platform() == "cpu"


def _on_cpu(*arrays: Any, unless: str = "") -> str:
    if reason := _not_tuned(*arrays):
        return _ordinary(XLA, reason)
    reason = _not_native(*arrays) or unless
    return _ordinary(REWRITTEN if reason else NATIVE, reason)


def _not_native(*arrays: Any) -> str:
    if reason := _not_tuned(*arrays) or library.status().reason:
        return reason
    if settings.batch_sharding() is not None or not jax.sharding.get_abstract_mesh().empty:
        return "the native kernels run on one device"
    others = [array.dtype for array in arrays if array.dtype != jnp.float32]
    return f"the native kernels take float32, not {others[0]}" if others else ""


def _not_tuned(*arrays: Any) -> str:
    platform = compiler.platform()
    return _must_be_plain(*arrays) or ("" if platform == "cpu" else f"the device is a {platform}")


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
    if listener := _listener.get()[0]:
        listener(kernel, reason)
    return kernel


def _ordinary(kernel: str, reason: str) -> str:
    return _chosen(kernel, reason) if _listener.get()[1] else kernel
