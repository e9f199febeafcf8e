"""cuDNN's recurrent calls with no compiled extension: ctypes inside a buffer callback.

Arrays are time-major and every row has the full length, the one form that all of cuDNN's
algorithms take. A buffer callback declares each operand and result row-major to XLA.
"""

import ctypes
import functools
import threading
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from keras_lite.kernels.cudnn.library import address, call

_MODES = dict(lstm="CUDNN_LSTM", gru="CUDNN_GRU", tanh="CUDNN_RNN_TANH", relu="CUDNN_RNN_RELU")
_DTYPES = dict(
    float32="CUDNN_DATA_FLOAT", float16="CUDNN_DATA_HALF", bfloat16="CUDNN_DATA_BFLOAT16"
)
_FORWARD = {True: "CUDNN_FWD_MODE_TRAINING", False: "CUDNN_FWD_MODE_INFERENCE"}
# Which of Keras's gates each of cuDNN's is. Its GRU has the reset gate first.
GATES = dict(lstm=(0, 1, 2, 3), gru=(1, 0, 2), tanh=(0,), relu=(0,))
STANDARD = "STANDARD"


class Kind(NamedTuple):
    """All that decides which of cuDNN's kernels run, apart from sizes."""

    mode: str
    dtype: str
    directions: int
    tf32: bool
    # The algorithms, as they follow "CUDNN_RNN_ALGO_". A backward pass shares its forward pass's.
    inference: str = STANDARD
    training: str = STANDARD
    units: int | None = None  # The width that a persistent kernel is made for.

    @property
    def persistent(self) -> bool:
        """Whether a kernel keeps the recurrent weights on the chip for all steps."""
        return self.units is not None

    def standard(self) -> "Kind":
        """The same recurrence by the algorithm that takes every size."""
        return self._replace(inference=STANDARD, training=STANDARD, units=None)


class _Network(NamedTuple):
    kind: Kind
    time: int
    batch: int
    features: int
    units: int
    training: bool = False


def recur(kind: Kind, x: Array, states: Any, weights: list[list[Array]]) -> Any:
    """Return the outputs and the last states for `x` of shape (time, batch, features).

    A state is (directions, batch, units). Each direction's `weights` are two matrices
    (gates, units, inputs) and two biases (gates, units), with the gates in cuDNN's order.
    """
    time, batch, features = x.shape
    net = _Network(kind, time, batch, features, states[0].shape[2])
    # cuDNN sees only addresses, so no array may be of another type than it is told.
    arrays = jax.tree.map(lambda a: a.astype(kind.dtype), (x, states, _packed(net, weights)))
    return _rnn(net, *arrays)


def _packed(net: _Network, weights: list[list[Array]]) -> Array:
    """Put each matrix and bias where cuDNN says that it looks for it."""
    own, base = _described(net, None), 1 << 20  # cuDNN only adds to this address.
    placed: dict[int, Array] = {}
    item = jnp.dtype(net.kind.dtype).itemsize
    for direction, (matrix, recurrent, bias, recurrent_bias) in enumerate(weights):
        for layer, pair in enumerate([*zip(matrix, bias), *zip(recurrent, recurrent_bias)]):
            found: Any = ctypes.c_void_p(), ctypes.c_void_p()
            with own.lock:
                call(
                    "cudnnGetRNNWeightParams",
                    *(own.handle, own.rnn, direction, own.weight_bytes, base, layer),
                    *(own.spare[0], ctypes.byref(found[0]), own.spare[1], ctypes.byref(found[1])),
                )
            placed |= {(at.value - base) // item: part.ravel() for at, part in zip(found, pair)}
    flat, end = [], 0
    for start in sorted(placed):
        flat.append(jnp.pad(placed[start], (start - end, 0)))
        end = start + placed[start].size
    return jnp.pad(jnp.concatenate(flat), (0, own.weight_bytes // item - end))


def _forward(net: _Network, x: Array, states: Any, weights: Array) -> Any:
    def launch(context: Any, out: Any, x: Any, states: Any, weights: Any) -> None:
        y, last, *spaces = out
        own = _described(net, _stream(context))
        with own.lock:
            call(
                "cudnnRNNForward",
                *(own.handle, own.rnn, _FORWARD[net.training], None),
                *(own.x, address(x), own.y, address(y)),
                *_state_arguments(own, states, last),
                *_space_arguments(weights, *spaces),
            )

    y = jax.ShapeDtypeStruct((net.time, net.batch, net.kind.directions * net.units), x.dtype)
    y, last, _, reserve = _callback(launch, (y, states, *_spaces(net)))(x, states, weights)
    return (y, last), (reserve, x, states, weights, y)


def _backward(net: _Network, saved: Any, cotangent: Any) -> Any:
    net = net._replace(training=True)

    def launch(context: Any, out: Any, _: Any, __: Any, given: Any, cotangent: Any) -> None:
        d_weights, reserve, work, d_x, d_states = out
        (x, states, weights, y), (d_y, d_last) = given, cotangent
        own = _described(net, _stream(context))
        with own.lock:
            call(
                "cudnnRNNBackwardData_v8",
                *(own.handle, own.rnn, None),
                *(own.y, address(y), address(d_y), own.x, address(d_x)),
                *_state_arguments(own, states, d_last, d_states),
                *_space_arguments(weights, work, reserve),
            )
            call(
                "cudnnRNNBackwardWeights_v8",
                *(own.handle, own.rnn, "CUDNN_WGRAD_MODE_ADD", None),
                *(own.x, address(x), own.state, address(states[0]), own.y, address(y)),
                *_space_arguments(d_weights, work, reserve),
            )

    reserve, x, states, weights, _ = saved
    # cuDNN adds to the weights' gradient and writes to the reserve, so both go in and come out.
    shapes = (weights, reserve, _spaces(net)[0], x, states)
    d_weights, _, _, d_x, d_states = _callback(launch, shapes, {0: 0, 1: 1})(
        jnp.zeros_like(weights), reserve, saved[1:], cotangent
    )
    return d_x, d_states, d_weights


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _rnn(net: _Network, x: Array, states: Any, weights: Array) -> Any:
    return _forward(net, x, states, weights)[0]


_rnn.defvjp(lambda net, *arrays: _forward(net._replace(training=True), *arrays), _backward)


def _callback(launch: Any, shapes: Any, aliases: Any = None) -> Any:
    from jax.experimental.buffer_callback import buffer_callback

    return buffer_callback(launch, shapes, input_output_aliases=aliases)


def _stream(context: Any) -> int:
    return context.stream


class _Descriptors(NamedTuple):
    handle: Any
    lock: Any  # One thread at a time may use a handle.
    rnn: Any
    x: Any
    y: Any
    state: Any
    spare: Any  # Two tensor descriptors for cuDNN to fill.
    weight_bytes: int


@functools.cache
def _handle(stream: int | None) -> tuple[ctypes.c_void_p, threading.Lock]:
    """A handle belongs to one device, as a stream does. That of no stream answers while tracing."""
    handle = _created("cudnnCreate")
    call("cudnnSetStream", handle, stream)
    return handle, threading.Lock()


@functools.cache
def _described(net: _Network, stream: int | None) -> _Descriptors:
    """Made once and kept, as the compiled programs are, so that a step only launches kernels."""
    kind, (handle, lock) = net.kind, _handle(stream)
    dtype, size = _DTYPES[kind.dtype], ctypes.c_size_t()
    math = "CUDNN_DEFAULT_MATH" if kind.tf32 else "CUDNN_FMA_MATH"
    names = ("Dropout", "RNN", "RNNData", "RNNData", "Tensor", "Tensor", "Tensor")
    dropout, rnn, x, y, state, *spare = (_created(f"cudnnCreate{n}Descriptor") for n in names)
    with lock:
        call("cudnnSetDropoutDescriptor", dropout, handle, 0.0, None, 0, 0)
        call(
            "cudnnSetRNNDescriptor_v8",
            *(rnn, f"CUDNN_RNN_ALGO_{kind.training if net.training else kind.inference}"),
            *(_MODES[kind.mode], "CUDNN_RNN_DOUBLE_BIAS"),
            "CUDNN_BIDIRECTIONAL" if kind.directions == 2 else "CUDNN_UNIDIRECTIONAL",
            *("CUDNN_LINEAR_INPUT", dtype, "CUDNN_DATA_FLOAT"),
            math if kind.dtype == "float32" else "CUDNN_TENSOR_OP_MATH",
            # A projection as wide as the state is no projection. There is one layer.
            *(net.features, net.units, net.units, 1, dropout, "CUDNN_RNN_PADDED_IO_ENABLED"),
        )
        call("cudnnGetRNNWeightSpaceSize", handle, rnn, ctypes.byref(size))
    for data, width in ((x, net.features), (y, kind.directions * net.units)):
        call(
            "cudnnSetRNNDataDescriptor",
            *(data, dtype, "CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED"),
            *(net.time, net.batch, width, _ints(*[net.time] * net.batch), None),
        )
    sizes = _ints(kind.directions, net.batch, net.units)
    strides = _ints(net.batch * net.units, net.units, 1)
    call("cudnnSetTensorNdDescriptor", state, dtype, 3, sizes, strides)
    return _Descriptors(handle, lock, rnn, x, y, state, spare, size.value)


def _created(function: str) -> ctypes.c_void_p:
    pointer = ctypes.c_void_p()
    call(function, ctypes.byref(pointer))
    return pointer


def _spaces(net: _Network) -> list[jax.ShapeDtypeStruct | None]:
    """XLA allocates the work and reserve spaces, so their sizes are asked while tracing."""
    own, sizes = _described(net, None), (ctypes.c_size_t(), ctypes.c_size_t())
    with own.lock:
        call(
            "cudnnGetRNNTempSpaceSizes",
            *(own.handle, own.rnn, _FORWARD[net.training], own.x, *map(ctypes.byref, sizes)),
        )
    work, reserve = (jax.ShapeDtypeStruct((max(size.value, 1),), "uint8") for size in sizes)
    return [work, reserve if net.training else None]


def _space_arguments(*buffers: Any) -> list[Any]:
    """The size in bytes and the address of each flat buffer."""
    sizes = [0 if b is None else b.shape[0] * b.dtype.itemsize for b in buffers]
    return [value for pair in zip(sizes, map(address, buffers)) for value in pair]


def _state_arguments(own: _Descriptors, *states: Any) -> list[Any]:
    """The descriptor and each tuple's h, then the same for c, which only an LSTM has."""
    h, c = zip(*((*state, None)[:2] for state in states))
    return [own.state, *map(address, h), own.state, *map(address, c)]


def _ints(*values: int) -> Any:
    return (ctypes.c_int32 * len(values))(*values)
