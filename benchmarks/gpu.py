"""Runs the tests of the cuDNN kernels on a real GPU, then times them.

    python benchmarks/gpu.py [--only CASE ...] [--quick]

A time covers one forward and one backward pass. PyTorch is timed if it is installed. With no GPU
the tests are skipped, and only the portable kernels are timed.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
HEADS, TARGET = 8, 0.9


class Case(NamedTuple):
    kind: str
    dtype: str
    shape: tuple[int, int, int] = (64, 256, 512)  # batch, time and width
    ragged: bool = False  # Rows of random lengths, read in both directions.


CASES = {
    "LSTM": Case("LSTM", "float32"),
    "masked BiLSTM": Case("LSTM", "float32", ragged=True),
    "float16 LSTM": Case("LSTM", "float16"),
    "GRU": Case("GRU", "float32"),
    "SimpleRNN": Case("SimpleRNN", "float32"),
    "causal attention": Case("attention", "bfloat16", (8, 2048, 512)),
}


def arrays(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """The input and each row's length."""
    rng, (batch, steps, _) = np.random.default_rng(0), case.shape
    x = rng.standard_normal(case.shape, np.float32)
    x = x.reshape(batch, steps, HEADS, -1) if case.kind == "attention" else x
    return x, rng.integers(1, steps + 1, batch)


def our_step(case: Case, vendor: bool) -> Callable[[], object] | None:
    import jax

    from keras_lite import layers, ops
    from keras_lite.kernels.cudnn.limits import capability

    if vendor and (capability() or ()) < (8, 0):
        return None
    x, lengths = arrays(case)
    x, mask = jax.numpy.asarray(x, case.dtype), None
    if case.kind == "attention":
        weights = [x / 2, x / 3]

        def forward(weights: Any, x: Any, mask: Any) -> Any:
            return ops.dot_product_attention(x, *weights, is_causal=True, flash_attention=vendor)
    else:
        options = dict(return_sequences=True, use_cudnn=vendor, dtype=case.dtype)
        layer = getattr(layers, case.kind)(x.shape[2], **options)
        if case.ragged:
            layer = layers.Bidirectional(layer, dtype=case.dtype)
            mask = jax.numpy.arange(x.shape[1]) < lengths[:, None]
        layer.build(x.shape)
        weights = [variable.value for variable in layer.trainable_variables]
        others = [variable.value for variable in layer.non_trainable_variables]

        def forward(weights: Any, x: Any, mask: Any) -> Any:
            return layer.stateless_call(weights, others, x, mask=mask)[0]

    step = jax.jit(jax.grad(lambda *args: (forward(*args) ** 2).mean(), (0, 1)))
    return lambda: jax.block_until_ready(step(weights, x, mask))


def torch_step(case: Case, gpu: bool) -> Callable[[], object] | None:
    import torch
    from torch import nn

    if gpu and not torch.cuda.is_available():
        return None
    device, dtype = "cuda" if gpu else "cpu", getattr(torch, case.dtype)
    array, lengths = arrays(case)
    x = torch.from_numpy(array).to(device, dtype).requires_grad_()
    if case.kind == "attention":
        weights = [(x / n).detach().requires_grad_() for n in (2, 3)]

        def forward() -> Any:
            heads = (tensor.transpose(1, 2) for tensor in (x, *weights))
            return nn.functional.scaled_dot_product_attention(*heads, is_causal=True)
    else:
        make, width = getattr(nn, case.kind.removeprefix("Simple")), x.shape[2]
        layer = make(width, width, batch_first=True, bidirectional=case.ragged).to(device, dtype)
        weights = list(layer.parameters())

        def forward() -> Any:
            if not case.ragged:
                return layer(x)[0]
            packed = nn.utils.rnn.pack_padded_sequence(x, lengths.tolist(), True, False)
            return nn.utils.rnn.pad_packed_sequence(layer(packed)[0], True)[0]

    def step() -> None:
        torch.autograd.grad(forward().square().mean(), [x, *weights])
        if gpu:
            torch.cuda.synchronize()

    return step


def milliseconds(step: Callable[[], object] | None, seconds: float) -> float | None:
    """The fastest of the runs that fit in `seconds`, after one to warm up."""
    if step is None:
        return None
    step()
    times: list[float] = []
    while not times or sum(times) < seconds:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return min(times) * 1e3


def measure(contender: str, names: list[str], quick: bool, gpu: bool = False) -> dict[str, Any]:
    """In a contender's own process, because JAX and PyTorch may each bring their own cuDNN."""
    cases = {n: CASES[n]._replace(shape=(2, 8, 64)) if quick else CASES[n] for n in names}
    seconds = 0 if quick else 1
    if contender == "torch":
        return {name: milliseconds(torch_step(case, gpu), seconds) for name, case in cases.items()}
    import jax

    times = {
        name: [milliseconds(our_step(case, vendor), seconds) for vendor in (True, False)]
        for name, case in cases.items()
    }
    return {**times, "device": jax.devices()[0].device_kind, "gpu": jax.default_backend() == "gpu"}


def python(*arguments: str, **options: Any) -> subprocess.CompletedProcess[str]:
    environment = os.environ | {"PYTHONPATH": str(ROOT), "JAX_DISABLE_MOST_OPTIMIZATIONS": "0"}
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, env=environment, **options)


def spawn(*job: object) -> dict[str, Any]:
    done = python(__file__, "--job", json.dumps(job), stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to try the command")
    parser.add_argument("--job", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.job:
        print(json.dumps(measure(*args.job)))
        return
    tests = python("-m", "pytest", "-q", "-rsfE", "tests/kernels/test_cudnn.py", "-k", "real_gpu")
    if tests.returncode:
        sys.exit("The GPU tests failed, so nothing is timed.")
    ours, theirs = spawn("ours", args.only, args.quick), {}
    if importlib.util.find_spec("torch"):
        theirs = spawn("torch", args.only, args.quick, ours["gpu"])
    print(f"\n| ms on {ours['device']} | cuDNN | portable | PyTorch | × portable | × PyTorch |")
    print("|---" * 6 + "|")
    for name in args.only:
        times = [*ours[name], theirs.get(name)]
        ratios = [times[0] and other and other / times[0] for other in times[1:]]
        print(f"| {name} |", *("- |" if x is None else f"{x:.3g} |" for x in times + ratios))
    print(f"\nThe aim for cuDNN is {TARGET} times PyTorch's speed or more.")


if __name__ == "__main__":
    main()
