"""Published checkpoints through keras-hub: distilgpt2, DistilBERT and timm's ResNet-18."""

import keras_hub
import numpy as np
from sklearn.datasets import load_sample_image

writer = keras_hub.models.GPT2CausalLM.from_preset("hf://distilbert/distilgpt2")
writer.compile(sampler="greedy")
assert "four" in writer.generate("one, two, three,", max_length=12)

name = "hf://distilbert/distilbert-base-uncased"
encoder = keras_hub.models.DistilBertBackbone.from_preset(name)
prepare = keras_hub.models.DistilBertTextClassifierPreprocessor.from_preset(name, sequence_length=8)
cat, kitten, tax = np.mean(encoder(prepare(["a small cat", "a tiny kitten", "income tax law"])), 1)
assert np.linalg.norm(cat - kitten) < np.linalg.norm(cat - tax)

classifier = keras_hub.models.ImageClassifier.from_preset("hf://timm/resnet18.a1_in1k")
scores = classifier.predict(load_sample_image("flower.jpg")[None], verbose=0)
assert 985 in np.argsort(scores[0])[-5:]  # ImageNet's daisy
