"""Times keras_lite beside Keras on JAX and on TensorFlow, PyTorch, torch.compile and ONNX Runtime.

    python benchmarks/race.py [WORKLOAD ...] [--sets usual other real] [--tf-python PYTHON]

Each contender has its own process. They take turns over several rounds, so that a slow minute of
the machine hits them alike, and each keeps its best epoch. Contenders that are not installed are
left out. Each uses a GPU if it finds one.
"""

import argparse
import contextlib
import importlib
import importlib.util
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from workloads import SETS, Epochs, Workload, flops, keras_epochs, repeated

OURS, KERAS, ONNX, CACHED = "keras_lite", "Keras JAX", "ONNX Runtime", "keras_lite, cached"
#: Each contender's package, and its back end.
CONTENDERS = {
    OURS: ("keras_lite", "jax"),
    KERAS: ("keras", "jax"),
    "Keras TF": ("keras", "tensorflow"),
    "PyTorch": ("torch", ""),
    "torch.compile": ("torch", ""),
    ONNX: ("torch", "onnxruntime"),
}
_PEAK, _REPORT = "peak", "figures: "
Figures = dict[str, float]
Row = dict[str, Figures]


def serve(epochs: Epochs) -> None:
    """In a contender's own process: run a cold epoch, and then warm ones for as many seconds as
    each line of the input asks. Each turn ends with a report."""
    deadline, best, started = 0.0, float("inf"), time.perf_counter()

    def goes_on() -> bool:
        nonlocal deadline, best, started
        best = min(best, time.perf_counter() - started)
        if time.perf_counter() >= deadline:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
            print(_REPORT + json.dumps({"epoch": best, "memory": megabytes}), flush=True)
            if not (line := sys.stdin.readline()):
                return False
            deadline, best = time.perf_counter() + float(line), float("inf")
        started = time.perf_counter()
        return True

    epochs(goes_on)


def epochs_of(contender: str, workload: Workload) -> Epochs:
    if contender == _PEAK:
        import jax

        square = jax.numpy.ones((workload.width, workload.width))
        return repeated(lambda: (square @ square).block_until_ready())
    if (package := CONTENDERS[contender][0]) != "torch":
        return keras_epochs(importlib.import_module(package), workload)
    import torch_workloads

    if contender == ONNX:
        return repeated(torch_workloads.onnx_epoch(workload))
    return repeated(torch_workloads.torch_epoch(workload, compiled=contender == "torch.compile"))


@contextlib.contextmanager
def started(
    python: str, contender: str, workload: Workload, **variables: str
) -> Iterator[tuple[Figures, Callable[[float], None]]]:
    """A fresh process after its first epoch: its figures, and what gives it a turn to better them.

    It has no cache of JAX programs unless `variables` name one.
    """
    environment = {k: v for k, v in os.environ.items() if "COMPILATION_CACHE" not in k}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    environment["PYTHONPATH"] = str(Path(__file__).resolve().parents[1])
    environment["KERAS_BACKEND"] = CONTENDERS.get(contender, CONTENDERS[OURS])[1]
    command, start = [python, __file__, "--job", json.dumps([contender, workload])], time.time()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(command, env=environment | variables, stderr=errors, **pipes) as process,
    ):

        def report() -> Figures:
            for line in process.stdout:
                if line.startswith(_REPORT):
                    return json.loads(line.removeprefix(_REPORT))
            errors.seek(0)
            sys.exit(f"{contender} failed on {workload}:\n{errors.read()[-3000:]}")

        def turn(seconds: float) -> None:
            print(seconds, file=process.stdin, flush=True)
            found = report()
            figures["step"] = min(figures["step"], found["epoch"] / workload.steps * 1e3)
            figures["memory"] = found["memory"]

        report()
        figures = {"start": time.time() - start, "step": float("inf")}
        yield figures, turn
        process.kill()  # some take seconds to shut down


def race(workload: Workload, pythons: dict[str, str], args: argparse.Namespace) -> Row:
    """All the contenders' figures for one workload."""
    if workload.task == "fit" or len(workload.shape) < 3:
        pythons = {contender: python for contender, python in pythons.items() if contender != ONNX}
    with contextlib.ExitStack() as stack:
        field = {c: stack.enter_context(started(p, c, workload)) for c, p in pythons.items()}
        for _ in range(args.rounds):
            for _, turn in field.values():
                turn(args.seconds)
    row = {contender: figures for contender, (figures, _) in field.items()}
    if args.disk_cache:
        with tempfile.TemporaryDirectory() as folder:
            cache = {
                "JAX_COMPILATION_CACHE_DIR": folder,
                "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
            }
            for _ in range(2):
                with started(sys.executable, OURS, workload, **cache) as (row[CACHED], _):
                    pass
    print(workload, row, file=sys.stderr, flush=True)
    return row


def peak_gflops(seconds: float, size: int = 2048) -> float:
    """The rate of JAX's float32 product of two large matrices."""
    with started(sys.executable, _PEAK, Workload("", 1, 1, size, ())) as (figures, turn):
        turn(seconds)
    return 2 * size**3 / figures["step"] / 1e6


def _present(rows: dict[str, Row]) -> list[str]:
    return list(dict.fromkeys(contender for row in rows.values() for contender in row))


def _rounded(x: float) -> str:
    return f"{x:.0f}" if x >= 100 else f"{x:.3g}"


def print_table(
    title: str, rows: dict[str, Row], figure: str, ratios: dict[str, Callable[[Row], float]]
) -> None:
    """A Markdown table of one figure, with ratios and their geometric means over the race."""
    contenders = [c for c in _present(rows) if c != CACHED or figure == "start"]
    lines = [[title, *contenders, *ratios], ["---"] * (1 + len(contenders) + len(ratios))]
    for name, row in rows.items():
        figures = [_rounded(row[c][figure]) if c in row else "" for c in contenders]
        lines.append([name, *figures, *(f"{ratio(row):.2f}" for ratio in ratios.values())])
    if ratios:
        means = [statistics.geometric_mean(map(ratio, rows.values())) for ratio in ratios.values()]
        lines.append(["geometric mean", *[""] * len(contenders), *(f"**{m:.2f}**" for m in means)])
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n")


def lead(row: Row) -> float:
    """Our speed as a multiple of the fastest peer's."""
    return min(row[peer]["step"] for peer in row.keys() - {OURS, CACHED}) / row[OURS]["step"]


def report(workloads: dict[str, Workload], rows: dict[str, Row], gflops: float) -> None:
    """Print step time, cold start, peak memory and the share of the matrix-product peak."""
    present = set(_present(rows))
    peers = present - {OURS, CACHED} if OURS in present else set()

    def share(figure: str) -> dict[str, Callable[[Row], float]]:
        if KERAS not in peers:
            return {}
        return {f"share of {KERAS}": lambda row: row[OURS][figure] / row[KERAS][figure]}

    speedups = {}
    if KERAS in peers:
        speedups[f"times {KERAS}"] = lambda row: row[KERAS]["step"] / row[OURS]["step"]
    speedups |= {"times the fastest peer": lead} if peers else {}
    print_table("ms per step", rows, "step", speedups)
    print_table("seconds to the end of epoch 1", rows, "start", share("start"))
    print_table("peak host memory, MB", rows, "memory", share("memory"))
    for name, row in rows.items():
        for figures in row.values():
            figures["peak"] = flops(workloads[name]) / figures["step"] / gflops / 1e4
    print_table(f"% of the peak, {gflops:.0f} GFLOP/s", rows, "peak", {})


def draw(sets: dict[str, dict[str, Row]], path: Path) -> None:
    """A bar for each workload: how many times as fast as its fastest peer we are."""
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "font.size": 9})
    figure, axes = plt.subplots(figsize=(7, 2.3), layout="constrained")
    names, width = list(next(iter(sets.values()))), 0.8 / len(sets)
    for i, (chosen, rows) in enumerate(sets.items()):
        places = [names.index(name) + (i + 0.5) * width - 0.4 for name in rows]
        bars = axes.bar(
            places, [lead(row) for row in rows.values()], width, label=f"{chosen} sizes"
        )
        axes.bar_label(bars, fmt="%.1f", fontsize=7)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_xticks(range(len(names)), [name.replace("_", "\n") for name in names])
    axes.set_ylabel("times the fastest peer")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", help="their names; default all")
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--tf-python", help="a Python that has TensorFlow and Keras")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.7, help="of warm epochs in each turn")
    parser.add_argument("--disk-cache", action="store_true", help="also time a cached start")
    parser.add_argument("--chart", type=Path, help="a picture to draw, of the first two sets")
    parser.add_argument("--job", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.job is not None:
        return serve(epochs_of(args.job[0], Workload(*args.job[1])))
    known = {name: None for chosen in args.sets for name in SETS[chosen]}
    if unknown := set(args.workloads) - set(known):
        parser.error(f"unknown workloads {sorted(unknown)}; use {', '.join(known)}")
    pythons = {}
    for contender in args.contenders:
        if contender == "Keras TF" and args.tf_python:
            pythons[contender] = args.tf_python
        elif contender == OURS or all(
            importlib.util.find_spec(p) for p in CONTENDERS[contender] if p
        ):
            pythons[contender] = sys.executable
        else:
            print(f"{contender} is not installed, so it is left out.", file=sys.stderr)
    # The first import of a package writes its bytecode, which is no part of a usual start.
    for contender in pythons.keys() - {ONNX}:
        with started(pythons[contender], contender, SETS["usual"]["predict"]):
            pass
    results = {}
    for chosen in args.sets:
        workloads = {
            name: w for name, w in SETS[chosen].items() if name in (args.workloads or known)
        }
        if not workloads:
            continue
        gflops = peak_gflops(2 * args.seconds)
        rows = results[chosen] = {
            name: race(workload, pythons, args) for name, workload in workloads.items()
        }
        print(f"## The {chosen} set\n")
        report(workloads, rows, max(gflops, peak_gflops(2 * args.seconds)))
    if args.chart:
        draw({chosen: rows for chosen, rows in results.items() if chosen != "real"}, args.chart)


if __name__ == "__main__":
    main()
