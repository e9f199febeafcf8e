"""Tiny keras-hub backbones. Keras runs `write FOLDER`, and keras_lite then runs `read FOLDER`."""

import sys
from pathlib import Path

import keras
import numpy as np

if sys.argv[1] == "write":  # keras-hub 0.32 looks for these where Keras 3.16 no longer has them
    from keras.src import backend
    from keras.src.backend.common.masking import get_keras_mask, set_keras_mask

    backend.get_keras_mask, backend.set_keras_mask = get_keras_mask, set_keras_mask

from keras_hub import models

folder, rng = Path(sys.argv[2]), np.random.default_rng(0)
SIZES = dict(vocabulary_size=20, num_layers=2, hidden_dim=8, intermediate_dim=8)
TOKENS = {"token_ids": rng.integers(1, 20, (2, 5)), "padding_mask": np.tri(2, 5, 3, int)}
BACKBONES = {
    "gpt2": lambda: models.GPT2Backbone(num_heads=2, max_sequence_length=8, **SIZES),
    "xlnet": lambda: models.XLNetBackbone(num_heads=2, **SIZES),  # has its own attention `build`
    "llama": lambda: models.LlamaBackbone(num_query_heads=2, num_key_value_heads=1, **SIZES),
}


def inputs_of(model):
    return {key: TOKENS.get(key, np.zeros((2, 5), int)) for key in model.input}


for name, make in BACKBONES.items():
    stem = folder / name
    if sys.argv[1] == "write":
        (model := make()).save(f"{stem}.keras")
        model.enable_lora(2, ["query", "value"])
        for weight in model.trainable_weights:
            weight.assign(rng.normal(size=weight.shape) * ("lora" in weight.path))
        model.save_lora_weights(f"{stem}.lora.h5")
        np.save(f"{stem}.npy", model.predict_on_batch(inputs_of(model)))
    else:
        model = keras.saving.load_model(f"{stem}.keras")
        model.enable_lora(2, ["query", "value"])
        model.load_lora_weights(f"{stem}.lora.h5")
        np.testing.assert_allclose(model(inputs_of(model)), np.load(f"{stem}.npy"), atol=1e-4)
