"""Build GPT-2 from keras_lite's layers, load published weights, and continue a prompt.

It needs `pip install huggingface_hub safetensors tokenizers`. `--quick` needs no download: it
continues a few ids with a tiny model of random weights.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

import keras_lite as keras
from keras_lite import layers

TINY = dict(vocab_size=50, n_positions=64, n_embd=8, n_head=2, n_layer=1, layer_norm_epsilon=1e-5)


@keras.saving.register_keras_serializable("gpt2")
def gelu_new(x):
    return keras.activations.gelu(x, approximate=True)


def build(config):
    width, epsilon = config["n_embd"], config["layer_norm_epsilon"]
    ids = keras.Input((None,), dtype="int32")
    words = layers.ReversibleEmbedding(config["vocab_size"], width, name="wte")
    x = layers.LearnedPositions(config["n_positions"], name="wpe")(words(ids))
    for i in range(config["n_layer"]):
        x = layers.TransformerBlock(
            config["n_head"],
            config.get("n_inner") or 4 * width,
            causal=True,
            activation=gelu_new,
            epsilon=epsilon,
            name=f"h{i}",
        )(x)
    x = layers.LayerNormalization(epsilon=epsilon, name="ln_f")(x)
    return keras.Model(ids, words(x, reverse=True), name="gpt2")


def load(folder):
    """The model in a folder with `config.json` and `model.safetensors`."""
    config = json.loads((folder / "config.json").read_text())
    if (config.get("model_type"), config.get("activation_function")) != ("gpt2", "gelu_new"):
        raise ValueError(f"{folder} holds no GPT-2; give a model such as distilbert/distilgpt2.")
    stored = load_file(folder / "model.safetensors")
    stored = {name.removeprefix("transformer."): array for name, array in stored.items()}

    def pair(name):
        return [stored.pop(f"{name}.weight"), stored.pop(f"{name}.bias")]

    model = build(config)
    for name in ("wte", "wpe"):
        model.get_layer(name).set_weights([stored.pop(f"{name}.weight")])
    model.get_layer("ln_f").set_weights(pair("ln_f"))
    for i in range(config["n_layer"]):
        block = model.get_layer(f"h{i}")
        block.attention_norm.set_weights(pair(f"h.{i}.ln_1"))
        block.feedforward_norm.set_weights(pair(f"h.{i}.ln_2"))
        block.hidden_dense.set_weights(pair(f"h.{i}.mlp.c_fc"))
        block.output_dense.set_weights(pair(f"h.{i}.mlp.c_proj"))
        # The file joins the query, key and value projections, and gives heads no axis.
        thirds = zip(*(np.split(array, 3, axis=-1) for array in pair(f"h.{i}.attn.c_attn")))
        arrays = [array for third in thirds for array in third] + pair(f"h.{i}.attn.c_proj")
        for weight, array in zip(block.attention.weights, arrays, strict=True):
            weight.assign(array.reshape(weight.shape))
    return model


def load_tokenizer(folder):
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # from 1.0 on


def locate(source):
    """A local folder as it is, or the download of a model on Hugging Face."""
    if Path(source).is_dir():
        return Path(source)
    from huggingface_hub import snapshot_download

    files = ["config.json", "model.safetensors", "tokenizer.json"]
    return Path(snapshot_download(source, allow_patterns=files))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", nargs="*", default=["The history of the alphabet begins"])
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name or a folder")
    parser.add_argument("--tokens", type=int, default=40)
    parser.add_argument("--temperature", type=float)
    parser.add_argument("--top-k", type=int)
    parser.add_argument("--top-p", type=float)
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    sampling = dict(temperature=args.temperature, top_k=args.top_k, top_p=args.top_p)
    if args.quick:
        print(keras.text.generate(build(TINY), [[1, 2, 3], [4]], args.tokens, **sampling))
        return
    folder = locate(args.model)
    tokenizer = load_tokenizer(folder)
    prompts = [tokenizer.encode(prompt).ids for prompt in args.prompts]
    (end,) = tokenizer.encode("<|endoftext|>").ids
    rows = keras.text.generate(load(folder), prompts, args.tokens, stop_tokens=end, **sampling)
    for prompt, row in zip(args.prompts, rows):
        print(prompt + tokenizer.decode(row.tolist()), end="\n\n")


if __name__ == "__main__":
    main()
