"""Tests and times the cuDNN kernels on a real GPU, in under ten minutes.

    python benchmarks/gpu.py [--only WORDS ...] [--quick]

A time covers one forward and one backward pass. Keras on JAX and PyTorch are timed if they are
installed. Whatever fails, crashes or hangs is listed at the end, and the rest goes on.
"""

import argparse
import importlib.util
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from gpu_cases import CASES, Case

ROOT = Path(__file__).resolve().parents[1]
# The second by which each stage must end, so that time which one leaves goes to the next.
# "standard" is cuDNN without its persistent kernels, in the cases that took them.
STAGES = {
    "cuDNN": 150,
    "PyTorch": 200,
    "portable": 330,
    "tests": 450,
    "Keras": 540,
    "standard": 585,
}
NEEDS = {"PyTorch": "torch", "Keras": "keras", "tests": "pytest"}
OTHERS = ("PyTorch", "Keras", "portable", "standard")
TOLERANCES = {"float32": 0.02, "float16": 0.03, "bfloat16": 0.15}

Results = dict[Case, dict[str, Any]]


def python(arguments: list[str], deadline: float) -> tuple[int | None, str, str]:
    """The exit code, which is None if the time ran out, the output and the errors."""
    variables = dict(PYTHONPATH=str(ROOT), KERAS_BACKEND="jax", JAX_DISABLE_MOST_OPTIMIZATIONS="0")
    command, pipe = [sys.executable, *arguments], subprocess.PIPE
    with subprocess.Popen(
        command, cwd=ROOT, env=os.environ | variables, stdout=pipe, stderr=pipe, text=True
    ) as process:
        try:
            output = process.communicate(timeout=deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            process.kill()
            return None, *process.communicate()
    return process.returncode, *output


def timed(contender: str, cases: list[Case], seconds: float, deadline: float) -> Results:
    """A failure ends its process, as a CUDA error spoils all later calls. A new one goes on."""
    found: list[dict[str, Any]] = []
    while len(found) < len(cases) and time.monotonic() < deadline:
        job = json.dumps([contender, cases[len(found) :], seconds])
        code, output, errors = python([str(ROOT / "benchmarks/gpu_cases.py"), job], deadline)
        found += map(json.loads, re.findall(r"^\{.*\}$", output, re.M))
        print(errors, end="", file=sys.stderr)
        if code:
            causes = re.findall(r"^(?:[\w.]+Error: |Timeout \().*", errors, re.M)
            found.append({"failure": causes[-1] if causes else f"exit code {code}"})
    late = [{"failure": "the time ran out"}] * len(cases)
    return dict(zip(cases, found + late))


def tested(deadline: float) -> list[str]:
    """Run the tests that need a GPU, and return what went wrong."""
    chosen = ["tests/kernels/test_cudnn.py", "-k", "real_gpu"]
    code, output, errors = python(["-m", "pytest", "-q", "-rsfE", "--tb=line", *chosen], deadline)
    print(output, errors, sep="", end="")
    outcome = "the time ran out" if code is None else f"exit code {code}"
    return [] if code == 0 else [f"tests: {outcome}"]


def difference(ours: dict[str, Any], portable: dict[str, Any]) -> float | None:
    """The largest relative error in a sample of any gradient."""
    if "samples" not in ours or "samples" not in portable:
        return None
    found, wanted = np.array(ours["samples"]), np.array(portable["samples"])
    return np.max(np.linalg.norm(found - wanted, axis=1) / np.linalg.norm(wanted, axis=1))


def report(cases: list[Case], results: dict[str, Results]) -> list[str]:
    """Print the table, and return what went wrong."""
    devices = {
        name: {r["device"] for r in own.values() if "ms" in r} for name, own in results.items()
    }
    print("\n" + "; ".join(f"{name} ran on {min(own)}" for name, own in devices.items() if own))
    print("Times are in ms, and in brackets as multiples of cuDNN's. The aim is 1 for PyTorch.\n")
    print("| Case | Kernel | Gradient error | cuDNN |", *(f"{name} |" for name in OTHERS))
    print("|---" * (4 + len(OTHERS)) + "|")
    failures = []
    for case in cases:
        row = {name: results.get(name, {}).get(case, {}) for name in ("cuDNN", *OTHERS)}
        ours, error = row["cuDNN"], difference(row["cuDNN"], row["portable"])
        cells = [case.name, ours.get("kernel", "-"), "-" if error is None else f"{error:.1e}"]
        for name, found in row.items():
            cells.append(f"{found['ms']:.3g}" if "ms" in found else "failed" if found else "-")
            if "ms" in found and "ms" in ours and found is not ours:
                cells[-1] += f" ({found['ms'] / ours['ms']:.2f})"
            if "failure" in found:
                failures.append(f"{name}, {case.name}: {found['failure']}")
        if error is not None and not error <= TOLERANCES[case.dtype]:
            failures.append(f"cuDNN, {case.name}: the gradients are not the portable kernel's")
        print("|", *(f"{cell} |" for cell in cells))
    return failures


def main() -> None:
    start = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", default=[""], help='words of cases, as "GRU 64"')
    parser.add_argument("--quick", action="store_true", help="tiny batches, to try the command")
    args = parser.parse_args()
    cases = [c for c in CASES if any({*w.split()} <= {*c.name.split()} for w in args.only)]
    if not cases:
        parser.error(f"no case has those words; choose from {[case.name for case in CASES]}")
    cases = [case._replace(batch=2, steps=8) for case in cases] if args.quick else cases
    results: dict[str, Results] = {}
    failures = []
    for stage, end in STAGES.items():
        if stage in NEEDS and not importlib.util.find_spec(NEEDS[stage]):
            print(f"Skipping {stage}: `{NEEDS[stage]}` is not installed.", flush=True)
            continue
        print(f"{time.monotonic() - start:3.0f} s: {stage}", flush=True)
        if stage == "tests":
            failures += tested(start + end)
            continue
        own = cases
        if stage == "standard":
            own = [c for c in cases if "persistent" in results["cuDNN"][c].get("kernel", "")]
        results[stage] = timed(stage, own, 0 if args.quick else 0.3, start + end)
    failures += report(cases, results)
    if failures:
        sys.exit("\n".join(["\nFailed:", *failures]))


if __name__ == "__main__":
    main()
