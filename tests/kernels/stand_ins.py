"""Stand-ins for NVIDIA's kernels, written from the vendor's conventions and not from our code.

They refuse what cuDNN refuses, leave NaN where it may leave anything, and can be neither mapped
nor differentiated twice.
"""

import ctypes
import functools
import itertools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np

from keras_lite.core.logging import warn
from keras_lite.kernels import choice
from keras_lite.kernels.cudnn import binding, flash, library, limits, proof

RELU, TANH, LSTM, GRU = range(4)
GATES = {RELU: 1, TANH: 1, LSTM: 4, GRU: 3}
STANDARD, STATIC, SMALL = 0, 1, 3


def install(monkeypatch, checked=False):
    """Pretend that there is an H100, and return its `Cudnn`. Self-checks run only if `checked`."""
    fake = Cudnn()
    functions = {n: library.prototype(n)(fake.guarded(n)) for n in library.SIGNATURES}
    monkeypatch.setattr(limits, "capability", lambda: (9, 0))
    monkeypatch.setattr(choice, "_tries_native", lambda request: False)
    monkeypatch.setattr(library, "_function", functions.__getitem__)
    monkeypatch.setattr(binding, "_stream", lambda context: 77)
    monkeypatch.setattr(flash, "_cudnn", functools.partial(attention, fake.calls))
    monkeypatch.setattr(choice, "_warn_once", functools.cache(warn))
    for name in ("_handle", "_described"):
        monkeypatch.setattr(binding, name, functools.cache(getattr(binding, name).__wrapped__))
    for name in ("recurrent", "_attention"):
        anew = functools.cache(getattr(proof, name).__wrapped__)
        monkeypatch.setattr(proof, name, anew if checked else lambda kind: "")
    return fake


def sigmoid(z):
    return (1 + np.tanh(z / 2)) / 2


def step(mode, a, b, h, c):
    """One step from the input's term `a` and the state's term `b`: h, c, and their pull-back."""
    z, b = np.split(a + b, GATES[mode], axis=1), np.split(b, GATES[mode], axis=1)
    if mode == LSTM:
        i, f, g, o = sigmoid(z[0]), sigmoid(z[1]), np.tanh(z[2]), sigmoid(z[3])
        squashed = np.tanh(f * c + i * g)

        def pull(dh, dc):
            dc = dc + dh * o * (1 - squashed**2)
            dz = [dc * g * i * (1 - i), dc * c * f * (1 - f), dc * i * (1 - g**2)]
            dz = np.hstack([*dz, dh * squashed * o * (1 - o)])
            return dz, dz, 0, dc * f

        return o * squashed, f * c + i * g, pull
    if mode == GRU:
        r, u = sigmoid(z[0]), sigmoid(z[1])
        n = np.tanh(z[2] - b[2] + r * b[2])

        def pull(dh, dc):
            dn = dh * (1 - u) * (1 - n**2)
            gates = [dn * b[2] * r * (1 - r), dh * (h - n) * u * (1 - u)]
            return np.hstack([*gates, dn]), np.hstack([*gates, dn * r]), dh * u, dc

        return (1 - u) * n + u * h, c, pull
    new = np.tanh(z[0]) if mode == TANH else np.maximum(z[0], 0)
    slope = 1 - new**2 if mode == TANH else new > 0
    return new, c, lambda dh, dc: (dh * slope, dh * slope, 0, dc)


def recur(mode, x, h0, c0, *weights, cotangents=None):
    """cuDNN's recurrence: y, h and c, or given `cotangents`, the gradients of the arrays.

    `weights` has W, R, bW and bR for each direction, gates stacked.
    """
    y, hn, cn = np.zeros((*x.shape[:2], len(h0), h0.shape[2])), h0.copy(), c0.copy()
    dx, dh0, dc0, *d_weights = gradients = [np.zeros_like(a) for a in (x, h0, c0, *weights)]
    for d in range(len(h0)):
        (w, r, bw, br), h, c, tape = weights[4 * d : 4 * d + 4], h0[d], c0[d], []
        for t in range(len(x))[:: -1 if d else 1]:
            y[t, :, d], c, pull = step(mode, x[t] @ w.T + bw, h @ r.T + br, h, c)
            tape.append((t, h, pull))
            h = y[t, :, d]
        hn[d], cn[d] = h, c
        if cotangents:
            dy, dh, dc = cotangents[0].reshape(y.shape), cotangents[1][d], cotangents[2][d]
            for t, h, pull in reversed(tape):
                da, db, dh, dc = pull(dh + dy[t, :, d], dc)
                dx[t] += da @ w
                dh = dh + db @ r
                parts = da.T @ x[t], db.T @ h, da.sum(0), db.sum(0)
                for total, part in zip(d_weights[4 * d :], parts):
                    total += part
            dh0[d], dc0[d] = dh, dc
    return gradients if cotangents else (y.reshape(*x.shape[:2], -1), hn, cn)


def attention(calls, query, key, value, bias=None, mask=None, **options):
    """`jax.nn.dot_product_attention(implementation="cudnn")`, with its limits."""
    assert query.dtype in (jnp.float16, jnp.bfloat16) and query.shape[-1] % 8 == 0
    assert query.shape[1] % 2 == key.shape[1] % 2 == 0
    assert all(x is None or x.shape[2:] == (query.shape[1], key.shape[1]) for x in (bias, mask))
    assert (options.get("local_window_size") or (0, 0))[1] == 0
    lengths = options.get("key_value_seq_lengths")
    calls.append("lengths" if lengths is not None else "plain" if bias is mask else "pairs")
    arrays = [x.astype("float32") for x in (query, key, value)]
    output = jax.nn.dot_product_attention(*arrays, bias, mask, **options).astype(query.dtype)
    if bias is not None:
        assert bias.dtype == query.dtype and mask is None
        output *= jnp.where(jnp.isfinite(bias).all(), 1, jnp.nan)
    if mask is not None:
        output *= jnp.where(mask.any(-1).swapaxes(1, 2)[..., None], 1, jnp.nan)
    if lengths is not None:
        output *= jnp.where(lengths > 0, 1, jnp.nan)[:, None, None, None]
    return output


def view(address, dtype, *shape):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_char * size).from_address(address), dtype).reshape(shape)


class Cudnn:
    """libcudnn on host memory. Methods take the arguments of NVIDIA's headers."""

    DTYPES = {0: np.float32, 2: np.float16, 9: ml_dtypes.bfloat16}
    version = 91300

    def __init__(self):
        self.objects, self.ids, self.error = {}, itertools.count(1), ""
        self.calls, self.algorithms = [], set()

    def guarded(self, name):
        def call(*args):
            try:
                return getattr(self, "create" if "Create" in name else name)(*args) or 0
            except Exception as error:  # noqa: BLE001 - C cannot carry it; ctypes would drop it
                self.error = str(error) or repr(error)
                return 3000

        return call

    def create(self, out):
        view(out, np.uint64)[...] = number = next(self.ids)
        self.objects[number] = SimpleNamespace()

    def cudnnGetVersion(self):
        return self.version

    def cudnnGetLastErrorString(self, text, size):
        message = self.error.encode()[: size - 1]
        ctypes.memmove(text, message, len(message))

    def cudnnSetStream(self, handle, stream):
        self.objects[handle].stream = stream

    def cudnnSetDropoutDescriptor(self, descriptor, handle, rate, states, size, seed):
        assert rate == 0

    def cudnnSetTensorNdDescriptor(self, descriptor, dtype, rank, sizes, strides):
        sizes, strides = (view(address, np.int32, rank).tolist() for address in (sizes, strides))
        assert strides == [sizes[1] * sizes[2], sizes[2], 1]
        vars(self.objects[descriptor]).update(dtype=self.DTYPES[dtype], shape=sizes)

    def cudnnSetRNNDescriptor_v8(self, descriptor, algo, mode, biases, both, inputs, dtype, *rest):
        precision, math, features, units, projection, layers, dropout, flags = rest
        assert (biases, inputs, precision, layers, flags) == (2, 0, 0, 1, 1)
        assert projection == units and dropout in self.objects and math in (0, 1, 3)
        assert algo == STANDARD or dtype != 9
        assert algo != SMALL or units <= (192 if mode in (LSTM, GRU) else 384)
        # The layout is ours to choose, so it is a strange one: backwards, with gaps.
        places, end = {}, 3
        for key in reversed(list(itertools.product(range(1 + both), range(2 * GATES[mode])))):
            for kind, shape in enumerate(
                [(units, units if key[1] >= GATES[mode] else features), (units,)]
            ):
                places[*key, kind], end = (end, shape), end + int(np.prod(shape)) + 1
        dtype = np.dtype(self.DTYPES[dtype])
        net = vars(self.objects[descriptor])
        net.update(algo=algo, mode=mode, both=both, units=units, dtype=dtype, places=places)
        net.update(size=end * dtype.itemsize)

    def cudnnSetRNNDataDescriptor(
        self, descriptor, dtype, layout, time, batch, width, lengths, fill
    ):
        assert layout == 0 and time <= 65535 and (view(lengths, np.int32, batch) == time).all()
        vars(self.objects[descriptor]).update(dtype=self.DTYPES[dtype], shape=(time, batch, width))

    def cudnnGetRNNWeightSpaceSize(self, handle, rnn, size):
        view(size, np.uint64)[...] = self.objects[rnn].size

    def cudnnGetRNNWeightParams(self, handle, rnn, direction, size, space, layer, *outputs):
        net = self.objects[rnn]
        for kind, out in enumerate(outputs[1::2]):
            offset = net.places[direction, layer, kind][0] * net.dtype.itemsize
            view(out, np.uint64)[...] = space + offset

    def cudnnGetRNNTempSpaceSizes(self, handle, rnn, training, x, work, reserve):
        view(work, np.uint64)[...] = 24
        view(reserve, np.uint64)[...] = training * 8 * np.prod(self.objects[x].shape)

    def read(self, descriptor, address):
        """A view of a tensor. For a null pointer, zeros that nobody sees."""
        own = self.objects[descriptor]
        return view(address, own.dtype, *own.shape) if address else np.zeros(own.shape, own.dtype)

    def weights(self, net, size, space):
        """Views of each gate's part of W, R, bW and bR, for each direction."""
        assert size == net.size
        gates = GATES[net.mode]
        return [
            [
                view(space + start * net.dtype.itemsize, net.dtype, *shape)
                for start, shape in (net.places[d, first + g, kind] for g in range(gates))
            ]
            for d in range(1 + net.both)
            for kind in (0, 1)
            for first in (0, gates)
        ]

    def arrays(self, net, x, h, c, size, space):
        return [
            np.float64(a) for a in (x, h, c, *map(np.concatenate, self.weights(net, size, space)))
        ]

    def cudnnRNNForward(self, handle, rnn, training, lengths, xd, x, yd, y, hd, hx, hy, *rest):
        cd, cx, cy, size, space, work_size, work, reserve_size, reserve = rest
        net, x = self.objects[rnn], self.read(xd, x)
        assert self.objects[handle].stream == 77 and work_size == 24 and work
        assert bool(reserve) == bool(training) and reserve_size == training * 8 * x.size
        arrays = self.arrays(net, x, self.read(hd, hx), self.read(cd, cx), size, space)
        for target, result in zip([(yd, y), (hd, hy), (cd, cy)], recur(net.mode, *arrays)):
            self.read(*target)[...] = result
        if training:  # The backward pass is not given x, so it can work only with this reserve.
            view(reserve, float, *x.shape)[...] = arrays[0] * 2**net.algo
        self.calls.append("training" if training else "inference")
        self.algorithms.add(net.algo)

    def cudnnRNNBackwardData_v8(self, handle, rnn, lengths, yd, y, dy, xd, dx, hd, hx, *rest):
        dhy, dhx, cd, cx, dcy, dcx, size, space, _, _, _, reserve = rest
        net, kept = self.objects[rnn], view(reserve, float, *self.objects[xd].shape)
        assert net.algo != SMALL or net.units <= (128 if net.mode in (LSTM, GRU) else 256)
        x, kept[...] = kept / 2**net.algo, np.nan
        arrays = self.arrays(net, x, self.read(hd, hx), self.read(cd, cx), size, space)
        cotangents = [np.float64(self.read(*at)) for at in [(yd, dy), (hd, dhy), (cd, dcy)]]
        gradients = recur(net.mode, *arrays, cotangents=cotangents)
        for target, gradient in zip([(xd, dx), (hd, dhx), (cd, dcx)], gradients):
            with np.errstate(over="ignore"):  # That of the feature which marks padding is unused.
                self.read(*target)[...] = gradient
        net.left = gradients[3:], *arrays[:2]

    def cudnnRNNBackwardWeights_v8(self, handle, rnn, mode, lengths, xd, x, hd, hx, yd, y, *rest):
        net = self.objects[rnn]
        gradients, first_x, first_h = net.left
        assert mode == 0 and (self.read(xd, x) == first_x).all()
        assert (self.read(hd, hx) == first_h).all()
        for gates, gradient in zip(self.weights(net, *rest[:2]), gradients):
            for gate, part in zip(gates, np.split(gradient, len(gates))):
                gate += part.astype(gate.dtype)
