"""What `gpu.py` times. It runs this file once for each contender, and reads a line for each case.

Each has a process of its own, because JAX and PyTorch may each bring their own cuDNN.
"""

import faulthandler
import itertools
import json
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

HEADS, WIDTHS = 8, (64, 128, 512)
HUNG_AFTER = 90  # seconds


class Case(NamedTuple):
    kind: str
    dtype: str
    width: int
    masked: bool = False  # Rows have random lengths. Attention that is not masked is causal.
    batch: int = 64
    steps: int = 256

    @property
    def name(self) -> str:
        return f"{self.kind} {self.width} {self.dtype}" + " masked" * self.masked


CASES = [
    *itertools.starmap(
        Case, itertools.product(("LSTM", "GRU", "SimpleRNN"), ["float32"], WIDTHS, (False, True))
    ),
    *(Case("LSTM", "float16", width) for width in WIDTHS),
    Case("GRU", "bfloat16", 512),
    *(Case("BiLSTM", "float32", 128, masked) for masked in (False, True)),
    *(Case("attention", "bfloat16", 512, masked, 8, 2048) for masked in (False, True)),
]


def arrays(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """The input, and which steps are valid."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((case.batch, case.steps, case.width), np.float32)
    x = x.reshape(*x.shape[:2], HEADS, -1) if case.kind == "attention" else x
    return x, np.arange(case.steps) < rng.integers(1, case.steps + 1, (case.batch, 1))


def jax_step(case: Case, keras: Any, vendor: bool | None) -> Callable[[], Any]:
    """A step of keras_lite or of Keras, which returns the gradients. `None` is the default path."""
    import jax
    import jax.numpy as jnp

    x, mask = arrays(case)
    x, mask = jnp.asarray(x, case.dtype), jnp.asarray(mask) if case.masked else None
    if case.kind == "attention":
        weights = [x / 2, x / 3]

        def forward(weights: Any, x: Any, mask: Any) -> Any:
            options = dict(mask=mask[:, None, None]) if case.masked else dict(is_causal=True)
            return keras.ops.dot_product_attention(x, *weights, flash_attention=vendor, **options)
    else:
        layer = getattr(keras.layers, case.kind.removeprefix("Bi"))(
            case.width,
            return_sequences=True,
            zero_output_for_mask=True,
            recurrent_initializer="zeros",
            dtype=case.dtype,
            **({} if vendor is None else dict(use_cudnn=vendor)),
        )
        if case.kind.startswith("Bi"):
            layer = keras.layers.Bidirectional(layer, dtype=case.dtype)
        layer.build(x.shape)
        draw, spread = np.random.default_rng(1).standard_normal, 0.5 / case.width**0.5
        weights = [jnp.asarray(spread * draw(v.shape), v.dtype) for v in layer.trainable_variables]
        others = [variable.value for variable in layer.non_trainable_variables]

        def forward(weights: Any, x: Any, mask: Any) -> Any:
            return layer.stateless_call(weights, others, x, mask=mask)[0]

    def loss(*args: Any) -> Any:  # The gradient of a mean would underflow in float16.
        return (forward(*args).astype("float32") ** 2).sum() / case.batch

    step = jax.jit(jax.grad(loss, (0, 1)))
    return lambda: jax.block_until_ready(jax.tree.leaves(step(weights, x, mask)))


def torch_step(case: Case) -> Callable[[], Any]:
    import torch
    from torch import nn

    device, dtype = "cuda" if torch.cuda.is_available() else "cpu", getattr(torch, case.dtype)
    array, mask = arrays(case)
    x = torch.from_numpy(array).to(device, dtype).requires_grad_()
    if case.kind == "attention":
        weights = [(x / n).detach().requires_grad_() for n in (2, 3)]
        keys = torch.from_numpy(mask[:, None, None]).to(device) if case.masked else None

        def forward() -> Any:
            heads = (tensor.transpose(1, 2) for tensor in (x, *weights))
            return nn.functional.scaled_dot_product_attention(*heads, keys, 0.0, not case.masked)
    else:
        make = getattr(nn, case.kind.removeprefix("Simple").removeprefix("Bi"))
        options = dict(batch_first=True, bidirectional=case.kind.startswith("Bi"))
        layer = make(case.width, case.width, **options).to(device, dtype)
        weights, lengths = list(layer.parameters()), torch.from_numpy(mask.sum(axis=1))

        def forward() -> Any:
            if not case.masked:
                return layer(x)[0]
            packed = nn.utils.rnn.pack_padded_sequence(x, lengths, True, False)
            return nn.utils.rnn.pad_packed_sequence(layer(packed)[0], True)[0]

    def step() -> None:
        torch.autograd.grad(forward().float().square().sum() / case.batch, [x, *weights])
        if device == "cuda":
            torch.cuda.synchronize()

    return step


def milliseconds(step: Callable[[], Any], seconds: float) -> float:
    """The fastest of the runs that fit in `seconds`, after one to warm up."""
    step()
    times: list[float] = []
    while not times or sum(times) < seconds:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return min(times) * 1e3


def measure(contender: str, case: Case, seconds: float) -> dict[str, Any]:
    if contender == "PyTorch":
        import torch

        device = torch.cuda.get_device_name() if torch.cuda.is_available() else "cpu"
        return dict(ms=milliseconds(torch_step(case), seconds), device=device)
    import jax

    device = jax.devices()[0].device_kind
    if contender == "Keras":
        import keras

        return dict(ms=milliseconds(jax_step(case, keras, None), seconds), device=device)
    import keras_lite
    from keras_lite.kernels import choice
    from keras_lite.kernels.cudnn import limits

    if contender != "portable" and limits.capability() is None:
        return {}
    step, kernels = jax_step(case, keras_lite, contender != "portable"), []
    with choice.listening(lambda kernel, reason: kernels.append(kernel)):
        gradients = [np.asarray(array, float).ravel() for array in step()]
    pick = np.random.default_rng(0).choice
    samples = [pick(gradient, 256).tolist() for gradient in gradients]
    return dict(ms=milliseconds(step, seconds), device=device, kernel=kernels[-1], samples=samples)


def main(contender: str, cases: list[Any], seconds: float) -> None:
    if contender == "standard":
        from keras_lite.kernels.cudnn import limits

        fastest = limits.fastest_kind
        limits.fastest_kind = lambda *call: fastest(*call).standard()  # type: ignore[assignment]
    for case in cases:
        faulthandler.dump_traceback_later(HUNG_AFTER, exit=True)
        print(json.dumps(measure(contender, Case(*case), seconds)), flush=True)


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
