"""Fine-tune GPT-2 on a text file with LoRA, save it, reload it, quantize it and generate.

It needs what `gpt2.py` needs. The default text comes from Debian's `fortunes` package. `--quick`
needs no download: it tunes a tiny model of random weights on the letters of this docstring.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import gpt2
import numpy as np

import keras_lite as keras
from keras_lite import layers

LENGTH = 48
CONFIGS = {
    # GPT-2 has a few huge activations, beside which the others would round to almost nothing.
    "int8": keras.quantizers.Int8QuantizationConfig(activation_quantizer=None),
    "int4": keras.quantizers.Int4QuantizationConfig(),
}


def windows(ids):
    """Rows of ids and of the id after each: the first tenth to test on, the rest to train on."""
    rows = np.int32(ids[: len(ids) // (LENGTH + 1) * (LENGTH + 1)]).reshape(-1, LENGTH + 1)
    if len(rows) < 2:
        sys.exit(f"The text has only {len(ids)} tokens; give one with {2 * LENGTH + 2} or more.")
    return [(part[:, :-1], part[:, 1:]) for part in np.split(rows, [max(len(rows) // 10, 1)])]


def add_adapters(model, rank):
    """Freeze everything but an adapter on each feed-forward layer."""
    for weight in model.weights:
        weight.trainable = False
    for block in model.layers:
        if isinstance(block, layers.TransformerBlock):
            block.hidden_dense.enable_lora(rank)
            block.output_dense.enable_lora(rank)


def report(stage, model, test):
    perplexity = np.exp(model.evaluate(*test, batch_size=4, verbose=0))
    megabytes = sum(weight.value.nbytes for weight in model.weights) / 1e6
    print(f"{stage}: perplexity {perplexity:.1f}, {megabytes:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text", type=Path, default=Path("/usr/share/games/fortunes/startrek"))
    parser.add_argument("--prompt", default="Captain, the")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name or a folder")
    parser.add_argument("--rank", type=int, default=8)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--mode", choices=CONFIGS, default="int8")
    parser.add_argument("--output", type=Path, help="a .keras file in which to keep the model")
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    if args.quick:
        model, text = gpt2.build(gpt2.TINY), __doc__
        encode, decode = lambda text: [ord(letter) % 50 for letter in text], str
    else:
        if not args.text.is_file():
            sys.exit(f"{args.text} does not exist: `apt install fortunes`, or pass --text.")
        folder = gpt2.locate(args.model)
        tokenizer = gpt2.load_tokenizer(folder)
        model, text = gpt2.load(folder), args.text.read_text("utf-8")
        encode, decode = lambda text: tokenizer.encode(text).ids, tokenizer.decode

    keras.utils.set_random_seed(0)
    test, train = windows(encode(text))
    add_adapters(model, args.rank)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(1e-3), loss)
    report("pretrained", model, test)
    model.fit(*train, batch_size=4, epochs=args.epochs, verbose=2)
    report("fine-tuned", model, test)

    with tempfile.TemporaryDirectory() as scratch:
        path = args.output or Path(scratch, "tuned.keras")
        model.save(path)
        model = keras.saving.load_model(path)
    # The word table is quantized too, and with it the output layer that is tied to it.
    model.quantize(
        config=CONFIGS[args.mode],
        filters=lambda layer: isinstance(
            layer, (layers.Dense, layers.EinsumDense, layers.Embedding)
        ),
        verbose=False,
    )
    report(f"reloaded, in {args.mode}", model, test)
    row = keras.text.generate(model, encode(args.prompt), 40, top_k=20, seed=0)
    print(args.prompt + decode(row.tolist()))


if __name__ == "__main__":
    main()
