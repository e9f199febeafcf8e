"""The cuDNN binding against NVIDIA's headers and library. This needs their wheel, but no GPU."""

import ctypes
import re
import sys
import threading
from pathlib import Path

import jax
import pytest

from keras_lite.kernels.cudnn import binding, library, limits
from keras_lite.kernels.cudnn.library import CONSTANTS, SIGNATURES
from keras_lite.kernels.recurrent.cells import Cell

SCALARS = {
    "int": "i",
    "int32_t": "i",
    "uint32_t": "u",
    "size_t": "z",
    "float": "f",
    "unsigned long long": "q",
    "cudaStream_t": "p",
}


def installed(name):
    found = [path for root in sys.path for path in Path(root).glob(f"nvidia/*/*/{name}")]
    if not found:
        pytest.skip("needs the cuDNN wheel; `make cuda` runs it")
    return found[0]


@pytest.fixture(scope="module")
def headers():
    names = ("cudnn_adv.h", "cudnn_ops.h", "cudnn_graph.h")
    text = "\n".join(installed(name).read_text(errors="replace") for name in names)
    return re.sub(r"/\*.*?\*/|//[^\n]*", "", text, flags=re.S)


def test_signatures(headers):
    types = dict.fromkeys(re.findall(r"typedef struct \w+ ?\* ?(\w+);", headers), "p")
    types |= (
        dict.fromkeys(re.findall(r"typedef enum[^{;]*\{[^}]*\} ?(\w+)", headers), "i") | SCALARS
    )

    def code(parameter):
        if "*" in parameter or "[" in parameter:
            return "p"
        return types[" ".join(word for word in parameter.split()[:-1] if word != "const")]

    def signature(name):
        declared = re.search(rf"CUDNNWINAPI\s+{name}\(([^)]*)\);", headers)
        return "".join(code(given) for given in declared[1].split(",") if given != "void")

    assert {name: signature(name) for name in SIGNATURES} == SIGNATURES


def test_constants(headers):
    def value(name):
        found = re.search(rf"\b{name}(?: +CUDNN_DEPRECATED_ENUM)? *= *(\d+)", headers)
        return int(found[1]) if found else 1 << int(re.search(rf"{name} \(1U << (\d)", headers)[1])

    assert {name: value(name) for name in CONSTANTS} == CONSTANTS


@pytest.fixture
def cudnn(monkeypatch):
    """The real library. What needs a handle, and so a GPU, is left out."""
    loaded = ctypes.CDLL(str(installed("libcudnn.so.9")))

    def function(name):
        real = library.prototype(name)((name, loaded))
        needs_handle = name in ("cudnnSetDropoutDescriptor", "cudnnGetRNNWeightSpaceSize")
        return (lambda *args: 0) if needs_handle else real

    monkeypatch.setattr(library, "_function", function)
    monkeypatch.setattr(binding, "_handle", lambda stream: (None, threading.Lock()))


def describe(kind, time=5, units=3):
    return binding._described.__wrapped__(binding._Network(kind, time, 8, 128, units), None)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("units", [3, 512])
@pytest.mark.parametrize(
    "cell", [Cell("lstm"), Cell("gru"), Cell("rnn"), Cell("rnn", jax.nn.relu)], ids=lambda c: c.kind
)
def test_cudnn_accepts_our_descriptors(cudnn, monkeypatch, cell, units, dtype):
    monkeypatch.setattr(limits, "capability", lambda: (9, 0))
    for directions in (1, 2):
        x = jax.ShapeDtypeStruct((8, 5, 128), dtype)
        kind = limits.fastest_kind(cell, x, units, directions)
        assert describe(kind, units=units).rnn.value


def test_our_limit_on_steps_is_the_librarys_own(cudnn):
    kind = binding.Kind("gru", "float32", 1, True)
    assert describe(kind, limits._MOST_STEPS).x.value
    with pytest.raises(RuntimeError, match="cudnnSetRNNDataDescriptor failed.*not supported"):
        describe(kind, limits._MOST_STEPS + 1)


def test_the_version_is_the_headers(cudnn):
    text = installed("cudnn_version.h").read_text()
    parts = (re.search(rf"define CUDNN_{part} (\d+)", text)[1] for part in ("MAJOR", "MINOR"))
    assert library.version() == tuple(map(int, parts))
