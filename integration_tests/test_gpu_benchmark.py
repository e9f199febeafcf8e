"""`benchmarks/gpu.py`, as far as it runs without a GPU."""

import importlib
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.kernels import stand_ins

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module("gpu")


def test_the_command_says_why_it_skips_and_times_the_rest():
    command = [sys.executable, BENCHMARKS / "gpu.py", "--quick", "--only", "GRU 64 masked"]
    done = subprocess.run(
        command, env=os.environ | {"JAX_PLATFORMS": "cpu"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "needs JAX on an NVIDIA GPU" in done.stdout
    name, *_, keras, portable, _ = done.stdout.splitlines()[-1].strip("| ").split(" | ")
    assert name == "GRU 64 float32 masked" and float(keras) > 0 and float(portable) > 0


def test_a_failure_does_not_cancel_the_cases_after_it(gpu):
    cases = [gpu.Case(kind, "float32", 4, batch=2, steps=3) for kind in ("Absent", "SimpleRNN")]
    failed, timed = gpu.timed("portable", cases, 0, time.monotonic() + 300).values()
    assert "AttributeError" in failed["failure"] and timed["ms"] > 0


def test_wrong_gradients_at_the_timed_size_are_reported(gpu, monkeypatch, capsys):
    stand_ins.install(monkeypatch)
    measure = importlib.import_module("gpu_cases").measure
    case, right = gpu.Case("LSTM", "float32", 4, True, batch=2, steps=3), stand_ins.recur
    results = {name: {case: measure(name, case, 0)} for name in ("cuDNN", "portable")}
    assert gpu.report([case], results) == []
    assert "| LSTM 4 float32 masked | cuDNN persistent |" in capsys.readouterr().out
    monkeypatch.setattr(stand_ins, "recur", lambda *a, **k: [0.9 * x for x in right(*a, **k)])
    results["cuDNN"][case] = measure("cuDNN", case, 0)
    assert "not the portable kernel's" in gpu.report([case], results)[0]
