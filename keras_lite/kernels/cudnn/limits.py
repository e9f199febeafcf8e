"""What cuDNN takes, and which of its algorithms to ask for. An obstacle is a reason, or ""."""

import contextlib
from typing import Any

import jax
import jax.numpy as jnp

from keras_lite.core import settings
from keras_lite.kernels import compiler
from keras_lite.kernels.cudnn import library
from keras_lite.kernels.cudnn.binding import STANDARD, Kind
from keras_lite.kernels.recurrent.cells import Cell

_MOST_STEPS = 65535


def capability() -> tuple[int, ...] | None:
    """Return the lowest compute capability among this process's GPUs, if they are NVIDIA's."""
    if compiler.platform() != "gpu":
        return None
    devices = jax.local_devices(backend="gpu")
    if "cuda" not in devices[0].client.platform_version.lower():
        return None
    return min(tuple(map(int, device.compute_capability.split("."))) for device in devices)


def recurrent(cell: Cell, x: Any) -> str:
    """The obstacle to running `cell` over `x`, of shape (batch, time, features)."""
    dtype, gpu = jnp.dtype(x.dtype).name, capability()
    if cell.activation is not jnp.tanh and _mode(cell) != "relu":
        return "cuDNN needs the tanh activation" + (" or relu" if cell.kind == "rnn" else "")
    if cell.gate is not jax.nn.sigmoid:
        return "cuDNN needs the sigmoid recurrent activation"
    if dtype not in ("float32", "float16", "bfloat16"):
        return f"cuDNN is not used for {dtype}"
    if gpu is None:
        return _no_cuda()
    if x.shape[1] > _MOST_STEPS:
        return f"cuDNN takes at most {_MOST_STEPS:,} steps, not {x.shape[1]:,}"
    if dtype == "bfloat16" and gpu < (8, 0):
        return "bfloat16 needs a GPU of compute capability 8.0 or later"
    with contextlib.suppress(OSError):  # The self-check warns of a library that does not load.
        if dtype == "bfloat16" and (version := library.version()) < (9, 13):
            return f"bfloat16 needs cuDNN 9.13 or later, not {version[0]}.{version[1]}"
    return ""


def fastest_kind(cell: Cell, x: Any, units: int, directions: int) -> Kind:
    """The kind of call for a recurrence with no obstacle. The sizes are those that PyTorch uses."""
    tf32 = jax.default_matmul_precision.value not in ("highest", "float32", "F32_F32_F32")
    kind = Kind(_mode(cell), jnp.dtype(x.dtype).name, directions, tf32)
    if kind.dtype == "bfloat16":  # The library has no persistent kernels for it.
        return kind
    # These kernels' blocks wait for one another, so they are not run beside collectives.
    whole_gpu = settings.batch_sharding() is None and capability() in ((8, 0), (9, 0))
    batch, _, features = x.shape
    wide = (
        whole_gpu
        and (kind.dtype, directions) == ("float16", 1)
        and units % 128 == features % 128 == batch % 8 == 0
        and units <= 1024
        and batch <= 128
        and (cell.kind == "lstm" or cell.kind == "rnn" and (batch < 96 or units < 896))
    )
    inference, training = (
        "PERSIST_STATIC_SMALL_H" if units <= widest else "PERSIST_STATIC" if wide else STANDARD
        for widest in ((384, 256) if cell.kind == "rnn" else (192, 128))
    )
    if inference == STANDARD:
        return kind
    return kind._replace(inference=inference, training=training, units=units)


def attention(query: Any, value: Any, soft_cap: float | None) -> str:
    """The obstacle to flash attention over arrays of shape (batch, positions, heads, depth)."""
    dtype, depth, gpu = jnp.dtype(query.dtype).name, query.shape[-1], capability()
    if gpu is None:
        return _no_cuda()
    if gpu < (8, 0):
        return "flash attention needs a GPU of compute capability 8.0 or later"
    if dtype not in ("float16", "bfloat16"):
        return f"flash attention needs float16 or bfloat16, not {dtype}"
    if soft_cap is not None:
        return "cuDNN has no soft cap"
    if value.shape[-1] != depth:
        return "cuDNN needs values as deep as the keys"
    # The backward pass's limit, since a trace cannot tell whether a gradient will be asked.
    deepest = 256 if gpu[0] == 9 else 128
    if depth % 8 or depth > deepest:
        return f"cuDNN needs a head depth that is a multiple of 8 up to {deepest}, not {depth}"
    return ""


def _mode(cell: Cell) -> str:
    if cell.kind != "rnn":
        return cell.kind
    return "relu" if cell.activation is jax.nn.relu else "tanh"


def _no_cuda() -> str:
    return f"cuDNN needs an NVIDIA GPU, and this runs on a {compiler.platform().upper()}"
