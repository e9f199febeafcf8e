"""Times GPT-2's decoding in float32, int8 and int4, beside transformers and keras-hub on Keras.

    pip install torch transformers && pip install --no-deps keras-hub kagglehub regex
    python benchmarks/generation.py [--model NAME_OR_FOLDER] [--only check|size|time]

It first checks examples/gpt2.py against transformers, and gives each mode's size and perplexity.
keras-hub is left out if it is not installed.
"""

import argparse
import functools
import importlib.util
import itertools
import os
import pydoc_data.topics
import re
import runpy
import time
from pathlib import Path

import numpy as np
import torch
import transformers

import keras_lite as keras

#: What `quantize` is given. By default, as in Keras, int8 rounds each product's inputs too.
MODES = {
    "float32": None,
    "int8": keras.quantizers.Int8QuantizationConfig(),
    "int8, weights only": keras.quantizers.Int8QuantizationConfig(activation_quantizer=None),
    "int4": keras.quantizers.Int4QuantizationConfig(),
}
TEXT = (
    "The lighthouse keeper climbed the stairs each evening, trimmed the wick, and wrote the "
    "weather in a book that nobody had asked to see for eleven years. "
)
#: Batch size, prompt length and options.
CASES = {
    "greedy": (1, 16, {}),
    "greedy, batch of 8": (8, 16, {}),
    "greedy, prompt of 200": (1, 200, {}),
    "top-k 50": (1, 16, dict(top_k=50)),
    "top-p 0.9": (1, 16, dict(top_p=0.9)),
}


def their_generate(model, ids, count, top_k=0, top_p=1.0):
    """Exactly `count` new ids for each row."""
    sampling = dict(do_sample=True, top_k=top_k, top_p=top_p) if top_k or top_p < 1 else {}
    ids = torch.tensor(ids)
    options = dict(attention_mask=torch.ones_like(ids), eos_token_id=[], pad_token_id=0)
    with torch.inference_mode():
        result = model.generate(ids, max_new_tokens=count, **options, **sampling)
    return result[:, ids.shape[1] :].numpy()


def keras_hub_generator(name):
    """Like `their_generate`, for greedy decoding by keras-hub on Keras's JAX back end."""
    os.environ["KERAS_BACKEND"] = "jax"
    from keras.src import backend
    from keras.src.backend.common import masking

    # keras-hub 0.32 looks for these where Keras 3.16 no longer has them.
    backend.get_keras_mask, backend.set_keras_mask = masking.get_keras_mask, masking.set_keras_mask
    import keras_hub

    backbone = keras_hub.models.GPT2Backbone.from_preset(f"hf://{name}")
    model = keras_hub.models.GPT2CausalLM(backbone, preprocessor=None)
    model.compile(sampler="greedy")

    def generate(ids, count):
        padded = np.pad(ids, [(0, 0), (0, count)]).astype("int32")
        known = np.broadcast_to(np.arange(padded.shape[1]) < ids.shape[1], padded.shape)
        result = model.generate({"token_ids": padded, "padding_mask": known}, stop_token_ids=None)
        return np.asarray(result["token_ids"])[:, ids.shape[1] :]

    return generate


def check(ours, theirs, ids, count):
    """Print how far the logits are apart, and fail unless they and the continuations agree."""
    with torch.inference_mode():
        expected = theirs(torch.tensor(ids[None, :64])).logits.numpy()
    error = np.abs(ours.predict_on_batch(ids[None, :64]) - expected).max()
    print(f"Largest difference of logits over 64 positions: {error:.1e}")
    assert error < 1e-3
    prompts = [ids[:12], ids[3:8]]
    expected = [their_generate(theirs, prompt[None], count)[0] for prompt in prompts]
    for use_cache in (True, False):
        found = keras.text.generate(ours, prompts, count, use_cache=use_cache)
        np.testing.assert_array_equal(found, expected)
    print(f"Greedy continuations of {count} tokens are the same, with the cache and without.\n")


def seconds(function, *args, **kwargs):
    start = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start


def perplexity(model, windows):
    losses = [
        keras.losses.sparse_categorical_crossentropy(
            window[1:], model.predict_on_batch(window[None, :-1])[0], from_logits=True
        )
        for window in windows
    ]
    return np.exp(np.mean(losses))


def added_megabytes(function):
    """How far the process's resident memory rises during `function`, on Linux."""

    def status(name):
        return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status("VmRSS")
    function()
    return status("VmHWM") - before


def mixtures(load, encode):
    """Models whose word table, which rounding hurts most, is int8 with its inputs as they are."""
    sample = dict(num_samples=16, sequence_length=128)
    text = [" ".join(pydoc_data.topics.topics["specialnames"].split())]
    kinds = {"int8": MODES["int8"], "int4": MODES["int4"]}
    kinds |= {"GPTQ": keras.quantizers.GPTQConfig, "AWQ": keras.quantizers.AWQConfig}
    for name, config in kinds.items():
        model = load()
        if isinstance(config, type):
            structure = {
                "pre_block_layers": [model.get_layer("wte"), model.get_layer("wpe")],
                "sequential_blocks": [x for x in model.layers if re.fullmatch(r"h\d+", x.name)],
            }
            config = config(text, encode, **sample, quantization_layer_structure=structure)
        model.quantize(config=config, filters=lambda layer: layer.name != "wte", verbose=False)
        model.quantize(config=MODES["int8, weights only"], filters="wte", verbose=False)
        yield f"{name} blocks", model


def sizes(models, windows, count):
    """Print each mode's weights, what decoding adds to them, and its perplexity on `windows`."""
    print("| mode | weights, MB | times smaller | decoding adds, MB | perplexity | change |")
    print("|---|---|---|---|---|---|")
    rows = []
    for mode, model in models:
        decode = functools.partial(keras.text.generate, model, windows[:1, :16], count)
        decode()
        size = sum(weight.value.nbytes for weight in model.weights) / 2**20
        rows.append((mode, size, added_megabytes(decode), perplexity(model, windows)))
    for mode, size, added, found in rows:
        memory = f"{size:.0f} | {rows[0][1] / size:.1f} | {added:.0f}"
        print(f"| {mode} | {memory} | {found:.2f} | {found / rows[0][3] - 1:+.1%} |")
    print()


def race(contenders, ids, count, repeats):
    """Print new tokens per second, with the prompt's time counted, in the best of `repeats`."""
    print(f"| tokens per second | {' | '.join(contenders)} | int8, times the fastest float32 |")
    print("|---" * (len(contenders) + 2) + "|")
    for name, (batch, length, options) in CASES.items():
        prompts = np.stack([ids[i : i + length] for i in range(batch)])
        field = {c: run for c, run in contenders.items() if not (options and c == "keras-hub")}
        times = [
            [seconds(run, prompts, count, **options) for run in field.values()]
            for _ in range(1 + repeats)  # the first compiles
        ]
        rates = dict(zip(field, batch * count / np.min(times, axis=0)))
        cells = [f"{rates[c]:.0f}" if c in rates else "" for c in contenders]
        fastest = max(rate for c, rate in rates.items() if not MODES.get(c))
        print(f"| {name} | {' | '.join(cells)} | {rates['int8'] / fastest:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--only", choices=["check", "size", "time"])
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--text", type=Path, help="for the perplexity; by default Python's manual")
    args = parser.parse_args()
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples/gpt2.py"))
    folder = example["locate"](args.model)
    models = {mode: example["load"](folder) for mode in MODES}
    for mode in filter(MODES.get, MODES):
        models[mode].quantize(config=MODES[mode], verbose=False)
    theirs = transformers.GPT2LMHeadModel.from_pretrained(folder, use_kernels=False)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    ids = np.array(tokenizer.encode(TEXT * 8))
    if args.only in (None, "check"):
        check(models["float32"], theirs, ids, args.tokens)
    if args.only in (None, "size"):
        text = args.text.read_text() if args.text else pydoc_data.topics.topics["types"]
        tokens = tokenizer.encode(" ".join(text.split()))[:4096]
        windows = np.reshape(tokens[: len(tokens) // 512 * 512], (-1, 512))
        mixed = mixtures(lambda: example["load"](folder), tokenizer.encode)
        sizes(itertools.chain(models.items(), mixed), windows, args.tokens)
    if args.only in (None, "time"):
        contenders = {mode: functools.partial(keras.text.generate, models[mode]) for mode in MODES}
        contenders["transformers"] = functools.partial(their_generate, theirs)
        if importlib.util.find_spec("keras_hub"):
            contenders["keras-hub"] = keras_hub_generator(args.model)
        race(contenders, ids, args.tokens, args.repeats)


if __name__ == "__main__":
    main()
