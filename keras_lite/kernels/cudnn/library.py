"""The C functions of cuDNN 9 that the recurrent binding calls."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

# p: pointer, i: int or enum, u: uint32_t, z: size_t, f: float, q: unsigned long long.
# integration_tests/cuda/test_headers.py checks both tables against NVIDIA's headers.
SIGNATURES = {
    "cudnnGetVersion": "",
    "cudnnGetLastErrorString": "pz",
    "cudnnCreate": "p",
    "cudnnSetStream": "pp",
    "cudnnCreateDropoutDescriptor": "p",
    "cudnnSetDropoutDescriptor": "ppfpzq",
    "cudnnCreateTensorDescriptor": "p",
    "cudnnSetTensorNdDescriptor": "piipp",
    "cudnnCreateRNNDescriptor": "p",
    "cudnnSetRNNDescriptor_v8": "piiiiiiiiiiiipu",
    "cudnnCreateRNNDataDescriptor": "p",
    "cudnnSetRNNDataDescriptor": "piiiiipp",
    "cudnnGetRNNWeightSpaceSize": "ppp",
    "cudnnGetRNNWeightParams": "ppizpipppp",
    "cudnnGetRNNTempSpaceSizes": "ppippp",
    "cudnnRNNForward": "ppip" + "pp" * 2 + "ppp" * 2 + "zp" * 3,
    "cudnnRNNBackwardData_v8": "ppp" + "ppp" + "pp" + "pppp" * 2 + "zp" * 3,
    "cudnnRNNBackwardWeights_v8": "ppip" + "pp" * 3 + "zp" * 3,
}
CONSTANTS = {
    "CUDNN_DATA_FLOAT": 0,
    "CUDNN_DATA_HALF": 2,
    "CUDNN_DATA_BFLOAT16": 9,
    "CUDNN_DEFAULT_MATH": 0,
    "CUDNN_TENSOR_OP_MATH": 1,
    "CUDNN_FMA_MATH": 3,
    "CUDNN_RNN_ALGO_STANDARD": 0,
    "CUDNN_RNN_ALGO_PERSIST_STATIC": 1,
    "CUDNN_RNN_ALGO_PERSIST_STATIC_SMALL_H": 3,
    "CUDNN_RNN_RELU": 0,
    "CUDNN_RNN_TANH": 1,
    "CUDNN_LSTM": 2,
    "CUDNN_GRU": 3,
    "CUDNN_RNN_DOUBLE_BIAS": 2,
    "CUDNN_UNIDIRECTIONAL": 0,
    "CUDNN_BIDIRECTIONAL": 1,
    "CUDNN_LINEAR_INPUT": 0,
    "CUDNN_RNN_PADDED_IO_ENABLED": 1,
    "CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED": 0,
    "CUDNN_FWD_MODE_INFERENCE": 0,
    "CUDNN_FWD_MODE_TRAINING": 1,
    "CUDNN_WGRAD_MODE_ADD": 0,
}
_TYPES: dict[str, Any] = {
    "p": ctypes.c_void_p,
    "i": ctypes.c_int32,
    "u": ctypes.c_uint32,
    "z": ctypes.c_size_t,
    "f": ctypes.c_float,
    "q": ctypes.c_ulonglong,
}
_open_capsule = ctypes.PYFUNCTYPE(
    ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p
)(("PyCapsule_GetPointer", ctypes.pythonapi))


def call(name: str, *args: Any) -> None:
    """Call a C function, with constants given by name, and raise if it reports a failure."""
    status = _function(name)(*(CONSTANTS[arg] if isinstance(arg, str) else arg for arg in args))
    if status:
        text = ctypes.create_string_buffer(512)
        _function("cudnnGetLastErrorString")(text, len(text))
        # cuDNN keeps no text for what it does not support, the statuses from 3000 to 3999.
        silent = "not supported" if status // 1000 == 3 else "no reason given"
        reason = " ".join(text.value.decode(errors="replace").split()) or silent
        raise RuntimeError(
            f"{name} failed with status {status} ({reason}). "
            "Pass `use_cudnn=False` for the portable kernel."
        )


def version() -> tuple[int, int]:
    """Return the major and minor version of the library."""
    return divmod(_function("cudnnGetVersion")() // 100, 100)


def prototype(name: str) -> Any:
    """Return the ctypes function type of `name`."""
    return ctypes.CFUNCTYPE(ctypes.c_int, *(_TYPES[code] for code in SIGNATURES[name]))


def address(buffer: Any) -> int | None:
    """Return where a callback's buffer starts.

    Through DLPack, whose tensor begins with that pointer: unlike `__cuda_array_interface__`, it
    has a name for bfloat16.
    """
    if buffer is None:
        return None
    capsule = buffer.__dlpack__()
    return _open_capsule(capsule, b"dltensor")[0]


@functools.cache
def _function(name: str) -> Callable[..., int]:
    # JAX's CUDA plugin has loaded it by now, so the bare name finds the copy that JAX uses.
    return prototype(name)((name, ctypes.CDLL("libcudnn.so.9")))
