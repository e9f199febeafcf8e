"""A tiny language model of keras-hub: tokenizer, `fit`, `generate`, presets, LoRA, quantization."""

import keras
import keras_hub
import numpy as np

keras.utils.set_random_seed(0)
vocabulary = {token: i for i, token in enumerate(["!", "a", "b", "c", "Ġ", "ab", "<|endoftext|>"])}
tokenizer = keras_hub.models.GPT2Tokenizer(vocabulary, ["a b"])
assert np.ravel(tokenizer(["ab c"])[0]).tolist() == [5, 4, 3]
model = keras_hub.models.GPT2CausalLM(
    keras_hub.models.GPT2Backbone(7, 1, 2, 16, 16, dropout=0.0, max_sequence_length=8),
    keras_hub.models.GPT2CausalLMPreprocessor(tokenizer, sequence_length=8),
)
model.compile(optimizer=keras.optimizers.Adam(0.02), sampler="greedy")
model.fit(["ab c ab"] * 64, batch_size=2, epochs=2, verbose=0)
assert model.generate("ab") == "ab c ab"

model.save_to_preset("preset")
model = keras_hub.models.CausalLM.from_preset("preset")
model.backbone.enable_lora(2)
assert all("lora" in weight.path or "bias" in weight.path for weight in model.trainable_weights)
model.quantize("int8", verbose=False)
model.save_to_preset("small")
model = keras_hub.models.CausalLM.from_preset("small")
model.compile(sampler="greedy")
assert model.backbone.token_embedding.quantization_mode == "int8"
assert model.generate("ab") == "ab c ab"
