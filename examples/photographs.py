"""Name what is in photographs with a pretrained ResNet-50, then fine-tune it on a folder of images.

The weights are those of microsoft/resnet-50 on the Hugging Face Hub (100 MB). Needs
`huggingface_hub`, `safetensors` and `pillow`; the default photographs come with scikit-learn.
"""

import argparse
import json
import re
import tempfile
from importlib import resources
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

import keras_lite as keras
from keras_lite import layers
from keras_lite.applications import ResNet50, imagenet_utils

REPOSITORY = "microsoft/resnet-50"


def pretrained_resnet():
    """`ResNet50` with the checkpoint's weights, which were trained with the strides elsewhere."""

    def restrided(layer):
        config = layer.get_config()
        if re.fullmatch(r"conv[345]_block1_1_conv", layer.name):
            config.update(strides=1)
        elif is_strided(layer):
            config.update(strides=2, padding="valid")
        return type(layer).from_config(config)

    def is_strided(layer):
        return re.fullmatch(r"conv[345]_block1_2_conv", layer.name)

    def padded(layer, x, **options):
        return layer(layers.ZeroPadding2D(1)(x) if is_strided(layer) else x, **options)

    model = ResNet50(weights=None, input_shape=(None, None, 3))
    model = keras.models.clone_model(model, clone_function=restrided, call_function=padded)
    stored = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    for layer in model.layers:
        if layer.weights:
            layer.set_weights(converted(layer.name, stored))
    return model


def converted(name, stored):
    """One layer's weights, from PyTorch's names and layouts."""
    if name == "predictions":
        return [stored["classifier.1.weight"].T, stored["classifier.1.bias"]]
    path = "resnet.embedder.embedder"
    if match := re.match(r"conv(\d)_block(\d)_(\d)", name):
        stage, block, unit = map(int, match.groups())
        part = f"layer.{unit - 1}" if unit else "shortcut"
        path = f"resnet.encoder.stages.{stage - 2}.layers.{block - 1}.{part}"
    if name.endswith("bn"):
        parts = "weight", "bias", "running_mean", "running_var"
        return [stored[f"{path}.normalization.{part}"] for part in parts]
    kernel = stored[f"{path}.convolution.weight"].transpose(2, 3, 1, 0)
    return [kernel, np.zeros(kernel.shape[-1])]


def classify(model, photos):
    names = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_bytes())["id2label"]
    images = [
        keras.utils.load_img(p, target_size=(224, 224), interpolation="bilinear") for p in photos
    ]
    scores = model.predict(imagenet_utils.preprocess_input(images, mode="torch"), verbose=0)
    for photo, row in zip(photos, scores):
        best = [f"{names[str(i)].split(',')[0]} {row[i]:.2f}" for i in row.argsort()[::-1][:3]]
        print(f"{photo.name}: {', '.join(best)}")


def write_crops(photos, folder, count):
    """A stand-in for a folder of your own: a class of random crops for each photograph."""
    rng = np.random.default_rng(0)
    for photo in photos:
        (folder / photo.stem).mkdir()
        pixels = np.asarray(keras.utils.load_img(photo, target_size=(400, 400)))
        for i, (top, left) in enumerate(rng.integers(0, 160, (count, 2))):
            crop = pixels[top : top + 240, left : left + 240]
            keras.utils.save_img(folder / photo.stem / f"{i}.jpg", crop, scale=False)


def fine_tune(pretrained, folder, size, epochs):
    training, validation = keras.utils.image_dataset_from_directory(
        folder, image_size=(size, size), batch_size=8, validation_split=0.25, subset="both", seed=0
    )
    base = keras.Model(pretrained.input, pretrained.get_layer("avg_pool").output)
    images = keras.Input((size, size, 3))
    x = imagenet_utils.preprocess_input(layers.RandomFlip("horizontal")(images), mode="torch")
    model = keras.Model(images, layers.Dense(len(training.class_names), "softmax")(base(x)))

    # First the new classifier alone, then the last block with it, gently. BatchNormalization stays
    # frozen, since small batches would spoil its averages.
    for thawed, rate in (("", 1e-2), (r"conv5_block3_\d_conv", 1e-5)):
        for layer in base.layers:
            layer.trainable = bool(re.fullmatch(thawed, layer.name))
        model.compile(
            keras.optimizers.Adam(rate), "sparse_categorical_crossentropy", metrics=["acc"]
        )
        model.fit(training, epochs=epochs, verbose=2)
    print(f"validation accuracy: {model.evaluate(validation, verbose=0)[1]:.2f}")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photos", nargs="*", type=Path, help="photographs to classify")
parser.add_argument("--folder", type=Path, help="a folder with a folder of images for each class")
parser.add_argument("--quick", action="store_true", help="fine-tune briefly, on small images")
arguments = parser.parse_args()

keras.utils.set_random_seed(0)
samples = [resources.files("sklearn.datasets.images") / f"{n}.jpg" for n in ("china", "flower")]
resnet = pretrained_resnet()
classify(resnet, arguments.photos or samples)
with tempfile.TemporaryDirectory() as scratch:
    if arguments.folder is None:
        write_crops(samples, Path(scratch), 16)
    fine_tune(resnet, arguments.folder or scratch, *((64, 2) if arguments.quick else (224, 3)))
